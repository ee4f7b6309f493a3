// What every kind of wait has in common, and the primitives that have no owner.
#include <array>
#include <atomic>
#include <climits>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

enum Kind : uint8_t {
    kMutex,
    kRead,
    kWrite,
    kLwShared,
    kLwExclusive,
    kCond,
    kSem,
    kNotify,
    kBarrier,
    kDrain
};

// A primitive that makes others wait until its maker calls Open().
class Obstacle {
  public:
    explicit Obstacle(Kind kind) : kind_(kind) { EXPECT_OK(Make()); }

    // Gives back any lock that it gets.
    int Pass(int64_t timeout_ns = XTC_FOREVER) {
        const int result = Wait(timeout_ns);
        if (result == XTC_OK && kind_ <= kLwExclusive) {
            Open();
        }
        return result;
    }

    void Open() { EXPECT_OK(LetOneThrough()); }

    void Destroy() {
        if (kind_ == kLwShared || kind_ == kLwExclusive) {
            xtc_lwlock_destroy(&lwlock_);
        }
        xtc_acond_destroy(cond_);
        xtc_amutex_destroy(mutex_);
        xtc_arwlock_destroy(rwlock_);
        xtc_sem_destroy(sem_);
        xtc_notify_destroy(notify_);
        xtc_barrier_destroy(barrier_);
        xtc_gate_destroy(gate_);
    }

  private:
    int Make() {
        switch (kind_) {
        case kMutex:
            EXPECT_OK(xtc_amutex_create(&mutex_));
            return xtc_amutex_lock(mutex_, 0);
        case kRead:
        case kWrite:
            EXPECT_OK(xtc_arwlock_create(&rwlock_));
            return (kind_ == kRead ? xtc_arwlock_wrlock : xtc_arwlock_rdlock)(rwlock_, 0);
        case kLwShared:
        case kLwExclusive:
            EXPECT_OK(xtc_lwlock_init(&lwlock_, 1));
            return xtc_lwlock_acquire(&lwlock_,
                                      kind_ == kLwShared ? XTC_LW_EXCLUSIVE : XTC_LW_SHARED);
        case kCond:
            EXPECT_OK(xtc_amutex_create(&mutex_));
            return xtc_acond_create(&cond_);
        case kSem:
            return xtc_sem_create(0, &sem_);
        case kNotify:
            return xtc_notify_create(&notify_);
        case kBarrier:
            return xtc_barrier_create(2, &barrier_);
        default:
            EXPECT_OK(xtc_gate_create(&gate_));
            return xtc_gate_enter(gate_);
        }
    }

    int Wait(int64_t timeout_ns) {
        switch (kind_) {
        case kMutex:
            return xtc_amutex_lock(mutex_, timeout_ns);
        case kRead:
            return xtc_arwlock_rdlock(rwlock_, timeout_ns);
        case kWrite:
            return xtc_arwlock_wrlock(rwlock_, timeout_ns);
        case kLwShared:
            return xtc_lwlock_acquire(&lwlock_, XTC_LW_SHARED);
        case kLwExclusive:
            return xtc_lwlock_acquire(&lwlock_, XTC_LW_EXCLUSIVE);
        case kCond:
            return WaitForCondition(timeout_ns);
        case kSem:
            return xtc_sem_acquire(sem_, 1, timeout_ns);
        case kNotify:
            return xtc_notify_wait(notify_, timeout_ns);
        case kBarrier:
            return xtc_barrier_wait(barrier_);
        default:
            return xtc_gate_drain(gate_, timeout_ns);
        }
    }

    int WaitForCondition(int64_t timeout_ns) {
        int result = xtc_amutex_lock(mutex_, XTC_FOREVER);
        while (result == XTC_OK && !condition_) {
            result = xtc_acond_wait(cond_, mutex_, timeout_ns);
        }
        EXPECT_EQ(xtc_amutex_unlock(mutex_), result == XTC_E_ABORTED ? XTC_E_INVAL : XTC_OK);
        return result;
    }

    int LetOneThrough() {
        switch (kind_) {
        case kMutex:
            return xtc_amutex_unlock(mutex_);
        case kRead:
        case kWrite:
            return xtc_arwlock_unlock(rwlock_);
        case kLwShared:
        case kLwExclusive:
            xtc_lwlock_release(&lwlock_);
            return XTC_OK;
        case kCond:
            EXPECT_OK(xtc_amutex_lock(mutex_, XTC_FOREVER));
            condition_ = true;
            EXPECT_OK(xtc_acond_signal(cond_));
            return xtc_amutex_unlock(mutex_);
        case kSem:
            return xtc_sem_post(sem_, 1);
        case kNotify:
            return xtc_notify_signal(notify_);
        case kBarrier:
            return xtc_barrier_wait(barrier_);
        default:
            return xtc_gate_leave(gate_);
        }
    }

    Kind kind_;
    bool condition_ = false;
    xtc_amutex_t *mutex_ = nullptr;
    xtc_arwlock_t *rwlock_ = nullptr;
    xtc_lwlock_t lwlock_{};
    xtc_acond_t *cond_ = nullptr;
    xtc_sem_t *sem_ = nullptr;
    xtc_notify_t *notify_ = nullptr;
    xtc_barrier_t *barrier_ = nullptr;
    xtc_gate_t *gate_ = nullptr;
};

// Starts `body`, which must come to a wait.
Child Parked(Body body) {
    const Child child = SpawnMonitored(std::move(body));
    Settle();
    EXPECT_TRUE(IsParked(child.pid));
    return child;
}

// Every case gives back all the memory that it took, and causes no report.
class AnyWait : public testing::TestWithParam<Kind> {
  public:
    // A thread keeps the record of its first lock until it ends.
    static void SetUpTestSuite() { Obstacle(kMutex).Destroy(); }

  private:
    void TearDown() override {
        EXPECT_EQ(MemoryUsed(), used_before_);
        EXPECT_EQ(reports_.Lines(), std::vector<std::string>{});
    }

    Reports reports_;
    int64_t used_before_ = MemoryUsed();
};

INSTANTIATE_TEST_SUITE_P(, AnyWait,
                         testing::Values(kMutex, kRead, kWrite, kLwShared, kLwExclusive, kCond,
                                         kSem, kNotify, kBarrier, kDrain));

TEST_P(AnyWait, ParksWithItsReason) {
    InProcess([] {
        Obstacle obstacle(GetParam());
        const Child waiter = Parked([&] { EXPECT_OK(obstacle.Pass(kHour)); });
        const bool light = GetParam() == kLwShared || GetParam() == kLwExclusive;
        xtc_proc_info_t info{};
        EXPECT_OK(xtc_proc_info(waiter.pid, &info));
        EXPECT_EQ(info.park_reason, light ? XTC_PARK_LWLOCK : XTC_PARK_SYNC);
        obstacle.Open();
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
        obstacle.Destroy();
    });
}

TEST_P(AnyWait, EndsAtAKillAndLeavesNoTrace) {
    for (int variant = 0; variant < 4; variant++) {
        const int unwinds = variant & 1;
        constexpr int kNeverReturned = 1;
        int result = kNeverReturned;
        InProcess([&] {
            Obstacle obstacle(GetParam());
            const Body body = [&] {
                EXPECT_OK(xtc_proc_unwind_on_kill(unwinds));
                result = obstacle.Pass();
            };
            const Child victim = variant < 2 ? Parked(body) : SpawnMonitored(body);
            EXPECT_OK(xtc_exit_pid(victim.pid, 0));
            EXPECT_NE(Join(victim).kind, -1);
            const Child next = Parked([&] { EXPECT_OK(obstacle.Pass()); });
            obstacle.Open();
            EXPECT_TRUE(EndedCleanly(Join(next)));
            obstacle.Destroy();
        });
        EXPECT_EQ(result, unwinds != 0 ? XTC_E_ABORTED : kNeverReturned);
    }
}

TEST_P(AnyWait, TheWokenSideMayDestroyItAtOnce) {
    Executor exec(2);
    InProcess(exec, [&] {
        for (int round = 0; round < 100; round++) {
            auto *obstacle = new Obstacle(GetParam());
            std::atomic<bool> started = false;
            const Body body = [&] {
                started = true;
                EXPECT_OK(obstacle->Pass());
                obstacle->Destroy();
                delete obstacle;
            };
            const Thread thread(round % 2 == 0 ? body : Body([] {}));
            const Child child = SpawnMonitored(exec.loop(1), round % 2 != 0 ? body : Body([] {}));
            EXPECT_TRUE(BusyUntil([&] { return started.load(); }));
            Spin(round * 50);
            obstacle->Open();
            EXPECT_TRUE(EndedCleanly(Join(child)));
        }
    });
}

TEST_P(AnyWait, IsRefusedInATimerCallback) {
    InProcess([] {
        Obstacle obstacle(GetParam());
        int result = 1;
        SetTimer(xtc_loop_current(), 0, [&] { result = obstacle.Pass(); });
        EXPECT_TRUE(Eventually([&] { return result != 1; }));
        EXPECT_EQ(result, XTC_E_INVAL);
        obstacle.Destroy();
    });
}

// The head is killed before its grant, or after it but before it has run.
TEST(Waits, ThoseBehindAKilledHeadProceed) {
    const Reports quiet;
    for (Kind kind :
         {kMutex, kRead, kWrite, kLwShared, kLwExclusive, kCond, kSem, kNotify, kDrain}) {
        for (bool kill_first : {true, false}) {
            SCOPED_TRACE(testing::Message() << int{kind} << " " << kill_first);
            InProcess([&] {
                Obstacle obstacle(kind);
                bool head_passed = false;
                const Child head = Parked([&] { head_passed = obstacle.Pass() == XTC_OK; });
                const Child next = Parked([&] { EXPECT_OK(obstacle.Pass()); });
                if (kill_first) {
                    EXPECT_OK(xtc_exit_pid(head.pid, 9));
                }
                obstacle.Open();
                if (!kill_first) {
                    EXPECT_OK(xtc_exit_pid(head.pid, 9));
                }
                EXPECT_TRUE(WasKilled(Join(head), 9));
                if (head_passed && (kind == kCond || kind == kSem || kind == kNotify)) {
                    obstacle.Open();
                }
                EXPECT_TRUE(EndedCleanly(Join(next, 5 * XTC_SEC)));
                obstacle.Destroy();
            });
        }
    }
}

// A loop that nobody runs is as good as one that is held. Its waiters are first in the queue.
TEST(HeldLoop, ItsWaitersArePassedOverAndAreServedLater) {
    for (Kind kind : {kMutex, kRead, kWrite, kLwShared, kLwExclusive, kCond, kSem, kNotify}) {
        for (int latecomer = 0; latecomer < 3; latecomer++) {
            SCOPED_TRACE(testing::Message() << int{kind} << " " << latecomer);
            Obstacle obstacle(kind);
            int n_held = 0;
            Loop held, idle;
            for (int i = 0; i < 50; i++) {
                Spawn(held, [&] { n_held += obstacle.Pass(kPatience) == XTC_OK; });
            }
            held.RunReady();
            const Body pass = [&] { EXPECT_OK(obstacle.Pass(kPatience)); };
            if (latecomer == 0) {
                Spawn(idle, pass);
                idle.RunReady();
            }
            obstacle.Open();
            if (latecomer != 0) {
                latecomer == 1 ? (void)Spawn(idle, pass) : Thread(pass).Join();
            }
            idle.Run();
            EXPECT_EQ(n_held, 0);
            for (int i = 0; i < 50 && (kind == kSem || kind == kNotify || kind == kCond); i++) {
                obstacle.Open();
            }
            held.Run();
            EXPECT_EQ(n_held, 50);
            obstacle.Destroy();
        }
    }
}

TEST(HeldLoop, AReaderThatWasHandedTheLockDoesNotKeepAWriterOut) {
    for (int64_t timeout_ns : {kPatience, int64_t{0}}) {
        xtc_arwlock_t *lock = nullptr;
        Loop held;
        ASSERT_OK(xtc_arwlock_create(&lock));
        EXPECT_OK(xtc_arwlock_wrlock(lock, 0));
        Spawn(held, [&] {
            EXPECT_OK(xtc_arwlock_rdlock(lock, kPatience));
            EXPECT_OK(xtc_arwlock_unlock(lock));
        });
        held.RunReady();
        EXPECT_OK(xtc_arwlock_unlock(lock));
        EXPECT_TRUE(Eventually([&] { return xtc_arwlock_wrlock(lock, timeout_ns) == XTC_OK; }));
        held.RunReady();
        EXPECT_EQ(xtc_arwlock_holders(lock, nullptr, 0), 1);
        EXPECT_OK(xtc_arwlock_unlock(lock));
        held.Run();
        xtc_arwlock_destroy(lock);
    }
}

// Its loop runs every 20 ms, and always finds the only unit with a rival if it has been passed
// over.
TEST(HeldLoop, AWaiterThatIsAlwaysLateIsServedInTheEnd) {
    xtc_sem_t *sem = nullptr;
    bool served = false;
    Loop slow;
    ASSERT_OK(xtc_sem_create(0, &sem));
    Spawn(slow, [&] { served = xtc_sem_acquire(sem, 1, XTC_FOREVER) == XTC_OK; });
    slow.RunReady();
    for (int round = 0; round < 12 && !served; round++) {
        EXPECT_OK(xtc_sem_post(sem, 1));
        (void)xtc_sem_acquire(sem, 1, 20 * XTC_MS);
        slow.RunReady();
    }
    EXPECT_TRUE(served);
    xtc_sem_destroy(sem);
}

TEST(Waits, TimeOutOnFibersAndThreads) {
    for (Kind kind : {kMutex, kRead, kWrite, kCond, kSem, kNotify, kDrain}) {
        SCOPED_TRACE(int{kind});
        InProcess([&] {
            Obstacle obstacle(kind);
            const Body body = [&] {
                const Stopwatch watch;
                EXPECT_EQ(obstacle.Pass(0), XTC_E_AGAIN);
                EXPECT_EQ(obstacle.Pass(2 * XTC_MS), XTC_E_AGAIN);
                EXPECT_GE(watch.ElapsedNs(), 2 * XTC_MS);
            };
            Thread(body).Join();
            const Child head = SpawnMonitored(body);
            const Child next = Parked([&] { EXPECT_OK(obstacle.Pass()); });
            EXPECT_TRUE(EndedCleanly(Join(head)));
            obstacle.Open();
            EXPECT_TRUE(EndedCleanly(Join(next)));
            obstacle.Destroy();
        });
    }
}

TEST(Waits, FailWhenTheObjectIsDestroyed) {
    const Reports quiet;
    for (Kind kind : {kMutex, kRead, kWrite, kSem, kNotify, kBarrier, kDrain}) {
        SCOPED_TRACE(int{kind});
        const int64_t used = MemoryUsed();
        InProcess([&] {
            Obstacle obstacle(kind);
            const Child waiter = Parked([&] { EXPECT_EQ(obstacle.Pass(), XTC_E_INVAL); });
            obstacle.Destroy();
            EXPECT_TRUE(EndedCleanly(Join(waiter)));
        });
        EXPECT_EQ(MemoryUsed(), used);
    }
}

TEST(Semaphore, CountsUnitsUpToItsLimit) {
    xtc_sem_t *sem = nullptr;
    EXPECT_FAILS(xtc_sem_create(INT_MAX + 1U, &sem), XTC_E_RANGE);
    ASSERT_OK(xtc_sem_create(3, &sem));
    EXPECT_OK(xtc_sem_try_acquire(sem, 2));
    EXPECT_FAILS(xtc_sem_try_acquire(sem, 2), XTC_E_AGAIN);
    EXPECT_FAILS(xtc_sem_post(sem, INT_MAX), XTC_E_RANGE);
    EXPECT_FAILS(xtc_sem_post(sem, UINT_MAX), XTC_E_RANGE);
    EXPECT_FAILS(xtc_sem_acquire(sem, INT_MAX + 1U, 0), XTC_E_RANGE);
    EXPECT_EQ(xtc_sem_count(sem), 1);
    Thread([&] { EXPECT_OK(xtc_sem_post(sem, INT_MAX - 1)); }).Join();
    EXPECT_EQ(xtc_sem_count(sem), INT_MAX);
    xtc_sem_destroy(sem);
}

TEST(Semaphore, ALargeRequestHoldsBackSmallOnesUntilItLeaves) {
    xtc_sem_t *sem = nullptr;
    ASSERT_OK(xtc_sem_create(2, &sem));
    InProcess([&] {
        const Child served = Parked([&] { EXPECT_OK(xtc_sem_acquire(sem, 3, XTC_FOREVER)); });
        const Child killed = Parked([&] { (void)xtc_sem_acquire(sem, 9, XTC_FOREVER); });
        const Child small = Parked([&] { EXPECT_OK(xtc_sem_acquire(sem, 1, XTC_FOREVER)); });
        EXPECT_FAILS(xtc_sem_try_acquire(sem, 1), XTC_E_AGAIN);
        EXPECT_OK(xtc_sem_post(sem, 3));
        EXPECT_TRUE(EndedCleanly(Join(served)));
        EXPECT_TRUE(IsParked(small.pid));
        EXPECT_OK(xtc_exit_pid(killed.pid, 0));
        EXPECT_TRUE(EndedCleanly(Join(small)));
    });
    EXPECT_EQ(xtc_sem_count(sem), 1);
    xtc_sem_destroy(sem);
}

TEST(Notify, WakesTheOldestOrStoresOnePermit) {
    xtc_notify_t *notify = nullptr;
    ASSERT_OK(xtc_notify_create(&notify));
    InProcess([&] {
        const Body wait = [&] { EXPECT_OK(xtc_notify_wait(notify, XTC_FOREVER)); };
        const Child first = Parked(wait);
        const Child second = Parked(wait);
        EXPECT_OK(xtc_notify_signal(notify));
        EXPECT_TRUE(EndedCleanly(Join(first)));
        EXPECT_TRUE(IsParked(second.pid));
        for (int i = 0; i < 3; i++) {
            EXPECT_OK(xtc_notify_signal(notify));
        }
        EXPECT_TRUE(EndedCleanly(Join(second)));
    });
    EXPECT_OK(xtc_notify_wait(notify, 0));
    EXPECT_FAILS(xtc_notify_wait(notify, 0), XTC_E_AGAIN);
    xtc_notify_destroy(notify);
}

TEST(Notify, AWaiterThatWasKilledLeavesTheSignalToTheNext) {
    xtc_notify_t *notify = nullptr;
    ASSERT_OK(xtc_notify_create(&notify));
    InProcess([&] {
        const Body wait = [&] { EXPECT_OK(xtc_notify_wait(notify, XTC_FOREVER)); };
        const Child first = Parked(wait);
        const Child second = Parked(wait);
        EXPECT_OK(xtc_exit_pid(first.pid, 7));
        EXPECT_OK(xtc_notify_signal(notify));
        EXPECT_TRUE(WasKilled(Join(first), 7));
        EXPECT_TRUE(EndedCleanly(Join(second)));
    });
    xtc_notify_destroy(notify);
}

TEST(Barrier, KeepsLoopsAndThreadsInStep) {
    constexpr int kParties = 6;
    xtc_barrier_t *barrier = nullptr;
    EXPECT_FAILS(xtc_barrier_create(0, &barrier), XTC_E_INVAL);
    ASSERT_OK(xtc_barrier_create(1, &barrier));
    EXPECT_OK(xtc_barrier_wait(barrier));
    xtc_barrier_destroy(barrier);

    ASSERT_OK(xtc_barrier_create(kParties, &barrier));
    std::array<int, kParties> rounds{};
    const auto party = [&](size_t me) {
        for (int round = 1; round <= 100; round++) {
            rounds[me] = round;
            EXPECT_OK(xtc_barrier_wait(barrier));
            EXPECT_EQ(rounds[(me + 1) % kParties], round);
            EXPECT_OK(xtc_barrier_wait(barrier));
        }
    };
    Executor exec(2);
    for (size_t me = 1; me < kParties; me++) {
        Spawn(exec.loop(static_cast<int>(me % 2)), [&, me] { party(me); });
    }
    Thread thread([&] { party(0); });
    exec.Run();
    thread.Join();
    xtc_barrier_destroy(barrier);
}

TEST(Gate, DrainsWithoutClosingAndClosesForGood) {
    xtc_gate_t *gate = nullptr;
    ASSERT_OK(xtc_gate_create(&gate));
    EXPECT_FAILS(xtc_gate_leave(gate), XTC_E_INVAL);
    EXPECT_OK(xtc_gate_drain(gate, 0));
    InProcess([&] {
        const Child inside = Parked([&] {
            EXPECT_OK(xtc_gate_enter(gate));
            EXPECT_OK(xtc_defer_push(Call, Keep([&] { EXPECT_OK(xtc_gate_leave(gate)); })));
            Idle();
        });
        const Child drainer = Parked([&] { EXPECT_OK(xtc_gate_drain(gate, XTC_FOREVER)); });
        EXPECT_OK(xtc_gate_enter(gate));
        EXPECT_OK(xtc_gate_close(gate));
        EXPECT_FAILS(xtc_gate_enter(gate), XTC_E_ABORTED);
        EXPECT_EQ(xtc_gate_count(gate), 2);
        Thread([&] { EXPECT_OK(xtc_gate_leave(gate)); }).Join();
        Settle();
        EXPECT_TRUE(IsParked(drainer.pid));
        EXPECT_OK(xtc_exit_pid(inside.pid, 0));
        EXPECT_TRUE(EndedCleanly(Join(drainer)));
    });
    EXPECT_EQ(xtc_gate_count(gate), 0);
    EXPECT_FAILS(xtc_gate_enter(gate), XTC_E_ABORTED);
    xtc_gate_destroy(gate);
}

TEST(Primitives, RefuseNull) {
    EXPECT_FAILS(xtc_sem_create(1, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sem_acquire(nullptr, 1, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sem_try_acquire(nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sem_post(nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sem_count(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_notify_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_notify_signal(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_notify_wait(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_barrier_create(1, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_barrier_wait(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_create(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_enter(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_leave(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_close(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_drain(nullptr, 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_gate_count(nullptr), XTC_E_INVAL);
}

TEST(Primitives, CountAgainstTheMemoryCap) {
    xtc_amutex_t *mutex = nullptr;
    xtc_acond_t *cond = nullptr;
    xtc_arwlock_t *rwlock = nullptr;
    xtc_sem_t *sem = nullptr;
    xtc_notify_t *notify = nullptr;
    xtc_barrier_t *barrier = nullptr;
    xtc_gate_t *gate = nullptr;
    EXPECT_OK(xtc_mem_set_cap(1));
    EXPECT_FAILS(xtc_amutex_create(&mutex), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_acond_create(&cond), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_arwlock_create(&rwlock), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_sem_create(1, &sem), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_notify_create(&notify), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_barrier_create(1, &barrier), XTC_E_NOMEM);
    EXPECT_FAILS(xtc_gate_create(&gate), XTC_E_NOMEM);
    EXPECT_OK(xtc_mem_set_cap(0));
}

TEST(Destroy, OfAConditionAndItsMutexFailsTheWaiter) {
    InProcess([] {
        xtc_acond_t *cond = nullptr;
        xtc_amutex_t *mutex = nullptr;
        ASSERT_OK(xtc_acond_create(&cond));
        ASSERT_OK(xtc_amutex_create(&mutex));
        const Child waiter = SpawnMonitored([&] {
            EXPECT_OK(xtc_amutex_lock(mutex, 0));
            EXPECT_FAILS(xtc_acond_wait(cond, mutex, XTC_FOREVER), XTC_E_INVAL);
        });
        Settle();
        xtc_acond_destroy(cond);
        xtc_amutex_destroy(mutex);
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
    });
}

// These callers never wait, so the destroyer gets its turn when their budget runs out in a call.
TEST(Destroy, WhileACallerYieldsFailsThatCall) {
    InProcess([] {
        xtc_sem_t *sem = nullptr;
        xtc_amutex_t *mutex = nullptr;
        ASSERT_OK(xtc_sem_create(INT_MAX, &sem));
        ASSERT_OK(xtc_amutex_create(&mutex));
        const Child taker = SpawnMonitored([&] {
            while (xtc_sem_acquire(sem, 1, 0) == XTC_OK) {
            }
            EXPECT_TRUE(Mentions(xtc_last_error(), "destroyed"));
        });
        const Child locker = SpawnMonitored([&] {
            while (xtc_amutex_lock(mutex, 0) == XTC_OK) {
                xtc_amutex_unlock(mutex);
            }
            EXPECT_TRUE(Mentions(xtc_last_error(), "destroyed"));
        });
        Settle();
        xtc_sem_destroy(sem);
        xtc_amutex_destroy(mutex);
        EXPECT_TRUE(EndedCleanly(Join(taker)));
        EXPECT_TRUE(EndedCleanly(Join(locker)));
    });
}

} // namespace
} // namespace xtc_test
