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

/* How much credit a thread takes at a time. It keeps at most twice that. */
enum { ACCOUNT_CREDIT_BYTES = 1 << 20 };

/*
 * The memory in use is `departed_bytes` and `shared_bytes`, plus each cache's `used_bytes`, minus
 * each cache's `credit_bytes`.
 */
static struct XTC_CACHE_ALIGNED {
    xtc__spinlock_t lock; /* protects the other fields */
    struct xtc__list caches;
    int64_t departed_bytes; /* the counts of threads that have exited */
    /* The sum of the threads' own counts when the cap was set. They do not change while it is. */
    int64_t uncapped_bytes;
    int64_t shared_bytes; /* the charges that were made on the slow paths, and all credit */
} account = {.caches = XTC_LIST_INIT(account.caches)};

/* Atomic, and changed under the lock: the account is over the cap, so no credit may be spent. */
static bool account_is_overdrawn;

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

/* Takes back the credit of every thread. The caller holds the account's lock. */
static void account_recall_credit(void) {
    XTC_LIST_EACH(node, &account.caches) {
        int64_t *credit = &XTC_CONTAINER_OF(node, struct xtc__cache, all)->credit_bytes;

        account.shared_bytes -= XTC_PEEK(credit) != 0 ? XTC_SWAP(credit, 0, RELAXED) : 0;
    }
}

/* Whether `bytes` more would stay within the cap. The caller holds the account's lock. */
static bool account_fits(int64_t bytes) {
    int64_t cap = XTC_PEEK(&xtc__mem_cap_bytes);

    return cap == 0 || account.uncapped_bytes + account.shared_bytes + bytes <= cap;
}

static void account_unlock_after_change(void) {
    if (XTC_PEEK(&account_is_overdrawn) == account_fits(0)) {
        XTC_POKE(&account_is_overdrawn, !account_fits(0));
    }
    xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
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
    account.shared_bytes -= XTC_PEEK(&cache->credit_bytes);
    xtc__list_remove(&cache->all);
    account_unlock_after_change();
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

/* Takes `bytes`, which may be negative, from a thread's credit, if that stays within its limits. */
static bool account_spend_credit(struct xtc__cache *cache, int64_t bytes) {
    int64_t credit = XTC_LOAD(&cache->credit_bytes, RELAXED);

    return !XTC_LOAD(&account_is_overdrawn, RELAXED) && credit >= bytes &&
           credit - bytes <= 2 * (int64_t)ACCOUNT_CREDIT_BYTES &&
           XTC_CAS(&cache->credit_bytes, &credit, credit - bytes, RELAXED);
}

XTC_NOINLINE bool xtc__mem_charge_shared(int64_t bytes, bool checked) {
    struct xtc__cache *cache = xtc__cache_enter();
    bool is_charged;

    if (checked && XTC_THREAD(task) != NULL && xtc__buggify("xtc.failed_alloc")) {
        return false;
    }
    if (cache != NULL && account_spend_credit(cache, bytes)) {
        return true;
    }
    account_lock();
    account.shared_bytes -= cache != NULL ? XTC_SWAP(&cache->credit_bytes, 0, RELAXED) : 0;
    if (!account_fits(bytes)) {
        account_recall_credit();
    }
    is_charged = !checked || account_fits(bytes);
    account.shared_bytes += is_charged ? bytes : 0;
    if (cache != NULL && account_fits(ACCOUNT_CREDIT_BYTES)) {
        account.shared_bytes += ACCOUNT_CREDIT_BYTES;
        XTC_STORE(&cache->credit_bytes, ACCOUNT_CREDIT_BYTES, RELAXED);
    }
    account_unlock_after_change();
    return is_charged;
}

int64_t xtc_mem_used(void) {
    int64_t bytes;

    account_lock();
    bytes = account_thread_bytes() + account.shared_bytes;
    XTC_LIST_EACH(node, &account.caches) {
        bytes -= XTC_PEEK(&XTC_CONTAINER_OF(node, struct xtc__cache, all)->credit_bytes);
    }
    xtc__spin_unlock(&account.lock, XTC__RANK_LEAF);
    return bytes > 0 ? bytes : 0; /* a free can be seen before its allocation on another thread */
}

int xtc_mem_set_cap(int64_t bytes) {
    if (bytes < 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "the cap is negative; 0 means none");
    }
    account_lock();
    XTC_STORE(&xtc__mem_cap_bytes, bytes, RELAXED);
    XTC_LIST_EACH(node, &account.caches) {
        unsigned *slow = &XTC_CONTAINER_OF(node, struct xtc__cache, all)->slow;

        if (bytes != 0) {
            (void)XTC_FETCH_OR(slow, XTC__CACHE_CAPPED, RELEASE);
        } else {
            (void)XTC_FETCH_AND(slow, ~(unsigned)XTC__CACHE_CAPPED, RELAXED);
        }
    }
    /* This comes last, to include what other threads charged to themselves before they saw the cap.
     */
    account.uncapped_bytes = account_thread_bytes();
    account_recall_credit();
    account_unlock_after_change();
    return XTC_OK;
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
                             xtc__pages_refusal_cause(bytes));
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
