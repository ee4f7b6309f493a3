#include "inspect/prof/blocked.h"

#include "inspect/who.h"
#include "platforms/os/usage.h"
#include "xtc/sched/record/observe.h"
#include "xtc/sched/registry.h"

/* A profile shows this as the innermost frame of such a sample. It is never called. */
static int blocked_in_system_call(void) {
    return 0x78746362;
}

/* The fiber's stack stays mapped even if it goes on and ends meanwhile. */
__attribute__((no_sanitize("thread"))) static void
blocked_copy(const struct xtc__task *task, const struct xtc__listed_thread *thread,
             struct xtc__capture *capture) {
    capture->who = xtc__capture_running(capture, task, thread->stack_bottom, thread->stack_top)
                       ? XTC_PEEK(&task->id)
                       : 0;
    capture->is_in_span = capture->who != 0 && xtc__capture_is_in_span(task);
}

bool xtc__blocked_capture(const struct xtc_loop *loop, const struct xtc__listed_thread *thread,
                          struct xtc__capture *capture) {
    uint64_t turn = XTC_PEEK(&loop->tasks_run);
    struct xtc__blocked before, after;

    if (!xtc__os_thread_is_blocked(thread->id, &before) || before.pc == 0) {
        return false;
    }
    capture->at = (struct xtc__interrupted){.pc = before.pc - 1, .sp = before.sp};
    blocked_copy(XTC_PEEK(&loop->current), thread, capture);
    return xtc__os_thread_is_blocked(thread->id, &after) && after.pc == before.pc &&
           after.sp == before.sp && XTC_PEEK(&loop->tasks_run) == turn;
}

static bool blocked_is_busy(const struct xtc_loop *loop) {
    return (XTC_PEEK(&xtc__record_of(loop)->busy_word) & 1) != 0;
}

/* Returns the busy loop with the lowest number above `after`, or NULL. */
static const struct xtc_loop *blocked_next_busy(int after) {
    const struct xtc_loop *found = NULL;

    xtc__registry_lock();
    for (struct xtc_loop *loop = NULL; (loop = xtc__registry_next(loop)) != NULL;) {
        if (loop->number > after && (found == NULL || loop->number < found->number) &&
            blocked_is_busy(loop)) {
            found = loop;
        }
    }
    xtc__registry_unlock();
    return found;
}

void xtc__blocked_scan(struct xtc__capture *capture, struct xtc__output *output) {
    for (const struct xtc_loop *loop = blocked_next_busy(-1); loop != NULL;
         loop = blocked_next_busy(loop->number)) {
        int thread_id = XTC_PEEK(&xtc__record_of(loop)->thread_id);
        const struct xtc__listed_thread *thread;
        bool is_captured;

        (void)xtc__thread_list_lock();
        thread = xtc__listed_thread_find(thread_id);
        is_captured = thread != NULL && xtc__blocked_capture(loop, thread, capture);
        xtc__thread_list_unlock();
        if (!is_captured || !blocked_is_busy(loop)) {
            continue;
        }
        if (capture->who != 0) {
            xtc__copy_name_of(capture->who, capture->name, sizeof capture->name);
        } else {
            xtc__capture_loop_thread(capture, thread_id, loop);
        }
        capture->leaf = (uintptr_t)blocked_in_system_call;
        xtc__output_find_fp(output, capture);
        xtc__output_add(output, capture);
    }
}
