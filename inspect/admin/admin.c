/*
 * The listener. Its thread accepts clients and gives each a thread, which it joins once that has
 * said that it is done. On its way out it shuts every connection down, which ends those threads.
 *
 * Descriptors are opened and closed under the mutex, so that a forked child can close them all.
 */
#include "inspect/admin/admin.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>
#include <xtc_admin.h>
#include <xtc_inspect.h>

#include "inspect/admin/place.h"
#include "inspect/admin/session.h"
#include "inspect/prof/prof.h"
#include "platforms/descriptors.h"
#include "platforms/os.h"
#include "xtc/base/background.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/seam.h"
#include "xtc/base/setting.h"

/* A scraper comes back within this time, and should find scheduling delays sampled meanwhile. */
#define ADMIN_LINGER_NS (120 * XTC_SEC)

/* At the descriptor limit the listener stays readable. */
enum { ADMIN_RETRY_MS = 100 };

struct admin_client {
    enum { ADMIN_FREE, ADMIN_SERVED, ADMIN_DONE } state;
    int fd;
    pthread_t thread;
};

static struct {
    pthread_mutex_t mutex; /* over the rest, which the threads may read while it is on */
    enum { ADMIN_OFF, ADMIN_ON, ADMIN_STOPPING } state;
    bool has_exit_hook;
    char path[XTC__PLACE_PATH_MAX + 1];
    struct stat file; /* of the socket, as it was made */
    bool is_from_environment;
    int listener;
    int spare; /* given up for a client at the descriptor limit, and then -1 for a while */
    struct xtc__doorbell doorbell;
    pthread_t thread;
    struct xtc__admin_terms terms;
    int64_t watch_until_ns; /* atomic */
    struct admin_client clients[XTC_ADMIN_CLIENTS_MAX];
} admin = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static void admin_unlock(void) {
    (void)pthread_mutex_unlock(&admin.mutex);
}

static void admin_close_all(void) {
    for (struct admin_client *client = admin.clients;
         client < admin.clients + XTC_ADMIN_CLIENTS_MAX; client++) {
        if (client->state == ADMIN_SERVED) {
            (void)close(client->fd);
        }
        client->state = ADMIN_FREE;
    }
    (void)close(admin.listener);
    if (admin.spare >= 0) {
        (void)close(admin.spare);
    }
    xtc__doorbell_close(&admin.doorbell);
    admin.state = ADMIN_OFF;
}

static void admin_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&admin.mutex);
        return;
    }
    if (phase == XTC__FORK_CHILD && admin.state != ADMIN_OFF) {
        admin_close_all();
        xtc__session_forget();
    }
    admin_unlock();
}

static void admin_lock(void) {
    xtc__fork_watch(XTC__FORK_ADMIN, admin_fork);
    (void)pthread_mutex_lock(&admin.mutex);
}

/* With the mutex, as is the next. */
static void admin_take_spare(void) {
    if (admin.spare < 0) {
        admin.spare = fcntl(admin.listener, F_DUPFD_CLOEXEC, XTC__FIRST_OWN_FD);
    }
}

/* Another program may have had the path cleared, and taken it. */
static void admin_remove_socket(void) {
    struct stat now;

    if (lstat(admin.path, &now) == 0 && now.st_ino == admin.file.st_ino &&
        now.st_dev == admin.file.st_dev) {
        (void)unlink(admin.path);
    }
}

static void *admin_client_main(void *arg) {
    struct admin_client *client = arg;

    xtc__background_enter("xtc-admin-peer");
    xtc__session_serve(client->fd, &admin.terms);
    admin_lock();
    (void)close(client->fd);
    admin_take_spare();
    client->state = ADMIN_DONE;
    xtc__doorbell_ring(&admin.doorbell);
    admin_unlock();
    xtc__background_leave();
    return NULL;
}

/* With the mutex. NULL if it has a thread now; else why not. */
static const char *admin_admit(int fd) {
    struct admin_client *client = admin.clients;
    uint32_t uid = 0;
    int pid;

    if (xtc__os_peer(fd, &uid, &pid) != 0 || (uid != admin.file.st_uid && uid != 0)) {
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

/* False if there is a client that cannot be accepted for now. */
static bool admin_accept(void) {
    const char *refusal;
    bool is_short;
    int fd;

    admin_lock();
    fd = xtc__os_accept(admin.listener);
    if (fd < 0 && errno == EMFILE && admin.spare >= 0) {
        (void)close(admin.spare);
        admin.spare = -1;
        fd = xtc__os_accept(admin.listener);
    }
    is_short = fd < 0 && errno != EAGAIN && errno != ECONNABORTED;
    if (fd >= 0 && (refusal = admin_admit(fd)) != NULL) {
        xtc__session_refuse(fd, XTC_E_RESOURCE, refusal);
        (void)close(fd);
    }
    admin_unlock();
    return !is_short;
}

/* Joins the threads that are done, or with `ends_all`, every one. Returns the listener's state. */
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

static void admin_linger_watching(void) {
    XTC_STORE(&admin.watch_until_ns, xtc_clock_mono() + ADMIN_LINGER_NS, RELAXED);
    xtc__doorbell_ring(&admin.doorbell);
}

/* Returns whether this thread has a watch now. */
static bool admin_keep_watch(bool has_watch, bool wants_watch) {
    if (has_watch && !wants_watch) {
        (void)xtc_inspect_watch_end();
    }
    return wants_watch && (has_watch || xtc_inspect_watch_begin() == XTC_OK);
}

static void *admin_main(void *unused) {
    bool has_watch = false, may_accept = true;

    xtc__background_enter("xtc-admin");
    while (admin_reap(false) == ADMIN_ON && !xtc__background_is_alone()) {
        struct pollfd fds[] = {{.fd = admin.doorbell.in, .events = POLLIN},
                               {.fd = admin.listener, .events = POLLIN}};

        (void)poll(fds, may_accept ? 2 : 1,
                   may_accept ? XTC__BACKGROUND_CHECK_NS / XTC_MS : ADMIN_RETRY_MS);
        xtc__doorbell_clear(&admin.doorbell);
        (void)admin_reap(false);
        may_accept = fds[1].revents == 0 || admin_accept();
        has_watch = admin_keep_watch(has_watch,
                                     xtc_clock_mono() < XTC_LOAD(&admin.watch_until_ns, RELAXED));
    }
    (void)admin_reap(true);
    (void)admin_keep_watch(has_watch, false);
    xtc__background_leave();
    return unused;
}

/* The threads run on to the end, since the caller of exit() may hold what one of them waits for. */
static void admin_at_exit(void) {
    bool is_on;

    admin_lock();
    is_on = admin.state != ADMIN_OFF;
    if (admin.state == ADMIN_ON) {
        admin_remove_socket();
    }
    admin_unlock();
    if (is_on) {
        (void)xtc__prof_stop_writing("exit", admin.terms.profile_path);
        (void)unlink(admin.terms.profile_path);
    }
}

/* With the mutex. It takes over the listener. */
static int admin_launch(const char *call, const char *path, int listener,
                        bool is_from_environment) {
    int errnum = admin.state != ADMIN_OFF        ? EBUSY
                 : lstat(path, &admin.file) == 0 ? xtc__doorbell_open(&admin.doorbell)
                                                 : errno;

    if (errnum == 0) {
        admin.listener = listener;
        admin.is_from_environment = is_from_environment;
        admin.terms = (struct xtc__admin_terms){.started_ns = xtc__real_seam.clock_mono(),
                                                .linger_watching = admin_linger_watching};
        (void)snprintf(admin.terms.profile_path, sizeof admin.terms.profile_path, "%s.perf", path);
        memcpy(admin.path, path, sizeof admin.path);
        XTC_STORE(&admin.watch_until_ns, 0, RELAXED);
        if ((errnum = xtc__thread_start(&admin.thread, admin_main, NULL)) == 0) {
            admin.state = ADMIN_ON;
            admin.spare = -1;
            admin_take_spare();
            admin.has_exit_hook = admin.has_exit_hook || atexit(admin_at_exit) == 0;
            return XTC_OK;
        }
        xtc__doorbell_close(&admin.doorbell);
    }
    (void)close(listener);
    (void)unlink(path);
    return xtc__fail_now(XTC_E_RESOURCE, errnum, call, "cannot start the socket's thread");
}

static int admin_start(const char *call, const char *given, bool is_from_environment) {
    char path[XTC__PLACE_PATH_MAX + 1] = "";
    int rc = xtc__place_choose(call, given, path);

    if (rc != XTC_OK) {
        return rc;
    }
    admin_lock();
    if (admin.state == ADMIN_ON && strcmp(path, admin.path) == 0) {
        admin.is_from_environment = false;
    } else if (admin.state == ADMIN_OFF || admin.is_from_environment) {
        rc = xtc__place_listen(call, path);
        if (rc >= 0 &&
            admin.state !=
                ADMIN_OFF) { /* the variable must not break a program that has its own place */
            admin_unlock();
            (void)xtc_admin_stop();
            admin_lock();
        }
        rc = rc >= 0 ? admin_launch(call, path, rc, is_from_environment) : rc;
    } else {
        rc = xtc__fail_now(XTC_E_INVAL, 0, call, "the socket is on already, at %s", admin.path);
    }
    admin_unlock();
    return rc;
}

int xtc_admin_start(const char *socket_path) {
    xtc__guard_real("a real socket, in xtc_admin_start");
    return admin_start(__func__, socket_path, false);
}

int xtc_admin_stop(void) {
    pthread_t thread;

    admin_lock();
    if (admin.state != ADMIN_ON) {
        admin_unlock();
        return xtc__fail(XTC_E_INVAL, __func__, "the socket is not on");
    }
    admin.state = ADMIN_STOPPING;
    thread = admin.thread;
    admin_remove_socket();
    xtc__doorbell_ring(&admin.doorbell);
    admin_unlock();
    (void)pthread_join(thread, NULL);
    admin_lock();
    admin_close_all();
    admin_unlock();
    return XTC_OK;
}

void xtc__admin_start_from_environment(void) {
    bool is_on;

    if (!xtc__setting_switch("XTC_ADMIN")) {
        return;
    }
    admin_lock();
    is_on = admin.state == ADMIN_ON;
    admin_unlock();
    if (!is_on && admin_start("XTC_ADMIN", NULL, true) != XTC_OK) {
        xtc__report("the admin socket is off: %s", xtc_last_error());
    }
}
