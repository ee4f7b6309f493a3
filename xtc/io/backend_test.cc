// A loop's poller: how it is chosen, how it follows runs and forks, and how it stands up to load.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <set>
#include <vector>

#include "xtc/io/sockets_testing.h"

namespace {

// Counts down with each ring. The one that takes it to 0 is refused.
std::atomic<int> rings_until_refusal{0};

} // namespace

#ifdef WRAPS_LIBURING
// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
extern "C" int __real_io_uring_queue_init_params(unsigned entries, void *ring, void *params);
extern "C" int __wrap_io_uring_queue_init_params(unsigned entries, void *ring, void *params) {
    return --rings_until_refusal == 0 ? -ENOMEM
                                      : __real_io_uring_queue_init_params(entries, ring, params);
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
#endif

namespace xtc_test {
namespace {

class Poller : public OnBackend {};
ON_EVERY_BACKEND(Poller);

std::string Reason(xtc_loop_t *loop) {
    char text[128];
    EXPECT_OK(xtc_io_backend_reason(loop, text, sizeof text));
    return text;
}

void ServeOneRead() {
    const Connection tcp;
    const Child reader = SpawnWaiter([&] { EXPECT_EQ(Read(tcp.near), "x"); });
    Write(tcp.far, "x");
    EXPECT_TRUE(EndedCleanly(Join(reader)));
}

class Fallback : public testing::Test {
  protected:
    void SetUp() override {
        unsetenv("XTC_IO_BACKEND");
        const Loop loop;
        if (std::strcmp(xtc_io_backend_name(loop), "uring") != 0) {
            GTEST_SKIP() << Reason(loop);
        }
        EXPECT_EQ(Reason(loop), "");
    }

    // For the rest of this program's life.
    static void Refuse(uint32_t number, uint32_t errnum) {
        sock_filter rules[] = {
            {BPF_LD | BPF_W | BPF_ABS, 0, 0, offsetof(seccomp_data, nr)},
            {BPF_JMP | BPF_JEQ | BPF_K, 0, 1, number},
            {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ERRNO | errnum},
            {BPF_RET | BPF_K, 0, 0, SECCOMP_RET_ALLOW},
        };
        const sock_fprog program{4, rules};
        ASSERT_EQ(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        ASSERT_EQ(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
    }

    static void ExpectToWorkOn(const char *backend, const std::string &reason) {
        InProcess([&] {
            ServeOneRead();
            EXPECT_STREQ(xtc_io_backend_name(xtc_loop_current()), backend);
            EXPECT_EQ(Reason(xtc_loop_current()), reason);
        });
    }
};

TEST_F(Fallback, ASandboxThatRefusesABackendLeavesTheNext) {
    for (const int errnum : {EPERM, ENOSYS}) {
        EXPECT_TRUE(PassesInChild([&] {
            const std::string reason = std::string("io_uring_setup: ") + std::strerror(errnum);
            xtc_loop_t *loop = nullptr;
            Refuse(SYS_io_uring_setup, errnum);
            ExpectToWorkOn("epoll", reason);
            setenv("XTC_IO_BACKEND", "uring", 1);
            EXPECT_FAILS(xtc_loop_init(&loop), XTC_E_NOSYS);
            EXPECT_TRUE(Mentions(xtc_last_error(), "XTC_IO_BACKEND=uring: io_uring_setup: "));
            EXPECT_EQ(xtc_last_errno(), errnum);
            unsetenv("XTC_IO_BACKEND");
            Refuse(SYS_epoll_create1, errnum);
            ExpectToWorkOn("poll", std::string("epoll_create1: ") + std::strerror(errnum));
        }));
    }
}

TEST_F(Fallback, ASandboxMayRefuseOnlyTheUseOfARing) {
    EXPECT_TRUE(PassesInChild([&] {
        Refuse(SYS_io_uring_enter, EPERM);
        ExpectToWorkOn("epoll", std::string("io_uring_enter: ") + std::strerror(EPERM));
    }));
}

TEST_F(Fallback, WaitersOutliveARingThatIsRefusedUnderThem) {
    EXPECT_TRUE(PassesInChild([&] {
        const Reports reports;
        InProcess([&] {
            const Connection tcp;
            const Child reader = SpawnWaiter([&] { EXPECT_EQ(Read(tcp.near), "x"); });
            Refuse(SYS_io_uring_enter, EPERM);
            ServeOneRead();
            Write(tcp.far, "x");
            EXPECT_TRUE(EndedCleanly(Join(reader)));
            EXPECT_STREQ(xtc_io_backend_name(xtc_loop_current()), "epoll");
        });
        EXPECT_EQ(reports.Lines("has failed, and is opened anew: io_uring_enter: ").size(), 1U);
    }));
}

TEST_F(Fallback, OnlyTheLoopThatGetsNoRingFallsBack) {
    Executor exec(4);
    rings_until_refusal = 2; // this thread has its ring already
    InProcess(exec, [&] {
        for (int i = 0; i < 4; i++) {
            EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(exec.loop(i), ServeOneRead))));
            EXPECT_STREQ(xtc_io_backend_name(exec.loop(i)), i == 2 ? "epoll" : "uring");
        }
        EXPECT_EQ(Reason(exec.loop(2)), std::string("io_uring_setup: ") + std::strerror(ENOMEM));
    });
}

TEST(Backend, AMisspeltOneIsRefused) {
    xtc_exec_t *exec = nullptr;
    setenv("XTC_IO_BACKEND", "epol", 1);
    EXPECT_FAILS(xtc_exec_init(&exec, 2), XTC_E_INVAL);
    EXPECT_TRUE(Mentions(xtc_last_error(), "\"epol\"; use uring, epoll or poll"));
    unsetenv("XTC_IO_BACKEND");
}

TEST(Backend, EachUsualSpellingIsUnderstood) {
    const auto outcome = [](const char *spelling) {
        xtc_loop_t *loop = nullptr;
        setenv("XTC_IO_BACKEND", spelling, 1);
        std::string got =
            xtc_loop_init(&loop) == XTC_OK ? xtc_io_backend_name(loop) : xtc_last_error();
        unsetenv("XTC_IO_BACKEND");
        EXPECT_TRUE(loop == nullptr || xtc_loop_fini(loop) == XTC_OK);
        return got;
    };
    EXPECT_EQ(outcome(" Poll\r"), "poll");
    EXPECT_EQ(outcome("io_uring"), outcome("uring"));
    EXPECT_EQ(outcome("IO-URING"), outcome("uring"));
    EXPECT_EQ(outcome("auto"), outcome(""));
    EXPECT_EQ(outcome("0"), outcome(""));
}

TEST_P(Poller, SaysThatItWasForced) {
    const Loop loop;
    char text[4];
    EXPECT_EQ(Reason(loop), IsUring() ? "" : "XTC_IO_BACKEND=" + GetParam());
    EXPECT_EQ(xtc_io_backend_reason(loop, text, sizeof text), IsUring() ? XTC_OK : XTC_E_RANGE);
    EXPECT_FAILS(xtc_io_backend_reason(loop, nullptr, 1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_io_backend_reason(nullptr, text, sizeof text), XTC_E_INVAL);
    EXPECT_EQ(xtc_io_backend_name(nullptr), nullptr);
}

TEST_P(Poller, OnlyADeferredRingIsTiedToItsThread) {
    InProcess([] {
        ServeOneRead();
        EXPECT_TRUE(!xtc_loop_current()->polling.poller->needs_its_thread || GetParam() == "uring");
    });
}

TEST(Seam, ALoopWaitsThroughItsPoller) {
    static int n_poll_requests;
    xtc__poller_ops ops = xtc__poll_ops;
    static const xtc__poller_ops *substitute;
    substitute = &ops;
    n_poll_requests = 0;
    ops.name = "substitute";
    ops.open = [](xtc__poller_use use, xtc__poller **out, const char **what) {
        const int errnum = xtc__poll_ops.open(use, out, what);
        (*out)->ops = substitute;
        return errnum;
    };
    ops.submit = [](xtc__poller *poller, xtc__io_request *request) {
        n_poll_requests++;
        return xtc__poll_ops.submit(poller, request);
    };
    const Connection tcp;
    SeamLoop loop;
    loop.seam.poller = &ops;
    loop.Run([&] {
        EXPECT_EQ(TryRead(tcp.near, XTC_MS), XTC_E_AGAIN);
        EXPECT_STREQ(xtc_io_backend_name(xtc_loop_current()), "substitute");
    });
    EXPECT_EQ(n_poll_requests, 1);
}

TEST_P(Poller, ThousandsOfCompletionsFitATinyRingAndItStillWakes) {
    constexpr int kWaiters = Scaled(5000);
    const unsigned usual = std::exchange(xtc__uring_entries, 2);
    const Connection tcp, quiet;
    std::atomic<int> n_served{0};
    Loop loop;
    for (int i = 0; i < kWaiters; i++) {
        SpawnTask(loop, [&, is_new = true](xtc_task_t *self) mutable {
            if (std::exchange(is_new, false)) {
                EXPECT_OK(xtc_task_park_on_fd(self, tcp.near, XTC_IO_READABLE));
                return XTC_TASK_PENDING;
            }
            n_served++;
            return XTC_TASK_DONE;
        });
    }
    const xtc_pid_t sleeper = Spawn(loop, [&] {
        while (xtc_proc_wait_fd(quiet.near, XTC_IO_READABLE, XTC_FOREVER, nullptr) == XTC_OK &&
               Receive() != 0) {
        }
    });
    const Thread outside([&] {
        const xtc_loop_t *inside = loop;
        const auto is_asleep = [&] {
            return XTC_LOAD(&inside->sleeping, SEQ_CST) == XTC__SLEEP_ON_POLLER;
        };
        EXPECT_TRUE(Eventually([&] { return WaitsOnDescriptor(sleeper) && is_asleep(); }));
        EXPECT_EQ(n_served, 0);
        Write(tcp.far, "x");
        for (int left = 20; left >= 0; left--) {
            Send(sleeper, left);
            EXPECT_TRUE(Eventually([&] { return n_served == kWaiters; }));
            EXPECT_TRUE(left == 0 || Eventually(is_asleep));
        }
    });
    loop.Run();
    xtc__uring_entries = usual;
}

TEST_P(Poller, AStoppedRunGoesOnOrIsFinishedOnAnotherThread) {
    const Connection tcp, quiet;
    const int before = DescriptorCount();
    std::string got;
    bool was_ended = false;
    Executor exec(2);
    const Body reader = [&] {
        for (;;) {
            got += Read(tcp.near);
            EXPECT_OK(xtc_exec_stop(exec));
        }
    };
    const xtc_pid_t pid = Spawn(exec.loop(1), reader, Options().Migratable());
    Spawn(
        exec.loop(0),
        [&] {
            AtExit([&] { was_ended = TryRead(quiet.near, XTC_MS) == XTC_E_AGAIN; });
            TryRead(quiet.near, XTC_FOREVER);
            ADD_FAILURE() << "a stop ended the read";
        },
        Options().Migratable());
    for (const char *text : {"a", "b", "c"}) {
        Thread runner([&] { exec.Run(); });
        EXPECT_TRUE(Eventually([&] { return WaitsOnDescriptor(pid); }));
        Write(tcp.far, text);
        runner.Join();
        EXPECT_EQ(DescriptorCount(), before);
    }
    Thread([&] { exec.Finish(); }).Join();
    EXPECT_EQ(got, "abc");
    EXPECT_TRUE(was_ended);
    EXPECT_EQ(DescriptorCount(), before);
}

// For TSan. Nothing that it can see orders the close after the poller's last use of the number.
TEST_P(Poller, ASocketThatItsReaderHasLeftMayBeClosedOnAnotherThread) {
    std::atomic<bool> may_close{false};
    Connection tcp;
    const int fd = std::exchange(tcp.near.fd, -1);
    const Connection quiet;
    InProcess([&] {
        EXPECT_EQ(TryRead(fd, XTC_MS), XTC_E_AGAIN);
        Thread closer([&] {
            while (!may_close.load(std::memory_order_relaxed)) {
                usleep(1000);
            }
            xtc_net_close(fd);
        });
        for (int i = 0; i < 12; i++) {
            Write(tcp.far, "x");
            EXPECT_EQ(TryRead(quiet.near, XTC_MS), XTC_E_AGAIN);
        }
        may_close.store(true, std::memory_order_relaxed);
        closer.Join();
        EXPECT_EQ(TryRead(tcp.far, kPatience), XTC_E_IO); // reset, since its bytes were unread
    });
}

TEST_P(Poller, SingleStepsMayComeFromThreadsThatEnd) {
    const Connection tcp;
    const int before = DescriptorCount();
    std::string got;
    Loop loop;
    const xtc_pid_t pid = Spawn(
        loop,
        [&] {
            for (;;) {
                EXPECT_OK(xtc_proc_wait_fd(tcp.near, XTC_IO_READABLE, XTC_FOREVER, nullptr));
                got += Receive(0) == 1 ? "!" : Read(tcp.near);
            }
        },
        Options().Migratable());
    for (size_t round = 0; round < 6; round++) {
        Thread([&] {
            while (xtc_loop_run_once(loop, XTC_MS) == XTC_OK) {
            }
        }).Join();
        const Thread stepper([&] {
            while (got.size() == round) {
                ASSERT_OK(xtc_loop_run_once(loop, kPatience));
            }
        });
        round % 2 == 0 ? Write(tcp.far, "x") : Send(pid, 1);
    }
    EXPECT_EQ(got, "x!x!x!");
    loop.Finish();
    EXPECT_EQ(DescriptorCount(), before);
}

// The kernel tears a ring down within some tens of milliseconds, and then interrupts its users.
void ExpectNoInterruption() {
    epoll_event event{};
    Socket epoll;
    epoll.fd = epoll_create1(EPOLL_CLOEXEC);
    EXPECT_EQ(epoll_wait(epoll, &event, 1, 60), 0) << std::strerror(errno);
}

TEST_P(Poller, ItsEndDoesNotInterruptTheProgramsOwnCalls) {
    const ScratchDir dir;
    Thread([&] {
        InProcess(ServeOneRead);
        ExpectNoInterruption();
        Executor exec(2);
        const Body sync_a_file = [&] {
            Socket file;
            EXPECT_OK(xtc_aio_open((dir / "file").c_str(), O_CREAT | O_RDWR, 0600, &file.fd));
            EXPECT_EQ(xtc_aio_fsync(file), 0);
        };
        InProcess(exec, sync_a_file, Options().Migratable());
        ExpectNoInterruption();
    }).Join();
}

TEST_P(Poller, AnEventBetweenSingleStepsDoesNotInterruptThemEither) {
    const Connection tcp;
    Loop loop;
    Spawn(loop, [&] { EXPECT_EQ(Read(tcp.near), "x"); });
    while (xtc_loop_run_once(loop, XTC_MS) == XTC_OK) {
    }
    const Thread writer([&] {
        usleep(10000);
        Write(tcp.far, "x");
    });
    ExpectNoInterruption();
    loop.Run();
}

std::set<int> DescriptorsThatSurviveExec() {
    std::set<int> found;
    for (int fd = 0; fd < 256; fd++) {
        if (fcntl(fd, F_GETFD) == 0) {
            found.insert(fd);
        }
    }
    return found;
}

TEST_P(Poller, AForkedChildUsesANewOneAndLeavesTheParentsAlone) {
    const std::set<int> before = DescriptorsThatSurviveExec();
    Connection tcp;
    bool is_done = false;
    Loop loop;
    Spawn(loop, [&] {
        Write(tcp.near, Flood());
        is_done = true;
    });
    while (xtc_loop_run_once(loop, 5 * XTC_MS) == XTC_OK) {
    }
    EXPECT_EQ(DescriptorsThatSurviveExec(), before);
    EXPECT_TRUE(PassesInChild([&] {
        EXPECT_EQ(xtc_io_backend_name(loop), nullptr);
        tcp.near.Close();
        InProcess(ServeOneRead);
    }));
    Spawn(loop, [&] { EXPECT_TRUE(Read(tcp.far, Flood().size()) == Flood()); });
    loop.Run();
    EXPECT_TRUE(is_done);
}

TEST_P(Poller, ThePortOfAProgramThatDiesWhileAcceptingIsFreeAtOnce) {
    for (int round = 0; round < 10; round++) {
        Listener listener;
        const int port = listener.Port();
        EXPECT_TRUE(PassesInChild([&] {
            InProcess([&] {
                SetTimer(xtc_loop_current(), XTC_MS, [] { _exit(0); });
                EXPECT_OK(xtc_net_accept_wait(listener, Socket().Out(), kPatience));
            });
        }));
        listener.Close();
        EXPECT_OK(xtc_net_listen(XTC_NET_INET, kLoopback, port, nullptr, listener.Out()));
    }
}

TEST_P(Poller, AReadFailsAndLosesNothingIfItsSocketIsClosedAfterTheBytesCameAndBeforeItsTurn) {
    Connection ends[2];
    Socket duplicates[2];
    int results[2] = {};
    size_t taken[2] = {};
    Loop loop;
    for (int i = 0; i < 2; i++) {
        duplicates[i].fd = fcntl(ends[i].near, F_DUPFD_CLOEXEC, 0);
        Spawn(loop, [&, i] {
            char byte = 0;
            results[i] = xtc_net_read(ends[i].near, &byte, 1, &taken[i], kPatience);
            ends[1 - i].near.Close();
        });
    }
    SetTimer(loop, XTC_MS, [&] {
        for (Connection &each : ends) {
            EXPECT_OK(xtc_net_write(each.far, "x", 1, nullptr, 0));
        }
    });
    loop.Run();
    EXPECT_EQ(results[0] + results[1], XTC_OK + XTC_E_IO);
    for (int i = 0; i < 2; i++) {
        char byte = 0;
        size_t left = 0;
        (void)xtc_net_read(duplicates[i], &byte, 1, &left, taken[i] != 0 ? 0 : kPatience);
        EXPECT_EQ(taken[i] + left, 1U);
    }
}

// One stream, moved in random pieces by processes that migrate, one of which may meet its fate.
class Trial {
  public:
    Trial(xtc_exec_t *exec, uint64_t seed) : exec_(exec), random_(seed) {}

    void Run() {
        const int fate = random_.Below(3);
        End &victim = random_.OneIn(2) ? writer_ : reader_;
        Socket spare;
        spare.fd = fcntl(tcp_.far, F_DUPFD_CLOEXEC, 0);
        if (fate == kClosed) {
            victim.last_call_at = random_.Below(kBytes);
        }
        Start(writer_, tcp_.near);
        Start(reader_, tcp_.far);
        if (fate == kKilled) {
            EXPECT_OK(xtc_proc_sleep(random_.Below(2 * XTC_MS)));
            (void)xtc_exit_pid(victim.child.pid, 0);
        } else if (fate == kClosed) {
            Close(victim);
        }
        if (fate != kSpared && &victim == &reader_) {
            ExpectEnded(reader_);
            reader_.last_call_at = SIZE_MAX;
            Start(reader_, spare);
        }
        ExpectEnded(writer_);
        tcp_.near.Close();
        EXPECT_TRUE(EndedCleanly(Join(reader_.child)));
        EXPECT_EQ(reader_.moved, writer_.moved + writer_.moving);
        EXPECT_TRUE(reader_.moved == kBytes || (fate != kSpared && &victim == &writer_));
    }

  private:
    enum { kSpared, kKilled, kClosed };
    static constexpr size_t kBytes = 400000;

    // No call may begin on a closed number, so an end that is to be closed makes a last one.
    struct End {
        Child child;
        size_t moved = 0, moving = 0, last_call_at = SIZE_MAX;
        std::atomic<bool> is_in_last_call{false};
    };

    // It may have returned or been killed. A Join() that times out has reason 0 too.
    static void ExpectEnded(const End &end) {
        const xtc_down_info_t down = Join(end.child);
        EXPECT_NE(down.kind, -1);
        EXPECT_EQ(down.reason, 0);
    }

    void Start(End &end, int fd) {
        const int seed = random_.Below(INT_MAX);
        end.child = SpawnMonitored(
            xtc_exec_loop(exec_, random_.Below(xtc_exec_n_loops(exec_))),
            [this, &end, fd, seed] { Move(end, fd, Random(seed)); }, Options().Migratable());
    }

    void Close(End &end) {
        EXPECT_TRUE(Eventually([&] {
            return (end.is_in_last_call && WaitsOnDescriptor(end.child.pid)) ||
                   !IsAlive(end.child.pid);
        }));
        (&end == &writer_ ? tcp_.near : tcp_.far).Close();
    }

    void Move(End &end, int fd, Random random) {
        const bool writes = &end == &writer_;
        for (bool is_last = false; !is_last && (!writes || end.moved < kBytes);) {
            end.is_in_last_call = is_last = end.moved >= end.last_call_at;
            const int64_t timeout_ns =
                is_last || random.OneIn(2) ? XTC_FOREVER : random.Below(2) * random.Below(100000);
            const size_t size = 1 + random.Below(random.OneIn(4) ? 50 : sizeof room_);
            const char *expected = Flood().data() + end.moved;
            const size_t left = kBytes - end.moved;
            const int rc =
                writes ? xtc_net_write(fd, expected, is_last ? left : std::min(size * 4, left),
                                       &end.moving, timeout_ns)
                       : xtc_net_read(fd, room_, size, &end.moving, timeout_ns);
            ASSERT_TRUE(rc == XTC_OK || (rc == XTC_E_AGAIN && timeout_ns >= 0) ||
                        (rc == XTC_E_IO && is_last && xtc_last_errno() == EBADF))
                << xtc_last_error();
            ASSERT_TRUE(writes || std::memcmp(room_, expected, end.moving) == 0);
            is_last |= rc == XTC_OK && end.moving == 0;
            end.moved += std::exchange(end.moving, 0);
            if (random.OneIn(8)) {
                EXPECT_OK(xtc_proc_sleep(random.Below(2) * random.Below(200000)));
            }
        }
    }

    xtc_exec_t *exec_;
    Random random_;
    Connection tcp_;
    End writer_, reader_;
    char room_[16384] = {};
};

TEST_P(Poller, EveryByteArrivesOnceThroughTimeoutsKillsAndCloses) {
    const int before = DescriptorCount();
    for (const uint64_t seed : Seeds(kSanitized ? 2 : 6)) {
        SCOPED_TRACE(seed);
        Executor exec(3);
        for (uint64_t lane = 0; lane < 6; lane++) {
            const Body trials = [&, lane] {
                for (uint64_t round = 0; round < 5; round++) {
                    Trial(exec, seed * 100 + lane * 10 + round).Run();
                }
            };
            Spawn(exec.loop(int(lane % 3)), trials, Options().Migratable().Stack(256 << 10));
        }
        exec.Run();
    }
    EXPECT_EQ(DescriptorCount(), before);
}

} // namespace
} // namespace xtc_test
