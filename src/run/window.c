/* Where a batch finds its arrays. */
#include "run/pass.h"

#include <string.h>

fy_holding fy_holding_for(const fy_schedule *schedule, int array, const fy_cover *touched) {
    const fy_placement *placement = &schedule->placements[array];
    const fy_view *view = &schedule->pass->operands[array].view;
    if (!touched->any)
        return (fy_holding){.cover.any = false};
    if (placement->residence == FY_STREAMED) {
        fy_view closed = fy_cover_closed(touched, view);
        int64_t size = 0;
        return (fy_holding){*touched, fy_view_dense_like(&closed, &size)};
    }
    fy_block hull = fy_cover_hull(touched, view->rank), within = hull;
    for (int axis = 0; axis < view->rank; axis++)
        within.begin[axis] -= placement->block.begin[axis];
    return (fy_holding){fy_cover_of_block(&hull, view->rank),
                        fy_block_view(&placement->placed, &within)};
}

static fy_detour describe_window(const fy_schedule *schedule, int array, const fy_holding *holding,
                                 bool overwrites) {
    const fy_foreign *foreign = schedule->pass->program->foreign;
    return (fy_detour){.is_empty = !holding->cover.any,
                       .view = holding->placed,
                       .home = schedule->placements[array].owner,
                       .needs_contents = !overwrites,
                       .is_written = fy_is_written(schedule, array),
                       .takes_offset = foreign && foreign->arrays[array].takes_offset,
                       .takes_strides = foreign ? foreign->arrays[array].takes_strides : 0,
                       .moved = holding->placed};
}

static bool is_one_block(const fy_schedule *schedule, int array, const fy_footprint *footprint) {
    int rank = schedule->ir->arrays[array].rank;
    return fy_cover_blocks(&footprint->written, rank) == 1 &&
           fy_covers_equal(&footprint->written, &footprint->touched, rank);
}

void fy_plan_delivery(const fy_schedule *schedule, const fy_footprint *footprints,
                      fy_delivery *delivery) {
    const fy_foreign *foreign = schedule->pass->program->foreign;
    int count = schedule->ir->array_count;
    for (int i = 0; i < count; i++) {
        fy_holding holding = fy_holding_for(schedule, i, &footprints[i].touched);
        bool overwrites = footprints[i].overwrites && is_one_block(schedule, i, &footprints[i]);
        delivery->detours[i] = describe_window(schedule, i, &holding, overwrites);
        delivery->scratch_sizes[i] = 0;
        delivery->windows[i].cover = holding.cover;
    }
    if (foreign)
        fy_plan_foreign_detours(delivery->detours, count, foreign->alignment,
                                schedule->device->traits.binds_exclusively,
                                delivery->scratch_sizes);
    else if (schedule->packed)
        fy_plan_packed_detours(delivery->detours, count, schedule->packed, delivery->scratch_sizes);
    for (int i = 0; i < count; i++) {
        const fy_view *moved = &delivery->detours[i].moved;
        delivery->windows[i].offset = moved->start;
        memcpy(delivery->windows[i].strides, moved->strides, sizeof moved->strides);
    }
}

fy_region fy_holding_region(const fy_holding *holding, const fy_view *host, const fy_cover *part,
                            int number) {
    fy_block block = fy_cover_block(part, host->rank, number);
    fy_block position = fy_cover_position(&holding->cover, host->rank, block);
    fy_view home = fy_block_view(host, &block), away = fy_block_view(&holding->placed, &position);
    return fy_region_pair(&home, &away);
}
