/* The command line. */
#ifndef KV_OPTIONS_H
#define KV_OPTIONS_H

#include "docs/examples/kv/config.h"

struct kv_options {
    struct kv_config config; /* without its seed and callbacks */
    bool repairs;            /* repair the log instead of serving */
    int n_loops;
    int max_memory_mib; /* 0 if it was not given */
};

/* Exits with status 0 after --help, and with a message and status 2 for a bad argument. */
struct kv_options kv_options_parse(int argc, char **argv);

#endif
