/*
 * A session holds no lock of the library's while it sends or receives, so a slow client can stall
 * only its own thread.
 */
#include "inspect/admin/session.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "inspect/admin/selection.h"
#include "inspect/admin/wire.h"
#include "inspect/history/history.h"
#include "inspect/prof/prof.h"
#include "inspect/span/span.h"
#include "inspect/stats/exposition.h"
#include "inspect/tail/tail.h"
#include "inspect/tail/timeline.h"
#include "platforms/os/os.h"
#include "platforms/os/usage.h"
#include "platforms/unwind/modules.h"
#include "xtc/base/check.h"
#include "xtc/base/error.h"

/*
 * How long a session waits for the client's first request, for the rest of a request that has
 * begun, and for room to send. Between requests it waits for ever.
 */
enum { SESSION_TIMEOUT_MS = 10000 };

#define SESSION_CALL "the admin socket"

struct session {
    int fd;
    const struct xtc__admin_services *services;
    bool is_lost;
    bool watches, records, profiles, counts_faults;
    uintptr_t span; /* the key of the spans that its profiles are limited to, or 0 */
    int profile_fd; /* valid while `profiles` is set */
    size_t used;
    uint8_t out[2 * (XTC__WIRE_HEAD_BYTES + XTC__WIRE_BODY_MAX)];
};

/* ---- The connection ---- */

static bool session_await(int fd, short events, int timeout_ms) {
    int n_ready;

    while ((n_ready = poll(&(struct pollfd){.fd = fd, .events = events}, 1, timeout_ms)) < 0 &&
           errno == EINTR) {
    }
    return n_ready > 0;
}

/* Sends all of `data`. Returns 0 or an errno. */
static int session_send(int fd, const uint8_t *data, size_t size) {
    while (size != 0) {
        ssize_t n = send(fd, data, size, MSG_NOSIGNAL | MSG_DONTWAIT);

        if (n >= 0) {
            data += n;
            size -= (size_t)n;
        } else if (errno != EAGAIN) {
            return errno;
        } else if (!session_await(fd, POLLOUT, SESSION_TIMEOUT_MS)) {
            return ETIMEDOUT;
        }
    }
    return 0;
}

static bool session_receive(int fd, uint8_t *request, bool may_idle) {
    for (size_t got = 0; got < XTC__WIRE_REQUEST_BYTES;) {
        ssize_t n = session_await(fd, POLLIN, may_idle && got == 0 ? -1 : SESSION_TIMEOUT_MS)
                        ? recv(fd, request + got, XTC__WIRE_REQUEST_BYTES - got, MSG_DONTWAIT)
                        : 0;

        if (n == 0 || (n < 0 && errno != EAGAIN)) {
            return false;
        }
        got += n > 0 ? (size_t)n : 0;
    }
    return true;
}

static void session_flush(struct session *session) {
    session->is_lost =
        session->is_lost || session_send(session->fd, session->out, session->used) != 0;
    session->used = 0;
}

/* Returns where to write the next frame's body. The buffer always has room for one frame. */
static struct xtc__wire session_begin(struct session *session) {
    uint8_t *head = session->out + session->used;

    XTC_ASSERT(session->used <= sizeof session->out / 2);
    return (struct xtc__wire){head + XTC__WIRE_HEAD_BYTES,
                              head + XTC__WIRE_HEAD_BYTES + XTC__WIRE_BODY_MAX, false};
}

/* Writes the head of a frame whose body is complete, and returns the size of the whole frame. */
static size_t session_close_frame(uint8_t *head, enum xtc__wire_type type,
                                  const struct xtc__wire *wire) {
    xtc__wire_write_head(type, (size_t)(wire->at - head) - XTC__WIRE_HEAD_BYTES, head);
    return (size_t)(wire->at - head);
}

/*
 * Adds the frame that session_begin() started to the buffer, and sends the buffer if it is over
 * half full. Returns nonzero if the client is lost, so a callback can return that to end its walk.
 */
static int session_commit(struct session *session, enum xtc__wire_type type,
                          const struct xtc__wire *wire) {
    session->used += session_close_frame(session->out + session->used, type, wire);
    if (session->used > sizeof session->out / 2) {
        session_flush(session);
    }
    return session->is_lost;
}

/*
 * Sends part of a file as DATA frames, and returns 0 or an errno. It bypasses the session's buffer,
 * which must therefore be empty.
 */
static int session_put_data(int fd, const void *data, size_t size) {
    int errnum = 0;

    for (size_t done = 0, n; done < size && errnum == 0; done += n) {
        uint8_t head[XTC__WIRE_HEAD_BYTES];

        n = size - done < XTC__WIRE_BODY_MAX ? size - done : XTC__WIRE_BODY_MAX;
        xtc__wire_write_head(XTC__WIRE_DATA, n, head);
        errnum = session_send(fd, head, sizeof head);
        errnum = errnum != 0 ? errnum : session_send(fd, (const uint8_t *)data + done, n);
    }
    if (errnum != 0) {
        /* Part of a frame may have been sent, so nothing more can follow it. */
        (void)shutdown(fd, SHUT_RDWR);
    }
    return errnum;
}

void xtc__session_refuse(int fd, int status, const char *cause) {
    struct xtc__wire_end end = {.status = status};
    uint8_t frame[XTC__WIRE_HEAD_BYTES + 16 + sizeof end];
    struct xtc__wire wire = {frame + XTC__WIRE_HEAD_BYTES, frame + sizeof frame, false};

    (void)snprintf(end.cause, sizeof end.cause, "%s", cause);
    xtc__wire_pass_end(&wire, &end);
    (void)send(fd, frame, session_close_frame(frame, XTC__WIRE_END, &wire),
               MSG_NOSIGNAL | MSG_DONTWAIT);
}

/* ---- Listings ---- */

static int session_count_procs(const xtc_loop_info_t *loop, void *n_procs) {
    *(int *)n_procs += loop->n_procs;
    return 0;
}

static int session_tell_program(struct session *session) {
    struct xtc__wire_program program = {
        .pid = getpid(), .now_ns = xtc_clock_mono(), .recorded = xtc__tail_own_mask()};
    struct xtc__wire wire = session_begin(session);
    int64_t resident_bytes = xtc__os_resident_bytes();

    program.resident_bytes = resident_bytes > 0 ? (uint64_t)resident_bytes : 0;
    (void)snprintf(program.name, sizeof program.name, "%s", xtc__program_name());
    (void)snprintf(program.version, sizeof program.version, "%s", xtc_version_string());
    program.uptime_ns = program.now_ns - session->services->started_ns;
    (void)xtc_inspect_loops(session_count_procs, &program.n_procs);
    (void)xtc_runtime_info(&program.runtime);
    (void)xtc_blocking_stat(&program.pool);
    xtc__wire_pass_program(&wire, &program);
    (void)session_commit(session, XTC__WIRE_PROGRAM, &wire);
    return XTC_OK;
}

static int session_tell_task(const xtc_proc_detail_t *task, void *session) {
    struct xtc__wire wire = session_begin(session);

    xtc__wire_pass_task(&wire, (xtc_proc_detail_t *)(uintptr_t)task);
    return session_commit(session, XTC__WIRE_TASK, &wire);
}

static int session_tell_loop(const xtc_loop_detail_t *loop, void *session) {
    struct xtc__wire wire = session_begin(session);

    xtc__wire_pass_loop(&wire, (xtc_loop_detail_t *)(uintptr_t)loop);
    return session_commit(session, XTC__WIRE_LOOP, &wire);
}

static void session_note_module(const struct xtc__code_mapping *mapping, void *frames) {
    struct xtc__wire_module module = {
        .start = mapping->start, .end = mapping->end, .offset = mapping->offset};
    uint8_t frame[XTC__WIRE_HEAD_BYTES + 64 + sizeof module];
    struct xtc__wire wire = {frame + XTC__WIRE_HEAD_BYTES, frame + sizeof frame, false};

    (void)snprintf(module.path, sizeof module.path, "%s", mapping->path);
    for (size_t i = 0; i < mapping->build_id_size; i++) {
        (void)snprintf(module.build_id + 2 * i, 3, "%02x", mapping->build_id[i]);
    }
    xtc__wire_pass_module(&wire, &module);
    (void)fwrite(frame, 1, session_close_frame(frame, XTC__WIRE_MODULE, &wire), frames);
}

static int session_note_modules(void *frames) {
    return xtc__modules_each(session_note_module, frames);
}

static int session_tell_modules(struct session *session) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *frames = open_memstream(&bytes, &size);
    int errnum =
        frames != NULL ? xtc__prof_holding_off_forks(session_note_modules, frames) : ENOMEM;

    if (frames != NULL && (ferror(frames) | fclose(frames)) != 0) {
        errnum = ENOMEM;
    }
    session->is_lost = errnum == 0 && session_send(session->fd, (const uint8_t *)bytes, size) != 0;
    free(bytes);
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(XTC_E_IO, errnum, SESSION_CALL, "cannot list the code");
}

static int session_tell_stack(struct session *session, const uintptr_t *frames, int n_frames) {
    struct xtc__wire wire = session_begin(session);
    struct xtc__wire_stack stack;

    stack.n_frames = n_frames;
    for (int i = 0; i < n_frames; i++) {
        stack.frames[i] = frames[i];
    }
    xtc__wire_pass_stack(&wire, &stack);
    return session_commit(session, XTC__WIRE_STACK, &wire);
}

static int session_tell_task_stack(const xtc_proc_detail_t *task, void *session) {
    uintptr_t frames[XTC_STACK_FRAMES_MAX];
    int n_frames = xtc_proc_stack(task->info.pid, frames, XTC_STACK_FRAMES_MAX);
    int is_lost = n_frames != XTC_E_NOTFOUND && (session_tell_task(task, session) ||
                                                 session_tell_stack(session, frames, n_frames));

    /* That attempt took a long time, so send what there is before the client times out. */
    if (n_frames == XTC_E_AGAIN) {
        session_flush(session);
    }
    return is_lost;
}

static int session_tell_stacks(struct session *session, xtc_pid_t pid) {
    xtc_proc_detail_t task;

    if (pid == XTC_PID_NONE) {
        return xtc_inspect_proc_details(session_tell_task_stack, session);
    }
    return xtc_proc_detail(pid, &task) == XTC_OK ? session_tell_task_stack(&task, session) : XTC_OK;
}

/* ---- The history and the spans ---- */

#define SESSION_RECORD(TYPE, name)                                                                 \
    static void session_tell_##name(struct xtc__##name *record, void *session) {                   \
        struct xtc__wire wire = session_begin(session);                                            \
                                                                                                   \
        xtc__wire_pass_##name(&wire, record);                                                      \
        (void)session_commit(session, XTC__WIRE_##TYPE, &wire);                                    \
    }

SESSION_RECORD(OVERVIEW, overview)
SESSION_RECORD(SITE, site)
SESSION_RECORD(TALLY, tally)
SESSION_RECORD(LONG_TURN, long_turn)
SESSION_RECORD(SPAN_SUMMARY, span_summary)
SESSION_RECORD(SLOW_SPAN, slow_span)
SESSION_RECORD(SPAN_PART, span_part)

static int session_tell_records(struct session *session, enum xtc__wire_op op) {
    const struct xtc__record_reader reader = {session_tell_overview,     session_tell_site,
                                              session_tell_tally,        session_tell_long_turn,
                                              session_tell_span_summary, session_tell_slow_span,
                                              session_tell_span_part,    session};

    if (op == XTC__ASK_SPANS) {
        xtc__spans_read(&reader);
        return XTC_OK;
    }
    return xtc__history_read(&reader)
               ? XTC_OK
               : xtc__fail(XTC_E_NOMEM, SESSION_CALL, "the history cannot be read");
}

/* ---- Profiles and timelines ---- */

/*
 * Whether some client is using the profiler, from the start of its profile until it has taken the
 * file. It is atomic.
 */
static bool session_has_profile;

static int session_begin_profile(struct session *session, uint64_t mode, uint64_t hz) {
    xtc_prof_opts_t opts = {.path = "a file for the xtc command",
                            .mode = (xtc_prof_mode_t)(mode < INT_MAX ? mode : INT_MAX),
                            .hz = hz < INT_MAX ? (int)hz : INT_MAX};
    int rc;

    if (XTC_SWAP(&session_has_profile, true, ACQUIRE)) {
        return xtc__fail(XTC_E_INVAL, SESSION_CALL, "another client is recording a profile");
    }
    if ((session->profile_fd = session->services->make_scratch()) < 0) {
        rc = xtc__fail_now(XTC_E_IO, errno, SESSION_CALL, "cannot make a file for the profile");
    } else if ((rc = xtc__prof_start_into(SESSION_CALL, &opts, session->profile_fd,
                                          session->span)) != XTC_OK) {
        (void)close(session->profile_fd);
    }
    session->profiles = rc == XTC_OK;
    XTC_STORE(&session_has_profile, session->profiles, RELEASE);
    return rc;
}

/* Stops the session's profile. Returns the descriptor of the finished file, or an error code. */
static int session_take_profile(struct session *session) {
    int rc;

    if (!session->profiles) {
        return xtc__fail(XTC_E_INVAL, SESSION_CALL, "no profile has begun");
    }
    if ((rc = xtc__prof_stop_writing(SESSION_CALL, session->profile_fd)) != XTC_OK) {
        (void)close(session->profile_fd);
    }
    session->profiles = false;
    XTC_STORE(&session_has_profile, false, RELEASE);
    return rc == XTC_OK ? session->profile_fd : rc;
}

static int session_end_profile(struct session *session) {
    int file = session_take_profile(session);
    int errnum = 0;

    XTC_ASSERT(session->used == 0);
    if (file < 0) {
        return file;
    }
    for (ssize_t n; errnum == 0 && (n = read(file, session->out, sizeof session->out)) != 0;) {
        errnum = n > 0 ? session_put_data(session->fd, session->out, (size_t)n) : errno;
    }
    (void)close(file);
    return errnum == 0 ? XTC_OK
                       : xtc__fail_now(XTC_E_IO, errnum, SESSION_CALL, "cannot send the profile");
}

void xtc__session_forget(void) {
    session_has_profile = false;
}

/* ---- Requests ---- */

/*
 * Carries out a request, and sends all of its answer but the END frame. A negative result is an
 * error code, and any other means success.
 */
static int session_answer(struct session *session, const struct xtc__wire_request *request) {
    uintptr_t frames[XTC_STACK_FRAMES_MAX];
    uint64_t arg = request->args[0];
    int rc = XTC_OK;

    switch (request->op) {
    case XTC__ASK_PROGRAM:
        return session_tell_program(session);
    case XTC__ASK_WATCH_BEGIN:
        rc = session->watches ? XTC_OK : xtc_inspect_watch_begin();
        session->watches = rc == XTC_OK;
        return rc;
    case XTC__ASK_TASKS:
        return (arg == 1 ? xtc__selection_walk : xtc_inspect_proc_details)(session_tell_task,
                                                                           session);
    case XTC__ASK_LOOPS:
        return xtc_inspect_loop_details(session_tell_loop, session);
    case XTC__ASK_MODULES:
        return session_tell_modules(session);
    case XTC__ASK_STACKS:
        return session_tell_stacks(session, arg);
    case XTC__ASK_LOOP_STACK:
        rc = xtc_loop_stack(arg < INT_MAX ? (int)arg : -1, frames, XTC_STACK_FRAMES_MAX);
        return session_tell_stack(session, frames, rc);
    case XTC__ASK_METRICS:
        session->services->extend_watch();
        return xtc__metrics_write(SESSION_CALL, session->fd, session_put_data);
    case XTC__ASK_PROFILE_BEGIN:
        return session_begin_profile(session, arg, request->args[1]);
    case XTC__ASK_PROFILE_END:
        return session_end_profile(session);
    case XTC__ASK_RECORD_ALL:
        if (!session->records) {
            xtc__tail_record_all_begin();
        }
        session->records = true;
        return XTC_OK;
    case XTC__ASK_TIMELINE:
        rc = xtc__timeline_write(session->fd, session_put_data, false);
        return rc == 0 ? XTC_OK
                       : xtc__fail_now(XTC_E_IO, rc, SESSION_CALL, "cannot send the timeline");
    case XTC__ASK_HISTORY:
    case XTC__ASK_SPANS:
        return session_tell_records(session, request->op);
    case XTC__ASK_COUNT_FAULTS:
        if (!session->counts_faults) {
            xtc__history_begin_faults();
        }
        session->counts_faults = true;
        return XTC_OK;
    case XTC__ASK_PROFILE_SPAN:
        session->span = arg;
        return XTC_OK;
    }
    return rc;
}

/* Answers one request. Returns false if the connection should be closed. */
static bool session_handle(struct session *session, const uint8_t *bytes) {
    struct xtc__wire_request request;
    int parsed = xtc__wire_read_request(bytes, &request);
    struct xtc__wire_end end = {.status =
                                    parsed == XTC_OK ? session_answer(session, &request) : parsed};
    struct xtc__wire wire = session_begin(session);

    if (parsed != XTC_OK) {
        (void)snprintf(
            end.cause, sizeof end.cause, "%s; the program has libxtc %s, with protocol %d",
            parsed == XTC_E_NOSYS ? "that request is unknown" : "that is another protocol",
            xtc_version_string(), XTC__WIRE_VERSION);
    } else if (end.status < 0) {
        (void)snprintf(end.cause, sizeof end.cause, "%s", xtc_last_error());
    }
    end.status = end.status < 0 ? end.status : XTC_OK;
    xtc__wire_pass_end(&wire, &end);
    (void)session_commit(session, XTC__WIRE_END, &wire);
    session_flush(session);
    return !session->is_lost && (parsed == XTC_OK || parsed == XTC_E_NOSYS);
}

void xtc__session_serve(int fd, const struct xtc__admin_services *services) {
    struct session *session = calloc(1, sizeof *session);
    uint8_t request[XTC__WIRE_REQUEST_BYTES];
    int file;

    if (session == NULL) {
        xtc__session_refuse(fd, XTC_E_NOMEM, "the program is out of memory");
        return;
    }
    session->fd = fd;
    session->services = services;
    for (bool has_asked = false;
         session_receive(fd, request, has_asked) && session_handle(session, request);) {
        has_asked = true;
    }
    if (session->watches) {
        (void)xtc_inspect_watch_end();
    }
    if (session->counts_faults) {
        xtc__history_end_faults();
    }
    if (session->records) {
        xtc__tail_record_all_end();
    }
    if (session->profiles && (file = session_take_profile(session)) >= 0) {
        (void)close(file);
    }
    free(session);
}
