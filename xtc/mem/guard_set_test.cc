// Guards on a kernel where each costs two mappings. Only forked children spawn, so that each test
// starts with no stack.
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <string>
#include <vector>

#include "xtc/testing/testing.h"

extern "C" void xtc__stack_pool_trim(void);

namespace xtc_test {
namespace {

// The library is told of this limit on mappings, which allows it 64 guards.
constexpr size_t kSmallLimit = 256;
// For spare guards, arenas, slots, threads and malloc.
constexpr size_t kOtherMappings = 230;

// Processes that check their guard when they start and after each message.
class Checkers {
  public:
    Checkers(Loop &loop, int count) : loop_(loop) {
        for (int i = 0; i < count; i++) {
            pids_.push_back(Spawn(loop, [this] {
                do {
                    (StackIsGuarded() ? n_guarded : n_unguarded)++;
                } while (Receive(XTC_FOREVER) != 0);
            }));
        }
        loop.RunReady();
    }
    ~Checkers() { Tell(0, pids_.size(), 0); }
    Checkers(const Checkers &) = delete;
    Checkers &operator=(const Checkers &) = delete;

    void Resume(size_t first, size_t count) { Tell(first, count, 1); }

    int n_guarded = 0;
    int n_unguarded = 0;

  private:
    void Tell(size_t first, size_t count, int number) {
        for (size_t i = first; i < first + count; i++) {
            Send(pids_.at(i), number);
        }
        loop_.RunReady();
    }

    Loop &loop_;
    std::vector<xtc_pid_t> pids_;
};

// The addresses of the mappings that cannot be accessed, and are about the size of a guard.
std::vector<uintptr_t> Inaccessible() {
    std::ifstream maps("/proc/self/maps");
    std::vector<uintptr_t> starts;
    for (std::string line; std::getline(maps, line);) {
        const uintptr_t start = std::stoull(line, nullptr, 16);
        const size_t kib =
            (std::stoull(line.substr(line.find('-') + 1), nullptr, 16) - start) >> 10;
        if (line.find(" ---p ") != std::string::npos && kib >= 64 && kib < 128) {
            starts.push_back(start);
        }
    }
    return starts;
}

TEST(GuardSet, EachStackThatRunsHasAGuardAndHalfOfTheMappingsAreLeft) {
    EXPECT_TRUE(PassesInChild([] {
        xtc__guards_force_mprotect(kSmallLimit);
        Loop loop;
        const size_t before = Inaccessible().size();
        Checkers checkers(loop, 500);
        for (int round = 0; round < 3; round++) {
            checkers.Resume(0, 500);
        }
        EXPECT_EQ(checkers.n_guarded, 4 * 500);
        EXPECT_LE(Inaccessible().size(), before + kSmallLimit / 4 + 20);
    }));
}

// Linux does not always join a mapping again once the guard that split it has gone.
TEST(GuardSet, AGuardThatMovesLeavesNoMappingBehind) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer has mappings of its own for each fiber";
    }
    EXPECT_TRUE(PassesInChild([] {
        xtc__guards_force_mprotect(kSmallLimit);
        Loop loop;
        const size_t before = MappingCount();
        Checkers checkers(loop, 3000);
        checkers.Resume(0, 3000);
        EXPECT_LT(MappingCount(), before + kSmallLimit / 2 + kOtherMappings);
    }));
}

TEST(GuardSet, NoGuardMovesWhileThoseThatRunFitInTheSet) {
    EXPECT_TRUE(PassesInChild([] {
        xtc__guards_force_mprotect(kSmallLimit);
        Loop loop;
        Checkers checkers(loop, 500);
        for (int round = 0; round < 200; round++) {
            checkers.Resume(200, 40);
        }
        const std::vector<uintptr_t> settled = Inaccessible();
        checkers.Resume(200, 40);
        EXPECT_EQ(Inaccessible(), settled);
        checkers.Resume(300, 40);
        EXPECT_NE(Inaccessible(), settled);
    }));
}

// There are three guards for two loops, so each loop keeps choosing the stack that the other runs.
TEST(GuardSet, ARunningStackKeepsItsGuardWhileAnotherLoopNeedsOne) {
    EXPECT_TRUE(PassesInChild([] {
        constexpr int kProcesses = 12;
        constexpr int kTurns = 500;
        std::atomic<int> n_guarded = 0;
        xtc__guards_force_mprotect(12);
        Executor exec(2);
        for (int i = 0; i < kProcesses; i++) {
            const Body take_turns = [&n_guarded, i] {
                Random random(i);
                for (int turn = 0; turn < kTurns; turn++) {
                    Spin(random.Below(2000));
                    n_guarded += StackIsGuarded() ? 1 : 0;
                    xtc_yield();
                }
            };
            Spawn(exec.loop(i % 2), take_turns, Options().Migratable(i % 3 == 0));
        }
        exec.Run();
        EXPECT_EQ(n_guarded, kProcesses * kTurns);
    }));
}

TEST(GuardSet, TheGuardsOfABurstGoWithItsMemoryAndComeBackForTheNext) {
    EXPECT_TRUE(PassesInChild([] {
        constexpr int kCount = 2000;
        xtc__guards_force_mprotect(0);
        Loop loop;
        const size_t before = Inaccessible().size();
        for (int burst = 0; burst < 2; burst++) {
            EXPECT_EQ(Checkers(loop, kCount).n_guarded, kCount);
            xtc__stack_pool_trim();
            EXPECT_LT(Inaccessible().size(), before + kCount / 10);
        }
    }));
}

TEST(GuardSet, WithGuardsOffNoneIsMade) {
    EXPECT_TRUE(PassesInChild([] {
        xtc__guards_force_mprotect(kSmallLimit);
        EXPECT_OK(xtc_set_stack_guards(0));
        Loop loop;
        Checkers checkers(loop, 100);
        EXPECT_EQ(checkers.n_unguarded, 100);
        EXPECT_OK(xtc_set_stack_guards(1));
        checkers.Resume(0, 100);
        EXPECT_EQ(checkers.n_guarded, 100);
    }));
}

// Of the 4,000 mappings, the parent's guards take half, and the child's half of the rest.
TEST(GuardSet, AForkedChildCountsTheGuardsThatItInherits) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer has mappings of its own for each fiber";
    }
    EXPECT_TRUE(PassesInChild([] {
        xtc__guards_force_mprotect(4000);
        Loop loop;
        const Checkers parents(loop, 3000);
        EXPECT_TRUE(PassesInChild([] {
            Loop own;
            const size_t before = MappingCount();
            Checkers checkers(own, 3000);
            checkers.Resume(0, 3000);
            EXPECT_EQ(checkers.n_guarded, 2 * 3000);
            EXPECT_LT(MappingCount(), before + 1000 + kOtherMappings);
        }));
    }));
}

// Uses up the program's mappings, until it is destroyed.
class AllMappings {
  public:
    explicit AllMappings(size_t limit) : bytes_(2 * limit * getpagesize()) {
        start_ = static_cast<char *>(
            mmap(nullptr, bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0));
        for (char *page = start_; mprotect(page, 1, PROT_READ) == 0;) {
            page += ptrdiff_t{2} * getpagesize();
        }
        for (int protection = PROT_NONE;
             mmap(nullptr, 1, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;) {
            protection ^= PROT_READ;
        }
    }
    ~AllMappings() { munmap(start_, bytes_); }
    AllMappings(const AllMappings &) = delete;
    AllMappings &operator=(const AllMappings &) = delete;

  private:
    size_t bytes_;
    char *start_;
};

TEST(GuardSet, WhenTheProgramHasUsedUpItsMappingsASpawnSaysSoAndTheOthersAreGuarded) {
    size_t limit = 0;
    std::ifstream("/proc/sys/vm/max_map_count") >> limit;
    if (kSanitized || limit == 0 || limit > 300000) {
        GTEST_SKIP() << "a sanitizer needs mappings, or vm.max_map_count is too high: " << limit;
    }
    EXPECT_TRUE(PassesInChild([limit] {
        static int n_guarded;
        const xtc_proc_fn check_twice = [](void *) {
            n_guarded += StackIsGuarded() ? 1 : 0;
            xtc_yield();
            n_guarded += StackIsGuarded() ? 1 : 0;
        };
        xtc__guards_force_mprotect(0);
        Loop loop;
        Spawn(loop, [] {});
        loop.Run();
        int n_spawned = 0;
        for (; n_spawned < 100; n_spawned++) {
            EXPECT_OK(xtc_proc_spawn(loop, check_twice, nullptr, nullptr, nullptr));
        }
        {
            const AllMappings all(limit);
            while (xtc_proc_spawn(loop, check_twice, nullptr, nullptr, nullptr) == XTC_OK) {
                n_spawned++;
            }
            EXPECT_TRUE(Mentions(xtc_last_error(), "vm.max_map_count"));
            loop.Run();
        }
        EXPECT_EQ(n_guarded, 2 * n_spawned);
        EXPECT_EQ(Checkers(loop, 1000).n_guarded, 1000);
    }));
}

} // namespace
} // namespace xtc_test
