/* tools/waits/generate.py writes these lists. */
#include "xtc/sched/wait_kinds.h"

/* clang-format off */
const struct xtc__wait_kind xtc__wait_kinds[] = {
    [XTC_WAITS_NOTHING] = {0, XTC__SUBJECT_NONE,
        "nothing", "", ""},
    [XTC_WAITS_MESSAGE] = {XTC__WHY_MAILBOX, XTC__SUBJECT_NONE,
        "message", "a message", ""},
    [XTC_WAITS_REPLY] = {XTC__WHY_MAILBOX, XTC__SUBJECT_TASK,
        "reply", "a reply from", ""},
    [XTC_WAITS_DEFERRED] = {XTC__WHY_MAILBOX, XTC__SUBJECT_TASK,
        "deferred", "a deferred reply from", ""},
    [XTC_WAITS_ROOM] = {XTC__WHY_SYNC, XTC__SUBJECT_TASK,
        "room", "room in the mailbox of", ""},
    [XTC_WAITS_EXIT] = {XTC__WHY_FUTURE, XTC__SUBJECT_TASK,
        "exit", "the end of", ""},
    [XTC_WAITS_SLEEP] = {XTC__WHY_SLEEP, XTC__SUBJECT_NONE,
        "sleep", "the end of a sleep", ""},
    [XTC_WAITS_FD] = {XTC__WHY_FD, XTC__SUBJECT_NUMBER,
        "fd", "descriptor", ""},
    [XTC_WAITS_FILE] = {XTC__WHY_AIO, XTC__SUBJECT_NONE,
        "file", "a file operation", ""},
    [XTC_WAITS_POOL] = {XTC__WHY_BLOCKING, XTC__SUBJECT_NONE,
        "pool", "the blocking pool", ""},
    [XTC_WAITS_MUTEX] = {XTC__WHY_SYNC, XTC__SUBJECT_ADDRESS,
        "mutex", "mutex", "held by"},
    [XTC_WAITS_RWLOCK] = {XTC__WHY_SYNC, XTC__SUBJECT_ADDRESS,
        "rwlock", "read-write lock", "held by"},
    [XTC_WAITS_LWLOCK] = {XTC__WHY_LWLOCK, XTC__SUBJECT_ADDRESS,
        "lwlock", "lwlock", "held by"},
    [XTC_WAITS_LOCKMGR] = {XTC__WHY_LOCKMGR, XTC__SUBJECT_ADDRESS,
        "lockmgr", "a lock of manager", "behind"},
    [XTC_WAITS_SYNC] = {XTC__WHY_SYNC, XTC__SUBJECT_ADDRESS,
        "sync", "synchronisation object", ""},
    [XTC_WAITS_FUTURE] = {XTC__WHY_FUTURE, XTC__SUBJECT_ADDRESS,
        "future", "future", ""},
    [XTC_WAITS_WAKE] = {0, XTC__SUBJECT_NONE,
        "wake", "a wake", ""},
};

const struct xtc__park_reason xtc__park_reasons[] = {
    [XTC__WHY_MAILBOX] = {XTC_PARK_MAILBOX, XTC__ENDED_BY_TASK,
        "waits for a message", "resumes from a receive or a call"},
    [XTC__WHY_SLEEP] = {XTC_PARK_TIMER, XTC__ENDED_BY_TIME,
        "sleeps, or waits for a message with a timeout", "resumes from a sleep"},
    [XTC__WHY_FD] = {XTC_PARK_FD, XTC__ENDED_BY_POLLER,
        "waits for a descriptor", "resumes from a wait on a descriptor"},
    [XTC__WHY_AIO] = {XTC_PARK_AIO, XTC__ENDED_BY_POLLER,
        "waits for a file operation", "resumes from a file operation"},
    [XTC__WHY_BLOCKING] = {XTC_PARK_BLOCKING, XTC__ENDED_BY_POOL,
        "waits for the pool", "resumes from a job of the pool"},
    [XTC__WHY_SYNC] = {XTC_PARK_SYNC, XTC__ENDED_BY_TASK,
        "waits for a lock, a semaphore, a condition or room", "resumes from a wait on a lock or for room"},
    [XTC__WHY_LWLOCK] = {XTC_PARK_LWLOCK, XTC__ENDED_BY_TASK,
        "waits for an lwlock", "resumes from a wait on an lwlock"},
    [XTC__WHY_LOCKMGR] = {XTC_PARK_LOCKMGR, XTC__ENDED_BY_TASK,
        "waits for the lock manager", "resumes from a wait on a lock manager"},
    [XTC__WHY_FUTURE] = {XTC_PARK_FUTURE, XTC__ENDED_BY_TASK,
        "waits for a future", "resumes from a wait for a result"},
};
/* clang-format on */

const size_t xtc__n_wait_kinds = sizeof xtc__wait_kinds / sizeof xtc__wait_kinds[0];
const size_t xtc__n_park_reasons = sizeof xtc__park_reasons / sizeof xtc__park_reasons[0];
