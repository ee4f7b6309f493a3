/* The records of the history and the spans, on the wire. */
#include "inspect/admin/wire_fields.h"

static void wire_pass_who(struct xtc__wire *wire, struct xtc__who *who) {
    XTC__WIRE_FIELD(wire, who->pid);
    XTC__WIRE_FIELD(wire, who->entry);
    xtc__wire_text(wire, who->name, sizeof who->name);
}

static void wire_pass_chain(struct xtc__wire *wire, struct xtc__chain *chain) {
    chain->count = xtc__wire_list(wire, chain->at, chain->count, XTC_STACK_FRAMES_MAX);
}

static void wire_pass_series(struct xtc__wire *wire, struct xtc__series *series) {
    struct xtc__points *seconds = &series->seconds, *minutes = &series->minutes;

    seconds->count = xtc__wire_list(wire, seconds->at, seconds->count, XTC__SERIES_POINTS);
    minutes->count = xtc__wire_list(wire, minutes->at, minutes->count, XTC__SERIES_POINTS);
}

static void wire_pass_amount(struct xtc__wire *wire, struct xtc__amount *amount) {
    XTC__WIRE_FIELD(wire, amount->count);
    XTC__WIRE_FIELD(wire, amount->ns);
    XTC__WIRE_FIELD(wire, amount->n_seconds);
}

void xtc__wire_pass_overview(struct xtc__wire *wire, struct xtc__overview *overview) {
    XTC__WIRE_FIELD(wire, overview->now_ns);
    XTC__WIRE_FIELD(wire, overview->began_ns);
    XTC__WIRE_FIELD(wire, overview->settled_ns);
    XTC__WIRE_FIELD(wire, overview->knows_threads);
    XTC__WIRE_FIELD(wire, overview->descriptor_limit);
    XTC__WIRE_FIELD(wire, overview->quota_millicpus);
    wire_pass_series(wire, &overview->resident_bytes);
    wire_pass_series(wire, &overview->n_descriptors);
    wire_pass_series(wire, &overview->n_tasks);
    wire_pass_series(wire, &overview->throttled_ns);
    wire_pass_series(wire, &overview->cpu_wait_ns);
    wire_pass_who(wire, &overview->deepest.who);
    XTC__WIRE_FIELD(wire, overview->deepest.used_bytes);
    XTC__WIRE_FIELD(wire, overview->deepest.size_bytes);
    XTC__WIRE_FIELD(wire, overview->deepest.seen_ns);
    wire_pass_chain(wire, &overview->deepest.words);
}

void xtc__wire_pass_site(struct xtc__wire *wire, struct xtc__site *site) {
    XTC__WIRE_FIELD(wire, site->index);
    XTC__WIRE_FIELD(wire, site->spawn_site);
    XTC__WIRE_FIELD(wire, site->entry);
    xtc__wire_text(wire, site->name, sizeof site->name);
    xtc__wire_text(wire, site->where, sizeof site->where);
    XTC__WIRE_FIELD(wire, site->n_spawns);
    XTC__WIRE_FIELD(wire, site->n_exits);
    XTC__WIRE_FIELD(wire, site->n_live);
    wire_pass_series(wire, &site->live);
    wire_pass_who(wire, &site->oldest);
    XTC__WIRE_FIELD(wire, site->oldest_age_ns);
    XTC__WIRE_FIELD(wire, site->stack_used_bytes);
    XTC__WIRE_FIELD(wire, site->stack_bytes);
    XTC__WIRE_FIELD(wire, site->n_page_faults);
}

void xtc__wire_pass_tally(struct xtc__wire *wire, struct xtc__tally *tally) {
    XTC__WIRE_FIELD(wire, tally->key.kind);
    XTC__WIRE_FIELD(wire, tally->key.site);
    XTC__WIRE_FIELD(wire, tally->key.loop);
    XTC__WIRE_FIELD(wire, tally->key.code);
    XTC__WIRE_FIELD(wire, tally->key.object);
    wire_pass_amount(wire, &tally->total);
    wire_pass_amount(wire, &tally->recent);
    XTC__WIRE_FIELD(wire, tally->longest_ns);
    XTC__WIRE_FIELD(wire, tally->first_ns);
    XTC__WIRE_FIELD(wire, tally->last_ns);
    XTC__WIRE_FIELD(wire, tally->peer);
    XTC__WIRE_FIELD(wire, tally->n_same_peer);
    XTC__WIRE_FIELD(wire, tally->reason);
    xtc__wire_text(wire, tally->label, sizeof tally->label);
    wire_pass_who(wire, &tally->who);
    xtc__wire_text(wire, tally->cause, sizeof tally->cause);
    wire_pass_chain(wire, &tally->stack);
}

void xtc__wire_pass_long_turn(struct xtc__wire *wire, struct xtc__long_turn *turn) {
    XTC__WIRE_FIELD(wire, turn->loop);
    XTC__WIRE_FIELD(wire, turn->site);
    wire_pass_who(wire, &turn->who);
    XTC__WIRE_FIELD(wire, turn->began_ns);
    XTC__WIRE_FIELD(wire, turn->held_ns);
    XTC__WIRE_FIELD(wire, turn->cpu_ns);
    XTC__WIRE_FIELD(wire, turn->blocked_ns);
    XTC__WIRE_FIELD(wire, turn->syscall);
    xtc__wire_text(wire, turn->syscall_name, sizeof turn->syscall_name);
    XTC__WIRE_FIELD(wire, turn->is_over);
    wire_pass_chain(wire, &turn->stack);
}

void xtc__wire_pass_span_summary(struct xtc__wire *wire, struct xtc__span_summary *summary) {
    XTC__WIRE_FIELD(wire, summary->key);
    xtc__wire_text(wire, summary->name, sizeof summary->name);
    XTC__WIRE_FIELD(wire, summary->sum_ns);
    XTC__WIRE_FIELD(wire, summary->n_recent);
    XTC__WIRE_FIELD(wire, summary->recent_for_ns);
    XTC__WIRE_FIELD(wire, summary->median_ns);
    XTC__WIRE_FIELD(wire, summary->p99_ns);
    (void)xtc__wire_list(wire, summary->counts, XTC__SPAN_BUCKETS, XTC__SPAN_BUCKETS);
}

void xtc__wire_pass_slow_span(struct xtc__wire *wire, struct xtc__slow_span *span) {
    XTC__WIRE_FIELD(wire, span->id);
    wire_pass_who(wire, &span->who);
    XTC__WIRE_FIELD(wire, span->began_ns);
    XTC__WIRE_FIELD(wire, span->duration_ns);
}

void xtc__wire_pass_span_part(struct xtc__wire *wire, struct xtc__span_part *part) {
    XTC__WIRE_FIELD(wire, part->kind);
    XTC__WIRE_FIELD(wire, part->ns);
    XTC__WIRE_FIELD(wire, part->count);
    wire_pass_who(wire, &part->who);
    XTC__WIRE_FIELD(wire, part->longest_began_ns);
    XTC__WIRE_FIELD(wire, part->longest_ns);
    XTC__WIRE_FIELD(wire, part->loop);
    XTC__WIRE_FIELD(wire, part->waits_for);
    XTC__WIRE_FIELD(wire, part->object);
    xtc__wire_text(wire, part->text, sizeof part->text);
    wire_pass_chain(wire, &part->stack);
}

#define WIRE_READ_RECORD(TYPE, name)                                                               \
    if (type == XTC__WIRE_##TYPE && reader->name != NULL) {                                        \
        struct xtc__##name record = {0};                                                           \
                                                                                                   \
        xtc__wire_pass_##name(body, &record);                                                      \
        reader->name(&record, reader->user);                                                       \
    }

void xtc__wire_read_record(int type, struct xtc__wire *body,
                           const struct xtc__record_reader *reader) {
    WIRE_READ_RECORD(OVERVIEW, overview)
    WIRE_READ_RECORD(SITE, site)
    WIRE_READ_RECORD(TALLY, tally)
    WIRE_READ_RECORD(LONG_TURN, long_turn)
    WIRE_READ_RECORD(SPAN_SUMMARY, span_summary)
    WIRE_READ_RECORD(SLOW_SPAN, slow_span)
    WIRE_READ_RECORD(SPAN_PART, span_part)
}
