#include "xtc/sched/state.h"

#include <gtest/gtest.h>

#include <atomic>
#include <climits>
#include <thread>

namespace {

constexpr uint64_t kToken = UINT64_C(0x0001002a00000007);

uint64_t Begun(uint64_t flags) {
    uint64_t word = 0;
    xtc__state_begin(&word, kToken, flags);
    return word;
}

xtc__wake_duty Wake(uint64_t *word, uint64_t token = kToken, uint64_t kill = 0) {
    uint64_t seen = 0;
    return xtc__state_wake(word, token, kill, &seen);
}

TEST(State, OnlyTheFirstWakerOfAParkedTaskEnqueues) {
    uint64_t word = Begun(XTC__STATE_FIBER);
    ASSERT_TRUE(xtc__state_park(&word));
    EXPECT_EQ(Wake(&word), XTC__WAKE_ENQUEUE);
    EXPECT_EQ(Wake(&word), XTC__WAKE_LATCHED);
}

TEST(State, ALatchedWakeFailsExactlyOnePark) {
    uint64_t word = Begun(XTC__STATE_FIBER);
    EXPECT_EQ(Wake(&word), XTC__WAKE_LATCHED);
    EXPECT_EQ(Wake(&word), XTC__WAKE_LATCHED);
    EXPECT_FALSE(xtc__state_park(&word));
    EXPECT_TRUE(xtc__state_park(&word));
}

TEST(State, AnotherGenerationOrAnEndedTaskIsLeftAlone) {
    uint64_t word = Begun(0);
    const uint64_t before = word;
    EXPECT_EQ(Wake(&word, kToken + 1, xtc__state_kill(3)), XTC__WAKE_STALE);
    EXPECT_EQ(word, before);
    word = 0;
    EXPECT_EQ(Wake(&word), XTC__WAKE_STALE);
}

TEST(State, TheFirstReasonStaysWhateverItIs) {
    for (int reason : {0, -1, 1, INT_MIN, INT_MAX}) {
        uint64_t word = Begun(XTC__STATE_FIBER);
        Wake(&word, kToken, xtc__state_kill(reason));
        Wake(&word, kToken, xtc__state_kill(77) | XTC__STATE_KILL_FORCED);
        EXPECT_EQ(xtc__state_reason(word), reason);
        EXPECT_NE(word & XTC__STATE_KILLED, 0U);
        EXPECT_NE(word & XTC__STATE_KILL_FORCED, 0U);
        EXPECT_TRUE(xtc__state_is_of(word, kToken));
    }
}

// Whichever comes first, the wake or the park, exactly one side must queue the task.
TEST(State, AWakeThatRacesAParkQueuesTheTaskOnce) {
    constexpr int kRounds = 20000;
    uint64_t word = Begun(XTC__STATE_FIBER);
    std::atomic<int> begun{0};
    std::atomic<int> woken{0};
    std::atomic<int> queued{0};
    std::thread waker([&] {
        for (int round = 1; round <= kRounds; round++) {
            while (begun < round) {
                std::this_thread::yield();
            }
            queued += Wake(&word) == XTC__WAKE_ENQUEUE ? 1 : 0;
            woken = round;
        }
    });
    int wrong_rounds = 0;
    for (int round = 1; round <= kRounds; round++) {
        begun = round;
        for (volatile int delay = round % 200; delay > 0; delay = delay - 1) {
        }
        queued += xtc__state_park(&word) ? 0 : 1;
        while (woken < round) {
            std::this_thread::yield();
        }
        wrong_rounds += queued.exchange(0) != 1 ? 1 : 0;
    }
    waker.join();
    EXPECT_EQ(wrong_rounds, 0);
}

} // namespace
