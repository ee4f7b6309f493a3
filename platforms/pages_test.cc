#include "platforms/pages.h"

#include <cstring>
#include <gtest/gtest.h>

#include <cerrno>
#include <fstream>
#include <string>
#include <vector>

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

} // namespace
