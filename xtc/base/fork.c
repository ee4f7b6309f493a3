#include "xtc/base/fork.h"

#include <pthread.h>

#include "xtc/base/thread.h"

/*
 * This mutex is held across a fork. Otherwise a module could register in the middle of one, and its
 * handler would release locks that it had not taken.
 */
static pthread_mutex_t fork_mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t fork_once = PTHREAD_ONCE_INIT;
static xtc__fork_fn fork_handlers[XTC__FORK_MODULE_COUNT];

static void fork_prepare(void) {
    (void)pthread_mutex_lock(&fork_mutex);
    for (int module = 0; module < XTC__FORK_MODULE_COUNT; module++) {
        if (fork_handlers[module] != NULL) {
            fork_handlers[module](XTC__FORK_PREPARE);
        }
    }
}

static void fork_finish(enum xtc__fork_phase phase) {
    for (int module = XTC__FORK_MODULE_COUNT - 1; module >= 0; module--) {
        if (fork_handlers[module] != NULL) {
            fork_handlers[module](phase);
        }
    }
    (void)pthread_mutex_unlock(&fork_mutex);
}

static void fork_parent(void) {
    fork_finish(XTC__FORK_PARENT);
}

static void fork_child(void) {
    fork_finish(XTC__FORK_CHILD);
}

static void fork_register(void) {
    (void)pthread_atfork(fork_prepare, fork_parent, fork_child);
}

void xtc__fork_register(enum xtc__fork_module module, xtc__fork_fn fn) {
    xtc__runtime_enter();
    if (XTC_LOAD(&fork_handlers[module], ACQUIRE) != NULL) {
        return;
    }
    (void)pthread_once(&fork_once, fork_register);
    (void)pthread_mutex_lock(&fork_mutex);
    XTC_STORE(&fork_handlers[module], fn, RELEASE);
    (void)pthread_mutex_unlock(&fork_mutex);
}
