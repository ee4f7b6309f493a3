/*
 * A test program that writes every kind of record, for real readers such as perf to check. Usage:
 * PROGRAM FILE KERNEL_ADDRESS
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc_perfdata.h>

enum { PID = 100, TID = 4194305, N_SAMPLES = 50, LONG_CHAIN = 9000 };

static void add_module(xtc_perfdata_t *writer, const char *name, uint8_t id_size) {
    xtc_perfdata_mmap2_t map = {
        PID, PID, (uint64_t)id_size << 20, 4096, 0, id_size != 16, id_size, {0}, 5, 2, name};
    xtc_perfdata_build_id_t id = {PID, {0}, id_size, name};

    memset(map.build_id, id_size, id_size);
    memset(id.build_id, id_size, id_size);
    xtc_perfdata_add_mmap2(writer, &map);
    xtc_perfdata_add_build_id(writer, &id);
}

int main(int argc, char **argv) {
    static uint64_t user[LONG_CHAIN] = {8 << 20, 16 << 20, 20 << 20};
    xtc_perfdata_event_t event = {1, 0, 99, true};
    xtc_perfdata_meta_t meta = {"some-host", "6.1.0-some", 3};
    uint64_t kernel = argc == 3 ? strtoull(argv[2], NULL, 16) : 0;
    xtc_perfdata_t *writer;

    if (argc != 3 || xtc_perfdata_open(argv[1], &event, &meta, &writer) != XTC_OK) {
        perror("open");
        return 1;
    }
    if (kernel != 0) {
        (void)xtc_perfdata_add_kernel_mmap(writer);
    }
    xtc_perfdata_add_comm(writer, &(xtc_perfdata_comm_t){PID, PID, "program"});
    xtc_perfdata_add_comm(writer, &(xtc_perfdata_comm_t){PID, TID, "a-name-longer-than-sixteen"});
    add_module(writer, "/none/eight.so", 8);
    add_module(writer, "/none/sixteen.so", 16);
    add_module(writer, "/none/twenty.so", 20);
    for (int i = 3; i < LONG_CHAIN; i++) {
        user[i] = user[2];
    }
    for (uint64_t i = 0; i < N_SAMPLES; i++) {
        xtc_perfdata_add_sample(
            writer,
            &(xtc_perfdata_sample_t){kernel != 0 ? kernel : user[0], PID, TID, 1000000 * (i + 1), 2,
                                     1000, user, i == 0 ? LONG_CHAIN : 3, &kernel, kernel != 0});
        xtc_perfdata_add_finished_round(writer);
    }
    return xtc_perfdata_close(writer) != XTC_OK;
}
