// With another seam, the shipped scheduler runs on virtual time and never blocks.
#include "xtc/base/seam.h"

#include <gtest/gtest.h>
#include <xtc_async.h>
#include <xtc_proc.h>

#include <vector>

#include "xtc/sched/loop.h"

namespace {

constexpr int64_t kHour = 3600 * XTC_SEC;

int64_t virtual_now_ns;
int n_blocks;

xtc__seam VirtualTime() {
    xtc__seam seam = xtc__real_seam;
    seam.clock_mono = [] { return virtual_now_ns; };
    seam.futex_wait = [](uint32_t *, uint32_t, int64_t deadline_ns) {
        virtual_now_ns = deadline_ns;
        n_blocks++;
    };
    seam.relax = [](unsigned) { virtual_now_ns += XTC_US; };
    return seam;
}

TEST(Seam, HoursOfSleepEndOnTheNanosecondWithOneBlockEach) {
    static std::vector<int64_t> woke_at;
    const xtc__seam seam = VirtualTime();
    xtc_loop_t *loop = nullptr;
    ASSERT_EQ(xtc_loop_init(&loop), XTC_OK);
    loop->seam = &seam;
    auto sleeper = [](void *) -> intptr_t {
        for (int i = 0; i < 2; i++) {
            xtc_proc_sleep(kHour);
            woke_at.push_back(xtc_clock_mono());
        }
        return 0;
    };
    auto note = [](void *) { woke_at.push_back(xtc_clock_mono()); };
    ASSERT_EQ(xtc_async(loop, sleeper, nullptr, nullptr), XTC_OK);
    ASSERT_EQ(xtc_timer_set(loop, kHour + 7, note, nullptr, nullptr), XTC_OK);
    ASSERT_EQ(xtc_timer_set(loop, kHour / 2, note, nullptr, nullptr), XTC_OK);
    ASSERT_EQ(xtc_loop_run(loop), XTC_OK);

    EXPECT_EQ(woke_at, (std::vector<int64_t>{kHour / 2, kHour, kHour + 7, 2 * kHour}));
    EXPECT_EQ(n_blocks, 4);
    loop->seam = &xtc__real_seam;
    EXPECT_EQ(xtc_loop_fini(loop), XTC_OK);
}

} // namespace
