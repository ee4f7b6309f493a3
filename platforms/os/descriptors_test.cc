// With stdin, stdout and stderr closed, their numbers go to nothing that holds data.
#include "platforms/os/descriptors.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "xtc/testing/socket.h"
#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

// Whether each of the three is closed or is /dev/null.
bool StdioHoldsNoData() {
    struct stat null = {};
    bool holds_none = stat("/dev/null", &null) == 0;
    for (int fd = 0; fd < XTC__FIRST_OWN_FD; fd++) {
        struct stat file = {};
        holds_none &= fstat(fd, &file) != 0 || file.st_rdev == null.st_rdev;
    }
    return holds_none;
}

// Calls `check` with the three closed, and then puts them back so that a failure can be seen.
bool WithStdioClosed(const std::function<bool()> &check) {
    int saved[XTC__FIRST_OWN_FD];
    for (int fd = 0; fd < XTC__FIRST_OWN_FD; fd++) {
        saved[fd] = fcntl(fd, F_DUPFD_CLOEXEC, XTC__FIRST_OWN_FD);
        close(fd);
    }
    const bool passed = check() && StdioHoldsNoData();
    for (int fd = 0; fd < XTC__FIRST_OWN_FD; fd++) {
        dup2(saved[fd], fd);
        close(saved[fd]);
    }
    return passed;
}

bool ProgramsOwnFileIsAboveStdio() {
    const int fd = open("/dev/zero", O_WRONLY | O_CLOEXEC);
    close(fd);
    return fd >= XTC__FIRST_OWN_FD;
}

TEST(ClosedStdio, NoFileSocketOrDoorbellTakesItsNumbers) {
    const ScratchDir dir;
    Socket file, listener, client, server;
    xtc__doorbell doorbell{};
    EXPECT_TRUE(WithStdioClosed([&] {
        return xtc_aio_open((dir / "data").c_str(), O_RDWR | O_CREAT, 0600, &file.fd) == XTC_OK;
    }));
    EXPECT_TRUE(WithStdioClosed(
        [&] { return xtc_net_listen(XTC_NET_INET, kLoopback, 0, nullptr, &listener.fd) == 0; }));
    EXPECT_TRUE(WithStdioClosed([&] {
        return xtc_net_connect(kLoopback, listener.Port(), nullptr, kPatience, &client.fd) == 0;
    }));
    EXPECT_TRUE(
        WithStdioClosed([&] { return xtc_net_accept_wait(listener, &server.fd, kPatience) == 0; }));
    ASSERT_TRUE(WithStdioClosed([&] { return xtc__doorbell_open(&doorbell) == 0; }));
    xtc__doorbell_close(&doorbell);
}

TEST(ClosedStdio, NorDoesTheAdminSocketOrAProfile) {
    const ScratchDir dir;
    xtc_perfdata_event_t event{};
    xtc_perfdata_t *writer = nullptr;
    event.sample_period = 1;
    EXPECT_TRUE(WithStdioClosed([&] { return xtc_admin_start((dir / "admin").c_str()) == 0; }));
    EXPECT_OK(xtc_admin_stop());
    ASSERT_TRUE(WithStdioClosed([&] {
        return xtc_perfdata_open((dir / "perf.data").c_str(), &event, nullptr, &writer) == XTC_OK;
    }));
    EXPECT_OK(xtc_perfdata_close(writer));
}

TEST(ClosedStdio, ItsStreamsStillFailOnceTheyAreReserved) {
    EXPECT_TRUE(WithStdioClosed([] {
        char byte = 0;
        xtc__os_reserve_stdio();
        return read(0, &byte, 1) < 0 && write(1, &byte, 1) < 0 && write(2, &byte, 1) < 0 &&
               errno == EBADF;
    }));
}

TEST(ClosedStdio, ADescriptorThatGotOneOfItsNumbersIsMoved) {
    Socket moved;
    EXPECT_TRUE(WithStdioClosed(
        [&] { return (moved.fd = xtc__os_above_stdio(open("/dev/zero", O_RDONLY))) >= 0; }));
    EXPECT_EQ(fcntl(moved, F_GETFD), FD_CLOEXEC);
}

TEST(ClosedStdio, AFileOpenedAfterALoopIsMadeIsNotStderr) {
    EXPECT_TRUE(WithStdioClosed([] {
        const Loop loop;
        return ProgramsOwnFileIsAboveStdio();
    }));
}

TEST(ClosedStdio, NorIsTheFirstFileOfAProgramThatStartsWithoutIt) {
    constexpr int kIsAbove = 42;
    if (getenv("STARTED_WITHOUT_STDIO") != nullptr) { // NOLINT(concurrency-mt-unsafe)
        _exit(ProgramsOwnFileIsAboveStdio() ? kIsAbove : 1);
    }
    const CommandResult result = RunCommand(
        {"sh", "-c",
         "STARTED_WITHOUT_STDIO=1 exec \"$0\" --gtest_filter='*StartsWithoutIt' <&- >&- 2>&-",
         std::filesystem::read_symlink("/proc/self/exe")});
    EXPECT_EQ(result.exit_code, kIsAbove);
}

} // namespace
} // namespace xtc_test
