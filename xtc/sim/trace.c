#include "xtc/sim/trace.h"

#include <stdio.h>
#include <string.h>

#include "xtc/base/report.h"
#include "xtc/proc/proc.h"
#include "xtc/sim/sweep.h"
#include "xtc/sim/tasks.h"
#include "xtc/sim/threads.h"

uint64_t xtc__sim_digest(uint64_t digest, const void *bytes, size_t count) {
    for (size_t i = 0; i < count; i++) {
        digest = (digest + 1 + ((const uint8_t *)bytes)[i]) * UINT64_C(0x100000001b3);
    }
    return digest;
}

static void trace_copy_text(char *to, size_t cap, const char *text) {
    memcpy(to, text, strnlen(text, cap - 1));
}

XTC_NOINLINE static void trace_record(struct xtc__sim *sim, const struct xtc__task *task,
                                      const char *label, const char *format,
                                      const uint64_t numbers[3]) {
    const struct xtc_loop *loop = XTC_THREAD(loop);
    struct xtc__sim_record record = {
        .at_ns = xtc__sim_now(sim),
        .format = format,
        .numbers = {numbers[0], numbers[1], numbers[2]},
        .ordinal = task != NULL ? xtc__sim_task_of(sim, task)->ordinal : 0,
        .loop = xtc__sim_is_scheduling(sim) ? XTC__SIM_ON_NOTHING
                : loop != NULL              ? loop->index
                                            : XTC__SIM_ON_THREAD,
    };

    if (task != NULL && task->kind == XTC__TASK_PROC && !task->exiting) {
        trace_copy_text(record.name, sizeof record.name,
                        xtc__proc_name((const struct xtc__proc *)(const void *)task));
    }
    trace_copy_text(record.label, sizeof record.label, label != NULL ? label : "");
    if (sim->prints_events) {
        char text[XTC__SIM_EVENT_TEXT_BYTES];

        xtc__sim_record_text(&record, text);
        xtc__report_trace(text);
    }
    if (sim->is_checked) {
        xtc__sim_twice_see(&record, sim->hash);
    }
}

void xtc__sim_trace_of(struct xtc__sim *sim, const struct xtc__task *task, const char *label,
                       const char *format, const uint64_t numbers[3]) {
    uint64_t ordinal = task != NULL ? xtc__sim_task_of(sim, task)->ordinal : 0;
    uint64_t kind;

    /* The first eight bytes of the format identify the kind of event well enough. */
    memcpy(&kind, format, sizeof kind);
    if (label != NULL) {
        kind = xtc__sim_digest(kind, label, strlen(label));
    }
    /* The inner mixes are independent of each other, so the CPU can compute them in parallel. */
    sim->hash = xtc__sim_mix(sim->hash + xtc__sim_mix(kind + (uint64_t)xtc__sim_now(sim)) +
                             3 * xtc__sim_mix(numbers[0] + (ordinal << 32)) +
                             5 * xtc__sim_mix(numbers[1]) + 7 * xtc__sim_mix(numbers[2]));
    if (XTC_UNLIKELY(sim->prints_events || sim->is_checked)) {
        trace_record(sim, task, label, format, numbers);
    }
}

void xtc__sim_trace(struct xtc__sim *sim, const char *format, uint64_t a, uint64_t b, uint64_t c) {
    xtc__sim_trace_of(sim, xtc__sim_is_scheduling(sim) ? NULL : xtc__current(), NULL, format,
                      (const uint64_t[]){a, b, c});
}

void xtc__sim_record_text(const struct xtc__sim_record *record, char *text) {
    bool is_named = record->name[0] != '\0';
    char where[24] = "";
    char who[64] = "";
    char what[160];

    if (record->loop >= 0) {
        (void)snprintf(where, sizeof where, " loop %d:", record->loop);
    } else if (record->loop != XTC__SIM_ON_NOTHING) {
        (void)snprintf(where, sizeof where,
                       record->loop == XTC__SIM_ON_THREAD ? " a thread:" : " a loop:");
    }
    if (record->ordinal != 0) {
        (void)snprintf(who, sizeof who, " #%" PRIu64 "%s%s%s", record->ordinal,
                       is_named ? " (" : "", record->name, is_named ? ")" : "");
    }
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wformat-nonliteral"
    (void)snprintf(what, sizeof what, record->format, record->numbers[0], record->numbers[1],
                   record->numbers[2]);
#pragma GCC diagnostic pop
    (void)snprintf(text, XTC__SIM_EVENT_TEXT_BYTES, "%" PRId64 ".%09" PRId64 "%s%s %s%s",
                   record->at_ns / XTC_SEC, record->at_ns % XTC_SEC, where, who, what,
                   record->label);
}

void xtc_sim_note(const char *label, uint64_t value) {
    struct xtc__sim *sim = xtc__sim_here();

    if (sim != NULL) {
        xtc__sim_trace_of(sim, xtc__current(), label != NULL ? label : "", "notes %" PRIu64 " as ",
                          (const uint64_t[]){value, 0, 0});
    }
}

uint64_t xtc_sim_state_hash(xtc_exec_t *exec) {
    const struct xtc__sim *sim = exec != NULL ? xtc__sim_of(exec->loops->seam) : NULL;

    if (sim == NULL) {
        (void)xtc__fail(XTC_E_INVAL, __func__, "the executor is NULL, finished or not simulated");
        return 0;
    }
    return sim->hash;
}
