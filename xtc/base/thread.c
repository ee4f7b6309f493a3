#include "xtc/base/thread.h"

#include <signal.h>
#include <stdlib.h>

#include "xtc/base/crew.h"

XTC_TLS_DEFINE(struct xtc__thread, xtc__this_thread)

struct xtc__hooks xtc__hooks;

void xtc__thread_release_own(struct xtc__thread *thread) {
    if (thread->holder != NULL) {
        XTC_HOOK(release_holder)(thread->holder, NULL);
        thread->holder = NULL;
    }
    free(thread->error);
    thread->error = NULL;
}

/* A later destructor may use the library again; it then hooks anew and this runs once more. */
static void thread_exiting(void *arg) {
    struct xtc__thread *thread = arg;

    thread->exit_hooked = false;
    if (thread->member != NULL) {
        xtc__crew_leave(thread);
    }
    xtc__thread_release_own(thread);
    if (thread->signal_stack != NULL) {
        XTC_HOOK(release_signal_stack)(thread);
    }
    if (thread->cache != NULL) {
        XTC_HOOK(release_cache)(thread);
    }
}

#ifdef __APPLE__

/* Thread-locals are freed there before a key's destructor runs. C++'s destructors use this. */
void thread_tlv_atexit(void (*fn)(void *arg), void *arg) __asm__("__tlv_atexit");

static bool thread_call_at_exit(struct xtc__thread *thread) {
    thread_tlv_atexit(thread_exiting, thread);
    return true;
}

#else

static pthread_once_t thread_key_once = PTHREAD_ONCE_INIT;
static pthread_key_t thread_key;
static bool thread_key_made;

static void thread_key_make(void) {
    thread_key_made = pthread_key_create(&thread_key, thread_exiting) == 0;
}

static bool thread_call_at_exit(struct xtc__thread *thread) {
    (void)pthread_once(&thread_key_once, thread_key_make);
    return thread_key_made && pthread_setspecific(thread_key, thread) == 0;
}

#endif

bool xtc__thread_hook_exit(struct xtc__thread *thread) {
    thread->exit_hooked = thread->exit_hooked || thread_call_at_exit(thread);
    return thread->exit_hooked;
}

int xtc__thread_start(pthread_t *thread, void *(*main)(void *arg), void *arg) {
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS};
    sigset_t blocked, before;
    int errnum;

    (void)sigfillset(&blocked);
    for (size_t i = 0; i < sizeof faults / sizeof faults[0]; i++) {
        (void)sigdelset(&blocked, faults[i]);
    }
    (void)pthread_sigmask(SIG_SETMASK, &blocked, &before);
    errnum = pthread_create(thread, NULL, main, arg);
    (void)pthread_sigmask(SIG_SETMASK, &before, NULL);
    return errnum;
}
