/*
 * Error codes, memory, clocks and reports.
 *
 * Rules for the whole library:
 *  - A call returns XTC_OK or a negative XTC_E_ code, and xtc_last_error() then says why.
 *  - Times are nanoseconds, and nothing times out early. Only XTC_FOREVER waits for ever. Any other
 *    timeout, sleep or delay of 0 or less has expired, and the call does what it can at once.
 *  - A call that waits parks a fiber and blocks a plain thread. It never blocks a loop: in a
 *    stackless task or a timer callback it fails with XTC_E_INVAL if it would have to wait.
 *  - A plain thread's wait without a time limit, for what only a task can bring, fails with
 *    XTC_E_DEADLK on Linux if no loop is running and the program has no other thread. Otherwise it
 *    goes on, and a loop that has work and that nobody runs for some seconds is reported.
 *  - Only a call that may wait lets another fiber run. A send or a spawn never does.
 *  - Any thread may make any call, unless its comment says otherwise. None is async-signal-safe.
 *  - pthread_cancel() ends a plain thread's wait on a bare descriptor, and cleans up after it.
 * Through any other wait, and the run of a loop, the cancel stays pending.
 *  - No C++ exception and no longjmp may leave a function that the library has called.
 *  - Any call that may wait fails with XTC_E_DEADLINE once the caller's deadline has passed.
 *  - Pids, tasks, wakers, timers, channels, groups, streams, servers and child programs are tokens:
 *    a stale one gives an error and harms nothing.
 *  - NULL or zeroed options mean the defaults. Leave `reserved` fields zero.
 *  - After fork(), the child's inherited loops and tokens are stale. New ones work.
 */
#ifndef XTC_BASE_H
#define XTC_BASE_H

#include <errno.h>
#include <stddef.h>
#include <stdint.h>

#if defined(__GNUC__)
#define XTC_API __attribute__((visibility("default")))
#define XTC_FORMAT(format_at, first_at) __attribute__((__format__(__printf__, format_at, first_at)))
#else
#define XTC_API
#define XTC_FORMAT(format_at, first_at)
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define XTC_VERSION_MAJOR 2
#define XTC_VERSION_MINOR 0
#define XTC_VERSION_PATCH 0
#define XTC_VERSION_STRING "2.0.0"

enum {
    XTC_OK = 0,
    XTC_E_INVAL = -1,     /* a bad argument, a stale token, or a call from the wrong place */
    XTC_E_NOMEM = -2,     /* out of memory, or past xtc_mem_set_cap() */
    XTC_E_NOSYS = -3,     /* not supported here */
    XTC_E_RANGE = -4,     /* a value or a buffer is too large or too small */
    XTC_E_AGAIN = -5,     /* timed out, full, or would block */
    XTC_E_INTERNAL = -6,  /* a bug in libxtc */
    XTC_E_RESOURCE = -7,  /* a limit other than memory */
    XTC_E_DEADLK = -8,    /* the wait could never end */
    XTC_E_VERSION = -9,   /* an unknown version of a format */
    XTC_E_ABORTED = -10,  /* ended by a kill or a shutdown */
    XTC_E_NOTFOUND = -11, /* no such thing */
    XTC_E_IO = -12,       /* the system refused; see xtc_last_errno() */
    XTC_E_CLOSED = -13,   /* the channel, stream or pool is closed */
    XTC_E_DEADLINE = -14, /* the caller's deadline has passed; see <xtc_deadline.h> */
    XTC_E_POISONED = -15  /* a process ended while it held this lock */
};

/* Time units, and the timeout that never ends: xtc_proc_sleep(5 * XTC_MS). */
#define XTC_US INT64_C(1000)
#define XTC_MS INT64_C(1000000)
#define XTC_SEC INT64_C(1000000000)
#define XTC_FOREVER INT64_C(-1)

/* A static description of an error code, or of an exit reason of the library's. Never NULL. */
XTC_API const char *xtc_strerror(int code);

/* The version of the library that is linked, which may be later than the headers'. */
XTC_API const char *xtc_version_string(void);
XTC_API int xtc_version_components(int *major, int *minor, int *patch);

/*
 * Why the caller's last failed call failed: the call, the cause and any limit that was hit.
 * Each fiber has its own; other code shares its thread's. "" before the first failure; success
 * does not clear it. The text lasts until the caller's next failure.
 */
XTC_API const char *xtc_last_error(void);

/* The XTC_E_ code of that failure, or XTC_OK before the first. */
XTC_API int xtc_last_code(void);

/* The errno behind that failure, or 0 if the system had no part in it. */
XTC_API int xtc_last_errno(void);

/*
 * The address of the calling thread's errno. The C library lets a compiler keep that address across
 * calls, and it would be another thread's once a process has migrated. So this header redefines
 * errno to look it up at each use, whether <errno.h> comes before or after.
 *
 * The value is still the thread's, and any call that waits may change it. Code that the compiler
 * reads before this header keeps the C library's definition, so include this first if migratable
 * code inlines functions that use errno, such as std::stoi. Safe in a signal handler.
 */
XTC_API int *xtc_errno_location(void);
#pragma push_macro("errno")
#undef errno
#define errno (*xtc_errno_location())

/*
 * Memory that counts against the cap. It is 16-byte aligned, as is every buffer that the library
 * hands out. Release any of them with xtc_free(), from any thread, even after the loops are gone.
 * A size of 0 gives a valid pointer. On failure the result is NULL and `ptr` is left as it was.
 *
 * Freeing or resizing a buffer that is already free, or is not the library's, aborts the program
 * with a line on stderr. As with malloc, a second free cannot be told once the memory is in use
 * again.
 *
 * When 8 MiB or more of buffers, stacks and slabs have lain free for a second or two, a short-lived
 * thread gives that memory back to the system. With glibc it calls malloc_trim().
 */
XTC_API void *xtc_malloc(size_t size);
XTC_API void *xtc_calloc(size_t count, size_t size);
XTC_API void *xtc_realloc(void *ptr, size_t size);
XTC_API void xtc_free(void *ptr);

/*
 * Limits the memory in use for stacks, processes, messages, timers, slabs and xtc_malloc().
 * 0, the default, is no limit. Past it, calls fail with XTC_E_NOMEM or NULL. A stack counts in
 * full from the spawn on. Waking from hibernation and inspection may go past the cap.
 */
XTC_API int xtc_mem_set_cap(int64_t bytes);

/* The bytes that count against that cap, set or not. It is quick enough to shed load by. */
XTC_API int64_t xtc_mem_used(void);

/* The clock of all timeouts, and the time since 1970. */
XTC_API int64_t xtc_clock_mono(void);
XTC_API int64_t xtc_clock_real(void);

/*
 * Sends reports, such as abnormal exits, and the log (<xtc_log.h>) to `fn` as single lines of
 * printable UTF-8 with no newline. `fn` gets every line, may run on several threads at once, and
 * must not wait. NULL restores the default: stderr, at most 20 reports a second, with a count of
 * the lines left out.
 *
 * A reader of stderr that is slow or gone holds up no loop and raises no SIGPIPE. Up to 1 MiB of
 * lines wait for it; later ones are dropped, and a line gives their count. The end of a run and
 * exit() wait for that queue for at most a second.
 */
XTC_API void xtc_set_report_fn(void (*fn)(const char *line, void *user), void *user);

#ifdef __cplusplus
}
#endif

#endif
