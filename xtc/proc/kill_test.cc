// Kills: where they are delivered, masks, and unwinding.
#include <atomic>
#include <climits>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// What a wait may wait on: a full mailbox, and a fiber that does not end.
struct Obstacles {
    xtc_pid_t full = XTC_PID_NONE;
    xtc_task_t *fiber = nullptr;

    explicit Obstacles(xtc_loop_t *loop)
        : full(Spawn(loop, Idle, Options().Capacity(1))),
          fiber(Async(loop, [] { xtc_proc_sleep(kHour); })) {
        Send(full, 0);
    }
};

struct Wait {
    const char *call;
    const char *variant;
    int (*wait)(const Obstacles &obstacles, int64_t timeout_ns);
    int64_t timeout_ns;

    int operator()(const Obstacles &obstacles) const { return wait(obstacles, timeout_ns); }
};

int Recv(const Obstacles & /*obstacles*/, int64_t timeout_ns) {
    void *msg = nullptr;
    return xtc_recv(&msg, nullptr, timeout_ns);
}

int RecvMatch(const Obstacles & /*obstacles*/, int64_t timeout_ns) {
    void *msg = nullptr;
    Send(xtc_self(), 1);
    return xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, timeout_ns);
}

int RecvInto(const Obstacles & /*obstacles*/, int64_t timeout_ns) {
    int number = 0;
    size_t size = 0;
    return xtc_recv_into(&number, sizeof number, &size, timeout_ns);
}

int RecvEx(const Obstacles & /*obstacles*/, int64_t timeout_ns) {
    xtc_msg_t msg{};
    return xtc_recv_ex(&msg, timeout_ns);
}

int Sleep(const Obstacles & /*obstacles*/, int64_t timeout_ns) {
    return xtc_proc_sleep(timeout_ns);
}

int SendWait(const Obstacles &obstacles, int64_t timeout_ns) {
    return xtc_send_wait(obstacles.full, "x", 1, timeout_ns);
}

int Await(const Obstacles &obstacles, int64_t /*timeout_ns*/) {
    return xtc_await(obstacles.fiber, nullptr);
}

class KillInWait : public testing::TestWithParam<Wait> {};

TEST_P(KillInWait, EndsTheProcessAndLeavesNothingBehind) {
    Loop elsewhere;
    const Obstacles obstacles(elsewhere);
    elsewhere.RunReady();
    for (const bool parked_first : {true, false}) {
        Loop loop;
        const int64_t before = MemoryUsed();
        xtc_down_info_t down{};
        Spawn(loop, [&] {
            const Child victim = SpawnMonitored([&] {
                GetParam()(obstacles);
                ADD_FAILURE() << "the wait returned";
            });
            if (parked_first) {
                Settle();
                EXPECT_TRUE(IsParked(victim.pid));
            }
            EXPECT_OK(xtc_exit_pid(victim.pid, -1));
            down = Join(victim);
        });
        // A timer left behind would keep this from returning.
        loop.Run();
        EXPECT_TRUE(WasKilled(down, -1));
        EXPECT_EQ(MemoryUsed(), before);
    }
}

TEST_P(KillInWait, FromAnotherThreadIsNeverLost) {
    Loop elsewhere;
    const Obstacles obstacles(elsewhere);
    Executor exec(2);
    InProcess(exec, [&] {
        Random random(1);
        const Body wait = [&] { GetParam()(obstacles); };
        for (int round = 1; round <= Scaled(1000); round++) {
            const Child victim =
                SpawnMonitored(exec.loop(1), wait, Options().Migratable(random.OneIn(2)));
            Spin(random.Below(1 << random.Below(16)));
            EXPECT_OK(xtc_exit_pid(victim.pid, 0));
            ASSERT_TRUE(WasKilled(Join(victim), 0));
        }
    });
}

TEST_P(KillInWait, IsAbortedAgainAndAgainInUnwindMode) {
    Loop elsewhere;
    const Obstacles obstacles(elsewhere);
    InProcess([&] {
        int aborted = 0;
        const Child victim = SpawnMonitored([&] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            for (int i = 0; i < 3; i++) {
                ReplaceLastError();
                aborted += GetParam()(obstacles) == XTC_E_ABORTED ? 1 : 0;
                EXPECT_TRUE(Mentions(xtc_last_error(), GetParam().call));
            }
        });
        Settle();
        EXPECT_OK(xtc_exit_pid(victim.pid, 5));
        EXPECT_TRUE(WasKilled(Join(victim), 5));
        EXPECT_EQ(aborted, 3);
    });
}

INSTANTIATE_TEST_SUITE_P(Waits, KillInWait,
                         testing::Values(Wait{"xtc_recv", "endless", Recv, XTC_FOREVER},
                                         Wait{"xtc_recv", "timed", Recv, kHour},
                                         Wait{"xtc_recv_match", "timed", RecvMatch, kHour},
                                         Wait{"xtc_recv_into", "timed", RecvInto, kHour},
                                         Wait{"xtc_recv_ex", "endless", RecvEx, XTC_FOREVER},
                                         Wait{"xtc_proc_sleep", "endless", Sleep, XTC_FOREVER},
                                         Wait{"xtc_proc_sleep", "timed", Sleep, kHour},
                                         Wait{"xtc_send_wait", "endless", SendWait, XTC_FOREVER},
                                         Wait{"xtc_send_wait", "timed", SendWait, kHour},
                                         Wait{"xtc_await", "endless", Await, XTC_FOREVER}),
                         [](const auto &wait) {
                             return std::string(wait.param.call) + "_" + wait.param.variant;
                         });

TEST(Kill, LandsAmongOperationsThatNeverPark) {
    const Body talk_to_self = [] {
        Send(xtc_self(), 1);
        Receive(XTC_FOREVER);
    };
    const Body poll = [] { Receive(0); };
    const Body send_in_vain = [] { xtc_send_wait(xtc_self(), "x", 1, 0); };
    const Body sleep_zero = [] { xtc_proc_sleep(0); };
    for (const Body &operation : {talk_to_self, poll, send_in_vain, sleep_zero, Body(xtc_yield)}) {
        for (const int victim_loop : {0, 1}) {
            std::atomic<bool> busy{false};
            Executor exec(2);
            InProcess(exec, [&] {
                const Child victim = SpawnMonitored(exec.loop(victim_loop), [&] {
                    for (busy = true;;) {
                        operation();
                    }
                });
                ASSERT_TRUE(Eventually([&] { return busy.load(); }));
                EXPECT_OK(xtc_exit_pid(victim.pid, -1));
                EXPECT_TRUE(WasKilled(Join(victim), -1));
            });
        }
    }
}

TEST(Kill, CarriesAnyReasonAndTheFirstWins) {
    InProcess([] {
        for (const int reason : {0, 1, -1, INT_MIN, INT_MAX, XTC_DOWN_NOPROC}) {
            const Child victim = SpawnMonitored([] {
                EXPECT_OK(xtc_proc_trap_exit(1));
                Idle();
            });
            Settle();
            EXPECT_OK(xtc_exit_pid(victim.pid, reason));
            EXPECT_OK(xtc_exit_pid(victim.pid, 77));
            EXPECT_TRUE(WasKilled(Join(victim), reason));
            EXPECT_FAILS(xtc_exit_pid(victim.pid, 1), XTC_E_INVAL);
        }
    });
}

TEST(Kill, LetsTheProcessRunUntilItsNextCallThatMayWait) {
    InProcess([] {
        std::string log;
        const Child victim = SpawnMonitored([&] {
            int reason = 0;
            EXPECT_EQ(xtc_proc_killed(&reason), 1);
            EXPECT_EQ(reason, 8);
            Send(xtc_self(), 1);
            Spawn([] {});
            log += "ran";
            Receive(0);
            log += " too far";
        });
        EXPECT_OK(xtc_exit_pid(victim.pid, 8));
        EXPECT_TRUE(WasKilled(Join(victim), 8));
        EXPECT_EQ(log, "ran");
        EXPECT_EQ(xtc_proc_killed(nullptr), 0);
    });
}

TEST(Kill, APendingOneOutranksAnExitOrAReturn) {
    InProcess([] {
        const Body exit_self = [] { xtc_exit_self(2); };
        for (const Body &end : {exit_self, Body([] {})}) {
            const Child victim = SpawnMonitored([&] {
                EXPECT_OK(xtc_exit_pid(xtc_self(), 1));
                EXPECT_EQ(xtc_proc_killed(nullptr), 1);
                end();
            });
            EXPECT_TRUE(WasKilled(Join(victim), 1));
        }
    });
}

TEST(Mask, HoldsAKillOffUntilTheOutermostLeave) {
    InProcess([] {
        std::string log;
        const Child victim = SpawnMonitored([&] {
            EXPECT_OK(xtc_mask_enter());
            EXPECT_OK(xtc_mask_enter());
            EXPECT_EQ(Receive(), 1);
            EXPECT_EQ(xtc_proc_killed(nullptr), 1);
            EXPECT_OK(xtc_mask_leave());
            xtc_yield();
            EXPECT_OK(xtc_proc_sleep(XTC_US));
            log += "masked";
            xtc_mask_leave();
            log += " and beyond";
        });
        Settle();
        EXPECT_OK(xtc_exit_pid(victim.pid, 6));
        Settle();
        EXPECT_TRUE(IsParked(victim.pid));
        Send(victim.pid, 1);
        EXPECT_TRUE(WasKilled(Join(victim), 6));
        EXPECT_EQ(log, "masked");
    });
}

TEST(Mask, AKillDoesNotShortenAMaskedSleep) {
    InProcess([] {
        const Stopwatch watch;
        const Child victim = SpawnMonitored([] {
            EXPECT_OK(xtc_mask_enter());
            EXPECT_OK(xtc_proc_sleep(5 * XTC_MS));
            EXPECT_OK(xtc_mask_leave());
            Idle();
        });
        Settle();
        EXPECT_OK(xtc_exit_pid(victim.pid, 6));
        EXPECT_TRUE(WasKilled(Join(victim), 6));
        EXPECT_GE(watch.ElapsedNs(), 5 * XTC_MS);
    });
}

TEST(Mask, ALeaveWithoutAnEnterIsRefused) {
    InProcess([] {
        EXPECT_FAILS(xtc_mask_leave(), XTC_E_INVAL);
        EXPECT_OK(xtc_mask_enter());
        EXPECT_OK(xtc_mask_leave());
        EXPECT_FAILS(xtc_mask_leave(), XTC_E_INVAL);
    });
}

TEST(Mask, DoesNotStopAProcessFromEndingItself) {
    InProcess([] {
        const Child child = SpawnMonitored([] {
            EXPECT_OK(xtc_mask_enter());
            xtc_exit_self(3);
        });
        EXPECT_TRUE(EndedAs(Join(child), XTC_DOWN_KIND_EXIT, 3));
    });
}

TEST(Unwind, RunsDestructorsWhichMayWaitInsideAMask) {
    struct Guard {
        std::string &log;
        ~Guard() {
            EXPECT_OK(xtc_mask_enter());
            EXPECT_OK(xtc_proc_sleep(XTC_US));
            EXPECT_EQ(Receive(0), 1);
            xtc_mask_leave();
            xtc_yield();
            log += "destructor ";
        }
    };
    InProcess([] {
        std::string log;
        const Child victim = SpawnMonitored([&] {
            AtExit([&] { log += "hook"; });
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            const Guard guard{log};
            Idle();
            void *msg = nullptr;
            EXPECT_FAILS(xtc_recv(&msg, nullptr, 0), XTC_E_ABORTED);
            EXPECT_FAILS(xtc_send_wait(xtc_self(), "x", 1, 0), XTC_E_ABORTED);
        });
        Send(victim.pid, 1);
        Settle();
        EXPECT_OK(xtc_exit_pid(victim.pid, 9));
        EXPECT_TRUE(WasKilled(Join(victim), 9));
        EXPECT_EQ(log, "destructor hook");
    });
}

TEST(Unwind, CanBeTurnedOffAgain) {
    InProcess([] {
        const Child victim = SpawnMonitored([] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            Idle();
            EXPECT_OK(xtc_proc_unwind_on_kill(0));
            Idle();
            ADD_FAILURE() << "the wait returned";
        });
        EXPECT_OK(xtc_exit_pid(victim.pid, 9));
        EXPECT_TRUE(WasKilled(Join(victim), 9));
    });
}

TEST(Unwinding, OneThatIgnoresAbortedSleepsStillYields) {
    InProcess([] {
        bool released = false;
        const Child stubborn = SpawnMonitored([&] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            while (!released) {
                xtc_proc_sleep(kHour);
            }
        });
        EXPECT_OK(xtc_exit_pid(stubborn.pid, 9));
        Settle();
        released = true;
        EXPECT_TRUE(WasKilled(Join(stubborn), 9));
    });
}

TEST(Kill, IsNotReportedButWhatItTakesAlongIs) {
    const Reports reports;
    InProcess([] {
        const Child target = SpawnMonitored(
            [] {
                SpawnLinked(Idle, Options().Name("bystander"));
                Idle();
            },
            Options().Name("target"));
        Settle();
        EXPECT_OK(xtc_exit_pid(target.pid, 9));
        EXPECT_TRUE(WasKilled(Join(target), 9));
        Settle();
    });
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines()[0], "(bystander) was killed with reason 9"));
}

TEST(Unwinding, AKillThatIsIgnoredForLongIsReported) {
    const Reports reports;
    InProcess([&] {
        const Child child = SpawnMonitored([] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            EXPECT_OK(xtc_exit_pid(xtc_self(), 9));
            for (int i = 0; i < 1 << 20; i++) {
                xtc_proc_sleep(XTC_MS);
            }
        });
        EXPECT_TRUE(WasKilled(Join(child), 9));
    });
    EXPECT_EQ(reports.Lines("still calls xtc_proc_sleep()").size(), 1U);
}

} // namespace
} // namespace xtc_test
