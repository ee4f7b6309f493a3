#include <xtc_runtime.h>

#include "probes/probes.h"

const char *xtc_probes_mode(void) {
    return XTC__PROBE_MODE;
}
