// Waiting on a descriptor, and all that can end or disturb such a wait.
#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <csignal>
#include <vector>

#include "xtc/io/descriptor.h"
#include "xtc/io/sockets_testing.h"

namespace xtc_test {
namespace {

class Wait : public OnBackend {};
ON_EVERY_BACKEND(Wait);

int TryFlood(int fd, int64_t timeout_ns) {
    int rc = XTC_OK;
    while (rc == XTC_OK) {
        rc = xtc_net_write(fd, Flood().data(), Flood().size(), nullptr, timeout_ns);
    }
    return rc;
}

// A call that has to wait for as long as it is allowed to.
struct WaitingCall {
    const char *name;
    int fd; // -1 if the call makes its own
    std::function<int(int64_t timeout_ns)> run;
};

struct EveryWait {
    EveryWait() {
        EXPECT_OK(xtc_net_udp_open(XTC_NET_INET, kLoopback, 0, nullptr, &udp.fd));
        calls = {
            {"read", quiet.near, [&](int64_t ns) { return TryRead(quiet.near, ns); }},
            {"write", clogged.near, [&](int64_t ns) { return TryFlood(clogged.near, ns); }},
            {"accept", listener,
             [&](int64_t ns) { return xtc_net_accept_wait(listener, &out, ns); }},
            {"connect", -1,
             [&](int64_t ns) {
                 return xtc_net_connect(kLoopback, full.Port(), nullptr, ns, &out);
             }},
            {"udp_recv", udp,
             [&](int64_t ns) { return xtc_net_udp_recv(udp, nullptr, 0, &n, nullptr, ns); }},
            {"wait", quiet.far,
             [&](int64_t ns) { return xtc_net_wait(quiet.far, XTC_IO_READABLE, ns, nullptr); }},
            {"wait_fd", clogged.near,
             [&](int64_t ns) {
                 return xtc_proc_wait_fd(clogged.near, XTC_IO_READABLE, ns, nullptr);
             }},
        };
    }

    Connection quiet, clogged;
    Listener listener;
    FullListener full;
    Socket udp;
    int out = -1;
    size_t n = 0;
    std::vector<WaitingCall> calls;
};

void ExpectClosedUnderIt(int rc) {
    EXPECT_EQ(rc, XTC_E_IO);
    EXPECT_EQ(xtc_last_errno(), EBADF);
    EXPECT_TRUE(Mentions(xtc_last_error(), "was closed during the call"));
}

TEST_P(Wait, AKillEndsEachKindAndLeavesNothing) {
    const int before = DescriptorCount();
    const Reports reports;
    Loop loop;
    Spawn(loop, [] {
        const EveryWait waits;
        for (const WaitingCall &call : waits.calls) {
            const Child unwinder = SpawnWaiter([&] {
                EXPECT_OK(xtc_proc_unwind_on_kill(1));
                EXPECT_EQ(call.run(XTC_FOREVER), XTC_E_ABORTED) << call.name;
            });
            EXPECT_OK(xtc_exit_pid(unwinder.pid, -1));
            EXPECT_TRUE(WasKilled(Join(unwinder), -1)) << call.name;
            const Child child = SpawnWaiter([&] { call.run(kHour); });
            EXPECT_OK(xtc_exit_pid(child.pid, -1));
            EXPECT_TRUE(WasKilled(Join(child), -1)) << call.name;
        }
        EXPECT_TRUE(Eventually([] { return xtc_loop_current()->polling.poller->n_pending == 0; }));
    });
    loop.Run();
    EXPECT_EQ(DescriptorCount(), before);
}

TEST_P(Wait, CallsThatNeverParkYieldAndCanBeKilled) {
    InProcess([] {
        const Connection tcp;
        const Body calls[] = {
            [&] { TryRead(tcp.near, 0); },
            [&] { xtc_net_write(tcp.far, "", 0, nullptr, XTC_FOREVER); },
            [&] { xtc_net_wait(tcp.near, XTC_IO_WRITABLE, XTC_FOREVER, nullptr); },
        };
        for (const Body &call : calls) {
            const Child child = SpawnMonitored([&] {
                for (;;) {
                    call();
                }
            });
            Settle();
            EXPECT_OK(xtc_exit_pid(child.pid, 0));
            EXPECT_TRUE(WasKilled(Join(child), 0));
        }
    });
}

TEST_P(Wait, NoTimeoutIsEarlyBesideAnEndlessOne) {
    const Body time_each = [] {
        const EveryWait waits;
        for (const WaitingCall &call : waits.calls) {
            for (const int64_t timeout_ns : {0, 300, 1500000}) {
                const Stopwatch watch;
                EXPECT_EQ(call.run(timeout_ns), XTC_E_AGAIN) << call.name;
                EXPECT_GE(watch.ElapsedNs(), timeout_ns) << call.name;
            }
        }
    };
    time_each();
    SeamLoop().Run([&] {
        const Connection tcp;
        const Child endless = SpawnWaiter([&] { EXPECT_OK(TryRead(tcp.near, INT64_MAX)); });
        const Thread thread([&] { EXPECT_OK(TryRead(tcp.near, INT64_MAX)); });
        time_each();
        EXPECT_TRUE(SeamLoop::Rests());
        Write(tcp.far, "ab");
        EXPECT_TRUE(EndedCleanly(Join(endless)));
    });
}

// Each signal would start a relative timeout over, so the read would never end.
TEST_P(Wait, ASignalEveryMillisecondNeitherEndsNorStretchesIt) {
    struct sigaction interrupt {};
    struct sigaction earlier {};
    interrupt.sa_handler = [](int) {};
    ASSERT_EQ(sigaction(SIGUSR1, &interrupt, &earlier), 0);
    const Body body = [] {
        const Connection tcp;
        const pthread_t target = pthread_self();
        std::atomic<bool> is_over{false};
        const Thread pest([&] {
            for (const Stopwatch watch; !is_over && watch.ElapsedNs() < kPatience; usleep(1000)) {
                pthread_kill(target, SIGUSR1);
            }
            EXPECT_TRUE(is_over);
        });
        const Stopwatch watch;
        EXPECT_EQ(TryRead(tcp.near, 50 * XTC_MS), XTC_E_AGAIN);
        EXPECT_GE(watch.ElapsedNs(), 50 * XTC_MS);
        is_over = true;
    };
    InProcess(body);
    body();
    sigaction(SIGUSR1, &earlier, nullptr);
}

TEST_P(Wait, IsServedWhileTwoProcessesPingPongForEver) {
    InProcess([] {
        const Connection tcp;
        const xtc_pid_t echo = Spawn([] {
            for (xtc_msg_t msg; xtc_recv_ex(&msg, XTC_FOREVER) == XTC_OK; xtc_free(msg.data)) {
                TrySend(msg.from, 1);
            }
        });
        Spawn([echo] {
            while (TrySend(echo, 0) == XTC_OK && Receive() == 1) {
            }
        });
        const Child reader = SpawnWaiter([&] { EXPECT_EQ(Read(tcp.near), "x"); });
        Write(tcp.far, "x");
        EXPECT_TRUE(EndedCleanly(Join(reader)));
    });
}

TEST_P(Wait, AReaderAndAWriterShareASocketAndIgnoreTheirMail) {
    SeamLoop().Run([] {
        const Connection tcp;
        const Child reader = SpawnWaiter([&] { EXPECT_EQ(Read(tcp.near), "x"); });
        const Child writer = SpawnWaiter([&] { Write(tcp.near, Flood()); });
        Send(reader.pid, 1);
        Send(writer.pid, 1);
        EXPECT_TRUE(SeamLoop::Rests());
        Write(tcp.far, "x");
        EXPECT_TRUE(EndedCleanly(Join(reader)));
        Write(tcp.far, "unread");
        EXPECT_TRUE(SeamLoop::Rests());
        EXPECT_TRUE(Read(tcp.far, Flood().size()) == Flood());
        EXPECT_TRUE(EndedCleanly(Join(writer)));
    });
}

TEST_P(Wait, AWriterToAHalfClosedPeerRests) {
    const int before = DescriptorCount();
    SeamLoop().Run([] {
        const Connection tcp;
        EXPECT_OK(xtc_net_shutdown(tcp.far, XTC_IO_WRITABLE));
        const Child writer = SpawnWaiter([&] { Write(tcp.near, Flood()); });
        EXPECT_TRUE(SeamLoop::Rests());
        EXPECT_TRUE(Read(tcp.far, Flood().size()) == Flood());
        EXPECT_TRUE(EndedCleanly(Join(writer)));
        EXPECT_EQ(TryFlood(tcp.near, 2 * XTC_MS), XTC_E_AGAIN);
    });
    EXPECT_EQ(DescriptorCount(), before);
}

TEST_P(Wait, AShortReadHidesNothingThatCameWithIt) {
    InProcess([] {
        for (const bool is_urgent : {false, true}) {
            const Connection tcp;
            const Child reader = SpawnWaiter([&] {
                EXPECT_EQ(Read(tcp.near), "first");
                EXPECT_EQ(Read(tcp.near), is_urgent ? "second" : "");
            });
            Write(tcp.far, "first");
            if (is_urgent) {
                EXPECT_EQ(send(tcp.far, "!", 1, MSG_OOB), 1);
                Write(tcp.far, "second");
            } else {
                EXPECT_OK(xtc_net_shutdown(tcp.far, XTC_IO_WRITABLE));
            }
            EXPECT_TRUE(EndedCleanly(Join(reader)));
        }
    });
}

TEST_P(Wait, DataThatCameWhileNobodyWaitedIsRead) {
    InProcess([] {
        const Connection tcp, other;
        SpawnWaiter([&] { TryRead(other.near, XTC_FOREVER); }); // so that the loop keeps polling
        for (size_t burst = 1; burst < 12; burst++) {
            EXPECT_EQ(TryRead(tcp.near, 1000), XTC_E_AGAIN);
            for (size_t i = 0; i < burst; i++) {
                Write(tcp.far, "x");
                EXPECT_OK(xtc_proc_sleep(100 * XTC_US));
            }
            EXPECT_EQ(Read(tcp.near, burst).size(), burst);
        }
    });
}

TEST_P(Wait, WaitFdReportsMailReadinessAndHangUp) {
    InProcess([] {
        int ends[2];
        ASSERT_EQ(pipe(ends), 0);
        const Child child = SpawnWaiter([&] {
            uint32_t got = 0;
            EXPECT_OK(xtc_proc_wait_fd(ends[0], XTC_IO_READABLE, kPatience, &got));
            EXPECT_EQ(got, XTC_WAIT_MAILBOX);
            EXPECT_OK(xtc_proc_wait_fd(ends[1], XTC_IO_READABLE | XTC_IO_WRITABLE, 0, &got));
            EXPECT_EQ(got, XTC_WAIT_MAILBOX | XTC_IO_WRITABLE);
            EXPECT_EQ(Receive(), 1);
            EXPECT_FAILS(xtc_proc_wait_fd(ends[0], XTC_IO_READABLE, 1000, &got), XTC_E_AGAIN);
            EXPECT_EQ(got, XTC_WAIT_TIMEOUT);
            Spawn([&] { xtc_net_close(ends[1]); });
            EXPECT_OK(xtc_proc_wait_fd(ends[0], XTC_IO_READABLE, kPatience, &got));
            EXPECT_EQ(got, XTC_IO_HUP);
        });
        Send(child.pid, 1);
        EXPECT_TRUE(EndedCleanly(Join(child)));
        xtc_net_close(ends[0]);
    });
}

TEST_P(Wait, ACloseFailsEachKind) {
    InProcess([] {
        for (size_t kind = 0; kind < 7; kind++) {
            EveryWait waits;
            const WaitingCall &call = waits.calls.at(kind);
            for (Socket *each : {&waits.quiet.near, &waits.quiet.far, &waits.clogged.near,
                                 static_cast<Socket *>(&waits.listener), &waits.udp}) {
                if (each->fd == call.fd) {
                    const Child child = SpawnWaiter([&] { ExpectClosedUnderIt(call.run(kHour)); });
                    each->Close();
                    EXPECT_TRUE(EndedCleanly(Join(child))) << call.name;
                }
            }
        }
    });
}

bool HasWaiter(int fd) {
    xtc__fd_use use{};
    EXPECT_OK(xtc__fd_use_begin(&use, "test", fd));
    xtc__waitq_lock(&use.descriptor->writers);
    const bool has_waiter = !xtc__list_empty(&use.descriptor->waiters);
    xtc__waitq_unlock(&use.descriptor->writers);
    return has_waiter;
}

TEST_P(Wait, AClosedNumbersNextOwnerIsLeftAlone) {
    Executor exec(2);
    InProcess(exec, [&] {
        for (const int place : {0, 1, -1}) { // this loop, another, a thread
            Connection old;
            const Connection next;
            const int number = old.near;
            const Body wait = [&] { ExpectClosedUnderIt(TryRead(number, XTC_FOREVER)); };
            const Thread thread(place < 0 ? wait : [] {});
            const Child child =
                place < 0 ? SpawnMonitored([] {}) : SpawnWaiter(wait, exec.loop(place));
            EXPECT_TRUE(Eventually([&] { return HasWaiter(number); }));
            Write(next.far, "new");
            xtc_net_close(number);
            ASSERT_EQ(fcntl(next.near, F_DUPFD_CLOEXEC, number), number);
            EXPECT_TRUE(EndedCleanly(Join(child)));
            EXPECT_EQ(Read(old.far), "");
            EXPECT_EQ(Read(number), "new");
            EXPECT_EQ(xtc_net_wait(number, XTC_IO_READABLE, XTC_MS, nullptr), XTC_E_AGAIN);
        }
    });
}

TEST_P(Wait, ASocketThatLivesOnElsewhereWakesNobodyAtItsOldNumber) {
    InProcess([] {
        Connection old;
        const Connection next;
        Socket copy;
        copy.fd = dup(old.near);
        EXPECT_EQ(TryRead(old.near, XTC_MS), XTC_E_AGAIN);
        xtc_net_close(old.near);
        ASSERT_EQ(dup2(next.near, old.near), old.near.fd);
        Spawn([&] { Write(old.far, "old"); });
        EXPECT_EQ(xtc_net_wait(old.near, XTC_IO_READABLE, 5 * XTC_MS, nullptr), XTC_E_AGAIN);
    });
}

// The kernel may have other completions to get through before that of the cancel.
TEST_P(Wait, AListenerClosedUnderItsAcceptorCanBeBoundAtOnce) {
    InProcess([] {
        const Connection busy;
        for (const int n_others : {0, 100}) {
            Listener listener;
            const int port = listener.Port();
            for (int i = 0; i < n_others; i++) {
                Spawn([&] { xtc_net_wait(busy.near, XTC_IO_READABLE, XTC_FOREVER, nullptr); });
            }
            const Child acceptor = SpawnWaiter([&] {
                int fd = 0;
                ExpectClosedUnderIt(xtc_net_accept_wait(listener, &fd, XTC_FOREVER));
            });
            Write(busy.far, n_others != 0 ? "x" : "");
            listener.Close();
            EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, port, nullptr, &listener.fd));
            EXPECT_TRUE(EndedCleanly(Join(acceptor)));
        }
    });
}

// While it lives, no descriptor can be opened.
class NoDescriptors {
  public:
    NoDescriptors() {
        const int lowest_free = dup(STDERR_FILENO);
        close(lowest_free);
        EXPECT_EQ(getrlimit(RLIMIT_NOFILE, &earlier_), 0);
        const rlimit tight{rlim_t(lowest_free), earlier_.rlim_max};
        EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &tight), 0);
    }
    ~NoDescriptors() { EXPECT_EQ(setrlimit(RLIMIT_NOFILE, &earlier_), 0); }

  private:
    rlimit earlier_{};
};

TEST_P(Wait, AnAcceptorRestsAtTheDescriptorLimitAndRecovers) {
    const Reports reports;
    SeamLoop().Run([] {
        const Listener listener;
        Socket client, server;
        Child acceptor;
        ASSERT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, &client.fd));
        const Body accept = [&] { EXPECT_OK(xtc_net_accept_wait(listener, &server.fd, kHour)); };
        int results[3];
        bool rested = false;
        {
            const NoDescriptors limit;
            results[0] = xtc_net_accept(listener, &server.fd);
            results[1] = xtc_net_accept_wait(listener, &server.fd, 3 * XTC_MS);
            results[2] = xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, &server.fd);
            acceptor = SpawnWaiter(accept);
            rested = SeamLoop::Rests();
        }
        for (const int result : results) {
            EXPECT_EQ(result, XTC_E_RESOURCE);
        }
        EXPECT_TRUE(Mentions(xtc_last_error(), Wording(EMFILE)));
        EXPECT_TRUE(rested);
        EXPECT_TRUE(EndedCleanly(Join(acceptor)));
    });
    EXPECT_LE(reports.Lines("ulimit -n").size(), 1U);
}

TEST_P(Wait, ATimeoutBelowZeroHasExpired) {
    EveryWait every;
    InProcess([&] {
        for (const WaitingCall &call : every.calls) {
            EXPECT_EQ(call.run(-2), XTC_E_AGAIN) << call.name;
            EXPECT_EQ(call.run(INT64_MIN), XTC_E_AGAIN) << call.name;
        }
    });
}

TEST_P(Wait, AnInterestMayNameWhatIsReportedAnyway) {
    const Connection tcp;
    InProcess([&] {
        const uint32_t always = XTC_IO_HUP | XTC_IO_ERR;
        uint32_t ready = 0;
        const Child waiter = SpawnWaiter([&] {
            EXPECT_OK(xtc_proc_wait_fd(tcp.near, XTC_IO_READABLE | always, kPatience, &ready));
        });
        Write(tcp.far, "x");
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
        EXPECT_EQ(ready, XTC_IO_READABLE);
        EXPECT_OK(xtc_net_wait(tcp.near, XTC_IO_WRITABLE | always, 0, &ready));
        EXPECT_EQ(ready, XTC_IO_WRITABLE);
        EXPECT_FAILS(xtc_net_wait(tcp.near, always, 0, &ready), XTC_E_INVAL);
    });
}

TEST_P(Wait, ANumberThatWasReusedBehindItsBackIsRegisteredAnew) {
    InProcess([&] {
        const Connection tcp;
        Socket ends[2];
        int made[2];
        EXPECT_EQ(TryRead(tcp.near, XTC_MS), XTC_E_AGAIN);
        ASSERT_EQ(socketpair(AF_UNIX, SOCK_DGRAM, 0, made), 0);
        ends[0].fd = made[0], ends[1].fd = made[1];
        ASSERT_EQ(dup2(ends[0], tcp.near), tcp.near.fd);
        const Child reader = SpawnWaiter([&] {
            EXPECT_EQ(Read(tcp.near), "a");
            EXPECT_EQ(Read(tcp.near), "b");
        });
        Write(ends[1], "a");
        Write(ends[1], "b");
        EXPECT_TRUE(EndedCleanly(Join(reader)));

        const Listener replaced, blocking;
        ASSERT_EQ(fcntl(blocking, F_SETFL, 0), 0);
        ASSERT_EQ(dup2(blocking, replaced), replaced.fd);
        EXPECT_EQ(xtc_net_accept_wait(replaced, Socket().Out(), XTC_MS), XTC_E_AGAIN);
    });
}

TEST_P(Wait, AConnectionWakesFewOfManyAcceptorsAndABurstIsServedWhole) {
    constexpr int kAcceptors = 120, kSingles = 20;
    static int n_attempts;
    const Listener listener;
    SeamLoop loop;
    loop.sys.accept = [](int fd) {
        n_attempts++;
        return xtc__real_syscalls.accept(fd);
    };
    loop.Run([&] {
        const xtc_pid_t parent = xtc_self();
        const Body accept_once = [&] {
            EXPECT_OK(xtc_net_accept_wait(listener, Socket().Out(), kPatience));
            Send(parent, 1);
        };
        const auto dial = [&] {
            EXPECT_OK(
                xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, Socket().Out()));
        };
        EXPECT_OK(xtc_demonitor(SpawnWaiter(accept_once).ref));
        const int n_descriptors = DescriptorCount();
        for (int i = 1; i < kAcceptors; i++) {
            Spawn(accept_once);
        }
        Settle();
        EXPECT_EQ(DescriptorCount(), n_descriptors);
        n_attempts = 0;
        for (int i = 0; i < kSingles; i++) {
            dial();
            EXPECT_EQ(Receive(), 1);
            Settle();
        }
        EXPECT_LE(n_attempts, 5 * kSingles);
        const Stopwatch watch;
        for (int i = kSingles; i < kAcceptors; i++) {
            dial();
        }
        for (int i = kSingles; i < kAcceptors; i++) {
            EXPECT_EQ(Receive(), 1);
        }
        EXPECT_LT(watch.ElapsedNs(), kPatience / 2) << "some were served only by their timeouts";
    });
}

TEST_P(Wait, AnAcceptorThatIsKilledAsItIsWokenPassesTheConnectionOn) {
    const Listener listener;
    InProcess([&] {
        std::vector<Child> acceptors(4);
        for (Child &each : acceptors) {
            each = SpawnWaiter(
                [&] { EXPECT_OK(xtc_net_accept_wait(listener, Socket().Out(), kHour)); });
        }
        Socket client;
        EXPECT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, &client.fd));
        for (int i = 0; i < 3; i++) {
            EXPECT_OK(xtc_exit_pid(acceptors[i].pid, 0));
        }
        EXPECT_TRUE(EndedCleanly(Join(acceptors[3])));
    });
}

TEST_P(Wait, AnAcceptGoesOnAfterAnErrorOfTheConnection) {
    static int errnum;
    const Listener listener;
    SeamLoop loop;
    loop.sys.accept = [](int fd) {
        return errnum != 0 ? -std::exchange(errnum, 0) : xtc__real_syscalls.accept(fd);
    };
    loop.Run([&] {
        for (const int each : {ENONET, ECONNABORTED, EPROTO, EHOSTUNREACH}) {
            Socket client;
            errnum = each;
            EXPECT_OK(xtc_net_dial(XTC_NET_INET, kLoopback, listener.Port(), nullptr, &client.fd));
            EXPECT_OK(xtc_net_accept_wait(listener, Socket().Out(), kPatience));
        }
    });
}

// Such a sender always polls as writable, since the kernel does not know whom it will send to.
TEST_P(Wait, ASenderOfDatagramsRestsWhileItsReceiverIsFull) {
    Socket receiver, sender;
    xtc_net_addr_t to{};
    const sockaddr any_name{AF_UNIX, {}};
    receiver.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    ASSERT_EQ(bind(receiver, &any_name, sizeof any_name.sa_family), 0);
    ASSERT_OK(xtc_net_local_addr(receiver, &to));
    for (bool was_taken = true; was_taken;) {
        sender.Close();
        sender.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        was_taken = xtc_net_udp_send(sender, "x", 1, &to, 0) == XTC_OK;
    }
    SeamLoop loop;
    loop.Run([&] {
        const Child child =
            SpawnWaiter([&] { EXPECT_OK(xtc_net_udp_send(sender, "y", 1, &to, kPatience)); });
        EXPECT_TRUE(SeamLoop::Rests());
        EXPECT_EQ(xtc_net_udp_send(sender, "z", 1, &to, XTC_MS), XTC_E_AGAIN);
        EXPECT_EQ(Read(receiver), "x");
        EXPECT_TRUE(EndedCleanly(Join(child)));
    });
}

// Returns whether the thread ended by its cancel.
bool CancelThreadIn(const Body &body, const std::function<bool()> &is_time) {
    pthread_t thread{};
    void *result = nullptr;
    const auto run = [](void *kept) -> void * {
        Call(kept);
        return nullptr;
    };
    EXPECT_EQ(pthread_create(&thread, nullptr, run, Keep(body)), 0);
    EXPECT_TRUE(Eventually(is_time));
    pthread_cancel(thread);
    pthread_join(thread, &result);
    return result == PTHREAD_CANCELED;
}

TEST(Cancel, EndsAThreadsWaitAndLeavesNoWaiter) {
    if (kSanitized) {
        GTEST_SKIP() << "the sanitizers lose track of a stack that a cancel unwinds";
    }
    EveryWait every;
    const int before = DescriptorCount();
    for (const WaitingCall &call : every.calls) {
        SCOPED_TRACE(call.name);
        xtc__fd_use use{};
        ASSERT_OK(xtc__fd_use_begin(&use, "test", std::max(call.fd, 0)));
        EXPECT_TRUE(CancelThreadIn([&] { call.run(XTC_FOREVER); },
                                   [&] { return DescriptorCount() != before; }));
        EXPECT_TRUE(xtc__list_empty(&use.descriptor->waiters));
        EXPECT_EQ(use.descriptor->pin.n_busy, 0U);
        EXPECT_EQ(DescriptorCount(), before);
    }
}

TEST_P(Wait, ACancelStaysPendingThroughCallsThatDoNotWaitAndThroughARun) {
    if (kSanitized) {
        GTEST_SKIP() << "the sanitizers lose track of a stack that a cancel unwinds";
    }
    const Connection quiet;
    bool got_through = false;
    Loop loop;
    const xtc_pid_t sleeper = Spawn(loop, [&] {
        EXPECT_OK(xtc_proc_wait_fd(quiet.near, XTC_IO_READABLE, kPatience, nullptr));
    });
    const Thread runner([&] { loop.Run(); });
    const Body body = [&] {
        EXPECT_TRUE(Eventually([&] { return WaitsOnDescriptor(sleeper); }));
        {
            const Connection tcp;
            pthread_cancel(pthread_self());
            Write(tcp.far, "x");
            (void)TryRead(tcp.near, 0);
            Send(sleeper, 1);
            InProcess([&] { EXPECT_EQ(TryRead(tcp.far, XTC_MS), XTC_E_AGAIN); });
        }
        got_through = true;
        pthread_testcancel();
    };
    EXPECT_TRUE(CancelThreadIn(body, [&] { return !IsAlive(sleeper); }));
    EXPECT_TRUE(got_through);
}

TEST_P(Wait, WritesThatWaitAreNotSpliced) {
    constexpr size_t kBytes = 300000;
    const Connection tcp;
    const auto write_all = [&](char letter) { Write(tcp.near, std::string(kBytes, letter)); };
    Executor exec(2);
    for (const char letter : {'a', 'b', 'c', 'd'}) {
        Spawn(exec.loop(letter % 2), [&, letter] { write_all(letter); });
    }
    Spawn(exec.loop(0), [&] {
        for (std::string got; got.size() < 5 * kBytes;) {
            const size_t before = got.size();
            got += Read(tcp.far);
            ASSERT_GT(got.size(), before);
            for (size_t i = before; i < got.size(); i++) {
                ASSERT_EQ(got[i], got[i - i % kBytes]) << i;
            }
        }
    });
    const Thread plain([&] { write_all('e'); });
    exec.Run();
}

TEST_P(Wait, WritersThatQueueTimeOutDieAndHearOfAClose) {
    Connection tcp;
    InProcess([&] {
        const int fd = tcp.near;
        const Body fails = [&] { EXPECT_EQ(TryFlood(fd, kPatience), XTC_E_IO); };
        const Body dies = [&] { TryFlood(fd, XTC_FOREVER); };
        const Child first = SpawnWaiter(dies), second = SpawnWaiter(dies);
        const Child third = SpawnWaiter(fails), fourth = SpawnWaiter(fails);
        EXPECT_FAILS(xtc_net_write(fd, "x", 1, nullptr, 0), XTC_E_AGAIN);
        EXPECT_FAILS(xtc_net_write(fd, "x", 1, nullptr, XTC_MS), XTC_E_AGAIN);
        for (const Child &each : {second, first}) {
            EXPECT_OK(xtc_exit_pid(each.pid, 0));
            EXPECT_TRUE(WasKilled(Join(each), 0));
        }
        tcp.near.Close();
        const Connection next;
        EXPECT_OK(xtc_net_write(next.near, "x", 1, nullptr, 0));
        EXPECT_OK(xtc_net_write(next.far, "x", 1, nullptr, 0));
        EXPECT_TRUE(EndedCleanly(Join(third)));
        EXPECT_TRUE(EndedCleanly(Join(fourth)));
    });
}

TEST_P(Wait, AStacklessTaskHasOneDescriptorWait) {
    Connection first, second, third;
    Loop loop;
    Step step;
    int n_calls = 0;
    const xtc_waker_t waker = WakerOf(SpawnTask(loop, [&](xtc_task_t *self) {
        n_calls++;
        return step ? std::exchange(step, nullptr)(self) : XTC_TASK_PENDING;
    }));
    const auto calls_after = [&](const Body &event) {
        n_calls = 0;
        event();
        while (xtc_loop_run_once(loop, 2 * XTC_MS) == XTC_OK) {
        }
        return n_calls;
    };
    const auto park = [&](int fd, uint32_t interest) {
        step = [=](xtc_task_t *self) {
            EXPECT_FAILS(xtc_task_park_on_fd(self, -1, XTC_IO_READABLE), XTC_E_INVAL);
            EXPECT_FAILS(xtc_task_park_on_fd(self, fd, XTC_IO_ERR), XTC_E_INVAL);
            EXPECT_OK(xtc_task_park_on_fd(self, fd, interest));
            return XTC_TASK_PENDING;
        };
        return calls_after([&] { EXPECT_OK(xtc_waker_wake(&waker)); });
    };
    loop.RunReady();
    EXPECT_EQ(park(first.near, XTC_IO_WRITABLE), 2);
    EXPECT_EQ(park(first.near, XTC_IO_READABLE), 1);
    EXPECT_EQ(park(second.near, XTC_IO_READABLE), 1);
    EXPECT_EQ(calls_after([&] { Write(first.far, "replaced"); }), 0);
    EXPECT_EQ(calls_after([&] { EXPECT_OK(xtc_waker_wake(&waker)); }), 1);
    EXPECT_EQ(calls_after([&] { Write(second.far, "still armed"); }), 1);
    EXPECT_EQ(calls_after([&] { Write(second.far, "used up"); }), 0);
    EXPECT_EQ(park(first.far, XTC_IO_READABLE), 1);
    EXPECT_EQ(park(first.far, 0), 1);
    EXPECT_EQ(calls_after([&] { Write(first.near, "cancelled"); }), 0);
    EXPECT_EQ(park(second.far, XTC_IO_READABLE), 1);
    EXPECT_EQ(calls_after([&] { second.far.Close(); }), 1);
    EXPECT_EQ(park(third.far, XTC_IO_READABLE), 1);
    Write(third.near, "ready, and then closed before its turn");
    EXPECT_EQ(calls_after([&] { SetTimer(loop, 0, [&] { third.far.Close(); }); }), 1);
    EXPECT_FAILS(xtc_task_park_on_fd(waker.task, first.far, XTC_IO_READABLE), XTC_E_INVAL);
}

TEST_P(Wait, StealableTasksEchoAndMayNotBlock) {
    const Connection pairs[4];
    Executor exec(2);
    for (const Connection &tcp : pairs) {
        SpawnStealableTask(exec, [&, is_new = true](xtc_task_t *self) mutable {
            char byte = 0;
            size_t n = 0;
            if (std::exchange(is_new, false)) {
                EXPECT_FAILS(xtc_net_accept_wait(Listener(), Socket().Out(), XTC_SEC), XTC_E_INVAL);
            }
            if (xtc_net_read(tcp.near, &byte, 1, &n, 0) == XTC_OK) {
                EXPECT_OK(xtc_net_write(tcp.near, &byte, n, nullptr, 0));
            }
            EXPECT_OK(xtc_task_park_on_fd(self, tcp.near, XTC_IO_READABLE));
            return byte == '.' ? XTC_TASK_DONE : XTC_TASK_PENDING;
        });
    }
    const Thread client([&] {
        for (const char letter : std::string(100, 'x') + '.') {
            for (const Connection &tcp : pairs) {
                Write(tcp.far, {&letter, 1});
            }
            for (const Connection &tcp : pairs) {
                EXPECT_EQ(Read(tcp.far), std::string(1, letter));
            }
        }
    });
    exec.Run();
}

} // namespace
} // namespace xtc_test
