/*
 * Child programs. A program is reaped and signalled only under its slot's lock, and while its token
 * is live. So its number cannot have passed to another program.
 *
 * An owner that ends kills its programs and waits for them in an exit hook. If that wait cannot be
 * made, as after a forced kill, a thread reaps them.
 */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xtc_blocking.h>
#include <xtc_cmd.h>

#include "platforms/os/programs.h"
#include "xtc/sched/locals.h"
#include "xtc/stream/pipe.h"

enum {
    CMD_TOKEN_TAG = 0x2005,
    /* With no descriptor to wait on, a wait checks at these intervals. */
    CMD_PAUSE_MIN_NS = 200000,
    CMD_PAUSE_MAX_NS = 20000000,
    CMD_TEXT_BYTES = 96,
};

/* The lock protects the other fields. */
struct cmd {
    struct xtc__slot slot;
    xtc__spinlock_t lock;
    uint64_t live_token;
    struct xtc__tie tie;
    pid_t pid;              /* 0 until it has started */
    struct xtc__fd_use end; /* readable at its end; `fd` is -1 if the system has none */
    xtc_stream_t streams[3];
    bool was_asked_for[3];
    char text[CMD_TEXT_BYTES]; /* for inspection */
};

static struct cmd *cmd_lock(uint64_t token) {
    struct cmd *cmd = token >> XTC__TOKEN_TAG_SHIFT == CMD_TOKEN_TAG
                          ? xtc__slot_find(XTC__SLOTS_PROGRAMS, sizeof *cmd, token)
                          : NULL;

    xtc__runtime_enter();
    if (cmd != NULL) {
        xtc__spin_lock(&cmd->lock, XTC__RANK_WAITQ);
        if (cmd->live_token != token) {
            xtc__spin_unlock(&cmd->lock, XTC__RANK_WAITQ);
            return NULL;
        }
    }
    return cmd;
}

static void cmd_unlock(struct cmd *cmd) {
    xtc__spin_unlock(&cmd->lock, XTC__RANK_WAITQ);
}

static int cmd_fail_stale(const char *call) {
    return xtc__fail(XTC_E_INVAL, call, "this is not a program, or it has been waited for");
}

/* Makes the token stale, and frees what goes with it. Call it with the lock, which it releases. */
static void cmd_free(struct cmd *cmd) {
    bool frees_slot = xtc__tie_release(&cmd->tie);
    xtc_stream_t streams[3];
    bool is_wanted[3];
    int fd = cmd->end.fd;

    memcpy(streams, cmd->streams, sizeof streams);
    memcpy(is_wanted, cmd->was_asked_for, sizeof is_wanted);
    cmd->live_token = 0;
    cmd_unlock(cmd);
    xtc_net_close(fd);
    for (int i = 0; i < 3; i++) {
        struct xtc__stream *stream;

        if (i != STDIN_FILENO && is_wanted[i]) {
            xtc__pipe_close_at_end("xtc_cmd_wait", streams[i]);
        } else if ((stream = xtc__stream_lock(streams[i])) != NULL) {
            xtc__stream_close_locked(stream);
        }
    }
    if (frees_slot) {
        xtc__slot_free(XTC__SLOTS_PROGRAMS, sizeof *cmd, cmd);
    }
}

/* ---- Waiting ---- */

/* Waits once, and returns as xtc__pipe_await() does. Call it with the lock, which it releases. */
static int cmd_await(const char *call, struct cmd *cmd, int64_t deadline_ns, int64_t pause_ns) {
    struct xtc__fd_use end = cmd->end;
    xtc_stream_t outputs[2] = {cmd->streams[STDOUT_FILENO], cmd->streams[STDERR_FILENO]};
    char text[CMD_TEXT_BYTES];
    struct xtc__absorbing_wait wait = {call,    end.fd >= 0 ? &end : NULL, XTC_IO_READABLE,
                                       outputs, XTC_WAITS_PROGRAM,         text};
    int64_t until_ns = xtc__earlier(deadline_ns, xtc__deadline_after(pause_ns));
    int rc;

    end.call = call;
    memcpy(text, cmd->text, sizeof text);
    cmd_unlock(cmd);
    if (xtc__current_fiber() != NULL) {
        rc = xtc__pipe_await(&wait, end.fd >= 0 ? deadline_ns : until_ns);
    } else {
        int64_t left_ns = until_ns - xtc_clock_mono();

        rc = left_ns > 0 ? xtc_proc_sleep(left_ns) : XTC_OK;
    }
    if (rc == XTC_OK || rc == XTC_E_AGAIN ||
        (rc == XTC_E_IO && end.fd >= 0 && xtc__fd_was_closed(&end))) {
        return xtc_clock_mono() < deadline_ns ? XTC_OK : XTC_E_AGAIN;
    }
    return rc;
}

int xtc_cmd_wait(xtc_cmd_t *cmd, int *wait_status, int64_t timeout_ns) {
    struct xtc__task *self = xtc__current_fiber();
    int rc = self != NULL ? xtc__checkpoint(__func__, self) : XTC_OK;
    int64_t deadline_ns = xtc__deadline_after(timeout_ns);

    if (rc != XTC_OK) {
        return rc;
    }
    for (int64_t pause_ns = CMD_PAUSE_MIN_NS;;
         pause_ns = xtc__earlier(2 * pause_ns, CMD_PAUSE_MAX_NS)) {
        struct cmd *live = cmd_lock((uintptr_t)cmd);
        pid_t ended;

        if (live == NULL) {
            return cmd_fail_stale(__func__);
        }
        if ((ended = waitpid(live->pid, wait_status, WNOHANG)) != 0) {
            cmd_free(live);
            return ended > 0 ? XTC_OK
                             : xtc__fail_now(XTC_E_IO, ECHILD, __func__,
                                             "SIGCHLD is ignored, or other code took the status");
        }
        if (rc == XTC_E_AGAIN) {
            cmd_unlock(live);
            return xtc__fail(rc, __func__, "timed out, and the program is still running");
        }
        rc = cmd_await(__func__, live, deadline_ns, pause_ns);
        if (rc != XTC_OK && rc != XTC_E_AGAIN) {
            return rc == XTC_E_ABORTED ? xtc__abort_deliver(__func__, self) : rc;
        }
    }
}

/* ---- The owner's end ---- */

static void *cmd_reap(void *pid) {
    while (waitpid((pid_t)(intptr_t)pid, NULL, 0) < 0 && errno == EINTR) {
    }
    return NULL;
}

/* Frees a program, kills it, and has a thread reap it. Call it with the lock, which it releases. */
static void cmd_abandon(struct cmd *cmd) {
    pid_t pid = cmd->pid;
    pthread_t thread;

    memset(cmd->was_asked_for, 0, sizeof cmd->was_asked_for);
    if (pid == 0 || waitpid(pid, NULL, WNOHANG) != 0 || kill(pid, SIGKILL) != 0) {
        pid = 0;
    }
    cmd_free(cmd);
    if (pid != 0 && xtc__thread_start(&thread, cmd_reap, (void *)(intptr_t)pid) == 0) {
        (void)pthread_detach(thread);
    } else if (pid != 0) {
        (void)cmd_reap((void *)(intptr_t)pid);
    }
}

void xtc_cmd_destroy(xtc_cmd_t *cmd) {
    struct cmd *live = cmd_lock((uintptr_t)cmd);

    if (live != NULL) {
        cmd_abandon(live);
    }
}

static void cmd_on_owners_end(struct xtc__tie *tie) {
    struct cmd *cmd = XTC_CONTAINER_OF(tie, struct cmd, tie);

    if (cmd_lock(XTC_PEEK(&cmd->slot.token)) != NULL) {
        tie->owner = XTC_PID_NONE;
        cmd_abandon(cmd);
    } else {
        xtc__slot_free(XTC__SLOTS_PROGRAMS, sizeof *cmd, cmd);
    }
}

static void cmd_disown(uint64_t token) {
    struct cmd *cmd = cmd_lock(token);

    if (cmd != NULL) {
        (void)xtc__tie_release(&cmd->tie);
        cmd_unlock(cmd);
    }
}

static const struct xtc__tie_ops cmd_tie_ops = {cmd_on_owners_end, cmd_disown};

static void cmd_end_all(void *unused) {
    struct xtc__error *error = xtc__current_fiber() != NULL ? &xtc__current()->fiber->error : NULL;
    struct xtc__error cause = error != NULL ? *error : (struct xtc__error){0};
    xtc_cmd_t *cmd;

    (void)unused;
    while (
        error != NULL && (cmd = (xtc_cmd_t *)(uintptr_t)xtc__ties_newest(&cmd_tie_ops)) != NULL &&
        xtc_cmd_signal(cmd, SIGKILL) == XTC_OK && xtc_cmd_wait(cmd, NULL, XTC_FOREVER) == XTC_OK) {
    }
    if (error != NULL) {
        *error = cause;
    }
}

/* ---- Starting ---- */

struct cmd_start {
    struct xtc__program_plan plan;
    struct cmd *cmd;
    xtc_stream_t
        theirs[3]; /* the program's ends of the pipes, as streams so that a kill closes them */
    bool lacks_dir;
};

/* Runs on the pool, since the system holds the thread until the program has been loaded. */
static int cmd_spawn(void *arg) {
    struct cmd_start *start = arg;
    struct stat status;
    pid_t pid = 0;
    int errnum = xtc__os_start_program(&start->plan, &pid);

    start->cmd->pid = errnum == 0 ? pid : 0;
    start->lacks_dir = errnum != 0 && start->plan.dir != NULL &&
                       (stat(start->plan.dir, &status) != 0 || !S_ISDIR(status.st_mode));
    return errnum;
}

static int cmd_make_pipe(const char *call, struct cmd_start *start, int which) {
    struct xtc__stream_plan theirs = {.owner = xtc_self()};
    int ends[2];
    int errnum = xtc__os_pipe(ends);
    int ours, rc;

    if (errnum != 0) {
        return xtc__fail_now(xtc__code_of_errno(errnum), errnum, call, "cannot make a pipe");
    }
    ours = ends[which == STDIN_FILENO];
    start->plan.stdio[which] = theirs.fd = ends[which != STDIN_FILENO];
    if ((rc = xtc__stream_make(call, &theirs, &start->theirs[which])) != XTC_OK) {
        xtc_net_close(theirs.fd);
    }
    if (rc != XTC_OK || (rc = xtc_stream_from_fd(ours, &start->cmd->streams[which])) != XTC_OK) {
        xtc_net_close(ours);
    }
    return rc;
}

static int cmd_run_spawn(const char *call, struct cmd_start *start) {
    int errnum = 0;
    int rc = xtc_blocking_run(cmd_spawn, start, &errnum);

    if (rc != XTC_OK || errnum == 0) {
        return rc;
    }
    rc = errnum == EAGAIN ? XTC_E_RESOURCE : xtc__code_of_errno(errnum);
    return start->lacks_dir
               ? xtc__fail_now(rc, errnum, call, "cannot enter the directory %s", start->plan.dir)
               : xtc__fail_now(rc, errnum, call, "cannot run %s", start->plan.argv[0]);
}

/* Sets up the wait for a program that has started. Without a descriptor, the wait polls. */
static void cmd_watch(const char *call, struct cmd *cmd, const char *name) {
    const xtc_stream_t *streams = cmd->streams;
    int fd = xtc__os_program_fd(cmd->pid);

    if (fd >= 0 && xtc__fd_adopt(call, fd, 0) == XTC_OK) {
        (void)xtc__fd_use_begin(&cmd->end, call, fd);
    }
    (void)snprintf(cmd->text, sizeof cmd->text, "%.64s (pid %ld)", name, (long)cmd->pid);
    xtc__pipe_set_others(streams[0], streams[1], streams[2]);
    xtc__pipe_set_others(streams[1], streams[2], 0);
    xtc__pipe_set_others(streams[2], streams[1], 0);
}

/* Makes a program that has not started. Nobody else has its token, so its fields need no lock. */
static int cmd_make(const char *call, struct cmd **out) {
    struct xtc__task *self = xtc__current();
    struct cmd *cmd;
    void *slot = NULL;
    int rc = XTC_OK;

    if (xtc__exit_hook_find(self, cmd_end_all) == NULL) {
        rc = xtc__exit_hook_add(call, self, cmd_end_all, self, false);
    }
    if (rc != XTC_OK || (rc = xtc__slot_alloc(XTC__SLOTS_PROGRAMS, sizeof *cmd, CMD_TOKEN_TAG, call,
                                              &slot)) != XTC_OK) {
        return rc;
    }
    *out = cmd = slot;
    xtc__spin_lock(&cmd->lock, XTC__RANK_WAITQ); /* holders of stale tokens may be using it */
    cmd->live_token = cmd->slot.token;
    cmd->pid = 0;
    cmd->end.fd = -1;
    memset(cmd->streams, 0, sizeof cmd->streams);
    memset(cmd->was_asked_for, 0, sizeof cmd->was_asked_for);
    (void)xtc__tie_bind(&cmd->tie, &cmd_tie_ops, self->id, cmd->live_token);
    cmd_unlock(cmd);
    return XTC_OK;
}

static int cmd_check(const char *call, const char *const argv[], const xtc_cmd_opts_t *opts) {
    if (argv == NULL || argv[0] == NULL) {
        return xtc__fail(XTC_E_INVAL, call, "argv names no program");
    }
    if (!XTC_RESERVED_IS_ZEROED(opts)) {
        return xtc__fail_reserved(call);
    }
    return xtc__proc_self() != NULL ? XTC_OK : xtc__fail_not_proc(call);
}

int xtc_cmd_start(const char *const argv[], const xtc_cmd_opts_t *opts, xtc_cmd_t **out) {
    xtc_cmd_opts_t full = opts != NULL ? *opts : (xtc_cmd_opts_t){0};
    const int is_piped[3] = {full.pipe_in, full.pipe_out, full.pipe_err};
    struct cmd_start start = {.plan = {argv, full.env, full.dir, {-1, -1, -1}}};
    int rc;

    if (out == NULL) {
        return xtc__fail(XTC_E_INVAL, __func__, "the output is NULL");
    }
    *out = NULL;
    if ((rc = cmd_check(__func__, argv, &full)) != XTC_OK) {
        return rc;
    }
    xtc__note_nondeterminism("a real program, in xtc_cmd_start");
    if ((rc = cmd_make(__func__, &start.cmd)) != XTC_OK) {
        return rc;
    }
    for (int which = 0; which < 3 && rc == XTC_OK; which++) {
        rc = is_piped[which] != 0 ? cmd_make_pipe(__func__, &start, which) : XTC_OK;
    }
    rc = rc != XTC_OK ? rc : cmd_run_spawn(__func__, &start);
    for (int which = 0; which < 3; which++) {
        if (start.theirs[which] != 0) {
            (void)xtc_stream_close(start.theirs[which]);
        }
    }
    if (rc != XTC_OK) {
        cmd_free(cmd_lock(start.cmd->live_token));
        return xtc__blame(__func__, rc);
    }
    cmd_watch(__func__, start.cmd, argv[0]);
    *out = (xtc_cmd_t *)(uintptr_t)start.cmd->live_token;
    return XTC_OK;
}

xtc_stream_t xtc_cmd_stream(xtc_cmd_t *cmd, int which) {
    struct cmd *live = cmd_lock((uintptr_t)cmd);
    xtc_stream_t stream = 0;

    if (live == NULL) {
        (void)cmd_fail_stale(__func__);
        return 0;
    }
    if (which >= 0 && which < 3) {
        stream = live->streams[which];
        live->was_asked_for[which] = true;
    }
    cmd_unlock(live);
    if (stream == 0) {
        (void)xtc__fail(XTC_E_INVAL, __func__, "the options asked for no such pipe");
    }
    return stream;
}

int xtc_cmd_signal(xtc_cmd_t *cmd, int signo) {
    struct cmd *live = cmd_lock((uintptr_t)cmd);
    siginfo_t info;
    int errnum = ECHILD;

    if (live == NULL) {
        return cmd_fail_stale(__func__);
    }
    /* It may not have started, or other code may have reaped it. */
    if (live->pid != 0 && waitid(P_PID, (id_t)live->pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0) {
        errnum = kill(live->pid, signo) == 0 ? 0 : errno;
    }
    cmd_unlock(live);
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(errnum == EINVAL ? XTC_E_INVAL : XTC_E_IO, errnum, __func__,
                                       "cannot send signal %d", signo);
}
