/* What the parts that lower a pipeline's body share. */
#ifndef FY_LANG_LOWER_PIPELINE_PIPELINE_H
#define FY_LANG_LOWER_PIPELINE_PIPELINE_H

#include "lang/lower/lowering.h"

/* A parameter or a temporary, numbered as in fy_ir_view. */
typedef struct fy_pipeline_array {
    const fy_declaration *declaration;
    ferry_type type;
    bool has_values;
    const fy_token *swapped_with; /* the other array of the latest swap to leave it without */
    const fy_term *writer;        /* the latest call to write all of it */
    fy_ir_step *beginning;        /* NULL for a parameter */
} fy_pipeline_array;

/* Rejects a use of an array that a swap has left without values. Otherwise it returns. */
void fy_blame_swap(fy_lowering *lw, const fy_pipeline_array *array, const fy_token *use);

/* When a temporary was declared and first used. */
typedef struct fy_lifetime {
    int loop_depth;
    int epoch; /* 0 until it is used */
} fy_lifetime;

typedef struct fy_pipeline {
    fy_lowering *lw;
    const fy_kernel_syntax *syntax;
    fy_pipeline_array *arrays;
    fy_lifetime *lifetimes;
    int call_count;
    fy_expr *condition; /* under which the statement in hand runs */
    int loop_depth;
    int epoch;         /* goes up wherever the calls so far may have to run before the next */
    fy_ir_read *reads; /* of the step in hand */
    uint64_t in_use;   /* a bit for each scalar that stands for something now */
} fy_pipeline;

/* ---- values.c ---- */

/* The symbol of the parameter or temporary that `term` names; else NULL. */
const fy_symbol *fy_array_named(fy_lowering *lw, const fy_term *term);
bool fy_mentions_array(fy_lowering *lw, const fy_term *term);
void fy_refuse_arrays(fy_lowering *lw, const fy_term *term, const char *what);

/* Takes one of the pipeline's own scalars, until its bit in `in_use` is cleared. */
fy_expr *fy_take_scalar(fy_pipeline *p, const fy_token *at, ferry_type type);

/* Appends a step, which takes over the reads so far. */
fy_ir_step *fy_add_step(fy_pipeline *p, fy_ir_step_kind kind, const fy_token *at);

int fy_add_temporary(fy_pipeline *p, const fy_declaration *declaration, ferry_type type);
void fy_note_use(fy_pipeline *p, int array, bool needs_memory);

/* The same for what the step in hand has read so far, where the host is to evaluate that. */
void fy_read_on_host(fy_pipeline *p);

/* `term` names an array. */
fy_ir_view fy_lower_view(fy_pipeline *p, const fy_term *term);
int fy_view_rank(const fy_pipeline *p, const fy_ir_view *view);

/* Both may read elements. */
fy_expr *fy_lower_pipeline_value(fy_pipeline *p, const fy_term *term, ferry_type type);
fy_expr *fy_lower_pipeline_index(fy_pipeline *p, const fy_term *term, const char *what);

/* The `read_element` of fy_lowering. */
fy_expr *fy_read_element(void *pipeline, const fy_term *term);

/* Adds a temporary of one element, and the step that gives it the value of `term`. */
int fy_compute_temporary(fy_pipeline *p, const fy_declaration *declaration, ferry_type type,
                         const fy_term *term);

/* ---- calls.c ---- */

void fy_lower_call(fy_pipeline *p);
void fy_lower_swap(fy_pipeline *p, const fy_term *call);

#endif
