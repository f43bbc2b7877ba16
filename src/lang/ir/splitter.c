#include "lang/ir/splitter.h"

fy_expr *const *fy_split_variable(fy_part_splitter *s, int id) {
    fy_builder *b = s->rewriter.builder;
    if (!s->parts[id][0]) {
        ferry_type type = b->variables[id].type = fy_part_type(b->variables[id].type);
        s->parts[id][0] = fy_make_leaf(b, FY_VARIABLE, type, id);
        s->parts[id][1] = fy_make_variable(b, b->variables[id].name, type);
    }
    return s->parts[id];
}

fy_expr *fy_split_part(fy_part_splitter *s, const fy_expr *expr, int part) {
    fy_rewriter *r = &s->rewriter;
    if (expr->op == FY_VARIABLE)
        return fy_split_variable(s, expr->id)[part];
    if (expr->op == FY_COMPLEX)
        return fy_rewrite_expr(r, expr->operands[part]);
    fy_expr *condition = fy_rewrite_expr(r, expr->operands[0]);
    fy_expr *chosen = fy_split_part(s, expr->operands[1], part);
    return fy_make_select(r->builder, condition, chosen, fy_split_part(s, expr->operands[2], part));
}

static fy_expr *split_expr(fy_rewriter *r, const fy_expr *expr) {
    /* Nodes may be shared, so the builder's owner has to see how long the walk is. */
    if (r->builder->hooks->before_node)
        r->builder->hooks->before_node(r->builder);
    if (expr->op != FY_REAL && expr->op != FY_IMAGINARY)
        return NULL;
    return fy_split_part((fy_part_splitter *)r, expr->operands[0], expr->op == FY_IMAGINARY);
}

static bool reads(const fy_expr *expr, int variable) {
    for (int i = 0; i < expr->operand_count; i++)
        if (reads(expr->operands[i], variable))
            return true;
    return expr->op == FY_VARIABLE && expr->id == variable;
}

fy_stmt *fy_add_split_copy(fy_part_splitter *s, const fy_stmt *stmt, int target, fy_expr *value) {
    fy_stmt bare = *stmt;
    bare.value = NULL;
    fy_stmt *made = fy_rewrite_parts(&s->rewriter, &bare);
    made->target = target;
    made->value = value;
    return made;
}

/* The real part is set last if the imaginary one needs its old value, as in `z = z * w`. */
static void split_assignment(fy_part_splitter *s, const fy_stmt *stmt) {
    fy_expr *const *parts = fy_split_variable(s, stmt->target), *values[2] = {NULL, NULL};
    for (int part = 0; stmt->value && part < 2; part++)
        values[part] = fy_split_part(s, stmt->value, part);
    bool is_crossed = values[1] && reads(values[1], stmt->target);
    fy_expr *first =
        is_crossed ? fy_make_variable(s->rewriter.builder, NULL, parts[0]->type) : parts[0];
    fy_add_split_copy(s, stmt, first->id, values[0]);
    fy_add_split_copy(s, stmt, parts[1]->id, values[1]);
    if (is_crossed)
        fy_add_split_copy(s, stmt, stmt->target, first);
}

static void split_local_access(fy_part_splitter *s, const fy_stmt *stmt) {
    for (int part = 0; part < 2; part++) {
        fy_stmt *made =
            stmt->kind == FY_LOAD
                ? fy_add_split_copy(s, stmt, fy_split_variable(s, stmt->target)[part]->id, NULL)
                : fy_add_split_copy(s, stmt, 0, fy_split_part(s, stmt->value, part));
        made->access->array = part ? s->twins[stmt->access->array] : stmt->access->array;
    }
}

static bool split_stmt(fy_rewriter *r, const fy_stmt *stmt) {
    fy_part_splitter *s = (fy_part_splitter *)r;
    if (stmt->access && !stmt->access->is_local)
        return s->access(s, stmt);
    if (stmt->access && s->twins[stmt->access->array]) {
        split_local_access(s, stmt);
    } else if ((stmt->kind == FY_CLEAR || stmt->kind == FY_ALLOCATE) && s->twins[stmt->target]) {
        fy_add_split_copy(s, stmt, stmt->target, NULL);
        fy_add_split_copy(s, stmt, s->twins[stmt->target], NULL);
    } else if ((stmt->kind == FY_ASSIGN || stmt->kind == FY_DECLARE) &&
               (s->parts[stmt->target][0] ||
                fy_is_complex(r->builder->variables[stmt->target].type))) {
        split_assignment(s, stmt);
    } else {
        return false;
    }
    return true;
}

void fy_split_complex(fy_part_splitter *s, fy_builder *b, const fy_stmt *body) {
    s->rewriter = (fy_rewriter){b, split_stmt, split_expr};
    s->parts = fy_builder_allocate(b, (size_t)(b->variable_count + 1) * sizeof *s->parts);
    s->twins = FY_BUILD(b, int, b->local_count + 1);
    for (int id = 0, count = b->local_count; id < count; id++) {
        if (!fy_is_complex(b->locals[id].type))
            continue;
        b->locals[id].type = fy_part_type(b->locals[id].type);
        s->twins[id] = fy_make_local(b, b->locals[id]);
    }
    fy_rewrite_list(&s->rewriter, body);
}
