// Sending: capacity, watermarks, backpressure and delays.
#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

int SendWait(xtc_pid_t to, int number, int64_t timeout_ns = XTC_FOREVER) {
    return xtc_send_wait(to, &number, sizeof number, timeout_ns);
}

xtc_timer_t *SendAfter(xtc_pid_t to, int number, int64_t delay_ns) {
    xtc_timer_t *timer = nullptr;
    EXPECT_OK(xtc_send_after(to, &number, sizeof number, delay_ns, &timer));
    return timer;
}

TEST(Send, RefusesBadArguments) {
    InProcess([] {
        const xtc_pid_t self = xtc_self();
        EXPECT_FAILS(xtc_send(self, nullptr, 1), XTC_E_INVAL);
        EXPECT_FAILS(xtc_send_wait(self, nullptr, 1, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_send_after(self, nullptr, 1, 0, nullptr), XTC_E_INVAL);
        EXPECT_FAILS(xtc_send_after(self, "x", 1, -1, nullptr), XTC_E_INVAL);
        const volatile size_t absurd = SIZE_MAX;
        EXPECT_LT(xtc_send(self, "x", absurd), 0);
        EXPECT_EQ(Receive(XTC_MS), kNoMessage);
    });
}

TEST(Send, RefusesAProcessThatHasEnded) {
    Loop loop;
    const xtc_pid_t ended = Spawn(loop, [] {});
    loop.Run();
    EXPECT_FAILS(xtc_send(ended, "x", 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_send_wait(ended, "x", 1, XTC_FOREVER), XTC_E_INVAL);
    EXPECT_FAILS(xtc_send_after(ended, "x", 1, 0, nullptr), XTC_E_INVAL);
}

TEST(Send, CopiesAnySizeIntoAnAlignedBuffer) {
    std::vector<size_t> sizes;
    for (size_t size = 0; size < 1 << 21; size += 1 + size / 64) {
        sizes.push_back(size);
    }
    InProcess([&] {
        for (const size_t size : sizes) {
            const auto letter = static_cast<char>('a' + size % 26);
            std::string text(size, letter);
            ASSERT_OK(xtc_send(xtc_self(), size == 0 ? nullptr : text.data(), size));
            text.assign(size, '?');
            xtc_msg_t msg{};
            ASSERT_OK(xtc_recv_ex(&msg, 0));
            ASSERT_NE(msg.data, nullptr);
            EXPECT_EQ(reinterpret_cast<uintptr_t>(msg.data) % 16, 0U);
            EXPECT_TRUE(std::string(static_cast<char *>(msg.data), msg.size) ==
                        std::string(size, letter))
                << size;
            xtc_free(msg.data);
        }
    });
}

TEST(Send, AReceivedMessageOutlivesItsLoop) {
    const int64_t before = MemoryUsed();
    void *msg = nullptr;
    InProcess([&] {
        EXPECT_OK(xtc_send(xtc_self(), "kept", sizeof "kept"));
        EXPECT_OK(xtc_recv(&msg, nullptr, 0));
    });
    EXPECT_STREQ(static_cast<char *>(msg), "kept");
    Thread([&] { xtc_free(msg); }).Join();
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Capacity, CountsEveryUnreadMessage) {
    for (const size_t asked : {size_t{1}, size_t{13}, size_t{0}}) {
        const size_t cap = asked == 0 ? XTC_MAILBOX_DEFAULT_CAP : asked;
        const Body body = [cap] {
            for (size_t i = 0; i < cap; i++) {
                ASSERT_OK(TrySend(xtc_self(), 1));
            }
            EXPECT_FAILS(xtc_send(xtc_self(), "x", 1), XTC_E_AGAIN);
            EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(cap)));
            void *msg = nullptr;
            EXPECT_EQ(xtc_recv_match(MatchNothing, nullptr, &msg, nullptr, 0), XTC_E_AGAIN);
            EXPECT_EQ(TrySend(xtc_self(), 2), XTC_E_AGAIN);
            EXPECT_EQ(Receive(), 1);
            EXPECT_OK(TrySend(xtc_self(), 2));
            EXPECT_EQ(TrySend(xtc_self(), 2), XTC_E_AGAIN);
        };
        InProcess(body, Options().Capacity(asked));
    }
}

TEST(Capacity, UnboundedTakesAllInOrder) {
    constexpr int kCount = 70000;
    const Body body = [] {
        for (int i = 0; i < kCount; i++) {
            ASSERT_OK(TrySend(xtc_self(), i));
        }
        for (int i = 0; i < kCount; i++) {
            ASSERT_EQ(Receive(), i);
        }
    };
    InProcess(body, Options().Capacity(XTC_MAILBOX_UNBOUNDED));
}

struct Crossings {
    int count = 0;
    xtc_pid_t owner = XTC_PID_NONE;
    xtc_pid_t caller = XTC_PID_NONE;
    size_t depth = 0;
    size_t cap = 0;
};

Options WithWatermark(size_t capacity, int percent, Crossings &crossings) {
    Options options = Options().Capacity(capacity);
    options.mailbox_watermark_pct = percent;
    options.mailbox_watermark_user = &crossings;
    options.mailbox_watermark_fn = [](xtc_pid_t owner, size_t depth, size_t cap, void *user) {
        // This takes the mailbox's lock.
        xtc_proc_info_t info{};
        EXPECT_OK(xtc_proc_info(owner, &info));
        auto *seen = static_cast<Crossings *>(user);
        *seen = {seen->count + 1, owner, xtc_self(), depth, cap};
    };
    return options;
}

TEST(Watermark, NeedsAPercentageAndABoundedMailbox) {
    const Loop loop;
    Crossings unused;
    for (const Options &options : {WithWatermark(10, -1, unused), WithWatermark(10, 101, unused),
                                   WithWatermark(XTC_MAILBOX_UNBOUNDED, 50, unused)}) {
        EXPECT_LT(xtc_proc_spawn(loop, DoNothing, nullptr, &options, nullptr), 0);
        EXPECT_TRUE(Mentions(xtc_last_error(), "watermark"));
    }
}

TEST(Watermark, RunsInTheSenderAtTheShareRoundedUp) {
    struct Case {
        size_t cap;
        int percent;
        size_t depth;
    };
    InProcess([] {
        for (const Case &c : {Case{10, 50, 5}, Case{10, 51, 6}, Case{10, 1, 1}, Case{7, 100, 7}}) {
            Crossings seen;
            const xtc_pid_t pid = Spawn(Idle, WithWatermark(c.cap, c.percent, seen));
            for (size_t depth = 1; depth <= c.cap + 1; depth++) {
                TrySend(pid, 1);
                EXPECT_EQ(seen.count, depth >= c.depth ? 1 : 0);
            }
            EXPECT_EQ(seen.owner, pid);
            EXPECT_EQ(seen.caller, xtc_self());
            EXPECT_EQ(seen.depth, c.depth);
            EXPECT_EQ(seen.cap, c.cap);
        }
    });
}

TEST(Watermark, DoesNotOverflowOnAHugeCapacity) {
    Crossings seen;
    const Body body = [] { Send(xtc_self(), 1); };
    InProcess(body, WithWatermark(SIZE_MAX / 2 + 2, 2, seen));
    EXPECT_EQ(seen.count, 0);
}

TEST(SendWait, TimesOutWithoutDelivering) {
    const Body body = [] {
        const xtc_pid_t self = xtc_self();
        EXPECT_OK(SendWait(self, 1));
        EXPECT_FAILS(xtc_send_wait(self, "x", 1, XTC_FOREVER), XTC_E_DEADLK);
        EXPECT_FAILS(xtc_send_wait(self, "x", 1, 0), XTC_E_AGAIN);
        const Stopwatch watch;
        EXPECT_FAILS(xtc_send_wait(self, "x", 1, 3 * XTC_MS), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 3 * XTC_MS);
        EXPECT_EQ(Receive(), 1);
        EXPECT_EQ(Receive(0), kNoMessage);
    };
    InProcess(body, Options().Capacity(1));
}

TEST(SendWait, ServesWaitersInOrderAheadOfNewcomers) {
    const Body body = [] {
        const xtc_pid_t self = xtc_self();
        Send(self, 0);
        for (int i = 1; i <= 5; i++) {
            Spawn([self, i] { EXPECT_OK(SendWait(self, i)); });
            Settle();
        }
        EXPECT_EQ(Receive(), 0);
        EXPECT_EQ(SendWait(self, 99, 0), XTC_E_AGAIN);
        for (int i = 1; i <= 5; i++) {
            EXPECT_EQ(Receive(), i);
        }
    };
    InProcess(body, Options().Capacity(1));
}

TEST(SendWait, AWaiterThatLeavesDoesNotHoldUpThoseBehindIt) {
    const Body body = [] {
        const xtc_pid_t self = xtc_self();
        Send(self, 0);
        const Child impatient =
            SpawnMonitored([self] { EXPECT_EQ(SendWait(self, 1, XTC_MS), XTC_E_AGAIN); });
        std::array<xtc_pid_t, 3> waiters{};
        for (int i = 0; i < 3; i++) {
            Settle();
            waiters.at(i) = Spawn([self, i] { SendWait(self, 2 + i); });
        }
        EXPECT_TRUE(EndedCleanly(Join(impatient)));
        Settle();
        EXPECT_OK(xtc_exit_pid(waiters[0], 0));
        Settle();
        EXPECT_EQ(Receive(), 0);
        // Killed just as room comes: its message may arrive or not, but the next one must.
        EXPECT_OK(xtc_exit_pid(waiters[1], 0));
        const int next = Receive();
        EXPECT_EQ(next == 3 ? Receive() : next, 4);
    };
    InProcess(body, Options().Capacity(1));
}

TEST(SendWait, FailsWhenTheReceiverEnds) {
    InProcess([] {
        const xtc_pid_t full = Spawn(Idle, Options().Capacity(1));
        Send(full, 0);
        const Body wait = [full] {
            EXPECT_FAILS(xtc_send_wait(full, "x", 1, XTC_FOREVER), XTC_E_INVAL);
        };
        const Thread plain(wait);
        const Child first = SpawnMonitored(wait);
        const Child second = SpawnMonitored(wait);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_OK(xtc_exit_pid(full, 0));
        EXPECT_TRUE(EndedCleanly(Join(first)));
        EXPECT_TRUE(EndedCleanly(Join(second)));
    });
}

TEST(SendWait, KeepsOrderAndCapacityUnderProcessesAndThreads) {
    constexpr int kSenders = 6;
    constexpr int kEach = Scaled(5000);
    constexpr size_t kCap = 3;
    Executor exec(3);
    const Body body = [&] {
        const auto sender = [self = xtc_self()](int id) {
            return [self, id] {
                for (int i = 0; i < kEach; i++) {
                    // Odd senders time out often, so that giving up races being served.
                    int result = XTC_E_AGAIN;
                    while (result == XTC_E_AGAIN) {
                        result = SendWait(self, i * kSenders + id, id % 2 == 0 ? kPatience : 5000);
                    }
                    ASSERT_OK(result);
                }
            };
        };
        const Thread first(sender(0));
        const Thread second(sender(1));
        for (int id = 2; id < kSenders; id++) {
            Spawn(exec.loop(id % 3), sender(id), Options().Migratable(id >= 4));
        }
        std::array<int, kSenders> next{};
        for (int i = 0; i < kSenders * kEach; i++) {
            const int number = Receive();
            EXPECT_EQ(number / kSenders, next.at(number % kSenders)++);
        }
        xtc_proc_info_t info{};
        EXPECT_OK(xtc_proc_info(xtc_self(), &info));
        EXPECT_LE(info.mbox_peak, kCap);
        EXPECT_EQ(info.mbox_len, 0U);
    };
    InProcess(exec, body, Options().Capacity(kCap));
}

TEST(SendAfter, DeliversACopyNoSoonerThanAskedEvenIntoAFullMailbox) {
    const Body body = [] {
        Send(xtc_self(), 1);
        int number = 2;
        const Stopwatch watch;
        EXPECT_OK(xtc_send_after(xtc_self(), &number, sizeof number, 3 * XTC_MS, nullptr));
        number = 3;
        int wanted = 2;
        void *msg = nullptr;
        EXPECT_OK(xtc_recv_match(MatchNumber, &wanted, &msg, nullptr, kPatience));
        xtc_free(msg);
        EXPECT_GE(watch.ElapsedNs(), 3 * XTC_MS);
        EXPECT_EQ(Receive(), 1);
    };
    InProcess(body, Options().Capacity(1));
}

TEST(SendAfter, FreesAMessageThatIsNeverDelivered) {
    const int64_t before = MemoryUsed();
    Loop loop;
    SendAfter(Spawn(loop, [] {}), 1, XTC_MS);
    loop.Run();
    const xtc_pid_t idle = Spawn(loop, Idle);
    EXPECT_OK(xtc_timer_cancel(SendAfter(idle, 2, kHour)));
    SendAfter(idle, 3, kHour);
    loop.Finish();
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(SendRace, WithTheReceiversExitLosesNoMemory) {
    const int64_t before = MemoryUsed();
    std::atomic<xtc_pid_t> target{XTC_PID_NONE};
    std::atomic<bool> done{false};
    const Body pester = [&] {
        for (int turn = 0; !done; turn++) {
            const xtc_pid_t pid = target;
            const int result = xtc_send_wait(pid, &pid, sizeof pid, turn % 8 == 0 ? XTC_US : 0);
            ASSERT_TRUE(result == XTC_OK || result == XTC_E_AGAIN || result == XTC_E_INVAL);
        }
    };
    const Body receive_one = [&] {
        target = xtc_self();
        xtc_pid_t addressee = XTC_PID_NONE;
        size_t size = 0;
        EXPECT_OK(xtc_recv_into(&addressee, sizeof addressee, &size, kPatience));
        EXPECT_EQ(addressee, xtc_self());
    };
    Thread sender(pester);
    InProcess([&] {
        const Stopwatch watch;
        for (int i = 0; i < Scaled(20000) && watch.ElapsedNs() < 2 * XTC_SEC; i++) {
            ASSERT_TRUE(EndedCleanly(Join(SpawnMonitored(receive_one, Options().Capacity(4)))));
        }
    });
    done = true;
    sender.Join();
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(SendRace, FromAPlainThreadAsTheReceiverParksLosesNoWake) {
    constexpr int kRounds = Scaled(20000);
    std::atomic<int> received{0};
    Loop loop;
    const xtc_pid_t pid = Spawn(loop, [&] {
        for (;;) {
            received = Receive(XTC_FOREVER);
        }
    });
    const Thread sender([&] {
        Random random(1);
        for (int round = 1; round <= kRounds && !testing::Test::HasFailure(); round++) {
            Spin(random.Below(random.OneIn(20) ? 100000 : 300));
            Send(pid, round);
            EXPECT_TRUE(BusyUntil([&] { return received == round; }));
        }
        EXPECT_OK(xtc_exit_pid(pid, 0));
    });
    loop.Run();
    EXPECT_EQ(received, kRounds);
}

TEST(SendWait, ASenderOnAHeldLoopKeepsNoRoomFromTheOthers) {
    std::atomic<bool> is_held{false}, is_over{false};
    Executor exec(2);
    const Body body = [&] {
        const xtc_pid_t self = xtc_self();
        Send(self, 1);
        const xtc_pid_t sender = Spawn(exec.loop(1), [self] {
            const int number = 2;
            EXPECT_OK(xtc_send_wait(self, &number, sizeof number, kPatience));
        });
        EXPECT_TRUE(Eventually([&] { return IsParked(sender); }));
        Spawn(exec.loop(1), [&] {
            is_held = true;
            EXPECT_TRUE(BusyUntil([&] { return is_over.load(); }));
        });
        EXPECT_TRUE(Eventually([&] { return is_held.load(); }));
        EXPECT_EQ(Receive(0), 1);
        EXPECT_EQ(Receive(0), 2);
        EXPECT_OK(TrySend(self, 3));
        is_over = true;
        EXPECT_TRUE(Eventually([&] { return !IsAlive(sender); }));
    };
    InProcess(exec, body, Options().Capacity(1));
}

TEST(SendAfter, DoesNotHoldTheRunOnceItsReceiverHasEnded) {
    Loop loop;
    Spawn(loop, [] { EXPECT_OK(xtc_send_after(xtc_self(), "x", 1, kHour, nullptr)); });
    loop.RunReady();
    EXPECT_FAILS(xtc_loop_run_once(loop, 0), XTC_E_NOTFOUND);
}

TEST(Daemon, ThatIsEndedWithMailToReadIsReported) {
    const Reports reports;
    Loop loop;
    const xtc_pid_t logger = Spawn(loop, Idle, Options().Daemon().Name("logger"));
    Spawn(loop, [&] { Send(logger, 1), Send(logger, 2); });
    loop.Run();
    loop.Finish();
    ASSERT_EQ(reports.Lines().size(), 1U);
    EXPECT_TRUE(Mentions(reports.Lines()[0], "(logger) is a daemon"));
    EXPECT_TRUE(Mentions(reports.Lines()[0], "2 messages"));
}

// The send's stores may still be in its core's store buffer, which no seed can show.
TEST(Receive, APollFindsWhatWasSentBeforeItsSenderReadAFlag) {
    constexpr int kRounds = Scaled(100000);
    std::atomic<int> begun{0}, closed{0}, sent{0};
    std::atomic<bool> was_open{false};
    const auto await = [](const std::atomic<int> &counter, int round) {
        for (int spins = 1; counter < round; spins++) {
            if (spins % 1000 == 0) {
                std::this_thread::yield();
            }
        }
    };
    int n_missed = 0;
    InProcess([&] {
        const Stopwatch stopwatch;
        const Thread sender([&, to = xtc_self()] {
            for (int round = 1; await(begun, round), begun != INT_MAX; round++) {
                xtc_send(to, &round, sizeof round);
                was_open.store(closed != round, std::memory_order_relaxed);
                sent = round;
            }
        });
        for (int round = 1; round <= kRounds && stopwatch.ElapsedNs() < XTC_SEC; round++) {
            begun = round;
            Spin(round / 2 % 400);
            closed = round;
            xtc_case_t mail = xtc_case_mail();
            const bool is_found = (round % 2 == 0 || xtc_select(&mail, 1, nullptr, 0) == XTC_OK) &&
                                  Receive(0) == round;
            await(sent, round);
            n_missed += !is_found && was_open ? 1 : 0;
            EXPECT_TRUE(is_found || Receive() == round);
        }
        begun = INT_MAX;
    });
    EXPECT_EQ(n_missed, 0);
}

} // namespace
} // namespace xtc_test
