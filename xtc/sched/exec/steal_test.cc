// Work stealing: what moves between loops, and what never does.
#include "xtc/sched/exec/steal.h"

#include <atomic>
#include <vector>

#include "xtc/sched/loop.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

TEST(Steal, AnIdleLoopTakesAllThatABusyOneSpawns) {
    // More than fits in a steal queue.
    constexpr int kCount = 1000;
    std::atomic<int> ran{0};
    const Body count = [&] {
        EXPECT_EQ(xtc_exec_loop_id(), 1);
        ran++;
    };
    Executor exec(2);
    InProcess(exec, [&] {
        for (int i = 0; i < kCount / 2; i++) {
            Spawn(count, Options().Migratable());
            SpawnStealableTask(exec, [&](xtc_task_t *) {
                count();
                return XTC_TASK_DONE;
            });
        }
        EXPECT_TRUE(BusyUntil([&] { return ran == kCount; })) << "only " << ran << " ran";
    });
}

// Has loop 1 queue a task and then stand still. Returns after how long a thief takes that task, by
// a clock of the test's. The task has made `n_calls` in its last turn.
int64_t PatienceFor(int n_calls) {
    std::atomic<int> stage{0};
    int64_t now_ns = 0;
    Executor exec(2);
    const Body caller = [&] {
        for (int i = 0; i < n_calls; i++) {
            Receive(0);
        }
        Receive();
    };
    Spawn(exec.loop(1), [&] {
        EXPECT_TRUE(BusyUntil([&] { return stage == 1; })); // loop 0 is held, and cannot steal
        const xtc_pid_t pid = Spawn(caller, Options().Migratable());
        EXPECT_TRUE(Eventually([&] { return IsParked(pid); }));
        Send(pid, 1);
        stage = 2;
        BusyUntil([&] { return stage == 3; });
    });
    InProcess(exec, [&] {
        xtc__steal_watch watch{};
        stage = 1;
        EXPECT_TRUE(BusyUntil([&] { return stage == 2; }));
        EXPECT_TRUE(xtc__steal_begin(exec.loop(0), &watch, now_ns));
        while (now_ns < XTC_MS && !xtc__steal_look(exec.loop(0), &watch, now_ns)) {
            now_ns += 100;
        }
        stage = 3;
    });
    return now_ns;
}

TEST(Steal, AJobIsTakenSoonerThanAnEndOfAStream) {
    const int64_t stream_ns = PatienceFor(100);
    EXPECT_EQ(PatienceFor(1), 700);
    EXPECT_GE(stream_ns, XTC__STEAL_PATIENCE_NS);
    EXPECT_LT(stream_ns, 2 * XTC__STEAL_PATIENCE_NS);
}

TEST(Steal, ABusyLoopGetsBackToItsRingAfterABurst) {
    constexpr int kStayers = XTC__STEAL_QUEUE_SLOTS / 2;
    std::atomic<bool> peer_is_held{false}, over{false};
    Executor exec(2);
    Spawn(exec.loop(1), [&] {
        peer_is_held = true;
        BusyUntil([&] { return over.load(); });
    });
    InProcess(exec, [&] {
        const Body stay = [&] {
            while (!over) {
                xtc_yield();
            }
        };
        const size_t *n_in_backlog = &exec.loop(0)->backlog.count;
        EXPECT_TRUE(BusyUntil([&] { return peer_is_held.load(); }));
        for (int i = 0; i < XTC__STEAL_QUEUE_SLOTS + kStayers; i++) {
            Spawn(i < XTC__STEAL_QUEUE_SLOTS ? Body([] {}) : stay, Options().Migratable());
        }
        EXPECT_NE(XTC_PEEK(n_in_backlog), 0U);
        for (int i = 0; i < 2 * XTC__STEAL_QUEUE_SLOTS; i++) {
            xtc_yield();
        }
        EXPECT_EQ(XTC_PEEK(n_in_backlog), 0U);
        over = true;
    });
}

TEST(Steal, AWokenProcessDoesNotWaitBehindItsBusyWaker) {
    constexpr int kRounds = 50;
    std::atomic<int> received{0};
    const Body receive = [&] {
        for (;;) {
            received = Receive(XTC_FOREVER);
        }
    };
    Executor exec(2);
    InProcess(exec, [&] {
        for (int round = 1; round <= kRounds; round++) {
            const xtc_pid_t pid = Spawn(receive, Options().Migratable());
            // Some rounds catch the other loop still looking for work, and some find it asleep.
            Settle();
            EXPECT_OK(xtc_proc_sleep(round % 5 * XTC_MS));
            Send(pid, round);
            ASSERT_TRUE(BusyUntil([&] { return received == round; }));
        }
    });
}

TEST(Steal, AWokenProcessIsTakenEvenAfterALongConversation) {
    std::atomic<bool> answered{false};
    Executor exec(2);
    InProcess(exec, [&] {
        const xtc_pid_t parent = xtc_self();
        const Body echo = [&] {
            while (Receive() == 1) {
                Send(parent, 1);
            }
            answered = true;
        };
        const xtc_pid_t pid = Spawn(echo, Options().Migratable());
        for (int round = 0; round < Scaled(20000); round++) {
            Send(pid, 1);
            ASSERT_EQ(Receive(), 1);
        }
        Send(pid, 0);
        EXPECT_TRUE(BusyUntil([&] { return answered.load(); }));
    });
}

TEST(Steal, PinnedWorkStaysOnItsLoop) {
    constexpr int kEach = 20;
    constexpr int kTurns = 100;
    std::atomic<int> turns_at_home{0};
    const Body take_turn = [&] {
        Spin(1000);
        turns_at_home += xtc_exec_loop_id() == 1 ? 1 : 0;
    };
    const Body fiber = [&] {
        for (int turn = 0; turn < kTurns; turn++) {
            take_turn();
            EXPECT_OK(xtc_proc_sleep(turn % 10 == 0 ? XTC_US : 0));
        }
    };
    Executor exec(3);
    for (int i = 0; i < kEach; i++) {
        Spawn(exec.loop(1), fiber);
        Async(exec.loop(1), fiber);
        SpawnTask(exec.loop(1), [&, turn = 0](xtc_task_t *) mutable {
            take_turn();
            return ++turn < kTurns ? XTC_TASK_RESCHED : XTC_TASK_DONE;
        });
    }
    exec.Run();
    EXPECT_EQ(turns_at_home, 3 * kEach * kTurns);
}

TEST(Steal, ATaskRunsOnOneLoopAtATimeAndGetsEveryTurn) {
    constexpr int kTurns = Scaled(1000);
    struct Record {
        std::atomic<bool> running{false};
        int turns = 0;
    };
    std::vector<Record> records(600);
    Executor exec(4);
    for (Record &record : records) {
        SpawnStealableTask(exec, [&record](xtc_task_t *self) {
            EXPECT_FALSE(record.running.exchange(true, std::memory_order_relaxed));
            const int turn = ++record.turns;
            int verdict = XTC_TASK_RESCHED;
            if (turn % 3 == 0) {
                const xtc_waker_t waker = WakerOf(self);
                EXPECT_OK(turn % 9 == 0 ? xtc_task_park_on_timer(self, XTC_US)
                                        : xtc_waker_wake(&waker));
                verdict = XTC_TASK_PENDING;
            }
            record.running.store(false, std::memory_order_relaxed);
            return turn < kTurns ? verdict : XTC_TASK_DONE;
        });
    }
    exec.Run();
    for (const Record &record : records) {
        ASSERT_EQ(record.turns, kTurns);
    }
}

TEST(Steal, AMigratableProcessWorksOnAStandaloneLoop) {
    const Body body = [] {
        xtc_loop_t *home = xtc_loop_current();
        Settle();
        EXPECT_OK(xtc_proc_sleep(XTC_US));
        EXPECT_EQ(xtc_loop_current(), home);
    };
    InProcess(body, Options().Migratable());
}

TEST(Steal, AProcessNeverLeavesItsExecutor) {
    constexpr int kRounds = Scaled(2000);
    xtc_pid_t echo = XTC_PID_NONE;
    xtc_pid_t caller = XTC_PID_NONE;
    Executor first(2);
    Executor second(2);
    const auto converse = [](const Executor &home, xtc_pid_t peer) {
        for (int round = 0; round < kRounds; round++) {
            Send(peer, round);
            ASSERT_EQ(Receive(), round);
            ASSERT_EQ(xtc_loop_current(), home.loop(xtc_exec_loop_id()));
        }
    };
    const Body in_first = [&] { converse(first, caller); };
    const Body in_second = [&] { converse(second, echo); };
    echo = Spawn(first.loop(0), in_first, Options().Migratable());
    caller = Spawn(second.loop(0), in_second, Options().Migratable());
    const Thread other([&] { second.Run(); });
    first.Run();
}

} // namespace
} // namespace xtc_test
