#include "xtc/base/check.h"

#include <stdio.h>
#include <stdlib.h>

void xtc__panic(const char *function, const char *what) {
    (void)fprintf(stderr, "xtc: internal error in %s: %s\n", function, what);
    abort();
}
