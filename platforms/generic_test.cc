// The runtime on the files that FreeBSD, macOS and illumos use in place of Linux's.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

#include "platforms/generic_test_illumos.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/futex.h"
#include "xtc/testing/io.h"
#include "xtc/testing/socket.h"
#include "xtc/testing/testing.h"

int sem_reltimedwait_np(sem_t *semaphore, const struct timespec *timeout) {
    int64_t at_ns = xtc_clock_real() + timeout->tv_sec * XTC_SEC + timeout->tv_nsec;
    timespec deadline = {at_ns / XTC_SEC, at_ns % XTC_SEC};
    return sem_timedwait(semaphore, &deadline);
}

namespace xtc_test {
namespace {

class Generic : public testing::Test {
  protected:
    // A build with liburing would else choose that.
    void SetUp() override { setenv("XTC_IO_BACKEND", "poll", 1); }
};

TEST_F(Generic, EpollIsRefusedByName) {
    xtc_loop_t *loop = nullptr;
    setenv("XTC_IO_BACKEND", "epoll", 1);
    EXPECT_FAILS(xtc_loop_init(&loop), XTC_E_NOSYS);
    EXPECT_TRUE(Mentions(xtc_last_error(), "only Linux"));
}

TEST_F(Generic, LoopsWakeOneAnother) {
    Executor exec(2);
    InProcess(exec, [&] {
        xtc_pid_t self = xtc_self();
        xtc_pid_t echo = Spawn(exec.loop(1), [self] {
            for (int i = 0; i < 50; i++) {
                int number = Receive();
                EXPECT_OK(xtc_proc_sleep(200 * XTC_US)); // so that the other loop falls asleep
                Send(self, number);
            }
        });
        for (int i = 0; i < 50; i++) {
            Send(echo, i);
            EXPECT_EQ(Receive(), i);
        }
    });
}

TEST_F(Generic, SocketsCarryBytesAndHaveTheirFlags) {
    InProcess([] {
        Socket listener, client, server;
        char text[8] = "";
        size_t size = 0;
        ASSERT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, listener.Out()));
        ASSERT_OK(xtc_net_connect(kLoopback, listener.Port(), nullptr, kPatience, client.Out()));
        ASSERT_OK(xtc_net_accept_wait(listener, server.Out(), kPatience));
        for (int fd : {listener.fd, client.fd, server.fd}) {
            EXPECT_NE(fcntl(fd, F_GETFL) & O_NONBLOCK, 0);
            EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
        }

        Stopwatch watch;
        EXPECT_EQ(xtc_net_read(server, text, sizeof text, &size, 300 * XTC_US), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 300 * XTC_US);
        Write(client, "hello");
        ASSERT_OK(xtc_net_read(server, text, sizeof text, &size, kPatience));
        EXPECT_EQ(std::string(text, size), "hello");
    });
}

// On Linux, the generic file makes the guess that it makes on illumos.
TEST_F(Generic, OnlyASocketThatHasDialledCountsAsConnecting) {
    Socket listener, client, datagrams, fresh;
    ASSERT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, listener.Out()));
    ASSERT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, client.Out()));
    ASSERT_OK(xtc_net_udp_open(XTC_NET_INET, kLoopback, 0, nullptr, datagrams.Out()));
    *fresh.Out() = socket(AF_INET, SOCK_STREAM, 0);
    ASSERT_GE(fresh.fd, 0);

    EXPECT_TRUE(xtc__os_was_connecting(client));
    for (int fd : {listener.fd, datagrams.fd, fresh.fd, -1}) {
        EXPECT_FALSE(xtc__os_was_connecting(fd)) << fd;
    }
}

// The loop is in poll() for the listener when the pool answers, so the pipe must wake it.
TEST_F(Generic, FilesGoThroughThePool) {
    ScratchDir dir;
    Socket listener;
    std::string path = dir / "file";
    ASSERT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, listener.Out()));
    InProcess([&] {
        char text[6] = "";
        int fd = -1;
        Spawn([&] { xtc_net_wait(listener, XTC_IO_READABLE, XTC_FOREVER, nullptr); });
        ASSERT_OK(xtc_aio_open(path.c_str(), O_RDWR | O_CREAT, 0600, &fd));
        EXPECT_EQ(xtc_aio_pwrite(fd, "hello", 5, 0), 5);
        EXPECT_EQ(xtc_aio_fdatasync(fd), 0);
        EXPECT_EQ(xtc_aio_fsync(fd), 0);
        EXPECT_EQ(xtc_aio_pread(fd, text, 5, 0), 5);
        EXPECT_STREQ(text, "hello");
        EXPECT_OK(xtc_aio_close(fd));
    });
}

TEST_F(Generic, WhatNeedsATimerSignalIsRefused) {
    Executor exec(1);
    EXPECT_FAILS(xtc_preempt_arm(XTC_MS), XTC_E_NOSYS);
    EXPECT_FAILS(xtc_exec_set_preempt(exec, XTC_MS), XTC_E_NOSYS);
    EXPECT_FAILS(xtc_preempt_set_hog_threshold(XTC_MS), XTC_E_NOSYS);
    EXPECT_FAILS(xtc_prof_start(nullptr), XTC_E_NOSYS);
    EXPECT_OK(xtc_exec_set_preempt(exec, 0));
    EXPECT_OK(xtc_preempt_set_hog_threshold(0));
}

TEST_F(Generic, AParkedStackIsWalkedByFramePointers) {
    InProcess([] {
        uintptr_t frames[XTC_STACK_FRAMES_MAX];
        xtc_pid_t pid = Spawn(Idle);
        Settle();
        EXPECT_GE(xtc_proc_stack(pid, frames, XTC_STACK_FRAMES_MAX), 3);
    });
}

TEST_F(Generic, TheMachineIsOneNodeOfEqualCpus) {
    xtc_runtime_info_t info;
    ASSERT_OK(xtc_runtime_info(&info));
    EXPECT_EQ(info.n_cpus_online, sysconf(_SC_NPROCESSORS_ONLN));
    EXPECT_EQ(info.n_cpus_perf, info.n_cpus_online);
    EXPECT_EQ(info.numa_nodes, 1);
}

TEST_F(Generic, AnOverflowIsNamed) {
    GTEST_FLAG_SET(death_test_style, "threadsafe");
    if (getenv("XTC_TEST_UNDER_QEMU") != nullptr) {
        GTEST_SKIP() << "qemu-user cannot run the program again";
    }
    EXPECT_DEATH(InProcess([] { UseStack(8 << 20); }, Options().Name("deep")),
                 "stack overflow in .*deep");
}

TEST(SeatFutex, AWaitEndsAtItsDeadlineOrIfTheWordDiffers) {
    uint32_t word = 1;
    xtc__futex_wait(&word, 0, INT64_MAX);

    // Posts that earlier tests left behind end a few waits early.
    int64_t deadline_ns = xtc_clock_mono() + 5 * XTC_MS;
    int n_waits = 0;
    for (; xtc_clock_mono() < deadline_ns; n_waits++) {
        xtc__futex_wait(&word, 1, deadline_ns);
    }
    EXPECT_LT(n_waits, 200);
}

TEST(SeatFutex, AWaitIsNoCancellationPoint) {
    auto wait_while_cancelled = [](void *result) -> void * {
        uint32_t word = 0;
        int before = 0;
        pthread_cancel(pthread_self());
        xtc__futex_wait(&word, 0, xtc_clock_mono() + XTC_MS);
        pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &before);
        return result;
    };
    pthread_t thread;
    void *result = nullptr;
    ASSERT_EQ(pthread_create(&thread, nullptr, wait_while_cancelled, &result), 0);
    ASSERT_EQ(pthread_join(thread, &result), 0);
    EXPECT_EQ(result, &result);
}

// A lost wake would leave a thread waiting for ever.
TEST(SeatFutex, ATokenGoesRoundARingOfThreads) {
    constexpr int kThreads = 8, kRounds = 200;
    uint32_t words[kThreads] = {1};
    std::atomic<int> n_passes = 0;
    std::vector<std::unique_ptr<Thread>> threads;
    threads.reserve(kThreads);
    for (int i = 0; i < kThreads; i++) {
        threads.push_back(std::make_unique<Thread>([&, i] {
            for (int round = 0; round < kRounds; round++) {
                while (XTC_SWAP(&words[i], 0, ACQUIRE) == 0) {
                    xtc__futex_wait(&words[i], 0, INT64_MAX);
                }
                EXPECT_EQ(n_passes++ % kThreads, i);
                XTC_STORE(&words[(i + 1) % kThreads], 1, RELEASE);
                xtc__futex_wake(&words[(i + 1) % kThreads]);
            }
        }));
    }
    threads.clear();
    EXPECT_EQ(n_passes, kThreads * kRounds);
}

} // namespace
} // namespace xtc_test
