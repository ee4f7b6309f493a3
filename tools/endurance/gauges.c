#include "tools/endurance/gauges.h"

#include <dirent.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "platforms/cpu/sanitizer.h"
#include "tools/endurance/run.h"

/* A shorter run has not filled the pools and the allocator by its second quarter. */
#define SETTLED_RUN_NS (60 * XTC_SEC)

/* With fewer readings in a quarter, all of them could have caught an onlooker at work. */
enum { READINGS_MIN = 8 };

static int n_readings[2];

static int64_t read_account_kib(void) {
    return xtc_mem_used() / 1024;
}

#if XTC_SANITIZED
/* Most pages and mappings are then the sanitizer's, and grow with its history. It knows the heap.
 */
size_t __sanitizer_get_current_allocated_bytes(void);

static int64_t read_heap_kib(void) {
    return (int64_t)(__sanitizer_get_current_allocated_bytes() / 1024);
}
#else
static int64_t read_resident_kib(void) {
    FILE *statm = fopen("/proc/self/statm", "r");
    char line[128], *second_figure;

    EXPECT(statm != NULL && fgets(line, sizeof line, statm) != NULL);
    (void)fclose(statm);
    (void)strtoll(line, &second_figure, 10);
    return strtoll(second_figure, NULL, 10) * sysconf(_SC_PAGESIZE) / 1024;
}

static int64_t count_mappings(void) {
    FILE *maps = fopen("/proc/self/maps", "r");
    int64_t count = 0;

    EXPECT(maps != NULL);
    for (int c = getc(maps); c != EOF; c = getc(maps)) {
        count += c == '\n';
    }
    (void)fclose(maps);
    return count;
}
#endif

static int is_a_descriptor(const struct dirent *entry) {
    return entry->d_name[0] != '.';
}

static int64_t count_descriptors(void) {
    struct dirent **entries;
    int count = scandir("/proc/self/fd", &entries, is_a_descriptor, NULL);

    EXPECT(count >= 0);
    for (int i = 0; i < count; i++) {
        free(entries[i]);
    }
    free((void *)entries);
    return count;
}

static struct gauge {
    const char *name;
    int64_t (*read)(void);
    int64_t slack;
    bool settles_slowly;
    int64_t lowest[2]; /* 0 until it is read */
} gauges[] = {
    {.name = "KiB in use", .read = read_account_kib, .slack = 512},
    {.name = "descriptors", .read = count_descriptors, .slack = 8},
#if XTC_SANITIZED
    {.name = "KiB on the heap", .read = read_heap_kib, .slack = 8192, .settles_slowly = true},
#else
    {.name = "KiB resident", .read = read_resident_kib, .slack = 8192, .settles_slowly = true},
    {.name = "mappings", .read = count_mappings, .slack = 64, .settles_slowly = true},
#endif
};

#define GAUGES_END (gauges + sizeof gauges / sizeof *gauges)

void gauges_read(int64_t elapsed_ns) {
    int64_t quarter = 4 * elapsed_ns / settings.duration_ns;

    if (quarter == 0 || quarter == 2) {
        return;
    }
    n_readings[quarter > 2]++;
    for (struct gauge *gauge = gauges; gauge < GAUGES_END; gauge++) {
        int64_t *lowest = &gauge->lowest[quarter > 2];
        int64_t reading = gauge->read();

        *lowest = *lowest == 0 || reading < *lowest ? reading : *lowest;
    }
}

static bool is_judged(const struct gauge *gauge) {
    return n_readings[0] >= READINGS_MIN && n_readings[1] >= READINGS_MIN &&
           (!gauge->settles_slowly || settings.duration_ns >= SETTLED_RUN_NS);
}

void gauges_check(void) {
    for (struct gauge *gauge = gauges; gauge < GAUGES_END; gauge++) {
        if (is_judged(gauge) && gauge->lowest[1] > gauge->lowest[0] + gauge->slack) {
            fail("%" PRId64 " %s have grown to %" PRId64, gauge->lowest[0], gauge->name,
                 gauge->lowest[1]);
        }
    }
}

void gauges_print(void) {
    bool has_all = true;

    for (struct gauge *gauge = gauges; gauge < GAUGES_END; gauge++) {
        if (is_judged(gauge)) {
            printf("; %s %" PRId64 " to %" PRId64, gauge->name, gauge->lowest[0], gauge->lowest[1]);
        }
        has_all = has_all && is_judged(gauge);
    }
    printf("%s", has_all ? "" : "; too short a run to judge every gauge");
}
