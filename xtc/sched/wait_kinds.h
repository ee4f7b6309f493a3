/* The table of waits (tools/waits/table.py) as C arrays. */
#ifndef XTC_SCHED_WAIT_KINDS_H
#define XTC_SCHED_WAIT_KINDS_H

#include <xtc_inspect.h>

#include "platforms/compiler.h"
#include "probes/codes.h"

XTC_BEGIN_DECLS

/* What xtc_proc_detail_t.wait_object holds for a kind of wait. */
enum xtc__wait_subject {
    XTC__SUBJECT_NONE,
    XTC__SUBJECT_TASK,
    XTC__SUBJECT_NUMBER,
    XTC__SUBJECT_ADDRESS,
    XTC__SUBJECT_TEXT, /* a handle, which `wait_text` puts in words */
};

struct xtc__wait_kind {
    uint8_t reason;  /* an enum xtc__why, or 0 if no fiber parks in it */
    uint8_t subject; /* an enum xtc__wait_subject */
    const char *word;
    const char *phrase;   /* follows the verb, and is followed by the subject */
    const char *blockers; /* introduces the list of the tasks in its way; may be empty */
    const char *verb;     /* follows the task's name: "waits for", or "is" */
};

/* Who usually ends a wait. Only a wait that a task ends can be part of a deadlock. */
enum xtc__ended_by {
    XTC__ENDED_BY_TASK,
    XTC__ENDED_BY_TIME,
    XTC__ENDED_BY_POLLER,
    XTC__ENDED_BY_POOL,
};

struct xtc__park_reason {
    uint8_t park;     /* an enum xtc_proc_park */
    uint8_t ended_by; /* an enum xtc__ended_by */
    const char *waits;
    const char *resumes;
};

/*
 * xtc__wait_kinds is indexed by xtc_waits_for_t. xtc__park_reasons is indexed by enum xtc__why, and
 * its entry 0 is all zero.
 */
extern XTC_HIDDEN const struct xtc__wait_kind xtc__wait_kinds[];
extern XTC_HIDDEN const struct xtc__park_reason xtc__park_reasons[];
extern XTC_HIDDEN const size_t xtc__n_wait_kinds, xtc__n_park_reasons;

XTC_END_DECLS

#endif
