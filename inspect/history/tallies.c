#include "inspect/history/tallies.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/who.h"
#include "platforms/cpu/cpu.h"

enum {
    TALLY_SET_BITS = 7,
    TALLY_WAYS = 8,
    TALLY_PERIODS = 3,       /* "recent" is the present period and those before it */
    TALLY_LOCK_SPINS = 4096, /* a count is dropped rather than wait longer for its set */
    TALLY_SECOND_SHIFT = 30, /* a second is about 2^30 ns */
};

#define TALLY_PERIOD_NS (XTC__RECENT_NS / (TALLY_PERIODS - 1))
#define TALLY_EXAMPLE_LIFE_NS (10 * XTC_SEC)

/* Its words are the stack's frames if `n_frames` is not 0, and else a copy of the stack. */
struct tally_example {
    struct xtc__who who;
    char cause[sizeof((struct xtc__tally *)NULL)->cause];
    int n_frames;
    struct xtc__stack_copy copy;
    uintptr_t words[];
};

struct tally_period {
    int64_t number, first_ns, longest_ns;
    struct xtc__amount amount;
};

struct tally_entry {
    struct xtc__tally_key key; /* its kind is 0 if the entry is free */
    int64_t last_ns;
    struct xtc__amount total;
    struct tally_period periods[TALLY_PERIODS];
    uint64_t peer, n_same_peer;
    int reason;
    char label[sizeof((struct xtc__tally *)NULL)->label];
    struct tally_example *example;
    int64_t example_at_ns, example_ns;
};

/* A set's lock is outside the lock order, since nobody waits long for it. */
struct tally_set {
    xtc__spinlock_t lock;
    struct tally_entry entries[TALLY_WAYS];
};

static struct tally_set *tally_sets; /* set before the history is first on */

bool xtc__tallies_make(void) {
    if (tally_sets == NULL &&
        (tally_sets = calloc(1 << TALLY_SET_BITS, sizeof *tally_sets)) != NULL) {
        for (int i = 0; i < 1 << TALLY_SET_BITS; i++) {
            xtc__tsan_release(&tally_sets[i].lock);
        }
    }
    return tally_sets != NULL;
}

static bool tally_lock(struct tally_set *set) {
    xtc__runtime_enter();
    for (int i = 0; i < TALLY_LOCK_SPINS; i++) {
        if (XTC_PEEK(&set->lock.held) == 0 && xtc__spin_try_out_of_order(&set->lock)) {
            return true;
        }
        xtc__cpu_relax();
    }
    return false;
}

static struct tally_set *tally_set_of(struct xtc__tally_key key) {
    uint64_t mixed = key.object ^ (uint64_t)key.site << 48 ^ (uint64_t)key.kind << 40 ^
                     (uint64_t)(unsigned)key.loop << 28 ^ (uint64_t)(unsigned)key.code << 17;

    return &tally_sets[(mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15) >>
                       (64 - TALLY_SET_BITS)];
}

static struct tally_entry *tally_find(struct tally_set *set, struct xtc__tally_key key) {
    for (struct tally_entry *entry = set->entries; entry < set->entries + TALLY_WAYS; entry++) {
        if (entry->key.object == key.object && entry->key.kind == key.kind &&
            entry->key.site == key.site && entry->key.code == key.code &&
            entry->key.loop == key.loop) {
            return entry;
        }
    }
    return NULL;
}

/* Locks and channels may come and go with each request, and must not push the other kinds out. */
static int64_t tally_worth(const struct tally_entry *entry, int64_t now_ns) {
    if (entry->key.kind == 0 || now_ns - entry->last_ns > XTC__RECENT_NS) {
        return entry->key.kind != 0;
    }
    return entry->key.kind >= XTC__TALLY_WAIT
               ? entry->total.ns
               : INT64_MAX - XTC__RECENT_NS + (entry->last_ns - now_ns) / 2;
}

static struct tally_entry *tally_least(struct tally_set *set, int64_t now_ns) {
    struct tally_entry *least = set->entries;

    for (struct tally_entry *entry = least; entry < set->entries + TALLY_WAYS; entry++) {
        least = tally_worth(entry, now_ns) < tally_worth(least, now_ns) ? entry : least;
    }
    return least;
}

static void tally_count(struct xtc__amount *amount, int64_t ns, bool is_new_second) {
    amount->count++;
    amount->ns += ns;
    amount->n_seconds += is_new_second;
}

static void tally_update(struct tally_entry *entry, const struct xtc__occurrence *occurrence) {
    int64_t at_ns = occurrence->at_ns > entry->last_ns ? occurrence->at_ns : entry->last_ns;
    int64_t number = at_ns / TALLY_PERIOD_NS + 1;
    struct tally_period *period = &entry->periods[number % TALLY_PERIODS];
    bool is_new_second = at_ns >> TALLY_SECOND_SHIFT != entry->last_ns >> TALLY_SECOND_SHIFT;

    if (period->number != number) {
        *period = (struct tally_period){.number = number, .first_ns = at_ns};
    }
    tally_count(&entry->total, occurrence->ns, is_new_second);
    tally_count(&period->amount, occurrence->ns, is_new_second);
    period->longest_ns = occurrence->ns > period->longest_ns ? occurrence->ns : period->longest_ns;
    entry->last_ns = at_ns;
    entry->n_same_peer = occurrence->peer == entry->peer ? entry->n_same_peer + 1 : 1;
    entry->peer = occurrence->peer;
    entry->reason = occurrence->reason;
}

/* An example stays until a much longer one comes, or it has grown old. */
static bool tally_wants_example(const struct tally_entry *entry, int64_t ns) {
    int64_t age_ns = entry->last_ns - entry->example_at_ns;

    if (entry->example == NULL) {
        return entry->key.kind < XTC__TALLY_WAIT || entry->total.ns >= XTC_MS;
    }
    return ns > entry->example_ns + entry->example_ns / 2 || age_ns >= XTC__RECENT_NS ||
           (age_ns >= TALLY_EXAMPLE_LIFE_NS && ns >= entry->example_ns);
}

bool xtc__tally_add(const struct xtc__occurrence *occurrence) {
    struct tally_set *set = tally_set_of(occurrence->key);
    struct tally_example *dropped = NULL;
    struct tally_entry *entry;
    bool wants_example;

    if (!tally_lock(set)) {
        return false;
    }
    if ((entry = tally_find(set, occurrence->key)) == NULL) {
        entry = tally_least(set, occurrence->at_ns);
        dropped = entry->example;
        *entry = (struct tally_entry){.key = occurrence->key};
        xtc__copy_text(entry->label, sizeof entry->label,
                       occurrence->label != NULL ? occurrence->label : "");
    }
    tally_update(entry, occurrence);
    wants_example = tally_wants_example(entry, occurrence->ns);
    xtc__spin_unlock_out_of_order(&set->lock);
    if (dropped != NULL) {
        free(dropped);
    }
    return wants_example;
}

static void tally_set_example(const struct xtc__occurrence *occurrence,
                              struct tally_example *example) {
    struct tally_set *set = tally_set_of(occurrence->key);

    if (tally_lock(set)) {
        struct tally_entry *entry = tally_find(set, occurrence->key);

        if (entry != NULL) {
            struct tally_example *old = entry->example;

            entry->example = example;
            entry->example_at_ns = entry->last_ns;
            entry->example_ns = occurrence->ns;
            example = old;
        }
        xtc__spin_unlock_out_of_order(&set->lock);
    }
    free(example);
}

XTC_NOINLINE void xtc__tally_show_caller(const struct xtc__occurrence *occurrence,
                                         const char *cause) {
    int saved_errno = errno;
    struct xtc__interrupted at = {0};
    struct tally_example *example;
    struct xtc__stack_copy copy;

    xtc__cpu_here(&at.pc, &at.sp, &at.fp);
    xtc__stack_copy_plan(&copy, xtc__current_fiber(), at);
    if ((example = malloc(sizeof *example + copy.n_words * sizeof *copy.words)) != NULL) {
        xtc__who_is(xtc__current(), &example->who);
        xtc__copy_text(example->cause, sizeof example->cause, cause != NULL ? cause : "");
        example->n_frames = 0;
        copy.words = example->words;
        example->copy = copy;
        xtc__stack_copy_fill(&copy);
        tally_set_example(occurrence, example);
    }
    errno = saved_errno;
}

void xtc__tally_show(const struct xtc__occurrence *occurrence, const struct xtc__who *who,
                     const struct xtc__chain *stack) {
    size_t bytes = (size_t)stack->count * sizeof *stack->at;
    struct tally_example *example = calloc(1, sizeof *example + bytes);

    if (example != NULL) {
        example->who = *who;
        example->n_frames = stack->count;
        memcpy(example->words, stack->at, bytes);
        tally_set_example(occurrence, example);
    }
}

/* Copies an entry, and into `copy` any stack that is still to be unwound. It needs the lock. */
static void tally_copy(const struct tally_entry *entry, int64_t now_ns, struct xtc__tally *out,
                       struct xtc__stack_copy *copy) {
    const struct tally_example *example = entry->example;

    *out = (struct xtc__tally){.key = entry->key,
                               .total = entry->total,
                               .first_ns = entry->last_ns,
                               .last_ns = entry->last_ns,
                               .peer = entry->peer,
                               .n_same_peer = entry->n_same_peer,
                               .reason = entry->reason};
    memcpy(out->label, entry->label, sizeof out->label);
    for (const struct tally_period *period = entry->periods;
         period < entry->periods + TALLY_PERIODS; period++) {
        if (period->number != 0 && now_ns / TALLY_PERIOD_NS + 1 - period->number < TALLY_PERIODS) {
            out->recent.count += period->amount.count;
            out->recent.ns += period->amount.ns;
            out->recent.n_seconds += period->amount.n_seconds;
            out->longest_ns =
                period->longest_ns > out->longest_ns ? period->longest_ns : out->longest_ns;
            out->first_ns = xtc__earlier(out->first_ns, period->first_ns);
        }
    }
    copy->n_words = 0;
    if (example == NULL) {
        return;
    }
    out->who = example->who;
    xtc__copy_text(out->cause, sizeof out->cause, example->cause);
    out->stack.count = example->n_frames;
    memcpy(out->stack.at, example->words, (size_t)example->n_frames * sizeof *out->stack.at);
    if (copy->words != NULL && out->recent.count != 0) {
        copy->at = example->copy.at;
        copy->n_words = example->copy.n_words;
        memcpy(copy->words, example->words, copy->n_words * sizeof *copy->words);
    }
}

void xtc__tallies_read(const struct xtc__record_reader *reader, bool with_stacks) {
    struct xtc__stack_copy copy = {
        .words = with_stacks ? malloc(XTC__STACK_COPY_WORDS_MAX * sizeof *copy.words) : NULL};
    int64_t now_ns = xtc__real_seam.clock_mono();

    for (int i = 0; i < TALLY_WAYS << TALLY_SET_BITS; i++) {
        struct tally_set *set = &tally_sets[i / TALLY_WAYS];
        struct xtc__tally tally;
        bool is_used;

        for (unsigned turn = 0; !tally_lock(set);) {
            xtc__real_seam.relax(turn += TALLY_LOCK_SPINS);
        }
        if ((is_used = set->entries[i % TALLY_WAYS].key.kind != 0)) {
            tally_copy(&set->entries[i % TALLY_WAYS], now_ns, &tally, &copy);
        }
        xtc__spin_unlock_out_of_order(&set->lock);
        if (is_used && copy.n_words != 0) {
            tally.stack.count = XTC_PEEK(&xtc__stack_copy_unwind)(&copy, tally.stack.at);
        }
        if (is_used) {
            reader->tally(&tally, reader->user);
        }
    }
    free(copy.words);
}

/* A set that was locked at the fork may be half way through a change, so its examples are left. */
void xtc__tallies_forget(void) {
    for (int i = 0; tally_sets != NULL && i < TALLY_WAYS << TALLY_SET_BITS; i++) {
        if (tally_sets[i / TALLY_WAYS].lock.held == 0) {
            free(tally_sets[i / TALLY_WAYS].entries[i % TALLY_WAYS].example);
        }
    }
    free(tally_sets);
    tally_sets = NULL;
}
