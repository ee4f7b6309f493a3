#include "xtc/testing/host.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xtc_base.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <fstream>
#include <numeric>

namespace xtc_test {
namespace {

constexpr int kMadviseGuardInstall = 102;

// The number after `label` in /proc/self/status.
int64_t StatusField(const std::string &label) {
    std::ifstream status("/proc/self/status");
    for (std::string line; std::getline(status, line);) {
        if (line.rfind(label, 0) == 0) {
            return std::stoll(line.substr(label.size()));
        }
    }
    ADD_FAILURE() << "/proc/self/status has no " << label;
    return -1;
}

int WaitForChild(pid_t child) {
    int status = 0;
    while (waitpid(child, &status, 0) < 0) {
        if (errno != EINTR) {
            ADD_FAILURE() << "waitpid failed with errno " << errno;
            return -1;
        }
    }
    return status;
}

std::string ReadToEnd(int fd) {
    std::string text;
    std::array<char, 4096> buffer{};
    for (ssize_t n = 0; (n = read(fd, buffer.data(), buffer.size())) > 0;) {
        text.append(buffer.data(), static_cast<size_t>(n));
    }
    return text;
}

} // namespace

std::vector<uint64_t> Seeds(int count) {
    if (const char *chosen = std::getenv("XTC_TEST_SEED")) {
        return {std::stoull(chosen)};
    }
    std::vector<uint64_t> seeds(static_cast<size_t>(count));
    std::iota(seeds.begin(), seeds.end(), 1);
    return seeds;
}

void Spin(int rounds) {
    for (int i = 0; i < rounds; i++) {
        std::atomic_signal_fence(std::memory_order_seq_cst);
    }
}

int64_t ResidentBytes() {
    return StatusField("VmRSS:") * 1024;
}

int64_t CpuTimeNs() {
    timespec used{};
    EXPECT_EQ(clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used), 0);
    return used.tv_sec * XTC_SEC + used.tv_nsec;
}

int64_t VoluntarySwitches() {
    rusage usage{};
    EXPECT_EQ(getrusage(RUSAGE_SELF, &usage), 0);
    return usage.ru_nvcsw;
}

int ThreadCount() {
    return static_cast<int>(StatusField("Threads:"));
}

int64_t ThreadId() {
    return syscall(SYS_gettid);
}

size_t MappingCount() {
    std::ifstream maps("/proc/self/maps");
    size_t count = 0;
    for (std::string line; std::getline(maps, line);) {
        count++;
    }
    return count;
}

bool HasGuardRegions() {
    const auto size = static_cast<size_t>(sysconf(_SC_PAGESIZE));
    void *page = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) {
        return false;
    }
    // An emulator may accept the advice and ignore it, so have the kernel read the page.
    const bool guarded = madvise(page, size, kMadviseGuardInstall) == 0 &&
                         syscall(SYS_faccessat, AT_FDCWD, page, F_OK) < 0 && errno == EFAULT;
    munmap(page, size);
    return guarded;
}

bool ChildCanStartThreads() {
    return !kTsan && std::getenv("XTC_TEST_UNDER_QEMU") == nullptr;
}

testing::AssertionResult PassesInChild(const std::function<void()> &body) {
    (void)std::fflush(nullptr);
    const pid_t child = fork();
    if (child < 0) {
        return testing::AssertionFailure() << "fork failed with errno " << errno;
    }
    if (child == 0) {
        body();
        (void)std::fflush(nullptr);
        _exit(testing::Test::HasFailure() ? 1 : 0);
    }
    const int status = WaitForChild(child);
    if (status != 0) {
        return testing::AssertionFailure() << "the child ended with wait status " << status;
    }
    return testing::AssertionSuccess();
}

CommandResult RunCommand(std::vector<std::string> arguments) {
    std::vector<char *> argv;
    argv.reserve(arguments.size() + 1);
    for (std::string &argument : arguments) {
        argv.push_back(argument.data());
    }
    argv.push_back(nullptr);

    CommandResult result;
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
        ADD_FAILURE() << "pipe2 failed with errno " << errno;
        return result;
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
    pid_t child = 0;
    result.started = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ) == 0;
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    if (result.started) {
        result.output = ReadToEnd(ends[0]);
        const int status = WaitForChild(child);
        result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    }
    close(ends[0]);
    return result;
}

} // namespace xtc_test
