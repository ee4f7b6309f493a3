/*
 * The admin socket's protocol, version 1, for both of its ends.
 *
 * A request is 24 bytes: "XTCA", the version and the operation in two bytes each, and two arguments
 * of eight. Its answer is any number of frames, and then one of type END. A frame is the length of
 * its body in three bytes, its type in one, and the body. All of those numbers are little-endian.
 *
 * A body is a record: fields in a fixed order, each a LEB128 number, or such a length and its
 * bytes. A reader takes missing fields for 0 and passes over extra ones, and over types that it
 * does not know. So records may grow, and operations be added, within a version. END is the same in
 * every version.
 */
#ifndef XTC_INSPECT_ADMIN_WIRE_H
#define XTC_INSPECT_ADMIN_WIRE_H

#include <xtc_blocking.h>
#include <xtc_inspect.h>
#include <xtc_runtime.h>

#include "platforms/compiler.h"

XTC_BEGIN_DECLS

enum {
    XTC__WIRE_VERSION = 1,
    XTC__WIRE_REQUEST_BYTES = 24,
    XTC__WIRE_HEAD_BYTES = 4,
    XTC__WIRE_BODY_MAX = 32 << 10,
};

/* After the colon: the arguments, and the frames of the answer. */
enum xtc__wire_op {
    XTC__ASK_PROGRAM = 1,       /* PROGRAM */
    XTC__ASK_WATCH_BEGIN = 2,   /* nothing; it lasts as long as the connection */
    XTC__ASK_TASKS = 3,         /* a TASK for each */
    XTC__ASK_LOOPS = 4,         /* a LOOP for each */
    XTC__ASK_MODULES = 5,       /* a MODULE for each */
    XTC__ASK_STACKS = 6,        /* a pid, or 0 for all: a TASK and a STACK for each */
    XTC__ASK_LOOP_STACK = 7,    /* a loop's number: a STACK */
    XTC__ASK_METRICS = 8,       /* DATA */
    XTC__ASK_PROFILE_BEGIN = 9, /* an xtc_prof_mode_t, and the rate: nothing */
    XTC__ASK_PROFILE_END = 10,  /* DATA */
    XTC__ASK_RECORDER_HOLD =
        11,                 /* nothing; it records everything as long as the connection lasts */
    XTC__ASK_TIMELINE = 12, /* DATA */
    XTC__ASK_LAST = XTC__ASK_TIMELINE,
};

enum xtc__wire_type {
    XTC__WIRE_END = 1,
    XTC__WIRE_DATA = 2, /* its body is no record, but the next bytes of a file */
    XTC__WIRE_PROGRAM = 3,
    XTC__WIRE_TASK = 4,
    XTC__WIRE_LOOP = 5,
    XTC__WIRE_MODULE = 6,
    XTC__WIRE_STACK = 7,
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
    int64_t now_ns;    /* its monotonic clock, as it answered */
    int64_t uptime_ns; /* since its socket was turned on */
    int n_procs;
    unsigned recorded; /* the mask that the program itself has given the recorder */
    xtc_runtime_info_t runtime;
    xtc_blocking_stat_t pool;
};

/* Executable code. */
struct xtc__wire_module {
    uint64_t start, end, offset;
    char path[4096];
    char build_id[41]; /* in hex */
};

struct xtc__wire_stack {
    int n_frames; /* or an error */
    uint64_t frames[XTC_STACK_FRAMES_MAX];
};

void xtc__wire_write_request(const struct xtc__wire_request *request, uint8_t *bytes);

/* XTC_OK; XTC_E_INVAL if it is no request, XTC_E_VERSION, or XTC_E_NOSYS for an unknown operation.
 */
int xtc__wire_read_request(const uint8_t *bytes, struct xtc__wire_request *out);

void xtc__wire_write_head(enum xtc__wire_type type, size_t body_bytes, uint8_t *head);

/* Returns the body's length. */
size_t xtc__wire_read_head(const uint8_t *head, int *type);

/* A body, on its way from or to a struct. One function does both, so that they cannot differ. */
struct xtc__wire {
    uint8_t *at, *end;
    bool is_reading;
};

/* Any bytes read as some record, with its strings ended and its counts within their arrays. */
void xtc__wire_pass_end(struct xtc__wire *wire, struct xtc__wire_end *end);
void xtc__wire_pass_program(struct xtc__wire *wire, struct xtc__wire_program *program);
void xtc__wire_pass_task(struct xtc__wire *wire, xtc_proc_detail_t *task);
void xtc__wire_pass_loop(struct xtc__wire *wire, xtc_loop_detail_t *loop);
void xtc__wire_pass_module(struct xtc__wire *wire, struct xtc__wire_module *module);
void xtc__wire_pass_stack(struct xtc__wire *wire, struct xtc__wire_stack *stack);

/*
 * The default directory of a user's sockets, and the socket of a program in it. Where programs of
 * several pid namespaces have the same pid, the later ones take PID-2.sock, PID-3.sock and so on.
 */
#define XTC__WIRE_DIRECTORY_VARIABLE "XTC_ADMIN_DIR"
#define XTC__WIRE_DIRECTORY_FORMAT "/tmp/xtc-%u"
#define XTC__WIRE_SOCKET_FORMAT "%s/%d.sock"

XTC_END_DECLS

#endif
