/*
 * Links and monitors.
 *
 * A *relation* is a link or a monitor. It is in the lists of both its processes, and is added or
 * removed only while the `relations_lock` of both is held. Whoever removes it owns it. So each
 * relation ends exactly once, whether by an unlink, a demonitor, or two exits at the same moment. A
 * kill is only a wake, so a chain of links collapses one process at a time, with no recursion.
 */
#ifndef XTC_PROC_RELATION_H
#define XTC_PROC_RELATION_H

#include "xtc/proc/proc.h"

enum xtc__relation_kind { XTC__RELATION_LINK, XTC__RELATION_MONITOR };

struct xtc__relation_end {
    struct xtc__relation_end *next, **link; /* in the list of `proc` */
    struct xtc__proc *proc;                 /* may also be read atomically, without the locks */
    struct xtc__block *signal;              /* sent to `proc` when the other end exits; or NULL */
    struct xtc__relation *relation;
};

/* For a monitor, the monitoring process is at end 0, and the reference is the slot's token. */
struct xtc__relation {
    struct xtc__slot slot;
    uint64_t active_ref; /* atomic: the token while it is in the lists, else 0 */
    enum xtc__relation_kind kind;
    struct xtc__relation_end ends[2];
};

/* Allocates a relation together with its DOWN or EXIT messages, so that nothing can fail later. */
int xtc__relation_make(const char *call, enum xtc__relation_kind kind, struct xtc__relation **out);
void xtc__relation_free(struct xtc__relation *relation);

/* Adds the relation between the caller and a child that has been admitted but not yet started. */
void xtc__relation_tie_child(struct xtc__relation *relation, struct xtc__proc *self,
                             struct xtc__proc *child);

/*
 * Tells the links and monitors of an ending process, and removes them. The process calls it after
 * its mailbox has closed.
 */
void xtc__relations_announce(struct xtc__proc *self, enum xtc_down_kind kind, int reason);

#endif
