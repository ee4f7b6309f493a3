// Stack overflows, other faults, and the handler that was there before.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <regex>
#include <stdexcept>
#include <string>
#include <string_view>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

using testing::ExitedWithCode;
using testing::KilledBySignal;

constexpr int kHandled = 42;
constexpr int kNeighbourDamaged = 43;
constexpr const char *kOverflowLine =
    "stack overflow[^\n]*deep-diver|deep-diver[^\n]*stack overflow";

void Say(std::string_view text) {
    if (write(STDERR_FILENO, text.data(), text.size()) < 0) {
        std::abort();
    }
}

// Called in the dying child, where it also displaces a sanitizer's handler.
void SetEarlierHandler(void (*handler)(int)) {
    const rlimit no_core{};
    setrlimit(RLIMIT_CORE, &no_core);
    struct sigaction action {};
    action.sa_handler = handler;
    action.sa_flags = SA_ONSTACK;
    sigaction(SIGSEGV, &action, nullptr);
}

void ExitAsHandled(int /*signal*/) {
    _exit(kHandled);
}

// NOLINTNEXTLINE(misc-no-recursion): the overflow is the point.
[[gnu::noinline]] int Recurse(int depth) {
    std::array<volatile int, 32> frame{};
    frame[0] = depth;
    return frame[0] < 0 ? 0 : Recurse(depth + 1) + frame[1];
}

// Its frames are so small that the first call to reach the guard is one of the switch.
// NOLINTNEXTLINE(misc-no-recursion): the overflow is the point.
[[gnu::noinline]] int RecurseAndYield(int depth) {
    volatile int kept = depth;
    xtc_yield();
    return kept < 0 ? 0 : RecurseAndYield(depth + 1) + kept;
}

void OverflowInASwitch() {
    Spawn([] {
        for (;;) {
            xtc_yield();
        }
    });
    RecurseAndYield(0);
}

void RecurseForever() {
    Recurse(0);
}

// Writes only at the far end of a frame larger than the whole stack and its guard.
[[gnu::noinline]] void EnterHugeFrame() {
    std::array<char, size_t{360} << 10> frame;
    // Through a pointer that the compiler cannot follow, or it keeps only the byte that is used.
    volatile char *volatile far_end = frame.data();
    *far_end = 1;
}

// Writes where a frame of almost 64 KiB would, if it began at the stack's end and was not probed.
void WriteFarPastTheEnd() {
    const auto page = static_cast<uintptr_t>(getpagesize());
    const uintptr_t top =
        (reinterpret_cast<uintptr_t>(__builtin_frame_address(0)) | (page - 1)) + 1;
    *reinterpret_cast<volatile char *>(top - xtc_stack_size() - (size_t{56} << 10)) = 1;
}

void Dive(const Body &overflow, void (*earlier_handler)(int) = SIG_DFL) {
    SetEarlierHandler(earlier_handler);
    InProcess(overflow, Options().Name("deep-diver"));
}

void *ForbiddenPage() {
    return mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
}

void Fault() {
    *static_cast<volatile char *>(ForbiddenPage()) = 1;
}

constexpr size_t kCanarySize = size_t{48} << 10;
constexpr char kCanaryByte = 0x5a;
std::array<char *, 8> canaries;

void HoldCanary(size_t index) {
    canaries.at(index) = static_cast<char *>(__builtin_alloca(kCanarySize));
    std::fill_n(canaries.at(index), kCanarySize, kCanaryByte);
    Idle();
}

void ExitWithStateOfCanaries(int /*signal*/) {
    for (const char *canary : canaries) {
        if (std::count(canary, canary + kCanarySize, kCanaryByte) != kCanarySize) {
            _exit(kNeighbourDamaged);
        }
    }
    _exit(kHandled);
}

void DiveAmongNeighbours(const Body &overflow) {
    SetEarlierHandler(ExitWithStateOfCanaries);
    Loop loop;
    const Body diver = [&] {
        Settle();
        overflow();
    };
    for (size_t i = 0; i < canaries.size(); i++) {
        Spawn(loop, [i] { HoldCanary(i); });
        if (i == canaries.size() / 2) {
            Spawn(loop, diver, Options().Name("deep-diver"));
        }
    }
    loop.RunReady();
}

enum class Guards { kDefault, kFixed, kMovable };

// Only the children make loops.
class OverflowDeathTest : public testing::TestWithParam<Guards> {
  protected:
    static void ChooseGuards() {
        constexpr size_t kMappingsOfThreeGuards = 12; // too few for any to be fixed
        if (GetParam() != Guards::kDefault) {
            xtc__guards_force_mprotect(GetParam() == Guards::kMovable ? kMappingsOfThreeGuards : 0);
        }
    }
};

TEST_P(OverflowDeathTest, EndlessRecursionNamesTheProcessAndCrashes) {
    EXPECT_EXIT((ChooseGuards(), Dive(RecurseForever)), KilledBySignal(SIGSEGV), kOverflowLine);
}

TEST_P(OverflowDeathTest, OneInTheMiddleOfASwitchNamesTheProcessToo) {
    if (kSanitized) {
        GTEST_SKIP() << "the overflow would come inside the sanitizer, which then hangs";
    }
    EXPECT_EXIT((ChooseGuards(), Dive(OverflowInASwitch)), KilledBySignal(SIGSEGV), kOverflowLine);
}

TEST_P(OverflowDeathTest, AHugeFrameDoesNotJumpTheGuard) {
#if defined(__clang__) && defined(__aarch64__) && __clang_major__ < 18
    GTEST_SKIP() << "this compiler has no stack clash protection";
#endif
    EXPECT_EXIT((ChooseGuards(), Dive(EnterHugeFrame)), KilledBySignal(SIGSEGV), kOverflowLine);
    EXPECT_EXIT((ChooseGuards(), DiveAmongNeighbours(EnterHugeFrame)), ExitedWithCode(kHandled),
                kOverflowLine);
}

TEST_P(OverflowDeathTest, AFrameThatIsNotProbedLandsInTheGuard) {
    EXPECT_EXIT((ChooseGuards(), DiveAmongNeighbours(WriteFarPastTheEnd)), ExitedWithCode(kHandled),
                kOverflowLine);
}

TEST_P(OverflowDeathTest, NeighboursAreIntactWhenTheEarlierHandlerRuns) {
    EXPECT_EXIT((ChooseGuards(), DiveAmongNeighbours(RecurseForever)), ExitedWithCode(kHandled),
                kOverflowLine);
}

TEST_P(OverflowDeathTest, IsReportedOnAnExecutorsOtherThreads) {
    const Body dive = [] {
        ChooseGuards();
        SetEarlierHandler(SIG_DFL);
        Executor exec(2);
        Spawn(exec.loop(1), RecurseForever, Options().Name("deep-diver"));
        exec.Run();
    };
    EXPECT_EXIT(dive(), KilledBySignal(SIGSEGV), kOverflowLine);
}

std::string NameOf(const testing::TestParamInfo<Guards> &guards) {
    return std::array{"Default", "Fixed", "Movable"}.at(guards.index);
}

INSTANTIATE_TEST_SUITE_P(Guards, OverflowDeathTest,
                         testing::Values(Guards::kDefault, Guards::kFixed, Guards::kMovable),
                         NameOf);

TEST(Overflow, TheSignalStackHasAGuardToo) {
    EXPECT_TRUE(PassesInChild([] {
        const Thread with_no_signal_stack([] {
            const stack_t none = {nullptr, SS_DISABLE, 0};
            ASSERT_EQ(sigaltstack(&none, nullptr), 0);
            InProcess([] {
                stack_t stack{};
                ASSERT_EQ(sigaltstack(nullptr, &stack), 0);
                for (const int below : {1, 64 << 10}) {
                    char *address = static_cast<char *>(stack.ss_sp) - below;
                    // Mapped, so that nothing else can come there, and yet not readable.
                    EXPECT_EQ(
                        madvise(address - reinterpret_cast<uintptr_t>(address) % getpagesize(), 1,
                                MADV_NORMAL),
                        0);
                    EXPECT_EQ(syscall(SYS_faccessat, AT_FDCWD, address, F_OK), -1);
                    EXPECT_EQ(errno, EFAULT);
                }
            });
        });
    }));
}

TEST(Overflow, TheDefaultStackHoldsARegexMatchOfAHundredCharacters) {
    if (kSanitized) {
        GTEST_SKIP() << "a sanitizer's frames are several times as large";
    }
    InProcess([] { EXPECT_TRUE(std::regex_match(std::string(100, 'a'), std::regex("(a|b)*"))); });
}

TEST(FaultDeathTest, AnOverflowInAPlainFiberIsReported) {
    const Body dive = [] {
        SetEarlierHandler(SIG_DFL);
        Loop loop;
        Async(loop, RecurseForever);
        loop.Run();
    };
    EXPECT_EXIT(dive(), KilledBySignal(SIGSEGV), "stack overflow");
}

TEST(FaultDeathTest, AnOverflowAfterHibernationGivesTheCurrentName) {
    const Body dive = [] {
        SetEarlierHandler(SIG_DFL);
        InProcess([] {
            EXPECT_OK(xtc_proc_set_name("deep-diver"));
            Send(xtc_self(), 1);
            xtc_proc_hibernate(Call, Keep(RecurseForever));
        });
    };
    EXPECT_EXIT(dive(), KilledBySignal(SIGSEGV), kOverflowLine);
}

TEST(FaultDeathTest, AnyOtherFaultIsPassedOnInSilence) {
    const char *silence = "^(qemu: [^\n]*\n)?$"; // the emulator announces a crash
    EXPECT_EXIT(Dive(Fault), KilledBySignal(SIGSEGV), silence);
    EXPECT_EXIT(Dive(Fault, ExitAsHandled), ExitedWithCode(kHandled), "^$");
    EXPECT_EXIT(Dive([] { (void)raise(SIGSEGV); }), KilledBySignal(SIGSEGV), silence);
    const Body fault_off_the_loop = [] {
        SetEarlierHandler(ExitAsHandled);
        const Loop loop;
        Fault();
    };
    EXPECT_EXIT(fault_off_the_loop(), ExitedWithCode(kHandled), "^$");
}

TEST(FaultDeathTest, TheEarlierHandlerMayRepairFaultAfterFault) {
    const Body repair = [] {
        struct sigaction action {};
        action.sa_flags = SA_SIGINFO;
        action.sa_sigaction = [](int, siginfo_t *info, void *) {
            Say("repaired ");
            mprotect(info->si_addr, 1, PROT_READ | PROT_WRITE);
        };
        sigaction(SIGSEGV, &action, nullptr);
        InProcess([] {
            Fault();
            Fault();
        });
        _exit(0);
    };
    EXPECT_EXIT(repair(), ExitedWithCode(0), "^repaired repaired $");
}

TEST(FaultDeathTest, TheHandlerIsTakenOnlyWhileALoopExists) {
    EXPECT_TRUE(PassesInChild([] {
        const auto is_the_programs = [] {
            struct sigaction action {};
            sigaction(SIGSEGV, nullptr, &action);
            return action.sa_handler == ExitAsHandled;
        };
        SetEarlierHandler(ExitAsHandled);
        Loop loop;
        Executor exec(2);
        loop.Finish();
        EXPECT_FALSE(is_the_programs());
        exec.Finish();
        EXPECT_TRUE(is_the_programs());
    }));
}

TEST(FaultDeathTest, AnExceptionThatLeavesAProcessEndsTheProgram) {
    const Body escape = [] {
        try {
            Dive([] { throw std::runtime_error("escaped"); });
        } catch (...) {
            _exit(0);
        }
    };
    EXPECT_EXIT(escape(), KilledBySignal(SIGABRT), "escaped");
}

} // namespace
} // namespace xtc_test
