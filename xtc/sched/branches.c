#include "xtc/sched/branches.h"

#include "xtc/sched/owned.h"

enum {
    BRANCHES_WINDOW = XTC_CAPACITY(1024, 3),
    BRANCHES_EARLIEST_ODDS = XTC_CAPACITY(256, 4),
};

static struct xtc__task *branch_of(struct xtc__list *link) {
    return XTC_CONTAINER_OF(link, struct xtc__task, branch.link);
}

void xtc__branch_start(struct xtc__task *task) {
    struct xtc_loop *loop = task->home;
    struct xtc__branches *branches =
        task->migratable ? &loop->stealable_branches : &loop->pinned_branches;
    bool has_sibling;

    /* A lane's share and latency count only the tasks that it can see. */
    if (loop != XTC_THREAD(loop) || xtc__runq_picker(loop) != NULL ||
        (XTC_PEEK(&loop->owned.n_alive) < XTC__BRANCH_CROWD &&
         xtc__branches_count(branches) == 0)) {
        xtc__task_start(task);
        return;
    }
    xtc__task_note_start(task);
    loop->may_have_branches = true;
    task->branch.parent = xtc__current()->id;
    xtc__spin_lock(&branches->lock, XTC__RANK_BACKLOG);
    has_sibling =
        branches->latest != NULL && branches->latest->branch.parent == task->branch.parent;
    xtc__list_append((has_sibling ? &branches->latest->branch.link : &branches->tasks)->next,
                     &task->branch.link);
    branches->latest = task;
    XTC_POKE(&branches->count, branches->count + 1);
    xtc__spin_unlock(&branches->lock, XTC__RANK_BACKLOG);
    if (branches == &loop->stealable_branches) {
        (void)xtc__loop_announce_surplus(loop);
    }
}

/* The caller holds the lock. */
static struct xtc__task *branches_remove(struct xtc__branches *branches, struct xtc__list *link) {
    struct xtc__task *task = branch_of(link);

    xtc__list_remove(link);
    branches->latest = branches->latest != task ? branches->latest : NULL;
    XTC_POKE(&branches->count, branches->count - 1);
    return task;
}

/*
 * Moves the latest family to `out`, or else the earliest, and returns its size. The caller
 * holds the lock, and there is a branch.
 */
static size_t branches_take_family(struct xtc__branches *branches, bool is_earliest,
                                   struct xtc__fifo *out) {
    struct xtc__list *const end = &branches->tasks;
    struct xtc__list *link = is_earliest ? end->prev : end->next;
    const uint64_t parent = branch_of(link)->branch.parent;
    size_t count = 0;

    while (link->prev != end && branch_of(link->prev)->branch.parent == parent) {
        link = link->prev;
    }
    for (; link != end && branch_of(link)->branch.parent == parent; count++) {
        link = link->next;
        xtc__fifo_push(out, branches_remove(branches, link->prev));
    }
    return count;
}

/*
 * Releases whole families of one kind, until that makes `wanted` branches or none is left. The
 * latest family is queued last, so that its children are the latest in turn.
 */
static void branches_release_kind(struct xtc_loop *loop, struct xtc__branches *branches,
                                  size_t wanted) {
    struct xtc__fifo released = {NULL, NULL};

    for (size_t count = 0; count < wanted && xtc__branches_count(branches) != 0;) {
        struct xtc__fifo family = {NULL, NULL};

        xtc__spin_lock(&branches->lock, XTC__RANK_BACKLOG);
        if (branches->count != 0) {
            /* The earliest buries the present work under a large subtree, so it must be rare. */
            bool is_earliest = count == 0 && ++branches->n_releases % BRANCHES_EARLIEST_ODDS == 0;

            count += branches_take_family(branches, is_earliest, &family);
        }
        xtc__spin_unlock(&branches->lock, XTC__RANK_BACKLOG);
        if (family.first != NULL) {
            family.last->next = released.first;
            released.last = released.first != NULL ? released.last : family.last;
            released.first = family.first;
        }
    }
    if (released.first != NULL) {
        XTC_POKE(&loop->last_released, released.last->id);
    }
    for (struct xtc__task *task; (task = xtc__fifo_pop(&released)) != NULL;) {
        xtc__runq_push(loop, task);
    }
}

static void branches_release(struct xtc_loop *loop, size_t wanted) {
    branches_release_kind(loop, &loop->stealable_branches, wanted);
    branches_release_kind(loop, &loop->pinned_branches, wanted);
    loop->may_have_branches = xtc__branches_exist(loop);
}

void xtc__branches_release_family(struct xtc_loop *loop) {
    loop->had_time_for_branches = true;
    branches_release(loop, 1);
}

void xtc__branches_begin_batch(struct xtc_loop *loop) {
    uint64_t id = XTC_PEEK(&loop->last_released);

    /* A branch that could get no stack has ended without a turn. */
    if (!loop->had_time_for_branches &&
        (id == 0 || !xtc__state_is_of(XTC_LOAD(&xtc__task_find(id)->state, RELAXED), id))) {
        branches_release(loop, BRANCHES_WINDOW);
    }
    loop->had_time_for_branches = false;
}

void xtc__branches_release_all(struct xtc_loop *loop) {
    xtc__runtime_enter();
    branches_release(loop, SIZE_MAX);
}

size_t xtc__branches_steal(struct xtc_loop *victim, struct xtc__task **out, size_t max) {
    struct xtc__branches *branches = &victim->stealable_branches;
    size_t count;

    xtc__spin_lock(&branches->lock, XTC__RANK_BACKLOG);
    count = (branches->count + 1) / 2 < max ? (branches->count + 1) / 2 : max;
    for (size_t i = count; i-- > 0;) {
        out[i] = branches_remove(branches, branches->tasks.prev);
    }
    xtc__spin_unlock(&branches->lock, XTC__RANK_BACKLOG);
    return count;
}
