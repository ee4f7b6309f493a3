/*
 * The topology on systems other than Linux. It assumes one memory node, and CPUs that are all alike
 * and all usable.
 */
#include "platforms/topology/topology.h"

#include <unistd.h>

int xtc__cpus_usable(const char *root) {
    long online = sysconf(_SC_NPROCESSORS_ONLN);

    (void)root;
    return online > 1 ? (int)online : 1;
}

void xtc__topology_read(const char *root, struct xtc__topology *out) {
    int count = xtc__cpus_usable(root);

    *out = (struct xtc__topology){.n_cpus_online = count, .n_cpus_perf = count, .numa_nodes = 1};
}

struct xtc__throttling xtc__throttling_read(const char *root) {
    (void)root;
    return (struct xtc__throttling){0};
}
