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

fy_window fy_holding_window(const fy_holding *holding) {
    fy_window window = {holding->cover, holding->placed.start};
    memcpy(window.strides, holding->placed.strides, sizeof window.strides);
    return window;
}

fy_region fy_holding_region(const fy_holding *holding, const fy_view *host, const fy_cover *part,
                            int number) {
    fy_block block = fy_cover_block(part, host->rank, number);
    fy_block position = fy_cover_position(&holding->cover, host->rank, block);
    fy_view home = fy_block_view(host, &block), away = fy_block_view(&holding->placed, &position);
    return fy_region_pair(&home, &away);
}
