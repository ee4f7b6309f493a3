// ASan, TSan and valgrind are silent on a correct program, and still see faults inside fibers.
#include <cstdlib>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

std::string Fixture() {
    const char *path = std::getenv("CHECKERS_FIXTURE");
    return path != nullptr ? path : "";
}

void ExpectFinding(const CommandResult &result, const char *kind) {
    ASSERT_TRUE(result.started);
    EXPECT_NE(result.exit_code, 0);
    EXPECT_TRUE(Mentions(result.output, kind));
}

TEST(Checkers, TheCorrectProgramDrawsNoComment) {
    const CommandResult result = RunCommand({Fixture()});
    EXPECT_EQ(result.exit_code, 0);
    EXPECT_EQ(result.output, "finished\n");
}

TEST(Checkers, AsanFindsOverflowsInAFiber) {
    if (!kAsan) {
        GTEST_SKIP() << "needs --config=asan";
    }
    ExpectFinding(RunCommand({Fixture(), "heap-overflow"}), "heap-buffer-overflow");
    ExpectFinding(RunCommand({Fixture(), "stack-overrun"}), "stack-buffer-overflow");
}

TEST(Checkers, TsanFindsARaceBetweenFibers) {
    if (!kTsan) {
        GTEST_SKIP() << "needs --config=tsan";
    }
    ExpectFinding(RunCommand({Fixture(), "race"}), "data race");
}

class Valgrind : public testing::Test {
  protected:
    void SetUp() override {
        if (kSanitized) {
            GTEST_SKIP() << "valgrind cannot run a sanitized program";
        }
        if (RunCommand({"valgrind", "--version"}).exit_code != 0) {
            GTEST_SKIP() << "valgrind is not installed";
        }
    }

    static CommandResult RunChecked(const char *fault) {
        return RunCommand({"valgrind", "--error-exitcode=99", "--leak-check=full",
                           "--fair-sched=try", "--vgdb=no", Fixture(), fault});
    }
};

TEST_F(Valgrind, IsSilentOnTheCorrectProgram) {
    const CommandResult result = RunChecked("none");
    EXPECT_EQ(result.exit_code, 0) << result.output;
    EXPECT_TRUE(Mentions(result.output, "finished\n"));
    EXPECT_FALSE(Mentions(result.output, "switching stacks")) << result.output;
}

TEST_F(Valgrind, FindsAnOverflowInAFiber) {
    const CommandResult result = RunChecked("heap-overflow");
    ExpectFinding(result, "Invalid write of size 1");
    EXPECT_TRUE(Mentions(result.output, "planted_heap_overflow"));
    EXPECT_TRUE(Mentions(result.output, "1 errors from 1 contexts"));
}

} // namespace
} // namespace xtc_test
