/* Buggify: sites that the seed turns on or off for a whole run. */
#ifndef XTC_SIM_BUGGIFY_H
#define XTC_SIM_BUGGIFY_H

#include "xtc/sim/world.h"

XTC_BEGIN_DECLS

/* For the seam. */
bool xtc__sim_misbehaves(const char *site);

void xtc__sim_sites_free(struct xtc__sim *sim);

XTC_END_DECLS

#endif
