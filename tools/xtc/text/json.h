/*
 * Writes JSON as it goes, in ASCII, so that it is valid in every locale and safe on a terminal.
 * Start with `struct json json = {.out = stdout}`. `key` is NULL in an array and at the top. A byte
 * that is not UTF-8 becomes the four characters \xNN. Errors are left on the stream.
 */
#ifndef XTC_TOOLS_XTC_TEXT_JSON_H
#define XTC_TOOLS_XTC_TEXT_JSON_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

struct json {
    FILE *out;
    int depth;
    bool needs_comma;
};

/* The document ends with a newline, and each object in an outer array starts a line. */
void json_begin_object(struct json *json, const char *key);
void json_end_object(struct json *json);
void json_begin_array(struct json *json, const char *key);
void json_end_array(struct json *json);

void json_null(struct json *json, const char *key);
void json_bool(struct json *json, const char *key, bool value);
void json_int(struct json *json, const char *key, int64_t value);
void json_uint(struct json *json, const char *key, uint64_t value);

/* Writes `value` to `decimals` places, or null if it is not finite. */
void json_real(struct json *json, const char *key, double value, int decimals);

/* `text` must not be escaped already. If it is NULL, this writes null. */
void json_string(struct json *json, const char *key, const char *text);

/*
 * Pids and addresses can exceed 2^53, above which many parsers round. So they are written as
 * strings, a pid in decimal and an address as "0x...". A value of 0 is written as null.
 */
void json_pid(struct json *json, const char *key, uint64_t pid);
void json_address(struct json *json, const char *key, uint64_t address);

#endif
