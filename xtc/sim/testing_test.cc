// What users' tests are built from: buggify, the determinism check, sweeps and running twice.
#include <gmock/gmock.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <set>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Buggify, ASiteIsDecidedOncePerRunWithTheGivenChance) {
    int n_on = 0, n_both = 0;
    for (uint64_t seed = 1; seed <= 400; seed++) {
        const Simulation sim(1, seed);
        EXPECT_FALSE(XTC_SIM_BUGGIFY("one"));
        xtc_sim_buggify_enable(250);
        const bool is_on = XTC_SIM_BUGGIFY("one");
        for (int other = 0; other < 40; other++) {
            (void)XTC_SIM_BUGGIFY(std::to_string(other).c_str());
            EXPECT_EQ(XTC_SIM_BUGGIFY(std::string("one").c_str()), is_on);
        }
        n_on += int(is_on);
        n_both += int(is_on && XTC_SIM_BUGGIFY("two"));
    }
    EXPECT_NEAR(n_on, 100, 30);
    EXPECT_NEAR(n_both, 25, 15);
}

TEST(Buggify, ASettingOutsideHoldsForLaterSimulationsAndOneInsideForThatAlone) {
    xtc_sim_buggify_enable(5000);
    EXPECT_FALSE(XTC_SIM_BUGGIFY("site"));
    for (int i = 0; i < 2; i++) {
        const Simulation sim(1, 1);
        EXPECT_TRUE(XTC_SIM_BUGGIFY("site"));
        Thread([] { EXPECT_FALSE(XTC_SIM_BUGGIFY("site")); }).Join();
        xtc_sim_buggify_enable(0);
        EXPECT_FALSE(XTC_SIM_BUGGIFY("site"));
    }
    xtc_sim_buggify_enable(0);
}

TEST(Buggify, ASiteCanBeForcedEitherWay) {
    const Simulation sim(1, 1);
    EXPECT_OK(xtc_sim_buggify_force("on", 1));
    EXPECT_OK(xtc_sim_buggify_force("off", 0));
    EXPECT_TRUE(XTC_SIM_BUGGIFY("on"));
    xtc_sim_buggify_enable(1000);
    EXPECT_FALSE(XTC_SIM_BUGGIFY("off"));
    EXPECT_OK(xtc_sim_buggify_force("off", -1));
    EXPECT_TRUE(XTC_SIM_BUGGIFY("off"));

    EXPECT_FAILS(xtc_sim_buggify_force(nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_sim_buggify_force(std::string(64, 'x').c_str(), 1), XTC_E_RANGE);
    for (int i = 1; i < 64; i++) {
        EXPECT_OK(xtc_sim_buggify_force(std::to_string(i).c_str(), 1));
    }
    EXPECT_FAILS(xtc_sim_buggify_force("one too many", 1), XTC_E_RANGE);
}

TEST(Buggify, TheLibrarysFailedAllocationNamesItselfAndSparesTheSetUp) {
    Simulation sim(1, 1);
    EXPECT_OK(xtc_sim_buggify_force("xtc.failed_alloc", 1));
    const auto failures = [] {
        int count = 0;
        for (int i = 0; i < 1000; i++) {
            void *memory = xtc_malloc(8);
            count += int(memory == nullptr);
            xtc_free(memory);
        }
        return count;
    };
    EXPECT_EQ(failures(), 0);
    Spawn(sim.loop(0), [&] {
        EXPECT_NEAR(failures(), 31, 20);
        EXPECT_THAT(xtc_last_error(), HasSubstr("xtc.failed_alloc"));
    });
    sim.Run();
}

uint64_t TurnsOfTheOnlyLoop() {
    uint64_t turns = 0;
    EXPECT_EQ(xtc_inspect_loops(
                  [](const xtc_loop_info_t *info, void *out) {
                      *static_cast<uint64_t *>(out) = info->tasks_run;
                      return 0;
                  },
                  &turns),
              1);
    return turns;
}

TEST(Buggify, SpuriousResumesCostTurnsAndCutNoWaitShort) {
    for (const int enabled : {0, 1}) {
        const Body sleeper = [enabled] {
            EXPECT_OK(xtc_sim_buggify_force("xtc.spurious_resume", enabled));
            for (int i = 0; i < 200; i++) {
                const Stopwatch watch;
                EXPECT_EQ(Receive(XTC_SEC), kNoMessage);
                EXPECT_GE(watch.ElapsedNs(), XTC_SEC);
            }
            EXPECT_EQ(TurnsOfTheOnlyLoop() > 201, enabled != 0);
        };
        Simulate(1, sleeper, 1);
    }
}

// What the determinism check reports while `body` runs as a process, with strict mode off.
std::vector<std::string> Trips(const Body &body) {
    const Reports reports;
    Simulate(1, [&] {
        xtc_sim_strict(0);
        body();
    });
    std::vector<std::string> lines = reports.Lines("the simulation reached");
    EXPECT_EQ(size_t(xtc_sim_nondeterminism_count()), lines.size());
    return lines;
}

TEST(DeterminismCheck, NamesEachThingThatTheSeedDoesNotDecide) {
    EXPECT_THAT(Trips([] { (void)(xtc_clock_real() + xtc_clock_mono()); }), IsEmpty());
    EXPECT_THAT(Trips([] { xtc_sim_nondeterminism("the moon"); }),
                ElementsAre(HasSubstr("the moon")));
    xtc_runtime_info_t info{};
    EXPECT_THAT(Trips([&] { EXPECT_OK(xtc_runtime_info(&info)); }),
                ElementsAre(HasSubstr("the environment")));
    EXPECT_THAT(Trips([] {
                    EXPECT_OK(xtc_preempt_set_hog_threshold(kHour));
                    EXPECT_OK(xtc_preempt_set_hog_threshold(0));
                }),
                ElementsAre(HasSubstr("a real clock")));
    EXPECT_THAT(Trips([] { xtc_sim_nondeterminism("the moon"); }),
                ElementsAre(HasSubstr("the moon")));
    xtc_sim_nondeterminism("nothing, outside");
    EXPECT_EQ(xtc_sim_nondeterminism_count(), 1);
}

TEST(DeterminismCheck, ARealDescriptorTripsItAndThenWorks) {
    int ends[2] = {};
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    const auto trips = Trips([&] {
        char byte = 0;
        size_t n = 0;
        SetTimer(xtc_loop_current(), XTC_SEC, [&] { EXPECT_EQ(write(ends[1], "x", 1), 1); });
        EXPECT_OK(xtc_net_read(ends[0], &byte, 1, &n, kHour));
        EXPECT_EQ(byte, 'x');
    });
    EXPECT_THAT(trips, AllOf(testing::Not(IsEmpty()), testing::Each(HasSubstr("real descriptor"))));
    close(ends[0]);
    close(ends[1]);
}

TEST(DeterminismCheck, TripsAtASendOrAKillFromARealThreadWhateverItsTargetIsDoing) {
    const Body bodies[] = {[] { Receive(XTC_FOREVER); }, Idle,
                           [] {
                               for (;;) {
                                   xtc_yield();
                               }
                           }};
    for (const Body &body : bodies) {
        for (const bool kills : {false, true}) {
            const auto trips = Trips([&] {
                const xtc_pid_t pid = Spawn(body);
                Settle();
                Thread([&] { EXPECT_OK(kills ? xtc_exit_pid(pid, 0) : TrySend(pid, 1)); }).Join();
            });
            EXPECT_THAT(trips, ElementsAre(HasSubstr("a real thread")));
        }
    }
}

bool IsAsleep(int64_t thread_id) {
    std::string status;
    std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread_id) + "/stat"), status);
    return status.find(") S ") != std::string::npos;
}

TEST(DeterminismCheck, TripsAtAWakeOfARealThreadWhichStillWakes) {
    xtc_barrier_t *barrier = nullptr;
    ASSERT_OK(xtc_barrier_create(2, &barrier));
    std::atomic<int64_t> id{0};
    Thread waiter([&] {
        id = ThreadId();
        EXPECT_GE(xtc_barrier_wait(barrier), 0);
    });
    ASSERT_TRUE(Eventually([&] { return id != 0 && IsAsleep(id); }));
    EXPECT_THAT(Trips([&] { EXPECT_GE(xtc_barrier_wait(barrier), 0); }),
                ElementsAre(HasSubstr("a real loop or thread")));
    waiter.Join();
    xtc_barrier_destroy(barrier);
}

TEST(DeterminismCheck, TripsAtAWakeOfARealLoop) {
    Loop real;
    const xtc_pid_t outsider = Spawn(real, [] { EXPECT_EQ(Receive(), 5); });
    real.RunReady();
    EXPECT_THAT(Trips([&] { Send(outsider, 5); }), ElementsAre(HasSubstr("a real loop")));
    real.Run();
}

class Death : public testing::Test {
  protected:
    void SetUp() override {
        if (!ChildCanStartThreads() && !kTsan) {
            GTEST_SKIP() << "qemu-user cannot run the test again in a child";
        }
        GTEST_FLAG_SET(death_test_style, "threadsafe");
    }
};

TEST_F(Death, TheDeterminismCheckAbortsInStrictMode) {
    EXPECT_EXIT(Simulate(9, [] { xtc_sim_nondeterminism("the moon"); }),
                testing::KilledBySignal(SIGABRT), "seed 9 reached the moon");
}

TEST_F(Death, ASimulationThatCannotReturnNamesItsSeedAndTheCause) {
    const auto in_the_set_up = [] {
        const Simulation sim(1, 5);
        (void)xtc_proc_sleep(XTC_FOREVER);
    };
    EXPECT_DEATH(in_the_set_up(), "seed 5 is stuck outside a run");
    const auto running = [](const Body &body) {
        Simulation sim(2, 6);
        Spawn(sim.loop(0), body);
        (void)sim.TryRun(1000);
    };
    const Body job = [] {
        (void)xtc_blocking_run([](void *) { return xtc_proc_sleep(XTC_FOREVER); }, nullptr,
                               nullptr);
    };
    EXPECT_DEATH(running(job), "seed 6 cannot finish: a job of the pool");
    const Body spin = [] {
        for (;;) {
            xtc_sim_switch_point();
        }
    };
    EXPECT_DEATH(running(spin), "seed 6 is out of steps");
}

using SeededTest = std::function<int(uint64_t seed)>;

int CallTest(uint64_t seed, void *test) {
    return (*static_cast<SeededTest *>(test))(seed);
}

int Sweep(uint64_t first, uint64_t count, SeededTest test, uint64_t *failed = nullptr) {
    return xtc_sim_sweep(first, count, CallTest, &test, failed);
}

TEST_F(Death, ASweepNamesTheSeedThatEndedTheProgram) {
    const auto ending = [](void (*end)()) {
        Sweep(1, 9, [end](uint64_t seed) {
            Simulate(seed, [&] { seed == 3 ? end() : void(); });
            return 0;
        });
    };
    const char *const line = "seed 3 ended the program; replay it with XTC_SIM_SEED=3";
    EXPECT_EXIT(ending(abort), testing::KilledBySignal(SIGABRT), line);
    EXPECT_DEATH(ending([] { (void)raise(SIGSEGV); }), line);
    EXPECT_DEATH(ending([] { exit(1); }), line);
}

TEST(Sweep, StopsAtTheFirstFailureAndSaysHowToReplayIt) {
    const Reports reports;
    std::vector<uint64_t> seen;
    uint64_t failed = 0;
    const SeededTest test = [&](uint64_t seed) { return seen.push_back(seed), int(seed == 7); };
    EXPECT_OK(Sweep(1, 3, test, &failed));
    EXPECT_EQ(Sweep(6, 9, test, &failed), XTC_E_ABORTED);
    EXPECT_THAT(seen, ElementsAre(1, 2, 3, 6, 7));
    EXPECT_EQ(failed, 7U);
    EXPECT_THAT(reports.Lines(), ElementsAre("xtc: seed 7 failed; replay it with XTC_SIM_SEED=7"));
    struct sigaction after {};
    ASSERT_EQ(sigaction(SIGABRT, nullptr, &after), 0);
    EXPECT_EQ(after.sa_handler, SIG_DFL);
    EXPECT_FAILS(xtc_sim_sweep(1, 1, nullptr, nullptr, nullptr), XTC_E_INVAL);
}

// The seeds that a sweep runs with a variable set; none if it refuses.
std::vector<uint64_t> SeedsWith(const char *name, const char *value) {
    std::vector<uint64_t> seen;
    setenv(name, value, 1);
    const int rc = Sweep(1, 2, [&](uint64_t seed) { return seen.push_back(seed), 0; });
    unsetenv(name);
    EXPECT_EQ(rc, seen.empty() ? XTC_E_INVAL : XTC_OK);
    EXPECT_TRUE(rc == XTC_OK || std::string(xtc_last_error()).find(name) != std::string::npos);
    return seen;
}

TEST(Sweep, TakesItsSeedsFromTheEnvironment) {
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", "018"), ElementsAre(18));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", "0xff"), ElementsAre(255));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", "18446744073709551615"), ElementsAre(UINT64_MAX));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", ""), ElementsAre(1, 2));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", " 0\r"), ElementsAre(0));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEED", "Off"), ElementsAre(1, 2));
    EXPECT_THAT(SeedsWith("XTC_SIM_SEEDS", "0-2"), ElementsAre(0, 1, 2));
    for (const char *bad : {"x", "-1", "1x", "1 1", "18446744073709551616"}) {
        EXPECT_THAT(SeedsWith("XTC_SIM_SEED", bad), IsEmpty()) << bad;
    }
    for (const char *bad : {"5", "5-", "5-4", "1--2", "1-2-3"}) {
        EXPECT_THAT(SeedsWith("XTC_SIM_SEEDS", bad), IsEmpty()) << bad;
    }
}

TEST(Sweep, RefusesATestThatLeavesItsSimulationOpen) {
    xtc_exec_t *exec = nullptr;
    EXPECT_EQ(Sweep(4, 2, [&](uint64_t seed) { return xtc_sim_exec_init(&exec, 1, seed); }),
              XTC_E_INVAL);
    EXPECT_THAT(xtc_last_error(), HasSubstr("with seed 4, the test did not call xtc_exec_fini()"));
    EXPECT_EQ(xtc_sim_active(), 0);
    EXPECT_OK(xtc_exec_fini(exec));
}

// Checks a process that is told which of the two runs it is in.
int CheckTwice(const std::function<void(int run)> &body) {
    int n_runs = 0;
    SeededTest test = [&](uint64_t seed) {
        Simulate(seed, [&] {
            EXPECT_OK(xtc_proc_set_name("worker"));
            body(n_runs++);
        });
        return 0;
    };
    return xtc_sim_check_twice(1, CallTest, &test);
}

TEST(Twice, ReportsTheFirstEventAtWhichTheRunsPart) {
    const Reports reports;
    EXPECT_OK(CheckTwice([](int) { EXPECT_OK(xtc_proc_sleep(int64_t(xtc_sim_rand(XTC_SEC)))); }));
    EXPECT_THAT(reports.Lines(), IsEmpty());
    const auto leaky = [](int run) {
        xtc_sim_note("same", 1);
        xtc_sim_note("leak", uint64_t(run) + 5);
        xtc_sim_note("later", uint64_t(run));
    };
    EXPECT_EQ(CheckTwice(leaky), XTC_E_ABORTED);
    EXPECT_THAT(reports.Lines(), ElementsAre(HasSubstr("#1 (worker) notes 1 as same"),
                                             HasSubstr("#1 (worker) notes 5 as leak"),
                                             HasSubstr("#1 (worker) notes 6 as leak")));
    EXPECT_THAT(xtc_last_error(), HasSubstr("the runs part at event 4"));
}

TEST(Twice, SeesADifferentSleepAndARunThatIsLongerOrShorter) {
    const Reports reports;
    EXPECT_EQ(CheckTwice([](int run) { EXPECT_OK(xtc_proc_sleep(XTC_SEC + run)); }), XTC_E_ABORTED);
    EXPECT_THAT(xtc_last_error(), HasSubstr("resumes from a sleep"));
    for (const int longer : {0, 1}) {
        EXPECT_EQ(CheckTwice([longer](int run) { run == longer ? xtc_yield() : void(); }),
                  XTC_E_ABORTED);
        EXPECT_THAT(xtc_last_error(), AllOf(HasSubstr("the end"), HasSubstr("after a yield")));
    }
    SeededTest idle = [](uint64_t) { return 0; };
    EXPECT_FAILS(xtc_sim_check_twice(1, CallTest, &idle), XTC_E_INVAL);
}

TEST(Rand, FollowsTheSeedInsideAndNothingOutside) {
    const auto draws = [] {
        std::set<uint64_t> seen;
        for (int i = 0; i < 200; i++) {
            seen.insert(xtc_sim_rand(5));
        }
        EXPECT_THAT(seen, ElementsAre(0, 1, 2, 3, 4));
        return xtc_sim_rand(0);
    };
    uint64_t drawn[3] = {};
    for (int i = 0; i < 3; i++) {
        const Simulation sim(1, uint64_t(i) / 2);
        drawn[i] = draws();
    }
    EXPECT_EQ(drawn[0], drawn[1]);
    EXPECT_NE(drawn[0], drawn[2]);
    EXPECT_NE(draws(), draws());
}

} // namespace
} // namespace xtc_test
