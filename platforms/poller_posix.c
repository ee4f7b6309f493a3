/* What the backends share. */
#include "platforms/poller.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

int xtc__poller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                     const char **what) {
    struct xtc__poller *poller = calloc(1, bytes);
    int errnum = poller != NULL ? xtc__doorbell_open(&poller->doorbell) : ENOMEM;

    if (errnum != 0) {
        *what = poller != NULL ? "making its doorbell" : "calloc";
        free(poller);
        return errnum;
    }
    poller->ops = ops;
    xtc__list_init(&poller->done);
    *out = poller;
    return 0;
}

void xtc__poller_free(struct xtc__poller *poller) {
    xtc__doorbell_close(&poller->doorbell);
    for (size_t page = 0; page < poller->n_pages; page++) {
        free(poller->pages[page]);
    }
    free(poller->pages);
    free(poller);
}

void xtc__poller_ring(struct xtc__poller *poller) {
    xtc__doorbell_ring(&poller->doorbell);
}

static bool watched_grow(struct xtc__poller *poller, size_t page) {
    size_t n_pages = 2 * page + 8;
    struct xtc__watched **pages = realloc(poller->pages, n_pages * sizeof(void *));

    if (pages == NULL) {
        return false;
    }
    memset(pages + poller->n_pages, 0, (n_pages - poller->n_pages) * sizeof(void *));
    poller->pages = pages;
    poller->n_pages = n_pages;
    return true;
}

struct xtc__watched *xtc__watched_make(struct xtc__poller *poller, int fd) {
    size_t page = (size_t)fd / XTC__WATCHED_PER_PAGE;

    if (page >= poller->n_pages && !watched_grow(poller, page)) {
        return NULL;
    }
    if (poller->pages[page] == NULL) {
        poller->pages[page] = calloc(XTC__WATCHED_PER_PAGE, sizeof(struct xtc__watched));
        for (int i = 0; poller->pages[page] != NULL && i < XTC__WATCHED_PER_PAGE; i++) {
            xtc__list_init(&poller->pages[page][i].requests);
        }
    }
    return xtc__watched_find(poller, fd);
}

uint32_t xtc__watched_interest(const struct xtc__watched *watched) {
    uint32_t interest = 0;

    XTC_LIST_EACH(node, &watched->requests) {
        interest |= XTC_CONTAINER_OF(node, struct xtc__io_request, link)->interest;
    }
    return interest;
}

/* `ready` 0 gives every watch back. */
static bool watched_finish(struct xtc__poller *poller, struct xtc__watched *watched,
                           uint32_t ready) {
    size_t n_before = poller->n_pending;

    for (struct xtc__list *node = watched->requests.next, *next; node != &watched->requests;
         node = next) {
        struct xtc__io_request *request = XTC_CONTAINER_OF(node, struct xtc__io_request, link);
        uint32_t answer = ready & (request->interest | XTC__READY_HUP | XTC__READY_ERR);

        next = node->next;
        if (answer != 0 || ready == 0) {
            xtc__list_remove(node);
            xtc__poller_finish(poller, request, (int)answer);
            poller->n_pending--;
        }
    }
    return poller->n_pending != n_before;
}

bool xtc__watched_answer(struct xtc__poller *poller, struct xtc__watched *watched, uint32_t ready) {
    watched->drained = 0;
    return ready != 0 && watched_finish(poller, watched, ready);
}

void xtc__watched_give_back(struct xtc__poller *poller) {
    for (size_t page = 0; page < poller->n_pages; page++) {
        for (int i = 0; poller->pages[page] != NULL && i < XTC__WATCHED_PER_PAGE; i++) {
            (void)watched_finish(poller, &poller->pages[page][i], 0);
        }
    }
}

short xtc__poll_events(uint32_t interest) {
    return (short)(((interest & XTC__READY_READ) != 0 ? POLLIN : 0) |
                   ((interest & XTC__READY_WRITE) != 0 ? POLLOUT : 0));
}

uint32_t xtc__poll_readiness(uint32_t revents) {
    return ((revents & POLLIN) != 0 ? XTC__READY_READ : 0) |
           ((revents & POLLOUT) != 0 ? XTC__READY_WRITE : 0) |
           ((revents & POLLHUP) != 0 ? XTC__READY_HUP : 0) |
           ((revents & (POLLERR | POLLNVAL)) != 0 ? XTC__READY_ERR : 0);
}
