/*
 * Spans: one request, from its start to its answer.
 *
 * The metrics have a histogram of durations for each name, the log gives the span's id on each
 * line, and the timeline shows each span. While the admin socket is open, the slowest recent spans
 * of each name are also kept with an account of their time, which `xtc slow` prints.
 *
 * A group's child is in the span of whoever spawns it (<xtc_group.h>), and a server handles an
 * xtc_svr_call() in its caller's. Other spawns and messages carry no span.
 */
#ifndef XTC_SPAN_H
#define XTC_SPAN_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Further names are counted together, as "(other)". */
#define XTC_SPAN_NAMES_MAX 256
#define XTC_SPAN_NAME_MAX 255
#define XTC_SPAN_DEPTH_MAX 32

/*
 * Begins a span in the calling fiber. `name` says what kind of request it is, such as "checkout",
 * and is copied. `id` says which one, and 0 draws a new id. Spans nest, and each that begins needs
 * its end; the end of the fiber ends those that are left. A process cannot hibernate in a span.
 *
 * XTC_E_INVAL outside a fiber, or for a NULL or empty name. XTC_E_RANGE for a name longer than
 * XTC_SPAN_NAME_MAX bytes, or beyond XTC_SPAN_DEPTH_MAX spans. XTC_E_NOMEM.
 */
XTC_API int xtc_span_begin(const char *name, uint64_t id);

/* Ends the latest span. XTC_E_INVAL if there is none; an inherited span cannot be ended. */
XTC_API int xtc_span_end(void);

/* The id of the span that the caller is in, or 0. */
XTC_API uint64_t xtc_span_id(void);

#ifdef __cplusplus
}
#endif

#endif
