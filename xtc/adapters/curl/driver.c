#include "xtc/adapters/curl/driver.h"

#include <pthread.h>
#include <stdlib.h>

#include "xtc/adapters/common.h"
#include "xtc/adapters/openssl_exit.h"

#define DRIVER_IDLE_NS (60 * XTC_SEC)

enum { DRIVER_CONNECTIONS_MAX = 16, DRIVERS_MAX = 1 << 20 };

/*
 * The pool is replaced by xtc_curl_close_idle(), and no get may begin on it after that. A get
 * cannot run under a lock, as it may yield. So whoever leaves a replaced pool last destroys it.
 */
struct driver_pool {
    xtc_pool_t *pool;
    int n_refs; /* one while it is the present pool, and one for each get in progress */
};

static pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;
static struct driver_pool *driver_present;

/* ---- What libcurl asks for ---- */

static int driver_on_socket(CURL *easy, curl_socket_t socket, int what, void *arg, void *unused) {
    struct xtc__curl_driver *driver = arg;
    uint32_t interest = (what == CURL_POLL_IN || what == CURL_POLL_INOUT ? XTC_IO_READABLE : 0) |
                        (what == CURL_POLL_OUT || what == CURL_POLL_INOUT ? XTC_IO_WRITABLE : 0);
    size_t at = 0;

    (void)easy;
    (void)unused;
    while (at < driver->n_sockets && driver->sockets[at] != socket) {
        at++;
    }
    if (interest == 0 && at < driver->n_sockets) {
        driver->n_sockets--;
        driver->sockets[at] = driver->sockets[driver->n_sockets];
        driver->cases[at] = driver->cases[driver->n_sockets];
    } else if (interest != 0) {
        if (at == XTC__CURL_SOCKETS_MAX) {
            return -1;
        }
        if (at == driver->n_sockets) {
            driver->n_sockets++;
            driver->new_interest = interest;
        }
        driver->sockets[at] = socket;
        driver->cases[at] = xtc_case_fd(socket, interest);
    }
    return 0;
}

static int driver_on_timer(CURLM *multi, long timeout_ms, void *arg) {
    struct xtc__curl_driver *driver = arg;

    (void)multi;
    driver->due_ns = timeout_ms < 0 || timeout_ms > INT32_MAX
                         ? INT64_MAX
                         : xtc_clock_mono() + timeout_ms * XTC_MS;
    return 0;
}

/* ---- The pool ---- */

static int driver_open(void *unused, void **item) {
    struct xtc__curl_driver *driver = calloc(1, sizeof *driver);

    (void)unused;
    if (driver == NULL || (driver->multi = curl_multi_init()) == NULL) {
        free(driver);
        return xtc_set_last_error(XTC_E_RESOURCE, 0, "xtc_curl_perform",
                                  "libcurl has no memory or descriptors for a multi handle");
    }
    driver->due_ns = INT64_MAX;
    (void)curl_multi_setopt(driver->multi, CURLMOPT_SOCKETFUNCTION, driver_on_socket);
    (void)curl_multi_setopt(driver->multi, CURLMOPT_SOCKETDATA, driver);
    (void)curl_multi_setopt(driver->multi, CURLMOPT_TIMERFUNCTION, driver_on_timer);
    (void)curl_multi_setopt(driver->multi, CURLMOPT_TIMERDATA, driver);
    (void)curl_multi_setopt(driver->multi, CURLMOPT_MAXCONNECTS, (long)DRIVER_CONNECTIONS_MAX);
    *item = driver;
    return XTC_OK;
}

static void driver_close(void *unused, void *item) {
    struct xtc__curl_driver *driver = item;

    (void)unused;
    (void)curl_multi_cleanup(driver->multi);
    free(driver);
}

/* A child must neither use nor close its parent's connections, so it leaves them be. */
static void driver_forget_after_fork(void) {
    (void)pthread_mutex_init(&driver_lock, NULL);
    driver_present = NULL;
}

static void driver_set_up(void) {
    (void)pthread_atfork(NULL, NULL, driver_forget_after_fork);
}

/* Returns NULL, with the last error set, if there is no memory. */
static struct driver_pool *driver_pool_ref(void) {
    static const xtc_pool_opts_t opts = {.name = "libcurl's connections",
                                         .max = DRIVERS_MAX,
                                         .idle_ns = DRIVER_IDLE_NS,
                                         .open = driver_open,
                                         .close = driver_close};
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct driver_pool *present;

    (void)pthread_once(&once, driver_set_up);
    (void)pthread_mutex_lock(&driver_lock);
    if (driver_present == NULL && (present = xtc_malloc(sizeof *present)) != NULL) {
        present->n_refs = 1;
        if (xtc_pool_create(&opts, &present->pool) == XTC_OK) {
            driver_present = present;
        } else {
            xtc_free(present);
        }
    }
    if ((present = driver_present) != NULL) {
        present->n_refs++;
    }
    (void)pthread_mutex_unlock(&driver_lock);
    return present;
}

static void driver_pool_unref(void *arg) {
    struct driver_pool *held = arg;
    bool is_last;

    (void)pthread_mutex_lock(&driver_lock);
    is_last = --held->n_refs == 0;
    (void)pthread_mutex_unlock(&driver_lock);
    if (is_last) {
        xtc_pool_destroy(held->pool);
        xtc_free(held);
    }
}

int xtc__curl_driver_get(struct xtc__curl_driver **out) {
    struct driver_pool *held = driver_pool_ref();
    struct xtc__adapter_guard guard;
    void *item = NULL;
    int rc;

    if (held == NULL) {
        return XTC_E_NOMEM;
    }
    guard = xtc__adapter_guard(driver_pool_unref, held);
    if ((rc = xtc_pool_get(held->pool, &item, XTC_FOREVER)) == XTC_OK) {
        *out = item;
        (*out)->pool = held->pool;
    }
    xtc__adapter_unguard(&guard, true);
    return rc;
}

void xtc_curl_close_idle(void) {
    struct driver_pool *replaced;

    (void)pthread_mutex_lock(&driver_lock);
    replaced = driver_present;
    driver_present = NULL;
    (void)pthread_mutex_unlock(&driver_lock);
    if (replaced != NULL) {
        driver_pool_unref(replaced);
    }
}
