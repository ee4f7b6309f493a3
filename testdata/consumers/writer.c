/* A consumer of the perf.data writer alone. It writes one sample to the path that it is given. */
#include <xtc_perfdata.h>

int main(int argc, char **argv) {
    xtc_perfdata_event_t cpu_clock = {.type = 1, .sample_period = 1000};
    xtc_perfdata_meta_t meta = {.hostname = "consumer", .os_release = "any", .num_cpus = 1};
    xtc_perfdata_t *writer;

    if (argc != 2 || xtc_perfdata_open(argv[1], &cpu_clock, &meta, &writer) != XTC_OK) {
        return 1;
    }
    xtc_perfdata_add_sample(writer,
                            &(xtc_perfdata_sample_t){.ip = 1, .pid = 7, .tid = 7, .period = 1000});
    return xtc_perfdata_close(writer) != XTC_OK;
}
