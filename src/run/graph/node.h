/* A node is one kernel with its arguments. A launch, a pipeline and a graph all become a list of
 * nodes, whose results are those of running them in order. Any thread may build one. */
#ifndef FY_RUN_GRAPH_NODE_H
#define FY_RUN_GRAPH_NODE_H

#include "run/graph/operand.h"
#include "run/kernel/bind.h"
#include "run/kernel/routine.h"

enum { FY_ANY_DEVICE = -1 };

typedef struct fy_node {
    fy_program *program;
    const char *task; /* how messages name it; NULL in a plain launch */
    int device;       /* its number in the context, or FY_ANY_DEVICE */
    int number;
    fy_values values;
    uint64_t edition; /* changes with `values` */
    fy_box box;       /* from 0 */
    fy_grain grain;   /* only for a foreign kernel */
    bool is_lazy;     /* it writes temporaries alone, and runs on what each batch needs of them */
    bool is_sparse;   /* a batch searches its points for those that write what it needs */
    bool opens;       /* a phase begins with it */
    bool is_snapshot; /* it saves an input that a later node overwrites */
    bool is_filling;  /* it gives an array of a script its first values, which may go unused */
    int phase_count;  /* how many phases it runs in */
    ferry_reduction finishes_search;    /* it works on the keys of such a reduction; else 0 */
    struct fy_node *parts[FY_PARTIES];  /* if it is fused from two, which have left the list */
    const struct fy_workload *workload; /* once fusion has weighed it */
    struct fy_sectioned {
        int variables; /* its first so many count the sections of an array; else 0 */
        int array;
        int64_t bytes; /* of a section */
        /* The bounds of those variables. While its indices let one section do, `variables` is 0. */
        int64_t counts[FERRY_MAX_RANK];
    } sectioned;
    struct fy_node *previous, *next;
    fy_operand operands[];
} fy_node;

/* Where nodes are to run, which decides their guards. */
typedef struct fy_setting {
    const fy_cache *caches;
    int device_count;
    bool is_parted;     /* a kernel must stay one node, and stores are taken to be distinct */
    uint64_t batch_cap; /* bytes; 0 for none */
    const int64_t *memory_cap; /* the same; it is the job's, which a plan sets later */
    const ferry_arg
        *key; /* while nodes are added: takes the key of a position, unless it is NULL */
} fy_setting;

/* A list that is zeroed but for its setting is empty. It holds its programs, but not the storages
 * of its operands. */
typedef struct fy_nodes {
    fy_arena arena;
    fy_node *first, *last;
    bool has_temporaries, has_versions; /* the second, once a temporary has more than one */
    bool has_steps;                     /* they are several rounds of a loop, for fy_fuse_steps() */
    fy_setting setting;
} fy_nodes;

static inline int fy_operand_count(const fy_node *node) {
    return node->program->ir->array_count;
}

static inline fy_operand *fy_operands_end(fy_node *node) {
    return node->operands + node->program->ir->array_count;
}

static inline const fy_device *fy_node_device(const fy_nodes *nodes, const fy_node *node) {
    return nodes->setting.caches[node->device == FY_ANY_DEVICE ? 0 : node->device].device;
}

/* One use of a kernel or pipeline. */
typedef struct fy_call_site {
    const char *task;
    int device;
    const char *names[FY_MAX_ARRAYS]; /* of its arrays; NULL for the parameter's own */
} fy_call_site;

/* Sets the extents of a built-in that goes from one array to another, both of this shape. */
void fy_set_pointwise_extents(const fy_view *view, fy_values *values, fy_box *box);

/* Appends a built-in that goes from one array to another of its shape, and sets the extents of
 * `bound`. Both arrays go by `name`. */
ferry_status fy_nodes_add_pointwise(fy_nodes *nodes, fy_bound *bound, const char *name,
                                    const fy_call_site *site);

/* Appends a copy of an input to a temporary, and binds that in its place. */
ferry_status fy_nodes_preserve_input(fy_nodes *nodes, ferry_kernel *kernel,
                                     const fy_call_site *site, int input, fy_bound *bound);

/* Appends a kernel as it is. */
ferry_status fy_nodes_add_kernel(fy_nodes *nodes, const fy_bound *bound, const fy_call_site *site);
ferry_status fy_nodes_add_temporary(fy_nodes *nodes, ferry_context *context, const char *name,
                                    const ferry_layout *layout, fy_temporary **temporary);

/* Appends a node with no values, whose operands take their types and roles from the program. */
ferry_status fy_nodes_add_plain(fy_nodes *nodes, fy_program *program, const fy_box *box,
                                const fy_operand *operands, fy_node **node);
void fy_nodes_drop_last(fy_nodes *nodes);

/* Appends a node that is in no list, with its reference to its program. */
void fy_nodes_append(fy_nodes *nodes, fy_node *node);

/* Puts a node that is in no list in the consumer's place, and takes the producer out. */
void fy_nodes_replace(fy_nodes *nodes, fy_node *producer, fy_node *consumer, fy_node *fused);
void fy_nodes_free(fy_nodes *nodes);

/* If `status` is a failure, this adds the task to the thread's message, and the caller's names for
 * the parameters that the message mentions. */
ferry_status fy_blame(ferry_status status, const fy_signature *signature, const fy_call_site *site);

/* Whether an output overlaps this array in a way that only a copy of it makes safe. Of two outputs
 * that may be aliases, it is the later that needs one. */
typedef enum fy_hazard { FY_NO_HAZARD, FY_POSSIBLE_HAZARD, FY_CERTAIN_HAZARD } fy_hazard;
fy_hazard fy_find_hazard(const fy_node *node, int array);

/* A bit for this array and for each output of a foreign kernel that overlaps it, directly or
 * through others; 0 if none does. */
uint32_t fy_overlapping_outputs(const fy_node *node, int array);

/* The kernel of the caller's that a node's faults belong to. */
static inline const fy_node *fy_innermost_host(const fy_node *node) {
    while (node->parts[FY_HOST])
        node = node->parts[FY_HOST];
    return node;
}

bool fy_is_accessed(const fy_ir *ir, int array);
bool fy_node_is_empty(const fy_node *node);

/* Whether an output has the shape of the index space. */
bool fy_fills_index_space(const fy_node *node, int array);

/* Whether it is a routine whose outputs differ in shape, which must run alone and in one batch. */
bool fy_has_uneven_outputs(const fy_node *node);

/* Whether two sets of values differ only in scalars that no footprint, proof or interior depends
 * on. */
bool fy_scalars_plan_alike(const fy_ir *ir, const fy_values *a, const fy_values *b);

/* Index data is a small input whose values reach an index, so that reading them narrows footprints.
 */
bool fy_is_index_data(const fy_node *node, int array);

#endif
