/* The two examples of xtc_inspect(3), as functions. */
#ifndef XTC_INSPECT_MANUAL_EXAMPLES_H
#define XTC_INSPECT_MANUAL_EXAMPLES_H

#include <xtc.h>

#ifdef __cplusplus
extern "C" {
#endif

void example_show_processes(void);
void example_check_mailbox(xtc_pid_t pid);

#ifdef __cplusplus
}
#endif

#endif
