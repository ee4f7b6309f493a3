#include "platforms/poller/setup_uring.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "platforms/poller/poller.h"

/*
 * Multishot polls have no feature bit. RSRC_TAGS came in the same release, so it is tested instead.
 */
#define SETUP_FEATURES (IORING_FEAT_NODROP | IORING_FEAT_EXT_ARG | IORING_FEAT_RSRC_TAGS)

#define SETUP_DEFERRED (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)

/* No kernel knows this flag, so each refuses it as one before 6.1 refuses SETUP_DEFERRED. */
#define SETUP_UNKNOWN_FLAG (1u << 31)

/* The longest wait for the interruption after a close, which takes one or two RCU grace periods. */
enum { SETUP_TEARDOWN_MAX_NS = 200000000 };

struct setup_ring {
    struct io_uring ring;
    unsigned n_entries;
    struct setup_ring *next; /* among its thread's spare rings */
};

unsigned xtc__uring_entries = 256;
bool xtc__uring_refuse_deferred;

/* The value of this key is the calling thread's list of spare deferred rings. */
static pthread_key_t setup_spares_key;
static bool setup_has_key;

static struct setup_ring *setup_ring_of(struct io_uring *ring) {
    return XTC_CONTAINER_OF(ring, struct setup_ring, ring);
}

static void setup_free_list(void *first) {
    for (struct setup_ring *each = first, *next; each != NULL; each = next) {
        next = each->next;
        io_uring_queue_exit(&each->ring);
        free(each);
    }
}

/* Frees the spare rings in a forked child, which inherits their memory but cannot use them. */
static void setup_forget_spares(void) {
    setup_free_list(pthread_getspecific(setup_spares_key));
    (void)pthread_setspecific(setup_spares_key, NULL);
}

static void setup_make_key(void) {
    setup_has_key = pthread_key_create(&setup_spares_key, setup_free_list) == 0 &&
                    pthread_atfork(NULL, NULL, setup_forget_spares) == 0;
}

static struct setup_ring *setup_take_spare(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    struct setup_ring *spare;

    (void)pthread_once(&once, setup_make_key);
    spare = setup_has_key ? pthread_getspecific(setup_spares_key) : NULL;
    if (spare != NULL) {
        (void)pthread_setspecific(setup_spares_key, spare->next);
        spare->next = NULL;
    }
    return spare;
}

bool xtc__uring_error_is_transient(int errnum) {
    return errnum == EINTR || errnum == ETIME || errnum == EAGAIN || errnum == EBUSY ||
           errnum == ENOMEM;
}

int xtc__uring_try_enter(struct io_uring *ring) {
    int result = io_uring_get_events(ring);

    return result >= 0 || xtc__uring_error_is_transient(-result) ? 0 : -result;
}

/*
 * Tests a ring and stores it in `*out`, or discards it and returns an errno. The test is needed
 * because a sandbox may allow a ring to be created but refuse io_uring_enter().
 */
static int setup_hand_out(struct setup_ring *made, struct io_uring **out, const char **what) {
    int errnum = xtc__uring_try_enter(&made->ring);

    if (errnum != 0) {
        *what = "io_uring_enter";
        xtc__uring_discard(&made->ring);
        return errnum;
    }
    *out = &made->ring;
    return 0;
}

static int setup_open(unsigned flags, struct io_uring **out, const char **what) {
    struct io_uring_params params = {.flags = flags | IORING_SETUP_CQSIZE,
                                     .cq_entries = 4 * xtc__uring_entries};
    struct setup_ring *made = calloc(1, sizeof *made);
    int errnum = ENOMEM;

    *what = "io_uring_setup";
    if (made != NULL) {
        made->n_entries = xtc__uring_entries;
        xtc__os_reserve_stdio();
        errnum = -io_uring_queue_init_params(made->n_entries, &made->ring, &params);
    }
    if (errnum != 0) {
        free(made);
        return errnum;
    }
    if ((params.features & SETUP_FEATURES) != SETUP_FEATURES) {
        xtc__uring_discard(&made->ring);
        return ENOSYS;
    }
    /*
     * Register a deferred ring with its thread. It then needs no descriptor, which the program
     * might close by mistake.
     */
    if (flags != 0 && io_uring_register_ring_fd(&made->ring) == 1) {
        (void)close(made->ring.ring_fd);
        made->ring.ring_fd = -1;
    }
    return setup_hand_out(made, out, what);
}

int xtc__uring_open_deferred(struct io_uring **out, const char **what) {
    struct setup_ring *spare;

    if (xtc__uring_refuse_deferred) {
        return setup_open(SETUP_DEFERRED | SETUP_UNKNOWN_FLAG, out, what);
    }
    spare = setup_take_spare();
    if (spare != NULL && spare->n_entries == xtc__uring_entries) {
        return setup_hand_out(spare, out, what);
    }
    setup_free_list(spare);
    return setup_open(SETUP_DEFERRED, out, what);
}

int xtc__uring_open_plain(struct io_uring **out, const char **what) {
    return setup_open(0, out, what);
}

void xtc__uring_release(struct io_uring *ring) {
    struct setup_ring *own = setup_ring_of(ring);

    if (ring->ring_fd < 0 && setup_has_key) {
        own->next = pthread_getspecific(setup_spares_key);
        if (pthread_setspecific(setup_spares_key, own) == 0) {
            return;
        }
        own->next = NULL;
    }
    xtc__uring_discard(ring);
}

/*
 * A ring that is registered with its thread lives on in the kernel until the thread ends, so there
 * is no interruption to wait for. For any other ring, the empty sigtimedwait() waits for it.
 */
void xtc__uring_discard(struct io_uring *ring) {
    const struct timespec timeout = {0, SETUP_TEARDOWN_MAX_NS};
    bool is_torn_down = ring->ring_fd >= 0;
    sigset_t none;

    setup_free_list(setup_ring_of(ring));
    if (is_torn_down) {
        (void)sigemptyset(&none);
        (void)sigtimedwait(&none, NULL, &timeout);
    }
}
