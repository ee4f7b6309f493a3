/*
 * Delivers signals to processes as messages. A signal handler cannot send a message. So it only
 * marks its signal as raised and wakes the *signal thread*, which does the sending. That thread
 * also keeps the subscribed signals unblocked, so that some thread can always take them. It ends
 * when no process is subscribed, or when the program's own threads have all ended.
 *
 * A subscriber inside a simulation needs neither a handler nor that thread.
 */
#include "xtc/io/signal.h"

#include <errno.h>
#include <signal.h>
#include <xtc_io.h>
#include <xtc_preempt.h>

#include "platforms/os/futex.h"
#include "xtc/base/background.h"
#include "xtc/base/fork.h"
#include "xtc/proc/send.h"
#include "xtc/sched/locals.h"
#include "xtc/sched/record/thread_list.h"

enum { SIGNAL_LIMIT = 129, SIGNAL_RETRY_NS = 10000000 };

static const xtc_signal_msg_t signal_blank_message = {0, "xtc_signal"};

/* Each process that has ever subscribed has one of these, until it ends. */
struct xtc__subscriber {
    struct xtc__list link;
    xtc_pid_t pid;
    void (*fn)(int signo, void *arg); /* if not NULL, it is called in place of a send to `pid` */
    void *arg;
    const struct xtc__seam *simulation; /* or NULL if it gets real signals */
    bool wants[SIGNAL_LIMIT];
    bool is_owed[SIGNAL_LIMIT]; /* its message could not be allocated, and will be retried */
    /*
     * If the signal's latest message exceeded the mailbox's cap, this is the mailbox's `n_accepted`
     * just after it, and otherwise 0. Only one message for each signal may exceed the cap at a
     * time.
     */
    uint64_t overflow_mark[SIGNAL_LIMIT];
};

static struct {
    pthread_mutex_t mutex; /* protects every field that is not atomic */
    struct xtc__list subscribers;
    int n_wanting[SIGNAL_LIMIT];
    bool is_any_owed[SIGNAL_LIMIT];
    struct sigaction earlier[SIGNAL_LIMIT]; /* the action to restore when nobody wants the signal */
    bool has_thread;
    bool raised[SIGNAL_LIMIT]; /* atomic */
    uint32_t n_wakes;          /* atomic: the futex word on which the signal thread sleeps */
} signals = {.mutex = PTHREAD_MUTEX_INITIALIZER, .subscribers = XTC_LIST_INIT(signals.subscribers)};

static void signal_wake_thread(void) {
    (void)XTC_FETCH_ADD(&signals.n_wakes, 1, RELEASE);
    xtc__futex_wake(&signals.n_wakes);
}

static void signal_handle(int signo) {
    XTC_STORE(&signals.raised[signo], true, RELAXED);
    signal_wake_thread();
}

/* Restores the signal's earlier action, unless the program has since installed its own handler. */
static void signal_uninstall(int signo) {
    struct sigaction now;

    if (sigaction(signo, NULL, &now) == 0 && now.sa_handler == signal_handle) {
        (void)sigaction(signo, &signals.earlier[signo], NULL);
    }
}

static void signal_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&signals.mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD) {
        for (int signo = 1; signo < SIGNAL_LIMIT; signo++) {
            if (signals.n_wanting[signo] != 0) {
                signal_uninstall(signo);
            }
            signals.n_wanting[signo] = 0;
            signals.raised[signo] = false;
        }
        signals.has_thread = false;
        xtc__list_init(&signals.subscribers);
    }
    (void)pthread_mutex_unlock(&signals.mutex);
}

static void signal_lock(void) {
    xtc__fork_register(XTC__FORK_SIGNALS, signal_fork);
    (void)pthread_mutex_lock(&signals.mutex);
}

static void signal_unlock(void) {
    (void)pthread_mutex_unlock(&signals.mutex);
}

/*
 * Sends a signal's message to a subscriber, and returns false if there was no memory. The mailbox's
 * watermark callback is not run, since that is the program's code and the mutex is held.
 */
static bool signal_send_message(struct xtc__subscriber *subscriber, int signo) {
    struct xtc__proc *proc = xtc__proc_find(subscriber->pid);
    struct xtc__block *message = xtc__block_alloc("a signal", sizeof signal_blank_message);
    xtc_signal_msg_t text = signal_blank_message;
    uint64_t state;

    if (message == NULL) {
        return false;
    }
    text.signo = signo;
    message->from = XTC_PID_NONE;
    memcpy(xtc__block_data(message), &text, sizeof text);
    if (xtc__proc_lock_live(proc, subscriber->pid, &state)) {
        struct xtc__mailbox *mailbox = &proc->mailbox;
        size_t depth = xtc__mailbox_depth(mailbox);

        /*
         * The message is dropped only if an earlier one for this signal may still be queued past
         * the cap. The depth is tested as well as the mark, since a selective receive can take that
         * earlier message out of turn.
         */
        if (depth <= mailbox->cap ||
            XTC_LOAD(&mailbox->n_taken, RELAXED) >= subscriber->overflow_mark[signo]) {
            subscriber->overflow_mark[signo] = depth >= mailbox->cap ? mailbox->n_accepted + 1 : 0;
            (void)xtc__mailbox_deliver(proc, state, message);
            return true;
        }
        xtc__proc_unlock(proc, state);
    }
    xtc__block_free(message);
    return true;
}

static bool signal_send(struct xtc__subscriber *subscriber, int signo) {
    if (subscriber->fn == NULL) {
        return signal_send_message(subscriber, signo);
    }
    subscriber->fn(signo, subscriber->arg);
    return true;
}

/*
 * Sends the messages that are due for one signal. Returns false if any is still owed for lack of
 * memory. The mutex must be held.
 */
static bool signal_deliver(int signo) {
    bool raised = XTC_SWAP(&signals.raised[signo], false, RELAXED);
    bool is_done = true;

    if (!raised && !signals.is_any_owed[signo]) {
        return true;
    }
    XTC_LIST_EACH(node, &signals.subscribers) {
        struct xtc__subscriber *each = XTC_CONTAINER_OF(node, struct xtc__subscriber, link);

        each->is_owed[signo] = each->wants[signo] && each->simulation == NULL &&
                               (raised || each->is_owed[signo]) && !signal_send(each, signo);
        is_done &= !each->is_owed[signo];
    }
    signals.is_any_owed[signo] = !is_done;
    return is_done;
}

static void *signal_thread_main(void *unused) {
    uint32_t n_wakes_before = 0;
    sigset_t mask;

    xtc__background_enter("xtc-signals");
    for (;;) {
        uint32_t n_wakes = XTC_LOAD(&signals.n_wakes, ACQUIRE);
        bool is_alone = n_wakes == n_wakes_before && xtc__background_is_alone();
        bool is_needed = false;
        bool is_done = true;

        n_wakes_before = n_wakes;
        (void)sigfillset(&mask);
        signal_lock();
        for (int signo = 1; signo < SIGNAL_LIMIT; signo++) {
            if (signals.n_wanting[signo] != 0 && !is_alone) {
                is_needed = true;
                is_done &= signal_deliver(signo);
                (void)sigdelset(&mask, signo);
            }
        }
        signals.has_thread = is_needed;
        (void)pthread_sigmask(SIG_SETMASK, &mask, NULL);
        signal_unlock();
        if (!is_needed) {
            xtc__background_leave();
            return unused;
        }
        xtc__futex_wait(&signals.n_wakes, n_wakes,
                        xtc_clock_mono() +
                            (is_done ? (int64_t)XTC__BACKGROUND_CHECK_NS : SIGNAL_RETRY_NS));
    }
}

/* Ends a subscription to one signal, if there is one. The mutex must be held. */
static void signal_drop(struct xtc__subscriber *subscriber, int signo) {
    if (subscriber->wants[signo] && subscriber->simulation == NULL &&
        --signals.n_wanting[signo] == 0) {
        signal_uninstall(signo);
        signal_wake_thread();
    }
    subscriber->wants[signo] = subscriber->is_owed[signo] = false;
}

/* Subscribes to one signal, and starts the signal thread if need be. The mutex must be held. */
static int signal_add(const char *call, struct xtc__subscriber *subscriber, int signo) {
    struct sigaction ours = {.sa_handler = signal_handle, .sa_flags = SA_RESTART | SA_ONSTACK};
    pthread_t thread;
    int errnum;

    if (subscriber->simulation != NULL) {
        subscriber->wants[signo] = true;
        return XTC_OK;
    }
    if (!signals.has_thread) {
        if ((errnum = xtc__thread_start(&thread, signal_thread_main, NULL)) != 0) {
            return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the signal thread");
        }
        (void)pthread_detach(thread);
        signals.has_thread = true;
    }
    if (signals.n_wanting[signo] == 0) {
        signal_wake_thread(); /* the signal thread unblocks the signal once it has the mutex */
        XTC_STORE(&signals.raised[signo], false, RELAXED);
        if (sigaction(signo, &ours, &signals.earlier[signo]) != 0) {
            return xtc__fail_now(XTC_E_INVAL, errno, call, "sigaction for signal %d", signo);
        }
    }
    signals.n_wanting[signo] += !subscriber->wants[signo];
    subscriber->wants[signo] = true;
    return XTC_OK;
}

void xtc__signal_unlisten(void *arg) {
    struct xtc__subscriber *subscriber = arg;

    signal_lock();
    for (int signo = 1; signo < SIGNAL_LIMIT; signo++) {
        signal_drop(subscriber, signo);
    }
    xtc__list_remove(&subscriber->link);
    signal_unlock();
    xtc_free(subscriber);
}

/* Returns a record for the calling process that is in no list yet, or NULL. */
static struct xtc__subscriber *signal_make_record(const char *call) {
    struct xtc__subscriber *subscriber = xtc__alloc(call, sizeof *subscriber);

    if (subscriber != NULL) {
        *subscriber = (struct xtc__subscriber){
            .pid = xtc_self(), .simulation = xtc__this_sim() != NULL ? xtc__this_seam() : NULL};
        xtc__list_init(&subscriber->link);
    }
    return subscriber;
}

int xtc__signal_listen(const char *call, const int *signos, void (*fn)(int signo, void *arg),
                       void *arg, struct xtc__subscriber **out) {
    int rc = XTC_OK;

    if ((*out = signal_make_record(call)) == NULL) {
        return XTC_E_NOMEM;
    }
    (*out)->fn = fn;
    (*out)->arg = arg;
    signal_lock();
    xtc__list_append(&signals.subscribers, &(*out)->link);
    for (; *signos != 0 && rc == XTC_OK; signos++) {
        rc = signal_add(call, *out, *signos);
    }
    signal_unlock();
    if (rc != XTC_OK) {
        xtc__signal_unlisten(*out);
        *out = NULL;
    }
    return rc;
}

int xtc_sim_signal(int signo) {
    bool is_wanted = false, is_sent = true;

    if (xtc__this_sim() == NULL || signo <= 0 || signo >= SIGNAL_LIMIT) {
        return xtc__fail(XTC_E_INVAL, __func__,
                         xtc__this_sim() == NULL ? "the caller is not in a simulation"
                                                 : "there is no such signal");
    }
    signal_lock();
    XTC_LIST_EACH(node, &signals.subscribers) {
        struct xtc__subscriber *each = XTC_CONTAINER_OF(node, struct xtc__subscriber, link);

        if (each->simulation == xtc__this_seam() && each->wants[signo]) {
            is_wanted = true;
            is_sent &= signal_send(each, signo);
        }
    }
    signal_unlock();
    if (!is_wanted) {
        return xtc__fail_with(XTC_E_NOTFOUND, __func__, "nobody waits for signal %" PRIu64,
                              (uint64_t)signo, 0);
    }
    return is_sent ? XTC_OK : XTC_E_NOMEM;
}

/* Returns the caller's record, which is the argument of its exit hook, or NULL if it has none. */
static struct xtc__subscriber *signal_own_record(void) {
    return xtc__exit_hook_find(xtc__current(), xtc__signal_unlisten);
}

static int signal_check(const char *call, int signo) {
    if (xtc__proc_self() == NULL) {
        return xtc__fail_not_proc(call);
    }
    if (signo <= 0 || signo >= SIGNAL_LIMIT) {
        return xtc__fail_with(XTC_E_INVAL, call, "%" PRId64 " is no signal",
                              (uint64_t)(int64_t)signo, 0);
    }
    return XTC_OK;
}

int xtc_signal_subscribe(int signo) {
    struct xtc__subscriber *subscriber;
    int rc = signal_check(__func__, signo);

    if (rc != XTC_OK) {
        return rc;
    }
    if (signo == SIGSEGV || signo == SIGBUS || signo == SIGFPE || signo == SIGILL ||
        signo == xtc_preempt_signal() || signo == XTC_LOAD(&xtc__profiler_signo, RELAXED)) {
        return xtc__fail_with(XTC_E_INVAL, __func__,
                              "signal %" PRIu64 " is a fault's, the tick's or the profiler's",
                              (uint64_t)signo, 0);
    }
    subscriber = signal_own_record();
    if (subscriber == NULL) {
        if ((subscriber = signal_make_record(__func__)) == NULL) {
            return XTC_E_NOMEM;
        }
        rc = xtc__exit_hook_add(__func__, xtc__current(), xtc__signal_unlisten, subscriber, false);
        if (rc != XTC_OK) {
            xtc_free(subscriber);
            return rc;
        }
    }
    signal_lock();
    xtc__list_remove(&subscriber->link);
    xtc__list_append(&signals.subscribers, &subscriber->link);
    rc = signal_add(__func__, subscriber, signo);
    signal_unlock();
    return rc;
}

int xtc_signal_unsubscribe(int signo) {
    struct xtc__subscriber *subscriber;
    bool was_wanted;
    int rc = signal_check(__func__, signo);

    if (rc != XTC_OK) {
        return rc;
    }
    subscriber = signal_own_record();
    signal_lock();
    was_wanted = subscriber != NULL && subscriber->wants[signo];
    if (was_wanted) {
        signal_drop(subscriber, signo);
    }
    signal_unlock();
    return was_wanted ? XTC_OK
                      : xtc__fail_with(XTC_E_NOTFOUND, __func__,
                                       "the caller has not subscribed to signal %" PRIu64,
                                       (uint64_t)signo, 0);
}

int xtc_signal_decode(const void *msg, size_t size, int *signo) {
    xtc_signal_msg_t text = {0};

    if (msg != NULL && size == sizeof text) {
        memcpy(&text, msg, sizeof text);
    }
    if (memcmp(text.tag, signal_blank_message.tag, sizeof text.tag) != 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the message is not a signal's");
    }
    if (signo != NULL) {
        *signo = text.signo;
    }
    return XTC_OK;
}
