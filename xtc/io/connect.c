/*
 * Connecting to a name with several addresses, as RFC 8305 describes: attempts start one after
 * another and run side by side, and the first to connect wins.
 *
 * A caller can wait on only one descriptor at a time. So it waits on the newest attempt, and while
 * there are older ones it wakes now and then to poll those.
 */
#include <pthread.h>
#include <string.h>

#include "xtc/io/connect.h"
#include "xtc/io/fd_wait.h"
#include "xtc/io/socket.h"

/* The time between two starts: what the RFC recommends, and the least that it allows. */
#define CONNECT_DELAY_NS (250 * XTC_MS)
#define CONNECT_DELAY_MIN_NS (10 * XTC_MS)

/*
 * The interval between polls of the older attempts is the time spent so far divided by this. So the
 * polling adds at most that fraction to the time that it takes to connect.
 */
enum { CONNECT_POLL_DIVISOR = 32 };

struct connect_race {
    struct xtc__socket_plan plan;
    struct xtc__addresses *found;
    int n_tried;
    int failure; /* the code of the last attempt that failed */
    int64_t start_ns, next_start_ns, deadline_ns;
    int n_pending;
    struct connect_attempt {
        int fd;
        int index;                 /* of its address in `found` */
    } pending[XTC__ADDRESSES_MAX]; /* the oldest first */
};

static int64_t connect_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

/* Reorders the addresses so that the families alternate. Each keeps the resolver's order. */
static void connect_interleave(struct xtc__addresses *found) {
    struct xtc__address *items = found->items;

    for (int i = 1; i < found->count; i++) {
        int other = i;

        while (other < found->count &&
               items[other].storage.ss_family == items[i - 1].storage.ss_family) {
            other++;
        }
        if (other < found->count) {
            struct xtc__address moved = items[other];

            memmove(&items[i + 1], &items[i], (size_t)(other - i) * sizeof *items);
            items[i] = moved;
        }
    }
}

/* Takes an attempt out of the race, and returns its socket. */
static int connect_take(struct connect_race *race, int i) {
    int fd = race->pending[i].fd;

    XTC_ASSERT(i >= 0 && i < race->n_pending);
    race->n_pending--;
    memmove(&race->pending[i], &race->pending[i + 1],
            (size_t)(race->n_pending - i) * sizeof race->pending[0]);
    return fd;
}

static int connect_fail(struct connect_race *race, int i, int errnum) {
    race->plan.address = &race->found->items[race->pending[i].index];
    return xtc__socket_fail(&race->plan, "connect", errnum);
}

/*
 * Returns the time until the next attempt starts. That is the usual delay, or less if the timeout
 * would otherwise pass before every address had been tried.
 */
static int64_t connect_delay(const struct connect_race *race, int64_t now_ns) {
    int64_t share_ns = (race->deadline_ns - now_ns) / (race->found->count - race->n_tried + 1);

    return share_ns < CONNECT_DELAY_MIN_NS ? CONNECT_DELAY_MIN_NS
                                           : connect_min(share_ns, CONNECT_DELAY_NS);
}

static void connect_start_next(struct connect_race *race, int64_t now_ns) {
    int fd = -1;
    int rc;

    race->plan.address = &race->found->items[race->n_tried];
    rc = xtc__socket_make(&race->plan, &fd);
    if (rc == XTC_OK) {
        race->pending[race->n_pending++] = (struct connect_attempt){fd, race->n_tried++};
        race->next_start_ns = now_ns + connect_delay(race, now_ns);
    } else if (rc == XTC_E_RESOURCE && race->n_pending != 0) {
        xtc_net_close(connect_take(race, 0)); /* give up the oldest, to free a descriptor */
    } else {
        race->failure = rc;
        race->n_tried++;
    }
}

static ssize_t connect_outcome(const struct xtc__fd_use *use, void *unused) {
    int ready = use->sys->poll(use->fd, XTC_IO_WRITABLE, NULL, 0);

    (void)unused;
    if (ready <= 0) {
        return ready < 0 ? ready : -EAGAIN;
    }
    return use->sys->take_error(use->fd);
}

/*
 * Waits for attempt `i` to end. XTC_OK means that it has connected, and `*fd` is its socket.
 * XTC_E_AGAIN means that it is still pending, or has failed and been removed. Any other result ends
 * the whole race.
 */
static int connect_await(struct connect_race *race, int i, int64_t timeout_ns, int *fd) {
    struct xtc__fd_call call = {.timeout_ns = timeout_ns, .deadline_ns = -1};
    ssize_t result = 0;
    int rc = xtc__fd_use_begin(&call.use, race->plan.call, race->pending[i].fd);

    if (rc == XTC_OK) {
        rc = xtc__fd_retry(&call, XTC_IO_WRITABLE, false, connect_outcome, NULL, &result);
    }
    if (rc != XTC_OK) {
        return rc;
    }
    if (result == 0) {
        *fd = connect_take(race, i);
        return XTC_OK;
    }
    race->failure = connect_fail(race, i, (int)-result);
    race->next_start_ns = 0;
    xtc_net_close(connect_take(race, i));
    return XTC_E_AGAIN;
}

/* Returns how long to wait for the newest attempt before something else is due. */
static int64_t connect_wait_limit(const struct connect_race *race, int64_t now_ns) {
    int64_t until_ns = race->deadline_ns;

    if (race->n_tried < race->found->count) {
        until_ns = connect_min(until_ns, race->next_start_ns);
    }
    if (race->n_pending > 1) {
        int64_t interval_ns = (now_ns - race->start_ns) / CONNECT_POLL_DIVISOR;

        until_ns = connect_min(until_ns, now_ns + connect_min(interval_ns, CONNECT_DELAY_NS));
    }
    return until_ns == XTC_NEVER ? XTC_FOREVER : until_ns > now_ns ? until_ns - now_ns : 0;
}

/* Waits for the newest attempt, then polls each older one. Results are as for connect_await(). */
static int connect_await_any(struct connect_race *race, int64_t now_ns, int *fd) {
    int64_t timeout_ns = connect_wait_limit(race, now_ns);
    int rc = XTC_E_AGAIN;

    for (int i = race->n_pending - 1; i >= 0 && rc == XTC_E_AGAIN; i--, timeout_ns = 0) {
        rc = connect_await(race, i, timeout_ns, fd);
    }
    return rc;
}

/*
 * Runs the race. The caller must close the attempts that are left, and act on XTC_E_ABORTED, for
 * which no last error is set.
 */
static int connect_run(struct connect_race *race, int *fd) {
    for (;;) {
        int64_t now_ns = xtc_clock_mono();
        bool is_late = now_ns >= race->deadline_ns;
        int rc;

        if (race->n_tried < race->found->count &&
            (race->n_pending == 0 || (!is_late && now_ns >= race->next_start_ns))) {
            connect_start_next(race, now_ns);
        } else if (race->n_pending == 0) {
            return race->failure;
        } else if ((rc = connect_await_any(race, now_ns, fd)) != XTC_E_AGAIN) {
            return rc;
        } else if (is_late && race->n_pending != 0) {
            (void)connect_fail(race, 0, ETIMEDOUT);
            return XTC_E_AGAIN;
        }
    }
}

static void connect_release(void *arg) {
    struct connect_race *race = arg;

    while (race->n_pending != 0) {
        xtc_net_close(connect_take(race, 0));
    }
    xtc_free(race->found);
}

/*
 * Runs the race with a cleanup handler, since pthread_cancel() can end a plain thread's wait. This
 * is a separate function because a fiber must not push such a handler.
 */
XTC_NOINLINE static int connect_run_as_thread(struct connect_race *race, int *fd) {
    int rc;

    pthread_cleanup_push(connect_release, race);
    rc = connect_run(race, fd);
    pthread_cleanup_pop(0);
    return rc;
}

int xtc__tcp_connect(const char *call, const char *host, int port, const xtc_tcp_opts_t *opts,
                     int64_t timeout_ns, int *fd) {
    struct connect_race race = {.plan = {.call = call, .role = XTC__SOCKET_CLIENT},
                                .deadline_ns = xtc__deadline_after(timeout_ns)};
    struct xtc__task *task = xtc__current_fiber();
    int rc = xtc__socket_plan_init(&race.plan, host, opts, fd);

    if (rc != XTC_OK || (task != NULL && (rc = xtc__checkpoint(call, task)) != XTC_OK) ||
        (rc = xtc__addresses_find(call, AF_UNSPEC, host, port, race.deadline_ns, &race.found)) !=
            XTC_OK) {
        return rc;
    }
    connect_interleave(race.found);
    race.start_ns = xtc_clock_mono();
    rc = task == NULL && xtc__this_sim() == NULL ? connect_run_as_thread(&race, fd)
                                                 : connect_run(&race, fd);
    connect_release(&race);
    return rc == XTC_E_ABORTED ? xtc__abort_deliver(call, task) : rc;
}

int xtc_net_connect(const char *host, int port, const xtc_tcp_opts_t *opts, int64_t timeout_ns,
                    int *fd) {
    return xtc__tcp_connect(__func__, host, port, opts, timeout_ns, fd);
}
