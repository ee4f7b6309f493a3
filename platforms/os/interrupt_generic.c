/*
 * Stubs for systems other than Linux. POSIX has no timer that signals a chosen thread, so creating
 * one fails. No handler then runs, and the functions that take a timer or a handler's context are
 * never called.
 */
#include "platforms/os/interrupt.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

bool xtc__interrupt_has_timers(void) {
    return false;
}

int xtc__interrupt_timer_make(int signo, void *cookie, int *timer) {
    (void)signo, (void)cookie;
    *timer = -1;
    return ENOSYS;
}

int xtc__interrupt_cpu_timer_make(pthread_t thread, int id, int signo, void *cookie, int *timer) {
    (void)thread, (void)id;
    return xtc__interrupt_timer_make(signo, cookie, timer);
}

/* A preemption region records the mask, but only a handler would use it, so any value will do. */
uint64_t xtc__interrupt_mask(void) {
    return 0;
}

struct xtc__code_range xtc__interrupt_library_at(uintptr_t address) {
    (void)address;
    return (struct xtc__code_range){0};
}

void xtc__interrupt_timer_free(int timer) {
    (void)timer;
    abort();
}

void xtc__interrupt_timer_set(int timer, int64_t period_ns) {
    (void)timer, (void)period_ns;
    abort();
}

void xtc__interrupt_timer_start(int timer, int64_t first_ns, int64_t period_ns) {
    (void)timer, (void)first_ns, (void)period_ns;
    abort();
}

uint32_t xtc__interrupt_overruns(const siginfo_t *info) {
    (void)info;
    abort();
}

struct xtc__interrupted xtc__interrupt_read(const void *context) {
    (void)context;
    abort();
}

size_t xtc__interrupt_stack_used(const void *context) {
    (void)context;
    abort();
}

bool xtc__interrupt_is_on_signal_stack(const void *context) {
    (void)context;
    abort();
}

bool xtc__interrupt_move_begin(void *context, int signo, void *cookie,
                               struct xtc__interrupt_move *move) {
    (void)context, (void)signo, (void)cookie, (void)move;
    abort();
}

void xtc__interrupt_move_end(void *context, int signo, const struct xtc__interrupt_move *move) {
    (void)context, (void)signo, (void)move;
    abort();
}

void xtc__interrupt_suspend(const void *context) {
    (void)context;
    abort();
}

void xtc__interrupt_resume(void *context, int signo) {
    (void)context, (void)signo;
    abort();
}

bool xtc__interrupt_name_module(uintptr_t address, char *out, size_t cap) {
    (void)snprintf(out, cap, "0x%" PRIxPTR, address);
    return false;
}

void xtc__interrupt_name(uintptr_t address, char *out, size_t cap) {
    (void)address, (void)out, (void)cap;
    abort();
}
