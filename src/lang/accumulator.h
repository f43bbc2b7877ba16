/* A kernel reduces into accumulators, not into the caller's array. They are wide enough for atomics
 * and for accurate float sums, and all-zero bytes are the identity, so they need no set-up and can
 * pass from batch to batch like any `inout` array. A second kernel turns them into results. */
#ifndef FY_LANG_ACCUMULATOR_H
#define FY_LANG_ACCUMULATOR_H

#include "base/text.h"
#include "lang/emit.h"

/* One accumulator is `count` neighbouring words, and is aligned to a word. */
typedef struct fy_accumulator {
    ferry_type word;
    int count;
} fy_accumulator;

fy_accumulator fy_accumulator_of(const fy_ir_array *array, fy_target target);

/* Appends the built-in Ferry source of a kernel with an index variable and an extent for each axis
 * of the array. Its parameters are an `in` array of words, whose last axis runs through whole
 * accumulators and which has rank 1 for a scalar, then the `out` array that it overwrites. */
void fy_write_finisher(const fy_ir_array *array, fy_target target, fy_text *source);

#endif
