/* A pool of easy handles. */
#include <xtc_curl.h>

#include "xtc/adapters/common.h"

static int pool_open(void *unused, void **item) {
    (void)unused;
    return (*item = curl_easy_init()) != NULL
               ? XTC_OK
               : xtc_set_last_error(XTC_E_NOMEM, 0, "xtc_pool_get", "libcurl cannot make a handle");
}

/* A reset keeps the handle's cookies and its share, which were the last holder's. */
static int pool_reset(void *unused, void *item) {
    (void)unused;
    (void)curl_easy_setopt(item, CURLOPT_SHARE, NULL);
    (void)curl_easy_setopt(item, CURLOPT_COOKIELIST, "ALL");
    (void)curl_easy_setopt(item, CURLOPT_COOKIEFILE, NULL); /* libcurl 7.88's reset leaks it */
    curl_easy_reset(item);
    return 1;
}

/* Without the reset, the clean-up would call the last holder's callbacks, whose data is gone. */
static void pool_close(void *unused, void *item) {
    (void)pool_reset(unused, item);
    curl_easy_cleanup(item);
}

xtc_pool_opts_t xtc_curl_pool_opts(void) {
    return (xtc_pool_opts_t){
        .name = "libcurl handles", .open = pool_open, .is_usable = pool_reset, .close = pool_close};
}
