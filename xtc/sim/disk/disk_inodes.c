/* Making and freeing the disk and its inodes, and accounting for the space that files take. */
#include <errno.h>
#include <stdlib.h>

#include "xtc/base/error.h"
#include "xtc/sim/disk/disk_state.h"

struct xtc__sim_disk *xtc__disk_of(struct xtc__sim *sim) {
    if (sim->disk == NULL) {
        struct xtc__sim_disk *disk = xtc__sim_alloc(sizeof *disk);

        xtc__list_init(&disk->inodes);
        xtc__list_init(&disk->unsynced);
        xtc__list_init(&disk->files);
        xtc__list_init(&disk->changes);
        xtc__list_init(&disk->outages);
        sim->disk = disk;
        disk->root = xtc__disk_inode_new(sim, NULL, S_IFDIR | 0755);
    }
    return sim->disk;
}

struct xtc__disk_inode *xtc__disk_inode_new(struct xtc__sim *sim, struct xtc__disk_inode *parent,
                                            unsigned mode) {
    struct xtc__disk_inode *inode = xtc__sim_alloc(sizeof *inode);

    xtc__list_append(&sim->disk->inodes, &inode->link);
    xtc__list_init(&inode->unsynced_link);
    xtc__list_init(&inode->changes);
    xtc__disk_contents_init(&inode->contents);
    inode->number = ++sim->disk->n_inodes;
    inode->mode = mode;
    inode->modified_ns = xtc__sim_now(sim);
    inode->parent = parent;
    return inode;
}

static void disk_inode_free(struct xtc__disk_inode *inode) {
    xtc__list_remove(&inode->link);
    xtc__list_remove(&inode->unsynced_link);
    xtc__disk_contents_free(&inode->contents);
    free(inode);
}

void xtc__disk_inode_settle(struct xtc__sim_disk *disk, struct xtc__disk_inode *inode) {
    bool is_in_use = inode->entry != NULL || inode->n_opens != 0;
    int64_t charge = is_in_use ? inode->contents.used : 0;

    disk->used += charge - inode->charged;
    inode->charged = charge;
    if (inode->contents.pending == NULL && inode->contents.n_resizes == 0) {
        xtc__list_remove(&inode->unsynced_link);
        xtc__list_init(&inode->unsynced_link);
    } else if (xtc__list_empty(&inode->unsynced_link)) {
        xtc__list_append(&disk->unsynced, &inode->unsynced_link);
    }
    if (!is_in_use && inode->n_changes == 0 && !S_ISDIR(inode->mode)) {
        disk_inode_free(inode);
    }
}

void xtc__disk_inode_modified(struct xtc__sim *sim, struct xtc__disk_inode *inode) {
    inode->modified_ns = xtc__sim_now(sim);
    xtc__disk_inode_settle(sim->disk, inode);
}

bool xtc__disk_is_within(const struct xtc__disk_inode *inode,
                         const struct xtc__disk_inode *directory) {
    while (inode != NULL && inode != directory) {
        inode = inode->parent;
    }
    return inode != NULL;
}

int xtc__disk_fault(struct xtc__sim *sim, unsigned possible) {
    unsigned fault = xtc__sim_fault(sim, possible);

    return fault == 0 ? 0 : fault == XTC_SIM_FAULT_DISK_ENOSPC ? -ENOSPC : -EIO;
}

int xtc_sim_disk_set_capacity(int64_t bytes) {
    struct xtc__sim *sim = xtc__sim_required(__func__);

    if (sim == NULL) {
        return XTC_E_INVAL;
    }
    if (bytes < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the capacity is negative");
    }
    xtc__disk_of(sim)->capacity = bytes;
    xtc__sim_trace(sim, "disk: the capacity is %" PRIu64, (uint64_t)bytes, 0, 0);
    return XTC_OK;
}

void xtc__sim_disk_free(struct xtc__sim *sim) {
    struct xtc__sim_disk *disk = sim->disk;

    if (disk == NULL) {
        return;
    }
    (void)xtc__disk_power_on(disk, "");
    xtc__disk_names_free(disk);
    for (struct xtc__list *link = disk->inodes.next; link != &disk->inodes;) {
        struct xtc__disk_inode *inode = XTC_CONTAINER_OF(link, struct xtc__disk_inode, link);

        link = link->next;
        disk_inode_free(inode);
    }
    free(disk);
    sim->disk = NULL;
}
