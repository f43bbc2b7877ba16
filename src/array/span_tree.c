#include "array/span_tree.h"

#include "base/math.h"

static bool precedes(const fy_span_node *a, const fy_span_node *b) {
    return a->span.begin != b->span.begin ? a->span.begin < b->span.begin
                                          : (uintptr_t)a < (uintptr_t)b;
}

static uint64_t priority(const fy_span_node *node) {
    uint64_t bits = (uintptr_t)node * 0x9e3779b97f4a7c15;
    return (bits ^ bits >> 32) * 0xbf58476d1ce4e5b9;
}

static fy_span_node *update(fy_span_node *node) {
    node->furthest = node->span.end;
    for (int side = 0; side < 2; side++)
        if (node->children[side])
            node->furthest = fy_max(node->furthest, node->children[side]->furthest);
    return node;
}

fy_span_node *fy_span_tree_insert(fy_span_node *root, fy_span_node *node) {
    if (!root) {
        node->children[0] = node->children[1] = NULL;
        return update(node);
    }
    int side = precedes(root, node);
    fy_span_node *child = root->children[side] = fy_span_tree_insert(root->children[side], node);
    if (priority(child) <= priority(root))
        return update(root);
    root->children[side] = child->children[!side];
    child->children[!side] = update(root);
    return update(child);
}

static fy_span_node *join(fy_span_node *left, fy_span_node *right) {
    if (!left || !right)
        return left ? left : right;
    if (priority(left) > priority(right)) {
        left->children[1] = join(left->children[1], right);
        return update(left);
    }
    right->children[0] = join(left, right->children[0]);
    return update(right);
}

fy_span_node *fy_span_tree_remove(fy_span_node *root, fy_span_node *node) {
    if (root == node)
        return join(node->children[0], node->children[1]);
    int side = precedes(root, node);
    root->children[side] = fy_span_tree_remove(root->children[side], node);
    return update(root);
}

fy_span_node *fy_span_tree_next(fy_span_node *root, fy_span span, const fy_span_node *previous) {
    if (!root || root->furthest <= span.begin)
        return NULL;
    if (!previous || precedes(previous, root)) {
        fy_span_node *found = fy_span_tree_next(root->children[0], span, previous);
        if (found || fy_spans_meet(root->span, span))
            return found ? found : root;
    }
    return root->span.begin < span.end ? fy_span_tree_next(root->children[1], span, previous)
                                       : NULL;
}
