#include "inspect/admin/wire.h"

#include <string.h>

#include "inspect/admin/wire_fields.h"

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

void xtc__wire_pass_end(struct xtc__wire *wire, struct xtc__wire_end *end) {
    XTC__WIRE_FIELD(wire, end->status);
    xtc__wire_text(wire, end->cause, sizeof end->cause);
}

void xtc__wire_pass_program(struct xtc__wire *wire, struct xtc__wire_program *program) {
    XTC__WIRE_FIELD(wire, program->pid);
    xtc__wire_text(wire, program->name, sizeof program->name);
    xtc__wire_text(wire, program->version, sizeof program->version);
    XTC__WIRE_FIELD(wire, program->now_ns);
    XTC__WIRE_FIELD(wire, program->uptime_ns);
    XTC__WIRE_FIELD(wire, program->n_procs);
    XTC__WIRE_FIELD(wire, program->recorded);
    XTC__WIRE_FIELD(wire, program->runtime.n_loops);
    XTC__WIRE_FIELD(wire, program->runtime.mem_cap_bytes);
    XTC__WIRE_FIELD(wire, program->runtime.mem_used_bytes);
    XTC__WIRE_FIELD(wire, program->pool.n_threads);
    XTC__WIRE_FIELD(wire, program->pool.max_threads);
    XTC__WIRE_FIELD(wire, program->pool.n_running);
    XTC__WIRE_FIELD(wire, program->pool.n_queued);
    XTC__WIRE_FIELD(wire, program->pool.n_done);
    XTC__WIRE_FIELD(wire, program->resident_bytes);
}

void xtc__wire_pass_task(struct xtc__wire *wire, xtc_proc_detail_t *task) {
    int n_blockers;

    XTC__WIRE_FIELD(wire, task->info.pid);
    XTC__WIRE_FIELD(wire, task->info.run_state);
    XTC__WIRE_FIELD(wire, task->info.park_reason);
    XTC__WIRE_FIELD(wire, task->info.kill_pending);
    XTC__WIRE_FIELD(wire, task->info.mbox_len);
    XTC__WIRE_FIELD(wire, task->info.mbox_peak);
    XTC__WIRE_FIELD(wire, task->info.mbox_cap);
    XTC__WIRE_FIELD(wire, task->info.mbox_saved);
    XTC__WIRE_FIELD(wire, task->info.mbox_recv_total);
    XTC__WIRE_FIELD(wire, task->info.mbox_drop_total);
    XTC__WIRE_FIELD(wire, task->kind);
    XTC__WIRE_FIELD(wire, task->loop);
    XTC__WIRE_FIELD(wire, task->migratable);
    XTC__WIRE_FIELD(wire, task->daemon);
    XTC__WIRE_FIELD(wire, task->hibernating);
    XTC__WIRE_FIELD(wire, task->entry);
    XTC__WIRE_FIELD(wire, task->spawn_site);
    XTC__WIRE_FIELD(wire, task->waits_for);
    XTC__WIRE_FIELD(wire, task->has_timeout);
    XTC__WIRE_FIELD(wire, task->wait_object);
    n_blockers = xtc__wire_list(wire, task->blockers, wire->is_reading ? 0 : task->n_blockers,
                                XTC_BLOCKERS_MAX);
    if (wire->is_reading) {
        task->n_blockers = n_blockers;
    }
    XTC__WIRE_FIELD(wire, task->parked_ns);
    XTC__WIRE_FIELD(wire, task->run_ns);
    XTC__WIRE_FIELD(wire, task->long_turns_ns);
    xtc__wire_text(wire, task->name, sizeof task->name);
    XTC__WIRE_FIELD(wire, task->parent);
    XTC__WIRE_FIELD(wire, task->group);
    xtc__wire_text(wire, task->group_name, sizeof task->group_name);
    xtc__wire_text(wire, task->wait_text, sizeof task->wait_text);
    if (wire->is_reading) {
        memset(task->senders, 0, sizeof task->senders);
    }
    (void)xtc__wire_list(wire, task->senders,
                         task->senders[0] != XTC_PID_NONE ? XTC_SENDERS_MAX : 0, XTC_SENDERS_MAX);
}

void xtc__wire_pass_loop(struct xtc__wire *wire, xtc_loop_detail_t *loop) {
    XTC__WIRE_FIELD(wire, loop->number);
    XTC__WIRE_FIELD(wire, loop->info.loop_id);
    XTC__WIRE_FIELD(wire, loop->info.n_procs);
    XTC__WIRE_FIELD(wire, loop->info.n_alive);
    XTC__WIRE_FIELD(wire, loop->info.tasks_run);
    XTC__WIRE_FIELD(wire, loop->info.steals);
    XTC__WIRE_FIELD(wire, loop->thread_id);
    XTC__WIRE_FIELD(wire, loop->n_ready);
    XTC__WIRE_FIELD(wire, loop->n_stealable);
    XTC__WIRE_FIELD(wire, loop->n_parked);
    XTC__WIRE_FIELD(wire, loop->n_polling);
    XTC__WIRE_FIELD(wire, loop->running);
    XTC__WIRE_FIELD(wire, loop->busy_ns);
    XTC__WIRE_FIELD(wire, loop->stalled_ns);
    XTC__WIRE_FIELD(wire, loop->delay_sum_ns);
    (void)xtc__wire_list(wire, loop->delay_counts, XTC_DELAY_BUCKETS, XTC_DELAY_BUCKETS);
}

void xtc__wire_pass_module(struct xtc__wire *wire, struct xtc__wire_module *module) {
    XTC__WIRE_FIELD(wire, module->start);
    XTC__WIRE_FIELD(wire, module->end);
    XTC__WIRE_FIELD(wire, module->offset);
    xtc__wire_text(wire, module->path, sizeof module->path);
    xtc__wire_text(wire, module->build_id, sizeof module->build_id);
}

void xtc__wire_pass_stack(struct xtc__wire *wire, struct xtc__wire_stack *stack) {
    int count = wire->is_reading ? 0 : stack->n_frames;
    int error = count < 0 ? count : 0;

    XTC__WIRE_FIELD(wire, error);
    count = xtc__wire_list(wire, stack->frames, count > 0 ? count : 0, XTC_STACK_FRAMES_MAX);
    stack->n_frames = error < 0 ? error : count;
}
