// A million processes on one loop, each with a guarded stack.
#include <unistd.h>

#include <fstream>
#include <limits>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr size_t kProcesses = 1000000;
constexpr size_t kDefaultMaxMapCount = 65530;

int64_t AvailableBytes() {
    std::ifstream meminfo("/proc/meminfo");
    std::string label;
    int64_t kib = 0;
    while (meminfo >> label >> kib && label != "MemAvailable:") {
        meminfo.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
    }
    return kib * 1024;
}

void Answer(void * /*unused*/) {
    xtc_msg_t msg{};
    ASSERT_OK(xtc_recv_ex(&msg, XTC_FOREVER));
    ASSERT_TRUE(StackIsGuarded());
    ASSERT_OK(xtc_send(msg.from, msg.data, msg.size));
    xtc_free(msg.data);
}

void ParkAndAnswer() {
    std::vector<xtc_pid_t> pids(kProcesses);
    Loop loop;
    for (xtc_pid_t &pid : pids) {
        ASSERT_OK(xtc_proc_spawn(loop, Answer, nullptr, nullptr, &pid));
    }
    loop.RunReady();
    for (const xtc_pid_t pid : pids) {
        ASSERT_TRUE(IsParked(pid));
    }
    EXPECT_LT(MappingCount(), kDefaultMaxMapCount * 55 / 100);
    size_t answers = 0;
    Spawn(loop, [&] {
        for (const xtc_pid_t pid : pids) {
            xtc_msg_t answer{};
            ASSERT_OK(xtc_send(pid, &pid, sizeof pid));
            ASSERT_OK(xtc_recv_ex(&answer, kPatience));
            answers += answer.from == pid && *static_cast<xtc_pid_t *>(answer.data) == pid ? 1 : 0;
            xtc_free(answer.data);
        }
    });
    loop.Run();
    EXPECT_EQ(answers, kProcesses);
}

// The parameter: whether to act as on a kernel with no guard regions.
class Million : public testing::TestWithParam<bool> {};

TEST_P(Million, ProcessesParkOnOneLoopAndEachAnswers) {
    if (AvailableBytes() < (int64_t{7} << 30) / 4096 * getpagesize()) {
        GTEST_SKIP() << "there is too little free memory for a page of stack each";
    }
    if (GetParam() && !HasGuardRegions()) {
        GTEST_SKIP() << "without guard regions, this is the default case";
    }
    EXPECT_TRUE(PassesInChild([] {
        if (GetParam()) {
            xtc__guards_force_mprotect(kDefaultMaxMapCount);
        }
        ParkAndAnswer();
    }));
}

INSTANTIATE_TEST_SUITE_P(Guards, Million, testing::Bool(),
                         [](const auto &forced) { return forced.param ? "Movable" : "Default"; });

} // namespace
} // namespace xtc_test
