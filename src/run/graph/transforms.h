/* A pipeline that is declared `as fft` says what its body computes, so the back end's library may
 * take its place. docs/architecture.md gives the meaning of its parameters. */
#ifndef FY_RUN_GRAPH_TRANSFORMS_H
#define FY_RUN_GRAPH_TRANSFORMS_H

#include "run/graph/node.h"

/* Appends the nodes of such a pipeline, if there is a library and it suits the arguments. */
ferry_status fy_nodes_offer_transform(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                      const fy_call_site *site, bool *is_taken);

#endif
