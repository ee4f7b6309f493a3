#include "xtc/proc/relation.h"

#include "xtc/proc/down.h"

/* The top bits of a relation's token. No pid, timer or address has them. */
enum { RELATION_TOKEN_TAG = 0x2000 };

int xtc__relation_make(const char *call, enum xtc__relation_kind kind, struct xtc__relation **out) {
    struct xtc__relation *relation;
    void *slot = NULL;
    int rc =
        xtc__slot_alloc(XTC__SLOTS_RELATIONS, sizeof *relation, RELATION_TOKEN_TAG, call, &slot);

    if (rc != XTC_OK) {
        return rc;
    }
    relation = slot;
    relation->kind = kind;
    relation->ends[0].signal = xtc__signal_alloc(call);
    relation->ends[1].signal = kind == XTC__RELATION_LINK ? xtc__signal_alloc(call) : NULL;
    if (relation->ends[0].signal == NULL ||
        (kind == XTC__RELATION_LINK && relation->ends[1].signal == NULL)) {
        xtc__relation_free(relation);
        return XTC_E_NOMEM;
    }
    *out = relation;
    return XTC_OK;
}

void xtc__relation_free(struct xtc__relation *relation) {
    for (int side = 0; side < 2; side++) {
        if (relation->ends[side].signal != NULL) {
            xtc__block_free(relation->ends[side].signal);
        }
    }
    xtc__slot_free(XTC__SLOTS_RELATIONS, sizeof *relation, relation);
}

static void relations_lock(struct xtc__proc *a, struct xtc__proc *b) {
    xtc__spin_lock(&((uintptr_t)a < (uintptr_t)b ? a : b)->relations_lock, XTC__RANK_RELATIONS);
    if (a != b) {
        xtc__spin_lock(&((uintptr_t)a < (uintptr_t)b ? b : a)->relations_lock, XTC__RANK_RELATIONS);
    }
}

static void relations_unlock(struct xtc__proc *a, struct xtc__proc *b) {
    xtc__spin_unlock(&a->relations_lock, XTC__RANK_RELATIONS);
    if (a != b) {
        xtc__spin_unlock(&b->relations_lock, XTC__RANK_RELATIONS);
    }
}

static struct xtc__relation_end *relation_far_end(const struct xtc__relation_end *end) {
    return &end->relation->ends[end == &end->relation->ends[0]];
}

/* Adds a relation to the lists of both processes. The caller holds both relations locks. */
static void relation_insert(struct xtc__relation *relation, struct xtc__proc *first,
                            struct xtc__proc *second) {
    for (int side = 0; side < 2; side++) {
        struct xtc__relation_end *end = &relation->ends[side];
        struct xtc__proc *proc = side == 0 ? first : second;

        XTC_STORE(&end->proc, proc, RELAXED);
        end->relation = relation;
        end->next = proc->relations;
        end->link = &proc->relations;
        if (end->next != NULL) {
            end->next->link = &end->next;
        }
        XTC_STORE(&proc->relations, end, RELAXED);
    }
    XTC_STORE(&relation->active_ref, relation->slot.token, RELEASE);
}

/* Removes a relation from the lists of both processes. The caller holds both relations locks. */
static void relation_remove(struct xtc__relation *relation) {
    XTC_ASSERT(XTC_PEEK(&relation->active_ref) == relation->slot.token);
    XTC_STORE(&relation->active_ref, 0, RELAXED);
    for (int side = 0; side < 2; side++) {
        struct xtc__relation_end *end = &relation->ends[side];

        /*
         * This is a release because an exiting process that finds its list empty takes no lock
         * before its slot is reused.
         */
        XTC_STORE(end->link, end->next, RELEASE);
        if (end->next != NULL) {
            end->next->link = end->link;
        }
    }
}

/*
 * Adds the relation between the caller and `pid`, or returns false if that is not live. The caller
 * holds both relations locks. An exiting process closes its mailbox, and then reads its list
 * without the relations lock. Holding the mailbox's lock here puts the whole insertion before the
 * close, so the exit cannot miss it.
 */
static bool relation_tie(struct xtc__relation *relation, struct xtc__proc *self,
                         struct xtc__proc *peer, xtc_pid_t pid) {
    uint64_t state;

    if (!xtc__proc_lock_live(peer, pid, &state)) {
        return false;
    }
    relation_insert(relation, self, peer);
    xtc__proc_unlock(peer, state);
    return true;
}

void xtc__relation_tie_child(struct xtc__relation *relation, struct xtc__proc *self,
                             struct xtc__proc *child) {
    relations_lock(self, child);
    relation_insert(relation, self, child);
    relations_unlock(self, child);
}

/*
 * Returns the link between two processes, or NULL. The caller holds both relations locks. A link is
 * in both lists, so walking them side by side can stop at the end of the shorter one.
 */
static struct xtc__relation *relation_find_link(const struct xtc__proc *self,
                                                const struct xtc__proc *peer, xtc_pid_t pid) {
    const struct xtc__relation_end *ours = self->relations;
    const struct xtc__relation_end *theirs = peer->relations;

    for (; ours != NULL && theirs != NULL; ours = ours->next, theirs = theirs->next) {
        struct xtc__relation *found = NULL;

        if (ours->relation->kind == XTC__RELATION_LINK && relation_far_end(ours)->proc == peer) {
            found = ours->relation;
        } else if (theirs->relation->kind == XTC__RELATION_LINK &&
                   relation_far_end(theirs)->proc == self) {
            found = theirs->relation;
        }
        if (found != NULL) {
            /*
             * The slot's process is in a relation, so it has not been reaped and its id can be
             * read. But if `pid` is stale, it is a different process.
             */
            return peer->task.id == pid ? found : NULL;
        }
    }
    return NULL;
}

int xtc_link(xtc_pid_t pid) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__proc *peer = xtc__proc_find(pid);
    struct xtc__relation *relation;
    bool existed;
    bool tied;
    int rc;

    if (self == NULL || peer == NULL) {
        return self == NULL ? xtc__fail_not_proc(__func__) : xtc__fail_dead(__func__, pid);
    }
    if (pid == self->task.id) {
        return XTC_OK;
    }
    rc = xtc__relation_make(__func__, XTC__RELATION_LINK, &relation);
    if (rc != XTC_OK) {
        return rc;
    }
    relations_lock(self, peer);
    existed = relation_find_link(self, peer, pid) != NULL;
    tied = !existed && relation_tie(relation, self, peer, pid);
    relations_unlock(self, peer);
    if (!tied) {
        xtc__relation_free(relation);
    }
    return existed || tied ? XTC_OK : xtc__fail_dead(__func__, pid);
}

int xtc_unlink(xtc_pid_t pid) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__proc *peer = xtc__proc_find(pid);
    struct xtc__relation *relation;

    if (self == NULL || peer == NULL) {
        return self == NULL ? xtc__fail_not_proc(__func__) : xtc__fail_dead(__func__, pid);
    }
    relations_lock(self, peer);
    relation = relation_find_link(self, peer, pid);
    if (relation != NULL) {
        relation_remove(relation);
    }
    relations_unlock(self, peer);
    if (relation != NULL) {
        xtc__relation_free(relation);
    }
    return XTC_OK;
}

int xtc_proc_trap_exit(int enabled) {
    struct xtc__proc *self = xtc__proc_self();

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    relations_lock(self, self);
    self->traps_exits = enabled != 0;
    relations_unlock(self, self);
    return XTC_OK;
}

/*
 * Queues the DOWN or EXIT of `end` in the mailbox of `proc`. Returns true if the caller must call
 * xtc__mailbox_tell_watermark().
 */
static bool relation_signal(struct xtc__relation_end *end, struct xtc__proc *proc,
                            const xtc_down_info_t *info) {
    int rc;

    xtc__signal_fill(end->signal, info);
    rc = xtc__mailbox_put(proc, proc->task.id, end->signal, XTC__PUT_ALWAYS, NULL);
    if (rc >= XTC_OK) {
        end->signal = NULL;
    }
    return rc == XTC__PUT_WATERMARK;
}

int xtc_monitor(xtc_pid_t pid, uint64_t *ref) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__proc *target = xtc__proc_find(pid);
    struct xtc__relation *relation;
    xtc_down_info_t info = {.pid = pid, .kind = XTC_DOWN_KIND_NOPROC, .reason = XTC_DOWN_NOPROC};
    bool tied = false;
    int rc;

    if (self == NULL || pid == XTC_PID_NONE) {
        return self == NULL ? xtc__fail_not_proc(__func__) : xtc__fail_dead(__func__, pid);
    }
    rc = xtc__relation_make(__func__, XTC__RELATION_MONITOR, &relation);
    if (rc != XTC_OK) {
        return rc;
    }
    info.ref = relation->slot.token;
    if (ref != NULL) {
        *ref = info.ref;
    }
    if (target != NULL) {
        relations_lock(self, target);
        tied = relation_tie(relation, self, target, pid);
        relations_unlock(self, target);
    }
    if (!tied) {
        bool crossed = relation_signal(&relation->ends[0], self, &info);

        xtc__relation_free(relation);
        if (crossed) {
            xtc__mailbox_tell_watermark(self, self->task.id);
        }
    }
    return XTC_OK;
}

int xtc_demonitor(uint64_t ref) {
    struct xtc__proc *self = xtc__proc_self();
    struct xtc__relation *relation = xtc__slot_find(XTC__SLOTS_RELATIONS, sizeof *relation, ref);
    struct xtc__proc *target = self;
    bool active;
    bool ours;

    if (self == NULL) {
        return xtc__fail_not_proc(__func__);
    }
    if (relation == NULL || ref >> XTC__TOKEN_TAG_SHIFT != RELATION_TOKEN_TAG) {
        return xtc__fail(XTC_E_INVAL, __func__, "this is not a monitor's reference");
    }
    if (XTC_LOAD(&relation->active_ref, ACQUIRE) == ref) {
        target = XTC_LOAD(&relation->ends[1].proc, RELAXED);
    }
    /*
     * Take the lock even if the monitor is over. An exiting target holds our lock until it has
     * queued the DOWN, so that message is in the mailbox by the time that this call returns.
     */
    relations_lock(self, target);
    active = XTC_LOAD(&relation->active_ref, ACQUIRE) == ref;
    ours = active && relation->kind == XTC__RELATION_MONITOR && relation->ends[0].proc == self;
    if (ours) {
        relation_remove(relation);
    }
    relations_unlock(self, target);
    if (ours) {
        xtc__relation_free(relation);
        return XTC_OK;
    }
    return active ? xtc__fail(XTC_E_INVAL, __func__, "the monitor is another process's")
                  : xtc__fail(XTC_E_NOTFOUND, __func__, "the monitor is over");
}

/*
 * Takes the relations locks of the caller and of the peer in its first relation, and returns that
 * peer. Returns NULL, with no lock held, if the caller has no relation.
 */
static struct xtc__proc *relations_lock_first(struct xtc__proc *self) {
    struct xtc__proc *peer = self;

    while (XTC_LOAD(&self->relations, ACQUIRE) != NULL) {
        struct xtc__proc *locked = peer;

        relations_lock(self, locked);
        peer = self->relations != NULL ? relation_far_end(self->relations)->proc : NULL;
        if (peer == locked) {
            return peer;
        }
        relations_unlock(self, locked);
    }
    return NULL;
}

void xtc__relations_announce(struct xtc__proc *self, enum xtc_down_kind kind, int reason) {
    struct xtc__proc *peer;

    while ((peer = relations_lock_first(self)) != NULL) {
        struct xtc__relation_end *far = relation_far_end(self->relations);
        struct xtc__relation *relation = far->relation;
        bool is_link = relation->kind == XTC__RELATION_LINK;
        xtc_down_info_t info = {
            self->task.id, (int)kind, reason, is_link ? 0 : relation->slot.token, {0}};
        xtc_pid_t peer_pid = peer->task.id;
        bool crossed = false;

        /*
         * The relation keeps the peer from being reaped, so it is removed only after the peer has
         * been told.
         */
        if (is_link ? peer->traps_exits : far->signal != NULL) {
            crossed = relation_signal(far, peer, &info);
        } else if (is_link && reason != 0) {
            (void)xtc__task_wake(&peer->task, peer_pid, xtc__state_kill(reason));
        }
        relation_remove(relation);
        relations_unlock(self, peer);
        xtc__relation_free(relation);
        if (crossed) {
            xtc__mailbox_tell_watermark(peer, peer_pid);
        }
    }
}
