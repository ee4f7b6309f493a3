// Receiving and sleeping.
#include <array>
#include <atomic>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// What xtc_recv_match() returns for a number. The caller keeps `wanted` at one address.
int Take(int &wanted, int64_t timeout_ns) {
    void *msg = nullptr;
    size_t size = 0;
    const int result = xtc_recv_match(MatchNumber, &wanted, &msg, &size, timeout_ns);
    if (result == XTC_OK) {
        EXPECT_TRUE(MatchNumber(msg, size, &wanted));
        xtc_free(msg);
    }
    return result;
}

// Some are answered within the batch in which they began, some after it, and the rest never.
TEST(Recv, TimeoutsOfOneBatchFireInOrderUnlessMailComes) {
    for (const uint64_t seed : Seeds(20)) {
        Random random(seed);
        std::vector<int> timed_out, unanswered;
        InProcess([&] {
            std::vector<Child> children;
            std::vector<int> fates;
            for (int i = 0; i < 12; i++) {
                fates.push_back(random.Below(3));
                children.push_back(SpawnMonitored([&, i] {
                    const int64_t timeout_ns = fates[i] == 0 ? XTC_MS : 3600 * XTC_SEC;
                    if (xtc_recv_into(nullptr, 0, nullptr, timeout_ns) == XTC_E_AGAIN) {
                        timed_out.push_back(i);
                    }
                }));
            }
            for (const int fate : {1, 2}) {
                EXPECT_OK(xtc_proc_sleep(fate == 1 ? 0 : 1));
                for (int i = 0; i < 12; i++) {
                    if (fates[i] == fate) {
                        EXPECT_OK(xtc_send(children[i].pid, nullptr, 0));
                    } else if (fates[i] == 0 && fate == 1) {
                        unanswered.push_back(i);
                    }
                }
            }
            for (const Child &child : children) {
                EXPECT_TRUE(EndedCleanly(Join(child)));
            }
        });
        EXPECT_EQ(timed_out, unanswered) << "seed " << seed;
    }
}

TEST(Receive, RefusesNullAndKeepsTheMessage) {
    InProcess([] {
        void *msg = nullptr;
        size_t size = 0;
        Send(xtc_self(), 1);
        EXPECT_FAILS(xtc_recv(nullptr, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_match(nullptr, nullptr, &msg, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, nullptr, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_into(nullptr, 8, &size, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_recv_ex(nullptr, 0), XTC_E_INVAL);
        EXPECT_EQ(Receive(0), 1);
    });
}

TEST(Receive, ClearsItsOutputsOnAnyFailure) {
    const auto expect_cleared = [](int code) {
        size_t size = 1;
        void *msg = &size;
        EXPECT_FAILS(xtc_recv(&msg, &size, 0), code);
        EXPECT_EQ(msg, nullptr);
        EXPECT_EQ(size, 0U);
        size = 1;
        msg = &size;
        EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, &msg, &size, 0), code);
        EXPECT_EQ(msg, nullptr);
        EXPECT_EQ(size, 0U);
    };
    expect_cleared(XTC_E_INVAL);
    InProcess([&] {
        expect_cleared(XTC_E_AGAIN);
        EXPECT_OK(xtc_proc_unwind_on_kill(1));
        EXPECT_OK(xtc_exit_pid(xtc_self(), 0));
        expect_cleared(XTC_E_ABORTED);
    });
}

TEST(Receive, NoFormTimesOutEarly) {
    static constexpr int64_t kTimeout = 2 * XTC_MS;
    InProcess([] {
        void *msg = nullptr;
        size_t size = 0;
        xtc_msg_t full{};
        const Stopwatch watch;
        EXPECT_FAILS(xtc_recv(&msg, &size, kTimeout), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), kTimeout);
        EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, &msg, &size, kTimeout), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 2 * kTimeout);
        EXPECT_FAILS(xtc_recv_into(&full, sizeof full, &size, kTimeout), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 3 * kTimeout);
        EXPECT_FAILS(xtc_recv_ex(&full, kTimeout), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 4 * kTimeout);
    });
}

TEST(Receive, TheLongestTimeoutsWait) {
    InProcess([] {
        const int number = 1;
        for (const int64_t timeout : {XTC_FOREVER, INT64_MAX}) {
            EXPECT_OK(xtc_send_after(xtc_self(), &number, sizeof number, XTC_MS, nullptr));
            EXPECT_EQ(Receive(timeout), number);
        }
    });
}

TEST(Receive, ATimeoutThatWasNotNeededHasNoEffectLater) {
    Loop loop;
    int received = 0;
    const xtc_pid_t pid = Spawn(loop, [&] {
        const xtc_pid_t self = xtc_self();
        for (const int64_t unneeded : {kHour, XTC_MS}) {
            Spawn([self] { Send(self, 1); });
            while (Receive(unneeded) != 1) {
            }
            const Stopwatch watch;
            EXPECT_EQ(Receive(5 * XTC_MS), kNoMessage);
            EXPECT_GE(watch.ElapsedNs(), 5 * XTC_MS);
            received++;
        }
        Spawn([self] { Send(self, 1); });
        received += Receive(kHour);
    });
    loop.Run();
    EXPECT_EQ(received, 3);
    EXPECT_FALSE(IsAlive(pid));
}

TEST(Receive, ATimeoutThatRacesAWakeLosesNothingAndShortensNoWait) {
    constexpr int kRounds = Scaled(2000);
    constexpr int64_t kTimeout = 100 * XTC_US;
    for (const bool migratable : {false, true}) {
        std::atomic<int> waiting_for{-1};
        const Body body = [&] {
            const Thread sender([&, self = xtc_self()] {
                Random random(1);
                for (int round = 0; round < kRounds; round++) {
                    ASSERT_TRUE(BusyUntil([&] { return waiting_for == round; }));
                    const int64_t due =
                        xtc_clock_mono() + kTimeout / 2 + random.Below(2 * kTimeout);
                    while (xtc_clock_mono() < due) {
                    }
                    Send(self, round);
                }
            });
            for (int round = 0; round < kRounds;) {
                const Stopwatch watch;
                waiting_for = round;
                const int number = Receive(kTimeout);
                if (number == kNoMessage) {
                    EXPECT_GE(watch.ElapsedNs(), kTimeout);
                    continue;
                }
                EXPECT_EQ(number, round++);
                const Stopwatch next;
                EXPECT_EQ(Receive(20 * XTC_US), kNoMessage);
                EXPECT_GE(next.ElapsedNs(), 20 * XTC_US);
            }
        };
        Executor exec(2);
        InProcess(exec, body, Options().Migratable(migratable));
    }
}

TEST(Match, TakesTheOldestMatchAndKeepsTheRestInOrder) {
    InProcess([] {
        for (const int number : {1, 2, 3, 2, 4}) {
            Send(xtc_self(), number);
        }
        int wanted = 2;
        EXPECT_OK(Take(wanted, 0));
        Send(xtc_self(), 5);
        for (const int number : {1, 3, 2, 4, 5, kNoMessage}) {
            EXPECT_EQ(Receive(0), number);
        }
    });
}

TEST(Match, LooksAgainAtWhatItSkippedWhenOnlyTheValueChanges) {
    InProcess([] {
        for (int number = 1; number <= 5; number++) {
            Send(xtc_self(), number);
        }
        int wanted = 6;
        EXPECT_EQ(Take(wanted, XTC_US), XTC_E_AGAIN);
        for (wanted = 5; wanted >= 1; wanted--) {
            EXPECT_OK(Take(wanted, 0));
        }
    });
}

TEST(Match, WaitsPastMessagesThatDoNotMatch) {
    InProcess([] {
        Spawn([self = xtc_self()] {
            for (int number = 1; number <= 3; number++) {
                Send(self, number);
                Settle();
            }
        });
        int wanted = 3;
        EXPECT_OK(Take(wanted, XTC_FOREVER));
        EXPECT_EQ(Receive(0), 1);
        EXPECT_EQ(Receive(0), 2);
    });
}

TEST(Match, OtherMailNeitherShortensNorExtendsItsTimeout) {
    const Body body = [] {
        Spawn([self = xtc_self()] {
            while (TrySend(self, 1) == XTC_OK) {
                xtc_proc_sleep(50 * XTC_US);
            }
        });
        int wanted = 2;
        const Stopwatch watch;
        EXPECT_EQ(Take(wanted, 20 * XTC_MS), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 20 * XTC_MS);
    };
    InProcess(body, Options().Capacity(XTC_MAILBOX_UNBOUNDED));
}

TEST(Match, ThePredicateMaySendButNotReceiveOrHibernate) {
    InProcess([] {
        const xtc_match_fn meddle = [](const void *, size_t, void *) {
            void *msg = nullptr;
            EXPECT_FAILS(xtc_recv(&msg, nullptr, 0), XTC_E_INVAL);
            EXPECT_FAILS(xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, 0), XTC_E_INVAL);
            EXPECT_FAILS(xtc_proc_hibernate(DoNothing, nullptr), XTC_E_INVAL);
            Send(xtc_self(), 3);
            return -1;
        };
        Send(xtc_self(), 1);
        Send(xtc_self(), 2);
        void *msg = nullptr;
        EXPECT_OK(xtc_recv_match(meddle, nullptr, &msg, nullptr, 0));
        xtc_free(msg);
        EXPECT_EQ(Receive(0), 2);
        EXPECT_EQ(Receive(0), 3);
    });
}

TEST(Match, AProcessThatExitsInThePredicateStillHasItsMailInAHook) {
    const int64_t before = MemoryUsed();
    InProcess([] {
        const Child child = SpawnMonitored([] {
            AtExit([] { EXPECT_EQ(Receive(0), 1); });
            const xtc_match_fn leave = [](const void *, size_t, void *) {
                return xtc_exit_self(4);
            };
            void *msg = nullptr;
            xtc_recv_match(leave, nullptr, &msg, nullptr, XTC_FOREVER);
        });
        Send(child.pid, 1);
        Send(child.pid, 2);
        EXPECT_TRUE(EndedAs(Join(child), XTC_DOWN_KIND_EXIT, 4));
    });
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(ReceiveInto, LeavesAMessageThatDoesNotFit) {
    InProcess([] {
        EXPECT_OK(xtc_send(xtc_self(), "hello", 5));
        EXPECT_OK(xtc_send(xtc_self(), "", 0));
        std::array<char, 8> buffer = {"-------"};
        size_t size = 0;
        EXPECT_FAILS(xtc_recv_into(buffer.data(), 4, &size, XTC_FOREVER), XTC_E_RANGE);
        EXPECT_EQ(size, 5U);
        EXPECT_STREQ(&buffer[4], "---");
        size = 0;
        EXPECT_OK(xtc_recv_into(buffer.data(), 5, &size, 0));
        EXPECT_EQ(size, 5U);
        EXPECT_STREQ(buffer.data(), "hello--");
        EXPECT_OK(xtc_recv_into(buffer.data(), 0, &size, 0));
        EXPECT_EQ(size, 0U);
        EXPECT_EQ(Receive(0), kNoMessage);
    });
}

TEST(ReceiveEx, NamesTheSender) {
    InProcess([] {
        const auto expect_next = [](xtc_pid_t from, bool is_signal) {
            xtc_msg_t msg{};
            ASSERT_OK(xtc_recv_ex(&msg, kPatience));
            EXPECT_EQ(msg.from, from);
            EXPECT_EQ(msg.is_signal != 0, is_signal);
            xtc_free(msg.data);
        };
        const Body send = [self = xtc_self()] { Send(self, 1); };
        const Child child = SpawnMonitored(send);
        expect_next(child.pid, false);
        expect_next(child.pid, true);
        Thread(send).Join();
        expect_next(XTC_PID_NONE, false);
        Async(xtc_loop_current(), send);
        expect_next(XTC_PID_NONE, false);
        SetTimer(xtc_loop_current(), 0, send);
        expect_next(XTC_PID_NONE, false);
        EXPECT_OK(xtc_send_after(xtc_self(), "x", 1, 0, nullptr));
        expect_next(xtc_self(), false);
    });
}

TEST(Sleep, LastsItsTimeWhateverMailArrives) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        Send(self, 1);
        Spawn([self] { Send(self, 2); });
        const Stopwatch watch;
        EXPECT_OK(xtc_proc_sleep(5 * XTC_MS));
        EXPECT_GE(watch.ElapsedNs(), 5 * XTC_MS);
        EXPECT_EQ(Receive(0), 1);
        EXPECT_EQ(Receive(0), 2);
    });
}

TEST(Sleep, WorksInAPlainFiberAndOnAPlainThread) {
    int slept = 0;
    const Body sleep = [&] {
        const Stopwatch watch;
        EXPECT_OK(xtc_proc_sleep(0));
        EXPECT_OK(xtc_proc_sleep(2 * XTC_MS));
        EXPECT_GE(watch.ElapsedNs(), 2 * XTC_MS);
        slept++;
    };
    sleep();
    Loop loop;
    Async(loop, sleep);
    loop.Run();
    EXPECT_EQ(slept, 2);
}

} // namespace
} // namespace xtc_test
