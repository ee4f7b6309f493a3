// Details of tasks and loops, and what a watch adds to them.
#include <unistd.h>

#include <atomic>
#include <numeric>
#include <random>
#include <string>

#include "inspect/test_support.h"
#include "xtc/testing/sim.h"

namespace xtc_test {
namespace {

xtc_pid_t Id(xtc_task_t *task) {
    return reinterpret_cast<uintptr_t>(task);
}

xtc_proc_detail_t Detail(xtc_pid_t pid) {
    xtc_proc_detail_t detail;
    std::memset(&detail, 0x5a, sizeof detail);
    EXPECT_OK(xtc_proc_detail(pid, &detail));
    return detail;
}

// The one loop that is live.
xtc_loop_detail_t LoopDetail() {
    const std::vector<xtc_loop_detail_t> all = Gather(xtc_inspect_loop_details);
    EXPECT_EQ(all.size(), 1U);
    return all.empty() ? xtc_loop_detail_t{} : all[0];
}

void ExpectWait(xtc_pid_t pid, xtc_waits_for_t what, uint64_t object, const Pids &blockers = {}) {
    const xtc_proc_detail_t detail = Detail(pid);
    EXPECT_EQ(detail.info.run_state, XTC_PROC_PARKED);
    EXPECT_EQ(detail.waits_for, what);
    EXPECT_EQ(detail.wait_object, object);
    EXPECT_EQ(Pids(detail.blockers, detail.blockers + detail.n_blockers), blockers);
}

uint64_t Address(const void *object) {
    return reinterpret_cast<uintptr_t>(object);
}

struct Watch {
    Watch() { EXPECT_OK(xtc_inspect_watch_begin()); }
    ~Watch() { EXPECT_OK(xtc_inspect_watch_end()); }
};

TEST(Detail, AParkedProcessNamesTheSendersOfItsOldestMail) {
    Loop loop;
    const xtc_pid_t receiver = Spawn(loop, Idle);
    std::vector<xtc_pid_t> expected(XTC_SENDERS_MAX, XTC_PID_NONE);
    for (size_t i = 0; i <= XTC_SENDERS_MAX; i++) {
        const xtc_pid_t sender = Spawn(loop, [&] { Send(receiver, 1), Send(receiver, 2); });
        loop.RunReady();
        if (i < XTC_SENDERS_MAX) {
            expected[i] = sender;
        }
        const xtc_proc_detail_t detail = Detail(receiver);
        EXPECT_EQ(std::vector(detail.senders, detail.senders + XTC_SENDERS_MAX), expected);
    }
}

TEST(Detail, RefusesMistakes) {
    xtc_proc_detail_t detail;
    Loop loop;
    const xtc_pid_t ended = Spawn(loop, [] {});
    loop.Run();
    EXPECT_FAILS(xtc_proc_detail(ended, &detail), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_proc_detail(XTC_PID_NONE, &detail), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_proc_detail(Spawn(loop, Idle), nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_inspect_proc_details(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_inspect_loop_details(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_inspect_watch_end(), XTC_E_INVAL);
    EXPECT_FAILS(xtc_blocking_stat(nullptr), XTC_E_INVAL);
}

__attribute__((noinline)) xtc_pid_t SpawnHere(xtc_loop_t *loop, const xtc_proc_opts_t *opts) {
    xtc_pid_t pid = XTC_PID_NONE;
    return xtc_proc_spawn(loop, ParkForever, nullptr, opts, &pid) == XTC_OK ? pid : XTC_PID_NONE;
}

TEST(Detail, SaysWhatEachTaskIsAndWhereItCameFrom) {
    const std::string name(XTC_PROC_NAME_MAX, 'n');
    Loop loop;
    const xtc_pid_t proc = SpawnHere(loop, &Options().Name(name.c_str()).Daemon());
    const xtc_pid_t fiber = Id(Async(loop, [] { xtc_proc_sleep(kHour); }));
    const xtc_pid_t task = Id(SpawnTask(loop, [](xtc_task_t *) { return XTC_TASK_PENDING; }));
    EXPECT_EQ(Detail(fiber).info.run_state, XTC_PROC_SCHEDULED);
    EXPECT_EQ(Detail(fiber).waits_for, XTC_WAITS_NOTHING);
    loop.RunReady();

    const xtc_proc_detail_t detail = Detail(proc);
    EXPECT_EQ(detail.kind, XTC_KIND_PROC);
    EXPECT_EQ(detail.name, name);
    EXPECT_EQ(detail.daemon, 1);
    EXPECT_EQ(detail.loop, LoopDetail().number);
    EXPECT_EQ(detail.entry, reinterpret_cast<uintptr_t>(ParkForever));
    EXPECT_LT(detail.spawn_site - reinterpret_cast<uintptr_t>(SpawnHere), 1024U);
    EXPECT_EQ(Detail(fiber).kind, XTC_KIND_FIBER);
    EXPECT_EQ(Detail(fiber).has_timeout, 1);
    ExpectWait(fiber, XTC_WAITS_SLEEP, 0);
    EXPECT_EQ(Detail(task).kind, XTC_KIND_STACKLESS);
    ExpectWait(task, XTC_WAITS_WAKE, 0);

    Pids listed;
    for (const xtc_proc_detail_t &each : Gather(xtc_inspect_proc_details)) {
        listed.insert(each.info.pid);
        EXPECT_EQ(each.name, each.info.pid == proc ? name : "");
    }
    EXPECT_EQ(listed, (Pids{proc, fiber, task}));
    EXPECT_EQ(
        xtc_inspect_proc_details([](const xtc_proc_detail_t *, void *) { return 1; }, nullptr), 1);
}

// The slot of a process keeps its spawn site where a fiber keeps its awaiter.
TEST(Detail, AFiberInTheSlotOfAProcessCanBeAwaited) {
    InProcess([] {
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored([] {}))));
        Settle();
        EXPECT_OK(xtc_await(Async(xtc_loop_current(), [] {}), nullptr));
    });
}

TEST(Detail, NamesTheHoldersOfEachLock) {
    xtc_amutex_t *mutex = nullptr;
    xtc_arwlock_t *rwlock = nullptr;
    xtc_sem_t *sem = nullptr;
    xtc_lwlock_t lwlock;
    ASSERT_OK(xtc_amutex_create(&mutex));
    ASSERT_OK(xtc_arwlock_create(&rwlock));
    ASSERT_OK(xtc_sem_create(0, &sem));
    ASSERT_OK(xtc_lwlock_init(&lwlock, 1));
    const Reports quiet;
    Loop loop;
    const xtc_pid_t owner = Spawn(loop, [&] { xtc_amutex_lock(mutex, 0), Idle(); });
    const Body read = [&] { xtc_arwlock_rdlock(rwlock, 0), Idle(); };
    const Pids readers = {Spawn(loop, read), Spawn(loop, read)};
    ASSERT_OK(xtc_lwlock_acquire(&lwlock, XTC_LW_EXCLUSIVE));
    const xtc_pid_t on_mutex = Spawn(loop, [&] { xtc_amutex_lock(mutex, kHour); });
    const xtc_pid_t on_rwlock = Spawn(loop, [&] { xtc_arwlock_wrlock(rwlock, XTC_FOREVER); });
    const xtc_pid_t on_lwlock = Spawn(loop, [&] { xtc_lwlock_acquire(&lwlock, XTC_LW_SHARED); });
    const xtc_pid_t on_sem = Spawn(loop, [&] { xtc_sem_acquire(sem, 1, XTC_FOREVER); });
    loop.RunReady();

    ExpectWait(on_mutex, XTC_WAITS_MUTEX, Address(mutex), {owner});
    ExpectWait(on_rwlock, XTC_WAITS_RWLOCK, Address(rwlock), readers);
    ExpectWait(on_lwlock, XTC_WAITS_LWLOCK, Address(&lwlock), {XTC_PID_NONE});
    ExpectWait(on_sem, XTC_WAITS_SYNC, Address(sem));
    EXPECT_EQ(Detail(on_mutex).has_timeout, 1);
    EXPECT_EQ(Detail(on_rwlock).has_timeout, 0);
    loop.Finish();
    xtc_lwlock_release(&lwlock);
    xtc_lwlock_destroy(&lwlock);
    xtc_sem_destroy(sem);
    xtc_arwlock_destroy(rwlock);
    xtc_amutex_destroy(mutex);
}

TEST(Detail, NamesOnlyThoseWhoConflictInTheLockManager) {
    xtc_lockmgr_t *mgr = nullptr;
    ASSERT_OK(xtc_lockmgr_create(nullptr, &mgr));
    const Reports quiet;
    Loop loop;
    auto take = [&](xtc_lock_mode_t mode) {
        return Spawn(loop, [mgr, mode] {
            xtc_locker_t locker = 0;
            EXPECT_OK(xtc_lockmgr_id(mgr, &locker));
            xtc_lock_get(mgr, locker, "row", 3, mode, XTC_FOREVER);
            Idle();
        });
    };
    const xtc_pid_t intends = take(XTC_LOCK_IS), reads = take(XTC_LOCK_S);
    const xtc_pid_t first = take(XTC_LOCK_IX), second = take(XTC_LOCK_X);
    loop.RunReady();
    ExpectWait(first, XTC_WAITS_LOCKMGR, Address(mgr), {reads});
    ExpectWait(second, XTC_WAITS_LOCKMGR, Address(mgr), {intends, reads, first});
    loop.Finish();
    xtc_lockmgr_destroy(mgr);
}

TEST(Detail, NamesTheTaskThatIsWaitedFor) {
    xtc_svr_callbacks_t callbacks = {};
    callbacks.handle_call = [](void *, const void *, size_t size, xtc_svr_call_t *call) {
        if (size == 0) {
            Idle();
        }
        xtc_svr_call_save(call);
        return static_cast<int>(XTC_SVR_NOREPLY);
    };
    xtc_svr_t *svr = nullptr;
    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
    ASSERT_OK(xtc_future_new_pair(&promise, &future));
    Loop loop;
    ASSERT_OK(xtc_svr_start(loop, &callbacks, nullptr, nullptr, &svr));
    const xtc_pid_t server = xtc_svr_pid(svr);
    const xtc_pid_t full = Spawn(loop, Idle, Options().Capacity(1));
    xtc_task_t *fiber = Async(loop, [] { xtc_proc_sleep(kHour); });
    Send(full, 1);
    const xtc_pid_t saved =
        Spawn(loop, [&] { xtc_svr_call(server, "x", 1, nullptr, nullptr, -1); });
    const xtc_pid_t calls = Spawn(loop, [&] { xtc_svr_call(server, "", 0, nullptr, nullptr, -1); });
    const xtc_pid_t sends = Spawn(loop, [&] { xtc_send_wait(full, "x", 1, XTC_FOREVER); });
    const xtc_pid_t awaits = Spawn(loop, [&] { xtc_await(fiber, nullptr); });
    const xtc_pid_t joins = Spawn(loop, [&] { xtc_svr_join(svr, XTC_FOREVER); });
    const xtc_pid_t hopes = Spawn(loop, [&] { xtc_future_await(future, nullptr); });
    const xtc_pid_t receives = Spawn(loop, [] { Receive(); });
    const xtc_pid_t hibernates = Spawn(loop, [] { xtc_proc_hibernate(DoNothing, nullptr); });
    loop.RunReady();

    ExpectWait(saved, XTC_WAITS_DEFERRED, server);
    ExpectWait(calls, XTC_WAITS_REPLY, server, {server});
    ExpectWait(sends, XTC_WAITS_ROOM, full, {full});
    ExpectWait(awaits, XTC_WAITS_EXIT, Id(fiber), {Id(fiber)});
    ExpectWait(joins, XTC_WAITS_EXIT, server, {server});
    ExpectWait(hopes, XTC_WAITS_FUTURE, Address(future));
    ExpectWait(receives, XTC_WAITS_MESSAGE, 0);
    ExpectWait(hibernates, XTC_WAITS_MESSAGE, 0);
    EXPECT_EQ(Detail(hibernates).hibernating, 1);
    EXPECT_EQ(Detail(hibernates).entry, reinterpret_cast<uintptr_t>(DoNothing));
    EXPECT_EQ(Detail(receives).hibernating, 0);
    EXPECT_OK(xtc_exit_pid(joins, 0));
    loop.RunReady();
    loop.Finish();
    EXPECT_OK(xtc_svr_join(svr, 0));
    xtc_promise_drop(promise);
}

TEST(Detail, CountsThePoolAndWhatEachLoopHolds) {
    int fds[2];
    ASSERT_EQ(pipe(fds), 0);
    ASSERT_OK(xtc_blocking_pool_size(1));
    xtc_blocking_stat_t before, stat;
    ASSERT_OK(xtc_blocking_stat(&before));
    std::atomic<bool> is_released{false};
    Loop loop;
    const Body job = [&] {
        xtc_blocking_run(
            [](void *flag) {
                return +Eventually(
                    [flag] { return static_cast<std::atomic<bool> *>(flag)->load(); });
            },
            &is_released, nullptr);
    };
    Spawn(loop, job), Spawn(loop, job);
    const xtc_pid_t queued = Spawn(loop, job);
    const xtc_pid_t polls = Spawn(
        loop, [&] { xtc_proc_wait_fd(fds[0], XTC_IO_READABLE, -1, nullptr); }, Options().Daemon());
    loop.RunReady();
    ExpectWait(queued, XTC_WAITS_POOL, 0);
    ExpectWait(polls, XTC_WAITS_FD, static_cast<uint64_t>(fds[0]));
    EXPECT_TRUE(Eventually([&] { return xtc_blocking_stat(&stat) == 0 && stat.n_running == 1; }));
    EXPECT_EQ(stat.n_queued, 2);
    EXPECT_EQ(stat.max_threads, 1);

    Spawn(loop, [&] {
        const xtc_loop_detail_t detail = LoopDetail();
        EXPECT_EQ(detail.running, xtc_self());
        EXPECT_EQ(detail.thread_id, gettid());
        EXPECT_EQ(detail.n_ready, 2);
        EXPECT_EQ(detail.n_parked, 4);
        EXPECT_EQ(detail.n_polling, 1);
        EXPECT_EQ(detail.info.n_procs, 7);
        is_released = true;
    });
    Spawn(loop, [] {}), Spawn(loop, [] {});
    loop.Run();
    EXPECT_OK(xtc_blocking_stat(&stat));
    EXPECT_EQ(stat.n_done - before.n_done, 3U);
    EXPECT_EQ(stat.n_queued + stat.n_running, 0);
    EXPECT_EQ(LoopDetail().thread_id, 0);
    loop.Finish();
    EXPECT_OK(xtc_blocking_pool_size(0));
    close(fds[0]), close(fds[1]);
}

TEST(Detail, NamesTheDescriptorOfAStacklessTask) {
    int fds[2];
    ASSERT_EQ(pipe(fds), 0);
    Loop loop;
    xtc_task_t *task = SpawnTask(loop, [&](xtc_task_t *self) {
        EXPECT_OK(xtc_task_park_on_fd(self, fds[0], XTC_IO_READABLE));
        return XTC_TASK_PENDING;
    });
    loop.RunReady();
    ExpectWait(Id(task), XTC_WAITS_FD, static_cast<uint64_t>(fds[0]));
    loop.Finish();
    close(fds[0]), close(fds[1]);
}

TEST(Detail, TimesFollowTheClockOfASimulation) {
    Simulate(
        1,
        [] {
            const xtc_pid_t idle = Spawn(Idle);
            xtc_proc_sleep(kHour);
            EXPECT_NEAR(static_cast<double>(Detail(idle).parked_ns), kHour, XTC_SEC);
            EXPECT_EQ(Gather(xtc_inspect_proc_details).size(), 2U);
            EXPECT_EQ(LoopDetail().n_parked, 1);
            EXPECT_LT(LoopDetail().busy_ns, XTC_SEC);
        },
        1);
}

TEST(Detail, BusyAndParkedTimesNeedNoWatch) {
    const Stopwatch whole;
    InProcess([&] {
        const xtc_pid_t idle = Spawn(Idle);
        xtc_proc_sleep(20 * XTC_MS);
        const Stopwatch turn;
        BusyUntil([&] { return turn.ElapsedNs() >= 5 * XTC_MS; });
        const xtc_loop_detail_t loop = LoopDetail();
        EXPECT_GE(loop.stalled_ns, 5 * XTC_MS);
        EXPECT_GE(loop.busy_ns, loop.stalled_ns);
        EXPECT_LE(loop.busy_ns, whole.ElapsedNs());
        EXPECT_GE(Detail(idle).parked_ns, 5 * XTC_MS);
        const int64_t parked_ns = Detail(idle).parked_ns;
        EXPECT_LE(parked_ns, whole.ElapsedNs());
        EXPECT_EQ(Detail(xtc_self()).run_ns, 0);
    });
}

TEST(Detail, AnIdleLoopGainsNoBusyTime) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [] { Receive(); });
    Thread runner([&] { loop.Run(); });
    ASSERT_TRUE(Eventually([&] { return IsParked(pid) && LoopDetail().stalled_ns == 0; }));
    const int64_t busy_ns = LoopDetail().busy_ns;
    xtc_proc_sleep(XTC_MS);
    EXPECT_EQ(LoopDetail().busy_ns, busy_ns);
    Send(pid, 1);
}

TEST(Watch, ChargesAHog) {
    const Stopwatch whole;
    const Watch watch;
    InProcess([&] {
        ASSERT_TRUE(BusyUntil([] { return Detail(xtc_self()).long_turns_ns != 0; }));
        const xtc_proc_detail_t hog = Detail(xtc_self());
        EXPECT_GE(hog.long_turns_ns, XTC_LONG_TURN_NS);
        EXPECT_GE(hog.run_ns, hog.long_turns_ns);
        EXPECT_LE(hog.run_ns, whole.ElapsedNs());
        EXPECT_EQ(Detail(Spawn(Idle)).run_ns, 0);
    });
}

// Four are woken together, and all but the first wait for 3 ms or more. Bucket 11 ends at 2 ms.
TEST(Watch, TimesWakesFromAllOverABurst) {
    const Watch watch;
    InProcess([] {
        xtc_pid_t workers[4];
        for (xtc_pid_t &worker : workers) {
            worker = Spawn([] {
                while (Receive() != kNoMessage) {
                    usleep(3000);
                }
            });
        }
        uint64_t n_slow = 0, n_all = 0;
        for (const Stopwatch waited;
             (n_all < 8 || 2 * n_slow < n_all) && waited.ElapsedNs() < kPatience;) {
            xtc_yield();
            for (const xtc_pid_t worker : workers) {
                Send(worker, 1);
            }
            const xtc_loop_detail_t loop = LoopDetail();
            n_all = std::accumulate(loop.delay_counts, std::end(loop.delay_counts), UINT64_C(0));
            n_slow =
                std::accumulate(loop.delay_counts + 12, std::end(loop.delay_counts), UINT64_C(0));
        }
        EXPECT_GE(n_slow, 4U);
        EXPECT_GE(2 * n_slow, n_all);
        EXPECT_GE(LoopDetail().delay_sum_ns, 8 * XTC_MS);
    });
}

// Every kind of wait changes hands under the reader, on two loops that steal from each other.
TEST(Watch, ReadsSoundlyWhileEverythingChanges) {
    xtc_amutex_t *mutex = nullptr;
    xtc_lockmgr_t *mgr = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    ASSERT_OK(xtc_lockmgr_create(nullptr, &mgr));
    std::atomic<bool> is_over{false};
    const Watch watch;
    Executor exec(2);
    const Body brief = [] { xtc_yield(); };
    void *const kept = Keep(brief);
    for (unsigned seed = 0; seed < 8; seed++) {
        Spawn(
            exec.loop(static_cast<int>(seed % 2)),
            [&, seed] {
                std::minstd_rand random(seed + 1);
                xtc_locker_t locker = 0;
                xtc_task_t *fiber = nullptr;
                EXPECT_OK(xtc_lockmgr_id(mgr, &locker));
                while (!is_over) {
                    switch (random() % 4) {
                    case 0:
                        xtc_amutex_lock(mutex, XTC_FOREVER), xtc_yield(), xtc_amutex_unlock(mutex);
                        break;
                    case 1:
                        xtc_lock_get(mgr, locker, "a", 1, XTC_LOCK_X, XTC_FOREVER), xtc_yield();
                        xtc_lock_release_all(mgr, locker);
                        break;
                    case 2:
                        xtc_async(xtc_loop_current(), ReturnArgument, nullptr, &fiber),
                            xtc_await(fiber, nullptr);
                        break;
                    default:
                        xtc_proc_spawn(xtc_loop_current(), Call, kept, &Options().Name("brief"),
                                       nullptr);
                        xtc_proc_sleep(XTC_US);
                    }
                }
                xtc_lockmgr_id_free(mgr, locker);
            },
            Options().Migratable().Name("worker"));
    }
    Thread runner([&] { exec.Run(); });
    int n_blocked = 0;
    uint64_t n_delays = 0;
    EXPECT_TRUE(BusyUntil([&] {
        for (const xtc_proc_detail_t &task : Gather(xtc_inspect_proc_details)) {
            const std::string name = task.name;
            EXPECT_TRUE(task.kind == XTC_KIND_PROC ? name == "worker" || name == "brief"
                                                   : name.empty());
            EXPECT_EQ(task.waits_for != XTC_WAITS_NOTHING, task.info.run_state == XTC_PROC_PARKED);
            EXPECT_LE(task.n_blockers, task.waits_for == XTC_WAITS_LOCKMGR ? 7 : 1);
            n_blocked += task.n_blockers != 0;
        }
        n_delays = 0;
        for (const xtc_loop_detail_t &loop : Gather(xtc_inspect_loop_details)) {
            n_delays = std::accumulate(loop.delay_counts, std::end(loop.delay_counts), n_delays);
        }
        return n_blocked > 2000 && n_delays > 20;
    }));
    is_over = true;
    runner.Join();
    xtc_lockmgr_destroy(mgr);
    xtc_amutex_destroy(mutex);
}

} // namespace
} // namespace xtc_test
