// Memory going back to the system after a burst.
#include "xtc/mem/trim.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <vector>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr size_t kBurstBytes = size_t{24} << 20;

// The share of these addresses whose pages are in memory, in percent.
size_t PercentResident(const std::vector<void *> &addresses) {
    const auto page = static_cast<uintptr_t>(getpagesize());
    size_t n_looked = 0;
    size_t n_resident = 0;
    for (size_t i = 0; i < addresses.size(); i += addresses.size() / 500 + 1, n_looked++) {
        char *address = static_cast<char *>(addresses[i]);
        unsigned char state = 0;
        address -= reinterpret_cast<uintptr_t>(address) % page;
        n_resident += mincore(address, 1, &state) == 0 ? state & 1 : 0;
    }
    return 100 * n_resident / n_looked;
}

std::vector<void *> BurstOfBlocks(size_t size) {
    std::vector<void *> blocks(kBurstBytes / (size + 48));
    for (void *&data : blocks) {
        data = memset(xtc_malloc(size), 1, size);
    }
    return blocks;
}

xtc_slab_t *CreateSlab() {
    xtc_slab_opts_t opts = XTC_SLAB_OPTS_DEFAULT;
    xtc_slab_t *slab = nullptr;
    opts.obj_size = 1024;
    EXPECT_OK(xtc_slab_create(&opts, &slab));
    return slab;
}

std::vector<void *> BurstOfObjects(xtc_slab_t *slab, size_t count) {
    std::vector<void *> objects(count);
    for (void *&object : objects) {
        object = memset(xtc_slab_alloc(slab), 1, 1024);
    }
    return objects;
}

// Has `count` processes alive at once, and returns an address on the stack of each.
std::vector<void *> BurstOfStacks(int count) {
    std::vector<void *> frames;
    Body body = [&] {
        frames.push_back(__builtin_frame_address(0));
        Idle();
    };
    Loop loop;
    for (int i = 0; i < count; i++) {
        EXPECT_OK(xtc_proc_spawn(loop, Call, &body, nullptr, nullptr));
    }
    loop.RunReady();
    return frames;
}

// How many of these stacks have a guard, which the kernel cannot read a path from.
int64_t CountGuarded(const std::vector<void *> &frames) {
    return std::count_if(frames.begin(), frames.end(), [](void *frame) {
        return access(static_cast<char *>(frame) - xtc_stack_size() - 4096, F_OK) != 0 &&
               errno == EFAULT;
    });
}

TEST(Trim, EveryKindOfMemoryGoesBackByItselfAndTheThreadEnds) {
    if (kSanitized) {
        GTEST_SKIP() << "nothing is trimmed under a sanitizer";
    }
    const int n_threads = ThreadCount();
    std::vector<std::vector<void *>> bursts;
    // glibc gives another thread a heap of its own, which these small blocks fill to its end.
    Thread([&] { bursts.push_back(BurstOfBlocks(24)); }).Join();
    for (const size_t size : {24, 1000, 60000, 300000}) {
        bursts.push_back(BurstOfBlocks(size));
    }
    void *holds_the_heaps_end = xtc_malloc(100000);
    // On a thread that ends, so that its cache holds on to nothing.
    Thread([&] {
        for (const std::vector<void *> &burst : bursts) {
            EXPECT_EQ(PercentResident(burst), 100U);
            std::for_each(burst.begin(), burst.end(), xtc_free);
        }
    }).Join();
    xtc_slab_t *slab = CreateSlab();
    for (void *object : bursts.emplace_back(BurstOfObjects(slab, kBurstBytes / 1024))) {
        xtc_slab_free(slab, object);
    }
    bursts.push_back(BurstOfStacks(3000));

    EXPECT_TRUE(Eventually([&] { return ThreadCount() == n_threads; }));
    for (size_t i = 0; i < bursts.size(); i++) {
        EXPECT_LT(PercentResident(bursts[i]), 25U) << "burst " << i;
    }
    xtc_slab_destroy(slab);
    xtc_free(holds_the_heaps_end);
}

TEST(Trim, NewStacksOfAnotherSizeDoNotKeepThoseOfABurstResident) {
    if (kSanitized) {
        GTEST_SKIP() << "nothing is trimmed under a sanitizer";
    }
    const std::vector<void *> frames = BurstOfStacks(3000);
    Loop loop;
    for (int i = 0; i < 1000; i++) {
        Spawn(loop, Idle, Options().Stack(1 << 20));
    }
    loop.RunReady();
    EXPECT_TRUE(Eventually([&] { return PercentResident(frames) < 25; }));
}

TEST(Trim, ATrimmedChunkIsStillTheSlabsToUseOrReap) {
    xtc_slab_t *slab = CreateSlab();
    const std::vector<void *> first = BurstOfObjects(slab, 640);
    for (size_t i = 1; i < first.size(); i++) {
        xtc_slab_free(slab, first[i]);
    }
    xtc__slabs_trim();
    EXPECT_EQ(*static_cast<char *>(first[0]), 1);

    std::vector<void *> second = BurstOfObjects(slab, 319);
    second.push_back(first[0]);
    std::sort(second.begin(), second.end());
    EXPECT_EQ(std::adjacent_find(second.begin(), second.end()), second.end());
    EXPECT_EQ(xtc_slab_reap(slab), 5);
    xtc_slab_destroy(slab);
}

TEST(Trim, StacksLoseTheirGuardsAndGetThemBackWhenReused) {
    if (!HasGuardRegions() || kSanitized) {
        GTEST_SKIP() << "this needs guard regions (Linux 6.13), and no sanitizer";
    }
    EXPECT_TRUE(PassesInChild([] {
        const std::vector<void *> frames = BurstOfStacks(4000);
        EXPECT_EQ(CountGuarded(frames), 4000);
        xtc__stack_pool_trim();
        EXPECT_LT(CountGuarded(frames), 1000);
        EXPECT_EQ(CountGuarded(BurstOfStacks(4000)), 4000);
    }));
}

TEST(Trim, OtherThreadsGoOnMeanwhile) {
    std::atomic<bool> done{false};
    const Thread trimmer([&] {
        while (!done) {
            xtc__slabs_trim();
            xtc__stack_pool_trim();
            xtc__blocks_trim();
        }
    });
    for (int round = 0; round < 10; round++) {
        xtc_slab_t *slab = CreateSlab();
        for (int use = 0; use < 3; use++) {
            for (void *object : BurstOfObjects(slab, 500)) {
                EXPECT_EQ(static_cast<char *>(object)[1023], 1);
                xtc_slab_free(slab, object);
            }
        }
        xtc_slab_destroy(slab);
        std::vector<void *> blocks(1000);
        std::generate(blocks.begin(), blocks.end(), [] { return xtc_malloc(500); });
        std::for_each(blocks.begin(), blocks.end(), xtc_free);
        EXPECT_EQ(BurstOfStacks(150).size(), 150U);
    }
    done = true;
}

} // namespace
} // namespace xtc_test
