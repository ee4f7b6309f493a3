/*
 * What the kernel knows of this program's threads, memory and descriptors. Only Linux tells, and a
 * function that returns a number returns -1 if the system does not. A `thread_id` is the kernel's.
 */
#ifndef XTC_PLATFORMS_OS_USAGE_H
#define XTC_PLATFORMS_OS_USAGE_H

#include "platforms/compiler.h"

/* Values of xtc__blocked.syscall that are no system call's number. */
enum { XTC__BLOCKED_IN_FAULT = -1, XTC__BLOCKED_UNKNOWN = -2 };

/* Where a thread is blocked in the kernel. After a setuid(), the kernel hides all three fields. */
struct xtc__blocked {
    int syscall;
    uintptr_t pc, sp; /* 0 if they are hidden */
};

/* Returns false if the thread is running or ready to run, or if the system cannot tell. */
bool xtc__os_thread_is_blocked(int thread_id, struct xtc__blocked *out);

/* Returns the name of a system call that may block, such as "read", or NULL. */
const char *xtc__os_syscall_name(int syscall);

/* The time for which a thread has run, and for which it was ready and waited for a CPU. */
int64_t xtc__os_thread_cpu_ns(int thread_id);
int64_t xtc__os_thread_cpu_wait_ns(int thread_id);

/* How many page faults the calling thread has had. Most are the first use of a new page. */
int64_t xtc__os_own_page_faults(void);

int64_t xtc__os_resident_bytes(void);
int64_t xtc__os_n_descriptors(void);

/* Returns the lowest page of a range that is in memory, or the end of the range if none is. */
uintptr_t xtc__os_first_resident(uintptr_t start, size_t bytes);

#endif
