#ifndef BENCH_IO_CHECK_LIBXTC_H
#define BENCH_IO_CHECK_LIBXTC_H

#include <xtc.h>

#include "support.h"

static inline void check(int rc) {
    if (rc != XTC_OK) {
        fail(xtc_strerror(rc), xtc_last_error());
    }
}

#endif
