#include "xtc/sup/life.h"

#include <pthread.h>
#include <string.h>

#include "xtc/base/report.h"

/* A fiber-local key. In a child, its value is the pid of the supervisor that waits for it. */
static xtc_fls_key_t ready_key;
static int ready_key_rc;
static bool ready_has_key; /* atomic; a program with no supervisors never creates the key */

static void ready_make_key(void) {
    ready_key_rc = xtc_fls_key_create(&ready_key, NULL);
    XTC_STORE(&ready_has_key, ready_key_rc == XTC_OK, RELEASE);
}

int xtc__ready_prepare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    (void)pthread_once(&once, ready_make_key);
    return ready_key_rc == XTC_OK
               ? XTC_OK
               : xtc__fail(ready_key_rc, "xtc_fls_key_create", "no key is left for supervisors");
}

int xtc__ready_owe(xtc_pid_t supervisor) {
    return xtc_fls_set(ready_key, (void *)(uintptr_t)supervisor);
}

xtc_pid_t xtc__ready_owed_to(void) {
    /* Acquire: pairs with the store in ready_make_key(). */
    return xtc__proc_self() != NULL && XTC_LOAD(&ready_has_key, ACQUIRE)
               ? (uintptr_t)xtc_fls_get(ready_key)
               : XTC_PID_NONE;
}

bool xtc__pid_tell(xtc_pid_t pid, struct xtc__block *message) {
    struct xtc__proc *proc = xtc__proc_find(pid);

    return proc != NULL && xtc__mailbox_put(proc, pid, message, XTC__PUT_ALWAYS, NULL) >= XTC_OK;
}

struct xtc__block *xtc__stop_make(const char *call, int verdict) {
    struct xtc__block *stop = xtc__block_alloc(call, sizeof verdict);

    if (stop != NULL) {
        stop->kind = XTC__BLOCK_STOP;
        stop->from = xtc_self();
        memcpy(xtc__block_data(stop), &verdict, sizeof verdict);
    }
    return stop;
}

bool xtc__pid_ask_to_shut_down(xtc_pid_t pid) {
    struct xtc__proc *proc = xtc__proc_find(pid);
    struct xtc__block *stop;
    bool is_serving;
    uint64_t state;

    if (proc == NULL || !xtc__proc_lock_live(proc, pid, &state)) {
        return false;
    }
    is_serving = proc->is_serving;
    xtc__proc_unlock(proc, state);
    stop = is_serving ? xtc__stop_make(__func__, XTC_EXIT_SHUTDOWN) : NULL;
    if (stop != NULL && !xtc__pid_tell(pid, stop)) {
        xtc__block_free(stop);
    }
    return stop != NULL;
}

bool xtc__pid_is_shutting_down(xtc_pid_t pid) {
    struct xtc__proc *proc = xtc__proc_find(pid);
    bool is_stopping;
    uint64_t state;

    if (proc == NULL || !xtc__proc_lock_live(proc, pid, &state)) {
        return false;
    }
    is_stopping = proc->refuses_casts;
    xtc__proc_unlock(proc, state);
    return is_stopping ||
           ((state & XTC__STATE_KILLED) != 0 && xtc__state_reason(state) == XTC_EXIT_SHUTDOWN);
}

void xtc__ready_assume(xtc_pid_t child) {
    struct xtc__proc *proc = xtc__proc_find(child);
    uint64_t state;

    if (proc != NULL && xtc__proc_lock_live(proc, child, &state)) {
        proc->is_past_start = true;
        xtc__proc_unlock(proc, state);
    }
}

int xtc_sup_ready(void) {
    struct xtc__proc *self = xtc__proc_self();
    char who[384] = "";
    uint64_t state;
    bool is_late;

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    state = xtc__proc_lock_own(self);
    is_late = self->is_past_start;
    self->is_past_start = false;
    xtc__proc_unlock(self, state);
    if (is_late) {
        xtc__proc_describe(&self->task, who, sizeof who);
        xtc__report("%s called xtc_sup_ready(), but its supervisor has not waited for that; set "
                    "ready_timeout_ns in its spec",
                    who);
    }
    return xtc__ready_announce();
}

int xtc__ready_announce(void) {
    xtc_pid_t supervisor = xtc__ready_owed_to();
    struct xtc__block *message;

    if (supervisor == XTC_PID_NONE) {
        return XTC_OK;
    }
    message = xtc__block_alloc("xtc_sup_ready", 0);
    if (message == NULL) {
        return XTC_E_NOMEM;
    }
    message->from = xtc_self();
    if (!xtc__pid_tell(supervisor, message)) {
        xtc__block_free(message);
    }
    return xtc_fls_set(ready_key, NULL);
}

int xtc__await_end(xtc_pid_t pid, uintptr_t object, int64_t deadline_ns) {
    static const struct xtc__wait_ops ops = {.withdraw = xtc__mailbox_withdraw_exit_waiter};
    struct xtc__proc *proc = xtc__proc_find(pid);
    struct xtc__exit_waiter node;
    uint64_t state;

    if (proc == NULL) {
        return XTC_OK;
    }
    if (!xtc__proc_lock_live(proc, pid, &state)) {
        /* Acquire: pairs with the unlock that closed the mailbox, after the exit hooks. */
        (void)XTC_LOAD(&proc->task.state, ACQUIRE);
        return XTC_OK;
    }
    if (!xtc__waiter_init(&node.waiter) || deadline_ns == 0) {
        xtc__proc_unlock(proc, state);
        return deadline_ns == 0 ? XTC_E_AGAIN : XTC_E_INVAL;
    }
    xtc__mailbox_add_exit_waiter(&proc->mailbox, &node.link, NULL);
    xtc__proc_unlock(proc, state);
    node.waiter.wait = (struct xtc__wait_desc){XTC_WAITS_EXIT, &ops, object, pid};
    return xtc__wait(&node.waiter, deadline_ns);
}
