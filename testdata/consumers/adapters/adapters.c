/* Calls each adapter once, in a way that needs no server, and its own library too. */
#include <stdio.h>
#include <xtc.h>
#include <xtc_curl.h>
#include <xtc_hiredis.h>
#include <xtc_pq.h>
#include <xtc_tls.h>

/* Only if the adapters share the program's copy of libxtc do they see its deadline. */
static int run(void *unused) {
    CURL *easy = curl_easy_init();
    xtc_tls_t *tls;
    int n_late = 0;

    (void)unused;
    xtc_deadline_push(0);
    n_late += xtc_curl_perform(easy) == CURLE_OPERATION_TIMEDOUT;
    n_late += xtc_hiredis_connect("127.0.0.1", 1) == NULL && xtc_last_code() == XTC_E_DEADLINE;
    n_late += PQstatus(xtc_pq_connect("")) == CONNECTION_BAD && xtc_last_code() == XTC_E_DEADLINE;
    n_late += xtc_tls_client_create(NULL, &tls) == XTC_E_DEADLINE;
    printf("%d too late\n", n_late);
    curl_easy_cleanup(easy);
    return 0;
}

int main(void) {
    return xtc_main(run, NULL, NULL);
}
