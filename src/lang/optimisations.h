/* The optimisations that FERRY_DISABLE can switch off, to find a fault or to measure a gain. */
#ifndef FY_LANG_OPTIMISATIONS_H
#define FY_LANG_OPTIMISATIONS_H

#include "base/status.h"

typedef enum fy_optimisation {
    FY_FUSION,
    FY_HOISTING,
    FY_REGISTER_BLOCKS,
    FY_SHARED_TILES,
    FY_BLOCKED_SUMS,
    FY_SPECULATION,
    FY_UNROLLING,
    FY_PAIRED_EXTREMES,
    FY_SHARED_CORES,
    FY_FIXED_WINDOWS,
    FY_LOCKSTEP,
    FY_TIME_TILING,
    FY_LIBRARY_TRANSFORMS,
    FY_OPTIMISATION_COUNT
} fy_optimisation;

extern const char *const fy_optimisation_names[FY_OPTIMISATION_COUNT];

/* Gives a bit for each that the variable names. Fails if it has a name that none has. */
ferry_status fy_read_disabled(unsigned *disabled);

#endif
