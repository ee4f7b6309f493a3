/*
 * Start-up blocks and computes on a loop for most of a second, before there is anyone to serve.
 *
 * after: 3
 */
#include <unistd.h>

#include "tools/exam/service.h"

static void load_settings(void) {
    usleep(600 * 1000);
}

static void build_tables(void) {
    burn(120 * XTC_MS);
}

static void start(void) {
    load_settings();
    build_tables();
    service_start();
}

int main(void) {
    return run_bare(start);
}
