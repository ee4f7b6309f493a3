#include "tools/xtc/text/escape.h"

#include <langinfo.h>
#include <limits.h>
#include <string.h>
#include <wchar.h>

size_t text_decode(const char *text, uint32_t *code) {
    static const uint32_t lowest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *at = (const unsigned char *)text;
    size_t bytes = 0;

    *code = at[0];
    if (at[0] < 0x80) {
        return 1;
    }
    while (((unsigned)at[0] << bytes & 0x80) != 0) {
        bytes++;
    }
    if (bytes < 2 || bytes > 4) {
        return 0;
    }
    *code &= 0x7fU >> bytes;
    for (size_t i = 1; i < bytes; i++) {
        if ((at[i] & 0xc0) != 0x80) {
            return 0;
        }
        *code = *code << 6 | (at[i] & 0x3fU);
    }
    if (*code < lowest[bytes] || *code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff)) {
        return 0;
    }
    return bytes;
}

/* Whether this is a control character, or one that breaks a line, reorders it or is invisible. */
static bool is_unsafe(uint32_t code) {
    static const uint32_t ranges[][2] = {
        {0, 0x1f},        {0x7f, 0x9f},     {0x61c, 0x61c},   {0x200b, 0x200b},   {0x200e, 0x200f},
        {0x2028, 0x202e}, {0x2060, 0x206f}, {0xfeff, 0xfeff}, {0xe0000, 0xe007f},
    };

    for (size_t i = 0; i < sizeof ranges / sizeof ranges[0] && code >= ranges[i][0]; i++) {
        if (code <= ranges[i][1]) {
            return true;
        }
    }
    return false;
}

static bool can_show(uint32_t code) {
    if (is_unsafe(code)) {
        return false;
    }
    return code < 0x80 ||
           (strcmp(nl_langinfo(CODESET), "UTF-8") == 0 && wcwidth((wchar_t)code) >= 0);
}

char *text_escape(char *out, size_t cap, const char *text) {
    static const char hex[] = "0123456789abcdef";
    size_t used = 0;

    while (*text != '\0') {
        const unsigned char byte = (unsigned char)*text;
        const char escaped[4] = {'\\', 'x', hex[byte >> 4], hex[byte & 15]};
        uint32_t code;
        size_t bytes = text_decode(text, &code);
        bool is_shown = bytes != 0 && can_show(code);
        size_t size = is_shown ? bytes : sizeof escaped;

        if (used + size >= cap) {
            break;
        }
        memcpy(out + used, is_shown ? text : escaped, size);
        used += size;
        text += is_shown ? bytes : 1;
    }
    out[used] = '\0';
    return out;
}

size_t text_fit(const char *escaped, int columns, int *width) {
    size_t used = 0;

    *width = 0;
    while (escaped[used] != '\0') {
        uint32_t code;
        size_t bytes = text_decode(escaped + used, &code);
        int own = code < 0x80 ? 1 : wcwidth((wchar_t)code);

        /* A buffer that was too short may have ended inside a character. */
        if (bytes == 0 || own < 0 || own > columns - *width) {
            break;
        }
        *width += own;
        used += bytes;
    }
    return used;
}

int text_width(const char *escaped) {
    int width;

    (void)text_fit(escaped, INT_MAX, &width);
    return width;
}
