/* Spans that end by a call, and with their process. */
#include "testdata/probes/workload/stage.h"

static int inherit(void *unused) {
    (void)unused;
    REQUIRE(xtc_span_id() == 7);
    return 0;
}

static void handle_request(void *unused) {
    xtc_group_t *group;

    OK(xtc_span_begin("request", 7));
    OK(xtc_group_create(NULL, &group));
    OK(xtc_group_spawn(group, inherit, unused));
    OK(xtc_group_join(group));
    OK(xtc_span_begin("render", 8));
    OK(xtc_proc_sleep(XTC_MS));
    OK(xtc_span_end());
}

void play_spans(void) {
    xtc_loop_t *loop = new_loop();

    scene("spans");
    spawn("handler", loop, handle_request, NULL, NULL);
    finish(loop);
}
