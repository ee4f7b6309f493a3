/* A library small enough to be built once for each system's recipe. */
#ifndef XTC_PROBES_RECIPES_FIXTURE_H
#define XTC_PROBES_RECIPES_FIXTURE_H

/* Returns whether its probe is enabled. */
int fixture_send(void);
void fixture_report(const char *what);

#endif
