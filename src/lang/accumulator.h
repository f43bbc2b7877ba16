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
    int count; /* 1 or 2 */
} fy_accumulator;

fy_accumulator fy_accumulator_of(const fy_ir_array *array, fy_target target);

/* Appends the built-in Ferry source of a kernel with the array's rank whose parameters are, in
 * order: one `in` array for each word of the accumulator, then the `out` array of results. It is
 * pointwise, with one index variable for each axis, and overwrites its output. */
void fy_write_finisher(const fy_ir_array *array, fy_target target, fy_text *source);

#endif
