// Pauses at the ends of a queue, and streams between loops, which make them.
#include "xtc/sched/pace.h"

#include <tuple>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// The other end of a queue, which moves `step` items between one look and the next.
struct OtherEnd {
    uint64_t step;
    mutable uint64_t n_reads = 0;
};

// Offers a chance to pause, and returns how many looks the loop took.
uint64_t Looks(xtc__pace &pace, uint64_t step, size_t capacity = 1024, bool would_fail = false) {
    const OtherEnd end{step};
    const auto progress = [](const void *queue) {
        const auto *other = static_cast<const OtherEnd *>(queue);
        return other->step * other->n_reads++;
    };
    if (xtc__pace_is_due(&pace)) {
        xtc__pace_pause(xtc_loop_current(), &pace, {progress, &end, 0, capacity, would_fail});
    }
    return end.n_reads != 0 ? end.n_reads - 1 : 0;
}

TEST(Pace, APauseLastsWhileItemsMoveUntilThereIsABatch) {
    Executor exec(2);
    InProcess(exec, [] {
        xtc__pace pace{};
        EXPECT_EQ(Looks(pace, 5), 4U);
        EXPECT_EQ(Looks(pace, 40), 2U);
        EXPECT_EQ(Looks(pace, 5, 16), 2U);
        EXPECT_EQ(Looks(pace, 5, 1024, true), 1U);
        EXPECT_EQ(Looks(pace, 1), 1U);
    });
}

TEST(Pace, PausesThatGainNothingBecomeRareUntilOneGains) {
    Executor exec(2);
    InProcess(exec, [] {
        xtc__pace pace{};
        uint64_t n_looks = 0;
        for (int chance = 0; chance < 10000; chance++) {
            n_looks += Looks(pace, 0);
        }
        EXPECT_GT(n_looks, 10U);
        EXPECT_LT(n_looks, 25U);
        for (int chance = 0; chance < 2000; chance++) {
            n_looks = Looks(pace, 100);
        }
        EXPECT_EQ(n_looks, 1U);
    });
}

TEST(Pace, ThereIsNoneWithOtherWorkASmallQueueOrNoPeer) {
    Executor exec(2);
    InProcess(exec, [] {
        xtc__pace pace{};
        EXPECT_EQ(Looks(pace, 5, XTC__PACE_CAPACITY_MIN - 1), 0U);
        pace = {};
        Spawn([] {});
        EXPECT_EQ(Looks(pace, 5), 0U);
    });
    InProcess([] {
        xtc__pace pace{};
        EXPECT_EQ(Looks(pace, 5), 0U);
    });
}

// Whether it goes through a channel, and whether the sender or the receiver is the slower.
class Stream : public testing::TestWithParam<std::tuple<bool, bool>> {};

TEST_P(Stream, BetweenLoopsItArrivesWholeAndInOrder) {
    constexpr int kCount = Scaled(50000);
    constexpr size_t kCapacity = 2 * XTC__PACE_CAPACITY_MIN;
    const bool uses_channel = std::get<0>(GetParam());
    const bool sender_is_slower = std::get<1>(GetParam());
    const Chan chan(kCapacity);
    Executor exec(2);
    const Body receiver = [&] {
        Spawn(exec.loop(1), [&, to = xtc_self()] {
            for (int i = 0; i < kCount; i++) {
                Spin(sender_is_slower ? i % 200 : 0);
                ASSERT_EQ(uses_channel ? chan.Put(i) : xtc_send_wait(to, &i, sizeof i, kPatience),
                          XTC_OK);
            }
        });
        for (int i = 0; i < kCount; i++) {
            Spin(sender_is_slower ? 0 : i % 200);
            ASSERT_EQ(uses_channel ? chan.Take() : Receive(), i);
        }
        xtc_proc_info_t info{};
        ASSERT_EQ(xtc_proc_info(xtc_self(), &info), XTC_OK);
        EXPECT_LE(info.mbox_peak, kCapacity);
        EXPECT_EQ(info.mbox_drop_total, 0U);
    };
    InProcess(exec, receiver, Options().Capacity(kCapacity));
}

INSTANTIATE_TEST_SUITE_P(Ends, Stream, testing::Combine(testing::Bool(), testing::Bool()));

} // namespace
} // namespace xtc_test
