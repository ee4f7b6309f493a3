// Signals as messages.
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using Handler = void (*)(int);

Handler Disposition(int signo) {
    struct sigaction now {};
    EXPECT_EQ(sigaction(signo, nullptr, &now), 0);
    return now.sa_handler;
}

void Raise(int signo) {
    EXPECT_EQ(kill(getpid(), signo), 0);
}

// The oldest signal in the mailbox, or 0.
int NextSignal(int64_t timeout_ns = kPatience) {
    const auto is_signal = [](const void *msg, size_t size, void *signo) {
        return xtc_signal_decode(msg, size, static_cast<int *>(signo)) == XTC_OK ? 1 : 0;
    };
    void *msg = nullptr;
    int signo = 0;
    (void)xtc_recv_match(is_signal, &signo, &msg, nullptr, timeout_ns);
    xtc_free(msg);
    return signo;
}

// Subscribes, says so, and passes each signal on as a number.
xtc_pid_t SpawnRelay(int signo) {
    const xtc_pid_t relay = Spawn([signo, parent = xtc_self()] {
        EXPECT_OK(xtc_signal_subscribe(signo));
        for (int number = 0; TrySend(parent, number) == XTC_OK;) {
            number = NextSignal(XTC_FOREVER);
        }
    });
    EXPECT_EQ(Receive(), 0);
    return relay;
}

bool HasSignalThread() {
    std::error_code ignored;
    for (const auto &thread : std::filesystem::directory_iterator("/proc/self/task", ignored)) {
        std::string name;
        std::ifstream(thread.path() / "comm") >> name;
        if (name == "xtc-signals") {
            return true;
        }
    }
    return false;
}

class Signals : public testing::Test {
  protected:
    void TearDown() override {
        EXPECT_TRUE(Eventually([] { return !HasSignalThread(); }));
    }
};

TEST_F(Signals, OneThatHitsAnOlderThreadArrives) {
    std::atomic<bool> is_over{false};
    std::thread older([&] {
        while (!is_over) {
            usleep(1000);
        }
    });
    InProcess([&] {
        struct sigaction now {};
        EXPECT_OK(xtc_signal_subscribe(SIGINT));
        EXPECT_EQ(sigaction(SIGINT, nullptr, &now), 0);
        EXPECT_NE(now.sa_flags & SA_RESTART, 0);
        EXPECT_EQ(pthread_kill(older.native_handle(), SIGINT), 0);
        EXPECT_EQ(NextSignal(), SIGINT);
        EXPECT_TRUE(HasSignalThread());
    });
    is_over = true;
    older.join();
}

TEST_F(Signals, OneThatEveryThreadBlocksArrives) {
    sigset_t blocked, earlier;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    ASSERT_EQ(pthread_sigmask(SIG_BLOCK, &blocked, &earlier), 0);
    InProcess([] {
        EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
        Raise(SIGUSR1);
        EXPECT_EQ(NextSignal(), SIGUSR1);
    });
    pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

TEST_F(Signals, EachSubscriberGetsOneUntilItLeaves) {
    InProcess([] {
        SpawnRelay(SIGUSR1);
        EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
        EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
        Raise(SIGUSR1);
        EXPECT_EQ(NextSignal(), SIGUSR1);
        EXPECT_EQ(Receive(), SIGUSR1);
        EXPECT_OK(xtc_signal_unsubscribe(SIGUSR1));
        Raise(SIGUSR1);
        EXPECT_EQ(Receive(), SIGUSR1);
        EXPECT_FAILS(xtc_signal_unsubscribe(SIGUSR1), XTC_E_NOTFOUND);
        EXPECT_EQ(NextSignal(0), 0);
    });
}

TEST_F(Signals, AFullMailboxTakesOneMoreEachTimeThatIsRead) {
    InProcess([] {
        const Child full = SpawnMonitored(
            [] {
                EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
                Send(xtc_self(), 1);
                Send(xtc_self(), 2);
                for (int round = 0; round < 2; round++) {
                    // A later subscriber is served later, so it tells when this one has been.
                    const Child witness = SpawnMonitored([] {
                        EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
                        for (int i = 0; i < 5; i++) {
                            Raise(SIGUSR1);
                            EXPECT_EQ(NextSignal(), SIGUSR1);
                        }
                    });
                    EXPECT_TRUE(EndedCleanly(Join(witness)));
                    EXPECT_EQ(NextSignal(0), SIGUSR1) << round;
                    EXPECT_EQ(NextSignal(0), 0) << round;
                }
            },
            Options().Capacity(2));
        EXPECT_TRUE(EndedCleanly(Join(full)));
    });
}

TEST_F(Signals, TheEarlierDispositionReturnsAfterTheLastSubscriber) {
    const Handler own = [](int) {};
    const Handler earlier = signal(SIGHUP, own);
    InProcess([&] {
        const xtc_pid_t relay = SpawnRelay(SIGHUP);
        EXPECT_OK(xtc_signal_subscribe(SIGHUP));
        EXPECT_OK(xtc_exit_pid(relay, 0));
        EXPECT_TRUE(Eventually([&] { return !IsAlive(relay); }));
        EXPECT_NE(Disposition(SIGHUP), own);
        EXPECT_OK(xtc_signal_unsubscribe(SIGHUP));
        EXPECT_EQ(Disposition(SIGHUP), own);
        EXPECT_OK(xtc_signal_subscribe(SIGHUP));
    });
    EXPECT_EQ(Disposition(SIGHUP), own);
    InProcess([] {
        EXPECT_OK(xtc_signal_subscribe(SIGHUP));
        (void)signal(SIGHUP, SIG_IGN);
    });
    EXPECT_EQ(signal(SIGHUP, earlier), SIG_IGN);
}

TEST_F(Signals, AForkedChildHasTheEarlierDisposition) {
    const Handler earlier = Disposition(SIGUSR2);
    int got = 0;
    Loop loop;
    Spawn(loop, [&] {
        EXPECT_OK(xtc_signal_subscribe(SIGUSR2));
        got = NextSignal();
    });
    loop.RunReady();
    EXPECT_NE(Disposition(SIGUSR2), earlier);
    EXPECT_TRUE(PassesInChild([&] { EXPECT_EQ(Disposition(SIGUSR2), earlier); }));
    Raise(SIGUSR2);
    loop.Run();
    EXPECT_EQ(got, SIGUSR2);
}

TEST_F(Signals, Refusals) {
    EXPECT_FAILS(xtc_signal_subscribe(SIGUSR1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_signal_unsubscribe(SIGUSR1), XTC_E_INVAL);
    InProcess([] {
        for (const int signo : {-1, 0, 100, 1000, SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGFPE, SIGILL,
                                xtc_preempt_signal()}) {
            EXPECT_FAILS(xtc_signal_subscribe(signo), XTC_E_INVAL) << signo;
            EXPECT_TRUE(Mentions(xtc_last_error(), std::to_string(signo)));
        }
        EXPECT_FAILS(xtc_signal_unsubscribe(SIGKILL), XTC_E_NOTFOUND);
    });
    const xtc_signal_msg_t real = {SIGINT, "xtc_signal"}, other = {SIGINT, "other"};
    EXPECT_OK(xtc_signal_decode(&real, sizeof real, nullptr));
    EXPECT_FAILS(xtc_signal_decode(&real, sizeof real - 1, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_signal_decode(&other, sizeof other, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_signal_decode(nullptr, sizeof real, nullptr), XTC_E_INVAL);
}

TEST_F(Signals, TheHandlerLeavesTheFibersStackAlone) {
    InProcess([] {
        struct sigaction now {};
        EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
        EXPECT_EQ(sigaction(SIGUSR1, nullptr, &now), 0);
        EXPECT_NE(now.sa_flags & SA_ONSTACK, 0);
    });
}

TEST_F(Signals, EachOfManySubscribersHasItsOwnRecord) {
    constexpr int kCount = Scaled(4000);
    InProcess([] {
        int n_ready = 0;
        int n_signalled = 0;
        for (int i = 0; i < kCount; i++) {
            Spawn([&, i] {
                EXPECT_OK(xtc_signal_subscribe(SIGUSR1));
                EXPECT_OK(xtc_signal_subscribe(SIGUSR2));
                EXPECT_OK(xtc_signal_unsubscribe(i % 2 == 0 ? SIGUSR1 : SIGUSR2));
                n_ready++;
                EXPECT_EQ(NextSignal(), i % 2 == 0 ? SIGUSR2 : SIGUSR1);
                n_signalled++;
            });
        }
        EXPECT_TRUE(Eventually([&] { return n_ready == kCount; }));
        Raise(SIGUSR1);
        Raise(SIGUSR2);
        EXPECT_TRUE(Eventually([&] { return n_signalled == kCount; }));
    });
}

} // namespace
} // namespace xtc_test
