/*
 * Reading the text files of /proc and /sys a field at a time. Their lines have no useful bound, so
 * none is ever held whole. A file that cannot be opened or read looks as if it had ended.
 */
#ifndef XTC_PLATFORMS_TOPOLOGY_SYSFILE_LINUX_H
#define XTC_PLATFORMS_TOPOLOGY_SYSFILE_LINUX_H

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum { XTC__SYSFILE_END = -1 };

struct xtc__sysfile {
    int fd;
    size_t at, filled;
    char buffer[512];
};

/* The format gives the path. Close the file whether or not it exists. */
XTC_PRINTF(2, 3) void xtc__sysfile_open(struct xtc__sysfile *file, const char *format, ...);
void xtc__sysfile_close(struct xtc__sysfile *file);

/* The next byte, which stays unread, or XTC__SYSFILE_END. */
int xtc__sysfile_peek(struct xtc__sysfile *file);

/* Reads the next byte if it is `expected`. */
bool xtc__sysfile_accept(struct xtc__sysfile *file, char expected);

/* Whether nothing is left of this line. */
bool xtc__sysfile_at_line_end(struct xtc__sysfile *file);

/* Skips the rest of this line. False if no other follows. */
bool xtc__sysfile_next_line(struct xtc__sysfile *file);

/*
 * Reads to the end of the line or through `separator`, whichever is first. A field that does not
 * fit in `cap` comes out empty, so that part of one is never taken for the whole.
 */
void xtc__sysfile_field(struct xtc__sysfile *file, char separator, char *out, size_t cap);

/* Reads decimal digits. -1 if there are none, or if the number passes INT64_MAX. */
int64_t xtc__sysfile_number(struct xtc__sysfile *file);

/* Closes a file that should hold just a number, and returns that or -1. */
int64_t xtc__sysfile_sole_number(struct xtc__sysfile *file);

XTC_END_DECLS

#endif
