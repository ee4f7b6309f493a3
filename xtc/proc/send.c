/* The calls that send messages. */
#include "xtc/proc/send.h"

#include "xtc/sched/pace.h"
#include "xtc/sched/wait.h"

/*
 * Checks that the pid names a slot, and copies the data into a new message. On failure it returns
 * NULL, with the error code in `*rc`.
 */
static struct xtc__block *send_prepare(const char *call, xtc_pid_t to, const void *data,
                                       size_t size, int *rc) {
    struct xtc__block *message;

    if (data == NULL && size != 0) {
        *rc = xtc__fail(XTC_E_INVAL, call, "the data is NULL");
        return NULL;
    }
    if (xtc__proc_find(to) == NULL) {
        *rc = xtc__fail_dead(call, to);
        return NULL;
    }
    message = xtc__block_alloc(call, size);
    *rc = message != NULL ? XTC_OK : XTC_E_NOMEM;
    if (message != NULL) {
        message->from = xtc__message_sender(xtc__current());
        if (size != 0) {
            memcpy(xtc__block_data(message), data, size);
        }
    }
    return message;
}

/* Frees a message that could not be queued, and sets the last error of `call` to say why. */
XTC_COLD static int send_fail(const char *call, xtc_pid_t to, struct xtc__block *message) {
    struct xtc__proc *target = xtc__proc_find(to);
    bool is_refused = message->kind == XTC__BLOCK_CAST && message->from != to;
    uint64_t state;
    size_t cap;

    xtc__block_free(message);
    if (!xtc__proc_lock_live(target, to, &state)) {
        return xtc__fail_dead(call, to);
    }
    cap = target->mailbox.cap;
    is_refused = is_refused && target->refuses_casts;
    xtc__proc_unlock(target, state);
    if (is_refused) {
        return xtc__fail_with(XTC_E_INVAL, call, "server %" PRIu64 " is stopping", to, 0);
    }
    return xtc__fail_with(XTC_E_AGAIN, call,
                          "the mailbox of process %" PRIu64 " is full, at its capacity of %" PRIu64,
                          to, cap);
}

/*
 * Waits for room, once `waiter` has joined the blocked senders. Returns a result of
 * xtc__mailbox_put(), or a failure of xtc__wait().
 */
static int send_when_room(struct xtc__proc *target, xtc_pid_t to, struct xtc__waiter *waiter,
                          xtc_waits_for_t kind, int64_t deadline_ns) {
    static const struct xtc__wait_ops ops = {.withdraw = xtc__mailbox_withdraw_sender};
    uintptr_t object = kind == XTC_WAITS_ROOM ? (uintptr_t)&target->task.state : 0;
    int rc;

    waiter->wait = (struct xtc__wait_desc){kind, &ops, object, to};
    rc = xtc__wait(waiter, deadline_ns);
    switch (XTC_LOAD(&waiter->granted, RELAXED)) {
    case XTC__SEND_QUEUED:
        return XTC_OK;
    case XTC__SEND_QUEUED_AT_WATERMARK:
        return XTC__PUT_WATERMARK;
    case XTC__SEND_REFUSED:
        return XTC_E_INVAL;
    default:
        return rc;
    }
}

/*
 * The general path of a send, which copes with any state of the mailbox. It queues the message, or
 * else frees it.
 */
XTC_NOINLINE static int send_message(xtc_pid_t to, struct xtc__block *message, const char *call,
                                     int64_t timeout_ns) {
    struct xtc__proc *target = xtc__proc_find(to);
    struct xtc__blocked_sender self = {.message = message};
    bool can_wait = xtc__waiter_init(&self.waiter);
    bool is_endless =
        self.waiter.task == &target->task && (timeout_ns == XTC_FOREVER || timeout_ns == INT64_MAX);
    bool waits = can_wait && !xtc__has_expired(timeout_ns) && !is_endless;
    int rc = xtc__mailbox_put(target, to, message, XTC__PUT_IF_ROOM, waits ? &self.waiter : NULL);

    if (rc == XTC_E_AGAIN && waits) {
        rc = send_when_room(target, to, &self.waiter, XTC_WAITS_ROOM,
                            xtc__deadline_after(timeout_ns));
    }
    if (rc == XTC__PUT_WATERMARK) {
        xtc__mailbox_tell_watermark(target, to);
    }
    if (rc >= XTC_OK) {
        return XTC_OK;
    }
    if (rc == XTC_E_ABORTED || rc == XTC_E_DEADLK) {
        xtc__block_free(message);
        return xtc__wait_fail(call, rc);
    }
    rc = send_fail(call, to, message);
    if (rc == XTC_E_AGAIN && is_endless) {
        return xtc__fail(XTC_E_DEADLK, call, "the caller's own mailbox is full");
    }
    return rc == XTC_E_AGAIN && !can_wait && !xtc__has_expired(timeout_ns)
               ? xtc__fail_cannot_wait(call)
               : rc;
}

static uint64_t send_count_taken(const void *mailbox) {
    return XTC_PEEK(&((const struct xtc__mailbox *)mailbox)->n_taken);
}

/* Does what send_message() does, after perhaps a pause. `cap` is that of the mailbox, which is full
 * or nearly so. */
XTC_NOINLINE static int send_to_full(xtc_pid_t to, struct xtc__block *message, const char *call,
                                     int64_t timeout_ns, size_t cap) {
    const struct xtc__proc *target = xtc__proc_find(to);
    struct xtc_loop *loop = XTC_THREAD(loop);

    if (loop != NULL && loop != XTC_PEEK(&target->task.loop) && xtc__pace_is_due(&loop->for_room)) {
        xtc__pace_pause(loop, &loop->for_room,
                        (struct xtc__paced){send_count_taken, &target->mailbox,
                                            send_count_taken(&target->mailbox), cap,
                                            xtc__has_expired(timeout_ns)});
    }
    return send_message(to, message, call, timeout_ns);
}

/*
 * Whether the mailbox has room, and not just a little. A sender that took each place as it came
 * free would read the receiver's cache line for every message. The caller holds the lock.
 */
static inline bool send_has_ample_room(struct xtc__mailbox *mailbox) {
    return XTC_LIKELY(xtc__mailbox_depth_bound(mailbox) < mailbox->cap) ||
           xtc__mailbox_renew_bound(mailbox) < mailbox->cap - mailbox->cap / XTC__PACE_CAPACITY_MIN;
}

/*
 * The fast path of send_message(). It makes only tail calls if the mailbox has room and is not
 * locked.
 */
XTC_INLINE int send_message_quickly(struct xtc__proc *target, xtc_pid_t to,
                                    struct xtc__block *message, const char *call,
                                    int64_t timeout_ns) {
    const uint64_t in_the_way =
        XTC__STATE_LOCKED | XTC__STATE_MAIL_BLOCKED | XTC__STATE_MAIL_WATERMARK;
    /*
     * Stale pids are rare, so this locks whichever process has the slot, and only then checks that
     * its id is `to`.
     */
    uint64_t state = XTC_LOAD(&target->task.state, RELAXED);
    size_t cap;

    if (XTC_LIKELY((state & (in_the_way | XTC__STATE_MAIL_OPEN)) == XTC__STATE_MAIL_OPEN &&
                   xtc__state_try_lock(&target->task.state, state))) {
        if (XTC_LIKELY(target->mailbox.pid == to && send_has_ample_room(&target->mailbox))) {
            return xtc__mailbox_deliver(target, state, message);
        }
        cap = target->mailbox.cap;
        xtc__proc_unlock(target, state);
        return send_to_full(to, message, call, timeout_ns, cap);
    }
    return send_message(to, message, call, timeout_ns);
}

XTC_NOINLINE static int send_any(xtc_pid_t to, const void *data, size_t size, int64_t timeout_ns,
                                 const char *call) {
    int rc;
    struct xtc__block *message = send_prepare(call, to, data, size, &rc);

    return message != NULL ? send_message(to, message, call, timeout_ns) : rc;
}

/* Sends a message that is long or empty. `data` is not NULL, and `target` is the slot of `to`. */
XTC_NOINLINE static int send_long(xtc_pid_t to, const void *data, size_t size, int64_t timeout_ns,
                                  const char *call, struct xtc__proc *target) {
    struct xtc__block *message = xtc__block_alloc(call, size);

    if (XTC_UNLIKELY(message == NULL)) {
        return XTC_E_NOMEM;
    }
    message->from = xtc__message_sender(xtc__current());
    memcpy(xtc__block_data(message), data, size);
    return send_message_quickly(target, to, message, call, timeout_ns);
}

int xtc__send_kind(const char *call, xtc_pid_t to, enum xtc__block_kind kind, const void *data,
                   size_t size) {
    int rc;
    struct xtc__block *message = send_prepare(call, to, data, size, &rc);

    if (message == NULL) {
        return rc;
    }
    message->kind = (uint8_t)kind;
    return send_message(to, message, call, 0);
}

int xtc__send_until(xtc_pid_t to, struct xtc__block *message, xtc_waits_for_t kind,
                    int64_t deadline_ns) {
    struct xtc__proc *target = xtc__proc_find(to);
    struct xtc__blocked_sender self = {.message = message};
    int rc;

    (void)xtc__waiter_init(&self.waiter);
    rc = xtc__mailbox_put(target, to, message, XTC__PUT_IF_ROOM, &self.waiter);
    if (rc == XTC_E_AGAIN) {
        rc = send_when_room(target, to, &self.waiter, kind, deadline_ns);
    }
    if (rc == XTC__PUT_WATERMARK) {
        xtc__mailbox_tell_watermark(target, to);
        return XTC_OK;
    }
    if (rc != XTC_OK) {
        xtc__block_free(message);
    }
    return rc;
}

/* A short message, to a mailbox that has room and is not locked, is sent with only tail calls. */
XTC_INLINE int send_quickly(const struct xtc__task *self, xtc_pid_t to, const void *data,
                            size_t size, int64_t timeout_ns, const char *call) {
    struct xtc__proc *target = xtc__proc_find(to);
    struct xtc__block *message;

    if (XTC_UNLIKELY(target == NULL || data == NULL)) {
        return send_any(to, data, size, timeout_ns, call);
    }
    if (XTC_UNLIKELY(size - 1 >= XTC__SHORT_MESSAGE_BYTES)) {
        return send_long(to, data, size, timeout_ns, call, target);
    }
    message = xtc__block_alloc_quickly(xtc__cache_enter(), size);
    if (XTC_UNLIKELY(message == NULL)) {
        return send_any(to, data, size, timeout_ns, call);
    }
    message->from = xtc__message_sender(self);
    xtc__copy_short(xtc__block_data(message), data, size);
    return send_message_quickly(target, to, message, call, timeout_ns);
}

int xtc_send(xtc_pid_t to, const void *data, size_t size) {
    return send_quickly(xtc__current(), to, data, size, 0, __func__);
}

XTC_NOINLINE static int send_after_checkpoint(xtc_pid_t to, const void *data, size_t size,
                                              int64_t timeout_ns, const char *call) {
    int rc = xtc__checkpoint_slow(call, xtc__current());

    return rc != XTC_OK ? rc : send_any(to, data, size, timeout_ns, call);
}

int xtc_send_wait(xtc_pid_t to, const void *data, size_t size, int64_t timeout_ns) {
    struct xtc__task *self = xtc__current();

    if (XTC_LIKELY(self != NULL) && !xtc__checkpoint_passes(self)) {
        return send_after_checkpoint(to, data, size, timeout_ns, __func__);
    }
    return send_quickly(self, to, data, size, timeout_ns, __func__);
}

/*
 * The timer callback of xtc_send_after(). While the message waits for its timer, its `next` field
 * holds the receiver's pid.
 */
static void send_after_fire(void *user) {
    struct xtc__block *message = user;
    xtc_pid_t to = (uintptr_t)message->next;
    struct xtc__proc *target = xtc__proc_find(to);
    int rc = xtc__mailbox_put(target, to, message, XTC__PUT_ALWAYS, NULL);

    if (rc == XTC__PUT_WATERMARK) {
        xtc__mailbox_tell_watermark(target, to);
    } else if (rc != XTC_OK) {
        xtc__block_free(message);
    }
}

static void send_after_drop(void *user) {
    xtc__block_free(user);
}

int xtc_send_after(xtc_pid_t to, const void *data, size_t size, int64_t delay_ns,
                   xtc_timer_t **out) {
    struct xtc__proc *target = xtc__proc_find(to);
    /* The timer is a daemon, since the receiver keeps the run going while the message is of use. */
    struct xtc__timer_action action = {
        .fn = send_after_fire, .drop = send_after_drop, .daemon = true};
    struct xtc_loop *home = NULL;
    uint64_t state;
    int rc;
    struct xtc__block *message = send_prepare(__func__, to, data, size, &rc);

    if (message == NULL) {
        return rc;
    }
    message->next = (struct xtc__block *)(uintptr_t)to;
    action.user = message;
    if (xtc__proc_lock_live(target, to, &state)) {
        home = target->task.home;
        action.is_shared = XTC_PEEK(&target->task.migratable);
        xtc__proc_unlock(target, state);
    }
    rc = home == NULL ? xtc__fail_dead(__func__, to)
                      : xtc__timer_set(__func__, home, delay_ns, &action, out);
    if (rc != XTC_OK) {
        xtc__block_free(message);
    }
    return rc;
}
