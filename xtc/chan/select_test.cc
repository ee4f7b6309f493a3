#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <deque>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// Each thread sends and then polls the other's channel, so at least one must find an item.
TEST(Select, APollFindsWhatAnotherCoreHasJustSent) {
    constexpr int kRounds = Scaled(20000);
    const std::array<Chan, 2> chans = {Chan(1), Chan(1)};
    std::vector<std::atomic<int>> n_misses(kRounds);
    std::atomic<int> n_arrivals{0};
    const auto meet = [&](int nth) {
        n_arrivals++;
        for (int spins = 0; n_arrivals < 2 * nth + 2; spins++) {
            spins < 1000 ? Spin(1) : std::this_thread::yield();
        }
    };
    const auto play = [&](size_t side) {
        int64_t item = 0;
        xtc_case_t other = xtc_case_recv(chans.at(1 - side), &item);
        for (int round = 0; round < kRounds; round++) {
            meet(2 * round);
            EXPECT_OK(chans.at(side).Put(round));
            const bool has_missed = xtc_select(&other, 1, nullptr, 0) != XTC_OK;
            meet(2 * round + 1);
            n_misses.at(round) += has_missed && chans.at(1 - side).Take() == round ? 1 : 0;
        }
    };
    Thread first([&] { play(0); });
    play(1);
    first.Join();
    EXPECT_EQ(std::count(n_misses.begin(), n_misses.end(), 2), 0);
}

// Seeded, so the counts are fixed. Ready cases that are neighbours would show a rotating start.
TEST(Select, ChoosesEvenlyAmongReadyCases) {
    std::array<int, 5> counts{};
    Simulate(1, [&] {
        const Chan closed(0);
        const Chan empty(0);
        int64_t item = 0;
        xtc_case_t cases[] = {xtc_case_recv(closed, &item), xtc_case_recv(closed, &item),
                              xtc_case_send(closed, &item), xtc_case_recv(empty, &item),
                              xtc_case_recv(nullptr, nullptr)};
        EXPECT_OK(xtc_chan_close(closed));
        for (int i = 0; i < 9000; i++) {
            size_t which = 0;
            ASSERT_EQ(xtc_select(cases, 5, &which, 0), XTC_E_CLOSED);
            counts.at(which)++;
        }
    });
    for (int i = 0; i < 3; i++) {
        EXPECT_NEAR(counts[i], 3000, 200);
    }
    EXPECT_EQ(counts[3] + counts[4], 0);
}

TEST(Select, StarvesNoCaseOnARealLoopAndFollowsTheSeedInASimulation) {
    const auto choices = [] {
        const Chan chan(64);
        const int64_t item = 0;
        xtc_case_t cases[] = {xtc_case_send(chan, &item), xtc_case_send(chan, &item)};
        uint64_t bits = 0;
        for (size_t which = 0; xtc_select(cases, 2, &which, 0) == XTC_OK;) {
            bits = bits << 1 | which;
        }
        return bits;
    };
    std::array<uint64_t, 4> bits{};
    InProcess([&] { bits[0] = choices(); });
    EXPECT_NEAR(__builtin_popcountll(bits[0]), 32, 24);
    for (const int run : {1, 2, 3}) {
        Simulate(run / 2, [&] { bits[run] = choices(); });
    }
    EXPECT_NE(bits[1], bits[2]);
    EXPECT_EQ(bits[2], bits[3]);
}

TEST(Select, NeverPairsWithItself) {
    const Chan chan(0);
    InProcess([&] {
        const int64_t out = 1;
        int64_t in = 0;
        size_t which = 0;
        xtc_case_t cases[] = {xtc_case_send(chan, &out), xtc_case_recv(chan, &in)};
        EXPECT_FAILS(xtc_select(cases, 2, &which, XTC_MS), XTC_E_AGAIN);
        EXPECT_EQ(which, 2U);
        Spawn([&] { EXPECT_OK(chan.Put(5)); });
        EXPECT_OK(xtc_select(cases, 2, &which, kPatience));
        EXPECT_EQ(which, 1U);
        EXPECT_EQ(in, 5);
        EXPECT_EQ(chan.Take(0), XTC_E_AGAIN);
    });
}

TEST(Select, OnlyOneOfManyCasesTakesEffect) {
    std::deque<Chan> chans;
    std::vector<xtc_case_t> cases;
    int64_t item = 0;
    size_t which = 0;
    cases.reserve(1000);
    for (int i = 0; i < 1000; i++) {
        cases.push_back(xtc_case_recv(chans.emplace_back(0), &item));
    }
    const int64_t before = MemoryUsed();
    InProcess([&] {
        const Body select = [&] { xtc_select(cases.data(), cases.size(), &which, XTC_FOREVER); };
        const Child first = SpawnParked(select);
        EXPECT_OK(chans[700].Put(7, 0));
        EXPECT_EQ(chans[3].Put(3, 0), XTC_E_AGAIN);
        EXPECT_TRUE(EndedCleanly(Join(first)));
        EXPECT_EQ(which, 700U);
        const Child killed = SpawnParked(select);
        EXPECT_OK(xtc_exit_pid(killed.pid, 9));
        EXPECT_TRUE(WasKilled(Join(killed), 9));
        EXPECT_EQ(chans[999].Put(9, 0), XTC_E_AGAIN);
    });
    EXPECT_EQ(item, 7);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Select, MailAndFuturesOnlySayReady) {
    const Chan chan(0, "jobs");
    InProcess([&] {
        xtc_promise_t *promise = nullptr;
        xtc_future_t *future = nullptr;
        int64_t item = 0;
        intptr_t value = 0;
        size_t which = 0;
        ASSERT_OK(xtc_future_new_pair(&promise, &future));
        xtc_case_t cases[] = {xtc_case_recv(chan, &item), xtc_case_mail(), xtc_case_future(future)};
        Spawn([parent = xtc_self()] {
            EXPECT_STREQ(DetailOf(parent).wait_text,
                         "receiving from channel jobs (0 of 0), mail, a future");
            Send(parent, 4);
        });
        EXPECT_OK(xtc_select(cases, 3, &which, kPatience));
        EXPECT_EQ(which, 1U);
        EXPECT_EQ(Receive(0), 4);
        Thread setter([&, pid = xtc_self()] {
            EXPECT_TRUE(Eventually([&] { return IsParked(pid); }));
            EXPECT_OK(xtc_promise_set(promise, 6, XTC_OK));
        });
        EXPECT_OK(xtc_select(cases, 3, &which, kPatience));
        EXPECT_EQ(which, 2U);
        EXPECT_OK(xtc_future_wait(future, &value, 0));
        EXPECT_EQ(value, 6);
    });
}

TEST(Select, RefusesBadCasesAndSaysWhich) {
    const Chan chan(0);
    size_t which = 0;
    xtc_case_t cases[] = {xtc_case_fd(-1, 0), xtc_case_mail()};
    EXPECT_FAILS(xtc_select(cases, 2, &which, 0), XTC_E_INVAL);
    EXPECT_EQ(which, 1U);
    cases[1] = xtc_case_fd(0, 0);
    EXPECT_FAILS(xtc_select(cases, 2, &which, 0), XTC_E_INVAL);
    cases[1] = xtc_case_recv(chan, nullptr);
    EXPECT_FAILS(xtc_select(cases, 2, &which, kPatience), XTC_E_INVAL);
    EXPECT_EQ(which, 1U);
    cases[1].kind = 99;
    EXPECT_FAILS(xtc_select(cases, 2, &which, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_select(nullptr, 1, &which, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_select(cases, XTC_SELECT_CASES_MAX + 1, &which, 0), XTC_E_RANGE);
    EXPECT_FAILS(xtc_select(nullptr, 0, &which, XTC_MS), XTC_E_AGAIN);
}

class SelectFd : public OnBackend {
  protected:
    SelectFd() { EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends_), 0); }
    ~SelectFd() override {
        close(ends_[0]);
        close(ends_[1]);
    }

    // Returns the index of the case that ends a select, which `act` brings about once it waits.
    size_t Which(const Body &act, int expected = XTC_OK) {
        int64_t item = 0;
        size_t which = 0;
        xtc_case_t cases[] = {xtc_case_recv(chan_, &item), xtc_case_fd(ends_[0], XTC_IO_READABLE),
                              xtc_case_fd(ends_[1], XTC_IO_READABLE)};
        const Thread actor([&, pid = xtc_self()] {
            EXPECT_TRUE(Eventually([&] { return pid == XTC_PID_NONE || IsParked(pid); }));
            act();
        });
        EXPECT_EQ(xtc_select(cases, 3, &which, kPatience), expected);
        return which;
    }

    void ExpectEachToWake() {
        for (const int end : {0, 1, 0}) {
            char byte = 0;
            EXPECT_EQ(Which([&] { EXPECT_EQ(write(ends_[1 - end], "x", 1), 1); }), 1U + end);
            EXPECT_EQ(read(ends_[end], &byte, 1), 1);
            EXPECT_EQ(Which([&] { EXPECT_OK(chan_.Put(1)); }), 0U);
        }
    }

    int ends_[2] = {-1, -1};
    const Chan chan_{0};
};
ON_EVERY_BACKEND(SelectFd);

TEST_P(SelectFd, WakesAPinnedFiberAMigratableOneAndAThread) {
    Executor exec(2);
    InProcess([&] { ExpectEachToWake(); });
    InProcess(
        exec, [&] { ExpectEachToWake(); }, Options().Migratable());
    ExpectEachToWake();
}

TEST_P(SelectFd, ACloseFailsItsCase) {
    const int other_copy = dup(ends_[0]); // so that the peer sees no hang-up
    InProcess([&] { EXPECT_EQ(Which([&] { xtc_net_close(ends_[0]); }, XTC_E_IO), 1U); });
    ends_[0] = other_copy;
}

} // namespace
} // namespace xtc_test
