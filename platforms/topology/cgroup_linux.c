/*
 * /proc/self/cgroup gives the process's group as a path within a hierarchy. /proc/self/mountinfo
 * says where that hierarchy is mounted and which of its groups is the mount's root: a container
 * often sees its own group at the mount point, and nothing above it.
 */
#include "platforms/topology/cgroup_linux.h"

#include <limits.h>
#include <string.h>

#include "platforms/topology/sysfile_linux.h"
#include "platforms/topology/topology.h"

enum cgroup_version { CGROUP_V1, CGROUP_V2 };

/* Room for a list of controllers or mount options. */
enum { CGROUP_LIST_BYTES = 512 };

struct cgroup_mount {
    char top_group[PATH_MAX];
    char directory[PATH_MAX];
};

/* What a search through the process's groups has found so far. */
struct cgroup_search {
    const char *root;
    int n_cpus; /* the lowest quota, rounded up; or INT_MAX */
    struct xtc__throttling throttling;
};

/* Whether a comma-separated list contains "cpu" itself, as opposed to "cpuset" or "cpuacct". */
static bool cgroup_lists_cpu(const char *list) {
    for (const char *at = list; (at = strstr(at, "cpu")) != NULL; at++) {
        if ((at == list || at[-1] == ',') && (at[3] == ',' || at[3] == '\0')) {
            return true;
        }
    }
    return false;
}

/*
 * Finds the process's group in /proc/self/cgroup, and returns false if it has none in this version.
 * The lines read "id:controllers:path". Version 2 has id 0 and lists no controllers.
 */
static bool cgroup_find_own(const char *root, enum cgroup_version version, char group[PATH_MAX]) {
    struct xtc__sysfile file;
    bool found;

    xtc__sysfile_open(&file, "%s/proc/self/cgroup", root);
    do {
        char controllers[CGROUP_LIST_BYTES];
        int64_t id = xtc__sysfile_number(&file);
        bool well_formed = xtc__sysfile_accept(&file, ':');

        xtc__sysfile_field(&file, ':', controllers, sizeof controllers);
        xtc__sysfile_field(&file, '\n', group, PATH_MAX);
        found = well_formed && group[0] == '/' &&
                (version == CGROUP_V2 ? id == 0 : cgroup_lists_cpu(controllers));
    } while (!found && xtc__sysfile_next_line(&file));
    xtc__sysfile_close(&file);
    return found;
}

/* mountinfo writes a space, a tab, a newline or a backslash as a backslash and 3 octal digits. */
static void cgroup_unescape(char *path) {
    char *out = path;

    for (const char *at = path; *at != '\0'; at++) {
        if (at[0] == '\\' && strspn(at + 1, "01234567") >= 3) {
            *out++ = (char)((at[1] - '0') << 6 | (at[2] - '0') << 3 | (at[3] - '0'));
            at += 3;
        } else {
            *out++ = *at;
        }
    }
    *out = '\0';
}

/*
 * Parses a line of mountinfo, "id parent device root directory options [tags...] - type source
 * options". Returns whether it is a cgroup mount of this version that can have a CPU quota.
 */
static bool cgroup_read_mount(struct xtc__sysfile *file, enum cgroup_version version,
                              struct cgroup_mount *mount) {
    char field[CGROUP_LIST_BYTES];

    for (int skipped = 0; skipped < 3; skipped++) {
        xtc__sysfile_field(file, ' ', field, sizeof field);
    }
    xtc__sysfile_field(file, ' ', mount->top_group, sizeof mount->top_group);
    xtc__sysfile_field(file, ' ', mount->directory, sizeof mount->directory);
    do {
        xtc__sysfile_field(file, ' ', field, sizeof field);
    } while (strcmp(field, "-") != 0 && !xtc__sysfile_at_line_end(file));
    xtc__sysfile_field(file, ' ', field, sizeof field);
    if (strcmp(field, version == CGROUP_V2 ? "cgroup2" : "cgroup") != 0 ||
        mount->top_group[0] != '/' || mount->directory[0] != '/') {
        return false;
    }
    cgroup_unescape(mount->top_group);
    cgroup_unescape(mount->directory);
    xtc__sysfile_field(file, ' ', field, sizeof field);
    xtc__sysfile_field(file, ' ', field, sizeof field);
    return version == CGROUP_V2 || cgroup_lists_cpu(field);
}

/* Returns the part of the path `group` that is below `top_group`, or NULL if it is not below. */
static const char *cgroup_below(const char *top_group, const char *group) {
    size_t length = strcmp(top_group, "/") == 0 ? 0 : strlen(top_group);
    const char *rest;

    if (strncmp(group, top_group, length) != 0) {
        return NULL;
    }
    rest = group + length;
    if (strcmp(rest, "/..") == 0 || strncmp(rest, "/../", 4) == 0) {
        return NULL; /* outside the process's cgroup namespace */
    }
    return rest[0] == '/' || rest[0] == '\0' ? rest : NULL;
}

/* Version 1 counts the time in nanoseconds, and version 2 in microseconds. */
static int64_t cgroup_throttled_ns(const char *root, const char *directory) {
    struct xtc__sysfile file;
    int64_t ns = 0;

    xtc__sysfile_open(&file, "%s%s/cpu.stat", root, directory);
    do {
        char key[32];

        xtc__sysfile_field(&file, ' ', key, sizeof key);
        if (strcmp(key, "throttled_time") == 0) {
            ns = xtc__sysfile_number(&file);
        } else if (strcmp(key, "throttled_usec") == 0) {
            ns = xtc__sysfile_number(&file) % (INT64_MAX / 1000) * 1000;
        }
    } while (xtc__sysfile_next_line(&file));
    xtc__sysfile_close(&file);
    return ns > 0 ? ns : 0;
}

/*
 * Takes account of the quota of the group in `directory`, if it has one. "max" and "-1" mean no
 * quota, and need no special case since they do not parse as numbers.
 */
static void cgroup_visit(struct cgroup_search *search, enum cgroup_version version,
                         const char *directory) {
    const char *root = search->root;
    struct xtc__sysfile file;
    int64_t quota_us, period_us, n_cpus, throttled_ns;

    if (version == CGROUP_V2) {
        xtc__sysfile_open(&file, "%s%s/cpu.max", root, directory);
        quota_us = xtc__sysfile_number(&file);
        (void)xtc__sysfile_accept(&file, ' ');
    } else {
        xtc__sysfile_open(&file, "%s%s/cpu.cfs_quota_us", root, directory);
        quota_us = xtc__sysfile_sole_number(&file);
        xtc__sysfile_open(&file, "%s%s/cpu.cfs_period_us", root, directory);
    }
    period_us = xtc__sysfile_sole_number(&file);
    if (quota_us <= 0 || period_us <= 0 || (n_cpus = (quota_us - 1) / period_us + 1) >= INT_MAX) {
        return;
    }
    search->n_cpus = n_cpus < search->n_cpus ? (int)n_cpus : search->n_cpus;
    throttled_ns = cgroup_throttled_ns(root, directory);
    if (search->throttling.quota_millicpus == 0 || throttled_ns > search->throttling.throttled_ns) {
        search->throttling = (struct xtc__throttling){
            (int64_t)(1000 * (double)quota_us / (double)period_us), throttled_ns};
    }
}

/*
 * Visits `group` and its ancestors, up to the top of the mount. It uses `mount->directory` as
 * scratch space.
 */
static void cgroup_search_mount(struct cgroup_search *search, enum cgroup_version version,
                                struct cgroup_mount *mount, const char *group) {
    const char *rest = cgroup_below(mount->top_group, group);
    size_t top_length = strlen(mount->directory);
    char *below = mount->directory + top_length;

    if (rest == NULL || top_length + strlen(rest) >= sizeof mount->directory) {
        return;
    }
    memcpy(below, rest, strlen(rest) + 1);
    for (;;) {
        char *last_slash = strrchr(below, '/');

        cgroup_visit(search, version, mount->directory);
        if (last_slash == NULL) {
            return;
        }
        *last_slash = '\0';
    }
}

/*
 * Searches one version's hierarchy. Every mount of it is checked, since one mount may show
 * ancestors that another hides.
 */
static void cgroup_search_version(struct cgroup_search *search, enum cgroup_version version) {
    struct xtc__sysfile file;
    struct cgroup_mount mount;
    char group[PATH_MAX];

    if (!cgroup_find_own(search->root, version, group)) {
        return;
    }
    xtc__sysfile_open(&file, "%s/proc/self/mountinfo", search->root);
    do {
        if (cgroup_read_mount(&file, version, &mount)) {
            cgroup_search_mount(search, version, &mount, group);
        }
    } while (xtc__sysfile_next_line(&file));
    xtc__sysfile_close(&file);
}

static struct cgroup_search cgroup_search_all(const char *root) {
    struct cgroup_search search = {.root = root, .n_cpus = INT_MAX};

    cgroup_search_version(&search, CGROUP_V1);
    cgroup_search_version(&search, CGROUP_V2);
    return search;
}

int xtc__cgroup_cpu_limit(const char *root) {
    return cgroup_search_all(root).n_cpus;
}

struct xtc__throttling xtc__throttling_read(const char *root) {
    return cgroup_search_all(root).throttling;
}
