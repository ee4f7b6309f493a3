/*
 * The calls that receive messages. Hibernation is here too, since it is a receive that leaves the
 * message queued.
 */
#include <string.h>

#include "probes/probes.h"
#include "xtc/proc/proc.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/pace.h"
#include "xtc/sched/wait.h"

/*
 * Moves the incoming mail to the receiver's `own` list, and returns true if there was any. The
 * caller holds the mailbox's lock.
 */
static inline bool recv_collect(struct xtc__mailbox *mailbox) {
    if (mailbox->incoming.first == NULL) {
        return false;
    }
    xtc__messages_append(&mailbox->own, mailbox->incoming.first, mailbox->incoming.last);
    mailbox->incoming.first = NULL;
    return true;
}

struct recv_goal {
    struct xtc__mailbox *mailbox;
    struct xtc__block *const *end;
};

/*
 * The `is_over` function of a receive. A sender that finds the receiver parked appends straight to
 * the `own` list, so after a wake the receiver can usually see the message without the lock.
 */
XTC_INLINE bool recv_has_arrived(void *arg, bool is_locked) {
    const struct recv_goal *goal = arg;

    return is_locked ? recv_collect(goal->mailbox) : *goal->end != NULL;
}

static uint64_t recv_count_accepted(const void *mailbox) {
    return XTC_PEEK(&((const struct xtc__mailbox *)mailbox)->n_accepted);
}

XTC_NOINLINE static void recv_pace(struct xtc_loop *loop, const struct xtc__mailbox *mailbox) {
    xtc__pace_pause(loop, &loop->for_items,
                    (struct xtc__paced){recv_count_accepted, mailbox,
                                        mailbox->n_taken + mailbox->n_saved, mailbox->cap, false});
}

/* Waits until `*end`, the link at the end of the receiver's own list, has a message. */
XTC_INLINE int recv_wait(struct xtc__proc *self, struct xtc__block *const *end, int64_t deadline_ns,
                         bool may_have_deadline) {
    struct recv_goal goal = {&self->mailbox, end};
    struct xtc_loop *loop = XTC_PEEK(&self->task.loop);

    if (xtc__pace_is_due(&loop->for_items)) {
        recv_pace(loop, &self->mailbox);
    }
    return xtc__park(&self->task,
                     (struct xtc__park_plan){.kind = XTC_WAITS_MESSAGE,
                                             .reason = XTC__WHY_MAILBOX,
                                             .wants_mail = true,
                                             .ignores_deadline = !may_have_deadline,
                                             .is_over = recv_has_arrived,
                                             .arg = &goal},
                     deadline_ns);
}

bool xtc__proc_mail_has_come(const struct xtc__waiter *waiter) {
    struct xtc__proc *self = xtc__proc_of(waiter->task);

    (void)recv_collect(&self->mailbox);
    return xtc__mailbox_depth(&self->mailbox) !=
           (self->task.recv_limits != 0 ? self->n_for_server : 0);
}

static bool recv_poll(struct xtc__proc *self) {
    uint64_t state = xtc__state_lock_to_park(&self->task.state);
    bool has_mail = recv_collect(&self->mailbox);

    xtc__state_unlock(&self->task.state, state);
    return has_mail;
}

XTC_NOINLINE static int recv_give_up(const char *call, struct xtc__proc *self, int rc) {
    if (rc == XTC_E_ABORTED) {
        return xtc__abort_deliver(call, &self->task);
    }
    return xtc__fail(rc, call, "timed out waiting for a message");
}

/*
 * The value of a `deadline_ns` that has not been worked out yet. The clock is read only when the
 * receiver is about to park.
 */
#define RECV_DEADLINE_UNSET INT64_C(-1)

/*
 * Gets more mail into the `own` list, waiting if need be. `end` is the link at the end of that
 * list, and `n_own` is the list's length. On XTC_OK, `*end` is a message.
 */
XTC_INLINE int recv_more(const char *call, struct xtc__proc *self, struct xtc__block *const *end,
                         size_t n_own, int64_t timeout_ns, int64_t *deadline_ns,
                         bool may_have_deadline) {
    struct xtc__task *task = &self->task;
    struct xtc__mailbox *mailbox = &self->mailbox;
    bool seems_empty = XTC_LOAD(&mailbox->n_accepted, RELAXED) - mailbox->n_taken == n_own;
    int rc;

    /*
     * A poll takes the lock even so. The stores of a send that has returned may not be visible here
     * yet, but its lock is.
     */
    if ((!seems_empty || xtc__has_expired(timeout_ns)) && recv_poll(self)) {
        return XTC_OK;
    }
    if (XTC_UNLIKELY(xtc__has_expired(timeout_ns) || task->fiber == NULL)) {
        return xtc__has_expired(timeout_ns) ? recv_give_up(call, self, XTC_E_AGAIN)
                                            : xtc__fail_cannot_wait(call);
    }
    if (*deadline_ns == RECV_DEADLINE_UNSET) {
        *deadline_ns = xtc__deadline_after(timeout_ns);
    }
    rc = recv_wait(self, end, *deadline_ns, may_have_deadline);
    return XTC_LIKELY(rc == XTC_OK) ? XTC_OK : recv_give_up(call, self, rc);
}

static inline int recv_begin(const char *call, struct xtc__proc *self) {
    if (XTC_UNLIKELY(self == NULL)) {
        (void)xtc__fail_not_proc(call);
        return XTC_E_INVAL;
    }
    if (XTC_UNLIKELY((self->task.recv_limits & XTC__RECV_MATCHING) != 0)) {
        return xtc__fail(XTC_E_INVAL, call, "a match function may not receive");
    }
    return xtc__checkpoint(call, &self->task);
}

static int recv_front_in_callback(const char *call, struct xtc__proc *self, int64_t timeout_ns);

/* Waits for a message. On XTC_OK, the one to take is first in the receiver's `own` list. */
static int recv_front(const char *call, struct xtc__proc *self, int64_t timeout_ns) {
    int64_t deadline_ns = RECV_DEADLINE_UNSET;
    int rc = recv_begin(call, self);

    if (XTC_LIKELY(rc == XTC_OK) && XTC_UNLIKELY(self->task.recv_limits != 0)) {
        return recv_front_in_callback(call, self, timeout_ns);
    }
    if (XTC_UNLIKELY(rc != XTC_OK) || self->mailbox.own.first != NULL) {
        return rc;
    }
    return recv_more(call, self, &self->mailbox.own.first, 0, timeout_ns, &deadline_ns, true);
}

XTC_NOINLINE static int recv_make_room(struct xtc__proc *self) {
    xtc__mailbox_admit_blocked(self);
    return XTC_OK;
}

XTC_PROBE_SITE static int recv_take_plainly(void **msg, size_t *size, struct xtc__proc *self,
                                            struct xtc__block **link) {
    struct xtc__block *message = *link;

    XTC_PROBE(MSG_RECV, self->task.id, message->from, message->size);
    *link = message->next;
    xtc__block_prefetch(message->next);
    *msg = xtc__block_data(message);
    if (size != NULL) {
        *size = message->size;
    }
    (void)XTC_FETCH_ADD(&self->mailbox.n_taken, 1, SEQ_CST);
    if (XTC_UNLIKELY(XTC_LOAD(&self->mailbox.has_blocked, SEQ_CST))) {
        return recv_make_room(self);
    }
    return XTC_OK;
}

XTC_NOINLINE static int recv_take_recorded(void **msg, size_t *size, struct xtc__proc *self,
                                           struct xtc__block **link) {
    const struct xtc__block *message = *link;

    if (xtc__recorder_wants(XTC_TAIL_MSG)) {
        xtc__recorder_add_message(xtc__event_tag(XTC_TAIL_RECV, xtc__message_event_size(message)),
                                  self->task.id, message->from, message,
                                  XTC_PEEK(&self->mailbox.n_accepted));
    }
    xtc__tsan_acquire(&self->task.state);
    return recv_take_plainly(msg, size, self, link);
}

/*
 * Takes the message at `link` out of the receiver's `own` list. `size` may be NULL. It always
 * returns XTC_OK.
 */
static inline int recv_take(void **msg, size_t *size, struct xtc__proc *self,
                            struct xtc__block **link) {
    return xtc__recorder_wants(XTC__RECORDER_ON_MESSAGE) ? recv_take_recorded(msg, size, self, link)
                                                         : recv_take_plainly(msg, size, self, link);
}

static inline int recv_take_front(void **msg, size_t *size, struct xtc__proc *self) {
    if (XTC_UNLIKELY(XTC_LOAD(&self->mailbox.n_saved, RELAXED) != 0)) {
        XTC_POKE(&self->mailbox.n_saved, self->mailbox.n_saved - 1);
        self->n_for_server -=
            self->n_for_server != 0 && self->mailbox.own.first->kind >= XTC__BLOCK_CALL;
    }
    return recv_take(msg, size, self, &self->mailbox.own.first);
}

static int recv_nothing(int rc, void **msg, size_t *size) {
    if (msg != NULL) {
        *msg = NULL;
    }
    if (size != NULL) {
        *size = 0;
    }
    return rc;
}

XTC_NOINLINE static int recv_any(void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = msg != NULL ? recv_front("xtc_recv", self, timeout_ns)
                         : xtc__fail(XTC_E_INVAL, "xtc_recv", "the output is NULL");

    return XTC_LIKELY(rc == XTC_OK) ? recv_take_front(msg, size, self)
                                    : recv_nothing(rc, msg, size);
}

/* The callers of this and recv_timed() have passed a checkpoint, and so have no deadline. */
XTC_NOINLINE static int recv_untimed(void **msg, size_t *size, struct xtc__proc *self) {
    int rc = recv_wait(self, &self->mailbox.own.first, XTC_NEVER, false);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return recv_nothing(recv_give_up("xtc_recv", self, rc), msg, size);
    }
    return recv_take(msg, size, self, &self->mailbox.own.first);
}

XTC_NOINLINE static int recv_timed(void **msg, size_t *size, int64_t timeout_ns,
                                   struct xtc__proc *self) {
    struct xtc__block **first = &self->mailbox.own.first;
    int64_t deadline_ns = RECV_DEADLINE_UNSET;
    int rc = recv_more("xtc_recv", self, first, 0, timeout_ns, &deadline_ns, false);

    return XTC_LIKELY(rc == XTC_OK) ? recv_take(msg, size, self, first)
                                    : recv_nothing(rc, msg, size);
}

int xtc_recv(void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();

    if (XTC_LIKELY(self != NULL && msg != NULL && self->task.recv_limits == 0 &&
                   xtc__checkpoint_passes(&self->task))) {
        if (self->mailbox.own.first != NULL) {
            return recv_take_front(msg, size, self);
        }
        if (timeout_ns == XTC_FOREVER && XTC_LIKELY(self->task.fiber != NULL)) {
            return recv_untimed(msg, size, self);
        }
        return recv_timed(msg, size, timeout_ns, self);
    }
    return recv_any(msg, size, timeout_ns);
}

int xtc_recv_ex(xtc_msg_t *out, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__block *message;
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = (xtc_msg_t){.data = NULL};
    rc = recv_front(__func__, self, timeout_ns);
    if (rc != XTC_OK) {
        return rc;
    }
    message = self->mailbox.own.first;
    out->from = message->from;
    out->is_signal = message->kind == XTC__BLOCK_SIGNAL;
    return recv_take_front(&out->data, &out->size, self);
}

int xtc_recv_into(void *buf, size_t cap, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = buf != NULL || cap == 0 ? recv_front(__func__, self, timeout_ns)
                                     : xtc__fail(XTC_E_INVAL, __func__, "the buffer is NULL");
    struct xtc__block *message = rc == XTC_OK ? self->mailbox.own.first : NULL;
    void *data;

    if (size != NULL) {
        *size = message != NULL ? message->size : 0;
    }
    if (message == NULL) {
        return rc;
    }
    if (message->size > cap) {
        return xtc__fail_with(XTC_E_RANGE, __func__,
                              "a message of %" PRIu64 " bytes does not fit a buffer of %" PRIu64,
                              message->size, cap);
    }
    (void)recv_take_front(&data, NULL, self);
    if (message->size != 0) {
        memcpy(buf, data, message->size);
    }
    rc = message->kind == XTC__BLOCK_SIGNAL ? XTC_RECV_SIGNAL : XTC_OK;
    xtc__block_free(message);
    return rc;
}

/* A selective receive in progress. */
struct recv_scan {
    xtc_match_fn match;
    void *user;
    struct xtc__block **link; /* points to the next message to examine */
    size_t n_passed;
};

/*
 * Moves a scan past the calls, casts and stops at the front of the `own` list. It remembers how far
 * they reach, so that later scans need not examine them again.
 */
static void recv_skip_servers_mail(struct xtc__proc *self, struct recv_scan *scan) {
    struct xtc__block *message = self->mailbox.own.first;

    if (message == NULL || message->kind < XTC__BLOCK_CALL) {
        return;
    }
    message = self->n_for_server != 0 ? self->last_for_server->next : message;
    for (; message != NULL && message->kind >= XTC__BLOCK_CALL; message = message->next) {
        self->last_for_server = message;
        self->n_for_server++;
    }
    if (scan->n_passed < self->n_for_server) {
        scan->link = &self->last_for_server->next;
        scan->n_passed = self->n_for_server;
    }
}

/* Continues a scan through the `own` list. Returns true if it stopped at a match. */
static bool recv_scan_on(struct xtc__proc *self, struct recv_scan *scan) {
    struct xtc__mailbox *mailbox = &self->mailbox;
    size_t n_saved = XTC_LOAD(&mailbox->n_saved, RELAXED);
    bool in_callback = self->task.recv_limits != 0;
    struct xtc__block *message;

    if (in_callback) {
        recv_skip_servers_mail(self, scan);
    } else {
        self->n_for_server = 0;
    }
    self->task.recv_limits |= XTC__RECV_MATCHING;
    xtc__tsan_acquire(&self->task.state);
    while ((message = *scan->link) != NULL &&
           ((in_callback && message->kind >= XTC__BLOCK_CALL) ||
            scan->match(xtc__block_data(message), message->size, scan->user) == 0)) {
        scan->link = &message->next;
        scan->n_passed++;
    }
    self->task.recv_limits &= (uint8_t)~XTC__RECV_MATCHING;
    XTC_STORE(&mailbox->n_saved,
              scan->n_passed >= n_saved ? scan->n_passed : n_saved - (message != NULL), RELAXED);
    if (message != NULL && message->next == NULL && scan->n_passed != 0) {
        mailbox->own.last = XTC_CONTAINER_OF(scan->link, struct xtc__block, next);
    }
    return message != NULL;
}

/*
 * Checks for a timeout or a kill between the rounds of a scan, so that a stream of unwanted mail
 * cannot hold those off.
 */
static int recv_scan_may_go_on(const char *call, struct xtc__proc *self, int64_t timeout_ns,
                               int64_t *deadline_ns) {
    if (*deadline_ns == RECV_DEADLINE_UNSET) {
        *deadline_ns = xtc__deadline_after(timeout_ns);
    }
    if (xtc__has_expired(timeout_ns) ||
        (*deadline_ns != XTC_NEVER && xtc_clock_mono() >= *deadline_ns)) {
        return recv_give_up(call, self, XTC_E_AGAIN);
    }
    return xtc__checkpoint(call, &self->task);
}

/*
 * Scans, and waits for more mail, until a message matches. On XTC_OK, `*scan->link` is that
 * message.
 */
static inline int recv_scan_until_match(const char *call, struct xtc__proc *self,
                                        struct recv_scan *scan, int64_t timeout_ns) {
    int64_t deadline_ns = RECV_DEADLINE_UNSET;
    int rc = XTC_OK;

    for (bool first = true; rc == XTC_OK && !recv_scan_on(self, scan); first = false) {
        rc = first ? XTC_OK : recv_scan_may_go_on(call, self, timeout_ns, &deadline_ns);
        rc = rc != XTC_OK ? rc
                          : recv_more(call, self, scan->link, scan->n_passed, timeout_ns,
                                      &deadline_ns, true);
    }
    return rc;
}

static int recv_match_any(const void *msg, size_t size, void *unused) {
    (void)msg, (void)size, (void)unused;
    return 1;
}

bool xtc__proc_has_mail(struct xtc__proc *self) {
    struct recv_scan scan = {recv_match_any, NULL, &self->mailbox.own.first, 0};

    if (self->task.recv_limits != XTC__RECV_IN_CALLBACK) {
        return XTC_LOAD(&self->mailbox.n_accepted, RELAXED) != self->mailbox.n_taken;
    }
    (void)recv_poll(self);
    recv_skip_servers_mail(self, &scan);
    if (scan.n_passed > self->mailbox.n_saved) {
        XTC_STORE(&self->mailbox.n_saved, scan.n_passed, RELAXED);
    }
    return *scan.link != NULL;
}

/*
 * The version of recv_front() for a server's callback. It moves the oldest message that is not a
 * call, a cast or a stop to the front.
 */
XTC_NOINLINE static int recv_front_in_callback(const char *call, struct xtc__proc *self,
                                               int64_t timeout_ns) {
    struct xtc__messages *own = &self->mailbox.own;
    struct recv_scan scan = {recv_match_any, NULL, &own->first, 0};
    int rc = recv_scan_until_match(call, self, &scan, timeout_ns);

    if (rc == XTC_OK) {
        struct xtc__block *message = *scan.link;

        *scan.link = message->next;
        message->next = own->first;
        own->first = message;
        XTC_POKE(&self->mailbox.n_saved, self->mailbox.n_saved + 1);
    }
    return rc;
}

int xtc_recv_match(xtc_match_fn match, void *user, void **msg, size_t *size, int64_t timeout_ns) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = match != NULL && msg != NULL
                 ? recv_begin(__func__, self)
                 : xtc__fail(XTC_E_INVAL, __func__, "the match function or the output is NULL");

    if (rc == XTC_OK) {
        struct recv_scan scan = {match, user, &self->mailbox.own.first, 0};

        rc = recv_scan_until_match(__func__, self, &scan, timeout_ns);
        if (rc == XTC_OK) {
            return recv_take(msg, size, self, scan.link);
        }
    }
    return recv_nothing(rc, msg, size);
}

/* Hibernates. The caller holds the mailbox's lock, and this unlocks it with the value `state`. */
XTC_NORETURN static void recv_hibernate(struct xtc__proc *self, uint64_t state) {
    xtc__fiber_set_wait(&self->task, XTC_WAITS_MESSAGE, 0, XTC__WHY_MAILBOX);
    xtc__fiber_hibernate(&self->task, state);
}

/*
 * Whether the process has mail, or a kill that is due. The caller holds the mailbox's lock, and
 * `state` is the value of the state word.
 */
static bool recv_has_mail_or_kill(struct xtc__proc *self, uint64_t state) {
    return recv_collect(&self->mailbox) || self->mailbox.own.first != NULL ||
           xtc__kill_is_due_in(&self->task, state);
}

int xtc_proc_hibernate(xtc_proc_fn fn, void *arg) {
    struct xtc__proc *self = xtc__proc_self();
    int rc = fn != NULL ? recv_begin(__func__, self)
                        : xtc__fail(XTC_E_INVAL, __func__, "the function is NULL");
    struct xtc__task *task;
    uint64_t state;

    if (rc != XTC_OK) {
        return rc;
    }
    task = &self->task;
    if (task->mask_depth != 0 || task->exiting || task->recv_limits != 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the caller is masked, exiting or a server");
    }
    if (task->scope != 0) {
        return xtc__fail(XTC_E_INVAL, __func__,
                         "the caller is in a group or a span, or has a deadline");
    }
    if (task->locals != NULL && xtc__locals_need_stack(task)) {
        return xtc__fail(XTC_E_INVAL, __func__,
                         "a group, a deadline, a deferred hook, an exit hook or a fiber-local "
                         "value needs the stack");
    }
    if (xtc__is_on_own_stack(task, arg)) {
        return xtc__fail(XTC_E_INVAL, __func__, "the argument points into the stack");
    }
    xtc__cleanups_run(task->fiber);
    task->fn.proc = fn;
    task->arg = arg;
    state = xtc__state_lock_to_park(&self->task.state);
    recv_hibernate(self, recv_has_mail_or_kill(self, state) ? xtc__state_woken(state)
                                                            : xtc__state_wanting_mail(state));
}

void xtc__proc_end_hibernation(struct xtc__proc *proc) {
    uint64_t state = xtc__state_lock_to_park(&proc->task.state);

    /* After a late wake that was meant for an earlier wait, give the stack up again. */
    if (!recv_has_mail_or_kill(proc, state)) {
        recv_hibernate(proc, xtc__state_wanting_mail(state));
    }
    xtc__proc_unlock(proc, state);
    if (xtc__kill_is_due_in(&proc->task, state)) {
        xtc__fiber_exit(&proc->task, 0); /* there is no frame to unwind */
    }
}
