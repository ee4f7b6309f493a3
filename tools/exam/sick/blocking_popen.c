/*
 * A process runs a command with popen(), and reads its output on the loop.
 *
 * kind: blocking
 * culprit: inventory
 * after: 3
 */
#include <stdio.h>

#include "tools/exam/service.h"

static void inventory(void *arg) {
    (void)arg;
    for (;;) {
        FILE *output = popen("sleep 0.1; echo 42", "r");
        char line[16];

        REQUIRE(output != NULL);
        REQUIRE(fgets(line, sizeof line, output) != NULL);
        REQUIRE(pclose(output) == 0);
        nap(500 * XTC_MS);
    }
}

static void start(void) {
    spawn(0, "inventory", inventory, NULL);
}

int main(void) {
    return run_in_service(start);
}
