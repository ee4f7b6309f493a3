// Under the fastest tick, fibers that hold patterns in registers run beside malloc and printf.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "xtc/testing/testing.h"

#if defined(__aarch64__)
#include <sys/auxv.h>
#endif

namespace xtc_test {
namespace {

constexpr size_t kMaxBytes = size_t{32} * 256;

// Loads every vector register from `in`, spins, and stores them to `out`. Returns their size.
size_t HoldInRegisters(const uint8_t *in, uint8_t *out, uint64_t spins);

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define ALL LOW ",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define HOLD(numbers, load, spin, store)                                                           \
    __asm__ volatile(".irp n," numbers "\n" load "\n.endr\n1: " spin "\n.irp n," numbers           \
                     "\n" store "\n.endr"                                                          \
                     : "+&r"(spins)                                                                \
                     : "r"(in), "r"(out)                                                           \
                     : "memory", "cc", CLOBBERS)

#if defined(__x86_64__)
#define CLOBBERS                                                                                   \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10",       \
        "xmm11", "xmm12", "xmm13", "xmm14", "xmm15"
#define SPIN "dec %0\njnz 1b"

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
__attribute__((noinline)) size_t HoldInRegisters(const uint8_t *in, uint8_t *out, uint64_t spins) {
    if (__builtin_cpu_supports("avx512f")) {
        HOLD(ALL, "vmovups \\n*64(%1), %%zmm\\n", SPIN, "vmovups %%zmm\\n, \\n*64(%2)");
        return size_t{32} * 64;
    }
    if (__builtin_cpu_supports("avx")) {
        HOLD(LOW, "vmovups \\n*32(%1), %%ymm\\n", SPIN, "vmovups %%ymm\\n, \\n*32(%2)");
        return size_t{16} * 32;
    }
    HOLD(LOW, "movups \\n*16(%1), %%xmm\\n", SPIN, "movups %%xmm\\n, \\n*16(%2)");
    return size_t{16} * 16;
}
#else
#define CLOBBERS                                                                                   \
    "v0", "v1", "v2", "v3", "v4", "v5", "v6", "v7", "v8", "v9", "v10", "v11", "v12", "v13", "v14", \
        "v15", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", \
        "v28", "v29", "v30", "v31"
#define SPIN "subs %0, %0, 1\nb.ne 1b"
#define SVE ".arch_extension sve\n"

// NOLINTNEXTLINE(readability-non-const-parameter): the assembly writes it
__attribute__((noinline)) size_t HoldInRegisters(const uint8_t *in, uint8_t *out, uint64_t spins) {
    if ((getauxval(AT_HWCAP) & HWCAP_SVE) != 0) {
        size_t bytes = 0;
        __asm__(SVE "rdvl %0, 1" : "=r"(bytes));
        HOLD(ALL, SVE "ldr z\\n, [%1, \\n, mul vl]", SPIN, "str z\\n, [%2, \\n, mul vl]");
        return 32 * bytes;
    }
    HOLD(ALL, "ldr q\\n, [%1, \\n*16]", SPIN, "str q\\n, [%2, \\n*16]");
    return size_t{32} * 16;
}
#endif

// Holds patterns until enough of them have been held across a switch.
void HoldPatterns(uint64_t seed) {
    constexpr int kRoundsWithSwitch = 100;
    Random random(seed);
    uint8_t in[kMaxBytes];
    uint8_t out[kMaxBytes];
    int n_switched = 0;

    for (const Stopwatch watch; n_switched < kRoundsWithSwitch && watch.ElapsedNs() < kPatience;) {
        for (uint8_t &byte : in) {
            byte = static_cast<uint8_t>(random.Below(256));
        }
        const int64_t thread = ThreadId();
        const uint64_t switches = xtc_preempt_switches();
        xtc_preempt_region_enter();
        const size_t bytes = HoldInRegisters(in, out, 500000);
        xtc_preempt_region_leave();
        ASSERT_EQ(std::memcmp(in, out, bytes), 0);
        ASSERT_EQ(ThreadId(), thread);
        n_switched += xtc_preempt_switches() != switches ? 1 : 0;
        xtc_yield();
    }
    EXPECT_EQ(n_switched, kRoundsWithSwitch);
}

void AllocateAndPrint(FILE *file, int round) {
    const size_t bytes = 32 + static_cast<size_t>(round) * 97 % 5000;
    char *text = static_cast<char *>(std::malloc(bytes));

    if (text == nullptr) {
        FAIL() << "malloc failed";
    }
    std::memset(text, round, bytes);
    const int length = std::snprintf(text, bytes, "%.1f", round + 0.5);
    EXPECT_EQ(std::fprintf(file, "%s\n", text), length + 1);
    EXPECT_EQ(std::strtod(text, nullptr), round + 0.5);
    std::free(text);
}

TEST(PreemptRegisters, PatternsSurviveTheFastestTickBesideMallocAndPrintf) {
    if (xtc_preempt_can_switch() == 0) {
        GTEST_SKIP() << "this build cannot switch in a signal handler";
    }
    constexpr int kHolders = 6;
    std::atomic<int> n_holding{kHolders};
    FILE *file = std::fopen("/dev/null", "w");
    ASSERT_NE(file, nullptr);
    Executor exec(2);

    xtc_preempt_set_involuntary(1);
    EXPECT_OK(xtc_exec_set_preempt(exec, XTC_PREEMPT_INTERVAL_MIN));
    for (int i = 0; i < kHolders; i++) {
        const Options options = Options().Migratable(i >= 2);
        const Body holder = [&, i] {
            HoldPatterns(static_cast<uint64_t>(i) + 1);
            n_holding--;
        };
        const Body printer = [&] {
            for (int round = 0; n_holding > 0; round++) {
                AllocateAndPrint(file, round);
                EXPECT_GE(xtc_yield_if_due(), 0);
            }
        };
        Spawn(exec.loop(i % 2), holder, options);
        Spawn(exec.loop(i % 2), printer, options);
    }
    exec.Run();
    xtc_preempt_set_involuntary(0);
    EXPECT_EQ(n_holding, 0);
    EXPECT_EQ(std::fclose(file), 0);
}

} // namespace
} // namespace xtc_test
