/*
 * Registries: names for processes. No call here waits.
 *
 * A name is free again as soon as its process has ended, before any link or monitor hears of that.
 * A process may have several names.
 */
#ifndef XTC_REG_H
#define XTC_REG_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_reg xtc_reg_t;

XTC_API int xtc_reg_create(xtc_reg_t **out);

/* No other call may be using it. The processes are not affected. NULL does nothing. */
XTC_API void xtc_reg_destroy(xtc_reg_t *reg);

/*
 * The name is copied. XTC_E_INVAL if it is empty or taken, or if `pid` has ended; XTC_E_RANGE if it
 * is longer than XTC_PROC_NAME_MAX.
 */
XTC_API int xtc_reg_register(xtc_reg_t *reg, const char *name, xtc_pid_t pid);

/* XTC_E_NOTFOUND if no live process has the name. */
XTC_API int xtc_reg_unregister(xtc_reg_t *reg, const char *name);

/* Likewise, and `*out` is then XTC_PID_NONE. `out` may be NULL. */
XTC_API int xtc_reg_whereis(xtc_reg_t *reg, const char *name, xtc_pid_t *out);

/* The number of names that live processes have. It looks at each of them. */
XTC_API int xtc_reg_count(xtc_reg_t *reg);

#ifdef __cplusplus
}
#endif

#endif
