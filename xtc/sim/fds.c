#include "xtc/sim/fds.h"

#include <errno.h>
#include <stdlib.h>

/* Each simulation has its own range of descriptor numbers. */
enum { FDS_FIRST = 1 << 24, FDS_EACH = 1 << 21 };

struct xtc__sim_fds {
    struct xtc__sim_fd **open; /* indexed by the number's offset in the range */
    int cap;
    int n_used; /* no index from here on has ever been used */
    int *free;  /* a min-heap of the indexes below `n_used` that are not open */
    int n_free;
    uint64_t n_opened;
};

static int fds_first(const struct xtc__sim *sim) {
    return FDS_FIRST + sim->number * FDS_EACH;
}

static void fds_push_free(struct xtc__sim_fds *fds, int index) {
    int at = fds->n_free++;

    for (; at > 0 && index < fds->free[(at - 1) / 2]; at = (at - 1) / 2) {
        fds->free[at] = fds->free[(at - 1) / 2];
    }
    fds->free[at] = index;
}

static int fds_pop_free(struct xtc__sim_fds *fds) {
    int lowest = fds->free[0];
    int last = fds->free[--fds->n_free];
    int at = 0;

    for (int child; (child = 2 * at + 1) < fds->n_free; at = child) {
        child += child + 1 < fds->n_free && fds->free[child + 1] < fds->free[child];
        if (last < fds->free[child]) {
            break;
        }
        fds->free[at] = fds->free[child];
    }
    fds->free[at] = last;
    return lowest;
}

int xtc__sim_fd_open(struct xtc__sim *sim, struct xtc__sim_fd *fd,
                     const struct xtc__sim_fd_ops *ops) {
    struct xtc__sim_fds *fds = sim->fds != NULL ? sim->fds : xtc__sim_alloc(sizeof *fds);
    int index;

    sim->fds = fds;
    if (fds->n_free == 0 && fds->n_used == FDS_EACH) {
        return -EMFILE;
    }
    if (fds->n_used == fds->cap) {
        fds->cap = 2 * fds->cap + 16;
        fds->open = xtc__sim_resize(fds->open, (size_t)fds->cap * sizeof(void *));
        fds->free = xtc__sim_resize(fds->free, (size_t)fds->cap * sizeof(int));
    }
    index = fds->n_free != 0 ? fds_pop_free(fds) : fds->n_used++;
    fds->open[index] = fd;
    fd->ops = ops;
    fd->serial = ++fds->n_opened;
    xtc__list_init(&fd->waiters);
    return fds_first(sim) + index;
}

/* Answers the waiters that are interested in `ready`. A `ready` of 0, for a close, answers all. */
static void fds_answer(struct xtc__sim *sim, struct xtc__sim_fd *fd, uint32_t ready) {
    for (struct xtc__list *node = fd->waiters.next, *next; node != &fd->waiters; node = next) {
        struct xtc__sim_fd_waiter *waiter = XTC_CONTAINER_OF(node, struct xtc__sim_fd_waiter, link);
        uint32_t answer = ready & (waiter->interest | XTC__READY_HUP | XTC__READY_ERR);

        next = node->next;
        if (answer != 0 || ready == 0) {
            xtc__list_remove(node);
            xtc__list_init(node);
            waiter->answer(sim, waiter, answer);
        }
    }
}

void xtc__sim_fd_changed(struct xtc__sim *sim, struct xtc__sim_fd *fd) {
    uint32_t ready = fd->ops != NULL && !xtc__list_empty(&fd->waiters) ? fd->ops->readiness(fd) : 0;

    if (ready != 0) {
        fds_answer(sim, fd, ready);
    }
}

bool xtc__sim_fd_is_real(int number) {
    return number >= 0 && number < FDS_FIRST;
}

struct xtc__sim_fd *xtc__sim_fd_find(const struct xtc__sim *sim, int number) {
    return sim->fds != NULL && number >= fds_first(sim) &&
                   number - fds_first(sim) < sim->fds->n_used
               ? sim->fds->open[number - fds_first(sim)]
               : NULL;
}

int xtc__sim_fd_close(struct xtc__sim *sim, int number) {
    struct xtc__sim_fd *fd = xtc__sim_fd_find(sim, number);
    const struct xtc__sim_fd_ops *ops;

    if (fd == NULL) {
        return -EBADF;
    }
    sim->fds->open[number - fds_first(sim)] = NULL;
    fds_push_free(sim->fds, number - fds_first(sim));
    fds_answer(sim, fd, 0);
    ops = fd->ops;
    fd->ops = NULL;
    ops->close(sim, fd);
    return 0;
}

void xtc__sim_fds_free(struct xtc__sim *sim) {
    if (sim->fds != NULL) {
        for (int index = 0; index < sim->fds->n_used; index++) {
            (void)xtc__sim_fd_close(sim, fds_first(sim) + index);
        }
        free(sim->fds->open);
        free(sim->fds->free);
        free(sim->fds);
    }
}
