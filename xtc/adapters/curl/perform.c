/* One transfer, through libcurl's multi_socket interface. */
#include <strings.h>
#include <xtc_blocking.h>

#include "xtc/adapters/common.h"
#include "xtc/adapters/curl/driver.h"

static const char perform_call[] = "xtc_curl_perform";

/* Whether libcurl can block or compute for long depends on the URL's scheme. */
enum perform_scheme { SCHEME_HTTP, SCHEME_HTTPS, SCHEME_OTHER };

struct transfer {
    CURL *easy;
    struct xtc__curl_driver *driver;
    curl_socket_t ready; /* the socket for the next step, or CURL_SOCKET_TIMEOUT */
    CURLMcode status;
    int n_running;
    bool has_used_other_scheme;
    bool is_connecting;  /* the present request has yet to get a connection */
    curl_off_t setup_us; /* libcurl adds to it each time that a request is ready to be sent */
};

/* A URL with no scheme, or one that is set as a CURLU, counts as another. */
static enum perform_scheme transfer_scheme(const struct transfer *transfer) {
    const char *url = NULL;

    (void)curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &url);
    return url == NULL                                             ? SCHEME_OTHER
           : strncasecmp(url, "http://", strlen("http://")) == 0   ? SCHEME_HTTP
           : strncasecmp(url, "https://", strlen("https://")) == 0 ? SCHEME_HTTPS
                                                                   : SCHEME_OTHER;
}

/*
 * Works out after a step whether libcurl is connecting, which it has no call for. A redirect or a
 * retry may begin a new connection at any time, and that shows as a new socket.
 */
static void transfer_note_progress(struct transfer *transfer) {
    uint32_t new_interest = transfer->driver->new_interest;
    curl_off_t setup_us = 0;

    (void)curl_easy_getinfo(transfer->easy, CURLINFO_PRETRANSFER_TIME_T, &setup_us);
    transfer->is_connecting = setup_us != transfer->setup_us
                                  ? new_interest == XTC_IO_WRITABLE
                                  : transfer->is_connecting || new_interest != 0;
    transfer->setup_us = setup_us;
    transfer->driver->new_interest = 0;
}

static int transfer_act(void *arg) {
    struct transfer *transfer = arg;

    transfer->status =
        curl_multi_socket_action(transfer->driver->multi, transfer->ready, 0, &transfer->n_running);
    transfer_note_progress(transfer);
    return 0;
}

/* A callback may wait. A kill must then return through libcurl, and not end the process inside it.
 */
static void transfer_act_here(struct transfer *transfer) {
    bool toggles = xtc_self() != XTC_PID_NONE && !xtc_proc_unwinds();

    if (toggles) {
        (void)xtc_proc_unwind_on_kill(1);
    }
    (void)transfer_act(transfer);
    if (toggles) {
        (void)xtc_proc_unwind_on_kill(0);
    }
}

/* Lets libcurl do what it can. */
static int transfer_step(struct transfer *transfer) {
    enum perform_scheme scheme = transfer_scheme(transfer);
    const char *earlier_label;
    int rc;

    if (scheme == SCHEME_HTTP || (scheme == SCHEME_HTTPS && !transfer->is_connecting)) {
        transfer_act_here(transfer);
        return XTC_OK;
    }
    earlier_label = xtc_wait_label("libcurl, on the blocking pool");
    rc = xtc_blocking_run(transfer_act, transfer, NULL);
    (void)xtc_wait_label(earlier_label);
    transfer->has_used_other_scheme |= transfer_scheme(transfer) == SCHEME_OTHER;
    return rc;
}

/* Waits for a socket or for libcurl's timer. A busy socket does not hold the timer off. */
static int transfer_await(struct transfer *transfer) {
    struct xtc__curl_driver *driver = transfer->driver;
    int64_t left_ns = driver->due_ns - xtc_clock_mono();
    const char *earlier_label = xtc_wait_label(
        transfer_scheme(transfer) != SCHEME_OTHER ? "an HTTP reply" : "a transfer of libcurl");
    size_t which = driver->n_sockets;
    int rc = xtc_select(driver->cases, left_ns > 0 ? driver->n_sockets : 0, &which,
                        driver->due_ns == INT64_MAX ? XTC_FOREVER
                        : left_ns > 0               ? left_ns
                                                    : 0);

    (void)xtc_wait_label(earlier_label);
    transfer->ready = rc == XTC_OK ? driver->sockets[which] : CURL_SOCKET_TIMEOUT;
    if (rc == XTC_E_AGAIN) {
        driver->due_ns = INT64_MAX;
        return XTC_OK;
    }
    return rc;
}

static int transfer_run(struct transfer *transfer) {
    int rc = transfer_step(transfer);

    while (rc == XTC_OK && transfer->status == CURLM_OK && transfer->n_running != 0 &&
           (rc = transfer_await(transfer)) == XTC_OK) {
        rc = transfer_step(transfer);
    }
    return rc;
}

static int transfer_discard_driver(void *arg) {
    struct transfer *transfer = arg;

    (void)curl_multi_remove_handle(transfer->driver->multi, transfer->easy);
    return xtc_pool_discard(transfer->driver->pool, transfer->driver);
}

/*
 * A transfer that is given up takes its driver along, since libcurl would keep an HTTP/2 connection
 * that may be dead. Protocols such as FTP wait
 * for the server when they close one, so their connections are not kept, and are closed on the
 * pool.
 */
static void transfer_end(void *arg) {
    struct transfer *transfer = arg;
    struct xtc__curl_driver *driver = transfer->driver;

    if (transfer->has_used_other_scheme) {
        bool is_masked = xtc_self() != XTC_PID_NONE && xtc_mask_enter() == XTC_OK;

        if (xtc_blocking_run(transfer_discard_driver, transfer, NULL) != XTC_OK) {
            (void)transfer_discard_driver(transfer);
        }
        if (is_masked) {
            (void)xtc_mask_leave();
        }
    } else if (curl_multi_remove_handle(driver->multi, transfer->easy) == CURLM_OK &&
               transfer->status == CURLM_OK && transfer->n_running == 0) {
        (void)xtc_pool_put(driver->pool, driver);
    } else {
        (void)xtc_pool_discard(driver->pool, driver);
    }
}

/* Turns the failure of a libxtc call into libcurl's nearest result. */
static CURLcode perform_fail(void) {
    int rc = xtc__adapter_blame(perform_call);

    return rc == XTC_E_DEADLINE  ? CURLE_OPERATION_TIMEDOUT
           : rc == XTC_E_ABORTED ? CURLE_ABORTED_BY_CALLBACK
           : rc == XTC_E_NOMEM   ? CURLE_OUT_OF_MEMORY
                                 : CURLE_FAILED_INIT;
}

static CURLcode perform_refuse(CURLcode result, int code, const char *cause) {
    (void)xtc_set_last_error(code, 0, perform_call, "%s", cause);
    return result;
}

static CURLcode transfer_result(const struct transfer *transfer) {
    int n_left = 0;
    const CURLMsg *message = curl_multi_info_read(transfer->driver->multi, &n_left);

    if (transfer->status != CURLM_OK || message == NULL) {
        return perform_refuse(transfer->status == CURLM_OUT_OF_MEMORY ? CURLE_OUT_OF_MEMORY
                                                                      : CURLE_BAD_FUNCTION_ARGUMENT,
                              XTC_E_IO, curl_multi_strerror(transfer->status));
    }
    if (message->data.result == CURLE_OK) {
        return CURLE_OK;
    }
    /* A callback's wait may have been ended by a kill or a deadline, which is then the cause. */
    return xtc_yield_if_due() < 0 ? perform_fail()
                                  : perform_refuse(message->data.result, XTC_E_IO,
                                                   curl_easy_strerror(message->data.result));
}

CURLcode xtc_curl_perform(CURL *easy) {
    struct transfer transfer = {.easy = easy, .ready = CURL_SOCKET_TIMEOUT, .is_connecting = true};
    struct xtc__adapter_guard guard;
    CURLcode result;

    if (easy == NULL) {
        return perform_refuse(CURLE_BAD_FUNCTION_ARGUMENT, XTC_E_INVAL, "the handle is NULL");
    }
    if ((curl_version_info(CURLVERSION_NOW)->features & CURL_VERSION_ASYNCHDNS) == 0) {
        return perform_refuse(
            CURLE_NOT_BUILT_IN, XTC_E_NOSYS,
            "this libcurl blocks to look up a name; it needs a threaded resolver");
    }
    if (xtc__curl_driver_get(&transfer.driver) != XTC_OK) {
        return perform_fail();
    }
    (void)curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    (void)curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    if ((transfer.status = curl_multi_add_handle(transfer.driver->multi, easy)) != CURLM_OK) {
        (void)xtc_pool_put(transfer.driver->pool, transfer.driver);
        return perform_refuse(CURLE_FAILED_INIT, XTC_E_INVAL, curl_multi_strerror(transfer.status));
    }
    guard = xtc__adapter_guard(transfer_end, &transfer);
    result = transfer_run(&transfer) == XTC_OK ? transfer_result(&transfer) : perform_fail();
    xtc__adapter_unguard(&guard, true);
    return result;
}
