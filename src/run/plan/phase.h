/* A phase is a chain of kernels, its stages, that runs batch by batch over one index space. Most
 * have one stage. Its arrays do not overlap in any way that matters. */
#ifndef FY_RUN_PLAN_PHASE_H
#define FY_RUN_PLAN_PHASE_H

#include "device/foreign.h"
#include "run/graph/node.h"

enum { FY_MAX_STAGES = 32 };

/* The values of an array for which fy_is_index_data() holds. */
typedef struct fy_index_data {
    fy_operand source;
    bool is_late; /* an earlier phase writes it */
    bool is_known;
    uint64_t edition;  /* changes with what is known */
    bool is_in_blocks; /* as fy_scene has them */
    uint8_t block_powers[FERRY_MAX_RANK];
    int64_t block_count;
    fy_number contents[];
} fy_index_data;

typedef struct fy_stage {
    const fy_node *node;
    uint8_t operands[FY_MAX_ARRAYS]; /* for each of its arrays, the operand's number in the phase */
    /* For each of its index variables, the phase's variable that it goes along, or -1. Unless the
     * stage is lazy, a batch takes the same fraction of both. */
    int along[FERRY_MAX_RANK];
    fy_index_data *index_data[FY_MAX_ARRAYS];
} fy_stage;

typedef enum fy_purpose {
    FY_KERNEL_PHASE,
    FY_COPY_PHASE,
    FY_SNAPSHOT_PHASE,
    FY_FINISH_PHASE,
    FY_COMBINE_PHASE,
} fy_purpose;

typedef struct fy_phase_limits {
    int64_t batch_cap, memory_cap; /* bytes; 0 for none */
    bool reports_progress;
} fy_phase_limits;

typedef struct fy_phase {
    struct fy_phase *next;
    fy_purpose purpose;
    bool through_device;
    bool is_precaution; /* it is a copy for arrays that cannot be proved distinct */
    fy_phase_limits limits;
    int64_t spared; /* bytes to leave for the results of other phases, if it can do without them */
    int64_t most_batches; /* unless 0, a trial gives up beyond so many */

    int rank;
    fy_box box; /* from 0, and not empty */
    /* If `box` is a part of the index space: where it starts, and how much shorter it is. */
    int64_t origin[FERRY_MAX_RANK], left_out[FERRY_MAX_RANK];
    unsigned splittable;              /* a bit for each index variable */
    int64_t granules[FERRY_MAX_RANK]; /* with a foreign stage, batches are whole numbers of these */
    int64_t least_extents[FERRY_MAX_RANK]; /* a last batch with less joins the one before */
    bool has_foreign;

    /* In a context with several devices. */
    struct fy_job *shares[FY_MAX_DEVICES]; /* the job that each other device runs for it */
    bool is_remote;                        /* the first device has no share in it */
    int64_t least_batches;
    int64_t grid[FERRY_MAX_RANK]; /* unless 0, the extents of a batch that the devices agreed on */

    struct fy_batch_plan *plan; /* once it is prepared */
    int stage_count, operand_count;
    fy_stage *stages;
    fy_operand operands[];
} fy_phase;

static inline const fy_ir *fy_stage_ir(const fy_stage *stage) {
    return stage->node->program->ir;
}

/* Makes room for this many operands and stages. A phase holds no references, and whoever gives it a
 * batch plan frees that. */
ferry_status fy_phase_create(int operands, int stages, fy_phase **phase);
ferry_status fy_phase_clone(const fy_phase *phase, fy_phase **clone);
void fy_phase_free(fy_phase *phase);

/* A phase of one stage, whose operands are the node's. */
ferry_status fy_phase_of_node(const fy_node *node, fy_phase **phase);

/* Gives each stage room for its index data, which is not read yet. */
ferry_status fy_phase_note_index_data(fy_phase *phase);
bool fy_has_late_index_data(const fy_phase *phase);

bool fy_phase_has_store(const fy_phase *phase);
bool fy_phase_has_spill(const fy_phase *phase); /* an array of Ferry's own that is on disk */

fy_box fy_middle_point(const fy_phase *phase);

/* Up to FY_SHORT_RUN points around one, along the innermost variable that has several. */
enum { FY_SHORT_RUN = 64 };
fy_box fy_run_around(const fy_phase *phase, const fy_box *point);

/* Bytes of its arrays, with or without the temporaries that live a batch at a time. */
int64_t fy_phase_bytes(const fy_phase *phase, bool with_temporaries);

/* Turns the result of a reduction into its accumulators, which have no storage yet. */
ferry_status fy_size_accumulators(fy_operand *operand, const fy_ir_array *array, fy_target target);

/* The array that reduces into an operand, or NULL. */
const fy_ir_array *fy_reduced_array(const fy_phase *phase, int operand);

/* The reduction whose search the phase only finishes, or 0. */
static inline ferry_reduction fy_finished_search(const fy_phase *phase) {
    ferry_reduction search = 0;
    for (int i = 0; phase->purpose == FY_KERNEL_PHASE && i < phase->stage_count; i++)
        if (!(search = phase->stages[i].node->finishes_search))
            break;
    return search;
}

#endif
