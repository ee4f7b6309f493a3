/*
 * Each step consumes one whole item or nothing, so the result does not depend on how the input was
 * split. Nothing is allocated on the word of a header: memory follows the bytes that came.
 */
#include "docs/examples/kv/parser.h"

#include <ctype.h>
#include <string.h>

/* "*", a sign, 19 digits and CRLF fit. */
enum { MAX_HEADER_BYTES = 24 };

struct place {
    size_t start;
    uint32_t first_span, n_args;
};

bool kv_parse_integer(struct kv_bytes text, int64_t *out) {
    bool is_negative = text.len > 0 && text.data[0] == '-';
    size_t first = is_negative ? 1 : 0;
    uint64_t value = 0;

    if (text.len == first || text.len - first > 19 || (text.data[first] == '0' && text.len > 1)) {
        return false;
    }
    for (size_t i = first; i < text.len; i++) {
        if (text.data[i] < '0' || text.data[i] > '9') {
            return false;
        }
        value = 10 * value + (uint64_t)(text.data[i] - '0');
    }
    if (value > (uint64_t)INT64_MAX + first) {
        return false;
    }
    *out = is_negative ? -(int64_t)(value - 1) - 1 : (int64_t)value;
    return true;
}

static bool fail(struct kv_parser *parser, const char *why) {
    memcpy(parser->error, why, strlen(why) + 1);
    return false;
}

static void add_arg(struct kv_parser *parser, size_t at, size_t len) {
    struct kv_span span = {(uint32_t)(at - parser->start), (uint32_t)len};

    kv_buffer_append(&parser->spans, &span, sizeof span);
}

/* A request with no arguments is skipped. */
static void end_request(struct kv_parser *parser) {
    size_t n_args = parser->spans.len / sizeof(struct kv_span) - parser->first_span;
    struct place place = {parser->start, (uint32_t)parser->first_span, (uint32_t)n_args};

    if (n_args != 0) {
        kv_buffer_append(&parser->requests, &place, sizeof place);
        parser->n_requests++;
    }
    parser->first_span += n_args;
    parser->start = parser->at;
}

/* ---- Arrays ---- */

/* Reads a line such as "$5\r\n", whose number must be in a range, and finds where it ends. */
static bool read_header(struct kv_parser *parser, int64_t min, int64_t max, const char *complaint,
                        int64_t *number, size_t *end) {
    const char *line = parser->input.data + parser->at;
    size_t available = parser->input.len - parser->at;
    size_t len = 1;

    while (len < available && line[len] != '\r') {
        if (line[len] == '\n' || ++len > MAX_HEADER_BYTES) {
            return fail(parser, complaint);
        }
    }
    if (len + 2 > available) {
        return false;
    }
    if (line[len + 1] != '\n' || !kv_parse_integer((struct kv_bytes){line + 1, len - 1}, number) ||
        *number < min || *number > max) {
        return fail(parser, complaint);
    }
    *end = parser->at + len + 2;
    return true;
}

static bool parse_array_header(struct kv_parser *parser) {
    int64_t count;

    if (!read_header(parser, INT64_MIN, KV_MAX_ARGS, "invalid multibulk length", &count,
                     &parser->at)) {
        return false;
    }
    parser->n_missing = count > 0 ? (size_t)count : 0;
    return true;
}

static bool parse_bulk(struct kv_parser *parser) {
    const char *input = parser->input.data;
    size_t body, end;
    int64_t len;

    if (input[parser->at] != '$') {
        fail(parser, "expected '$', got '?'");
        *strchr(parser->error, '?') = input[parser->at] != '\0' ? input[parser->at] : ' ';
        return false;
    }
    if (!read_header(parser, 0, KV_MAX_ARG_BYTES, "invalid bulk length", &len, &body)) {
        return false;
    }
    end = body + (size_t)len + 2;
    if (end - parser->start > KV_MAX_REQUEST_BYTES) {
        return fail(parser, "too big request");
    }
    if (end > parser->input.len) {
        return false;
    }
    if (input[end - 2] != '\r' || input[end - 1] != '\n') {
        return fail(parser, "invalid CRLF in request");
    }
    add_arg(parser, body, (size_t)len);
    parser->at = end;
    parser->n_missing--;
    return true;
}

/* ---- Inline commands ---- */

static int hex_value(char digit) {
    return digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10;
}

/* Takes one character from inside `quote`s, where a backslash may start an escape. */
static char take_quoted(char **cursor, const char *end, char quote) {
    static const char letters[] = "nrtba", meanings[] = "\n\r\t\b\a";
    char *at = *cursor;
    const char *letter;

    if (at[0] != '\\' || end - at < 2 || (quote == '\'' && at[1] != '\'')) {
        *cursor += 1;
        return at[0];
    }
    if (end - at >= 4 && at[1] == 'x' && isxdigit((unsigned char)at[2]) &&
        isxdigit((unsigned char)at[3])) {
        *cursor += 4;
        return (char)(16 * hex_value(at[2]) + hex_value(at[3]));
    }
    *cursor += 2;
    letter = memchr(letters, at[1], sizeof letters - 1);
    return letter != NULL ? meanings[letter - letters] : at[1];
}

/* Unquotes a word in place. A quote may open anywhere in it, but must close at its end. */
static bool parse_word(struct kv_parser *parser, char **cursor, const char *end) {
    char *word = *cursor, *at = word;
    size_t len;

    while (at < end && *at != ' ' && *at != '\t' && *at != '\r' && *at != '"' && *at != '\'') {
        at++;
    }
    len = (size_t)(at - word);
    if (at < end && (*at == '"' || *at == '\'')) {
        char quote = *at++;

        while (at < end && *at != quote) {
            word[len++] = take_quoted(&at, end, quote);
        }
        if (at == end || (++at < end && !isspace((unsigned char)*at))) {
            return fail(parser, "unbalanced quotes in request");
        }
    }
    add_arg(parser, (size_t)(word - parser->input.data), len);
    *cursor = at;
    return true;
}

static bool parse_inline(struct kv_parser *parser) {
    char *at = parser->input.data + parser->at;
    size_t available = parser->input.len - parser->at;
    bool is_at_limit = available >= KV_MAX_INLINE_BYTES;
    const char *end = memchr(at, '\n', is_at_limit ? KV_MAX_INLINE_BYTES : available);

    if (end == NULL) {
        return is_at_limit ? fail(parser, "too big inline request") : false;
    }
    while (at < end) {
        if (isspace((unsigned char)*at)) {
            at++;
        } else if (!parse_word(parser, &at, end)) {
            return false;
        }
    }
    parser->at = (size_t)(end + 1 - parser->input.data);
    return true;
}

/* ---- The whole ---- */

/* False if the next item is incomplete or wrong. */
static bool parse_item(struct kv_parser *parser) {
    if (parser->n_missing != 0) {
        return parse_bulk(parser);
    }
    return parser->input.data[parser->at] == '*' ? parse_array_header(parser)
                                                 : parse_inline(parser);
}

void kv_parse(struct kv_parser *parser) {
    while (parser->error[0] == '\0' && parser->at < parser->input.len && parse_item(parser)) {
        if (parser->n_missing == 0) {
            end_request(parser);
        }
    }
}

struct kv_request kv_parser_request(const struct kv_parser *parser, size_t index) {
    const struct place *place = (const struct place *)parser->requests.data + index;

    return (struct kv_request){parser->input.data + place->start,
                               (const struct kv_span *)parser->spans.data + place->first_span,
                               place->n_args};
}

void kv_parser_discard(struct kv_parser *parser) {
    kv_buffer_drop_front(&parser->input, parser->start);
    kv_buffer_drop_front(&parser->spans, parser->first_span * sizeof(struct kv_span));
    parser->at -= parser->start;
    parser->start = parser->first_span = 0;
    parser->requests.len = parser->n_requests = 0;
}

size_t kv_parser_footprint(const struct kv_parser *parser) {
    return parser->input.cap + parser->spans.cap + parser->requests.cap;
}

void kv_parser_trim(struct kv_parser *parser, size_t keep) {
    kv_buffer_trim(&parser->input, keep);
    kv_buffer_trim(&parser->spans, keep);
    kv_buffer_trim(&parser->requests, keep);
}

void kv_parser_free(struct kv_parser *parser) {
    kv_buffer_free(&parser->input);
    kv_buffer_free(&parser->spans);
    kv_buffer_free(&parser->requests);
}
