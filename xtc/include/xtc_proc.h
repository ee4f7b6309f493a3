/*
 * Processes: fibers with a pid, a mailbox and an exit reason.
 *
 * Calls that act on "the caller" give XTC_E_INVAL outside a process.
 */
#ifndef XTC_PROC_H
#define XTC_PROC_H

#include <xtc_async.h>
#include <xtc_exec.h>
#include <xtc_io.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * loop_id << 48 | local_id << 32 | gen. `loop_id` is the loop of the spawn: 0 for a standalone
 * one, else its index + 1. The other 48 bits are opaque. A pid names one process in the whole
 * program and never names another.
 */
typedef uint64_t xtc_pid_t;

#define XTC_PID_NONE UINT64_C(0)

static inline int xtc_pid_eq(xtc_pid_t a, xtc_pid_t b) {
    return a == b ? 1 : 0;
}

static inline int xtc_pid_is_none(xtc_pid_t pid) {
    return pid == XTC_PID_NONE ? 1 : 0;
}

#define XTC_MAILBOX_DEFAULT_CAP ((size_t)4096)
#define XTC_MAILBOX_UNBOUNDED SIZE_MAX

/* The longest name, in bytes, without its NUL. A longer one gives XTC_E_RANGE. */
#define XTC_PROC_NAME_MAX 255

typedef void (*xtc_proc_fn)(void *arg);

typedef struct xtc_proc_opts {
    /* Copied, and shown by every tool. */
    const char *name;
    /* How many unread messages fit. 0 is XTC_MAILBOX_DEFAULT_CAP. */
    size_t mailbox_cap;
    /*
     * 1 to 100, with a bounded mailbox: the callback runs each time the depth rises to this share
     * of the capacity, rounded up. It runs in the sender, with no lock held, and must not wait.
     * `self` is the mailbox's owner.
     */
    int mailbox_watermark_pct;
    void (*mailbox_watermark_fn)(xtc_pid_t self, size_t depth, size_t cap, void *user);
    void *mailbox_watermark_user;
    /*
     * Not 0: any wait or yield may return on another thread of the executor. errno is then that
     * thread's (see xtc_errno_location()). Thread-locals, pthread_self() and pthread locks belong
     * to a thread too, and compilers keep the first two across calls, so a function that waits must
     * not use them. Use xtc_fls_get() and the locks of <xtc_sync.h>, which follow the process.
     */
    int migratable;
    /* NULL, or a class of the loop. A migratable process cannot have one. */
    xtc_exec_class_t sched_class;
    /* 0 is xtc_stack_size(). */
    size_t stack_size;
    /* Not 0: this process does not keep a run going. */
    int daemon;
    uint64_t reserved[8];
} xtc_proc_opts_t;

/*
 * Starts `fn(arg)` as a process on `loop`. Returning from it is an exit with reason 0; a C++
 * exception that leaves it ends the program. `opts` and `out` may be NULL, and `*out` is set before
 * the child can run. XTC_E_NOMEM or XTC_E_RESOURCE if its stack cannot be promised.
 */
XTC_API int xtc_proc_spawn(xtc_loop_t *loop, xtc_proc_fn fn, void *arg, const xtc_proc_opts_t *opts,
                           xtc_pid_t *out);

/* The same, but the caller is linked to, or monitors, the child before it can run. */
XTC_API int xtc_proc_spawn_link(xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                                const xtc_proc_opts_t *opts, xtc_pid_t *out);
XTC_API int xtc_proc_spawn_monitor(xtc_loop_t *loop, xtc_proc_fn fn, void *arg,
                                   const xtc_proc_opts_t *opts, xtc_pid_t *out, uint64_t *ref);

/* The caller's pid, or XTC_PID_NONE outside a process. */
XTC_API xtc_pid_t xtc_self(void);

/* Renames the caller. NULL removes the name. xtc_proc_name() reads it. */
XTC_API int xtc_proc_set_name(const char *name);

/* Moves the caller, from its next turn on, to a class of its loop; NULL is the default one. */
XTC_API int xtc_proc_set_class(xtc_exec_class_t cls);

/* ---- Messages ---- */

/*
 * Queues a copy of `size` bytes. Messages from one sender arrive in order. XTC_E_AGAIN if the
 * mailbox is full, XTC_E_INVAL if the process has ended.
 */
XTC_API int xtc_send(xtc_pid_t to, const void *data, size_t size);

/*
 * The same, but waits for room; waiting senders are served first come, first served. XTC_E_INVAL
 * if the receiver ends meanwhile, XTC_E_DEADLK for an endless wait on the caller's own mailbox.
 */
XTC_API int xtc_send_wait(xtc_pid_t to, const void *data, size_t size, int64_t timeout_ns);

/*
 * Copies the message now and queues it after `delay_ns`, which may not be XTC_FOREVER, even into a
 * full mailbox. The timer is on the loop where `to` was spawned, and does not by itself keep a run
 * going.
 */
XTC_API int xtc_send_after(xtc_pid_t to, const void *data, size_t size, int64_t delay_ns,
                           xtc_timer_t **out);

/*
 * Takes the caller's oldest message; release it with xtc_free(). `size` may be NULL.
 * XTC_E_AGAIN on a timeout. On any failure `*msg` is NULL and `*size` 0.
 */
XTC_API int xtc_recv(void **msg, size_t *size, int64_t timeout_ns);

typedef int (*xtc_match_fn)(const void *msg, size_t size, void *user);

/*
 * Takes the oldest message for which `match` is not 0. The others stay queued, in order, and every
 * call looks at them again. `match` may decode a DOWN or EXIT, and may not receive.
 */
XTC_API int xtc_recv_match(xtc_match_fn match, void *user, void **msg, size_t *size,
                           int64_t timeout_ns);

/* xtc_recv_into() took a DOWN or an EXIT. */
#define XTC_RECV_SIGNAL 1

/*
 * Copies the oldest message into `buf`. If it does not fit: XTC_E_RANGE, `*size` is the room that
 * it needs, and it stays queued. A DOWN or EXIT arrives as its packed bytes, at most
 * XTC_SIGNAL_SIZE_MAX, with the result XTC_RECV_SIGNAL; read those with xtc_down_unpack().
 */
XTC_API int xtc_recv_into(void *buf, size_t cap, size_t *size, int64_t timeout_ns);

typedef struct xtc_msg {
    void *data; /* release with xtc_free() */
    size_t size;
    xtc_pid_t from; /* XTC_PID_NONE if not sent by a process; for a signal, the one that ended */
    int is_signal;  /* a DOWN or an EXIT */
    uint64_t reserved[4];
} xtc_msg_t;

/* xtc_recv(), with the sender. */
XTC_API int xtc_recv_ex(xtc_msg_t *out, int64_t timeout_ns);

/* ---- Waiting ---- */

/*
 * Waits for `ns`, whatever mail arrives. A time that has expired only yields. Works in any fiber
 * and on a plain thread.
 */
XTC_API int xtc_proc_sleep(int64_t ns);

#define XTC_WAIT_MAILBOX 0x10000u
#define XTC_WAIT_TIMEOUT 0x20000u

/*
 * Waits until any pollable descriptor is ready for `interest`, or the caller has unread mail.
 * `*revents`, which may be NULL, gets the XTC_IO_ bits that are true, and XTC_WAIT_MAILBOX if there
 * is mail. A timeout is XTC_E_AGAIN with XTC_WAIT_TIMEOUT. Outside a process it is xtc_net_wait().
 */
XTC_API int xtc_proc_wait_fd(int fd, uint32_t interest, int64_t timeout_ns, uint32_t *revents);

/*
 * Gives up the caller's stack. When there is mail, the same process continues at `fn(arg)` on a
 * new one, so nothing may still point into the old. Pid, name, links, exit hooks and fiber-local
 * values stay. Returns only to refuse: XTC_E_INVAL while masked, exiting or matching; in a
 * group; with a group, a deadline or a deferred hook; or if `arg`, an exit hook's argument or a
 * fiber-local value points into the stack; and XTC_E_ABORTED when unwinding from a kill. If the
 * system has no stack for it when mail comes, the process ends with reason XTC_E_NOMEM, and its
 * hooks cannot wait.
 */
XTC_API int xtc_proc_hibernate(xtc_proc_fn fn, void *arg);

/* ---- Ending ---- */

/*
 * Ends the caller without unwinding its stack. A reason other than 0 is abnormal: it is reported
 * and it kills linked processes. If a kill is pending, here or at a return, its reason stands.
 * Returns only outside a process.
 */
XTC_API int xtc_exit_self(int reason);

/* The same, with a text for the report, such as an exception's. It is cut at 255 bytes. */
XTC_API int xtc_exit_because(int reason, const char *cause);

/*
 * Kills a process. The kill lands at its next call that may wait, or its next yield, so one that
 * has not started runs until then. The first reason wins. xtc_proc_trap_exit() does not stop it.
 * Reason 0 is a normal exit, which linked processes survive. The kill is not reported, though the
 * end of a process that dies of it through a link is.
 */
XTC_API int xtc_exit_pid(xtc_pid_t pid, int reason);

/* Holds kills off the caller. Masks nest, and a pending kill lands in the outermost leave. */
XTC_API int xtc_mask_enter(void);
XTC_API int xtc_mask_leave(void);

/*
 * Not 0: a kill does not end the caller where it stands. Instead every call that may wait returns
 * XTC_E_ABORTED, so that destructors and clean-up code run as it returns; it then ends with the
 * kill's reason. Waits work as usual inside a mask.
 */
XTC_API int xtc_proc_unwind_on_kill(int enabled);

/* 1 if the caller is a process in that mode, else 0. */
XTC_API int xtc_proc_unwinds(void);

/* 1 if the caller has been killed, with the reason in `*reason` (which may be NULL); else 0. */
XTC_API int xtc_proc_killed(int *reason);

/*
 * Calls `fn(arg)` when the caller ends: last in, first out, before links and monitors hear of it.
 * Hooks may wait, and are masked. After a kill or xtc_exit_self() the frames are still intact.
 * After a return they are gone, so a hook whose `arg` points into them is reported, and not called.
 */
XTC_API int xtc_proc_at_exit(void (*fn)(void *arg), void *arg);

/* ---- Links and monitors ---- */

/*
 * Ties the caller and `pid` together: an abnormal exit of one kills the other with the same reason.
 * A second link to the same process, or one to the caller, does nothing. XTC_E_INVAL if `pid` has
 * ended.
 */
XTC_API int xtc_link(xtc_pid_t pid);

/* Removes the link, if there is one. A kill or an EXIT that it has caused already stays. */
XTC_API int xtc_unlink(xtc_pid_t pid);

/* Not 0: every exit of a linked process, normal or not, reaches the caller as an EXIT message. */
XTC_API int xtc_proc_trap_exit(int enabled);

/*
 * Asks for one DOWN message when `pid` ends; at once, with XTC_DOWN_NOPROC, if it has ended.
 * DOWN and EXIT ignore the mailbox's capacity and cannot be lost. `ref` may be NULL.
 */
XTC_API int xtc_monitor(xtc_pid_t pid, uint64_t *ref);

/*
 * Ends one of the caller's monitors. XTC_OK: its DOWN will never come. XTC_E_NOTFOUND: it is over,
 * so its DOWN has been queued, unless an earlier call ended it.
 */
XTC_API int xtc_demonitor(uint64_t ref);

#define XTC_DOWN_NOPROC (-100000)

typedef enum xtc_down_kind {
    XTC_DOWN_KIND_CLEAN = 0,  /* it returned, or exited with reason 0 */
    XTC_DOWN_KIND_EXIT = 1,   /* it exited with another reason */
    XTC_DOWN_KIND_KILLED = 2, /* by xtc_exit_pid(), a link or xtc_loop_fini() */
    XTC_DOWN_KIND_NOPROC = 3  /* it had ended before the monitor was set */
} xtc_down_kind_t;

typedef struct xtc_down_info {
    xtc_pid_t pid;
    int kind; /* an xtc_down_kind_t */
    int reason;
    uint64_t ref; /* the monitor's for a DOWN, 0 for an EXIT */
    uint64_t reserved[4];
} xtc_down_info_t;

/*
 * The payloads are packed, in host byte order:
 *   DOWN  u8 'D', u64 ref, u64 pid, int reason, u8 kind
 *   EXIT  u8 'E', int reason, u64 pid, u8 kind
 */
#define XTC_SIGNAL_SIZE_MAX 22

/*
 * Reads a DOWN, or with _ex a DOWN or an EXIT. `msg` must be a buffer that the library handed out.
 * XTC_E_INVAL for any other message, even one with the same bytes. `pid` and `reason` may be NULL.
 */
XTC_API int xtc_down_decode(const void *msg, size_t size, xtc_pid_t *pid, int *reason);
XTC_API int xtc_down_decode_ex(const void *msg, size_t size, xtc_down_info_t *out);

/* Reads the bytes that xtc_recv_into() copied when it returned XTC_RECV_SIGNAL. */
XTC_API int xtc_down_unpack(const void *bytes, size_t size, xtc_down_info_t *out);

#ifdef __cplusplus
}
#endif

#endif
