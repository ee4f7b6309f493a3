// The profiler's calls, and that it harms nothing. readers_test.sh has what its files say.
#include <dlfcn.h>
#include <link.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <fstream>
#include <map>
#include <sstream>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

struct Counts {
    std::map<std::string, int> samples; // by name
    uint64_t lost = 0;
};

int64_t ThreadCpuNs() {
    timespec now = {};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec * XTC_SEC + now.tv_nsec;
}

void Burn(
    int64_t ns, const Body &step = [] { Spin(20000); }) {
    for (const int64_t end_ns = ThreadCpuNs() + ns; ThreadCpuNs() < end_ns;) {
        step();
    }
}

void (*HandlerOf(int signo))(int) {
    struct sigaction action = {};
    sigaction(signo, nullptr, &action);
    return action.sa_handler;
}

bool IsFatal(int signo) {
    int status = 0;
    const pid_t child = fork();
    if (child == 0) {
        _exit(raise(signo));
    }
    return waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == signo;
}

class Prof : public testing::Test {
  protected:
    void Start(xtc_prof_mode_t mode = XTC_PROF_CPU) {
        opts_.mode = mode;
        ASSERT_OK(xtc_prof_start(&opts_));
    }

    Counts Stop() {
        EXPECT_OK(xtc_prof_stop());
        std::stringstream stream;
        stream << std::ifstream(path_).rdbuf();
        const std::string file = stream.str();
        const auto number = [&](size_t at, size_t size) {
            uint64_t value = 0;
            memcpy(&value, &file.at(at), size);
            return value;
        };
        std::map<uint64_t, std::string> names;
        Counts counts;
        for (size_t at = number(40, 8); at < number(40, 8) + number(48, 8);
             at += number(at + 6, 2)) {
            if (number(at, 4) == 3) {
                names[number(at + 12, 4)] = &file[at + 16];
            } else if (number(at, 4) == 9) {
                counts.samples[names.at(number(at + 20, 4))]++;
            } else if (number(at, 4) == 13) {
                counts.lost += number(at + 8, 8);
            }
        }
        return counts;
    }

    ScratchDir dir_;
    const std::string path_ = dir_ / "perf.data";
    xtc_prof_opts_t opts_ = {path_.c_str(), 1000, XTC_PROF_CPU, 0, {}};
};

TEST_F(Prof, RefusesBadOptionsAndCallsOutOfTurn) {
    const auto refusal = [&](auto change) {
        xtc_prof_opts_t opts = opts_;
        change(opts);
        return xtc_prof_start(&opts);
    };
    EXPECT_EQ(refusal([](auto &opts) { opts.hz = -1; }), XTC_E_INVAL);
    EXPECT_EQ(refusal([](auto &opts) { opts.hz = XTC_PROF_HZ_MAX + 1; }), XTC_E_RANGE);
    EXPECT_EQ(refusal([](auto &opts) { opts.mode = static_cast<xtc_prof_mode_t>(3); }),
              XTC_E_INVAL);
    EXPECT_EQ(refusal([](auto &opts) { opts.reserved[5] = 1; }), XTC_E_INVAL);
    EXPECT_EQ(refusal([](auto &opts) { opts.signo = SIGSEGV; }), XTC_E_INVAL);
    EXPECT_EQ(refusal([](auto &opts) { opts.path = "/no/folder/file"; }), XTC_E_IO);
    EXPECT_TRUE(Mentions(xtc_last_error(), "/no/folder/file: no such file or directory"));
    EXPECT_FAILS(xtc_prof_stop(), XTC_E_INVAL);
    Start();
    EXPECT_FAILS(xtc_prof_start(&opts_), XTC_E_INVAL);
    EXPECT_FAILS(xtc_preempt_set_signal(SIGPROF), XTC_E_INVAL);
    Loop loop;
    SetTimer(loop, 0, [] { EXPECT_FAILS(xtc_prof_stop(), XTC_E_INVAL); });
    loop.Run();
    EXPECT_NE(access(path_.c_str(), F_OK), 0);
    EXPECT_EQ(Stop().lost, 0U);
}

TEST_F(Prof, StartsAndStopsAgainAndAgainFromAProcess) {
    if (kTsan) {
        GTEST_SKIP() << "TSan delivers signals too late to tell whose they were";
    }
    InProcess([&] {
        for (const char *name : {"one", "two", "three"}) {
            EXPECT_OK(xtc_proc_set_name(name));
            // A CPU timer fires only at a tick that finds its thread running, which on a busy
            // machine may not happen in so short a time.
            EXPECT_TRUE(Eventually([&] {
                Start();
                Burn(50 * XTC_MS);
                Counts counts = Stop();
                EXPECT_EQ(counts.samples.count(name[0] == 'o' ? "two" : "one"), 0U);
                return counts.samples[name] >= 30;
            }));
        }
    });
    EXPECT_TRUE(IsFatal(SIGPROF));
}

TEST_F(Prof, SeesALoopAndAJobThatWereBusyBeforeItsStart) {
    if (kTsan) {
        GTEST_SKIP() << "TSan delivers signals too late to tell whose they were";
    }
    static std::atomic<int> stage;
    const auto hog = [](void *) {
        stage++;
        while (stage < 3) {
        }
        Burn(50 * XTC_MS);
        return 0;
    };
    stage = 0;
    Loop loop;
    Spawn(loop, [&] { EXPECT_OK(xtc_blocking_run(hog, nullptr, nullptr)); });
    Spawn(
        loop, [&] { hog(nullptr); }, Options().Name("hog"));
    Thread runner([&] { loop.Run(); });
    EXPECT_TRUE(Eventually([] { return stage == 2; }));
    Start();
    stage++;
    runner.Join();
    xtc_blocking_shutdown();
    Counts counts = Stop();
    EXPECT_GE(counts.samples["hog"], 30);
    EXPECT_GE(counts.samples["xtc-blocking"], 30);
}

TEST_F(Prof, TakesAnotherSignalThoughBlockedAndPassesOnThoseOfOthers) {
    static std::atomic<int> n_own;
    void (*const own)(int) = [](int) { n_own++; };
    sigset_t mask;
    n_own = 0;
    std::signal(SIGUSR1, own);
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    opts_.signo = SIGUSR1;
    const auto usual = HandlerOf(SIGPROF);
    Start();
    EXPECT_EQ(HandlerOf(SIGPROF), usual);
    Thread([&] {
        pthread_sigmask(SIG_BLOCK, &mask, nullptr);
        InProcess([] { Burn(50 * XTC_MS); });
    }).Join();
    EXPECT_EQ(n_own, 0);
    EXPECT_EQ(raise(SIGUSR1), 0);
    EXPECT_TRUE(Eventually([] { return n_own == 1; }));
    EXPECT_FALSE(Stop().samples.empty());
    EXPECT_EQ(std::signal(SIGUSR1, SIG_DFL), own);
}

TEST_F(Prof, TimeWithItsSignalBlockedIsLostAndNotChargedElsewhere) {
    if (kTsan) {
        GTEST_SKIP() << "TSan delivers signals too late to tell where they came";
    }
    std::atomic<int> stage{0};
    Loop loop;
    Spawn(loop, [&] {
        stage = 1;
        while (stage == 1) {
        }
        Burn(100 * XTC_MS);
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
    });
    Thread runner([&] {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, nullptr);
        loop.Run();
    });
    EXPECT_TRUE(Eventually([&] { return stage == 1; }));
    Start();
    stage = 2;
    runner.Join();
    Counts counts = Stop();
    EXPECT_LT(counts.samples["xtc-loop"], 50);
    EXPECT_GT(counts.lost, 0U);
}

TEST_F(Prof, ThreadsShorterThanHalfAPeriodAreSampled) {
    opts_.hz = 40;
    Start();
    for (int i = 0; i < 40; i++) {
        Thread([] { InProcess([] { Burn(10 * XTC_MS); }); }).Join();
    }
    EXPECT_FALSE(Stop().samples.empty());
}

// The profiler's thread needs the loader's lock, which a callback of dl_iterate_phdr() holds.
TEST_F(Prof, CountsTheSamplesThatFindNoRoom) {
    if (kTsan) {
        GTEST_SKIP() << "TSan delivers signals too late for a stack to be read";
    }
    if (!kGlibc) {
        GTEST_SKIP() << "a static musl program has no loader to hold up";
    }
    Start();
    InProcess([] {
        char deep[20 << 10];
        KeepOnStack(deep);
        const auto stall = [](dl_phdr_info *, size_t, void *) {
            Burn(600 * XTC_MS);
            return 1;
        };
        dl_iterate_phdr(stall, nullptr);
        KeepOnStack(deep);
    });
    Counts counts = Stop();
    EXPECT_GT(counts.lost, 0U);
    EXPECT_NEAR(counts.lost + counts.samples["process"], 600, 40);
}

// The timer here stands for one of the profiler's, whose signal was on its way at the stop.
TEST_F(Prof, ATimersSignalAfterTheStopIsDropped) {
    sigevent event = {};
    const itimerspec at_once = {{0, 0}, {0, 1}};
    timer_t timer;
    Start();
    EXPECT_OK(xtc_prof_stop());
    event.sigev_notify = SIGEV_SIGNAL;
    event.sigev_signo = SIGPROF;
    ASSERT_EQ(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
    ASSERT_EQ(timer_settime(timer, 0, &at_once, nullptr), 0);
    EXPECT_OK(xtc_proc_sleep(20 * XTC_MS));
    EXPECT_EQ(timer_delete(timer), 0);
    EXPECT_TRUE(IsFatal(SIGPROF));
}

TEST_F(Prof, OnlyTheWallProfileHasATurnThatIsBlockedInTheKernel) {
    if (getenv("XTC_TEST_UNDER_QEMU") != nullptr) {
        GTEST_SKIP() << "the kernel tells where the emulator is blocked, and not the program";
    }
    std::atomic<bool> is_running{false};
    int ends[2];
    ASSERT_EQ(pipe(ends), 0);
    Loop loop;
    const Body block = [&] {
        char byte = 0;
        is_running = true;
        EXPECT_EQ(read(ends[0], &byte, 1), 1); // which a signal would interrupt
    };
    Spawn(loop, block, Options().Name("blocker"));
    Thread runner([&] { loop.Run(); });
    const auto samples_of = [&](xtc_prof_mode_t mode) {
        Start(mode);
        usleep(50000);
        return Stop().samples["blocker"];
    };
    EXPECT_TRUE(Eventually([&] { return is_running && samples_of(XTC_PROF_WALL) >= 5; }));
    EXPECT_EQ(samples_of(XTC_PROF_CPU), 0);
    EXPECT_EQ(samples_of(XTC_PROF_PARKED), 0);
    EXPECT_EQ(write(ends[1], "", 1), 1);
    runner.Join();
    close(ends[0]), close(ends[1]);
}

TEST_F(Prof, AFailedWriteIsTheStopsErrorAndKeepsTheOldFile) {
    rlimit usual = {};
    std::ofstream(path_) << "old";
    Start();
    getrlimit(RLIMIT_FSIZE, &usual);
    const rlimit small = {100, usual.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    const int result = xtc_prof_stop();
    setrlimit(RLIMIT_FSIZE, &usual);
    EXPECT_EQ(result, XTC_E_IO);
    EXPECT_TRUE(Mentions(xtc_last_error(), "perf.data: file too large"));
    EXPECT_EQ(std::ifstream(path_).get(), 'o');
}

TEST_F(Prof, TakesOnlyTheSignalsThatWouldEndTheProgramAndGivesThemBack) {
    void (*const own)(int) = [](int) {};
    const auto interrupt = std::signal(SIGINT, own), terminate = std::signal(SIGTERM, SIG_DFL);
    Start(XTC_PROF_PARKED);
    EXPECT_EQ(HandlerOf(SIGINT), own);
    struct sigaction ours = {};
    sigaction(SIGTERM, nullptr, &ours);
    ASSERT_NE(ours.sa_handler, SIG_DFL);
    const auto hang_up = std::signal(SIGHUP, own);
    std::signal(SIGTERM, own);
    ours.sa_sigaction(SIGTERM, nullptr, nullptr); // as a handler that passes signals on would
    sigaction(SIGTERM, &ours, nullptr);
    Stop();
    EXPECT_EQ(std::signal(SIGTERM, terminate), SIG_DFL);
    EXPECT_EQ(std::signal(SIGINT, interrupt), own);
    EXPECT_EQ(std::signal(SIGHUP, hang_up == SIG_IGN ? SIG_IGN : SIG_DFL), own);
}

TEST_F(Prof, AForkedChildLeavesTheProfileAloneAndCanMakeItsOwn) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    Start(XTC_PROF_WALL);
    InProcess([] {});
    EXPECT_TRUE(PassesInChild([&] {
        EXPECT_TRUE(IsFatal(SIGPROF));
        EXPECT_FAILS(xtc_prof_stop(), XTC_E_INVAL);
        Start(XTC_PROF_WALL);
        InProcess([] { Burn(30 * XTC_MS); }, Options().Name("child"));
        EXPECT_GT(Stop().samples["child"], 0);
    }));
    EXPECT_EQ(Stop().samples.count("child"), 0U);
}

TEST_F(Prof, ASampleNeedsNoRoomOnAFibersStack) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer's frames do not fit";
    }
    Burn(1); // binds the clock's symbol, which takes more stack than is left below
    Start();
    InProcess(
        [] {
            char used[12500];
            KeepOnStack(used);
            Burn(50 * XTC_MS);
            KeepOnStack(used);
        },
        Options().Stack(XTC_STACK_MIN));
    EXPECT_GE(Stop().samples["process"], 30);
}

TEST_F(Prof, SamplesInMallocDlopenThrowsSwitchesAndTicksHarmNothing) {
    const char *const library = getenv("LIBRARY");
    const std::string long_name(100, 'n');
    const Body steps[] = {
        [] { free(memset(malloc(5000), 1, 5000)); },
        [&] {
            if (void *const handle = dlopen(library, RTLD_NOW)) {
                dlclose(handle);
            } else {
                ASSERT_FALSE(kGlibc) << "only a static musl program cannot load one";
            }
        },
        [] { EXPECT_THROW(throw 1, int); },
        [&] {
            xtc_proc_opts_t named = Options().Name(long_name.c_str()).Migratable();
            EXPECT_OK(xtc_proc_spawn(xtc_loop_current(), DoNothing, nullptr, &named, nullptr));
        },
        [] { EXPECT_OK(xtc_proc_sleep(10 * XTC_US)); },
        [] {
            xtc_preempt_region_enter();
            Spin(100000);
            xtc_preempt_region_leave();
        },
    };
    std::atomic<bool> is_over{false};
    Executor exec(2);
    ASSERT_OK(xtc_exec_set_preempt(exec, 200 * XTC_US));
    xtc_preempt_set_involuntary(1);
    opts_.hz = XTC_PROF_HZ_MAX;
    for (const Body &step : steps) {
        for (int i = 0; i < 2; i++) {
            const Body repeat = [&] {
                for (; !is_over; xtc_yield()) {
                    step();
                }
            };
            Spawn(exec.loop(i), repeat, Options().Migratable().Stack(256 << 10));
        }
    }
    Thread runner([&] { exec.Run(); });
    for (int round = 0; round < 8; round++) {
        Start(XTC_PROF_WALL);
        EXPECT_OK(xtc_proc_sleep(100 * XTC_MS));
        EXPECT_FALSE(Stop().samples.empty());
    }
    is_over = true;
    runner.Join();
    xtc_preempt_set_involuntary(0);
}

} // namespace
} // namespace xtc_test
