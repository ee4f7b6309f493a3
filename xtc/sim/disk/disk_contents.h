/*
 * The bytes of one file, in two layers. *Stored* pages are on the simulated disk, and survive a
 * crash. *Pending* pages have writes that are not yet synced, and hide the stored pages from reads.
 */
#ifndef XTC_SIM_DISK_CONTENTS_H
#define XTC_SIM_DISK_CONTENTS_H

#include "xtc/sim/disk/disk_tree.h"
#include "xtc/sim/simulation.h"

enum { XTC__DISK_SECTOR = 512, XTC__DISK_PAGE = 4096 };

/* What a crash does with unsynced changes: it keeps all, loses all, or decides each at random. */
enum xtc__disk_fate { XTC__DISK_KEEP, XTC__DISK_LOSE, XTC__DISK_MIX };

struct xtc__disk_extent {
    int64_t size;
    /* The smallest size since the last sync. Stored bytes from here on have been truncated away. */
    int64_t low;
};

struct xtc__disk_contents {
    struct xtc__disk_node *stored;  /* pages that survive a crash */
    struct xtc__disk_node *pending; /* pages with unsynced writes */
    struct xtc__list dirty;         /* the pending pages that a sync would store */
    struct xtc__disk_extent now;
    struct xtc__disk_extent between; /* a random earlier extent since the last sync */
    uint64_t n_resizes;              /* since the last sync */
    int64_t stored_size;
    /* The space that the file takes as a read sees it, and as it is stored. Holes take none. */
    int64_t used, stored_used;
};

/* The caller must have zeroed `contents`. */
void xtc__disk_contents_init(struct xtc__disk_contents *contents);
void xtc__disk_contents_free(struct xtc__disk_contents *contents);

/* The range must lie inside the file. */
void xtc__disk_contents_read(const struct xtc__disk_contents *contents, int64_t offset, char *to,
                             int64_t count);

/* Returns how many bytes a write of this range would add to `used`. */
int64_t xtc__disk_contents_cost(const struct xtc__disk_contents *contents, int64_t offset,
                                int64_t count);

/* The range must lie inside the file, so resize the file first to write past its end. */
void xtc__disk_contents_write(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              int64_t offset, const char *from, int64_t count);
void xtc__disk_contents_resize(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                               int64_t size);

/* These make the whole file durable, or a range of it. Both also make its size durable. */
void xtc__disk_contents_sync(struct xtc__disk_contents *contents);
void xtc__disk_contents_sync_range(struct xtc__disk_contents *contents, int64_t offset,
                                   int64_t count);

/*
 * Models a sync that fails, as on Linux: the dirty bytes can still be read, but no later sync
 * stores them unless they are written again.
 */
void xtc__disk_contents_fail_sync(struct xtc__disk_contents *contents);

/* Keeps, loses or tears what was not synced. Afterwards, nothing is pending. */
void xtc__disk_contents_crash(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              enum xtc__disk_fate fate);

#endif
