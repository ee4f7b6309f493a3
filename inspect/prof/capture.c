#include "inspect/prof/capture.h"

#include "platforms/cpu/context.h"
#include "xtc/base/text.h"
#include "xtc/proc/proc.h"

uintptr_t xtc__capture_span;

/*
 * Sanitizers must not check these reads. They cross red zones, and may be of a stack that another
 * thread has only just left.
 */
#define CAPTURE_UNCHECKED __attribute__((no_sanitize("address", "thread")))

/* Returns the top of the task's stack if `sp` lies in that stack, and otherwise 0. */
CAPTURE_UNCHECKED static uintptr_t capture_fiber_top(const struct xtc__task *task, uintptr_t sp) {
    uintptr_t top = (uintptr_t)task->fiber;

    return top > sp && top - sp < xtc__stack_bytes(task->stack_class) ? top : 0;
}

/*
 * The loads are volatile, so that the compiler does not turn them into a call of memcpy(), which
 * the sanitizers intercept.
 */
CAPTURE_UNCHECKED void xtc__capture_stack(struct xtc__capture *capture, uintptr_t top) {
    const uintptr_t word = sizeof(uintptr_t);
    uintptr_t lowest = capture->at.sp;
    size_t n_words = top > lowest && lowest % word == 0 ? (top - lowest) / word : 0;
    uintptr_t *out = capture->words;
    uintptr_t copy_end;

    top = lowest + n_words * word;
    n_words = n_words < XTC__CAPTURE_STACK_WORDS ? n_words : XTC__CAPTURE_STACK_WORDS;
    copy_end = lowest + n_words * word;
    for (size_t i = 0; i < n_words; i++) {
        *out++ = ((const volatile uintptr_t *)lowest)[i];
    }
    capture->n_stack_words = (uint16_t)n_words;
    capture->n_frames = 0;
    /* Code without frame pointers may leave anything in that register, so each one is checked. */
    for (uintptr_t fp = capture->at.fp; copy_end < top &&
                                        capture->n_frames < XTC__CAPTURE_FRAMES_MAX &&
                                        fp >= lowest && fp <= top - 2 * word && fp % word == 0;) {
        const volatile uintptr_t *frame = (const volatile uintptr_t *)fp;

        if (fp + 2 * word > copy_end) {
            *out++ = fp;
            *out++ = frame[1];
            capture->n_frames++;
        }
        lowest = fp + 2 * word;
        fp = frame[0];
    }
    capture->bytes = (uint32_t)((char *)out - (char *)capture);
}

CAPTURE_UNCHECKED bool xtc__capture_running(struct xtc__capture *capture,
                                            const struct xtc__task *task, uintptr_t thread_bottom,
                                            uintptr_t thread_top) {
    uintptr_t sp = capture->at.sp;
    uintptr_t top = task != NULL ? capture_fiber_top(task, sp) : 0;

    xtc__capture_stack(capture,
                       top == 0 && sp >= thread_bottom && sp < thread_top ? thread_top : top);
    return task != NULL && (top != 0 || task->kind == XTC__TASK_STACKLESS);
}

CAPTURE_UNCHECKED bool xtc__capture_suspended(struct xtc__capture *capture,
                                              const struct xtc__task *task) {
    const void *sp = *(void *const volatile *)&task->sp;
    uintptr_t top = capture_fiber_top(task, (uintptr_t)sp);

    if (top == 0) {
        return false;
    }
    capture->at = (struct xtc__interrupted){0};
    xtc__context_read(sp, &capture->at.pc, &capture->at.sp, &capture->at.fp);
    capture->at.pc--;
    xtc__capture_stack(capture, top);
    return true;
}

CAPTURE_UNCHECKED bool xtc__capture_is_in_span(const struct xtc__task *task) {
    const volatile struct xtc__fiber *fiber = *(struct xtc__fiber *const volatile *)&task->fiber;

    return fiber != NULL && (task->scope & XTC__SCOPE_SPAN) != 0 &&
           (uintptr_t)fiber->span_name == XTC_PEEK(&xtc__capture_span);
}

void xtc__capture_loop_thread(struct xtc__capture *capture, int thread_id,
                              const struct xtc_loop *loop) {
    capture->who = XTC__WHO_THREAD | (uint64_t)thread_id;
    capture->name[0] = '\0';
    xtc__text_add(capture->name, sizeof capture->name, "xtc-loop");
    if (loop->index >= 0) {
        xtc__text_add(capture->name, sizeof capture->name, "-");
        xtc__text_add_number(capture->name, sizeof capture->name, (uint64_t)loop->index);
    }
}

CAPTURE_UNCHECKED void xtc__capture_task(struct xtc__capture *capture,
                                         const struct xtc__task *task) {
    const struct xtc__proc *proc = (const struct xtc__proc *)(const void *)task;
    const volatile char *name = task->kind == XTC__TASK_STACKLESS ? "task" : "fiber";
    size_t length = 0;

    /*
     * An exiting process may be freeing a long name, so that is not read. A short name is always
     * safe to read, although it may be half way through a change.
     */
    if (task->kind == XTC__TASK_PROC && task->exiting && proc->extra != NULL) {
        name = "";
    } else if (task->kind == XTC__TASK_PROC) {
        name = xtc__proc_name(proc);
        name = name[0] != '\0' ? name : "process";
    }
    for (; length < sizeof capture->name - 1 && name[length] != '\0'; length++) {
        capture->name[length] = name[length];
    }
    capture->name[length] = '\0';
    capture->who = task->id;
    capture->is_in_span = xtc__capture_is_in_span(task);
}
