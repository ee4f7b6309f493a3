// What a child of fork() inherits.
#include <fcntl.h>

#include <atomic>
#include <set>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void ExpectANewLoopWorks() {
    InProcess([] {
        const xtc_pid_t parent = xtc_self();
        const Child child = SpawnMonitored([parent] { Send(parent, Receive() + 1); });
        EXPECT_OK(xtc_proc_sleep(XTC_US));
        Send(child.pid, 1);
        EXPECT_EQ(Receive(), 2);
        EXPECT_TRUE(EndedCleanly(Join(child)));
    });
}

TEST(Fork, InheritedLoopsAreStale) {
    Loop loop;
    Executor exec(2);
    Spawn(loop, Idle);
    Spawn(exec.loop(1), Idle);
    EXPECT_TRUE(PassesInChild([&] {
        EXPECT_FAILS(xtc_loop_run(loop), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_run_once(loop, XTC_FOREVER), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_stop(loop), XTC_E_INVAL);
        EXPECT_FAILS(xtc_task_spawn(loop, FinishTask, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_async(loop, ReturnArgument, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_proc_spawn(loop, DoNothing, nullptr, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_timer_set(loop, 0, DoNothing, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_fini(loop), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exec_run(exec), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exec_spawn(exec, FinishTask, nullptr, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exec_fini(exec), XTC_E_INVAL);
    }));
}

TEST(Fork, InheritedTokensAreStaleAndTheParentsStillWork) {
    int received = 0;
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [&] { received = Receive(); });
    const xtc_waker_t waker =
        WakerOf(SpawnTask(loop, [](xtc_task_t *) { return XTC_TASK_PENDING; }));
    xtc_task_t *fiber = Async(loop, [] { xtc_proc_sleep(kHour); });
    xtc_timer_t *timer = SetTimer(loop, kHour, [] {});
    loop.RunReady();
    const Body expect_stale = [&] {
        EXPECT_FAILS(xtc_send(pid, "x", 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exit_pid(pid, 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_waker_wake(&waker), XTC_E_INVAL);
        EXPECT_FAILS(xtc_await(fiber, nullptr), XTC_E_INVAL);
        EXPECT_LT(xtc_timer_try_cancel(timer), 0);
        EXPECT_FALSE(IsAlive(pid));
    };
    EXPECT_TRUE(PassesInChild([&] {
        expect_stale();
        InProcess([&] {
            for (int i = 0; i < 10; i++) {
                Spawn(Idle);
                SetTimer(xtc_loop_current(), kHour, [] {});
            }
            expect_stale();
        });
    }));
    Send(pid, 5);
    loop.RunReady();
    EXPECT_EQ(received, 5);
    EXPECT_OK(xtc_timer_try_cancel(timer));
}

TEST(Fork, ANewExecutorWorks) {
    if (kTsan) {
        GTEST_SKIP() << "ThreadSanitizer counts fibers as threads, and refuses new ones here";
    }
    Loop loop;
    Spawn(loop, Idle);
    loop.RunReady();
    EXPECT_TRUE(PassesInChild([] {
        ExpectANewLoopWorks();
        Executor exec(2);
        InProcess(exec, Migrate, Options().Migratable());
    }));
}

TEST(Fork, ANewLoopWorksWhateverOtherThreadsWereDoing) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer's own locks may be held across the fork";
    }
    std::atomic<bool> done{false};
    Executor exec(2);
    // Uses the C API alone: a lock of the test's helpers could be held across the fork.
    Body churn = [&] {
        while (!done) {
            xtc_pid_t pid = XTC_PID_NONE;
            xtc_loop_t *other = exec.loop(1 - xtc_exec_loop_id());
            ASSERT_OK(xtc_proc_spawn_monitor(other, DoNothing, nullptr, nullptr, &pid, nullptr));
            xtc_send_after(pid, "x", 1, 0, nullptr);
            xtc_free(xtc_malloc(100000));
            ASSERT_TRUE(EndedCleanly(ReceiveSignal()));
        }
    };
    for (int i = 0; i < 16; i++) {
        EXPECT_OK(xtc_proc_spawn(exec.loop(i % 2), Call, &churn, nullptr, nullptr));
    }
    const Thread runner([&] { exec.Run(); });
    for (int round = 0; round < 50; round++) {
        EXPECT_TRUE(PassesInChild(ExpectANewLoopWorks));
    }
    done = true;
}

std::set<int> DescriptorsThatSurviveExec() {
    std::set<int> found;
    for (int fd = 0; fd < 1024; fd++) {
        const int flags = fcntl(fd, F_GETFD);
        if (flags >= 0 && (flags & FD_CLOEXEC) == 0) {
            found.insert(fd);
        }
    }
    return found;
}

TEST(Fork, NoDescriptorOfTheRuntimeSurvivesExec) {
    const std::set<int> before = DescriptorsThatSurviveExec();
    Executor exec(2);
    InProcess(exec, [&] {
        const Body wait = [] { EXPECT_OK(xtc_proc_sleep(XTC_MS)); };
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(exec.loop(1), wait))));
        EXPECT_EQ(DescriptorsThatSurviveExec(), before);
    });
}

} // namespace
} // namespace xtc_test
