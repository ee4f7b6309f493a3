// Under -fcf-protection, the switch does not claim shadow-stack support, which it lacks. One object
// without the claim takes it from the whole program.
#include <cstdlib>
#include <sstream>
#include <string>

#include "xtc/testing/testing.h"

namespace xtc_test {
namespace {

TEST(ShadowStack, IsClaimedByTheCompiledCodeButNotByTheSwitch) {
    const char *archive = std::getenv("PROTECTED_ARCHIVE");
    ASSERT_NE(archive, nullptr);
    const CommandResult readelf = RunCommand({"readelf", "--notes", archive});
    if (!readelf.started) {
        GTEST_SKIP() << "readelf is not installed";
    }
    ASSERT_TRUE(Mentions(readelf.output, "context_x86_64"));
    std::string member;
    int claims = 0;
    std::istringstream notes(readelf.output);
    for (std::string line; std::getline(notes, line);) {
        if (line.rfind("File: ", 0) == 0) {
            member = line;
        } else if (Mentions(line, "SHSTK")) {
            EXPECT_FALSE(Mentions(member, "context_x86_64"));
            claims++;
        }
    }
    EXPECT_GT(claims, 0) << "the option did not reach the compiler";
}

} // namespace
} // namespace xtc_test
