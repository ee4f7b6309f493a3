/*
 * A lock manager, as in a database: lockers take locks of several modes on named objects, and a
 * cycle of waits is broken by failing one of them.
 *
 *  - An object is a string of 1 or more bytes, compared by content and copied.
 *  - A locker stands for a transaction. Its locks are its own, not a fiber's or a thread's, so it
 *    may be handed on. It makes one request at a time: while it waits, another get or upgrade gives
 *    XTC_E_INVAL. It is a token, and a stale one or another manager's gives XTC_E_INVAL too.
 *  - A request waits for the holders that block it, and behind earlier requests that conflict with
 *    it, so none starves. It goes ahead only of those that its locker already blocks.
 *  - A fiber that is granted an object and does not run in time, because its loop is held, is
 *    passed over as in <xtc_sync.h>, and queues again when it runs. An upgrade is never undone.
 *  - A wait parks a fiber and blocks a thread, and a kill ends it.
 */
#ifndef XTC_LOCKMGR_H
#define XTC_LOCKMGR_H

#include <xtc_sync.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_lockmgr xtc_lockmgr_t;

/* Never 0. */
typedef uint64_t xtc_locker_t;

/* The standard modes, each with the requests of other lockers that it blocks while it is held. */
typedef enum xtc_lock_mode {
    XTC_LOCK_NL = 0,   /* no lock: none */
    XTC_LOCK_S = 1,    /* shared: X IX IWR WW */
    XTC_LOCK_X = 2,    /* exclusive: all but NL */
    XTC_LOCK_WAIT = 3, /* only waits for an X to go: none */
    XTC_LOCK_IX = 4,   /* intent to write: S X RU WW */
    XTC_LOCK_IS = 5,   /* intent to read: X WW */
    XTC_LOCK_IWR = 6,  /* intent to read and write: S X RU WW */
    XTC_LOCK_RU = 7,   /* read uncommitted: X IX IWR */
    XTC_LOCK_WW = 8    /* was written: S X IX IS IWR WW */
} xtc_lock_mode_t;

#define XTC_LOCK_MODES_MAX 16
#define XTC_LOCKMGR_PARTITIONS_MAX 128

/* Which locker of a cycle fails. Age counts from xtc_lockmgr_id(); a tie goes to the youngest. */
typedef enum xtc_lock_victim {
    XTC_LOCK_VICTIM_DEFAULT = 0, /* the youngest, so that the oldest always gets through */
    XTC_LOCK_VICTIM_RANDOM = 1,
    XTC_LOCK_VICTIM_OLDEST = 2,
    XTC_LOCK_VICTIM_YOUNGEST = 3,
    XTC_LOCK_VICTIM_MIN_LOCKS = 4, /* the one that holds the fewest objects */
    XTC_LOCK_VICTIM_MAX_LOCKS = 5
} xtc_lock_victim_t;

/* When to look for cycles. The waiters do it themselves, so a manager has no thread. */
typedef enum xtc_lock_detect {
    XTC_LOCK_DETECT_PERIODIC = 0, /* within an interval of a cycle's forming */
    XTC_LOCK_DETECT_ON_BLOCK = 1, /* before each wait that could close one */
    XTC_LOCK_DETECT_NONE = 2      /* only in xtc_lockmgr_check_deadlocks() */
} xtc_lock_detect_t;

typedef struct xtc_lockmgr_opts {
    int n_partitions;           /* 0 is 16. Each adds 32 bytes to a locker. */
    int64_t detect_interval_ns; /* 0 is 100 ms */
    xtc_lock_victim_t victim;
    xtc_lock_detect_t detect_mode;
    /*
     * Modes of your own, numbered from 0: conflicts[held * n_modes + requested] is not 0 if `held`
     * blocks `requested`. It is copied. With NULL, `n_modes` is 0 or 9.
     */
    const uint8_t *conflicts;
    int n_modes;
    uint64_t reserved[4];
} xtc_lockmgr_opts_t;

/* clang-format off */
#define XTC_LOCKMGR_OPTS_DEFAULT \
    {0, 0, XTC_LOCK_VICTIM_DEFAULT, XTC_LOCK_DETECT_PERIODIC, NULL, 0, {0, 0, 0, 0}}
/* clang-format on */

/* ---- Managers and lockers ---- */

/* A manager, its lockers and its locks count against the memory cap. */
XTC_API int xtc_lockmgr_create(const xtc_lockmgr_opts_t *opts, xtc_lockmgr_t **out);

/*
 * Ends all its lockers and locks. Calls that wait, or that have let another fiber run, fail with
 * XTC_E_INVAL; no other call may be under way. If other fibers have had lockers in it, its memory
 * is freed once each of them has ended, or made or taken over another locker. NULL does nothing.
 */
XTC_API void xtc_lockmgr_destroy(xtc_lockmgr_t *mgr);

/*
 * Makes a locker, with the caller as its *owner* and its *user*. Whoever later asks for a get or an
 * upgrade with it becomes its user.
 *
 * If a fiber is killed or exits with a reason other than 0, then after its exit hooks:
 *  - the lockers that it uses are failed, as by xtc_lockmgr_failchk(), and their locks reported.
 *    If one had locks before this user, whoever relies on those must hear of it: gets and upgrades
 *    fail with XTC_E_ABORTED until xtc_lock_release_all() or xtc_lockmgr_adopt();
 *  - those that it owns are failed and freed too, unless another fiber is their user.
 *
 * However an owner ends, such a fiber becomes the owner. Otherwise a normal end, and that of a
 * thread or a stackless task, leaves lockers and their locks as they are.
 */
XTC_API int xtc_lockmgr_id(xtc_lockmgr_t *mgr, xtc_locker_t *out);

/*
 * Makes the caller the locker's owner and user, so that what becomes of the former ones no longer
 * matters to it. XTC_E_INVAL while it waits.
 */
XTC_API int xtc_lockmgr_adopt(xtc_lockmgr_t *mgr, xtc_locker_t locker);

/* As xtc_lockmgr_failchk(), and the locker is stale from then on. */
XTC_API int xtc_lockmgr_id_free(xtc_lockmgr_t *mgr, xtc_locker_t locker);

/* Cleans up for a locker whose user has failed: its wait gets XTC_E_ABORTED, and its locks go. */
XTC_API int xtc_lockmgr_failchk(xtc_lockmgr_t *mgr, xtc_locker_t locker);

/* ---- Locks ---- */

/*
 * XTC_E_AGAIN after the timeout, and XTC_E_DEADLK for the victim of a deadlock. Either way the
 * locker keeps what it held, so a victim should release its locks and start over.
 *
 * A locker has one lock on an object. A further get adds its mode to that lock, and is not counted:
 * one put releases it all.
 */
XTC_API int xtc_lock_get(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size,
                         xtc_lock_mode_t mode, int64_t timeout_ns);

/* XTC_E_INVAL, here and in the next two, unless the locker holds the object. */
XTC_API int xtc_lock_put(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj, size_t obj_size);

/* A get with no timeout. XTC_E_INVAL if the lock already blocks all that `mode` does, and more. */
XTC_API int xtc_lock_upgrade(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj,
                             size_t obj_size, xtc_lock_mode_t mode);

/*
 * Leaves the lock with `mode` alone, and never waits. XTC_E_INVAL if `mode` blocks anything that
 * the lock did not. XTC_E_AGAIN if another holder blocks `mode`.
 */
XTC_API int xtc_lock_downgrade(xtc_lockmgr_t *mgr, xtc_locker_t locker, const void *obj,
                               size_t obj_size, xtc_lock_mode_t mode);

XTC_API int xtc_lock_release_all(xtc_lockmgr_t *mgr, xtc_locker_t locker);

typedef enum xtc_lock_op {
    XTC_LOCK_OP_GET = 0,
    XTC_LOCK_OP_PUT = 1,
    XTC_LOCK_OP_PUT_ALL = 2,
    XTC_LOCK_OP_UPGRADE = 3,
    XTC_LOCK_OP_DOWNGRADE = 4
} xtc_lock_op_t;

typedef struct xtc_lock_req {
    xtc_lock_op_t op;
    xtc_lock_mode_t mode;
    const void *obj;
    size_t obj_size;
    int64_t timeout_ns; /* of a get or an upgrade */
    uint64_t reserved[2];
} xtc_lock_req_t;

/*
 * Makes `n` requests in order, and stops with the error of the first that fails. Those before it
 * stand, and `*done`, unless `done` is NULL, is their number.
 */
XTC_API int xtc_lock_vec(xtc_lockmgr_t *mgr, xtc_locker_t locker, xtc_lock_req_t *reqs, int n,
                         int *done);

/* ---- Deadlocks and inspection ---- */

/*
 * Breaks every cycle, and gives the number of victims unless `n_victims` is NULL. Other calls on
 * the manager stall meanwhile, for a time in proportion to the waiters, the holders of what they
 * wait for, and the length of each cycle.
 */
XTC_API int xtc_lockmgr_check_deadlocks(xtc_lockmgr_t *mgr, int *n_victims);

typedef struct xtc_lockmgr_holder {
    /* Who took the lock, and may have ended since. It is exclusive if its mode blocks itself. */
    xtc_lock_holder_t who;
    xtc_locker_t locker;
    xtc_lock_mode_t mode; /* the latest of `modes` */
    uint32_t modes;       /* 1 << mode for each; several if none covers the rest, as S and IX */
    uint64_t reserved[2];
} xtc_lockmgr_holder_t;

/* Returns the number of an object's holders, and describes the first `cap`, oldest first. */
XTC_API int xtc_lockmgr_holders(xtc_lockmgr_t *mgr, const void *obj, size_t obj_size,
                                xtc_lockmgr_holder_t *out, int cap);

typedef struct xtc_lockmgr_stat {
    int n_held; /* locks: one for each locker and object */
    int n_waiting;
    int n_objects; /* those that are held */
    int n_lockers;
    uint64_t n_acquires;        /* gets and upgrades that were granted */
    uint64_t n_releases;        /* locks that have gone, by any call */
    uint64_t n_deadlocks_found; /* victims */
    uint64_t n_timeouts;        /* waits that ran out; an expired timeout does not wait */
    uint64_t reserved[8];
} xtc_lockmgr_stat_t;

/* g++ -Wshadow objects to a function that is named as its struct is. */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wshadow"
XTC_API int xtc_lockmgr_stat(xtc_lockmgr_t *mgr, xtc_lockmgr_stat_t *out);
#pragma GCC diagnostic pop

/* These return the figure of that name. */
XTC_API int xtc_lockmgr_n_held(xtc_lockmgr_t *mgr);
XTC_API int xtc_lockmgr_n_waiting(xtc_lockmgr_t *mgr);

#ifdef __cplusplus
}
#endif

#endif
