#include "xtc/base/text.h"

#include <string.h>
#include <unistd.h>

/*
 * Returns false for control characters, and for the Unicode separators and direction overrides that
 * would break or reorder a line.
 */
static bool text_is_printable(uint32_t code) {
    return code >= 0x20 && !(code >= 0x7f && code <= 0x9f) && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2066 && code <= 0x2069);
}

/* Decodes the UTF-8 character at `at`. Returns its length, or 0 if it is invalid. */
static size_t text_decode(const unsigned char *at, uint32_t *code) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    size_t bytes = 0;

    if (at[0] < 0x80) {
        *code = at[0];
        return 1;
    }
    while (((unsigned)at[0] << bytes & 0x80) != 0) {
        bytes++;
    }
    if (bytes < 2 || bytes > 4) {
        return 0;
    }
    *code = at[0] & (0x7fU >> bytes);
    for (size_t i = 1; i < bytes; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    return *code >= lowest[bytes] && *code <= 0x10ffff && !(*code >= 0xd800 && *code <= 0xdfff)
               ? bytes
               : 0;
}

/* Writes the escape for the byte at `at`. Returns its length, and how many bytes it stands for. */
static size_t text_escape_one(char out[6], const unsigned char *at, bool as_json, size_t *bytes) {
    static const char hex[] = "0123456789abcdef";
    uint32_t code = 0;

    *bytes = 1;
    out[0] = '\\';
    if (!as_json) {
        memcpy(out + 1, (const char[]){'x', hex[*at >> 4], hex[*at & 15]}, 3);
        return 4;
    }
    if (*at == '"' || *at == '\\') {
        out[1] = (char)*at;
        return 2;
    }
    if ((*bytes = text_decode(at, &code)) == 0) {
        *bytes = 1;
        code = 0xfffd; /* the replacement character */
    }
    out[1] = 'u';
    for (int i = 0; i < 4; i++) { /* whatever is valid and not printable has 16 bits */
        out[2 + i] = hex[code >> (12 - 4 * i) & 15];
    }
    return 6;
}

static inline bool text_is_plain(unsigned char byte) {
    return byte >= ' ' && byte < 0x7f && byte != '"' && byte != '\\';
}

/* Copies plain bytes 16 at a time, and returns how many. As signed bytes, non-ASCII is negative. */
static size_t text_copy_plain_chunks(char *out, const unsigned char *at, size_t max) {
    typedef signed char chunk __attribute__((vector_size(16)));
    size_t done = 0;

    for (; max - done >= sizeof(chunk); done += sizeof(chunk)) {
        chunk bytes, is_odd;
        uint64_t halves[2];

        memcpy(&bytes, at + done, sizeof bytes);
        is_odd = (chunk)((bytes < ' ') | (bytes == 0x7f) | (bytes == '"') | (bytes == '\\'));
        memcpy(halves, &is_odd, sizeof halves);
        if ((halves[0] | halves[1]) != 0) {
            break;
        }
        memcpy(out + done, &bytes, sizeof bytes);
    }
    return done;
}

size_t xtc__text_escape_some(char *out, size_t cap, const char **text, bool as_json) {
    size_t used =
        text_copy_plain_chunks(out, (const unsigned char *)*text, strnlen(*text, cap - 1));
    const unsigned char *at = (const unsigned char *)*text + used;

    for (;;) {
        uint32_t code = 0;
        char escaped[6];
        size_t bytes, width;
        bool is_kept;

        while (text_is_plain(*at) && used + 1 < cap) {
            out[used++] = (char)*at++;
        }
        if (*at == '\0') {
            break;
        }
        bytes = text_decode(at, &code);
        is_kept =
            bytes != 0 && text_is_printable(code) && !(as_json && (*at == '"' || *at == '\\'));
        width = is_kept ? bytes : text_escape_one(escaped, at, as_json, &bytes);
        if (used + width >= cap) {
            break;
        }
        memcpy(out + used, is_kept ? (const char *)at : escaped, width);
        used += width;
        at += bytes;
    }
    out[used] = '\0';
    *text = (const char *)at;
    return used;
}

size_t xtc__text_escape(char *out, size_t cap, const char *text) {
    return xtc__text_escape_some(out, cap, &text, false);
}

void xtc__text_add(char *line, size_t cap, const char *text) {
    size_t used = strlen(line);

    (void)xtc__text_escape(line + used, cap - used, text);
}

void xtc__text_add_number(char *line, size_t cap, uint64_t number) {
    char digits[21] = "";
    char *at = digits + sizeof digits - 1;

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
