/*
 * Pollers: waiting for descriptors, and for file operations where the system can do those.
 *
 * One thread at a time uses a poller, as xtc/sched/polling.h arranges; only ring() is for any
 * thread. A request that submit() accepts is the poller's until it comes out in `done` or is
 * withdrawn.
 */
#ifndef XTC_PLATFORMS_POLLER_POLLER_H
#define XTC_PLATFORMS_POLLER_POLLER_H

#include "platforms/list.h"
#include "platforms/os/descriptors.h"
#include "platforms/os/os.h"

XTC_BEGIN_DECLS

/* The file operations have the numbers that the probes give them. */
enum xtc__io_op {
    XTC__OP_PREAD,
    XTC__OP_PWRITE,
    XTC__OP_FSYNC,
    XTC__OP_FDATASYNC,
    XTC__OP_PREADV,
    XTC__OP_PWRITEV,
    XTC__OP_POLL,
    XTC__OP_RECV, /* a watch for reading that also reads; it is withdrawn as a file operation is */
};

/* The values of XTC_IO_READABLE and its kin. */
enum { XTC__READY_READ = 1, XTC__READY_WRITE = 2, XTC__READY_HUP = 4, XTC__READY_ERR = 8 };

/*
 * Keeps a descriptor's number from being closed and reused during a system call. `word` names the
 * number's owner. A close changes it, and then waits for `n_busy` to be 0. Both sides are
 * sequentially consistent, so one sees the other. Nothing may block while it is counted.
 */
struct xtc__fd_pin {
    uint32_t word;   /* atomic */
    uint32_t n_busy; /* atomic */
};

static inline void xtc__fd_pin_release(struct xtc__fd_pin *pin) {
    (void)XTC_FETCH_SUB(&pin->n_busy, 1, RELEASE);
}

/* False if the owner is no longer `word`. */
static inline bool xtc__fd_pin_acquire(struct xtc__fd_pin *pin, uint32_t word) {
    (void)XTC_FETCH_ADD(&pin->n_busy, 1, SEQ_CST);
    if (XTC_UNLIKELY(XTC_LOAD(&pin->word, SEQ_CST) != word)) {
        xtc__fd_pin_release(pin);
        return false;
    }
    return true;
}

struct xtc__io_request {
    struct xtc__list link; /* the poller's, as is the next */
    void *ring_op;
    void (*complete)(struct xtc__io_request *request); /* for whoever empties `done` */
    int op;
    int fd;
    /*
     * A watch: XTC__READY_ bits, or 0 if it was given back unanswered. Anything else: bytes or
     * a negative errno, of which -ECANCELED and -EINTR mean that it may be tried again.
     */
    int result;
    uint32_t interest;
    /*
     * 0 asks whether the descriptor is ready now or later. Any other value names the socket that
     * has this number, and promises that it has just been found not ready, so a registration made
     * for the same value can be used again.
     */
    uint32_t generation;
    bool is_of_listener; /* so the kernel must not keep the socket open for it */
    /* A watch for reading that competes with others for the data, so an event need not wake all. */
    bool is_exclusive;
    uint32_t len; /* bytes, or elements of a vector */
    void *buf;
    int64_t offset;
    struct xtc__fd_pin *pin; /* a receive's, whose word was `generation` */
};

/* What a poller knows about one descriptor number. */
struct xtc__polled_fd {
    struct xtc__list requests;  /* its watches, but for the next; none that an io_uring has */
    struct xtc__list exclusive; /* its exclusive watches */
    uint32_t n_reading, n_writing;
    uint32_t drained;   /* the generation that was read to its end, with no event since */
    uint8_t wake_shift; /* the next event answers 1 << this of the exclusive watches */
    bool never_drained; /* a short read may leave more behind: an end, an error or urgent data */
    /* The rest is the backend's. */
    bool missed_event;
    uint8_t n_unclaimed;
    uint32_t interest;
    uint32_t generation;
    uint32_t index;
    struct xtc__list recheck;
};

struct xtc__poller {
    const struct xtc__poller_ops *ops;
    size_t n_pending; /* while it is not 0, wait() has something to wait for */
    size_t n_writes;  /* and syncs, for which a thread of the kernel may need this CPU */
    size_t n_scanned; /* descriptors that each wait() goes through, whether or not they are ready */
    bool does_files;
    bool does_receives;
    bool needs_its_thread; /* no thread but the one that opened it can use it */
    bool has_file_queue;   /* file operations are waiting for the next wait() to start them */
    bool is_visited;       /* this wait() is another thread's, so the loop may be running a task */
    int failure;           /* the errno with which `failed_call` has made it useless, or 0 */
    const char *failed_call;
    struct xtc__list done;
    struct xtc__doorbell doorbell;
    struct xtc__polled_fd **pages;
    size_t n_pages;
};

/* Which threads will use a poller. */
enum xtc__poller_use {
    XTC__POLLER_PRIVATE, /* only the one that opens it, which also closes it */
    XTC__POLLER_SHARED,  /* any that runs a loop of the executor */
    XTC__POLLER_GUEST,   /* the program's, which do other things between waits and may end */
};

struct xtc__poller_ops {
    const char *name;
    /* 0, or an errno and the name of what failed. */
    int (*open)(enum xtc__poller_use use, struct xtc__poller **out, const char **what);
    int (*submit)(struct xtc__poller *poller, struct xtc__io_request *request); /* 0 or an errno */
    /* True if the request is withdrawn, as a watch always is. Else it comes out soon. */
    bool (*cancel)(struct xtc__poller *poller, struct xtc__io_request *request);
    /* Fills `done`. It may return early. A timeout below 0 is none. */
    void (*wait)(struct xtc__poller *poller, int64_t timeout_ns);
    void (*wake)(struct xtc__poller *poller);
    /*
     * Moves every request to `done`, once the kernel has finished with it. After a `failure`, file
     * operations whose end cannot be known stay pending.
     */
    void (*give_back)(struct xtc__poller *poller);
    void (*close)(struct xtc__poller *poller);
};

/* The backends, the best first. One that is not built in fails to open, and says so. */
extern XTC_HIDDEN const struct xtc__poller_ops xtc__uring_ops, xtc__epoll_ops, xtc__poll_ops;

/* For tests: the size of the rings that are made from now on. */
extern XTC_HIDDEN unsigned xtc__uring_entries;

enum { XTC__POLLED_FDS_PER_PAGE = 128 };

/* NULL if the poller has never been asked about a descriptor near this one. */
static inline struct xtc__polled_fd *xtc__polled_fd_find(const struct xtc__poller *poller, int fd) {
    size_t page = (size_t)fd / XTC__POLLED_FDS_PER_PAGE;

    return page < poller->n_pages && poller->pages[page] != NULL
               ? &poller->pages[page][(size_t)fd % XTC__POLLED_FDS_PER_PAGE]
               : NULL;
}

/* ---- For the backends ---- */

/* A zeroed backend of `bytes`, which starts with its poller. As xtc__poller_ops.open. */
int xtc__poller_make(const struct xtc__poller_ops *ops, size_t bytes, struct xtc__poller **out,
                     const char **what);
void xtc__poller_free(struct xtc__poller *poller);
void xtc__poller_wake(struct xtc__poller *poller);

/* NULL if there is no memory. */
struct xtc__polled_fd *xtc__polled_fd_make(struct xtc__poller *poller, int fd);

void xtc__polled_fd_add(struct xtc__poller *poller, struct xtc__polled_fd *watched,
                        struct xtc__io_request *request);
void xtc__polled_fd_remove(struct xtc__poller *poller, struct xtc__polled_fd *watched,
                           struct xtc__io_request *request);

/* What its watches ask for, together. 0 if it has none. */
static inline uint32_t xtc__polled_fd_interest(const struct xtc__polled_fd *watched) {
    return (watched->n_reading != 0 ? XTC__READY_READ : 0) |
           (watched->n_writing != 0 ? XTC__READY_WRITE : 0);
}

/*
 * Finishes the watches that `ready` answers, and returns false if there was none. It may leave
 * exclusive ones, which must be answered again if the descriptor is still ready at the next wait.
 */
bool xtc__polled_fd_answer(struct xtc__poller *poller, struct xtc__polled_fd *watched,
                           uint32_t ready);

/* Finishes its watches unanswered. */
void xtc__polled_fd_drop(struct xtc__poller *poller, struct xtc__polled_fd *watched);

/* That for every descriptor: give_back() for a backend that keeps its requests there. */
void xtc__polled_fd_give_back(struct xtc__poller *poller);

static inline void xtc__poller_finish(struct xtc__poller *poller, struct xtc__io_request *request,
                                      int result) {
    request->result = result;
    xtc__list_append(&poller->done, &request->link);
}

/* Between XTC__READY_ bits and those of poll(), which epoll and io_uring share. */
short xtc__poll_events(uint32_t interest);
uint32_t xtc__poll_readiness(uint32_t revents);

XTC_END_DECLS

#endif
