#include "xtc/sched/record/stack_copy.h"

#include "platforms/cpu/context.h"
#include "xtc/sched/fiber.h"

int (*xtc__stack_copy_unwind)(const struct xtc__stack_copy *copy, uint64_t *frames);

void xtc__stack_copy_plan(struct xtc__stack_copy *copy, const struct xtc__task *task,
                          struct xtc__interrupted at) {
    uintptr_t top = task != NULL ? (uintptr_t)task->fiber : 0;
    bool is_on_stack = top > at.sp && top - at.sp < xtc__stack_bytes(task->stack_class) &&
                       at.sp % sizeof(uintptr_t) == 0;
    size_t n_words = is_on_stack ? (top - at.sp) / sizeof(uintptr_t) : 0;

    copy->at = at;
    copy->n_words = n_words < XTC__STACK_COPY_WORDS_MAX ? n_words : XTC__STACK_COPY_WORDS_MAX;
}

void xtc__stack_copy_plan_suspended(struct xtc__stack_copy *copy, const struct xtc__task *task) {
    struct xtc__interrupted at = {0};

    xtc__context_read(task->sp, &at.pc, &at.sp, &at.fp);
    at.pc--;
    xtc__stack_copy_plan(copy, task, at);
}

/*
 * The reads cross a sanitizer's red zones. They are volatile, so that they do not become a call of
 * memcpy(), which it intercepts.
 */
__attribute__((no_sanitize("address", "thread"))) void
xtc__stack_copy_fill(const struct xtc__stack_copy *copy) {
    const volatile uintptr_t *from = (const volatile uintptr_t *)copy->at.sp;
    uintptr_t *to = copy->words;

    for (size_t i = 0, count = copy->n_words; i < count; i++) {
        to[i] = from[i];
    }
}
