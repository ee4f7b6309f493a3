/*
 * The records of the simulated disk, and the functions that its source files share.
 *
 * A *change* is a creation, rename or removal that has not been synced, so a crash may undo it. An
 * *outage* is a path that has crashed and has not been restarted. A *plain* path is absolute, and
 * has no ".", ".." or extra slashes.
 */
#ifndef XTC_SIM_DISK_STATE_H
#define XTC_SIM_DISK_STATE_H

#include <inttypes.h>
#include <limits.h>

#include "xtc/sim/disk.h"
#include "xtc/sim/disk/disk_contents.h"

/*
 * A file or a directory. A file is freed once it has no name, is not open, and no crash could bring
 * it back. Directories are freed only with the disk, so `parent` is always valid.
 */
struct xtc__disk_inode {
    struct xtc__list link; /* in the disk's `inodes` */
    /* Linked into the disk's `unsynced` list while a crash could change the contents. */
    struct xtc__list unsynced_link;
    uint64_t number;
    unsigned mode;
    int64_t modified_ns;
    struct xtc__disk_entry *entry;  /* its name, if it has one */
    struct xtc__disk_inode *parent; /* the directory of its latest name; NULL for the root */
    size_t n_opens;
    size_t n_changes; /* changes that would give it a name again if a crash undid them */

    /* These fields are for a file. */
    struct xtc__disk_contents contents;
    int64_t charged; /* its part of the disk's `used` */

    /* These fields are for a directory. */
    struct xtc__disk_node *entries;
    struct xtc__list changes; /* the changes to its entries, oldest first */
    size_t n_children, n_subdirectories;
};

/* A name in a directory. It is *vacant* if its `inode` is NULL. */
struct xtc__disk_entry {
    struct xtc__disk_node node;          /* its key is a digest of the name */
    struct xtc__disk_entry *same_digest; /* another entry whose name has the same digest */
    struct xtc__disk_inode *directory, *inode;
    struct xtc__list changes; /* the changes to this name, oldest first */
    /* Whether this name has ever been a directory's. If so, it is never created implicitly. */
    bool was_directory;
    size_t len;
    char name[];
};

/* An open file or directory. */
struct xtc__disk_file {
    struct xtc__sim_fd fd;
    struct xtc__list link;
    struct xtc__disk_inode *inode; /* NULL after a crash */
    int flags;
};

struct xtc__sim_disk {
    struct xtc__disk_inode *root;
    struct xtc__list inodes, unsynced;
    struct xtc__list files;   /* the open files that have an inode */
    struct xtc__list changes; /* every change, oldest first */
    struct xtc__list outages;
    struct xtc__disk_change *move; /* the one unsynced rename of a directory, or NULL */
    uint64_t n_inodes;
    int64_t used, capacity;
    char plain[PATH_MAX + 1]; /* the latest result of xtc__disk_make_plain() */
};

/* ---- disk_inodes.c ---- */

/* Returns the simulation's disk, making it if there is none yet. */
struct xtc__sim_disk *xtc__disk_of(struct xtc__sim *sim);

struct xtc__disk_inode *xtc__disk_inode_new(struct xtc__sim *sim, struct xtc__disk_inode *parent,
                                            unsigned mode);

/*
 * Brings the disk's used space and its list of unsynced files up to date for `inode`. Call it after
 * a change to the inode's name, contents or counts. It frees a file that nothing can reach.
 */
void xtc__disk_inode_settle(struct xtc__sim_disk *disk, struct xtc__disk_inode *inode);

/*
 * Call it after writing or resizing a file. It sets the modification time, and settles the inode.
 */
void xtc__disk_inode_modified(struct xtc__sim *sim, struct xtc__disk_inode *inode);

/* Whether `inode` is `directory` itself, or lies anywhere below it. */
bool xtc__disk_is_within(const struct xtc__disk_inode *inode,
                         const struct xtc__disk_inode *directory);

/* Draws one of the `possible` faults. Returns its negative errno, or 0 if there is no fault. */
int xtc__disk_fault(struct xtc__sim *sim, unsigned possible);

/* ---- disk_names.c ---- */

struct xtc__disk_entry *xtc__disk_entry_find(const struct xtc__disk_inode *directory,
                                             const char *name, size_t len);

/* Finds the entry for a name, or adds a vacant one that the caller must fill. */
struct xtc__disk_entry *xtc__disk_entry_get(struct xtc__disk_inode *directory, const char *name,
                                            size_t len);

/*
 * Moves `inode` from one name to another, as a change that is not yet durable. `from` is NULL for a
 * creation, and `to` is NULL for a removal.
 */
void xtc__disk_names_change(struct xtc__sim *sim, struct xtc__disk_inode *inode,
                            struct xtc__disk_entry *from, struct xtc__disk_entry *to);

/* These make the changes to one name durable, or those to all the names in a directory. */
void xtc__disk_names_sync_entry(struct xtc__sim_disk *disk, struct xtc__disk_entry *entry);
void xtc__disk_names_sync(struct xtc__sim_disk *disk, struct xtc__disk_inode *directory);

/*
 * Syncs the renames into and out of `top`. Otherwise a crash of `top` would undo only half of one.
 */
void xtc__disk_names_isolate(struct xtc__sim_disk *disk, const struct xtc__disk_inode *top);

/* Keeps or undoes each change within `top`. Call xtc__disk_names_isolate() first. */
void xtc__disk_names_crash(struct xtc__sim *sim, const struct xtc__disk_inode *top,
                           enum xtc__disk_fate fate);

void xtc__disk_names_free(struct xtc__sim_disk *disk);

/* ---- disk_paths.c ---- */

/*
 * Sets `disk->plain` to the plain form of `path`: "/a/b", or "" for the root. Returns 0 or a
 * negative errno.
 */
int xtc__disk_make_plain(struct xtc__sim_disk *disk, const char *path);

/* Whether `inner` is `outer` itself, or lies below it. Both must be plain paths. */
bool xtc__disk_path_is_within(const char *inner, const char *outer);

/* Finds the inode at `path`. Returns 0, or a negative errno with `*out` set to NULL. */
int xtc__disk_look_up(struct xtc__sim *sim, const char *path, struct xtc__disk_inode **out);

/* ---- disk_files.c ---- */

/* Makes an open file that has no inode yet. Returns its descriptor number, or a negative errno. */
int xtc__disk_file_new(struct xtc__sim *sim, int flags, struct xtc__disk_file **out);
void xtc__disk_file_attach(struct xtc__sim_disk *disk, struct xtc__disk_file *file,
                           struct xtc__disk_inode *inode);
void xtc__disk_file_detach(struct xtc__sim_disk *disk, struct xtc__disk_file *file);

/* ---- disk_crash.c ---- */

/* Whether the power is off at the path `plain`, or with `or_below` anywhere under it. */
bool xtc__disk_is_down(const struct xtc__sim_disk *disk, const char *plain, bool or_below);

/* Ends the outages at and under the path `plain`. Returns false if one above it remains. */
bool xtc__disk_power_on(struct xtc__sim_disk *disk, const char *plain);

#endif
