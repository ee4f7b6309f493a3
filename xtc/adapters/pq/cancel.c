/*
 * Cancelling a statement that nobody waits for any more.
 *
 * PQcancel() blocks until the server has taken the request, with no time limit. So each cancel has
 * a thread of its own: on the blocking pool, those for one frozen server would starve all other
 * work.
 *
 * The server ignores a cancel that comes before the statement has begun. So the thread takes over
 * the connection's socket, and repeats the cancel until the server closes that. It closes its own
 * side only after the first cancel, since a proxy forgets the key of a client that has left.
 */
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>
#include <xtc_log.h>

#include "xtc/adapters/pq/pq.h"

enum {
    CANCEL_THREADS_MAX = 1024,
    CANCEL_FIRST_PAUSE_MS = 50, /* it doubles each time */
    CANCEL_ATTEMPTS = 9,
};

struct cancel {
    PGcancel *request;
    int socket; /* or -1 */
};

static pthread_mutex_t cancel_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t cancel_was_sent = PTHREAD_COND_INITIALIZER;
static int cancel_n_threads;
static int cancel_n_unsent; /* the threads that have yet to finish their first attempt */

/* ---- The count of threads ---- */

static void cancel_await_at_exit(void) {
    struct timespec limit;

    (void)clock_gettime(CLOCK_REALTIME, &limit);
    limit.tv_sec++;
    (void)pthread_mutex_lock(&cancel_lock);
    while (cancel_n_unsent != 0 &&
           pthread_cond_timedwait(&cancel_was_sent, &cancel_lock, &limit) == 0) {
    }
    (void)pthread_mutex_unlock(&cancel_lock);
}

static void cancel_forget_after_fork(void) {
    (void)pthread_mutex_init(&cancel_lock, NULL);
    (void)pthread_cond_init(&cancel_was_sent, NULL);
    cancel_n_threads = cancel_n_unsent = 0;
}

static void cancel_set_up(void) {
    (void)atexit(cancel_await_at_exit);
    (void)pthread_atfork(NULL, NULL, cancel_forget_after_fork);
}

/* Adds to the two counts. Returns false if there are then too many threads. */
static bool cancel_count(int threads, int unsent) {
    bool is_within_limit;

    (void)pthread_mutex_lock(&cancel_lock);
    cancel_n_threads += threads;
    cancel_n_unsent += unsent;
    is_within_limit = cancel_n_threads <= CANCEL_THREADS_MAX;
    (void)pthread_cond_broadcast(&cancel_was_sent);
    (void)pthread_mutex_unlock(&cancel_lock);
    return is_within_limit;
}

/* ---- The thread ---- */

static void cancel_free(struct cancel *cancel) {
    if (cancel->socket >= 0) {
        (void)close(cancel->socket);
    }
    PQfreeCancel(cancel->request);
    free(cancel);
}

/* Discards what the server sends for a while. Returns true once it has closed the connection. */
static bool cancel_await_close(int socket, int pause_ms) {
    int64_t end_ns = xtc_clock_mono() + pause_ms * XTC_MS;
    char bytes[16 << 10];

    for (int64_t left_ns; (left_ns = end_ns - xtc_clock_mono()) > 0;) {
        if (poll(&(struct pollfd){.fd = socket, .events = POLLIN}, 1, (int)(left_ns / XTC_MS) + 1) >
                0 &&
            recv(socket, bytes, sizeof bytes, 0) <= 0) {
            return true;
        }
    }
    return false;
}

static void *cancel_main(void *arg) {
    struct cancel *cancel = arg;
    char error[256];

    for (int attempt = 0; attempt < CANCEL_ATTEMPTS; attempt++) {
        (void)PQcancel(cancel->request, error, sizeof error);
        if (attempt == 0) {
            (void)shutdown(cancel->socket, SHUT_WR);
            (void)cancel_count(0, -1);
        }
        if (cancel->socket < 0 ||
            cancel_await_close(cancel->socket, CANCEL_FIRST_PAUSE_MS << attempt)) {
            break;
        }
    }
    cancel_free(cancel);
    (void)cancel_count(-1, 0);
    return NULL;
}

/* The thread takes none of the program's signals, and no SIGPIPE. */
static bool cancel_start(struct cancel *cancel) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_attr_t attributes;
    sigset_t all, earlier;
    pthread_t thread;
    bool has_started = false;

    (void)pthread_once(&once, cancel_set_up);
    if (cancel_count(1, 1) && pthread_attr_init(&attributes) == 0) {
        (void)pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
        (void)sigfillset(&all);
        (void)pthread_sigmask(SIG_SETMASK, &all, &earlier);
        has_started = pthread_create(&thread, &attributes, cancel_main, cancel) == 0;
        (void)pthread_sigmask(SIG_SETMASK, &earlier, NULL);
        (void)pthread_attr_destroy(&attributes);
    }
    if (!has_started) {
        (void)cancel_count(-1, -1);
    }
    return has_started;
}

/* ---- Giving the connection up ---- */

/*
 * Returns a duplicate of the socket, and leaves libpq with one whose peer has closed. If there are
 * no descriptors for that, it shuts the socket down and returns -1.
 */
static int cancel_take_socket(int socket) {
    int taken = fcntl(socket, F_DUPFD_CLOEXEC, 0);
    int pair[2];

    if (taken >= 0 &&
        socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair) == 0) {
        (void)dup3(pair[0], socket, O_CLOEXEC);
        (void)close(pair[0]);
        (void)close(pair[1]);
        return taken;
    }
    if (taken >= 0) {
        (void)close(taken);
    }
    (void)shutdown(socket, SHUT_RDWR);
    return -1;
}

void xtc__pq_abandon(PGconn *conn) {
    struct cancel *cancel;
    PGcancel *request;
    int socket;

    if (PQtransactionStatus(conn) != PQTRANS_ACTIVE) {
        return;
    }
    request = PQgetCancel(conn);
    socket = cancel_take_socket(PQsocket(conn));
    while (PQconsumeInput(conn) == 1 && PQstatus(conn) == CONNECTION_OK) {
    }
    if (request != NULL && (cancel = malloc(sizeof *cancel)) != NULL) {
        *cancel = (struct cancel){request, socket};
        if (cancel_start(cancel)) {
            return;
        }
        free(cancel);
    }
    PQfreeCancel(request);
    if (socket >= 0) {
        (void)close(socket);
    }
    xtc_log(XTC_LOG_WARN, "a PostgreSQL statement is not cancelled, for want of a thread");
}
