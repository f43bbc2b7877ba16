/* A pipeline that is declared `as fft` says what its body computes, so the back end's library may
 * take its place. docs/architecture.md gives the meaning of its parameters. */
#ifndef FY_RUN_GRAPH_TRANSFORMS_H
#define FY_RUN_GRAPH_TRANSFORMS_H

#include "run/graph/node.h"

/* Appends the nodes of such a pipeline, if there is a library and it suits the arguments. */
ferry_status fy_nodes_offer_transform(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                      const fy_call_site *site, bool *is_taken);

/* Sets the first scalar of a pipeline that is declared `with fft` to the bytes of the largest
 * complex transform that a library would take. Without a library, it keeps its value. */
ferry_status fy_tell_largest_transform(const fy_nodes *nodes, fy_bound *bound);

#endif
