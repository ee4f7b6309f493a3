/* office.c: the service. It has two faults, which this page finds. */
#include "office.h"

#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

/* It stands for a library that sends mail, and blocks meanwhile. */
static int notify_manager(void *unused) {
    (void)unused;
    return usleep(30000);
}

/* Writes the seat's number to `line`, and makes the sale durable. */
static int sell(struct office *office, char line[16]) {
    int seat = office->n_sold + 1;

    snprintf(line, 16, "%9d\n", seat);
    if (xtc_aio_pwrite(office->journal, line, 10, (int64_t)(seat - 1) * 10) != 10 ||
        xtc_aio_fdatasync(office->journal) != 0) {
        return XTC_E_IO;
    }
    office->n_sold = seat;
    if (seat % 1000 == 0) {
        notify_manager(NULL);
    }
    return XTC_OK;
}

static void serve(xtc_stream_t client, void *office) {
    char line[64];
    size_t n;
    int rc = XTC_OK;

    while (rc == XTC_OK &&
           xtc_stream_read_until(client, "\n", line, sizeof line, &n, 60 * XTC_SEC) == XTC_OK) {
        xtc_span_begin("sale", 0);
        rc = sell(office, line);
        xtc_span_end();
        rc = rc != XTC_OK ? rc : xtc_stream_write(client, line, 10, 10 * XTC_SEC);
    }
}

int office_open(struct office *office, int port) {
    xtc_serve_opts_t opts = {.name = "office", .port = port};
    int rc = xtc_aio_open("journal", O_WRONLY | O_CREAT | O_TRUNC, 0600, &office->journal);

    return rc != XTC_OK ? rc : xtc_serve(&opts, serve, office, &office->server);
}
