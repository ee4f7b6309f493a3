/* What the adapters to client libraries share. Like them, it uses only libxtc's public calls. */
#ifndef XTC_ADAPTERS_COMMON_H
#define XTC_ADAPTERS_COMMON_H

#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <xtc_adapter.h>

/* Puts the name of `call` in the place of the libxtc call that has just failed. Returns its code.
 */
static inline int xtc__adapter_blame(const char *call) {
    const char *text = xtc_last_error();
    const char *cause = strstr(text, ": ");
    int errnum = xtc_last_errno();
    size_t len;

    cause = cause != NULL ? cause + strlen(": ") : text;
    /* The description of an errno is at the end, and is about to be added again. */
    len = strlen(cause) - (errnum != 0 ? strlen(": ") + strlen(strerror(errnum)) : 0);
    return xtc_set_last_error(xtc_last_code(), errnum, call, "%.*s", (int)len, cause);
}

/* Fails, as an error of `call`, if the caller has been cancelled or its deadline has passed. */
static inline int xtc__adapter_checkpoint(const char *call) {
    return xtc_yield_if_due() >= 0 ? XTC_OK : xtc__adapter_blame(call);
}

/* xtc_net_wait() under a label, with its failure as one of `call`. */
static inline int xtc__adapter_wait(const char *call, const char *label, int fd, uint32_t interest,
                                    int64_t timeout_ns, uint32_t *ready) {
    const char *earlier = xtc_wait_label(label);
    int rc = xtc_net_wait(fd, interest, timeout_ns, ready);

    (void)xtc_wait_label(earlier);
    return rc == XTC_OK ? rc : xtc__adapter_blame(call);
}

/* Cleans up after a call that fails, also if a kill ends the caller in the middle of it. */
struct xtc__adapter_guard {
    void (*clean_up)(void *arg);
    void *arg;
    bool is_deferred;
};

static inline struct xtc__adapter_guard xtc__adapter_guard(void (*clean_up)(void *), void *arg) {
    return (struct xtc__adapter_guard){
        clean_up, arg, xtc_loop_current() != NULL && xtc_defer_push(clean_up, arg) == XTC_OK};
}

static inline void xtc__adapter_unguard(const struct xtc__adapter_guard *guard, bool cleans_up) {
    if (guard->is_deferred) {
        (void)xtc_defer_pop(0);
    }
    if (cleans_up) {
        guard->clean_up(guard->arg);
    }
}

#endif
