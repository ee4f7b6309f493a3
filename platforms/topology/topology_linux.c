/* The topology on Linux, read from sysfs. */
#include "platforms/topology/topology.h"

#include <sched.h>
#include <string.h>
#include <unistd.h>

#include "platforms/topology/cgroup_linux.h"
#include "platforms/topology/sysfile_linux.h"

enum {
    /* This is twice as many CPUs as Linux can be built for. libc's cpu_set_t holds only 1,024. */
    TOPOLOGY_IDS_MAX = 16384,
    /*
     * Cores of one kind differ a little in capacity, because their top frequencies differ. Those
     * within this percentage of the weakest count as the same kind.
     */
    TOPOLOGY_SAME_KIND_PCT = 120,
    TOPOLOGY_CAPACITY_MAX = 1 << 20,
};

/* A set of CPUs or of nodes. */
struct topology_set {
    uint64_t words[TOPOLOGY_IDS_MAX / 64];
};

static bool topology_has(const struct topology_set *set, int id) {
    return (set->words[id / 64] >> id % 64 & 1) != 0;
}

static int topology_count(const struct topology_set *set) {
    int count = 0;

    for (int word = 0; word < TOPOLOGY_IDS_MAX / 64; word++) {
        count += __builtin_popcountll(set->words[word]);
    }
    return count;
}

/* Parses a list such as "0-3,8,10-11". */
static bool topology_parse_list(struct xtc__sysfile *file, struct topology_set *set) {
    do {
        int64_t first = xtc__sysfile_number(file);
        int64_t last = xtc__sysfile_accept(file, '-') ? xtc__sysfile_number(file) : first;

        if (first < 0 || last < first || last >= TOPOLOGY_IDS_MAX) {
            return false;
        }
        for (int64_t id = first; id <= last; id++) {
            set->words[id / 64] |= UINT64_C(1) << id % 64;
        }
    } while (xtc__sysfile_accept(file, ','));
    return xtc__sysfile_at_line_end(file);
}

/*
 * Reads a list under /sys/devices into `set`, and returns how many ids it has. A missing or
 * malformed list counts as empty.
 */
static int topology_read_list(const char *root, const char *name, struct topology_set *set) {
    struct xtc__sysfile file;

    memset(set, 0, sizeof *set);
    xtc__sysfile_open(&file, "%s/sys/devices/%s", root, name);
    if (!topology_parse_list(&file, set)) {
        memset(set, 0, sizeof *set);
    }
    xtc__sysfile_close(&file);
    return topology_count(set);
}

/*
 * Reads the set of online CPUs, and returns how many there are. If sysfs is missing, the count
 * comes from libc and the set is left empty.
 */
static int topology_online(const char *root, struct topology_set *online) {
    long count = topology_read_list(root, "system/cpu/online", online);

    if (count == 0) {
        count = sysconf(_SC_NPROCESSORS_ONLN);
    }
    return count > 0 ? (int)count : 1;
}

/*
 * Returns the number of efficiency cores of a hybrid Intel CPU, or -1 on any other CPU. Such a CPU
 * has a performance-monitoring unit for each kind of core: cpu_core, cpu_atom and sometimes
 * cpu_lowpower. The efficiency cores are those that are not in cpu_core.
 */
static int topology_intel_efficient(const char *root, const struct topology_set *online) {
    struct topology_set others;

    if (topology_read_list(root, "cpu_atom/cpus", &others) == 0 ||
        topology_read_list(root, "cpu_core/cpus", &others) == 0) {
        return -1;
    }
    for (int word = 0; word < TOPOLOGY_IDS_MAX / 64; word++) {
        others.words[word] = online->words[word] & ~others.words[word];
    }
    return topology_count(&others);
}

/* Returns the kernel's rating of a CPU's relative speed, or 0 if it is unknown. */
static int64_t topology_capacity(const char *root, int cpu) {
    struct xtc__sysfile file;
    int64_t capacity;

    xtc__sysfile_open(&file, "%s/sys/devices/system/cpu/cpu%d/cpu_capacity", root, cpu);
    capacity = xtc__sysfile_sole_number(&file);
    return capacity > 0 && capacity <= TOPOLOGY_CAPACITY_MAX ? capacity : 0;
}

/*
 * Returns the number of efficiency cores on a system that rates each core's capacity, as Arm
 * systems do. If there are two or more kinds of core, the weakest kind are the efficiency cores.
 */
static int topology_capacity_efficient(const char *root, const struct topology_set *online) {
    int64_t lowest = TOPOLOGY_CAPACITY_MAX;
    int64_t highest = 0;
    int64_t weakest_kind_max;
    int count = 0;

    for (int cpu = 0; cpu < TOPOLOGY_IDS_MAX; cpu++) {
        if (topology_has(online, cpu)) {
            int64_t capacity = topology_capacity(root, cpu);

            if (capacity == 0) {
                return 0;
            }
            lowest = capacity < lowest ? capacity : lowest;
            highest = capacity > highest ? capacity : highest;
        }
    }
    weakest_kind_max = lowest * TOPOLOGY_SAME_KIND_PCT / 100;
    if (highest <= weakest_kind_max) {
        return 0;
    }
    for (int cpu = 0; cpu < TOPOLOGY_IDS_MAX; cpu++) {
        if (topology_has(online, cpu) && topology_capacity(root, cpu) <= weakest_kind_max) {
            count++;
        }
    }
    return count;
}

void xtc__topology_read(const char *root, struct xtc__topology *out) {
    struct topology_set set;
    int n_nodes = topology_read_list(root, "system/node/online", &set);
    int n_online = topology_online(root, &set);
    int n_efficient = topology_intel_efficient(root, &set);

    if (n_efficient < 0) {
        n_efficient = topology_capacity_efficient(root, &set);
    }
    out->n_cpus_online = n_online;
    out->n_cpus_effic = n_efficient < n_online ? n_efficient : 0;
    out->n_cpus_perf = n_online - out->n_cpus_effic;
    out->numa_nodes = n_nodes > 0 ? n_nodes : 1;
}

int xtc__cpus_usable(const char *root) {
    struct topology_set set = {{0}};
    int limit = xtc__cgroup_cpu_limit(root);
    int count = 0;

    if (sched_getaffinity(0, sizeof set, (cpu_set_t *)(void *)&set) == 0) {
        count = topology_count(&set);
    }
    if (count == 0) {
        count = topology_online(root, &set);
    }
    return count < limit ? count : limit;
}
