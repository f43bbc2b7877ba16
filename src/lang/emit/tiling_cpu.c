#include "base/math.h"
#include "lang/emit/tiling.h"

enum {
    CPU_GROUPS_PER_THREAD = 8,
    CPU_LEAST_WORK = 1 << 16, /* in a group, as weight times invocations */
    CPU_BLOCK_ROW = 32,       /* where arrays disagree about the fast axis */
    CPU_BLOCK_COLUMN = 1024,
    CPU_BLOCK = 4096,
};

void fy_tile_for_cpu(fy_tiler *tiles, int64_t most_groups, int processors) {
    const fy_plan *plan = tiles->plan;
    fy_geometry *geometry = tiles->geometry;
    int64_t groups = processors > 1 ? (int64_t)processors * CPU_GROUPS_PER_THREAD : 1;
    groups = fy_to_count(tiles->invocations * (double)plan->weight / CPU_LEAST_WORK,
                         fy_min(groups, most_groups));
    double target = tiles->invocations / (double)groups;
    int64_t row = fy_has_bit(plan->held_variables, plan->inner) ? FY_HELD_ROW : FY_LONGEST_TILE;
    if (plan->folded >= 0)
        geometry->tile[plan->folded] = tiles->extents[plan->folded];
    if (tiles->partner >= 0)
        row = fy_min(row, fy_max(CPU_BLOCK_ROW, CPU_BLOCK / tiles->extents[tiles->partner]));
    fy_grow_tile(tiles, plan->inner, target, row);
    if (tiles->partner >= 0) {
        fy_grow_tile(tiles, tiles->partner, target, CPU_BLOCK_COLUMN);
        target = target < CPU_BLOCK ? target : CPU_BLOCK;
    }
    fy_grow_others(tiles, target);
    fy_count_tiles(tiles);
    geometry->pace =
        fy_max(fy_ceil_div(geometry->tile_count, most_groups), geometry->tile_count / groups);
    geometry->groups = fy_ceil_div(geometry->tile_count, geometry->pace);
}
