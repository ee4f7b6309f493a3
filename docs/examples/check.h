/* check.h: ends the program if a call fails. */
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

static inline void check(int result) {
    if (result < 0) {
        fprintf(stderr, "%s\n", xtc_last_error());
        exit(1);
    }
}
