/* The parts of sending that higher layers use to build and send their own kinds of message. */
#ifndef XTC_PROC_SEND_H
#define XTC_PROC_SEND_H

#include <string.h>

#include "xtc/proc/proc.h"

enum { XTC__SHORT_MESSAGE_BYTES = 64 };

/* Copies two 8-byte words: one `offset` bytes from the start, and one as far from the end. */
static inline void xtc__copy_words(char *to, const char *from, size_t size, size_t offset) {
    memcpy(to + offset, from + offset, 8);
    memcpy(to + size - offset - 8, from + size - offset - 8, 8);
}

/*
 * Copies from 1 to XTC__SHORT_MESSAGE_BYTES bytes. Short messages are the common ones, and a call
 * to memcpy() would cost more than the copy. It loads at most 8 bytes at a time, because the sender
 * has usually just written the data field by field, and a load that is wider than those stores
 * would stall.
 */
static inline void xtc__copy_short(char *to, const char *from, size_t size) {
    if (XTC_LIKELY(size >= 8)) {
        xtc__copy_words(to, from, size, 0);
        if (size > 16) {
            xtc__copy_words(to, from, size, 8);
            if (size > 32) {
                xtc__copy_words(to, from, size, 16);
                xtc__copy_words(to, from, size, 24);
            }
        }
    } else if (size >= 4) {
        memcpy(to, from, 4);
        memcpy(to + size - 4, from + size - 4, 4);
    } else {
        to[0] = from[0];
        to[size / 2] = from[size / 2];
        to[size - 1] = from[size - 1];
    }
}

static inline xtc_pid_t xtc__message_sender(const struct xtc__task *self) {
    return XTC_LIKELY(self != NULL && self->kind == XTC__TASK_PROC) ? self->id : XTC_PID_NONE;
}

static inline void xtc__message_copy(struct xtc__block *message, const void *data, size_t size) {
    if (XTC_LIKELY(size - 1 < XTC__SHORT_MESSAGE_BYTES)) {
        xtc__copy_short((char *)xtc__block_data(message), (const char *)data, size);
    } else if (size != 0) {
        memcpy(xtc__block_data(message), data, size);
    }
}

/* Does what xtc_send() does, for a message of any kind. A failure is an error of `call`. */
int xtc__send_kind(const char *call, xtc_pid_t to, enum xtc__block_kind kind, const void *data,
                   size_t size);

/*
 * Sends a message, waiting for room until the deadline, and frees it on failure. The caller must be
 * able to wait, and `to` must name a slot. Returns XTC_OK, XTC_E_INVAL if the receiver has ended or
 * refuses the message, or a failure of xtc__wait(). It sets no last error, and leaves the caller to
 * deliver a kill.
 */
int xtc__send_until(xtc_pid_t to, struct xtc__block *message, xtc_waits_for_t kind,
                    int64_t deadline_ns);

#endif
