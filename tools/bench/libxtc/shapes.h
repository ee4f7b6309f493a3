/* Work that is shaped like an application. xtcbench/shapes.py describes each shape. */
#ifndef TOOLS_BENCH_LIBXTC_SHAPES_H
#define TOOLS_BENCH_LIBXTC_SHAPES_H

#include <stdbool.h>
#include <stdint.h>

/* Chooses the shape that `name` spells, such as "pipeline:200:mail:pinned". False if it is none. */
bool bench_shape_choose(const char *name);

/* Times `ops` items of the chosen shape. It is called as the workloads of speed.h are. */
int64_t bench_time_shape(uint64_t ops);

/* Times `ops` steps of the arithmetic that stands for work. */
int64_t bench_time_steps(uint64_t ops);

#endif
