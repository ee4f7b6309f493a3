/* An intrusive, circular, doubly linked list. The head has the same type as a node. */
#ifndef XTC_PLATFORMS_LIST_H
#define XTC_PLATFORMS_LIST_H

#include "platforms/compiler.h"

struct xtc__list {
    struct xtc__list *next, *prev;
};

/* clang-format off */
#define XTC_LIST_INIT(head) {&(head), &(head)}
/* clang-format on */

/* Iterates over a list. The loop's body must not remove `node`. */
#define XTC_LIST_EACH(node, head)                                                                  \
    for (struct xtc__list * (node) = (head)->next; (node) != (head); (node) = (node)->next)

static inline void xtc__list_init(struct xtc__list *head) {
    head->next = head;
    head->prev = head;
}

static inline bool xtc__list_empty(const struct xtc__list *head) {
    return head->next == head;
}

/* Inserts `node` before `at`. If `at` is the head, that appends it to the list. */
static inline void xtc__list_append(struct xtc__list *at, struct xtc__list *node) {
    node->next = at;
    node->prev = at->prev;
    at->prev->next = node;
    at->prev = node;
}

static inline void xtc__list_remove(struct xtc__list *node) {
    node->prev->next = node->next;
    node->next->prev = node->prev;
}

/* Moves all the nodes of `from` to the back of `to`, and leaves `from` empty. */
static inline void xtc__list_splice(struct xtc__list *to, struct xtc__list *from) {
    if (!xtc__list_empty(from)) {
        from->next->prev = to->prev;
        to->prev->next = from->next;
        from->prev->next = to;
        to->prev = from->prev;
        xtc__list_init(from);
    }
}

#endif
