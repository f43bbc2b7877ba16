/* How a reduction's values become accumulators. */
#ifndef FY_LANG_EMIT_ENCODING_H
#define FY_LANG_EMIT_ENCODING_H

#include "lang/accumulator.h"

/* The operator, once that on bools has become the `or` or `and` that it amounts to. */
fy_reduction fy_reduction_of(const fy_ir_array *array);

/* An integer's key is its distance from this: the identity of its min or max, as a `word`. */
uint64_t fy_key_origin(const fy_ir_array *array, ferry_type word);

#endif
