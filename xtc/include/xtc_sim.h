/*
 * The deterministic simulator. It runs an executor's loops and the blocking pool on the calling
 * thread, through the shipped scheduler, with a virtual clock, network and disk. One seed gives one
 * run, in any process and with any compiler, for one version of the program and of the library.
 *
 *  - The seed decides which loop or pool thread goes next, how long each turn takes, what is
 *    stolen, the order of fibers that are woken together, ticks, latencies and faults.
 *  - A turn, from one wait or yield to the next, is never interrupted, unless it says where with
 *    xtc_sim_switch_point(). Never block in one by other means than this library.
 *  - Time jumps when all is idle. xtc_clock_mono() starts at one second, and xtc_clock_real() at
 *    the start of 2020.
 *  - Pids and descriptors are numbered afresh, and mean nothing outside the simulation. Only this
 *    library's calls take the descriptors.
 *  - Up to XTC_SIM_OPEN_MAX simulations may be open, each with 2 million processes at a time.
 */
#ifndef XTC_SIM_H
#define XTC_SIM_H

#include <xtc_exec.h>

#ifdef __cplusplus
extern "C" {
#endif

#define XTC_SIM_OPEN_MAX 8

/* ---- Running ---- */

/*
 * xtc_exec_init(), but the calling thread is inside a new simulation until xtc_exec_fini(). So the
 * sockets, files and timers of the set-up are simulated too, as is any further loop that it makes.
 * `n_loops` 0 means 2. XTC_E_INVAL if the thread is inside a simulation already.
 */
XTC_API int xtc_sim_exec_init(xtc_exec_t **out, int n_loops, uint64_t seed);

/*
 * xtc_exec_run(), simulated. XTC_E_AGAIN after `max_steps`, of which each turn takes one or two; 0
 * or less is no limit. XTC_E_DEADLK if nothing can wake those left, each of which is reported with
 * what it waits on. It may be called again. A seed other than the last is mixed in.
 *
 * An executor from xtc_exec_init() that has never run becomes simulated here, with its processes
 * and timers. The caller is inside that simulation only during its runs and xtc_exec_fini().
 */
XTC_API int xtc_sim_exec_run(xtc_exec_t *exec, uint64_t seed, long max_steps);

/*
 * A digest of all that has happened: each turn and its time, the bytes on sockets and in files,
 * seeded draws and notes. 0 if `exec` is not simulated. Read it before xtc_exec_fini().
 */
XTC_API uint64_t xtc_sim_state_hash(xtc_exec_t *exec);

/* 1 if the caller is inside a simulation, else 0. */
XTC_API int xtc_sim_active(void);

/*
 * A number below `bound`, or any number for 0. It follows from the seed inside a simulation, and is
 * unseeded outside. It is not for secrets.
 */
XTC_API uint64_t xtc_sim_rand(uint64_t bound);

/* Adds a value of the program's to the hash and the trace. Outside a simulation it does nothing. */
XTC_API void xtc_sim_note(const char *label, uint64_t value);

/*
 * Lets other loops and pool threads run here, as real threads could, but no other fiber of this
 * loop. It takes a step. Hold no pthread lock. Outside a simulation it does nothing.
 */
XTC_API void xtc_sim_switch_point(void);

/*
 * Delivers a signal to those in the caller's simulation who wait for it, through xtc_main() or
 * xtc_signal_subscribe(). Real signals do not reach them. XTC_E_NOTFOUND if there are none, and
 * XTC_E_INVAL outside a simulation.
 */
XTC_API int xtc_sim_signal(int signo);

/* ---- Sweeps ---- */

/*
 * Makes a simulation with `seed`, runs it, and returns 0 if all was well. It must finish it even
 * after a failure, and must throw no exception.
 */
typedef int (*xtc_sim_test_fn)(uint64_t seed, void *user);

/*
 * Calls `fn` for `count` seeds from `first`. At the first that fails it reports the seed, sets
 * `*failed_seed`, which may be NULL, and returns XTC_E_ABORTED. If the program crashes or exits in
 * `fn`, the seed goes to stderr: a sweep handles SIGSEGV, SIGBUS, SIGILL, SIGFPE and SIGABRT, and
 * passes each on to the handler from before.
 *
 * XTC_SIM_SEED=N runs that seed alone, and XTC_SIM_SEEDS=A-B runs those in place of the arguments.
 * With XTC_SIM_TRACE=1, any simulation prints its events to stderr. XTC_E_INVAL for a malformed
 * variable, or if `fn` passes but leaves its simulation open.
 */
XTC_API int xtc_sim_sweep(uint64_t first, uint64_t count, xtc_sim_test_fn fn, void *user,
                          uint64_t *failed_seed);

/*
 * Calls `fn` twice with one seed, to find what the determinism check cannot see. XTC_E_ABORTED if
 * the runs differ, with the first event at which they part in a report and in xtc_last_error().
 * Whether `fn` passes does not matter, as long as it returns the same. XTC_E_INVAL if it simulates
 * nothing.
 */
XTC_API int xtc_sim_check_twice(uint64_t seed, xtc_sim_test_fn fn, void *user);

/*
 * ---- Settings ----
 *
 * Inside a simulation, a setting holds for the rest of it. Outside, it holds for all that start
 * later. A value out of range is brought into range.
 */

/*
 * The determinism check. Reaching a real clock, unseeded randomness, the environment, or a real
 * thread, loop, signal or descriptor through this library fires sim__nondeterminism and is
 * reported. In strict mode, which is the default, the program then aborts.
 */
XTC_API void xtc_sim_strict(int enabled);

/* How often it has tripped in the caller's simulation, or else in the latest. */
XTC_API int xtc_sim_nondeterminism_count(void);

/* Trips it for a source of the program's own. Outside a simulation it does nothing. */
XTC_API void xtc_sim_nondeterminism(const char *what);

/*
 * Turns each buggify site on with this chance in a thousand; 0 is the default. The library has
 * sites too. While one of those is on, it acts now and then:
 *
 *   xtc.spurious_resume   a parked fiber is woken for nothing
 *   xtc.full_ring         a loop's queue of stealable tasks has no room
 *   xtc.full_io_ring      a file operation is refused by the poller, and goes to the pool
 *   xtc.failed_alloc      an allocation in a task fails, so a send or a spawn gives XTC_E_NOMEM
 *   xtc.long_stall        a thread stands still for up to 20 ms
 */
XTC_API void xtc_sim_buggify_enable(unsigned per_mille);

/*
 * Turns one site on or off whatever the seed says, or with `enabled` below 0 leaves it to the seed
 * again. XTC_E_RANGE past 64 such sites, or for a name of over 63 bytes.
 */
XTC_API int xtc_sim_buggify_force(const char *site, int enabled);

/*
 * 1 at every visit if the site is on in this run, else 0. The seed and the name decide that at the
 * first visit, which fires sim__buggify. Outside a simulation it is one branch, and 0.
 */
#define XTC_SIM_BUGGIFY(site) (XTC_SIM_ANY_OPEN() && xtc_sim_buggify(site) != 0)

/* Those two are for that macro. */
XTC_API int xtc_sim_buggify(const char *site);
XTC_API extern int xtc_sim_n_open;

#if defined(__GNUC__)
#define XTC_SIM_ANY_OPEN()                                                                         \
    (__builtin_expect(__atomic_load_n(&xtc_sim_n_open, __ATOMIC_RELAXED), 0) != 0)
#else
#define XTC_SIM_ANY_OPEN() (xtc_sim_n_open != 0)
#endif

/*
 * Each packet and each file operation takes from `min_latency_ns` to `max_latency_ns`, by default
 * 1 to 50 microseconds. Each operation meets a fault with this chance in a thousand, by default 0.
 */
XTC_API void xtc_sim_io_faults_enable(int64_t min_latency_ns, int64_t max_latency_ns,
                                      unsigned per_mille);

#define XTC_SIM_FAULT_NET_SHORT 0x01u  /* a read or a write moves only a part */
#define XTC_SIM_FAULT_NET_RESET 0x02u  /* a connection is reset */
#define XTC_SIM_FAULT_NET_DROP 0x04u   /* a datagram is lost, or comes twice */
#define XTC_SIM_FAULT_DISK_SHORT 0x08u /* a read or a write moves only a part */
#define XTC_SIM_FAULT_DISK_EIO 0x10u
#define XTC_SIM_FAULT_DISK_ENOSPC 0x20u
#define XTC_SIM_FAULT_ALL 0x3fu

/* The faults that can be met. The default is all of these, and will take in no later kind. */
XTC_API void xtc_sim_io_faults_select(unsigned faults);

/*
 * ---- The network ----
 *
 * These calls and the disk's give XTC_E_INVAL outside a simulation. A host is an IPv4 or IPv6
 * address as text: any but a wildcard or a loopback one, or 127.0.0.1 or ::1 for the first host.
 * Each has its own ports and Unix paths. The only name that resolves is "localhost".
 */

/*
 * Puts the caller on `host`, with the tasks, timers and pool jobs that it starts from now on. At
 * first that is 127.0.0.1. Its connections come from there, and its wildcard and loopback addresses
 * mean that host.
 */
XTC_API int xtc_sim_net_set_host(const char *host);

/*
 * Stops all traffic between two hosts, both ways. NULL is every other host, and two NULLs stop
 * everything, even within a host. Streams and connects wait for the heal; datagrams are lost.
 */
XTC_API int xtc_sim_net_partition(const char *host, const char *other_host);

/* Ends every partition. */
XTC_API int xtc_sim_net_heal(void);

/* Resets every connection that has an end on `host`, or with NULL every one. */
XTC_API int xtc_sim_net_reset(const char *host);

/*
 * ---- The disk ----
 *
 * It starts empty, and the working directory is its root. A directory that was never made is taken
 * to exist once a file is created in it.
 */

/* Writes that would take the files past this many bytes fail with ENOSPC. 0 is no limit. */
XTC_API int xtc_sim_disk_set_capacity(int64_t bytes);

/*
 * Cuts the power to all under the directory `path`, or with NULL to the whole disk. What was not
 * synced is kept, lost or torn, sector by sector, as the seed decides; so are names in a directory
 * that was not synced. Descriptors that were open there fail with EIO until they are closed, and so
 * does every call on such a path until xtc_sim_disk_restart(). In between, end the processes that
 * the crash would have ended.
 */
XTC_API int xtc_sim_disk_crash(const char *path);
XTC_API int xtc_sim_disk_restart(const char *path);

#ifdef __cplusplus
}
#endif

#endif
