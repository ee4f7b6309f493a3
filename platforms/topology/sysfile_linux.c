#include "platforms/topology/sysfile_linux.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

#include "platforms/os/descriptors.h"

void xtc__sysfile_open(struct xtc__sysfile *file, const char *format, ...) {
    char path[PATH_MAX];
    va_list args;
    int length;

    va_start(args, format);
    length = vsnprintf(path, sizeof path, format, args);
    va_end(args);
    file->fd = length >= 0 && length < PATH_MAX ? xtc__os_open(path, O_RDONLY, 0) : -1;
    file->at = 0;
    file->filled = 0;
}

void xtc__sysfile_close(struct xtc__sysfile *file) {
    if (file->fd >= 0) {
        (void)close(file->fd);
        file->fd = -1;
    }
}

int xtc__sysfile_peek(struct xtc__sysfile *file) {
    while (file->at == file->filled && file->fd >= 0) {
        ssize_t bytes = read(file->fd, file->buffer, sizeof file->buffer);

        if (bytes > 0) {
            file->at = 0;
            file->filled = (size_t)bytes;
        } else if (bytes == 0 || errno != EINTR) {
            xtc__sysfile_close(file);
        }
    }
    return file->at < file->filled ? (unsigned char)file->buffer[file->at] : XTC__SYSFILE_END;
}

bool xtc__sysfile_accept(struct xtc__sysfile *file, char expected) {
    bool found = xtc__sysfile_peek(file) == (unsigned char)expected;

    file->at += found ? 1 : 0;
    return found;
}

bool xtc__sysfile_at_line_end(struct xtc__sysfile *file) {
    int next = xtc__sysfile_peek(file);

    return next == '\n' || next == XTC__SYSFILE_END;
}

bool xtc__sysfile_next_line(struct xtc__sysfile *file) {
    while (!xtc__sysfile_at_line_end(file)) {
        file->at++;
    }
    return xtc__sysfile_accept(file, '\n') && xtc__sysfile_peek(file) != XTC__SYSFILE_END;
}

void xtc__sysfile_field(struct xtc__sysfile *file, char separator, char *out, size_t cap) {
    size_t length = 0;

    for (; !xtc__sysfile_at_line_end(file) && !xtc__sysfile_accept(file, separator); file->at++) {
        if (length < cap) {
            out[length++] = file->buffer[file->at];
        }
    }
    out[length < cap ? length : 0] = '\0';
}

int64_t xtc__sysfile_number(struct xtc__sysfile *file) {
    int64_t number = -1;

    for (int next; (next = xtc__sysfile_peek(file)) >= '0' && next <= '9'; file->at++) {
        int digit = next - '0';

        if (number > (INT64_MAX - digit) / 10) {
            return -1;
        }
        number = number < 0 ? digit : number * 10 + digit;
    }
    return number;
}

int64_t xtc__sysfile_sole_number(struct xtc__sysfile *file) {
    int64_t number = xtc__sysfile_number(file);
    bool alone = xtc__sysfile_at_line_end(file);

    xtc__sysfile_close(file);
    return alone ? number : -1;
}
