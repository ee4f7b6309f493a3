/* The records that the disk's files share. */
#ifndef XTC_SIM_DISK_STATE_H
#define XTC_SIM_DISK_STATE_H

#include <inttypes.h>
#include <limits.h>

#include "xtc/sim/disk.h"
#include "xtc/sim/disk/disk_contents.h"

XTC_BEGIN_DECLS

/* A file is freed once nothing can reach it. A directory stays, so `parent` is always good. */
struct xtc__disk_inode {
    struct xtc__list link;          /* among all */
    struct xtc__list unsynced_link; /* on itself if a crash would leave the contents as they are */
    uint64_t number;
    unsigned mode;
    int64_t modified_ns;
    struct xtc__disk_entry *entry;  /* its name, if it has one */
    struct xtc__disk_inode *parent; /* where that is or last was; NULL for the root */
    size_t n_opens;
    size_t n_changes; /* that would bring it back if they were lost */

    /* A file's. */
    struct xtc__disk_contents contents;
    int64_t charged; /* its part of the disk's `used` */

    /* A directory's. */
    struct xtc__disk_node *entries;
    struct xtc__list changes; /* those not synced, oldest first */
    size_t n_children, n_subdirectories;
};

/* A name in a directory. It may be vacant. */
struct xtc__disk_entry {
    struct xtc__disk_node node; /* its key is a digest of the name */
    struct xtc__disk_entry *next_alike;
    struct xtc__disk_inode *directory, *inode;
    struct xtc__list changes; /* those not synced, oldest first */
    bool was_directory;       /* so it is not made implicitly */
    size_t len;
    char name[];
};

struct xtc__disk_file {
    struct xtc__sim_fd fd;
    struct xtc__list link;
    struct xtc__disk_inode *inode; /* NULL after a crash */
    int flags;
};

struct xtc__sim_disk {
    struct xtc__disk_inode *root;
    struct xtc__list inodes, unsynced;
    struct xtc__list files;   /* that are open and have an inode */
    struct xtc__list changes; /* of names, not synced, oldest first */
    struct xtc__list outages;
    struct xtc__disk_change *move; /* the one unsynced rename of a directory, or NULL */
    uint64_t n_inodes;
    int64_t used, capacity;
    char plain[PATH_MAX + 1]; /* the latest result of xtc__disk_make_plain() */
};

/* ---- disk_inodes.c ---- */

/* Makes it at the first use. */
struct xtc__sim_disk *xtc__disk_of(struct xtc__sim *sim);

struct xtc__disk_inode *xtc__disk_inode_new(struct xtc__sim *sim, struct xtc__disk_inode *parent,
                                            unsigned mode);

/* Call it when its name, contents or counts have changed. It may free a file. */
void xtc__disk_inode_settle(struct xtc__sim_disk *disk, struct xtc__disk_inode *inode);

/* For a file whose contents have been written or resized. */
void xtc__disk_inode_modified(struct xtc__sim *sim, struct xtc__disk_inode *inode);

/* A directory is within itself. */
bool xtc__disk_is_within(const struct xtc__disk_inode *inode,
                         const struct xtc__disk_inode *directory);

/* 0, or the negative errno of a fault among `possible` that the operation meets. */
int xtc__disk_fault(struct xtc__sim *sim, unsigned possible);

/* ---- disk_names.c ---- */

struct xtc__disk_entry *xtc__disk_entry_find(const struct xtc__disk_inode *directory,
                                             const char *name, size_t len);

/* Finds it, or adds it vacant for the caller to fill. */
struct xtc__disk_entry *xtc__disk_entry_get(struct xtc__disk_inode *directory, const char *name,
                                            size_t len);

/* Moves `inode` between names, not durably. A creation has no `from`, and a removal no `to`. */
void xtc__disk_names_change(struct xtc__sim *sim, struct xtc__disk_inode *inode,
                            struct xtc__disk_entry *from, struct xtc__disk_entry *to);

void xtc__disk_names_sync_entry(struct xtc__sim_disk *disk, struct xtc__disk_entry *entry);
void xtc__disk_names_sync(struct xtc__sim_disk *disk, struct xtc__disk_inode *directory);

/* Syncs the renames into and out of `top`, of which a crash there could undo only a half. */
void xtc__disk_names_isolate(struct xtc__sim_disk *disk, const struct xtc__disk_inode *top);

/* Keeps or undoes each change within `top`, which is isolated. */
void xtc__disk_names_crash(struct xtc__sim *sim, const struct xtc__disk_inode *top,
                           enum xtc__disk_fate fate);

void xtc__disk_names_free(struct xtc__sim_disk *disk);

/* ---- disk_paths.c ---- */

/* Sets `disk->plain` to the path as "/a/b", or "" for the root. 0 or a negative errno. */
int xtc__disk_make_plain(struct xtc__sim_disk *disk, const char *path);

/* For plain paths. One is within itself. */
bool xtc__disk_path_is_within(const char *inner, const char *outer);

/* 0 or a negative errno. */
int xtc__disk_look_up(struct xtc__sim *sim, const char *path, struct xtc__disk_inode **out);

/* ---- disk_files.c ---- */

/* The descriptor of a file with no inode yet, or a negative errno. */
int xtc__disk_file_new(struct xtc__sim *sim, int flags, struct xtc__disk_file **out);
void xtc__disk_file_attach(struct xtc__sim_disk *disk, struct xtc__disk_file *file,
                           struct xtc__disk_inode *inode);
void xtc__disk_file_detach(struct xtc__sim_disk *disk, struct xtc__disk_file *file);

/* ---- disk_crash.c ---- */

/* Whether the power is off at the path `plain`, or with `or_below` anywhere under it. */
bool xtc__disk_is_down(const struct xtc__sim_disk *disk, const char *plain, bool or_below);

/* Ends the outages at and under the path `plain`. False if one above it goes on. */
bool xtc__disk_power_on(struct xtc__sim_disk *disk, const char *plain);

XTC_END_DECLS

#endif
