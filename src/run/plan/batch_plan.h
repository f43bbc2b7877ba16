/* A phase's batch plan says where each array lives and how the index space is cut into batches. */
#ifndef FY_RUN_PLAN_BATCH_PLAN_H
#define FY_RUN_PLAN_BATCH_PLAN_H

#include "array/cache.h"
#include "run/plan/phase.h"

enum {
    FY_MAX_STREAM_BUFFERS = 3,
    /* Where host memory is to stay bounded, a batch should touch no more of it than this. */
    FY_AMPLE_MAPPING = 64 << 20,
    /* Results stay on the device if they leave a 32nd of its memory for batches. */
    FY_LEAST_SHARE_FOR_BATCHES = 32,
    /* Computing so many bytes of a temporary takes about as long as moving one over the link. */
    FY_COMPUTED_PER_MOVED = 16,
};

typedef struct fy_placement {
    enum {
        FY_STREAMED,    /* through a few recycled buffers, outside the cache */
        FY_RESIDENT,    /* in a tile */
        FY_IN_PLACE,    /* on a device that shares host memory */
        FY_BATCH_LOCAL, /* a temporary, in the buffer of operand `slot` */
    } residence;

    /* If resident or in place: `block` of the array lies at `placed`, which it shares with operand
     * `owner`, or has to itself if that is its own number. */
    fy_block block;
    fy_view placed;
    int owner;
    fy_tile *tile;    /* NULL if it is still to be made */
    fy_region region; /* of the tile to make */
    int64_t missing;  /* bytes of the footprint that the tile lacks */

    int slot;
    int buffer_count;
    int64_t buffer_size;
} fy_placement;

typedef struct fy_stage_plan {
    fy_scene scene;
    fy_box box; /* all that it runs on in this phase */
    bool runs;
    fy_proof proof;
    fy_box interior;
    fy_variant variant;
    uint32_t packed; /* a bit for each array that shares one scratch buffer, to save bindings */
    void *code;
    fy_work work;                    /* of one invocation */
    uint64_t work_edition;           /* 1 more than the node's edition when `work` was found */
    struct fy_cached_launch *launch; /* if the batch plan is kept, and the stage can be replayed */
} fy_stage_plan;

/* One dispatch of a stage. */
typedef struct fy_part {
    int stage;
    fy_box box;
    int first; /* where its arrays start in the batch's `part_footprints` */
} fy_part;

typedef struct fy_batch {
    bool is_valid;
    fy_box box;
    int part_count, part_capacity, footprint_count, footprint_capacity, layout_capacity;
    fy_part *parts; /* the last to run comes first */
    fy_footprint *part_footprints;
    fy_block_layout *layouts; /* numbered like `part_footprints`, and set for routines alone */
    fy_footprint *footprints; /* of each operand, over all the parts */
} fy_batch;

typedef struct fy_batch_plan {
    const fy_device *device;
    const fy_phase *phase;
    uint64_t epoch;      /* the cache's, when it was last right */
    int64_t room;        /* that its arrays may take */
    bool was_refused;    /* the driver refused its memory, so it has written nothing */
    bool is_kept;        /* it has run before, in one batch with nothing streamed */
    bool is_on_host;     /* every array is used in place */
    bool copies_on_host; /* besides, the phase is a copy, which needs no kernel */
    uint32_t joined;     /* a foreign kernel's outputs that overlap others, and share their tile */
    fy_batch whole;      /* the phase as one batch */
    fy_batch *latest;    /* the one that was last looked at */
    int64_t extents[FERRY_MAX_RANK]; /* of a batch */
    int order[FERRY_MAX_RANK];       /* of the loops over batches, outermost first */
    int64_t batch_count;
    bool overlaps;     /* streamed arrays have buffers enough for batches to overlap */
    double moved;      /* an estimate of the bytes that cross the link */
    double recomputed; /* an estimate of the bytes that batches write to temporaries */
    int64_t scratch_sizes[FY_MAX_ARRAYS]; /* for the scratch copies of any stage's arrays */
    int64_t working;                      /* bytes that routines take for themselves in a batch */
    fy_stage_plan *stages;
    fy_placement placements[];
} fy_batch_plan;

static inline bool fy_is_written(const fy_batch_plan *plan, int operand) {
    return plan->phase->operands[operand].role != FERRY_IN;
}

static inline const fy_footprint *fy_whole_footprint(const fy_batch_plan *plan, int operand) {
    return &plan->whole.footprints[operand];
}

/* NULL unless the operand is resident, and its tile has been made. */
static inline fy_tile *fy_planned_tile(const fy_batch_plan *plan, int operand) {
    const fy_placement *placement = &plan->placements[operand];
    return placement->residence == FY_RESIDENT ? plan->placements[placement->owner].tile : NULL;
}

/* Makes a plan that is zero but for its device, phase and room. */
ferry_status fy_batch_plan_create(const fy_device *device, const fy_phase *phase, int64_t room,
                                  fy_batch_plan **plan);
void fy_batch_plan_free(fy_batch_plan *plan);
void fy_phase_forget_plan(fy_phase *phase);

/* Sets the shape of a batch, and with it their number. */
void fy_set_batch_extents(fy_batch_plan *plan, const int64_t *extents);
fy_box fy_batch_box(const fy_batch_plan *plan, int64_t number);

/* Whether the host must read the fault word before anything takes the results. */
bool fy_reads_fault(const fy_batch_plan *plan);

#endif
