/*
 * Buggify. A *site* is a named place in the code where a legal but rare path can be taken. The seed
 * turns each site on or off for a whole run.
 */
#ifndef XTC_SIM_BUGGIFY_H
#define XTC_SIM_BUGGIFY_H

#include "xtc/sim/simulation.h"

/*
 * The seam's `buggify` call: whether one of the library's own sites takes its rare path this time.
 * Even while such a site is on, it acts only at a few of its visits.
 */
bool xtc__sim_site_acts(const char *site);

void xtc__sim_sites_free(struct xtc__sim *sim);

#endif
