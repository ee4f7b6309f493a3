#include "inspect/tail/crash.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "inspect/tail/timeline.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/interrupt.h"
#include "xtc/base/error.h"
#include "xtc/base/report.h"
#include "xtc/base/seam.h"
#include "xtc/base/text.h"
#include "xtc/base/writer.h"

/* If a second thread crashes, it waits this long for the first one's dump before it carries on. */
enum { CRASH_WAIT_MS = 10000 };

/*
 * The least time between two dumps for one signal. A program that handles the signal and carries on
 * may get it thousands of times a second.
 */
#define CRASH_INTERVAL_NS (5 * XTC_SEC)

static const int crash_signals[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
enum { CRASH_N_SIGNALS = sizeof crash_signals / sizeof crash_signals[0] };

static struct {
    struct sigaction earlier;
    /* Our handler is installed, or one that replaced it may pass signals on to it. */
    bool in_chain;
    int64_t next_dump_ns; /* protected by `crash_is_busy` */
} crash_handlers[CRASH_N_SIGNALS];

/*
 * An atomic flag that serves as a lock which a signal handler can take. It protects `crash_path`,
 * `crash_folder_fd`, `crash_folder` and the dump's file.
 */
static bool crash_is_busy;
static char crash_path[PATH_MAX];
/* The folder of `crash_path`, which is kept open because a chroot() may hide it. */
static int crash_folder_fd = -1;
static struct stat crash_folder;

/* The path with its "%p" still in it, which a forked child keeps. */
static char crash_pattern[PATH_MAX];

static bool crash_lock(void) {
    for (int ms = 0; __atomic_exchange_n(&crash_is_busy, true, __ATOMIC_ACQUIRE); ms++) {
        if (ms == CRASH_WAIT_MS) {
            return false;
        }
        (void)poll(NULL, 0, 1);
    }
    return true;
}

static void crash_unlock(void) {
    __atomic_store_n(&crash_is_busy, false, __ATOMIC_RELEASE);
}

/*
 * Whether `crash_folder_fd` is still our folder. The program may have closed all its descriptors,
 * and reused the number.
 */
static bool crash_has_folder(void) {
    struct stat now;

    return crash_folder_fd >= 0 && fstat(crash_folder_fd, &now) == 0 &&
           now.st_dev == crash_folder.st_dev && now.st_ino == crash_folder.st_ino;
}

static void crash_close_folder(void) {
    if (crash_has_folder()) {
        (void)close(crash_folder_fd);
    }
    crash_folder_fd = -1;
}

/*
 * Opens the dump's file. If the program can no longer write at its path, as after setuid(), this
 * makes a file in /tmp and puts that path in `spare`. Returns a descriptor, or -1 with errno set.
 */
static int crash_open(char *spare, size_t cap) {
    const int flags = O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    int fd = -1, errnum;

    if (crash_has_folder()) {
        fd =
            xtc__os_above_stdio(openat(crash_folder_fd, strrchr(crash_path, '/') + 1, flags, 0600));
        if (fd < 0 && errno == EMFILE) {
            crash_close_folder(); /* to free a descriptor for the next attempt */
        }
    }
    fd = fd >= 0 ? fd : xtc__os_open(crash_path, flags, 0600);
    errnum = errno;
    if (fd >= 0 || (errnum != EACCES && errnum != EPERM && errnum != ENOENT)) {
        return fd;
    }
    (void)xtc__text_expand_pid(spare, cap, "/tmp/xtc-crash-%p.json");
    (void)unlink(spare);
    if ((fd = xtc__os_open(spare, flags | O_EXCL, 0600)) < 0) {
        spare[0] = '\0';
        errno = errnum;
    }
    return fd;
}

/*
 * Writes the dump, and says so on stderr. It writes only to a regular file, because the reader of a
 * FIFO could keep the program from ever ending.
 */
static void crash_write(void) {
    char spare[48] = "";
    int fd = crash_open(spare, sizeof spare);
    struct stat file;
    int errnum = fd < 0 || fstat(fd, &file) != 0 ? errno
                 : !S_ISREG(file.st_mode)        ? EINVAL
                                                 : xtc__timeline_write(fd, xtc__write_all, true);
    char line[256] = "";

    if (fd >= 0) {
        (void)close(fd);
    }
    if (errnum != 0) {
        xtc__text_add(line, sizeof line, "errno ");
        xtc__text_add_number(line, sizeof line, (uint64_t)errnum);
    }
    xtc__text_add(line, sizeof line,
                  errnum == 0 ? "the flight recorder's timeline is in "
                              : " kept the flight recorder's timeline from ");
    xtc__text_add(line, sizeof line, spare[0] != '\0' ? spare : crash_path);
    xtc__report_to_stderr(line);
}

static void crash_handle(int signo, siginfo_t *info, void *context) {
    int saved_errno = errno;
    int i = 0;

    while (crash_signals[i] != signo) {
        i++;
    }
    if (crash_lock()) {
        if (crash_path[0] != '\0' &&
            xtc__real_seam.clock_mono() >= crash_handlers[i].next_dump_ns) {
            crash_write();
            crash_handlers[i].next_dump_ns = xtc__real_seam.clock_mono() + CRASH_INTERVAL_NS;
        }
        crash_unlock();
    }
    errno = saved_errno;
    xtc__interrupt_pass_on_fatal(&crash_handlers[i].earlier, signo, info, context);
}

/*
 * Installs our handler for one signal. It does not replace a handler that may pass the signal on to
 * ours, because the two would then call each other for ever.
 */
static void crash_install(int i) {
    struct sigaction ours = {.sa_sigaction = crash_handle,
                             .sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART};
    struct sigaction now;

    if (sigaction(crash_signals[i], NULL, &now) != 0 || now.sa_sigaction == crash_handle ||
        (crash_handlers[i].in_chain && now.sa_handler != SIG_DFL && now.sa_handler != SIG_IGN)) {
        return;
    }
    crash_handlers[i].earlier = now;
    /* All signals are blocked, so that a preemption tick cannot switch fibers in the handler. */
    (void)sigfillset(&ours.sa_mask);
    crash_handlers[i].in_chain = sigaction(crash_signals[i], &ours, NULL) == 0;
}

static void crash_uninstall(int i) {
    struct sigaction now;

    if (sigaction(crash_signals[i], NULL, &now) == 0 && now.sa_sigaction == crash_handle) {
        crash_handlers[i].in_chain =
            sigaction(crash_signals[i], &crash_handlers[i].earlier, NULL) != 0;
    }
}

/*
 * Stores the pattern as an absolute path, since the program may change its directory. `absolute`
 * keeps any "%p", and `path` has it replaced by the pid.
 */
static int crash_make_path(const char *call, const char *pattern, char absolute[PATH_MAX],
                           char path[PATH_MAX]) {
    size_t length = 0;

    if (pattern[0] == '\0') {
        return xtc__fail(XTC_E_INVAL, call, "the path is empty");
    }
    if (pattern[0] != '/') {
        if (getcwd(absolute, PATH_MAX - 1) == NULL) {
            return xtc__fail_now(XTC_E_IO, errno, call, "cannot find the working directory");
        }
        length = strlen(absolute);
        absolute[length++] = '/';
    }
    memcpy(path, absolute, length);
    return (size_t)snprintf(absolute + length, PATH_MAX - length, "%s", pattern) <
                       PATH_MAX - length &&
                   xtc__text_expand_pid(path + length, PATH_MAX - length, pattern)
               ? XTC_OK
               : xtc__fail_with(XTC_E_RANGE, call, "the path is longer than %" PRIu64 " bytes",
                                PATH_MAX - 1, 0);
}

/*
 * Opens the folder of `path`. It checks now that a file can be made there, while the caller can
 * still be told.
 */
static int crash_open_folder(const char *call, const char *pattern, char *path, int *fd) {
    char *slash = strrchr(path, '/');
    char first = slash[1];
    int rc = XTC_OK;

    slash[1] = '\0';
    if (access(path, W_OK | X_OK) != 0) {
        rc = xtc__fail_now(XTC_E_IO, errno, call, "cannot make %s", pattern);
    } else {
        /* If this fails, the dump is opened by its whole path. */
        *fd = xtc__os_open(path, O_RDONLY | O_DIRECTORY, 0);
    }
    slash[1] = first;
    return rc;
}

int xtc__crash_set_path(const char *call, const char *pattern) {
    char absolute[PATH_MAX] = "", path[PATH_MAX] = "";
    int rc = pattern != NULL ? crash_make_path(call, pattern, absolute, path) : XTC_OK;
    int folder_fd = -1;

    rc = rc == XTC_OK && pattern != NULL ? crash_open_folder(call, pattern, path, &folder_fd) : rc;
    if (rc != XTC_OK) {
        return rc;
    }
    while (!crash_lock()) {
    }
    memcpy(crash_pattern, absolute, sizeof absolute);
    memcpy(crash_path, path, sizeof path);
    crash_close_folder();
    crash_folder_fd = folder_fd >= 0 && fstat(folder_fd, &crash_folder) == 0 ? folder_fd : -1;
    crash_unlock();
    for (int i = 0; i < CRASH_N_SIGNALS; i++) {
        (pattern != NULL ? crash_install : crash_uninstall)(i);
    }
    return XTC_OK;
}

void xtc__crash_forget(void) {
    crash_is_busy = false;
    crash_path[0] = '\0';
    crash_close_folder();
}

const char *xtc__crash_inherited_path(void) {
    return crash_path[0] == '\0' && crash_pattern[0] != '\0' ? crash_pattern : NULL;
}
