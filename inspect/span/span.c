/* Beginning and ending spans, and passing them on to children and servers. */
#include "inspect/span/span.h"

#include <stdlib.h>

#include "inspect/span/strand.h"
#include "inspect/who.h"
#include "probes/probes.h"
#include "xtc/mem/block.h"
#include "xtc/sched/record/history.h"

XTC_PROBE_SITE static void span_announce_begin(uint64_t id, const char *name, uint64_t task_id) {
    XTC_PROBE(SPAN_BEGIN, id, name, (uintptr_t)task_id);
    (void)id, (void)name, (void)task_id;
}

XTC_PROBE_SITE static void span_announce_end(uint64_t id, const char *name, int64_t duration_ns) {
    XTC_PROBE(SPAN_END, id, name, duration_ns);
    (void)id, (void)name, (void)duration_ns;
}

static void span_record(xtc_tail_kind_t kind, const struct xtc__task *task,
                        const struct xtc__span *span) {
    if (xtc__recorder_wants(XTC_TAIL_SCHED)) {
        xtc__recorder_add_message(xtc__event_tag(kind, 0), task->id, span->id, span->name, 0);
    }
}

static struct xtc__strand *span_allocate(const char *call, bool is_traced) {
    struct xtc__block *block = xtc__block_alloc(
        call, is_traced ? sizeof(struct xtc__strand) : offsetof(struct xtc__strand, origin));
    struct xtc__strand *strand = block != NULL ? xtc__block_data(block) : NULL;

    if (strand != NULL) {
        strand->is_traced = is_traced;
        strand->has_wakers_path = false;
    }
    if (strand != NULL && is_traced) {
        strand->ready = strand->left = 0;
        strand->run = (struct xtc__stretches){0};
        strand->waker[0] = '\0';
        xtc__path_init(&strand->path);
    }
    return strand;
}

static void span_drop(struct xtc__span *span) {
    struct xtc__strand *strand = (struct xtc__strand *)span;

    if (strand->is_traced && strand->path.stack != NULL) {
        xtc__path_clear(&strand->path);
    }
    xtc__block_free(xtc__block_of(strand));
}

static void span_make_innermost(struct xtc__task *task, struct xtc__span *span) {
    task->fiber->span = span;
    task->fiber->span_name = span != NULL ? span->name : NULL;
    task->scope =
        (uint8_t)(span != NULL ? task->scope | XTC__SCOPE_SPAN : task->scope & ~XTC__SCOPE_SPAN);
}

/* The outer span's path rests while the inner one is open. */
static void span_push(struct xtc__task *task, struct xtc__strand *strand) {
    struct xtc__strand *outer = xtc__strand_of(task);

    if (outer != NULL && outer->is_traced) {
        xtc__strand_settle(outer, task,
                           strand->is_traced && !strand->is_borrowed ? strand->origin
                                                                     : xtc__path_now());
    }
    strand->span.outer = outer != NULL ? &outer->span : NULL;
    strand->depth = outer != NULL ? (uint8_t)(outer->depth + 1) : 1;
    span_make_innermost(task, &strand->span);
}

XTC_NOINLINE static void span_keep(struct xtc__strand *strand, const struct xtc__task *task,
                                   int64_t duration_ns) {
    struct xtc__kept_span *kept;

    xtc__strand_settle(strand, task, xtc__path_now());
    if ((kept = malloc(sizeof *kept)) != NULL) {
        kept->span = (struct xtc__slow_span){
            .id = strand->span.id, .began_ns = strand->began_ns, .duration_ns = duration_ns};
        xtc__who_is(task, &kept->span.who);
        kept->origin = strand->origin;
        kept->ticks = strand->since - strand->origin;
        xtc__path_copy(&kept->path, &strand->path);
        xtc__span_name_keep(strand->name, kept);
    }
}

static void span_count(struct xtc__strand *strand, const struct xtc__task *task) {
    const struct xtc_loop *loop = XTC_PEEK(&task->loop);
    int64_t now_ns = loop->seam->clock_mono(), duration_ns = now_ns - strand->began_ns;

    span_announce_end(strand->span.id, strand->span.name, duration_ns);
    span_record(XTC_TAIL_SPAN_END, task, &strand->span);
    if (strand->is_traced && xtc__span_name_would_keep(strand->name, now_ns, duration_ns)) {
        span_keep(strand, task, duration_ns);
    }
    xtc__span_name_count(strand->name, loop->number, duration_ns);
}

/* Gives the outer span the time of the inner one. A borrowed one's path is another request's. */
XTC_NOINLINE static void span_resume_outer(struct xtc__strand *outer, struct xtc__strand *inner,
                                           const struct xtc__task *task) {
    int64_t now = xtc__path_now();

    if (inner->is_traced && !inner->is_borrowed) {
        xtc__strand_settle(inner, task, now);
        xtc__path_append(&outer->path, &inner->path);
    } else {
        outer->path.other_ticks += now - outer->since;
    }
    outer->since = now;
}

static void span_pop(struct xtc__task *task) {
    struct xtc__strand *strand = xtc__strand_of(task);
    struct xtc__strand *outer = (struct xtc__strand *)strand->span.outer;

    if (!strand->is_borrowed) {
        span_count(strand, task);
    }
    if (outer != NULL && outer->is_traced) {
        span_resume_outer(outer, strand, task);
    }
    span_make_innermost(task, strand->span.outer);
    span_drop(&strand->span);
}

static void span_leave(struct xtc__task *task, const struct xtc__span *last) {
    xtc__runtime_enter();
    for (bool is_last = false; !is_last && xtc__span_of(task) != NULL; span_pop(task)) {
        is_last = xtc__span_of(task) == last;
    }
}

static struct xtc__span *span_lend(const char *call, struct xtc__task *task) {
    struct xtc__strand *own = xtc__strand_of(task);
    struct xtc__strand *copy = span_allocate(call, own->is_traced);

    if (copy == NULL) {
        return NULL;
    }
    memcpy(copy, own, offsetof(struct xtc__strand, is_borrowed));
    copy->is_borrowed = true;
    if (own->is_traced) {
        xtc__strand_settle(own, task, xtc__path_now());
        copy->origin = own->origin;
        copy->since = own->since;
        xtc__path_copy(&copy->path, &own->path);
    }
    return &copy->span;
}

static void span_borrow(struct xtc__task *task, struct xtc__span *lent, bool was_mailed) {
    struct xtc__strand *strand = (struct xtc__strand *)lent;

    if (strand->is_traced) {
        xtc__strand_take_up(strand, task, was_mailed);
    }
    span_push(task, strand);
}

/* No task begins two spans in one nanosecond. The id has 52 bits, which JSON's readers keep. */
static uint64_t span_draw_id(const struct xtc__task *task, int64_t now_ns) {
    const struct xtc_loop *loop = XTC_PEEK(&task->loop);
    uint64_t mixed =
        ((uint64_t)now_ns ^ task->id * UINT64_C(0x9e3779b97f4a7c15)) * UINT64_C(0xbf58476d1ce4e5b9);

    return xtc__loop_is_simulated(loop) ? loop->seam->next_serial()
                                        : mixed >> 13 | UINT64_C(1) << 51;
}

/* The first traced span of a program has every loop time its turns from then on. */
static bool span_is_traced(void) {
    if (!xtc__history_wants()) {
        return false;
    }
    if (XTC_UNLIKELY(
            (__atomic_load_n(&xtc__history_slow_paths, __ATOMIC_ACQUIRE) & XTC__SLOW_SPANS) == 0)) {
        xtc__history_set_slow_path(XTC__SLOW_SPANS, true);
    }
    return true;
}

int xtc_span_begin(const char *name, uint64_t id) {
    static const struct xtc__span_ops ops = {span_lend, span_borrow, span_drop, span_leave};
    struct xtc__task *task = xtc__current_fiber();
    struct xtc__span_name *known;
    struct xtc__strand *strand;

    xtc__runtime_enter();
    if (task == NULL || name == NULL || name[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, __func__,
                         task == NULL ? "the caller is not a fiber" : "the name is NULL or empty");
    }
    if (xtc__strand_of(task) != NULL && xtc__strand_of(task)->depth >= XTC_SPAN_DEPTH_MAX) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "spans nest at most %" PRIu64 " deep; is an xtc_span_end() missing?",
                              XTC_SPAN_DEPTH_MAX, 0);
    }
    if ((known = xtc__span_name_for(__func__, name)) == NULL ||
        (strand = span_allocate(__func__, span_is_traced())) == NULL) {
        return xtc_last_code();
    }
    strand->name = known;
    strand->is_borrowed = false;
    strand->began_ns = XTC_PEEK(&task->loop)->seam->clock_mono();
    if (strand->is_traced) {
        strand->since = strand->origin = xtc__path_now();
    }
    strand->span = (struct xtc__span){
        &ops, NULL, id != 0 ? id : span_draw_id(task, strand->began_ns), known->text};
    span_push(task, strand);
    span_announce_begin(strand->span.id, known->text, task->id);
    span_record(XTC_TAIL_SPAN_BEGIN, task, &strand->span);
    return XTC_OK;
}

int xtc_span_end(void) {
    struct xtc__task *task = xtc__current();
    const struct xtc__strand *strand = xtc__strand_of(task);

    xtc__runtime_enter();
    if (strand == NULL || strand->is_borrowed) {
        return xtc__fail(XTC_E_INVAL, __func__,
                         strand == NULL ? "the caller has begun no span"
                                        : "the caller's span is inherited, and is not its to end");
    }
    span_pop(task);
    return XTC_OK;
}

uint64_t xtc_span_id(void) {
    return xtc__span_id_of(xtc__current());
}
