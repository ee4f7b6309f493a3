#include "xtc/base/crew.h"

#include <stdlib.h>

#include "platforms/os.h"
#include "xtc/base/fork.h"

int xtc__crew_signo;

static pthread_mutex_t crew_mutex = PTHREAD_MUTEX_INITIALIZER;
static struct xtc__list crew_members = XTC_LIST_INIT(crew_members);
static struct xtc__list crew_inherited = XTC_LIST_INIT(crew_inherited); /* never used again */

static void crew_fork(enum xtc__fork_phase phase) {
    if (phase == XTC__FORK_PREPARE) {
        (void)pthread_mutex_lock(&crew_mutex);
        return;
    }
    while (phase == XTC__FORK_CHILD && !xtc__list_empty(&crew_members)) {
        struct xtc__list *member = crew_members.next;

        xtc__list_remove(member);
        xtc__list_append(&crew_inherited, member);
        xtc__this_thread()->member = NULL;
    }
    (void)pthread_mutex_unlock(&crew_mutex);
}

struct xtc__list *xtc__crew_lock(void) {
    xtc__fork_watch(XTC__FORK_CREW, crew_fork);
    (void)pthread_mutex_lock(&crew_mutex);
    return &crew_members;
}

void xtc__crew_unlock(void) {
    (void)pthread_mutex_unlock(&crew_mutex);
}

static void crew_announce(struct xtc__crew_member *member, bool has_joined) {
    void (*changed)(struct xtc__crew_member *, bool) = XTC_HOOK(crew_changed);

    if (changed != NULL) {
        changed(member, has_joined);
    }
}

void xtc__crew_join(void) {
    struct xtc__thread *thread = xtc__this_thread();
    struct xtc__crew_member *member;

    if (thread->member != NULL || !xtc__thread_hook_exit(thread) ||
        (member = calloc(1, sizeof *member)) == NULL) {
        return;
    }
    member->thread = pthread_self();
    member->id = xtc__os_thread_id();
    thread->member = member;
    xtc__list_append(xtc__crew_lock(), &member->link);
    crew_announce(member, true);
    xtc__crew_unlock();
}

void xtc__crew_leave(struct xtc__thread *thread) {
    struct xtc__crew_member *member = thread->member;

    thread->member = NULL;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    (void)xtc__crew_lock();
    crew_announce(member, false);
    xtc__list_remove(&member->link);
    xtc__crew_unlock();
    free(member);
}
