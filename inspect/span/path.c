#include "inspect/span/path.h"

#include <stdlib.h>
#include <string.h>

#include "inspect/span/span.h"

/* The most memory for stacks, over all open and kept spans. Beyond it, spans go without. */
enum { PATH_STACKS_BYTES_MAX = 16 << 20 };

/* Only `n_refs` changes, and it is atomic. */
struct xtc__path_stack {
    uint32_t n_refs;
    struct xtc__part_key key;
    int64_t ticks;
    struct xtc__stack_copy copy;
    uintptr_t words[];
};

struct xtc__path_clock xtc__path_clock;
static size_t path_stacks_bytes; /* atomic */

/* The shortest of a few tries is taken, in case the thread is preempted between the two clocks. */
void xtc__spans_start_clock(void) {
    enum { TRIES = 3, TRY_US = 10 };

    xtc__path_clock = (struct xtc__path_clock){xtc__cpu_counter_is_steady(), INT64_MAX};
    for (int i = 0; i < TRIES; i++) {
        int64_t before = xtc__path_now(), start_ns = xtc__real_seam.clock_mono(), passed_ns, rate;

        while ((passed_ns = xtc__real_seam.clock_mono() - start_ns) < TRY_US * XTC_US) {
        }
        rate = (xtc__path_now() - before) * XTC_US / passed_ns;
        xtc__path_clock.ticks_per_us =
            xtc__earlier(xtc__path_clock.ticks_per_us, rate > 0 ? rate : 1);
    }
}

static size_t path_stack_bytes(size_t n_words) {
    return sizeof(struct xtc__path_stack) + n_words * sizeof(uintptr_t);
}

static void path_set_stack(struct xtc__path *path, struct xtc__path_stack *stack) {
    struct xtc__path_stack *old = path->stack;

    if (stack != NULL) {
        (void)XTC_FETCH_ADD(&stack->n_refs, 1, RELAXED);
    }
    path->stack = stack;
    if (old != NULL && XTC_UNREF(&old->n_refs)) {
        (void)XTC_FETCH_SUB(&path_stacks_bytes, path_stack_bytes(old->copy.n_words), RELAXED);
        free(old);
    }
}

void xtc__path_keep_stack(struct xtc__path *path, const struct xtc__task *task,
                          struct xtc__part_key key, int64_t ticks) {
    struct xtc__path_stack *stack;
    struct xtc__stack_copy copy;

    if ((path->stack != NULL && path->stack->ticks >= ticks) ||
        XTC_PEEK(&path_stacks_bytes) >= PATH_STACKS_BYTES_MAX) {
        return;
    }
    xtc__stack_copy_plan_suspended(&copy, task);
    if ((stack = malloc(path_stack_bytes(copy.n_words))) != NULL) {
        (void)XTC_FETCH_ADD(&path_stacks_bytes, path_stack_bytes(copy.n_words), RELAXED);
        copy.words = stack->words;
        xtc__stack_copy_fill(&copy);
        stack->n_refs = 0;
        stack->key = key;
        stack->ticks = ticks;
        stack->copy = copy;
        path_set_stack(path, stack);
    }
}

void xtc__path_copy(struct xtc__path *to, const struct xtc__path *from) {
    memcpy(to, from, offsetof(struct xtc__path, parts) + (size_t)from->n_parts * sizeof *to->parts);
    to->stack = NULL;
    path_set_stack(to, from->stack);
}

void xtc__path_clear(struct xtc__path *path) {
    path_set_stack(path, NULL);
    xtc__path_init(path);
}

static bool path_keys_match(struct xtc__part_key a, struct xtc__part_key b) {
    return a.who == b.who && a.subject == b.subject && a.kind == b.kind &&
           a.waits_for == b.waits_for;
}

struct xtc__part *xtc__path_add(struct xtc__path *path, struct xtc__part_key key,
                                struct xtc__stretches time) {
    struct xtc__part *end = path->parts + path->n_parts, *part = end;

    for (struct xtc__part *each = path->parts; each < end; each++) {
        if (path_keys_match(each->key, key)) {
            bool is_longest = time.longest > each->time.longest;

            time.ticks += each->time.ticks;
            time.count += each->time.count;
            each->time = is_longest ? time : each->time;
            each->time.ticks = time.ticks;
            each->time.count = time.count;
            return is_longest ? each : NULL;
        }
        part = part == end || each->time.ticks < part->time.ticks ? each : part;
    }
    if (path->n_parts < XTC__PATH_PARTS) {
        part = &path->parts[path->n_parts++];
    } else if (part->time.ticks < time.ticks) {
        path->other_ticks += part->time.ticks;
    } else {
        path->other_ticks += time.ticks;
        return NULL;
    }
    part->key = key;
    part->time = time;
    part->object = 0;
    part->text[0] = '\0';
    return part;
}

/* The key of the largest part, without the task if that only waited. Its kind is 0 if there is
 * none. */
static struct xtc__part_key path_cause_of(const struct xtc__path *path) {
    struct xtc__part_key cause = {0};
    int64_t most = path->ready_ticks;

    for (const struct xtc__part *part = path->parts; part < path->parts + path->n_parts; part++) {
        if (part->time.ticks > most) {
            most = part->time.ticks;
            cause = part->key;
        }
    }
    cause.who = cause.kind == XTC__PART_WAIT && cause.subject != 0 ? 0 : cause.who;
    return cause;
}

bool xtc__paths_share_cause(const struct xtc__path *a, const struct xtc__path *b) {
    return path_keys_match(path_cause_of(a), path_cause_of(b));
}

void xtc__path_append(struct xtc__path *path, const struct xtc__path *inner) {
    path->ready_ticks += inner->ready_ticks;
    path->other_ticks += inner->other_ticks;
    for (const struct xtc__part *from = inner->parts; from < inner->parts + inner->n_parts;
         from++) {
        struct xtc__part *part = xtc__path_add(path, from->key, from->time);

        if (part != NULL) {
            struct xtc__stretches time = part->time;

            *part = *from;
            part->time = time;
        }
    }
    if (inner->stack != NULL && (path->stack == NULL || path->stack->ticks < inner->stack->ticks)) {
        path_set_stack(path, inner->stack);
    }
}

static int path_by_time(const void *left, const void *right) {
    int64_t a = ((const struct xtc__span_part *)left)->ns,
            b = ((const struct xtc__span_part *)right)->ns;

    return (a < b) - (a > b);
}

void xtc__path_read(struct xtc__path *path, const struct xtc__slow_span *span, int64_t origin,
                    int64_t ticks, const struct xtc__record_reader *reader) {
    double rate = (double)span->duration_ns / (double)(ticks > 0 ? ticks : 1);
    struct xtc__span_part all[XTC__PATH_PARTS + 2] = {
        {.kind = XTC__PART_READY, .ns = (int64_t)(rate * (double)path->ready_ticks)},
        {.kind = XTC__PART_OTHER, .ns = (int64_t)(rate * (double)path->other_ticks)}};
    size_t count = 2;

    for (const struct xtc__part *part = path->parts; part < path->parts + path->n_parts; part++) {
        struct xtc__span_part *out = &all[count++];

        out->kind = part->key.kind;
        out->ns = (int64_t)(rate * (double)part->time.ticks);
        out->count = part->time.count;
        out->who = part->who;
        out->longest_began_ns =
            span->began_ns + (int64_t)(rate * (double)(part->time.longest_from - origin));
        out->longest_ns = (int64_t)(rate * (double)part->time.longest);
        out->loop = part->time.loop;
        out->waits_for = (xtc_waits_for_t)part->key.waits_for;
        out->object = part->object;
        memcpy(out->text, part->text, strlen(part->text));
        if (path->stack != NULL && path_keys_match(path->stack->key, part->key)) {
            out->stack.count = XTC_PEEK(&xtc__stack_copy_unwind)(&path->stack->copy, out->stack.at);
        }
    }
    qsort(all, count, sizeof *all, path_by_time);
    for (size_t i = 0; i < count && all[i].ns > 0; i++) {
        reader->span_part(&all[i], reader->user);
    }
}
