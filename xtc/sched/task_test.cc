// Stackless tasks and their wakers.
#include <atomic>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// A task that counts its calls and stays pending.
xtc_task_t *SpawnCounter(xtc_loop_t *loop, int &calls) {
    return SpawnTask(loop, [&calls](xtc_task_t *) {
        calls++;
        return XTC_TASK_PENDING;
    });
}

TEST(Task, RefusesNull) {
    Loop loop;
    xtc_waker_t waker{};
    EXPECT_FAILS(xtc_task_spawn(nullptr, FinishTask, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_spawn(loop, nullptr, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_waker_wake(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_waker_wake(&waker), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_waker(nullptr, &waker), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_park_on_timer(nullptr, 0), XTC_E_INVAL);
    xtc_task_t *task = nullptr;
    ASSERT_OK(xtc_task_spawn(loop, FinishTask, nullptr, &task));
    EXPECT_FAILS(xtc_task_waker(task, nullptr), XTC_E_INVAL);
}

TEST(Task, IsCalledWithItsOwnToken) {
    std::vector<xtc_task_t *> seen;
    Loop loop;
    xtc_task_t *task = SpawnTask(loop, [&](xtc_task_t *self) {
        seen.push_back(self);
        return XTC_TASK_DONE;
    });
    EXPECT_TRUE(seen.empty());
    loop.Run();
    EXPECT_EQ(seen, std::vector<xtc_task_t *>{task});
}

TEST(Task, ReschedGoesBehindTheOthers) {
    std::string order;
    Loop loop;
    for (const char letter : {'a', 'b', 'c'}) {
        SpawnTask(loop, [&order, letter, calls = 0](xtc_task_t *) mutable {
            order += letter;
            return ++calls < 3 ? XTC_TASK_RESCHED : XTC_TASK_DONE;
        });
    }
    loop.Run();
    EXPECT_EQ(order, "abcabcabc");
}

TEST(Task, AnUnknownVerdictIsReportedAndEndsIt) {
    const Reports reports;
    Loop loop;
    const xtc_waker_t waker = WakerOf(SpawnTask(loop, [](xtc_task_t *) { return 4711; }));
    loop.Run();
    EXPECT_EQ(reports.Lines("4711").size(), 1U);
    EXPECT_FAILS(xtc_waker_wake(&waker), XTC_E_INVAL);
}

TEST(Task, MayNotWaitAndNorMayATimerCallback) {
    int checked = 0;
    Loop loop;
    const xtc_pid_t full = Spawn(loop, Idle, Options().Capacity(1).Daemon());
    const xtc_pid_t roomy = Spawn(loop, Idle, Options().Daemon());
    xtc_task_t *fiber = Async(loop, [&] { Eventually([&] { return checked == 2; }); });
    Send(full, 1);
    const Body check = [&] {
        EXPECT_FAILS(xtc_proc_sleep(kHour), XTC_E_INVAL);
        EXPECT_FAILS(xtc_send_wait(full, "x", 1, kHour), XTC_E_INVAL);
        EXPECT_FAILS(xtc_await(fiber, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_send_wait(roomy, "x", 1, kHour));
        EXPECT_EQ(xtc_self(), XTC_PID_NONE);
        xtc_yield();
        checked++;
    };
    SetTimer(loop, 0, check);
    SpawnTask(loop, [&](xtc_task_t *) {
        check();
        return XTC_TASK_DONE;
    });
    loop.Run();
    EXPECT_EQ(checked, 2);
    EXPECT_OK(xtc_await(fiber, nullptr));
}

TEST(Waker, APendingTaskIsCalledOnlyAfterAWake) {
    int calls = 0;
    Loop loop;
    const xtc_waker_t waker = WakerOf(SpawnCounter(loop, calls));
    loop.RunReady();
    loop.RunReady();
    EXPECT_EQ(calls, 1);
    const xtc_waker_t copy = waker;
    EXPECT_OK(xtc_waker_wake(&copy));
    EXPECT_EQ(calls, 1);
    loop.RunReady();
    EXPECT_EQ(calls, 2);
}

TEST(Waker, SeveralWakesGiveAtLeastOneCallAndNoExtra) {
    int calls = 0;
    Loop loop;
    const xtc_waker_t waker = WakerOf(SpawnCounter(loop, calls));
    loop.RunReady();
    calls = 0;
    for (int i = 0; i < 5; i++) {
        EXPECT_OK(xtc_waker_wake(&waker));
    }
    loop.RunReady();
    EXPECT_GE(calls, 1);
    EXPECT_LE(calls, 5);
}

TEST(Waker, AWakeDuringACallIsKeptForTheNextPending) {
    for (const int rescheds : {0, 2}) {
        int calls = 0;
        Loop loop;
        SpawnTask(loop, [&](xtc_task_t *self) {
            if (++calls == 1) {
                const xtc_waker_t waker = WakerOf(self);
                EXPECT_OK(xtc_waker_wake(&waker));
            }
            return calls <= rescheds ? XTC_TASK_RESCHED : XTC_TASK_PENDING;
        });
        loop.RunReady();
        EXPECT_EQ(calls, rescheds + 2);
    }
}

TEST(Waker, AStaleOneWakesNoSuccessor) {
    int calls = 0;
    Loop loop;
    xtc_task_t *ended = nullptr;
    ASSERT_OK(xtc_task_spawn(loop, FinishTask, nullptr, &ended));
    xtc_waker_t stale = WakerOf(ended);
    loop.Run();
    for (int i = 0; i < 100; i++) {
        EXPECT_NE(SpawnCounter(loop, calls), ended);
    }
    loop.RunReady();
    EXPECT_FAILS(xtc_waker_wake(&stale), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_waker(ended, &stale), XTC_E_INVAL);
    loop.RunReady();
    EXPECT_EQ(calls, 100);
}

TEST(Waker, NoWakeFromAnotherThreadIsLost) {
    constexpr int kRounds = Scaled(20000);
    std::atomic<int> posted{0};
    std::atomic<int> seen{0};
    Loop loop;
    const xtc_waker_t waker = WakerOf(SpawnTask(loop, [&](xtc_task_t *) {
        seen = posted.load();
        return XTC_TASK_PENDING;
    }));
    const Thread waking([&] {
        Random random(1);
        for (int round = 1; round <= kRounds && !testing::Test::HasFailure(); round++) {
            Spin(random.Below(random.OneIn(20) ? 100000 : 300));
            posted = round;
            EXPECT_OK(xtc_waker_wake(&waker));
            EXPECT_TRUE(BusyUntil([&] { return seen == round; }));
        }
        EXPECT_OK(xtc_loop_stop(loop));
    });
    loop.Run();
    EXPECT_EQ(seen, kRounds);
}

TEST(ParkOnTimer, WakesTheTaskNoSoonerThanAsked) {
    int calls = 0;
    Loop loop;
    const Stopwatch watch;
    SpawnTask(loop, [&](xtc_task_t *self) {
        EXPECT_GE(watch.ElapsedNs(), calls * XTC_MS);
        EXPECT_OK(xtc_task_park_on_timer(self, XTC_MS));
        return ++calls < 5 ? XTC_TASK_PENDING : XTC_TASK_DONE;
    });
    loop.Run();
    EXPECT_EQ(calls, 5);
}

TEST(ParkOnTimer, AnotherCallReplacesOrCancelsIt) {
    for (const int64_t second_delay : {kHour, int64_t{-1}}) {
        int calls = 0;
        Loop loop;
        SpawnTask(loop, [&](xtc_task_t *self) {
            calls++;
            EXPECT_OK(xtc_task_park_on_timer(self, XTC_MS));
            EXPECT_OK(xtc_task_park_on_timer(self, second_delay));
            return XTC_TASK_PENDING;
        });
        loop.RunReady();
        EXPECT_EQ(xtc_loop_run_once(loop, 10 * XTC_MS), XTC_E_AGAIN);
        EXPECT_EQ(calls, 1);
    }
}

TEST(ParkOnTimer, AnEarlierWakeLeavesItArmed) {
    constexpr int64_t kDelay = 20 * XTC_MS;
    int calls = 0;
    Loop loop;
    const Stopwatch watch;
    SpawnTask(loop, [&](xtc_task_t *self) {
        if (++calls == 1) {
            const xtc_waker_t waker = WakerOf(self);
            EXPECT_OK(xtc_task_park_on_timer(self, kDelay));
            EXPECT_OK(xtc_waker_wake(&waker));
            return XTC_TASK_PENDING;
        }
        return watch.ElapsedNs() < kDelay ? XTC_TASK_PENDING : XTC_TASK_DONE;
    });
    loop.Run();
    EXPECT_GE(watch.ElapsedNs(), kDelay);
    EXPECT_LE(calls, 3);
}

TEST(ParkOnTimer, EndsWithItsTask) {
    Loop loop;
    SpawnTask(loop, [](xtc_task_t *self) {
        EXPECT_OK(xtc_task_park_on_timer(self, kHour));
        return XTC_TASK_DONE;
    });
    loop.RunReady();
    EXPECT_EQ(xtc_loop_run_once(loop, 0), XTC_E_NOTFOUND);
}

TEST(ParkOnTimer, IsOnlyForTheCallingTask) {
    int calls = 0;
    Loop loop;
    xtc_task_t *other = SpawnCounter(loop, calls);
    EXPECT_FAILS(xtc_task_park_on_timer(other, 0), XTC_E_INVAL);
    SpawnTask(loop, [&](xtc_task_t *) {
        EXPECT_FAILS(xtc_task_park_on_timer(other, 0), XTC_E_INVAL);
        calls++;
        return XTC_TASK_DONE;
    });
    loop.RunReady();
    EXPECT_EQ(calls, 2);
}

} // namespace
} // namespace xtc_test
