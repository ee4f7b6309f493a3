// Stacks under the kernel's limits on memory, and in a program that locks its memory. Only forked
// children spawn, so that each test starts with no stack.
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

    // Runs processes that each check their own stack.
    static void ExpectCheapGuardedStacks(Loop &loop, bool locked) {
        constexpr int kCount = 2000;
        const size_t n_mappings = MappingCount();
        const int64_t resident = ResidentBytes();
        int n_sound = 0;
        void *check = Keep([&] {
            char *frame = static_cast<char *>(__builtin_frame_address(0));
            char *page = frame - reinterpret_cast<uintptr_t>(frame) % getpagesize();
            n_sound += StackIsGuarded() && (!locked || msync(page, 1, MS_INVALIDATE) != 0) ? 1 : 0;
            Idle();
        });
        for (int i = 0; i < kCount; i++) {
            ASSERT_OK(xtc_proc_spawn(loop, Call, check, nullptr, nullptr));
        }
        loop.RunReady();
        EXPECT_EQ(n_sound, kCount);
        EXPECT_LT(MappingCount(), n_mappings + kCount / 20);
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

// Leaves room for some hundreds of stacks.
void LimitAddressSpace() {
    rlim_t pages = 0;
    std::ifstream("/proc/self/statm") >> pages;
    const rlimit limit = {pages * getpagesize() + (64 << 20), RLIM_INFINITY};
    ASSERT_EQ(setrlimit(RLIMIT_AS, &limit), 0);
}

// Spawns until that fails, and returns the error's text. Those that were spawned must all run.
std::string SpawnUntilRefused(Loop &loop) {
    constexpr int kMost = 100000;
    static int n_ran;
    int n_spawned = 0;
    int rc = XTC_OK;
    while (n_spawned < kMost &&
           (rc = xtc_proc_spawn(
                loop, [](void *) { n_ran++, Idle(); }, nullptr, nullptr, nullptr)) == XTC_OK) {
        n_spawned++;
    }
    std::string error = xtc_last_error();
    loop.RunReady();
    EXPECT_EQ(rc, XTC_E_NOMEM);
    EXPECT_GT(n_spawned, 0);
    EXPECT_EQ(n_ran, n_spawned);
    return error;
}

class AddressSpace : public testing::Test {
  protected:
    void SetUp() override {
        if (kSanitized || std::getenv("XTC_TEST_UNDER_QEMU") != nullptr) {
            GTEST_SKIP() << "the address space cannot be limited here";
        }
    }
};

TEST_F(AddressSpace, ASpawnPastTheLimitNamesItAndTheOthersRun) {
    EXPECT_TRUE(PassesInChild([] {
        const Reports quiet;
        Loop loop;
        Spawn(loop, [] {});
        LimitAddressSpace();
        EXPECT_TRUE(Mentions(SpawnUntilRefused(loop), "RLIMIT_AS"));
    }));
}

TEST_F(AddressSpace, AHibernatingProcessThatGetsNoStackEndsWithItsHooksRun) {
    EXPECT_TRUE(PassesInChild([] {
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
        Send(Spawn(loop, [] { Receive(); }), 1); // so that there is memory for messages
        loop.RunReady();
        LimitAddressSpace();
        SpawnUntilRefused(loop);
        Send(sleeper, 1);
        loop.RunReady();
        EXPECT_FALSE(IsAlive(sleeper));
        EXPECT_EQ(slept_in_hook, XTC_E_INVAL);
        EXPECT_EQ(reports.Lines("(sleeper) exited with reason -2").size(), 1U);
    }));
}

// The setting is the whole machine's, so no test changes it. The virtual machine's tests have it.
TEST(StrictOvercommit, ASpawnPastTheCommitLimitNamesItAndTheOthersRun) {
    int policy = 0;
    std::ifstream("/proc/sys/vm/overcommit_memory") >> policy;
    if (policy != 2) {
        GTEST_SKIP() << "this needs vm.overcommit_memory=2";
    }
    EXPECT_TRUE(PassesInChild([] {
        const Reports quiet;
        Loop loop;
        EXPECT_OK(xtc_set_stack_size(size_t{16} << 20));
        EXPECT_TRUE(Mentions(SpawnUntilRefused(loop), "vm.overcommit_memory=2"));
    }));
}

INSTANTIATE_TEST_SUITE_P(Flags, LockedMemory,
                         testing::Values(MCL_CURRENT, MCL_CURRENT | MCL_FUTURE,
                                         MCL_CURRENT | MCL_FUTURE | MCL_ONFAULT));

} // namespace
} // namespace xtc_test
