#include "tools/xtc/text/json.h"

#include <inttypes.h>
#include <math.h>

#include "tools/xtc/text/escape.h"

#define DEEPEST_NEW_LINE 2

static bool is_plain(char byte) {
    return byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\';
}

/*
 * Writes the first character of `text` as an escape, and returns how many bytes of `text` it took.
 */
static size_t put_escaped(FILE *out, const char *text) {
    uint32_t code;
    size_t bytes = text_decode(text, &code);

    if (bytes == 0) {
        fprintf(out, "\\\\x%02x", (unsigned char)*text);
        return 1;
    }
    if (code == '"' || code == '\\' || code == '\n') {
        fprintf(out, "\\%c", code == '\n' ? 'n' : *text);
    } else if (code < 0x10000) {
        fprintf(out, "\\u%04x", code);
    } else {
        fprintf(out, "\\u%04x\\u%04x", 0xd800 + ((code - 0x10000) >> 10), 0xdc00 + (code & 0x3ff));
    }
    return bytes;
}

static void put_string(FILE *out, const char *text) {
    putc_unlocked('"', out);
    while (*text != '\0') {
        if (is_plain(*text)) {
            putc_unlocked(*text++, out);
        } else {
            text += put_escaped(out, text);
        }
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json *json, const char *key) {
    if (json->needs_comma) {
        putc_unlocked(',', json->out);
    }
    if (key != NULL) {
        put_string(json->out, key);
        putc_unlocked(':', json->out);
    }
    json->needs_comma = true;
}

static void begin_group(struct json *json, const char *key, const char *opening) {
    begin_value(json, key);
    fputs(opening, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void end_group(struct json *json, char closing) {
    putc_unlocked(closing, json->out);
    json->needs_comma = --json->depth != 0;
    if (json->depth == 0) {
        putc_unlocked('\n', json->out);
    }
}

void json_begin_object(struct json *json, const char *key) {
    bool starts_line = key == NULL && json->depth > 0 && json->depth <= DEEPEST_NEW_LINE;

    begin_group(json, key, starts_line ? "\n{" : "{");
}

void json_end_object(struct json *json) {
    end_group(json, '}');
}

void json_begin_array(struct json *json, const char *key) {
    begin_group(json, key, "[");
}

void json_end_array(struct json *json) {
    end_group(json, ']');
}

void json_null(struct json *json, const char *key) {
    begin_value(json, key);
    fputs("null", json->out);
}

void json_bool(struct json *json, const char *key, bool value) {
    begin_value(json, key);
    fputs(value ? "true" : "false", json->out);
}

void json_int(struct json *json, const char *key, int64_t value) {
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_uint(struct json *json, const char *key, uint64_t value) {
    begin_value(json, key);
    fprintf(json->out, "%" PRIu64, value);
}

void json_real(struct json *json, const char *key, double value, int decimals) {
    if (!isfinite(value)) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    fprintf(json->out, "%.*f", decimals, value);
}

void json_string(struct json *json, const char *key, const char *text) {
    if (text == NULL) {
        json_null(json, key);
        return;
    }
    begin_value(json, key);
    put_string(json->out, text);
}

void json_pid(struct json *json, const char *key, uint64_t pid) {
    char text[24];

    snprintf(text, sizeof text, "%" PRIu64, pid);
    json_string(json, key, pid != 0 ? text : NULL);
}

void json_address(struct json *json, const char *key, uint64_t address) {
    char text[24];

    snprintf(text, sizeof text, "0x%" PRIx64, address);
    json_string(json, key, address != 0 ? text : NULL);
}
