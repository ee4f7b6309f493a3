#include "xtc/mem/block.h"

#include <malloc.h>
#include <pthread.h>
#include <thread>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <random>
#include <set>

#include "platforms/cpu/sanitizer.h"
#include "xtc/mem/test_support.h"

namespace xtc_test {
namespace {

using Block = AccountTest;

// Each class's largest size and its neighbours, to beyond the largest class.
std::vector<size_t> EdgeSizes() {
    std::vector<size_t> sizes = {0, 1};
    size_t step = 16;
    for (size_t edge = 16; edge <= 256 << 10; edge += step) {
        sizes.insert(sizes.end(), {edge - 1, edge, edge + 1});
        step *= edge == 8 * step ? 2 : 1;
    }
    return sizes;
}

// How many bytes malloc has provided from `data` on. A large block notes its start before its
// header.
size_t Room(void *data) {
    xtc__block *block = xtc__block_of(data);
    const bool is_large = block->class_bytes == 0 && !XTC_ASAN;
    char *start = is_large ? reinterpret_cast<char **>(block)[-2] : reinterpret_cast<char *>(block);
    return start + malloc_usable_size(start) - static_cast<char *>(data);
}

// What one block of this size counts for.
int64_t Charge(size_t size) {
    const int64_t before = xtc_mem_used();
    void *data = xtc_malloc(size);
    const int64_t charge = xtc_mem_used() - before;
    xtc_free(data);
    return charge;
}

std::vector<void *> AllocateUntilRefused(size_t size) {
    std::vector<void *> blocks;
    for (void *data; blocks.size() < 100000 && (data = xtc_malloc(size)) != nullptr;) {
        blocks.push_back(data);
    }
    return blocks;
}

void FreeAll(const std::vector<void *> &blocks) {
    std::for_each(blocks.begin(), blocks.end(), xtc_free);
}

TEST_F(Block, EverySizeClassEdgeIsAlignedAndHasItsRoom) {
    // The second round gets the first one's blocks back from the cache.
    for (int round = 0; round < 2; round++) {
        std::vector<void *> blocks;
        for (const size_t size : EdgeSizes()) {
            void *data = xtc_malloc(size);
            ASSERT_NE(data, nullptr) << size;
            EXPECT_TRUE(IsAligned(data, 16)) << size;
            EXPECT_EQ(xtc__block_of(data)->size, size);
            ASSERT_GE(Room(data), size);
            memset(data, 0xff, size);
            blocks.push_back(data);
        }
        EXPECT_EQ(std::set<void *>(blocks.begin(), blocks.end()).size(), blocks.size());
        FreeAll(blocks);
    }
}

TEST_F(Block, TheChargeCoversTheSizeAndWastesLittle) {
    for (const size_t size : EdgeSizes()) {
        const auto room = static_cast<size_t>(Charge(size)) - sizeof(xtc__block);
        EXPECT_GE(room, size);
        EXPECT_LE(room, size + std::max<size_t>(16, size / 4)) << size;
        ASSERT_EQ(Used(), 0) << size;
    }
}

TEST_F(Block, FreeingNullDoesNothing) {
    xtc_free(nullptr);
    EXPECT_EQ(Used(), 0);
}

TEST_F(Block, CallocClearsAReusedBlock) {
    for (const size_t size : {8, 100, 5000, 200000}) {
        xtc_free(memset(xtc_malloc(size), 0xff, size));
        void *data = xtc_calloc(size / 4, 4);
        EXPECT_TRUE(IsFilled(data, size, 0)) << size;
        xtc_free(data);
    }
    void *empty = xtc_calloc(0, SIZE_MAX);
    EXPECT_NE(empty, nullptr);
    xtc_free(empty);
}

TEST_F(Block, ImpossibleSizesFailAndNameTheCall) {
    EXPECT_EQ(xtc_malloc(SIZE_MAX), nullptr);
    EXPECT_TRUE(LastErrorHas("xtc_malloc: cannot get 18446744073709551615 bytes"));
    EXPECT_EQ(xtc_last_errno(), ENOMEM);
    EXPECT_EQ(xtc_calloc(SIZE_MAX / 2 + 2, 2), nullptr);
    EXPECT_TRUE(LastErrorHas("xtc_calloc: "));

    void *data = memset(xtc_malloc(10), 7, 10);
    EXPECT_EQ(xtc_realloc(data, SIZE_MAX - 8), nullptr);
    EXPECT_TRUE(LastErrorHas("xtc_realloc: "));
    EXPECT_TRUE(IsFilled(data, 10, 7));
    xtc_free(data);
}

TEST_F(Block, WhatMallocRefusesIsNotCharged) {
    if (XTC_ASAN || XTC_TSAN) {
        GTEST_SKIP() << "a sanitizer's malloc ends the program instead of refusing";
    }
    constexpr size_t kPastTheAddressSpace = size_t{1} << 55;
    EXPECT_EQ(xtc_malloc(kPastTheAddressSpace), nullptr);
    EXPECT_EQ(xtc_last_errno(), ENOMEM);
    void *large = xtc_malloc(1 << 20);
    EXPECT_EQ(xtc_realloc(large, kPastTheAddressSpace), nullptr);
    xtc_free(large);
}

TEST_F(Block, ReallocKeepsTheContentsBetweenAnyTwoSizes) {
    const std::vector<size_t> sizes = EdgeSizes();
    std::mt19937_64 random(1);
    void *data = xtc_realloc(nullptr, 0);
    size_t old_size = 0;
    for (int step = 0; step < 600; step++) {
        const size_t size = sizes[random() % sizes.size()];
        data = xtc_realloc(data, size);
        ASSERT_NE(data, nullptr);
        ASSERT_TRUE(IsAligned(data, 16));
        ASSERT_TRUE(IsFilled(data, std::min(size, old_size), step - 1)) << old_size << " " << size;
        ASSERT_GE(Room(data), size);
        ASSERT_GE(Used(), static_cast<int64_t>(size));
        memset(data, step, size);
        old_size = size;
        if (step % 8 == 7) { // or it would soon stay a large block for good
            xtc_free(data);
            data = nullptr;
            old_size = 0;
        }
    }
    xtc_free(data);
}

TEST_F(Block, AReusedOrResizedBlockIsNotASignal) {
    void *data = xtc_malloc(22);
    xtc__block_of(data)->kind = XTC__BLOCK_SIGNAL;
    data = xtc_realloc(data, 22);
    EXPECT_EQ(xtc__block_of(data)->kind, XTC__BLOCK_PLAIN);
    xtc__block_of(data)->kind = XTC__BLOCK_SIGNAL;
    xtc_free(data);
    data = xtc_malloc(22);
    EXPECT_EQ(xtc__block_of(data)->kind, XTC__BLOCK_PLAIN);
    xtc_free(data);
}

TEST_F(Block, BlocksOutliveTheirThreadAndAnyOtherMayFreeThem) {
    std::vector<void *> blocks(5000);
    OnThreads(1, [&](int) {
        for (void *&data : blocks) {
            data = memset(xtc_malloc(48), 9, 48);
        }
    });
    EXPECT_EQ(Used(), 5000 * Charge(48));
    OnThreads(2, [&](int index) {
        for (size_t i = index; i < blocks.size(); i += 2) {
            EXPECT_TRUE(IsFilled(blocks[i], 48, 9));
            xtc_free(blocks[i]);
        }
    });
}

TEST_F(Block, AnExitingThreadHandsOnItsCache) {
    if (XTC_ASAN) {
        GTEST_SKIP() << "blocks are not cached under ASan";
    }
    std::vector<void *> seen;
    for (int thread = 0; thread < 2; thread++) {
        OnThreads(1, [&](int) { xtc_free(seen.emplace_back(xtc_malloc(3000))); });
    }
    EXPECT_EQ(seen[0], seen[1]);
}

TEST_F(Block, AThreadsLastDestructorMayStillAllocate) {
    xtc_free(xtc_malloc(1)); // the library's key comes first, so its destructor runs first
    pthread_key_t key;
    ASSERT_EQ(pthread_key_create(&key,
                                 [](void *data) {
                                     xtc_free(data);
                                     xtc_free(xtc_malloc(64));
                                 }),
              0);
    OnThreads(4, [&](int) { EXPECT_EQ(pthread_setspecific(key, xtc_malloc(64)), 0); });
    EXPECT_EQ(pthread_key_delete(key), 0);
    EXPECT_EQ(Used(), 0);
}

TEST_F(Block, ThreadsTradeBlocksWithoutSharingOne) {
    std::vector<std::atomic<void *>> shelf(256);
    OnThreads(4, [&](int seed) {
        std::mt19937_64 random(seed);
        for (int step = 0; step < 20000; step++) {
            const size_t size = 1 + random() % 200;
            void *made = memset(xtc_malloc(size), static_cast<int>(size), size);
            if (void *taken = shelf[random() % shelf.size()].exchange(made)) {
                const size_t taken_size = xtc__block_of(taken)->size;
                ASSERT_TRUE(IsFilled(taken, taken_size, taken_size)) << "seed " << seed;
                xtc_free(taken);
            }
        }
    });
    std::for_each(shelf.begin(), shelf.end(), xtc_free);
}

TEST_F(Block, TheCapIsExactToTheByte) {
    for (const size_t size : {1, 64, 1000, 200000}) {
        const int64_t charge = Charge(size);
        for (const int short_by : {0, 1}) {
            AllowOnly(10 * charge - short_by);
            const std::vector<void *> blocks = AllocateUntilRefused(size);
            EXPECT_EQ(blocks.size(), 10U - short_by) << size;
            FreeAll(blocks);
        }
        ASSERT_EQ(xtc_mem_set_cap(0), XTC_OK);
    }
}

TEST_F(Block, TheCapIsExactAcrossThreads) {
    std::vector<std::vector<void *>> blocks(4);
    const int64_t charge = Charge(64);
    AllowOnly(20000 * charge);
    OnThreads(4, [&](int index) { blocks[index] = AllocateUntilRefused(64); });
    EXPECT_EQ(Used(), 20000 * charge);
    std::for_each(blocks.begin(), blocks.end(), FreeAll);
}

TEST_F(Block, WhatAThreadHasSetAsideUnderTheCapIsThereForOthers) {
    constexpr size_t kBytes = 8 << 20;
    const int64_t before = xtc_mem_used();
    void *large = xtc_malloc(kBytes);
    const int64_t cap = xtc_mem_used();
    xtc_free(large);
    ASSERT_EQ(xtc_mem_set_cap(cap), XTC_OK);
    xtc_free(xtc_malloc(1));
    EXPECT_EQ(xtc_mem_used(), before);
    std::thread([&] { large = xtc_malloc(kBytes); }).join();
    EXPECT_NE(large, nullptr);
    EXPECT_EQ(xtc_malloc(1), nullptr);
    xtc_free(large);
}

TEST_F(Block, WhatIsFreedAboveTheCapCannotBeUsedAgain) {
    void *blocks[] = {xtc_malloc(1000), xtc_malloc(1000)};
    ASSERT_EQ(xtc_mem_set_cap(xtc_mem_used() - 1500), XTC_OK);
    xtc_free(blocks[0]);
    EXPECT_EQ(xtc_malloc(1), nullptr);
    xtc_free(blocks[1]);
    blocks[0] = xtc_malloc(1);
    EXPECT_NE(blocks[0], nullptr);
    xtc_free(blocks[0]);
}

TEST_F(Block, TheCapCountsWhatCameBeforeItAndNamesItself) {
    void *early = nullptr;
    OnThreads(1, [&](int) { early = xtc_malloc(1000); });
    const int64_t cap = xtc_mem_used();
    ASSERT_EQ(xtc_mem_set_cap(cap), XTC_OK);
    EXPECT_EQ(xtc_malloc(1000), nullptr);
    EXPECT_EQ(xtc_last_error(), "xtc_malloc: 1000 more bytes would pass the memory cap of " +
                                    std::to_string(cap) + " bytes");
    EXPECT_EQ(xtc_last_errno(), 0);
    xtc_free(early);
    void *late = xtc_malloc(1000);
    EXPECT_NE(late, nullptr);
    ASSERT_EQ(xtc_mem_set_cap(0), XTC_OK);
    xtc_free(late);
}

TEST_F(Block, ReallocPastTheCapLeavesTheBlock) {
    for (const size_t size : {100, 200000}) {
        void *data = memset(xtc_malloc(size), 5, size);
        AllowOnly(10);
        EXPECT_EQ(xtc_realloc(data, 2 * size), nullptr);
        EXPECT_TRUE(LastErrorHas("xtc_realloc: "));
        EXPECT_TRUE(IsFilled(data, size, 5));
        xtc_free(data);
        ASSERT_EQ(xtc_mem_set_cap(0), XTC_OK);
    }
}

TEST_F(Block, ABlockCanShrinkAtTheCap) {
    for (const size_t size : {100, 200000}) {
        void *data = memset(xtc_malloc(size), 5, size);
        ASSERT_EQ(xtc_mem_set_cap(1), XTC_OK);
        void *shrunk = xtc_realloc(data, 10);
        ASSERT_NE(shrunk, nullptr) << size;
        EXPECT_TRUE(IsFilled(shrunk, 10, 5));
        xtc_free(shrunk);
        ASSERT_EQ(xtc_mem_set_cap(0), XTC_OK);
    }
}

TEST_F(Block, ANegativeCapIsRefused) {
    EXPECT_EQ(xtc_mem_set_cap(-1), XTC_E_INVAL);
    EXPECT_TRUE(LastErrorHas("xtc_mem_set_cap: "));
}

// ASan gets there first, with a report of its own.
class BadFreeDeathTest : public AccountTest {
  protected:
    void SetUp() override {
        if (XTC_ASAN) {
            GTEST_SKIP() << "blocks are not cached under ASan";
        }
    }

    const testing::KilledBySignal aborts_{SIGABRT};
};

TEST_F(BadFreeDeathTest, ASecondFreeOrAResizeAborts) {
    for (const size_t size : {0, 24, 1000, 100000, 200000, 64 << 20}) {
        void *data = xtc_malloc(size);
        xtc_free(data);
        EXPECT_EXIT(xtc_free(data), aborts_, "xtc_free: 0x[0-9a-f]+ is already free") << size;
        EXPECT_EXIT(xtc_realloc(data, 8), aborts_, "xtc_realloc: .* is already free") << size;
    }
}

TEST_F(BadFreeDeathTest, SoDoesOneAfterAnotherThreadsFreeOrUnderACap) {
    void *data = xtc_malloc(24);
    OnThreads(1, [&](int) { xtc_free(data); });
    EXPECT_EXIT(xtc_free(data), aborts_, "is already free");
    AllowOnly(1 << 20);
    EXPECT_EXIT(xtc_free(data), aborts_, "is already free");
}

TEST_F(BadFreeDeathTest, SoDoesAFreeOfWhatAResizeHasMoved) {
    for (const size_t size : {24, 200000}) {
        void *data = xtc_malloc(size);
        void *in_the_way = xtc_malloc(size);
        void *moved = xtc_realloc(data, 64 << 20);
        if (moved != data) {
            EXPECT_EXIT(xtc_free(data), aborts_, "is already free") << size;
        }
        FreeAll({moved, in_the_way});
    }
}

TEST_F(BadFreeDeathTest, SoDoesAPointerThatIsNotOurs) {
    for (const int fill : {0, int{'a'}, 0xff}) {
        auto *data = static_cast<char *>(memset(xtc_malloc(128), fill, 128));
        EXPECT_EXIT(xtc_free(data + 64), aborts_, "is not memory of libxtc's") << fill;
        xtc_free(data);
    }
}

TEST_F(Block, AsanSeesAnOverflowAndAUseAfterFree) {
    if (!XTC_ASAN) {
        GTEST_SKIP() << "needs ASan";
    }
    void *data = xtc_malloc(5);
    EXPECT_DEATH(static_cast<volatile char *>(data)[5] = 1, "heap-buffer-overflow");
    xtc_free(data);
    EXPECT_DEATH(static_cast<volatile char *>(data)[0] = 1, "heap-use-after-free");
}

} // namespace
} // namespace xtc_test
