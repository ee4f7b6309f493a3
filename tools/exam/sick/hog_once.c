/*
 * A process computed for 250 ms without a yield, once, well before anyone looked.
 *
 * kind: hog
 * culprit: reindexer
 * after: 4
 */
#include "tools/exam/service.h"

static void reindexer(void *arg) {
    (void)arg;
    burn(250 * XTC_MS);
    for (;;) {
        nap(XTC_SEC);
    }
}

static void start(void) {
    spawn(0, "reindexer", reindexer, NULL);
}

int main(void) {
    return run_in_service(start);
}
