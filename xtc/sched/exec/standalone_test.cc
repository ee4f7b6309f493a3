// Running, stopping and finishing a loop.
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

int StayPending(xtc_task_t * /*self*/) {
    return XTC_TASK_PENDING;
}

TEST(Loop, RefusesNull) {
    EXPECT_FAILS(xtc_loop_init(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_run(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_run_once(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_stop(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_fini(nullptr), XTC_E_INVAL);
}

TEST(Loop, RunsOnTheCallingThreadAndMayRunAgain) {
    int64_t ran_on = 0;
    Loop loop;
    const Body run = [&] {
        Spawn(loop, [&] { ran_on = ThreadId(); });
        loop.Run();
        EXPECT_EQ(ran_on, ThreadId());
    };
    loop.Run();
    run();
    Thread(run).Join();
    run();
}

TEST(Loop, IsCurrentOnlyInTheWorkThatItRuns) {
    int checked = 0;
    Loop loop;
    const Body check = [&] {
        EXPECT_EQ(xtc_loop_current(), static_cast<xtc_loop_t *>(loop));
        EXPECT_EQ(xtc_exec_loop_id(), -1);
        checked++;
    };
    Spawn(loop, check);
    Async(loop, check);
    SetTimer(loop, 0, check);
    SpawnTask(loop, [&](xtc_task_t *) {
        check();
        return XTC_TASK_DONE;
    });
    EXPECT_EQ(xtc_loop_current(), nullptr);
    loop.Run();
    EXPECT_EQ(xtc_loop_current(), nullptr);
    EXPECT_EQ(checked, 4);
}

TEST(Loop, AParkedProcessKeepsTheRunGoing) {
    int received = 0;
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [&] { received = Receive(XTC_FOREVER); });
    const Thread sender([&] {
        EXPECT_TRUE(Eventually([&] { return IsParked(pid); }));
        Send(pid, 7);
    });
    loop.Run();
    EXPECT_EQ(received, 7);
}

TEST(Loop, ADaemonDoesNotKeepTheRunGoingWhateverItDoes) {
    const Body sleep_long = [] { xtc_proc_sleep(kHour); };
    const Body yield_always = [] {
        for (;;) {
            xtc_yield();
        }
    };
    for (const Body &body : {Body(Idle), sleep_long, yield_always}) {
        Loop loop;
        const xtc_pid_t daemon = Spawn(loop, body, Options().Daemon());
        Spawn(loop, Settle);
        loop.Run();
        EXPECT_TRUE(IsAlive(daemon));
    }
}

TEST(Loop, RefusesToRunOrFinishWhileItRuns) {
    InProcess([] {
        xtc_loop_t *loop = xtc_loop_current();
        const Body refused = [&] {
            EXPECT_FAILS(xtc_loop_run(loop), XTC_E_INVAL);
            EXPECT_FAILS(xtc_loop_run_once(loop, 0), XTC_E_INVAL);
            EXPECT_FAILS(xtc_loop_fini(loop), XTC_E_INVAL);
        };
        refused();
        Thread(refused).Join();
    });
}

TEST(Loop, RefusesToRunOrFinishFromAnotherLoop) {
    Loop other;
    InProcess([&] {
        EXPECT_FAILS(xtc_loop_run(other), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_run_once(other, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_fini(other), XTC_E_INVAL);
    });
}

TEST(RunOnce, SaysWhenThereIsNoWork) {
    Loop loop;
    EXPECT_FAILS(xtc_loop_run_once(loop, XTC_FOREVER), XTC_E_NOTFOUND);
    Spawn(loop, Idle, Options().Daemon());
    loop.RunReady();
    EXPECT_FAILS(xtc_loop_run_once(loop, XTC_FOREVER), XTC_E_NOTFOUND);
}

TEST(RunOnce, WaitsOutItsTimeout) {
    Loop loop;
    SpawnTask(loop, StayPending);
    EXPECT_OK(xtc_loop_run_once(loop, 0));
    EXPECT_FAILS(xtc_loop_run_once(loop, 0), XTC_E_AGAIN);
    const Stopwatch watch;
    EXPECT_FAILS(xtc_loop_run_once(loop, 5 * XTC_MS), XTC_E_AGAIN);
    EXPECT_GE(watch.ElapsedNs(), 5 * XTC_MS);
}

TEST(RunOnce, WaitsForATimer) {
    bool fired = false;
    Loop loop;
    SetTimer(loop, 5 * XTC_MS, [&] { fired = true; });
    EXPECT_OK(xtc_loop_run_once(loop, XTC_FOREVER));
    EXPECT_TRUE(fired);
}

TEST(RunOnce, ReturnsThoughTheWorkNeverEnds) {
    int turns = 0;
    Loop loop;
    for (int i = 0; i < 2; i++) {
        Spawn(loop, [&] {
            for (;; turns++) {
                xtc_yield();
            }
        });
    }
    for (int batch = 0; batch < 3; batch++) {
        EXPECT_OK(xtc_loop_run_once(loop, 0));
    }
    EXPECT_GT(turns, 0);
}

TEST(Stop, BeforeARunEndsOnlyTheNextOne) {
    bool ran = false;
    Loop loop;
    Spawn(loop, [&] { ran = true; });
    EXPECT_OK(xtc_loop_stop(loop));
    loop.Run();
    EXPECT_OK(xtc_loop_stop(loop));
    EXPECT_FAILS(xtc_loop_run_once(loop, XTC_FOREVER), XTC_E_ABORTED);
    EXPECT_FALSE(ran);
    loop.Run();
    EXPECT_TRUE(ran);
}

TEST(Stop, LeavesTasksAsTheyAre) {
    bool go_on = false;
    int finished = 0;
    Loop loop;
    const xtc_pid_t parked = Spawn(loop, [&] { finished += Receive(); });
    Spawn(loop, [&] {
        EXPECT_OK(xtc_loop_stop(loop));
        while (!go_on) {
            xtc_yield();
        }
        finished++;
    });
    loop.Run();
    EXPECT_EQ(finished, 0);
    go_on = true;
    Send(parked, 1);
    loop.Run();
    EXPECT_EQ(finished, 2);
}

TEST(Stop, FromAnotherThreadIsNeverLost) {
    Random random(1);
    Loop loop;
    const xtc_pid_t parked = Spawn(loop, Idle);
    for (int round = 0; round < 200; round++) {
        const Thread stopper([&] {
            Spin(random.Below(20000));
            EXPECT_OK(xtc_loop_stop(loop));
        });
        loop.Run();
    }
    EXPECT_TRUE(IsAlive(parked));
}

TEST(Fini, DropsTimersAndTasksThatNeverRan) {
    const int64_t before = MemoryUsed();
    int ran = 0;
    Loop loop;
    xtc_timer_t *timer = SetTimer(loop, 0, [&] { ran++; });
    Async(loop, [&] { ran++; });
    const xtc_waker_t waker = WakerOf(SpawnTask(loop, [&](xtc_task_t *) {
        ran++;
        return XTC_TASK_DONE;
    }));
    const xtc_pid_t pid = Spawn(loop, Idle);
    Send(pid, 1);
    loop.Finish();
    EXPECT_EQ(ran, 0);
    EXPECT_FAILS(xtc_timer_try_cancel(timer), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_waker_wake(&waker), XTC_E_INVAL);
    EXPECT_FAILS(xtc_send(pid, "x", 1), XTC_E_INVAL);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Fini, EndsAPendingTask) {
    Loop loop;
    const xtc_waker_t waker = WakerOf(SpawnTask(loop, StayPending));
    loop.RunReady();
    loop.Finish();
    EXPECT_FAILS(xtc_waker_wake(&waker), XTC_E_INVAL);
}

TEST(Fini, KillsProcessesAndRunsTheirHooksOnTheCallingThread) {
    int64_t hook_thread = 0;
    xtc_down_info_t down{};
    Loop finishing;
    Loop observer;
    const xtc_pid_t pid = Spawn(finishing, [&] {
        AtExit([&] { hook_thread = ThreadId(); });
        Idle();
    });
    Spawn(observer, [&] {
        EXPECT_OK(xtc_monitor(pid, nullptr));
        down = ReceiveSignal();
    });
    Thread([&] { finishing.RunReady(); }).Join();
    observer.RunReady();
    finishing.Finish();
    observer.Run();
    EXPECT_EQ(hook_thread, ThreadId());
    EXPECT_TRUE(WasKilled(down, XTC_E_ABORTED));
}

TEST(Fini, RunsTheDeferredHooksOfAFiber) {
    bool released = false;
    Loop loop;
    Async(loop, [&] {
        EXPECT_OK(xtc_defer_push(Call, Keep([&] { released = true; })));
        xtc_proc_sleep(kHour);
    });
    loop.RunReady();
    EXPECT_FALSE(released);
    loop.Finish();
    EXPECT_TRUE(released);
}

TEST(Fini, GivesProcessesTimeToCleanUp) {
    int cleaned = 0;
    bool finishing = false;
    const Body clean_up = [&] {
        EXPECT_TRUE(Eventually([&] { return finishing; }));
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        cleaned++;
    };
    Loop loop;
    Spawn(loop, [&] {
        EXPECT_OK(xtc_mask_enter());
        EXPECT_OK(xtc_loop_stop(loop));
        clean_up();
        xtc_mask_leave();
    });
    loop.Run();
    finishing = true;
    loop.Finish();
    EXPECT_EQ(cleaned, 1);

    Loop second;
    Spawn(second, [&] {
        AtExit(clean_up);
        EXPECT_OK(xtc_proc_unwind_on_kill(1));
        Idle();
        cleaned++;
    });
    second.RunReady();
    second.Finish();
    EXPECT_EQ(cleaned, 3);
}

TEST(Fini, ReportsAndEndsThoseThatHoldOutForASecond) {
    const int64_t before = MemoryUsed();
    const Reports reports;
    const Body masked = [] {
        EXPECT_OK(xtc_mask_enter());
        Idle();
    };
    const Body unwinding = [] {
        EXPECT_OK(xtc_proc_unwind_on_kill(1));
        for (;;) {
            Idle();
            xtc_yield();
        }
    };
    const Body hooked = [] {
        AtExit(Idle);
        Idle();
    };
    Loop loop;
    Spawn(loop, masked, Options().Name("first-holdout"));
    Spawn(loop, unwinding, Options().Name("second-holdout"));
    Spawn(loop, hooked, Options().Name("third-holdout"));
    loop.RunReady();
    const Stopwatch watch;
    loop.Finish();
    EXPECT_GE(watch.ElapsedNs(), XTC_SEC);
    for (const char *name : {"first-holdout", "second-holdout", "third-holdout"}) {
        EXPECT_FALSE(reports.Lines(name).empty()) << name;
    }
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Fini, RefusesASpawnFromAnExitHook) {
    const int64_t before = MemoryUsed();
    bool tried = false;
    Loop loop;
    Spawn(loop, [&] {
        AtExit([&] {
            EXPECT_FAILS(xtc_proc_spawn(loop, ParkForever, nullptr, nullptr, nullptr), XTC_E_INVAL);
            EXPECT_TRUE(Mentions(xtc_last_error(), "finishing"));
            tried = true;
        });
        Idle();
    });
    loop.RunReady();
    loop.Finish();
    EXPECT_TRUE(tried);
    EXPECT_EQ(MemoryUsed(), before);
}

} // namespace
} // namespace xtc_test
