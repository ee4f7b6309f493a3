// A fresh program starts up and does its work, while each call that the library makes to the system
// fails in its turn. A call of the library that fails must say why, and work when it is made again;
// and the program must end with no more than it holds after a run with no fault.
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <set>
#include <string>
#include <thread>
#include <tuple>

#include "xtc/adapters/tls/test_support.h"
#include "xtc/faults/programs.h"

namespace xtc_test {
namespace {

// What a child leaves for its parent.
struct Outcome {
    const char *fault;
    int n_errors;
    int n_live_blocks;
};

Outcome *outcome;

struct Work {
    void (*body)(xtc_exec_t *exec);
    int n_errors_at_least;
    std::set<std::string> calls; // some of those that must have been made to fail
};

struct Program {
    const Work *work;
    xtc_exec_t *exec = nullptr;
    bool has_begun = false;
    bool has_ended = false;
};

void Lead(void *arg) {
    auto *program = static_cast<Program *>(arg);
    program->has_begun = true;
    program->work->body(program->exec);
    program->has_ended = true;
}

// On a thread of its own, whose end releases what the library keeps for each.
void RunTheProgram(const Work *work) {
    Program program{work};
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
}

int CountDescriptors() {
    int count = 0;
    for (int fd = 0; fd < 256; fd++) {
        count += fcntl(fd, F_GETFD) >= 0 ? 1 : 0;
    }
    return count;
}

testing::AssertionResult Survives(const Work &work, const char *backend, int nth, bool lasting) {
    *outcome = Outcome{};
    return PassesInChild([&] {
        const int n_descriptors = CountDescriptors();
        const int n_blocks = faults::LiveBlocks();
        (void)alarm(30);
        (void)setenv("XTC_IO_BACKEND", backend, 1);
        xtc_set_report_fn([](const char *, void *) {}, nullptr);
        faults::Arm(nth, lasting);
        std::thread(RunTheProgram, &work).join();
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

// Fails each call in its turn, and takes the names of those calls out of `unstruck`.
void Sweep(const Work &work, std::set<std::string> &unstruck) {
    const auto [backend, lasting] = Faults::GetParam();
    int n_errors = 0;
    ASSERT_TRUE(Survives(work, backend, INT32_MAX, false));
    ASSERT_EQ(outcome->n_errors, 0);
    const int n_kept = outcome->n_live_blocks;
    for (int nth = 1;; nth++) {
        ASSERT_TRUE(Survives(work, backend, nth, lasting)) << "with fault " << nth;
        if (outcome->fault == nullptr) {
            break;
        }
        // Without ASan the library caches blocks, as many as the threads' timing calls for.
        EXPECT_LE(outcome->n_live_blocks, kAsan ? n_kept : 2 * n_kept)
            << "with fault " << nth << ", " << outcome->fault;
        unstruck.erase(outcome->fault);
        n_errors += outcome->n_errors;
    }
    EXPECT_GE(n_errors, work.n_errors_at_least);
}

// The threads' timing shifts a call's place from run to run, so one sweep can pass it over.
void ExpectEachToBeNamedOrMadeUpFor(const Work &work) {
    std::set<std::string> unstruck = work.calls;
    for (int n = 0; n < 10 && !unstruck.empty() && !testing::Test::HasFailure(); n++) {
        Sweep(work, unstruck);
    }
    EXPECT_EQ(unstruck, std::set<std::string>{});
}

TEST_P(Faults, InProcessesSocketsAndFiles) {
    ExpectEachToBeNamedOrMadeUpFor(
        {UseProcessesAndIo, 25, {"malloc", "mmap", "pthread_create", "socket", "accept4", "open"}});
}

TEST_P(Faults, InChannelsGroupsPoolsAndPrograms) {
    ExpectEachToBeNamedOrMadeUpFor({UseChannelsAndPrograms, 20, {"pipe2", "posix_spawnp"}});
}

TEST_P(Faults, InStreamsServersAndTls) {
    Scene scene;
    pem_path = scene.Save(scene.leaf.Both() + scene.root.Cert());
    ExpectEachToBeNamedOrMadeUpFor({UseServers, 25, {"accept4", "recv", "send", "malloc"}});
}

INSTANTIATE_TEST_SUITE_P(Backends, Faults,
                         testing::Combine(testing::Values("", "epoll", "poll"), testing::Bool()));

} // namespace

const char *pem_path;

void NoteAnError() {
    faults::Disarm();
    __atomic_fetch_add(&outcome->n_errors, 1, __ATOMIC_RELAXED);
}

void ExpectTheCause(std::string_view call) {
    const bool only_lacks_memory = xtc_last_code() == XTC_E_NOMEM && xtc_last_errno() == 0;
    const int errnum = only_lacks_memory ? ENOMEM : xtc_last_errno();
    const std::string error = xtc_last_error();
    NoteAnError();
    EXPECT_TRUE(faults::Gave(errnum)) << error;
    if (error != "libxtc: out of memory, even for the text of this error") {
        EXPECT_TRUE(Mentions(error, call.substr(0, call.find('('))));
        EXPECT_TRUE(Mentions(error, only_lacks_memory ? "memory" : Wording(errnum)));
    }
}

void ExpectNoStack(int reason) {
    NoteAnError();
    EXPECT_EQ(reason, XTC_E_NOMEM);
}

} // namespace xtc_test
