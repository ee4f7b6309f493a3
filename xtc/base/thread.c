#include "xtc/base/thread.h"

#include <signal.h>
#include <stdlib.h>

#include "platforms/os/resident.h"

XTC_TLS_DEFINE(struct xtc__thread, xtc__this_thread)

/*
 * The library's threads, signal handlers and thread-exit hooks outlive any call into it, so a
 * plug-in that has the library linked in must never be unloaded. This runs as a constructor because
 * at load time the loader's lock is already held, and the code is not on a fiber's stack.
 */
__attribute__((constructor)) static void thread_keep_code_loaded(void) {
    xtc__stay_resident();
}

void xtc__thread_release_own(struct xtc__thread *thread) {
    if (thread->locks != NULL) {
        thread->locks->run(thread->locks);
        thread->locks = NULL;
    }
    free(thread->error);
    thread->error = NULL;
    thread->error_was_lost = false;
}

/*
 * Runs when a thread exits. If a later thread-local destructor uses the library again, the hook is
 * registered again and this runs once more.
 */
static void thread_exiting(void *arg) {
    struct xtc__thread *thread = arg;

    thread->exit_hooked = false;
    xtc__thread_release_own(thread);
    while (thread->finalizers != NULL) {
        struct xtc__finalizer *finalizer = thread->finalizers;
        void (*run)(struct xtc__finalizer *) = finalizer->run;

        thread->finalizers = finalizer->next;
        finalizer->run = NULL;
        run(finalizer);
    }
}

#ifdef __APPLE__

/*
 * macOS frees thread-locals before the destructors of pthread keys run. So this uses the hook that
 * C++ thread_local destructors use, which runs earlier.
 */
void thread_tlv_atexit(void (*fn)(void *arg), void *arg) __asm__("__tlv_atexit");

static bool thread_call_at_exit(struct xtc__thread *thread) {
    thread_tlv_atexit(thread_exiting, thread);
    return true;
}

#else

/*
 * The pthread key plus 1, or 0 if it has not been created. pthread_once() is not used, so that a
 * failure to create the key can be retried.
 */
static uint64_t thread_key;

static bool thread_call_at_exit(struct xtc__thread *thread) {
    uint64_t known = XTC_LOAD(&thread_key, ACQUIRE); /* pairs with the CAS that publishes the key */
    pthread_key_t key;

    if (known == 0) {
        if (pthread_key_create(&key, thread_exiting) != 0) {
            return false;
        }
        if (!XTC_CAS(&thread_key, &known, (uint64_t)key + 1, RELEASE)) {
            (void)pthread_key_delete(key);
        }
        known = XTC_LOAD(&thread_key, ACQUIRE);
    }
    return pthread_setspecific((pthread_key_t)(known - 1), thread) == 0;
}

#endif

uint64_t xtc__thread_serial(void) {
    static uint64_t n_given;
    struct xtc__thread *thread = xtc__this_thread();

    if (thread->serial == 0) {
        thread->serial = __atomic_add_fetch(&n_given, 1, __ATOMIC_RELAXED);
    }
    return thread->serial;
}

bool xtc__thread_hook_exit(struct xtc__thread *thread) {
    thread->exit_hooked = thread->exit_hooked || thread_call_at_exit(thread);
    return thread->exit_hooked;
}

bool xtc__at_thread_exit(struct xtc__finalizer *finalizer, void (*run)(struct xtc__finalizer *)) {
    struct xtc__thread *thread = xtc__this_thread();

    if (finalizer->run == NULL && xtc__thread_hook_exit(thread)) {
        *finalizer = (struct xtc__finalizer){run, thread->finalizers};
        thread->finalizers = finalizer;
    }
    return finalizer->run != NULL;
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
