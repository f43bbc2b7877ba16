/* Makes IR, folding constants as it goes. The front end and the passes both build with it. */
#ifndef FY_LANG_IR_BUILDER_H
#define FY_LANG_IR_BUILDER_H

#include "lang/ir/ir.h"

typedef struct fy_builder fy_builder;

/* How a builder reports to its owner, who may leave any of these by a long jump. */
typedef struct fy_builder_hooks {
    void (*out_of_memory)(fy_builder *builder); /* must not return */
    void (*before_node)(fy_builder *builder);   /* may be NULL */
    void (*on_overflow)(fy_builder *builder);   /* folding has wrapped an i64; may be NULL */
    /* An operation on real numbers has a complex operand. It must not return, but may be NULL. */
    void (*on_complex)(fy_builder *builder, ferry_type type);
} fy_builder_hooks;

struct fy_builder {
    const fy_builder_hooks *hooks;
    fy_arena *arena;      /* owns the nodes */
    fy_stmt **tail;       /* where the next statement goes */
    fy_position position; /* given to each statement */
    fy_ir_variable *variables;
    fy_ir_local *locals;
    int variable_count, variable_capacity, local_count, local_capacity;
};

/* Frees the tables of variables and local arrays. */
void fy_builder_free(fy_builder *b);

/* Zeroed memory in the builder's arena. */
void *fy_builder_allocate(fy_builder *b, size_t size) __attribute__((returns_nonnull));
#define FY_BUILD(b, type, count) ((type *)fy_builder_allocate(b, sizeof(type) * (size_t)(count)))

fy_expr *fy_make_leaf(fy_builder *b, fy_op op, ferry_type type, int id);
fy_expr *fy_make_constant(fy_builder *b, ferry_type type, fy_number value);
fy_expr *fy_make_integer(fy_builder *b, ferry_type type, int64_t value); /* of any type */
fy_expr *fy_make_float(fy_builder *b, ferry_type type, double value);
fy_expr *fy_make_variable(fy_builder *b, const char *name, ferry_type type);

/* Returns the number of the new local array. */
int fy_make_local(fy_builder *b, fy_ir_local local);

/* `expr` is copied. */
fy_expr *fy_make(fy_builder *b, fy_expr expr);
fy_expr *fy_make_unary(fy_builder *b, fy_op op, fy_expr *x);
fy_expr *fy_make_binary(fy_builder *b, fy_op op, fy_expr *x, fy_expr *y);
fy_expr *fy_make_clamp(fy_builder *b, fy_expr *value, fy_expr *low, fy_expr *high);
fy_expr *fy_make_select(fy_builder *b, fy_expr *condition, fy_expr *x, fy_expr *y);
fy_expr *fy_make_not(fy_builder *b, fy_expr *x);
fy_expr *fy_make_conversion(fy_builder *b, fy_expr *x, ferry_type type);
fy_expr *fy_make_bitcast(fy_builder *b, fy_expr *x, ferry_type type);
fy_expr *fy_make_complex(fy_builder *b, fy_expr *real, fy_expr *imaginary);

/* Part 0 is the real one, and part 1 the imaginary one, which is 0 if `x` is real. */
fy_expr *fy_make_part(fy_builder *b, fy_expr *x, int part);

/* As fy_make_binary(), with the caller's promise of `is_exact`. */
fy_expr *fy_make_exact(fy_builder *b, fy_op op, fy_expr *x, fy_expr *y);

fy_stmt *fy_add_stmt(fy_builder *b, fy_stmt_kind kind, fy_expr *value);
void fy_add_assignment(fy_builder *b, const fy_expr *variable, fy_expr *value);
void fy_assign_integer(fy_builder *b, const fy_expr *variable, int64_t value);

/* Assigns the value to a new variable, and gives that. */
fy_expr *fy_make_held(fy_builder *b, fy_expr *value);

/* The list becomes part of the one that is being built. */
void fy_add_list(fy_builder *b, fy_stmt *list);

/* Sends the statements that follow to `list`, and returns the old tail. */
fy_stmt **fy_divert(fy_builder *b, fy_stmt **list);

/* Adds a statement, and sends those that follow to its body, until fy_leave(). */
fy_stmt *fy_enter(fy_builder *b, fy_stmt_kind kind, fy_expr *value);
void fy_leave(fy_builder *b, fy_stmt *stmt);

/* Gives the IR its body and the builder's variables and local arrays, and numbers its accesses. */
void fy_adopt_body(fy_builder *b, fy_ir *ir, fy_stmt *body);

#endif
