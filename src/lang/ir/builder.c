#include "lang/ir/builder.h"

#include "base/math.h"
#include "lang/ir/fold.h"

#include <string.h>

static void *need(fy_builder *b, void *memory) {
    if (memory)
        return memory;
    b->hooks->out_of_memory(b);
    __builtin_unreachable();
}

void fy_builder_free(fy_builder *b) {
    fy_free(b->variables);
    fy_free(b->locals);
}

void *fy_builder_allocate(fy_builder *b, size_t size) {
    return need(b, fy_arena_allocate(b->arena, size));
}

static void *allocate_node(fy_builder *b, size_t size) {
    if (b->hooks->before_node)
        b->hooks->before_node(b);
    return fy_builder_allocate(b, size);
}

static fy_expr *allocate_expr(fy_builder *b, fy_expr expr) {
    fy_expr *made = allocate_node(b, sizeof *made);
    *made = expr;
    made->depth = 0;
    for (int i = 0; i < expr.operand_count; i++)
        made->depth = (int)fy_max(made->depth, expr.operands[i]->depth + 1);
    return made;
}

fy_expr *fy_make_leaf(fy_builder *b, fy_op op, ferry_type type, int id) {
    return allocate_expr(b, (fy_expr){.op = op, .type = type, .id = id});
}

fy_expr *fy_make_constant(fy_builder *b, ferry_type type, fy_number value) {
    if (fy_is_complex(type))
        return fy_make_conversion(b, fy_make_constant(b, fy_part_type(type), value), type);
    return allocate_expr(b, (fy_expr){.op = FY_CONSTANT, .type = type, .value = value});
}

fy_expr *fy_make_integer(fy_builder *b, ferry_type type, int64_t value) {
    return fy_make_constant(
        b, type, fy_convert_number((fy_number){.i = value}, FERRY_I64, fy_part_type(type)));
}

fy_expr *fy_make_float(fy_builder *b, ferry_type type, double value) {
    return fy_make_constant(
        b, type, fy_convert_number((fy_number){.f = value}, FERRY_F64, fy_part_type(type)));
}

fy_expr *fy_make_variable(fy_builder *b, const char *name, ferry_type type) {
    b->variables = need(b, fy_grow(b->variables, &b->variable_capacity, b->variable_count + 1,
                                   sizeof *b->variables));
    b->variables[b->variable_count] = (fy_ir_variable){name, type};
    return fy_make_leaf(b, FY_VARIABLE, type, b->variable_count++);
}

int fy_make_local(fy_builder *b, fy_ir_local local) {
    b->locals = need(b, fy_grow(b->locals, &b->local_capacity, b->local_count + 1, sizeof local));
    b->locals[b->local_count] = local;
    return b->local_count++;
}

static void report_complex_operands(fy_builder *b, const fy_expr *expr) {
    if (expr->op == FY_SELECT || fy_ops[expr->op].class == FY_ON_PARTS)
        return;
    for (int i = 0; i < expr->operand_count; i++)
        if (fy_is_complex(expr->operands[i]->type))
            b->hooks->on_complex(b, expr->operands[i]->type);
}

fy_expr *fy_make(fy_builder *b, fy_expr expr) {
    if (b->hooks->on_complex)
        report_complex_operands(b, &expr);
    fy_number operands[3] = {{0}};
    for (int i = 0; i < expr.operand_count; i++) {
        if (!fy_is_constant(expr.operands[i]))
            return allocate_expr(b, expr);
        operands[i] = expr.operands[i]->value;
    }
    if (!fy_can_fold(&expr))
        return allocate_expr(b, expr);
    if (b->hooks->on_overflow && fy_overflows(&expr, operands))
        b->hooks->on_overflow(b);
    return fy_make_constant(b, expr.type, fy_fold(&expr, operands));
}

fy_expr *fy_make_complex(fy_builder *b, fy_expr *real, fy_expr *imaginary) {
    return fy_make(b, (fy_expr){FY_COMPLEX, fy_complex_type(real->type), .operand_count = 2,
                                .operands = {real, imaginary}});
}

fy_expr *fy_make_part(fy_builder *b, fy_expr *x, int part) {
    if (!fy_is_complex(x->type))
        return part ? fy_make_integer(b, x->type, 0) : x;
    if (x->op == FY_COMPLEX)
        return x->operands[part];
    return fy_make(b, (fy_expr){part ? FY_IMAGINARY : FY_REAL, fy_part_type(x->type),
                                .operand_count = 1, .operands = {x}});
}

fy_expr *fy_make_unary(fy_builder *b, fy_op op, fy_expr *x) {
    if (op == FY_NEGATE && fy_is_complex(x->type))
        return fy_make_complex(b, fy_make_unary(b, op, fy_make_part(b, x, 0)),
                               fy_make_unary(b, op, fy_make_part(b, x, 1)));
    return fy_make(b, (fy_expr){op, x->type, .operand_count = 1, .operands = {x}});
}

static bool is_integer_equal_to(const fy_expr *expr, uint64_t value) {
    return fy_is_constant(expr) && !fy_is_float(expr->type) && expr->value.u == value;
}

/* The result where the constant `y` makes it one of the operands, else NULL. */
static fy_expr *identity_result(fy_op op, fy_expr *x, fy_expr *y) {
    switch (op) {
    case FY_ADD:
    case FY_SUBTRACT: return is_integer_equal_to(y, 0) ? x : NULL;
    case FY_MULTIPLY: return is_integer_equal_to(y, 0) ? y : is_integer_equal_to(y, 1) ? x : NULL;
    case FY_DIVIDE: return is_integer_equal_to(y, 1) ? x : NULL;
    case FY_AND: return !fy_is_constant(y) ? NULL : y->value.u ? x : y;
    case FY_OR: return !fy_is_constant(y) ? NULL : y->value.u ? y : x;
    default: return NULL;
    }
}

__attribute__((nonnull)) static fy_expr *make_binary(fy_builder *b, fy_op op, fy_expr *x,
                                                     fy_expr *y, bool is_exact) {
    ferry_type type = fy_is_comparison(op) ? FERRY_BOOL : x->type;
    fy_expr *result = identity_result(op, x, y);
    if (!result && op != FY_SUBTRACT && op != FY_DIVIDE)
        result = identity_result(op, y, x);
    if (result)
        return result;
    return fy_make(
        b, (fy_expr){op, type, .operand_count = 2, .operands = {x, y}, .is_exact = is_exact});
}

fy_expr *fy_make_binary(fy_builder *b, fy_op op, fy_expr *x, fy_expr *y) {
    return make_binary(b, op, x, y, false);
}

fy_expr *fy_make_exact(fy_builder *b, fy_op op, fy_expr *x, fy_expr *y) {
    return make_binary(b, op, x, y, true);
}

fy_expr *fy_make_clamp(fy_builder *b, fy_expr *value, fy_expr *low, fy_expr *high) {
    return fy_make_binary(b, FY_MIN, fy_make_binary(b, FY_MAX, value, low), high);
}

fy_expr *fy_make_select(fy_builder *b, fy_expr *condition, fy_expr *x, fy_expr *y) {
    if (fy_is_constant(condition))
        return condition->value.u ? x : y;
    if (x->op == FY_COMPLEX && y->op == FY_COMPLEX)
        return fy_make_complex(b, fy_make_select(b, condition, x->operands[0], y->operands[0]),
                               fy_make_select(b, condition, x->operands[1], y->operands[1]));
    return fy_make(
        b, (fy_expr){FY_SELECT, x->type, .operand_count = 3, .operands = {condition, x, y}});
}

fy_expr *fy_make_not(fy_builder *b, fy_expr *x) {
    fy_expr *left = x->operands[0], *right = x->operands[1];
    if (x->op == FY_NOT)
        return left;
    if (x->op == FY_EQUAL || x->op == FY_NOT_EQUAL)
        return fy_make_binary(b, x->op == FY_EQUAL ? FY_NOT_EQUAL : FY_EQUAL, left, right);
    if (fy_is_comparison(x->op) && !fy_is_float(left->type))
        return fy_make_binary(b, x->op == FY_LESS ? FY_LESS_EQUAL : FY_LESS, right, left);
    return fy_make_unary(b, FY_NOT, x);
}

static bool is_lossless_widening(const fy_expr *expr) {
    if (expr->op != FY_CONVERT)
        return false;
    ferry_type from = expr->operands[0]->type, to = expr->type;
    return !fy_is_float(from) && !fy_is_float(to) && fy_least_of(to) <= fy_least_of(from) &&
           fy_greatest_of(from) <= fy_greatest_of(to);
}

static fy_expr *convert_part(fy_builder *b, fy_expr *x, int part, ferry_type type) {
    return fy_make_conversion(b, fy_make_part(b, x, part), fy_part_type(type));
}

fy_expr *fy_make_conversion(fy_builder *b, fy_expr *x, ferry_type type) {
    if (x->type != type && fy_is_complex(type))
        return fy_make_complex(b, convert_part(b, x, 0, type), convert_part(b, x, 1, type));
    if (type == FERRY_BOOL && fy_is_complex(x->type))
        return fy_make_binary(b, FY_OR, convert_part(b, x, 0, type), convert_part(b, x, 1, type));
    if (x->type != type && is_lossless_widening(x))
        x = x->operands[0];
    if (x->type == type)
        return x;
    return fy_make(b, (fy_expr){FY_CONVERT, type, .operand_count = 1, .operands = {x}});
}

fy_expr *fy_make_bitcast(fy_builder *b, fy_expr *x, ferry_type type) {
    return fy_make(b, (fy_expr){FY_BITCAST, type, .operand_count = 1, .operands = {x}});
}

fy_stmt *fy_add_stmt(fy_builder *b, fy_stmt_kind kind, fy_expr *value) {
    fy_stmt *stmt = allocate_node(b, sizeof *stmt);
    *stmt = (fy_stmt){.kind = kind, .value = value, .position = b->position};
    fy_add_list(b, stmt);
    return stmt;
}

void fy_add_assignment(fy_builder *b, const fy_expr *variable, fy_expr *value) {
    fy_add_stmt(b, FY_ASSIGN, value)->target = variable->id;
}

fy_expr *fy_make_held(fy_builder *b, fy_expr *value) {
    fy_expr *variable = fy_make_variable(b, NULL, value->type);
    fy_add_assignment(b, variable, value);
    return variable;
}

void fy_assign_integer(fy_builder *b, const fy_expr *variable, int64_t value) {
    fy_add_assignment(b, variable, fy_make_integer(b, variable->type, value));
}

void fy_add_list(fy_builder *b, fy_stmt *list) {
    *b->tail = list;
    while (*b->tail)
        b->tail = &(*b->tail)->next;
}

fy_stmt **fy_divert(fy_builder *b, fy_stmt **list) {
    fy_stmt **old = b->tail;
    b->tail = list;
    return old;
}

fy_stmt *fy_enter(fy_builder *b, fy_stmt_kind kind, fy_expr *value) {
    fy_stmt *stmt = fy_add_stmt(b, kind, value);
    b->tail = &stmt->body;
    return stmt;
}

void fy_leave(fy_builder *b, fy_stmt *stmt) {
    b->tail = &stmt->next;
}

static void *keep_table(fy_builder *b, const void *table, size_t size) {
    void *copy = fy_builder_allocate(b, size + 1);
    return size ? memcpy(copy, table, size) : copy;
}

static bool number_access(void *user, const fy_stmt *stmt) {
    fy_ir *ir = user;
    if (stmt->access && ir->accesses)
        ir->accesses[stmt->access->id = ir->access_count] = stmt->access;
    ir->access_count += stmt->access != NULL;
    return false;
}

void fy_adopt_body(fy_builder *b, fy_ir *ir, fy_stmt *body) {
    ir->body = body;
    ir->variables = keep_table(b, b->variables, (size_t)b->variable_count * sizeof *b->variables);
    ir->variable_count = b->variable_count;
    ir->locals = keep_table(b, b->locals, (size_t)b->local_count * sizeof *b->locals);
    ir->local_count = b->local_count;
    ir->accesses = NULL;
    ir->access_count = 0;
    fy_search(body, number_access, ir);
    ir->accesses = FY_BUILD(b, fy_access *, ir->access_count + 1);
    ir->access_count = 0;
    fy_search(body, number_access, ir);
}
