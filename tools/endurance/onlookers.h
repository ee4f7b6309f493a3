/* The two threads beside the loops: one that inspects all the time, and the watchdog. */
#ifndef TOOLS_ENDURANCE_ONLOOKERS_H
#define TOOLS_ENDURANCE_ONLOOKERS_H

/* It also turns on the profiler, the recorder and the watcher. */
void onlookers_start(void);
void onlookers_stop(void);

#endif
