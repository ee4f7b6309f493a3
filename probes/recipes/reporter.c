/* A second member, whose site passes a constant string. */
#include "probes/probes.h"
#include "probes/recipes/fixture.h"

void fixture_report(const char *what) {
    XTC_PROBE(SIM_NONDETERMINISM, what);
}
