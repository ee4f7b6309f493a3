#include "xtc/base/log_line.h"

#include <string.h>

#include "xtc/base/seam.h"
#include "xtc/base/text.h"

bool xtc__log_is_json;

#define LINE_ADD(at, literal)                                                                      \
    ((char *)memcpy(at, literal, sizeof(literal) - 1) + sizeof(literal) - 1)

#define LINE_TEN_PAIRS(tens)                                                                       \
    tens "0" tens "1" tens "2" tens "3" tens "4" tens "5" tens "6" tens "7" tens "8" tens "9"

/* Writes a number below 100 as two digits. */
static inline char *line_add_pair(char *at, uint32_t number) {
    static const char pairs[] = LINE_TEN_PAIRS("0") LINE_TEN_PAIRS("1") LINE_TEN_PAIRS("2")
        LINE_TEN_PAIRS("3") LINE_TEN_PAIRS("4") LINE_TEN_PAIRS("5") LINE_TEN_PAIRS("6")
            LINE_TEN_PAIRS("7") LINE_TEN_PAIRS("8") LINE_TEN_PAIRS("9");

    return (char *)memcpy(at, pairs + 2 * (size_t)number, 2) + 2;
}

static inline char *line_add_four(char *at, uint32_t number) {
    return line_add_pair(line_add_pair(at, number / 100), number % 100);
}

/*
 * Writes the time as in RFC 3339. gmtime_r() takes a lock, which a signal handler must not. This
 * counts years from March, so that a leap day is the last of its year, in cycles of 400 years.
 */
static char *line_add_time(char *at, int64_t time_ns) {
    enum { DAYS_FROM_YEAR_0 = 719468, DAYS_PER_CYCLE = 146097, SECONDS_PER_DAY = 86400 };
    uint64_t micros = time_ns > 0 ? (uint64_t)time_ns / 1000 : 0;
    uint32_t second = (uint32_t)(micros / 1000000 % SECONDS_PER_DAY);
    uint32_t days = (uint32_t)(micros / 1000000 / SECONDS_PER_DAY) + DAYS_FROM_YEAR_0;
    uint32_t century = (4 * days + 3) / DAYS_PER_CYCLE;
    uint32_t quarter_days = (4 * days + 3) % DAYS_PER_CYCLE | 3;
    uint32_t day_of_year = quarter_days % 1461 / 4;
    uint32_t month = (5 * day_of_year + 2) / 153; /* 0 is March */

    at = LINE_ADD(line_add_four(at, 100 * century + quarter_days / 1461 + (month >= 10)), "-");
    at = LINE_ADD(line_add_pair(at, (month + 2) % 12 + 1), "-");
    at = LINE_ADD(line_add_pair(at, day_of_year - (153 * month + 2) / 5 + 1), "T");
    at = LINE_ADD(line_add_pair(at, second / 3600), ":");
    at = LINE_ADD(line_add_pair(at, second / 60 % 60), ":");
    at = LINE_ADD(line_add_pair(at, second % 60), ".");
    at = line_add_pair(at, (uint32_t)(micros % 1000000 / 10000));
    return LINE_ADD(line_add_four(at, (uint32_t)(micros % 10000)), "Z");
}

/* `id` is not 0. */
static char *line_add_id(char *at, uint64_t id) {
    char digits[20] = "";
    char *first = digits + sizeof digits;
    size_t count;

    for (; id != 0; id /= 10000) {
        (void)line_add_four(first -= 4, (uint32_t)(id % 10000));
    }
    while (*first == '0') {
        first++;
    }
    count = (size_t)(digits + sizeof digits - first);
    return (char *)memcpy(at, first, count) + count;
}

/* Adds escaped text, within the `*room` bytes that are left for the name and the message. */
static char *line_add_text(char *at, size_t *room, const char *text, bool as_json, bool *is_cut) {
    size_t length = xtc__text_escape_some(at, *room + 1, &text, as_json);

    *room -= length;
    *is_cut |= *text != '\0';
    return at + length;
}

static char *line_write_json(char *at, size_t room, const struct xtc__log_entry *entry,
                             bool *is_cut) {
    static const char *const levels[] = {"debug", "info", "warn", "error"};

    at = line_add_time(LINE_ADD(at, "{\"time\":\""), entry->time_ns);
    at = stpcpy(LINE_ADD(at, "\",\"level\":\""), levels[entry->level]);
    if (entry->pid != 0) {
        at = line_add_text(LINE_ADD(at, "\",\"process\":\""), &room, entry->name, true, is_cut);
        /* A string, since a pid has more bits than JSON's readers keep of a number. */
        at = line_add_id(LINE_ADD(at, "\",\"pid\":\""), entry->pid);
    }
    if (entry->span_id != 0) {
        at = line_add_id(LINE_ADD(at, "\",\"span\":\""), entry->span_id);
    }
    at = line_add_text(LINE_ADD(at, "\",\"message\":\""), &room, entry->message, true, is_cut);
    return LINE_ADD(at, "\"}");
}

static char *line_write_text(char *at, size_t room, const struct xtc__log_entry *entry,
                             bool *is_cut) {
    static const char levels[][8] = {" DEBUG ", " INFO  ", " WARN  ", " ERROR "};

    at = LINE_ADD(line_add_time(at, entry->time_ns), levels[entry->level]);
    if (entry->pid != 0) {
        at = line_add_text(at, &room, entry->name, false, is_cut);
        at = LINE_ADD(line_add_id(LINE_ADD(at, "("), entry->pid), ")");
    } else {
        at = LINE_ADD(at, "-");
    }
    if (entry->span_id != 0) {
        at = line_add_id(LINE_ADD(at, " span "), entry->span_id);
    }
    return line_add_text(LINE_ADD(at, ": "), &room, entry->message, false, is_cut);
}

size_t xtc__log_line(char *out, size_t cap, const struct xtc__log_entry *entry, bool *is_cut) {
    size_t room = cap - XTC__LOG_FRAME_BYTES;
    char *end = XTC_PEEK(&xtc__log_is_json) ? line_write_json(out, room, entry, is_cut)
                                            : line_write_text(out, room, entry, is_cut);

    *end = '\0';
    return (size_t)(end - out);
}

size_t xtc__report_line(char *out, size_t cap, const char *text) {
    bool is_cut = false;

    if (XTC_PEEK(&xtc__log_is_json)) {
        struct xtc__log_entry entry = {xtc__real_seam.clock_real(), XTC_LOG_WARN, 0, "", text, 0};

        return xtc__log_line(out, cap, &entry, &is_cut);
    }
    return (size_t)(LINE_ADD(out, "xtc: ") - out) + xtc__text_escape(out + 5, cap - 5, text);
}
