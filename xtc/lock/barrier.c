/*
 * The barrier. The counter's `value` is the number of callers that have arrived, and its `limit` is
 * the number that opens the barrier.
 */
#include "xtc/lock/counter.h"

int xtc_barrier_create(unsigned n, xtc_barrier_t **out) {
    if (n == 0) {
        return xtc__fail(XTC_E_INVAL, __func__, "a barrier needs at least one caller");
    }
    return xtc__counter_create(__func__, 0, n, out);
}

void xtc_barrier_destroy(xtc_barrier_t *barrier) {
    xtc__counter_destroy(barrier);
}

static void barrier_left(struct xtc__counter *counter) {
    counter->value--;
}

static const struct xtc__counter_rules barrier_rules = {{xtc__handoff_alert_leaders, NULL},
                                                        barrier_left};

int xtc_barrier_wait(xtc_barrier_t *barrier) {
    struct xtc__counter_sleeper self;
    int rc;
    struct xtc__counter *counter = xtc__counter_lock_to_wait(__func__, barrier, &self, &rc);

    if (counter == NULL) {
        return rc;
    }
    if (++counter->value < counter->limit) {
        return xtc__counter_wait(__func__, counter, &self, XTC_FOREVER, &barrier_rules);
    }
    counter->value = 0;
    return xtc__counter_unlock(counter, true);
}
