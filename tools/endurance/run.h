/* One run: an executor on one backend, kept busy by waves of actors until its time is up. */
#ifndef TOOLS_ENDURANCE_RUN_H
#define TOOLS_ENDURANCE_RUN_H

#include <stdatomic.h>
#include <stdbool.h>
#include <xtc.h>

/* A fault that the program commits on purpose, to show that its checks see one. */
typedef enum plant { PLANT_NONE, PLANT_HANG, PLANT_LOSS, PLANT_LEAK } plant_t;

typedef struct settings {
    int64_t duration_ns;
    int64_t patience_ns; /* the longest that a wave may take */
    int n_loops;
    const char *backend;
    uint64_t seed;
    plant_t plant;
    const char *folder; /* for its files */
} settings_t;

/* These two are fixed before any thread starts. */
extern settings_t settings;
extern xtc_exec_t *executor;

extern atomic_ullong n_waves;

/* Does the run that `settings` describes, and prints a line about it. */
void run_to_the_end(void);

enum { RUN_PATH_BYTES = 4096 };

/* The path of a file in the run's folder. */
void run_path(char path[RUN_PATH_BYTES], const char *name);

/* Says what is wrong, lists every task, saves the flight recorder and ends the program. */
_Noreturn void fail(const char *format, ...) __attribute__((format(printf, 1, 2)));

#define EXPECT(condition) ((condition) ? (void)0 : fail("%s: not so: %s", __func__, #condition))

static inline void check(int rc) {
    if (rc != XTC_OK) {
        fail("%s: %s", xtc_strerror(rc), xtc_last_error());
    }
}

/* False for the one error that is no fault here. */
static inline bool succeeds_unless(int allowed, int rc) {
    if (rc != allowed) {
        check(rc);
    }
    return rc != allowed;
}

/* A number below `bound`, by SplitMix64. */
static inline uint32_t draw(uint64_t *state, uint32_t bound) {
    uint64_t word = *state += UINT64_C(0x9e3779b97f4a7c15);

    word = (word ^ word >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    word = (word ^ word >> 27) * UINT64_C(0x94d049bb133111eb);
    return (uint32_t)((word >> 32) * bound >> 32);
}

#endif
