/*
 * For writing an adapter: code that drives another library from a process, as <xtc_tls.h> and
 * <xtc_pq.h> do. With these calls its failures and waits look like those of libxtc itself.
 */
#ifndef XTC_ADAPTER_H
#define XTC_ADAPTER_H

#include <xtc_stream.h>

#ifdef __cplusplus
extern "C" {
#endif

/*
 * Sets the caller's last error to "call: cause", and returns `code`. The cause is formatted as by
 * printf(). If `errnum` is not 0, the system's description of it follows. `call` is not copied.
 */
XTC_API int xtc_set_last_error(int code, int errnum, const char *call, const char *format, ...)
    XTC_FORMAT(4, 5);

/*
 * Names what the calling fiber is about to wait for, such as "a PostgreSQL reply". The tools show
 * that in place of a descriptor, a select or the blocking pool, so it should hold no secret. The
 * text is not copied, and NULL removes it. Returns the earlier label, for the caller to put back.
 * Outside a fiber it does nothing.
 */
XTC_API const char *xtc_wait_label(const char *label);

/* ---- Layers ---- */

#define XTC_LAYER_CAUSE_MAX 200

/* What a layer's function gets. */
typedef struct xtc_layer_io {
    /* Bytes from the peer. The function moves these two past what it takes. */
    const char *input;
    size_t n_input;
    /* Not 0: the peer has closed, and nothing follows `input`. */
    int has_ended;
    /* Room for XTC_LAYER_CAUSE_MAX bytes, in which a function that fails says why. */
    char *cause;
} xtc_layer_io_t;

/*
 * A *layer* transforms the bytes of a stream, as TLS does. The stream does the reading, writing and
 * waiting. It calls these functions one at a time, from any thread, and they must not wait.
 *
 * Each returns XTC_OK or an error, after which all reads and writes of the stream fail. The first
 * two may also return XTC_E_AGAIN, when they have taken all of the input and need more.
 */
typedef struct xtc_layer_ops {
    /* Is called until it returns XTC_OK, before the others. */
    int (*handshake)(void *state, xtc_layer_io_t *io);
    /* Gives the reader up to `cap` bytes. `*n` is 0 at the end of the stream. */
    int (*decode)(void *state, xtc_layer_io_t *io, void *buf, size_t cap, size_t *n);
    /* Emits all of a writer's bytes. It has no input. */
    int (*encode)(void *state, xtc_layer_io_t *io, const void *buf, size_t len);
    /* Emits what tells the peer that the stream has ended, and was not cut off. */
    int (*finish)(void *state, xtc_layer_io_t *io);
    /* Is called once the stream is closed, and no call is using it. */
    void (*destroy)(void *state);
    uint64_t reserved[4];
} xtc_layer_ops_t;

/* Queues bytes for the peer, from one of those functions. XTC_E_NOMEM if it cannot. */
XTC_API int xtc_layer_emit(xtc_layer_io_t *io, const void *buf, size_t len);

/*
 * Puts a layer on a socket's stream, and runs its handshake. Bytes that the stream has received and
 * not yet given to a reader become the layer's input. `call` names the caller in errors. `ops` is
 * not copied, and `destroy` gets `state` whatever the result. After a failure nothing can be
 * written to the stream, which still needs its close. XTC_E_INVAL if the stream has a layer, or a
 * read of it is in progress.
 */
XTC_API int xtc_layer_start(const char *call, xtc_stream_t stream, const xtc_layer_ops_t *ops,
                            void *state, int64_t timeout_ns);

/*
 * Calls `fn(state, arg)` while no function of the stream's layer is running. It must not wait.
 * XTC_E_NOTFOUND unless the stream has a layer with these `ops` whose handshake has succeeded.
 */
XTC_API int xtc_layer_visit(const char *call, xtc_stream_t stream, const xtc_layer_ops_t *ops,
                            void (*fn)(void *state, void *arg), void *arg);

/* The first member of a struct xtc_tls. Through it xtc_serve() uses TLS without linking it. */
struct xtc_tls;
typedef struct xtc_tls_hooks {
    int (*retain)(struct xtc_tls *tls); /* fails unless it is a server's */
    int (*accept)(struct xtc_tls *tls, xtc_stream_t stream);
    void (*release)(struct xtc_tls *tls);
} xtc_tls_hooks_t;

#ifdef __cplusplus
}
#endif

#endif
