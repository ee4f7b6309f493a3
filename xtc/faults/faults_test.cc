// A fresh program starts up, spawns, sends and does I/O, while each call that the library makes to
// the system fails in its turn. A call of the library that fails must say why, and work when it is
// made again; and the program must end with no more than it holds after a run with no fault.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "xtc/faults/faults.h"
#include "xtc/testing/checks.h"
#include "xtc/testing/host.h"

namespace xtc_test {
namespace {

// What a child leaves for its parent.
struct Outcome {
    const char *fault;
    int n_errors;
    int n_live_blocks;
};

Outcome *outcome;

void ExpectTheCause(std::string_view call) {
    const int errnum = xtc_last_errno();
    const std::string error = xtc_last_error();
    faults::Disarm();
    __atomic_fetch_add(&outcome->n_errors, 1, __ATOMIC_RELAXED);
    EXPECT_TRUE(faults::Gave(errnum)) << error;
    if (error != "libxtc: out of memory, even for the text of this error") {
        EXPECT_TRUE(Mentions(error, call.substr(0, call.find('('))));
        EXPECT_TRUE(Mentions(error, Wording(errnum)));
    }
}

// The test goes no further in a child in which a call fails twice.
#define PERSIST(call)                                                                              \
    do {                                                                                           \
        if ((call) < 0) {                                                                          \
            ExpectTheCause(#call);                                                                 \
            if ((call) < 0) {                                                                      \
                ADD_FAILURE() << "again: " << xtc_last_error();                                    \
                (void)std::fflush(nullptr);                                                        \
                std::_Exit(EXIT_FAILURE);                                                          \
            }                                                                                      \
        }                                                                                          \
    } while (false)

// A fiber that can get no stack when it is about to start ends with XTC_E_NOMEM.
void ExpectNoStack(int reason) {
    faults::Disarm();
    __atomic_fetch_add(&outcome->n_errors, 1, __ATOMIC_RELAXED);
    EXPECT_EQ(reason, XTC_E_NOMEM);
}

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

struct Program {
    xtc_exec_t *exec = nullptr;
    bool has_begun = false;
    bool has_ended = false;
};

void Lead(void *arg) {
    auto *program = static_cast<Program *>(arg);
    program->has_begun = true;
    UseProcesses(program->exec);
    UseSockets();
    UseAFile();
    program->has_ended = true;
}

// On a thread of its own, whose end releases what the library keeps for each.
void *RunTheProgram(void *) {
    Program program;
    PERSIST(xtc_exec_init(&program.exec, 2));
    for (int tries = 0; tries < 2 && !program.has_begun; tries++) {
        PERSIST(xtc_proc_spawn(xtc_exec_loop(program.exec, 0), Lead, &program, nullptr, nullptr));
        PERSIST(xtc_exec_run(program.exec));
        if (!program.has_begun) {
            ExpectNoStack(XTC_E_NOMEM);
        }
    }
    EXPECT_TRUE(program.has_ended);
    EXPECT_OK(xtc_exec_fini(program.exec));
    xtc_blocking_shutdown();
    faults::Disarm();
    return nullptr;
}

int CountDescriptors() {
    int count = 0;
    for (int fd = 0; fd < 256; fd++) {
        count += fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
    }
    return count;
}

testing::AssertionResult Survives(const char *backend, int nth, bool lasting) {
    *outcome = Outcome{};
    return PassesInChild([&] {
        const int n_descriptors = CountDescriptors();
        const int n_blocks = faults::LiveBlocks();
        (void)alarm(30);
        (void)setenv("XTC_IO_BACKEND", backend, 1);
        xtc_set_report_fn([](const char *, void *) {}, nullptr);
        faults::Arm(nth, lasting);
        std::thread(RunTheProgram, nullptr).join();
        outcome->fault = faults::First();
        outcome->n_live_blocks = faults::LiveBlocks() - n_blocks;
        EXPECT_EQ(CountDescriptors(), n_descriptors) << outcome->fault;
        EXPECT_EQ(xtc_mem_used(), 0) << outcome->fault;
    });
}

// The backend that is forced, where "" lets the library fall back; and whether a fault lasts until
// a call of the library has failed.
class Faults : public testing::TestWithParam<std::tuple<const char *, bool>> {
    void SetUp() override {
        outcome = static_cast<Outcome *>(mmap(nullptr, sizeof *outcome, PROT_READ | PROT_WRITE,
                                              MAP_SHARED | MAP_ANONYMOUS, -1, 0));
        ASSERT_NE(outcome, MAP_FAILED);
    }
    void TearDown() override { (void)munmap(outcome, sizeof *outcome); }
};

TEST_P(Faults, EachIsNamedOrMadeUpForAndNothingLeaks) {
    const auto [backend, lasting] = GetParam();
    std::set<std::string> struck;
    int n_errors = 0;
    ASSERT_TRUE(Survives(backend, INT32_MAX, false));
    ASSERT_EQ(outcome->n_errors, 0);
    const int n_kept = outcome->n_live_blocks;
    for (int nth = 1;; nth++) {
        ASSERT_TRUE(Survives(backend, nth, lasting)) << "with fault " << nth;
        if (outcome->fault == nullptr) {
            break;
        }
        // Without ASan the library caches blocks, as many as the threads' timing calls for.
        EXPECT_LE(outcome->n_live_blocks, kAsan ? n_kept : 2 * n_kept)
            << "with fault " << nth << ", " << outcome->fault;
        struck.insert(outcome->fault);
        n_errors += outcome->n_errors;
    }
    EXPECT_GE(n_errors, 25);
    for (const char *name : {"malloc", "mmap", "pthread_create", "socket", "accept4", "open"}) {
        EXPECT_EQ(struck.count(name), 1U) << name;
    }
}

INSTANTIATE_TEST_SUITE_P(Backends, Faults,
                         testing::Combine(testing::Values("", "epoll", "poll"), testing::Bool()));

} // namespace
} // namespace xtc_test
