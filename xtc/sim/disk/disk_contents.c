/*
 * A read sees the pending page if there is one, or else the stored page up to `now.low`, or else
 * zeros. A pending page differs from the page that it hides only in its unsynced sectors.
 *
 * A crash may leave any version that a sector, or the size, has had since the last sync. Besides
 * the stored version and the latest, only one of those in between is remembered. Each has the same
 * chance to be that one (reservoir sampling), so repeated writes cost no more memory.
 */
#include "xtc/sim/disk/disk_contents.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "xtc/base/check.h"

enum { DISK_PAGE_SECTORS = XTC__DISK_PAGE / XTC__DISK_SECTOR };

struct disk_page {
    struct xtc__disk_node node; /* its key is the page's offset in the file */
    int64_t used;               /* the bytes from here on are zeros, and take no space */

    /* Only a pending page uses these fields. The masks have one bit for each sector. */
    struct xtc__list dirty_link; /* linked while `dirty` is not 0 */
    unsigned unsynced;
    unsigned dirty;                         /* the unsynced sectors that a sync would store */
    uint64_t n_rewrites[DISK_PAGE_SECTORS]; /* writes to each sector that was unsynced already */
    char *between; /* an earlier version of each rewritten sector, or NULL */

    char bytes[XTC__DISK_PAGE];
};

/* The part of a range that lies in its first page. */
struct disk_span {
    int64_t page_at, start, count;
};

/* ---- Pages ---- */

static int64_t disk_clamp(int64_t value, int64_t most) {
    return value < 0 ? 0 : value < most ? value : most;
}

static struct disk_span disk_span_at(int64_t offset, int64_t count) {
    int64_t start = offset % XTC__DISK_PAGE;

    return (struct disk_span){offset - start, start, disk_clamp(count, XTC__DISK_PAGE - start)};
}

static unsigned disk_span_sectors(struct disk_span span) {
    int64_t first = span.start / XTC__DISK_SECTOR;
    int64_t last = (span.start + span.count - 1) / XTC__DISK_SECTOR;

    return (2u << last) - (1u << first);
}

static int64_t disk_page_offset(const struct disk_page *page) {
    return (int64_t)page->node.key;
}

static struct disk_page *disk_page_at(struct xtc__disk_node *tree, int64_t page_at) {
    return (struct disk_page *)xtc__disk_tree_find(tree, (uint64_t)page_at);
}

/* The first page that ends after `offset`. */
static struct disk_page *disk_page_from(struct xtc__disk_node *tree, int64_t offset) {
    return (struct disk_page *)xtc__disk_tree_from(tree,
                                                   (uint64_t)(offset - offset % XTC__DISK_PAGE));
}

static struct disk_page *disk_page_after(struct xtc__disk_node *tree,
                                         const struct disk_page *page) {
    return (struct disk_page *)xtc__disk_tree_from(tree, page->node.key + 1);
}

static struct disk_page *disk_page_add(struct xtc__disk_node **tree, int64_t page_at) {
    struct disk_page *page = xtc__sim_alloc(sizeof *page);

    page->node.key = (uint64_t)page_at;
    xtc__disk_tree_add(tree, &page->node);
    return page;
}

static void disk_page_clean(struct disk_page *page, unsigned sectors) {
    if (page->dirty != 0 && (page->dirty &= ~sectors) == 0) {
        xtc__list_remove(&page->dirty_link);
    }
}

static void disk_page_free(struct xtc__disk_node **tree, struct disk_page *page) {
    disk_page_clean(page, page->dirty);
    xtc__disk_tree_remove(tree, &page->node);
    free(page->between);
    free(page);
}

/* Removes everything from offset `size` on. Returns how many used bytes that freed. */
static int64_t disk_pages_cut(struct xtc__disk_node **tree, int64_t size) {
    int64_t freed = 0;

    for (struct disk_page *page = disk_page_from(*tree, size), *next; page != NULL; page = next) {
        int64_t kept = disk_clamp(size - disk_page_offset(page), page->used);

        next = disk_page_after(*tree, page);
        freed += page->used - kept;
        if (kept == 0) {
            disk_page_free(tree, page);
            continue;
        }
        memset(page->bytes + kept, 0, (size_t)(page->used - kept));
        if (page->between != NULL) {
            memset(page->between + kept, 0, (size_t)(page->used - kept));
        }
        page->used = kept;
    }
    return freed;
}

/* Returns the page that a read sees, or NULL. The read sees zeros after its first `*used` bytes. */
static const struct disk_page *disk_page_seen(const struct xtc__disk_contents *contents,
                                              int64_t page_at, int64_t *used) {
    const struct disk_page *page = disk_page_at(contents->pending, page_at);

    if (page != NULL) {
        *used = page->used;
        return page;
    }
    page = disk_page_at(contents->stored, page_at);
    *used = page != NULL ? disk_clamp(contents->now.low - page_at, page->used) : 0;
    return page;
}

void xtc__disk_contents_init(struct xtc__disk_contents *contents) {
    xtc__list_init(&contents->dirty);
}

void xtc__disk_contents_free(struct xtc__disk_contents *contents) {
    (void)disk_pages_cut(&contents->pending, 0);
    (void)disk_pages_cut(&contents->stored, 0);
}

/* ---- Reading and writing ---- */

void xtc__disk_contents_read(const struct xtc__disk_contents *contents, int64_t offset, char *to,
                             int64_t count) {
    XTC_ASSERT(offset + count <= contents->now.size);
    for (int64_t done = 0; done < count;) {
        struct disk_span span = disk_span_at(offset + done, count - done);
        int64_t used;
        const struct disk_page *page = disk_page_seen(contents, span.page_at, &used);
        int64_t n_data = disk_clamp(used - span.start, span.count);

        if (page != NULL && n_data != 0) {
            memcpy(to + done, page->bytes + span.start, (size_t)n_data);
        }
        memset(to + done + n_data, 0, (size_t)(span.count - n_data));
        done += span.count;
    }
}

int64_t xtc__disk_contents_cost(const struct xtc__disk_contents *contents, int64_t offset,
                                int64_t count) {
    int64_t cost = 0;

    for (int64_t done = 0; done < count;) {
        struct disk_span span = disk_span_at(offset + done, count - done);
        int64_t used;

        (void)disk_page_seen(contents, span.page_at, &used);
        cost += disk_clamp(span.start + span.count - used, XTC__DISK_PAGE);
        done += span.count;
    }
    return cost;
}

static struct disk_page *disk_page_to_write(struct xtc__disk_contents *contents, int64_t page_at) {
    struct disk_page *page = disk_page_at(contents->pending, page_at);

    if (page == NULL) {
        int64_t used;
        const struct disk_page *hidden = disk_page_seen(contents, page_at, &used);

        page = disk_page_add(&contents->pending, page_at);
        page->used = used;
        if (used != 0) {
            memcpy(page->bytes, hidden->bytes, (size_t)used);
        }
    }
    return page;
}

/* Reservoir sampling: whether the latest of `n_versions` replaces the one that is remembered. */
static bool disk_samples(struct xtc__sim *sim, uint64_t n_versions) {
    return n_versions == 1 || xtc__sim_draw(sim, XTC__SIM_IO, n_versions) == 0;
}

/* Called before unsynced `sectors` are overwritten. It may save their bytes in `page->between`. */
static void disk_page_remember(struct xtc__sim *sim, struct disk_page *page, unsigned sectors) {
    for (size_t i = 0; i < DISK_PAGE_SECTORS; i++) {
        if ((sectors >> i & 1) != 0 && disk_samples(sim, ++page->n_rewrites[i])) {
            if (page->between == NULL) {
                page->between = xtc__sim_alloc(XTC__DISK_PAGE);
            }
            memcpy(page->between + i * XTC__DISK_SECTOR, page->bytes + i * XTC__DISK_SECTOR,
                   XTC__DISK_SECTOR);
        }
    }
}

void xtc__disk_contents_write(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              int64_t offset, const char *from, int64_t count) {
    XTC_ASSERT(offset + count <= contents->now.size);
    for (int64_t done = 0; done < count;) {
        struct disk_span span = disk_span_at(offset + done, count - done);
        struct disk_page *page = disk_page_to_write(contents, span.page_at);
        unsigned sectors = disk_span_sectors(span);
        int64_t growth = disk_clamp(span.start + span.count - page->used, XTC__DISK_PAGE);

        disk_page_remember(sim, page, sectors & page->unsynced);
        memcpy(page->bytes + span.start, from + done, (size_t)span.count);
        if (page->dirty == 0) {
            xtc__list_append(&contents->dirty, &page->dirty_link);
        }
        page->dirty |= sectors;
        page->unsynced |= sectors;
        page->used += growth;
        contents->used += growth;
        done += span.count;
    }
}

static void disk_shrink(struct xtc__disk_contents *contents, int64_t size) {
    int64_t low = contents->now.low;

    /*
     * The stored pages stay, because a crash may undo the truncation. But those that a read could
     * see no longer count as used.
     */
    for (const struct disk_page *page = disk_page_from(contents->stored, size);
         size < low && page != NULL && disk_page_offset(page) < low;
         page = disk_page_after(contents->stored, page)) {
        int64_t page_at = disk_page_offset(page), used;

        if (disk_page_seen(contents, page_at, &used) == page) {
            contents->used -= used - disk_clamp(size - page_at, used);
        }
    }
    contents->used -= disk_pages_cut(&contents->pending, size);
    contents->now.low = size < low ? size : low;
}

void xtc__disk_contents_resize(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                               int64_t size) {
    if (size == contents->now.size) {
        return;
    }
    if (contents->n_resizes != 0 && disk_samples(sim, contents->n_resizes)) {
        contents->between = contents->now;
    }
    contents->n_resizes++;
    if (size < contents->now.size) {
        disk_shrink(contents, size);
    }
    contents->now.size = size;
}

/* ---- Syncing ---- */

static void disk_store_extent(struct xtc__disk_contents *contents, struct xtc__disk_extent extent) {
    contents->stored_used -= disk_pages_cut(&contents->stored, extent.low);
    contents->stored_size = extent.size;
    contents->now = contents->between = (struct xtc__disk_extent){extent.size, extent.size};
    contents->n_resizes = 0;
}

/* Copies `sectors` to the stored page. `version` is the `bytes` or the `between` of `page`. */
static void disk_store_sectors(struct xtc__disk_contents *contents, const struct disk_page *page,
                               const char *version, unsigned sectors) {
    struct disk_page *stored;

    if (sectors == 0) {
        return;
    }
    if ((stored = disk_page_at(contents->stored, disk_page_offset(page))) == NULL) {
        stored = disk_page_add(&contents->stored, disk_page_offset(page));
    }
    for (int64_t at = 0; sectors != 0; sectors >>= 1, at += XTC__DISK_SECTOR) {
        int64_t end = disk_clamp(at + XTC__DISK_SECTOR, page->used);

        if ((sectors & 1) != 0) {
            memcpy(stored->bytes + at, version + at, XTC__DISK_SECTOR);
            contents->stored_used += disk_clamp(end - stored->used, XTC__DISK_PAGE);
            stored->used = end > stored->used ? end : stored->used;
        }
    }
}

static void disk_page_sync(struct xtc__disk_contents *contents, struct disk_page *page,
                           unsigned sectors) {
    disk_store_sectors(contents, page, page->bytes, sectors);
    disk_page_clean(page, sectors);
    for (int i = 0; i < DISK_PAGE_SECTORS; i++) {
        page->n_rewrites[i] = (sectors >> i & 1) != 0 ? 0 : page->n_rewrites[i];
    }
    if ((page->unsynced &= ~sectors) == 0) {
        disk_page_free(&contents->pending, page);
    }
}

static struct disk_page *disk_dirty_page(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct disk_page, dirty_link);
}

void xtc__disk_contents_sync(struct xtc__disk_contents *contents) {
    disk_store_extent(contents, contents->now);
    for (struct xtc__list *link = contents->dirty.next; link != &contents->dirty;) {
        struct disk_page *page = disk_dirty_page(link);

        link = link->next;
        disk_page_sync(contents, page, page->dirty);
    }
}

void xtc__disk_contents_sync_range(struct xtc__disk_contents *contents, int64_t offset,
                                   int64_t count) {
    disk_store_extent(contents, contents->now);
    for (int64_t done = 0; done < count;) {
        struct disk_span span = disk_span_at(offset + done, count - done);
        struct disk_page *page = disk_page_at(contents->pending, span.page_at);

        if (page != NULL) {
            disk_page_sync(contents, page, page->dirty & disk_span_sectors(span));
        }
        done += span.count;
    }
}

void xtc__disk_contents_fail_sync(struct xtc__disk_contents *contents) {
    XTC_LIST_EACH(link, &contents->dirty) {
        disk_dirty_page(link)->dirty = 0;
    }
    xtc__list_init(&contents->dirty);
}

/* ---- Crashing ---- */

/*
 * How a crash treats a file's unsynced sectors, in order of offset. The first `n_whole` keep their
 * latest version. Each of the others keeps an unsynced version with a chance of `kept_in_16` in 16.
 */
struct disk_tear {
    uint64_t n_whole;
    uint64_t kept_in_16;
};

static uint64_t disk_count_unsynced(const struct xtc__disk_contents *contents) {
    uint64_t count = 0;

    for (const struct disk_page *page = disk_page_from(contents->pending, 0); page != NULL;
         page = disk_page_after(contents->pending, page)) {
        for (unsigned sectors = page->unsynced; sectors != 0; sectors >>= 1) {
            count += sectors & 1;
        }
    }
    return count;
}

/*
 * Chooses among several patterns. An even chance for each sector would hardly ever leave a long
 * write that lacks only its end, or that has a single gap.
 */
static struct disk_tear disk_draw_tear(struct xtc__sim *sim,
                                       const struct xtc__disk_contents *contents) {
    switch (xtc__sim_draw(sim, XTC__SIM_IO, 8)) {
    case 0:
        return (struct disk_tear){UINT64_MAX, 0};
    case 1:
        return (struct disk_tear){0, 0};
    case 2:
    case 3:
        return (struct disk_tear){
            xtc__sim_draw(sim, XTC__SIM_IO, disk_count_unsynced(contents) + 1), 0};
    case 4:
        return (struct disk_tear){0, 15};
    default:
        return (struct disk_tear){0, 9};
    }
}

static struct xtc__disk_extent disk_draw_extent(struct xtc__sim *sim,
                                                const struct xtc__disk_contents *contents,
                                                enum xtc__disk_fate fate) {
    struct xtc__disk_extent old = {contents->stored_size, contents->stored_size};
    const struct xtc__disk_extent choices[] = {old, contents->between, contents->now,
                                               contents->now};

    if (fate != XTC__DISK_MIX) {
        return fate == XTC__DISK_KEEP ? contents->now : old;
    }
    return choices[xtc__sim_draw(sim, XTC__SIM_IO, sizeof choices / sizeof *choices)];
}

static void disk_page_tear(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                           const struct disk_page *page, struct disk_tear *tear) {
    unsigned latest = 0, earlier = 0;

    for (int i = 0; i < DISK_PAGE_SECTORS; i++) {
        if ((page->unsynced >> i & 1) == 0) {
            continue;
        }
        if (tear->n_whole != 0) {
            tear->n_whole--;
            latest |= 1u << i;
        } else if (xtc__sim_draw(sim, XTC__SIM_IO, 16) < tear->kept_in_16) {
            bool is_earlier = page->n_rewrites[i] != 0 && xtc__sim_draw(sim, XTC__SIM_IO, 2) == 0;

            *(is_earlier ? &earlier : &latest) |= 1u << i;
        }
    }
    disk_store_sectors(contents, page, page->bytes, latest);
    disk_store_sectors(contents, page, page->between, earlier);
    xtc__sim_trace(sim, "disk: the page at %" PRIu64 " keeps sectors %#" PRIx64 ", older %#" PRIx64,
                   page->node.key, latest, earlier);
}

void xtc__disk_contents_crash(struct xtc__sim *sim, struct xtc__disk_contents *contents,
                              enum xtc__disk_fate fate) {
    struct disk_tear tear = {fate == XTC__DISK_KEEP ? UINT64_MAX : 0, 0};

    if (fate == XTC__DISK_MIX) {
        tear = disk_draw_tear(sim, contents);
    }
    disk_store_extent(contents, disk_draw_extent(sim, contents, fate));
    for (const struct disk_page *page = disk_page_from(contents->pending, 0); page != NULL;
         page = disk_page_after(contents->pending, page)) {
        disk_page_tear(sim, contents, page, &tear);
    }
    (void)disk_pages_cut(&contents->pending, 0);
    contents->stored_used -= disk_pages_cut(&contents->stored, contents->stored_size);
    contents->used = contents->stored_used;
}
