/* The disk's calls that take a path. If two errors apply, they return the one that Linux does. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "xtc/sim/disk/disk_state.h"

enum { DISK_UMASK = 022, DISK_NAME_MAX = 255 };

#define DISK_CREATION_FAULTS (XTC_SIM_FAULT_DISK_EIO | XTC_SIM_FAULT_DISK_ENOSPC)

/* Where a path leads. */
struct disk_place {
    struct xtc__disk_inode *directory; /* the directory that has the last component */
    const char *name;
    size_t len;
    bool is_name; /* false if the last component is ".", ".." or the root */
    bool ends_in_slash;
    struct xtc__disk_inode *inode; /* NULL if nothing is there */
};

/* ---- Paths as text ---- */

/* Moves `*at` to the next component of a path, and returns its length, or 0 at the end. */
static size_t disk_component(const char **at) {
    *at += strspn(*at, "/");
    return strcspn(*at, "/");
}

/* Returns 1 for ".", 2 for "..", and otherwise 0. */
static size_t disk_count_dots(const char *name, size_t len) {
    return len <= 2 && strspn(name, ".") == len ? len : 0;
}

int xtc__disk_make_plain(struct xtc__sim_disk *disk, const char *path) {
    size_t end = 0;

    if (*path == '\0' || strnlen(path, PATH_MAX) == PATH_MAX) {
        return *path == '\0' ? -ENOENT : -ENAMETOOLONG;
    }
    for (size_t len; (len = disk_component(&path)) != 0; path += len) {
        if (disk_count_dots(path, len) == 0) {
            disk->plain[end] = '/';
            memcpy(disk->plain + end + 1, path, len);
            end += len + 1;
        } else if (len == 2) {
            while (end != 0 && disk->plain[--end] != '/') {
            }
        }
    }
    disk->plain[end] = '\0';
    return 0;
}

bool xtc__disk_path_is_within(const char *inner, const char *outer) {
    size_t len = strlen(outer);

    return strncmp(inner, outer, len) == 0 && (inner[len] == '\0' || inner[len] == '/');
}

/*
 * Returns a negative errno for a path that cannot be simulated, such as /proc, or that has no
 * power. With `with_all_below`, everything under the path must have power too.
 */
static int disk_admit(struct xtc__sim *sim, const char *path, bool with_all_below) {
    struct xtc__sim_disk *disk = xtc__disk_of(sim);
    const char *plain = disk->plain;
    int result = xtc__disk_make_plain(disk, path);

    if (result != 0) {
        return result;
    }
    if (strcmp(plain, "/dev/random") == 0 || strcmp(plain, "/dev/urandom") == 0) {
        xtc__sim_trip(sim, "unseeded randomness");
        return -ENOENT;
    }
    if (xtc__disk_path_is_within(plain, "/proc") || xtc__disk_path_is_within(plain, "/sys")) {
        xtc__sim_trip(sim, "the environment");
        return -ENOENT;
    }
    return xtc__disk_is_down(disk, plain, with_all_below) ? -EIO : 0;
}

/* ---- Walking ---- */

static struct xtc__disk_entry *disk_entry_of(const struct disk_place *place) {
    return xtc__disk_entry_get(place->directory, place->name, place->len);
}

static struct xtc__disk_inode *disk_create(struct xtc__sim *sim, const struct disk_place *place,
                                           unsigned mode) {
    struct xtc__disk_inode *inode =
        xtc__disk_inode_new(sim, place->directory, mode & ~(unsigned)DISK_UMASK);

    xtc__disk_names_change(sim, inode, NULL, disk_entry_of(place));
    return inode;
}

/*
 * Looks up `place->name`. With `implies`, a missing name that has never been a directory is made
 * one, durably, as if it had always been there.
 */
static void disk_step_to(struct xtc__sim *sim, struct disk_place *place, bool implies) {
    struct xtc__disk_inode *directory = place->directory;
    size_t n_dots = disk_count_dots(place->name, place->len);
    const struct xtc__disk_entry *entry;

    place->is_name = place->len != 0 && n_dots == 0;
    if (!place->is_name) {
        place->inode = n_dots == 2 && directory->parent != NULL ? directory->parent : directory;
        return;
    }
    entry = xtc__disk_entry_find(directory, place->name, place->len);
    place->inode = entry != NULL ? entry->inode : NULL;
    if (place->inode == NULL && implies && (entry == NULL || !entry->was_directory)) {
        place->inode = disk_create(sim, place, S_IFDIR | 0777);
        xtc__disk_names_sync_entry(sim->disk, place->inode->entry);
    }
}

/* Follows `path` and fills in `place`. It is not an error if only the last component is missing. */
static int disk_walk(struct xtc__sim *sim, const char *path, bool implies,
                     struct disk_place *place) {
    size_t len = disk_component(&path);

    for (place->directory = sim->disk->root;; place->directory = place->inode) {
        place->name = path;
        place->len = len;
        path += len;
        place->ends_in_slash = *path == '/';
        len = disk_component(&path);
        if (len != 0 && place->len > DISK_NAME_MAX) {
            return -ENAMETOOLONG;
        }
        disk_step_to(sim, place, implies && len != 0);
        if (len == 0) {
            return 0;
        }
        if (place->inode == NULL || !S_ISDIR(place->inode->mode)) {
            return place->inode == NULL ? -ENOENT : -ENOTDIR;
        }
    }
}

static int disk_check_name(const struct disk_place *place) {
    return place->len > DISK_NAME_MAX ? -ENAMETOOLONG : 0;
}

/* Returns 0 if `place` has something that its path can name, or else the negative errno. */
static int disk_check_present(const struct disk_place *place) {
    if (place->inode == NULL) {
        return place->len > DISK_NAME_MAX ? -ENAMETOOLONG : -ENOENT;
    }
    return place->ends_in_slash && !S_ISDIR(place->inode->mode) ? -ENOTDIR : 0;
}

int xtc__disk_look_up(struct xtc__sim *sim, const char *path, struct xtc__disk_inode **out) {
    struct disk_place place;
    int result = disk_walk(sim, path, false, &place);

    result = result != 0 ? result : disk_check_present(&place);
    *out = result == 0 ? place.inode : NULL;
    return result;
}

/* Traces a call on `path`, and returns its `result`. */
static int disk_trace_call(struct xtc__sim *sim, const char *format, const char *path,
                           uint64_t other, int result) {
    xtc__sim_trace(sim, format, xtc__sim_digest(0, path, strlen(path)), other,
                   (uint64_t)(int64_t)result);
    return result;
}

/* ---- Opening ---- */

static int disk_open_existing(struct xtc__sim *sim, struct xtc__disk_inode *inode, int flags) {
    int result;

    if (S_ISDIR(inode->mode)) {
        bool would_change = (flags & (O_ACCMODE | O_TRUNC | O_CREAT)) != 0;

        return would_change ? -EISDIR : (flags & XTC_O_DIRECT) != 0 ? -EINVAL : 0;
    }
    if ((flags & O_DIRECTORY) != 0) {
        return -ENOTDIR;
    }
    if ((flags & O_TRUNC) == 0) {
        return 0;
    }
    if ((result = xtc__disk_fault(sim, XTC_SIM_FAULT_DISK_EIO)) == 0) {
        xtc__disk_contents_resize(sim, &inode->contents, 0);
        xtc__disk_inode_modified(sim, inode);
    }
    return result;
}

static int disk_open_or_create(struct xtc__sim *sim, const char *path, int flags, unsigned mode,
                               struct xtc__disk_inode **out) {
    struct disk_place place;
    int result = disk_walk(sim, path, true, &place);

    if (result != 0 || (place.is_name && place.ends_in_slash)) {
        return result != 0 ? result : -EISDIR;
    }
    if (place.inode != NULL) {
        *out = place.inode;
        return (flags & O_EXCL) != 0 ? -EEXIST : disk_open_existing(sim, place.inode, flags);
    }
    if ((result = disk_check_name(&place)) == 0 &&
        (result = xtc__disk_fault(sim, DISK_CREATION_FAULTS)) == 0) {
        *out = disk_create(sim, &place, S_IFREG | (mode & 07777));
    }
    return result;
}

static int disk_open_inode(struct xtc__sim *sim, const char *path, int flags, unsigned mode,
                           struct xtc__disk_inode **out) {
    int result;

    if ((flags & O_CREAT) != 0 && (flags & O_DIRECTORY) != 0) {
        return -EINVAL;
    }
    if ((flags & XTC_O_TMPFILE) != 0) {
        return -EOPNOTSUPP; /* as on any file system that lacks it */
    }
    if ((result = disk_admit(sim, path, false)) != 0) {
        return result;
    }
    if ((flags & O_CREAT) != 0) {
        return disk_open_or_create(sim, path, flags, mode, out);
    }
    result = xtc__disk_look_up(sim, path, out);
    return result != 0 ? result : disk_open_existing(sim, *out, flags);
}

int xtc__sim_disk_open(struct xtc__sim *sim, const char *path, int flags, unsigned mode) {
    struct xtc__disk_inode *inode = NULL;
    struct xtc__disk_file *file;
    uint64_t serial = 0;
    int number, result;

    flags &= (flags & XTC_O_PATH) != 0 ? XTC_O_PATH | O_DIRECTORY : ~0;
    /* The descriptor is allocated first, so that no file is created if there is none to be had. */
    result = number = xtc__disk_file_new(sim, flags, &file);
    if (number >= 0 && (result = disk_open_inode(sim, path, flags, mode, &inode)) == 0) {
        xtc__disk_file_attach(sim->disk, file, inode);
        serial = file->fd.serial;
    } else if (number >= 0) {
        (void)xtc__sim_fd_close(sim, number);
    }
    (void)disk_trace_call(sim, "disk: open of path %" PRIx64 " as file %" PRIu64 " gives %" PRId64,
                          path, serial, result);
    return result == 0 ? number : result;
}

/* ---- Making, removing and renaming ---- */

static int disk_mkdir(struct xtc__sim *sim, const char *path, unsigned mode) {
    struct disk_place place;
    int result;

    if ((result = disk_admit(sim, path, false)) != 0 ||
        (result = disk_walk(sim, path, true, &place)) != 0 ||
        (result = disk_check_name(&place)) != 0) {
        return result;
    }
    if (place.inode != NULL) {
        return -EEXIST;
    }
    if ((result = xtc__disk_fault(sim, DISK_CREATION_FAULTS)) == 0) {
        (void)disk_create(sim, &place, S_IFDIR | (mode & 01777));
    }
    return result;
}

int xtc__sim_disk_mkdir(struct xtc__sim *sim, const char *path, unsigned mode) {
    return disk_trace_call(sim, "disk: mkdir of path %" PRIx64 ", mode %" PRIo64 ", gives %" PRId64,
                           path, mode, disk_mkdir(sim, path, mode));
}

static int disk_unlink(struct xtc__sim *sim, const char *path, uint64_t *number) {
    struct xtc__disk_inode *inode;
    int result;

    if ((result = disk_admit(sim, path, false)) != 0 ||
        (result = xtc__disk_look_up(sim, path, &inode)) != 0) {
        return result;
    }
    *number = inode->number;
    if (S_ISDIR(inode->mode)) {
        return -EISDIR;
    }
    if ((result = xtc__disk_fault(sim, XTC_SIM_FAULT_DISK_EIO)) == 0) {
        xtc__disk_names_change(sim, inode, inode->entry, NULL);
    }
    return result;
}

int xtc__sim_disk_unlink(struct xtc__sim *sim, const char *path) {
    uint64_t number = 0;
    int result = disk_unlink(sim, path, &number);

    return disk_trace_call(sim,
                           "disk: unlink of path %" PRIx64 ", inode %" PRIu64 ", gives %" PRId64,
                           path, number, result);
}

static int disk_check_rename(const struct disk_place *from, const struct disk_place *to) {
    if (!from->is_name || !to->is_name) {
        return -EBUSY;
    }
    if (from->inode == NULL) {
        return from->len > DISK_NAME_MAX ? -ENAMETOOLONG : -ENOENT;
    }
    if (to->len > DISK_NAME_MAX) {
        return -ENAMETOOLONG;
    }
    if (!S_ISDIR(from->inode->mode) && (from->ends_in_slash || to->ends_in_slash)) {
        return -ENOTDIR;
    }
    if (xtc__disk_is_within(to->directory, from->inode)) {
        return -EINVAL;
    }
    if (to->inode == NULL || to->inode == from->inode) {
        return 0;
    }
    if (xtc__disk_is_within(from->directory, to->inode)) {
        return -ENOTEMPTY;
    }
    if (S_ISDIR(from->inode->mode) != S_ISDIR(to->inode->mode)) {
        return S_ISDIR(to->inode->mode) ? -EISDIR : -ENOTDIR;
    }
    return to->inode->n_children != 0 ? -ENOTEMPTY : 0;
}

static int disk_rename(struct xtc__sim *sim, const char *from_path, const char *to_path) {
    struct disk_place from, to;
    int result;

    if ((result = disk_admit(sim, from_path, true)) != 0 ||
        (result = disk_walk(sim, from_path, false, &from)) != 0 ||
        (result = disk_admit(sim, to_path, true)) != 0 ||
        (result = disk_walk(sim, to_path, false, &to)) != 0 ||
        (result = disk_check_rename(&from, &to)) != 0 || from.inode == to.inode) {
        return result;
    }
    if ((result = xtc__disk_fault(sim, DISK_CREATION_FAULTS)) == 0) {
        xtc__disk_names_change(sim, from.inode, disk_entry_of(&from), disk_entry_of(&to));
    }
    return result;
}

int xtc__sim_disk_rename(struct xtc__sim *sim, const char *from, const char *to) {
    return disk_trace_call(sim, "disk: rename of path %" PRIx64 " to %" PRIx64 " gives %" PRId64,
                           from, xtc__sim_digest(0, to, strlen(to)), disk_rename(sim, from, to));
}
