#include "xtc/mem/cache.h"

#include <stdio.h>
#include <stdlib.h>

#include "platforms/os/pages.h"
#include "probes/probes.h"
#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/report.h"
#include "xtc/base/seam.h"

int64_t xtc__mem_cap_bytes;

/* The memory in use is `departed_bytes` plus `shared_bytes` plus each cache's `used_bytes`. */
static struct {
    xtc__spinlock_t lock;
    struct xtc__list caches; /* under the lock */
    int64_t departed_bytes;  /* under the lock: the counts of threads that have exited */
    /*
     * Atomic: the sum of the threads' own counts when the cap was set. Those counts do not change
     * while there is a cap.
     */
    int64_t uncapped_bytes;
    int64_t shared_bytes; /* atomic: the charges that were made on the slow paths */
} account = {.caches = XTC_LIST_INIT(account.caches)};

static void (*cache_releasers[XTC__CACHE_PARTS])(struct xtc__cache *cache);

static void account_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&account.lock, XTC__RANK_LEAF);
    } else {
        xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
    }
}

static void account_lock(void) {
    xtc__fork_register(XTC__FORK_CACHES, account_fork);
    xtc__spin_lock(&account.lock, XTC__RANK_LEAF);
}

/* Adds up the threads' own counts. The caller holds the account's lock. */
static int64_t account_thread_bytes(void) {
    int64_t bytes = account.departed_bytes;

    XTC_LIST_EACH(node, &account.caches) {
        bytes += XTC_LOAD(&XTC_CONTAINER_OF(node, struct xtc__cache, all)->used_bytes, RELAXED);
    }
    return bytes;
}

void xtc__cache_on_release(enum xtc__cache_part part, void (*fn)(struct xtc__cache *cache)) {
    XTC_STORE(&cache_releasers[part], fn, RELEASE);
}

static void cache_release(struct xtc__finalizer *finalizer) {
    struct xtc__cache *cache = XTC_CONTAINER_OF(finalizer, struct xtc__cache, at_exit);

    for (int part = 0; part < XTC__CACHE_PARTS; part++) {
        void (*release)(struct xtc__cache *) = XTC_LOAD(&cache_releasers[part], ACQUIRE);

        if (release != NULL) {
            release(cache);
        }
    }
    account_lock();
    account.departed_bytes += cache->used_bytes;
    xtc__list_remove(&cache->all);
    xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
    xtc__this_thread()->cache = NULL;
    free(cache);
}

XTC_COLD struct xtc__cache *xtc__cache_make(void) {
    struct xtc__thread *thread = xtc__this_thread();
    struct xtc__cache *cache = xtc__thread_hook_exit(thread) ? calloc(1, sizeof *cache) : NULL;

    if (cache != NULL) {
        (void)xtc__at_thread_exit(&cache->at_exit, cache_release);
        account_lock();
        cache->slow = XTC_LOAD(&xtc__mem_cap_bytes, RELAXED) != 0 ? XTC__CACHE_CAPPED : 0;
        xtc__list_append(&account.caches, &cache->all);
        xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
        thread->cache = cache;
    }
    return cache;
}

XTC_NOINLINE bool xtc__mem_charge_shared(int64_t bytes, bool checked) {
    /* Acquire: pairs with the store in xtc_mem_set_cap(), which publishes `uncapped_bytes`. */
    int64_t cap = checked ? XTC_LOAD(&xtc__mem_cap_bytes, ACQUIRE) : 0;
    int64_t uncapped = XTC_LOAD(&account.uncapped_bytes, RELAXED);
    int64_t shared = XTC_LOAD(&account.shared_bytes, RELAXED);

    if (checked && XTC_THREAD(task) != NULL && xtc__buggify("xtc.failed_alloc")) {
        return false;
    }
    do {
        if (cap != 0 && uncapped + shared + bytes > cap) {
            return false;
        }
    } while (!XTC_CAS(&account.shared_bytes, &shared, shared + bytes, RELAXED));
    return true;
}

int64_t xtc_mem_used(void) {
    int64_t bytes;

    account_lock();
    bytes = account_thread_bytes() + XTC_LOAD(&account.shared_bytes, RELAXED);
    xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
    return bytes > 0 ? bytes : 0; /* a free can be seen before its allocation on another thread */
}

int xtc_mem_set_cap(int64_t bytes) {
    if (bytes < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the cap is negative; 0 means none");
    }
    account_lock();
    XTC_STORE(&account.uncapped_bytes, account_thread_bytes(), RELAXED);
    XTC_STORE(&xtc__mem_cap_bytes, bytes, RELEASE);
    XTC_LIST_EACH(node, &account.caches) {
        unsigned *slow = &XTC_CONTAINER_OF(node, struct xtc__cache, all)->slow;

        if (bytes != 0) {
            (void)XTC_FETCH_OR(slow, XTC__CACHE_CAPPED, RELEASE);
        } else {
            (void)XTC_FETCH_AND(slow, ~(unsigned)XTC__CACHE_CAPPED, RELAXED);
        }
    }
    /* Add up again, to include what other threads charged to themselves before they saw the cap. */
    XTC_STORE(&account.uncapped_bytes, account_thread_bytes(), RELAXED);
    xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
    return XTC_OK;
}

const char *xtc__mem_refusal_cause(size_t bytes) {
    return xtc__pages_pass_lock_limit(bytes) ? " within RLIMIT_MEMLOCK, after mlockall()" : "";
}

void xtc__mem_abort(const char *call, const void *pointer, const char *fault, const char *slab) {
    char line[256];

    if (slab != NULL) {
        (void)snprintf(line, sizeof line, "%s: %p %s slab \"%s\"", call, pointer, fault, slab);
    } else {
        (void)snprintf(line, sizeof line, "%s: %p %s", call, pointer, fault);
    }
    xtc__report_to_stderr(line);
    abort();
}

XTC_PROBE_SITE int xtc__mem_fail(const char *call, size_t bytes, int errnum) {
    XTC_PROBE(ALLOC_FAIL, bytes);
    if (call == NULL) {
        return XTC_E_NOMEM;
    }
    if (errnum != 0) {
        return xtc__fail_now(XTC_E_NOMEM, errnum, call, "cannot get %zu bytes%s", bytes,
                             xtc__mem_refusal_cause(bytes));
    }
    if (xtc__this_sim() != NULL && XTC_LOAD(&xtc__mem_cap_bytes, RELAXED) == 0) {
        return xtc__fail_with(XTC_E_NOMEM, call,
                              "the buggify site xtc.failed_alloc refused %" PRIu64 " bytes", bytes,
                              0);
    }
    return xtc__fail_with(XTC_E_NOMEM, call,
                          "%" PRIu64 " more bytes would pass the memory cap of %" PRIu64 " bytes",
                          bytes, (uint64_t)XTC_LOAD(&xtc__mem_cap_bytes, RELAXED));
}
