#include "xtc/base/text.h"

#include <string.h>
#include <unistd.h>

/*
 * Returns false for control characters, for surrogates and other invalid code points, and for the
 * Unicode separators and direction overrides that would break or reorder a line.
 */
static bool text_is_printable(uint32_t code) {
    return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2066 && code <= 0x2069) && !(code >= 0xd800 && code <= 0xdfff) &&
           code <= 0x10ffff;
}

/* Returns the length of the UTF-8 character at `at`, or 0 if it is invalid or not printable. */
static size_t text_character_bytes(const unsigned char *at) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t bytes = 0;
    uint32_t code;

    if (at[0] < 0x80) {
        return text_is_printable(at[0]) ? 1 : 0;
    }
    while (((unsigned)at[0] << bytes & 0x80) != 0) {
        bytes++;
    }
    if (bytes < 2 || bytes > 4) {
        return 0;
    }
    code = at[0] & (0x7fU >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (at[i] & 0x3fU);
    }
    return code >= lowest[bytes] && text_is_printable(code) ? bytes : 0;
}

size_t xtc__text_escape(char *out, size_t cap, const char *text) {
    static const char hex[] = "0123456789abcdef";
    const unsigned char *at = (const unsigned char *)text;
    size_t used = 0;

    while (*at != '\0') {
        const char escaped[4] = {'\\', 'x', hex[*at >> 4], hex[*at & 15]};
        size_t bytes = text_character_bytes(at);
        size_t width = bytes != 0 ? bytes : sizeof escaped;

        if (used + width >= cap) {
            break;
        }
        memcpy(out + used, bytes != 0 ? (const char *)at : escaped, width);
        used += width;
        at += bytes != 0 ? bytes : 1;
    }
    out[used] = '\0';
    return used;
}

void xtc__text_add(char *line, size_t cap, const char *text) {
    size_t used = strlen(line);

    (void)xtc__text_escape(line + used, cap - used, text);
}

void xtc__text_add_number(char *line, size_t cap, uint64_t number) {
    char digits[21];
    char *at = digits + sizeof digits - 1;

    *at = '\0';
    do {
        *--at = (char)('0' + number % 10);
        number /= 10;
    } while (number != 0);
    xtc__text_add(line, cap, at);
}

bool xtc__text_expand_pid(char *out, size_t cap, const char *pattern) {
    char pid[21] = "";

    xtc__text_add_number(pid, sizeof pid, (uint64_t)getpid());
    for (size_t used = 0;;) {
        bool is_pid = strncmp(pattern, "%p", 2) == 0;
        size_t bytes = is_pid ? strlen(pid) : 1;

        if (used + bytes > cap) {
            return false;
        }
        memcpy(out + used, is_pid ? pid : pattern, bytes);
        if (*pattern == '\0') {
            return true;
        }
        used += bytes;
        pattern += is_pid ? 2 : 1;
    }
}
