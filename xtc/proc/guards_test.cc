// Guards on a kernel where each costs a mapping, and in a program that locks its memory. Only
// forked children spawn, so that each test starts with no stack.
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <string>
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

// The parameter: the flags of mlockall().
class LockedMemory : public testing::TestWithParam<int> {
  protected:
    void SetUp() override {
        if (kSanitized || !HasGuardRegions() ||
            !PassesInChild([] { _exit(MayLockWithoutLimit() ? 0 : 1); })) {
            GTEST_SKIP() << "this needs guard regions, CAP_IPC_LOCK, and no sanitizer";
        }
    }

    static bool MayLockWithoutLimit() {
        const rlimit nothing{};
        return setrlimit(RLIMIT_MEMLOCK, &nothing) == 0 && mlockall(MCL_FUTURE) == 0;
    }

    static size_t CountMappings() {
        std::ifstream maps("/proc/self/maps");
        size_t count = 0;
        for (std::string line; std::getline(maps, line);) {
            count++;
        }
        return count;
    }

    // Runs processes that each check their own stack.
    static void ExpectCheapGuardedStacks(Loop &loop, bool locked) {
        constexpr int kCount = 2000;
        const size_t n_mappings = CountMappings();
        const int64_t resident = ResidentBytes();
        int n_sound = 0;
        void *check = Keep([&] {
            char *frame = static_cast<char *>(__builtin_frame_address(0));
            char *page = frame - reinterpret_cast<uintptr_t>(frame) % getpagesize();
            const bool is_guarded =
                access(frame - xtc_stack_size() - 4096, F_OK) != 0 && errno == EFAULT;
            n_sound += is_guarded && (!locked || msync(page, 1, MS_INVALIDATE) != 0) ? 1 : 0;
            Idle();
        });
        for (int i = 0; i < kCount; i++) {
            ASSERT_OK(xtc_proc_spawn(loop, Call, check, nullptr, nullptr));
        }
        loop.RunReady();
        EXPECT_EQ(n_sound, kCount);
        EXPECT_LT(CountMappings(), n_mappings + kCount / 20);
        EXPECT_LT(ResidentBytes() - resident, int64_t{kCount} * 4 * getpagesize());
    }
};

TEST_P(LockedMemory, StacksCostNoMappingAndOnlyThePagesThatTheyTouch) {
    for (const bool has_started : {false, true}) {
        EXPECT_TRUE(PassesInChild([&] {
            if (has_started) {
                InProcess([] {});
            }
            ASSERT_EQ(mlockall(GetParam()), 0);
            Loop loop;
            ExpectCheapGuardedStacks(loop, GetParam() != MCL_CURRENT);
        })) << has_started;
    }
}

TEST(LockLimit, ASpawnPastTheLimitNamesItAndTheOthersRun) {
    if (kSanitized || std::getenv("XTC_TEST_UNDER_QEMU") != nullptr) {
        GTEST_SKIP() << "a sanitizer ignores mlockall(), and an emulator's memory counts too";
    }
    EXPECT_TRUE(PassesInChild([] {
        constexpr uid_t kNobody = 65534;
        int n_spawned = 0;
        int n_ran = 0;
        void *count = Keep([&] { n_ran++, Idle(); });
        Loop loop;
        Spawn(loop, [] {});
        loop.Run();
        rlimit limit{};
        ASSERT_EQ(getrlimit(RLIMIT_MEMLOCK, &limit), 0);
        limit.rlim_cur = std::min<rlim_t>(limit.rlim_max, 8 << 20);
        ASSERT_EQ(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
        ASSERT_EQ(mlockall(MCL_FUTURE), 0);
        // Root has no limit. Anyone else, and root in a user namespace, has one and may fail here.
        [[maybe_unused]] const int changed = setuid(kNobody);
        while (n_spawned < 1000 && xtc_proc_spawn(loop, Call, count, nullptr, nullptr) == XTC_OK) {
            n_spawned++;
        }
        const bool names_limit = std::strstr(xtc_last_error(), "RLIMIT_MEMLOCK") != nullptr;
        loop.RunReady();
        ASSERT_EQ(munlockall(), 0);
        EXPECT_TRUE(names_limit);
        EXPECT_GT(n_spawned, 0);
        EXPECT_EQ(n_ran, n_spawned);
    }));
}

INSTANTIATE_TEST_SUITE_P(Flags, LockedMemory,
                         testing::Values(MCL_CURRENT, MCL_CURRENT | MCL_FUTURE,
                                         MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));

} // namespace
} // namespace xtc_test
