// A migratable task goes on while the loop on which it began to wait is held by another.
#include <fcntl.h>

#include "xtc/io/sockets_testing.h"
#include "xtc/sched/peers.h"

namespace xtc_test {
namespace {

class Rescue : public OnBackend {
  protected:
    // Runs `wait` in a migratable process. Once that has parked, its loop is held until it ends,
    // and `prompt` runs on a plain thread.
    static void ExpectRescue(const Body &wait, const std::function<void(xtc_pid_t)> &prompt) {
        std::atomic<bool> is_held{false}, is_over{false};
        Executor exec(3);
        const Body waiter = [&] {
            AtExit([&] { is_over = true; });
            Spawn([&] {
                is_held = true;
                EXPECT_TRUE(BusyUntil([&] { return is_over.load(); }));
            });
            wait();
        };
        const xtc_pid_t pid = Spawn(exec.loop(1), waiter, Options().Migratable());
        const Thread outside([&] {
            EXPECT_TRUE(Eventually([&] { return is_held.load(); }));
            prompt(pid);
        });
        exec.Run();
    }

    static void NoPrompt(xtc_pid_t /*waiter*/) {}
};
ON_EVERY_BACKEND(Rescue);

TEST_P(Rescue, OfASleepATimeoutAndADelayedMessage) {
    const Connection tcp;
    ExpectRescue([] { EXPECT_OK(xtc_proc_sleep(10 * XTC_MS)); }, NoPrompt);
    ExpectRescue([] { EXPECT_EQ(Receive(10 * XTC_MS), kNoMessage); }, NoPrompt);
    ExpectRescue([&] { EXPECT_EQ(TryRead(tcp.near, 10 * XTC_MS), XTC_E_AGAIN); }, NoPrompt);
    ExpectRescue([] { EXPECT_EQ(Receive(XTC_FOREVER), 7); },
                 [](xtc_pid_t waiter) {
                     const int number = 7;
                     EXPECT_OK(xtc_send_after(waiter, &number, sizeof number, XTC_MS, nullptr));
                 });
}

TEST_P(Rescue, OfAReadAnAcceptAndAFileOperation) {
    const Connection tcp;
    const Listener listener;
    const ScratchDir dir;
    Socket client, file;
    ExpectRescue([&] { EXPECT_OK(TryRead(tcp.near, XTC_FOREVER)); },
                 [&](xtc_pid_t) { Write(tcp.far, "x"); });
    ExpectRescue(
        [&] { EXPECT_OK(xtc_net_accept_wait(listener, Socket().Out(), XTC_FOREVER)); },
        [&](xtc_pid_t) {
            EXPECT_OK(xtc_net_connect(kLoopback, listener.Port(), nullptr, kPatience, &client.fd));
        });
    ASSERT_OK(xtc_aio_open((dir / "file").c_str(), O_CREAT | O_RDWR, 0600, &file.fd));
    ExpectRescue([&] { EXPECT_EQ(xtc_aio_pwrite(file, "x", 1, 0), 1); }, NoPrompt);
    ExpectRescue([&] { EXPECT_EQ(xtc_aio_fsync(file), 0); }, NoPrompt);
}

TEST_P(Rescue, OfAReadThatIsEndedByAKillByMailOrByAClose) {
    Connection tcp;
    ExpectRescue([&] { TryRead(tcp.near, XTC_FOREVER); },
                 [](xtc_pid_t waiter) { EXPECT_OK(xtc_exit_pid(waiter, 0)); });
    ExpectRescue(
        [&] { EXPECT_OK(xtc_proc_wait_fd(tcp.near, XTC_IO_READABLE, XTC_FOREVER, nullptr)); },
        [](xtc_pid_t waiter) { Send(waiter, 1); });
    const int fd = std::exchange(tcp.near.fd, -1);
    ExpectRescue([&] { EXPECT_EQ(TryRead(fd, XTC_FOREVER), XTC_E_IO); },
                 [&](xtc_pid_t) { xtc_net_close(fd); });
}

TEST_P(Rescue, LeavesAPinnedProcessAndItsReadOnTheirThread) {
    const Connection own, other;
    Executor exec(2);
    InProcess(exec, [&] {
        std::atomic<bool> was_rescued{false};
        const int64_t thread = ThreadId();
        const Child pinned = SpawnWaiter([&] {
            EXPECT_EQ(Read(own.near), "x");
            EXPECT_EQ(ThreadId(), thread);
        });
        const Body migratable = [&] {
            EXPECT_EQ(Read(other.near), "y");
            was_rescued = true;
        };
        const xtc_pid_t pid = Spawn(migratable, Options().Migratable());
        EXPECT_TRUE(Eventually([&] { return WaitsOnDescriptor(pid); }));
        Write(own.far, "x");
        Write(other.far, "y");
        EXPECT_TRUE(BusyUntil([&] { return was_rescued.load(); }));
        EXPECT_TRUE(EndedCleanly(Join(pinned)));
    });
}

TEST_P(Rescue, NobodyStandsByOnceAllIsQuiet) {
    const Connection tcp;
    Executor exec(3);
    const xtc_pid_t pid = Spawn(
        exec.loop(0), [&] { EXPECT_EQ(Read(tcp.near), "x"); }, Options().Migratable());
    const Thread outside([&] {
        const xtc_exec_t *inside = exec;
        int n_quiet = 0;
        EXPECT_TRUE(Eventually([&] {
            const bool is_quiet =
                WaitsOnDescriptor(pid) && XTC_LOAD(&inside->n_standing_by, SEQ_CST) == 0;
            n_quiet = is_quiet ? n_quiet + 1 : 0;
            return n_quiet == 20;
        }));
        Write(tcp.far, "x");
    });
    exec.Run();
}

TEST_P(Rescue, AWriterOnAHeldLoopDoesNotKeepTheTurn) {
    const Connection tcp;
    std::atomic<bool> is_held{false}, is_over{false};
    Executor exec(2);
    InProcess(exec, [&] {
        const Child first = SpawnWaiter([&] { Write(tcp.near, Flood()); });
        const Child held = SpawnWaiter([&] { Write(tcp.near, "h"); }, exec.loop(1));
        Spawn(exec.loop(1), [&] {
            is_held = true;
            EXPECT_TRUE(BusyUntil([&] { return is_over.load(); }));
        });
        EXPECT_TRUE(Eventually([&] { return is_held.load(); }));
        EXPECT_EQ(Read(tcp.far, Flood().size()), Flood());
        EXPECT_TRUE(EndedCleanly(Join(first)));
        Write(tcp.near, "x");
        EXPECT_EQ(Read(tcp.far), "x");
        is_over = true;
        EXPECT_TRUE(EndedCleanly(Join(held)));
        EXPECT_EQ(Read(tcp.far), "h");
    });
}

TEST_P(Rescue, AWriteThatAKillCutsShortIsNotContinuedByAnother) {
    const Connection tcp;
    InProcess([&] {
        const Child writer = SpawnWaiter([&] { Write(tcp.near, Flood()); });
        EXPECT_OK(xtc_exit_pid(writer.pid, 9));
        EXPECT_TRUE(WasKilled(Join(writer), 9));
        EXPECT_FAILS(xtc_net_write(tcp.near, "x", 1, nullptr, kPatience), XTC_E_IO);
        const std::string got = Read(tcp.far, Flood().size());
        EXPECT_FALSE(got.empty());
        EXPECT_EQ(got, Flood().substr(0, got.size()));
    });
}

} // namespace
} // namespace xtc_test
