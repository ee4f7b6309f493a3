// What a switch between fibers must preserve. Built with optimisation, so that values stay in
// registers and the compiler reuses whatever it may.
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include <array>
#include <cerrno>
#include <cfenv>
#include <cstdint>
#include <exception>
#include <fstream>
#include <sstream>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

constexpr int kLoops = 3;

// Knows which thread runs each loop of an executor.
class Whereabouts {
  public:
    explicit Whereabouts(const Executor &exec) : exec_(exec) {
        for (int i = 0; i < kLoops; i++) {
            const Body record = [this, i] { threads_.at(i) = ThreadId(); };
            EXPECT_TRUE(EndedCleanly(Join(SpawnMonitored(exec.loop(i), record))));
        }
    }

    bool AreRightFor(xtc_pid_t self) const {
        const int index = xtc_exec_loop_id();
        return xtc_self() == self && xtc_loop_current() == exec_.loop(index) &&
               ThreadId() == threads_.at(index);
    }

  private:
    const Executor &exec_;
    std::array<int64_t, kLoops> threads_{};
};

TEST(Switch, AFiberKnowsItselfAndItsLoopAfterEveryMigration) {
    Executor exec(kLoops);
    const Body body = [&] {
        const Whereabouts whereabouts(exec);
        const xtc_pid_t self = xtc_self();
        for (int hop = 0; hop < 50; hop++) {
            const int64_t origin = ThreadId();
            Migrate();
            ASSERT_NE(ThreadId(), origin);
            ASSERT_TRUE(whereabouts.AreRightFor(self));
        }
    };
    InProcess(exec, body, Options().Migratable());
}

TEST(Switch, ErrnoIsTheNewThreadsAfterAMigration) {
    const Body body = [] {
        errno = 0;
        Migrate();
        const int result = close(-1);
        const int seen = errno;
        EXPECT_EQ(result, -1);
        EXPECT_EQ(seen, EBADF);
    };
    Executor exec(2);
    InProcess(exec, body, Options().Migratable());
}

TEST(Switch, ManyFibersKnowThemselvesAfterEveryKindOfResume) {
    Executor exec(kLoops);
    InProcess(exec, [&] {
        const Whereabouts whereabouts(exec);
        const Body roam = [&] {
            const xtc_pid_t self = xtc_self();
            for (int round = 0; round < Scaled(300); round++) {
                xtc_yield();
                ASSERT_TRUE(whereabouts.AreRightFor(self));
                ASSERT_EQ(Receive(XTC_US), kNoMessage);
                ASSERT_TRUE(whereabouts.AreRightFor(self));
                const Body answer = [self] { Send(self, 1); };
                Spawn(exec.loop(round % kLoops), answer);
                ASSERT_EQ(Receive(), 1);
                ASSERT_TRUE(whereabouts.AreRightFor(self));
            }
        };
        std::array<Child, 16> children;
        for (Child &child : children) {
            child = SpawnMonitored(roam, Options().Migratable());
        }
        for (const Child &child : children) {
            EXPECT_TRUE(EndedCleanly(Join(child)));
        }
    });
}

// Keeps more integers and doubles alive across `pause` than there are callee-saved registers.
[[gnu::noinline]] double Churn(uint64_t seed, void (*pause)()) {
    std::array<uint64_t, 12> integers{};
    std::array<double, 10> reals{};
    integers.fill(seed);
    for (int round = 0; round < 50; round++) {
#pragma GCC unroll 12
        for (size_t i = 0; i < integers.size(); i++) {
            integers[i] = integers[i] * 31 + integers[(i + 1) % integers.size()] + i;
            reals[i % reals.size()] += static_cast<double>(integers[i] % 1021);
        }
        pause();
    }
    double sum = 0;
#pragma GCC unroll 10
    for (const double real : reals) {
        sum += real;
    }
    return sum;
}

TEST(Switch, RegistersSurvive) {
    std::array<double, 4> results{};
    Loop loop;
    for (size_t i = 0; i < results.size(); i++) {
        Async(loop, [&, i] { results.at(i) = Churn(i + 1, xtc_yield); });
    }
    loop.Run();
    for (size_t i = 0; i < results.size(); i++) {
        EXPECT_EQ(results.at(i), Churn(i + 1, [] {}));
    }
}

TEST(Switch, StacksAreAlignedAsTheAbiDemands) {
    int aligned = 0;
    Loop loop;
    for (int i = 0; i < 100; i++) {
        Spawn(loop, [&] {
            alignas(16) char local = 0;
            const volatile auto address = reinterpret_cast<uintptr_t>(&local);
            aligned += address % 16 == 0 ? 1 : 0;
            xtc_yield();
        });
    }
    loop.Run();
    EXPECT_EQ(aligned, 100);
}

// On x86-64, fegetround() reads the x87 unit, while arithmetic on doubles obeys the SSE unit.
[[gnu::noinline]] int RoundingOfArithmetic() {
    const volatile double one = 1.0;
    const volatile double tiny = 1e-30;
    if (one + tiny > one) {
        return FE_UPWARD;
    }
    return one - tiny < one ? FE_DOWNWARD : FE_TONEAREST;
}

void ExpectRounding(int mode) {
    EXPECT_EQ(std::fegetround(), mode);
    EXPECT_EQ(RoundingOfArithmetic(), mode);
}

TEST(Switch, ARoundingModeBelongsToItsFiber) {
    int checked = 0;
    const Body expect_default = [&] {
        ExpectRounding(FE_TONEAREST);
        checked++;
    };
    Loop loop;
    for (const int mode : {FE_UPWARD, FE_DOWNWARD, FE_TONEAREST}) {
        Spawn(loop, [&, mode] {
            ExpectRounding(FE_TONEAREST);
            ASSERT_EQ(std::fesetround(mode), 0);
            Spawn(expect_default);
            SetTimer(loop, 0, expect_default);
            for (const int64_t ns : {int64_t{0}, XTC_MS, int64_t{0}}) {
                EXPECT_OK(xtc_proc_sleep(ns));
                ExpectRounding(mode);
            }
            Spawn(expect_default);
        });
    }
    loop.Run();
    expect_default();
    EXPECT_EQ(checked, 10);
}

TEST(Switch, ANewFiberDoesNotInheritItsThreadsRoundingMode) {
    ASSERT_EQ(std::fesetround(FE_UPWARD), 0);
    InProcess([] { ExpectRounding(FE_TONEAREST); });
    ExpectRounding(FE_UPWARD);
    ASSERT_EQ(std::fesetround(FE_TONEAREST), 0);
}

struct Thrown {
    int number;
};

// Pauses inside a handler, and returns the number that a rethrow then carries.
int PauseInCatch(int number, void (*pause)()) {
    try {
        try {
            throw Thrown{number};
        } catch (const Thrown &) {
            pause();
            throw;
        }
    } catch (const Thrown &thrown) {
        return thrown.number;
    }
}

TEST(Switch, EachFiberKeepsTheExceptionThatItHandles) {
    std::array<int, 3> caught{};
    Loop loop;
    for (int i = 0; i < 3; i++) {
        Spawn(loop, [&, i] {
            EXPECT_FALSE(std::current_exception());
            caught.at(i) = PauseInCatch(i + 1, xtc_yield);
            EXPECT_FALSE(std::current_exception());
        });
    }
    loop.Run();
    EXPECT_EQ(caught, (std::array<int, 3>{1, 2, 3}));
}

TEST(Switch, AHandledExceptionFollowsItsFiberToAnotherThread) {
    const Body body = [] {
        for (int number = 0; number < 4; number++) {
            EXPECT_EQ(PauseInCatch(number, Migrate), number);
        }
    };
    Executor exec(2);
    InProcess(exec, body, Options().Migratable());
    EXPECT_FALSE(std::current_exception());
}

TEST(Switch, AFiberThatWaitsWhileUnwindingIsAloneInDoingSo) {
    struct WaitsInDestructor {
        ~WaitsInDestructor() {
            const Child other = SpawnMonitored([] { EXPECT_EQ(std::uncaught_exceptions(), 0); });
            EXPECT_TRUE(EndedCleanly(Join(other)));
            EXPECT_EQ(std::uncaught_exceptions(), 1);
        }
    };
    const Body throw_past_it = [] {
        const WaitsInDestructor waits;
        throw Thrown{1};
    };
    InProcess([&] { EXPECT_THROW(throw_past_it(), Thrown); });
}

TEST(Switch, AnUnwinderStopsAtTheBaseOfAFiber) {
    InProcess([] {
        constexpr int kTooDeep = 64;
        int frames = 0;
        const auto count = [](_Unwind_Context *, void *counter) {
            return ++*static_cast<int *>(counter) < kTooDeep ? _URC_NO_REASON : _URC_NORMAL_STOP;
        };
        EXPECT_EQ(_Unwind_Backtrace(count, &frames), _URC_END_OF_STACK);
        EXPECT_GT(frames, 2);
    });
}

// The permissions of the mapping that holds `address`, as in "rw-p".
std::string PermissionsAt(const void *address) {
    const auto wanted = reinterpret_cast<uintptr_t>(address);
    std::ifstream maps("/proc/self/maps");
    for (std::string line; std::getline(maps, line);) {
        uintptr_t start = 0;
        uintptr_t end = 0;
        char dash = 0;
        std::string permissions;
        std::istringstream(line) >> std::hex >> start >> dash >> end >> permissions;
        if (start <= wanted && wanted < end) {
            return permissions;
        }
    }
    return "";
}

TEST(Switch, NoStackIsExecutable) {
    ElfW(Word) flags = PF_X;
    const auto read_program = [](dl_phdr_info *info, size_t, void *out) {
        for (int i = 0; i < info->dlpi_phnum; i++) {
            if (info->dlpi_phdr[i].p_type == PT_GNU_STACK) {
                *static_cast<ElfW(Word) *>(out) = info->dlpi_phdr[i].p_flags;
            }
        }
        return 1;
    };
    dl_iterate_phdr(read_program, &flags);
    EXPECT_EQ(flags & PF_X, 0U);
    InProcess([] { EXPECT_EQ(PermissionsAt(__builtin_frame_address(0)), "rw-p"); });
}

} // namespace
} // namespace xtc_test
