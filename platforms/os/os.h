/* Small operations on threads and the process, for which each system has its own interface. */
#ifndef XTC_PLATFORMS_OS_OS_H
#define XTC_PLATFORMS_OS_OS_H

#include <pthread.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

/* Names the calling thread for ps, top and debuggers. The name has at most 15 bytes. */
void xtc__os_name_thread(const char *name);

/*
 * These return the kernel's id of the calling thread, and the CPU that it is running on (0 if that
 * is unknown). Both are safe in a signal handler.
 */
int xtc__os_thread_id(void);
uint32_t xtc__os_current_cpu(void);

/* Gets the bounds of a thread's own stack. Both are 0 if they are unknown. */
void xtc__os_thread_stack(pthread_t thread, uintptr_t *bottom, uintptr_t *top);

/*
 * Asks the kernel to run the calling thread as soon as it wakes, even on a busy CPU. This needs no
 * privilege.
 */
void xtc__os_wake_promptly(void);

/*
 * Returns how many threads remain after main() has called pthread_exit(). Returns -1 while the main
 * thread is still running, or if the system cannot tell.
 */
int xtc__os_n_threads_after_main(void);

/* Returns how many threads the program has, or -1 if the system cannot tell. */
int xtc__os_n_threads(void);

/*
 * Gets the user and the process at the other end of a Unix socket. `*pid` is 0 if the process is
 * unknown. Returns 0 or an errno.
 */
int xtc__os_peer(int fd, uint32_t *uid, int *pid);

/* Whether the program gained privileges when it was executed. */
bool xtc__os_is_set_id(void);

/* Like getenv(), but returns NULL in a set-uid program, and for an empty value. */
const char *xtc__os_setting(const char *name);

const char *xtc__program_name(void);

XTC_END_DECLS

#endif
