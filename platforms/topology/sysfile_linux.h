/*
 * Reading the text files of /proc and /sys a field at a time. Their lines can be of any length, so
 * a whole line is never stored. A file that cannot be opened or read behaves as if it had ended.
 */
#ifndef XTC_PLATFORMS_TOPOLOGY_SYSFILE_LINUX_H
#define XTC_PLATFORMS_TOPOLOGY_SYSFILE_LINUX_H

#include "platforms/compiler.h"

enum { XTC__SYSFILE_END = -1 };

struct xtc__sysfile {
    int fd;
    size_t at, filled;
    char buffer[512];
};

/* Opens the file whose path `format` gives. Close it afterwards, whether or not it exists. */
XTC_PRINTF(2, 3) void xtc__sysfile_open(struct xtc__sysfile *file, const char *format, ...);
void xtc__sysfile_close(struct xtc__sysfile *file);

/* Returns the next byte without consuming it, or XTC__SYSFILE_END at the end of the file. */
int xtc__sysfile_peek(struct xtc__sysfile *file);

/* Consumes the next byte if it is `expected`, and returns whether it was. */
bool xtc__sysfile_accept(struct xtc__sysfile *file, char expected);

/* Whether nothing is left of this line. */
bool xtc__sysfile_at_line_end(struct xtc__sysfile *file);

/* Moves to the start of the next line. Returns false if there is none. */
bool xtc__sysfile_next_line(struct xtc__sysfile *file);

/*
 * Copies a field to `out`. It ends at `separator`, which is consumed, or at the end of the line. A
 * field that does not fit in `cap` gives "", so that part of a field is never taken for the whole.
 */
void xtc__sysfile_field(struct xtc__sysfile *file, char separator, char *out, size_t cap);

/* Reads a decimal number. Returns -1 if there are no digits, or if it exceeds INT64_MAX. */
int64_t xtc__sysfile_number(struct xtc__sysfile *file);

/*
 * Reads a number that should end the line, and closes the file. Returns -1 if there is none, or if
 * more follows on the line.
 */
int64_t xtc__sysfile_sole_number(struct xtc__sysfile *file);

#endif
