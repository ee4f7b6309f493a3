/*
 * The xtc provider: the one definition from which every backend's macros are made.
 *
 * Names, argument order and the numeric codes of codes.h are an interface. Probes and codes may
 * be added; a probe's arguments are never reordered.
 *
 * A pid is loop_id << 48 | local_id << 32 | gen. A loop is an executor's index, or -1. Addresses
 * travel as integers. An argument's type is an integer type or `const char *`.
 */
provider xtc {
    probe proc__spawn(uint64_t pid, uint64_t parent);
    probe proc__start(uint64_t pid, uintptr_t task);
    probe proc__exit(uint64_t pid, int reason);
    probe proc__kill(uint64_t target, int reason);

    probe msg__send(uint64_t from, uint64_t to, size_t bytes);
    probe msg__recv(uint64_t pid, uint64_t from, size_t bytes);

    probe fiber__park(uintptr_t task, int reason, uintptr_t object);
    probe fiber__resume(uintptr_t task, int reason, uintptr_t object);
    probe fiber__wake(uintptr_t task, int loop, int how);

    probe task__run__start(uintptr_t task, int loop, int lane);
    probe task__run__done(uintptr_t task, int loop, int verdict);
    probe loop__poll(int loop, int64_t timeout_ns, int nevents);
    probe io__dispatch(int loop, int fd, uint32_t flags, uintptr_t task);
    probe sched__steal(int thief, int victim, uintptr_t task);

    probe timer__arm(uintptr_t timer, int64_t deadline_ns, uintptr_t task);
    probe timer__fire(uintptr_t timer, int64_t deadline_ns, int64_t now_ns);
    probe timer__cancel(uintptr_t timer);

    probe aio__submit(uintptr_t aio, int op, int fd, uint32_t len);
    probe aio__done(uintptr_t aio, int op, int res);

    probe blocking__enqueue(uintptr_t work, int qlen);
    probe blocking__start(uintptr_t work);
    probe blocking__done(uintptr_t work, int result);

    probe lock__wait__start(uintptr_t lock, int kind, int mode, uintptr_t waiter);
    probe lock__wait__done(uintptr_t lock, int kind, int mode, uintptr_t waiter);

    probe chan__send(uint64_t chan, uintptr_t task, size_t len);
    probe chan__recv(uint64_t chan, uintptr_t task, size_t len);
    probe chan__close(uint64_t chan, uintptr_t task, size_t len);

    probe span__begin(uint64_t id, const char *name, uintptr_t task);
    probe span__end(uint64_t id, const char *name, int64_t duration_ns);

    probe sup__restart(uintptr_t sup, uint64_t child, int reason);
    probe preempt__tick(int involuntary);
    probe alloc__fail(size_t bytes);
    probe slab__grow(uintptr_t slab, size_t bytes);

    probe sim__nondeterminism(const char *what);
    probe sim__buggify(const char *site, int fired);
};

#pragma D attributes Evolving/Evolving/Common provider xtc provider
#pragma D attributes Private/Private/Unknown provider xtc module
#pragma D attributes Private/Private/Unknown provider xtc function
#pragma D attributes Evolving/Evolving/Common provider xtc name
#pragma D attributes Evolving/Evolving/Common provider xtc args
