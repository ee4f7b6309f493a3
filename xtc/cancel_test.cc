// A pthread_cancel() that is pending does not end a thread in the middle of these calls.
#include <fcntl.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// Runs `body` on a thread that has a cancel pending, which must end it only afterwards.
void ExpectToGetThrough(const Body &body) {
    bool got_through = false;
    const Body cancelled = [&] {
        pthread_cancel(pthread_self());
        body();
        got_through = true;
        pthread_testcancel();
    };
    const auto run = [](void *kept) -> void * {
        Call(kept);
        return nullptr;
    };
    pthread_t thread{};
    void *result = nullptr;
    ASSERT_EQ(pthread_create(&thread, nullptr, run, Keep(cancelled)), 0);
    ASSERT_EQ(pthread_join(thread, &result), 0);
    EXPECT_EQ(result, PTHREAD_CANCELED);
    EXPECT_TRUE(got_through);
}

TEST(PendingCancel, AnExecutorsWholeLife) {
    ExpectToGetThrough([] {
        Executor exec(0);
        InProcess(exec, [] {
            EXPECT_OK(xtc_proc_sleep(XTC_MS));
            EXPECT_OK(xtc_blocking_run([](void *) { return 0; }, nullptr, nullptr));
        });
        xtc_blocking_shutdown();
    });
}

TEST(PendingCancel, TheAdminSocket) {
    char directory[] = "/tmp/xtc-cancel-XXXXXX"; // TEST_TMPDIR is too long for a socket
    ASSERT_NE(mkdtemp(directory), nullptr);
    const std::string path = std::string(directory) + "/admin.sock";
    ExpectToGetThrough([&] {
        EXPECT_OK(xtc_admin_start(path.c_str()));
        EXPECT_OK(xtc_admin_stop());
    });
    EXPECT_EQ(rmdir(directory), 0) << "the socket was left behind";
}

TEST(PendingCancel, CallsThatReadOrWriteFiles) {
    const int null = open("/dev/null", O_WRONLY | O_CLOEXEC);
    ExpectToGetThrough([&] {
        xtc_runtime_info_t info;
        EXPECT_OK(xtc_runtime_info(&info));
        EXPECT_OK(xtc_metrics_dump_prometheus(null));
        EXPECT_OK(xtc_tail_dump(null));
    });
    close(null);
}

TEST(Cancel, EndsAThreadThatIsQueuedBehindAnotherWriter) {
    static int ends[2];
    ASSERT_EQ(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    const auto flood = [](void *) -> void * {
        static char bytes[4 << 20];
        xtc_net_write(ends[0], bytes, sizeof bytes, nullptr, XTC_FOREVER);
        return nullptr;
    };
    pthread_t threads[2];
    ASSERT_EQ(pthread_create(&threads[1], nullptr, flood, nullptr), 0);
    EXPECT_OK(xtc_net_wait(ends[1], XTC_IO_READABLE, kPatience, nullptr));
    ASSERT_EQ(pthread_create(&threads[0], nullptr, flood, nullptr), 0);
    for (const pthread_t thread : threads) {
        void *result = nullptr;
        pthread_cancel(thread);
        ASSERT_EQ(pthread_join(thread, &result), 0);
        EXPECT_EQ(result, PTHREAD_CANCELED);
    }
    xtc_net_close(ends[0]);
    xtc_net_close(ends[1]);
}

} // namespace
} // namespace xtc_test
