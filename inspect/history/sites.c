#include "inspect/history/sites.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/history/store.h"
#include "inspect/who.h"
#include "platforms/os/interrupt.h"
#include "xtc/base/text.h"

enum { SITES_TABLE_BITS = 12, SITES_OTHER = XTC__SITES_MAX - 1 };

/* All of these are atomic. The table holds indexes into `all`. */
static struct {
    uint16_t table[1 << SITES_TABLE_BITS];
    struct xtc__site_state *all[XTC__SITES_MAX];
    int n_issued;
} sites;

struct xtc__site_state *xtc__site_at(int index) {
    struct xtc__site_state *site = __atomic_load_n(&sites.all[index], __ATOMIC_ACQUIRE);

    xtc__tsan_acquire(&sites.all[index]);
    return site;
}

int xtc__sites_count(void) {
    int count = XTC_PEEK(&sites.n_issued);

    return count < SITES_OTHER ? count : SITES_OTHER;
}

/* Many names end in a number or an address, as in "worker 7". That part is left out. */
static void sites_copy_stem(char *out, size_t cap, const char *name) {
    size_t length = 0;

    xtc__copy_text(out, cap, name);
    while (out[length] != '\0' && (length == 0 || strchr(" -_#:/", out[length - 1]) == NULL ||
                                   strchr("0123456789[", out[length]) == NULL)) {
        length++;
    }
    out[out[length] != '\0' && length > 1 ? length - 1 : length] = '\0';
}

/* Makes a site that is not in the table yet, and returns its index, or 0. */
XTC_COLD static int sites_make(uint64_t spawn_site, uint64_t entry, const char *name) {
    struct xtc__site_state *site, *none = NULL;
    int index;

    if (xtc__site_at(SITES_OTHER) != NULL) {
        return SITES_OTHER;
    }
    if ((site = aligned_alloc(XTC_CACHE_LINE, sizeof *site)) == NULL) {
        return 0;
    }
    memset(site, 0, sizeof *site);
    index = __atomic_add_fetch(&sites.n_issued, 1, __ATOMIC_RELAXED);
    site->record.index = index = index < SITES_OTHER ? index : SITES_OTHER;
    site->record.spawn_site = index != SITES_OTHER ? spawn_site : 0;
    site->record.entry = index != SITES_OTHER ? entry : 0;
    sites_copy_stem(site->record.name, sizeof site->record.name,
                    index != SITES_OTHER ? name : "(other)");
    xtc__tsan_release(&sites.all[index]);
    if (!__atomic_compare_exchange_n(&sites.all[index], &none, site, false, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE)) {
        free(site);
    }
    return index;
}

/* If two threads make one site at once, the loser's stays empty and is never reported. */
static int sites_find(uint64_t spawn_site, uint64_t entry, const char *name) {
    size_t place =
        (spawn_site ^ entry << 7) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SITES_TABLE_BITS);

    for (int made = 0;; place = (place + 1) % (1 << SITES_TABLE_BITS)) {
        uint16_t index = __atomic_load_n(&sites.table[place], __ATOMIC_ACQUIRE);
        const struct xtc__site *record;

        if (index == 0) {
            made = made != 0 ? made : sites_make(spawn_site, entry, name);
            if (made == 0 || made == SITES_OTHER ||
                __atomic_compare_exchange_n(&sites.table[place], &index, (uint16_t)made, false,
                                            __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
                return made;
            }
        }
        record = &xtc__site_at(index)->record;
        if (record->spawn_site == spawn_site && record->entry == entry) {
            return index;
        }
    }
}

/* The site of a process that has not started, or whose mailbox the caller has locked. */
static inline int sites_find_of_proc(const struct xtc__proc *proc) {
    bool is_child = proc->task.fiber_class->ending != NULL;

    return sites_find(proc->task.spawn_site,
                      is_child ? 0 : (uintptr_t)XTC_PEEK(&proc->task.fn.proc),
                      xtc__proc_name(proc));
}

/* The spawner and the census may both try. Whoever sets `counted_site` counts the spawn. */
static inline int sites_count_once(struct xtc__proc *proc, int index) {
    uint16_t counted = 0;

    if (index == 0 || !__atomic_compare_exchange_n(&proc->counted_site, &counted, (uint16_t)index,
                                                   false, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE)) {
        return counted;
    }
    (void)__atomic_fetch_add(&xtc__site_own_shard(xtc__site_at(index))->n_spawns, 1,
                             __ATOMIC_RELAXED);
    return index;
}

void xtc__site_count_spawn(struct xtc__task *task) {
    (void)sites_count_once(xtc__proc_of(task), sites_find_of_proc(xtc__proc_of(task)));
}

struct xtc__site_state *xtc__site_count_exit(struct xtc__task *task) {
    struct xtc__site_state *site = xtc__site_at(XTC_PEEK(&xtc__proc_of(task)->counted_site));

    XTC_POKE(&xtc__proc_of(task)->counted_site, 0);
    if (site != NULL) {
        (void)__atomic_fetch_add(&xtc__site_own_shard(site)->n_exits, 1, __ATOMIC_RELEASE);
    }
    return site;
}

/* The task may be another thread's, and may end at any moment. At worst a count is misplaced. */
__attribute__((no_sanitize("thread"), noinline)) static uintptr_t
sites_entry_unless_proc(const volatile struct xtc__task *task) {
    return task->kind != XTC__TASK_PROC ? (uintptr_t)task->fn.proc : 0;
}

int xtc__site_of(struct xtc__task *task, uint64_t id) {
    struct xtc__proc *proc = xtc__proc_of(task);
    int index = XTC_PEEK(&proc->counted_site);
    uintptr_t entry;
    uint64_t state;

    if (index != 0) {
        return index;
    }
    if (xtc__proc_lock_live(proc, id, &state)) {
        index = sites_count_once(proc, sites_find_of_proc(proc));
        xtc__proc_unlock(proc, state);
        return index;
    }
    entry = sites_entry_unless_proc(task);
    return entry != 0 && xtc__state_is_of(XTC_PEEK(&task->state), id) ? sites_find(0, entry, "")
                                                                      : 0;
}

/* Fills in the counts. Exits are read first, so that they never exceed the spawns. */
static void sites_sum(const struct xtc__site_state *site, struct xtc__site *out) {
    out->n_spawns = out->n_exits = out->n_page_faults = 0;
    for (int i = 0; i < XTC__SITE_SHARDS; i++) {
        out->n_exits += __atomic_load_n(&site->shards[i].n_exits, __ATOMIC_ACQUIRE);
    }
    for (int i = 0; i < XTC__SITE_SHARDS; i++) {
        out->n_spawns += XTC_PEEK(&site->shards[i].n_spawns);
        out->n_page_faults += XTC_PEEK(&site->shards[i].n_page_faults);
    }
    if (out->n_spawns != 0) {
        out->n_live = out->n_spawns > out->n_exits ? out->n_spawns - out->n_exits : 0;
    }
    out->stack_used_bytes = XTC_PEEK(&site->stack_used_bytes);
    out->stack_bytes = XTC_PEEK(&site->stack_bytes);
}

uint64_t xtc__sites_tick(bool ends_minute) {
    uint64_t n_live = 0;

    for (int index = 1; index <= xtc__sites_count(); index++) {
        struct xtc__site_state *site = xtc__site_at(index);

        if (site != NULL) {
            sites_sum(site, &site->record);
            xtc__series_add(&site->record.live, site->record.n_live, ends_minute);
            n_live += site->record.n_live;
        }
    }
    return n_live;
}

/* The store's lock keeps the program from forking while this has the loader's. */
static void sites_say_where(struct xtc__site *record) {
    const uint64_t addresses[] = {record->spawn_site, record->entry};

    for (size_t i = 0; i < sizeof addresses / sizeof addresses[0]; i++) {
        char name[sizeof record->where / 2];

        if (addresses[i] != 0) {
            (void)xtc__interrupt_name_module(addresses[i], name, sizeof name);
            xtc__text_add(record->where, sizeof record->where, record->where[0] != '\0' ? " " : "");
            xtc__text_add(record->where, sizeof record->where, name);
        }
    }
}

void xtc__sites_read(const struct xtc__record_reader *reader) {
    for (int index = 1; index <= xtc__sites_count(); index++) {
        struct xtc__site_state *site = xtc__site_at(index);
        struct xtc__site record;

        if (site == NULL) {
            continue;
        }
        xtc__store_lock();
        if (site->record.where[0] == '\0') {
            sites_say_where(&site->record);
        }
        record = site->record;
        xtc__store_unlock();
        sites_sum(site, &record);
        if (record.n_spawns != 0 || record.spawn_site == 0) {
            reader->site(&record, reader->user);
        }
    }
}

void xtc__sites_forget(void) {
    for (int index = 1; index < XTC__SITES_MAX; index++) {
        free(sites.all[index]);
    }
    memset(&sites, 0, sizeof sites);
}
