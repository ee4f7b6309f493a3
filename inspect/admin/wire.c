#include "inspect/admin/wire.h"

#include <string.h>

static const char wire_magic[4] = {'X', 'T', 'C', 'A'};

static void wire_store(uint8_t *bytes, size_t count, uint64_t value) {
    for (size_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)(value >> 8 * i);
    }
}

static uint64_t wire_load(const uint8_t *bytes, size_t count) {
    uint64_t value = 0;

    for (size_t i = 0; i < count; i++) {
        value |= (uint64_t)bytes[i] << 8 * i;
    }
    return value;
}

void xtc__wire_write_request(const struct xtc__wire_request *request, uint8_t *bytes) {
    memcpy(bytes, wire_magic, sizeof wire_magic);
    wire_store(bytes + 4, 2, XTC__WIRE_VERSION);
    wire_store(bytes + 6, 2, request->op);
    wire_store(bytes + 8, 8, request->args[0]);
    wire_store(bytes + 16, 8, request->args[1]);
}

int xtc__wire_read_request(const uint8_t *bytes, struct xtc__wire_request *out) {
    uint64_t op = wire_load(bytes + 6, 2);

    if (memcmp(bytes, wire_magic, sizeof wire_magic) != 0) {
        return XTC_E_INVAL;
    }
    if (wire_load(bytes + 4, 2) != XTC__WIRE_VERSION) {
        return XTC_E_VERSION;
    }
    if (op == 0 || op > XTC__ASK_LAST) {
        return XTC_E_NOSYS;
    }
    *out = (struct xtc__wire_request){(enum xtc__wire_op)op,
                                      {wire_load(bytes + 8, 8), wire_load(bytes + 16, 8)}};
    return XTC_OK;
}

void xtc__wire_write_head(enum xtc__wire_type type, size_t body_bytes, uint8_t *head) {
    wire_store(head, 3, body_bytes);
    head[3] = (uint8_t)type;
}

size_t xtc__wire_read_head(const uint8_t *head, int *type) {
    *type = head[3];
    return (size_t)wire_load(head, 3);
}

/* When writing, it appends `value`. When reading, it returns the next number, or 0 at the end. */
static uint64_t wire_number(struct xtc__wire *wire, uint64_t value) {
    uint8_t *at = wire->at;
    uint64_t read = 0;

    if (!wire->is_reading) {
        for (; value >= 0x80; value >>= 7) {
            *at++ = (uint8_t)(value | 0x80);
        }
        *at++ = (uint8_t)value;
    }
    for (unsigned shift = 0; wire->is_reading && at < wire->end && shift < 64; shift += 7) {
        read |= (uint64_t)(*at & 0x7f) << shift;
        if ((*at++ & 0x80) == 0) {
            break;
        }
    }
    wire->at = at;
    return read;
}

/* Reads or writes one numeric field. It only reads `field` when the body is being written. */
#define WIRE_FIELD(wire, field)                                                                    \
    ((wire)->is_reading ? (void)((field) = (__typeof__(field))wire_number(wire, 0))                \
                        : (void)wire_number(wire, (uint64_t)(field)))

static void wire_text(struct xtc__wire *wire, char *text, size_t cap) {
    size_t length = wire->is_reading ? 0 : strlen(text);

    WIRE_FIELD(wire, length);
    if (wire->is_reading) {
        length = length < (size_t)(wire->end - wire->at) ? length : (size_t)(wire->end - wire->at);
        memcpy(text, wire->at, length < cap ? length : cap - 1);
        text[length < cap ? length : cap - 1] = '\0';
    } else {
        memcpy(wire->at, text, length);
    }
    wire->at += length;
}

/*
 * Reads or writes a count followed by that many numbers. A reader keeps the first `cap` of them,
 * and returns how many it kept.
 */
static int wire_list(struct xtc__wire *wire, uint64_t *numbers, int count, int cap) {
    uint64_t wanted = (uint64_t)count;
    int i = 0;

    WIRE_FIELD(wire, wanted);
    for (; (uint64_t)i < wanted && (!wire->is_reading || wire->at < wire->end); i++) {
        uint64_t spare;
        uint64_t *number = i < cap ? &numbers[i] : &spare;

        if (wire->is_reading) {
            *number = wire_number(wire, 0);
        } else {
            (void)wire_number(wire, numbers[i]);
        }
    }
    return i < cap ? i : cap;
}

void xtc__wire_pass_end(struct xtc__wire *wire, struct xtc__wire_end *end) {
    WIRE_FIELD(wire, end->status);
    wire_text(wire, end->cause, sizeof end->cause);
}

void xtc__wire_pass_program(struct xtc__wire *wire, struct xtc__wire_program *program) {
    WIRE_FIELD(wire, program->pid);
    wire_text(wire, program->name, sizeof program->name);
    wire_text(wire, program->version, sizeof program->version);
    WIRE_FIELD(wire, program->now_ns);
    WIRE_FIELD(wire, program->uptime_ns);
    WIRE_FIELD(wire, program->n_procs);
    WIRE_FIELD(wire, program->recorded);
    WIRE_FIELD(wire, program->runtime.n_loops);
    WIRE_FIELD(wire, program->runtime.mem_cap_bytes);
    WIRE_FIELD(wire, program->runtime.mem_used_bytes);
    WIRE_FIELD(wire, program->pool.n_threads);
    WIRE_FIELD(wire, program->pool.max_threads);
    WIRE_FIELD(wire, program->pool.n_running);
    WIRE_FIELD(wire, program->pool.n_queued);
    WIRE_FIELD(wire, program->pool.n_done);
}

void xtc__wire_pass_task(struct xtc__wire *wire, xtc_proc_detail_t *task) {
    int n_blockers;

    WIRE_FIELD(wire, task->info.pid);
    WIRE_FIELD(wire, task->info.run_state);
    WIRE_FIELD(wire, task->info.park_reason);
    WIRE_FIELD(wire, task->info.kill_pending);
    WIRE_FIELD(wire, task->info.mbox_len);
    WIRE_FIELD(wire, task->info.mbox_peak);
    WIRE_FIELD(wire, task->info.mbox_cap);
    WIRE_FIELD(wire, task->info.mbox_saved);
    WIRE_FIELD(wire, task->info.mbox_recv_total);
    WIRE_FIELD(wire, task->info.mbox_drop_total);
    WIRE_FIELD(wire, task->kind);
    WIRE_FIELD(wire, task->loop);
    WIRE_FIELD(wire, task->migratable);
    WIRE_FIELD(wire, task->daemon);
    WIRE_FIELD(wire, task->hibernating);
    WIRE_FIELD(wire, task->entry);
    WIRE_FIELD(wire, task->spawn_site);
    WIRE_FIELD(wire, task->waits_for);
    WIRE_FIELD(wire, task->has_timeout);
    WIRE_FIELD(wire, task->wait_object);
    n_blockers =
        wire_list(wire, task->blockers, wire->is_reading ? 0 : task->n_blockers, XTC_BLOCKERS_MAX);
    if (wire->is_reading) {
        task->n_blockers = n_blockers;
    }
    WIRE_FIELD(wire, task->parked_ns);
    WIRE_FIELD(wire, task->run_ns);
    WIRE_FIELD(wire, task->long_turns_ns);
    wire_text(wire, task->name, sizeof task->name);
    WIRE_FIELD(wire, task->parent);
    WIRE_FIELD(wire, task->group);
    wire_text(wire, task->group_name, sizeof task->group_name);
    wire_text(wire, task->wait_text, sizeof task->wait_text);
}

void xtc__wire_pass_loop(struct xtc__wire *wire, xtc_loop_detail_t *loop) {
    WIRE_FIELD(wire, loop->number);
    WIRE_FIELD(wire, loop->info.loop_id);
    WIRE_FIELD(wire, loop->info.n_procs);
    WIRE_FIELD(wire, loop->info.n_alive);
    WIRE_FIELD(wire, loop->info.tasks_run);
    WIRE_FIELD(wire, loop->info.steals);
    WIRE_FIELD(wire, loop->thread_id);
    WIRE_FIELD(wire, loop->n_ready);
    WIRE_FIELD(wire, loop->n_stealable);
    WIRE_FIELD(wire, loop->n_parked);
    WIRE_FIELD(wire, loop->n_polling);
    WIRE_FIELD(wire, loop->running);
    WIRE_FIELD(wire, loop->busy_ns);
    WIRE_FIELD(wire, loop->stalled_ns);
    WIRE_FIELD(wire, loop->delay_sum_ns);
    (void)wire_list(wire, loop->delay_counts, XTC_DELAY_BUCKETS, XTC_DELAY_BUCKETS);
}

void xtc__wire_pass_module(struct xtc__wire *wire, struct xtc__wire_module *module) {
    WIRE_FIELD(wire, module->start);
    WIRE_FIELD(wire, module->end);
    WIRE_FIELD(wire, module->offset);
    wire_text(wire, module->path, sizeof module->path);
    wire_text(wire, module->build_id, sizeof module->build_id);
}

void xtc__wire_pass_stack(struct xtc__wire *wire, struct xtc__wire_stack *stack) {
    int count = wire->is_reading ? 0 : stack->n_frames;
    int error = count < 0 ? count : 0;

    WIRE_FIELD(wire, error);
    count = wire_list(wire, stack->frames, count > 0 ? count : 0, XTC_STACK_FRAMES_MAX);
    stack->n_frames = error < 0 ? error : count;
}
