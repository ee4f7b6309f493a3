#include "xtc/sim/buggify.h"

#include <stdlib.h>
#include <string.h>

#include "probes/probes.h"
#include "xtc/sched/loop.h"
#include "xtc/sim/trace.h"

enum { SITES_FIRST_CAP = 16, SITE_ACTS_ODDS = 32 };

/* The sites that have been reached, in a hash table with open addressing. */
struct xtc__sim_sites {
    size_t count, cap;
    struct sim_site {
        uint64_t key; /* a digest of the name; 0 in a free entry */
        bool is_on;
    } entries[];
};

/* Returns the entry for `key`, or else the free entry where it belongs. */
static struct sim_site *site_entry(struct xtc__sim_sites *sites, uint64_t key) {
    for (size_t at = key >> 1;; at++) {
        struct sim_site *entry = &sites->entries[at & (sites->cap - 1)];

        if (entry->key == key || entry->key == 0) {
            return entry;
        }
    }
}

static void sites_grow(struct xtc__sim *sim) {
    struct xtc__sim_sites *old = sim->sites;
    size_t cap = old != NULL ? 2 * old->cap : SITES_FIRST_CAP;

    sim->sites = xtc__sim_alloc(sizeof *old + cap * sizeof old->entries[0]);
    sim->sites->cap = cap;
    for (size_t i = 0; old != NULL && i < old->cap; i++) {
        if (old->entries[i].key != 0) {
            *site_entry(sim->sites, old->entries[i].key) = old->entries[i];
            sim->sites->count++;
        }
    }
    free(old);
}

XTC_PROBE_SITE static void site_announce(struct xtc__sim *sim, const char *site, int fired) {
    XTC_PROBE(SIM_BUGGIFY, site, fired);
    xtc__sim_trace_of(sim, xtc__current(), site, "reaches a buggify site, with %" PRIu64 " for ",
                      (const uint64_t[]){(uint64_t)fired, 0, 0});
}

static bool site_is_on(struct xtc__sim *sim, const char *site) {
    const struct xtc__sim_forced *forced = xtc__sim_forced_find(&sim->settings, site);
    struct sim_site *entry;
    uint64_t key;

    if (forced == NULL && sim->settings.buggify_per_mille == 0) {
        return false;
    }
    if (sim->sites == NULL || 2 * sim->sites->count >= sim->sites->cap) {
        sites_grow(sim);
    }
    key = xtc__sim_mix(xtc__sim_digest(0, site, strlen(site))) | 1;
    entry = site_entry(sim->sites, key);
    if (entry->key == 0) {
        uint64_t seeds = xtc__sim_mix(sim->seed) + (sim->latest_seed - sim->seed);

        /*
         * The decision is a hash and not a random draw, so that it does not depend on which sites
         * were reached earlier.
         */
        entry->is_on = xtc__sim_mix(key + seeds) % 1000 < sim->settings.buggify_per_mille;
        entry->key = key;
        sim->sites->count++;
        site_announce(sim, site, forced != NULL ? forced->is_on : entry->is_on);
    }
    return forced != NULL ? forced->is_on : entry->is_on;
}

int xtc_sim_buggify(const char *site) {
    struct xtc__sim *sim = xtc__sim_here();

    return sim != NULL && site != NULL && site_is_on(sim, site);
}

bool xtc__sim_site_acts(const char *site) {
    struct xtc__sim *sim = xtc__sim_here();

    if (!site_is_on(sim, site) || xtc__sim_draw(sim, XTC__SIM_BUGS, SITE_ACTS_ODDS) != 0) {
        return false;
    }
    xtc__sim_trace_of(sim, xtc__current(), site, "is struck by ", (const uint64_t[]){0, 0, 0});
    return true;
}

void xtc__sim_sites_free(struct xtc__sim *sim) {
    free(sim->sites);
}
