#include "pack/tiles.h"

#include "base/math.h"

static uint64_t source_key(const fy_axis *axis) {
    return (uint64_t)fy_abs(axis->step[FY_FROM]) - 1;
}

void fy_source_order(const fy_region *region, int *order) {
    for (int i = 0; i < region->rank; i++) {
        int at = i;
        for (; at > 0 && source_key(&region->axes[order[at - 1]]) > source_key(&region->axes[i]);
             at--)
            order[at] = order[at - 1];
        order[at] = i;
    }
}

/* The first axis in `order` that a tile does not span, and the bytes that it has up to there. */
static int first_cut(const fy_copy_tiles *tiles, const int *order, int64_t *size) {
    *size = 1;
    for (int i = 0; i < tiles->region->rank; i++) {
        *size *= tiles->extents[order[i]];
        if (tiles->extents[order[i]] < tiles->region->axes[order[i]].count)
            return order[i];
    }
    return -1;
}

/* Doubles the tile on whichever side it is shorter. */
fy_copy_tiles fy_cut_copy(const fy_region *region, int64_t size) {
    fy_copy_tiles tiles = {region, .count = 1};
    int orders[2][FY_MAX_AXES];
    fy_source_order(region, orders[FY_FROM]);
    for (int i = 0; i < region->rank; i++) {
        orders[FY_TO][i] = i;
        tiles.extents[i] = 1;
    }
    for (int64_t bytes = 1;;) {
        int64_t lengths[2];
        int cuts[2] = {first_cut(&tiles, orders[0], &lengths[0]),
                       first_cut(&tiles, orders[1], &lengths[1])};
        int axis = cuts[lengths[FY_FROM] < lengths[FY_TO] ? FY_FROM : FY_TO];
        if (axis < 0)
            break;
        int64_t *extent = &tiles.extents[axis], others = bytes / *extent;
        int64_t grown = fy_min(2 * *extent, region->axes[axis].count);
        if (grown * others > size)
            break;
        *extent = grown;
        bytes = grown * others;
    }
    for (int i = 0; i < region->rank; i++)
        tiles.count *= fy_ceil_div(region->axes[i].count, tiles.extents[i]);
    return tiles;
}

fy_region fy_copy_tile(const fy_copy_tiles *tiles, int64_t number) {
    fy_region tile = *tiles->region;
    for (int i = 0; i < tile.rank; i++) {
        fy_axis *axis = &tile.axes[i];
        int64_t along = fy_ceil_div(axis->count, tiles->extents[i]);
        int64_t first = number % along * tiles->extents[i];
        number /= along;
        axis->count = fy_min(tiles->extents[i], axis->count - first);
        for (int side = 0; side < 2; side++)
            tile.start[side] += first * axis->step[side];
    }
    fy_region_simplify(&tile);
    return tile;
}
