/* The bytes of one file: those that a crash would leave, and those that a read sees. */
#ifndef XTC_SIM_DISK_CONTENTS_H
#define XTC_SIM_DISK_CONTENTS_H

#include "xtc/sim/disk/disk_tree.h"
#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

enum { XTC__DISK_SECTOR = 512, XTC__DISK_PAGE = 4096 };

/* What a crash does with all that was not synced. */
enum xtc__disk_fate { XTC__DISK_KEEP, XTC__DISK_LOSE, XTC__DISK_MIX };

struct xtc__disk_extent {
    int64_t size;
    int64_t low; /* the least size since the sync; stored bytes from here on have been cut off */
};

struct xtc__disk_contents {
    struct xtc__disk_node *stored;  /* pages that survive a crash */
    struct xtc__disk_node *pending; /* pages that hide those */
    struct xtc__list dirty;         /* the pending pages that a sync would store */
    struct xtc__disk_extent now;
    struct xtc__disk_extent between; /* one of those that it has had since the sync */
    uint64_t n_resizes;
    int64_t stored_size;
    int64_t used, stored_used; /* bytes, of which a hole has none */
};

/* `contents` is zeroed. */
void xtc__disk_contents_init(struct xtc__disk_contents *contents);
void xtc__disk_contents_free(struct xtc__disk_contents *contents);

/* The range lies inside the file. */
void xtc__disk_contents_read(const struct xtc__disk_contents *contents, int64_t offset, char *to,
                             int64_t count);

/* What a write would add to `used`. */
int64_t xtc__disk_contents_cost(const struct xtc__disk_contents *contents, int64_t offset,
                                int64_t count);

/* The range lies inside the file, so a write at its end follows a resize. */
void xtc__disk_contents_write(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              int64_t offset, const char *from, int64_t count);
void xtc__disk_contents_resize(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                               int64_t size);

/* Each stores the size too. */
void xtc__disk_contents_sync(struct xtc__disk_contents *contents);
void xtc__disk_contents_sync_range(struct xtc__disk_contents *contents, int64_t offset,
                                   int64_t count);

/* What is dirty can still be read, but no sync will store it unless it is written again. */
void xtc__disk_contents_fail_sync(struct xtc__disk_contents *contents);

void xtc__disk_contents_crash(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              enum xtc__disk_fate fate);

XTC_END_DECLS

#endif
