#include "lang/fuse/index_uses.h"

#include "lang/footprint.h"

enum { UNASSIGNED = -2 };

int fy_index_variable_of(const fy_index_uses *uses, const fy_expr *expr) {
    return expr->op == FY_INDEX                                     ? expr->id
           : expr->op == FY_VARIABLE && uses->copies[expr->id] >= 0 ? uses->copies[expr->id]
                                                                    : -1;
}

bool fy_runs_over_axis(const fy_index_uses *uses, const fy_access *access, int axis) {
    int variable = fy_index_variable_of(uses, access->indices[axis]);
    return !access->is_local && variable >= 0 &&
           fy_is_bound_of(uses->ir, variable, uses->ir->arrays[access->array].shape[axis]);
}

bool fy_is_aligned(const fy_ir *ir, int array) {
    const fy_array_facts *facts = &ir->facts->arrays[array];
    bool is = facts->pointwise;
    for (int axis = 0; is && axis < ir->arrays[array].rank; axis++)
        is = fy_is_bound_of(ir, facts->follows[axis], ir->arrays[array].shape[axis]);
    return is;
}

/* This leaves UNASSIGNED in place of -1 for each variable that is set once. */
static bool count_assignment(void *user, const fy_stmt *stmt) {
    int *copies = user;
    if (fy_is_assignment(stmt))
        copies[stmt->target] = copies[stmt->target] == 0 ? UNASSIGNED : -1;
    return false;
}

static void note_expr(fy_index_uses *uses, const fy_expr *expr) {
    int variable = fy_index_variable_of(uses, expr);
    if (variable >= 0)
        uses->computed |= 1U << variable;
    for (int i = 0; i < expr->operand_count; i++)
        note_expr(uses, expr->operands[i]);
}

/* A variable is set before it is read, so a copy is known by the time that it is used. */
static bool note_stmt(void *user, const fy_stmt *stmt) {
    fy_index_uses *uses = user;
    const fy_access *access = stmt->access;
    uses->has_loops |= stmt->kind == FY_LOOP;
    if (stmt->kind == FY_ASSIGN && uses->copies[stmt->target] == UNASSIGNED &&
        (uses->copies[stmt->target] = fy_index_variable_of(uses, stmt->value)) >= 0)
        return false;
    if (stmt->value)
        note_expr(uses, stmt->value);
    for (int axis = 0; access && axis < fy_access_rank(uses->ir, access); axis++) {
        if (fy_runs_over_axis(uses, access, axis))
            uses->arrays[fy_index_variable_of(uses, access->indices[axis])] |= 1U << access->array;
        else
            note_expr(uses, access->indices[axis]);
    }
    return false;
}

fy_index_uses fy_find_index_uses(fy_builder *b, const fy_ir *ir) {
    fy_index_uses uses = {ir, FY_BUILD(b, int, ir->variable_count + 1)};
    fy_search(ir->body, count_assignment, uses.copies);
    fy_search(ir->body, note_stmt, &uses);
    return uses;
}
