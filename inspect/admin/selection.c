#include "inspect/admin/selection.h"

#include <errno.h>
#include <stdlib.h>

#include "platforms/compiler.h"
#include "xtc/base/error.h"

enum {
    SELECTION_ALL_MAX = 20000,
    SELECTION_OF_A_SORT = 64,
    SELECTION_MAX = 100000,
    SELECTION_TABLE_BITS = 12,
};

struct selection {
    xtc_proc_detail_fn cb;
    void *user;
    size_t n_selected;
    /* How many of each sort have been seen. Sorts that collide replace each other. */
    struct {
        uint64_t sort;
        uint32_t count;
    } seen[1 << SELECTION_TABLE_BITS];
};

/* Tasks are of one sort if one site spawned them, and they wait for the same thing. */
static uint64_t selection_sort_of(const xtc_proc_detail_t *task) {
    bool is_shared = task->n_blockers != 0 || task->waits_for == XTC_WAITS_CHAN_RECV ||
                     task->waits_for == XTC_WAITS_CHAN_SEND;
    uint64_t subject = task->n_blockers != 0 ? task->blockers[0] : task->wait_object;
    uint64_t sort = task->spawn_site ^ task->entry << 9 ^ (uint64_t)task->waits_for << 56 ^
                    (uint64_t)task->has_timeout << 63 ^ (uint64_t)task->loop << 48;

    return sort * UINT64_C(0x9e3779b97f4a7c15) + (is_shared ? subject : 0);
}

static int selection_offer(const xtc_proc_detail_t *task, void *user) {
    struct selection *selection = user;
    uint64_t sort = selection_sort_of(task);
    size_t place =
        (sort ^ sort >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> (64 - SELECTION_TABLE_BITS);

    if (selection->seen[place].sort != sort) {
        selection->seen[place].sort = sort;
        selection->seen[place].count = 0;
    }
    if (task->info.run_state != XTC_PROC_RUNNING &&
        (selection->n_selected >= SELECTION_MAX ||
         (task->info.mbox_len == 0 && selection->seen[place].count++ >= SELECTION_OF_A_SORT))) {
        return 0;
    }
    selection->n_selected++;
    return selection->cb(task, selection->user);
}

static int selection_count(const xtc_loop_info_t *loop, void *n_tasks) {
    *(int64_t *)n_tasks += loop->n_alive;
    return 0;
}

int xtc__selection_walk(xtc_proc_detail_fn cb, void *user) {
    struct selection *selection;
    int64_t n_tasks = 0;
    int rc;

    (void)xtc_inspect_loops(selection_count, &n_tasks);
    if (n_tasks <= SELECTION_ALL_MAX) {
        return xtc_inspect_proc_details(cb, user);
    }
    if ((selection = calloc(1, sizeof *selection)) == NULL) {
        return xtc__fail_now(XTC_E_NOMEM, ENOMEM, "the admin socket", "cannot list the tasks");
    }
    selection->cb = cb;
    selection->user = user;
    rc = xtc_inspect_proc_details(selection_offer, selection);
    free(selection);
    return rc;
}
