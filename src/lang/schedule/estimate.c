#include "lang/schedule/estimate.h"

#include "lang/schedule/schedule.h"

fy_block_estimate fy_estimate_blocks(const fy_ir *ir, const fy_variant *variant, fy_target target) {
    if (variant->long_variables && fy_can_speculate(ir, variant, target)) {
        /* A second attempt has no blocks, and so would share nothing that fusion repeats. */
        if (ir->has_inner_borders)
            return (fy_block_estimate){0};
        target = fy_target_of_attempt(target, FY_FIRST_ATTEMPT);
    }
    const fy_schedule *schedule =
        variant->long_variables ? fy_keep_schedule(ir, variant, target) : NULL;
    if (!schedule || !schedule->blocking.style)
        return (fy_block_estimate){0};
    return (fy_block_estimate){schedule->blocking.cost, schedule->blocking.style != FY_MARCHING,
                               schedule->variant->row_pack};
}
