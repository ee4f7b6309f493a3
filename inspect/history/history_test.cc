// What the history remembers, as a client of the admin socket and a reader of the metrics get it.
//
// Closing the socket forgets nothing, so each test looks for its own tasks and names.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <atomic>
#include <string>

#include "inspect/admin/test_support.h"
#include "xtc/testing/chan.h"

namespace xtc_test {
namespace {

constexpr int64_t kPlanted = 30 * XTC_MS;

// The kernel would describe the emulator's threads, and not the program's.
bool IsEmulated() {
    return getenv("XTC_TEST_UNDER_QEMU") != nullptr;
}

class History : public WithAdminSocket {
  protected:
    Records Read() { return Ask(XTC__ASK_HISTORY); }

    // Waits for a record in one of the lists that matches. If none comes, it gives an empty one.
    template <typename Record, typename Predicate>
    Record Await(std::vector<Record> Records::*list, Predicate matches) {
        std::optional<Record> found;
        EXPECT_TRUE(
            Eventually([&] { return (found = FindIn(Read().*list, matches)).has_value(); }));
        return found.value_or(Record{});
    }

    // The tally of a kind whose example is a task of that name. It is empty if there is none.
    xtc__tally TallyOf(xtc__tally_kind kind, const std::string &who) {
        const auto matches = [&](const xtc__tally &t) {
            return t.key.kind == kind && t.who.name == who;
        };
        return FindIn(Read().tallies, matches).value_or(xtc__tally{});
    }

    // What a program does in its first half second is not tallied as a stall.
    void AwaitEndOfStartUp() {
        const int64_t began_ns = Read().overview.began_ns;
        ASSERT_TRUE(Eventually([&] { return xtc_clock_mono() - began_ns > 600 * XTC_MS; }));
    }

    // Runs a holder, and a waiter that comes while the holder has what it wants for kPlanted.
    static void Contend(const std::string &name, const Body &take, const Body &give_back) {
        InProcess([&] {
            const Child holder =
                SpawnParked([&] { take(), Receive(), xtc_proc_sleep(kPlanted), give_back(); },
                            Options().Name((name + " holder").c_str()));
            const Child waiter = SpawnParked([&] { take(), give_back(); },
                                             Options().Name((name + " waiter").c_str()));
            Send(holder.pid, 1);
            EXPECT_TRUE(EndedCleanly(Join(holder)));
            EXPECT_TRUE(EndedCleanly(Join(waiter)));
        });
    }

    const Reports quiet_;
};

TEST_F(History, ATurnThatComputesIsKeptWithItsStack) {
    std::atomic<bool> is_over{false};
    StackMark mark;
    AwaitEndOfStartUp();
    Loop loop;
    const Body compute = [&] {
        while (!is_over) {
            Spin(1000);
        }
    };
    const xtc_pid_t pid = Spawn(
        loop, [&] { mark.Run(compute); }, Options().Name("hog"));
    const Thread runner([&] { loop.Run(); });
    // TSan delivers signals too late for a stack to be read.
    Await(&Records::turns, [&](const xtc__long_turn &turn) {
        return turn.who.pid == pid && !turn.is_over && turn.cpu_ns >= kPlanted &&
               (kTsan || mark.IsIn(turn.stack));
    });
    is_over = true;
    const xtc__long_turn turn =
        Await(&Records::turns, [&](const auto &t) { return t.who.pid == pid && t.is_over; });
    EXPECT_STREQ(turn.who.name, "hog");
    EXPECT_GE(turn.cpu_ns, kPlanted);
    EXPECT_GE(turn.held_ns, turn.cpu_ns + turn.blocked_ns);
    EXPECT_TRUE(Eventually(
        [] { return Metric("xtc_long_turn_seconds_total", "mostly=\"computing\"") >= 0.03; }));
}

TEST_F(History, ATurnThatBlocksIsKeptWithItsSystemCallAndIsNotInterrupted) {
    if (IsEmulated()) {
        GTEST_SKIP() << "the kernel would say where qemu is blocked";
    }
    if (!Read().overview.knows_threads) {
        GTEST_SKIP() << "the system does not tell where a thread is blocked";
    }
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    StackMark mark;
    AwaitEndOfStartUp();
    Loop loop;
    const Body block = [&] {
        char byte = 0;
        EXPECT_EQ(read(ends[0], &byte, 1), 1);
    };
    const xtc_pid_t pid = Spawn(
        loop, [&] { mark.Run(block); }, Options().Name("blocker"));
    Thread runner([&] { loop.Run(); });
    Await(&Records::turns, [&](const xtc__long_turn &turn) {
        return turn.who.pid == pid && turn.blocked_ns >= kPlanted + turn.cpu_ns &&
               mark.IsIn(turn.stack);
    });
    EXPECT_EQ(write(ends[1], "", 1), 1);
    runner.Join();
    const xtc__long_turn turn =
        Await(&Records::turns, [&](const auto &t) { return t.who.pid == pid && t.is_over; });
    EXPECT_EQ(turn.syscall, SYS_read);
    EXPECT_STREQ(turn.syscall_name, "read");
    EXPECT_TRUE(mark.IsIn(TallyOf(XTC__TALLY_BLOCKED, "blocker").stack));
    EXPECT_GT(Metric("xtc_blocked_seconds_total", "call=\"read\""), 0);
    EXPECT_TRUE(
        Eventually([] { return Metric("xtc_long_turns_total", "mostly=\"blocked\"") >= 1; }));
    close(ends[0]), close(ends[1]);
}

TEST_F(History, ALoopThatWaitsForATimerIsNotBlocked) {
    AwaitEndOfStartUp();
    const int64_t start_ns = xtc_clock_mono();
    InProcess([] { xtc_proc_sleep(3 * kPlanted); });
    for (const xtc__long_turn &turn : Read().turns) {
        EXPECT_FALSE(turn.began_ns >= start_ns && turn.blocked_ns >= 2 * kPlanted)
            << turn.syscall_name;
    }
}

// One spawn site for each function.
__attribute__((noinline)) xtc_pid_t SpawnAtSite(xtc_loop_t *loop, xtc_proc_fn fn,
                                                const Options &options, void *arg = nullptr) {
    xtc_pid_t pid = XTC_PID_NONE;
    EXPECT_OK(xtc_proc_spawn(loop, fn, arg, &options, &pid));
    return pid;
}

auto HasEntry(xtc_proc_fn fn) {
    return [fn](const xtc__site &site) { return site.entry == reinterpret_cast<uintptr_t>(fn); };
}

TEST_F(History, ASiteCountsSpawnsAndExitsAndKnowsItsOldest) {
    const xtc_proc_fn session = [](void *) { EXPECT_EQ(Receive(), 1); };
    Loop loop;
    std::vector<xtc_pid_t> pids(5);
    for (xtc_pid_t &pid : pids) {
        pid = SpawnAtSite(loop, session, Options().Name("session 17"));
    }
    Send(pids[0], 1), Send(pids[1], 1);
    loop.RunReady();
    const xtc__site site = Await(&Records::sites, [&](const xtc__site &each) {
        return HasEntry(session)(each) && each.oldest_age_ns >= XTC_SEC;
    });
    EXPECT_STREQ(site.name, "session");
    EXPECT_TRUE(Mentions(site.where, "+0x"));
    EXPECT_EQ(site.n_spawns, 5U);
    EXPECT_EQ(site.n_exits, 2U);
    EXPECT_EQ(site.n_live, 3U);
    EXPECT_EQ(std::count(pids.begin() + 2, pids.end(), site.oldest.pid), 1);
    ASSERT_GT(site.live.seconds.count, 0);
    EXPECT_EQ(site.live.seconds.at[site.live.seconds.count - 1], 3U);
    EXPECT_EQ(Metric("xtc_site_spawns_total", "name=\"session\""), 5);
    EXPECT_EQ(Metric("xtc_site_exits_total", "name=\"session\""), 2);
    EXPECT_EQ(Metric("xtc_site_tasks", "name=\"session\""), 3);
    EXPECT_GE(Metric("xtc_site_oldest_seconds", "name=\"session\""), 1);
}

TEST_F(History, DescriptorsAndResidentMemoryAreFollowed) {
    if (!Read().overview.knows_threads) {
        GTEST_SKIP() << "the system does not tell them";
    }
    std::vector<int> fds(100);
    std::generate(fds.begin(), fds.end(), [] { return open("/dev/null", O_RDONLY); });
    EXPECT_TRUE(Eventually([] { return Metric("xtc_descriptors") > 100; }));
    EXPECT_GT(Metric("xtc_descriptors_max"), 100);
    EXPECT_GT(Metric("xtc_memory_resident_bytes"), 1 << 20);
    const xtc__points points = Read().overview.n_descriptors.seconds;
    EXPECT_GT(*std::max_element(points.at, points.at + points.count), 100U);
    std::for_each(fds.begin(), fds.end(), close);
}

TEST_F(History, AStacksHighWaterMarkOutlastsTheCallThatMadeIt) {
    if (!Read().overview.knows_threads) {
        GTEST_SKIP() << "the system does not tell which pages are in memory";
    }
    constexpr size_t kSize = 1 << 20, kUsed = 700 << 10;
    const xtc_proc_fn deep = [](void *) { UseStack(kUsed), Idle(); };
    Loop loop;
    const xtc_pid_t pid = SpawnAtSite(loop, deep, Options().Name("deep").Stack(kSize));
    loop.RunReady();
    const xtc__site site = Await(&Records::sites, [&](const xtc__site &each) {
        return HasEntry(deep)(each) && each.stack_used_bytes >= kUsed && each.stack_bytes != 0;
    });
    EXPECT_GE(site.stack_bytes, kSize);
    EXPECT_LT(site.stack_used_bytes, site.stack_bytes);
    EXPECT_TRUE(Eventually([&] { return Read().overview.deepest.who.pid == pid; }));
    EXPECT_GE(Read().overview.deepest.used_bytes, kUsed * 9 / 10);
    EXPECT_GE(Metric("xtc_site_stack_used_bytes", "name=\"deep\""), kUsed);
}

// systemd's filters kill a service for these two calls.
TEST_F(History, StacksAreMeasuredUnderAFilterOfSystemCalls) {
    if (IsEmulated()) {
        GTEST_SKIP() << "qemu refuses a filter";
    }
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    EXPECT_TRUE(PassesInChild([&] {
        sock_filter rules[] = {
            {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
            {BPF_JMP | BPF_JEQ | BPF_K, 2, 0, SYS_mincore},
            {BPF_JMP | BPF_JEQ | BPF_K, 1, 0, SYS_sched_setattr},
            {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
            {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_KILL_PROCESS},
        };
        const sock_fprog program{5, rules};
        constexpr size_t kUsed = 700 << 10;
        ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
        ASSERT_OK(xtc_admin_start((directory_ / "filtered").c_str()));
        Loop loop;
        SpawnAtSite(
            loop, [](void *) { UseStack(kUsed), Idle(); },
            Options().Name("confined").Stack(1 << 20));
        loop.RunReady();
        EXPECT_TRUE(Eventually(
            [&] { return Metric("xtc_site_stack_used_bytes", "name=\"confined\"") >= kUsed; }));
        EXPECT_OK(xtc_admin_stop());
    }));
}

TEST_F(History, RefusedSendsAreCountedWithTheirSenderAndReceiver) {
    static StackMark mark;
    static xtc_pid_t full, gone;
    Loop loop;
    gone = Spawn(loop, [] {});
    full = Spawn(loop, Idle, Options().Capacity(1));
    const xtc_proc_fn flood = [](void *) {
        mark.Run([] {
            for (int i = 0; i < 8; i++) {
                (void)TrySend(full, i);
            }
            (void)TrySend(gone, 1);
        });
    };
    SpawnAtSite(loop, flood, Options().Name("flooder"));
    loop.RunReady();
    const xtc__tally tally = Await(&Records::tallies, [](const xtc__tally &each) {
        return each.key.kind == XTC__TALLY_REFUSED && each.peer == full;
    });
    EXPECT_EQ(tally.recent.count, 7U);
    EXPECT_EQ(tally.n_same_peer, 7U);
    EXPECT_STREQ(tally.label, "xtc_send");
    EXPECT_STREQ(tally.who.name, "flooder");
    EXPECT_TRUE(mark.IsIn(tally.stack));
    EXPECT_EQ(Metric("xtc_refused_sends_total", "receiver=\"full\""), 7);
    EXPECT_EQ(Metric("xtc_refused_sends_total", "receiver=\"gone\""), 1);
}

TEST_F(History, PollsThatFindNothingAreCountedButDrainingAMailboxIsNot) {
    const xtc_proc_fn poll = [](void *) {
        for (int i = 0; i < 50; i++) {
            xtc_proc_sleep(XTC_MS / 4);
            EXPECT_EQ(Receive(0), kNoMessage);
        }
    };
    const xtc_proc_fn drain = [](void *) {
        while (Receive(XTC_FOREVER) != 0) {
            EXPECT_EQ(Receive(0), kNoMessage);
        }
    };
    Loop loop;
    const xtc_pid_t drainer = SpawnAtSite(loop, drain, Options().Name("drainer"));
    for (int i = 50; i >= 0; i--) {
        loop.RunReady();
        Send(drainer, i);
    }
    SpawnAtSite(loop, poll, Options().Name("poller"));
    loop.Run();
    EXPECT_EQ(TallyOf(XTC__TALLY_EMPTY_POLL, "poller").total.count, 50U);
    EXPECT_EQ(Metric("xtc_empty_polls_total", "name=\"poller\""), 50);
    EXPECT_EQ(Metric("xtc_empty_polls_total", "name=\"drainer\""), -1);
}

TEST_F(History, WaitsForAStreamThatHasEndedAreEmptyPollsButThoseThatFindDataAreNot) {
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    ASSERT_EQ(write(ends[1], "0123456789", 10), 10);
    close(ends[1]);
    Loop loop;
    Spawn(
        loop,
        [&] {
            for (int i = 0; i < 30; i++) {
                char byte = 0;
                EXPECT_OK(xtc_proc_wait_fd(ends[0], XTC_IO_READABLE, kPatience, nullptr));
                EXPECT_EQ(read(ends[0], &byte, 1), i < 10 ? 1 : 0);
            }
        },
        Options().Name("past the end"));
    loop.Run();
    close(ends[0]);
    const xtc__tally polls = TallyOf(XTC__TALLY_EMPTY_POLL, "past the end");
    EXPECT_EQ(polls.total.count, 20U);
    EXPECT_EQ(polls.key.code, 1);
}

TEST_F(History, CrashesAndRestartsAreCountedWithTheLastReason) {
    xtc_child_spec_t child = {};
    child.name = "fragile";
    child.fn = [](void *) { xtc_yield(), xtc_exit_because(42, "the disk is full"); };
    child.policy = XTC_RESTART_PERMANENT;
    xtc_sup_opts_t opts = XTC_SUP_OPTS_DEFAULT;
    opts.period_ns = XTC_FOREVER;
    InProcess([&] {
        xtc_supervisor_t *supervisor = nullptr;
        ASSERT_OK(xtc_sup_start(xtc_loop_current(), &opts, &child, 1, &supervisor));
        (void)xtc_sup_join(supervisor, kPatience);
    });
    const xtc__tally crashes = TallyOf(XTC__TALLY_CRASH, "fragile");
    EXPECT_EQ(crashes.total.count, 4U);
    EXPECT_EQ(crashes.reason, 42);
    EXPECT_TRUE(Mentions(crashes.cause, "the disk is full"));
    EXPECT_EQ(TallyOf(XTC__TALLY_RESTART, "supervisor").reason, 42);
    EXPECT_EQ(Metric("xtc_restarts_total", "child=\"fragile\""), 3);
    EXPECT_EQ(Metric("xtc_give_ups_total", "child=\"fragile\""), 1);
    EXPECT_EQ(Metric("xtc_site_crashes_total", "name=\"fragile\""), 4);
    EXPECT_EQ(Metric("xtc_site_last_crash_reason", "name=\"fragile\""), 42);
}

TEST_F(History, AContendedLockHasItsWaitsAndHolds) {
    xtc_amutex_t *mutex = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    Contend(
        "lock", [&] { EXPECT_OK(xtc_amutex_lock(mutex, kPatience)); },
        [&] { EXPECT_OK(xtc_amutex_unlock(mutex)); });
    for (const xtc__tally &tally :
         {TallyOf(XTC__TALLY_WAIT, "lock waiter"), TallyOf(XTC__TALLY_HOLD, "lock holder")}) {
        EXPECT_EQ(tally.key.code, XTC_WAITS_MUTEX);
        EXPECT_EQ(tally.key.object, reinterpret_cast<uintptr_t>(mutex));
        EXPECT_GE(tally.longest_ns, kPlanted);
        EXPECT_GT(tally.stack.count, 2);
    }
    std::ostringstream object;
    object << "object=\"" << mutex << '"';
    EXPECT_GE(Metric("xtc_contended_wait_seconds_total", object.str()), 0.03);
    EXPECT_GE(Metric("xtc_contended_hold_seconds_total", object.str()), 0.03);
    xtc_amutex_destroy(mutex);
}

TEST_F(History, ASemaphoreThatLimitsHasItsWaitsAndOneThatSignalsHasNone) {
    xtc_sem_t *limit = nullptr, *signal = nullptr;
    ASSERT_OK(xtc_sem_create(1, &limit));
    ASSERT_OK(xtc_sem_create(0, &signal));
    ASSERT_OK(xtc_sem_post(signal, 1));
    for (xtc_sem_t *sem : {limit, signal}) {
        Contend(
            sem == limit ? "limit" : "signal",
            [&] { EXPECT_OK(xtc_sem_acquire(sem, 1, kPatience)); },
            [&] { EXPECT_OK(xtc_sem_post(sem, 1)); });
        xtc_sem_destroy(sem);
    }
    EXPECT_GE(TallyOf(XTC__TALLY_WAIT, "limit waiter").longest_ns, kPlanted);
    EXPECT_EQ(TallyOf(XTC__TALLY_WAIT, "signal waiter").total.count, 0U);
}

TEST_F(History, AStarvedPoolHasItsWaitsAndHolds) {
    xtc_pool_opts_t opts = {};
    opts.name = "connections";
    opts.max = 1;
    opts.user = &opts;
    opts.open = [](void *user, void **item) -> int { return *item = user, XTC_OK; };
    xtc_pool_t *pool = nullptr;
    void *item = nullptr;
    ASSERT_OK(xtc_pool_create(&opts, &pool));
    Contend(
        "pool", [&] { EXPECT_OK(xtc_pool_get(pool, &item, kPatience)); },
        [&] { EXPECT_OK(xtc_pool_put(pool, &opts)); });
    xtc_pool_destroy(pool);
    EXPECT_STREQ(TallyOf(XTC__TALLY_WAIT, "pool waiter").label, "connections");
    EXPECT_GE(TallyOf(XTC__TALLY_HOLD, "pool holder").total.ns, kPlanted);
    EXPECT_EQ(Metric("xtc_contended_waits_total", "object=\"connections\""), 1);
    EXPECT_EQ(Metric("xtc_contended_holds_total", "object=\"connections\""), 1);
}

TEST_F(History, AFullChannelHasItsWaits) {
    const Chan jobs(1, "jobs");
    Contend(
        "channel", [&] { EXPECT_OK(jobs.Put(1)); }, [&] { EXPECT_EQ(jobs.Take(), 1); });
    const xtc__tally tally = TallyOf(XTC__TALLY_WAIT, "channel waiter");
    EXPECT_EQ(tally.key.code, XTC_WAITS_CHAN_SEND);
    EXPECT_GE(tally.total.ns, kPlanted);
    EXPECT_GE(Metric("xtc_contended_wait_seconds_total", "object=\"jobs\""), 0.03);
}

TEST_F(History, NothingOfASimulationIsKept) {
    Simulate(1,
             [] { Join(SpawnMonitored([] { xtc_exit_self(-1); }, Options().Name("simulated"))); });
    EXPECT_EQ(TallyOf(XTC__TALLY_CRASH, "simulated").total.count, 0U);
}

TEST_F(History, WhileTheSocketIsClosedNothingIsKeptAndLiveCountsStayRight) {
    const xtc_proc_fn crash = [](void *) { xtc_exit_self(Receive()); };
    Loop loop;
    const auto spawn = [&] { return SpawnAtSite(loop, crash, Options().Name("reopened")); };
    const xtc_pid_t early = spawn();
    Close();
    EXPECT_EQ(Metric("xtc_site_tasks"), -1);
    const xtc_pid_t unseen = spawn();
    Send(early, 3);
    loop.RunReady();
    ASSERT_OK(xtc_admin_start(path_.c_str()));
    EXPECT_TRUE(Eventually([] { return Metric("xtc_site_tasks", "name=\"reopened\"") == 1; }));
    Send(unseen, 4);
    loop.Run();
    EXPECT_EQ(Metric("xtc_site_tasks", "name=\"reopened\""), 0);
    EXPECT_EQ(Metric("xtc_site_crashes_total", "name=\"reopened\""), 1);
}

TEST_F(History, AForkedChildStartsWithNoneAndKeepsItsOwn) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    const auto crash = [](const char *name) {
        Loop loop;
        SpawnAtSite(
            loop, [](void *) { xtc_exit_self(-1); }, Options().Name(name));
        loop.Run();
    };
    crash("parent");
    EXPECT_TRUE(PassesInChild([&] {
        EXPECT_EQ(Metric("xtc_site_crashes_total"), -1);
        ASSERT_OK(xtc_admin_start((directory_ / "child").c_str()));
        crash("child");
        EXPECT_EQ(Metric("xtc_site_crashes_total"), 1);
        EXPECT_EQ(Metric("xtc_site_crashes_total", "name=\"child\""), 1);
        EXPECT_OK(xtc_admin_stop());
    }));
    EXPECT_EQ(Metric("xtc_site_crashes_total", "name=\"parent\""), 1);
    EXPECT_EQ(Metric("xtc_site_crashes_total", "name=\"child\""), -1);
}

} // namespace
} // namespace xtc_test
