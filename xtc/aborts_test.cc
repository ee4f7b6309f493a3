// Every kind of wait obeys a deadline and a group's cancel. The last test fails for a kind of the
// table of waits that has no row here.
//
// Each row runs in a simulation, which lets it wait on a file or the pool for as long as it likes.
#include <fcntl.h>

#include <cerrno>
#include <set>
#include <vector>

#include "xtc/sched/wait_kinds.h"
#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// Objects on which each call would wait for ever. A process makes them, and holds the locks.
struct Scene {
    Scene() {
        xtc_svr_callbacks_t callbacks{};
        callbacks.handle_call = [](void *, const void *, size_t, xtc_svr_call_t *call) -> int {
            xtc_svr_call_save(call);
            return XTC_SVR_CONTINUE;
        };
        xtc_child_spec_t child{};
        child.fn = ParkForever;
        EXPECT_OK(xtc_amutex_create(&mutex));
        EXPECT_OK(xtc_amutex_create(&free_mutex));
        EXPECT_OK(xtc_amutex_lock(mutex, 0));
        EXPECT_OK(xtc_arwlock_create(&rwlock));
        EXPECT_OK(xtc_arwlock_wrlock(rwlock, 0));
        EXPECT_OK(xtc_lwlock_init(&lwlock, 0));
        EXPECT_OK(xtc_lwlock_acquire(&lwlock, XTC_LW_EXCLUSIVE));
        EXPECT_OK(xtc_lockmgr_create(nullptr, &manager));
        EXPECT_OK(xtc_lockmgr_id(manager, &lockers[0]));
        EXPECT_OK(xtc_lockmgr_id(manager, &lockers[1]));
        EXPECT_OK(xtc_lock_get(manager, lockers[0], "k", 1, XTC_LOCK_X, 0));
        EXPECT_OK(xtc_sem_create(0, &sem));
        EXPECT_OK(xtc_acond_create(&cond));
        EXPECT_OK(xtc_notify_create(&notify));
        EXPECT_OK(xtc_barrier_create(2, &barrier));
        EXPECT_OK(xtc_gate_create(&gate));
        EXPECT_OK(xtc_gate_enter(gate));
        EXPECT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, nullptr, nullptr, &server));
        EXPECT_OK(xtc_sup_start(xtc_loop_current(), nullptr, &child, 1, &sup));
        full = Spawn(Idle, Options().Capacity(1));
        Send(full, 1);
        idle = Spawn(Idle);
        fiber = Async(xtc_loop_current(), [] { xtc_proc_sleep(kHour); });
        EXPECT_OK(xtc_aio_open("/file", O_CREAT | O_RDWR, 0600, &file));
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 80, nullptr, &listener));
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 81, nullptr, &unvisited));
        EXPECT_OK(xtc_net_connect("127.0.0.1", 80, nullptr, kHour, &socket));
        EXPECT_OK(xtc_stream_connect("127.0.0.1", 80, nullptr, kHour, &stream));
        xtc_pool_opts_t pool_opts{};
        pool_opts.max = 1;
        pool_opts.open = [](void *, void **) -> int { return XTC_OK; };
        EXPECT_OK(xtc_pool_create(&pool_opts, &pool));
        EXPECT_OK(xtc_pool_get(pool, &msg, 0));
        EXPECT_OK(xtc_blocking_pool_size(1));
        Spawn([] {
            xtc_blocking_run([](void *) { return xtc_proc_sleep(kHour); }, nullptr, nullptr);
        });
        xtc_sim_io_faults_enable(kHour, kHour, 0);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
    }

    ~Scene() {
        EXPECT_OK(xtc_amutex_unlock(mutex));
        EXPECT_OK(xtc_arwlock_unlock(rwlock));
        xtc_lwlock_release(&lwlock);
        xtc_amutex_destroy(mutex);
        xtc_amutex_destroy(free_mutex);
        xtc_arwlock_destroy(rwlock);
        xtc_lockmgr_destroy(manager);
        xtc_sem_destroy(sem);
        xtc_acond_destroy(cond);
        xtc_notify_destroy(notify);
        xtc_barrier_destroy(barrier);
        xtc_gate_destroy(gate);
        xtc_pool_destroy(pool);
        EXPECT_OK(xtc_svr_stop(server));
        EXPECT_OK(xtc_svr_join(server, kHour));
        EXPECT_OK(xtc_sup_stop(sup));
        EXPECT_OK(xtc_sup_join(sup, kHour));
    }

    Scene(const Scene &) = delete;
    Scene &operator=(const Scene &) = delete;

    xtc_amutex_t *mutex = nullptr, *free_mutex = nullptr;
    xtc_arwlock_t *rwlock = nullptr;
    xtc_lwlock_t lwlock{};
    xtc_lockmgr_t *manager = nullptr;
    xtc_locker_t lockers[2] = {};
    xtc_sem_t *sem = nullptr;
    xtc_acond_t *cond = nullptr;
    xtc_notify_t *notify = nullptr;
    xtc_barrier_t *barrier = nullptr;
    xtc_gate_t *gate = nullptr;
    xtc_svr_t *server = nullptr;
    xtc_supervisor_t *sup = nullptr;
    xtc_task_t *fiber = nullptr;
    xtc_pid_t full = XTC_PID_NONE, idle = XTC_PID_NONE;
    int file = -1, listener = -1, unvisited = -1, socket = -1;
    xtc_stream_t stream = 0;
    xtc_pool_t *pool = nullptr;
    Chan chan{0};
    int64_t item = 0;
    size_t n = 0;
    void *msg = nullptr;
};

int WaitOnCondition(Scene &s) {
    int rc = xtc_amutex_lock(s.free_mutex, 0);
    if (rc == XTC_OK && (rc = xtc_acond_wait(s.cond, s.free_mutex, XTC_FOREVER)) != XTC_E_ABORTED) {
        EXPECT_OK(xtc_amutex_unlock(s.free_mutex));
    }
    return rc;
}

int WaitOnFuture(Scene &) {
    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
    EXPECT_OK(xtc_future_new_pair(&promise, &future));
    EXPECT_OK(xtc_promise_set_owner(promise, xtc_self()));
    return xtc_future_await(future, nullptr);
}

int WaitForReply(Scene &s) {
    xtc_reply_t reply = 0;
    EXPECT_OK(xtc_reply_open(s.idle, &reply));
    return xtc_reply_wait(reply, nullptr, nullptr, XTC_FOREVER);
}

int WriteTooMuchToStream(Scene &s) {
    static const std::vector<char> bytes(16 << 20);
    return xtc_stream_write(s.stream, bytes.data(), bytes.size(), XTC_FOREVER);
}

int WriteTooMuch(Scene &s) {
    static const std::vector<char> bytes(16 << 20);
    return xtc_net_write(s.socket, bytes.data(), bytes.size(), &s.n, XTC_FOREVER);
}

// It has its own convention for errors.
int SyncFile(Scene &s) {
    const int result = xtc_aio_fsync(s.file);
    return result == -ETIMEDOUT ? XTC_E_DEADLINE : result == -ECANCELED ? XTC_E_ABORTED : result;
}

int SelectOnAll(Scene &s) {
    xtc_case_t cases[] = {xtc_case_recv(s.chan, &s.item), xtc_case_mail(),
                          xtc_case_fd(s.socket, XTC_IO_READABLE)};
    return xtc_select(cases, 3, nullptr, XTC_FOREVER);
}

// The child is spawned in a mask, so it inherits no deadline and only the join can end it.
template <bool kSpawnsAgain> int WaitForGroup(Scene &) {
    xtc_group_opts_t opts{};
    opts.limit = 1;
    xtc_group_t *group = NewGroup(opts);
    xtc_mask_enter();
    SpawnChild(group, [] { return xtc_proc_sleep(XTC_FOREVER); });
    xtc_mask_leave();
    const int rc = kSpawnsAgain ? SpawnChild(group, [] { return 1; }) : XTC_OK;
    const int joined = xtc_group_join(group);
    return kSpawnsAgain ? rc : joined;
}

int ReturnZero(void *) {
    return 0;
}

struct Row {
    const char *name;
    xtc_waits_for_t kind;
    int (*wait)(Scene &s);
    bool finishes_once_begun = false;
};

#define CALL(call) [](Scene &s [[maybe_unused]]) -> int { return call; }

const Row kRows[] = {
    {"recv", XTC_WAITS_MESSAGE, CALL(xtc_recv(&s.msg, nullptr, XTC_FOREVER))},
    {"timed_recv", XTC_WAITS_MESSAGE, CALL(xtc_recv(&s.msg, nullptr, kHour))},
    {"recv_into", XTC_WAITS_MESSAGE, CALL(xtc_recv_into(nullptr, 0, nullptr, XTC_FOREVER))},
    {"match", XTC_WAITS_MESSAGE,
     CALL(xtc_recv_match(MatchNothing, nullptr, &s.msg, nullptr, kHour))},
    {"call", XTC_WAITS_REPLY, CALL(xtc_svr_call(s.idle, "", 1, nullptr, nullptr, XTC_FOREVER))},
    {"call_when_full", XTC_WAITS_REPLY, CALL(xtc_svr_call(s.full, "", 1, nullptr, nullptr, kHour))},
    {"reply", XTC_WAITS_REPLY, WaitForReply},
    {"saved_call", XTC_WAITS_DEFERRED,
     CALL(xtc_svr_call(xtc_svr_pid(s.server), "", 1, nullptr, nullptr, XTC_FOREVER))},
    {"send", XTC_WAITS_ROOM, CALL(xtc_send_wait(s.full, "", 1, XTC_FOREVER))},
    {"await", XTC_WAITS_EXIT, CALL(xtc_await(s.fiber, nullptr))},
    {"server_join", XTC_WAITS_EXIT, CALL(xtc_svr_join(s.server, XTC_FOREVER))},
    {"supervisor_join", XTC_WAITS_FUTURE, CALL(xtc_sup_join(s.sup, XTC_FOREVER))},
    {"sleep", XTC_WAITS_SLEEP, CALL(xtc_proc_sleep(kHour))},
    {"read", XTC_WAITS_FD, CALL(xtc_net_read(s.socket, &s.item, 1, &s.n, XTC_FOREVER))},
    {"write", XTC_WAITS_FD, WriteTooMuch},
    {"accept", XTC_WAITS_FD, CALL(xtc_net_accept_wait(s.unvisited, &s.file, XTC_FOREVER))},
    {"connect", XTC_WAITS_FD,
     CALL(xtc_net_connect("127.0.0.1", 80, nullptr, XTC_FOREVER, &s.file))},
    {"wait_fd", XTC_WAITS_FD,
     CALL(xtc_proc_wait_fd(s.socket, XTC_IO_READABLE, XTC_FOREVER, nullptr))},
    {"stream_read", XTC_WAITS_FD, CALL(xtc_stream_read_exact(s.stream, &s.item, 8, XTC_FOREVER))},
    {"stream_write", XTC_WAITS_FD, WriteTooMuchToStream},
    {"labelled", XTC_WAITS_LABELLED,
     CALL((xtc_wait_label("news"), xtc_net_wait(s.socket, XTC_IO_READABLE, XTC_FOREVER, nullptr)))},
    {"pool_item", XTC_WAITS_POOL_ITEM, CALL(xtc_pool_get(s.pool, &s.msg, XTC_FOREVER))},
    {"file", XTC_WAITS_FILE, SyncFile, true},
    {"path", XTC_WAITS_POOL, CALL(xtc_aio_unlink("/file"))},
    {"truncate", XTC_WAITS_POOL, CALL(xtc_aio_truncate(s.file, 0))},
    {"pool", XTC_WAITS_POOL, CALL(xtc_blocking_run(ReturnZero, nullptr, nullptr))},
    {"pool_call", XTC_WAITS_POOL,
     CALL(xtc_blocking_call(ReturnZero, nullptr, nullptr, nullptr, kHour))},
    {"mutex", XTC_WAITS_MUTEX, CALL(xtc_amutex_lock(s.mutex, XTC_FOREVER))},
    {"rwlock", XTC_WAITS_RWLOCK, CALL(xtc_arwlock_rdlock(s.rwlock, XTC_FOREVER))},
    {"lwlock", XTC_WAITS_LWLOCK, CALL(xtc_lwlock_acquire(&s.lwlock, XTC_LW_SHARED))},
    {"lockmgr", XTC_WAITS_LOCKMGR,
     CALL(xtc_lock_get(s.manager, s.lockers[1], "k", 1, XTC_LOCK_X, XTC_FOREVER))},
    {"semaphore", XTC_WAITS_SYNC, CALL(xtc_sem_acquire(s.sem, 1, XTC_FOREVER))},
    {"condition", XTC_WAITS_SYNC, WaitOnCondition},
    {"notify", XTC_WAITS_SYNC, CALL(xtc_notify_wait(s.notify, XTC_FOREVER))},
    {"barrier", XTC_WAITS_SYNC, CALL(xtc_barrier_wait(s.barrier))},
    {"gate", XTC_WAITS_SYNC, CALL(xtc_gate_drain(s.gate, XTC_FOREVER))},
    {"future", XTC_WAITS_FUTURE, WaitOnFuture},
    {"chan_recv", XTC_WAITS_CHAN_RECV, CALL(xtc_chan_recv(s.chan, &s.item, XTC_FOREVER))},
    {"chan_send", XTC_WAITS_CHAN_SEND, CALL(xtc_chan_send(s.chan, &s.item, XTC_FOREVER))},
    {"select", XTC_WAITS_SELECT, SelectOnAll},
    {"join", XTC_WAITS_JOIN, WaitForGroup<false>},
    {"spawn", XTC_WAITS_GROUP_ROOM, WaitForGroup<true>},
};

// Has a group's child make the wait twice: once to be ended in it by `code`, and once afterwards.
void ExpectToBeEnded(const Row &row, int code) {
    SCOPED_TRACE(row.name);
    const Reports reports;
    Simulate(1, [&] {
        Scene scene;
        xtc_pid_t pid = XTC_PID_NONE;
        std::vector<int> results;
        xtc_group_t *group = NewGroup();
        const Stopwatch watch;
        EXPECT_OK(xtc_deadline_push(code == XTC_E_DEADLINE ? XTC_SEC : XTC_FOREVER));
        SpawnChild(group, [&] {
            pid = xtc_self();
            results.push_back(row.wait(scene));
            results.push_back(row.wait(scene));
            return 0;
        });
        EXPECT_OK(xtc_deadline_pop());
        EXPECT_OK(xtc_proc_sleep(XTC_SEC / 2));
        EXPECT_EQ(DetailOf(pid).waits_for, row.kind);
        EXPECT_OK(code == XTC_E_ABORTED ? xtc_group_cancel(group) : XTC_OK);
        EXPECT_OK(xtc_group_join(group));
        if (row.finishes_once_begun && results.at(0) == XTC_OK) {
            results[0] = code;
        } else {
            EXPECT_NEAR(watch.ElapsedNs(), code == XTC_E_DEADLINE ? XTC_SEC : XTC_SEC / 2, XTC_MS);
        }
        EXPECT_EQ(results, std::vector<int>(2, code));
    });
}

TEST(EveryWait, EndsAtTheDeadline) {
    for (const Row &row : kRows) {
        ExpectToBeEnded(row, XTC_E_DEADLINE);
    }
}

TEST(EveryWait, EndsAtACancel) {
    for (const Row &row : kRows) {
        ExpectToBeEnded(row, XTC_E_ABORTED);
    }
}

// A program cannot be simulated, so its wait has a test in place of a row.
TEST(EveryWait, ForAProgramEndsAtBoth) {
    InProcess([] {
        const char *const argv[] = {"sleep", "1000", nullptr};
        xtc_cmd_t *cmd = nullptr;
        xtc_pid_t pid = XTC_PID_NONE;
        ASSERT_OK(xtc_cmd_start(argv, nullptr, &cmd));
        xtc_group_t *group = NewGroup();
        SpawnChild(group, [&] {
            EXPECT_OK(xtc_deadline_push(XTC_MS));
            EXPECT_EQ(xtc_cmd_wait(cmd, nullptr, XTC_FOREVER), XTC_E_DEADLINE);
            EXPECT_OK(xtc_deadline_pop());
            pid = xtc_self();
            EXPECT_EQ(xtc_cmd_wait(cmd, nullptr, XTC_FOREVER), XTC_E_ABORTED);
            return 0;
        });
        EXPECT_TRUE(Eventually(
            [&] { return pid != XTC_PID_NONE && DetailOf(pid).waits_for == XTC_WAITS_PROGRAM; }));
        EXPECT_OK(xtc_group_cancel(group));
        EXPECT_OK(xtc_group_join(group));
    });
}

TEST(EveryWait, HasARow) {
    std::set<size_t> covered = {XTC_WAITS_PROGRAM};
    for (const Row &row : kRows) {
        covered.insert(row.kind);
    }
    for (size_t kind = 0; kind < xtc__n_wait_kinds; kind++) {
        const bool parks_a_fiber = xtc__wait_kinds[kind].reason != 0;
        EXPECT_EQ(covered.count(kind) != 0, parks_a_fiber) << xtc__wait_kinds[kind].word;
    }
}

} // namespace
} // namespace xtc_test
