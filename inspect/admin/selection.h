/*
 * Lists the tasks that a diagnosis needs. Of a million, nearly all wait in the same few ways, and a
 * few of each sort tell as much as all of them.
 */
#ifndef XTC_INSPECT_ADMIN_SELECTION_H
#define XTC_INSPECT_ADMIN_SELECTION_H

#include <xtc_inspect.h>

/* Like xtc_inspect_proc_details(), and the same for a program of up to 20,000 tasks. */
int xtc__selection_walk(xtc_proc_detail_fn cb, void *user);

#endif
