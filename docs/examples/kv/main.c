/* The program around the server: all that it asks of the system directly is here. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>
#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "docs/examples/kv/options.h"
#include "docs/examples/kv/repair.h"
#include "docs/examples/kv/room.h"
#include "docs/examples/kv/server.h"

/* For a command that does not get as far as serving. */
__attribute__((format(printf, 1, 2))) static void report(const char *format, ...) {
    va_list args;

    va_start(args, format);
    fputs("kv: ", stderr);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
    va_end(args);
}

__attribute__((format(printf, 1, 2))) static void log_warning(const char *format, ...) {
    va_list args;

    va_start(args, format);
    xtc_vlog(XTC_LOG_WARN, format, args);
    va_end(args);
}

static void announce(const char *host, int port) {
    printf(strchr(host, ':') != NULL ? "kv listening on [%s]:%d\n" : "kv listening on %s:%d\n",
           host, port);
    fflush(stdout);
}

struct disk_query {
    const char *dir;
    int64_t free_bytes;
};

static int query_disk(void *arg) {
    struct disk_query *query = arg;
    struct statvfs status;

    /* A file system without a fixed size, such as ramfs, gives zeros. */
    if (statvfs(query->dir, &status) == 0 && status.f_blocks != 0) {
        query->free_bytes = (int64_t)status.f_bavail * (int64_t)status.f_frsize;
    }
    return 0;
}

static int64_t free_bytes(const char *dir) {
    struct disk_query query = {dir, INT64_MAX};

    xtc_blocking_run(query_disk, &query, NULL);
    return query.free_bytes;
}

static _Noreturn void die(const char *doing, const char *what) {
    report("cannot %s %s: %s", doing, what, strerror(errno));
    exit(EXIT_FAILURE);
}

/* Makes the directory if need be, and locks it until the program ends, however it ends. */
static void claim_dir(const char *dir, bool may_make) {
    bool is_new = may_make && mkdir(dir, 0777) == 0;
    int fd, parent;

    if (may_make && !is_new && errno != EEXIST) {
        die("make the directory", dir);
    }
    if ((fd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0) {
        die("open the directory", dir);
    }
    if (flock(fd, LOCK_EX | LOCK_NB) != 0) {
        if (errno != EWOULDBLOCK) {
            die("lock the directory", dir);
        }
        report("%s is in use by another kv", dir);
        exit(EXIT_FAILURE);
    }
    if (is_new) {
        if ((parent = openat(fd, "..", O_RDONLY | O_CLOEXEC)) < 0 || fsync(parent) != 0) {
            die("sync the parent of", dir);
        }
        close(parent);
    }
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;

    if (getrlimit(RLIMIT_NOFILE, &limit) == 0) {
        limit.rlim_cur = limit.rlim_max;
        setrlimit(RLIMIT_NOFILE, &limit);
    }
}

/* Half of a limit on the address space is left for code, threads and the allocator's waste. */
static int64_t memory_cap(int given_mib) {
    struct rlimit limit;

    if (given_mib == 0 && getrlimit(RLIMIT_AS, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
#ifdef __GLIBC__
        mallopt(M_ARENA_MAX, 1); /* or each thread that allocates reserves 64 MiB of it */
#endif
        return (int64_t)(limit.rlim_cur / 2);
    }
    return (int64_t)given_mib << 20;
}

static int serve(void *config) {
    struct kv_server *server = kv_server_start(config);

    return server != NULL && kv_server_join(server) ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int repair(void *config) {
    xtc_mask_enter(); /* a cancel would look like a failing disk; a second signal ends it */
    return kv_repair(config) ? EXIT_SUCCESS : EXIT_FAILURE;
}

int main(int argc, char **argv) {
    struct kv_options options = kv_options_parse(argc, argv);
    struct kv_config *config = &options.config;
    xtc_main_opts_t opts = {.n_loops = options.n_loops, .grace_ns = XTC_FOREVER};

    config->ready = announce;
    config->report = options.repairs ? report : log_warning;
    config->free_bytes = free_bytes;
    if (getentropy(&config->seed, sizeof config->seed) != 0) {
        die("get", "a random seed");
    }
    /* A file at its size limit, or a closed stdout, is an error to handle and no reason to die. */
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    raise_descriptor_limit();
    kv_room_set(memory_cap(options.max_memory_mib));
    claim_dir(config->dir, !options.repairs);
    return xtc_main(options.repairs ? repair : serve, config, &opts) == 0 ? EXIT_SUCCESS
                                                                          : EXIT_FAILURE;
}
