/* A stub that replaces poller_uring.c in a build without liburing. Opening it fails. */
#include "platforms/poller/poller.h"

#include <errno.h>

unsigned xtc__uring_entries;
bool xtc__uring_refuse_deferred;

static int nouring_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    (void)use, (void)out;
    *what = "this libxtc was built without liburing";
    return ENOSYS;
}

const struct xtc__poller_ops xtc__uring_ops = {.name = "uring", .open = nouring_open};
