#include "tools/xtc/views/spans.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tools/xtc/text/human.h"
#include "tools/xtc/views/memory.h"

/* ---- Reading ---- */

static void keep_name(struct xtc__span_summary *summary, void *user) {
    struct spans *spans = user;

    spans->name = NULL;
    spans->span = NULL;
    if (strcasestr(summary->name, spans->filter) == NULL) {
        spans->n_left_out++;
        return;
    }
    spans->names = with_room(spans->names, spans->n_names, sizeof *spans->names);
    spans->name = &spans->names[spans->n_names++];
    *spans->name = (struct span_name){.summary = *summary};
}

static void keep_span(struct xtc__slow_span *record, void *user) {
    struct spans *spans = user;
    struct span_name *name = spans->name;

    spans->span = NULL;
    if (name != NULL && name->n_spans < (size_t)spans->most) {
        name->spans = with_room(name->spans, name->n_spans, sizeof *name->spans);
        spans->span = &name->spans[name->n_spans++];
        *spans->span = (struct span){.record = *record};
    }
}

static void keep_part(struct xtc__span_part *part, void *user) {
    struct span *span = ((struct spans *)user)->span;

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

int spans_read(struct client *client, struct spans *spans) {
    const struct xtc__record_reader reader = {
        .span_summary = keep_name, .slow_span = keep_span, .span_part = keep_part, .user = spans};
    int code = client_spans(client, &reader);

    if (spans->n_names != 0) {
        qsort(spans->names, spans->n_names, sizeof *spans->names, by_slowest);
    }
    return code;
}

void spans_free(struct spans *spans) {
    for (size_t i = 0; i < spans->n_names; i++) {
        for (size_t each = 0; each < spans->names[i].n_spans; each++) {
            free(spans->names[i].spans[each].parts);
        }
        free(spans->names[i].spans);
    }
    free(spans->names);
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

struct words span_part_words(struct target *target, const struct xtc__span_part *part) {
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
            part->count > 1 ? words_format(", %" PRIu64 " waits of up to %s", part->count,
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

struct shown span_part_stack(struct target *target, const struct xtc__span_part *part) {
    const struct xtc__long_turn *turn = turn_of(target, part);

    return frames_of_chain(target, turn != NULL ? &turn->stack : &part->stack);
}
