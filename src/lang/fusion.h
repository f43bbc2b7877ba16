/* Two kernels as one, without the temporaries that the first writes and the second reads.
 *
 * The fused kernel has the index space and the body of one of them, the host. The other, the guest,
 * is copied in wherever the host accesses such a temporary, and runs at the element's indices. */
#ifndef FY_LANG_FUSION_H
#define FY_LANG_FUSION_H

#include "base/status.h"
#include "lang/ir/ir.h"

typedef enum fy_party { FY_HOST, FY_GUEST, FY_PARTIES } fy_party;

/* How the arrays of the two are related. It has no padding, so it can be a key. */
typedef struct fy_link {
    /* For each of the host's arrays, 1 more than the number of the guest's that is the same, or 0.
     * The pair is a temporary that goes, unless both are `in` arrays. */
    uint8_t twins[FY_MAX_ARRAYS];
    uint8_t host_produces; /* else the guest does */
} fy_link;

/* Where an array or a scalar of a fused kernel comes from. */
typedef struct fy_origin {
    fy_party party;
    int id;
    int axis; /* a scalar is the extent of array `id` along this, unless it is -1 */
} fy_origin;

typedef struct fy_recipe {
    fy_origin arrays[FY_MAX_ARRAYS], scalars[FY_MAX_SCALARS];
    bool trusts_host; /* it is right only if the host's indices are proved to be in range */
    /* At a border the guest runs just outside its index space, and that result is dropped. So the
     * points there share as much as in the interior. */
    bool overshoots;
} fy_recipe;

/* Whether each invocation accesses the array at its own point alone, and so can be a guest. */
bool fy_is_own_element(const fy_ir *ir, int array);

/* Gives an IR that refers to neither kernel and has yet to pass through fy_analyse(), or NULL if it
 * would be too large or a border cannot be kept. The caller sees to these:
 * - fy_is_own_element() holds of the guest's temporaries, and its index space has their shape.
 * - The guest's indices are all in range, and so it never reports a fault.
 * - The producer writes nothing else, and neither kernel has guards.
 * - A guest that consumes only overwrites its own elements, and its host all of the temporary. */
ferry_status fy_fuse(const fy_ir *host, const fy_ir *guest, const fy_link *link, fy_ir **fused,
                     fy_recipe *recipe);

/* What one invocation does, leaving out what all do alike and the arithmetic of indices. */
typedef struct fy_census {
    float operations, accesses[FY_MAX_ARRAYS];
    bool has_loops;
    bool is_partial; /* the rounds of some loop are not constant, and were taken to be one */
} fy_census;

ferry_status fy_take_census(const fy_ir *ir, fy_census *census);

#endif
