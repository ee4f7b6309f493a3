/*
 * Usage: plugin_host_fixture early|late CXX_PLUGIN [C_PLUGIN]...
 *
 * A C program that opens a C++ plug-in, before its loop runs or in a process. Three processes then
 * yield while they handle exceptions 1, 2 and 3, and print what they rethrow. The C plug-ins are
 * opened beforehand, and the last one is closed again just before the C++ one takes its place.
 */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <xtc.h>

static char **paths;
static int (*pause_in_catch)(int number, void (*pause)(void));

static void require(int holds, const char *what) {
    if (!holds) {
        (void)fprintf(stderr, "failed: %s\n", what);
        exit(1);
    }
}

static void open_cxx_plugin(void) {
    void *plugin = dlopen(paths[0], RTLD_NOW | RTLD_LOCAL);

    require(plugin != NULL, paths[0]);
    *(void **)&pause_in_catch = dlsym(plugin, "pause_in_catch");
    require(pause_in_catch != NULL, "dlsym");
}

static void rethrow(void *number) {
    printf("%d", pause_in_catch((int)(intptr_t)number, xtc_yield));
}

static void lead(void *unused) {
    (void)unused;
    for (char **path = paths + 1; *path != NULL; path++) {
        void *plugin = dlopen(*path, RTLD_NOW);

        require(plugin != NULL, *path);
        xtc_yield();
        if (path[1] == NULL) {
            require(dlclose(plugin) == 0 && dlopen(*path, RTLD_NOW | RTLD_NOLOAD) == NULL,
                    "the C plug-in is unloaded");
        }
    }
    if (pause_in_catch == NULL) {
        open_cxx_plugin();
    }
    for (intptr_t number = 2; number <= 3; number++) {
        require(xtc_proc_spawn(xtc_loop_current(), rethrow, (void *)number, NULL, NULL) == XTC_OK,
                "spawn");
    }
    rethrow((void *)1); /* in the very turn that opened the plug-in */
}

int main(int argc, char **argv) {
    xtc_loop_t *loop = NULL;

    require(argc >= 3, "usage");
    paths = argv + 2;
    if (strcmp(argv[1], "early") == 0) {
        open_cxx_plugin();
    }
    require(xtc_loop_init(&loop) == XTC_OK &&
                xtc_proc_spawn(loop, lead, NULL, NULL, NULL) == XTC_OK &&
                xtc_loop_run(loop) == XTC_OK && xtc_loop_fini(loop) == XTC_OK,
            "the loop runs");
    return 0;
}
