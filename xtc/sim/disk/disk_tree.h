/*
 * An intrusive ordered map, for a file's pages and a directory's names. Its shape depends only on
 * its keys.
 */
#ifndef XTC_SIM_DISK_TREE_H
#define XTC_SIM_DISK_TREE_H

#include "platforms/compiler.h"

/* A tree is a pointer to its root, and NULL when it is empty. */
struct xtc__disk_node {
    struct xtc__disk_node *left, *right;
    uint64_t key;
};

/* Returns the node with the smallest key that is at least `key`, or NULL. */
struct xtc__disk_node *xtc__disk_tree_from(struct xtc__disk_node *tree, uint64_t key);

struct xtc__disk_node *xtc__disk_tree_find(struct xtc__disk_node *tree, uint64_t key);

/* The tree must not have a node with the same key. */
void xtc__disk_tree_add(struct xtc__disk_node **tree, struct xtc__disk_node *node);

void xtc__disk_tree_remove(struct xtc__disk_node **tree, const struct xtc__disk_node *node);

#endif
