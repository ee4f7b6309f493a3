/* In place of poller_epoll_linux.c. */
#include "platforms/poller.h"

#include <errno.h>

static int noepoll_open(bool one_thread, struct xtc__poller **out, const char **what) {
    (void)one_thread, (void)out;
    *what = "only Linux has it";
    return ENOSYS;
}

const struct xtc__poller_ops xtc__epoll_ops = {.name = "epoll", .open = noepoll_open};
