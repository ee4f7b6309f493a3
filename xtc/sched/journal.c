#include "xtc/sched/journal.h"

#include <errno.h>
#include <string.h>

#include "platforms/pages.h"
#include "xtc/sched/registry.h"

unsigned xtc__journal_mode;
size_t xtc__journal_capacity = XTC_TAIL_CAPACITY_DEFAULT;
struct xtc__journal *xtc__journals;
uint64_t xtc__journal_n_lost;

static xtc__spinlock_t journal_shared_lock; /* over the next, and its writing */
static struct xtc__journal *journal_shared;

/* Pages, since the caller may hold any lock. */
XTC_COLD static struct xtc__journal *journal_make(int loop_number) {
    size_t capacity = XTC_PEEK(&xtc__journal_capacity);
    int saved_errno = errno;
    struct xtc__journal *journal =
        xtc__pages_map(sizeof *journal + capacity * sizeof(struct xtc__event));

    errno = saved_errno;
    if (journal == NULL) {
        (void)__atomic_fetch_add(&xtc__journal_n_lost, 1, __ATOMIC_RELAXED);
        return NULL;
    }
    journal->mask = capacity - 1;
    journal->loop_number = loop_number;
    journal->next = XTC_PEEK(&xtc__journals);
    while (!__atomic_compare_exchange_n(&xtc__journals, &journal->next, journal, false,
                                        __ATOMIC_RELEASE, __ATOMIC_RELAXED)) {
    }
    return journal;
}

/* Release, on each word: a reader that sees one also sees the `head` that says it is in use. */
XTC_INLINE void journal_write(struct xtc__journal *journal, struct xtc__event event) {
    uint64_t head = XTC_PEEK(&journal->head);
    struct xtc__event *place = xtc__journal_at(journal, head);

    __atomic_store_n(&place->ticks, event.ticks, __ATOMIC_RELEASE);
    __atomic_store_n(&place->task, event.task, __ATOMIC_RELEASE);
    __atomic_store_n(&place->tag, event.tag, __ATOMIC_RELEASE);
    __atomic_store_n(&place->other, event.other, __ATOMIC_RELEASE);
    __atomic_store_n(&place->message, event.message, __ATOMIC_RELEASE);
    __atomic_store_n(&place->n_accepted, event.n_accepted, __ATOMIC_RELEASE);
    __atomic_store_n(&journal->head, head + 1, __ATOMIC_RELEASE);
}

XTC_NOINLINE static void journal_record_slowly(struct xtc_loop *loop, struct xtc__event event) {
    struct xtc__journal **journal = loop != NULL ? &loop->observed.journal : &journal_shared;

    if (loop == NULL) {
        xtc__spin_lock(&journal_shared_lock, XTC__RANK_LEAF);
    }
    if (*journal == NULL) {
        *journal = journal_make(loop != NULL ? loop->number : -1);
    }
    if (*journal != NULL) {
        journal_write(*journal, event);
    }
    if (loop == NULL) {
        xtc__spin_unlock(&journal_shared_lock, XTC__RANK_LEAF);
    }
}

XTC_INLINE void journal_record(struct xtc__event event) {
    struct xtc_loop *loop = XTC_THREAD(loop);

    if (XTC_LIKELY(loop != NULL && loop->observed.journal != NULL)) {
        journal_write(loop->observed.journal, event);
    } else {
        journal_record_slowly(loop, event);
    }
}

void xtc__journal_add(xtc_tail_kind_t kind, uint64_t task, uint64_t other, int value) {
    xtc__runtime_enter();
    journal_record(
        (struct xtc__event){xtc__journal_ticks(), task, xtc__event_tag(kind, value), other, 0, 0});
}

void xtc__journal_add_at(uint64_t ticks, xtc_tail_kind_t kind, uint64_t task, int value) {
    journal_record((struct xtc__event){ticks, task, xtc__event_tag(kind, value), 0, 0, 0});
}

void xtc__journal_add_exit(uint64_t task, int reason, const char *name) {
    uint64_t words[XTC__EVENT_NAME_BYTES / sizeof(uint64_t)] = {0};

    memcpy(words, name, strnlen(name, sizeof words));
    journal_record((struct xtc__event){xtc__journal_ticks(), task,
                                       xtc__event_tag(XTC_TAIL_EXIT, reason), words[0], words[1],
                                       words[2]});
}

void xtc__journal_add_message(uint64_t tag, uint64_t task, uint64_t other, const void *message,
                              uint64_t n_accepted) {
    unsigned spell = XTC_PEEK(&xtc__journal_mode) & ~0U << XTC__JOURNAL_SPELL_SHIFT;

    journal_record((struct xtc__event){xtc__journal_ticks(), task, tag | spell, other,
                                       (uintptr_t)message, n_accepted});
}

void xtc__journal_set_mode(unsigned mode) {
    xtc__registry_lock();
    XTC_POKE(&xtc__journal_mode, mode);
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        xtc__loop_set_detour(loop, XTC__DETOUR_RECORDED, (mode & XTC_TAIL_SCHED) != 0);
    }
    xtc__registry_unlock();
}

void xtc__journal_forget(void) {
    xtc__journal_mode &= ~XTC_TAIL_ALL;
    xtc__journals = journal_shared = NULL;
    xtc__journal_n_lost = 0;
    journal_shared_lock.held = 0;
}
