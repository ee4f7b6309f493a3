/*
 * Steps that use mutexes, read-write locks, semaphores and condition variables. They check mutual
 * exclusion, and that no grant is lost.
 */
#include <xtc_sync.h>

#include "xtc/sim/explore/program.h"

enum { UNITS = 2 };

/* A set of holders is a mask with a bit for each actor's index, and this bit for a pool thread. */
enum { A_THREAD = 1 << ACTORS_MAX };

static struct locks {
    xtc_amutex_t *mutex;
    xtc_arwlock_t *rwlock;
    xtc_sem_t *sem;
    xtc_acond_t *cond;
    unsigned mutex_holders, readers, writers;
    /* Set when an exclusive holder ends without unlocking, and cleared by the repair. */
    bool mutex_is_poisoned, rwlock_is_poisoned;
    unsigned units_held[ACTORS_MAX];
    int n_items; /* protected by the mutex; consumers wait on `cond` until it is not 0 */
    xtc_sem_t *handoffs[ACTORS_MAX * STEPS_MAX];
    int n_handoffs;
} locks;

static unsigned bit_of(const struct actor *actor) {
    return 1u << actor->index;
}

void locks_reset(void) {
    locks = (struct locks){0};
    INSIST(xtc_amutex_create(&locks.mutex));
    INSIST(xtc_arwlock_create(&locks.rwlock));
    INSIST(xtc_sem_create(UNITS, &locks.sem));
    INSIST(xtc_acond_create(&locks.cond));
}

static void mutex_entered(unsigned holder) {
    REQUIRE(locks.mutex_holders == 0, "a mutex has two holders");
    REQUIRE(!locks.mutex_is_poisoned, "a poisoned mutex was taken");
    locks.mutex_holders = holder;
}

/* Locks and repairs the mutex after XTC_E_POISONED. Another actor may have repaired it first. */
static bool mutex_repair(struct actor *self) {
    int64_t timeout_ns = wait_begin(self, WAIT_MUTEX);

    if (wait_end(self, xtc_amutex_lock_to_repair(locks.mutex, timeout_ns), 0) != XTC_OK) {
        return false;
    }
    REQUIRE(xtc_amutex_owner_died(locks.mutex) == locks.mutex_is_poisoned, "the poison is wrong");
    locks.mutex_is_poisoned = false;
    INSIST(xtc_amutex_mark_repaired(locks.mutex));
    return true;
}

static bool mutex_enter(struct actor *self) {
    int rc = xtc_amutex_lock(locks.mutex, wait_begin(self, WAIT_MUTEX));

    if (wait_end(self, rc, MAY(XTC_E_POISONED)) != XTC_OK &&
        (rc != XTC_E_POISONED || !mutex_repair(self))) {
        return false;
    }
    mutex_entered(bit_of(self));
    return true;
}

static void mutex_leave(void) {
    locks.mutex_holders = 0;
    INSIST(xtc_amutex_unlock(locks.mutex));
}

/* It locks several times, so that a waiter can lose the race often enough to be handed the lock. */
void step_mutex(struct actor *self) {
    for (unsigned n = 1 + roll(&self->dice, 3); n > 0 && mutex_enter(self); n--) {
        step_pause(self);
        mutex_leave();
    }
}

void locks_visit_as_thread(int64_t timeout_ns) {
    int rc = xtc_amutex_lock(locks.mutex, timeout_ns);

    if (ALLOW(rc, MAY(XTC_E_POISONED) | (timeout_ns != XTC_FOREVER ? MAY(XTC_E_AGAIN) : 0)) ==
        XTC_OK) {
        mutex_entered(A_THREAD);
        tally(SAW_THREAD_LOCKED);
        xtc_sim_switch_point();
        mutex_leave();
    }
}

static void rwlock_repair(struct actor *self) {
    int64_t timeout_ns = wait_begin(self, WAIT_WRITE_LOCK);

    if (wait_end(self, xtc_arwlock_lock_to_repair(locks.rwlock, timeout_ns), 0) == XTC_OK) {
        REQUIRE(locks.writers == 0 && locks.readers == 0, "a repairer is not alone");
        REQUIRE(xtc_arwlock_owner_died(locks.rwlock) == locks.rwlock_is_poisoned,
                "the poison is wrong");
        locks.rwlock_is_poisoned = false;
        INSIST(xtc_arwlock_mark_repaired(locks.rwlock));
        INSIST(xtc_arwlock_unlock(locks.rwlock));
    }
}

void step_rwlock(struct actor *self) {
    bool writes = one_in(&self->dice, 2);
    unsigned *holders = writes ? &locks.writers : &locks.readers;
    int rc = writes ? xtc_arwlock_wrlock(locks.rwlock, wait_begin(self, WAIT_WRITE_LOCK))
                    : xtc_arwlock_rdlock(locks.rwlock, wait_begin(self, WAIT_READ_LOCK));

    if (wait_end(self, rc, MAY(XTC_E_POISONED)) == XTC_E_POISONED) {
        rwlock_repair(self);
    }
    if (rc != XTC_OK) {
        return;
    }
    REQUIRE(!locks.rwlock_is_poisoned, "a poisoned read-write lock was taken");
    REQUIRE(locks.writers == 0 && !(writes && locks.readers != 0), "a writer is not alone");
    tally_if(locks.readers != 0, SAW_READERS_TOGETHER);
    *holders |= bit_of(self);
    step_pause(self);
    *holders &= ~bit_of(self);
    INSIST(xtc_arwlock_unlock(locks.rwlock));
}

static void sem_give_back(const struct actor *self) {
    unsigned n = locks.units_held[self->index];

    locks.units_held[self->index] = 0;
    if (n != 0) {
        INSIST(xtc_sem_post(locks.sem, n));
    }
}

void step_sem(struct actor *self) {
    unsigned n = 1 + roll(&self->dice, UNITS);
    unsigned n_held = 0;

    if (wait_end(self, xtc_sem_acquire(locks.sem, n, wait_begin(self, WAIT_SEM)), 0) != XTC_OK) {
        return;
    }
    locks.units_held[self->index] = n;
    for (int i = 0; i < ACTORS_MAX; i++) {
        n_held += locks.units_held[i];
    }
    REQUIRE(n_held <= UNITS, "a semaphore gave more than it had");
    step_pause(self);
    sem_give_back(self);
}

void step_produce(struct actor *self) {
    bool unlocks_first = one_in(&self->dice, 2);

    if (!mutex_enter(self)) {
        return;
    }
    locks.n_items++;
    if (unlocks_first) {
        mutex_leave();
    }
    INSIST(one_in(&self->dice, 4) ? xtc_acond_broadcast(locks.cond) : xtc_acond_signal(locks.cond));
    if (!unlocks_first) {
        step_pause(self);
        mutex_leave();
    }
}

void step_consume(struct actor *self) {
    int rc = XTC_OK;

    if (!mutex_enter(self)) {
        return;
    }
    while (locks.n_items == 0 && rc == XTC_OK) {
        locks.mutex_holders = 0;
        rc = xtc_acond_wait(locks.cond, locks.mutex, wait_begin(self, WAIT_COND));
        if (wait_end(self, rc, MAY(XTC_E_POISONED)) == XTC_E_ABORTED || rc == XTC_E_POISONED) {
            return;
        }
        mutex_entered(bit_of(self));
    }
    /*
     * A consumer that timed out takes no item. So if its wait swallowed a signal, the item is left
     * while another consumer waits, and the referee notices.
     */
    locks.n_items -= rc == XTC_OK;
    mutex_leave();
}

static void post(void *sem) {
    INSIST(xtc_sem_post(sem, 1));
}

/*
 * Checks that a waiter may destroy a semaphore at once, while its waker is still in xtc_sem_post().
 */
void step_handoff(struct actor *self) {
    xtc_sem_t **sem;

    REQUIRE(locks.n_handoffs < (int)COUNT_OF(locks.handoffs), "the model is too small");
    sem = &locks.handoffs[locks.n_handoffs++];
    INSIST(xtc_sem_create(0, sem));
    errand_start(&self->dice, post, *sem);
    if (wait_end(self, xtc_sem_acquire(*sem, 1, wait_begin(self, WAIT_HANDOFF)), 0) == XTC_OK) {
        xtc_sem_destroy(*sem);
        *sem = NULL;
    }
}

bool locks_item_is_due(void) {
    return locks.n_items != 0;
}

/*
 * The library releases the actor's locks after this hook. A semaphore's units have no owner, so
 * they are given back here.
 */
void locks_forget(struct actor *self) {
    tally_if(((locks.mutex_holders | locks.readers | locks.writers) & bit_of(self)) != 0,
             SAW_HOLDER_KILLED);
    locks.mutex_is_poisoned |= (locks.mutex_holders & bit_of(self)) != 0;
    locks.rwlock_is_poisoned |= (locks.writers & bit_of(self)) != 0;
    locks.mutex_holders &= ~bit_of(self);
    locks.readers &= ~bit_of(self);
    locks.writers &= ~bit_of(self);
    sem_give_back(self);
}

void locks_finish(void) {
    REQUIRE(xtc_amutex_holders(locks.mutex, NULL, 0) == 0, "a mutex is still held");
    REQUIRE(xtc_arwlock_holders(locks.rwlock, NULL, 0) == 0, "a read-write lock is still held");
    REQUIRE(xtc_sem_count(locks.sem) == UNITS, "a semaphore has lost units");
    for (int i = 0; i < locks.n_handoffs; i++) {
        REQUIRE(locks.handoffs[i] == NULL || xtc_sem_count(locks.handoffs[i]) == 1,
                "a wait that failed has taken a unit");
        xtc_sem_destroy(locks.handoffs[i]);
    }
    xtc_amutex_destroy(locks.mutex);
    xtc_arwlock_destroy(locks.rwlock);
    xtc_sem_destroy(locks.sem);
    xtc_acond_destroy(locks.cond);
}
