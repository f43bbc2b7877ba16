/* What the parts of lowering share. Lowering checks types and makes IR in one walk of the syntax.
 *
 * It first makes a draft, in which nodes may be shared and variables may go unread, and then copies
 * what matters of the draft into the fy_ir. */
#ifndef FY_LANG_LOWER_LOWERING_H
#define FY_LANG_LOWER_LOWERING_H

#include "base/text.h"
#include "lang/ir/builder.h"
#include "lang/ir/functions.h"
#include "lang/ir/steps.h"
#include "lang/syntax/syntax.h"

/* The result of an expression. A flexible one, such as `0.5` or `sqrt(2)`, is a float whose type is
 * not settled yet. It is built both ways, and its user picks one. */
typedef struct fy_value {
    fy_expr *expr; /* NULL for void; the f32 form of a flexible value */
    fy_expr *wide; /* the f64 form of a flexible value, else NULL */
    /* Of an integer that is made of literals and of types under 32 bits: its magnitude is less than
     * this. 0 if only its type is known. */
    double bound;
} fy_value;

/* An array, with none, some or all of its indices given. */
typedef struct fy_subarray {
    fy_access access;
    int given, rank; /* `rank` axes are still to be indexed */
    ferry_type type;
    ferry_role role;
    fy_reduction reduction;
    bool is_const;
    fy_expr **fills; /* NULL, or for each axis the value beyond its ends if it has one */
} fy_subarray;

/* What a name stands for. */
typedef struct fy_symbol {
    const fy_token *name;
    fy_expr *value;          /* NULL for an array */
    const char *frozen;      /* why `value` cannot be assigned to, such as "an extent"; else NULL */
    const fy_subarray *view; /* NULL for a scalar */
    int scope;
    struct fy_symbol *shadowed, *previous;
} fy_symbol;

/* What `break` leaves: a loop, or the statements from one label of a switch to the next. */
typedef struct fy_break_target {
    bool is_loop;
    int breaks, continues;
    fy_expr *has_left; /* in a switch: a variable, true after a break */
} fy_break_target;

/* The kernel, one inlined call, or the initialiser of a constant at file scope. */
typedef struct fy_frame {
    const fy_definition *definition;
    struct fy_frame *caller;
    int scope;        /* symbols of outer scopes are hidden */
    bool leaves_file; /* it is the first of another file than the kernel's */
    ferry_type letters[FY_LETTER_COUNT];
    fy_expr *result;       /* NULL for void */
    fy_expr *only_result;  /* the value of a `return` that every path reaches */
    fy_expr *has_returned; /* a variable */
    int returns;
    int branches; /* ifs, loops and switches round the statement in hand */
    fy_break_target *loop, *breakable;
    bool is_reachable;
} fy_frame;

/* The state of a kernel that finds a position. */
typedef struct fy_position_search {
    ferry_type type;   /* of the values that it compares; 0 before the first */
    fy_expr *position; /* of the point in hand */
    /* If it runs in blocks: variables for the block's best so far, and its outermost loop. */
    fy_expr *best_key, *best_position;
    fy_stmt *loop;
} fy_position_search;

typedef struct fy_lowering {
    fy_attempt attempt;
    fy_arena draft;
    fy_builder build; /* of the draft */
    const fy_module *module;
    fy_ir *ir;
    const fy_guards *guards;       /* NULL for none */
    const fy_number *fixed_values; /* by scalar, for those of ir->fixed_scalars */
    fy_arena *lasting;  /* owns what outlives the draft: the IR's arena, or else the module's */
    const fy_token *at; /* the statement in hand */
    const fy_token *way_out; /* the use that led from the kernel's file into another, if one has */
    fy_stmt *prologue, **prologue_tail;
    int64_t local_bytes, shared_bytes;
    fy_symbol **visible, **globals; /* by fy_name.id */
    fy_symbol *newest;
    int scope;
    fy_frame *frame, root;
    fy_position_search search;
    /* In a pipeline: gives what stands for an element of one of its arrays. */
    fy_expr *(*read_element)(void *pipeline, const fy_term *term);
    void *pipeline;
    int steps, height;
    int draft_steps;      /* what `steps` had come to when the draft was complete */
    bool in_extent;       /* integers are i64, and may not overflow */
    bool in_legs;         /* as in fy_guards */
    bool has_unrolled;    /* a loop */
    bool is_guessing;     /* the specials are made up, to find the errors that need none */
    bool blames_specials; /* other specials might have avoided the error */
} fy_lowering;

#define FY_REJECT(lw, token, ...) fy_reject(&(lw)->attempt, (token)->place, __VA_ARGS__)
#define FY_REJECT_INSTANCE(lw, ...) ((lw)->blames_specials = true, FY_REJECT(lw, __VA_ARGS__))

#define FY_KEEP(lw, type, count)                                                                   \
    ((type *)fy_need(&(lw)->attempt,                                                               \
                     fy_arena_allocate((lw)->lasting, sizeof(type) * (size_t)(count))))

/* ---- draft.c ---- */

/* Runs `body(state)` with `lw`, which starts out zeroed, and then frees the draft. */
ferry_status fy_run_lowering(fy_lowering *lw, const fy_module *module, void (*body)(void *state),
                             void *state);

/* Counts work against FY_MAX_STEPS. */
void fy_charge(fy_lowering *lw);

/* Goes one level deeper; the caller comes back with `lw->height--`. */
void fy_descend(fy_lowering *lw, const fy_token *token);

/* The value that `expr` has now, as a leaf that later statements do not change. */
fy_expr *fy_hold(fy_lowering *lw, fy_expr *expr);
fy_value fy_hold_value(fy_lowering *lw, fy_value value);

/* Holds a value that is used more than once, but not in a pipeline or an extent, which have no
 * variables to keep it in. */
fy_expr *fy_share(fy_lowering *lw, fy_expr *expr);

/* Holds an expression that has grown deep, since later passes and compilers recurse. */
fy_expr *fy_keep_shallow(fy_lowering *lw, fy_expr *expr);

fy_stmt *fy_add_access(fy_lowering *lw, fy_stmt_kind kind, const fy_subarray *element,
                       fy_expr *value);

/* Whether it needs only constants and scalars. In an extent, functions must be exact too. */
bool fy_is_known_at_launch(fy_lowering *lw, const fy_expr *expr);

/* The IR names one file, so code from another takes the position of the use that led there. */
static inline fy_position fy_position_of(const fy_lowering *lw, const fy_token *token) {
    return (lw->way_out ? lw->way_out : token)->place.position;
}

/* The first token at a statement's position, for an error that is found once the draft is made. */
const fy_token *fy_token_at(const fy_lowering *lw, fy_position position);

/* A pipeline runs no statements, so the helpers that it calls must come down to one expression. */
static inline bool fy_in_pipeline(const fy_lowering *lw) {
    return lw->ir && lw->ir->is_pipeline;
}

/* A leaf with one value throughout an invocation. */
static inline bool fy_is_invariant(const fy_expr *expr) {
    return expr->operand_count == 0 && expr->op != FY_VARIABLE;
}

/* ---- scope.c: names ---- */

void fy_open_scope(fy_lowering *lw);
void fy_close_scope(fy_lowering *lw);
fy_symbol *fy_declare(fy_lowering *lw, const fy_token *name);
void fy_declare_frozen(fy_lowering *lw, const fy_token *name, fy_expr *value, const char *why);

/* A variable, parameter or constant of the source; NULL if there is none. */
const fy_symbol *fy_find_symbol(fy_lowering *lw, const fy_token *name);

/* The value of a name like `true` or `M_PI`. Any other is reported as unknown. */
fy_value fy_named_constant(fy_lowering *lw, const fy_token *name);

/* Offers the names of the module's definitions of one kind. */
void fy_suggest_definitions(const fy_lowering *lw, fy_definition_kind kind,
                            fy_suggestion *suggestion);

/* Enters a frame and its scope. Recursion is reported at `use`. */
fy_frame *fy_open_frame(fy_lowering *lw, const fy_definition *definition, const fy_token *use);
void fy_close_frame(fy_lowering *lw);

/* 0 for void. */
ferry_type fy_resolve_type(fy_lowering *lw, const fy_type_syntax *type);

/* ---- typing.c: promotions and conversions ---- */

ferry_type fy_promoted(ferry_type type);

/* C's usual arithmetic conversions. */
ferry_type fy_common_type(ferry_type a, ferry_type b);

/* Whether a float literal is f64 beside it: it has 32 bits or more by its own type, or has been
 * promoted and may have outgrown the integers that f32 holds. */
bool fy_is_wide_integer(fy_value value);

/* The value as an assignment or a cast to `type` gives it. */
fy_expr *fy_coerce(fy_lowering *lw, fy_value value, ferry_type type);

/* Rejects a complex value, which the function or operator `what` cannot take. */
void fy_require_real(fy_lowering *lw, const fy_token *what, const fy_expr *value);

/* Makes an operation on operands of one type. */
typedef fy_expr *fy_operation_maker(fy_lowering *lw, const void *context, fy_expr **operands);

typedef struct fy_overload {
    fy_operation_maker *build;
    const void *context;
    int count;
    bool needs_floats;
} fy_overload;

/* Brings the values to their common type and builds the operation. Where no value settles which
 * float type that is, the result is flexible. */
fy_value fy_apply(fy_lowering *lw, fy_overload overload, const fy_value *values);

/* The operator of a FY_TERM_BINARY, FY_TERM_UPDATE or FY_TERM_POSTFIX. */
fy_value fy_apply_operator(fy_lowering *lw, const fy_term *term, fy_value a, fy_value b);
fy_value fy_apply_prefix(fy_lowering *lw, const fy_term *term, fy_value a);

/* ---- complex/ ---- */

/* The binary operator of `term`, on two values of one complex type. */
fy_expr *fy_complex_operation(fy_lowering *lw, const fy_term *term, fy_expr *left, fy_expr *right);

/* These take real operands too. */
fy_operation_maker fy_build_complex, fy_build_real, fy_build_imag, fy_build_conj, fy_build_arg;

/* What makes the built-in function `name` of a complex operand; NULL if it takes none. */
fy_operation_maker *fy_complex_function(const fy_token *name);

/* Leaves a kernel's draft and arrays with the types that the analysis and the passes know. */
void fy_remove_complex(fy_lowering *lw, fy_stmt **body);

/* ---- expression.c ---- */

/* Adds the statements that `term` needs, and returns its value, which may be void. The value holds
 * until a variable is next assigned. */
fy_value fy_lower_term(fy_lowering *lw, const fy_term *term);
fy_value fy_lower_value(fy_lowering *lw, const fy_term *term); /* not void */
fy_expr *fy_lower_as(fy_lowering *lw, const fy_term *term, ferry_type type);

/* As fy_lower_value(), but the value outlasts the operands that follow `term`. */
fy_value fy_lower_operand(fy_lowering *lw, const fy_term *term);

/* An i64 expression of constants and scalars alone, or NULL if it needs more than those. `what`
 * names it in errors. */
fy_expr *fy_lower_extent(fy_lowering *lw, const fy_term *term, const char *what);

/* The same, but it never gives NULL. */
fy_expr *fy_lower_size(fy_lowering *lw, const fy_term *term, const char *what);

/* ---- access.c: variables and elements ---- */

/* The array of `symbol` with the indices of `term`. */
fy_subarray fy_lower_subarray(fy_lowering *lw, const fy_term *term, const fy_symbol *symbol);
/* The same, but `term` must give all the indices. */
fy_subarray fy_lower_element(fy_lowering *lw, const fy_term *term, const fy_symbol *symbol);

void fy_hold_indices(fy_lowering *lw, fy_subarray *view);
fy_expr *fy_extent_of(fy_lowering *lw, const fy_subarray *view, int axis);
fy_value fy_lower_name(fy_lowering *lw, const fy_term *term);
fy_value fy_lower_assignment(fy_lowering *lw, const fy_term *term);

/* What an assignment leaves in a target of `type`. `old` is NULL for a plain one. */
fy_expr *fy_assigned_value(fy_lowering *lw, const fy_term *term, fy_expr *old, ferry_type type);

/* ---- reduction.c ---- */

/* What a value becomes before it joins an element of `type` by `op`. */
fy_expr *fy_term_for(fy_lowering *lw, fy_value value, ferry_type type, fy_op op);

/* `term` assigns to `element`, which is of a reduction. */
void fy_lower_accumulation(fy_lowering *lw, const fy_term *term, const fy_subarray *element);
_Noreturn void fy_reject_reduction_use(fy_lowering *lw, const fy_token *at, const char *name,
                                       fy_reduction reduction);

/* ---- position.c ---- */

/* These go round the body. `points` are the values of the index variables, which `in_blocks` must
 * be variables, and `result` numbers the array that takes the position. */
void fy_begin_search(fy_lowering *lw, fy_expr *const *points, bool in_blocks);
void fy_end_search(fy_lowering *lw, int result);

/* Lowers `result = argmin(result, value)`, or the same with argmax. */
void fy_offer_position(fy_lowering *lw, const fy_token *at, const fy_subarray *result,
                       fy_expr *value);

/* ---- helper.c, builtin.c ---- */

fy_value fy_inline_helper(fy_lowering *lw, const fy_term *call, const fy_definition *helper);
fy_value fy_lower_builtin(fy_lowering *lw, const fy_term *call);
void fy_check_argument_count(fy_lowering *lw, const fy_term *call, int count);

/* ---- declaration.c, statement.c ---- */

void fy_lower_declaration(fy_lowering *lw, const fy_declaration *declaration);

/* Declares a scalar with its first value. */
void fy_declare_scalar(fy_lowering *lw, const fy_declaration *declaration, fy_expr *value,
                       bool may_change);

/* Lowers the body of the frame's definition, and sets the frame's `result`. */
void fy_lower_body(fy_lowering *lw);

/* ---- scalarise.c ---- */

/* Replaces the local arrays that need no memory by variables, and copies of variables by their
 * originals. `body` has no branch on a constant. What this leaves unread is still to be dropped. */
void fy_scalarise(fy_lowering *lw, fy_stmt **body);

/* ---- pipeline.c ---- */

/* Sets the IR's temporaries and steps, once its parameters are declared. */
void fy_lower_pipeline(fy_lowering *lw);

/* ---- finish.c ---- */

/* Copies the draft into `lw->ir`, as a tree with no dead code. */
void fy_finish(fy_lowering *lw, fy_stmt *body);

#endif
