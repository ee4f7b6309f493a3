#include "tools/xtc/views/tree.h"

#include <stdlib.h>

#include "tools/xtc/views/memory.h"

struct member {
    const struct task *task;
    size_t parent; /* its position in the scan, or the scan's `n_tasks` for a root */
    size_t rank;
};

static int by_family(const void *left, const void *right) {
    const struct member *a = left, *b = right;

    if (a->parent != b->parent) {
        return a->parent < b->parent ? -1 : 1;
    }
    if (a->task->group != b->task->group) {
        return a->task->group < b->task->group ? -1 : 1;
    }
    return (a->rank > b->rank) - (a->rank < b->rank);
}

/* Lists the chosen tasks and their ancestors, each once, with siblings next to each other. */
static size_t gather(const struct scan *scan, const struct task *const *chosen, size_t count,
                     struct member *members) {
    bool *is_listed = zeroed(scan->n_tasks, sizeof *is_listed);
    size_t n_members = 0;

    for (size_t i = 0; i < count; i++) {
        for (const struct task *task = chosen[i]; task != NULL && !is_listed[task - scan->tasks];) {
            const struct task *parent = scan_find(scan, task->parent);

            is_listed[task - scan->tasks] = true;
            members[n_members++] = (struct member){
                task, parent != NULL ? (size_t)(parent - scan->tasks) : scan->n_tasks, i};
            task = parent;
        }
    }
    free(is_listed);
    qsort(members, n_members, sizeof *members, by_family);
    return n_members;
}

/* A member whose row is still to come. The walk keeps its own stack, as groups may nest deeply. */
struct pending {
    size_t member, depth;
};

struct tree_row *tree_rows(const struct scan *scan, const struct task *const *chosen, size_t count,
                           size_t *n_rows) {
    struct member *members = zeroed(scan->n_tasks, sizeof *members);
    size_t n_members = gather(scan, chosen, count, members);
    size_t *first_child = zeroed(scan->n_tasks + 1, sizeof *first_child); /* plus 1; 0 for none */
    struct pending *stack = zeroed(n_members + 1, sizeof *stack);
    struct tree_row *rows = zeroed(2 * n_members, sizeof *rows);
    size_t height = 0;

    for (size_t i = n_members; i-- > 0;) {
        first_child[members[i].parent] = i + 1;
    }
    if (first_child[scan->n_tasks] != 0) {
        stack[height++] = (struct pending){first_child[scan->n_tasks] - 1, 0};
    }
    for (*n_rows = 0; height != 0;) {
        struct pending at = stack[--height];
        const struct member *self = &members[at.member];
        size_t depth = at.depth + (self->task->group != 0);
        size_t child = first_child[self->task - scan->tasks];

        if (self->task->group != 0 &&
            (at.member == 0 || self[-1].task->group != self->task->group)) {
            rows[(*n_rows)++] = (struct tree_row){self->task, at.depth, true};
        }
        rows[(*n_rows)++] = (struct tree_row){self->task, depth, false};
        if (at.member + 1 < n_members && self[1].parent == self->parent) {
            stack[height++] = (struct pending){at.member + 1, at.depth};
        }
        if (child != 0) {
            stack[height++] = (struct pending){child - 1, depth + 1};
        }
    }
    free(stack);
    free(first_child);
    free(members);
    return rows;
}
