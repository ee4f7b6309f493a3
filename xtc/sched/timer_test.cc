// Timers, and the timing of waits.
#include <sys/time.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <numeric>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void Count(void *counter) {
    ++*static_cast<std::atomic<int> *>(counter);
}

TEST(Timer, RefusesBadArguments) {
    Loop loop;
    EXPECT_FAILS(xtc_timer_set(nullptr, 0, DoNothing, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_timer_set(loop, 0, nullptr, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_timer_set(loop, -1, DoNothing, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_timer_cancel(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_timer_try_cancel(nullptr), XTC_E_INVAL);
    EXPECT_EQ(xtc_loop_run_once(loop, 0), XTC_E_NOTFOUND);
}

TEST(Timer, CancelRefusesWhatNeverWasATimer) {
    int not_a_timer = 0;
    EXPECT_FAILS(xtc_timer_cancel(reinterpret_cast<xtc_timer_t *>(&not_a_timer)), XTC_E_INVAL);
}

TEST(Timer, FiresOnceAndNeverEarly) {
    // Each side of every power of two up to 67 ms, where the levels of a wheel meet.
    std::vector<int64_t> delays = {300};
    for (int bit = 0; bit <= 26; bit++) {
        for (const int offset : {-1, 0, 1}) {
            delays.push_back((int64_t{1} << bit) + offset);
        }
    }
    std::vector<int> fired(delays.size());
    Loop loop;
    for (size_t i = 0; i < delays.size(); i++) {
        const Stopwatch watch;
        SetTimer(loop, delays[i], [&, i, watch] {
            EXPECT_GE(watch.ElapsedNs(), delays[i]);
            fired[i]++;
        });
    }
    loop.Run();
    EXPECT_EQ(fired, std::vector<int>(delays.size(), 1));
}

TEST(Timer, EqualDelaysFireInOrderOfArming) {
    std::vector<int> expected(1000);
    std::iota(expected.begin(), expected.end(), 0);
    for (const int64_t delay : {int64_t{0}, 3 * XTC_MS}) {
        std::vector<int> order;
        Loop loop;
        for (const int i : expected) {
            SetTimer(loop, delay, [&order, i] { order.push_back(i); });
        }
        loop.Run();
        EXPECT_EQ(order, expected);
    }
}

TEST(Timer, RandomOnesFireInOrderOfDeadlineUnlessCancelled) {
    struct Armed {
        int64_t earliest_deadline = 0;
        int64_t latest_deadline = 0;
        bool cancelled = false;
        int fired = 0;
    };
    for (const uint64_t seed : Seeds(8)) {
        SCOPED_TRACE(seed);
        Random random(seed);
        std::vector<Armed> timers(300);
        int64_t passed = 0;
        Loop loop;
        for (Armed &armed : timers) {
            const int64_t delay = random.Below(1 << random.Below(25));
            armed.earliest_deadline = xtc_clock_mono() + delay;
            xtc_timer_t *timer = SetTimer(loop, delay, [&] {
                EXPECT_GE(armed.latest_deadline, passed);
                passed = std::max(passed, armed.earliest_deadline);
                armed.fired++;
            });
            armed.latest_deadline = xtc_clock_mono() + delay;
            armed.cancelled = random.OneIn(4) && xtc_timer_try_cancel(timer) == XTC_OK;
        }
        loop.Run();
        for (const Armed &armed : timers) {
            EXPECT_EQ(armed.fired, armed.cancelled ? 0 : 1);
        }
    }
}

TEST(Timer, TryCancelSaysWhoOwnsTheArgument) {
    int fired = 0;
    xtc_timer_t *running = nullptr;
    Loop loop;
    xtc_timer_t *cancelled = SetTimer(loop, kHour, [&] { fired += 100; });
    running = SetTimer(loop, 0, [&] {
        const Body check = [&] { EXPECT_FAILS(xtc_timer_try_cancel(running), XTC_E_AGAIN); };
        check();
        Thread(check).Join();
        EXPECT_OK(xtc_timer_cancel(running));
        fired++;
    });
    EXPECT_OK(xtc_timer_try_cancel(cancelled));
    EXPECT_FAILS(xtc_timer_try_cancel(cancelled), XTC_E_NOTFOUND);
    loop.Run();
    EXPECT_EQ(fired, 1);
    EXPECT_FAILS(xtc_timer_try_cancel(running), XTC_E_NOTFOUND);
    EXPECT_OK(xtc_timer_cancel(running));
    EXPECT_OK(xtc_timer_cancel(cancelled));
}

TEST(Timer, ACallbackCancelsAnotherThatIsAlreadyDue) {
    xtc_timer_t *second = nullptr;
    int result = XTC_E_INTERNAL;
    Loop loop;
    SetTimer(loop, 0, [&] { result = xtc_timer_try_cancel(second); });
    second = SetTimer(loop, 0, [] { ADD_FAILURE() << "a cancelled timer fired"; });
    EXPECT_OK(xtc_proc_sleep(2 * XTC_MS));
    loop.Run();
    EXPECT_EQ(result, XTC_OK);
}

TEST(Timer, AStaleTokenCancelsNoSuccessor) {
    std::atomic<int> fired{0};
    Loop loop;
    xtc_timer_t *stale = SetTimer(loop, 0, [] {});
    loop.Run();
    for (int i = 0; i < 100; i++) {
        EXPECT_OK(xtc_timer_set(loop, 0, Count, &fired, nullptr));
    }
    EXPECT_OK(xtc_timer_cancel(stale));
    loop.Run();
    EXPECT_EQ(fired, 100);
}

TEST(Timer, OneSetFromAnotherThreadShortensTheLoopsSleep) {
    int64_t fired_on = 0;
    Loop loop;
    const xtc_pid_t sleeper = Spawn(loop, [] { xtc_proc_sleep(kHour); });
    const Thread setter([&] {
        EXPECT_TRUE(Eventually([&] { return IsParked(sleeper); }));
        SetTimer(loop, XTC_MS, [&] {
            fired_on = ThreadId();
            EXPECT_OK(xtc_loop_stop(loop));
        });
    });
    loop.Run();
    EXPECT_EQ(fired_on, ThreadId());
}

TEST(Timer, ACancelThatRacesTheFiringHasOneWinner) {
    constexpr int kRounds = Scaled(20000);
    std::atomic<int> fired{0};
    int cancelled = 0;
    Executor exec(2);
    Spawn(exec.loop(0), [&] {
        Random random(1);
        for (int round = 0; round < kRounds; round++) {
            xtc_timer_t *timer = nullptr;
            ASSERT_OK(xtc_timer_set(exec.loop(1), random.Below(2000), Count, &fired, &timer));
            Spin(random.Below(random.OneIn(100) ? 1000000 : 5000));
            cancelled += xtc_timer_try_cancel(timer) == XTC_OK ? 1 : 0;
        }
    });
    exec.Run();
    EXPECT_EQ(fired + cancelled, kRounds);
}

TEST(Timer, CancellingTheLastOneEndsTheRun) {
    Random random(1);
    for (int round = 0; round < 200; round++) {
        Executor exec(1 + round % 3);
        xtc_timer_t *timer = SetTimer(exec.loop(round % 3), kHour, [] {});
        const Body cancel = [&] {
            Spin(random.Below(1 << random.Below(20)));
            EXPECT_OK(xtc_timer_try_cancel(timer));
        };
        if (round % 2 == 0) {
            Spawn(exec.loop(0), cancel);
            exec.Run();
        } else {
            const Thread canceller(cancel);
            exec.Run();
        }
    }
}

TEST(Wait, TheLongestTimeoutNeitherFiresNorDisturbsShortOnes) {
    InProcess([] {
        xtc_timer_t *timer = SetTimer(xtc_loop_current(), INT64_MAX, [] {});
        const xtc_pid_t sleeper = Spawn([] { xtc_proc_sleep(INT64_MAX); });
        const xtc_pid_t receiver = Spawn([] { Receive(INT64_MAX - 1); });
        for (const int64_t timeout : {int64_t{1}, int64_t{300}, 70 * XTC_US, 3 * XTC_MS}) {
            for (int round = 0; round < 10; round++) {
                const Stopwatch watch;
                EXPECT_EQ(Receive(timeout), kNoMessage);
                EXPECT_GE(watch.ElapsedNs(), timeout);
            }
        }
        const int64_t cpu_before = CpuTimeNs();
        EXPECT_OK(xtc_proc_sleep(300 * XTC_MS));
        EXPECT_LT(CpuTimeNs() - cpu_before, 100 * XTC_MS) << "the loop spins";
        EXPECT_TRUE(IsParked(sleeper));
        EXPECT_TRUE(IsParked(receiver));
        EXPECT_OK(xtc_timer_try_cancel(timer));
    });
}

std::atomic<int> alarms{0};

// Interrupts the program every millisecond, without SA_RESTART.
class InterruptedWait : public testing::Test {
  protected:
    static constexpr int64_t kWait = 50 * XTC_MS;

    void SetUp() override {
        struct sigaction action {};
        action.sa_handler = [](int) { alarms++; };
        ASSERT_EQ(sigaction(SIGALRM, &action, nullptr), 0);
        const itimerval every_ms = {{0, 1000}, {0, 1000}};
        ASSERT_EQ(setitimer(ITIMER_REAL, &every_ms, nullptr), 0);
    }

    void TearDown() override {
        const itimerval never{};
        EXPECT_EQ(setitimer(ITIMER_REAL, &never, nullptr), 0);
    }

    // A wait that starts afresh at each signal never ends.
    static void ExpectFullWait(const Body &wait) {
        const int alarms_before = alarms;
        const Stopwatch watch;
        wait();
        EXPECT_GE(watch.ElapsedNs(), kWait);
        EXPECT_LT(watch.ElapsedNs(), 100 * kWait);
        EXPECT_GT(alarms, alarms_before);
    }
};

TEST_F(InterruptedWait, InAProcessLastsItsTime) {
    InProcess([] {
        ExpectFullWait([] { EXPECT_OK(xtc_proc_sleep(kWait)); });
        ExpectFullWait([] {
            void *msg = nullptr;
            EXPECT_FAILS(xtc_recv(&msg, nullptr, kWait), XTC_E_AGAIN);
            EXPECT_EQ(xtc_last_errno(), 0);
        });
    });
}

TEST_F(InterruptedWait, OnAPlainThreadLastsItsTime) {
    Loop loop;
    const xtc_pid_t full = Spawn(loop, Idle, Options().Capacity(1));
    Send(full, 1);
    loop.RunReady();
    ExpectFullWait([] { EXPECT_OK(xtc_proc_sleep(kWait)); });
    ExpectFullWait([&] { EXPECT_FAILS(xtc_send_wait(full, "x", 1, kWait), XTC_E_AGAIN); });
    ExpectFullWait([&] { EXPECT_FAILS(xtc_loop_run_once(loop, kWait), XTC_E_AGAIN); });
}

} // namespace
} // namespace xtc_test
