/* The steps of a pipeline that run kernels: calls, and values that the device computes. */
#ifndef FY_RUN_GRAPH_CALLS_H
#define FY_RUN_GRAPH_CALLS_H

#include "lang/ir/steps.h"
#include "run/graph/node.h"

/* A pipeline while its steps are taken. */
typedef struct fy_caller {
    ferry_kernel *kernel;
    const fy_ir *ir;
    const fy_number *scalars;
    const fy_call_site *site;
    /* Sets the `array` and `fetch` of an argument, which last until the step ends, and its name. */
    ferry_status (*find)(void *user, const fy_ir_step *step, const fy_ir_view *view, ferry_arg *arg,
                         const char **name);
    void *user;
} fy_caller;

/* If `status` is a failure, this adds the step's place to the thread's message. */
ferry_status fy_blame_step(ferry_status status, const fy_caller *caller, const fy_ir_step *step);

ferry_status fy_is_taken(const fy_caller *caller, const fy_ir_step *step, bool *is_taken);

/* The type and shape of the temporary that a step declares. */
ferry_status fy_declared_layout(const fy_caller *caller, const fy_ir_step *step,
                                ferry_layout *layout);

/* Refuses an index, range[0], or a slice that is not within an axis of the array `name`. */
ferry_status fy_check_subscript(const fy_ir_view *view, int axis, const int64_t *range,
                                int64_t extent, const char *name);

/* Refuses to swap arrays that differ in shape. */
ferry_status fy_check_swap(const fy_view *a, const fy_view *b, const char *const *names);

typedef ferry_status fy_call_taker(const fy_caller *caller, const fy_ir_step *call,
                                   const fy_bound *bound, const fy_call_site *site);

/* Binds a call, and hands it to `take`. */
ferry_status fy_take_call(const fy_caller *caller, const fy_ir_step *call, fy_call_taker *take);

typedef ferry_status fy_value_taker(void *user, const fy_text *source, const fy_bound *bound,
                                    const fy_call_site *site);

/* Writes and binds the kernel of an FY_COMPUTE_STEP, and hands it to `take`. */
ferry_status fy_take_value(const fy_caller *caller, const fy_ir_step *step, fy_value_taker *take,
                           void *user);

/* Appends that kernel. */
ferry_status fy_nodes_add_value(fy_nodes *nodes, const fy_caller *caller, const fy_ir_step *step);

/* The step's read that `expr` stands for, or NULL. */
const fy_ir_read *fy_read_of(const fy_ir_step *step, const fy_expr *expr);

bool fy_reads_elements(const fy_ir_step *step, const fy_expr *expr);

/* If `expr` is a choice, an `&&` or an `||`, this gives the operand that has its value, going by
 * the value of the first. Otherwise it gives NULL. */
const fy_expr *fy_deciding_operand(const fy_expr *expr, const fy_number *scalars);

#endif
