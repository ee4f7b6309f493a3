// File operations, on every backend.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>
#include <utility>

#include "xtc/io/request.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class Aio : public OnBackend {
  protected:
    ~Aio() override { close(fd_); }

    ScratchDir dir_;
    const std::string path_ = dir_ / "file";
    const int fd_ = open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
};

ON_EVERY_BACKEND(Aio);

void UseAllSix(int fd) {
    char head[3] = {};
    char tail[8] = {};
    const iovec out[] = {{const_cast<char *>("wor"), 3}, {const_cast<char *>("ld"), 2}};
    const iovec in[] = {{head, 2}, {tail, 7}};
    EXPECT_EQ(xtc_aio_pwrite(fd, "hello", 5, 0), 5);
    EXPECT_EQ(xtc_aio_pwritev(fd, out, 2, 5), 5);
    EXPECT_EQ(xtc_aio_fsync(fd), 0);
    EXPECT_EQ(xtc_aio_fdatasync(fd), 0);
    EXPECT_EQ(xtc_aio_preadv(fd, in, 2, 3), 7);
    EXPECT_STREQ(head, "lo");
    EXPECT_STREQ(tail, "world");
    EXPECT_EQ(xtc_aio_pread(fd, head, 2, 1), 2);
    EXPECT_STREQ(head, "el");
    EXPECT_EQ(xtc_aio_pread(fd, head, 2, 10), 0);
    EXPECT_EQ(xtc_aio_pread(fd, head, 0, 0), 0);
    EXPECT_EQ(xtc_aio_preadv(fd, in, 0, 0), 0);
    EXPECT_EQ(lseek(fd, 0, SEEK_CUR), 0);
}

TEST_P(Aio, AllSixWorkInAFiberAndInPlace) {
    UseAllSix(fd_);
    ASSERT_EQ(ftruncate(fd_, 0), 0);
    InProcess([&] { UseAllSix(fd_); });
}

TEST_P(Aio, ReachesPast4GiB) {
    InProcess([&] {
        constexpr int64_t kFar = INT64_C(5) << 30;
        struct stat status = {};
        char byte = 0;
        EXPECT_EQ(xtc_aio_pwrite(fd_, "x", 1, kFar), 1);
        EXPECT_EQ(xtc_aio_pread(fd_, &byte, 1, kFar), 1);
        EXPECT_EQ(byte, 'x');
        EXPECT_OK(xtc_aio_fstat(fd_, &status));
        EXPECT_EQ(status.st_size, kFar + 1);
    });
}

TEST_P(Aio, FailuresAreNegativeErrnosThatNameTheCall) {
    const int full = open("/dev/full", O_WRONLY | O_CLOEXEC);
    const Body body = [&] {
        char byte = 0;
        const iovec one = {&byte, 1};
        EXPECT_FAILS(xtc_aio_pread(-1, &byte, 1, 0), -EBADF);
        EXPECT_FAILS(xtc_aio_fsync(-1), -EBADF);
        EXPECT_FAILS(xtc_aio_pread(fd_, &byte, 1, -1), -EINVAL);
        EXPECT_FAILS(xtc_aio_pwritev(fd_, &one, -1, 0), -EINVAL);
        EXPECT_FAILS(xtc_aio_pwrite(fd_, nullptr, 1, 0), -EFAULT);
        EXPECT_FAILS(xtc_aio_pwrite(full, &byte, 1, 8), -ENOSPC);
        EXPECT_EQ(xtc_last_errno(), ENOSPC);
        EXPECT_TRUE(Mentions(xtc_last_error(), "at offset 8: no space left on device"));
    };
    body();
    InProcess(body);
    close(full);
}

TEST_P(Aio, AWriteToAPipeOrASocketIsAnErrorAndNoSignal) {
    const auto earlier = signal(SIGPIPE, SIG_DFL);
    InProcess([] {
        for (const bool is_socket : {false, true}) {
            char byte = 0;
            const iovec one = {&byte, 1};
            int ends[2];
            ASSERT_EQ(is_socket ? socketpair(AF_UNIX, SOCK_STREAM, 0, ends) : pipe(ends), 0);
            close(ends[0]);
            EXPECT_FAILS(xtc_aio_pwrite(ends[1], &byte, 1, 0), -ESPIPE);
            EXPECT_FAILS(xtc_aio_pwritev(ends[1], &one, 1, 0), -ESPIPE);
            close(ends[1]);
        }
    });
    (void)signal(SIGPIPE, earlier);
}

TEST_P(Aio, GrowingPastTheSizeLimitIsAnErrorAndNoSignal) {
    constexpr int kLimit = 1 << 24; // above the size of the test's own log
    alignas(4096) static char block[4096];
    const int direct = open(path_.c_str(), O_WRONLY | O_DIRECT | O_CLOEXEC);
    const Body body = [&] {
        const iovec one = {block, sizeof block};
        // The ring starts a direct write on the loop's own thread.
        for (const int fd : {fd_, direct >= 0 ? direct : fd_}) {
            EXPECT_FAILS(xtc_aio_pwrite(fd, block, sizeof block, kLimit), -EFBIG);
            EXPECT_FAILS(xtc_aio_pwritev(fd, &one, 1, kLimit), -EFBIG);
        }
        EXPECT_FAILS(xtc_aio_truncate(fd_, kLimit + 1), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EFBIG);
        EXPECT_OK(xtc_blocking_run([](void *) { return 0; }, nullptr, nullptr));
    };
    rlimit usual = {};
    ASSERT_EQ(getrlimit(RLIMIT_FSIZE, &usual), 0);
    const rlimit low = {kLimit, usual.rlim_max};
    const auto earlier = signal(SIGXFSZ, SIG_DFL);
    ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &low), 0);
    body();
    InProcess(body);
    EXPECT_EQ(setrlimit(RLIMIT_FSIZE, &usual), 0);
    (void)signal(SIGXFSZ, earlier);
    close(direct);
}

// False if the limit does not bind this user.
bool ForbidNewThreads() {
    constexpr uid_t kNobody = 65534;
    const rlimit none = {0, 0};
    if ((getuid() == 0 && setuid(kNobody) != 0) || setrlimit(RLIMIT_NPROC, &none) != 0) {
        return false;
    }
    const pid_t child = fork();
    if (child == 0) {
        _exit(0);
    }
    return child < 0;
}

TEST_P(Aio, AtTheLimitOnThreadsAnOperationEnds) {
    if (kSanitized || !ChildCanStartThreads() ||
        !PassesInChild([] { _exit(ForbidNewThreads() ? 0 : 1); })) {
        GTEST_SKIP() << "RLIMIT_NPROC cannot be reached here";
    }
    for (const bool pool_has_thread : {false, true}) {
        EXPECT_TRUE(PassesInChild([&] {
            InProcess([&] {
                if (pool_has_thread) {
                    EXPECT_OK(xtc_aio_truncate(fd_, 1));
                }
                ASSERT_TRUE(ForbidNewThreads());
                ASSERT_EQ(xtc_aio_fsync(fd_), pool_has_thread ? 0 : -EAGAIN);
                EXPECT_TRUE(pool_has_thread || Mentions(xtc_last_error(), "cannot start a thread"));
            });
        }));
    }
}

TEST_P(Aio, ACloseWaitsForTheCallsInProgressAndRefusesNewOnes) {
    const int fd = open(path_.c_str(), O_WRONLY | O_CLOEXEC);
    int n_written = 0;
    Loop loop;
    for (int i = 0; i < 50; i++) {
        Spawn(loop, [&, i] { n_written += xtc_aio_pwrite(fd, "x", 1, i); });
    }
    Spawn(loop, [&] {
        EXPECT_OK(xtc_aio_close(fd));
        EXPECT_EQ(n_written, 50);
    });
    Spawn(loop, [&] { EXPECT_FAILS(xtc_aio_pwrite(fd, "y", 1, 50), -EBADF); });
    loop.Run();
    EXPECT_EQ(lseek(fd_, 0, SEEK_END), 50);
}

TEST_P(Aio, AStacklessTaskIsRefused) {
    Loop loop;
    SpawnTask(loop, [&](xtc_task_t *) {
        EXPECT_FAILS(xtc_aio_fsync(fd_), -EINVAL);
        EXPECT_FAILS(xtc_aio_truncate(fd_, 0), XTC_E_INVAL);
        return XTC_TASK_DONE;
    });
    loop.Run();
}

TEST_P(Aio, ODirect) {
    alignas(4096) static char written[8192];
    alignas(4096) static char read[8192];
    InProcess([&] {
        int fd = -1;
        if (xtc_aio_open(path_.c_str(), O_RDWR | O_DIRECT, 0, &fd) != XTC_OK) {
            GTEST_SKIP() << "the file system lacks O_DIRECT: " << xtc_last_error();
        }
        memset(written, GetParam()[0], sizeof written);
        EXPECT_EQ(xtc_aio_pwrite(fd, written, sizeof written, 4096), 8192);
        EXPECT_EQ(xtc_aio_pread(fd, read, sizeof read, 4096), 8192);
        EXPECT_EQ(memcmp(written, read, sizeof read), 0);
        EXPECT_OK(xtc_aio_close(fd));
    });
}

TEST_P(Aio, TheLoopsThreadDoesNotCopyALargeRead) {
    const auto faults = [] {
        rusage usage = {};
        getrusage(RUSAGE_THREAD, &usage);
        return usage.ru_minflt;
    };
    constexpr int kBytes = 16 << 20;
    const std::string written(kBytes, 'x');
    ASSERT_EQ(xtc_aio_pwrite(fd_, written.data(), kBytes, 0), kBytes);
    InProcess([&] {
        for (const bool is_vector : {false, true}) {
            void *const fresh =
                mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            const iovec whole = {fresh, kBytes};
            madvise(fresh, kBytes, MADV_NOHUGEPAGE);
            const int64_t before = faults(); // whoever copies touches each page first
            EXPECT_EQ(is_vector ? xtc_aio_preadv(fd_, &whole, 1, 0)
                                : xtc_aio_pread(fd_, fresh, kBytes, 0),
                      kBytes);
            EXPECT_LT(faults() - before, kBytes / 4096 / 2);
            munmap(fresh, kBytes);
        }
    });
}

TEST_P(Aio, OnlyTheRingNeedsNoPool) {
    InProcess([&] {
        const Child caller = SpawnMonitored([&] {
            while (xtc_aio_fsync(fd_) == 0) {
            }
        });
        xtc_proc_info_t info = {};
        while (xtc_proc_info(caller.pid, &info) == XTC_OK && info.run_state != XTC_PROC_PARKED) {
            xtc_yield();
        }
        EXPECT_EQ(info.park_reason, IsUring() ? XTC_PARK_AIO : XTC_PARK_BLOCKING);
        EXPECT_OK(xtc_exit_pid(caller.pid, 0));
        EXPECT_TRUE(WasKilled(Join(caller), 0));
    });
}

TEST_P(Aio, ThousandsAtOnceOnATinyRingAllFinishBesideWakesFromAThread) {
    const int n_callers = Scaled(5000);
    const unsigned usual = std::exchange(xtc__uring_entries, 2);
    int n_right = 0;
    Loop loop;
    for (int i = 0; i < n_callers; i++) {
        Spawn(loop, [&, i] {
            int back = -1;
            EXPECT_EQ(xtc_aio_pwrite(fd_, &i, sizeof i, i * int64_t{sizeof i}), 4);
            EXPECT_EQ(xtc_aio_pread(fd_, &back, sizeof back, i * int64_t{sizeof i}), 4);
            n_right += static_cast<int>(back == i);
        });
    }
    const xtc_pid_t listener = Spawn(loop, [] {
        for (int i = 0; i < 100; i++) {
            EXPECT_EQ(Receive(), i);
        }
    });
    const Thread sender([&] {
        for (int i = 0; i < 100; i++, Spin(20000)) {
            Send(listener, i);
        }
    });
    loop.Run();
    xtc__uring_entries = usual;
    EXPECT_EQ(n_right, n_callers);
}

// The ring can read a pipe, which makes an operation that stays in the kernel until the test says.
class HeldRead : public Aio {
  protected:
    void SetUp() override {
        Aio::SetUp();
        ASSERT_EQ(pipe2(pipe_, O_CLOEXEC), 0);
    }
    ~HeldRead() override {
        close(pipe_[0]);
        close(pipe_[1]);
    }

    int pipe_[2] = {-1, -1};
};

INSTANTIATE_TEST_SUITE_P(Backends, HeldRead, testing::Values("uring"));

TEST_P(HeldRead, AKilledReaderIsNotWrittenToAfterItHasEnded) {
    InProcess([&] {
        for (const bool reaches_the_kernel : {false, true}) {
            char byte = 0;
            const Child reader =
                SpawnMonitored([&] { (void)xtc_aio_pread(pipe_[0], &byte, 1, 0); });
            EXPECT_OK(xtc_proc_sleep(reaches_the_kernel ? XTC_MS : 0));
            EXPECT_OK(xtc_exit_pid(reader.pid, 0));
            EXPECT_TRUE(WasKilled(Join(reader), 0));
            ASSERT_EQ(write(pipe_[1], "x", 1), 1);
            char own = 0;
            EXPECT_EQ(xtc_aio_pread(pipe_[0], &own, 1, 0), 1);
            EXPECT_EQ(byte, 0);
        }
    });
}

TEST_P(HeldRead, AProcessThatUnwindsGetsEcanceled) {
    InProcess([&] {
        int result = 0;
        const Child reader = SpawnMonitored([&] {
            char byte = 0;
            EXPECT_OK(xtc_proc_unwind_on_kill(1));
            result = xtc_aio_pread(pipe_[0], &byte, 1, 0);
        });
        EXPECT_OK(xtc_proc_sleep(XTC_MS));
        EXPECT_OK(xtc_exit_pid(reader.pid, 0));
        EXPECT_TRUE(WasKilled(Join(reader), 0));
        EXPECT_EQ(result, -ECANCELED);
    });
}

TEST_P(HeldRead, GoesOnAfterRunsOnThreadsThatEnd) {
    char byte = 0;
    int result = 0;
    Loop loop;
    Spawn(
        loop, [&] { result = xtc_aio_pread(pipe_[0], &byte, 1, 0); }, Options().Migratable());
    for (int run = 0; run < 2; run++) {
        SetTimer(loop, XTC_MS, [&] { EXPECT_OK(xtc_loop_stop(loop)); });
        Thread([&] { loop.Run(); }).Join();
    }
    ASSERT_EQ(write(pipe_[1], "x", 1), 1);
    loop.Run();
    EXPECT_EQ(result, 1);
    EXPECT_EQ(byte, 'x');
}

TEST_P(Aio, NamesAndSizes) {
    const std::string folder = dir_ / "folder";
    const std::string before = folder + "/before";
    const std::string after = folder + "/after";
    const Body body = [&] {
        struct stat status = {};
        int fd = 0;
        EXPECT_FAILS(xtc_aio_open(before.c_str(), O_RDONLY, 0, &fd), XTC_E_NOTFOUND);
        EXPECT_TRUE(Mentions(xtc_last_error(), "/folder/before: no such file or directory"));
        EXPECT_EQ(fd, -1);
        EXPECT_OK(xtc_aio_mkdir(folder.c_str(), 0700));
        EXPECT_FAILS(xtc_aio_mkdir(folder.c_str(), 0700), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EEXIST);
        ASSERT_OK(xtc_aio_open(before.c_str(), O_WRONLY | O_CREAT, 0600, &fd));
        EXPECT_EQ(fcntl(fd, F_GETFD), FD_CLOEXEC);
        EXPECT_OK(xtc_aio_truncate(fd, 77));
        EXPECT_OK(xtc_aio_fstat(fd, &status));
        EXPECT_EQ(status.st_size, 77);
        EXPECT_EQ(status.st_mode & 0777, 0600U);
        EXPECT_OK(xtc_aio_close(fd));
        EXPECT_FAILS(xtc_aio_fstat(fd, &status), XTC_E_INVAL);
        EXPECT_OK(xtc_aio_rename(before.c_str(), after.c_str()));
        EXPECT_FAILS(xtc_aio_rename(before.c_str(), after.c_str()), XTC_E_NOTFOUND);
        EXPECT_TRUE(Mentions(xtc_last_error(), "/before to /"));
        EXPECT_OK(xtc_aio_sync_dir(folder.c_str()));
        EXPECT_FAILS(xtc_aio_sync_dir(after.c_str()), XTC_E_IO);
        EXPECT_OK(xtc_aio_unlink(after.c_str()));
        EXPECT_EQ(rmdir(folder.c_str()), 0);
    };
    body();
    InProcess(body);
}

TEST_P(Aio, NullArgumentsAreRefused) {
    int fd = 0;
    EXPECT_FAILS(xtc_aio_open(nullptr, O_RDONLY, 0, &fd), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_open(path_.c_str(), O_RDONLY, 0, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_rename(path_.c_str(), nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_unlink(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_sync_dir(nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_fstat(fd_, nullptr), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_truncate(fd_, -1), XTC_E_INVAL);
    EXPECT_FAILS(xtc_aio_close(-1), XTC_E_INVAL);
}

TEST_P(Aio, AKillLeaksNoDescriptorFromAnOpenOrAClose) {
    const std::string fifo = dir_ / "fifo";
    ASSERT_EQ(mkfifo(fifo.c_str(), 0600), 0);
    const int n_before = DescriptorCount();
    InProcess([&] {
        const Child opener = SpawnMonitored([&] {
            int fd = -1;
            (void)xtc_aio_open(fifo.c_str(), O_RDONLY, 0, &fd);
            ADD_FAILURE() << "it outlived its kill";
        });
        int writer = -1;
        EXPECT_TRUE(Eventually([&] { return IsParked(opener.pid); }));
        // This open succeeds once the pool is in the other, and the loop cannot resume that first.
        EXPECT_TRUE(BusyUntil([&] {
            return writer >= 0 || (writer = open(fifo.c_str(), O_WRONLY | O_NONBLOCK)) >= 0;
        }));
        EXPECT_OK(xtc_exit_pid(opener.pid, 0));
        EXPECT_TRUE(WasKilled(Join(opener), 0));
        const Child closer = SpawnMonitored([&] { (void)xtc_aio_close(writer); });
        EXPECT_OK(xtc_exit_pid(closer.pid, 0));
        EXPECT_TRUE(WasKilled(Join(closer), 0));
    });
    EXPECT_EQ(DescriptorCount(), n_before);
}

// Each caller keeps its own part of the file, and a model of it on its stack.
TEST_P(Aio, RandomOperationsAndKillsOnTwoLoopsMatchAModel) {
    constexpr int kPart = 2048;
    for (const uint64_t seed : Seeds(Scaled(10))) {
        SCOPED_TRACE(seed);
        ASSERT_EQ(ftruncate(fd_, 0), 0);
        ASSERT_EQ(ftruncate(fd_, int64_t{8} * kPart), 0);
        const auto work = [&](int id) {
            Random random(seed * 8 + id);
            char model[kPart] = {};
            char back[kPart];
            for (int step = 0; step < 30; step++) {
                const int from = random.Below(kPart);
                const int len = random.Below(kPart - from + 1);
                memset(model + from, step, len);
                ASSERT_EQ(xtc_aio_pwrite(fd_, model + from, len, id * kPart + from), len);
                ASSERT_EQ(xtc_aio_pread(fd_, back, kPart, int64_t{id} * kPart), kPart);
                ASSERT_EQ(memcmp(back, model, kPart), 0);
            }
        };
        Executor exec(2);
        InProcess(exec, [&] {
            Random random(seed);
            Child callers[8];
            for (int id = 0; id < 8; id++) {
                callers[id] = SpawnMonitored(
                    exec.loop(id % 2), [&, id] { work(id); },
                    Options().Migratable(random.OneIn(2)));
            }
            for (int kill = 0; kill < 4; kill++) {
                EXPECT_OK(xtc_proc_sleep(random.Below(300) * XTC_US));
                (void)xtc_exit_pid(callers[random.Below(8)].pid, 0);
            }
            for (const Child &caller : callers) {
                EXPECT_NE(Join(caller).kind, -1);
            }
        });
    }
}

TEST(AioSeam, FilesGoThroughTheLoopsTable) {
    xtc__syscalls syscalls = {};
    syscalls.open = [](const char *, int, unsigned) { return 1234; };
    syscalls.transfer = [](const xtc__io_request *io) { return io->fd == 1234 ? -EIO : 0; };
    xtc__seam seam = xtc__real_seam;
    seam.syscalls = &syscalls;
    seam.poller = &xtc__poll_ops;
    Loop loop;
    static_cast<xtc_loop_t *>(loop)->seam = &seam;
    Spawn(loop, [] {
        int fd = -1;
        EXPECT_OK(xtc_aio_open("no such file", O_RDONLY, 0, &fd));
        EXPECT_FAILS(xtc_aio_fdatasync(fd), -EIO);
    });
    loop.Run();
    xtc_blocking_shutdown();
    static_cast<xtc_loop_t *>(loop)->seam = &xtc__real_seam;
}

TEST_P(Aio, NoCloseSendsAWriteToTheNextOwnerOfItsNumber) {
    for (const bool as_socket : {true, false}) {
        InProcess([&] {
            const std::string other_path = dir_ / "other";
            const int fd = dup(fd_);
            const Child writer =
                SpawnMonitored([&] { EXPECT_EQ(xtc_aio_pwrite(fd, "secret", 6, 0), 6); });
            xtc_yield();
            as_socket ? xtc_net_close(fd) : (void)xtc_aio_close(fd);
            const int other = open(other_path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
            EXPECT_TRUE(EndedCleanly(Join(writer)));
            EXPECT_EQ(lseek(other, 0, SEEK_END), 0);
            EXPECT_EQ(lseek(fd_, 0, SEEK_END), 6);
            close(other);
            EXPECT_EQ(fcntl(fd, F_GETFD), -1) << "it was left open";
        });
    }
}

TEST_P(Aio, ACloseFailsTheWaitsOnItsDescriptor) {
    InProcess([] {
        int ends[2];
        ASSERT_EQ(pipe(ends), 0);
        const Child waiter = SpawnMonitored([&] {
            EXPECT_FAILS(xtc_net_wait(ends[0], XTC_IO_READABLE, kPatience, nullptr), XTC_E_IO);
        });
        Settle();
        EXPECT_OK(xtc_aio_close(ends[0]));
        EXPECT_TRUE(EndedCleanly(Join(waiter)));
        close(ends[1]);
    });
}

} // namespace
} // namespace xtc_test
