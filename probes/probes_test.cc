#include "probes/probes.h"

#include <gtest/gtest.h>

namespace {

#if defined(XTC_PROBES_SDT) || defined(XTC_HAVE_DTRACE)
constexpr bool kHasProbes = true;
#else
constexpr bool kHasProbes = false;
#endif

int evaluations;

size_t CountedSize() {
    evaluations++;
    return 1;
}

const char *CountedString() {
    evaluations++;
    return "site";
}

TEST(Probes, ArgumentsAreEvaluatedOnceWithProbesAndNeverWithout) {
    evaluations = 0;
    XTC_PROBE(ALLOC_FAIL, CountedSize());
    EXPECT_EQ(evaluations, kHasProbes ? 1 : 0);

    evaluations = 0;
    XTC_PROBE(SIM_NONDETERMINISM, CountedString());
    EXPECT_EQ(evaluations, kHasProbes ? 1 : 0);
}

#ifdef XTC_HAVE_DTRACE
TEST(Probes, EnabledFollowsTheProbesOwnSemaphore) {
    EXPECT_FALSE(XTC_PROBE_ENABLED(MSG_SEND));
    xtc_msg__send_semaphore++;
    EXPECT_TRUE(XTC_PROBE_ENABLED(MSG_SEND));
    EXPECT_FALSE(XTC_PROBE_ENABLED(MSG_RECV));
    xtc_msg__send_semaphore--;
}
#else
TEST(Probes, EnabledFollowsTheBackend) {
    EXPECT_EQ(XTC_PROBE_ENABLED(MSG_SEND) != 0, kHasProbes);
}
#endif

} // namespace
