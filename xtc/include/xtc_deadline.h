/*
 * Deadlines: one time limit for all that a fiber does until it lifts it.
 *
 * Past its deadline, every call of the fiber that may wait fails with XTC_E_DEADLINE, even if it
 * would not have had to wait. A call's own timeout still gives XTC_E_AGAIN if it comes first. File
 * operations and pool jobs that have begun still finish, and return their results.
 *
 * A mask (xtc_mask_enter()) holds a deadline off, so that clean-up code can wait, and exit hooks
 * are masked. A deadline that is pushed inside a mask does apply there, and so can bound the
 * clean-up.
 *
 * A group's child inherits the deadline of whoever spawns it (<xtc_group.h>), and a server handles
 * an xtc_svr_call() under its caller's. Other spawns and messages carry no deadline.
 */
#ifndef XTC_DEADLINE_H
#define XTC_DEADLINE_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Sets the caller's deadline to `timeout_ns` from now, unless it has an earlier one. Pushes nest,
 * and each that succeeds needs its pop. XTC_E_INVAL outside a fiber.
 */
XTC_API int xtc_deadline_push(int64_t timeout_ns);

/* Undoes the latest push. XTC_E_INVAL if there is none; an inherited deadline cannot be popped. */
XTC_API int xtc_deadline_pop(void);

/* The time until the caller's deadline: 0 once it has passed, and XTC_FOREVER if there is none. */
XTC_API int64_t xtc_deadline_left(void);

#ifdef __cplusplus
}
#endif

#endif
