/* A pipeline as the list of kernels that it calls, for a scheduler that has no loops. */
#ifndef FY_RUN_GRAPH_UNROLL_H
#define FY_RUN_GRAPH_UNROLL_H

#include "ferry/parts.h"
#include "run/kernel/bind.h"

/* The bound pipeline's outputs may be missing. It needs no turn. */
ferry_status fy_unroll(ferry_kernel *kernel, const fy_bound *bound, ferry_steps **steps);
void fy_free_steps(ferry_steps *steps);

#endif
