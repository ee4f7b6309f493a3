#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

TEST(Chan, KeepsOrderRoundItsBufferForEachSizeOfItem) {
    InProcess([] {
        for (const size_t size : {1, 4, 8, 13, 4096}) {
            xtc_chan_t *chan = nullptr;
            std::vector<char> item(size);
            ASSERT_OK(xtc_chan_create(size, 3, nullptr, &chan));
            for (char next = 0, expected = 0; expected < 20; expected++) {
                while (xtc_chan_send(chan, std::vector<char>(size, next).data(), 0) == XTC_OK) {
                    next++;
                }
                EXPECT_EQ(xtc_chan_len(chan), 3U);
                EXPECT_OK(xtc_chan_recv(chan, item.data(), 0));
                EXPECT_EQ(item, std::vector<char>(size, expected));
            }
            xtc_chan_destroy(chan);
        }
    });
}

TEST(Chan, CountsItemsOfNoBytes) {
    xtc_chan_t *chan = nullptr;
    ASSERT_OK(xtc_chan_create(0, 2, nullptr, &chan));
    EXPECT_OK(xtc_chan_send(chan, nullptr, 0));
    EXPECT_OK(xtc_chan_send(chan, nullptr, 0));
    EXPECT_FAILS(xtc_chan_send(chan, nullptr, 0), XTC_E_AGAIN);
    EXPECT_OK(xtc_chan_recv(chan, nullptr, 0));
    EXPECT_EQ(xtc_chan_len(chan), 1U);
    xtc_chan_destroy(chan);
}

TEST(Chan, ARendezvousHoldsNothingAndServesWaitersInOrder) {
    const Chan chan(0);
    InProcess([&] {
        EXPECT_EQ(chan.Put(1, XTC_MS), XTC_E_AGAIN);
        for (int i = 2; i <= 4; i++) {
            SpawnParked([&, i] { EXPECT_OK(chan.Put(i)); });
        }
        EXPECT_EQ(xtc_chan_len(chan), 0U);
        for (int i = 2; i <= 4; i++) {
            EXPECT_EQ(chan.Take(0), i);
        }
        EXPECT_EQ(chan.Take(XTC_MS), XTC_E_AGAIN);
    });
}

TEST(Chan, ACloseFailsWaitingSendersAndKeepsQueuedItems) {
    const Chan chan(1);
    InProcess([&] {
        EXPECT_OK(chan.Put(1));
        const Child sender = SpawnParked([&] { EXPECT_EQ(chan.Put(2), XTC_E_CLOSED); });
        EXPECT_OK(xtc_chan_close(chan));
        EXPECT_FAILS(xtc_chan_close(chan), XTC_E_CLOSED);
        EXPECT_EQ(chan.Take(), 1);
        EXPECT_EQ(chan.Take(), XTC_E_CLOSED);
        EXPECT_EQ(chan.Put(3), XTC_E_CLOSED);
        EXPECT_TRUE(EndedCleanly(Join(sender)));
    });
}

TEST(Chan, AKillThatRacesAGrantMovesTheItemOnce) {
    const Chan chan(0);
    InProcess([&] {
        int64_t got = 0;
        const Child late = SpawnParked([&] { got = chan.Take(); });
        EXPECT_OK(xtc_exit_pid(late.pid, 9));
        EXPECT_OK(chan.Put(7, 0)); // the receiver has not run, so it is still waiting
        EXPECT_TRUE(WasKilled(Join(late), 9));
        EXPECT_EQ(got, 7);

        const Child gone = SpawnParked([&] { chan.Put(8); });
        EXPECT_OK(xtc_exit_pid(gone.pid, 9));
        EXPECT_TRUE(WasKilled(Join(gone), 9));
        EXPECT_EQ(chan.Take(0), XTC_E_AGAIN);
    });
}

TEST(Chan, ADestroyDropsWhatIsLeftFailsWaitersAndLeavesAStaleToken) {
    static std::vector<int> dropped;
    const int64_t before = MemoryUsed();
    xtc_chan_opts_t opts{};
    xtc_chan_t *chan = nullptr;
    int item = 0;
    dropped.clear();
    opts.drop = [](void *each) { dropped.push_back(*static_cast<int *>(each)); };
    ASSERT_OK(xtc_chan_create(sizeof(int), 2, &opts, &chan));
    InProcess([&] {
        for (item = 1; item <= 2; item++) {
            EXPECT_OK(xtc_chan_send(chan, &item, 0));
        }
        const Child sender = SpawnParked([&] { EXPECT_OK(xtc_chan_send(chan, &item, kPatience)); });
        int first = 0;
        EXPECT_OK(xtc_chan_recv(chan, &first, 0));
        const Child refused = SpawnParked(
            [&] { EXPECT_FAILS(xtc_chan_send(chan, &first, kPatience), XTC_E_CLOSED); });
        xtc_chan_destroy(chan);
        const Chan reuses_the_slot(1);
        EXPECT_FAILS(xtc_chan_send(chan, &item, 0), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "destroyed"));
        EXPECT_FAILS(xtc_chan_close(chan), XTC_E_INVAL);
        xtc_chan_destroy(chan);
        EXPECT_OK(reuses_the_slot.Put(1, 0));
        EXPECT_EQ(xtc_chan_len(chan), 0U);
        EXPECT_TRUE(EndedCleanly(Join(sender)));
        EXPECT_TRUE(EndedCleanly(Join(refused)));
    });
    EXPECT_EQ(dropped, (std::vector<int>{2, 3}));
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Chan, TheWokenSideMayDestroyItAtOnce) {
    Executor exec(2);
    InProcess(exec, [&] {
        for (int round = 0; round < 2000; round++) {
            const Chan chan(0);
            Spawn(exec.loop(1), [round, raw = static_cast<xtc_chan_t *>(chan)] {
                const int64_t one = 1;
                EXPECT_OK(round % 2 == 0 ? xtc_chan_send(raw, &one, kPatience)
                                         : xtc_chan_close(raw));
            });
            EXPECT_EQ(chan.Take(), round % 2 == 0 ? 1 : XTC_E_CLOSED);
        }
    });
}

TEST(Chan, RefusesBadArguments) {
    const Chan good(1);
    const std::string long_name(XTC_PROC_NAME_MAX + 1, 'x');
    xtc_chan_opts_t opts{};
    xtc_chan_t *chan = good;
    int64_t item = 0;
    EXPECT_FAILS(xtc_chan_create(8, 1, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_chan_create(8, SIZE_MAX / 4, nullptr, &chan), XTC_E_RANGE);
    EXPECT_EQ(chan, nullptr);
    opts.name = long_name.c_str();
    EXPECT_FAILS(xtc_chan_create(8, 1, &opts, &chan), XTC_E_RANGE);
    opts = {};
    opts.reserved[7] = 1;
    EXPECT_FAILS(xtc_chan_create(8, 1, &opts, &chan), XTC_E_INVAL);
    EXPECT_FAILS(xtc_chan_recv(nullptr, &item, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_chan_recv(reinterpret_cast<xtc_chan_t *>(&item), &item, 0), XTC_E_INVAL);
    InProcess([&] {
        EXPECT_FAILS(xtc_chan_send(good, nullptr, 0), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "the item is NULL"));
    });
    xtc_chan_destroy(nullptr);
}

TEST(Chan, ATimerCallbackMayUseItButNotWait) {
    const Chan chan(1);
    Loop loop;
    SetTimer(loop, 0, [&] {
        EXPECT_OK(chan.Put(1));
        EXPECT_EQ(chan.Put(2), XTC_E_INVAL);
        EXPECT_EQ(chan.Put(2, 0), XTC_E_AGAIN);
    });
    loop.Run();
    EXPECT_EQ(chan.Take(0), 1);
}

TEST(Chan, InspectionNamesItAndThoseWhoHaveUsedTheOtherEnd) {
    const Chan jobs(64, "jobs");
    InProcess([&] {
        const Child worker = SpawnParked([&] {
            while (jobs.Take(XTC_FOREVER) >= 0) {
            }
        });
        EXPECT_EQ(DetailOf(worker.pid).n_blockers, 0);
        EXPECT_OK(jobs.Put(1));
        Settle();
        const xtc_proc_detail_t detail = DetailOf(worker.pid);
        EXPECT_EQ(detail.info.park_reason, XTC_PARK_CHANNEL);
        EXPECT_EQ(detail.waits_for, XTC_WAITS_CHAN_RECV);
        EXPECT_STREQ(detail.wait_text, "jobs (0 of 64)");
        ASSERT_EQ(detail.n_blockers, 1);
        EXPECT_EQ(detail.blockers[0], xtc_self());
        Thread([&] { EXPECT_OK(jobs.Put(2)); }).Join();
        Settle();
        ASSERT_EQ(DetailOf(worker.pid).n_blockers, 1);
        EXPECT_EQ(DetailOf(worker.pid).blockers[0], XTC_PID_NONE);
    });
}

// Senders and receivers are pinned, migratable and plain threads; half of them select.
TEST(Chan, EachItemArrivesOnceAcrossThreads) {
    constexpr int kEach = 3000;
    constexpr int kSides = 3;
    for (const size_t cap : {0, 2}) {
        const std::array<Chan, 2> chans = {Chan(cap), Chan(cap)};
        std::vector<std::atomic<int>> n_arrived(size_t{kSides} * kEach);
        std::atomic<int> n_senders = kSides;
        const auto send = [&](int side) {
            for (int64_t i = int64_t{side} * kEach; i < int64_t{side + 1} * kEach;) {
                xtc_case_t cases[] = {xtc_case_send(chans[0], &i), xtc_case_send(chans[1], &i)};
                const int rc = i % 2 == 0 ? xtc_select(cases, 2, nullptr, 20 * XTC_US)
                                          : chans[side % 2].Put(i, 20 * XTC_US);
                i += rc == XTC_OK;
            }
            if (--n_senders == 0) {
                EXPECT_OK(xtc_chan_close(chans[0]));
                EXPECT_OK(xtc_chan_close(chans[1]));
            }
        };
        const Body receive = [&] {
            int64_t i = 0;
            xtc_case_t cases[] = {xtc_case_recv(chans[1], &i), xtc_case_recv(chans[0], &i)};
            for (int n_open = 2; n_open != 0;) {
                size_t which = 0;
                const int rc = xtc_select(cases, 2, &which, 30 * XTC_US);
                if (rc == XTC_OK) {
                    n_arrived[i]++;
                } else if (rc == XTC_E_CLOSED) {
                    cases[which] = xtc_case_recv(nullptr, nullptr);
                    n_open--;
                }
            }
        };
        {
            Executor exec(2);
            const Thread sender([&] { send(2); });
            const Thread receiver(receive);
            Spawn(exec.loop(0), [&] { send(0); });
            Spawn(
                exec.loop(1), [&] { send(1); }, Options().Migratable());
            Spawn(exec.loop(1), receive);
            Spawn(exec.loop(0), receive, Options().Migratable());
            exec.Run();
        }
        for (const std::atomic<int> &count : n_arrived) {
            ASSERT_EQ(count, 1);
        }
    }
}

} // namespace
} // namespace xtc_test
