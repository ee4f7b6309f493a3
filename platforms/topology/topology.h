/* What CPUs and memory nodes the machine has, and how much of them this process may use. */
#ifndef XTC_PLATFORMS_TOPOLOGY_TOPOLOGY_H
#define XTC_PLATFORMS_TOPOLOGY_TOPOLOGY_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

struct xtc__topology {
    int n_cpus_online;
    int n_cpus_perf;
    int n_cpus_effic;
    int numa_nodes;
};

/*
 * Describes the machine, and cannot fail. Here and in xtc__cpus_usable(), `root` is put in front of
 * the paths /sys and /proc: it is "" for this machine, or a test's directory.
 */
void xtc__topology_read(const char *root, struct xtc__topology *out);

/* Returns how many CPUs the affinity mask and the cgroup quota allow, which is at least 1. */
int xtc__cpus_usable(const char *root);

/* The CPU quota of the control group that has stopped this process for longest. */
struct xtc__throttling {
    int64_t quota_millicpus; /* 0 if no group has a quota */
    int64_t throttled_ns;    /* for how long the group has been stopped, since it was made */
};

struct xtc__throttling xtc__throttling_read(const char *root);

XTC_END_DECLS

#endif
