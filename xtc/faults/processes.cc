#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <string>

#include "xtc/faults/programs.h"

namespace xtc_test {
namespace {

void Nothing(void *) {}

struct Echo {
    xtc_pid_t client;
    std::array<char, 200'000> bytes;
};

void EchoOnce(void *arg) {
    auto *echo = static_cast<Echo *>(arg);
    size_t size = 0;
    PERSIST(xtc_recv_into(echo->bytes.data(), echo->bytes.size(), &size, XTC_FOREVER));
    PERSIST(xtc_send(echo->client, echo->bytes.data(), size));
}

// False if the child got no stack.
bool AskAChild(xtc_loop_t *loop, size_t size) {
    static Echo echo;
    static const std::array<char, 200'000> bytes = {'x'};
    xtc_proc_opts_t opts{};
    xtc_pid_t child = XTC_PID_NONE;
    opts.name = "a name that is too long for the slot of a process";
    opts.stack_size = size > 8 ? 512 << 10 : 0;
    echo.client = xtc_self();
    PERSIST(xtc_proc_spawn_monitor(loop, EchoOnce, &echo, &opts, &child, nullptr));
    if (const int rc = xtc_send(child, bytes.data(), size); rc == XTC_E_NOMEM) {
        ExpectTheCause("xtc_send");
        (void)xtc_send(child, bytes.data(), size);
    }
    for (bool answered = false;; answered = true) {
        xtc_msg_t message;
        int reason = 0;
        PERSIST(xtc_recv_ex(&message, XTC_FOREVER));
        if (message.is_signal != 0) {
            EXPECT_OK(xtc_down_decode(message.data, message.size, nullptr, &reason));
            xtc_free(message.data);
            if (!answered) {
                ExpectNoStack(reason);
            }
            return answered;
        }
        EXPECT_EQ(message.size, size);
        xtc_free(message.data);
    }
}

void UseProcesses(xtc_exec_t *exec) {
    xtc_amutex_t *mutex = nullptr;
    char byte = 0;
    for (const size_t size : std::array<size_t, 3>{8, 5000, 200'000}) {
        xtc_loop_t *loop = xtc_exec_loop(exec, size == 5000 ? 1 : 0);
        EXPECT_TRUE(AskAChild(loop, size) || AskAChild(loop, size));
    }
    PERSIST(xtc_proc_at_exit(Nothing, nullptr));
    PERSIST(xtc_timer_set(xtc_exec_loop(exec, 1), 0, Nothing, nullptr, nullptr));
    PERSIST(xtc_send_after(xtc_self(), "t", 1, XTC_US, nullptr));
    PERSIST(xtc_recv_into(&byte, 1, nullptr, XTC_FOREVER));
    PERSIST(xtc_amutex_create(&mutex));
    PERSIST(xtc_amutex_lock(mutex, XTC_FOREVER));
    PERSIST(xtc_amutex_unlock(mutex));
    xtc_amutex_destroy(mutex);
}

void UseSockets() {
    int listener = -1, client = -1, server = -1, port = 0;
    char byte = 0;
    size_t n = 0;
    PERSIST(xtc_net_listen(XTC_NET_INET, "127.0.0.1", 0, nullptr, &listener));
    PERSIST(xtc_net_local_port(listener, &port));
    PERSIST(xtc_net_dial(XTC_NET_INET, "127.0.0.1", port, nullptr, &client));
    PERSIST(xtc_net_wait(listener, XTC_IO_READABLE, XTC_FOREVER, nullptr));
    PERSIST(xtc_net_accept(listener, &server));
    // This one has to wait, since nothing has been written.
    if (xtc_net_read(server, &byte, 1, &n, 200 * XTC_US) != XTC_E_AGAIN) {
        ExpectTheCause("xtc_net_read");
    }
    PERSIST(xtc_net_write(client, "s", 1, nullptr, XTC_FOREVER));
    PERSIST(xtc_net_read(server, &byte, 1, &n, XTC_FOREVER));
    EXPECT_EQ(byte, 's');
    for (const int fd : {client, server, listener}) {
        xtc_net_close(fd);
    }
}

void UseAFile() {
    const std::string path = testing::TempDir() + "/faults." + std::to_string(getpid());
    int fd = -1;
    char byte = 0;
    PERSIST(xtc_aio_open(path.c_str(), O_RDWR | O_CREAT, 0600, &fd));
    PERSIST(xtc_aio_unlink(path.c_str()));
    PERSIST(xtc_aio_pwrite(fd, "fg", 2, 0));
    PERSIST(xtc_aio_truncate(fd, 1));
    PERSIST(xtc_aio_fdatasync(fd));
    PERSIST(xtc_aio_pread(fd, &byte, 1, 0));
    EXPECT_EQ(byte, 'f');
    EXPECT_OK(xtc_aio_close(fd));
}

} // namespace

void UseProcessesAndIo(xtc_exec_t *exec) {
    UseProcesses(exec);
    UseSockets();
    UseAFile();
}

} // namespace xtc_test
