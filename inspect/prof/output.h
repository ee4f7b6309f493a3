/*
 * Writes a profile's file. It unwinds captures into samples, and adds the records that tell a
 * reader such as perf about the program's code and the names of its tasks.
 */
#ifndef XTC_INSPECT_PROF_OUTPUT_H
#define XTC_INSPECT_PROF_OUTPUT_H

#include <xtc_prof.h>

#include "inspect/prof/capture.h"

/* Only one thread at a time may use an output. */
struct xtc__output;

/*
 * Starts a profile in `fd`, which the caller must close later. `opts` must have its defaults filled
 * in. A failure sets the last error of `call`.
 */
int xtc__output_open(const char *call, const xtc_prof_opts_t *opts, int fd,
                     struct xtc__output **out);

/* Captures are added in *rounds*. Within a round they may come in any order of time. */
void xtc__output_begin_round(struct xtc__output *output);
void xtc__output_add(struct xtc__output *output, const struct xtc__capture *capture);
void xtc__output_add_lost(struct xtc__output *output, uint64_t n_samples);
void xtc__output_end_round(struct xtc__output *output);

/* Does xtc__unwind_find_fp() (unwind.h), within a round. */
void xtc__output_find_fp(struct xtc__output *output, struct xtc__capture *capture);

/* Both of these free the output. Closing finishes the file, and returns 0 or an errno. */
int xtc__output_close(struct xtc__output *output);
void xtc__output_discard(struct xtc__output *output);

#endif
