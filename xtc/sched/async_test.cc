// Fibers: results, yields, stack sizes and deferred hooks.
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr size_t kKiB = 1024;

TEST(Async, RefusesNull) {
    Loop loop;
    EXPECT_FAILS(xtc_async(nullptr, ReturnArgument, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_async(loop, nullptr, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_await(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_detach(nullptr), XTC_E_INVAL);
}

TEST(Async, AFiberIsNotAProcess) {
    Loop loop;
    xtc_task_t *fiber = Async(loop, [] {
        void *msg = nullptr;
        EXPECT_EQ(xtc_self(), XTC_PID_NONE);
        EXPECT_FAILS(xtc_recv(&msg, nullptr, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exit_self(1), XTC_E_INVAL);
    });
    loop.Run();
    EXPECT_OK(xtc_await(fiber, nullptr));
}

TEST(Await, GivesTheResultOnceWhetherOrNotItHadToWait) {
    InProcess([] {
        for (const bool already_ended : {false, true}) {
            xtc_task_t *fiber = nullptr;
            intptr_t result = 0;
            ASSERT_OK(xtc_async(xtc_loop_current(), ReturnArgument, &result, &fiber));
            if (already_ended) {
                Settle();
            }
            EXPECT_OK(xtc_await(fiber, &result));
            EXPECT_EQ(result, reinterpret_cast<intptr_t>(&result));
            EXPECT_FAILS(xtc_await(fiber, &result), XTC_E_INVAL);
            EXPECT_FAILS(xtc_task_detach(fiber), XTC_E_INVAL);
        }
    });
}

TEST(Await, WorksFromAPlainThreadAndFromAnotherLoop) {
    Executor exec(2);
    const Body await_many = [&] {
        std::vector<char> arguments(Scaled(3000));
        for (char &argument : arguments) {
            xtc_task_t *fiber = nullptr;
            intptr_t result = 0;
            ASSERT_OK(xtc_async(exec.loop(1), ReturnArgument, &argument, &fiber));
            ASSERT_OK(xtc_await(fiber, &result));
            ASSERT_EQ(result, reinterpret_cast<intptr_t>(&argument));
        }
    };
    InProcess(exec, [&] {
        const Thread plain(await_many);
        await_many();
    });
}

TEST(Await, RefusesTheCallersOwnToken) {
    xtc_task_t *fiber = nullptr;
    Loop loop;
    fiber = Async(loop, [&] { EXPECT_FAILS(xtc_await(fiber, nullptr), XTC_E_DEADLK); });
    loop.Run();
    EXPECT_OK(xtc_await(fiber, nullptr));
}

TEST(Await, RefusesAStacklessTask) {
    Loop loop;
    xtc_task_t *task = nullptr;
    ASSERT_OK(xtc_task_spawn(loop, FinishTask, nullptr, &task));
    EXPECT_FAILS(xtc_await(task, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_task_detach(task), XTC_E_INVAL);
}

TEST(Await, AdmitsOneWaiterAndAnotherOnceThatIsKilled) {
    InProcess([] {
        bool may_end = false;
        xtc_task_t *fiber = Async(xtc_loop_current(), [&] { Eventually([&] { return may_end; }); });
        const Child first = SpawnMonitored([&] { xtc_await(fiber, nullptr); });
        Settle();
        EXPECT_FAILS(xtc_await(fiber, nullptr), XTC_E_INVAL);
        EXPECT_OK(xtc_exit_pid(first.pid, 3));
        EXPECT_TRUE(WasKilled(Join(first), 3));
        may_end = true;
        EXPECT_OK(xtc_await(fiber, nullptr));
    });
}

TEST(Await, IsAbortedWhenTheFibersLoopIsFinished) {
    for (const bool started : {false, true}) {
        const int64_t before = MemoryUsed();
        int result = XTC_OK;
        Loop finishing;
        Loop waiting;
        xtc_task_t *fiber = Async(finishing, [] { xtc_proc_sleep(kHour); });
        Spawn(waiting, [&] { result = xtc_await(fiber, nullptr); });
        if (started) {
            finishing.RunReady();
        }
        waiting.RunReady();
        finishing.Finish();
        waiting.Run();
        waiting.Finish();
        EXPECT_EQ(result, XTC_E_ABORTED);
        EXPECT_EQ(MemoryUsed(), before);
    }
}

TEST(Async, AResultIsKeptOnlyUntilItsLoopIsFinished) {
    const int64_t before = MemoryUsed();
    Loop loop;
    xtc_task_t *fiber = Async(loop, [] {});
    loop.Run();
    loop.Finish();
    EXPECT_FAILS(xtc_await(fiber, nullptr), XTC_E_INVAL);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Detach, LetsTheFiberRunOnAndFreesIt) {
    int ran = 0;
    Loop loop;
    const int64_t before = MemoryUsed();
    xtc_task_t *early = Async(loop, [&] { ran++; });
    xtc_task_t *late = Async(loop, [&] { ran++; });
    EXPECT_OK(xtc_async(loop, ReturnArgument, nullptr, nullptr));
    EXPECT_OK(xtc_task_detach(early));
    EXPECT_FAILS(xtc_await(early, nullptr), XTC_E_INVAL);
    loop.Run();
    EXPECT_OK(xtc_task_detach(late));
    EXPECT_FAILS(xtc_task_detach(late), XTC_E_INVAL);
    EXPECT_EQ(ran, 2);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Yield, GivesEveryOtherReadyFiberATurn) {
    const Body sleep_zero = [] { EXPECT_OK(xtc_proc_sleep(0)); };
    for (const Body &yield : {Body(xtc_yield), sleep_zero}) {
        std::string order;
        Loop loop;
        for (const char letter : {'a', 'b', 'c'}) {
            Async(loop, [&, letter] {
                for (int turn = 0; turn < 3; turn++) {
                    order += letter;
                    yield();
                }
            });
        }
        yield();
        EXPECT_EQ(order, "");
        loop.Run();
        EXPECT_EQ(order, "abcabcabc");
    }
}

class StackSize : public testing::Test {
  protected:
    void TearDown() override { EXPECT_OK(xtc_set_stack_size(0)); }
};

TEST_F(StackSize, Is256KiBAtFirstAndAfterZero) {
    EXPECT_EQ(xtc_stack_size(), 256 * kKiB);
    EXPECT_OK(xtc_set_stack_size(XTC_STACK_MAX));
    EXPECT_EQ(xtc_stack_size(), XTC_STACK_MAX);
    EXPECT_OK(xtc_set_stack_size(0));
    EXPECT_EQ(xtc_stack_size(), 256 * kKiB);
}

TEST_F(StackSize, IsRoundedUpToAPowerOfTwo) {
    EXPECT_OK(xtc_set_stack_size(XTC_STACK_MIN));
    EXPECT_EQ(xtc_stack_size(), XTC_STACK_MIN);
    EXPECT_OK(xtc_set_stack_size(64 * kKiB + 1));
    EXPECT_EQ(xtc_stack_size(), 128 * kKiB);
}

TEST_F(StackSize, OutOfRangeIsRefusedWithTheLimit) {
    EXPECT_FAILS(xtc_set_stack_size(XTC_STACK_MIN - 1), XTC_E_RANGE);
    EXPECT_TRUE(Mentions(xtc_last_error(), "16 KiB"));
    EXPECT_FAILS(xtc_set_stack_size(XTC_STACK_MAX + 1), XTC_E_RANGE);
    EXPECT_TRUE(Mentions(xtc_last_error(), "1 GiB"));
    EXPECT_FAILS(xtc_set_stack_size(SIZE_MAX), XTC_E_RANGE);
    EXPECT_EQ(xtc_stack_size(), 256 * kKiB);
}

TEST_F(StackSize, IsFixedAtTheSpawnAndNearlyAllUsable) {
    // The library's share, and the frames of the test itself.
    constexpr size_t kOverhead = 2 * kKiB + (kSanitized ? 8 : 1) * kKiB;
    size_t used = 0;
    size_t expected = 0;
    Loop loop;
    for (const size_t size : {1024 * kKiB, 64 * kKiB, XTC_STACK_MIN}) {
        EXPECT_OK(xtc_set_stack_size(size));
        // Many at once, since stacks need not all start at the same offset.
        for (int i = 0; i < 40; i++) {
            Async(loop, [&used, size] {
                used += UseStack(size - kOverhead);
                xtc_yield();
            });
            expected += size - kOverhead;
        }
    }
    loop.Run();
    EXPECT_EQ(used, expected);
}

TEST_F(StackSize, OnlyTouchedPagesTakeMemory) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer keeps shadow memory for the whole stack";
    }
    constexpr size_t kSize = 64 * kKiB * kKiB;
    EXPECT_OK(xtc_set_stack_size(kSize));
    const int64_t before = ResidentBytes();
    Loop loop;
    for (int i = 0; i < 32; i++) {
        Spawn(loop, Idle);
    }
    loop.RunReady();
    EXPECT_LT(ResidentBytes() - before, static_cast<int64_t>(kSize / 4));
}

void Defer(std::string &log, char letter) {
    EXPECT_OK(xtc_defer_push(Call, Keep([&log, letter] { log += letter; })));
}

TEST(Defer, IsForFibersOnly) {
    EXPECT_FAILS(xtc_defer_push(DoNothing, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_defer_pop(0), XTC_E_INVAL);
    InProcess([] { EXPECT_FAILS(xtc_defer_push(nullptr, nullptr), XTC_E_INVAL); });
}

TEST(Defer, PopRemovesTheLatestAndTheRestRunAtTheEnd) {
    std::string log;
    Loop loop;
    Async(loop, [&] {
        EXPECT_FAILS(xtc_defer_pop(1), XTC_E_INVAL);
        for (const char letter : {'a', 'b', 'c', 'd'}) {
            Defer(log, letter);
        }
        EXPECT_OK(xtc_defer_pop(0));
        EXPECT_OK(xtc_defer_pop(1));
        log += '.';
    });
    loop.Run();
    EXPECT_EQ(log, "c.ba");
}

TEST(Defer, SharesOneOrderWithExitHooksButNeverPopsThem) {
    std::string log;
    InProcess([&] {
        Defer(log, 'a');
        AtExit([&] { log += 'B'; });
        Defer(log, 'c');
        Defer(log, 'd');
        AtExit([&] { log += 'E'; });
        EXPECT_OK(xtc_defer_pop(0));
    });
    EXPECT_EQ(log, "EcBa");
    InProcess([] { EXPECT_FAILS(xtc_defer_pop(0), XTC_E_INVAL); });
}

} // namespace
} // namespace xtc_test
