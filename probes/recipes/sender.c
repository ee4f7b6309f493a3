/* A library member with a site and an is-enabled test. */
#include "probes/probes.h"
#include "probes/recipes/fixture.h"

int fixture_send(void) {
    XTC_PROBE(MSG_SEND, 1, 2, 3);
    return XTC_PROBE_ENABLED(MSG_SEND) != 0;
}
