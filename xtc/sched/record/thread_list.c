#include "xtc/sched/record/thread_list.h"

#include <stdlib.h>

#include "platforms/os/os.h"
#include "xtc/base/fork.h"

struct xtc__profiler_calls xtc__profiler_calls;
int xtc__profiler_signo;

static pthread_mutex_t listed_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xtc__list listed_threads = XTC_LIST_INIT(listed_threads);
/* A forked child moves the parent's entries here, and never uses them again. */
static struct xtc__list listed_before_fork = XTC_LIST_INIT(listed_before_fork);

struct listed_own {
    struct xtc__finalizer at_exit;
    struct xtc__listed_thread *entry;
};

XTC_TLS_DECLARE(struct listed_own, xtc__listed_own)
XTC_TLS_DEFINE(struct listed_own, xtc__listed_own)

struct xtc__listed_thread *xtc__this_listed_thread(void) {
    return xtc__listed_own()->entry;
}

static void listed_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&listed_mutex);
        return;
    }
    while (phase == XTC__FORK_CHILD && !xtc__list_empty(&listed_threads)) {
        struct xtc__list *link = listed_threads.next;

        xtc__list_remove(link);
        xtc__list_append(&listed_before_fork, link);
        xtc__listed_own()->entry = NULL;
    }
    (void)pthread_mutex_unlock(&listed_mutex);
}

struct xtc__list *xtc__thread_list_lock(void) {
    xtc__fork_register(XTC__FORK_THREAD_LIST, listed_fork);
    (void)pthread_mutex_lock(&listed_mutex);
    return &listed_threads;
}

void xtc__thread_list_unlock(void) {
    (void)pthread_mutex_unlock(&listed_mutex);
}

const struct xtc__listed_thread *xtc__listed_thread_find(int id) {
    XTC_LIST_EACH(node, &listed_threads) {
        struct xtc__listed_thread *entry = XTC_CONTAINER_OF(node, struct xtc__listed_thread, link);

        if (entry->id == id) {
            if (entry->stack_top == 0) {
                xtc__os_thread_stack(entry->thread, &entry->stack_bottom, &entry->stack_top);
            }
            return entry;
        }
    }
    return NULL;
}

static void listed_announce(struct xtc__listed_thread *entry, bool is_added) {
    if (xtc__profiler_calls.thread_changed != NULL) {
        xtc__profiler_calls.thread_changed(entry, is_added);
    }
}

static void listed_remove(struct xtc__finalizer *finalizer) {
    struct listed_own *own = (struct listed_own *)finalizer;
    struct xtc__listed_thread *entry = own->entry;

    if (entry == NULL) {
        return;
    }
    own->entry = NULL;
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* the profiler's signal handler reads `own->entry` */
    (void)xtc__thread_list_lock();
    listed_announce(entry, false);
    xtc__list_remove(&entry->link);
    xtc__thread_list_unlock();
    free(entry);
}

void xtc__thread_list_add(void) {
    struct listed_own *own = xtc__listed_own();
    struct xtc__listed_thread *entry;

    if (own->entry != NULL || !xtc__at_thread_exit(&own->at_exit, listed_remove) ||
        (entry = calloc(1, sizeof *entry)) == NULL) {
        return;
    }
    entry->thread = pthread_self();
    entry->id = xtc__os_thread_id();
    own->entry = entry;
    xtc__list_append(xtc__thread_list_lock(), &entry->link);
    listed_announce(entry, true);
    xtc__thread_list_unlock();
}
