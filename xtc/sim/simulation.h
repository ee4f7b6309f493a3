/*
 * The state of one simulation, and what all parts of the simulator share. Only one real thread at a
 * time is inside a simulation, so nothing here needs a lock.
 *
 * A run must follow from its seed alone. So no choice and no traced value may depend on an address,
 * a pid or a descriptor's number. Nor may one expression draw two random numbers, because compilers
 * are free to evaluate them in either order.
 */
#ifndef XTC_SIM_SIMULATION_H
#define XTC_SIM_SIMULATION_H

#include <inttypes.h>
#include <xtc_sim.h>

#include "platforms/list.h"
#include "xtc/base/seam.h"
#include "xtc/mem/slot_range.h"
#include "xtc/sim/events.h"

/* What the clocks read when a simulation starts. The real-time clock starts at 2020-01-01. */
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

/* Copies the settings that a new simulation starts with. */
void xtc__sim_settings_default(struct xtc__sim_settings *out);

/* Returns what xtc_sim_buggify_force() set for `site`, or NULL if the site is left to the seed. */
struct xtc__sim_forced *xtc__sim_forced_find(struct xtc__sim_settings *settings, const char *site);

/* Each purpose has its own generator, so that an extra draw for one does not change the others. */
enum xtc__sim_stream {
    XTC__SIM_SCHEDULE,
    XTC__SIM_IO,
    XTC__SIM_BUGS,
    XTC__SIM_USER,
    XTC__SIM_STREAMS,
};

/* At a switch point, a thread stalls one time in `stall`, or else yields one time in `yield`. */
struct xtc__sim_odds {
    uint32_t stall, yield;
};

struct xtc__sim {
    struct xtc__seam seam; /* must be first (xtc__sim_of()); it has the virtual clock */
    /* Unique among open simulations. It selects their ranges of slots and descriptors. */
    int number;
    int n_entries;        /* atomic: how many times its real thread has entered and not left */
    uint64_t seed;        /* the first seed, which messages name */
    uint64_t latest_seed; /* a later run may be given another seed */
    uint64_t key;         /* a mix of all the seeds so far */
    uint64_t streams[XTC__SIM_STREAMS];
    struct xtc__sim_odds between_turns, within_turns; /* drawn anew for each seed */
    uint64_t hash;                                    /* the state hash, of every event so far */
    struct xtc__sim_events events;
    struct xtc__slot_range slots;

    /* The executors in it, and the run that is under way. */
    struct xtc_exec **execs;
    int n_execs;
    int n_running;
    long steps_left; /* below 0 for no limit */
    int verdict;     /* why the simulator has stopped the run, or XTC_OK */
    int n_trips;     /* atomic: how often the determinism check has tripped */
    /* Whether a thread may be switched out while it holds a spinlock, as with XTC_EXPLORING. */
    bool switches_in_locks;
    bool prints_events;
    bool is_checked; /* it was opened inside xtc_sim_check_twice() */
    int64_t last_turn_ns;
    long n_spins; /* switch points in the running turn since the steps ran out */
    uint64_t n_serials;
    uint64_t n_fiber_turns;
    /* The tokens of the fibers that ran last, from which a spurious resume chooses one. */
    uint64_t recent_fibers[XTC__SIM_RECENT_FIBERS];

    /*
     * Each part is private to the files that implement it. All but `threads` are NULL until used.
     */
    struct xtc__sim_threads *threads;
    struct xtc__sim_tasks *tasks;
    struct xtc__sim_sites *sites;
    struct xtc__sim_fds *fds;
    struct xtc__sim_net *net;
    struct xtc__sim_disk *disk;

    struct xtc__sim_settings settings;
};

/* Returns the simulation that `seam` belongs to, or NULL if `seam` is NULL or the real one. */
static inline struct xtc__sim *xtc__sim_of(const struct xtc__seam *seam) {
    return seam != NULL && seam->sim != NULL ? (struct xtc__sim *)(uintptr_t)seam : NULL;
}

/* The caller's simulation, or NULL. */
static inline struct xtc__sim *xtc__sim_here(void) {
    return xtc__sim_of(XTC_THREAD(seam));
}

/*
 * The caller's simulation, unchecked. It is for the seam's calls, which are only made from inside.
 */
static inline struct xtc__sim *xtc__sim_inside(void) {
    return (struct xtc__sim *)(uintptr_t)XTC_THREAD(seam);
}

/*
 * The caller's simulation, for a public call that needs one. If there is none, it sets the last
 * error of `call` to XTC_E_INVAL and returns NULL.
 */
struct xtc__sim *xtc__sim_required(const char *call);

static inline int64_t xtc__sim_now(const struct xtc__sim *sim) {
    return sim->seam.virtual_ns;
}

/* Moves the clock on, without firing events. The clock never reaches XTC_NEVER. */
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

/* Draws a random number below `bound`, or any 64-bit number if `bound` is 0. */
uint64_t xtc__sim_draw(struct xtc__sim *sim, enum xtc__sim_stream stream, uint64_t bound);

/*
 * Draws a latency, and returns the time at which a packet or file operation that starts now ends.
 */
int64_t xtc__sim_after_latency(struct xtc__sim *sim);

/* Draws whether an operation meets a fault. Returns one XTC_SIM_FAULT_ bit of `possible`, or 0. */
unsigned xtc__sim_fault(struct xtc__sim *sim, unsigned possible);

/* ---- The trace ---- */

/*
 * Adds an event to the state hash and the trace. `format` must be a string literal of at least 8
 * bytes, and may print up to three 64-bit numbers.
 */
void xtc__sim_trace(struct xtc__sim *sim, const char *format, uint64_t a, uint64_t b, uint64_t c);

/*
 * Hashes bytes, so that they can be traced. Start with a `digest` of 0. Hashing the bytes in pieces
 * gives the same result as hashing them all at once.
 */
uint64_t xtc__sim_digest(uint64_t digest, const void *bytes, size_t count);

/*
 * Trips the determinism check: the simulation has reached `what`, which its seed does not decide.
 * It returns only if strict mode is off.
 */
void xtc__sim_trip(struct xtc__sim *sim, const char *what);

/* Atomic: how often the determinism check has tripped in the latest simulation. */
extern XTC_HIDDEN int xtc__sim_latest_trips;

/* ---- Memory ---- */

/*
 * calloc() and realloc() for the simulator's own records; release them with free(). They never
 * return NULL. A failure would not follow from the seed, so it ends the program.
 */
void *xtc__sim_alloc(size_t bytes);
void *xtc__sim_resize(void *memory, size_t bytes);

/*
 * Returns where the caller's simulated host is stored. Only the network interprets the value, which
 * is NULL at first. Tasks, timers and pool jobs inherit it from whoever starts them.
 */
void **xtc__sim_own_host(struct xtc__sim *sim);

#endif
