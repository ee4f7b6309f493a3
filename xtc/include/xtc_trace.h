/* Each receive with the send that caused it, from the flight recorder's rings (<xtc_tail.h>). */
#ifndef XTC_TRACE_H
#define XTC_TRACE_H

#include <xtc_proc.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_trace_record {
    xtc_pid_t from; /* XTC_PID_NONE unless a process sent it */
    xtc_pid_t to;
    size_t size;
    int64_t sent_ns; /* -1 if the send was not recorded, or has been overwritten */
    int64_t received_ns;
    int send_loop; /* a loop's `number` (<xtc_inspect.h>), or -1 */
    int recv_loop;
    uint64_t reserved[4];
} xtc_trace_record_t;

/* Returns 0 to go on. It may call anything. */
typedef int (*xtc_trace_fn)(const xtc_trace_record_t *record, void *user);

/* Records XTC_TAIL_MSG, whatever the recorder's own mask is. Returns whether it was on before. */
XTC_API int xtc_trace_enable(int enabled);

/* Calls `cb` for each receive that is held, oldest first. Returns how many times, or an error. */
XTC_API int xtc_trace_dump(xtc_trace_fn cb, void *user);

#ifdef __cplusplus
}
#endif

#endif
