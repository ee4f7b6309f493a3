/*
 * Group commit. A call brings a batch, which runs at once in the group's transaction, and is left
 * unanswered. The first of a group also casts "commit" to the writer itself. That queues behind the
 * calls that came during the last commit, so they all share one write and one sync.
 */
#include "docs/examples/kv/writer.h"

#include <string.h>

/* How often expired keys are freed, and how many before others get a turn. */
#define TICK_NS (100 * XTC_MS)
enum { RECLAIM_PER_TICK = 2000 };

struct member {
    xtc_svr_call_t *call;
    struct kv_batch *batch;
    /* The batch as it came, to go back to if the commit fails. */
    size_t n_done, replies_len;
    struct kv_state state;
};

int kv_writer_run(const struct kv_writer *writer, struct kv_batch *batch) {
    int rc;

    /* The writer borrows the batch, so the caller must not die and free it. */
    xtc_mask_enter();
    rc = xtc_svr_call(writer->pid, &batch, sizeof batch, NULL, NULL, XTC_FOREVER);
    xtc_mask_leave();
    return rc;
}

static int join_group(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    struct kv_writer *writer = state;
    struct kv_batch *batch = *(struct kv_batch *const *)request;
    struct member member = {xtc_svr_call_save(call), batch, batch->n_done, batch->replies.len,
                            batch->session.state};
    int rc = XTC_OK;

    (void)size;
    if (writer->group.len == 0) {
        writer->txn = kv_txn_begin(writer->store);
        rc = xtc_svr_cast(writer->pid, "commit", sizeof "commit");
    }
    kv_buffer_append(&writer->group, &member, sizeof member);
    kv_run_all(batch, &writer->txn, NULL);
    return rc;
}

/* Any reply may depend on the lost changes, so the batch runs again without them. */
static void refuse(struct kv_writer *writer, const struct member *member, int error) {
    member->batch->n_done = member->n_done;
    member->batch->session.state = member->state;
    member->batch->replies.len = member->replies_len;
    kv_run_all(member->batch, &writer->txn, strerror(error));
}

/* Logs the changes and then shows them, or drops them and returns an errno. */
static int save_changes(struct kv_writer *writer) {
    int error = kv_log_append(&writer->log, &writer->txn.changes);

    if (error == 0) {
        kv_txn_commit(&writer->txn);
    } else {
        kv_txn_abort(&writer->txn);
    }
    if (error != 0 && !writer->is_refusing) {
        writer->config->report("cannot write %s: %s; refusing writes", writer->log.path,
                               strerror(error));
    } else if (error == 0 && writer->is_refusing) {
        writer->config->report("%s takes writes again", writer->log.path);
    }
    writer->is_refusing = error != 0;
    return error;
}

static int arm_tick(struct kv_writer *writer, int64_t delay_ns) {
    if (writer->tick != NULL || writer->store->expiry.count == 0) {
        return XTC_OK;
    }
    return xtc_send_after(writer->pid, "tick", sizeof "tick", delay_ns, &writer->tick);
}

static int commit_group(void *state, const void *msg, size_t size) {
    struct kv_writer *writer = state;
    const struct member *members = (const struct member *)writer->group.data;
    int error, rc = XTC_OK;

    (void)msg, (void)size;
    xtc_mask_enter();
    error = writer->txn.changes.count != 0 ? save_changes(writer) : 0;
    for (size_t i = 0; i < writer->group.len / sizeof *members && rc == XTC_OK; i++) {
        if (error != 0) {
            refuse(writer, &members[i], error);
        }
        rc = xtc_svr_reply(members[i].call, NULL, 0);
    }
    writer->group.len = 0;
    if (error == 0) {
        kv_log_compact_if_due(&writer->log);
    }
    xtc_mask_leave();
    return rc != XTC_OK ? rc : arm_tick(writer, TICK_NS);
}

static int tick(void *state, const void *msg, size_t size) {
    struct kv_writer *writer = state;
    /* An open group runs at its own instant, at which these keys may still be live. */
    int64_t now_ms = writer->group.len != 0 ? writer->txn.now_ms : xtc_clock_real() / XTC_MS;

    (void)msg, (void)size;
    writer->tick = NULL;
    return arm_tick(writer,
                    kv_store_reclaim(writer->store, now_ms, RECLAIM_PER_TICK) ? 0 : TICK_NS);
}

static void release(void *state) {
    struct kv_writer *writer = state;

    if (writer->tick != NULL) {
        xtc_timer_cancel(writer->tick);
        writer->tick = NULL;
    }
    kv_txn_abort(&writer->txn);
    kv_buffer_free(&writer->group);
    kv_log_close(&writer->log);
}

/* A restart trusts nothing in memory, and begins from the log as the first start does. */
static int start(void *state) {
    struct kv_writer *writer = state;
    int rc;

    writer->log = (struct kv_log){.fd = -1, .new_fd = -1};
    rc = xtc_proc_at_exit(release, writer);
    if (rc != XTC_OK) {
        return rc;
    }
    writer->pid = xtc_self();
    xtc_mask_enter();
    kv_store_reset(writer->store);
    rc = kv_log_open(&writer->log, writer->config, writer->store) ? XTC_OK : XTC_E_IO;
    writer->has_failed = rc != XTC_OK;
    xtc_mask_leave();
    return rc != XTC_OK ? rc : arm_tick(writer, TICK_NS);
}

static void stop(void *state, int reason) {
    struct kv_writer *writer = state;

    if (reason == XTC_EXIT_SHUTDOWN) {
        writer->has_failed = !kv_log_finish(&writer->log);
    }
}

const xtc_svr_callbacks_t kv_writer_callbacks = {.init = start,
                                                 .handle_call = join_group,
                                                 .handle_cast = commit_group,
                                                 .handle_info = tick,
                                                 .terminate = stop};
