/* Signals for the library's own use, which must work even while every loop is stuck. */
#ifndef XTC_IO_SIGNAL_H
#define XTC_IO_SIGNAL_H

#include "platforms/compiler.h"

struct xtc__subscriber;

/*
 * Has `fn(signo, arg)` called for each of the signals, which end with 0. It runs on the signal
 * thread, or in the caller of xtc_sim_signal(), and must not call the functions of this header.
 */
int xtc__signal_listen(const char *call, const int *signos, void (*fn)(int signo, void *arg),
                       void *arg, struct xtc__subscriber **out);

/* Ends that, once no call of `fn` is in progress, and frees the subscriber `arg`. */
void xtc__signal_unlisten(void *arg);

#endif
