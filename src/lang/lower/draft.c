/* The draft that lowering builds, and the limits on its size. */
#include "lang/lower/lowering.h"

#include "lang/ir/fold.h"

#include <stddef.h>

static fy_lowering *lowering_of(fy_builder *builder) {
    return (fy_lowering *)((char *)builder - offsetof(fy_lowering, build));
}

static void run_out_of_memory(fy_builder *builder) {
    fy_need(&lowering_of(builder)->attempt, NULL);
}

static void count_node(fy_builder *builder) {
    fy_lowering *lw = lowering_of(builder);
    fy_charge(lw);
    if (lw->at)
        builder->position = fy_position_of(lw, lw->at);
}

static void refuse_wrapped_extent(fy_builder *builder) {
    fy_lowering *lw = lowering_of(builder);
    if (lw->in_extent)
        FY_REJECT_INSTANCE(lw, lw->at, "this size overflows 64 bits");
}

static void refuse_complex(fy_builder *builder, ferry_type type) {
    fy_lowering *lw = lowering_of(builder);
    FY_REJECT_INSTANCE(lw, lw->at, "this needs a real number, not %s; use real(), imag() or abs()",
                       ferry_type_name(type));
}

ferry_status fy_run_lowering(fy_lowering *lw, const fy_module *module, void (*body)(void *state),
                             void *state) {
    lw->attempt.source = &module->first_file.source;
    lw->attempt.arena = &lw->draft;
    static const fy_builder_hooks hooks = {run_out_of_memory, count_node, refuse_wrapped_extent,
                                           refuse_complex};
    lw->build = (fy_builder){&hooks, &lw->draft};
    lw->module = module;
    lw->frame = &lw->root;
    lw->prologue_tail = &lw->prologue;
    size_t table_size = (size_t)module->name_count * sizeof(fy_symbol *);
    lw->visible = fy_arena_allocate(&lw->draft, table_size);
    lw->globals = fy_arena_allocate(&lw->draft, table_size);
    ferry_status status =
        lw->visible && lw->globals ? fy_run_attempt(&lw->attempt, body, state) : FY_OUT_OF_MEMORY();
    fy_builder_free(&lw->build);
    fy_arena_free(&lw->draft);
    return status;
}

void fy_charge(fy_lowering *lw) {
    if (++lw->steps > FY_MAX_STEPS)
        FY_REJECT(lw, lw->at,
                  "the kernel is too large: over %d operations with its helpers inlined",
                  FY_MAX_STEPS);
}

void fy_descend(fy_lowering *lw, const fy_token *token) {
    fy_charge(lw);
    if (++lw->height > FY_MAX_HEIGHT + FY_MAX_NESTING)
        FY_REJECT(
            lw, token,
            "this is nested too deeply: over %d levels once helpers and constants are inlined",
            FY_MAX_HEIGHT + FY_MAX_NESTING);
}

fy_expr *fy_hold(fy_lowering *lw, fy_expr *expr) {
    if (fy_is_invariant(expr))
        return expr;
    fy_expr *held = fy_make_variable(&lw->build, NULL, expr->type);
    fy_add_assignment(&lw->build, held, expr);
    return held;
}

fy_expr *fy_share(fy_lowering *lw, fy_expr *expr) {
    return fy_in_pipeline(lw) || lw->in_extent ? expr : fy_hold(lw, expr);
}

fy_value fy_hold_value(fy_lowering *lw, fy_value value) {
    value.expr = fy_hold(lw, value.expr);
    if (value.wide)
        value.wide = fy_hold(lw, value.wide);
    return value;
}

fy_expr *fy_keep_shallow(fy_lowering *lw, fy_expr *expr) {
    return expr && !lw->in_extent && expr->depth > FY_DEEPEST_EXPRESSION ? fy_hold(lw, expr) : expr;
}

fy_stmt *fy_add_access(fy_lowering *lw, fy_stmt_kind kind, const fy_subarray *element,
                       fy_expr *value) {
    fy_stmt *stmt = fy_add_stmt(&lw->build, kind, value);
    stmt->access = FY_MAKE(&lw->attempt, fy_access, 1);
    *stmt->access = element->access;
    return stmt;
}

const fy_token *fy_token_at(const fy_lowering *lw, fy_position position) {
    const fy_token *token = lw->root.definition->file->tokens;
    while (token->kind != FY_TOKEN_END &&
           memcmp(&token->place.position, &position, sizeof position) != 0)
        token = token->next;
    return token;
}

bool fy_is_known_at_launch(fy_lowering *lw, const fy_expr *expr) {
    fy_charge(lw);
    for (int i = 0; i < expr->operand_count; i++)
        if (!fy_is_known_at_launch(lw, expr->operands[i]))
            return false;
    return expr->op == FY_CONSTANT || expr->op == FY_SCALAR || expr->op == FY_COMPLEX ||
           fy_can_fold(expr) || (expr->op == FY_MATH && !lw->in_extent);
}
