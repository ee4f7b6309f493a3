// The stack of a task in each state that it can be in.
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using Frames = std::vector<uintptr_t>;

// The address in Nested() that a stack below it has.
std::atomic<uintptr_t> nested_at{0};

__attribute__((noinline)) void CallAndNote(const Body &body) {
    nested_at = reinterpret_cast<uintptr_t>(__builtin_return_address(0)) - 1;
    body();
    __asm__ volatile("");
}

__attribute__((noinline)) void Nested(const Body &body) {
    CallAndNote(body);
    __asm__ volatile("");
}

Frames StackOf(xtc_pid_t pid) {
    Frames frames(XTC_STACK_FRAMES_MAX);
    const int count = xtc_proc_stack(pid, frames.data(), XTC_STACK_FRAMES_MAX);
    EXPECT_GT(count, 0) << xtc_last_error();
    frames.resize(static_cast<size_t>(std::max(count, 0)));
    return frames;
}

bool IsNested(const Frames &frames) {
    return std::count(frames.begin(), frames.end(), nested_at.load()) == 1;
}

// Under qemu-user the kernel sees the emulator, and TSan holds signals back.
#define SKIP_UNLESS_THREADS_CAN_BE_SAMPLED()                                                       \
    if (kTsan || std::getenv("XTC_TEST_UNDER_QEMU") != nullptr) {                                  \
        GTEST_SKIP() << "threads cannot be sampled here";                                          \
    }

TEST(Backtrace, RefusesMistakes) {
    uintptr_t frame = 0;
    Loop loop;
    const xtc_pid_t ended = Spawn(loop, [] {});
    EXPECT_FAILS(xtc_proc_stack(ended, nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_proc_stack(ended, &frame, 0), XTC_E_INVAL);
    loop.Run();
    EXPECT_FAILS(xtc_proc_stack(ended, &frame, 1), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_proc_stack(XTC_PID_NONE, &frame, 1), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_loop_stack(0, &frame, 1), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_loop_stack(-1, &frame, 1), XTC_E_NOTFOUND);
    EXPECT_FAILS(xtc_inspect_set_signal(SIGSEGV), XTC_E_INVAL);
}

TEST(Backtrace, OfTasksThatAreNotRunning) {
    InProcess([] {
        xtc_pid_t unstarted = XTC_PID_NONE;
        ASSERT_OK(xtc_proc_spawn(xtc_loop_current(), DoNothing, nullptr, nullptr, &unstarted));
        EXPECT_EQ(StackOf(unstarted), Frames{reinterpret_cast<uintptr_t>(DoNothing)});
        const xtc_pid_t parked = Spawn([] { Nested(Idle); });
        const xtc_pid_t hibernating = Spawn([] { xtc_proc_hibernate(ParkForever, nullptr); });
        xtc_task_t *queued = Async(xtc_loop_current(), [] { Nested([] { xtc_yield(); }); });
        xtc_yield();
        EXPECT_TRUE(IsNested(StackOf(parked)));
        EXPECT_TRUE(IsNested(StackOf(reinterpret_cast<uintptr_t>(queued))));
        EXPECT_EQ(StackOf(hibernating), Frames{reinterpret_cast<uintptr_t>(ParkForever)});
        uintptr_t two[3] = {};
        EXPECT_EQ(xtc_proc_stack(parked, two, 2), 2);
        EXPECT_EQ(two[2], 0U);
    });
}

TEST(Backtrace, OfTheCaller) {
    InProcess([] { Nested([] { EXPECT_TRUE(IsNested(StackOf(xtc_self()))); }); });
}

TEST(Backtrace, OfAHogThatComputes) {
    SKIP_UNLESS_THREADS_CAN_BE_SAMPLED();
    std::atomic<int> phase{0};
    const auto before = std::signal(SIGPROF, SIG_IGN);
    Loop loop;
    const xtc_pid_t hog = Spawn(loop, [&] {
        Nested([&] {
            for (phase = 1; phase == 1;) {
            }
        });
    });
    Thread runner([&] { loop.Run(); });
    ASSERT_TRUE(Eventually([&] { return phase == 1; }));
    Frames frames(XTC_STACK_FRAMES_MAX);
    EXPECT_TRUE(
        Eventually([&] { return xtc_proc_stack(hog, frames.data(), XTC_STACK_FRAMES_MAX) > 0; }));
    EXPECT_TRUE(IsNested(frames));
    phase = 2;
    EXPECT_EQ(std::signal(SIGPROF, before), SIG_IGN);
}

__attribute__((noinline)) void PollBesideABuffer(int fd) {
    char unfilled[4096];
    pollfd wait = {fd, POLLIN, 0};
    KeepOnStack(&unfilled);
    EXPECT_EQ(poll(&wait, 1, -1), 1);
}

TEST(Backtrace, OfABlockedTimerCallbackLeavesItsSystemCallAlone) {
    SKIP_UNLESS_THREADS_CAN_BE_SAMPLED();
    if (!kGlibc) {
        GTEST_SKIP() << "musl has no unwind tables";
    }
    int fds[2];
    ASSERT_EQ(pipe(fds), 0);
    Loop loop;
    SetTimer(loop, 0, [&] {
        Nested([&] {
            Nested([] { Nested([] {}); }); // its frames stay behind in the buffer
            PollBesideABuffer(fds[0]);
            __asm__ volatile("");
        });
    });
    Thread runner([&] { loop.Run(); });
    Frames frames(XTC_STACK_FRAMES_MAX);
    EXPECT_TRUE(Eventually([&] {
        const int count = xtc_loop_stack(0, frames.data(), XTC_STACK_FRAMES_MAX);
        std::fill(frames.begin() + std::max(count, 0), frames.end(), 0);
        return std::any_of(frames.begin(), frames.end(),
                           [](uintptr_t frame) {
                               return frame - reinterpret_cast<uintptr_t>(PollBesideABuffer) < 1024;
                           }) &&
               IsNested(frames);
    }));
    for (int i = 0; i < 20; i++) {
        xtc_loop_stack(0, frames.data(), XTC_STACK_FRAMES_MAX);
    }
    EXPECT_EQ(write(fds[1], "x", 1), 1);
    runner.Join();
    close(fds[0]), close(fds[1]);
}

TEST(Backtrace, AThreadThatBlocksTheSignalGivesAnErrorUntilAnotherIsChosen) {
    SKIP_UNLESS_THREADS_CAN_BE_SAMPLED();
    std::atomic<int> phase{0};
    Loop loop;
    const xtc_pid_t hog = Spawn(loop, [&] {
        sigset_t one;
        sigemptyset(&one), sigaddset(&one, SIGPROF);
        pthread_sigmask(SIG_BLOCK, &one, nullptr);
        for (phase = 1; phase == 1;) {
        }
        pthread_sigmask(SIG_UNBLOCK, &one, nullptr); // one left pending would kill the test
    });
    Thread runner([&] { loop.Run(); });
    ASSERT_TRUE(Eventually([&] { return phase == 1; }));
    uintptr_t frame = 0;
    EXPECT_FAILS(xtc_proc_stack(hog, &frame, 1), XTC_E_AGAIN);
    EXPECT_OK(xtc_inspect_set_signal(SIGUSR2));
    EXPECT_TRUE(Eventually([&] { return xtc_proc_stack(hog, &frame, 1) == 1; }));
    EXPECT_OK(xtc_inspect_set_signal(0));
    phase = 2;
}

TEST(Backtrace, OfTasksThatNeverHoldStill) {
    std::atomic<bool> is_over{false};
    std::atomic<int> n_started{0};
    Executor exec(2);
    std::vector<xtc_pid_t> pids;
    for (int i = 0; i < 6; i++) {
        pids.push_back(Spawn(
            exec.loop(i % 2),
            [&, i] {
                Nested([&, i] {
                    for (n_started++; !is_over;) {
                        xtc_proc_sleep(i < 3 ? 0 : XTC_US);
                    }
                });
            },
            Options().Migratable()));
    }
    Thread runner([&] { exec.Run(); });
    ASSERT_TRUE(Eventually([&] { return n_started == 6; }));
    size_t n_whole = 0, n_tried = 0;
    EXPECT_TRUE(BusyUntil([&] {
        Frames frames(XTC_STACK_FRAMES_MAX);
        xtc_proc_stack(pids[n_tried++ % pids.size()], frames.data(), XTC_STACK_FRAMES_MAX);
        return (n_whole += IsNested(frames)) == 100;
    }));
    is_over = true;
}

} // namespace
} // namespace xtc_test
