/*
 * A simulation. One real thread at a time is inside it, so nothing here needs a lock.
 *
 * A run must follow from its seed alone. So no choice and no traced value may depend on an address,
 * a pid or a descriptor's number, and no expression may draw twice, as compilers order that freely.
 */
#ifndef XTC_SIM_WORLD_H
#define XTC_SIM_WORLD_H

#include <inttypes.h>
#include <xtc_sim.h>

#include "platforms/list.h"
#include "xtc/base/seam.h"
#include "xtc/mem/slot_range.h"
#include "xtc/sim/events.h"

XTC_BEGIN_DECLS

/* The clocks at the start. The real one is at 2020-01-01. */
#define XTC__SIM_START_NS XTC_SEC
#define XTC__SIM_START_REAL_SEC INT64_C(1577836800)

enum { XTC__SIM_FORCED_MAX = 64, XTC__SIM_SITE_BYTES = 64, XTC__SIM_RECENT_FIBERS = 8 };

struct xtc__sim_settings {
    bool is_strict;
    unsigned buggify_per_mille;
    unsigned fault_per_mille;
    unsigned faults;
    int64_t min_latency_ns, max_latency_ns;
    int n_forced;
    struct xtc__sim_forced {
        char site[XTC__SIM_SITE_BYTES];
        bool is_on;
    } forced[XTC__SIM_FORCED_MAX];
};

void xtc__sim_settings_default(struct xtc__sim_settings *out);

/* NULL if the site is left to the seed. */
struct xtc__sim_forced *xtc__sim_forced_find(struct xtc__sim_settings *settings, const char *site);

/* Separate generators, so that one more draw for one purpose leaves the others as they were. */
enum xtc__sim_stream {
    XTC__SIM_SCHEDULE,
    XTC__SIM_IO,
    XTC__SIM_BUGS,
    XTC__SIM_USER,
    XTC__SIM_STREAMS,
};

/* At a switch point, one time in so many the thread stalls, or lets another run. */
struct xtc__sim_odds {
    uint32_t stall, give_way;
};

struct xtc__sim {
    struct xtc__seam seam; /* with the clock */
    int number;            /* among those that are open; it picks ranges of slots and descriptors */
    int n_entries;         /* atomic: reasons for its real thread to be inside; 0 if none is */
    uint64_t seed;         /* the first, which messages name */
    uint64_t latest_seed;  /* a run may give another */
    uint64_t key;          /* made of all of them */
    uint64_t streams[XTC__SIM_STREAMS];
    struct xtc__sim_odds between_turns, within_turns; /* drawn with the seed */
    uint64_t hash;
    struct xtc__sim_events events;
    struct xtc__slot_range slots;

    /* The executors in it, and the run that is under way. */
    struct xtc_exec **execs;
    int n_execs;
    int n_running;
    long steps_left;        /* below 0 for no limit */
    int verdict;            /* why the simulator has stopped the run, or XTC_OK */
    int n_trips;            /* atomic: of the guard */
    bool switches_in_locks; /* as in a test build */
    bool prints_events;
    bool is_checked; /* it was opened inside xtc_sim_check_twice() */
    int64_t last_turn_ns;
    long n_spins; /* in the running turn, since the steps ran out */
    uint64_t n_serials;
    uint64_t n_fiber_turns;
    uint64_t recent_fibers[XTC__SIM_RECENT_FIBERS]; /* their tokens, for a spurious resume */

    /* Each part is its own file's. All but the first are NULL until they are first used. */
    struct xtc__sim_threads *threads;
    struct xtc__sim_tasks *tasks;
    struct xtc__sim_sites *sites;
    struct xtc__sim_fds *fds;
    struct xtc__sim_net *net;
    struct xtc__sim_disk *disk;

    struct xtc__sim_settings settings;
};

static inline struct xtc__sim *xtc__sim_of(const struct xtc__seam *seam) {
    return seam != NULL && seam->sim != NULL ? (struct xtc__sim *)(uintptr_t)seam : NULL;
}

/* The caller's simulation, or NULL. */
static inline struct xtc__sim *xtc__sim_here(void) {
    return xtc__sim_of(XTC_THREAD(seam));
}

/* The same for an entry of a simulation's tables, which is only ever called from inside. */
static inline struct xtc__sim *xtc__sim_inside(void) {
    return (struct xtc__sim *)(uintptr_t)XTC_THREAD(seam);
}

/* The same for a public call that needs one. NULL means XTC_E_INVAL, as an error of `call`. */
struct xtc__sim *xtc__sim_required(const char *call);

static inline int64_t xtc__sim_now(const struct xtc__sim *sim) {
    return sim->seam.virtual_ns;
}

static inline void xtc__sim_advance(struct xtc__sim *sim, int64_t ns) {
    int64_t now_ns = xtc__deadline(sim->seam.virtual_ns, ns);

    sim->seam.virtual_ns = now_ns != XTC_NEVER ? now_ns : XTC_NEVER - 1;
}

/* ---- Chance ---- */

/* SplitMix64's finaliser: every bit of the result depends on every bit of `value`. */
static inline uint64_t xtc__sim_mix(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

/* Below `bound`, or any number for 0. */
uint64_t xtc__sim_draw(struct xtc__sim *sim, enum xtc__sim_stream stream, uint64_t bound);

/* When a packet or a file operation that starts now is through. */
int64_t xtc__sim_after_latency(struct xtc__sim *sim);

/* The XTC_SIM_FAULT_ bit among `possible` that this operation meets, or 0. */
unsigned xtc__sim_fault(struct xtc__sim *sim, unsigned possible);

/* ---- The trace ---- */

/* An event of the run. `format` is a literal of 8 bytes or more, with up to three 64-bit numbers.
 */
void xtc__sim_trace(struct xtc__sim *sim, const char *format, uint64_t a, uint64_t b, uint64_t c);

/* A hash of bytes, to trace. Start `digest` at 0; pieces give what their whole would. */
uint64_t xtc__sim_digest(uint64_t digest, const void *bytes, size_t count);

/* Trips the guard. It returns only if strict mode is off. */
void xtc__sim_trip(struct xtc__sim *sim, const char *what);

/* Atomic: how often that has happened in the latest simulation. */
extern XTC_HIDDEN int xtc__sim_latest_trips;

/* ---- Memory ---- */

/*
 * calloc() and realloc() for the simulator's own records, which free() releases. A failure would
 * not follow from the seed, so it ends the program.
 */
void *xtc__sim_alloc(size_t bytes);
void *xtc__sim_resize(void *memory, size_t bytes);

/* Where the caller's host is kept: the network's value, NULL at first. A spawn inherits it. */
void **xtc__sim_own_host(struct xtc__sim *sim);

XTC_END_DECLS

#endif
