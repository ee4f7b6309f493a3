/*
 * Version 1 of the admin socket's protocol. The library and the `xtc` command share this code.
 *
 * A request is 24 bytes: "XTCA", the version and the operation in two bytes each, and two arguments
 * of eight bytes each. Its answer is any number of frames, followed by one of type END. A frame is
 * the length of its body in three bytes, its type in one byte, and then the body. All of those
 * numbers are little-endian.
 *
 * A body is a record of fields in a fixed order. Each field is a LEB128 number, or a LEB128 length
 * followed by that many bytes. A reader treats missing fields as 0, and ignores extra fields and
 * frames of unknown types. So records may grow, and operations may be added, without a new version.
 * END is the same in every version.
 */
#ifndef XTC_INSPECT_ADMIN_WIRE_H
#define XTC_INSPECT_ADMIN_WIRE_H

#include <xtc_blocking.h>
#include <xtc_inspect.h>
#include <xtc_runtime.h>

#include "inspect/records.h"

XTC_BEGIN_DECLS

enum {
    XTC__WIRE_VERSION = 1,
    XTC__WIRE_REQUEST_BYTES = 24,
    XTC__WIRE_HEAD_BYTES = 4,
    XTC__WIRE_BODY_MAX = 32 << 10,
};

/* The operations, each with the frames that its answer has before the END. */
enum xtc__wire_op {
    XTC__ASK_PROGRAM = 1,     /* one PROGRAM */
    XTC__ASK_WATCH_BEGIN = 2, /* none; the watcher runs until the connection closes */
    /* A TASK for each task. If it takes 1, a program with very many gives a few of each sort. */
    XTC__ASK_TASKS = 3,
    XTC__ASK_LOOPS = 4,   /* a LOOP for each loop */
    XTC__ASK_MODULES = 5, /* a MODULE for each mapping of code */
    /* Takes a pid, or 0 for all tasks. The answer is a TASK and a STACK for each task. */
    XTC__ASK_STACKS = 6,
    /* Takes a loop's number. The answer is one STACK. */
    XTC__ASK_LOOP_STACK = 7,
    XTC__ASK_METRICS = 8, /* DATA, with Prometheus text */
    /* Takes an xtc_prof_mode_t and the rate in Hz. The answer has no frames. */
    XTC__ASK_PROFILE_BEGIN = 9,
    XTC__ASK_PROFILE_END = 10, /* DATA, with the perf.data file */
    /* Turns all of the recorder on until the connection closes. The answer has no frames. */
    XTC__ASK_RECORD_ALL = 11,
    XTC__ASK_TIMELINE = 12, /* DATA, with the timeline */
    XTC__ASK_HISTORY = 13,  /* an OVERVIEW, and each SITE, TALLY and LONG_TURN */
    /* For each name a SPAN_SUMMARY, followed by each SLOW_SPAN with its SPAN_PARTs. */
    XTC__ASK_SPANS = 14,
    /* Page faults are counted by site until the connection closes. The answer has no frames. */
    XTC__ASK_COUNT_FAULTS = 15,
    /* Takes a summary's key, and limits this client's profiles to those spans. Likewise. */
    XTC__ASK_PROFILE_SPAN = 16,
    XTC__ASK_LAST = XTC__ASK_PROFILE_SPAN,
};

enum xtc__wire_type {
    XTC__WIRE_END = 1,
    /* The body is not a record, but the next bytes of a file. */
    XTC__WIRE_DATA = 2,
    XTC__WIRE_PROGRAM = 3,
    XTC__WIRE_TASK = 4,
    XTC__WIRE_LOOP = 5,
    XTC__WIRE_MODULE = 6,
    XTC__WIRE_STACK = 7,
    /* These are the records of inspect/records.h. */
    XTC__WIRE_OVERVIEW = 8,
    XTC__WIRE_SITE = 9,
    XTC__WIRE_TALLY = 10,
    XTC__WIRE_LONG_TURN = 11,
    XTC__WIRE_SPAN_SUMMARY = 12,
    XTC__WIRE_SLOW_SPAN = 13,
    XTC__WIRE_SPAN_PART = 14,
};

struct xtc__wire_request {
    enum xtc__wire_op op;
    uint64_t args[2];
};

struct xtc__wire_end {
    int status; /* XTC_OK or an error */
    char cause[512];
};

struct xtc__wire_program {
    int pid;
    char name[256];
    char version[32];
    int64_t now_ns;    /* the program's monotonic clock when it answered */
    int64_t uptime_ns; /* since its socket was turned on */
    int n_procs;
    unsigned recorded; /* the mask that the program itself has given the recorder */
    xtc_runtime_info_t runtime;
    xtc_blocking_stat_t pool;
    uint64_t resident_bytes; /* 0 if that is unknown */
};

/* One mapping of executable code in the program. */
struct xtc__wire_module {
    uint64_t start, end, offset;
    char path[4096];
    char build_id[41]; /* in hex */
};

struct xtc__wire_stack {
    int n_frames; /* or a negative error code */
    uint64_t frames[XTC_STACK_FRAMES_MAX];
};

void xtc__wire_write_request(const struct xtc__wire_request *request, uint8_t *bytes);

/*
 * Parses a request. Returns XTC_OK, XTC_E_INVAL if the bytes are not a request, XTC_E_VERSION if it
 * is of another version, or XTC_E_NOSYS if its operation is unknown.
 */
int xtc__wire_read_request(const uint8_t *bytes, struct xtc__wire_request *out);

void xtc__wire_write_head(enum xtc__wire_type type, size_t body_bytes, uint8_t *head);

/* Returns the body's length. */
size_t xtc__wire_read_head(const uint8_t *head, int *type);

/*
 * A position in a frame's body, which is being either read or written. For each kind of record one
 * function does both, so that the reader and the writer cannot disagree.
 */
struct xtc__wire {
    uint8_t *at, *end;
    bool is_reading;
};

/*
 * Each of these reads its record from the body or writes it there, as `wire->is_reading` says.
 * Reading cannot fail: whatever the bytes are, strings end in a NUL and counts fit their arrays.
 */
void xtc__wire_pass_end(struct xtc__wire *wire, struct xtc__wire_end *end);
void xtc__wire_pass_program(struct xtc__wire *wire, struct xtc__wire_program *program);
void xtc__wire_pass_task(struct xtc__wire *wire, xtc_proc_detail_t *task);
void xtc__wire_pass_loop(struct xtc__wire *wire, xtc_loop_detail_t *loop);
void xtc__wire_pass_module(struct xtc__wire *wire, struct xtc__wire_module *module);
void xtc__wire_pass_stack(struct xtc__wire *wire, struct xtc__wire_stack *stack);
void xtc__wire_pass_overview(struct xtc__wire *wire, struct xtc__overview *overview);
void xtc__wire_pass_site(struct xtc__wire *wire, struct xtc__site *site);
void xtc__wire_pass_tally(struct xtc__wire *wire, struct xtc__tally *tally);
void xtc__wire_pass_long_turn(struct xtc__wire *wire, struct xtc__long_turn *turn);
void xtc__wire_pass_span_summary(struct xtc__wire *wire, struct xtc__span_summary *summary);
void xtc__wire_pass_slow_span(struct xtc__wire *wire, struct xtc__slow_span *span);
void xtc__wire_pass_span_part(struct xtc__wire *wire, struct xtc__span_part *part);

/* Gives a frame to the reader, if it is one of those records and the reader has a function for it.
 */
void xtc__wire_read_record(int type, struct xtc__wire *body,
                           const struct xtc__record_reader *reader);

/*
 * The default directory of a user's sockets, and the socket of a program in it. Where programs of
 * several pid namespaces have the same pid, the later ones take PID-2.sock, PID-3.sock and so on.
 */
#define XTC__WIRE_DIRECTORY_VARIABLE "XTC_ADMIN_DIR"
#define XTC__WIRE_DIRECTORY_FORMAT "/tmp/xtc-%u"
#define XTC__WIRE_SOCKET_FORMAT "%s/%d.sock"

XTC_END_DECLS

#endif
