/*
 * Pollers: one interface to io_uring, epoll and poll(). A poller serves *poll requests*, which wait
 * for a descriptor to be ready. Where the system allows, it also carries out file operations and
 * receives.
 *
 * Only one thread at a time uses a poller, as xtc/sched/polling.h arranges. The exception is
 * wake(), which any thread may call. A request that submit() accepts belongs to the poller until it
 * appears in the `done` list, or cancel() withdraws it.
 */
#ifndef XTC_PLATFORMS_POLLER_POLLER_H
#define XTC_PLATFORMS_POLLER_POLLER_H

#include "platforms/list.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/os.h"

XTC_BEGIN_DECLS

/* The kinds of request. The file operations come first, with the numbers that the probes report. */
enum xtc__io_op {
    XTC__OP_PREAD,
    XTC__OP_PWRITE,
    XTC__OP_FSYNC,
    XTC__OP_FDATASYNC,
    XTC__OP_PREADV,
    XTC__OP_PWRITEV,
    XTC__OP_POLL,
    XTC__OP_RECV, /* waits for data and reads it; it is cancelled as a file operation is */
};

/* These equal XTC_IO_READABLE, XTC_IO_WRITABLE, XTC_IO_HUP and XTC_IO_ERR. */
enum { XTC__READY_READ = 1, XTC__READY_WRITE = 2, XTC__READY_HUP = 4, XTC__READY_ERR = 8 };

/*
 * A pin keeps a descriptor's number from being closed and reused during a system call. `word`
 * identifies the file that has the number, and `n_busy` counts the calls in progress. A close
 * changes `word`, and then waits for `n_busy` to be 0. Both sides are sequentially consistent, so
 * at least one sees the other. A thread must not block while it has a pin.
 */
struct xtc__fd_pin {
    uint32_t word;   /* atomic */
    uint32_t n_busy; /* atomic */
};

static inline void xtc__fd_pin_release(struct xtc__fd_pin *pin) {
    (void)XTC_FETCH_SUB(&pin->n_busy, 1, RELEASE);
}

/*
 * Pins the descriptor. Returns false, without pinning it, if it has been closed since the caller
 * read `word`.
 */
static inline bool xtc__fd_pin_acquire(struct xtc__fd_pin *pin, uint32_t word) {
    (void)XTC_FETCH_ADD(&pin->n_busy, 1, SEQ_CST);
    if (XTC_UNLIKELY(XTC_LOAD(&pin->word, SEQ_CST) != word)) {
        xtc__fd_pin_release(pin);
        return false;
    }
    return true;
}

struct xtc__io_request {
    struct xtc__list link;                             /* for the poller's use */
    void *ring_op;                                     /* for the poller's use */
    void (*complete)(struct xtc__io_request *request); /* called by whoever empties `done` */
    int op;
    int fd;
    /*
     * For a poll request: XTC__READY_ bits, or 0 if it was returned without an answer. For any
     * other request: a count of bytes or a negative errno. -ECANCELED and -EINTR mean that the
     * request may be submitted again.
     */
    int result;
    uint32_t interest; /* the XTC__READY_ bits to wait for */
    /*
     * If this is 0, the request is answered when the descriptor is ready, even if it is so already.
     * Any other value identifies the socket that has this number, and promises that the caller has
     * just found it not ready. The poller may then reuse a registration made for the same value.
     */
    uint32_t generation;
    bool is_of_listener; /* the socket is a listener, which the request must not keep open */
    /*
     * Set for a poll request for reading that competes with others for the same data, so that an
     * event need not answer them all.
     */
    bool is_exclusive;
    uint32_t len; /* bytes, or elements of a vector */
    void *buf;
    int64_t offset;
    struct xtc__fd_pin *pin; /* for a receive: the descriptor's pin; `generation` is its word */
};

/* What a poller knows about one descriptor number. */
struct xtc__polled_fd {
    struct xtc__list requests;  /* its non-exclusive poll requests, except those in a ring */
    struct xtc__list exclusive; /* its exclusive poll requests */
    uint32_t n_reading, n_writing;
    uint32_t drained;   /* the socket's generation, if it was read dry with no event since */
    uint8_t wake_shift; /* the next event answers 1 << wake_shift exclusive requests */
    /*
     * Set if a short read does not show that the socket is drained, because an end of file, an
     * error or urgent data may be pending.
     */
    bool never_drained;
    /* The remaining fields are for the backend's own use. */
    bool missed_event;        /* epoll: another thread took an event, so register again */
    uint8_t n_unclaimed;      /* epoll: events in a row that no request was waiting for */
    uint32_t interest;        /* epoll: what the descriptor is registered for */
    uint32_t generation;      /* epoll: that of the request that registered it */
    uint32_t index;           /* epoll: counts registrations; poll(): its place in the array */
    struct xtc__list recheck; /* epoll: its link in a list of struct xtc__epoller */
};

struct xtc__poller {
    const struct xtc__poller_ops *ops;
    size_t n_pending; /* unfinished requests; while it is not 0, wait() has something to wait for */
    size_t n_writes;  /* unfinished writes and syncs, for which a kernel thread may need this CPU */
    size_t n_scanned; /* descriptors that each wait() goes through, whether or not they are ready */
    bool does_files;
    bool does_receives;
    bool needs_its_thread; /* no thread but the one that opened it can use it */
    bool has_file_queue;   /* file operations are waiting for the next wait() to start them */
    bool is_visited;       /* a peer is calling wait(), so the loop may be running a task */
    int failure;           /* 0, or the errno from `failed_call` that made the poller unusable */
    const char *failed_call;
    struct xtc__list done; /* finished requests, for the poller's user to take */
    struct xtc__doorbell doorbell;
    struct xtc__polled_fd **pages; /* a two-level table, indexed by descriptor number */
    size_t n_pages;
};

/* Which threads will use a poller. */
enum xtc__poller_use {
    XTC__POLLER_PRIVATE, /* only the thread that opens it, which also closes it */
    XTC__POLLER_SHARED,  /* any thread that runs a loop of the executor */
    XTC__POLLER_GUEST,   /* the program's threads, which do other work between waits or end */
};

struct xtc__poller_ops {
    const char *name;
    /* Opens a poller. Returns 0, or an errno with the name of what failed in `*what`. */
    int (*open)(enum xtc__poller_use use, struct xtc__poller **out, const char **what);
    /* Adds a request. Returns 0 or an errno. */
    int (*submit)(struct xtc__poller *poller, struct xtc__io_request *request);
    /*
     * Returns true if the request has been withdrawn, as a poll request always is. Otherwise the
     * request will soon appear in `done`.
     */
    bool (*cancel)(struct xtc__poller *poller, struct xtc__io_request *request);
    /*
     * Waits for requests to finish, and moves them to `done`. It may return early. A negative
     * timeout means no limit.
     */
    void (*wait)(struct xtc__poller *poller, int64_t timeout_ns);
    /* Makes the current or the next wait() return. Any thread may call it. */
    void (*wake)(struct xtc__poller *poller);
    /*
     * Moves every request to `done`, waiting until the kernel has finished with it. If the poller
     * has a `failure`, file operations that cannot be known to have finished stay pending.
     */
    void (*give_back)(struct xtc__poller *poller);
    void (*close)(struct xtc__poller *poller);
};

/* The backends, in order of preference. One that is not built in fails to open, with the reason. */
extern XTC_HIDDEN const struct xtc__poller_ops xtc__uring_ops, xtc__epoll_ops, xtc__poll_ops;

/* For tests: the size of the rings that are made from now on. */
extern XTC_HIDDEN unsigned xtc__uring_entries;

/* Tests set this to have the kernel refuse the kind of ring that came with Linux 6.1. */
extern XTC_HIDDEN bool xtc__uring_refuse_deferred;

enum { XTC__POLLED_FDS_PER_PAGE = 128 };

/*
 * Returns the poller's record for a descriptor, or NULL if that page of the table has not been
 * allocated.
 */
static inline struct xtc__polled_fd *xtc__polled_fd_find(const struct xtc__poller *poller, int fd) {
    size_t page = (size_t)fd / XTC__POLLED_FDS_PER_PAGE;

    return page < poller->n_pages && poller->pages[page] != NULL
               ? &poller->pages[page][(size_t)fd % XTC__POLLED_FDS_PER_PAGE]
               : NULL;
}

/* ---- For the backends ---- */

/*
 * Allocates a zeroed backend structure of `bytes`, whose first member is its struct xtc__poller,
 * and opens its doorbell. The result and `what` are as for xtc__poller_ops.open.
 */
int xtc__poller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                     const char **what);
void xtc__poller_free(struct xtc__poller *poller);
void xtc__poller_wake(struct xtc__poller *poller);

/* Like xtc__polled_fd_find(), but allocates the record. Returns NULL if there is no memory. */
struct xtc__polled_fd *xtc__polled_fd_make(struct xtc__poller *poller, int fd);

void xtc__polled_fd_add(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                        struct xtc__io_request *request);
void xtc__polled_fd_remove(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                           struct xtc__io_request *request);

/* Returns the union of the interests of the descriptor's poll requests, or 0 if it has none. */
static inline uint32_t xtc__polled_fd_interest(const struct xtc__polled_fd *polled) {
    return (polled->n_reading != 0 ? XTC__READY_READ : 0) |
           (polled->n_writing != 0 ? XTC__READY_WRITE : 0);
}

/*
 * Finishes the poll requests that the XTC__READY_ bits in `ready` answer, and returns whether there
 * were any. It may leave some exclusive requests. The backend must then call it again at the next
 * wait, if the descriptor is still ready.
 */
bool xtc__polled_fd_answer(struct xtc__poller *poller, struct xtc__polled_fd *polled,
                           uint32_t ready);

/* Finishes all of the descriptor's poll requests with the result 0, which means no answer. */
void xtc__polled_fd_drop(struct xtc__poller *poller, struct xtc__polled_fd *polled);

/*
 * Calls xtc__polled_fd_drop() for every descriptor. It is the give_back() of a backend that keeps
 * all of its requests in these records.
 */
void xtc__polled_fd_give_back(struct xtc__poller *poller);

static inline void xtc__poller_finish(struct xtc__poller *poller, struct xtc__io_request *request,
                                      int result) {
    request->result = result;
    xtc__list_append(&poller->done, &request->link);
}

/* These convert between XTC__READY_ bits and poll()'s bits, which epoll and io_uring also use. */
short xtc__poll_events(uint32_t interest);
uint32_t xtc__poll_readiness(uint32_t revents);

XTC_END_DECLS

#endif
