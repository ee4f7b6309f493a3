/* `xtc slow` lists the slowest recent spans of each name, and says where each one's time went. */
#include <inttypes.h>

#include "tools/xtc/command.h"
#include "tools/xtc/connection.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/options.h"
#include "tools/xtc/views/spans.h"

enum { SPANS_SHOWN = 3, SPANS_SHOWN_MAX = 30 };

/* In text, the parts under this share of a span are added up. */
#define SMALL_SHARE 0.02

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
        print_part(span, part->ns, span_part_words(target, part).text);
        frames_print(span_part_stack(target, part), 0, "                     ");
    }
    if (rest_ns != 0) {
        print_part(span, rest_ns, "the rest");
    }
}

static void print_spans(struct target *target, const struct spans *spans) {
    if (spans->n_names == 0) {
        printf("No spans. Put each request between xtc_span_begin() and xtc_span_end().\n");
    }
    for (size_t i = 0; i < spans->n_names; i++) {
        const struct span_name *name = &spans->names[i];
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
        json_string(json, "text", span_part_words(target, part).text);
        json_frames(json, span_part_stack(target, part));
        json_end_object(json);
    }
    json_end_array(json);
    json_end_object(json);
}

static void json_spans(struct target *target, const struct spans *spans) {
    struct json json = {.out = stdout};

    json_begin_array(&json, NULL);
    for (size_t i = 0; i < spans->n_names; i++) {
        const struct span_name *name = &spans->names[i];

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
    struct spans spans = {.filter = "", .most = SPANS_SHOWN};
    const char *name = NULL;
    bool as_json = false;
    const struct option_spec options[] = {
        {.name = "filter",
         .value = "TEXT",
         .help = "only the names that contain it",
         .text = &spans.filter},
        {.name = "limit",
         .letter = 'n',
         .value = "N",
         .help = "how many spans of each name (default 3)",
         .number = &spans.most,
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
    code = code == EXIT_OK ? spans_read(target.client, &spans) : code;
    if (code == EXIT_OK && spans.n_names == 0 && spans.n_left_out != 0) {
        code = connection_fail(EXIT_FAILED, "no span has '%s' in its name", spans.filter);
    }
    code = code == EXIT_OK ? history_read(target.client, &target.history) : code;
    if (code == EXIT_OK) {
        (as_json ? json_spans : print_spans)(&target, &spans);
    }
    spans_free(&spans);
    return target_close(&target, code);
}
