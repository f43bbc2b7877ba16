/* Choosing the shape of tiles and the number of groups. Any choice gives the right answer. */
#include "base/math.h"
#include "lang/emit/geometry.h"

#include <math.h>

enum {
    LONGEST_TILE = 1 << 30,
    CPU_GROUPS_PER_THREAD = 8,
    CPU_LEAST_WORK = 1 << 16, /* in a group, as weight times invocations */
    CPU_BLOCK_ROW = 32,       /* where arrays disagree about the fast axis */
    CPU_BLOCK_COLUMN = 1024,
    CPU_BLOCK = 4096,
    GPU_RESIDENT_GROUPS = 8, /* on a multiprocessor */
    GPU_WAVES = 3,
    GPU_TILES_PER_FLUSH = 4,
    GPU_MOST_RUNS = 4,        /* of a thread in a tile, unless that saves atomics */
    GPU_MOST_TILES = 1 << 22, /* roughly; their numbers must fit in 31 bits */
    CUT_LOOPS_WORK = 512,     /* of a thread whose loops may be cut, as weight times invocations */
};

typedef struct tiler {
    const fy_plan *plan;
    fy_geometry *geometry;
    int64_t extents[FERRY_MAX_RANK];
    double invocations;
    int by_speed[FERRY_MAX_RANK]; /* variables, from the least stride in any array to the most */
    int partner; /* the fast variable of an array that is slow along `inner`, else -1 */
} tiler;

/* The least step in bytes that each variable makes through an array; INT64_MAX for none. */
static void find_steps(const tiler *tiles, int array, int64_t *steps) {
    const fy_ir *ir = tiles->plan->ir;
    const fy_window *window = &tiles->geometry->windows[array];
    for (int variable = 0; variable < FERRY_MAX_RANK; variable++)
        steps[variable] = INT64_MAX;
    for (int axis = 0; axis < ir->arrays[array].rank; axis++) {
        int variable = ir->facts->arrays[array].follows[axis];
        if (variable >= 0 && tiles->extents[variable] > 1 && fy_window_count(window, axis) > 1 &&
            window->strides[axis] != 0)
            steps[variable] = fy_min(steps[variable], fy_abs(window->strides[axis]));
    }
}

static void study_strides(tiler *tiles) {
    const fy_plan *plan = tiles->plan;
    int64_t least[FERRY_MAX_RANK], steps[FERRY_MAX_RANK];
    for (int variable = 0; variable < FERRY_MAX_RANK; variable++)
        least[variable] = INT64_MAX - variable;
    for (int array = 0; array < plan->ir->array_count; array++) {
        find_steps(tiles, array, steps);
        int fastest = plan->inner;
        for (int variable = 0; variable < plan->rank; variable++) {
            least[variable] = fy_min(least[variable], steps[variable]);
            if (steps[variable] < steps[fastest] && variable != plan->folded)
                fastest = variable;
        }
        if (fastest != plan->inner && steps[plan->inner] != INT64_MAX &&
            plan->ir->arrays[array].role != FERRY_REDUCE)
            tiles->partner = fastest;
    }
    for (int variable = 0; variable < plan->rank; variable++) {
        int at = variable;
        for (; at > 0 && least[tiles->by_speed[at - 1]] > least[variable]; at--)
            tiles->by_speed[at] = tiles->by_speed[at - 1];
        tiles->by_speed[at] = variable;
    }
}

static int64_t to_count(double value, int64_t most) {
    return value >= (double)most ? most : value >= 1 ? (int64_t)value : 1;
}

/* Multiplies the tile along a variable until it has about `target` invocations or `longest` on that
 * side. The box is cut evenly. */
static void grow(tiler *tiles, int variable, double target, int64_t longest) {
    int64_t *tile = tiles->geometry->tile;
    double size = 1;
    for (int other = 0; other < tiles->plan->rank; other++)
        size *= (double)fy_min(tile[other], tiles->extents[other]);
    int64_t units = fy_ceil_div(tiles->extents[variable], tile[variable]);
    int64_t factor = to_count(target / size, fy_max(1, longest / tile[variable]));
    tile[variable] *= fy_ceil_div(units, fy_ceil_div(units, factor));
}

/* First along the variables that leave held targets where they are. */
static void grow_others(tiler *tiles, double target) {
    const fy_plan *plan = tiles->plan;
    for (int moves_target = 0; moves_target < 2; moves_target++) {
        for (int i = 0; i < plan->rank; i++) {
            int variable = tiles->by_speed[i];
            if (fy_has_bit(plan->held_variables, variable) == moves_target &&
                (plan->dialect->is_gpu || variable != plan->inner))
                grow(tiles, variable, target, LONGEST_TILE);
        }
    }
}

static void count_tiles(tiler *tiles) {
    int64_t count = 1;
    for (int variable = 0; variable < tiles->plan->rank; variable++) {
        int64_t along = fy_ceil_div(tiles->extents[variable], tiles->geometry->tile[variable]);
        if (!fy_multiply(count, along, &count))
            count = INT64_MAX; /* no machine would get that far */
    }
    tiles->geometry->tile_count = count;
}

static void tile_for_cpu(tiler *tiles, int64_t most_groups, int processors) {
    const fy_plan *plan = tiles->plan;
    fy_geometry *geometry = tiles->geometry;
    int64_t groups = processors > 1 ? (int64_t)processors * CPU_GROUPS_PER_THREAD : 1;
    groups = to_count(tiles->invocations * (double)plan->weight / CPU_LEAST_WORK,
                      fy_min(groups, most_groups));
    double target = tiles->invocations / (double)groups;
    int64_t row = fy_has_bit(plan->held_variables, plan->inner) ? FY_HELD_ROW : LONGEST_TILE;
    if (plan->folded >= 0)
        geometry->tile[plan->folded] = tiles->extents[plan->folded];
    if (tiles->partner >= 0)
        row = fy_min(row, fy_max(CPU_BLOCK_ROW, CPU_BLOCK / tiles->extents[tiles->partner]));
    grow(tiles, plan->inner, target, row);
    if (tiles->partner >= 0) {
        grow(tiles, tiles->partner, target, CPU_BLOCK_COLUMN);
        target = target < CPU_BLOCK ? target : CPU_BLOCK;
    }
    grow_others(tiles, target);
    count_tiles(tiles);
    geometry->pace =
        fy_max(fy_ceil_div(geometry->tile_count, most_groups), geometry->tile_count / groups);
    geometry->groups = fy_ceil_div(geometry->tile_count, geometry->pace);
}

/* Gives a variable threads, up to `most`, while it has work for them and the group has any left. */
static void deal_threads(tiler *tiles, int variable, int most, int *left) {
    const fy_plan *plan = tiles->plan;
    int *threads = &tiles->geometry->threads[variable];
    for (; *left > 1 && *threads < most; *threads *= 2, *left /= 2) {
        bool has_runs =
            variable == fy_innermost_loop(plan) && (variable != plan->inner || *threads >= FY_WARP);
        if ((int64_t)*threads * (has_runs ? plan->items : 1) >= tiles->extents[variable])
            break;
    }
}

static void arrange_threads(tiler *tiles) {
    const fy_plan *plan = tiles->plan;
    fy_geometry *geometry = tiles->geometry;
    int left = FY_GROUP_SIZE;
    deal_threads(tiles, plan->inner, FY_WARP, &left);
    if (tiles->partner >= 0)
        deal_threads(tiles, tiles->partner, FY_GROUP_SIZE, &left);
    /* Threads with targets of their own need not combine their partial results. */
    for (int i = 0; i < plan->rank && geometry->threads[plan->inner] == FY_WARP; i++)
        if (fy_has_bit(plan->held_variables, tiles->by_speed[i]))
            deal_threads(tiles, tiles->by_speed[i], FY_GROUP_SIZE, &left);
    deal_threads(tiles, plan->inner, 2 * FY_WARP, &left);
    deal_threads(tiles, fy_innermost_loop(plan), FY_GROUP_SIZE, &left);
    for (int i = 0; i < plan->rank; i++)
        deal_threads(tiles, tiles->by_speed[i], FY_GROUP_SIZE, &left);
    geometry->threads[plan->inner] *= left;

    int shift = __builtin_ctz(geometry->threads[plan->inner]);
    for (int i = 0; i < plan->rank; i++) {
        int variable = tiles->by_speed[i];
        geometry->tile[variable] = geometry->threads[variable];
        if (variable == plan->inner)
            continue;
        geometry->shift[variable] = shift;
        shift += __builtin_ctz(geometry->threads[variable]);
    }
    int last = fy_innermost_loop(plan);
    geometry->item_step = (int)fy_min(fy_dense_item_step(plan), geometry->threads[last]);
    geometry->tile[last] *= plan->items;
}

/* The invocations to aim for in a tile. */
static double gpu_tile_size(const tiler *tiles, int64_t resident) {
    const fy_plan *plan = tiles->plan;
    double size = tiles->invocations / (double)(resident * GPU_WAVES);
    int64_t most = (int64_t)GPU_MOST_RUNS * plan->items; /* for a thread */
    if (plan->target.cuts_loops) {
        int64_t work = plan->weight + plan->local_bytes; /* clearing an array is a loop */
        most = work >= FY_GUESSED_ROUNDS ? 1 : CUT_LOOPS_WORK / work;
    }
    if (plan->held_variables == 0 || plan->target.cuts_loops)
        size = fmin(size, (double)(most * FY_GROUP_SIZE));
    return fmax(size, tiles->invocations / GPU_MOST_TILES);
}

static void tile_for_gpu(tiler *tiles, int64_t most_groups, int processors) {
    const fy_plan *plan = tiles->plan;
    fy_geometry *geometry = tiles->geometry;
    int64_t resident = (int64_t)processors * GPU_RESIDENT_GROUPS;
    bool ends_in_flush = plan->has_stage;
    for (int i = 0; i < plan->held_count; i++)
        ends_in_flush |= plan->held[i].depth == 0;
    arrange_threads(tiles);
    grow_others(tiles, gpu_tile_size(tiles, resident));
    count_tiles(tiles);
    geometry->groups = fy_min(geometry->tile_count, most_groups);
    if (ends_in_flush && !plan->target.cuts_loops) {
        int64_t waves =
            fy_clamp(geometry->tile_count / (resident * GPU_TILES_PER_FLUSH), 1, GPU_WAVES);
        geometry->groups = fy_min(geometry->groups, waves * resident);
    }
    geometry->pace = geometry->groups;
}

void fy_choose_tiles(const fy_plan *plan, const fy_call *call, fy_geometry *geometry) {
    tiler tiles = {plan, geometry, .invocations = 1, .partner = -1};
    for (int variable = 0; variable < plan->rank; variable++) {
        tiles.extents[variable] = fy_box_extent(&geometry->box, variable);
        tiles.invocations *= (double)tiles.extents[variable];
        geometry->tile[variable] = geometry->threads[variable] = 1;
        geometry->shift[variable] = 0;
    }
    study_strides(&tiles);
    int64_t most_groups = fy_clamp(call->max_groups, 1, INT32_MAX);
    int processors = (int)fy_max(1, call->processors);
    if (plan->dialect->is_gpu)
        tile_for_gpu(&tiles, most_groups, processors);
    else
        tile_for_cpu(&tiles, most_groups, processors);
}
