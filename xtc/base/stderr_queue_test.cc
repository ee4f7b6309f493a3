// Tests the stderr queue with each kind of descriptor, and with readers that are slow or gone.
#include "xtc/base/stderr_queue.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "xtc/base/check.h"
#include "xtc/base/report.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

void Put(const std::string &text) {
    xtc__stderr_put((text + "\n").c_str(), text.size() + 1);
}

// Each test has a descriptor of its kind, which a child makes its stderr.
class Stderr : public testing::TestWithParam<std::string> {
  protected:
    void SetUp() override {
        if (!ChildCanStartThreads()) {
            GTEST_SKIP() << "a forked child cannot start the writing thread here";
        }
        if (GetParam() == "pipe") {
            ASSERT_EQ(pipe(ends_), 0);
        } else if (GetParam() == "socket") {
            ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, ends_), 0);
        } else if (GetParam() == "fifo") {
            const std::string path = testing::TempDir() + "/fifo" + std::to_string(getpid());
            ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
            ends_[0] = open(path.c_str(), O_RDONLY | O_NONBLOCK);
            ends_[1] = open(path.c_str(), O_WRONLY);
            unlink(path.c_str());
        } else {
            OpenTerminal();
        }
    }

    void TearDown() override {
        close(ends_[0]);
        close(ends_[1]);
    }

    void OpenTerminal() {
        ends_[0] = posix_openpt(O_RDWR | O_NOCTTY);
        if (ends_[0] < 0 || unlockpt(ends_[0]) != 0 ||
            (ends_[1] = open(ptsname(ends_[0]), O_RDWR | O_NOCTTY)) < 0) {
            GTEST_SKIP() << "there is no pseudo-terminal here";
        }
        termios modes{};
        cfmakeraw(&modes);
        ASSERT_EQ(tcsetattr(ends_[1], TCSANOW, &modes), 0);
    }

    // Makes writes block. A terminal is stopped as by Ctrl-S.
    void Stall() {
        if (GetParam() == "terminal") {
            ASSERT_EQ(tcflow(ends_[1], TCOOFF), 0);
            return;
        }
        fcntl(ends_[1], F_SETFL, O_NONBLOCK);
        while (write(ends_[1], "#", 1) == 1) {
            n_filled_++;
        }
        fcntl(ends_[1], F_SETFL, 0);
    }

    // Reads until `last` has come, and leaves out what Stall() wrote.
    std::string ReadUntil(const std::string &last) const {
        std::string text;
        char buffer[4096];
        pollfd entry{ends_[0], POLLIN, 0};

        (void)tcflow(ends_[1], TCOON);
        while (text.find(last) == std::string::npos && poll(&entry, 1, kPatience / XTC_MS) == 1) {
            const ssize_t n = read(ends_[0], buffer, sizeof buffer);
            text.append(buffer, n > 0 ? static_cast<size_t>(n) : 0);
            text.erase(0, text.find_first_not_of('#'));
        }
        return text;
    }

    // The child exits with 0 after `body`, and SIGALRM ends one that hangs.
    pid_t Start(const Body &body) const {
        (void)fflush(nullptr);
        const pid_t child = fork();
        if (child == 0) {
            const rlimit no_core{};
            setrlimit(RLIMIT_CORE, &no_core);
            alarm(kPatience / XTC_SEC);
            dup2(ends_[1], STDERR_FILENO);
            body();
            _exit(HasFailure() ? 1 : 0);
        }
        return child;
    }

    static int Wait(pid_t child, int options = 0) {
        int status = -1;
        EXPECT_EQ(waitpid(child, &status, options), child);
        return status;
    }

    int ends_[2] = {-1, -1};
    size_t n_filled_ = 0;
};

TEST_P(Stderr, AHealthyOneGetsEachLineInItsPlace) {
    if (GetParam() == "fifo" || GetParam() == "terminal") {
        // These go through the thread, which a busy machine may hold up.
        EXPECT_EQ(Wait(Start([] { Put("first"), Put("second"), xtc__stderr_flush(); })), 0);
        EXPECT_EQ(ReadUntil("second\n"), "first\nsecond\n");
        return;
    }
    EXPECT_EQ(Wait(Start([] {
                  Put("first");
                  (void)fputs("the program's\n", stderr);
                  Put("last");
              })),
              0);
    EXPECT_EQ(ReadUntil("last\n"), "first\nthe program's\nlast\n");
}

TEST_P(Stderr, AStalledOneHoldsUpNeitherALoopNorTheExit) {
    Stall();
    EXPECT_EQ(Wait(Start([] {
                  InProcess([] {
                      const Child child = SpawnMonitored([] { xtc_exit_self(7); });
                      EXPECT_EQ(Join(child).reason, 7);
                  });
                  exit(HasFailure() ? 1 : 0);
              })),
              0);
    EXPECT_EQ(fcntl(ends_[1], F_GETFL) & O_NONBLOCK, 0);
}

TEST_P(Stderr, AStalledOneDoesNotHoldUpACrash) {
    Stall();
    const int status = Wait(Start([] {
        Put("queued");
        xtc__panic("here", "trouble");
    }));
    EXPECT_TRUE(WIFSIGNALED(status) && WTERMSIG(status) == SIGABRT) << status;
}

TEST_P(Stderr, ACrashsLineComesLast) {
    Wait(Start([] {
        Put("before");
        xtc__panic("here", "trouble");
    }));
    EXPECT_EQ(ReadUntil("trouble\n"), "before\nxtc: internal error in here: trouble\n");
}

TEST_P(Stderr, ASlowReaderGetsTheOldestLinesInOrderAndACountOfTheRest) {
    constexpr int kLines = XTC__STDERR_QUEUE_BYTES / 50;
    const auto line = [](int number) {
        return std::to_string(10000 + number) + std::string(94, '.');
    };
    Stall();
    const pid_t child = Start([&] {
        for (int i = 0; i < kLines; i++) {
            Put(line(i));
        }
        if (!kAsan) { // gcc's ASan may leave its own locks held in the child of a threaded program
            EXPECT_EQ(Wait(Start([] { exit(0); })), 0); // which must not write them too
        }
        if (HasFailure()) {
            return; // the kill below would hide it
        }
        (void)raise(SIGSTOP);
        pause();
    });
    ASSERT_TRUE(WIFSTOPPED(Wait(child, WUNTRACED)));
    kill(child, SIGCONT);
    const std::string text = ReadUntil("being read\n");
    kill(child, SIGKILL);
    Wait(child);

    const int n_kept = static_cast<int>(text.size() / 100);
    std::string expected;
    for (int i = 0; i < n_kept; i++) {
        expected += line(i) + "\n";
    }
    EXPECT_NEAR(n_kept, XTC__STDERR_QUEUE_BYTES / 100.0, 6);
    EXPECT_EQ(text, expected + "xtc: " + std::to_string(kLines - n_kept) +
                        " lines were dropped, as stderr was not being read\n");
}

TEST_P(Stderr, ExitWritesWhatIsQueuedAndTheCountOfWhatWasLeftOut) {
    Stall();
    const pid_t child = Start([&] {
        for (int i = 0; i < 1000; i++) {
            xtc__report("line");
        }
        // The reader comes back at the last moment.
        std::string filler(n_filled_, ' ');
        (void)tcflow(ends_[1], TCOON);
        EXPECT_EQ(read(ends_[0], filler.data(), n_filled_), static_cast<ssize_t>(n_filled_));
        exit(HasFailure() ? 1 : 0);
    });
    EXPECT_EQ(Wait(child), 0);
    const std::string text = ReadUntil("left out\n");
    EXPECT_EQ(text.rfind("xtc: line\n", 0), 0U);
    EXPECT_TRUE(Mentions(text, " more reports were left out\n"));
}

TEST_P(Stderr, OneWhoseReaderIsGoneRaisesNoSignal) {
    close(ends_[0]);
    ends_[0] = -1;
    EXPECT_EQ(Wait(Start([] {
                  (void)signal(SIGPIPE, SIG_DFL);
                  errno = EDOM;
                  Put("lost");
                  xtc__stderr_flush();
                  xtc__report_to_stderr("lost too");
                  EXPECT_EQ(errno, EDOM);
              })),
              0);
}

INSTANTIATE_TEST_SUITE_P(, Stderr, testing::Values("pipe", "socket", "fifo", "terminal"),
                         [](const auto &kind) { return kind.param; });

TEST(StderrFile, AtItsSizeLimitRaisesNoSignal) {
    EXPECT_TRUE(PassesInChild([] {
        const rlimit limit{4, 4};
        struct stat status {};
        ASSERT_EQ(dup2(fileno(tmpfile()), STDERR_FILENO), STDERR_FILENO);
        ASSERT_EQ(setrlimit(RLIMIT_FSIZE, &limit), 0);
        Put("more than four bytes");
        ASSERT_EQ(fstat(STDERR_FILENO, &status), 0);
        EXPECT_EQ(status.st_size, 4);
    }));
}

} // namespace
} // namespace xtc_test
