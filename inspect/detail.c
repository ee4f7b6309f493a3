/*
 * Reads the details of tasks one at a time, for xtc_proc_detail() and xtc_inspect_proc_details().
 *
 * Another thread may lock a task's state word only while the task's mailbox is open or the task is
 * parked. At other times the task's owner may overwrite the word, locked or not, as the task ends.
 * Such a task is read without a lock, and the result is used only if the task's generation is still
 * the same afterwards.
 */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "inspect/tasks.h"
#include "inspect/watcher.h"
#include "xtc/base/check.h"
#include "xtc/sched/registry.h"

/*
 * Naming the tasks that block a waiter needs the lock of what it waits on. If that lock is busy at
 * this many attempts, the details are returned without the blockers.
 */
enum { DETAIL_TRIES = 200 };

/* How many of a mailbox's oldest messages are searched for their senders. */
enum { DETAIL_MESSAGES_MAX = 32 };

enum detail_outcome { DETAIL_ENDED, DETAIL_READ, DETAIL_BUSY };

/*
 * Copies the fields that the task's owner changes without a lock. The races are deliberate: each
 * value may already be out of date.
 */
__attribute__((no_sanitize("thread"), noinline)) static void
detail_sample(const volatile struct xtc__task *task, xtc_proc_detail_t *out) {
    static const xtc_task_kind_t kinds[] = {[XTC__TASK_STACKLESS] = XTC_KIND_STACKLESS,
                                            [XTC__TASK_ASYNC] = XTC_KIND_FIBER,
                                            [XTC__TASK_PROC] = XTC_KIND_PROC};

    out->kind = kinds[task->kind];
    out->loop = task->loop->number;
    out->migratable = task->migratable;
    out->daemon = task->daemon;
    out->entry = (uintptr_t)task->fn.proc;
}

static void detail_read_plain_info(const struct xtc__task *task, uint64_t id, uint64_t state,
                                   xtc_proc_info_t *out) {
    out->pid = id;
    out->run_state = xtc__task_run_state(task, state);
    out->park_reason =
        out->run_state == XTC_PROC_PARKED ? (int)xtc__task_public_park_reason(task) : 0;
    out->alive = 1;
    out->kill_pending = (state & XTC__STATE_KILLED) != 0 && !XTC_PEEK(&task->exiting);
}

/* The process is parked, so even its own list of messages stays as it is. */
static void detail_read_senders(const struct xtc__mailbox *mailbox, xtc_proc_detail_t *out) {
    const struct xtc__block *lists[] = {mailbox->own.first, mailbox->incoming.first};
    int n_seen = 0, count = 0;

    for (size_t i = 0; i < sizeof lists / sizeof lists[0]; i++) {
        for (const struct xtc__block *message = lists[i];
             message != NULL && count < XTC_SENDERS_MAX && n_seen++ < DETAIL_MESSAGES_MAX;
             message = message->next) {
            bool is_new = message->from != XTC_PID_NONE && message->kind != XTC__BLOCK_SIGNAL;

            for (int known = 0; known < count; known++) {
                is_new = is_new && out->senders[known] != message->from;
            }
            if (is_new) {
                out->senders[count++] = message->from;
            }
        }
    }
}

/*
 * Reads a task whose state word the caller has locked. For a parked task it leaves the time of the
 * park in `parked_ns`, and detail_read() turns that into a duration.
 */
static enum detail_outcome detail_read_locked(struct xtc__task *task, uint64_t state,
                                              xtc_proc_detail_t *out) {
    XTC_ASSERT((state & (XTC__STATE_MAIL_OPEN | XTC__STATE_PARKED)) != 0);
    if ((state & XTC__STATE_MAIL_OPEN) != 0) {
        const char *name = xtc__proc_name(xtc__proc_of(task));

        xtc__proc_read_info(xtc__proc_of(task), state, &out->info);
        memcpy(out->name, name, strlen(name) + 1);
        out->spawn_site = task->spawn_site;
        task->fiber_class->describe_parent(task, out);
    } else {
        detail_read_plain_info(task, task->id, state, &out->info);
    }
    if ((state & XTC__STATE_PARKED) == 0) {
        return DETAIL_READ;
    }
    if (out->info.mbox_len != 0) {
        detail_read_senders(&xtc__proc_of(task)->mailbox, out);
    }
    out->parked_ns = task->parked_at_ns;
    out->hibernating = out->kind == XTC_KIND_PROC && task->fiber == NULL;
    return xtc__wait_describe(task, out) ? DETAIL_READ : DETAIL_BUSY;
}

static enum detail_outcome detail_try(struct xtc__task *task, uint64_t id, xtc_proc_detail_t *out) {
    enum detail_outcome outcome;
    uint64_t state;

    do {
        state = xtc__state_unlocked(&task->state, XTC_LOAD(&task->state, ACQUIRE));
        if (!xtc__state_is_of(state, id) || XTC_PEEK(&task->id) != id) {
            return DETAIL_ENDED;
        }
        detail_sample(task, out);
        if ((state & (XTC__STATE_MAIL_OPEN | XTC__STATE_PARKED)) == 0) {
            detail_read_plain_info(task, id, state, &out->info);
            /*
             * A process whose mailbox is closed is still being spawned, or has begun to announce
             * its exit. Either way it does not count as alive.
             */
            return out->kind != XTC_KIND_PROC &&
                           xtc__state_is_of(XTC_LOAD(&task->state, ACQUIRE), id)
                       ? DETAIL_READ
                       : DETAIL_ENDED;
        }
    } while (!xtc__state_try_lock(&task->state, state));
    xtc__tsan_acquire(&task->state);
    xtc__tsan_acquire(task);
    outcome = detail_read_locked(task, state, out);
    xtc__tsan_release(task);
    xtc__proc_unlock(xtc__proc_of(task), state);
    return outcome;
}

/*
 * Fills in the details of the task with the token `id`. Returns false if that task has ended.
 * `now_ns` is a recent reading of the real clock, and is ignored for a simulated task.
 */
static bool detail_read(struct xtc__task *task, uint64_t id, int64_t now_ns,
                        xtc_proc_detail_t *out) {
    enum detail_outcome outcome = DETAIL_BUSY;
    const struct xtc_loop *loop;
    struct xtc__run_times times;

    xtc__runtime_enter();
    for (unsigned attempt = 0; outcome == DETAIL_BUSY && attempt < DETAIL_TRIES; attempt++) {
        if (attempt != 0) {
            xtc__this_seam()->relax(attempt);
        }
        memset(out, 0, offsetof(xtc_proc_detail_t, name) + 1);
        out->group_name[0] = out->wait_text[0] = '\0';
        memset(out->senders, 0, sizeof out->senders);
        outcome = detail_try(task, id, out);
    }
    if (outcome == DETAIL_ENDED) {
        return false;
    }
    loop = XTC_PEEK(&task->loop);
    times = xtc__watcher_times(id);
    out->run_ns = times.run_ns;
    out->long_turns_ns = times.long_turns_ns;
    if (out->waits_for != XTC_WAITS_NOTHING) {
        int64_t since_ns =
            out->parked_ns > times.last_seen_ns ? out->parked_ns : times.last_seen_ns;

        now_ns = xtc__loop_is_simulated(loop) ? xtc__loop_clock(loop) : now_ns;
        out->parked_ns = now_ns > since_ns ? now_ns - since_ns : 0;
    }
    return true;
}

int xtc_proc_detail(xtc_pid_t pid, xtc_proc_detail_t *out) {
    struct xtc__task *task = xtc__task_find(pid);

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    memset(out, 0, sizeof *out);
    if (task == NULL || !detail_read(task, pid, xtc__real_seam.clock_mono(), out)) {
        memset(out, 0, sizeof *out);
        (void)xtc__fail_dead(__func__, pid);
        return XTC_E_NOTFOUND;
    }
    return XTC_OK;
}

/* A walk over the slots reads the clock once for this many of them. */
enum { DETAIL_SLOTS_PER_CLOCK_READ = 64 };

static int detail_walk_real(xtc_proc_detail_fn cb, void *user) {
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);
    xtc_proc_detail_t detail = {0};
    int64_t now_ns = 0;
    int n_visited = 0;

    for (uint32_t index = 0; index < n_slots; index++) {
        uint64_t state;
        struct xtc__task *task = xtc__task_in_slot(index, &state);

        if (index % DETAIL_SLOTS_PER_CLOCK_READ == 0) {
            now_ns = xtc__real_seam.clock_mono();
        }
        if (task != NULL && detail_read(task, XTC_PEEK(&task->id), now_ns, &detail)) {
            n_visited++;
            if (cb(&detail, user) != 0) {
                break;
            }
        }
    }
    return n_visited;
}

/*
 * The tokens of the tasks in the caller's simulation. They are collected from the loops' task
 * lists, because such a task may be in one of the simulation's own slots or in a real one.
 */
struct detail_ids {
    struct xtc__cleanup cleanup;
    size_t count;
    uint64_t ids[];
};

/* Returns how many tasks the caller's simulation has, and adds the first `room` to `found`. */
static size_t detail_gather(struct detail_ids *found, size_t room) {
    size_t count = 0;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        if (!xtc__loop_is_simulated(loop) || loop->seam != xtc__this_seam()) {
            continue;
        }
        xtc__spin_lock(&loop->owned.lock, XTC__RANK_OWNED);
        XTC_LIST_EACH(node, &loop->owned.tasks) {
            if (count++ < room) {
                found->ids[found->count++] =
                    XTC_CONTAINER_OF(node, struct xtc__task, owned_link)->id;
            }
        }
        xtc__spin_unlock(&loop->owned.lock, XTC__RANK_OWNED);
    }
    xtc__registry_unlock();
    return count;
}

static int detail_walk_simulated(const char *call, xtc_proc_detail_fn cb, void *user) {
    struct xtc__task *self = xtc__current_fiber();
    size_t room = detail_gather(NULL, 0);
    struct detail_ids *found = calloc(1, sizeof *found + room * sizeof found->ids[0]);
    xtc_proc_detail_t detail;
    int n_visited = 0;

    if (found == NULL) {
        return xtc__mem_fail(call, room * sizeof found->ids[0], ENOMEM);
    }
    (void)detail_gather(found, room);
    xtc__cleanup_push(self, &found->cleanup, free, found);
    memset(&detail, 0, sizeof detail);
    for (size_t i = 0, stop = 0; i < found->count && stop == 0; i++) {
        if (detail_read(xtc__task_find(found->ids[i]), found->ids[i], 0, &detail)) {
            n_visited++;
            stop = cb(&detail, user) != 0;
        }
    }
    xtc__cleanup_pop(self, &found->cleanup);
    free(found);
    return n_visited;
}

int xtc_inspect_proc_details(xtc_proc_detail_fn cb, void *user) {
    if (cb == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the callback is NULL");
    }
    return xtc__this_sim() != NULL ? detail_walk_simulated(__func__, cb, user)
                                   : detail_walk_real(cb, user);
}
