/* The supervisor's side of xtc_sup_add_child(). The protocol is in sup.h. */
#include <stdio.h>

#include "xtc/sup/sup.h"

static struct xtc__sup_request *requests_at(struct xtc__list *node) {
    return XTC_CONTAINER_OF(node, struct xtc__sup_request, sleeper.waiter.link);
}

/* Stores the answer and puts the caller on the wake list. The supervisor's lock must be held. */
static void requests_answer(struct xtc__wake_list *wakes, struct xtc__sup_request *request, int rc,
                            const char *cause) {
    if (request->served != NULL) {
        request->served->request = NULL;
        request->served = NULL;
    }
    request->rc = rc;
    (void)snprintf(request->cause, sizeof request->cause, "%s", cause);
    xtc__wake_list_unlink_and_add(wakes, &request->sleeper, 1);
}

struct xtc__child *xtc__sup_take_request(struct xtc_supervisor *sup) {
    struct xtc__child *child = NULL;

    xtc__waitq_lock(&sup->queue);
    if (!xtc__list_empty(&sup->requests)) {
        struct xtc__sup_request *request = requests_at(sup->requests.next);

        child = request->child;
        child->request = request;
        request->served = child;
        request->child = NULL;
        xtc__list_remove(&request->sleeper.waiter.link);
        xtc__list_append(&sup->served, &request->sleeper.waiter.link);
    }
    xtc__waitq_unlock(&sup->queue);
    return child;
}

void xtc__sup_answer(struct xtc_supervisor *sup, struct xtc__child *child, int rc) {
    const char *cause = rc != XTC_OK ? xtc_last_error() : "";
    struct xtc__wake_list wakes = {0};

    xtc__waitq_lock(&sup->queue);
    if (child->request != NULL) {
        child->request->pid = child->last_pid;
        requests_answer(&wakes, child->request, rc, cause);
    }
    xtc__waitq_unlock_and_wake(&sup->queue, &wakes);
}

void xtc__sup_refuse_child(struct xtc_supervisor *sup, const struct xtc__child *child) {
    struct xtc__wake_list wakes = {0};

    xtc__waitq_lock(&sup->queue);
    for (struct xtc__list *node = sup->requests.next; node != &sup->requests;) {
        struct xtc__sup_request *request = requests_at(node);
        const struct xtc__task *caller = request->sleeper.waiter.task;

        node = node->next;
        /*
         * A process does not know its ancestors. So if `child` is a supervisor, any caller that is
         * being shut down is assumed to be one of its descendants.
         */
        if (caller != NULL &&
            (caller->id == child->pid ||
             (child->spec.fn == xtc_sup_main && xtc__pid_is_shutting_down(caller->id)))) {
            requests_answer(&wakes, request, XTC_E_DEADLK,
                            "the supervisor is waiting for the caller to shut down");
        }
    }
    xtc__waitq_unlock_and_wake(&sup->queue, &wakes);
}

void xtc__sup_refuse_all(struct xtc_supervisor *sup) {
    struct xtc__list *const lists[] = {&sup->served, &sup->requests};
    struct xtc__wake_list wakes = {0};

    xtc__waitq_lock(&sup->queue);
    sup->phase = XTC__SUP_ENDING;
    sup->awaited = NULL;
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        while (!xtc__list_empty(lists[i])) {
            requests_answer(&wakes, requests_at(lists[i]->next), XTC_E_INVAL,
                            "the supervisor is ending");
        }
    }
    xtc__waitq_unlock_and_wake(&sup->queue, &wakes);
}
