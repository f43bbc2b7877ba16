/* An excerpt is a kernel that makes some of the calls of an unrolled pipeline. */
#ifndef FY_RUN_GRAPH_EXCERPT_H
#define FY_RUN_GRAPH_EXCERPT_H

#include "ferry/parts.h"
#include "run/graph/node.h"

/* How a call's code begins. A ferry_scalar follows for each of the callee's scalars. The kernel of
 * a value is in no module, so it has an fy_number for each instead, and then its source. */
typedef struct fy_code_head {
    int32_t callee; /* its number in the module, or FY_VALUE_CALLEE */
    int32_t scalar_count;
} fy_code_head;

enum { FY_VALUE_CALLEE = -1 };

/* A kernel with index data is sifted only if it has no more points than this. */
enum { FY_FEW_POINTS = 1 << 12 };

/* The excerpt has been checked, but for the code of its steps. */
ferry_status fy_make_excerpt(ferry_kernel *pipeline, const ferry_excerpt *excerpt,
                             ferry_kernel **kernel);

typedef ferry_status fy_kernel_adder(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                     const fy_call_site *site);

/* Appends its steps. `add` is given each call of one of the module's kernels. */
ferry_status fy_nodes_add_excerpt(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                  const fy_call_site *site, fy_kernel_adder *add);

#endif
