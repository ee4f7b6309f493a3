/*
 * The registry of process names: a chained hash table that one spinlock protects.
 *
 * A process that ends does not remove its entries. An entry whose process has ended counts as
 * absent, and such entries are swept out before the table would grow. So the table's size follows
 * the peak number of live names. Nothing is allocated or freed while the lock is held.
 */
#include <string.h>
#include <xtc_reg.h>

#include "xtc/sup/life.h"

enum { REG_FIRST_BUCKETS = XTC_CAPACITY(16, 1) };

struct reg_entry {
    struct reg_entry *next;
    xtc_pid_t pid;
    uint64_t hash;
    char name[];
};

struct xtc_reg {
    xtc__spinlock_t lock;
    size_t n_entries; /* including those whose process has ended */
    size_t n_buckets; /* a power of two */
    struct reg_entry **buckets;
};

/* FNV-1a, folded so that the low bits depend on all of each byte. */
static uint64_t reg_hash(const char *name) {
    uint64_t hash = UINT64_C(0xcbf29ce484222325);

    for (; *name != '\0'; name++) {
        hash = (hash ^ (unsigned char)*name) * UINT64_C(0x100000001b3);
    }
    return hash ^ hash >> 32;
}

static struct reg_entry **reg_new_buckets(const char *call, size_t n) {
    size_t bytes = n * sizeof(struct reg_entry *);
    void *buckets = xtc__alloc(call, bytes);

    return buckets != NULL ? memset(buckets, 0, bytes) : NULL;
}

static void reg_free_chain(struct reg_entry *entry) {
    while (entry != NULL) {
        struct reg_entry *next = entry->next;

        xtc_free(entry);
        entry = next;
    }
}

/* Moves the entry at `from` to the front of the chain at `to`. */
static void reg_move(struct reg_entry **from, struct reg_entry **to) {
    struct reg_entry *entry = *from;

    *from = entry->next;
    entry->next = *to;
    *to = entry;
}

/* Returns the link to the name's entry, or the NULL that ends its chain. The lock must be held. */
static struct reg_entry **reg_find(xtc_reg_t *reg, const char *name, uint64_t hash) {
    struct reg_entry **at = &reg->buckets[hash & (reg->n_buckets - 1)];

    while (*at != NULL && ((*at)->hash != hash || strcmp((*at)->name, name) != 0)) {
        at = &(*at)->next;
    }
    return at;
}

/* Moves an entry to `garbage`, to be freed after the unlock. The lock must be held. */
static void reg_remove(xtc_reg_t *reg, struct reg_entry **at, struct reg_entry **garbage) {
    reg_move(at, garbage);
    reg->n_entries--;
}

/* Removes every entry whose process has ended. The lock must be held. */
static void reg_sweep(xtc_reg_t *reg, struct reg_entry **garbage) {
    for (size_t i = 0; i < reg->n_buckets; i++) {
        for (struct reg_entry **at = &reg->buckets[i]; *at != NULL;) {
            if (xtc__pid_is_live((*at)->pid)) {
                at = &(*at)->next;
            } else {
                reg_remove(reg, at, garbage);
            }
        }
    }
}

/* Enlarges the table. If there is no memory it does nothing, and the chains get longer. */
static void reg_grow(xtc_reg_t *reg, size_t n_buckets) {
    struct reg_entry **buckets = reg_new_buckets(NULL, n_buckets);

    if (buckets == NULL) {
        return;
    }
    xtc__spin_lock(&reg->lock, XTC__RANK_WAITQ);
    if (reg->n_buckets < n_buckets) {
        struct reg_entry **old = reg->buckets;

        for (size_t i = 0; i < reg->n_buckets; i++) {
            while (old[i] != NULL) {
                reg_move(&old[i], &buckets[old[i]->hash & (n_buckets - 1)]);
            }
        }
        reg->buckets = buckets;
        reg->n_buckets = n_buckets;
        buckets = old;
    }
    xtc__spin_unlock(&reg->lock, XTC__RANK_WAITQ);
    xtc_free((void *)buckets);
}

/*
 * Adds `entry` to the table or frees it. Returns XTC_PID_NONE if the name is now registered, or
 * else the live process that already has it.
 */
static xtc_pid_t reg_insert(xtc_reg_t *reg, struct reg_entry *entry) {
    struct reg_entry *garbage = entry;
    xtc_pid_t holder = XTC_PID_NONE;
    size_t wanted_buckets = 0;
    struct reg_entry **at;

    xtc__spin_lock(&reg->lock, XTC__RANK_WAITQ);
    at = reg_find(reg, entry->name, entry->hash);
    if (*at == NULL) {
        reg_move(&garbage, at);
        if (++reg->n_entries > reg->n_buckets) {
            /*
             * The table doubles unless the sweep frees half of it. Either way about half is then
             * free, so the cost of the next sweep is spread over many inserts.
             */
            reg_sweep(reg, &garbage);
            wanted_buckets = reg->n_entries > reg->n_buckets / 2 ? reg->n_buckets * 2 : 0;
        }
    } else if (xtc__pid_is_live((*at)->pid)) {
        holder = (*at)->pid;
    } else {
        (*at)->pid = entry->pid;
    }
    xtc__spin_unlock(&reg->lock, XTC__RANK_WAITQ);
    reg_free_chain(garbage);
    if (wanted_buckets != 0) {
        reg_grow(reg, wanted_buckets);
    }
    return holder;
}

int xtc_reg_create(xtc_reg_t **out) {
    struct reg_entry **buckets;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    buckets = reg_new_buckets(__func__, REG_FIRST_BUCKETS);
    *out = buckets != NULL ? xtc__alloc(__func__, sizeof **out) : NULL;
    if (*out == NULL) {
        xtc_free((void *)buckets);
        return XTC_E_NOMEM;
    }
    **out = (xtc_reg_t){.n_buckets = REG_FIRST_BUCKETS, .buckets = buckets};
    return XTC_OK;
}

void xtc_reg_destroy(xtc_reg_t *reg) {
    if (reg != NULL) {
        for (size_t i = 0; i < reg->n_buckets; i++) {
            reg_free_chain(reg->buckets[i]);
        }
        xtc_free((void *)reg->buckets);
        xtc_free(reg);
    }
}

int xtc_reg_register(xtc_reg_t *reg, const char *name, xtc_pid_t pid) {
    struct reg_entry *entry;
    xtc_pid_t holder;
    size_t length;

    if (reg == NULL || name == NULL || name[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, __func__, "the registry is NULL, or the name NULL or empty");
    }
    length = strnlen(name, XTC_PROC_NAME_MAX + 1);
    if (length > XTC_PROC_NAME_MAX) {
        return xtc__fail_with(XTC_E_RANGE, __func__, "the name is longer than %" PRIu64 " bytes",
                              XTC_PROC_NAME_MAX, 0);
    }
    if (!xtc__pid_is_live(pid)) {
        return xtc__fail_dead(__func__, pid);
    }
    entry = xtc__alloc(__func__, sizeof *entry + length + 1);
    if (entry == NULL) {
        return XTC_E_NOMEM;
    }
    entry->next = NULL;
    entry->pid = pid;
    entry->hash = reg_hash(name);
    memcpy(entry->name, name, length + 1);
    holder = reg_insert(reg, entry);
    if (holder != XTC_PID_NONE) {
        return xtc__fail_now(XTC_E_INVAL, 0, __func__, "process %" PRIu64 " has the name \"%s\"",
                             holder, name);
    }
    return XTC_OK;
}

static int reg_look_up(const char *call, xtc_reg_t *reg, const char *name, bool removes,
                       xtc_pid_t *out) {
    struct reg_entry *garbage = NULL;
    struct reg_entry **at;
    uint64_t hash;

    *out = XTC_PID_NONE;
    if (reg == NULL || name == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "the registry or the name is NULL");
    }
    hash = reg_hash(name);
    xtc__spin_lock(&reg->lock, XTC__RANK_WAITQ);
    at = reg_find(reg, name, hash);
    if (*at != NULL) {
        *out = xtc__pid_is_live((*at)->pid) ? (*at)->pid : XTC_PID_NONE;
        if (removes || *out == XTC_PID_NONE) {
            reg_remove(reg, at, &garbage);
        }
    }
    xtc__spin_unlock(&reg->lock, XTC__RANK_WAITQ);
    reg_free_chain(garbage);
    if (*out == XTC_PID_NONE) {
        return xtc__fail_now(XTC_E_NOTFOUND, 0, call, "no live process has the name \"%s\"", name);
    }
    return XTC_OK;
}

int xtc_reg_unregister(xtc_reg_t *reg, const char *name) {
    xtc_pid_t pid;

    return reg_look_up(__func__, reg, name, true, &pid);
}

int xtc_reg_whereis(xtc_reg_t *reg, const char *name, xtc_pid_t *out) {
    xtc_pid_t pid;

    return reg_look_up(__func__, reg, name, false, out != NULL ? out : &pid);
}

int xtc_reg_count(xtc_reg_t *reg) {
    struct reg_entry *garbage = NULL;
    size_t n_live;

    if (reg == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the registry is NULL");
    }
    xtc__spin_lock(&reg->lock, XTC__RANK_WAITQ);
    reg_sweep(reg, &garbage);
    n_live = reg->n_entries;
    xtc__spin_unlock(&reg->lock, XTC__RANK_WAITQ);
    reg_free_chain(garbage);
    return n_live < INT32_MAX ? (int)n_live : INT32_MAX;
}
