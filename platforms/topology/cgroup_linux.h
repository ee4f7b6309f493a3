/* The CPU quota of this process's control groups, versions 1 and 2. */
#ifndef XTC_PLATFORMS_TOPOLOGY_CGROUP_LINUX_H
#define XTC_PLATFORMS_TOPOLOGY_CGROUP_LINUX_H

#include "platforms/compiler.h"

/*
 * Returns the lowest quota of the process's group and its visible ancestors, rounded up to whole
 * CPUs, or INT_MAX if there is none. `root` is put in front of every path that is read.
 */
int xtc__cgroup_cpu_limit(const char *root);

#endif
