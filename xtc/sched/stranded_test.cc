// A plain thread that waits for a loop which nobody runs.
#include <fcntl.h>
#include <unistd.h>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class OnlyThread : public testing::Test {
  protected:
    void SetUp() override {
        if (!ChildCanStartThreads()) {
            GTEST_SKIP() << "TSan and qemu have threads of their own";
        }
    }

    Loop loop_;
};

TEST_F(OnlyThread, CannotAwaitAFiberUntilItHasRunTheLoop) {
    xtc_task_t *task = nullptr;
    intptr_t result = 0;
    ASSERT_OK(xtc_async(loop_, ReturnArgument, &result, &task));
    EXPECT_FAILS(xtc_await(task, &result), XTC_E_DEADLK);
    EXPECT_TRUE(Mentions(xtc_last_error(), "xtc_loop_run()"));
    loop_.Run();
    EXPECT_OK(xtc_await(task, &result));
    EXPECT_EQ(result, reinterpret_cast<intptr_t>(&result));
}

TEST_F(OnlyThread, IsNotFooledByTheWorkersOfIoUring) {
    const ScratchDir dir;
    xtc_task_t *task = nullptr;
    Spawn(loop_, [&] {
        const int fd = open((dir / "file").c_str(), O_CREAT | O_RDWR | O_CLOEXEC, 0600);
        EXPECT_EQ(xtc_aio_pwrite(fd, "x", 1, 0), 1);
        EXPECT_EQ(xtc_aio_fsync(fd), 0);
        close(fd);
    });
    loop_.Run();
    xtc_blocking_shutdown();
    ASSERT_OK(xtc_async(loop_, ReturnArgument, nullptr, &task));
    EXPECT_FAILS(xtc_await(task, nullptr), XTC_E_DEADLK);
}

TEST_F(OnlyThread, CannotWaitForRoomInAMailbox) {
    Executor exec(2); // whose waiting thread will not run it either
    const xtc_pid_t pid = Spawn(exec.loop(1), Idle, Options().Capacity(1).Daemon());
    exec.Run();
    Send(pid, 1);
    EXPECT_FAILS(xtc_send_wait(pid, "", 1, XTC_FOREVER), XTC_E_DEADLK);
}

TEST_F(OnlyThread, CannotAwaitAFuture) {
    xtc_promise_t *promise = nullptr;
    xtc_future_t *future = nullptr;
    ASSERT_OK(xtc_future_new_pair(&promise, &future));
    EXPECT_FAILS(xtc_future_await(future, nullptr), XTC_E_DEADLK);
    xtc_promise_drop(promise);
}

TEST_F(OnlyThread, CannotCallOrJoinAServer) {
    xtc_svr_callbacks_t callbacks{};
    xtc_svr_t *svr = nullptr;
    void *reply = nullptr;
    size_t size = 0;
    ASSERT_OK(xtc_svr_start(loop_, &callbacks, nullptr, nullptr, &svr));
    EXPECT_FAILS(xtc_svr_call(xtc_svr_pid(svr), "", 1, &reply, &size, XTC_FOREVER), XTC_E_DEADLK);
    EXPECT_FAILS(xtc_svr_join(svr, XTC_FOREVER), XTC_E_DEADLK);
    EXPECT_OK(xtc_svr_stop(svr));
    loop_.Run();
    EXPECT_OK(xtc_svr_join(svr, XTC_FOREVER));
}

TEST_F(OnlyThread, CannotAddToOrJoinASupervisor) {
    xtc_supervisor_t *sup = nullptr;
    xtc_child_spec_t spec{};
    spec.name = "child";
    spec.fn = ParkForever;
    ASSERT_OK(xtc_sup_start(loop_, nullptr, nullptr, 0, &sup));
    EXPECT_FAILS(xtc_sup_add_child(sup, &spec, nullptr), XTC_E_DEADLK);
    EXPECT_FAILS(xtc_sup_join(sup, XTC_FOREVER), XTC_E_DEADLK);
    EXPECT_OK(xtc_sup_stop(sup));
    loop_.Run();
    EXPECT_OK(xtc_sup_join(sup, XTC_FOREVER));
}

TEST(BesideAnotherThread, TheWaitGoesOnAndTheUnrunLoopIsReported) {
    const Reports reports;
    Loop loop;
    xtc_task_t *task = Async(loop, [] {});
    const Thread late([&] {
        EXPECT_TRUE(Eventually([&] { return !reports.Lines().empty(); }));
        loop.Run();
    });
    EXPECT_OK(xtc_await(task, nullptr));
    EXPECT_EQ(reports.Lines("nobody is running a loop").size(), 1U);
}

} // namespace
} // namespace xtc_test
