/* lookup.c: asks PostgreSQL, Redis and a web server at once. Usage: lookup CONNINFO PORT URL */
#include <xtc_curl.h>
#include <xtc_hiredis.h>
#include <xtc_pq.h>

#include "check.h"

static xtc_pool_t *postgres, *redis, *handles;

static int ask_postgres(void *number) {
    void *conn;
    int rc = xtc_pool_get(postgres, &conn, XTC_FOREVER);

    if (rc == XTC_OK) {
        PGresult *result = xtc_pq_exec_params(conn, "SELECT $1::int * 2", 1, NULL,
                                              (const char *[]){number}, NULL, NULL, 0);

        rc = PQresultStatus(result) == PGRES_TUPLES_OK ? XTC_OK : xtc_last_code();
        if (rc == XTC_OK) {
            printf("PostgreSQL: %s\n", PQgetvalue(result, 0, 0));
        }
        PQclear(result);
        xtc_pool_put(postgres, conn); /* the next get replaces it if it is broken */
    }
    return rc;
}

static int ask_redis(void *text) {
    void *context;
    int rc = xtc_pool_get(redis, &context, XTC_FOREVER);

    if (rc == XTC_OK) {
        redisReply *reply = xtc_hiredis_command(context, "ECHO %s", text);

        rc = reply != NULL ? XTC_OK : xtc_last_code();
        if (reply != NULL) {
            printf("Redis: %s\n", reply->str);
        }
        freeReplyObject(reply);
        xtc_pool_put(redis, context);
    }
    return rc;
}

static int ask_web(void *url) {
    void *easy;
    int rc = xtc_pool_get(handles, &easy, XTC_FOREVER);

    if (rc == XTC_OK) {
        curl_easy_setopt(easy, CURLOPT_URL, (char *)url); /* the body goes to stdout */
        rc = xtc_curl_perform(easy) == CURLE_OK ? XTC_OK : xtc_last_code();
        xtc_pool_put(handles, easy);
    }
    return rc;
}

static int run(void *arguments) {
    char **argv = arguments;
    xtc_hiredis_server_t server = {.port = atoi(argv[2]), .password = getenv("REDIS_PASSWORD")};
    xtc_pool_opts_t opts[] = {xtc_pq_pool_opts(argv[1]), xtc_hiredis_pool_opts(&server),
                              xtc_curl_pool_opts()};
    xtc_group_t *calls;
    int rc;

    opts[0].max = 8;
    check(xtc_pool_create(&opts[0], &postgres));
    check(xtc_pool_create(&opts[1], &redis));
    check(xtc_pool_create(&opts[2], &handles));

    check(xtc_deadline_push(10 * XTC_SEC));
    check(xtc_group_create(NULL, &calls));
    xtc_group_spawn(calls, ask_postgres, (void *)"21");
    xtc_group_spawn(calls, ask_redis, (void *)"hello");
    xtc_group_spawn(calls, ask_web, argv[3]);
    rc = xtc_group_join(calls);

    xtc_pool_destroy(handles);
    xtc_pool_destroy(redis);
    xtc_pool_destroy(postgres);
    xtc_curl_close_idle();
    return rc;
}

int main(int argc, char **argv) {
    curl_global_init(CURL_GLOBAL_DEFAULT);
    return argc == 4 ? xtc_main(run, argv, NULL) : 2;
}
