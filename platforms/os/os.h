/* Small calls that each system spells its own way. */
#ifndef XTC_PLATFORMS_OS_OS_H
#define XTC_PLATFORMS_OS_OS_H

#include <pthread.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Names the calling thread for ps, top and debuggers. At most 15 bytes. */
void xtc__os_name_thread(const char *name);

/* The kernel's id of the calling thread, and its CPU or 0. Safe in a signal handler. */
int xtc__os_thread_id(void);
uint32_t xtc__os_current_cpu(void);

/* The bounds of a thread's own stack; both 0 if they cannot be had. */
void xtc__os_thread_stack(pthread_t thread, uintptr_t *bottom, uintptr_t *top);

/* Asks that the calling thread run as soon as it wakes, even on a busy CPU. Needs no privilege. */
void xtc__os_wake_promptly(void);

/* How many threads live on after pthread_exit() in main(); -1 while it does, or if unknown. */
int xtc__os_n_threads_after_main(void);

/* How many threads the program has now; -1 if that is unknown. */
int xtc__os_n_threads(void);

/* Where a thread of ours is, if it is blocked in the kernel; false if not, or if unknown. */
bool xtc__os_thread_is_blocked_at(int thread_id, uintptr_t *pc, uintptr_t *sp);

/* Who made the other end of a Unix socket; its pid is 0 if that is unknown. 0 or an errno. */
int xtc__os_peer(int fd, uint32_t *uid, int *pid);

/* getenv(), but NULL in a set-uid program and for an empty value. */
const char *xtc__os_setting(const char *name);

const char *xtc__program_name(void);

XTC_END_DECLS

#endif
