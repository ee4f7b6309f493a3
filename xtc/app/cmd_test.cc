#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "xtc/testing/chan.h"
#include "xtc/testing/stream.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

xtc_cmd_opts_t Piped() {
    xtc_cmd_opts_t opts{};
    opts.pipe_in = opts.pipe_out = opts.pipe_err = 1;
    return opts;
}

xtc_cmd_t *Shell(const char *script, const xtc_cmd_opts_t &opts = Piped()) {
    const char *const argv[] = {"sh", "-c", script, nullptr};
    xtc_cmd_t *cmd = nullptr;
    EXPECT_OK(xtc_cmd_start(argv, &opts, &cmd));
    return cmd;
}

int Status(xtc_cmd_t *cmd) {
    int status = -1;
    EXPECT_OK(xtc_cmd_wait(cmd, &status, kPatience));
    return WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
}

std::string Output(const char *script, const xtc_cmd_opts_t &opts = Piped()) {
    xtc_cmd_t *cmd = Shell(script, opts);
    std::string output = Rest(xtc_cmd_stream(cmd, 1));
    EXPECT_EQ(Status(cmd), 0);
    return output;
}

class Cmd : public OnBackend {};
ON_EVERY_BACKEND(Cmd);

TEST_P(Cmd, TakesInputAndGivesOutputAndAStatus) {
    const int n_fds = DescriptorCount();
    InProcess([] {
        xtc_cmd_t *cmd = Shell("tr a-z A-Z; echo oops >&2; exit 7");
        const xtc_stream_t errors = xtc_cmd_stream(cmd, 2);
        EXPECT_OK(Say(xtc_cmd_stream(cmd, 0), "shout"));
        EXPECT_FAILS(xtc_cmd_wait(cmd, nullptr, XTC_MS), XTC_E_AGAIN);
        EXPECT_OK(xtc_stream_close(xtc_cmd_stream(cmd, 0)));
        EXPECT_EQ(Rest(xtc_cmd_stream(cmd, 1)), "SHOUT");
        EXPECT_EQ(Status(cmd), 7);
        EXPECT_EQ(Rest(errors), "oops\n");
        EXPECT_FAILS(xtc_cmd_signal(cmd, SIGTERM), XTC_E_INVAL);

        const int n_open = DescriptorCount();
        EXPECT_EQ(Output("echo unread >&2"), "");
        cmd = Shell("echo all");
        EXPECT_EQ(Line(xtc_cmd_stream(cmd, 1)), "all\n");
        EXPECT_EQ(Status(cmd), 0);
        EXPECT_EQ(DescriptorCount(), n_open);
    });
    EXPECT_EQ(DescriptorCount(), n_fds);
}

TEST_P(Cmd, FullPipesHoldUpNoOrderOfCalls) {
    InProcess([] {
        const std::string input(1 << 20, 'x');
        EXPECT_EQ(Output("head -c 1000000 /dev/zero >&2; echo done"), "done\n");

        xtc_cmd_t *cmd = Shell("head -c 500000 /dev/zero >&2; cat");
        const xtc_stream_t out = xtc_cmd_stream(cmd, 1);
        const xtc_stream_t errors = xtc_cmd_stream(cmd, 2);
        EXPECT_OK(Say(xtc_cmd_stream(cmd, 0), input));
        EXPECT_OK(xtc_stream_shutdown(xtc_cmd_stream(cmd, 0)));
        EXPECT_EQ(Status(cmd), 0);
        EXPECT_EQ(Rest(out), input);
        EXPECT_EQ(Rest(errors).size(), 500000U);
    });
}

TEST_P(Cmd, AWaitGoesOnAbsorbingAfterAWriterOnAnotherLoopHasLeft) {
    const std::string input(2 << 20, 'x');
    Executor exec(2);
    InProcess(exec, [&] {
        xtc_cmd_t *cmd = Shell("cat; head -c 300000 /dev/zero");
        const xtc_stream_t in = xtc_cmd_stream(cmd, 0);
        const Child writer = SpawnMonitored(exec.loop(1), [&] {
            EXPECT_OK(Say(in, input));
            EXPECT_OK(xtc_stream_close(in));
        });
        EXPECT_EQ(Status(cmd), 0);
        Join(writer);
    });
}

TEST_P(Cmd, AnotherProcessesReadingKeepsItsBackPressure) {
    InProcess([] {
        xtc_cmd_t *cmd = Shell("exec yes");
        Join(SpawnMonitored([&] { EXPECT_EQ(Line(xtc_cmd_stream(cmd, 1)), "y\n"); }));
        const int64_t before = MemoryUsed();
        EXPECT_FAILS(xtc_cmd_wait(cmd, nullptr, 20 * XTC_MS), XTC_E_AGAIN);
        EXPECT_LT(MemoryUsed() - before, 8192);
        EXPECT_OK(xtc_cmd_signal(cmd, SIGTERM));
        EXPECT_EQ(Status(cmd), -SIGTERM);
    });
}

TEST_P(Cmd, AnOwnersEndKillsAndReapsIt) {
    InProcess([] {
        pid_t pid = 0;
        const Child owner = SpawnMonitored([&] {
            xtc_cmd_t *cmd = Shell("echo $$; exec sleep 1000");
            pid = std::stoi(Line(xtc_cmd_stream(cmd, 1)));
            xtc_cmd_wait(cmd, nullptr, XTC_FOREVER);
        });
        EXPECT_TRUE(Eventually([&] { return DetailOf(owner.pid).waits_for == XTC_WAITS_PROGRAM; }));
        EXPECT_EQ(DetailOf(owner.pid).wait_text, "sh (pid " + std::to_string(pid) + ")");
        EXPECT_OK(xtc_exit_pid(owner.pid, 9));
        Join(owner);
        EXPECT_EQ(kill(pid, 0), -1);
    });
}

TEST(CmdDestroy, KillsAndReapsWithoutWaiting) {
    InProcess([] {
        xtc_cmd_t *cmd = Shell("echo $$; exec sleep 1000");
        const xtc_stream_t out = xtc_cmd_stream(cmd, 1);
        const pid_t pid = std::stoi(Line(out));
        xtc_cmd_destroy(cmd);
        xtc_cmd_destroy(cmd);
        EXPECT_FAILS(xtc_stream_close(out), XTC_E_CLOSED);
        EXPECT_TRUE(Eventually([&] { return kill(pid, 0) != 0; }));
    });
}

TEST(CmdStart, UsesItsOwnEnvironmentAndDirectory) {
    InProcess([] {
        const char *const env[] = {"WORD=yes", nullptr};
        xtc_cmd_opts_t opts = Piped();
        opts.env = env;
        opts.dir = "/dev";
        EXPECT_EQ(Output("echo $WORD $HOME $PWD", opts), "yes /dev\n");
    });
}

TEST(CmdStart, LetsNoDescriptorMaskOrIgnoredSignalIn) {
    sigset_t blocked;
    sigset_t before;
    sigemptyset(&blocked);
    sigaddset(&blocked, SIGUSR1);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    const auto earlier = signal(SIGPIPE, SIG_IGN);
    const int inheritable = fcntl(STDERR_FILENO, F_DUPFD, 77);
    ASSERT_EQ(inheritable, 77);
    InProcess([] {
        EXPECT_EQ(Status(Shell("test -e /dev/fd/77")), 1);
        EXPECT_EQ(Status(Shell("kill -PIPE $$")), -SIGPIPE);
        EXPECT_EQ(Status(Shell("kill -USR1 $$")), -SIGUSR1);
    });
    close(inheritable);
    (void)signal(SIGPIPE, earlier);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
}

TEST(CmdStart, SaysWhyItCannotAndLeavesNothing) {
    const int n_fds = DescriptorCount();
    xtc_cmd_t *cmd = nullptr;
    const char *argv[] = {"no-such-program", nullptr};
    EXPECT_FAILS(xtc_cmd_start(argv, nullptr, &cmd), XTC_E_INVAL);
    InProcess([&] {
        xtc_cmd_opts_t opts = Piped();
        EXPECT_FAILS(xtc_cmd_start(argv, &opts, &cmd), XTC_E_NOTFOUND);
        EXPECT_TRUE(Mentions(xtc_last_error(), "cannot run no-such-program"));
        argv[0] = "/dev/null";
        EXPECT_FAILS(xtc_cmd_start(argv, &opts, &cmd), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), EACCES);
        argv[0] = "true";
        opts.dir = "/no/such/folder";
        EXPECT_FAILS(xtc_cmd_start(argv, &opts, &cmd), XTC_E_NOTFOUND);
        EXPECT_TRUE(Mentions(xtc_last_error(), "the directory /no/such/folder"));
        EXPECT_EQ(DescriptorCount(), n_fds);
    });
    EXPECT_EQ(waitpid(-1, nullptr, WNOHANG), -1);
}

TEST(CmdWait, ExplainsAStatusThatAnIgnoredSigchldHasLost) {
    const auto earlier = signal(SIGCHLD, SIG_IGN);
    InProcess([] {
        xtc_cmd_t *cmd = Shell("true");
        EXPECT_FAILS(xtc_cmd_wait(cmd, nullptr, kPatience), XTC_E_IO);
        EXPECT_EQ(xtc_last_errno(), ECHILD);
    });
    EXPECT_EQ(signal(SIGCHLD, earlier), SIG_IGN);
}

} // namespace
} // namespace xtc_test
