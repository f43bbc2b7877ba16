/* The memory of the last few small results of operators that were dropped. A later result takes one
 * over with its tile, so that the launch cache still knows the launch. The GIL guards these. */
#ifndef FERRY_PYTHON_DEVICES_SPARES_H
#define FERRY_PYTHON_DEVICES_SPARES_H

#include "ferry/ferry.h"

enum { FP_MOST_SPARES = 8 };

typedef struct fp_spares {
    int count;
    ferry_array *handles[FP_MOST_SPARES]; /* the latest last */
} fp_spares;

/* Returns the handle that makes way for this one, to be released, or NULL. */
ferry_array *fp_keep_spare(fp_spares *spares, ferry_array *handle);

/* Returns one of that type and shape, with any values, or NULL. */
ferry_array *fp_take_spare(fp_spares *spares, const ferry_layout *layout);

/* Needs the context's lock, and releases the GIL. */
void fp_release_spares(fp_spares *spares);

#endif
