/* DOWN and EXIT messages. Each is allocated when it is asked for, so sending it cannot fail. */
#ifndef XTC_PROC_DOWN_H
#define XTC_PROC_DOWN_H

#include "xtc/proc/mailbox.h"

XTC_BEGIN_DECLS

/* NULL means XTC_E_NOMEM, as an error of `call`. */
struct xtc__block *xtc__signal_alloc(const char *call);

/* Makes it a DOWN, or an EXIT if `info->ref` is 0. */
void xtc__signal_fill(struct xtc__block *message, const xtc_down_info_t *info);

XTC_END_DECLS

#endif
