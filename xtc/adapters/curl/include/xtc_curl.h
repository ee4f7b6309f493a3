/*
 * HTTP and libcurl's other protocols. Link with xtc-curl.
 *
 * xtc_curl_perform() takes the place of curl_easy_perform(), and parks its caller where that would
 * block. Handles are made, set up and cleaned up as ever, and serve one caller at a time.
 *
 * Connections are kept for later calls, with whichever handle, until they have been idle for a
 * minute. As in any multi handle, the cache of names is shared with them. So to pin a name to an
 * address for one handle, use CURLOPT_CONNECT_TO, since CURLOPT_RESOLVE writes to that cache. A
 * handle with a CURLOPT_CLOSESOCKETFUNCTION needs CURLOPT_FORBID_REUSE, or its connection would
 * outlive it.
 */
#ifndef XTC_CURL_H
#define XTC_CURL_H

#include <curl/curl.h>
#include <xtc_pool.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Does the transfer. A deadline (<xtc_deadline.h>) gives CURLE_OPERATION_TIMEDOUT, and a cancel
 * CURLE_ABORTED_BY_CALLBACK; either closes the transfer's connection. Any failure also sets the
 * last error, whose code is XTC_E_IO if it is libcurl's own. It sets CURLOPT_NOSIGNAL and
 * CURLOPT_QUICK_EXIT, without which libcurl would block to end the lookup of a name.
 *
 * The handle's callbacks run one at a time. For an http:// URL they run in the caller, and may
 * wait. With TLS libcurl takes tens of milliseconds to load certificates, so until the request is
 * sent it runs on the blocking pool, and a callback may too. For other protocols it always does. A
 * wait there needs a timeout, since no cancel reaches it. Pausing a transfer and
 * CURLOPT_CONNECT_ONLY do not work, as they need the handle between calls.
 */
XTC_API CURLcode xtc_curl_perform(CURL *easy);

/* Closes the connections that are being kept. Call it before curl_global_cleanup(). */
XTC_API void xtc_curl_close_idle(void);

/*
 * Options for xtc_pool_create(), whose items are each a `CURL *`, so `max` limits how many
 * transfers run at once. Each get has a handle with no options and no cookies set.
 */
XTC_API xtc_pool_opts_t xtc_curl_pool_opts(void);

#ifdef __cplusplus
}
#endif

#endif
