// The budget, the tick, regions and hog reports. Every spin ends on an event, not after a time.
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int64_t kFastest = XTC_PREEMPT_INTERVAL_MIN;

// Safe in a region. False after kPatience.
template <typename Condition> bool SpinUntil(Condition condition) {
    for (const Stopwatch watch; !condition();) {
        if (watch.ElapsedNs() > kPatience) {
            return false;
        }
    }
    return true;
}

bool SpinTicks(uint64_t count) {
    const uint64_t until = xtc_preempt_ticks() + count;
    return SpinUntil([&] { return xtc_preempt_ticks() >= until; });
}

void SpinFor(int64_t ns) {
    const Stopwatch watch;
    SpinUntil([&] { return watch.ElapsedNs() >= ns; });
}

bool IsBlocked(int signo) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    return sigismember(&mask, signo) == 1;
}

void Mask(int how, int signo) {
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, signo);
    pthread_sigmask(how, &mask, nullptr);
}

struct sigaction ActionOf(int signo) {
    struct sigaction action = {};
    sigaction(signo, nullptr, &action);
    return action;
}

TEST(Preempt, RefusesBadInputAndIsInertOutsideAFiber) {
    Executor exec(1);
    EXPECT_FAILS(xtc_exec_set_preempt(nullptr, XTC_MS), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_set_preempt(exec, -1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_preempt_arm(-1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_preempt_set_signal(SIGSEGV), XTC_E_INVAL);
    EXPECT_FAILS(xtc_preempt_set_hog_threshold(-1), XTC_E_INVAL);
    xtc_yield_set_budget(nullptr, 1);
    EXPECT_TRUE(Mentions(xtc_last_error(), "xtc_yield_set_budget"));
    xtc_preempt_region_enter();
    xtc_preempt_region_leave();
    EXPECT_OK(xtc_preempt_disarm());
    EXPECT_EQ(xtc_yield_check(), 0);
    EXPECT_EQ(xtc_yield_if_due(), 0);
}

TEST(Budget, CountsFromTheStartOfEachTurn) {
    Loop loop;
    bool other_ran = false;
    xtc_yield_set_budget(loop, 2 * XTC_MS);
    Spawn(loop, [&] {
        SpinFor(2 * XTC_MS);
        EXPECT_EQ(xtc_yield_check(), 1);
        EXPECT_FALSE(other_ran);
        const Stopwatch since_before_the_turn;
        EXPECT_EQ(xtc_yield_if_due(), 1);
        EXPECT_TRUE(other_ran);
        EXPECT_TRUE(SpinUntil(xtc_yield_check));
        EXPECT_GE(since_before_the_turn.ElapsedNs(), 2 * XTC_MS);
        for (const int64_t budget_ns : {kHour, int64_t{0}}) {
            xtc_yield_set_budget(loop, budget_ns);
            EXPECT_EQ(xtc_yield_if_due(), 0);
        }
    });
    Spawn(loop, [&] { other_ran = true; });
    loop.Run();
}

TEST(Tick, TakesItsSignalOnlyWhileArmedAndPassesOnOthers) {
    static std::atomic<int> n_own;
    void (*const own)(int) = [](int) { n_own++; };
    n_own = 0;
    std::signal(SIGUSR2, own);
    Mask(SIG_BLOCK, SIGUSR2);
    ASSERT_OK(xtc_preempt_set_signal(SIGUSR2));
    ASSERT_OK(xtc_preempt_arm(1));
    EXPECT_EQ(ActionOf(SIGURG).sa_handler, SIG_DFL);
    EXPECT_NE(ActionOf(SIGUSR2).sa_flags & SA_RESTART, 0);
    EXPECT_FAILS(xtc_preempt_set_signal(0), XTC_E_INVAL);
    EXPECT_TRUE(SpinTicks(3));
    EXPECT_EQ(n_own, 0);
    EXPECT_TRUE(SpinUntil([] { return raise(SIGUSR2) == 0 && n_own > 0; }));
    EXPECT_OK(xtc_preempt_disarm());
    EXPECT_EQ(ActionOf(SIGUSR2).sa_handler, own);
    EXPECT_TRUE(IsBlocked(SIGUSR2));
    Mask(SIG_UNBLOCK, SIGUSR2);
    EXPECT_OK(xtc_preempt_set_signal(0));
    EXPECT_EQ(xtc_preempt_signal(), SIGURG);
}

TEST(Tick, EndsWithItsThreadAndIsNotInherited) {
    Thread([] { EXPECT_OK(xtc_preempt_arm(XTC_MS)); }).Join();
    EXPECT_EQ(ActionOf(SIGURG).sa_handler, SIG_DFL);
    ASSERT_OK(xtc_preempt_arm(10 * XTC_MS));
    const Body in_child = [] {
        EXPECT_EQ(ActionOf(SIGURG).sa_handler, SIG_DFL);
        EXPECT_OK(xtc_preempt_arm(XTC_MS));
        EXPECT_TRUE(SpinTicks(1));
        EXPECT_OK(xtc_preempt_disarm());
    };
    EXPECT_TRUE(PassesInChild(in_child));
    EXPECT_OK(xtc_preempt_disarm());
}

TEST(Tick, StopsWhileTheLoopSleepsAndShortensNoWait) {
    Executor exec(2);
    ASSERT_OK(xtc_exec_set_preempt(exec, XTC_MS));
    InProcess(exec, [] {
        const int64_t wakes = VoluntarySwitches();
        const Stopwatch watch;
        EXPECT_OK(xtc_proc_sleep(200 * XTC_MS));
        EXPECT_GE(watch.ElapsedNs(), 200 * XTC_MS);
        EXPECT_LT(VoluntarySwitches() - wakes, 40); // of 400 periods
        EXPECT_TRUE(SpinTicks(2));
    });
    EXPECT_EQ(ActionOf(SIGURG).sa_handler, SIG_DFL);
}

class Ticking : public testing::Test {
  protected:
    Ticking() {
        xtc_preempt_set_involuntary(1);
        EXPECT_OK(xtc_exec_set_preempt(exec_, kFastest));
    }
    ~Ticking() override { xtc_preempt_set_involuntary(0); }

    static void ExpectNoSwitch() {
        const uint64_t before = xtc_preempt_switches();
        EXPECT_TRUE(SpinTicks(10));
        EXPECT_EQ(xtc_preempt_switches(), before);
    }

    static void ExpectNoSwitchInRegion() {
        xtc_preempt_region_enter();
        ExpectNoSwitch();
        xtc_preempt_region_leave();
    }

    Executor exec_{1};
};

TEST_F(Ticking, OnlyAsksOutsideARegionOrWhenNotAllowedToSwitch) {
    InProcess(exec_, [] {
        bool other_ran = false;
        xtc_preempt_region_leave();
        xtc_preempt_region_enter();
        xtc_preempt_region_leave();
        Spawn([&] { other_ran = true; });
        ExpectNoSwitch();
        xtc_preempt_set_involuntary(xtc_preempt_can_switch() == 0);
        ExpectNoSwitchInRegion();
        EXPECT_FALSE(other_ran);
        EXPECT_EQ(xtc_yield_check(), 1);
        EXPECT_EQ(xtc_yield_if_due(), 1);
        EXPECT_TRUE(other_ran);
    });
}

class Switching : public Ticking {
  protected:
    void SetUp() override {
        if (xtc_preempt_can_switch() == 0) {
            GTEST_SKIP() << "this build cannot switch in a signal handler";
        }
    }

    static void SpinInRegion() {
        xtc_preempt_region_enter();
        SpinUntil([] { return false; });
        xtc_preempt_region_leave();
    }
};

TEST_F(Switching, KeepsErrnoAndLeavesTheSignalMaskToTheThread) {
    InProcess(exec_, [] {
        std::atomic<bool> done{false};
        Spawn([&] {
            EXPECT_OK(xtc_proc_sleep(XTC_MS));
            EXPECT_FALSE(IsBlocked(SIGURG));
            EXPECT_TRUE(SpinTicks(2));
            Mask(SIG_BLOCK, SIGUSR1);
            errno = ENOENT;
            done = true;
        });
        errno = EDOM;
        xtc_preempt_region_enter();
        xtc_preempt_region_enter();
        xtc_preempt_region_leave();
        const bool saw_done = SpinUntil([&] { return done.load(); });
        const uint64_t before = xtc_preempt_switches();
        const bool goes_on = SpinUntil([&] { return xtc_preempt_switches() > before; });
        xtc_preempt_region_leave();
        EXPECT_EQ(errno, EDOM);
        EXPECT_TRUE(saw_done && goes_on);
        EXPECT_TRUE(IsBlocked(SIGUSR1));
        Mask(SIG_UNBLOCK, SIGUSR1);
    });
}

TEST_F(Switching, AKillEndsASpinnerAndItsRegion) {
    InProcess(exec_, [] {
        bool hook_ran = false;
        const Child spinner = SpawnMonitored([&] {
            AtExit([&] {
                ExpectNoSwitchInRegion();
                hook_ran = true;
            });
            SpinInRegion();
        });
        Settle();
        EXPECT_OK(xtc_exit_pid(spinner.pid, 7));
        EXPECT_TRUE(WasKilled(Join(spinner), 7));
        EXPECT_TRUE(hook_ran);
        EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(ExpectNoSwitch))));
    });
}

TEST_F(Switching, AMaskOrUnwindingHoldsTheKillOff) {
    InProcess(exec_, [] {
        for (const bool masks : {false, true}) {
            bool outlived = false;
            const Child spinner = SpawnMonitored([&] {
                EXPECT_OK(masks ? xtc_mask_enter() : xtc_proc_unwind_on_kill(1));
                xtc_preempt_region_enter();
                outlived = SpinUntil([] { return xtc_proc_killed(nullptr); }) && SpinTicks(3);
                xtc_preempt_region_leave();
                EXPECT_EQ(xtc_yield_if_due() == XTC_E_ABORTED, !masks);
            });
            Settle();
            EXPECT_OK(xtc_exit_pid(spinner.pid, 7));
            EXPECT_TRUE(WasKilled(Join(spinner), 7));
            EXPECT_TRUE(outlived);
        }
    });
}

TEST_F(Switching, AnotherThreadCanFinishALoopWithASpinner) {
    bool returned = false;
    Spawn(exec_.loop(0), [&] {
        SpinInRegion();
        returned = true;
    });
    Spawn(exec_.loop(0), [&] { EXPECT_OK(xtc_exec_stop(exec_)); });
    Thread([&] { exec_.Run(); }).Join();
    exec_.Finish();
    EXPECT_FALSE(returned);
}

TEST_F(Switching, NotInAnotherSignalsHandlerNorAfterAWait) {
    InProcess(exec_, [] {
        std::signal(SIGUSR1, [](int) { ExpectNoSwitch(); });
        xtc_preempt_region_enter();
        EXPECT_EQ(raise(SIGUSR1), 0);
        xtc_preempt_region_leave();
        std::signal(SIGUSR1, SIG_DFL);

        xtc_preempt_region_enter();
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        ExpectNoSwitch();
        xtc_preempt_region_leave();
    });
}

TEST_F(Switching, NotAfterACallThatTouchesSharedStateUntilTheNextCheck) {
    InProcess(exec_, [] {
        xtc_amutex_t *mutex = nullptr;
        ASSERT_OK(xtc_amutex_create(&mutex));
        const xtc_waker_t waker =
            WakerOf(SpawnTask(xtc_loop_current(), [](xtc_task_t *) { return XTC_TASK_PENDING; }));
        const xtc_pid_t peer = Spawn(Idle);
        static xtc_svr_call_t *open_call;
        xtc_svr_callbacks_t keeper = {};
        keeper.handle_call = [](void *, const void *, size_t, xtc_svr_call_t *call) {
            open_call = xtc_svr_call_save(call);
            return int{XTC_SVR_NOREPLY};
        };
        xtc_svr_t *server = nullptr;
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &keeper, nullptr, nullptr, &server));
        Spawn([&] {
            EXPECT_OK(xtc_svr_call(xtc_svr_pid(server), "", 1, nullptr, nullptr, kPatience));
        });
        Settle();
        const Body calls[] = {
            [] { (void)xtc_svr_call_save(open_call); },
            [] { (void)xtc_svr_reply(open_call, nullptr, 0); },
            [&] { (void)xtc_svr_stop(server); },
            [] { xtc_free(xtc_malloc(16)); },
            [] { xtc_free(xtc_malloc(1 << 20)); },
            [&] { (void)TrySend(peer, 1); },
            [] { (void)xtc_proc_spawn(xtc_loop_current(), DoNothing, nullptr, nullptr, nullptr); },
            [&] { (void)xtc_waker_wake(&waker); },
            [&] { (void)xtc_amutex_try_lock(mutex); },
            [&] { (void)xtc_amutex_unlock(mutex); },
            [] { (void)xtc_proc_set_name("renamed"); },
            [&] { (void)xtc_exit_pid(peer, 0); },
            xtc_yield,
        };
        for (const Body &call : calls) {
            xtc_preempt_region_enter();
            call();
            const uint64_t before = xtc_preempt_switches();
            const bool held_off = SpinTicks(5) && xtc_preempt_switches() == before;
            (void)xtc_yield_check();
            const bool resumed = SpinUntil([&] { return xtc_preempt_switches() > before; });
            xtc_preempt_region_leave();
            EXPECT_TRUE(held_off && resumed) << "call " << &call - calls;
        }
        xtc_amutex_destroy(mutex);
        EXPECT_OK(xtc_svr_join(server, kPatience));
    });
}

TEST_F(Switching, RegionsThatSendAndAllocateLoseNothing) {
    InProcess(
        exec_,
        [] {
            constexpr int kSenders = 3;
            constexpr int kEach = 100000;
            const xtc_pid_t receiver = xtc_self();
            for (int id = 0; id < kSenders; id++) {
                Spawn([=] {
                    xtc_preempt_region_enter();
                    for (int i = 0; i < kEach; i++) {
                        (void)xtc_yield_check();
                        Spin(20);
                        (void)TrySend(receiver, i * kSenders + id);
                    }
                    xtc_preempt_region_leave();
                });
            }
            int next[kSenders] = {};
            for (int i = 0; i < kSenders * kEach; i++) {
                const int number = Receive();
                ASSERT_GE(number, 0);
                ASSERT_EQ(number / kSenders, next[number % kSenders]++);
            }
        },
        Options().Capacity(XTC_MAILBOX_UNBOUNDED));
}

TEST_F(Switching, NotNearTheEndOfTheStack) {
    InProcess(
        exec_,
        [] {
            char used[(64 - 9) << 10];
            KeepOnStack(used);
            ExpectNoSwitchInRegion();
            KeepOnStack(used);
        },
        Options().Stack(64 << 10));
}

TEST_F(Switching, NotInsideTheAllocator) {
    if (!kGlibc) {
        GTEST_SKIP() << "libc is linked statically";
    }
    Thread([] {}).Join(); // glibc takes its locks only once there has been a second thread
    const Body allocate = [] {
        const uint64_t until = xtc_preempt_switches() + 200;
        xtc_preempt_region_enter();
        const bool was_switched = SpinUntil([&] {
            void *volatile block = std::malloc(8 << 10); // too large for the thread's cache
            std::free(block);
            return xtc_preempt_switches() >= until;
        });
        xtc_preempt_region_leave();
        EXPECT_TRUE(was_switched);
    };
    Spawn(exec_.loop(0), allocate);
    Spawn(exec_.loop(0), allocate);
    exec_.Run();
}

TEST_F(Switching, LeavesTheThreadItsSignalStack) {
    InProcess(exec_, [] {
        stack_t before{};
        const auto expect_same_stack = [&] {
            stack_t now{};
            EXPECT_EQ(sigaltstack(nullptr, &now), 0);
            EXPECT_EQ(now.ss_sp, before.ss_sp);
            EXPECT_EQ(now.ss_flags, 0);
        };
        std::atomic<bool> other_ran{false};
        ASSERT_EQ(sigaltstack(nullptr, &before), 0);
        Spawn([&] {
            expect_same_stack();
            other_ran = true;
        });
        xtc_preempt_region_enter();
        EXPECT_TRUE(SpinUntil([&] { return other_ran.load(); }));
        xtc_preempt_region_leave();
        expect_same_stack();
    });
}

TEST_F(Ticking, WritesNothingBelowTheFibersFrames) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer's own calls use the stack";
    }
    InProcess(exec_, [] {
        constexpr int kBytes = 8 << 10;
        EXPECT_TRUE(SpinTicks(1)); // binds its calls, which takes stack too
        volatile char *unused = static_cast<char *>(__builtin_frame_address(0)) - 1024 - kBytes;
        for (int i = 0; i < kBytes; i++) {
            unused[i] = 'x';
        }
        const bool ticked = SpinTicks(10);
        int n_intact = 0;
        for (int i = 0; i < kBytes; i++) {
            n_intact += unused[i] == 'x' ? 1 : 0;
        }
        EXPECT_TRUE(ticked);
        EXPECT_EQ(n_intact, kBytes);
    });
}

__attribute__((noinline)) void HogUntil(const std::atomic<int> &n_reports, int count) {
    EXPECT_TRUE(SpinUntil([&] { return n_reports >= count; }));
    SpinFor(200 * XTC_MS);
    EXPECT_EQ(n_reports, count);
}

TEST(Hog, IsReportedOncePerTurnWithItsStackWhileItHogs) {
    static std::atomic<int> n_reports;
    static std::string first_line;
    n_reports = 0;
    xtc_set_report_fn(
        [](const char *line, void *) {
            if (n_reports == 0) {
                first_line = line;
            }
            n_reports++;
        },
        nullptr);
    const int n_threads = ThreadCount();
    ASSERT_OK(xtc_preempt_set_hog_threshold(50 * XTC_MS));
    const uint64_t ticks = xtc_preempt_ticks();
    InProcess(
        [] {
            const Stopwatch watch;
            while (n_reports == 0) { // with no call to libc, which may lack frame pointers
            }
            EXPECT_GE(watch.ElapsedNs(), 40 * XTC_MS);
            HogUntil(n_reports, 1);
            EXPECT_OK(xtc_proc_sleep(150 * XTC_MS));
            EXPECT_EQ(n_reports, 1);
            HogUntil(n_reports, 2);
        },
        Options().Name("cruncher"));
    EXPECT_EQ(xtc_preempt_ticks(), ticks);
    EXPECT_TRUE(Mentions(first_line, "(cruncher) is hogging its loop"));
    // Under TSan the signal may come inside its runtime, which has no frame pointers.
    EXPECT_TRUE(Mentions(first_line, kTsan ? "+0x" : " < preempt_test+0x"));
    EXPECT_OK(xtc_preempt_set_hog_threshold(0));
    EXPECT_TRUE(Eventually([&] { return ThreadCount() <= n_threads; }));
    xtc_set_report_fn(nullptr, nullptr);
}

TEST(Hog, IsNotBlamedForTheTimeThatTheProgramWasStopped) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start the reporting thread here";
    }
    constexpr int64_t kThreshold = 400 * XTC_MS;
    (void)fflush(nullptr);
    const pid_t child = fork();
    if (child == 0) {
        const Reports reports;
        EXPECT_OK(xtc_preempt_arm(kThreshold / 40));
        EXPECT_OK(xtc_preempt_set_hog_threshold(kThreshold));
        InProcess([] {
            EXPECT_TRUE(SpinTicks(2));
            (void)raise(SIGSTOP);
            EXPECT_TRUE(SpinTicks(2));
            EXPECT_OK(xtc_proc_sleep(kThreshold / 8));
        });
        _exit(HasFailure() || !reports.Lines().empty() ? 1 : 0);
    }
    int status = -1;
    ASSERT_EQ(waitpid(child, &status, WUNTRACED), child);
    ASSERT_TRUE(WIFSTOPPED(status));
    EXPECT_OK(xtc_proc_sleep(kThreshold));
    kill(child, SIGCONT);
    ASSERT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
}

} // namespace
} // namespace xtc_test
