/* What a kernel does with its index variables. */
#ifndef FY_LANG_FUSE_INDEX_USES_H
#define FY_LANG_FUSE_INDEX_USES_H

#include "lang/ir/builder.h"

typedef struct fy_index_uses {
    const fy_ir *ir;
    int *copies; /* for each variable: the index variable that it only ever holds, else -1 */
    /* For each index variable, a bit for each array with an axis that it runs over. */
    uint32_t arrays[FERRY_MAX_RANK];
    unsigned computed; /* a bit for each index variable that is used in any other way too */
    bool has_loops;
} fy_index_uses;

/* Its memory is in the builder's arena. */
fy_index_uses fy_find_index_uses(fy_builder *b, const fy_ir *ir);

/* The index variable that the expression is, or is a copy of; else -1. */
int fy_index_variable_of(const fy_index_uses *uses, const fy_expr *expr);

/* Whether an index is a variable that runs over its very axis, and so is never out of range. */
bool fy_runs_over_axis(const fy_index_uses *uses, const fy_access *access, int axis);

/* Whether that holds of every index of the array. */
bool fy_is_aligned(const fy_ir *ir, int array);

#endif
