/*
 * Select. It never holds more than one lock, so the order of its cases does not matter.
 *
 * A round first *polls*: it chooses at random among the cases that seem ready, and tries that one.
 * If none is, it *registers* one waiter with every case, and waits. A channel or a future claims
 * that waiter before it grants, so only one case takes effect. Mail and descriptors only wake the
 * fiber, which then claims its own waiter and polls again. So does a select that finds a case ready
 * while it registers, since it could not claim both itself and a partner in one step.
 */
#include <xtc_select.h>

#include "xtc/base/text.h"
#include "xtc/chan/chan.h"
#include "xtc/io/fd_wait.h"
#include "xtc/lock/future/future.h"
#include "xtc/proc/proc.h"
#include "xtc/stream/stream.h"

/* Values of xtc_case_t.kind. */
enum { CASE_NEVER, CASE_RECV, CASE_SEND, CASE_MAIL, CASE_FD, CASE_FUTURE, CASE_STREAM };

enum {
    SELECT_NODES_ON_STACK = 8,
    /* A plain thread cannot sleep on channels and descriptors at once, so it polls the latter. */
    SELECT_PAUSE_MIN_NS = 50000,
    SELECT_PAUSE_MAX_NS = 4000000,
    SELECT_NOT_READY = 1, /* a result beside the XTC_E_ codes */
};

/* The state of a case for a descriptor. It lasts for the whole call, so that a close is noticed. */
struct select_fd {
    struct xtc__watch watch;
    struct xtc__fd_waiter fd_waiter;
};

/* The state of one case. Only a channel's uses all of `node`. */
struct select_entry {
    struct xtc__chan *chan;
    struct xtc__chan_node node;
    struct select_fd *fd;
};

/* One call. It lives on the caller's stack. */
struct select_call {
    struct xtc__waiter waiter;
    const xtc_case_t *cases;
    size_t n;
    size_t which; /* the case that is behind the result, or `n` */
    struct select_entry *entries;
    struct select_fd *fds;
    size_t n_fds;
    bool has_mail;
};

static const char select_name[] = "xtc_select";

/* ---- Cases ---- */

static xtc_case_t case_of(uint32_t kind, const void *object, const void *item) {
    return (xtc_case_t){object != NULL ? kind : CASE_NEVER, 0, (uintptr_t)object,
                        (void *)(uintptr_t)item};
}

xtc_case_t xtc_case_recv(xtc_chan_t *chan, void *item) {
    return case_of(CASE_RECV, chan, item);
}

xtc_case_t xtc_case_send(xtc_chan_t *chan, const void *item) {
    return case_of(CASE_SEND, chan, item);
}

xtc_case_t xtc_case_future(xtc_future_t *future) {
    return case_of(CASE_FUTURE, future, NULL);
}

xtc_case_t xtc_case_mail(void) {
    return (xtc_case_t){.kind = CASE_MAIL};
}

xtc_case_t xtc_case_fd(int fd, uint32_t interest) {
    return (xtc_case_t){fd >= 0 ? CASE_FD : CASE_NEVER, interest, (uint64_t)fd, NULL};
}

xtc_case_t xtc_case_stream(xtc_stream_t stream, uint32_t interest) {
    return (xtc_case_t){stream != 0 ? CASE_STREAM : CASE_NEVER, interest, stream, NULL};
}

static inline bool case_has_fd(const xtc_case_t *each) {
    return each->kind == CASE_FD || each->kind == CASE_STREAM;
}

static inline bool case_is_channel(const xtc_case_t *each) {
    return each->kind == CASE_RECV || each->kind == CASE_SEND;
}

static inline enum xtc__chan_side case_side(const xtc_case_t *each) {
    return each->kind == CASE_SEND ? XTC__CHAN_SEND : XTC__CHAN_RECV;
}

static xtc_future_t *case_future(const xtc_case_t *each) {
    return (xtc_future_t *)(uintptr_t)each->object;
}

/* ---- Setting up ---- */

static int select_prepare_fd(const xtc_case_t *each, struct xtc__watch *watch) {
    int rc;

    *watch = (struct xtc__watch){.interest = each->interest};
    if ((rc = xtc__check_interest(select_name, &watch->interest)) != XTC_OK) {
        return rc;
    }
    watch->wakes_on = watch->interest;
    return each->kind == CASE_FD ? xtc__fd_use_begin(&watch->use, select_name, (int)each->object)
                                 : xtc__stream_watch(select_name, each->object, watch);
}

/* Checks a case that is not for a channel. The first descriptor allocates the state of them all. */
XTC_NOINLINE static int select_prepare_other(struct select_call *call, size_t i) {
    const xtc_case_t *each = &call->cases[i];
    size_t n_fds = 0;

    if (each->kind == CASE_MAIL) {
        call->has_mail = true;
        return xtc__proc_self() != NULL ? XTC_OK : xtc__fail_not_proc(select_name);
    }
    if (!case_has_fd(each)) {
        return each->kind == CASE_NEVER || each->kind == CASE_FUTURE
                   ? XTC_OK
                   : xtc__fail_with(XTC_E_INVAL, select_name,
                                    "case %" PRIu64 " is not from an xtc_case_ function", i, 0);
    }
    if (call->fds == NULL) {
        for (size_t at = i; at < call->n; at++) {
            n_fds += case_has_fd(&call->cases[at]);
        }
        if ((call->fds = xtc__alloc(select_name, n_fds * sizeof *call->fds)) == NULL) {
            return XTC_E_NOMEM;
        }
    }
    call->entries[i].fd = &call->fds[call->n_fds++];
    return select_prepare_fd(each, &call->entries[i].fd->watch);
}

static inline int select_prepare(struct select_call *call) {
    for (size_t i = 0; i < call->n; i++) {
        const xtc_case_t *each = &call->cases[i];
        int rc = XTC_OK;

        if (XTC_UNLIKELY(!case_is_channel(each))) {
            rc = select_prepare_other(call, i);
        } else if (XTC_UNLIKELY((call->entries[i].chan = xtc__chan_find(each->object)) == NULL)) {
            rc = xtc__chan_fail(select_name, each->object, XTC_E_INVAL);
        }
        if (XTC_UNLIKELY(rc != XTC_OK)) {
            call->which = rc != XTC_E_NOMEM ? i : call->n;
            return rc;
        }
    }
    return XTC_OK;
}

/* ---- Polling ---- */

/* Returns the result of a case that takes nothing, or SELECT_NOT_READY. */
XTC_NOINLINE static int select_check(const struct select_call *call, size_t i) {
    const xtc_case_t *each = &call->cases[i];
    uint32_t ready = 0;
    int rc = XTC_OK;

    if (each->kind == CASE_MAIL) {
        ready = xtc__proc_has_mail(xtc__proc_self());
    } else if (each->kind == CASE_FUTURE) {
        ready = (uint32_t)xtc_future_ready(case_future(each));
    } else if (each->kind == CASE_FD || each->kind == CASE_STREAM) {
        struct xtc__watch *watch = &call->entries[i].fd->watch; /* NOLINT: it has been prepared */

        ready = watch->has_unread;
        rc = ready != 0         ? XTC_OK
             : watch->has_layer ? xtc__stream_poll_layer(each->object, watch, &ready)
                                : xtc__fd_poll_now(&watch->use, watch->interest, &ready);
    }
    return rc != XTC_OK || ready != 0 ? rc : SELECT_NOT_READY;
}

static inline bool select_one_in(size_t count) {
    return xtc__this_seam()->random(&xtc__this_thread()->random_state) * (uint64_t)count >> 32 == 0;
}

/*
 * Chooses evenly among the cases that seem ready, in one pass. Returns `n` if there is none. For a
 * case that takes nothing, `*rc` gets its result.
 */
static inline size_t select_choose(const struct select_call *call, int *rc) {
    size_t chosen = call->n;
    size_t n_ready = 0;

    for (size_t i = 0; i < call->n; i++) {
        const xtc_case_t *each = &call->cases[i];
        int result = XTC_UNLIKELY(!case_is_channel(each)) ? select_check(call, i)
                     : xtc__chan_seems_ready(call->entries[i].chan, each->object, case_side(each))
                         ? XTC_OK
                         : SELECT_NOT_READY;

        /* A failure has set the last error, so it is reported before another can replace that. */
        if (result != SELECT_NOT_READY &&
            (result != XTC_OK || ++n_ready == 1 || select_one_in(n_ready))) {
            chosen = i;
            if ((*rc = result) != XTC_OK) {
                break;
            }
        }
    }
    return chosen;
}

/*
 * A select that is over makes its channels seem ready until it runs again. Finding that out case by
 * case, with a new choice each time, would take quadratic time, so this clears them in one pass.
 */
XTC_NOINLINE static void select_prune(const struct select_call *call) {
    for (size_t i = 0; i < call->n; i++) {
        const xtc_case_t *each = &call->cases[i];
        struct xtc__chan *chan = case_is_channel(each) ? call->entries[i].chan : NULL;

        if (chan != NULL && xtc__chan_seems_ready(chan, each->object, case_side(each))) {
            xtc__chan_lock(chan);
            if (chan->live_token == each->object) {
                xtc__chan_prune(&chan->ends[!case_side(each)]);
            }
            xtc__chan_unlock(chan);
        }
    }
}

/* Carries out a ready case and returns its result, or else returns SELECT_NOT_READY. */
static inline int select_poll(struct select_call *call) {
    int rc = XTC_OK;

    while ((call->which = select_choose(call, &rc)) != call->n) {
        const xtc_case_t *each = &call->cases[call->which];

        if (!case_is_channel(each)) {
            return rc;
        }
        rc = xtc__chan_try(call->entries[call->which].chan, each->object, case_side(each),
                           each->item);
        if (XTC_LIKELY(rc != XTC_E_AGAIN)) {
            return XTC_LIKELY(rc == XTC_OK) ? rc : xtc__chan_fail(select_name, each->object, rc);
        }
        select_prune(call);
    }
    return SELECT_NOT_READY;
}

/*
 * Takes and releases each lock, for a select that will not wait. The stores of a send that has
 * returned may not be visible here yet, but its lock is.
 */
XTC_NOINLINE static void select_pass_locks(const struct select_call *call) {
    for (size_t i = 0; i < call->n; i++) {
        if (case_is_channel(&call->cases[i])) {
            xtc__chan_lock(call->entries[i].chan);
            xtc__chan_unlock(call->entries[i].chan);
        }
    }
    if (call->has_mail) {
        xtc__proc_unlock(xtc__proc_self(), xtc__proc_lock_own(xtc__proc_self()));
    }
}

/* ---- Waiting ---- */

/* The grant that stands for case `i`. One more than that says that its channel was closed. */
static inline uint32_t select_grant_of(size_t i) {
    return 2 * (uint32_t)i + 1;
}

/* Whether an end has a waiter that `self` could pair with. The caller holds the channel's lock. */
static inline bool select_has_partner(struct xtc__chan_end *end, const struct xtc__waiter *self) {
    XTC_LIST_EACH(link, &end->nodes) {
        const struct xtc__waiter *other =
            XTC_CONTAINER_OF(link, struct xtc__chan_node, link)->waiter;

        if (other != self && XTC_LOAD(&other->claim, RELAXED) != XTC__CLAIM_TAKEN) {
            return true;
        }
    }
    return false;
}

/* Joins a channel's queue and returns SELECT_NOT_READY, unless the case needs no wait. */
static inline int select_join_channel(struct select_call *call, size_t i) {
    const xtc_case_t *each = &call->cases[i];
    struct xtc__chan *chan = call->entries[i].chan;
    struct xtc__chan_node *node = &call->entries[i].node;
    enum xtc__chan_side side = case_side(each);
    int rc = SELECT_NOT_READY;

    xtc__chan_lock(chan);
    if (XTC_UNLIKELY(chan->live_token != each->object ||
                     (each->item == NULL && chan->item_size != 0))) {
        rc = XTC_E_INVAL;
    } else if (chan->is_closed || chan->len != (side == XTC__CHAN_SEND ? chan->cap : 0) ||
               select_has_partner(&chan->ends[!side], &call->waiter)) {
        rc = XTC_OK;
    } else {
        node->waiter = &call->waiter;
        node->item = each->item;
        node->grant = select_grant_of(i);
        xtc__chan_link(&chan->ends[side], node);
        xtc__chan_note_user(chan, side, call->waiter.task != NULL ? call->waiter.task->id : 0);
    }
    xtc__chan_unlock(chan);
    return rc == XTC_E_INVAL ? xtc__chan_fail(select_name, each->object, rc) : rc;
}

/*
 * Registers case `i`, and returns SELECT_NOT_READY. Otherwise nothing is registered, and the result
 * is XTC_OK if the case is ready, or a failure.
 */
static inline int select_register(struct select_call *call, size_t i) {
    const xtc_case_t *each = &call->cases[i];
    struct select_fd *fd;
    int rc;

    if (XTC_LIKELY(case_is_channel(each))) {
        return select_join_channel(call, i);
    }
    if (each->kind == CASE_FUTURE) {
        return xtc__future_add_waiter(case_future(each), &call->waiter, select_grant_of(i))
                   ? SELECT_NOT_READY
                   : XTC_OK;
    }
    if (!case_has_fd(each) || call->waiter.task == NULL) {
        return SELECT_NOT_READY;
    }
    fd = call->entries[i].fd;
    rc = xtc__fd_waiter_begin(&fd->watch.use, &fd->fd_waiter,
                              &(struct xtc__io_request){.interest = fd->watch.wakes_on});
    return rc == XTC_OK ? SELECT_NOT_READY : rc;
}

static inline void select_unregister(struct select_call *call, size_t i) {
    const xtc_case_t *each = &call->cases[i];
    struct select_entry *entry = &call->entries[i];

    if (XTC_LIKELY(case_is_channel(each))) {
        (void)xtc__chan_leave(entry->chan, case_side(each), &entry->node);
    } else if (each->kind == CASE_FUTURE) {
        xtc__future_remove_waiter(case_future(each));
    } else if (case_has_fd(each) && call->waiter.task != NULL) {
        xtc__fd_waiter_end(&entry->fd->watch.use, &entry->fd->fd_waiter);
    }
}

static const struct select_call *select_of(const struct xtc__waiter *waiter) {
    return XTC_CONTAINER_OF(waiter, struct select_call, waiter);
}

static bool select_has_news(const struct xtc__waiter *waiter) {
    const struct select_call *call = select_of(waiter);
    bool has_news = call->has_mail && xtc__proc_mail_has_come(waiter);

    for (size_t i = 0; i < call->n_fds && !has_news; i++) {
        has_news = XTC_LOAD(&call->fds[i].fd_waiter.request.waiter.granted, RELAXED) != 0;
    }
    return has_news;
}

static bool select_describe(const struct xtc__waiter *waiter, xtc_proc_detail_t *out) {
    static const char *const phrases[] = {[CASE_RECV] = "receiving from channel ",
                                          [CASE_SEND] = "sending to channel ",
                                          [CASE_MAIL] = "mail",
                                          [CASE_FD] = "descriptor ",
                                          [CASE_STREAM] = "descriptor ",
                                          [CASE_FUTURE] = "a future"};
    const struct select_call *call = select_of(waiter);
    struct xtc__chan_partners partners = {.has_outside = call->n_fds != 0};
    char *text = out->wait_text;

    for (const xtc_case_t *each = call->cases; each < call->cases + call->n; each++) {
        if (each->kind == CASE_NEVER) {
            continue;
        }
        xtc__text_add(text, sizeof out->wait_text, text[0] != '\0' ? ", " : "");
        xtc__text_add(text, sizeof out->wait_text, phrases[each->kind]);
        if (case_has_fd(each)) {
            xtc__text_add_number(text, sizeof out->wait_text,
                                 (uint64_t)call->entries[each - call->cases].fd->watch.use.fd);
        } else if (!case_is_channel(each)) {
            partners.has_unknown = true;
        } else if (!xtc__chan_describe(each->object, case_side(each), out, &partners)) {
            out->n_blockers = 0;
            return false;
        }
    }
    xtc__text_add(text, sizeof out->wait_text, text[0] == '\0' ? "nothing" : "");
    xtc__chan_describe_end(out, partners);
    return true;
}

/*
 * Registers every case and waits once. If a case has taken effect or failed, it sets `which` and
 * returns that result. Otherwise it returns SELECT_NOT_READY, or a failure of xtc__wait().
 */
static int select_wait(struct select_call *call, int64_t deadline_ns) {
    static const struct xtc__wait_ops ops[] = {
        {.describe = select_describe},
        {.describe = select_describe, .is_ready = select_has_news},
        {.describe = select_describe, .is_ready = select_has_news, .wants_mail = true},
    };
    struct xtc__waiter *waiter = &call->waiter;
    size_t n_registered = 0;
    int rc = SELECT_NOT_READY;
    uint32_t granted;

    waiter->granted = 0;
    waiter->claim = XTC__CLAIM_OPEN;
    waiter->wait = (struct xtc__wait_desc){
        XTC_WAITS_SELECT, &ops[call->has_mail ? 2 : call->n_fds != 0], (uintptr_t)call->cases, 0};
    while (n_registered < call->n &&
           (rc = select_register(call, n_registered)) == SELECT_NOT_READY) {
        n_registered++;
    }
    call->which = rc < XTC_OK ? n_registered : call->n;
    rc = rc == SELECT_NOT_READY ? xtc__wait(waiter, deadline_ns) : rc;
    /* A wait that failed has claimed the waiter already. */
    if ((rc == XTC_OK || call->which != call->n) && XTC_LOAD(&waiter->granted, ACQUIRE) == 0) {
        (void)xtc__wait_give_up(waiter);
    }
    granted = XTC_PEEK(&waiter->granted);
    call->which = granted != 0 ? (granted - 1) / 2 : call->which;
    for (size_t i = 0; i < n_registered; i++) {
        if (i != call->which || !case_is_channel(&call->cases[i])) {
            select_unregister(call, i);
        }
    }
    if (granted == 0) {
        return rc == XTC_OK ? SELECT_NOT_READY : rc;
    }
    return granted % 2 == 1 ? XTC_OK : xtc__chan_fail(select_name, 0, XTC_E_CLOSED);
}

/* Waits and polls in turn, with the results of select_wait() other than SELECT_NOT_READY. */
static int select_wait_for_any(struct select_call *call, int64_t timeout_ns) {
    int64_t deadline_ns = xtc__deadline_after(timeout_ns);
    int64_t pause_ns = SELECT_PAUSE_MIN_NS;

    for (;;) {
        int64_t until_ns = deadline_ns;
        bool is_late;
        int rc;

        if (XTC_UNLIKELY(call->waiter.task == NULL && call->n_fds != 0)) {
            until_ns = xtc__earlier(deadline_ns, xtc__deadline_after(pause_ns));
            pause_ns = xtc__earlier(2 * pause_ns, SELECT_PAUSE_MAX_NS);
        }
        rc = select_wait(call, until_ns);
        if (XTC_LIKELY(call->which != call->n) || (rc != SELECT_NOT_READY && rc != XTC_E_AGAIN)) {
            return rc;
        }
        /* Whoever keeps making a case ready, and taking it again, must not hold the timeout off. */
        is_late = deadline_ns != XTC_NEVER && xtc_clock_mono() >= deadline_ns;
        if ((rc = select_poll(call)) != SELECT_NOT_READY) {
            return rc;
        }
        if (call->waiter.task != NULL && xtc__abort_is_due(call->waiter.task)) {
            return XTC_E_ABORTED;
        }
        if (is_late) {
            return XTC_E_AGAIN;
        }
    }
}

/* Returns the call's result. For a failure of the wait itself, it sets `*has_failed_to_wait`. */
static inline int select_run(struct select_call *call, int64_t timeout_ns,
                             bool *has_failed_to_wait) {
    int rc = select_prepare(call);

    if (XTC_UNLIKELY(xtc__has_expired(timeout_ns)) && rc == XTC_OK) {
        select_pass_locks(call);
    }
    if (XTC_UNLIKELY(rc != XTC_OK) || (rc = select_poll(call)) != SELECT_NOT_READY) {
        return rc;
    }
    if (!xtc__has_expired(timeout_ns) && !xtc__waiter_init(&call->waiter)) {
        return xtc__fail_cannot_wait(select_name);
    }
    rc = xtc__has_expired(timeout_ns) ? XTC_E_AGAIN : select_wait_for_any(call, timeout_ns);
    *has_failed_to_wait = call->which == call->n;
    return rc;
}

static inline int select_begin(const xtc_case_t *cases, size_t n) {
    struct xtc__task *task = xtc__current();

    if (XTC_UNLIKELY(cases == NULL && n != 0)) {
        return xtc__fail(XTC_E_INVAL, select_name, "the cases are NULL");
    }
    if (XTC_UNLIKELY(n > XTC_SELECT_CASES_MAX)) {
        return xtc__fail_with(XTC_E_RANGE, select_name,
                              "%" PRIu64 " cases are more than the limit of %" PRIu64, n,
                              XTC_SELECT_CASES_MAX);
    }
    return task != NULL ? xtc__checkpoint(select_name, task) : XTC_OK;
}

int xtc_select(xtc_case_t *cases, size_t n, size_t *which, int64_t timeout_ns) {
    struct select_entry on_stack[SELECT_NODES_ON_STACK];
    struct select_call call;
    bool has_failed_to_wait = false;
    int rc = select_begin(cases, n);

    call.cases = cases;
    call.n = call.which = n;
    call.entries = on_stack;
    call.fds = NULL;
    call.n_fds = 0;
    call.has_mail = false;
    if (XTC_UNLIKELY(n > SELECT_NODES_ON_STACK) && rc == XTC_OK &&
        (call.entries = xtc__alloc(select_name, n * sizeof *call.entries)) == NULL) {
        rc = XTC_E_NOMEM;
    }
    rc = XTC_LIKELY(rc == XTC_OK) ? select_run(&call, timeout_ns, &has_failed_to_wait) : rc;
    if (XTC_UNLIKELY(call.entries != on_stack || call.fds != NULL)) {
        if (call.which != n && cases[call.which].kind == CASE_STREAM) {
            rc = xtc__stream_explain(select_name, cases[call.which].object, rc);
        }
        xtc_free(call.entries != on_stack ? call.entries : NULL);
        xtc_free(call.fds);
    }
    if (which != NULL) {
        *which = call.which;
    }
    return XTC_UNLIKELY(has_failed_to_wait) ? xtc__wait_fail(select_name, rc) : rc;
}
