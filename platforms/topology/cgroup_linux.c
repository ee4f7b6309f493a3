/*
 * /proc/self/cgroup gives the process's group as a path within a hierarchy. /proc/self/mountinfo
 * says where that hierarchy is mounted and which of its groups is the mount's root: a container
 * often sees its own group at the mount point, and nothing above it.
 */
#include "platforms/topology/cgroup_linux.h"

#include <limits.h>
#include <string.h>

#include "platforms/topology/sysfile_linux.h"

enum cgroup_version { CGROUP_V1, CGROUP_V2 };

/* Room for a list of controllers or mount options. */
enum { CGROUP_LIST_BYTES = 512 };

struct cgroup_mount {
    char top_group[PATH_MAX];
    char directory[PATH_MAX];
};

static int cgroup_tighter(int a, int b) {
    return a < b ? a : b;
}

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

/*
 * Returns the quota of the group in `directory`, rounded up to whole CPUs, or INT_MAX if it has
 * none. "max" and "-1" mean no quota, and need no special case since they do not parse as numbers.
 */
static int cgroup_quota(const char *root, enum cgroup_version version, const char *directory) {
    struct xtc__sysfile file;
    int64_t quota_us;
    int64_t period_us;
    int64_t n_cpus;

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
    if (quota_us <= 0 || period_us <= 0) {
        return INT_MAX;
    }
    n_cpus = (quota_us - 1) / period_us + 1;
    return n_cpus < INT_MAX ? (int)n_cpus : INT_MAX;
}

/*
 * Returns the lowest quota of `group` and its ancestors, up to the top of the mount. It uses
 * `mount->directory` as scratch space.
 */
static int cgroup_mount_limit(const char *root, enum cgroup_version version,
                              struct cgroup_mount *mount, const char *group) {
    const char *rest = cgroup_below(mount->top_group, group);
    size_t top_length = strlen(mount->directory);
    char *below = mount->directory + top_length;
    int limit = INT_MAX;

    if (rest == NULL || top_length + strlen(rest) >= sizeof mount->directory) {
        return INT_MAX;
    }
    memcpy(below, rest, strlen(rest) + 1);
    for (;;) {
        char *last_slash = strrchr(below, '/');

        limit = cgroup_tighter(limit, cgroup_quota(root, version, mount->directory));
        if (last_slash == NULL) {
            return limit;
        }
        *last_slash = '\0';
    }
}

/*
 * Returns the lowest quota in one version's hierarchy. Every mount of the hierarchy is checked,
 * since one mount may show ancestors that another hides.
 */
static int cgroup_version_limit(const char *root, enum cgroup_version version) {
    struct xtc__sysfile file;
    struct cgroup_mount mount;
    char group[PATH_MAX];
    int limit = INT_MAX;

    if (!cgroup_find_own(root, version, group)) {
        return INT_MAX;
    }
    xtc__sysfile_open(&file, "%s/proc/self/mountinfo", root);
    do {
        if (cgroup_read_mount(&file, version, &mount)) {
            limit = cgroup_tighter(limit, cgroup_mount_limit(root, version, &mount, group));
        }
    } while (xtc__sysfile_next_line(&file));
    xtc__sysfile_close(&file);
    return limit;
}

int xtc__cgroup_cpu_limit(const char *root) {
    int limit = INT_MAX;

    for (enum cgroup_version version = CGROUP_V1; version <= CGROUP_V2; version++) {
        limit = cgroup_tighter(limit, cgroup_version_limit(root, version));
    }
    return limit;
}
