/* merge.c: receives from two channels until both are closed. */
#include "check.h"

static int count_to_three(void *chan) {
    int result = XTC_OK;

    for (int n = 1; n <= 3 && result == XTC_OK; n++) {
        result = xtc_chan_send(chan, &n, XTC_FOREVER);
    }
    check(xtc_chan_close(chan));
    return result;
}

static int merge(void *unused) {
    xtc_chan_t *chans[2];
    xtc_case_t cases[2];
    xtc_group_t *senders;
    int item = 0, sums[2] = {0, 0};

    (void)unused;
    check(xtc_group_create(NULL, &senders));
    for (int i = 0; i < 2; i++) {
        check(xtc_chan_create(sizeof item, 0, NULL, &chans[i]));
        check(xtc_group_spawn(senders, count_to_three, chans[i]));
        cases[i] = xtc_case_recv(chans[i], &item);
    }
    for (int n_open = 2; n_open > 0;) {
        size_t which;
        int result = xtc_select(cases, 2, &which, XTC_FOREVER);

        if (result == XTC_E_CLOSED) {
            cases[which] = xtc_case_recv(NULL, NULL); /* never ready */
            n_open--;
        } else {
            check(result);
            sums[which] += item;
        }
    }
    check(xtc_group_join(senders));
    xtc_chan_destroy(chans[0]);
    xtc_chan_destroy(chans[1]);
    printf("the sums are %d and %d\n", sums[0], sums[1]);
    return 0;
}

int main(void) {
    return xtc_main(merge, NULL, NULL);
}
