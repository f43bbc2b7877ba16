/* The IR of a pipeline is a flat list of steps. Their expressions are of constants and scalars
 * alone. After those of its signature, a pipeline has scalars of its own: its loops' counters, the
 * outcomes of its tests, and the elements that its steps read. */
#ifndef FY_LANG_IR_STEPS_H
#define FY_LANG_IR_STEPS_H

#include "lang/ir/ir.h"

/* An index, or a slice from `first` up to `end`. */
typedef struct fy_ir_subscript {
    bool is_slice;
    fy_expr *first, *end; /* i64; `end` is NULL for the end of the axis */
} fy_ir_subscript;

/* One of the pipeline's arrays, or a part of it. Temporary number `k` is array_count + k. */
typedef struct fy_ir_view {
    int array;
    int count; /* of subscripts, which are for its first axes */
    fy_ir_subscript *subscripts;
} fy_ir_view;

/* Within one step, this scalar stands for an element of an array, or for one part of that. */
typedef struct fy_ir_read {
    int scalar;
    bool is_imaginary;
    fy_ir_view element;
    struct fy_ir_read *next;
} fy_ir_read;

typedef enum fy_ir_step_kind {
    /* Its ranks, types and roles fit, and it reads nothing unwritten. Where an array is passed for
     * a scalar, the callee is a variant in which that parameter is an `in` array, so two callees
     * may share a name. */
    FY_CALL_STEP,
    FY_DECLARE_STEP, /* temporary arrays[0] begins, as zeros */
    FY_COMPUTE_STEP, /* arrays[0], a temporary of one element, takes `value` on the device */
    FY_TEST_STEP,    /* `scalar` takes `value` on the host */
    FY_SWAP_STEP,    /* arrays[0] and arrays[1], which are whole, exchange their values */
    FY_FOR_STEP,     /* `scalar` counts the rounds of the body, from 0 up to `value` */
    FY_WHILE_STEP,   /* the body runs while `value` holds */
    FY_BREAK_STEP,
    FY_BATCH_BYTES_STEP, /* `scalar` takes the value of batch_bytes() */
} fy_ir_step_kind;

typedef struct fy_ir_step {
    fy_ir_step_kind kind;
    fy_position position;
    fy_expr *condition;                /* a bool that reads no element: whether it is taken */
    const struct fy_signature *callee; /* a kernel or a pipeline, owned by the module */
    fy_ir_view arrays[FY_MAX_ARRAYS];
    fy_expr *scalars[FY_MAX_SCALARS]; /* the callee's scalars and extents; NULL if not given */
    fy_expr *value;
    int scalar;
    int end; /* a loop's body is the steps after it, up to this one */
    fy_ir_read *reads;
    /* For a declaration: a loop, a test or a swap comes within the temporary's uses, or one of them
     * is of a part. So it needs memory of its own. */
    bool is_lasting;
} fy_ir_step;

/* Calls `visit` with the place of each expression in the pipeline's steps. */
void fy_visit_steps(const fy_ir *ir, void (*visit)(void *user, fy_expr **expr), void *user);

#endif
