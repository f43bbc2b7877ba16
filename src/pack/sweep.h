/* Copies a region in its destination's order, on this thread. */
#ifndef FY_PACK_SWEEP_H
#define FY_PACK_SWEEP_H

#include "pack/routines.h"

typedef struct fy_manner {
    const fy_routines *routines;
    bool is_cold[2];     /* a side is probably not in the cache, so it is prefetched */
    bool bypasses_cache; /* call fy_finish_sweeps() after the last */
} fy_manner;

/* The region is simplified. */
void fy_sweep(const fy_region *region, fy_manner manner);

static inline void fy_finish_sweeps(fy_manner manner) {
    if (manner.bypasses_cache && manner.routines->fence)
        manner.routines->fence();
}

#endif
