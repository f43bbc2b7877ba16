/* A pair cannot write the array that it reads, so it writes the other, which its first step would
 * have. The next pair then goes the opposite way. */
#include "run/graph/steps.h"
#include "run/graph/fusion.h"
#include "run/graph/versions.h"

#include <string.h>

/* A smaller grid stays in a GPU's cache, and its loop would not repay another compilation. */
enum { LEAST_POINTS = 1 << 22 };

/* The only array that the node writes, or -1. */
static int find_output(const fy_node *node) {
    int found = -1;
    for (int i = 0; i < fy_operand_count(node); i++) {
        if (node->operands[i].role == FERRY_IN)
            continue;
        if (found >= 0 || node->operands[i].role != FERRY_OUT)
            return -1;
        found = i;
    }
    return found;
}

bool fy_may_be_step(const fy_nodes *nodes, const fy_node *node) {
    fy_target target = fy_node_device(nodes, node)->traits.target;
    int output = find_output(node);
    return output >= 0 && target.dialect != FY_DIALECT_C && fy_allows(target, FY_FUSION) &&
           !fy_is_stored(&node->operands[output]) &&
           fy_view_elements(&node->operands[output].view) >= LEAST_POINTS;
}

/* Whether the node overwrites `to`, reads `from`, and meets neither in any other way. */
static ferry_status goes(const fy_node *node, const fy_operand *from, const fy_operand *to,
                         bool *does) {
    bool reads = false;
    *does = fy_operands_equal(&node->operands[find_output(node)], to);
    for (int i = 0; *does && i < fy_operand_count(node); i++) {
        const fy_operand *input = &node->operands[i];
        if (input->role != FERRY_IN)
            continue;
        reads |= fy_operands_equal(input, from);
        *does = !fy_may_change(to, input) &&
                (fy_operands_equal(input, from) || !fy_may_change(from, input));
    }
    *does &= reads;
    return *does ? fy_overwrites_all(node, find_output(node), does) : FERRY_OK;
}

/* `grids` gets what the first step reads, and then what it writes. */
static ferry_status find_steps(const fy_nodes *nodes, fy_node *first, fy_node **steps,
                               fy_operand *grids, bool *is_found) {
    *is_found = false;
    for (int i = 0; i < FY_STEPS_FUSED_AT_ONCE; i++, first = first->next)
        if (!(steps[i] = first) || !fy_may_be_step(nodes, first))
            return FERRY_OK;
    for (int i = 0; i < 2; i++)
        grids[!i] = steps[i]->operands[find_output(steps[i])];
    *is_found = !grids[0].temporary && !grids[1].temporary && grids[0].type == grids[1].type &&
                fy_shapes_equal(&grids[0].view, &grids[1].view);
    for (int i = 0; *is_found && i < FY_STEPS_FUSED_AT_ONCE; i++)
        FY_TRY(goes(steps[i], &grids[i % 2], &grids[!(i % 2)], is_found));
    return *is_found ? fy_is_overwritten_from(first, &grids[1], is_found) : FERRY_OK;
}

/* Gives the node another array in place of one that it has in that role. */
static void redirect(fy_node *node, ferry_role role, const fy_operand *old, const fy_operand *new) {
    for (fy_operand *each = node->operands; each < fy_operands_end(node); each++) {
        if (each->role != role || !fy_operands_equal(each, old))
            continue;
        *each = *new;
        each->role = role;
        if (new->temporary)
            new->temporary->uses++;
    }
}

/* Makes the two pass their values through a new temporary instead of `grid`. */
static ferry_status pass_through(fy_nodes *nodes, fy_node *const *pair, const fy_operand *grid,
                                 fy_operand *between) {
    ferry_layout layout = {grid->type, grid->view.rank};
    memcpy(layout.shape, grid->view.shape, sizeof layout.shape);
    fy_temporary *made = NULL;
    FY_TRY(fy_nodes_add_temporary(nodes, NULL, grid->name, &layout, &made));
    made->family = made->latest = made;
    made->first_writer = pair[0]->number;
    *between = (fy_operand){
        .view = made->array.view, .name = made->name, .temporary = made, .type = grid->type};
    redirect(pair[0], FERRY_OUT, grid, between);
    redirect(pair[1], FERRY_IN, grid, between);
    return FERRY_OK;
}

/* After a swap each step writes an array of the same name, so a pair would seem to write what it
 * reads. The grids keep the names that the first step has for them. */
static void keep_names(fy_node *const *steps, fy_operand *grids) {
    for (const fy_operand *each = steps[0]->operands; each < fy_operands_end(steps[0]); each++)
        if (fy_operands_equal(each, &grids[0]))
            grids[0].name = each->name;
    redirect(steps[FY_STEPS_FUSED_AT_ONCE - 1], FERRY_OUT, &grids[0], &grids[0]);
}

/* If only the first pair can be fused, the second keeps its temporary. */
static ferry_status fuse_pairs(fy_nodes *nodes, int64_t cap, fy_node *const *steps,
                               fy_operand *grids) {
    fy_operand between;
    fy_node *fused = NULL;
    FY_TRY(pass_through(nodes, steps, &grids[1], &between));
    redirect(steps[1], FERRY_OUT, &grids[0], &grids[1]);
    FY_TRY(fy_try_fusing(nodes, cap, steps[0], steps[1], &fused));
    if (!fused) {
        redirect(steps[1], FERRY_OUT, &grids[1], &grids[0]);
        redirect(steps[1], FERRY_IN, &between, &grids[1]);
        redirect(steps[0], FERRY_OUT, &between, &grids[1]);
        return FERRY_OK;
    }
    keep_names(steps, grids);
    FY_TRY(pass_through(nodes, steps + 2, &grids[1], &between));
    redirect(steps[2], FERRY_IN, &grids[0], &grids[1]);
    return fy_try_fusing(nodes, cap, steps[2], steps[3], &fused);
}

ferry_status fy_fuse_steps(fy_nodes *nodes, int64_t cap) {
    for (fy_node *node = nodes->first; node;) {
        fy_node *steps[FY_STEPS_FUSED_AT_ONCE];
        fy_operand grids[2];
        bool is_found = false;
        FY_TRY(find_steps(nodes, node, steps, grids, &is_found));
        node = (is_found ? steps[FY_STEPS_FUSED_AT_ONCE - 1] : node)->next;
        if (is_found)
            FY_TRY(fuse_pairs(nodes, cap, steps, grids));
    }
    return FERRY_OK;
}
