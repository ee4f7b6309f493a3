#include "platforms/os/pages.h"

#include <cstring>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

#include "platforms/cpu/sanitizer.h"

namespace {

int CountMappings() {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
        count++;
    }
    return count;
}

TEST(Pages, AnAlignedMappingIsAlignedZeroedAndWhole) {
    for (size_t bytes = xtc__page_size(); bytes <= size_t{64} << 20; bytes *= 2) {
        void *spoiler = xtc__pages_map(xtc__page_size());
        auto *start = static_cast<char *>(xtc__pages_map_aligned(bytes));
        ASSERT_NE(start, nullptr);
        EXPECT_EQ(reinterpret_cast<uintptr_t>(start) % bytes, 0U);
        EXPECT_EQ(start[0]++, 0);
        EXPECT_EQ(start[bytes - 1]++, 0);
        xtc__pages_unmap(start, bytes);
        xtc__pages_unmap(spoiler, xtc__page_size());
    }
}

TEST(Pages, AlignedMappingsMerge) {
    constexpr size_t kBytes = 64 << 10;
    std::vector<void *> starts(4000);
    const int before = CountMappings();
    for (void *&start : starts) {
        start = xtc__pages_map_aligned(kBytes);
        ASSERT_NE(start, nullptr);
    }
    EXPECT_LT(CountMappings() - before, 200);
    for (void *start : starts) {
        xtc__pages_unmap(start, kBytes);
    }
}

TEST(Pages, ARefusalSetsErrno) {
    errno = 0;
    EXPECT_EQ(xtc__pages_map_aligned(size_t{1} << 60), nullptr);
    EXPECT_EQ(errno, ENOMEM);
}

TEST(Pages, DiscardingTogetherSparesWhatLiesBetween) {
    const size_t page = xtc__page_size();
    auto *pages = static_cast<char *>(xtc__pages_map(4 * page));
    ASSERT_NE(pages, nullptr);
    memset(pages, 1, 4 * page);
    const iovec ranges[] = {{pages, page}, {pages + 2 * page, page}};
    const bool can = xtc__pages_discard_together(ranges, 2);
    const std::string firsts = {pages[0], pages[page], pages[2 * page], pages[3 * page]};
    xtc__pages_unmap(pages, 4 * page);
    if (!can) {
        GTEST_SKIP() << "it takes Linux 6.15";
    }
    EXPECT_EQ(firsts, std::string("\0\1\0\1", 4));
}

TEST(Pages, GuardRegionsInLockedMemoryCostNoMapping) {
    constexpr size_t kCount = 8;
    const size_t stride = 2 * xtc__page_size();
    auto *start = static_cast<char *>(xtc__pages_map(kCount * stride));
    if (XTC_SANITIZED || !xtc__guard_regions_work() || mlock(start, kCount * stride) != 0) {
        GTEST_SKIP() << "this needs guard regions, the right to lock memory, and no sanitizer";
    }
    const int before = CountMappings();
    for (char *guard = start; guard < start + kCount * stride; guard += stride) {
        ASSERT_EQ(xtc__guard_region_install(guard, stride / 2, stride), 0);
        EXPECT_TRUE(access(guard, F_OK) != 0 && errno == EFAULT);
        EXPECT_TRUE(msync(guard + stride / 2, 1, MS_INVALIDATE) != 0 && errno == EBUSY);
    }
    EXPECT_LE(CountMappings(), before + 1);
    xtc__pages_unmap(start, kCount * stride);
}

} // namespace
