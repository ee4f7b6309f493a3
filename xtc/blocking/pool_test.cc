// The blocking pool. Jobs are held at a gate, so that each test decides when they end.
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cfenv>
#include <clocale>
#include <condition_variable>
#include <csignal>
#include <mutex>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Pool : public testing::Test {
  protected:
    ~Pool() override {
        Open();
        xtc_blocking_shutdown();
        EXPECT_OK(xtc_blocking_pool_size(0));
    }

    void Open() {
        const std::lock_guard<std::mutex> lock(mutex_);
        is_open_ = true;
        opened_.notify_all();
    }

    // A job that returns its place in the order of starts, once the gate is open.
    static int Held(void *self) {
        Pool &pool = *static_cast<Pool *>(self);
        const int place = pool.n_started_++;
        std::unique_lock<std::mutex> lock(pool.mutex_);
        pool.opened_.wait(lock, [&] { return pool.is_open_; });
        return place;
    }

    Child SpawnHeld() {
        return SpawnMonitored([this] { EXPECT_OK(xtc_blocking_run(Held, this, nullptr)); });
    }

    void AwaitStarts(int count) {
        EXPECT_TRUE(Eventually([&] { return n_started_ == count; }));
    }

    std::atomic<int> n_started_{0};

  private:
    std::mutex mutex_;
    std::condition_variable opened_;
    bool is_open_ = false;
};

int IsOnThread(void *id) {
    return static_cast<int>(ThreadId() == *static_cast<int64_t *>(id));
}

TEST_F(Pool, RefusesBadInputAndCallersThatCannotWait) {
    EXPECT_FAILS(xtc_blocking_run(nullptr, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_blocking_pool_size(-1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_blocking_pool_size(XTC_BLOCKING_THREADS_MAX + 1), XTC_E_RANGE);
    Loop loop;
    SpawnTask(loop, [&](xtc_task_t *) {
        EXPECT_FAILS(xtc_blocking_run(Held, this, nullptr), XTC_E_INVAL);
        xtc_blocking_shutdown();
        return XTC_TASK_DONE;
    });
    loop.Run();
    EXPECT_EQ(n_started_, 0);
}

TEST_F(Pool, RunsInPlaceOffALoopAndStartsThreadsOnDemand) {
    int64_t own = ThreadId();
    int is_here = -1;
    Thread([] {}).Join(); // a sanitizer starts a thread of its own with the first
    const int n_threads = ThreadCount();
    EXPECT_OK(xtc_blocking_run(IsOnThread, &own, &is_here));
    EXPECT_EQ(is_here, 1);
    EXPECT_LE(ThreadCount(), n_threads);
    for (int round = 0; round < 2; round++) {
        InProcess([&] {
            for (int i = 0; i < 100; i++) {
                EXPECT_OK(xtc_blocking_run(IsOnThread, &own, &is_here));
                EXPECT_EQ(is_here, 0);
            }
            EXPECT_LE(ThreadCount(), n_threads + 1);
            xtc_blocking_shutdown();
        });
        EXPECT_TRUE(Eventually([&] { return ThreadCount() <= n_threads; }));
    }
}

// Runs `body` as a job, from a process.
void OnPool(const Body &body) {
    const auto job = [](void *kept) {
        Call(kept);
        return 0;
    };
    EXPECT_OK(xtc_blocking_run(job, Keep(body), nullptr));
}

sigset_t Only(int signo) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, signo);
    return set;
}

// Returns whether it was blocked.
bool Block(int signo, bool blocked) {
    const sigset_t one = Only(signo);
    sigset_t before;
    pthread_sigmask(blocked ? SIG_BLOCK : SIG_UNBLOCK, &one, &before);
    return sigismember(&before, signo) == 1;
}

TEST_F(Pool, AJobCannotShutItDown) {
    InProcess([] {
        OnPool(xtc_blocking_shutdown);
        xtc_blocking_stat_t stat{};
        EXPECT_OK(xtc_blocking_stat(&stat));
        EXPECT_EQ(stat.n_threads, 1);
    });
}

TEST_F(Pool, AJobFindsNothingThatTheOneBeforeChanged) {
    const locale_t own_locale = newlocale(LC_ALL_MASK, "C", nullptr);
    EXPECT_OK(xtc_blocking_pool_size(1));
    InProcess([&] {
        OnPool([&] {
            EXPECT_EQ(fesetround(FE_UPWARD), 0);
            EXPECT_EQ(feraiseexcept(FE_DIVBYZERO), 0);
            uselocale(own_locale);
            Block(SIGPIPE, true);
            EXPECT_EQ(raise(SIGPIPE), 0);
            EXPECT_FAILS(xtc_aio_fsync(-1), -EBADF);
        });
        OnPool([] {
            const int errnum = errno;
            EXPECT_EQ(errnum, 0);
            EXPECT_EQ(fegetround(), FE_TONEAREST);
            EXPECT_EQ(fetestexcept(FE_DIVBYZERO), 0);
            EXPECT_EQ(uselocale(nullptr), LC_GLOBAL_LOCALE);
            EXPECT_FALSE(Block(SIGPIPE, false));
            EXPECT_STREQ(xtc_last_error(), "");
            EXPECT_EQ(xtc_last_errno(), 0);
        });
    });
    freelocale(own_locale);
}

TEST_F(Pool, AJobDoesNotHoldTheLockOfTheOneBefore) {
    const Reports reports;
    xtc_amutex_t *mutex = nullptr;
    ASSERT_OK(xtc_amutex_create(&mutex));
    EXPECT_OK(xtc_blocking_pool_size(1));
    InProcess([&] {
        OnPool([&] { EXPECT_OK(xtc_amutex_lock(mutex, 0)); });
        OnPool([&] { EXPECT_NE(xtc_amutex_unlock(mutex), XTC_OK); });
    });
    xtc_amutex_destroy(mutex);
}

TEST_F(Pool, AProgramThatAJobStartsCanBeStopped) {
    InProcess([] {
        pid_t child = 0;
        int status = 0;
        OnPool([&] {
            char name[] = "sleep", seconds[] = "30";
            char *const argv[] = {name, seconds, nullptr};
            EXPECT_EQ(posix_spawnp(&child, name, nullptr, nullptr, argv, environ), 0);
        });
        ASSERT_GT(child, 0);
        EXPECT_EQ(kill(child, SIGTERM), 0);
        EXPECT_EQ(waitpid(child, &status, 0), child);
        EXPECT_TRUE(WIFSIGNALED(status));
    });
}

// A thread that took either signal would end the program.
TEST_F(Pool, LeavesSignalsThatTheProgramBlocksToItsSigwait) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    EXPECT_TRUE(PassesInChild([] {
        InProcess([] {
            OnPool([] { EXPECT_FALSE(Block(SIGUSR1, false)); });
            for (const int signo : {SIGUSR1, SIGPROF}) {
                const sigset_t one = Only(signo);
                int taken = 0;
                Block(signo, true);
                EXPECT_EQ(kill(getpid(), signo), 0);
                OnPool([=] { EXPECT_TRUE(Block(signo, true)); });
                EXPECT_EQ(sigwait(&one, &taken), 0);
            }
        });
    }));
}

TEST_F(Pool, MailNeitherEndsTheWaitNorMakesItSpin) {
    InProcess([&] {
        const Child caller = SpawnMonitored([&] {
            EXPECT_OK(xtc_blocking_run(Held, this, nullptr));
            EXPECT_EQ(Receive(0), 7);
        });
        AwaitStarts(1);
        Send(caller.pid, 7);
        xtc_proc_info_t info = {};
        for (int look = 0; look < 10; look++, xtc_yield()) {
            ASSERT_OK(xtc_proc_info(caller.pid, &info));
            EXPECT_EQ(info.park_reason, XTC_PARK_BLOCKING);
        }
        Open();
        EXPECT_TRUE(EndedCleanly(Join(caller)));
    });
}

TEST_F(Pool, KeepsToItsSizeAndGrowsWhenThatIsRaised) {
    ASSERT_OK(xtc_blocking_pool_size(2));
    InProcess([&] {
        Child callers[5];
        for (Child &caller : callers) {
            caller = SpawnHeld();
        }
        AwaitStarts(2);
        EXPECT_OK(xtc_proc_sleep(10 * XTC_MS));
        EXPECT_EQ(n_started_, 2);
        EXPECT_OK(xtc_blocking_pool_size(4));
        AwaitStarts(4);
        EXPECT_OK(xtc_blocking_pool_size(1));
        Open();
        for (const Child &caller : callers) {
            EXPECT_TRUE(EndedCleanly(Join(caller)));
        }
    });
}

TEST_F(Pool, AFullQueueMakesCallersWaitInOrderOrRefusesThem) {
    constexpr int kCallers = 1 + XTC_BLOCKING_QUEUE_CAP + 10;
    int n_in_order = 0;
    Loop loop;
    ASSERT_OK(xtc_blocking_pool_size(1));
    for (int i = 0; i < kCallers; i++) {
        Spawn(loop, [&, i] {
            int place = -1;
            EXPECT_OK(xtc_blocking_run(Held, this, &place));
            n_in_order += static_cast<int>(place == i);
        });
    }
    Spawn(loop, [&] {
        const Child last = SpawnHeld();
        Settle();
        EXPECT_FAILS(xtc_blocking_try_run(Held, this, nullptr), XTC_E_AGAIN);
        EXPECT_TRUE(Mentions(xtc_last_error(), "4096"));
        EXPECT_OK(xtc_exit_pid(last.pid, 0));
        EXPECT_TRUE(WasKilled(Join(last), 0));
        Open();
    });
    loop.Run();
    EXPECT_EQ(n_in_order, kCallers);
    EXPECT_EQ(n_started_, kCallers);
}

TEST_F(Pool, AKillWithdrawsQueuedWorkAndWaitsForRunningWork) {
    const Reports quiet;
    ASSERT_OK(xtc_blocking_pool_size(1));
    InProcess([&] {
        bool went_on = false;
        const Child running = SpawnMonitored([&] {
            (void)xtc_blocking_run(Held, this, nullptr);
            went_on = true;
        });
        const Child queued = SpawnHeld();
        AwaitStarts(1);
        EXPECT_OK(xtc_exit_pid(running.pid, -1));
        EXPECT_OK(xtc_exit_pid(queued.pid, -1));
        EXPECT_TRUE(WasKilled(Join(queued), -1));
        Settle();
        EXPECT_TRUE(IsParked(running.pid));
        Open();
        EXPECT_TRUE(WasKilled(Join(running), -1));
        EXPECT_FALSE(went_on);
    });
    EXPECT_EQ(n_started_, 1);
}

TEST_F(Pool, AProcessThatUnwindsKeepsTheResultOfWorkThatRan) {
    InProcess([&] {
        int place = -1;
        const Child caller = SpawnMonitored([&] {
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            EXPECT_OK(xtc_blocking_run(Held, this, &place));
            EXPECT_FAILS(xtc_blocking_run(Held, this, nullptr), XTC_E_ABORTED);
        });
        AwaitStarts(1);
        EXPECT_OK(xtc_exit_pid(caller.pid, 0));
        Settle();
        Open();
        EXPECT_TRUE(WasKilled(Join(caller), 0));
        EXPECT_EQ(place, 0);
    });
}

TEST_F(Pool, FinishingALoopWaitsForRunningWork) {
    std::atomic<bool> was_killed{false};
    bool waited_for_job = false;
    Loop loop;
    Spawn(loop, [&] {
        AtExit([&] { waited_for_job = was_killed; });
        (void)xtc_blocking_run(Held, this, nullptr);
    });
    Spawn(loop, [&] {
        AtExit([&] {
            Settle();
            was_killed = true;
            Open();
        });
        Idle();
    });
    loop.RunReady();
    AwaitStarts(1);
    loop.Finish();
    EXPECT_TRUE(waited_for_job);
}

TEST_F(Pool, AForkedChildHasAnEmptyPoolThatWorks) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    int64_t own = 0;
    const Body call = [&] { EXPECT_OK(xtc_blocking_run(IsOnThread, &own, nullptr)); };
    InProcess(call);
    EXPECT_TRUE(PassesInChild([&] { InProcess(call); }));
}

// Each job counts on its caller's stack, so a stack that was reused too early shows.
TEST_F(Pool, RandomKillsResizesAndShutdownsRunEachJobAtMostOnce) {
    for (const uint64_t seed : Seeds(Scaled(50))) {
        SCOPED_TRACE(seed);
        Executor exec(2);
        InProcess(exec, [&] {
            Random random(seed);
            Child callers[16];
            for (Child &caller : callers) {
                const Body body = [] {
                    for (int n_run = 0, n_asked = 1; n_asked <= 20; n_asked++) {
                        const auto count = [](void *counter) {
                            return ++*static_cast<int *>(counter);
                        };
                        int result = 0;
                        EXPECT_OK(xtc_blocking_run(count, &n_run, &result));
                        ASSERT_EQ(result, n_asked);
                    }
                };
                caller = SpawnMonitored(exec.loop(random.Below(2)), body,
                                        Options().Migratable(random.OneIn(2)));
            }
            for (int step = 0; step < 12; step++, xtc_yield()) {
                Spin(random.Below(2000));
                if (random.OneIn(6)) {
                    xtc_blocking_shutdown();
                } else if (random.OneIn(3)) {
                    EXPECT_OK(xtc_blocking_pool_size(1 + random.Below(4)));
                } else {
                    (void)xtc_exit_pid(callers[random.Below(16)].pid, 0);
                }
            }
            for (const Child &caller : callers) {
                EXPECT_NE(Join(caller).kind, -1);
            }
        });
    }
}

} // namespace
} // namespace xtc_test
