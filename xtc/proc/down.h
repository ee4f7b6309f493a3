/*
 * DOWN and EXIT messages, which the code calls *signals*. Each is allocated when its monitor or
 * link is made, so that sending it cannot fail.
 */
#ifndef XTC_PROC_DOWN_H
#define XTC_PROC_DOWN_H

#include "xtc/proc/mailbox.h"

/*
 * Allocates a block that can hold either kind of signal. If there is no memory, it returns NULL and
 * sets XTC_E_NOMEM as the last error of `call`.
 */
struct xtc__block *xtc__signal_alloc(const char *call);

/* Fills in `message` as a DOWN, or as an EXIT if `info->ref` is 0. */
void xtc__signal_fill(struct xtc__block *message, const xtc_down_info_t *info);

#endif
