/* What inspection says of a wait on a channel: its name, its length, and who could end the wait. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "xtc/chan/chan.h"

static bool chan_lists(const uint64_t *tasks, int count, uint64_t task_id) {
    for (int i = 0; i < count; i++) {
        if (tasks[i] == task_id) {
            return true;
        }
    }
    return false;
}

void xtc__chan_add_user(struct xtc__chan *chan, enum xtc__chan_side side, uint64_t task_id) {
    struct xtc__chan_users *users = &chan->users[side];

    chan->ends[side].last_user = task_id;
    if (task_id == 0) {
        users->has_thread = true;
    } else if (users->has_more || chan_lists(users->tasks, users->count, task_id)) {
        return;
    } else if (users->count < XTC__CHAN_USERS_MAX) {
        users->tasks[users->count++] = task_id;
    } else {
        users->has_more = true;
    }
}

/* A task cannot end its own wait, so it is left out. */
static void chan_add_partners(const struct xtc__chan_users *users, xtc_proc_detail_t *out,
                              struct xtc__chan_partners *partners) {
    bool has_other = false;

    for (int i = 0; i < users->count; i++) {
        uint64_t task_id = users->tasks[i];

        has_other |= task_id != out->info.pid;
        if (task_id == out->info.pid || chan_lists(out->blockers, out->n_blockers, task_id)) {
            continue;
        }
        if (out->n_blockers < XTC_BLOCKERS_MAX) {
            out->blockers[out->n_blockers++] = task_id;
        } else {
            partners->has_unknown = true;
        }
    }
    partners->has_unknown |= users->has_more || !has_other;
    partners->has_outside |= users->has_thread;
}

bool xtc__chan_describe(uint64_t token, enum xtc__chan_side side, xtc_proc_detail_t *out,
                        struct xtc__chan_partners *partners) {
    struct xtc__chan *chan = xtc__chan_find(token);
    size_t length = strlen(out->wait_text);
    char *text = out->wait_text + length;
    size_t room = sizeof out->wait_text - length;

    if (!xtc__spin_try_out_of_order(&chan->lock)) {
        return false;
    }
    if (chan->live_token != token) {
        (void)snprintf(text, room, "%#" PRIx64 " (destroyed)", token);
    } else if (chan->limit[0] != '\0') {
        (void)snprintf(text, room, "%s (%zu of %zu)", chan->limit, chan->len, chan->cap);
    } else {
        (void)snprintf(text, room, "%#" PRIx64 " (%zu of %zu)", token, chan->len, chan->cap);
    }
    chan_add_partners(&chan->users[!side], out, partners);
    xtc__spin_unlock_out_of_order(&chan->lock);
    return true;
}

void xtc__chan_describe_end(xtc_proc_detail_t *out, struct xtc__chan_partners partners) {
    if (partners.has_outside || partners.has_unknown) {
        out->blockers[0] = XTC_PID_NONE;
        out->n_blockers = partners.has_outside;
    }
}
