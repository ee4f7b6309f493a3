/* The CPU quota of this process's control groups, versions 1 and 2. */
#ifndef XTC_PLATFORMS_TOPOLOGY_CGROUP_LINUX_H
#define XTC_PLATFORMS_TOPOLOGY_CGROUP_LINUX_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/*
 * The tightest quota on the process's group and its visible ancestors, rounded up to whole CPUs.
 * INT_MAX if there is none. `root` is as in platforms/topology/topology.h.
 */
int xtc__cgroup_cpu_limit(const char *root);

XTC_END_DECLS

#endif
