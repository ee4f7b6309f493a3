/* Uses and closes are kept in a small hash table, with a lock for each bucket. */
#include "xtc/aio/uses.h"

#include <string.h>

#include "platforms/descriptors.h"
#include "xtc/base/fork.h"

enum { USES_BUCKETS = 64 };

static struct uses_bucket {
    _Alignas(64) xtc__spinlock_t lock; /* over both lists and what is on them */
    struct xtc__list uses;
    struct xtc__list closes;
} uses_buckets[USES_BUCKETS];

/* The calls in progress were other threads', or those of fibers that cannot run in the child. */
static void uses_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_CHILD) {
        memset(uses_buckets, 0, sizeof uses_buckets);
    }
}

static struct uses_bucket *uses_lock(int fd) {
    struct uses_bucket *bucket = &uses_buckets[(unsigned)fd % USES_BUCKETS];

    xtc__fork_watch(XTC__FORK_FILE_USES, uses_fork);
    xtc__spin_lock(&bucket->lock, XTC__RANK_WAITQ);
    if (bucket->uses.next == NULL) {
        xtc__list_init(&bucket->uses);
        xtc__list_init(&bucket->closes);
    }
    return bucket;
}

static void uses_unlock(struct uses_bucket *bucket) {
    xtc__spin_unlock(&bucket->lock, XTC__RANK_WAITQ);
}

/* The oldest close of `fd`, which is the only one that waits, or NULL. */
static struct xtc__file_close *uses_find_close(struct uses_bucket *bucket, int fd) {
    XTC_LIST_EACH(node, &bucket->closes) {
        struct xtc__file_close *closing =
            XTC_CONTAINER_OF(node, struct xtc__file_close, waiter.link);

        if (closing->fd == fd) {
            return closing;
        }
    }
    return NULL;
}

static int uses_count(struct uses_bucket *bucket, int fd) {
    int count = 0;

    XTC_LIST_EACH(node, &bucket->uses) {
        count += XTC_CONTAINER_OF(node, struct xtc__file_use, link)->fd == fd;
    }
    return count;
}

bool xtc__file_use_begin(struct xtc__file_use *use, int fd) {
    struct uses_bucket *bucket = uses_lock(fd);
    bool is_open = uses_find_close(bucket, fd) == NULL;

    if (is_open) {
        use->fd = fd;
        xtc__list_append(&bucket->uses, &use->link);
    }
    uses_unlock(bucket);
    return is_open;
}

void xtc__file_use_end(struct xtc__file_use *use) {
    struct uses_bucket *bucket = uses_lock(use->fd);
    struct xtc__file_close *closing = uses_find_close(bucket, use->fd);
    struct xtc__wakeup wakeup = {0};

    xtc__list_remove(&use->link);
    if (closing != NULL && closing->n_uses != 0 && --closing->n_uses == 0) {
        wakeup = xtc__waiter_grant(&closing->waiter, 1);
    }
    uses_unlock(bucket);
    xtc__wakeup_send(&wakeup);
}

void xtc__file_close_begin(struct xtc__file_close *closing, int fd) {
    /* A read of a pipe may never end. */
    bool may_wait = xtc__waiter_init(&closing->waiter) && !xtc__os_is_stream(fd);
    struct uses_bucket *bucket = uses_lock(fd);
    int n_uses = may_wait && uses_find_close(bucket, fd) == NULL ? uses_count(bucket, fd) : 0;

    closing->fd = fd;
    closing->n_uses = n_uses;
    xtc__list_append(&bucket->closes, &closing->waiter.link);
    uses_unlock(bucket);
    if (n_uses != 0) {
        xtc__waiter_outlast(&closing->waiter, XTC__WHY_AIO, 0);
    }
}

void xtc__file_close_end(struct xtc__file_close *closing) {
    struct uses_bucket *bucket = uses_lock(closing->fd);

    xtc__list_remove(&closing->waiter.link);
    uses_unlock(bucket);
}
