#include "xtc/sched/overflow.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "platforms/os/interrupt.h"
#include "platforms/os/pages.h"
#include "xtc/base/stderr_queue.h"
#include "xtc/base/text.h"
#include "xtc/mem/stack.h"
#include "xtc/sched/fiber.h"

/* The signal stack has room for the largest vector state, and for the handler that ours calls. */
enum { SIGNAL_STACK_BYTES = 256 << 10 };

/* No frame of a switch is larger. */
enum { SWITCH_FRAME_BYTES = 16 << 10 };

static struct sigaction overflow_earlier;
static bool overflow_in_chain; /* ours is installed, or a later handler may pass faults to it */

struct overflow_thread {
    struct xtc__finalizer at_exit; /* set once the thread has been prepared */
    void *signal_stack;            /* the one that we mapped, or NULL */
};

XTC_TLS_DECLARE(struct overflow_thread, xtc__overflow_thread)
XTC_TLS_DEFINE(struct overflow_thread, xtc__overflow_thread)

static bool overflow_is_in_guard(const struct xtc__task *task, uintptr_t address) {
    uintptr_t bottom;

    if (task == NULL || task->fiber == NULL) {
        return false;
    }
    bottom = (uintptr_t)task->fiber->stack_top - xtc__stack_bytes(task->stack_class);
    return address < bottom && bottom - address <= XTC__STACK_GUARD_BYTES;
}

/*
 * Writes straight to stderr, because the program's report function may not be safe in a signal
 * handler.
 */
static void overflow_report(const struct xtc__task *task) {
    char line[1280] = "xtc: stack overflow in ";
    size_t length;

    task->fiber_class->describe(task, line, sizeof line);
    xtc__text_add(line, sizeof line, ": its stack is ");
    xtc__text_add_number(line, sizeof line, xtc__stack_bytes(task->stack_class) >> 10);
    xtc__text_add(line, sizeof line, " KiB; see stack_size and xtc_set_stack_size()");
    length = strlen(line);
    line[length] = '\n';
    xtc__stderr_put_last(line, length + 1);
}

/*
 * In the middle of a switch, `current` is already the next fiber. The one that is leaving is noted
 * only if it may migrate, so a fault next to the stack pointer takes a search of all tasks.
 */
static const struct xtc__task *overflow_find(const struct xtc_loop *loop, uintptr_t address,
                                             const void *context) {
    uint32_t n_slots = xtc__slots_count(XTC__SLOTS_TASKS);

    if (overflow_is_in_guard(loop->current, address)) {
        return loop->current;
    }
    if (overflow_is_in_guard(loop->leaving, address)) {
        return loop->leaving;
    }
    if (!xtc__interrupt_has_timers() /* nor can it read a context */ ||
        address - xtc__interrupt_read(context).sp + SWITCH_FRAME_BYTES >
            2 * (uintptr_t)SWITCH_FRAME_BYTES) {
        return NULL;
    }
    for (uint32_t index = 0; index < n_slots; index++) {
        const struct xtc__task *task = xtc__slot_at(XTC__SLOTS_TASKS, XTC__TASK_SLOT_BYTES, index);

        if (task != NULL && XTC_PEEK(&task->state) != 0 && XTC_PEEK(&task->loop) == loop &&
            overflow_is_in_guard(task, address)) {
            return task;
        }
    }
    return NULL;
}

static void overflow_handle(int signo, siginfo_t *info, void *context) {
    const struct xtc_loop *loop = XTC_THREAD(loop);
    const struct xtc__task *task =
        loop != NULL ? overflow_find(loop, (uintptr_t)info->si_addr, context) : NULL;
    int saved_errno = errno;

    if (task != NULL) {
        overflow_report(task);
    }
    errno = saved_errno;
    xtc__interrupt_pass_on_fatal(&overflow_earlier, signo, info, context);
}

void xtc__overflow_install(void) {
    struct sigaction ours = {.sa_sigaction = overflow_handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    struct sigaction now;

    /* Installing ours over a handler that passes faults on to ours would make a cycle. */
    if (sigaction(XTC_GUARD_SIGNAL, NULL, &now) != 0 || now.sa_sigaction == overflow_handle ||
        (overflow_in_chain && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN)) {
        return;
    }
    overflow_earlier = now;
    ours.sa_mask = now.sa_mask;
    ours.sa_flags |= now.sa_flags & SA_NODEFER;
    overflow_in_chain = sigaction(XTC_GUARD_SIGNAL, &ours, NULL) == 0;
}

void xtc__overflow_uninstall(void) {
    struct sigaction now;

    if (sigaction(XTC_GUARD_SIGNAL, NULL, &now) == 0 && now.sa_sigaction == overflow_handle) {
        overflow_in_chain = sigaction(XTC_GUARD_SIGNAL, &overflow_earlier, NULL) != 0;
    }
}

/* Maps a signal stack with a guard below it. Returns its lowest address, or NULL. */
static char *overflow_map_stack(void) {
    char *guard = xtc__pages_map(XTC__STACK_GUARD_BYTES + SIGNAL_STACK_BYTES);

    if (guard != NULL && xtc__guard_protect(guard, XTC__STACK_GUARD_BYTES) != 0) {
        xtc__pages_unmap(guard, XTC__STACK_GUARD_BYTES + SIGNAL_STACK_BYTES);
        return NULL;
    }
    return guard != NULL ? guard + XTC__STACK_GUARD_BYTES : NULL;
}

static void overflow_release_thread(struct xtc__finalizer *finalizer) {
    struct overflow_thread *own = (struct overflow_thread *)finalizer;
    stack_t off = {.ss_flags = SS_DISABLE};
    stack_t now;

    if (own->signal_stack == NULL) {
        return;
    }
    if (sigaltstack(NULL, &now) == 0 && now.ss_sp == own->signal_stack) {
        (void)sigaltstack(&off, NULL);
    }
    xtc__pages_unmap((char *)own->signal_stack - XTC__STACK_GUARD_BYTES,
                     XTC__STACK_GUARD_BYTES + SIGNAL_STACK_BYTES);
    own->signal_stack = NULL;
}

/* If this fails, an overflow still crashes; only the line that names it is lost. */
void xtc__overflow_prepare_thread(void) {
    struct overflow_thread *own = xtc__overflow_thread();
    stack_t stack;

    if (own->at_exit.run != NULL || !xtc__at_thread_exit(&own->at_exit, overflow_release_thread) ||
        sigaltstack(NULL, &stack) != 0 || (stack.ss_flags & SS_DISABLE) == 0) {
        return;
    }
    own->signal_stack = overflow_map_stack();
    if (own->signal_stack != NULL) {
        (void)sigaltstack(&(stack_t){.ss_sp = own->signal_stack, .ss_size = SIGNAL_STACK_BYTES},
                          NULL);
    }
}
