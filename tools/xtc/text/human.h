/*
 * Formats numbers for people to read. Each text is returned in a struct, so that `human_ns(x).text`
 * can be used as an argument.
 */
#ifndef XTC_TOOLS_XTC_TEXT_HUMAN_H
#define XTC_TOOLS_XTC_TEXT_HUMAN_H

#include <stdint.h>

struct human {
    char text[32];
};

/* "0", "850ns", "12us", "3.4ms", "59s", "2m05s", "3h07m", "12d04h". */
struct human human_ns(int64_t ns);

/* "9999", "12.3k", "456k", "7.80M". */
struct human human_count(uint64_t count);

/* "512 B", "1.5 KiB", "230 MiB". */
struct human human_bytes(uint64_t bytes);

/* Returns the plural ending for `count` of something: "" or "s". */
const char *human_plural(uint64_t count);

#endif
