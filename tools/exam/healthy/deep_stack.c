/*
 * A recursion uses about 60% of its process's stack, again and again.
 *
 * after: 3
 */
#include "tools/exam/service.h"

enum { STACK_BYTES = 256 << 10, FRAME_BYTES = 2048, DEPTH = 75 };

__attribute__((noinline)) static int evaluate(int depth) {
    volatile char locals[FRAME_BYTES];

    for (int i = 0; i < FRAME_BYTES; i++) {
        locals[i] = 1;
    }
    return (depth > 1 ? evaluate(depth - 1) : 0) + locals[depth];
}

static void evaluator(void *arg) {
    (void)arg;
    for (;;) {
        REQUIRE(evaluate(DEPTH) == DEPTH);
        nap(200 * XTC_MS);
    }
}

static void start(void) {
    xtc_proc_opts_t opts = {.name = "evaluator", .stack_size = STACK_BYTES};

    spawn_with(0, &opts, evaluator, NULL);
}

int main(void) {
    return run_in_service(start);
}
