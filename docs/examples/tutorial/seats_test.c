/* seats_test.c: two customers never get the same seat. */
#include <stdlib.h>

#include "office.h"

static int buy(void *seat) {
    xtc_stream_t stream;
    char line[11] = "";

    if (xtc_proc_sleep((int64_t)xtc_sim_rand(50 * XTC_MS)) ||
        xtc_stream_connect("127.0.0.1", 7000, NULL, XTC_SEC, &stream) ||
        xtc_stream_write(stream, "buy\n", 4, XTC_SEC) ||
        xtc_stream_read_exact(stream, line, 10, XTC_SEC)) {
        return xtc_last_code();
    }
    *(int *)seat = atoi(line);
    xtc_sim_note("seat", *(int *)seat);
    return XTC_OK;
}

static int buy_two(void *unused) {
    struct office office = {0};
    xtc_group_t *customers;
    int seats[2] = {0}, rc;

    (void)unused;
    if (office_open(&office, 7000) || xtc_group_create(NULL, &customers)) {
        return xtc_last_code();
    }
    xtc_group_spawn(customers, buy, &seats[0]);
    xtc_group_spawn(customers, buy, &seats[1]);
    rc = xtc_group_join(customers);
    xtc_server_stop(office.server, XTC_SEC);
    return rc != XTC_OK || seats[0] == seats[1];
}

static int trial(uint64_t seed, void *unused) {
    xtc_exec_t *simulation;
    int rc = xtc_sim_exec_init(&simulation, 2, seed);

    rc = rc != XTC_OK ? rc : xtc_main(buy_two, unused, NULL);
    xtc_exec_fini(simulation);
    return rc;
}

int main(void) {
    return xtc_sim_sweep(1, 10000, trial, NULL, NULL) != XTC_OK;
}
