/*
 * Directories. An entry has what a lookup sees now. Each creation, rename or removal that is not
 * synced has a record, a *change*, from which a crash can undo it. A sync just drops the record.
 *
 * A change can survive a crash only if all earlier changes to the same names do. Otherwise a file
 * could end up with two names, or be replaced under its old name without having its new one.
 */
#include <stdlib.h>
#include <string.h>

#include "xtc/sim/disk/disk_state.h"

/* What a change did to one name. */
struct disk_step {
    struct xtc__disk_change *change;
    struct xtc__disk_entry *entry;
    struct xtc__disk_inode *before; /* the inode that had the name before, or NULL */
    struct xtc__list entry_link, directory_link;
};

struct xtc__disk_change {
    struct xtc__list link;
    struct xtc__disk_change *dependant; /* during a sync: the later change that needs this one */
    int n_steps;
    struct disk_step steps[2];
};

/* ---- Entries ---- */

static struct xtc__disk_entry *disk_first_with_digest(const struct xtc__disk_inode *directory,
                                                      uint64_t digest) {
    return (struct xtc__disk_entry *)xtc__disk_tree_find(directory->entries, digest);
}

struct xtc__disk_entry *xtc__disk_entry_find(const struct xtc__disk_inode *directory,
                                             const char *name, size_t len) {
    struct xtc__disk_entry *entry =
        disk_first_with_digest(directory, xtc__sim_digest(0, name, len));

    while (entry != NULL && (entry->len != len || memcmp(entry->name, name, len) != 0)) {
        entry = entry->same_digest;
    }
    return entry;
}

struct xtc__disk_entry *xtc__disk_entry_get(struct xtc__disk_inode *directory, const char *name,
                                            size_t len) {
    struct xtc__disk_entry *entry = xtc__disk_entry_find(directory, name, len), *first;

    if (entry != NULL) {
        return entry;
    }
    entry = xtc__sim_alloc(sizeof *entry + len + 1);
    entry->node.key = xtc__sim_digest(0, name, len);
    entry->directory = directory;
    entry->len = len;
    memcpy(entry->name, name, len);
    xtc__list_init(&entry->changes);
    if ((first = disk_first_with_digest(directory, entry->node.key)) == NULL) {
        xtc__disk_tree_add(&directory->entries, &entry->node);
    } else {
        entry->same_digest = first->same_digest;
        first->same_digest = entry;
    }
    return entry;
}

static void disk_entry_free(struct xtc__disk_entry *entry) {
    struct xtc__disk_node **entries = &entry->directory->entries;
    struct xtc__disk_entry *earlier = disk_first_with_digest(entry->directory, entry->node.key);

    if (earlier == entry) {
        xtc__disk_tree_remove(entries, &entry->node);
        if (entry->same_digest != NULL) {
            xtc__disk_tree_add(entries, &entry->same_digest->node);
        }
    } else {
        while (earlier->same_digest != entry) {
            earlier = earlier->same_digest;
        }
        earlier->same_digest = entry->same_digest;
    }
    free(entry);
}

/*
 * Gives the name to `inode`, which must have no other, or makes it vacant if `inode` is NULL. The
 * caller must settle both `inode` and the inode that it replaces.
 */
static void disk_entry_set(struct xtc__disk_entry *entry, struct xtc__disk_inode *inode) {
    struct xtc__disk_inode *directory = entry->directory;

    if (entry->inode != NULL) {
        directory->n_children--;
        directory->n_subdirectories -= S_ISDIR(entry->inode->mode);
        entry->inode->entry = NULL;
    }
    entry->inode = inode;
    if (inode != NULL) {
        directory->n_children++;
        directory->n_subdirectories += S_ISDIR(inode->mode);
        entry->was_directory |= S_ISDIR(inode->mode);
        inode->entry = entry;
        inode->parent = directory;
    }
}

/* Removes everything under `top`. No unsynced change may be left there. */
static void disk_empty_directory(struct xtc__sim_disk *disk, struct xtc__disk_inode *top) {
    for (struct xtc__disk_inode *at = top; at != top || at->entries != NULL;) {
        struct xtc__disk_entry *entry = (struct xtc__disk_entry *)at->entries;
        struct xtc__disk_inode *inode;

        if (entry == NULL) {
            at = at->parent;
            continue;
        }
        inode = entry->inode;
        disk_entry_set(entry, NULL);
        disk_entry_free(entry);
        if (inode != NULL && S_ISDIR(inode->mode)) {
            at = inode;
        } else if (inode != NULL) {
            xtc__disk_inode_settle(disk, inode);
        }
    }
}

/* ---- Syncing ---- */

static struct xtc__disk_change *disk_change_at(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__disk_change, link);
}

static struct xtc__disk_change *disk_oldest_change(const struct xtc__disk_entry *entry) {
    return XTC_CONTAINER_OF(entry->changes.next, struct disk_step, entry_link)->change;
}

/* Returns an earlier change that must survive for this one to survive, or NULL. */
static struct xtc__disk_change *disk_change_needs(const struct xtc__disk_change *change) {
    for (int i = 0; i < change->n_steps; i++) {
        if (disk_oldest_change(change->steps[i].entry) != change) {
            return disk_oldest_change(change->steps[i].entry);
        }
    }
    return NULL;
}

/* Drops the record of a change, so that no crash can undo it. This may free entries and files. */
static void disk_change_free(struct xtc__sim_disk *disk, struct xtc__disk_change *change) {
    for (int i = 0; i < change->n_steps; i++) {
        struct disk_step *step = &change->steps[i];
        struct xtc__disk_entry *entry = step->entry;

        xtc__list_remove(&step->entry_link);
        xtc__list_remove(&step->directory_link);
        if (entry->inode == NULL && !entry->was_directory && xtc__list_empty(&entry->changes)) {
            disk_entry_free(entry);
        }
        if (step->before != NULL) {
            step->before->n_changes--;
            xtc__disk_inode_settle(disk, step->before);
        }
    }
    disk->move = disk->move == change ? NULL : disk->move;
    xtc__list_remove(&change->link);
    free(change);
}

/*
 * Syncs a change, which may be NULL, after all the earlier changes that it needs. The chain of
 * those may be too long for recursion, so the way back is kept in `dependant`.
 */
static void disk_change_sync(struct xtc__sim_disk *disk, struct xtc__disk_change *change) {
    while (change != NULL) {
        struct xtc__disk_change *next = disk_change_needs(change);

        if (next != NULL) {
            next->dependant = change;
        } else {
            next = change->dependant;
            disk_change_free(disk, change);
        }
        change = next;
    }
}

/* The entry must not be vacant, or syncing its last change could free it during this loop. */
void xtc__disk_names_sync_entry(struct xtc__sim_disk *disk, struct xtc__disk_entry *entry) {
    while (!xtc__list_empty(&entry->changes)) {
        disk_change_sync(disk, disk_oldest_change(entry));
    }
}

void xtc__disk_names_sync(struct xtc__sim_disk *disk, struct xtc__disk_inode *directory) {
    while (!xtc__list_empty(&directory->changes)) {
        disk_change_sync(
            disk,
            XTC_CONTAINER_OF(directory->changes.next, struct disk_step, directory_link)->change);
    }
}

/* ---- Changing ---- */

static void disk_change_add_step(struct xtc__sim *sim, struct xtc__disk_change *change,
                                 struct xtc__disk_entry *entry, struct xtc__disk_inode *inode) {
    struct disk_step *step = &change->steps[change->n_steps++];

    *step = (struct disk_step){.change = change, .entry = entry, .before = entry->inode};
    xtc__list_append(&entry->changes, &step->entry_link);
    xtc__list_append(&entry->directory->changes, &step->directory_link);
    entry->directory->modified_ns = xtc__sim_now(sim);
    disk_entry_set(entry, inode);
    if (step->before != NULL) {
        step->before->n_changes++;
        xtc__disk_inode_settle(sim->disk, step->before);
    }
}

/*
 * Syncs those earlier changes that a crash must not undo while it keeps this rename, because that
 * would leave a file or a directory unreachable from the root.
 */
static void disk_secure_rename(struct xtc__sim_disk *disk, struct xtc__disk_change *change) {
    const struct disk_step *from = &change->steps[0], *to = &change->steps[1];

    if (S_ISDIR(from->before->mode)) {
        disk_change_sync(disk, disk->move);
        disk->move = change;
        if (to->before != NULL) {
            xtc__disk_names_sync(disk, to->before);
        }
    }
    for (struct xtc__disk_inode *at = to->entry->directory;
         !xtc__disk_is_within(from->entry->directory, at); at = at->parent) {
        xtc__disk_names_sync_entry(disk, at->entry);
    }
}

void xtc__disk_names_change(struct xtc__sim *sim, struct xtc__disk_inode *inode,
                            struct xtc__disk_entry *from, struct xtc__disk_entry *to) {
    struct xtc__disk_change *change = xtc__sim_alloc(sizeof *change);

    xtc__list_append(&sim->disk->changes, &change->link);
    if (from != NULL) {
        disk_change_add_step(sim, change, from, NULL);
    }
    if (to != NULL) {
        disk_change_add_step(sim, change, to, inode);
        xtc__disk_inode_settle(sim->disk, inode);
    }
    if (from != NULL && to != NULL) {
        disk_secure_rename(sim->disk, change);
    }
}

/* ---- Crashing ---- */

static int disk_count_steps_within(const struct xtc__disk_change *change,
                                   const struct xtc__disk_inode *top) {
    int count = 0;

    for (int i = 0; i < change->n_steps; i++) {
        count += xtc__disk_is_within(change->steps[i].entry->directory, top);
    }
    return count;
}

void xtc__disk_names_isolate(struct xtc__sim_disk *disk, const struct xtc__disk_inode *top) {
    for (struct xtc__list *link = disk->changes.next; link != &disk->changes;) {
        struct xtc__disk_change *change = disk_change_at(link);

        link = link->next;
        if (change->n_steps == 2 && disk_count_steps_within(change, top) == 1) {
            disk_change_sync(disk, change);
        }
    }
}

/* Undoes a change, which must be the latest one to each of its names. */
static void disk_change_undo(struct xtc__sim_disk *disk, struct xtc__disk_change *change) {
    struct xtc__disk_inode *created =
        change->steps[0].before == NULL ? change->steps[0].entry->inode : NULL;

    for (int i = change->n_steps - 1; i >= 0; i--) {
        disk_entry_set(change->steps[i].entry, change->steps[i].before);
    }
    disk_change_free(disk, change);
    if (created != NULL) {
        disk_empty_directory(disk, created);
        xtc__disk_inode_settle(disk, created);
    }
}

void xtc__disk_names_crash(struct xtc__sim *sim, const struct xtc__disk_inode *top,
                           enum xtc__disk_fate fate) {
    struct xtc__sim_disk *disk = sim->disk;
    uint64_t n_kept = 0, n_lost = 0;

    for (struct xtc__list *link = disk->changes.next; link != &disk->changes;) {
        struct xtc__disk_change *change = disk_change_at(link);

        link = link->next;
        if (disk_count_steps_within(change, top) != 0 && disk_change_needs(change) == NULL &&
            (fate == XTC__DISK_MIX ? xtc__sim_draw(sim, XTC__SIM_IO, 3) != 0
                                   : fate == XTC__DISK_KEEP)) {
            disk_change_free(disk, change);
            n_kept++;
        }
    }
    for (struct xtc__list *link = disk->changes.prev; link != &disk->changes;) {
        struct xtc__disk_change *change = disk_change_at(link);

        link = link->prev;
        if (disk_count_steps_within(change, top) != 0) {
            disk_change_undo(disk, change);
            n_lost++;
        }
    }
    xtc__sim_trace(sim, "disk: %" PRIu64 " changes of names are kept, and %" PRIu64 " lost", n_kept,
                   n_lost, 0);
}

void xtc__disk_names_free(struct xtc__sim_disk *disk) {
    for (struct xtc__list *link = disk->changes.next; link != &disk->changes;) {
        struct xtc__disk_change *change = disk_change_at(link);

        link = link->next;
        disk_change_free(disk, change);
    }
    XTC_LIST_EACH(link, &disk->inodes) {
        struct xtc__disk_inode *inode = XTC_CONTAINER_OF(link, struct xtc__disk_inode, link);

        while (inode->entries != NULL) {
            struct xtc__disk_entry *entry = (struct xtc__disk_entry *)inode->entries;

            xtc__disk_tree_remove(&inode->entries, &entry->node);
            for (struct xtc__disk_entry *next; entry != NULL; entry = next) {
                next = entry->same_digest;
                free(entry);
            }
        }
    }
}
