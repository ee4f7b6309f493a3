/*
 * Links and monitors.
 *
 * A relation is in the lists of both its processes, and is added or removed only with both their
 * relations locks. Whoever removes it owns it. So each relation ends exactly once, whether by an
 * unlink, a demonitor, or two exits at the same moment. A kill is only a wake, so a chain of links
 * collapses one process at a time, with no recursion.
 */
#ifndef XTC_PROC_RELATION_H
#define XTC_PROC_RELATION_H

#include "xtc/proc/proc.h"

XTC_BEGIN_DECLS

enum xtc__relation_kind { XTC__RELATION_LINK, XTC__RELATION_MONITOR };

struct xtc__relation_end {
    struct xtc__relation_end *next, **link; /* in the list of `proc` */
    struct xtc__proc *proc;                 /* also atomic */
    struct xtc__block *signal;              /* for `proc`, when the other end exits; or NULL */
    struct xtc__relation *relation;
};

/* A monitor's watcher is at end 0, and its reference is the slot's token. */
struct xtc__relation {
    struct xtc__slot slot;
    uint64_t active_ref; /* atomic: the token while it is in the lists, else 0 */
    enum xtc__relation_kind kind;
    struct xtc__relation_end ends[2];
};

/* Allocates all that the relation will ever need. */
int xtc__relation_make(const char *call, enum xtc__relation_kind kind, struct xtc__relation **out);
void xtc__relation_free(struct xtc__relation *relation);

/* Ties the caller to a child that is admitted and not yet started. */
void xtc__relation_tie_child(struct xtc__relation *relation, struct xtc__proc *self,
                             struct xtc__proc *child);

/* An ending process, after its mailbox has closed: tells its links and monitors. */
void xtc__relations_announce(struct xtc__proc *self, enum xtc_down_kind kind, int reason);

XTC_END_DECLS

#endif
