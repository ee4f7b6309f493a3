// What a walk visits, and what its callback may do.
#include <malloc.h>

#include "inspect/test_support.h"

namespace xtc_test {
namespace {

Pids SpawnIdle(xtc_loop_t *loop, int count) {
    Pids pids;
    for (int i = 0; i < count; i++) {
        xtc_pid_t pid = XTC_PID_NONE;
        EXPECT_OK(xtc_proc_spawn(loop, ParkForever, nullptr, nullptr, &pid));
        pids.insert(pid);
    }
    return pids;
}

int CountProcs() {
    return WalkProcs([](const xtc_proc_info_t &) { return 0; });
}

TEST(Walk, WithNoLoopVisitsNothing) {
    EXPECT_EQ(Procs().size(), 0U);
    EXPECT_EQ(Loops().size(), 0U);
}

TEST(Walk, TheCallbackIsRequired) {
    EXPECT_FAILS(xtc_inspect_procs(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_inspect_loops(nullptr, nullptr), XTC_E_INVAL);
}

TEST(Walk, VisitsEachProcessOnceOverAllLoopsAndNoOtherTask) {
    Loop first;
    Loop second;
    Executor exec(2);
    Pids expected = SpawnIdle(first, 3);
    expected.merge(SpawnIdle(exec.loop(0), 1));
    expected.merge(SpawnIdle(exec.loop(1), 300));
    expected.insert(Spawn(first, Idle, Options().Daemon()));
    expected.insert(Spawn(first, [] { xtc_proc_hibernate(DoNothing, nullptr); }));
    Spawn(first, [] {});
    Async(first, [] { xtc_proc_sleep(kHour); });
    SpawnTask(first, [](xtc_task_t *) { return XTC_TASK_PENDING; });
    first.RunReady();
    SpawnIdle(second, 2);
    EXPECT_EQ(CountProcs(), static_cast<int>(expected.size()) + 2);
    second.Finish();
    EXPECT_EQ(ListedPids(), expected);
}

TEST(Walk, GivesWhatProcInfoGives) {
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, Idle, Options().Capacity(2));
    for (int i = 0; i < 3; i++) {
        TrySend(pid, i);
    }
    loop.RunReady();
    const xtc_proc_info_t expected = Info(pid);
    const std::vector<xtc_proc_info_t> listed = Procs();
    ASSERT_EQ(listed.size(), 1U);
    EXPECT_EQ(std::memcmp(listed.data(), &expected, sizeof expected), 0);
}

TEST(Walk, AnyValueButZeroStopsItAndThatCallCounts) {
    const Executor exec(4);
    SpawnIdle(exec.loop(2), 4);
    for (const int verdict : {1, -1, INT_MIN}) {
        for (int last = 1; last <= 4; last++) {
            int n_calls = 0;
            const auto stop_at_last = [&](const auto &) { return ++n_calls == last ? verdict : 0; };
            EXPECT_EQ(WalkProcs(stop_at_last), last);
            EXPECT_EQ(n_calls, last);
            n_calls = 0;
            EXPECT_EQ(WalkLoops(stop_at_last), last);
            EXPECT_EQ(n_calls, last);
        }
    }
}

TEST(Walk, ACallbackMayInspectAgain) {
    Loop loop;
    const Pids pids = SpawnIdle(loop, 3);
    const auto inspect_all = [&](const auto &) {
        EXPECT_EQ(ListedPids(), pids);
        EXPECT_EQ(Loops().size(), 1U);
        EXPECT_TRUE(IsAlive(*pids.begin()));
        EXPECT_GT(MemoryUsed(), 0);
        return 0;
    };
    EXPECT_EQ(WalkProcs(inspect_all), 3);
    EXPECT_EQ(WalkLoops(inspect_all), 1);
}

TEST(Walk, ACallbacksSendsAndSpawnsDoNotChangeWhatItIsShown) {
    Loop loop;
    const Pids pids = SpawnIdle(loop, 5);
    const auto meddle = [&](const xtc_proc_info_t &info) {
        EXPECT_EQ(pids.count(info.pid), 1U);
        EXPECT_EQ(info.mbox_len, 0U);
        for (const xtc_pid_t pid : pids) {
            Send(pid, 1);
        }
        SpawnIdle(loop, 1);
        return 0;
    };
    EXPECT_EQ(WalkProcs(meddle), 5);
    EXPECT_EQ(CountProcs(), 10);
}

TEST(Walk, ACallbackMayFinishAndMakeLoops) {
    Executor exec(3);
    const Pids pids = SpawnIdle(exec.loop(1), 4);
    Pids seen;
    const auto finish = [&](const xtc_proc_info_t &info) {
        exec.Finish();
        seen.insert(info.pid);
        return 0;
    };
    const auto walk_and_make = [&](const xtc_loop_info_t &) {
        WalkProcs(finish);
        const Loop another;
        return 0;
    };
    EXPECT_EQ(WalkLoops(walk_and_make), 3);
    EXPECT_EQ(seen, pids);
}

TEST(Walk, ACallbackMayKillEachProcessAndWaitForItsEnd) {
    InProcess([] {
        SpawnIdle(xtc_loop_current(), 5);
        const auto kill = [](const xtc_proc_info_t &info) {
            if (info.pid != xtc_self()) {
                EXPECT_OK(xtc_monitor(info.pid, nullptr));
                EXPECT_OK(xtc_exit_pid(info.pid, 0));
                EXPECT_EQ(ReceiveSignal().pid, info.pid);
                EXPECT_EQ(ListedPids().count(info.pid), 0U);
            }
            return 0;
        };
        EXPECT_EQ(WalkProcs(kill), 6);
        EXPECT_EQ(CountProcs(), 1);
    });
}

TEST(Walk, WalksThatWaitMayOverlapOnOneThread) {
    int n_finished = 0;
    Loop loop;
    for (int i = 0; i < 4; i++) {
        Spawn(loop, [&] {
            EXPECT_EQ(WalkProcs([](const xtc_proc_info_t &) { return xtc_proc_sleep(0); }), 4);
            n_finished++;
        });
    }
    loop.Run();
    EXPECT_EQ(n_finished, 4);
}

TEST(Walk, ACallbackMayMigrate) {
    Executor exec(2);
    const Body walk = [] {
        const auto migrate = [](const xtc_loop_info_t &) {
            Migrate();
            return 0;
        };
        EXPECT_EQ(WalkLoops(migrate), 2);
    };
    InProcess(exec, walk, Options().Migratable());
}

TEST(Walk, WorksInATimerAStacklessTaskAndAnExitHook) {
    std::vector<int> counts;
    Loop loop;
    Spawn(loop, Idle, Options().Daemon());
    SpawnTask(loop, [&](xtc_task_t *) {
        counts.push_back(CountProcs());
        return XTC_TASK_DONE;
    });
    SetTimer(loop, 0, [&] { counts.push_back(CountProcs()); });
    loop.Run();
    Spawn(loop, [&] { AtExit([&] { counts.push_back(CountProcs()); }); });
    loop.Run();
    EXPECT_EQ(counts, (std::vector<int>{1, 1, 2}));
}

TEST(Walk, WorksPastTheMemoryCap) {
    Loop loop;
    const Pids pids = SpawnIdle(loop, 100);
    ASSERT_OK(xtc_mem_set_cap(1));
    EXPECT_EQ(ListedPids(), pids);
    EXPECT_EQ(Loops().size(), 1U);
    EXPECT_TRUE(IsAlive(*pids.begin()));
    ASSERT_OK(xtc_mem_set_cap(0));
}

// Each of these walks copies over 70 KB and is abandoned. ASan finds such a leak by itself.
void ExpectNoLeakFrom(const Body &abandon_a_walk) {
    constexpr int kRounds = 100;
#ifdef __GLIBC__
    const auto heap_bytes = [] { return static_cast<int64_t>(mallinfo2().uordblks); };
#else
    const auto heap_bytes = ResidentBytes;
#endif
    const Reports quiet;
    Loop unrun;
    SpawnIdle(unrun, 1000);
    InProcess([&] {
        const int64_t before = heap_bytes();
        for (int round = 0; round < kRounds; round++) {
            abandon_a_walk();
        }
        EXPECT_LT(heap_bytes() - before, kRounds * 10000);
    });
}

TEST(Walk, ACallbackMayBeKilledInsideTwoWalks) {
    ExpectNoLeakFrom([] {
        const Child walker = SpawnMonitored([] {
            WalkProcs([](const xtc_proc_info_t &) {
                return WalkProcs([](const xtc_proc_info_t &) { return xtc_proc_sleep(kHour); });
            });
        });
        Settle();
        EXPECT_TRUE(IsParked(walker.pid));
        EXPECT_OK(xtc_exit_pid(walker.pid, 9));
        EXPECT_TRUE(WasKilled(Join(walker), 9));
    });
}

TEST(Walk, ACallbackMayExit) {
    ExpectNoLeakFrom([] {
        const Child walker = SpawnMonitored(
            [] { WalkProcs([](const xtc_proc_info_t &) { return xtc_exit_self(3); }); });
        EXPECT_TRUE(EndedAs(Join(walker), XTC_DOWN_KIND_EXIT, 3));
    });
}

// Hibernation may be refused there, but must not strand the walk.
TEST(Walk, ACallbackMayTryToHibernate) {
    ExpectNoLeakFrom([] {
        const Child walker = SpawnMonitored([] {
            WalkProcs(
                [](const xtc_proc_info_t &) { return xtc_proc_hibernate(DoNothing, nullptr); });
        });
        Send(walker.pid, 1);
        EXPECT_TRUE(EndedCleanly(Join(walker)));
    });
}

TEST(Walk, ACallbackMayLeaveADeferredHookBehind) {
    int n_runs = 0;
    InProcess([&] {
        const auto defer = [&](const xtc_proc_info_t &) {
            return xtc_defer_push(Call, Keep([&] { n_runs++; }));
        };
        EXPECT_EQ(WalkProcs(defer), 1);
        EXPECT_EQ(n_runs, 0);
    });
    EXPECT_EQ(n_runs, 1);
}

} // namespace
} // namespace xtc_test
