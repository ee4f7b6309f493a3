/*
 * The gate. The counter's `value` is the number of callers that are inside. Its `limit` is the
 * number that may be, which is 0 once the gate is closed. Only xtc_gate_drain() waits.
 */
#include <limits.h>

#include "xtc/lock/counter.h"

static const struct xtc__counter_rules gate_rules = {{xtc__handoff_alert_leaders, NULL}, NULL};

int xtc_gate_create(xtc_gate_t **out) {
    return xtc__counter_create(__func__, 0, INT_MAX, out);
}

void xtc_gate_destroy(xtc_gate_t *gate) {
    xtc__counter_destroy(gate);
}

int xtc_gate_enter(xtc_gate_t *gate) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, gate);
    bool closed;

    if (counter == NULL) {
        return XTC_E_INVAL;
    }
    if (counter->value < counter->limit) {
        counter->value++;
        return xtc__counter_unlock(counter, false);
    }
    closed = counter->limit == 0;
    xtc__waitq_unlock(&counter->queue);
    return closed ? xtc__fail(XTC_E_ABORTED, __func__, "the gate is closed")
                  : xtc__fail_with(XTC_E_RANGE, __func__, "%" PRIu64 " are inside", INT_MAX, 0);
}

int xtc_gate_leave(xtc_gate_t *gate) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, gate);

    if (counter == NULL) {
        return XTC_E_INVAL;
    }
    if (counter->value == 0) {
        xtc__waitq_unlock(&counter->queue);
        return xtc__fail(XTC_E_INVAL, __func__, "nobody is inside");
    }
    return xtc__counter_unlock(counter, --counter->value == 0);
}

int xtc_gate_close(xtc_gate_t *gate) {
    struct xtc__counter *counter = xtc__counter_lock(__func__, gate);

    if (counter == NULL) {
        return XTC_E_INVAL;
    }
    counter->limit = 0;
    return xtc__counter_unlock(counter, false);
}

int xtc_gate_drain(xtc_gate_t *gate, int64_t timeout_ns) {
    struct xtc__counter_sleeper self;
    int rc;
    struct xtc__counter *counter = xtc__counter_lock_to_wait(__func__, gate, &self, &rc);

    if (counter == NULL) {
        return rc;
    }
    return counter->value == 0
               ? xtc__counter_unlock(counter, false)
               : xtc__counter_wait(__func__, counter, &self, timeout_ns, &gate_rules);
}

int xtc_gate_count(xtc_gate_t *gate) {
    return xtc__counter_value(__func__, gate);
}
