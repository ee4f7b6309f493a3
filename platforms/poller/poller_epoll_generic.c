/* A stub that replaces poller_epoll_linux.c on other systems. Opening it fails. */
#include "platforms/poller/poller.h"

#include <errno.h>

static int noepoll_open(enum xtc__poller_use use, struct xtc__poller **out, const char **what) {
    (void)use, (void)out;
    *what = "only Linux has it";
    return ENOSYS;
}

const struct xtc__poller_ops xtc__epoll_ops = {.name = "epoll", .open = noepoll_open};
