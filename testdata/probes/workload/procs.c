/* Processes, their messages, their ends, and a supervisor. */
#include "testdata/probes/workload/stage.h"

static void answer(void *parent) {
    receive_one(NULL);
    OK(xtc_send(*(xtc_pid_t *)parent, "", 0));
}

static void converse(void *unused) {
    xtc_pid_t self = xtc_self();
    xtc_pid_t child = spawn("child", xtc_loop_current(), answer, &self, NULL);

    xtc_yield();
    OK(xtc_send(child, "hello", 5));
    receive_one(unused);
}

static void play_conversation(void) {
    xtc_loop_t *loop = new_loop();

    scene("conversation");
    spawn("parent", loop, converse, NULL, NULL);
    finish(loop);
}

static void play_refusals(void) {
    xtc_loop_t *loop = new_loop();
    xtc_pid_t pid;

    scene("refusals");
    pid = spawn("target", loop, receive_one, NULL, &(xtc_proc_opts_t){.mailbox_cap = 1});
    OK(xtc_send(pid, "abc", 3));
    REQUIRE(xtc_send(pid, "full", 4) == XTC_E_AGAIN);
    settle(loop);
    REQUIRE(xtc_send(pid, "ended", 5) == XTC_E_INVAL);
    REQUIRE(xtc_exit_pid(pid, 1) == XTC_E_INVAL);
    finish(loop);
}

static void play_two_kills(void) {
    xtc_loop_t *loop = new_loop();
    xtc_pid_t pid;

    scene("two_kills");
    pid = spawn("target", loop, receive_one, NULL, NULL);
    settle(loop);
    OK(xtc_exit_pid(pid, -1));
    OK(xtc_exit_pid(pid, 8));
    finish(loop);
}

static void play_unstarted(void) {
    xtc_loop_t *loop = new_loop();

    scene("unstarted");
    spawn("target", loop, receive_one, NULL, NULL);
    OK(xtc_loop_fini(loop));
}

enum tie { MONITOR, TRAP, LINK };

static void hook(void *unused) {
    (void)unused;
    OK(xtc_send(xtc_self(), "hook", 4));
}

static void crash(void *unused) {
    OK(xtc_proc_at_exit(hook, unused));
    OK(xtc_exit_self(5));
}

static void watch(void *tie) {
    xtc_pid_t child = spawn("child", xtc_loop_current(), crash, NULL, NULL);

    OK(xtc_proc_trap_exit(*(enum tie *)tie == TRAP));
    OK(*(enum tie *)tie == MONITOR ? xtc_monitor(child, NULL) : xtc_link(child));
    receive_one(NULL);
}

static void play_tie(const char *name, enum tie tie) {
    xtc_loop_t *loop = new_loop();

    scene("%s", name);
    spawn("parent", loop, watch, &tie, NULL);
    finish(loop);
}

static xtc_supervisor_t *supervisor;

static void crash_once(void *n_starts) {
    bool is_first = ++*(int *)n_starts == 1;

    KNOW(is_first ? "first" : "second", xtc_self());
    xtc_yield();
    OK(is_first ? xtc_exit_self(7) : xtc_sup_stop(supervisor));
}

static void play_restart(void) {
    xtc_loop_t *loop = new_loop();
    int n_starts = 0;
    xtc_child_spec_t spec = {.fn = crash_once, .arg = &n_starts, .policy = XTC_RESTART_TRANSIENT};

    scene("restart");
    OK(xtc_sup_start(loop, NULL, &spec, 1, &supervisor));
    KNOW("handle", supervisor);
    KNOW("supervisor", xtc_sup_pid(supervisor));
    finish(loop);
    OK(xtc_sup_join(supervisor, 0));
}

void play_procs(void) {
    play_conversation();
    play_refusals();
    play_two_kills();
    play_unstarted();
    play_tie("monitor", MONITOR);
    play_tie("trapped_link", TRAP);
    play_tie("fatal_link", LINK);
    play_restart();
}
