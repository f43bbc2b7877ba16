/* Finds the spans that meet a given one in logarithmic time: a treap, ordered by where spans begin,
 * in which each node knows the furthest end below it. Nodes are embedded in their owners. */
#ifndef FY_ARRAY_SPAN_TREE_H
#define FY_ARRAY_SPAN_TREE_H

#include "layout/view.h"

typedef struct fy_span_node {
    fy_span span;
    int64_t furthest;
    struct fy_span_node *children[2];
} fy_span_node;

/* Both return the new root. An empty tree is NULL. */
fy_span_node *fy_span_tree_insert(fy_span_node *root, fy_span_node *node);
fy_span_node *fy_span_tree_remove(fy_span_node *root, fy_span_node *node);

/* The first node after `previous`, or of all if that is NULL, whose span meets `span`. */
fy_span_node *fy_span_tree_next(fy_span_node *root, fy_span span, const fy_span_node *previous);

#endif
