// A kernel on which each guard page costs a mapping. Only forked children spawn, so that each test
// starts with no stack.
#include <sys/mman.h>

#include <cstdlib>
#include <fstream>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

class GuardMappings : public testing::Test {
  protected:
    void SetUp() override {
        std::ifstream("/proc/sys/vm/max_map_count") >> max_map_count_;
        if (max_map_count_ == 0 || max_map_count_ > 300000) {
            GTEST_SKIP() << "vm.max_map_count is unknown, or too high to reach: " << max_map_count_;
        }
        xtc__stack_force_mprotect();
    }

    // Spawns until a spawn fails, or there are more stacks than can have two mappings each.
    std::vector<xtc_pid_t> Fill(Loop &loop) const {
        std::vector<xtc_pid_t> pids;
        xtc_pid_t pid = XTC_PID_NONE;
        while (pids.size() <= max_map_count_ / 2 &&
               xtc_proc_spawn(loop, ParkForever, nullptr, nullptr, &pid) == XTC_OK) {
            pids.push_back(pid);
        }
        loop.RunReady();
        for (const xtc_pid_t spawned : pids) {
            EXPECT_TRUE(IsParked(spawned));
        }
        return pids;
    }

    size_t max_map_count_ = 0;
};

void ExpectRoomForOtherMappings() {
    // Alternate protections, or the kernel merges them.
    for (int i = 0; i < 200; i++) {
        const int protection = i % 2 == 0 ? PROT_READ : PROT_NONE;
        ASSERT_NE(mmap(nullptr, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), MAP_FAILED);
    }
    void *volatile large = std::malloc(size_t{64} << 20);
    EXPECT_NE(large, nullptr);
    std::free(large);
}

TEST_F(GuardMappings, AtTheLimitASpawnNamesItAndTheProgramGoesOn) {
    EXPECT_TRUE(PassesInChild([&] {
        const Reports quiet;
        Loop loop;
        const std::vector<xtc_pid_t> pids = Fill(loop);
        EXPECT_GT(pids.size(), max_map_count_ / 3);
        EXPECT_FAILS(xtc_proc_spawn(loop, DoNothing, nullptr, nullptr, nullptr), XTC_E_RESOURCE);
        EXPECT_TRUE(Mentions(xtc_last_error(), "vm.max_map_count"));
        EXPECT_FAILS(xtc_async(loop, ReturnArgument, nullptr, nullptr), XTC_E_RESOURCE);
        ExpectRoomForOtherMappings();

        for (const xtc_pid_t pid : pids) {
            EXPECT_OK(xtc_exit_pid(pid, 0));
        }
        loop.Run();
        const Options other_size = Options().Stack(2 * xtc_stack_size());
        EXPECT_OK(xtc_proc_spawn(loop, DoNothing, nullptr, &other_size, nullptr));
        loop.Run();
        EXPECT_GT(Fill(loop).size(), pids.size() * 9 / 10);
    }));
}

TEST_F(GuardMappings, AHibernatingProcessThatGetsNoStackEndsWithItsHooksRun) {
    EXPECT_TRUE(PassesInChild([&] {
        const Reports reports;
        int slept_in_hook = XTC_OK;
        Loop loop;
        const xtc_pid_t sleeper = Spawn(
            loop,
            [&] {
                AtExit([&] { slept_in_hook = xtc_proc_sleep(1); });
                xtc_proc_hibernate(DoNothing, nullptr);
            },
            Options().Name("sleeper"));
        loop.RunReady();
        Fill(loop);
        Send(sleeper, 1);
        loop.RunReady();
        EXPECT_FALSE(IsAlive(sleeper));
        EXPECT_EQ(slept_in_hook, XTC_E_INVAL);
        EXPECT_EQ(reports.Lines("(sleeper) exited with reason -2").size(), 1U);
    }));
}

TEST_F(GuardMappings, GoingWithoutGuardsLiftsTheLimit) {
    EXPECT_TRUE(PassesInChild([&] {
        const Reports quiet;
        EXPECT_OK(xtc_set_stack_guards(0));
        Loop loop;
        EXPECT_GT(Fill(loop).size(), max_map_count_ / 2);
        ExpectRoomForOtherMappings();
    }));
}

} // namespace
} // namespace xtc_test
