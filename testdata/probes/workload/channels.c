/* Items through a channel, and the waits of channels, select and groups. */
#include "testdata/probes/workload/waits.h"

static xtc_chan_t *chan;
static xtc_case_t only_case;
static xtc_sem_t *child_may_end;
static int item;

static void make_chan(size_t cap) {
    OK(xtc_chan_create(sizeof item, cap, NULL, &chan));
    KNOW("chan", chan);
}

static void take_two(void *unused) {
    (void)unused;
    OK(xtc_chan_recv(chan, &item, XTC_FOREVER));
    OK(xtc_select((xtc_case_t[]){xtc_case_recv(chan, &item)}, 1, NULL, XTC_FOREVER));
}

static void play_items(void) {
    xtc_loop_t *loop = new_loop();

    scene("chan_items");
    make_chan(4);
    spawn("taker", loop, take_two, NULL, NULL);
    settle(loop);
    for (int i = 0; i < 3; i++) {
        OK(xtc_chan_send(chan, &i, 0));
    }
    finish(loop);
    OK(xtc_chan_close(chan));
    REQUIRE(xtc_chan_send(chan, &item, 0) == XTC_E_CLOSED);
    xtc_chan_destroy(chan);
}

static void make_rendezvous(xtc_loop_t *loop) {
    (void)loop;
    make_chan(0);
    KNOW("object", chan);
}

static int chan_recv(int64_t timeout_ns) {
    return xtc_chan_recv(chan, &item, timeout_ns);
}

static int chan_send(int64_t timeout_ns) {
    return xtc_chan_send(chan, &item, timeout_ns);
}

/* These two fail if the waiter has ended. */
static void give_item(xtc_pid_t waiter) {
    (void)waiter;
    (void)chan_send(0);
}

static void take_item(xtc_pid_t waiter) {
    (void)waiter;
    (void)chan_recv(0);
}

static void make_case(xtc_loop_t *loop) {
    (void)loop;
    make_chan(0);
    only_case = xtc_case_recv(chan, &item);
    KNOW("object", &only_case);
}

static int select_case(int64_t timeout_ns) {
    return xtc_select(&only_case, 1, NULL, timeout_ns);
}

static int await_leave(void *unused) {
    (void)unused;
    return xtc_sem_acquire(child_may_end, 1, XTC_FOREVER);
}

static void own_group(void *unused) {
    xtc_group_t *group;

    (void)unused;
    OK(xtc_group_create(NULL, &group));
    KNOW("group", group);
    OK(xtc_group_spawn(group, await_leave, NULL));
    OK(xtc_group_join(group));
}

static void play_join(void) {
    xtc_loop_t *loop = new_loop();

    scene("group_join");
    OK(xtc_sem_create(0, &child_may_end));
    spawn("owner", loop, own_group, NULL, NULL);
    settle(loop);
    OK(xtc_sem_post(child_may_end, 1));
    finish(loop);
}

void play_channels(void) {
    static const struct wait waits[] = {
        {"chan_recv", make_rendezvous, chan_recv, give_item, .reason = 10},
        {"chan_send", make_rendezvous, chan_send, take_item, .reason = 10},
        {"select", make_case, select_case, give_item, .reason = 11},
    };

    play_items();
    play_join();
    for (size_t i = 0; i < COUNT(waits); i++) {
        play_wait(&waits[i]);
    }
}
