#include "xtc/app/format.h"

#include <stdio.h>
#include <string.h>

enum { FORMAT_NUMBER_BYTES = 20 }; /* of any 64-bit integer, with its sign */

_Static_assert(sizeof(long) == sizeof(long long) && sizeof(long) == sizeof(size_t),
               "l, ll and z all mean 64 bits");

/* Writes a number that ends at `end`, and returns where it starts. */
static char *format_integer(char *end, va_list *args, bool is_long, bool is_signed) {
    uint64_t value = is_long     ? va_arg(*args, unsigned long)
                     : is_signed ? (uint64_t)va_arg(*args, int)
                                 : va_arg(*args, unsigned);
    bool is_negative = is_signed && (int64_t)value < 0;

    value = is_negative ? -value : value;
    do {
        *--end = (char)('0' + value % 10);
    } while ((value /= 10) != 0);
    if (is_negative) {
        *--end = '-';
    }
    return end;
}

/*
 * Returns the text of the conversion at `*format`, which follows a '%', and advances past it.
 * Returns NULL if it is not one of the simple ones.
 */
static const char *format_convert(const char **format, va_list *args,
                                  char digits[FORMAT_NUMBER_BYTES], size_t *length) {
    const char *at = *format;
    size_t n_modifiers = at[0] == 'l' && at[1] == 'l' ? 2 : at[0] == 'l' || at[0] == 'z';
    char conversion = at[n_modifiers];
    const char *text = NULL;

    *format = at + n_modifiers + 1;
    if (conversion == 'd' || conversion == 'u') {
        text =
            format_integer(digits + FORMAT_NUMBER_BYTES, args, n_modifiers != 0, conversion == 'd');
        *length = (size_t)(digits + FORMAT_NUMBER_BYTES - text);
    } else if (at[0] == 's' && (text = va_arg(*args, const char *)) != NULL) {
        *length = strlen(text);
    }
    return text;
}

/* Returns the length, or -1 if the C library has to do it. */
static int format_simply(char *out, size_t cap, const char *format, va_list *args) {
    size_t used = 0;

    while (*format != '\0') {
        char digits[FORMAT_NUMBER_BYTES];
        const char *text = format++;
        size_t length = 0;

        if (*text == '%') {
            text = format_convert(&format, args, digits, &length);
        } else {
            while (*format != '%' && *format != '\0') {
                format++;
            }
            length = (size_t)(format - text);
        }
        if (text == NULL || length >= cap - used) {
            return -1;
        }
        memcpy(out + used, text, length);
        used += length;
    }
    out[used] = '\0';
    return (int)used;
}

int xtc__format(char *out, size_t cap, const char *format, va_list args) {
    va_list own;
    int length;

    va_copy(own, args);
    length = format_simply(out, cap, format, &own);
    va_end(own);
    return length >= 0 ? length : vsnprintf(out, cap, format, args);
}
