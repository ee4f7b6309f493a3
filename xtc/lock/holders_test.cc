// The locks that belong to their holder, and the condition variable.
#include <array>
#include <atomic>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

enum Kind : uint8_t { kMutex, kRwlock, kLwlock };
enum Mode : uint8_t { kExclusive, kShared };

// One lock of the kind under test. A mutex is exclusive in both modes.
class AnyLock : public testing::TestWithParam<Kind> {
  protected:
    void SetUp() override {
        ASSERT_OK(xtc_amutex_create(&mutex));
        ASSERT_OK(xtc_arwlock_create(&rwlock));
        ASSERT_OK(xtc_lwlock_init(&lwlock, 4711));
    }

    void TearDown() override {
        EXPECT_EQ(Holders(), 0);
        xtc_amutex_destroy(mutex);
        xtc_arwlock_destroy(rwlock);
        xtc_lwlock_destroy(&lwlock);
    }

    // An lwlock waits for ever unless the timeout is 0.
    int Take(Mode mode = kExclusive, int64_t timeout_ns = XTC_FOREVER) {
        if (GetParam() == kMutex) {
            return timeout_ns == 0 ? xtc_amutex_try_lock(mutex)
                                   : xtc_amutex_lock(mutex, timeout_ns);
        }
        if (GetParam() == kRwlock) {
            return (mode == kShared ? xtc_arwlock_rdlock : xtc_arwlock_wrlock)(rwlock, timeout_ns);
        }
        return (timeout_ns == 0 ? xtc_lwlock_acquire_cond : xtc_lwlock_acquire)(
            &lwlock, mode == kShared ? XTC_LW_SHARED : XTC_LW_EXCLUSIVE);
    }

    int TakeToRepair(int64_t timeout_ns = XTC_FOREVER) {
        if (GetParam() == kLwlock) {
            return xtc_lwlock_lock_to_repair(&lwlock, timeout_ns);
        }
        return GetParam() == kMutex ? xtc_amutex_lock_to_repair(mutex, timeout_ns)
                                    : xtc_arwlock_lock_to_repair(rwlock, timeout_ns);
    }

    void Release() {
        if (GetParam() == kLwlock) {
            xtc_lwlock_release(&lwlock);
        } else {
            EXPECT_OK(GetParam() == kMutex ? xtc_amutex_unlock(mutex) : xtc_arwlock_unlock(rwlock));
        }
    }

    int OwnerDied() {
        if (GetParam() == kLwlock) {
            return xtc_lwlock_owner_died(&lwlock);
        }
        return GetParam() == kMutex ? xtc_amutex_owner_died(mutex) : xtc_arwlock_owner_died(rwlock);
    }

    int MarkRepaired() {
        if (GetParam() == kLwlock) {
            return xtc_lwlock_mark_repaired(&lwlock);
        }
        return GetParam() == kMutex ? xtc_amutex_mark_repaired(mutex)
                                    : xtc_arwlock_mark_repaired(rwlock);
    }

    int Holders(xtc_lock_holder_t *out = nullptr, int cap = 0) {
        if (GetParam() == kLwlock) {
            return xtc_lwlock_holders(&lwlock, out, cap);
        }
        return GetParam() == kMutex ? xtc_amutex_holders(mutex, out, cap)
                                    : xtc_arwlock_holders(rwlock, out, cap);
    }

    // A process that takes the lock, or queues for it, and releases it once it has mail.
    Child Holder(Mode mode) {
        const Child child = SpawnMonitored([this, mode] {
            EXPECT_OK(Take(mode));
            (void)Receive();
            Release();
        });
        Settle();
        return child;
    }

    static void Finish(const Child &holder) {
        Send(holder.pid, 0);
        EXPECT_TRUE(EndedCleanly(Join(holder)));
    }

    void Contend(uint64_t seed, int rounds);

    Reports reports;
    xtc_amutex_t *mutex = nullptr;
    xtc_arwlock_t *rwlock = nullptr;
    xtc_lwlock_t lwlock{};
    uint64_t protected_count = 0;
};

class SharedLock : public AnyLock {};

INSTANTIATE_TEST_SUITE_P(, AnyLock, testing::Values(kMutex, kRwlock, kLwlock));
INSTANTIATE_TEST_SUITE_P(, SharedLock, testing::Values(kRwlock, kLwlock));

TEST_P(AnyLock, NamesItsHolderAndRefusesItASecondHold) {
    const auto check = [&](bool has_task) {
        xtc_lock_holder_t holder{};
        EXPECT_OK(Take());
        EXPECT_EQ(Holders(&holder, 1), 1);
        EXPECT_EQ(holder.pid, xtc_self());
        EXPECT_EQ(holder.task != nullptr, has_task);
        EXPECT_EQ(holder.exclusive, 1);
        EXPECT_EQ(Take(kExclusive), XTC_E_DEADLK);
        EXPECT_EQ(Take(kShared), XTC_E_DEADLK);
        Thread([&] { EXPECT_EQ(Take(kShared, 0), XTC_E_AGAIN); }).Join();
        Release();
    };
    check(false);
    InProcess([&] { check(true); });
    Loop loop;
    Async(loop, [&] { check(true); });
    SpawnTask(loop, [&](xtc_task_t *) {
        check(true);
        return XTC_TASK_DONE;
    });
    loop.Run();
}

TEST_P(AnyLock, OnlyItsHolderReleasesIt) {
    InProcess([&] {
        const Child holder = Holder(kExclusive);
        if (GetParam() == kMutex) {
            EXPECT_FAILS(xtc_amutex_unlock(mutex), XTC_E_INVAL);
        } else if (GetParam() == kRwlock) {
            EXPECT_FAILS(xtc_arwlock_unlock(rwlock), XTC_E_INVAL);
        } else {
            xtc_lwlock_release(&lwlock);
            EXPECT_EQ(reports.Lines("4711").size(), 1U);
        }
        EXPECT_EQ(Take(kExclusive, 0), XTC_E_AGAIN);
        Finish(holder);
    });
}

TEST_P(AnyLock, FollowsAFiberAcrossThreads) {
    Executor exec(2);
    InProcess(
        exec,
        [&] {
            EXPECT_OK(Take());
            Migrate();
            EXPECT_EQ(Take(), XTC_E_DEADLK);
            Release();
        },
        Options().Migratable());
    EXPECT_EQ(OwnerDied(), 0);
}

TEST_P(AnyLock, IsReleasedAfterTheHooksOfAKilledHolder) {
    int holders_in_hook = 0;
    InProcess([&] {
        const Child holder = SpawnMonitored(
            [&] {
                AtExit([&] { holders_in_hook = Holders(); });
                EXPECT_OK(Take());
                Idle();
            },
            Options().Name("careless"));
        Settle();
        EXPECT_EQ(OwnerDied(), 0);
        EXPECT_OK(xtc_exit_pid(holder.pid, 0));
        EXPECT_OK(TakeToRepair());
        EXPECT_EQ(OwnerDied(), 1);
        EXPECT_OK(MarkRepaired());
        Release();
    });
    EXPECT_EQ(holders_in_hook, 1);
    EXPECT_EQ(OwnerDied(), 0);
    EXPECT_EQ(reports.Lines("careless").size(), 1U);
}

TEST_P(AnyLock, PoisonFailsEveryWaiterButARepairer) {
    InProcess([&] {
        const Child holder = Holder(kExclusive);
        const auto refused = [&](Mode mode) {
            return SpawnMonitored([this, mode] { EXPECT_EQ(Take(mode), XTC_E_POISONED); });
        };
        const std::array waiters{refused(kExclusive), refused(kShared), SpawnMonitored([&] {
                                     EXPECT_OK(TakeToRepair());
                                     (void)Receive();
                                     EXPECT_OK(MarkRepaired());
                                     Release();
                                 }),
                                 refused(kExclusive)};
        Settle();
        EXPECT_OK(xtc_exit_pid(holder.pid, 0));
        for (size_t i : {0U, 1U, 3U}) {
            EXPECT_TRUE(EndedCleanly(Join(waiters[i])));
        }
        EXPECT_EQ(Take(), XTC_E_POISONED);
        EXPECT_EQ(TakeToRepair(0), XTC_E_AGAIN);
        Finish(waiters[2]);
        EXPECT_OK(Take());
        Release();
    });
    EXPECT_EQ(reports.Lines("poisoned").size(), 1U);
}

TEST_P(AnyLock, PoisonFailsAWaiterThatWasAboutToRetry) {
    Loop slow;
    int result = XTC_OK;
    EXPECT_OK(Take());
    Spawn(slow, [&] { result = Take(); });
    slow.RunReady();
    Release();
    Thread([&] { EXPECT_OK(Take()); }).Join();
    slow.Run();
    EXPECT_EQ(result, XTC_E_POISONED);
}

TEST_P(AnyLock, AWaiterThatIsKilledAsItsTurnComesDoesNotPoisonIt) {
    InProcess([&] {
        EXPECT_OK(Take());
        const Child waiter = Holder(kExclusive);
        Release();
        EXPECT_OK(xtc_exit_pid(waiter.pid, 9));
        EXPECT_TRUE(WasKilled(Join(waiter), 9));
    });
    EXPECT_EQ(OwnerDied(), 0);
}

TEST_P(AnyLock, PoisonLastsUntilAHolderRepairs) {
    InProcess([&] { EXPECT_OK(Take()); });
    EXPECT_EQ(MarkRepaired(), XTC_E_INVAL);
    EXPECT_OK(TakeToRepair());
    Release();
    for (Mode mode : {kExclusive, kShared}) {
        EXPECT_EQ(Take(mode), XTC_E_POISONED);
        EXPECT_EQ(Take(mode, 0), XTC_E_POISONED);
    }
    EXPECT_EQ(Holders(), 0);
    EXPECT_OK(TakeToRepair());
    EXPECT_EQ(TakeToRepair(), XTC_E_DEADLK);
    if (GetParam() == kMutex) {
        xtc_acond_t *cond = nullptr;
        ASSERT_OK(xtc_acond_create(&cond));
        EXPECT_FAILS(xtc_acond_wait(cond, mutex, XTC_US), XTC_E_AGAIN);
        xtc_acond_destroy(cond);
    }
    EXPECT_EQ(OwnerDied(), 1);
    EXPECT_OK(MarkRepaired());
    EXPECT_EQ(OwnerDied(), 0);
    Release();
}

TEST_P(AnyLock, AnExitHookMayReleaseIt) {
    InProcess([&] {
        EXPECT_OK(Take());
        AtExit([&] { Release(); });
    });
    EXPECT_EQ(OwnerDied(), 0);
    EXPECT_EQ(reports.Lines().size(), 0U);
}

TEST_P(AnyLock, IsReleasedWhateverKindOfHolderEnds) {
    const Body take = [&] { EXPECT_OK(Take()); };
    size_t n_ended = 0;
    const auto recover = [&] {
        SCOPED_TRACE(n_ended);
        EXPECT_EQ(reports.Lines().size(), ++n_ended);
        EXPECT_OK(TakeToRepair(0));
        EXPECT_EQ(OwnerDied(), 1);
        EXPECT_OK(MarkRepaired());
        Release();
    };
    Thread(take).Join();
    recover();
    InProcess(take);
    recover();
    Loop loop;
    Async(loop, take);
    loop.Run();
    recover();
    SpawnTask(loop, [&](xtc_task_t *) {
        take();
        return XTC_TASK_DONE;
    });
    loop.Run();
    recover();
}

TEST_P(AnyLock, AWaiterIsPassedFourTimesAtMost) {
    InProcess([&] {
        EXPECT_OK(Take());
        const Child waiter = Holder(kExclusive);
        int n_passes = 0;
        for (Release(); n_passes < 100 && Take(kExclusive, 0) == XTC_OK; Release()) {
            n_passes++;
            Settle();
        }
        EXPECT_LE(n_passes, 4);
        Finish(waiter);
    });
}

TEST_P(SharedLock, AReaderQueuesBehindAWriterUnlessItReadsAlready) {
    InProcess([&] {
        EXPECT_OK(Take(kShared));
        const Child reader = Holder(kShared);
        const Child writer = Holder(kExclusive);
        const Child late = Holder(kShared);
        std::array<xtc_lock_holder_t, 2> holders{};
        EXPECT_EQ(Holders(holders.data(), 1), 2);
        EXPECT_TRUE(holders[0].pid == xtc_self() || holders[0].pid == reader.pid);
        EXPECT_EQ(holders[0].exclusive, 0);
        EXPECT_EQ(holders[1].pid, XTC_PID_NONE);
        EXPECT_EQ(Take(kExclusive), XTC_E_DEADLK);
        EXPECT_OK(Take(kShared, 0));
        Finish(reader);
        Release();
        Settle();
        EXPECT_EQ(Holders(holders.data(), 2), 1);
        EXPECT_EQ(holders[0].pid, xtc_self());
        Release();
        EXPECT_EQ(Take(kShared, 0), XTC_E_AGAIN);
        Finish(writer);
        Finish(late);
    });
}

TEST_P(SharedLock, ReadersBehindAKilledWriterJoinThoseInside) {
    InProcess([&] {
        EXPECT_OK(Take(kShared));
        const Child writer = Holder(kExclusive);
        const std::array readers{Holder(kShared), Holder(kShared)};
        EXPECT_OK(xtc_exit_pid(writer.pid, 0));
        Settle();
        EXPECT_EQ(Holders(), 3);
        Finish(readers[0]);
        Finish(readers[1]);
        Release();
    });
}

TEST_P(SharedLock, AReaderNeitherPoisonsNorRepairs) {
    InProcess([&] {
        EXPECT_OK(Take(kShared));
        EXPECT_OK(Take(kShared));
    });
    EXPECT_EQ(Holders(), 0);
    EXPECT_EQ(OwnerDied(), 0);
    EXPECT_OK(Take(kShared, 0));
    EXPECT_EQ(MarkRepaired(), XTC_E_INVAL);
    Release();
}

// `protected_count` is not atomic, so that TSan checks the lock's ordering too.
void AnyLock::Contend(uint64_t seed, int rounds) {
    constexpr std::array<int64_t, 4> kTimeouts{0, 300, 30 * XTC_US, XTC_FOREVER};
    Random random(seed);
    for (int round = 0; round < rounds; round++) {
        const Mode mode = random.OneIn(2) ? kShared : kExclusive;
        int result = Take(mode, kTimeouts[static_cast<size_t>(random.Below(4))]);
        if (result == XTC_E_POISONED && (result = TakeToRepair()) == XTC_OK) {
            EXPECT_OK(MarkRepaired());
        }
        if (result != XTC_OK) {
            EXPECT_EQ(result, XTC_E_AGAIN);
            xtc_yield();
            continue;
        }
        const uint64_t seen = mode == kExclusive ? ++protected_count : protected_count;
        if (random.OneIn(3)) {
            EXPECT_OK(xtc_proc_sleep(random.OneIn(8) ? XTC_US : 0));
        }
        EXPECT_EQ(protected_count, seen);
        Release();
    }
}

TEST_P(AnyLock, ExcludesUnderTimeoutsKillsAndMigration) {
    for (uint64_t seed : Seeds(4)) {
        SCOPED_TRACE(seed);
        Random random(seed);
        Executor exec(3);
        const Thread first([&] { Contend(seed + 100, 500); });
        const Thread second([&] { Contend(seed + 200, 500); });
        InProcess(exec, [&] {
            std::array<Child, 8> workers;
            const auto start = [&](uint64_t index) {
                return SpawnMonitored(
                    exec.loop(random.Below(3)), [&, index] { Contend((seed * 1000) + index, 300); },
                    Options().Migratable(random.OneIn(2)));
            };
            for (size_t i = 0; i < 60; i++) {
                Child &worker = workers[i % workers.size()];
                if (i >= workers.size()) {
                    EXPECT_OK(xtc_proc_sleep(random.Below(100) * XTC_US));
                    (void)xtc_exit_pid(worker.pid, 0);
                    EXPECT_NE(Join(worker).kind, -1);
                }
                worker = start(i);
            }
            for (const Child &worker : workers) {
                EXPECT_TRUE(EndedCleanly(Join(worker)));
            }
        });
    }
    EXPECT_GT(protected_count, 0U);
}

TEST(Mutex, DestroyedUnderAnotherHolderIsFreedAtItsUnlock) {
    const Reports reports;
    const int64_t used = MemoryUsed();
    InProcess([] {
        xtc_amutex_t *mutex = nullptr;
        ASSERT_OK(xtc_amutex_create(&mutex));
        EXPECT_OK(xtc_amutex_try_lock(mutex));
        EXPECT_FAILS(xtc_amutex_try_lock(mutex), XTC_E_AGAIN);
        Thread([&] { xtc_amutex_destroy(mutex); }).Join();
        EXPECT_OK(xtc_amutex_unlock(mutex));
    });
    EXPECT_EQ(reports.Lines().size(), 1U);
    EXPECT_EQ(MemoryUsed(), used);
}

TEST(Lwlock, KnowsTheCallersModeAndOutlivesADestroyByAnother) {
    const Reports reports;
    xtc_lwlock_t lock;
    ASSERT_OK(xtc_lwlock_init(&lock, 4711));
    for (xtc_lwlock_mode_t mode : {XTC_LW_EXCLUSIVE, XTC_LW_SHARED}) {
        EXPECT_OK(xtc_lwlock_acquire(&lock, mode));
        Thread([&] {
            EXPECT_EQ(xtc_lwlock_held_by_me(&lock), 0);
            EXPECT_EQ(xtc_lwlock_held_by_me_in_mode(&lock, mode), 0);
            xtc_lwlock_destroy(&lock);
        }).Join();
        EXPECT_EQ(xtc_lwlock_held_by_me_in_mode(&lock, XTC_LW_SHARED), mode == XTC_LW_SHARED);
        EXPECT_EQ(xtc_lwlock_held_by_me_in_mode(&lock, XTC_LW_EXCLUSIVE), mode != XTC_LW_SHARED);
        xtc_lwlock_release(&lock);
        EXPECT_EQ(xtc_lwlock_held_by_me(&lock), 0);
    }
    EXPECT_OK(xtc_lwlock_acquire(&lock, XTC_LW_EXCLUSIVE));
    xtc_lwlock_destroy(&lock);
    EXPECT_EQ(reports.Lines("4711").size(), 2U);
}

TEST(Lwlock, ACopyIsRefused) {
    std::array<xtc_lwlock_t, 2> locks{};
    ASSERT_OK(xtc_lwlock_init(locks.data(), 0));
    locks[1] = locks[0];
    EXPECT_FAILS(xtc_lwlock_acquire(&locks[1], XTC_LW_EXCLUSIVE), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lwlock_lock_to_repair(&locks[1], 0), XTC_E_INVAL);
    xtc_lwlock_destroy(locks.data());
}

TEST(Lwlock, OneCallerHoldsManyUntilMemoryRunsOut) {
    std::vector<xtc_lwlock_t> locks(2000);
    const auto take = [&](size_t i) { return xtc_lwlock_acquire_cond(&locks[i], XTC_LW_SHARED); };
    for (xtc_lwlock_t &lock : locks) {
        ASSERT_OK(xtc_lwlock_init(&lock, 0));
    }
    InProcess([&] {
        size_t n_held = 0;
        int result = XTC_OK;
        EXPECT_OK(xtc_mem_set_cap(1));
        while (n_held < locks.size() && (result = take(n_held)) == XTC_OK) {
            n_held++;
        }
        EXPECT_OK(xtc_mem_set_cap(0));
        EXPECT_EQ(result, XTC_E_NOMEM);
        while (n_held < locks.size()) {
            EXPECT_OK(take(n_held++));
        }
        for (xtc_lwlock_t &lock : locks) {
            EXPECT_EQ(xtc_lwlock_held_by_me(&lock), 1);
            xtc_lwlock_release(&lock);
            EXPECT_EQ(xtc_lwlock_holders(&lock, nullptr, 0), 0);
            xtc_lwlock_destroy(&lock);
        }
    });
}

TEST(Condition, WakesTheOldestOrAllAndStoresNothing) {
    xtc_amutex_t *mutex = nullptr;
    xtc_acond_t *cond = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    ASSERT_OK(xtc_acond_create(&cond));
    EXPECT_FAILS(xtc_acond_wait(cond, mutex, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_acond_wait(cond, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_acond_wait(nullptr, mutex, 0), XTC_E_INVAL);
    std::string woken;
    const auto start = [&](char name, int expected) {
        Spawn([&, name, expected] {
            EXPECT_OK(xtc_amutex_lock(mutex, XTC_FOREVER));
            EXPECT_EQ(xtc_acond_wait(cond, mutex, XTC_FOREVER), expected);
            woken += name;
            EXPECT_OK(xtc_amutex_unlock(mutex));
        });
        Settle();
    };
    InProcess([&] {
        EXPECT_OK(xtc_acond_signal(cond));
        EXPECT_OK(xtc_acond_broadcast(cond));
        for (char name : {'a', 'b', 'c'}) {
            start(name, XTC_OK);
        }
        EXPECT_EQ(woken, "");
        EXPECT_OK(xtc_acond_signal(cond));
        Settle();
        EXPECT_EQ(woken, "a");
        EXPECT_OK(xtc_acond_broadcast(cond));
        start('d', XTC_E_INVAL);
        EXPECT_EQ(woken, "abc");
        xtc_acond_destroy(cond);
        Settle();
        EXPECT_EQ(woken, "abcd");
    });
    xtc_amutex_destroy(mutex);
}

TEST(Condition, WaitersComeBackWithoutAMutexThatWasPoisoned) {
    const Reports quiet;
    xtc_amutex_t *mutex = nullptr;
    xtc_acond_t *cond = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    ASSERT_OK(xtc_acond_create(&cond));
    InProcess([&] {
        const Body wait = [&] {
            EXPECT_OK(xtc_amutex_lock(mutex, XTC_FOREVER));
            EXPECT_FAILS(xtc_acond_wait(cond, mutex, XTC_FOREVER), XTC_E_POISONED);
            EXPECT_FAILS(xtc_amutex_unlock(mutex), XTC_E_INVAL);
        };
        const std::array waiters{SpawnMonitored(wait), SpawnMonitored(wait)};
        Spawn([&] {
            EXPECT_OK(xtc_amutex_lock(mutex, XTC_FOREVER));
            EXPECT_OK(xtc_acond_signal(cond));
        });
        for (const Child &waiter : waiters) {
            EXPECT_TRUE(EndedCleanly(Join(waiter)));
        }
    });
    xtc_acond_destroy(cond);
    xtc_amutex_destroy(mutex);
}

TEST(Locks, RefuseNull) {
    EXPECT_FAILS(xtc_amutex_lock_to_repair(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_lock(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_try_lock(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_unlock(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_holders(nullptr, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_amutex_mark_repaired(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_acond_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_acond_signal(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_acond_broadcast(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_arwlock_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_arwlock_rdlock(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_arwlock_wrlock(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_arwlock_unlock(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_arwlock_holders(nullptr, nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lwlock_init(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lwlock_acquire(nullptr, XTC_LW_SHARED), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lwlock_acquire_cond(nullptr, XTC_LW_SHARED), XTC_E_INVAL);
    EXPECT_FAILS(xtc_lwlock_holders(nullptr, nullptr, 0), XTC_E_INVAL);
    xtc_lwlock_destroy(nullptr);
}

} // namespace
} // namespace xtc_test
