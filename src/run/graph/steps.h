/* Tiling in time on the chip. Where the steps of a loop go back and forth between two arrays, each
 * two become one kernel, so the grid passes through the device's memory half as often. */
#ifndef FY_RUN_GRAPH_STEPS_H
#define FY_RUN_GRAPH_STEPS_H

#include "run/graph/node.h"

/* Two pairs leave the values in the arrays where they belong. The step after them overwrites the
 * values that they did not store. */
enum { FY_STEPS_FUSED_AT_ONCE = 4 };

/* Whether the node is large enough to gain, and writes one array from others. */
bool fy_may_be_step(const fy_nodes *nodes, const fy_node *node);

/* It follows fy_fuse_nodes(), and takes the same `cap`. */
ferry_status fy_fuse_steps(fy_nodes *nodes, int64_t cap);

#endif
