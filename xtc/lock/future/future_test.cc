#include <array>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

struct Pair {
    Pair() { EXPECT_OK(xtc_future_new_pair(&promise, &future)); }

    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
};

void ExpectResult(xtc_future_t *future, intptr_t expected_value, int expected_status) {
    intptr_t value = -1;
    EXPECT_EQ(xtc_future_await(future, &value), expected_status);
    EXPECT_EQ(value, expected_value);
}

// Every case gives back all the memory that it took.
class Future : public testing::Test {
    void TearDown() override { EXPECT_EQ(MemoryUsed(), used_before_); }

    int64_t used_before_ = MemoryUsed();
};

TEST_F(Future, CarriesAValueAndAnyStatus) {
    for (int status : {int{XTC_OK}, 7, int{XTC_E_IO}, int{XTC_E_AGAIN}}) {
        Pair pair;
        EXPECT_EQ(xtc_future_ready(pair.future), 0);
        EXPECT_OK(xtc_promise_set(pair.promise, INTPTR_MIN, status));
        EXPECT_EQ(xtc_future_ready(pair.future), 1);
        ExpectResult(pair.future, INTPTR_MIN, status);
    }
}

TEST_F(Future, EitherSideMayBeDropped) {
    Pair broken;
    xtc_promise_drop(broken.promise);
    EXPECT_FAILS(xtc_future_await(broken.future, nullptr), XTC_E_ABORTED);
    Pair unwanted;
    xtc_future_drop(unwanted.future);
    EXPECT_OK(xtc_promise_set(unwanted.promise, 1, XTC_OK));
}

TEST_F(Future, SurvivesATimeout) {
    const Body body = [] {
        Pair pair;
        intptr_t value = -1;
        EXPECT_FAILS(xtc_future_wait(pair.future, &value, 0), XTC_E_AGAIN);
        EXPECT_EQ(value, 0);
        const Stopwatch watch;
        EXPECT_FAILS(xtc_future_wait(pair.future, &value, 2 * XTC_MS), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 2 * XTC_MS);
        EXPECT_OK(xtc_promise_set(pair.promise, 5, XTC_OK));
        EXPECT_OK(xtc_future_wait(pair.future, &value, 0));
        EXPECT_EQ(value, 5);
    };
    body();
    InProcess(body);
}

TEST_F(Future, NoStatusPassesForATimeout) {
    for (int status : {XTC_E_AGAIN, XTC_E_ABORTED}) {
        const int64_t used = MemoryUsed();
        Pair pair;
        intptr_t value = 0;
        EXPECT_OK(xtc_promise_set(pair.promise, 3, status));
        EXPECT_FAILS(xtc_future_wait(pair.future, &value, kHour), XTC_E_ABORTED);
        EXPECT_EQ(Mentions(xtc_last_error(), "status XTC_E_AGAIN"), status == XTC_E_AGAIN);
        EXPECT_EQ(value, 3);
        EXPECT_EQ(MemoryUsed(), used);
    }
}

TEST_F(Future, ParksAFiberUntilAThreadSetsIt) {
    Pair pair;
    InProcess([&] {
        const Child waiter = SpawnMonitored([&] { ExpectResult(pair.future, 42, XTC_OK); });
        Settle();
        xtc_proc_info_t info{};
        EXPECT_OK(xtc_proc_info(waiter.pid, &info));
        EXPECT_EQ(info.park_reason, XTC_PARK_FUTURE);
        const Thread setter([&] { EXPECT_OK(xtc_promise_set(pair.promise, 42, XTC_OK)); });
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
    });
}

TEST_F(Future, ATimerCallbackCannotWaitForOne) {
    Pair pending;
    Pair ready;
    Loop loop;
    SetTimer(loop, 0, [&] {
        EXPECT_FAILS(xtc_future_wait(pending.future, nullptr, 0), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_future_await(pending.future, nullptr), XTC_E_INVAL);
        xtc_promise_drop(pending.promise);
        EXPECT_OK(xtc_promise_set(ready.promise, 1, XTC_OK));
        ExpectResult(ready.future, 1, XTC_OK);
    });
    loop.Run();
}

TEST_F(Future, AKilledWaiterUsesItUp) {
    const Reports quiet;
    for (int variant = 0; variant < 8; variant++) {
        const bool parks_first = (variant & 1) != 0;
        const bool unwinds = (variant & 2) != 0;
        const bool timed = (variant & 4) != 0;
        Pair pair;
        constexpr int kNeverReturned = 1;
        int result = kNeverReturned;
        InProcess([&] {
            const Child waiter = SpawnMonitored([&] {
                EXPECT_OK(xtc_proc_unwind_on_kill(unwinds ? 1 : 0));
                result = timed ? xtc_future_wait(pair.future, nullptr, kHour)
                               : xtc_future_await(pair.future, nullptr);
            });
            if (parks_first) {
                Settle();
            }
            EXPECT_OK(xtc_exit_pid(waiter.pid, 9));
            EXPECT_TRUE(WasKilled(Join(waiter), 9));
        });
        EXPECT_EQ(result, unwinds ? XTC_E_ABORTED : kNeverReturned);
        EXPECT_OK(xtc_promise_set(pair.promise, 1, XTC_OK));
    }
}

TEST_F(Future, AFiberThatNeverHasToWaitYields) {
    bool other_ran = false;
    InProcess([&] {
        Spawn([&] { other_ran = true; });
        for (int i = 0; i < 10000 && !other_ran; i++) {
            Pair pair;
            xtc_promise_drop(pair.promise);
            ExpectResult(pair.future, 0, XTC_E_ABORTED);
        }
        EXPECT_TRUE(other_ran);
    });
}

TEST_F(Future, AKilledProcessDropsOnlyThePromiseThatItDeferred) {
    const Reports quiet;
    Pair deferred;
    Pair plain;
    InProcess([&] {
        const Child owner = SpawnMonitored([&] {
            EXPECT_OK(xtc_defer_push(Call, Keep([&] { xtc_promise_drop(deferred.promise); })));
            Idle();
        });
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        EXPECT_TRUE(WasKilled(Join(owner), 9));
    });
    ExpectResult(deferred.future, 0, XTC_E_ABORTED);
    EXPECT_EQ(xtc_future_ready(plain.future), 0);
    EXPECT_OK(xtc_promise_set(plain.promise, 2, XTC_OK));
    ExpectResult(plain.future, 2, XTC_OK);
}

TEST_F(Future, AllWaitsForEachAndKeepsTheFirstFailure) {
    std::array<Pair, 4> pairs;
    std::array futures{pairs[0].future, pairs[1].future, pairs[2].future, pairs[3].future};
    EXPECT_OK(xtc_promise_set(pairs[3].promise, 10, XTC_OK));
    ASSERT_OK(xtc_future_when_all(futures.data(), 4, futures.data()));
    EXPECT_OK(xtc_promise_set(pairs[2].promise, 11, XTC_E_IO));
    xtc_promise_drop(pairs[0].promise);
    EXPECT_EQ(xtc_future_ready(futures[0]), 0);
    EXPECT_OK(xtc_promise_set(pairs[1].promise, 12, XTC_OK));
    ExpectResult(futures[0], 4, XTC_E_IO);

    ASSERT_OK(xtc_future_when_all(nullptr, 0, futures.data()));
    ExpectResult(futures[0], 0, XTC_OK);
}

TEST_F(Future, AnyTakesTheFirst) {
    for (bool set_before : {false, true}) {
        std::array<Pair, 3> pairs;
        const std::array futures{pairs[0].future, pairs[1].future, pairs[2].future};
        const auto set_two = [&] {
            EXPECT_OK(xtc_promise_set(pairs[2].promise, 22, XTC_E_IO));
            EXPECT_OK(xtc_promise_set(pairs[1].promise, 11, XTC_OK));
        };
        xtc_future_t *any = nullptr;
        if (set_before) {
            set_two();
        }
        ASSERT_OK(xtc_future_when_any(futures.data(), 3, &any));
        if (set_before) {
            ExpectResult(any, 11, XTC_OK);
        } else {
            set_two();
            ExpectResult(any, 22, XTC_E_IO);
        }
        xtc_promise_drop(pairs[0].promise);
    }
}

TEST_F(Future, ALongChainNeedsNoStack) {
    InProcess([] {
        Pair pair;
        for (int i = 0; i < Scaled(200000); i++) {
            const auto combine = i % 2 == 0 ? xtc_future_when_all : xtc_future_when_any;
            ASSERT_OK(combine(&pair.future, 1, &pair.future));
        }
        EXPECT_OK(xtc_promise_set(pair.promise, 0, XTC_E_IO));
        ExpectResult(pair.future, 1, XTC_E_IO);
    });
}

TEST_F(Future, RefusalsLeaveTheHandlesUsable) {
    Pair pair;
    xtc_promise_t *promise = nullptr;
    xtc_future_t *out = nullptr;
    const std::array<xtc_future_t *, 2> twice{pair.future, pair.future};
    const std::array<xtc_future_t *, 2> with_null{pair.future, nullptr};
    EXPECT_FAILS(xtc_future_new_pair(nullptr, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_new_pair(&promise, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_promise_set(nullptr, 0, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_await(nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_wait(nullptr, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_ready(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_all(twice.data(), 2, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_any(with_null.data(), 2, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_all(twice.data(), -1, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_any(twice.data(), 0, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_any(nullptr, 1, &out), XTC_E_INVAL);
    EXPECT_FAILS(xtc_future_when_all(twice.data(), 1, nullptr), XTC_E_INVAL);
    xtc_promise_drop(nullptr);
    xtc_future_drop(nullptr);

    EXPECT_OK(xtc_mem_set_cap(1));
    EXPECT_FAILS(xtc_future_new_pair(&promise, &out), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_future_when_any(twice.data(), 1, &out), XTC_E_NOMEM);
    EXPECT_OK(xtc_mem_set_cap(0));

    ASSERT_OK(xtc_future_when_any(twice.data(), 1, &out));
    EXPECT_OK(xtc_promise_set(pair.promise, 8, XTC_OK));
    ExpectResult(out, 8, XTC_OK);
}

// Two loops set the promises while a third combines, waits with short timeouts, and may be killed.
void RaceOnce(Executor &exec, Random &random) {
    std::array<Pair, 2> pairs;
    std::array<Child, 2> setters;
    const bool all = random.OneIn(2);
    const int64_t timeout_ns = 1 + random.Below(20000);
    const Child waiter = SpawnMonitored(exec.loop(1), [&] {
        std::array futures{pairs[0].future, pairs[1].future};
        intptr_t value = 0;
        int result =
            (all ? xtc_future_when_all : xtc_future_when_any)(futures.data(), 2, futures.data());
        EXPECT_EQ(result, XTC_OK);
        do {
            result = xtc_future_wait(futures[0], &value, timeout_ns);
        } while (result == XTC_E_AGAIN);
        EXPECT_EQ(result, XTC_OK);
        EXPECT_EQ(value, all ? 2 : 77);
    });
    for (size_t i = 0; i < 2; i++) {
        setters[i] =
            SpawnMonitored(exec.loop(2 * static_cast<int>(i)), [&, i, delay = random.Below(3000)] {
                Spin(delay);
                EXPECT_OK(xtc_promise_set(pairs[i].promise, 77, XTC_OK));
            });
    }
    if (random.OneIn(2)) {
        Spin(random.Below(3000));
        (void)xtc_exit_pid(waiter.pid, 0);
    }
    for (const Child &child : {waiter, setters[0], setters[1]}) {
        EXPECT_NE(Join(child).kind, -1);
    }
}

TEST_F(Future, SetsRaceWithCombiningTimeoutsAndKills) {
    for (uint64_t seed : Seeds(3)) {
        SCOPED_TRACE(seed);
        Random random(seed);
        Executor exec(3);
        InProcess(exec, [&] {
            for (int round = 0; round < 100; round++) {
                RaceOnce(exec, random);
            }
        });
    }
}

TEST(Promise, ASecondUseIsRefused) {
    const Reports reports;
    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
    intptr_t value = 0;
    ASSERT_OK(xtc_future_new_pair(&promise, &future));
    EXPECT_OK(xtc_promise_set(promise, 111, XTC_OK));
    xtc_promise_drop(promise);
    EXPECT_EQ(reports.Lines("twice").size(), 1U);
    EXPECT_OK(xtc_future_await(future, &value));
    EXPECT_EQ(value, 111);
}

TEST(PromiseOwner, ItsEndFailsTheFutureUnlessTheResultCameFirst) {
    const int64_t before = MemoryUsed();
    InProcess([] {
        for (const int ending : {0, 1, 2}) {
            xtc_promise_t *promise = nullptr;
            xtc_future_t *future = nullptr;
            ASSERT_OK(xtc_future_new_pair(&promise, &future));
            const xtc_pid_t pid = Spawn([=] {
                EXPECT_OK(xtc_promise_set_owner(promise, xtc_self()));
                if (ending == 1) {
                    Idle();
                } else if (ending == 2) {
                    AtExit([=] { EXPECT_OK(xtc_promise_set(promise, 0, 5)); });
                }
            });
            EXPECT_OK(ending == 1 ? xtc_exit_pid(pid, 9) : XTC_OK);
            EXPECT_EQ(xtc_future_wait(future, nullptr, kPatience), ending == 2 ? 5 : XTC_E_ABORTED);
        }
    });
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(PromiseOwner, CanBeChangedUntilItHasEnded) {
    InProcess([] {
        xtc_promise_t *promise = nullptr;
        xtc_future_t *future = nullptr;
        const Child first = SpawnMonitored(Idle);
        const Child second = SpawnMonitored(Idle);
        ASSERT_OK(xtc_future_new_pair(&promise, &future));
        EXPECT_OK(xtc_promise_set_owner(promise, first.pid));
        EXPECT_OK(xtc_promise_set_owner(promise, XTC_PID_NONE));
        EXPECT_OK(xtc_exit_pid(first.pid, 9));
        Join(first);
        EXPECT_FAILS(xtc_promise_set_owner(promise, first.pid), XTC_E_INVAL);
        EXPECT_EQ(xtc_future_ready(future), 0);
        EXPECT_OK(xtc_promise_set_owner(promise, second.pid));
        EXPECT_OK(xtc_exit_pid(second.pid, 9));
        Join(second);
        EXPECT_FAILS(xtc_promise_set(promise, 1, XTC_OK), XTC_E_ABORTED);
        EXPECT_FAILS(xtc_promise_set_owner(promise, xtc_self()), XTC_E_ABORTED);
        EXPECT_FAILS(xtc_future_await(future, nullptr), XTC_E_ABORTED);
    });
}

} // namespace
} // namespace xtc_test
