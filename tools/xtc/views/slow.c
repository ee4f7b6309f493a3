/* `xtc slow` lists the slowest recent spans of each name, and says where each one's time went. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/command.h"
#include "tools/xtc/connection.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/views/frames.h"
#include "tools/xtc/views/memory.h"

enum { SPANS_SHOWN = 3, SPANS_SHOWN_MAX = 30 };

/* In text, the parts under this share of a span are added up. */
#define SMALL_SHARE 0.02

struct span {
    struct xtc__slow_span record;
    struct xtc__span_part *parts; /* longest first */
    size_t n_parts;
};

struct span_name {
    struct xtc__span_summary summary;
    struct span *spans; /* slowest first */
    size_t n_spans;
};

struct listing {
    const char *filter;
    int64_t most;
    struct span_name *names;
    size_t n_names, n_left_out;
    struct span_name *name; /* the one that is being read, or NULL if it is left out */
    struct span *span;      /* likewise */
};

/* ---- Reading ---- */

static void keep_name(struct xtc__span_summary *summary, void *user) {
    struct listing *listing = user;

    listing->name = NULL;
    listing->span = NULL;
    if (strcasestr(summary->name, listing->filter) == NULL) {
        listing->n_left_out++;
        return;
    }
    listing->names = with_room(listing->names, listing->n_names, sizeof *listing->names);
    listing->name = &listing->names[listing->n_names++];
    *listing->name = (struct span_name){.summary = *summary};
}

static void keep_span(struct xtc__slow_span *record, void *user) {
    struct listing *listing = user;
    struct span_name *name = listing->name;

    listing->span = NULL;
    if (name != NULL && name->n_spans < (size_t)listing->most) {
        name->spans = with_room(name->spans, name->n_spans, sizeof *name->spans);
        listing->span = &name->spans[name->n_spans++];
        *listing->span = (struct span){.record = *record};
    }
}

static void keep_part(struct xtc__span_part *part, void *user) {
    struct span *span = ((struct listing *)user)->span;

    if (span != NULL) {
        span->parts = with_room(span->parts, span->n_parts, sizeof *part);
        span->parts[span->n_parts++] = *part;
    }
}

static int64_t slowest_of(const struct span_name *name) {
    return name->n_spans != 0 ? name->spans[0].record.duration_ns : 0;
}

static int by_slowest(const void *left, const void *right) {
    return (slowest_of(left) < slowest_of(right)) - (slowest_of(left) > slowest_of(right));
}

static int read_listing(struct target *target, struct listing *listing) {
    const struct xtc__record_reader reader = {
        .span_summary = keep_name, .slow_span = keep_span, .span_part = keep_part, .user = listing};
    int code = client_spans(target->client, &reader);

    if (code == EXIT_OK && listing->n_names == 0 && listing->n_left_out != 0) {
        return connection_fail(EXIT_FAILED, "no span has '%s' in its name", listing->filter);
    }
    if (listing->n_names != 0) {
        qsort(listing->names, listing->n_names, sizeof *listing->names, by_slowest);
    }
    return code == EXIT_OK ? history_read(target->client, &target->history) : code;
}

static void free_listing(struct listing *listing) {
    for (size_t i = 0; i < listing->n_names; i++) {
        for (size_t each = 0; each < listing->names[i].n_spans; each++) {
            free(listing->names[i].spans[each].parts);
        }
        free(listing->names[i].spans);
    }
    free(listing->names);
}

/* ---- A part in words ---- */

/* A span does not know what was done in a turn, but the history does if the turn was long. */
static const struct xtc__long_turn *turn_of(const struct target *target,
                                            const struct xtc__span_part *part) {
    return part->kind == XTC__PART_RUN || part->kind == XTC__PART_BEHIND ||
                   part->kind == XTC__PART_QUEUED
               ? history_turn(&target->history, part->loop, part->who.pid, part->longest_began_ns,
                              part->longest_began_ns + part->longest_ns)
               : NULL;
}

static struct words turn_in_words(const struct xtc__long_turn *turn) {
    if (turn == NULL) {
        return (struct words){""};
    }
    if (2 * (turn->cpu_ns + turn->blocked_ns) < turn->held_ns) {
        return words_format(", in a turn of %s for most of which the thread had no CPU",
                            human_ns(turn->held_ns).text);
    }
    return turn->blocked_ns > turn->cpu_ns
               ? words_format(", in a turn of %s that blocked in %s", human_ns(turn->held_ns).text,
                              turn->syscall_name)
               : words_format(", in a turn of %s that computed", human_ns(turn->held_ns).text);
}

static struct words subject_in_words(const struct xtc__span_part *part) {
    const struct xtc__wait_kind *kind = scan_wait_kind(part->waits_for);

    switch (kind->subject) {
    case XTC__SUBJECT_TASK:
        return words_format(" %s (%" PRIu64 ")", part->text[0] != '\0' ? part->text : "task",
                            part->object);
    case XTC__SUBJECT_ADDRESS:
        return words_format(" %#" PRIx64 "%s%s", part->object,
                            part->text[0] != '\0' ? ", held by " : "", part->text);
    case XTC__SUBJECT_TEXT:
        return words_format("%s%s", kind->phrase[0] != '\0' ? " " : "", part->text);
    case XTC__SUBJECT_NUMBER:
        return words_format(" %" PRIu64, part->object);
    default:
        return (struct words){""};
    }
}

static struct words part_in_words(struct target *target, const struct xtc__span_part *part) {
    const struct xtc__wait_kind *kind = scan_wait_kind(part->waits_for);
    struct words who = words_past_who(target, &part->who),
                 turn = turn_in_words(turn_of(target, part));

    switch (part->kind) {
    case XTC__PART_RUN:
        return words_format("%s ran%s", who.text, turn.text);
    case XTC__PART_WAIT:
        return words_format(
            "%s %s %s%s%s", who.text, strcmp(kind->verb, "is") == 0 ? "was" : "waited for",
            kind->phrase, subject_in_words(part).text,
            part->count > 1 ? words_format(", %" PRIu64 " times and up to %s", part->count,
                                           human_ns(part->longest_ns).text)
                                  .text
                            : "");
    case XTC__PART_BEHIND:
        return words_format("ready, but behind %s on loop %d%s", who.text, part->loop, turn.text);
    case XTC__PART_QUEUED:
        return words_format("a call was queued for %s%s", who.text, turn.text);
    case XTC__PART_READY:
        return words_format("ready, but behind short turns or a loop that was waking");
    default:
        return words_format("short waits");
    }
}

static struct shown stack_of(struct target *target, const struct xtc__span_part *part) {
    const struct xtc__long_turn *turn = turn_of(target, part);

    return frames_of_chain(target, turn != NULL ? &turn->stack : &part->stack);
}

/* ---- Text ---- */

static void print_part(const struct span *span, int64_t ns, const char *text) {
    print_line(words_format("  %8s %3.0f%%  ", human_ns(ns).text,
                            100 * (double)ns / (double)(span->record.duration_ns + 1))
                   .text,
               text);
}

static void print_span(struct target *target, const struct span_name *name,
                       const struct span *span) {
    const struct xtc__slow_span *record = &span->record;
    int64_t ago_ns = target->history.overview.now_ns - record->began_ns - record->duration_ns,
            rest_ns = 0;
    double ratio = (double)record->duration_ns / (double)(name->summary.median_ns + 1);

    print_line("\n  ",
               words_format("span %" PRIu64 " took %s, %.*f times the median, %s ago in %s",
                            record->id, human_ns(record->duration_ns).text, ratio < 10, ratio,
                            human_ns(ago_ns).text, words_past_who(target, &record->who).text)
                   .text);
    for (size_t i = 0; i < span->n_parts; i++) {
        const struct xtc__span_part *part = &span->parts[i];

        if ((double)part->ns < SMALL_SHARE * (double)record->duration_ns) {
            rest_ns += part->ns;
            continue;
        }
        print_part(span, part->ns, part_in_words(target, part).text);
        frames_print(stack_of(target, part), 0, "                     ");
    }
    if (rest_ns != 0) {
        print_part(span, rest_ns, "the rest");
    }
}

static void print_listing(struct target *target, const struct listing *listing) {
    if (listing->n_names == 0) {
        printf("No spans. Put each request between xtc_span_begin() and xtc_span_end().\n");
    }
    for (size_t i = 0; i < listing->n_names; i++) {
        const struct span_name *name = &listing->names[i];
        const struct xtc__span_summary *summary = &name->summary;

        print_line(
            i != 0 ? "\n" : "",
            summary->n_recent == 0
                ? words_format("%s: none has ended lately", summary->name).text
                : words_format("%s: %" PRIu64 " in the last %s; median %s, p99 %s", summary->name,
                               summary->n_recent, human_ns(summary->recent_for_ns).text,
                               human_ns(summary->median_ns).text, human_ns(summary->p99_ns).text)
                      .text);
        for (size_t each = 0; each < name->n_spans; each++) {
            print_span(target, name, &name->spans[each]);
        }
    }
}

/* ---- JSON ---- */

static const char *part_kind_name(int kind) {
    static const char *const names[] = {[XTC__PART_RUN] = "run",
                                        [XTC__PART_WAIT] = "wait",
                                        [XTC__PART_BEHIND] = "behind",
                                        [XTC__PART_QUEUED] = "queued",
                                        [XTC__PART_READY] = "ready"};

    return kind >= XTC__PART_RUN && kind <= XTC__PART_READY ? names[kind] : "other";
}

static void json_span(struct json *json, struct target *target, const struct span *span) {
    const struct xtc__slow_span *record = &span->record;

    json_begin_object(json, NULL);
    json_pid(json, "id", record->id);
    json_pid(json, "pid", record->who.pid);
    json_string(json, "name", record->who.name);
    json_int(json, "duration_ns", record->duration_ns);
    json_int(json, "ago_ns",
             target->history.overview.now_ns - record->began_ns - record->duration_ns);
    json_begin_array(json, "parts");
    for (size_t i = 0; i < span->n_parts; i++) {
        const struct xtc__span_part *part = &span->parts[i];

        json_begin_object(json, NULL);
        json_string(json, "kind", part_kind_name(part->kind));
        json_int(json, "ns", part->ns);
        json_pid(json, "pid", part->who.pid);
        json_string(json, "name", part->who.name);
        json_string(json, "text", part_in_words(target, part).text);
        json_frames(json, stack_of(target, part));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void json_listing(struct target *target, const struct listing *listing) {
    struct json json = {.out = stdout};

    json_begin_array(&json, NULL);
    for (size_t i = 0; i < listing->n_names; i++) {
        const struct span_name *name = &listing->names[i];

        json_begin_object(&json, NULL);
        json_string(&json, "name", name->summary.name);
        json_uint(&json, "count", name->summary.n_recent);
        json_int(&json, "period_ns", name->summary.recent_for_ns);
        json_int(&json, "median_ns", name->summary.median_ns);
        json_int(&json, "p99_ns", name->summary.p99_ns);
        json_begin_array(&json, "slowest");
        for (size_t each = 0; each < name->n_spans; each++) {
            json_span(&json, target, &name->spans[each]);
        }
        json_end_array(&json);
        json_end_object(&json);
    }
    json_end_array(&json);
}

int command_slow(int argc, char **argv) {
    struct listing listing = {.filter = "", .most = SPANS_SHOWN};
    const char *name = NULL;
    bool as_json = false;
    const struct option_spec options[] = {
        {.name = "filter",
         .value = "TEXT",
         .help = "only the names that contain it",
         .text = &listing.filter},
        {.name = "limit",
         .letter = 'n',
         .value = "N",
         .help = "how many spans of each name (default 3)",
         .number = &listing.most,
         .min = 0,
         .max = SPANS_SHOWN_MAX},
        {.name = "json", .help = "write JSON", .flag = &as_json},
        {0},
    };
    const struct usage usage = {
        .command = "slow",
        .about =
            "Lists the slowest spans of the last five minutes, and splits each one's time along\n"
            "its critical path: running, ready but behind whom, and waiting for what.",
        .options = options,
        .target = &name};
    struct target target;
    int code;

    if (!options_parse(&usage, argc, argv, &code)) {
        return code;
    }
    code = target_open(&target, name);
    code = code == EXIT_OK ? read_listing(&target, &listing) : code;
    if (code == EXIT_OK) {
        (as_json ? json_listing : print_listing)(&target, &listing);
    }
    free_listing(&listing);
    return target_close(&target, code);
}
