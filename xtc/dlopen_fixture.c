/*
 * Usage: dlopen_fixture LIBRARY
 * Loads libxtc as a plug-in would be loaded, and runs a process on a thread that is older than the
 * load and ends after the dlclose(). Then it does all of that again. It prints what they received.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <xtc.h>

static const char *path;
static void *library;

static void require(int holds, const char *what) {
    if (!holds) {
        fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static void *find(const char *name) {
    void *function = dlvsym(library, name, "XTC_2.0");

    require(function != NULL, name);
    return function;
}

#define CALL(name, ...) require(((__typeof__(&(name)))find(#name))(__VA_ARGS__) == XTC_OK, #name)

static void receive(void *number) {
    CALL(xtc_proc_sleep, XTC_MS);
    CALL(xtc_recv_into, number, sizeof(int), NULL, XTC_FOREVER);
}

static void *load_and_run(void *number) {
    const int answer = 42;
    xtc_loop_t *loop;
    xtc_pid_t pid;

    library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    require(library != NULL, path);
    CALL(xtc_loop_init, &loop);
    CALL(xtc_proc_spawn, loop, receive, number, NULL, &pid);
    CALL(xtc_send, pid, &answer, sizeof answer);
    CALL(xtc_loop_run, loop);
    CALL(xtc_loop_fini, loop);
    require(dlclose(library) == 0, "dlclose");
    return NULL;
}

int main(int argc, char **argv) {
    int numbers[2] = {0, 0};

    require(argc == 2, "the library is the one argument");
    path = argv[1];
    for (int i = 0; i < 2; i++) {
        pthread_t thread;

        require(pthread_create(&thread, NULL, load_and_run, &numbers[i]) == 0 &&
                    pthread_join(thread, NULL) == 0,
                "a thread");
    }
    printf("%d %d\n", numbers[0], numbers[1]);
    return 0;
}
