/* The waits that are not for a lock. Each scene makes its own objects, which last until exit. */
#include <sys/socket.h>
#include <unistd.h>

#include "testdata/probes/workload/waits.h"

static xtc_pid_t receiver;
static int sockets[2];
static xtc_sem_t *sem;
static xtc_notify_t *notify;
static xtc_barrier_t *barrier;
static xtc_gate_t *gate;
static xtc_acond_t *cond;
static xtc_amutex_t *cond_mutex;
static xtc_promise_t *promise;
static xtc_future_t *future;
static xtc_task_t *fiber;
static xtc_svr_t *server;
static xtc_svr_call_t *open_call;
static xtc_supervisor_t *supervisor;

static void no_object(xtc_loop_t *loop) {
    (void)loop;
    KNOW("object", 0);
}

static int receive(int64_t timeout_ns) {
    char byte;
    size_t size;

    return xtc_recv_into(&byte, 1, &size, timeout_ns);
}

static void after_hibernation(void *unused) {
    (void)unused;
    OK(receive(0));
}

static int hibernate(int64_t timeout_ns) {
    (void)timeout_ns;
    return xtc_proc_hibernate(after_hibernation, NULL);
}

static int sleep_through(int64_t timeout_ns) {
    OK(xtc_proc_sleep(timeout_ns));
    return XTC_E_AGAIN;
}

/* It fails if the waiter has ended. */
static void send_mail(xtc_pid_t waiter) {
    (void)xtc_send(waiter, "x", 1);
}

static void make_sockets(xtc_loop_t *loop) {
    (void)loop;
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, sockets) == 0);
    KNOW("object", sockets[0]);
}

static int wait_fd(int64_t timeout_ns) {
    return xtc_proc_wait_fd(sockets[0], XTC_IO_READABLE, timeout_ns, NULL);
}

static int read_socket(int64_t timeout_ns) {
    char byte;
    size_t n;

    return xtc_net_read(sockets[0], &byte, 1, &n, timeout_ns);
}

static void write_socket(xtc_pid_t waiter) {
    (void)waiter;
    REQUIRE(write(sockets[1], "x", 1) == 1);
}

static void make_sem(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_sem_create(0, &sem));
    KNOW("object", sem);
}

static int take_unit(int64_t timeout_ns) {
    return xtc_sem_acquire(sem, 1, timeout_ns);
}

static void post_unit(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_sem_post(sem, 1));
}

static void make_notify(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_notify_create(&notify));
    KNOW("object", notify);
}

static int wait_notify(int64_t timeout_ns) {
    return xtc_notify_wait(notify, timeout_ns);
}

static void signal_notify(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_notify_signal(notify));
}

static void make_barrier(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_barrier_create(2, &barrier));
    KNOW("object", barrier);
}

static int wait_barrier(int64_t timeout_ns) {
    (void)timeout_ns;
    return xtc_barrier_wait(barrier);
}

static void meet_at_barrier(xtc_pid_t waiter) {
    xtc_proc_info_t info;

    if (xtc_proc_info(waiter, &info) == XTC_OK) {
        OK(xtc_barrier_wait(barrier));
    }
}

static void enter_gate(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_gate_create(&gate));
    OK(xtc_gate_enter(gate));
    KNOW("object", gate);
}

static int drain_gate(int64_t timeout_ns) {
    return xtc_gate_drain(gate, timeout_ns);
}

static void leave_gate(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_gate_leave(gate));
}

static void make_cond(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_acond_create(&cond));
    OK(xtc_amutex_create(&cond_mutex));
    KNOW("object", cond);
}

static int wait_cond(int64_t timeout_ns) {
    int rc;

    OK(xtc_amutex_lock(cond_mutex, 0));
    rc = xtc_acond_wait(cond, cond_mutex, timeout_ns);
    OK(xtc_amutex_unlock(cond_mutex));
    return rc;
}

static void signal_cond(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_acond_signal(cond));
}

static void receive_after_unit(void *unused) {
    OK(take_unit(XTC_FOREVER));
    receive_one(unused);
    xtc_yield(); /* the sender needs a live receiver */
}

/* The object is inside the receiver, where no caller can see it. */
static void fill_mailbox(xtc_loop_t *loop) {
    OK(xtc_sem_create(0, &sem));
    receiver =
        spawn("receiver", loop, receive_after_unit, NULL, &(xtc_proc_opts_t){.mailbox_cap = 1});
    OK(xtc_send(receiver, "x", 1));
}

static int send_when_room(int64_t timeout_ns) {
    return xtc_send_wait(receiver, "y", 1, timeout_ns);
}

static void make_future(xtc_loop_t *loop) {
    (void)loop;
    OK(xtc_future_new_pair(&promise, &future));
    KNOW("object", future);
}

static int wait_future(int64_t timeout_ns) {
    return xtc_future_wait(future, NULL, timeout_ns);
}

static void keep_promise(xtc_pid_t waiter) {
    (void)waiter;
    OK(xtc_promise_set(promise, 0, XTC_OK));
}

static intptr_t end_after_unit(void *unused) {
    (void)unused;
    return take_unit(XTC_FOREVER);
}

static void start_fiber(xtc_loop_t *loop) {
    OK(xtc_sem_create(0, &sem));
    OK(xtc_async(loop, end_after_unit, NULL, &fiber));
    KNOW("object", fiber);
}

static int await_fiber(int64_t timeout_ns) {
    (void)timeout_ns;
    return xtc_await(fiber, NULL);
}

static int leave_open(void *state, const void *request, size_t size, xtc_svr_call_t *call) {
    (void)state, (void)request, (void)size;
    open_call = xtc_svr_call_save(call);
    return XTC_SVR_NOREPLY;
}

static void start_server(xtc_loop_t *loop) {
    open_call = NULL;
    OK(xtc_svr_start(loop, &(xtc_svr_callbacks_t){.handle_call = leave_open}, NULL, NULL, &server));
}

static void start_server_to_call(xtc_loop_t *loop) {
    start_server(loop);
    KNOW("object", 0);
}

static void start_server_to_join(xtc_loop_t *loop) {
    start_server(loop);
    KNOW("object", server);
}

static int call_server(int64_t timeout_ns) {
    return xtc_svr_call(xtc_svr_pid(server), "?", 1, NULL, NULL, timeout_ns);
}

/* A join that succeeds frees the handle, as it does for a supervisor. */
static int join_server(int64_t timeout_ns) {
    int rc = xtc_svr_join(server, timeout_ns);

    server = rc == XTC_OK ? NULL : server;
    return rc;
}

static void stop_server(xtc_pid_t waiter) {
    (void)waiter;
    REQUIRE(open_call == NULL || xtc_svr_reply(open_call, "", 0) == XTC_OK);
    REQUIRE(server == NULL || xtc_svr_stop(server) == XTC_OK);
}

static void start_supervisor(xtc_loop_t *loop) {
    OK(xtc_sup_start(loop, NULL, NULL, 0, &supervisor));
    KNOW("object", supervisor);
}

static int join_supervisor(int64_t timeout_ns) {
    int rc = xtc_sup_join(supervisor, timeout_ns);

    supervisor = rc == XTC_OK ? NULL : supervisor;
    return rc;
}

static void stop_supervisor(xtc_pid_t waiter) {
    (void)waiter;
    REQUIRE(supervisor == NULL || xtc_sup_stop(supervisor) == XTC_OK);
}

void play_other_waits(void) {
    static const struct wait waits[] = {
        {"receive", no_object, receive, send_mail, .reason = 1},
        {"hibernate", no_object, hibernate, send_mail, UNTIMED, .reason = 1},
        {"server_call", start_server_to_call, call_server, stop_server, .reason = 1},
        {"sleep", no_object, sleep_through, send_mail, NEVER_GRANTED, .reason = 2},
        {"descriptor", make_sockets, wait_fd, write_socket, .reason = 3},
        {"socket_call", make_sockets, read_socket, write_socket, .reason = 3},
        {"semaphore", make_sem, take_unit, post_unit, .reason = 6},
        {"notify", make_notify, wait_notify, signal_notify, .reason = 6},
        {"barrier", make_barrier, wait_barrier, meet_at_barrier, UNTIMED, .reason = 6},
        {"gate", enter_gate, drain_gate, leave_gate, .reason = 6},
        {"condition", make_cond, wait_cond, signal_cond, .reason = 6},
        {"full_mailbox", fill_mailbox, send_when_room, post_unit, .reason = 6},
        {"future", make_future, wait_future, keep_promise, .reason = 9},
        {"await", start_fiber, await_fiber, post_unit, UNTIMED, .reason = 9},
        {"server_join", start_server_to_join, join_server, stop_server, .reason = 9},
        {"supervisor_join", start_supervisor, join_supervisor, stop_supervisor, .reason = 9},
    };

    for (size_t i = 0; i < COUNT(waits); i++) {
        play_wait(&waits[i]);
    }
}
