/*
 * The numeric codes that probes pass. Tracer scripts compare against these numbers, so a code
 * may be added but never changed.
 */
#ifndef XTC_PROBES_CODES_H
#define XTC_PROBES_CODES_H

/* fiber__park and fiber__resume: `reason`. */
enum xtc__why {
    XTC__WHY_MAILBOX = 1,
    XTC__WHY_SLEEP = 2,
    XTC__WHY_FD = 3,
    XTC__WHY_AIO = 4,
    XTC__WHY_BLOCKING = 5,
    XTC__WHY_SYNC = 6,
    XTC__WHY_LWLOCK = 7,
    XTC__WHY_LOCKMGR = 8,
    XTC__WHY_FUTURE = 9,
    XTC__WHY_CHANNEL = 10,
    XTC__WHY_SELECT = 11,
    XTC__WHY_GROUP = 12,
};

/* fiber__wake: `how`. */
enum xtc__how {
    XTC__HOW_LOCAL = 0,
    XTC__HOW_REMOTE = 1,
    XTC__HOW_LATCHED = 2,
};

/* task__run__done: `verdict`. */
enum xtc__verdict {
    XTC__VERDICT_DONE = 0,
    XTC__VERDICT_YIELDED = 1,
    XTC__VERDICT_PARKED = 2,
};

/* task__run__start: `lane`, for a task in no scheduling class. */
enum xtc__lane_code {
    XTC__LANE_DEFAULT = -1,
};

/* aio__submit and aio__done: `op`. */
enum xtc__aio_op {
    XTC__AIO_PREAD = 0,
    XTC__AIO_PWRITE = 1,
    XTC__AIO_FSYNC = 2,
    XTC__AIO_FDATASYNC = 3,
    XTC__AIO_PREADV = 4,
    XTC__AIO_PWRITEV = 5,
};

/* lock__wait__start and lock__wait__done: `kind`. */
enum xtc__lock_kind {
    XTC__LOCK_AMUTEX = 1,
    XTC__LOCK_ARWLOCK = 2,
    XTC__LOCK_LWLOCK = 3,
    XTC__LOCK_LOCKMGR = 4,
};

#endif
