/* Simulated crashes: cutting the power to a directory, and restoring it. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "xtc/base/error.h"
#include "xtc/sim/disk/disk_state.h"

/* An outage names a path and not an inode, because the directory may not have been made yet. */
struct disk_outage {
    struct xtc__list link;
    char path[]; /* a plain path */
};

static struct disk_outage *disk_outage_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct disk_outage, link);
}

bool xtc__disk_is_down(const struct xtc__sim_disk *disk, const char *plain, bool or_below) {
    XTC_LIST_EACH(link, &disk->outages) {
        const char *down = disk_outage_at(link)->path;

        if (xtc__disk_path_is_within(plain, down) ||
            (or_below && xtc__disk_path_is_within(down, plain))) {
            return true;
        }
    }
    return false;
}

bool xtc__disk_power_on(struct xtc__sim_disk *disk, const char *plain) {
    bool is_up = true;

    for (struct xtc__list *link = disk->outages.next; link != &disk->outages;) {
        struct disk_outage *outage = disk_outage_at(link);

        link = link->next;
        if (xtc__disk_path_is_within(outage->path, plain)) {
            xtc__list_remove(&outage->link);
            free(outage);
        } else if (xtc__disk_path_is_within(plain, outage->path)) {
            is_up = false;
        }
    }
    return is_up;
}

static void disk_power_off(struct xtc__sim_disk *disk, const char *path) {
    size_t size = strlen(path) + 1;
    struct disk_outage *outage = xtc__sim_alloc(sizeof *outage + size);

    memcpy(outage->path, path, size);
    xtc__list_append(&disk->outages, &outage->link);
}

static void disk_crash_within(struct xtc__sim *sim, const struct xtc__disk_inode *top) {
    /* Keeping or losing everything would be rare if each file and name were decided separately. */
    static const enum xtc__disk_fate fates[] = {XTC__DISK_KEEP, XTC__DISK_LOSE, XTC__DISK_MIX,
                                                XTC__DISK_MIX,  XTC__DISK_MIX,  XTC__DISK_MIX};
    enum xtc__disk_fate fate = fates[xtc__sim_draw(sim, XTC__SIM_IO, sizeof fates / sizeof *fates)];
    struct xtc__sim_disk *disk = sim->disk;

    xtc__disk_names_isolate(disk, top);
    for (struct xtc__list *link = disk->files.next; link != &disk->files;) {
        struct xtc__disk_file *file = XTC_CONTAINER_OF(link, struct xtc__disk_file, link);

        link = link->next;
        if (xtc__disk_is_within(file->inode, top)) {
            xtc__disk_file_detach(disk, file);
        }
    }
    for (struct xtc__list *link = disk->unsynced.next; link != &disk->unsynced;) {
        struct xtc__disk_inode *inode =
            XTC_CONTAINER_OF(link, struct xtc__disk_inode, unsynced_link);

        link = link->next;
        if (xtc__disk_is_within(inode, top)) {
            xtc__disk_contents_crash(sim, &inode->contents, fate);
            xtc__sim_trace(sim, "disk: inode %" PRIu64 " is left with %" PRIu64 " bytes",
                           inode->number, (uint64_t)inode->contents.now.size, 0);
            xtc__disk_inode_settle(disk, inode);
        }
    }
    xtc__disk_names_crash(sim, top, fate);
}

/*
 * Returns the caller's simulation, with the plain form of `path` in its `disk->plain`. On failure
 * it sets the last error of `call` to XTC_E_INVAL and returns NULL.
 */
static struct xtc__sim *disk_take_path(const char *call, const char *path) {
    struct xtc__sim *sim = xtc__sim_required(call);
    int result = sim != NULL ? xtc__disk_make_plain(xtc__disk_of(sim), path ? path : "/") : 0;

    if (result != 0) {
        (void)xtc__fail(XTC_E_INVAL, call,
                        result == -ENOENT ? "the path is empty" : "the path is too long");
        return NULL;
    }
    return sim;
}

static void disk_trace_path(struct xtc__sim *sim, const char *format) {
    xtc__sim_trace(sim, format, xtc__sim_digest(0, sim->disk->plain, strlen(sim->disk->plain)), 0,
                   0);
}

int xtc_sim_disk_crash(const char *path) {
    struct xtc__sim *sim = disk_take_path(__func__, path);
    struct xtc__disk_inode *top;
    int result;

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    result = xtc__disk_look_up(sim, sim->disk->plain, &top);
    if (result == 0 ? !S_ISDIR(top->mode) : result != -ENOENT) {
        return xtc__fail_now(XTC_E_INVAL, result == 0 ? ENOTDIR : -result, __func__, "%s",
                             sim->disk->plain);
    }
    disk_trace_path(sim, "disk: crash of path %" PRIx64);
    if (!xtc__disk_is_down(sim->disk, sim->disk->plain, false)) {
        disk_power_off(sim->disk, sim->disk->plain);
    }
    if (top != NULL) {
        disk_crash_within(sim, top);
    }
    return XTC_OK;
}

int xtc_sim_disk_restart(const char *path) {
    struct xtc__sim *sim = disk_take_path(__func__, path);

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    disk_trace_path(sim, "disk: restart of path %" PRIx64);
    if (!xtc__disk_power_on(sim->disk, sim->disk->plain)) {
        return xtc__fail_now(XTC_E_INVAL, 0, __func__, "a directory above %s has crashed too",
                             sim->disk->plain);
    }
    return XTC_OK;
}
