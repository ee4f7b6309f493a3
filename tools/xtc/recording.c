#include "tools/xtc/recording.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/xtc/command.h"
#include "tools/xtc/text/human.h"
#include "tools/xtc/text/output.h"

enum { PROGRESS_MS = 100 };

static volatile sig_atomic_t is_interrupted;

static void on_interrupt(int signo) {
    (void)signo;
    is_interrupted = 1;
}

/*
 * The output. A regular file is written under a temporary name and then renamed. Anything else,
 * such as a pipe, is written directly.
 */
struct destination {
    FILE *file;
    char final[PATH_MAX];
    char temporary[PATH_MAX + 8]; /* empty if it is written directly */
};

static bool make_absolute(const char *path, char out[PATH_MAX]) {
    char here[PATH_MAX] = "";

    if (realpath(path, out) != NULL) {
        return true;
    }
    if (path[0] != '/' && getcwd(here, sizeof here) == NULL) {
        return false;
    }
    errno = ENAMETOOLONG;
    return snprintf(out, PATH_MAX, "%s%s%s", here, path[0] != '/' ? "/" : "", path) < PATH_MAX;
}

static bool destination_open(struct destination *to, const char *path) {
    struct stat found;
    int fd;

    to->temporary[0] = '\0';
    if (strcmp(path, "-") == 0) {
        fd = dup(STDOUT_FILENO);
    } else if (stat(path, &found) == 0 && !S_ISREG(found.st_mode)) {
        fd = open(path, O_WRONLY | O_CLOEXEC);
    } else if (!make_absolute(path, to->final)) {
        return false;
    } else {
        (void)snprintf(to->temporary, sizeof to->temporary, "%s.XXXXXX", to->final);
        fd = mkstemp(to->temporary);
    }
    to->file = fd >= 0 ? fdopen(fd, "w") : NULL;
    return to->file != NULL;
}

/*
 * Closes the output, and keeps it only if `is_whole` and every write succeeded. Returns whether it
 * was kept. If a write failed, errno says why.
 */
static bool destination_close(struct destination *to, bool is_whole) {
    bool is_kept = (ferror(to->file) | fclose(to->file)) == 0 && is_whole &&
                   (to->temporary[0] == '\0' || rename(to->temporary, to->final) == 0);
    int errnum = errno;

    if (!is_kept && to->temporary[0] != '\0') {
        (void)unlink(to->temporary);
    }
    errno = errnum;
    return is_kept;
}

static void wait_with_progress(struct client *client, int64_t duration_ns) {
    bool is_shown = isatty(STDERR_FILENO) != 0;
    int64_t start_ns = xtc_clock_mono();
    struct pollfd gone = {.fd = client_fd(client), .events = POLLIN};

    if (duration_ns != 0 && !is_shown) {
        (void)complain(EXIT_OK, "recording for %s", human_ns(duration_ns).text);
    }
    for (int64_t passed_ns = 0; passed_ns < duration_ns && !is_interrupted && gone.revents == 0;
         passed_ns = xtc_clock_mono() - start_ns) {
        int64_t left_ms = (duration_ns - passed_ns) / XTC_MS + 1;

        if (is_shown) {
            (void)fprintf(stderr, "\rxtc: recording, %.1f of %g s; Ctrl-C ends it early",
                          (double)passed_ns / XTC_SEC, (double)duration_ns / XTC_SEC);
        }
        (void)poll(&gone, 1, left_ms < PROGRESS_MS ? (int)left_ms : PROGRESS_MS);
    }
    if (duration_ns != 0 && is_shown) {
        (void)fputc('\n', stderr);
    }
}

static int record_into(struct recording *recording, const struct destination *to) {
    struct client *client;
    int code = client_open(recording->target, &client);

    code = code == EXIT_OK ? recording->begin(client, recording) : code;
    if (code == EXIT_OK) {
        wait_with_progress(client, recording->duration_ns);
        code = recording->fetch(client, to->file, to->temporary[0] != '\0' ? to->final : NULL);
    }
    client_close(client);
    return code;
}

int recording_run(struct recording *recording) {
    const struct sigaction interrupt = {.sa_handler = on_interrupt, .sa_flags = SA_RESTART};
    struct sigaction hang_up;
    struct destination to;
    long bytes;
    int code;

    if (!destination_open(&to, recording->path)) {
        return complain(EXIT_FAILED, "cannot write %s: %s", recording->path, strerror(errno));
    }
    (void)sigaction(SIGINT, &interrupt, NULL);
    (void)sigaction(SIGTERM, &interrupt, NULL);
    /* Under nohup, SIGHUP is ignored and must stay so. */
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN) {
        (void)sigaction(SIGHUP, &interrupt, NULL);
    }
    code = record_into(recording, &to);
    bytes = to.temporary[0] != '\0' ? ftell(to.file) : -1;
    if (!destination_close(&to, code == EXIT_OK)) {
        return code != EXIT_OK
                   ? complain(code, "%s", client_error())
                   : complain(EXIT_FAILED, "cannot write %s: %s", recording->path, strerror(errno));
    }
    return bytes < 0 ? EXIT_OK
                     : complain(EXIT_OK, "wrote %s; %s %s", human_bytes((uint64_t)bytes).text,
                                recording->how_to_read, recording->path);
}
