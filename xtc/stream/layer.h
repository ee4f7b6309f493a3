/*
 * A stream's layer (<xtc_adapter.h>), such as TLS.
 *
 * The layer's functions only move bytes between buffers, under the layer's lock. All system calls
 * and waits happen outside that lock, so one task can read while another writes.
 *
 * Input belongs to the stream's reader. Output is sent by the descriptor's writer
 * (xtc/io/writers.h), which keeps it in order. A read may emit output too, such as an alert. It
 * then sends that without waiting for room, because the peer may itself be stuck in a write until
 * this side reads. Both buffers exist only while they hold bytes.
 */
#ifndef XTC_STREAM_LAYER_H
#define XTC_STREAM_LAYER_H

#include <xtc_adapter.h>

#include "xtc/base/mutex.h"
#include "xtc/stream/stream.h"

/* The longest that a close or a shutdown waits for room to send a layer's last bytes. */
#define XTC__LAYER_FINISH_NS (5 * XTC_SEC)

struct xtc__layer {
    /* Set at creation and never changed. */
    const xtc_layer_ops_t *ops;
    void *state;

    int n_refs; /* atomic: one for the open stream, and one for each call in progress */

    bool has_had_input; /* atomic: since the handshake */

    /* Only the stream's reader uses these. */
    struct xtc__unread input;
    bool input_has_ended;
    bool input_is_plentiful; /* the last receive filled its buffer */
    bool has_decoded_end;
    bool owes_output; /* there is output that no writer is going to send */

    /* The lock protects the rest, and `state`. */
    xtc__mutex_t lock;
    struct xtc__unread output;
    bool has_sender; /* a writer is in a send, and looks at `output` again afterwards */
    bool is_mute;    /* its output has ended, or was cut off; any more is dropped */
    bool is_established;
    int failure; /* XTC_OK, or the result of every later read and write */
    char cause[XTC_LAYER_CAUSE_MAX];
};

/* The caller holds the stream's lock. Both accept NULL. */
static inline struct xtc__layer *xtc__layer_ref(struct xtc__layer *layer) {
    if (XTC_UNLIKELY(layer != NULL)) {
        (void)XTC_FETCH_ADD(&layer->n_refs, 1, RELAXED);
    }
    return layer;
}

void xtc__layer_free(struct xtc__layer *layer);

static inline void xtc__layer_unref(struct xtc__layer *layer) {
    if (XTC_UNLIKELY(layer != NULL) && XTC_UNREF(&layer->n_refs)) {
        xtc__layer_free(layer);
    }
}

static inline void xtc__layer_lock(struct xtc__layer *layer) {
    xtc__mutex_lock(&layer->lock, xtc__this_seam());
}

static inline void xtc__layer_unlock(struct xtc__layer *layer) {
    xtc__mutex_unlock(&layer->lock, xtc__this_seam());
}

/* Runs the handshake. The caller is both the stream's reader and the descriptor's writer. */
int xtc__layer_handshake(struct xtc__stream_call *call);

/*
 * These behave as xtc__transfer_receive() and xtc__transfer_send_all(), except that `*n` of a write
 * counts the bytes that the layer has encoded, sent or not.
 */
int xtc__layer_read(struct xtc__stream_call *call, struct iovec room, size_t *n);
int xtc__layer_write(struct xtc__stream_call *call, const struct iovec *iov, int n_iov, size_t *n);

/*
 * Sends the layer's last bytes, if the call has a layer. It sends none in the middle of another
 * task's write. If they are not sent, the peer sees a stream that was cut off. It fails only if
 * the layer does.
 */
int xtc__layer_finish(struct xtc__stream_call *call);

#endif
