#include "lang/ir/rewriter.h"

fy_expr *fy_rewrite_expr(fy_rewriter *r, fy_expr *expr) {
    if (!expr || !r->expr)
        return expr;
    fy_expr *replacement = r->expr(r, expr);
    if (replacement)
        return replacement;
    fy_expr copy = *expr;
    bool has_changed = false;
    for (int i = 0; i < expr->operand_count; i++) {
        copy.operands[i] = fy_rewrite_expr(r, expr->operands[i]);
        has_changed |= copy.operands[i] != expr->operands[i];
    }
    return has_changed ? fy_make(r->builder, copy) : expr;
}

fy_access *fy_rewrite_access(fy_rewriter *r, const fy_access *access) {
    fy_access *copy = FY_BUILD(r->builder, fy_access, 1);
    *copy = *access;
    for (int axis = 0; axis < FERRY_MAX_RANK && access->indices[axis]; axis++)
        copy->indices[axis] = fy_rewrite_expr(r, access->indices[axis]);
    copy->offset = fy_rewrite_expr(r, access->offset);
    return copy;
}

static fy_stmt *rewrite_nested(fy_rewriter *r, const fy_stmt *list) {
    fy_stmt *copy = NULL, **tail = fy_divert(r->builder, &copy);
    fy_rewrite_list(r, list);
    fy_divert(r->builder, tail);
    return copy;
}

fy_stmt *fy_rewrite_parts(fy_rewriter *r, const fy_stmt *stmt) {
    fy_stmt *copy = FY_BUILD(r->builder, fy_stmt, 1);
    *copy = *stmt;
    copy->next = NULL;
    copy->value = fy_rewrite_expr(r, stmt->value);
    if (stmt->access)
        copy->access = fy_rewrite_access(r, stmt->access);
    if (stmt->operand_count > 0)
        copy->operands = FY_BUILD(r->builder, fy_expr *, stmt->operand_count);
    for (int i = 0; i < stmt->operand_count; i++)
        copy->operands[i] = fy_rewrite_expr(r, stmt->operands[i]);
    copy->body = rewrite_nested(r, stmt->body);
    copy->otherwise = rewrite_nested(r, stmt->otherwise);
    copy->step = rewrite_nested(r, stmt->step);
    fy_add_list(r->builder, copy);
    return copy;
}

void fy_rewrite_list(fy_rewriter *r, const fy_stmt *list) {
    for (const fy_stmt *stmt = list; stmt; stmt = stmt->next)
        if (!r->stmt || !r->stmt(r, stmt))
            fy_rewrite_parts(r, stmt);
}

static fy_expr *copy_leaf(fy_rewriter *r, const fy_expr *expr) {
    return expr->operand_count == 0 ? fy_make(r->builder, *expr) : NULL;
}

fy_expr *fy_clone_expr(fy_builder *b, fy_expr *expr) {
    return fy_rewrite_expr(&(fy_rewriter){b, NULL, copy_leaf}, expr);
}
