/* A profile's file: it turns captures into samples, and tells the reader of their code and names.
 */
#ifndef XTC_INSPECT_PROF_OUTPUT_H
#define XTC_INSPECT_PROF_OUTPUT_H

#include <xtc_prof.h>

#include "inspect/prof/capture.h"

XTC_BEGIN_DECLS

/* For one thread at a time. */
struct xtc__output;

/* `opts` has its defaults filled in. The file stays the caller's. Fails as an error of `call`. */
int xtc__output_open(const char *call, const xtc_prof_opts_t *opts, int fd,
                     struct xtc__output **out);

/* A round holds the captures that are ready at one time, in any order. */
void xtc__output_begin_round(struct xtc__output *output);
void xtc__output_add(struct xtc__output *output, const struct xtc__capture *capture);
void xtc__output_add_lost(struct xtc__output *output, uint64_t n_samples);
void xtc__output_end_round(struct xtc__output *output);

/* Both free it. The first returns 0 or an errno. */
int xtc__output_close(struct xtc__output *output);
void xtc__output_discard(struct xtc__output *output);

XTC_END_DECLS

#endif
