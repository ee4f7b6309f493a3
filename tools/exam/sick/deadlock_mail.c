/*
 * Two processes send each other a question. Each waits for its answer, and passes over the other's
 * question.
 *
 * kind: deadlock
 * culprit: billing
 * after: 3
 */
#include "tools/exam/service.h"

enum { QUESTION = 'q', ANSWER = 'a' };

static int is_answer(const void *message, size_t size, void *user) {
    (void)user;
    return size == 1 && *(const char *)message == ANSWER;
}

static void ask_peer(void *arg) {
    const xtc_pid_t *peer = arg;
    void *answer;

    nap(50 * XTC_MS);
    CHECK(xtc_send(*peer, &(char){QUESTION}, 1));
    CHECK(xtc_recv_match(is_answer, NULL, &answer, NULL, XTC_FOREVER));
    xtc_free(answer);
    take_message();
    CHECK(xtc_send(*peer, &(char){ANSWER}, 1));
}

static void start(void) {
    static xtc_pid_t billing, shipping;

    billing = spawn(0, "billing", ask_peer, &shipping);
    shipping = spawn(0, "shipping", ask_peer, &billing);
}

int main(void) {
    return run_in_service(start);
}
