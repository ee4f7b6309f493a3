// Deadlines. xtc/aborts_test.cc holds every kind of wait to them.
#include <atomic>
#include <vector>

#include "xtc/testing/chan.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// In virtual time, the turns between a deadline and its check take less than this.
constexpr double kSlackNs = XTC_MS;

TEST(Deadline, NestsAndCanOnlyShorten) {
    EXPECT_FAILS(xtc_deadline_push(XTC_SEC), XTC_E_INVAL);
    EXPECT_EQ(xtc_deadline_left(), XTC_FOREVER);
    Simulate(1, [] {
        EXPECT_FAILS(xtc_deadline_pop(), XTC_E_INVAL);
        EXPECT_OK(xtc_deadline_push(XTC_FOREVER));
        for (int i = 100; i > 0; i--) {
            EXPECT_OK(xtc_deadline_push(i * XTC_SEC));
            EXPECT_OK(xtc_deadline_push(kHour));
        }
        for (int i = 1; i <= 100; i++) {
            EXPECT_NEAR(xtc_deadline_left(), i * XTC_SEC, kSlackNs);
            EXPECT_OK(xtc_deadline_pop());
            EXPECT_OK(xtc_deadline_pop());
        }
        EXPECT_EQ(xtc_deadline_left(), XTC_FOREVER);
        EXPECT_OK(xtc_deadline_pop());
    });
}

TEST(Deadline, TheEarlierOfItAndATimeoutNamesTheResult) {
    Simulate(1, [] {
        const Chan chan(1);
        const Stopwatch watch;
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        EXPECT_EQ(chan.Take(XTC_MS), XTC_E_AGAIN);
        EXPECT_EQ(chan.Take(kHour), XTC_E_DEADLINE);
        EXPECT_NEAR(watch.ElapsedNs(), XTC_SEC, kSlackNs);
        EXPECT_EQ(xtc_deadline_left(), 0);
        EXPECT_EQ(chan.Put(1), XTC_E_DEADLINE); // though there is room
        EXPECT_FAILS(xtc_yield_if_due(), XTC_E_DEADLINE);
        EXPECT_OK(xtc_deadline_pop());
        EXPECT_OK(chan.Put(1));
    });
}

TEST(Deadline, AMaskAndAnExitHookHoldItOffButMayPushTheirOwn) {
    std::vector<int> results;
    const Body clean_up = [&] {
        results.push_back(xtc_proc_sleep(XTC_SEC));
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        results.push_back(xtc_proc_sleep(XTC_MS));
        results.push_back(xtc_proc_sleep(kHour));
        EXPECT_OK(xtc_deadline_pop());
    };
    Simulate(1, [&] {
        Join(SpawnMonitored([&] {
                 AtExit(clean_up);
                 EXPECT_OK(xtc_deadline_push(-5));
                 EXPECT_OK(xtc_mask_enter());
                 clean_up();
                 EXPECT_OK(xtc_mask_leave());
                 EXPECT_FAILS(xtc_proc_sleep(0), XTC_E_DEADLINE);
             }),
             kHour);
    });
    EXPECT_EQ(results, (std::vector<int>{0, 0, XTC_E_DEADLINE, 0, 0, XTC_E_DEADLINE}));
}

TEST(Deadline, AConditionGivesItsMutexBack) {
    InProcess([] {
        xtc_amutex_t *mutex = nullptr;
        xtc_acond_t *cond = nullptr;
        ASSERT_OK(xtc_amutex_create(&mutex));
        ASSERT_OK(xtc_acond_create(&cond));
        EXPECT_OK(xtc_amutex_lock(mutex, 0));
        EXPECT_OK(xtc_deadline_push(XTC_MS));
        EXPECT_FAILS(xtc_acond_wait(cond, mutex, XTC_FOREVER), XTC_E_DEADLINE);
        EXPECT_EQ(xtc_deadline_left(), 0);
        EXPECT_OK(xtc_amutex_unlock(mutex));
        xtc_acond_destroy(cond);
        xtc_amutex_destroy(mutex);
    });
}

TEST(Deadline, EveryChildOfAGroupInheritsItAndMeetsIt) {
    for (uint64_t seed = 1; seed <= 50; seed++) {
        Simulate(seed, [] {
            int n_met = 0;
            EXPECT_OK(xtc_deadline_push(XTC_SEC));
            xtc_group_t *group = NewGroup();
            for (int i = 0; i < 3; i++) {
                SpawnChild(group, [&] {
                    EXPECT_NEAR(xtc_deadline_left(), XTC_SEC, kSlackNs);
                    EXPECT_FAILS(xtc_deadline_pop(), XTC_E_INVAL);
                    const int rc = xtc_proc_sleep(kHour);
                    n_met += rc == XTC_E_DEADLINE;
                    return 0;
                });
            }
            Spawn([] { EXPECT_EQ(xtc_deadline_left(), XTC_FOREVER); });
            EXPECT_FAILS(xtc_group_join(group), XTC_E_DEADLINE);
            EXPECT_EQ(n_met, 3);
        });
    }
}

struct Served {
    std::vector<char> handled;
    int64_t left_ns = 0;
};

// It sleeps for as many seconds as the request says, and passes a failure on.
int SleepAndReply(void *state, const void *req, size_t, xtc_svr_call_t *call) {
    auto *served = static_cast<Served *>(state);
    const char seconds = *static_cast<const char *>(req);
    served->handled.push_back(seconds);
    served->left_ns = xtc_deadline_left();
    const int rc = xtc_proc_sleep(seconds * XTC_SEC);
    return rc != XTC_OK ? rc : xtc_svr_reply(call, "", 0);
}

TEST(Deadline, TravelsWithACallAndAServerSkipsWhatWasGivenUp) {
    Served served;
    Simulate(1, [&] {
        xtc_svr_callbacks_t callbacks{};
        xtc_svr_t *svr = nullptr;
        callbacks.handle_call = SleepAndReply;
        ASSERT_OK(xtc_svr_start(xtc_loop_current(), &callbacks, &served, nullptr, &svr));
        const auto call = [&](char seconds, int64_t timeout_ns) {
            return xtc_svr_call(xtc_svr_pid(svr), &seconds, 1, nullptr, nullptr, timeout_ns);
        };
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        EXPECT_EQ(call(9, XTC_FOREVER), XTC_E_DEADLINE);
        EXPECT_OK(xtc_deadline_pop());
        EXPECT_NEAR(served.left_ns, XTC_SEC, kSlackNs);

        EXPECT_EQ(call(10, XTC_MS), XTC_E_AGAIN); // keeps the server busy
        EXPECT_EQ(call(1, XTC_MS), XTC_E_AGAIN);  // a plain timeout, so it is still handled
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        EXPECT_EQ(call(2, XTC_FOREVER), XTC_E_DEADLINE);
        EXPECT_OK(xtc_deadline_pop());
        xtc_group_t *group = NewGroup();
        SpawnChild(group, [&] { return call(3, XTC_FOREVER); });
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_OK(xtc_group_cancel(group));
        EXPECT_OK(xtc_group_join(group));

        EXPECT_OK(call(4, XTC_FOREVER));
        EXPECT_EQ(served.left_ns, XTC_FOREVER);
        EXPECT_OK(xtc_svr_stop(svr));
        EXPECT_OK(xtc_svr_join(svr, kHour));
    });
    EXPECT_EQ(served.handled, (std::vector<char>{9, 10, 1, 4}));
}

struct Job {
    std::atomic<bool> has_started = false;
    std::atomic<bool> may_end = false;
    std::atomic<int> n_abandoned = 0;
};

int RunJob(void *arg) {
    auto *job = static_cast<Job *>(arg);
    job->has_started = true;
    EXPECT_TRUE(BusyUntil([&] { return job->may_end.load(); }));
    EXPECT_EQ(job->n_abandoned, 0);
    return 7;
}

void Abandon(void *job) {
    static_cast<Job *>(job)->n_abandoned++;
}

TEST(BlockingCall, LeavesARunningJobBehindWhichThenGoesToAbandoned) {
    Job job;
    InProcess([&] {
        const Child caller =
            SpawnMonitored([&] { xtc_blocking_call(RunJob, &job, Abandon, nullptr, XTC_FOREVER); });
        EXPECT_TRUE(Eventually([&] { return job.has_started.load(); }));
        EXPECT_OK(xtc_exit_pid(caller.pid, 9));
        EXPECT_TRUE(WasKilled(Join(caller), 9));
    });
    job.may_end = true;
    xtc_blocking_shutdown();
    EXPECT_EQ(job.n_abandoned, 1);
}

TEST(BlockingCall, AbandonsOnceWheneverItFailsAndNeverOnSuccess) {
    Job done;
    Job refused;
    Job timed_out;
    int result = 0;
    done.may_end = true;
    InProcess([&] {
        EXPECT_OK(xtc_blocking_call(RunJob, &done, Abandon, &result, kPatience));
        EXPECT_FAILS(xtc_blocking_call(RunJob, &refused, Abandon, &result, 0), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_blocking_call(nullptr, &refused, Abandon, &result, 1), XTC_E_INVAL);
        EXPECT_TRUE(WasKilled(Join(SpawnMonitored([&] {
                                  xtc_exit_pid(xtc_self(), 9);
                                  xtc_blocking_call(RunJob, &refused, Abandon, &result, kHour);
                              })),
                              9));
        EXPECT_OK(xtc_deadline_push(0));
        EXPECT_FAILS(xtc_blocking_call(RunJob, &refused, Abandon, &result, kHour), XTC_E_DEADLINE);
    });
    EXPECT_FAILS(xtc_blocking_call(RunJob, &timed_out, Abandon, &result, XTC_MS), XTC_E_AGAIN);
    timed_out.may_end = true;
    xtc_blocking_shutdown();
    EXPECT_EQ(result, 7);
    EXPECT_EQ(done.n_abandoned, 0);
    EXPECT_EQ(refused.n_abandoned, 4);
    EXPECT_FALSE(refused.has_started);
    EXPECT_EQ(timed_out.n_abandoned, 1);
}

TEST(Deadline, AJobThatHasBegunStillFinishes) {
    InProcess([] {
        int result = 0;
        EXPECT_OK(xtc_deadline_push(kHour));
        EXPECT_OK(xtc_blocking_run([](void *) { return 3; }, nullptr, &result));
        EXPECT_EQ(result, 3);
    });
    Simulate(1, [] {
        int result = 0;
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        EXPECT_OK(xtc_blocking_run([](void *) { return xtc_proc_sleep(5 * XTC_SEC) + 4; }, nullptr,
                                   &result));
        EXPECT_EQ(result, 4);
        EXPECT_EQ(xtc_deadline_left(), 0);
    });
}

TEST(Deadline, OneThatIsPushedInAMaskHidesNoEarlierOneAfterIt) {
    Simulate(1, [] {
        EXPECT_OK(xtc_deadline_push(2 * XTC_SEC));
        EXPECT_OK(xtc_mask_enter());
        EXPECT_OK(xtc_deadline_push(kHour));
        EXPECT_OK(xtc_deadline_push(XTC_SEC));
        EXPECT_OK(xtc_mask_leave());
        EXPECT_NEAR(xtc_deadline_left(), XTC_SEC, kSlackNs);
        EXPECT_OK(xtc_deadline_pop());
        EXPECT_NEAR(xtc_deadline_left(), 2 * XTC_SEC, kSlackNs);
        EXPECT_FAILS(xtc_proc_sleep(3 * XTC_SEC), XTC_E_DEADLINE);
    });
}

TEST(Deadline, ALockWaitUnderOneIsShownAsTimed) {
    InProcess([] {
        xtc_amutex_t *mutex = nullptr;
        EXPECT_OK(xtc_amutex_create(&mutex));
        EXPECT_OK(xtc_amutex_lock(mutex, 0));
        const Child waiter = SpawnParked([&] {
            EXPECT_OK(xtc_deadline_push(kHour));
            EXPECT_OK(xtc_amutex_lock(mutex, XTC_FOREVER));
            EXPECT_OK(xtc_amutex_unlock(mutex));
        });
        EXPECT_TRUE(DetailOf(waiter.pid).has_timeout);
        EXPECT_OK(xtc_amutex_unlock(mutex));
        Join(waiter);
        xtc_amutex_destroy(mutex);
    });
}

TEST(Deadline, ASupervisorLeavesItBehind) {
    Simulate(1, [] {
        int n_starts = 0;
        xtc_child_spec_t spec{};
        spec.arg = &n_starts;
        spec.fn = [](void *count) {
            xtc_proc_sleep(++*static_cast<int *>(count) == 1 ? 2 * XTC_SEC : kHour);
        };
        xtc_supervisor_t *sup = nullptr;
        EXPECT_OK(xtc_sup_create(nullptr, &spec, 1, &sup));
        const Child runner = SpawnMonitored([&] {
            EXPECT_OK(xtc_deadline_push(XTC_SEC));
            xtc_sup_main(sup);
        });
        EXPECT_OK(xtc_proc_sleep(3 * XTC_SEC));
        EXPECT_EQ(n_starts, 2);
        EXPECT_OK(xtc_exit_pid(runner.pid, 9));
        Join(runner);
        EXPECT_OK(xtc_sup_release(sup));
    });
}

} // namespace
} // namespace xtc_test
