/*
 * Steps that disturb a tree of supervisors, which may be nested. They check that a child never runs
 * twice at once, is restarted, and never outlives its supervisor.
 */
#include <xtc_orc.h>
#include <xtc_reg.h>

#include "xtc/sim/explore/program.h"

enum { WORKERS = 3 };

struct worker {
    const char *name; /* NULL in the one record that all dynamically added children share */
    int n_running;
};

static struct tree {
    xtc_supervisor_t *top;
    xtc_reg_t *registry;
    uint64_t dice;
    struct worker workers[WORKERS], added;
} tree;

static void worker_ended(void *arg) {
    struct worker *worker = arg;

    /* A shutdown that runs out of time cuts this sleep short. */
    if (one_in(&tree.dice, 3)) {
        (void)ALLOW(xtc_proc_sleep(roll_delay(&tree.dice)), MAY(XTC_E_ABORTED));
    }
    worker->n_running--;
}

static void worker_main(void *arg) {
    struct worker *worker = arg;
    void *message = NULL;

    INSIST(xtc_proc_at_exit(worker_ended, worker));
    worker->n_running++;
    if (worker->name != NULL) {
        REQUIRE(worker->n_running == 1, "a child was restarted before it had ended");
        INSIST(xtc_reg_register(tree.registry, worker->name, xtc_self()));
    }
    INSIST(xtc_sup_ready());
    INSIST(xtc_recv(&message, NULL, XTC_FOREVER));
    xtc_free(message);
}

static xtc_child_spec_t spec_of(struct worker *worker, uint64_t *dice) {
    xtc_child_spec_t spec = {.name = worker->name, .fn = worker_main, .arg = worker};
    unsigned patience = roll(dice, 3);

    spec.shutdown_timeout_ns = patience == 0   ? XTC_SUP_BRUTAL_KILL
                               : patience == 1 ? roll_delay(dice)
                                               : XTC_FOREVER;
    spec.ready_timeout_ns = one_in(dice, 2) ? XTC_FOREVER : 0;
    spec.loop = roll_loop(dice);
    spec.migratable = one_in(dice, 2);
    return spec;
}

static xtc_sup_opts_t roll_opts(void) {
    xtc_sup_opts_t opts = XTC_SUP_OPTS_DEFAULT;

    opts.strategy = (xtc_restart_strategy_t)roll(&tree.dice, XTC_SUP_REST_FOR_ONE + 1);
    opts.max_restarts = 1 + (int)roll(&tree.dice, 3);
    return opts;
}

void tree_open(void) {
    xtc_child_spec_t specs[WORKERS];
    xtc_supervisor_t *nested = NULL;
    xtc_sup_opts_t opts;

    tree = (struct tree){.dice = roll(&program.dice, UINT32_MAX),
                         .workers = {{.name = "a"}, {.name = "b"}, {.name = "c"}}};
    INSIST(xtc_reg_create(&tree.registry));
    for (int i = 0; i < WORKERS; i++) {
        specs[i] = spec_of(&tree.workers[i], &tree.dice);
    }
    if (one_in(&tree.dice, 2)) {
        opts = roll_opts();
        INSIST(xtc_sup_create(&opts, &specs[1], WORKERS - 1, &nested));
        specs[1].fn = xtc_sup_main;
        specs[1].arg = nested;
    }
    opts = roll_opts();
    INSIST(xtc_sup_start(roll_loop(&tree.dice), &opts, specs, nested != NULL ? 2 : WORKERS,
                         &tree.top));
    if (nested != NULL) {
        INSIST(xtc_sup_release(nested));
    }
}

static void add_child(struct actor *self) {
    xtc_child_spec_t spec = spec_of(&tree.added, &self->dice);
    /* The child may end before it is ready: for lack of memory, or in a restart of its siblings. */
    bool may_end_first = spec.ready_timeout_ns != 0;

    spec.policy = XTC_RESTART_TEMPORARY;
    wait_begin_for(self, WAIT_ADD_CHILD, XTC_FOREVER);
    (void)wait_end(self, xtc_sup_add_child(tree.top, &spec, NULL),
                   MAY(XTC_E_INVAL) | (may_end_first ? MAY(XTC_E_ABORTED) : 0));
}

void step_disturb_tree(struct actor *self) {
    const char *name = tree.workers[roll(&self->dice, WORKERS)].name;
    unsigned choice = roll(&self->dice, 16);
    xtc_pid_t pid = XTC_PID_NONE;

    if (choice == 0) {
        tree_stop();
    } else if (choice < 5) {
        add_child(self);
    } else if (choice < 8) {
        /* The child that is found may be the nested supervisor. */
        if (ALLOW(xtc_sup_find_child(tree.top, name, &pid), MAY(XTC_E_NOTFOUND)) == XTC_OK) {
            (void)ALLOW(xtc_exit_pid(pid, 1), MAY(XTC_E_INVAL));
        }
    } else if (ALLOW(xtc_reg_whereis(tree.registry, name, &pid), MAY(XTC_E_NOTFOUND)) == XTC_OK) {
        (void)ALLOW(choice < 12 ? xtc_exit_pid(pid, 1) : xtc_send(pid, "", 1), MAY(XTC_E_INVAL));
    }
}

/* Checks that all children run if the supervisor does, and else none. Call it at a standstill. */
void tree_require_whole(void) {
    int is_alive;

    if (tree.top == NULL) {
        return;
    }
    is_alive = xtc_sup_alive(tree.top);
    for (int i = 0; i < WORKERS; i++) {
        REQUIRE(tree.workers[i].n_running == is_alive, "a child is missing, or is an orphan");
    }
    REQUIRE(is_alive || tree.added.n_running == 0, "an added child is an orphan");
    REQUIRE(xtc_reg_count(tree.registry) == WORKERS * is_alive, "the registry is wrong");
}

void tree_stop(void) {
    if (tree.top != NULL) {
        INSIST(xtc_sup_stop(tree.top));
    }
}

void tree_finish(void) {
    xtc_sup_result_t result;

    if (tree.top == NULL) {
        return;
    }
    tree_require_whole();
    INSIST(xtc_sup_join_ex(tree.top, 0, &result));
    tally_if(result.n_restarts != 0, SAW_RESTART);
    tally_if(result.gave_up == XTC_SUP_GAVE_UP_RESTARTING, SAW_GAVE_UP);
    xtc_reg_destroy(tree.registry);
    tree.top = NULL;
}
