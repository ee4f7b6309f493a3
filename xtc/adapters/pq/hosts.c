#include "xtc/adapters/pq/hosts.h"

#include <stdlib.h>
#include <string.h>
#include <xtc_base.h>

enum { HOSTS_TIMEOUT_MIN_S = 2, HOSTS_OPTIONS_MAX = 256 }; /* libpq has about 50 options */

void xtc__pq_params_free(struct xtc__pq_params *params) {
    for (size_t i = 0; params->keywords != NULL && params->keywords[i] != NULL; i++) {
        free(params->keywords[i]);
        free(params->values[i]);
    }
    free(params->keywords);
    *params = (struct xtc__pq_params){0};
}

bool xtc__pq_params_copy(struct xtc__pq_params *params, const char *const *keywords,
                         const char *const *values, int expands_dbname) {
    size_t n = 0;
    bool is_whole;

    while (keywords[n] != NULL) {
        n++;
    }
    if ((params->keywords = calloc(2 * (n + 1), sizeof *params->keywords)) == NULL) {
        return false;
    }
    params->values = params->keywords + n + 1;
    params->expands_dbname = expands_dbname;
    is_whole = true;
    for (size_t i = 0; i < n && is_whole; i++) {
        is_whole = (params->keywords[i] = strdup(keywords[i])) != NULL &&
                   (values[i] == NULL || (params->values[i] = strdup(values[i])) != NULL);
    }
    if (!is_whole) {
        xtc__pq_params_free(params);
    }
    return is_whole;
}

/* Returns an option's value, which the caller may shorten, or NULL if it has none. */
static char *hosts_option(const PQconninfoOption *options, const char *keyword) {
    for (; options != NULL && options->keyword != NULL; options++) {
        if (strcmp(options->keyword, keyword) == 0) {
            return options->val;
        }
    }
    return NULL;
}

int64_t xtc__pq_connect_timeout(PGconn *conn) {
    PQconninfoOption *options = PQconninfo(conn);
    const char *text = hosts_option(options, "connect_timeout");
    long seconds = text != NULL ? strtol(text, NULL, 10) : 0;

    PQconninfoFree(options);
    return seconds <= 0 || seconds > INT32_MAX
               ? 0
               : (seconds > HOSTS_TIMEOUT_MIN_S ? seconds : HOSTS_TIMEOUT_MIN_S) * XTC_SEC;
}

/* Returns the start of an item of a comma-separated list, or NULL if the list is shorter. */
static char *hosts_item(char *list, size_t index) {
    for (; list != NULL && index > 0; index--) {
        list = strchr(list, ',');
        list = list != NULL ? list + 1 : NULL;
    }
    return list;
}

/* An item that is empty or missing stands for a default, and matches anything. */
static bool hosts_item_matches(char *list, size_t index, const char *value) {
    const char *item = hosts_item(list, index);
    size_t len = item != NULL ? strcspn(item, ",") : 0;

    return len == 0 || (strlen(value) == len && strncmp(item, value, len) == 0);
}

/* A list with one item, such as a port, is for all hosts, and stays. */
static void hosts_remove_item(char *list, size_t index) {
    char *item = hosts_item(list, index);
    const char *next = hosts_item(item, 1);

    if (next != NULL) {
        memmove(item, next, strlen(next) + 1);
    } else if (item != NULL && item != list) {
        item[-1] = '\0';
    }
}

/* Takes the host that `conn` is trying off the options' lists. False if there is no other. */
static bool hosts_remove_present(PQconninfoOption *options, PGconn *conn) {
    char *hosts = hosts_option(options, "host"), *addresses = hosts_option(options, "hostaddr");
    char *ports = hosts_option(options, "port");
    char *list = hosts_item(hosts, 1) != NULL ? hosts : addresses;

    for (size_t i = 0; hosts_item(list, 1) != NULL && hosts_item(list, i) != NULL; i++) {
        if (hosts_item_matches(hosts, i, PQhost(conn)) &&
            hosts_item_matches(addresses, i, PQhostaddr(conn)) &&
            hosts_item_matches(ports, i, PQport(conn))) {
            hosts_remove_item(hosts, i);
            hosts_remove_item(addresses, i);
            hosts_remove_item(ports, i);
            return true;
        }
    }
    return false;
}

bool xtc__pq_params_without_host(struct xtc__pq_params *params, PGconn *conn) {
    const char *keywords[HOSTS_OPTIONS_MAX + 1] = {0}, *values[HOSTS_OPTIONS_MAX] = {0};
    PQconninfoOption *options = PQconninfo(conn);
    bool has_other = options != NULL && hosts_remove_present(options, conn);

    if (has_other) {
        for (size_t i = 0; i < HOSTS_OPTIONS_MAX && options[i].keyword != NULL; i++) {
            keywords[i] = options[i].keyword;
            values[i] = options[i].val;
        }
        xtc__pq_params_free(params);
        has_other = xtc__pq_params_copy(params, keywords, values, 0);
    }
    PQconninfoFree(options);
    return has_other;
}
