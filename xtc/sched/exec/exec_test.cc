// The executor: its loops, its threads and when it returns.
#include <sched.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <set>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kLoops = 4;

TEST(Executor, RefusesNull) {
    EXPECT_FAILS(xtc_exec_init(nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_run(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_stop(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_fini(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_n_loops(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_spawn(nullptr, FinishTask, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_spawn_on(nullptr, 0, FinishTask, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_EQ(xtc_exec_loop(nullptr, 0), nullptr);
    const Executor exec(1);
    EXPECT_FAILS(xtc_exec_spawn(exec, nullptr, nullptr, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_spawn_on(exec, 0, nullptr, nullptr, nullptr), XTC_E_INVAL);
}

TEST(Executor, RefusesALoopCountOutOfRange) {
    xtc_exec_t *exec = nullptr;
    EXPECT_FAILS(xtc_exec_init(&exec, -1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_exec_init(&exec, XTC_EXEC_LOOPS_MAX + 1), XTC_E_RANGE);
    EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(XTC_EXEC_LOOPS_MAX)));
}

TEST(Executor, HasTheLoopsThatWereAskedFor) {
    for (const int count : {1, 3, XTC_EXEC_LOOPS_MAX}) {
        const Executor exec(count);
        EXPECT_EQ(xtc_exec_n_loops(exec), count);
        EXPECT_NE(exec.loop(count - 1), nullptr);
        for (const int index : {-1, count}) {
            EXPECT_EQ(exec.loop(index), nullptr);
            EXPECT_FAILS(xtc_exec_spawn_on(exec, index, FinishTask, nullptr, nullptr), XTC_E_INVAL);
        }
    }
}

TEST(Executor, TheDefaultLoopCountFollowsTheAffinityMask) {
    EXPECT_TRUE(PassesInChild([] {
        cpu_set_t one;
        CPU_ZERO(&one);
        CPU_SET(sched_getcpu(), &one);
        ASSERT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
        EXPECT_EQ(xtc_exec_n_loops(Executor(0)), 1);
    }));
}

TEST(Executor, OwnsItsLoops) {
    const Executor exec(2);
    EXPECT_FAILS(xtc_loop_run(exec.loop(0)), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_run_once(exec.loop(1), 0), XTC_E_INVAL);
    EXPECT_FAILS(xtc_loop_fini(exec.loop(1)), XTC_E_INVAL);
}

TEST(Executor, RefusesToRunOrFinishWhileItRunsOrFromALoop) {
    Executor other(1);
    Executor exec(2);
    InProcess(exec, [&] {
        EXPECT_FAILS(xtc_exec_run(other), XTC_E_INVAL);
        EXPECT_FAILS(xtc_exec_fini(other), XTC_E_INVAL);
        const Thread plain([&] {
            EXPECT_FAILS(xtc_exec_run(exec), XTC_E_INVAL);
            EXPECT_FAILS(xtc_exec_fini(exec), XTC_E_INVAL);
        });
    });
}

struct Place {
    int index = -1;
    int64_t thread = 0;
    xtc_loop_t *loop = nullptr;
};

int RecordPlace(xtc_task_t * /*self*/, void *place) {
    *static_cast<Place *>(place) = {xtc_exec_loop_id(), ThreadId(), xtc_loop_current()};
    return XTC_TASK_DONE;
}

TEST(Executor, RunsLoopZeroHereAndEachOtherOnItsOwnThread) {
    Executor exec(kLoops);
    for (int run = 0; run < 3; run++) {
        std::array<Place, kLoops> places;
        for (int i = 0; i < kLoops; i++) {
            EXPECT_OK(xtc_exec_spawn_on(exec, i, RecordPlace, &places.at(i), nullptr));
        }
        exec.Run();
        std::set<int64_t> threads;
        for (int i = 0; i < kLoops; i++) {
            EXPECT_EQ(places.at(i).index, i);
            EXPECT_EQ(places.at(i).loop, exec.loop(i));
            threads.insert(places.at(i).thread);
        }
        EXPECT_EQ(threads.size(), places.size());
        EXPECT_EQ(places[0].thread, ThreadId());
        EXPECT_EQ(xtc_exec_loop_id(), -1);
    }
}

TEST(Executor, ItsThreadsAreGoneWhenItReturns) {
    static std::atomic<int> ended{0};
    struct Witness {
        ~Witness() { ended++; }
    };
    ended = 0;
    Executor exec(kLoops);
    for (int i = 1; i < kLoops; i++) {
        Spawn(exec.loop(i), [] { thread_local const Witness witness; });
    }
    exec.Run();
    EXPECT_EQ(ended, kLoops - 1);
}

TEST(Executor, RunsWhileWorkHopsFromLoopToLoop) {
    // At each hop the only work is on its way between two loops.
    constexpr int kHops = 50;
    Executor exec(kLoops);
    for (int run = 0; run < Scaled(100); run++) {
        int hops = 0;
        Body hop = [&] {
            if (++hops == kHops) {
                return;
            }
            xtc_loop_t *next = exec.loop(hops % kLoops);
            EXPECT_OK(hops % 3 == 0 ? xtc_timer_set(next, 0, Call, &hop, nullptr)
                                    : xtc_proc_spawn(next, Call, &hop, nullptr, nullptr));
        };
        Spawn(exec.loop(0), hop);
        exec.Run();
        ASSERT_EQ(hops, kHops);
    }
}

TEST(Executor, ReturnsWhenOnlyDaemonsAreLeft) {
    bool finished = false;
    Executor exec(kLoops);
    exec.Run();
    const xtc_pid_t daemon = Spawn(exec.loop(1), Idle, Options().Daemon());
    Spawn(exec.loop(2), [&] { finished = xtc_proc_sleep(2 * XTC_MS) == XTC_OK; });
    exec.Run();
    EXPECT_TRUE(finished);
    EXPECT_TRUE(IsAlive(daemon));
}

TEST(Executor, StopsFromAnywhereAndRunsOnAfterwards) {
    std::atomic<int> received{0};
    std::array<xtc_pid_t, kLoops> pids{};
    Executor exec(kLoops);
    for (int i = 0; i < kLoops; i++) {
        pids.at(i) = Spawn(exec.loop(i), [&] { received += Receive(XTC_FOREVER); });
    }
    const Body stop = [&] { EXPECT_OK(xtc_exec_stop(exec)); };
    stop();
    exec.Run();
    for (int round = 0; round < 20; round++) {
        const Thread stopper(stop);
        exec.Run();
    }
    Spawn(exec.loop(3), [&] { EXPECT_OK(xtc_loop_stop(exec.loop(1))); });
    exec.Run();
    for (const xtc_pid_t pid : pids) {
        Send(pid, 1);
    }
    exec.Run();
    EXPECT_EQ(received, kLoops);
}

TEST(Executor, FiniEndsEachProcessOnItsOwnThread) {
    const int64_t before = MemoryUsed();
    std::atomic<int> started{0};
    int ended = 0;
    Executor exec(kLoops);
    const Body body = [&] {
        AtExit([&, own = ThreadId(), loop = xtc_loop_current()] {
            // A migratable process may have been stolen.
            ended += (ThreadId() == own) == (xtc_loop_current() == loop) ? 1 : 0;
        });
        if (++started == 2 * kLoops) {
            EXPECT_OK(xtc_exec_stop(exec));
        }
        Idle();
    };
    for (int i = 0; i < 2 * kLoops; i++) {
        Spawn(exec.loop(i % kLoops), body, Options().Migratable(i >= kLoops));
    }
    exec.Run();
    EXPECT_OK(xtc_exec_spawn(exec, FinishTask, nullptr, nullptr));
    exec.Finish();
    EXPECT_EQ(ended, 2 * kLoops);
    EXPECT_EQ(MemoryUsed(), before);
}

TEST(Executor, APinnedProcessKeepsItsThreadFromRunToRunAndFiniEndsTheThread) {
    static std::atomic<int> n_threads_ended;
    struct Witness {
        ~Witness() { n_threads_ended++; }
    };
    n_threads_ended = 0;
    std::vector<int64_t> threads;
    Executor exec(2);
    const xtc_pid_t pid = Spawn(exec.loop(1), [&] {
        thread_local const Witness witness;
        AtExit([&] { threads.push_back(ThreadId()); });
        for (;;) {
            threads.push_back(ThreadId());
            EXPECT_OK(xtc_exec_stop(exec));
            Receive(XTC_FOREVER);
        }
    });
    exec.Run();
    Send(pid, 1);
    Thread([&] { exec.Run(); }).Join();
    EXPECT_EQ(n_threads_ended, 0);
    exec.Finish();
    EXPECT_EQ(threads, std::vector<int64_t>(3, threads.at(0)));
    EXPECT_EQ(n_threads_ended, 1);
}

TEST(Executor, BetweenRunsItsThreadsTakeNoSignal) {
    if (!ChildCanStartThreads()) {
        GTEST_SKIP() << "a forked child cannot start threads here";
    }
    EXPECT_TRUE(PassesInChild([] {
        Executor exec(2);
        Spawn(exec.loop(1), Idle, Options().Daemon());
        exec.Run();
        sigset_t term;
        int signo = 0;
        sigemptyset(&term);
        sigaddset(&term, SIGTERM);
        pthread_sigmask(SIG_BLOCK, &term, nullptr);
        kill(getpid(), SIGTERM);
        EXPECT_EQ(sigwait(&term, &signo), 0);
    }));
}

TEST(Pinning, OnlyTheThreadOfAPinnedProcessMayRunItsLoop) {
    Loop loop;
    Spawn(loop, Idle, Options().Migratable().Daemon());
    Thread([&] { loop.Run(); }).Join();
    const xtc_pid_t pid = Spawn(
        loop, [] { Receive(); }, Options().Name("homebody"));
    loop.RunReady();
    Thread([&] {
        EXPECT_FAILS(xtc_loop_run_once(loop, 0), XTC_E_INVAL);
        EXPECT_FAILS(xtc_loop_run(loop), XTC_E_INVAL);
        EXPECT_TRUE(Mentions(xtc_last_error(), "(homebody) is pinned"));
    }).Join();
    Send(pid, 1);
    loop.Run();
    Thread([&] { loop.Run(); }).Join();
}

TEST(Pinning, AFinishThatResumesAProcessOnAnotherThreadSaysSo) {
    for (const int unwinds : {0, 1}) {
        const Reports reports;
        Loop loop;
        Spawn(loop, [unwinds] {
            EXPECT_OK(xtc_proc_unwind_on_kill(unwinds));
            (void)xtc_proc_sleep(XTC_FOREVER);
        });
        Thread([&] { loop.RunReady(); }).Join();
        loop.Finish();
        EXPECT_EQ(reports.Lines("cleans up on another thread").size(),
                  static_cast<size_t>(unwinds));
    }
}

TEST(Executor, FiniLetsHooksOnDifferentLoopsTalk) {
    std::array<xtc_pid_t, 2> pids{};
    std::atomic<int> started{0};
    int heard = 0;
    Executor exec(2);
    for (int i = 0; i < 2; i++) {
        pids.at(i) = Spawn(exec.loop(i), [&, i] {
            AtExit([&, i] {
                Send(pids.at(1 - i), 1);
                heard += Receive();
            });
            if (++started == 2) {
                EXPECT_OK(xtc_exec_stop(exec));
            }
            Idle();
        });
    }
    exec.Run();
    exec.Finish();
    EXPECT_EQ(heard, 2);
}

TEST(Executor, UsesNoCpuWhileIdle) {
    Executor exec(kLoops);
    InProcess(exec, [&] {
        for (int i = 0; i < kLoops; i++) {
            const xtc_pid_t pid = Spawn(exec.loop(i), Idle, Options().Migratable(i % 2 == 0));
            ASSERT_TRUE(Eventually([&] { return IsParked(pid); }));
        }
        const int64_t switches_before = VoluntarySwitches();
        const int64_t cpu_before = CpuTimeNs();
        EXPECT_OK(xtc_proc_sleep(500 * XTC_MS));
        // Loops that polled even every 20 ms would switch 100 times.
        EXPECT_LT(VoluntarySwitches() - switches_before, 50);
        EXPECT_LT(CpuTimeNs() - cpu_before, 100 * XTC_MS);
    });
}

TEST(Rerun, AKeptThreadFollowsItsCallersSignalMask) {
    Executor exec(2);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGUSR2);
    Spawn(exec.loop(1), Idle, Options().Daemon());
    for (const int how : {SIG_UNBLOCK, SIG_BLOCK, SIG_UNBLOCK}) {
        sigset_t found;
        ASSERT_EQ(pthread_sigmask(how, &signals, nullptr), 0);
        Spawn(exec.loop(1), [&] { pthread_sigmask(SIG_BLOCK, nullptr, &found); });
        exec.Run();
        EXPECT_EQ(sigismember(&found, SIGUSR2), how == SIG_BLOCK ? 1 : 0);
    }
}

} // namespace
} // namespace xtc_test
