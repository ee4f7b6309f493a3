/*
 * The admin socket's listener thread accepts clients and starts a thread for each. It joins a
 * client's thread once that has marked itself as done. When the listener ends, it shuts down every
 * connection, which makes those threads end too.
 *
 * The listener wakes once a second, which is all that an idle program does. It then gives the
 * history its tick, and keeps the program reachable. If the socket's file has been removed, it
 * makes the socket again. It opens a second socket while the first is of no use to the program's
 * user: after a setuid(), or in a forked child whose parent still has the path.
 *
 * Descriptors are opened and closed under the mutex, so that a forked child knows them all and can
 * close them. The program may also close them, with closefrom(), and reuse their numbers. So the
 * listening sockets and the doorbell are checked to be the same files before they are used.
 */
#include "inspect/admin/admin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>
#include <xtc_admin.h>
#include <xtc_inspect.h>

#include "inspect/admin/place.h"
#include "inspect/admin/session.h"
#include "inspect/history/history.h"
#include "platforms/os/cancel.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/memory_file.h"
#include "platforms/os/os.h"
#include "xtc/base/background.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/seam.h"
#include "xtc/base/setting.h"

/*
 * How long the watcher keeps running after a request for metrics. A scraper is expected back within
 * this time, and should then find that scheduling delays have been sampled.
 */
#define ADMIN_WATCH_EXTENSION_NS (120 * XTC_SEC)

/*
 * How long to pause after a failed accept. At the descriptor limit the listening socket stays
 * readable, so polling it again at once would spin.
 */
enum { ADMIN_RETRY_MS = 100 };

enum { ADMIN_FIRST, ADMIN_SECOND, ADMIN_N_PLACES };

struct admin_client {
    enum { ADMIN_FREE, ADMIN_SERVED, ADMIN_DONE } state;
    int fd;
    pthread_t thread;
};

static struct {
    /*
     * Protects the other fields. While the socket is on, its threads also read the places, the
     * doorbell and `services` without it.
     */
    pthread_mutex_t mutex;
    enum { ADMIN_OFF, ADMIN_ON, ADMIN_STOPPING } state;
    bool has_exit_hook;
    bool is_exiting;
    /* The program did not itself ask for this socket, so xtc_admin_start() may move it. */
    bool is_automatic;
    /* The parent had the socket on at the fork, so this child's first loop turns it on. */
    bool is_inherited;
    /* The parent's pid, if the parent keeps the first place's path while it lives; or -1. */
    pid_t parent;
    pid_t forker; /* the pid of the process that last called fork() */
    struct xtc__place places[ADMIN_N_PLACES];
    /*
     * A descriptor in reserve. At the descriptor limit it is closed so that a client can be
     * accepted, and is then -1 until a client leaves.
     */
    int spare;
    struct xtc__doorbell doorbell;
    struct stat doorbell_file;
    pthread_t thread;
    struct xtc__admin_services services;
    int64_t watch_until_ns; /* atomic: when to stop the watcher */
    struct admin_client clients[XTC_ADMIN_CLIENTS_MAX];
} admin = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void admin_unlock(void) {
    (void)pthread_mutex_unlock(&admin.mutex);
}

static int admin_open_doorbell(void) {
    struct xtc__doorbell doorbell;
    int errnum = xtc__doorbell_open(&doorbell);

    admin.doorbell = errnum == 0 ? doorbell : (struct xtc__doorbell){-1, -1};
    (void)fstat(admin.doorbell.in, &admin.doorbell_file);
    return errnum;
}

static bool admin_has_doorbell(void) {
    return xtc__os_is_same_file(admin.doorbell.in, &admin.doorbell_file);
}

/*
 * Wakes the listener thread. The caller holds the mutex. If the program has closed the doorbell,
 * the thread still wakes by itself within a second.
 */
static void admin_signal_doorbell(void) {
    if (admin_has_doorbell()) {
        xtc__doorbell_signal(&admin.doorbell);
    }
}

static void admin_close_spare(void) {
    if (xtc__os_is_same_file(admin.spare, &admin.doorbell_file)) {
        (void)close(admin.spare);
    }
    admin.spare = -1;
}

static void admin_close_all(void) {
    for (struct admin_client *client = admin.clients;
         client < admin.clients + XTC_ADMIN_CLIENTS_MAX; client++) {
        if (client->state == ADMIN_SERVED) {
            (void)close(client->fd);
        }
        client->state = ADMIN_FREE;
    }
    xtc__place_close(&admin.places[ADMIN_FIRST]);
    xtc__place_close(&admin.places[ADMIN_SECOND]);
    admin_close_spare();
    if (admin_has_doorbell()) {
        xtc__doorbell_close(&admin.doorbell);
    }
    admin.state = ADMIN_OFF;
}

static void admin_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&admin.mutex);
        admin.forker = getpid();
        return;
    }
    if (phase == XTC__FORK_CHILD && admin.state != ADMIN_OFF) {
        admin.is_inherited = admin.state == ADMIN_ON;
        admin.parent = admin.forker;
        admin_close_all();
        xtc__session_forget();
    }
    admin_unlock();
}

static void admin_lock(void) {
    xtc__history_set_up();
    xtc__fork_register(XTC__FORK_ADMIN, admin_fork);
    (void)pthread_mutex_lock(&admin.mutex);
}

/* Opens the spare descriptor if there is none. The caller holds the mutex. */
static void admin_take_spare(void) {
    if (admin.spare < 0 && admin_has_doorbell()) {
        admin.spare = fcntl(admin.doorbell.in, F_DUPFD_CLOEXEC, XTC__FIRST_OWN_FD);
    }
}

/* The caller holds the mutex. */
static void admin_remove_sockets(void) {
    xtc__place_remove(&admin.places[ADMIN_FIRST]);
    xtc__place_remove(&admin.places[ADMIN_SECOND]);
}

/*
 * Makes a file with no name for a client's profile. The socket's directory is preferred to memory,
 * because a profile grows for as long as the client likes.
 */
static int admin_make_scratch(void) {
    int fd;

    admin_lock();
    fd = xtc__place_make_scratch(&admin.places[ADMIN_FIRST]);
    fd = fd >= 0 ? fd : xtc__place_make_scratch(&admin.places[ADMIN_SECOND]);
    admin_unlock();
    return fd >= 0 ? fd : xtc__os_memory_file();
}

static void *admin_client_main(void *arg) {
    struct admin_client *client = arg;

    xtc__background_enter("xtc-admin-peer");
    xtc__session_serve(client->fd, &admin.services);
    admin_lock();
    (void)close(client->fd);
    admin_take_spare();
    client->state = ADMIN_DONE;
    admin_signal_doorbell();
    admin_unlock();
    xtc__background_leave();
    return NULL;
}

/*
 * Checks a new client and starts its thread. Returns NULL on success, or else the reason to give
 * the client. The caller holds the mutex.
 */
static const char *admin_admit(int fd, uid_t owner) {
    struct admin_client *client = admin.clients;
    uint32_t uid = 0;
    int pid;

    if (xtc__os_peer(fd, &uid, &pid) != 0 || (uid != owner && uid != 0)) {
        return "the program serves only its own user and root";
    }
    while (client->state != ADMIN_FREE) {
        if (++client == admin.clients + XTC_ADMIN_CLIENTS_MAX) {
            return "the program is busy with too many other clients";
        }
    }
    client->fd = fd;
    if (xtc__thread_start(&client->thread, admin_client_main, client) != 0) {
        return "the program cannot start a thread";
    }
    client->state = ADMIN_SERVED;
    return NULL;
}

/*
 * Accepts one client, and serves or refuses it. Returns false if accepting is not possible for now,
 * in which case the caller should pause before it tries again.
 */
static bool admin_accept(const struct xtc__place *place) {
    const char *refusal;
    bool must_pause;
    int fd;

    if (!xtc__place_is_open(place)) {
        return false;
    }
    admin_lock();
    fd = xtc__os_accept(place->listener);
    if (fd < 0 && errno == EMFILE && admin.spare >= 0) {
        admin_close_spare();
        fd = xtc__os_accept(place->listener);
    }
    must_pause = fd < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (fd >= 0 && (refusal = admin_admit(fd, place->owner)) != NULL) {
        xtc__session_refuse(fd, XTC_E_RESOURCE, refusal);
        (void)close(fd);
    }
    admin_unlock();
    return !must_pause;
}

/*
 * Joins the client threads that are done. With `ends_all`, it disconnects the other clients and
 * joins their threads too. Returns `admin.state`.
 */
static int admin_reap(bool ends_all) {
    int state;

    admin_lock();
    for (struct admin_client *client = admin.clients;
         client < admin.clients + XTC_ADMIN_CLIENTS_MAX; client++) {
        if (client->state == ADMIN_SERVED && ends_all) {
            (void)shutdown(client->fd, SHUT_RDWR);
        }
        if (client->state == ADMIN_DONE || (client->state == ADMIN_SERVED && ends_all)) {
            admin_unlock();
            (void)pthread_join(client->thread, NULL);
            admin_lock();
            client->state = ADMIN_FREE;
        }
    }
    state = (int)admin.state;
    admin_unlock();
    return state;
}

static void admin_extend_watch(void) {
    XTC_STORE(&admin.watch_until_ns, xtc_clock_mono() + ADMIN_WATCH_EXTENSION_NS, RELAXED);
    admin_lock();
    admin_signal_doorbell();
    admin_unlock();
}

/* Begins or ends the listener's own use of the watcher. Returns whether it is in use now. */
static bool admin_keep_watch(bool has_watch, bool wants_watch) {
    if (has_watch && !wants_watch) {
        (void)xtc_inspect_watch_end();
    }
    return wants_watch && (has_watch || xtc_inspect_watch_begin() == XTC_OK);
}

/*
 * Closes a place and opens it again, if `moves_to_usual` then in the default directory of the
 * present user. The caller holds the mutex.
 */
static int admin_renew(struct xtc__place *place, bool moves_to_usual) {
    xtc__place_remove(place);
    xtc__place_close(place);
    if (moves_to_usual) {
        xtc__place_choose_usual(place);
    }
    return xtc__place_open("the admin socket", place);
}

/*
 * Makes sure that the program's present user has a socket to connect to, and returns an error if
 * that is not possible. The caller holds the mutex.
 */
static int admin_maintain_places(void) {
    struct xtc__place *first = &admin.places[ADMIN_FIRST], *second = &admin.places[ADMIN_SECOND];
    uid_t uid = geteuid();

    if (uid == first->owner &&
        (!xtc__place_is_gone(first) ||
         (getppid() != admin.parent && admin_renew(first, false) == XTC_OK))) {
        return XTC_OK;
    }
    if (uid != first->owner && uid != getuid()) {
        /*
         * Only the effective uid has changed. A server that acts for a user with seteuid() must not
         * let that user inspect it.
         */
        return XTC_OK;
    }
    return second->owner != uid || xtc__place_is_gone(second) ? admin_renew(second, true) : XTC_OK;
}

/*
 * Clears the doorbell, and reopens it or the sockets if they have been lost. A lasting failure is
 * reported only once: pass the result of each call to the next as `has_reported`.
 */
static bool admin_maintain(bool has_reported) {
    int rc;

    admin_lock();
    if (admin_has_doorbell()) {
        xtc__doorbell_clear(&admin.doorbell);
    } else {
        admin.spare = -1;
        (void)admin_open_doorbell();
        admin_take_spare();
    }
    rc = admin.state == ADMIN_ON && !admin.is_exiting ? admin_maintain_places() : XTC_OK;
    admin_unlock();
    if (rc != XTC_OK && !has_reported) {
        xtc__report("user %u cannot reach the program for now: %s", (unsigned)geteuid(),
                    xtc_last_error());
    }
    return rc != XTC_OK;
}

/* The listener thread. While it runs, no other thread changes `admin.places`. */
static void *admin_main(void *unused) {
    bool has_watch = false, has_reported = false, may_accept = true;

    xtc__background_enter("xtc-admin");
    for (;;) {
        struct pollfd fds[1 + ADMIN_N_PLACES];
        int pause_ms = (int)((xtc__history_tick() - xtc__real_seam.clock_mono()) / XTC_MS) + 1;

        /*
         * This clears the doorbell. It must come before the checks below, or a signal that came
         * between a check and the clearing would be lost.
         */
        has_reported = admin_maintain(has_reported);
        if (admin_reap(false) != ADMIN_ON || xtc__background_is_alone()) {
            break;
        }
        has_watch = admin_keep_watch(has_watch,
                                     xtc_clock_mono() < XTC_LOAD(&admin.watch_until_ns, RELAXED));
        fds[0] = (struct pollfd){.fd = admin.doorbell.in, .events = POLLIN};
        for (int i = 0; i < ADMIN_N_PLACES; i++) {
            fds[1 + i] = (struct pollfd){.fd = admin.places[i].listener, .events = POLLIN};
        }
        (void)poll(fds, may_accept ? 1 + ADMIN_N_PLACES : 1,
                   !may_accept    ? ADMIN_RETRY_MS
                   : pause_ms > 0 ? pause_ms
                                  : 0);
        (void)admin_reap(false);
        may_accept = true;
        for (int i = 0; i < ADMIN_N_PLACES; i++) {
            may_accept &= fds[1 + i].revents == 0 || admin_accept(&admin.places[i]);
        }
    }
    (void)admin_reap(true);
    (void)admin_keep_watch(has_watch, false);
    xtc__history_stop();
    xtc__background_leave();
    return unused;
}

/*
 * Removes the sockets' files when the program exits. It does not join the threads, because the
 * caller of exit() may hold a lock that one of them is waiting for.
 */
static void admin_at_exit(void) {
    admin_lock();
    admin.is_exiting = true;
    if (admin.state == ADMIN_ON) {
        admin_remove_sockets();
    }
    admin_unlock();
}

/*
 * Starts the listener thread. The caller holds the mutex. This takes ownership of `place`, even on
 * failure. If the place is not open yet, the thread opens it later.
 */
static int admin_launch(const char *call, struct xtc__place *place, bool is_automatic) {
    int errnum = admin.state != ADMIN_OFF ? EBUSY : admin_open_doorbell();

    if (errnum == 0) {
        admin.parent = place->listener < 0 ? admin.parent : -1;
        admin.places[ADMIN_FIRST] = *place;
        admin.places[ADMIN_SECOND] = (struct xtc__place){.listener = -1};
        admin.is_automatic = is_automatic;
        admin.is_inherited = admin.is_exiting = false;
        admin.services = (struct xtc__admin_services){.started_ns = xtc__real_seam.clock_mono(),
                                                      .make_scratch = admin_make_scratch,
                                                      .extend_watch = admin_extend_watch};
        XTC_STORE(&admin.watch_until_ns, 0, RELAXED);
        if ((errnum = xtc__history_start()) == 0 &&
            (errnum = xtc__thread_start(&admin.thread, admin_main, NULL)) != 0) {
            xtc__history_stop();
        }
        if (errnum == 0) {
            admin.state = ADMIN_ON;
            admin.spare = -1;
            admin_take_spare();
            admin.has_exit_hook = admin.has_exit_hook || atexit(admin_at_exit) == 0;
            return XTC_OK;
        }
        xtc__doorbell_close(&admin.doorbell);
    }
    xtc__place_remove(place);
    xtc__place_close(place);
    return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the socket's thread");
}

static int admin_start(const char *call, const char *given, bool is_automatic) {
    const struct xtc__place *first = &admin.places[ADMIN_FIRST];
    struct xtc__place place;
    int rc = xtc__place_choose(call, given, &place);
    bool is_there;

    if (rc != XTC_OK) {
        return rc;
    }
    admin_lock();
    is_there = admin.state == ADMIN_ON && strcmp(place.wanted, first->wanted) == 0;
    if (is_there && first->listener >= 0) {
        admin.is_automatic = false;
    } else if (admin.state == ADMIN_OFF || admin.is_automatic || is_there) {
        rc = xtc__place_open(call, &place);
        if (rc == XTC_OK && admin.state != ADMIN_OFF) {
            admin_unlock();
            (void)xtc_admin_stop();
            admin_lock();
        }
        rc = rc == XTC_OK ? admin_launch(call, &place, is_automatic) : rc;
    } else {
        rc = xtc__fail_now(XTC_E_INVAL, 0, call, "the socket is on already, at %s", first->wanted);
    }
    admin_unlock();
    return rc;
}

int xtc_admin_start(const char *socket_path) {
    XTC_HOLD_OFF_CANCEL;
    xtc__note_nondeterminism("a real socket, in xtc_admin_start");
    return admin_start(__func__, socket_path, false);
}

int xtc_admin_stop(void) {
    XTC_HOLD_OFF_CANCEL;
    pthread_t thread;

    admin_lock();
    admin.is_inherited = false;
    if (admin.state != ADMIN_ON) {
        admin_unlock();
        return xtc__fail(XTC_E_INVAL, __func__, "the socket is not on");
    }
    admin.state = ADMIN_STOPPING;
    thread = admin.thread;
    admin_remove_sockets();
    admin_signal_doorbell();
    admin_unlock();
    (void)pthread_join(thread, NULL);
    admin_lock();
    admin_close_all();
    admin_unlock();
    return XTC_OK;
}

void xtc__admin_start_from_environment(void) {
    bool is_wanted = xtc__setting_switch("XTC_ADMIN");
    const char *call = is_wanted ? "XTC_ADMIN" : "after a fork";
    struct xtc__place inherited;
    int rc = XTC_OK;

    admin_lock();
    inherited = admin.places[ADMIN_FIRST];
    if (admin.is_inherited && inherited.kind == XTC__PLACE_GIVEN) {
        rc = admin_launch(call, &inherited, true);
    }
    is_wanted = (is_wanted || admin.is_inherited) && admin.state != ADMIN_ON;
    admin_unlock();
    if (rc != XTC_OK || (is_wanted && admin_start(call, NULL, true) != XTC_OK)) {
        xtc__report("the admin socket is off: %s", xtc_last_error());
    }
}

void xtc__admin_start_by_default(void) {
    bool is_wanted = xtc__setting_read("XTC_ADMIN").length == 0 && !xtc__os_is_set_id();

    admin_lock();
    is_wanted = is_wanted && admin.state == ADMIN_OFF;
    admin_unlock();
    if (is_wanted && admin_start("xtc_main", NULL, true) != XTC_OK) {
        xtc__report("the admin socket is off: %s", xtc_last_error());
    }
}
