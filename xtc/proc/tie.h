/*
 * A *tie* makes a process the owner of something, such as a stream, that its end must release.
 *
 * A tie is in its owner's list of exit waiters. Either someone takes it off that list with
 * xtc__tie_release(), or the owner's end calls `on_owners_end`, but never both. Whichever happens
 * has the last word on the memory that the tie lies in. The owned thing's own lock protects the
 * tie, and may be held across these calls.
 */
#ifndef XTC_PROC_TIE_H
#define XTC_PROC_TIE_H

#include "xtc/proc/proc.h"

struct xtc__tie;

struct xtc__tie_ops {
    /* Runs in the owner after its exit hooks, with no lock held. It must not wait. */
    void (*on_owners_end)(struct xtc__tie *tie);
    /* Leaves the thing with this token without an owner, if it still exists. It may be NULL. */
    void (*disown)(uint64_t token);
};

struct xtc__tie {
    struct xtc__exit_link link;
    const struct xtc__tie_ops *ops;
    xtc_pid_t owner; /* or XTC_PID_NONE */
    uint64_t token;  /* the thing's, while it is tied to the process that made it; else 0 */
};

/* Returns false if `owner` is not a live process, and the tie then has no owner. */
bool xtc__tie_bind(struct xtc__tie *tie, const struct xtc__tie_ops *ops, xtc_pid_t owner,
                   uint64_t token);

/* Leaves the tie without an owner. False if that is ending, and `on_owners_end` will be called. */
bool xtc__tie_release(struct xtc__tie *tie);

/* Returns the token of the calling process's newest tie that has these `ops`, or 0. */
uint64_t xtc__ties_newest(const struct xtc__tie_ops *ops);

/* Disowns all that the calling process has made since it was bound to `mark`, which it still is. */
void xtc__ties_disown_since(const struct xtc__tie *mark);

#endif
