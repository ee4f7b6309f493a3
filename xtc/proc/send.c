/* The calls that send. */
#include <string.h>

#include "xtc/proc/proc.h"
#include "xtc/sched/wait.h"

/* Short messages are the common ones, and a call to memcpy costs more than copying them. */
XTC_INLINE void send_copy(char *to, const char *from, size_t size) {
    if (size - 8 <= 8) {
        memcpy(to, from, 8);
        memcpy(to + size - 8, from + size - 8, 8);
    } else if (size != 0) {
        memcpy(to, from, size);
    }
}

/* Finds the receiver and copies the message. */
XTC_INLINE int send_prepare(const char *call, xtc_pid_t to, const void *data, size_t size,
                            struct xtc__proc **target, struct xtc__block **message) {
    struct xtc__thread *thread = xtc__this_thread();
    const struct xtc__proc *self = xtc__proc_on(thread);

    *target = xtc__proc_find(to);
    if (XTC_UNLIKELY(data == NULL && size != 0)) {
        return xtc__fail(XTC_E_INVAL, call, "the data is NULL");
    }
    if (XTC_UNLIKELY(*target == NULL)) {
        (void)xtc__fail_dead(call, to);
        return XTC_E_INVAL;
    }
    *message = xtc__block_alloc(thread, call, size);
    if (XTC_UNLIKELY(*message == NULL)) {
        return XTC_E_NOMEM;
    }
    (*message)->from = self != NULL ? self->task.id : XTC_PID_NONE;
    send_copy(xtc__block_data(*message), data, size);
    return XTC_OK;
}

/* Settles a put whose result was not XTC_OK. */
XTC_NOINLINE static int send_settle(const char *call, int rc, struct xtc__proc *target,
                                    xtc_pid_t to, struct xtc__block *message) {
    size_t cap;

    if (rc == XTC__PUT_WATERMARK) {
        xtc__mailbox_tell_watermark(target, to);
        return XTC_OK;
    }
    xtc__block_free(message);
    xtc__proc_lock(target);
    cap = xtc__proc_is_live(target, to) ? target->mailbox.cap : 0;
    xtc__proc_unlock(target);
    if (cap == 0) {
        return xtc__fail_dead(call, to);
    }
    return xtc__fail_with(rc, call,
                          "the mailbox of process %" PRIu64 " is full, at its capacity of %" PRIu64,
                          to, cap);
}

int xtc_send(xtc_pid_t to, const void *data, size_t size) {
    struct xtc__proc *target;
    struct xtc__block *message;
    int rc = send_prepare(__func__, to, data, size, &target, &message);

    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    rc = xtc__mailbox_put(target, to, message, XTC__PUT_IF_ROOM, NULL);
    return XTC_LIKELY(rc == XTC_OK) ? rc : send_settle(__func__, rc, target, to, message);
}

/* Waits among the blocked senders, then puts the message. */
XTC_NOINLINE static int send_when_room(struct xtc__proc *target, xtc_pid_t to,
                                       struct xtc__block *message, struct xtc__waiter *waiter,
                                       int64_t timeout_ns) {
    int rc = xtc__waiter_wait(waiter, XTC__WHY_SYNC, (uintptr_t)&target->task.lock,
                              xtc__deadline_after(timeout_ns));

    if (rc == XTC_OK || xtc__mailbox_unblock(target, waiter) != 0) {
        return xtc__mailbox_put(target, to, message, XTC__PUT_PROMISED, NULL);
    }
    return rc;
}

int xtc_send_wait(xtc_pid_t to, const void *data, size_t size, int64_t timeout_ns) {
    struct xtc__waiter waiter;
    bool can_wait = xtc__waiter_init(&waiter);
    int rc = XTC_LIKELY(waiter.task != NULL) ? xtc__checkpoint(__func__, waiter.task) : XTC_OK;
    struct xtc__proc *target;
    struct xtc__block *message;
    bool is_endless;
    bool waits;

    rc =
        XTC_UNLIKELY(rc != XTC_OK) ? rc : send_prepare(__func__, to, data, size, &target, &message);
    if (XTC_UNLIKELY(rc != XTC_OK)) {
        return rc;
    }
    is_endless = waiter.task == &target->task && (timeout_ns < 0 || timeout_ns == INT64_MAX);
    waits = can_wait && timeout_ns != 0 && !is_endless;
    rc = xtc__mailbox_put(target, to, message, XTC__PUT_IF_ROOM, waits ? &waiter : NULL);
    if (XTC_UNLIKELY(rc == XTC_E_AGAIN) && waits) {
        rc = send_when_room(target, to, message, &waiter, timeout_ns);
    }
    if (XTC_LIKELY(rc == XTC_OK)) {
        return rc;
    }
    if (rc == XTC_E_ABORTED) {
        xtc__block_free(message);
        return xtc__kill_land(__func__, waiter.task);
    }
    rc = send_settle(__func__, rc, target, to, message);
    if (rc == XTC_E_AGAIN && is_endless) {
        return xtc__fail(XTC_E_DEADLK, __func__, "the caller's own mailbox is full");
    }
    return rc == XTC_E_AGAIN && !can_wait && timeout_ns != 0 ? xtc__fail_cannot_wait(__func__) : rc;
}

/* While the message waits for its timer, its `next` holds the receiver's pid. */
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
    struct xtc__proc *target;
    struct xtc__block *message;
    struct xtc_loop *home;
    int rc = send_prepare(__func__, to, data, size, &target, &message);

    if (rc != XTC_OK) {
        return rc;
    }
    message->next = (struct xtc__block *)(uintptr_t)to;
    xtc__proc_lock(target);
    home = xtc__proc_is_live(target, to) ? target->task.home : NULL;
    xtc__proc_unlock(target);
    rc = home == NULL ? xtc__fail_dead(__func__, to)
                      : xtc__timer_set(__func__, home, delay_ns, send_after_fire, send_after_drop,
                                       message, out);
    if (rc != XTC_OK) {
        xtc__block_free(message);
    }
    return rc;
}
