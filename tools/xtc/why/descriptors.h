/* Says what a program's descriptors are, from /proc. */
#ifndef XTC_TOOLS_XTC_WHY_DESCRIPTORS_H
#define XTC_TOOLS_XTC_WHY_DESCRIPTORS_H

#include "tools/xtc/views/words.h"

/* Returns a sentence about the most common sort, after a space; or nothing if they cannot be read.
 */
struct words descriptors_describe(int pid);

#endif
