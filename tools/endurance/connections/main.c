/*
 * Runs many short connections through xtc_serve(), with kills, resets and half-closes, and fails
 * unless it ends with the descriptors and memory that it began with. Usage: connections [COUNT]
 */
#include <dirent.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <xtc.h>

/* Several servers, since each has only so many ports for clients that linger in TIME_WAIT. */
enum { SERVERS = 8, CLIENTS = 64, LIMIT = 6, RESIDENT_SLACK_KIB = 4096 };
enum ending { CLOSE, HALF_CLOSE, RESET, KILL_HANDLER, KILL_CLIENT, HALF_A_LINE, N_ENDINGS };

#define PATIENCE (60 * XTC_SEC)

static xtc_server_t *servers[SERVERS];
static atomic_long n_handled;

static void require(int is_true, const char *what) {
    if (!is_true) {
        fprintf(stderr, "connections: %s; the last error is %s\n", what, xtc_last_error());
        exit(EXIT_FAILURE);
    }
}

/* Sends its pid, so that the client can kill it, and then echoes lines. */
static void handle(xtc_stream_t stream, void *unused) {
    xtc_pid_t self = xtc_self();
    int rc = xtc_stream_write(stream, &self, sizeof self, XTC_FOREVER);
    char line[64];
    size_t n = 0;

    (void)unused;
    n_handled++;
    (void)xtc_proc_unwind_on_kill((int)xtc_sim_rand(2));
    while (rc == XTC_OK &&
           xtc_stream_read_until(stream, "\n", line, sizeof line, &n, XTC_FOREVER) == XTC_OK) {
        rc = xtc_stream_write(stream, line, n, XTC_FOREVER);
    }
}

static void end_connection(xtc_stream_t stream, xtc_pid_t handler, enum ending ending) {
    const struct linger at_once = {.l_onoff = 1};
    char rest[16];
    size_t n = 0;

    if (ending == HALF_CLOSE) {
        require(xtc_stream_shutdown(stream) == XTC_OK &&
                    xtc_stream_read_exact(stream, rest, 4, PATIENCE) == XTC_OK &&
                    xtc_stream_read(stream, rest, sizeof rest, &n, PATIENCE) == XTC_OK && n == 0,
                "a half-closed connection lost its reply");
    } else if (ending == RESET) {
        require(
            setsockopt(xtc_stream_fd(stream), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) == 0,
            "SO_LINGER was refused");
    } else if (ending == KILL_HANDLER) {
        require(xtc_exit_pid(handler, 9) == XTC_OK, "the handler ended early");
        require(xtc_stream_read_exact(stream, rest, sizeof rest, PATIENCE) != XTC_E_AGAIN,
                "a killed handler's connection stayed open");
    } else if (ending == KILL_CLIENT) {
        (void)xtc_proc_unwind_on_kill(0);
        (void)xtc_exit_pid(xtc_self(), 0);
        (void)xtc_stream_read(stream, rest, sizeof rest, &n, PATIENCE);
    } else if (ending == HALF_A_LINE) {
        require(xtc_stream_write(stream, "thr", 3, PATIENCE) == XTC_OK, "a write failed");
    }
}

static int visit(void *unused) {
    int port = xtc_server_port(servers[xtc_sim_rand(SERVERS)]);
    xtc_stream_t stream = 0;
    xtc_pid_t handler = XTC_PID_NONE;
    char line[16] = "";
    size_t n = 0;

    (void)unused;
    require(xtc_stream_connect("127.0.0.1", port, NULL, PATIENCE, &stream) == XTC_OK &&
                xtc_stream_write(stream, "one\ntwo\n", 8, PATIENCE) == XTC_OK &&
                xtc_stream_read_exact(stream, &handler, sizeof handler, PATIENCE) == XTC_OK &&
                xtc_stream_read_until(stream, "\n", line, sizeof line, &n, PATIENCE) == XTC_OK &&
                n == 4 && memcmp(line, "one\n", n) == 0,
            "a line did not come back");
    end_connection(stream, handler, (enum ending)xtc_sim_rand(N_ENDINGS));
    return 0;
}

static int run_connections(void *count) {
    xtc_group_t *clients;

    for (int i = 0; i < SERVERS; i++) {
        require(xtc_serve(&(xtc_serve_opts_t){.max_connections = LIMIT}, handle, NULL,
                          &servers[i]) == XTC_OK,
                "a server did not start");
    }
    require(xtc_group_create(&(xtc_group_opts_t){.limit = CLIENTS}, &clients) == XTC_OK,
            "no group");
    for (long i = 0; i < *(long *)count; i++) {
        require(xtc_group_spawn(clients, visit, NULL) == XTC_OK, "a client did not start");
    }
    require(xtc_group_join(clients) == XTC_OK, "a client failed");
    /* With no limit on the grace, a handler that has missed its client's end would hang this. */
    for (int i = 0; i < SERVERS; i++) {
        require(xtc_server_stop(servers[i], XTC_FOREVER) == XTC_OK, "a server did not stop");
    }
    return 0;
}

struct reading {
    long n_descriptors, counted_bytes, resident_kib;
};

static struct reading run_and_read(long count) {
    struct reading reading = {0};
    char line[128];
    FILE *status;
    DIR *folder;

    require(xtc_main(run_connections, &count, &(xtc_main_opts_t){.n_loops = 2}) == 0, "no run");
    reading.counted_bytes = (long)xtc_mem_used();
    require((status = fopen("/proc/self/status", "r")) != NULL, "/proc cannot be read");
    while (fgets(line, sizeof line, status) != NULL) {
        if (strncmp(line, "RssAnon:", 8) == 0) {
            reading.resident_kib = strtol(line + 8, NULL, 10);
        }
    }
    (void)fclose(status);
    require((folder = opendir("/proc/self/fd")) != NULL, "/proc cannot be read");
    while (readdir(folder) != NULL) {
        reading.n_descriptors++;
    }
    (void)closedir(folder);
    printf("after %ld: %ld descriptors, %ld bytes counted, %ld KiB resident\n", n_handled,
           reading.n_descriptors, reading.counted_bytes, reading.resident_kib);
    return reading;
}

int main(int argc, char **argv) {
    long count = argc > 1 ? strtol(argv[1], NULL, 10) : 100000;
    struct reading before = run_and_read(1000);
    struct reading after = run_and_read(count);

    require(n_handled == count + 1000, "a connection had no handler");
    require(after.n_descriptors == before.n_descriptors, "descriptors have leaked");
    require(after.counted_bytes == before.counted_bytes, "memory has leaked");
#ifndef SANITIZED
    require(after.resident_kib < before.resident_kib + RESIDENT_SLACK_KIB, "the resident set grew");
#endif
    return 0;
}
