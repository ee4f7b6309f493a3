/* office.h: a box office, which answers each line with the next free seat. */
#include <stdatomic.h>
#include <xtc.h>

struct office {
    int journal; /* a file with a line for each seat that is sold */
    atomic_int n_sold;
    xtc_server_t *server;
};

int office_open(struct office *office, int port);
