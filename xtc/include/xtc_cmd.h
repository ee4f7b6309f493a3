/*
 * Child programs.
 *
 * A program belongs to the process that started it. If that ends before the wait, the program gets
 * SIGKILL and is reaped; its own children are not signalled. It starts with no signal blocked or
 * ignored, and with no descriptor but 0, 1 and 2. The library does not handle SIGCHLD.
 *
 * A program that fills a pipe which nobody reads cannot go on. So while a process waits for it, or
 * for one of its streams, the output of its other pipes is kept in their streams, unless another
 * process has begun to read them. That call gives XTC_E_RANGE once a stream has kept
 * XTC_CMD_UNREAD_MAX bytes. An xtc_select() keeps nothing, so list every pipe there.
 *
 * A program is a token. After its wait, every call on it gives XTC_E_INVAL.
 */
#ifndef XTC_CMD_H
#define XTC_CMD_H

#include <xtc_stream.h>

#ifdef __cplusplus
extern "C" {
#endif

typedef struct xtc_cmd xtc_cmd_t;

#define XTC_CMD_UNREAD_MAX ((size_t)256 << 20)

typedef struct xtc_cmd_opts {
    /* Its whole environment, as "NAME=value" strings and then NULL. NULL is this program's. */
    const char *const *env;
    /* Its working directory. NULL is this program's. */
    const char *dir;
    /* Not 0: its stdin, stdout or stderr is a pipe to xtc_cmd_stream(). 0: it is this program's. */
    int pipe_in;
    int pipe_out;
    int pipe_err;
    uint64_t reserved[8];
} xtc_cmd_opts_t;

/*
 * Starts `argv[0]`, with no shell. `argv` ends with NULL. A name with no '/' is looked for in this
 * program's PATH. If it cannot be executed, xtc_last_errno() says why, and the result is
 * XTC_E_NOTFOUND if it or `dir` does not exist. XTC_E_INVAL outside a process. `opts` may be NULL.
 * On failure `*out` is NULL.
 */
XTC_API int xtc_cmd_start(const char *const argv[], const xtc_cmd_opts_t *opts, xtc_cmd_t **out);

/*
 * The pipe to its descriptor `which`: 0, 1 or 2. It is 0 if there is none. The stream belongs to
 * the process that started the program. Close the first to give the program the end of its input.
 */
XTC_API xtc_stream_t xtc_cmd_stream(xtc_cmd_t *cmd, int which);

/* Sends it a signal. It never reaches a later program that has the same number. */
XTC_API int xtc_cmd_signal(xtc_cmd_t *cmd, int signo);

/*
 * Waits until it has ended, and frees it. `*wait_status`, which may be NULL, is as for waitpid().
 * Its streams are closed too, unless the caller has the token of one and has yet to read it all.
 * That one closes itself when a read meets its end; to leave its output unread, close it.
 *
 * After a timeout (XTC_E_AGAIN), a deadline or a cancel the program is still running. XTC_E_IO with
 * ECHILD, which also frees it, if this program ignores SIGCHLD or has reaped it by other means.
 */
XTC_API int xtc_cmd_wait(xtc_cmd_t *cmd, int *wait_status, int64_t timeout_ns);

/*
 * Kills it with SIGKILL and frees it, with its streams. It never waits: the program is reaped in
 * the background. NULL and a stale token do nothing.
 */
XTC_API void xtc_cmd_destroy(xtc_cmd_t *cmd);

#ifdef __cplusplus
}
#endif

#endif
