/* Replaces a node that writes temporaries, and the one node that reads them, with a single kernel,
 * wherever that is likely to be faster. */
#ifndef FY_RUN_GRAPH_FUSION_H
#define FY_RUN_GRAPH_FUSION_H

#include "run/graph/node.h"

/* The temporaries must have their versions. `cap` is the most bytes that a batch may take. */
ferry_status fy_fuse_nodes(fy_nodes *nodes, int64_t cap);

/* Tries just those two, whose temporaries' uses have been counted. Sets `*fused` if it succeeds. */
ferry_status fy_try_fusing(fy_nodes *nodes, int64_t cap, fy_node *producer, fy_node *consumer,
                           fy_node **fused);

#endif
