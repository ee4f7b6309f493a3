// Memory stays flat over millions of short-lived things, made one at a time.
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void ExpectFlatMemory(const Body &round) {
    constexpr int kRounds = Scaled(1000000) / (kSanitized ? 4 : 1);
    // A leak of 16 bytes a round would be twice this.
    constexpr int64_t kResidentSlack = int64_t{8} << 20;
    for (int warm_up = 0; warm_up < kRounds / 100; warm_up++) {
        round();
    }
    Settle();
    const int64_t used = MemoryUsed();
    const int64_t resident = ResidentBytes();
    for (int i = 0; i < kRounds && (i % 1024 != 0 || !testing::Test::HasFailure()); i++) {
        round();
    }
    Settle();
    EXPECT_EQ(MemoryUsed(), used);
    if (!kSanitized) {
        EXPECT_LT(ResidentBytes() - resident, kResidentSlack);
    }
}

TEST(Churn, ShortProcesses) {
    InProcess([] {
        const Options named = Options().Name("a name too long to be kept in place by any trick");
        ExpectFlatMemory([&] {
            Child child;
            ASSERT_OK(xtc_proc_spawn_monitor(xtc_loop_current(), DoNothing, nullptr, &named,
                                             &child.pid, &child.ref));
            ASSERT_OK(xtc_link(child.pid));
            Send(child.pid, 1);
            ASSERT_TRUE(EndedCleanly(Join(child)));
        });
    });
}

TEST(Churn, ShortFibers) {
    InProcess([] {
        ExpectFlatMemory([] {
            xtc_task_t *fiber = nullptr;
            ASSERT_OK(xtc_async(xtc_loop_current(), ReturnArgument, nullptr, &fiber));
            ASSERT_OK(xtc_await(fiber, nullptr));
        });
    });
}

TEST(Churn, TimedWaits) {
    InProcess([] {
        const xtc_pid_t echo = Spawn([parent = xtc_self()] {
            for (;;) {
                Send(parent, Receive(kHour));
            }
        });
        ExpectFlatMemory([echo] {
            Send(echo, 1);
            ASSERT_EQ(Receive(kHour), 1);
        });
    });
}

TEST(Churn, CancelledTimersAndMonitors) {
    InProcess([] {
        const xtc_pid_t idle = Spawn(Idle);
        ExpectFlatMemory([idle] {
            xtc_timer_t *timer = nullptr;
            uint64_t ref = 0;
            ASSERT_OK(xtc_send_after(idle, "x", 1, kHour, &timer));
            ASSERT_OK(xtc_monitor(idle, &ref));
            ASSERT_OK(xtc_timer_try_cancel(timer));
            ASSERT_OK(xtc_demonitor(ref));
            xtc_yield();
        });
    });
}

} // namespace
} // namespace xtc_test
