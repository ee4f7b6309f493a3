/* The map is a treap. Its priorities are hashes of the keys, so that it draws no random numbers. */
#include "xtc/sim/disk/disk_tree.h"

#include "xtc/base/check.h"
#include "xtc/sim/simulation.h"

static uint64_t treap_priority(const struct xtc__disk_node *node) {
    return xtc__sim_mix(node->key);
}

static struct xtc__disk_node **treap_toward(struct xtc__disk_node *node, uint64_t key) {
    return key < node->key ? &node->left : &node->right;
}

struct xtc__disk_node *xtc__disk_tree_from(struct xtc__disk_node *tree, uint64_t key) {
    struct xtc__disk_node *above = NULL;

    for (; tree != NULL && tree->key != key; tree = *treap_toward(tree, key)) {
        above = key < tree->key ? tree : above;
    }
    return tree != NULL ? tree : above;
}

struct xtc__disk_node *xtc__disk_tree_find(struct xtc__disk_node *tree, uint64_t key) {
    struct xtc__disk_node *node = xtc__disk_tree_from(tree, key);

    return node != NULL && node->key == key ? node : NULL;
}

void xtc__disk_tree_add(struct xtc__disk_node **tree, struct xtc__disk_node *node) {
    struct xtc__disk_node **less = &node->left, **more = &node->right;
    uint64_t priority = treap_priority(node);

    XTC_ASSERT(xtc__disk_tree_find(*tree, node->key) == NULL);
    while (*tree != NULL && treap_priority(*tree) > priority) {
        tree = treap_toward(*tree, node->key);
    }
    /* The subtree that the node displaces is split by key into its left and right children. */
    for (struct xtc__disk_node *rest = *tree; rest != NULL;) {
        if (rest->key < node->key) {
            *less = rest;
            less = &rest->right;
            rest = rest->right;
        } else {
            *more = rest;
            more = &rest->left;
            rest = rest->left;
        }
    }
    *less = *more = NULL;
    *tree = node;
}

void xtc__disk_tree_remove(struct xtc__disk_node **tree, const struct xtc__disk_node *node) {
    struct xtc__disk_node *less = node->left, *more = node->right;

    while (*tree != node) {
        tree = treap_toward(*tree, node->key);
    }
    while (less != NULL && more != NULL) {
        if (treap_priority(less) > treap_priority(more)) {
            *tree = less;
            tree = &less->right;
            less = less->right;
        } else {
            *tree = more;
            tree = &more->left;
            more = more->left;
        }
    }
    *tree = less != NULL ? less : more;
}
