/* What batches of a given shape ask of a device, and what they cost. */
#ifndef FY_RUN_PLAN_DEMAND_H
#define FY_RUN_PLAN_DEMAND_H

#include "run/plan/batch_plan.h"

/* The most that any of the batches measured so far needs, for each operand. */
typedef struct fy_demand {
    int64_t bytes[FY_MAX_ARRAYS];
    int64_t reach[FY_MAX_ARRAYS];    /* bytes across its binding; set only for a tile's owner */
    int64_t run[FY_MAX_ARRAYS];      /* bytes that are neighbours in the whole array too */
    int64_t mapped[FY_MAX_ARRAYS];   /* host memory that touching it brings in, were it a file */
    double surplus[FY_MAX_ARRAYS];   /* the unused part of the store's chunks, over the part used */
    int64_t scratch[FY_MAX_ARRAYS];  /* for scratch copies, numbered as a stage's arrays */
    int64_t working;                 /* what routines take for themselves */
    int64_t row_bits[FY_MAX_ARRAYS]; /* as fy_row_bits() gives them, for all windows together */
    uint8_t gaps[FY_MAX_ARRAYS][FERRY_MAX_RANK];
    double grid_excess; /* halvings that foreign kernels' grids need, added up */
    struct fy_grid_overflow {
        int64_t points, limit;
        const char *variable;
        bool are_bytes; /* `points` counts the bytes of a routine's array */
    } overflow; /* where a foreign kernel's grid is furthest beyond the device's; else zero */
} fy_demand;

typedef struct fy_splitter {
    const fy_device *device;
    fy_batch_plan *plan;
    int64_t room;
    bool overlaps;
    unsigned follows[FY_MAX_ARRAYS]; /* bit v: its footprint moves with index variable v */
    uint32_t uncapped;               /* a bit for each array that the batch size does not count */
} fy_splitter;

void fy_demand_add(const fy_batch_plan *plan, const fy_batch *batch, fy_demand *demand);

/* How many buffers outside the cache an operand has, and their size. */
int fy_stream_buffers(const fy_splitter *splitter, const int64_t *extents, int array);
int64_t fy_buffer_size(const fy_batch_plan *plan, const fy_demand *demand, int array);

/* How many halvings, roughly, the demand is from meeting every limit; 0 if it does. */
double fy_demand_excess(const fy_splitter *splitter, const int64_t *extents,
                        const fy_demand *demand);

/* Fails, naming the limit that the demand exceeds and the array that is most to blame. */
ferry_status fy_demand_refuse(const fy_splitter *splitter, const int64_t *extents,
                              const fy_demand *demand);

typedef struct fy_cost {
    double moved;     /* bytes in the whole phase */
    double effort;    /* the same, with more for short runs and for work that is done again */
    double per_batch; /* bytes of arrays that move and that splitting shrinks */
    double mapped;    /* host memory that one batch of those arrays brings in */
    double temporary; /* bytes of temporaries in one batch */
    double batches;
} fy_cost;

fy_cost fy_demand_cost(const fy_splitter *splitter, const int64_t *extents,
                       const fy_demand *demand);

#endif
