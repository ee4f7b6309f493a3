/*
 * The public calls that change settings. Inside a simulation they change that simulation's.
 * Outside, they change the defaults that later simulations start with.
 */
#include <string.h>

#include "xtc/base/error.h"
#include "xtc/base/fork.h"
#include "xtc/base/spinlock.h"
#include "xtc/sim/simulation.h"

#define SETTINGS_LATENCY_MAX_NS (XTC_SEC * 3600 * 24 * 365)

static xtc__spinlock_t settings_lock; /* protects `settings_defaults` */
static struct xtc__sim_settings settings_defaults;

static void settings_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        xtc__spin_lock(&settings_lock, XTC__RANK_LEAF);
    } else {
        xtc__spin_unlock(&settings_lock, XTC__RANK_LEAF);
    }
}

/*
 * Returns the settings of `sim`, or if it is NULL, locks and returns the defaults. Call
 * settings_end() afterwards.
 */
static struct xtc__sim_settings *settings_begin(struct xtc__sim *sim) {
    /*
     * The defaults are set at run time, as an initialiser would put the whole struct in the binary.
     */
    static bool is_filled;

    if (sim != NULL) {
        return &sim->settings;
    }
    xtc__fork_register(XTC__FORK_SIM_SETTINGS, settings_fork);
    xtc__spin_lock(&settings_lock, XTC__RANK_LEAF);
    if (!is_filled) {
        is_filled = true;
        settings_defaults.is_strict = true;
        settings_defaults.faults = XTC_SIM_FAULT_ALL;
        settings_defaults.min_latency_ns = XTC_US;
        settings_defaults.max_latency_ns = 50 * XTC_US;
    }
    return &settings_defaults;
}

static void settings_end(const struct xtc__sim_settings *settings) {
    if (settings == &settings_defaults) {
        xtc__spin_unlock(&settings_lock, XTC__RANK_LEAF);
    }
}

void xtc__sim_settings_default(struct xtc__sim_settings *out) {
    const struct xtc__sim_settings *defaults = settings_begin(NULL);

    *out = *defaults;
    settings_end(defaults);
}

static int64_t settings_clamp(int64_t value, int64_t min, int64_t max) {
    return value < min ? min : value > max ? max : value;
}

void xtc_sim_strict(int enabled) {
    struct xtc__sim_settings *settings = settings_begin(xtc__sim_here());

    XTC_STORE(&settings->is_strict, enabled != 0, RELAXED);
    settings_end(settings);
}

void xtc_sim_buggify_enable(unsigned per_mille) {
    struct xtc__sim_settings *settings = settings_begin(xtc__sim_here());

    settings->buggify_per_mille = (unsigned)settings_clamp(per_mille, 0, 1000);
    settings_end(settings);
}

void xtc_sim_io_faults_enable(int64_t min_latency_ns, int64_t max_latency_ns, unsigned per_mille) {
    struct xtc__sim_settings *settings = settings_begin(xtc__sim_here());

    settings->min_latency_ns = settings_clamp(min_latency_ns, 0, SETTINGS_LATENCY_MAX_NS);
    settings->max_latency_ns =
        settings_clamp(max_latency_ns, settings->min_latency_ns, SETTINGS_LATENCY_MAX_NS);
    settings->fault_per_mille = (unsigned)settings_clamp(per_mille, 0, 1000);
    settings_end(settings);
}

void xtc_sim_io_faults_select(unsigned faults) {
    struct xtc__sim_settings *settings = settings_begin(xtc__sim_here());

    settings->faults = faults;
    settings_end(settings);
}

struct xtc__sim_forced *xtc__sim_forced_find(struct xtc__sim_settings *settings, const char *site) {
    for (int i = 0; i < settings->n_forced; i++) {
        if (strcmp(settings->forced[i].site, site) == 0) {
            return &settings->forced[i];
        }
    }
    return NULL;
}

/* Returns false if there is no room for another forced site. */
static bool settings_force(struct xtc__sim_settings *settings, const char *site, int enabled) {
    struct xtc__sim_forced *forced = xtc__sim_forced_find(settings, site);

    if (enabled < 0) {
        if (forced != NULL) {
            *forced = settings->forced[--settings->n_forced];
        }
        return true;
    }
    if (forced == NULL) {
        if (settings->n_forced == XTC__SIM_FORCED_MAX) {
            return false;
        }
        forced = &settings->forced[settings->n_forced++];
        memcpy(forced->site, site, strlen(site) + 1);
    }
    forced->is_on = enabled != 0;
    return true;
}

int xtc_sim_buggify_force(const char *site, int enabled) {
    struct xtc__sim_settings *settings;
    bool fits;

    if (site == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the site is NULL");
    }
    if (strlen(site) >= XTC__SIM_SITE_BYTES) {
        return xtc__fail_with(XTC_E_RANGE, __func__, "the name is longer than %" PRIu64 " bytes",
                              XTC__SIM_SITE_BYTES - 1, 0);
    }
    settings = settings_begin(xtc__sim_here());
    fits = settings_force(settings, site, enabled);
    settings_end(settings);
    return fits ? XTC_OK
                : xtc__fail_with(XTC_E_RANGE, __func__, "%" PRIu64 " sites are forced already",
                                 XTC__SIM_FORCED_MAX, 0);
}
