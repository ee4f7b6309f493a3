/*
 * The admin socket, through which the xtc command sees into the program. It is off unless the
 * program starts it, or has XTC_ADMIN=1 in its environment when it makes its first loop. A set-uid
 * program ignores that variable, and XTC_ADMIN_DIR.
 *
 * It is a Unix socket in a directory that only its owner may enter, and serves that user and root.
 * A client can read, sample and record; it cannot send, kill or name a file. Threads of the library
 * serve it, so it answers while a loop is stuck.
 *
 * While it is open, the program keeps a history of the last minutes for `xtc why`, `xtc slow` and
 * the metrics. A turn that computes for over 10 ms has its stack taken as xtc_proc_stack() does,
 * with a signal (<xtc_inspect.h>).
 *
 * The program stays within reach. Within a second, a socket that was removed is made again, and a
 * program that has changed its user gets a second one for that user, in /tmp/xtc-UID. A forked
 * child gets a socket of its own with its first loop, and takes over a path that the program gave
 * once its parent has ended. The socket's directory is held open, also across a chroot().
 */
#ifndef XTC_ADMIN_H
#define XTC_ADMIN_H

#include <xtc_base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Further clients are told that the program is busy. */
#define XTC_ADMIN_CLIENTS_MAX 32

/*
 * NULL is PID.sock in $XTC_ADMIN_DIR, or else in /tmp/xtc-UID, where the command looks; or
 * PID-2.sock and so on, if a program of another pid namespace has that. The directory is made if
 * its parent exists. A socket that a dead program left is replaced. Ours is removed at exit().
 *
 * XTC_OK if it is on at that path already. One that XTC_ADMIN or a fork started elsewhere is moved.
 * XTC_E_INVAL if the program has started it at another, if something else has the path, or if the
 * directory is a link, another user's, or open to others. XTC_E_RANGE for a path of more than 100
 * bytes. XTC_E_IO or XTC_E_RESOURCE if the system refuses.
 */
XTC_API int xtc_admin_start(const char *socket_path);

/* Ends its connections, which blocks the calling thread for a moment. XTC_E_INVAL if it is off. */
XTC_API int xtc_admin_stop(void);

#ifdef __cplusplus
}
#endif

#endif
