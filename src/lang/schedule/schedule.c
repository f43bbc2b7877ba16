#include "lang/schedule/schedule.h"

#include "base/math.h"
#include "lang/invariants.h"
#include "lang/schedule/cpu/choose.h"
#include "lang/schedule/groups/choose.h"
#include "lang/schedule/stencil/choose.h"
#include "lang/schedule/sums/choose.h"

enum {
    FEW_ACCESSES = 48, /* around a core, whose values then fit in fewer registers */
    LONGEST_FOLD = 4,
    LARGEST_PIXEL = 16, /* elements on the trailing axes that the dense path takes as packed */
    COPY_GROUPS = 6,    /* on a multiprocessor */
    COLUMN_GROUPS = 4,
    COLUMN_ITEMS = 8, /* of a light stencil */
};

/* ---- Loops ---- */

/* Finds a short last axis, like the 3 of [y][x][3], where `inner` is it or the axis before. */
static void choose_fold(fy_schedule *schedule) {
    const fy_ir *ir = schedule->ir;
    for (int array = 0; array < ir->array_count && schedule->folded < 0; array++) {
        int rank = ir->arrays[array].rank;
        if (rank < 2)
            continue;
        int pixel = ir->facts->arrays[array].follows[rank - 2];
        int channel = ir->facts->arrays[array].follows[rank - 1];
        if (pixel < 0 || channel < 0 || pixel == channel ||
            (schedule->inner != pixel && schedule->inner != channel))
            continue;
        int64_t channels = fy_constant_extent(ir->indices[channel].bound);
        if (channels >= 1 && channels <= LONGEST_FOLD) {
            schedule->folded = channel;
            schedule->inner = pixel;
        }
    }
}

/* Whether the arrays' shapes put their index variables in different orders. */
static bool permutes(const fy_schedule *schedule) {
    unsigned before[FERRY_MAX_RANK] = {0}; /* the variables that come before each in some array */
    for (int array = 0; array < schedule->ir->array_count; array++) {
        unsigned seen = 0;
        for (int axis = 0; axis < schedule->ir->arrays[array].rank; axis++) {
            int variable = schedule->ir->facts->arrays[array].follows[axis];
            if (variable < 0)
                continue;
            for (int other = 0; other < schedule->rank; other++)
                if (fy_has_bit(seen, other) && fy_has_bit(before[other], variable))
                    return true;
            before[variable] |= seen;
            seen |= 1U << variable;
        }
    }
    return false;
}

static int count_holders(const fy_schedule *schedule, int variable) {
    int count = 0;
    for (int i = 0; i < schedule->held_count; i++)
        count += fy_has_bit(schedule->held[i].variables, variable);
    return count;
}

/* Loops with a higher score go further in. Those that move a held target go outside. */
static int score_loop(const fy_schedule *schedule, int variable) {
    bool is_inner = variable == schedule->inner;
    if (is_inner && !schedule->machine->is_gpu)
        return INT32_MAX;
    bool is_reversed = schedule->inner == 0; /* the arrays are probably in Fortran order */
    int closeness = is_inner ? FERRY_MAX_RANK : is_reversed ? schedule->rank - variable : variable;
    return closeness - 2 * FERRY_MAX_RANK * count_holders(schedule, variable);
}

static void order_loops(fy_schedule *schedule) {
    for (int variable = 0; variable < schedule->rank; variable++) {
        if (variable == schedule->folded)
            continue;
        int at = schedule->loop_count++;
        for (; at > 0 &&
               score_loop(schedule, schedule->order[at - 1]) > score_loop(schedule, variable);
             at--)
            schedule->order[at] = schedule->order[at - 1];
        schedule->order[at] = variable;
    }
}

/* Whether a kernel that loads and reduces does all its heavy work in branches, which may be rare.
 */
static bool is_mostly_light(const fy_schedule *schedule) {
    int64_t weight = schedule->weight;
    for (const fy_stmt *stmt = schedule->ir->body; stmt; stmt = stmt->next)
        if (stmt->kind == FY_IF)
            weight -= fy_weigh(stmt->body) + fy_weigh(stmt->otherwise);
    return schedule->has_short_runs && schedule->scattered && schedule->has_dense_path &&
           !schedule->target.cuts_loops && weight <= (int64_t)2 * FY_LIGHT_REDUCTION;
}

/* Left with fewer items of a minimum or maximum along a row, NVIDIA's compiler loads them in turn.
 */
static int count_light_items(const fy_schedule *schedule, int64_t widest) {
    for (int id = 0; id < schedule->ir->array_count; id++)
        if (widest > 4 || fy_has_bands(schedule->encodings[id]))
            return 8;
    bool is_along_row = fy_innermost_loop(schedule) == schedule->inner && !schedule->scattered;
    return is_along_row && fy_keeps_extremes(schedule) ? 32 : 16;
}

/* Enough loads must be in flight to cover their latency, but a run that does not fit is slow. */
static int count_items(const fy_schedule *schedule) {
    int64_t widest = 0;
    for (int array = 0; array < schedule->ir->array_count; array++)
        if (schedule->ir->arrays[array].role != FERRY_REDUCE)
            widest = fy_max(widest, (int64_t)ferry_type_size(schedule->ir->arrays[array].type));
    if (schedule->weight > FY_HEAVY_KERNEL && is_mostly_light(schedule))
        return 8;
    if (schedule->weight > FY_HEAVY_KERNEL || !schedule->has_dense_path)
        return 1;
    if (schedule->target.cuts_loops) /* a CPU, which gains little by runs */
        return schedule->weight < FY_GUESSED_ROUNDS ? 2 : 1;
    if (schedule->has_short_runs && schedule->weight <= FY_LIGHT_REDUCTION)
        return count_light_items(schedule, widest);
    if (schedule->weight > FY_LIGHT_KERNEL && schedule->weight <= FY_HEAVY_KERNEL / 2 &&
        widest <= 4 && fy_innermost_loop(schedule) != schedule->inner &&
        !schedule->machine->is_terse)
        return COLUMN_ITEMS;
    if (schedule->weight > FY_LIGHT_KERNEL)
        return widest <= 2 && schedule->weight <= FY_HEAVY_KERNEL / 4 ? 8 : 4;
    return widest <= 2 && schedule->is_elementwise ? 16 : widest <= 4 ? 8 : 4;
}

/* A thread that runs down a column of a stencil loads each row once for all its items. The same
 * goes for planes, in a stencil that reaches across those alone. */
static void choose_runs(fy_schedule *schedule) {
    int last = schedule->loop_count - 1, column = last - 1;
    unsigned candidates = schedule->shifted & ~schedule->held_variables;
    while (column > 0 && !fy_has_bit(schedule->shifted, schedule->inner) &&
           !fy_has_bit(candidates, schedule->order[column]))
        column--;
    if (last > 0 && schedule->order[last] == schedule->inner &&
        fy_has_bit(candidates, schedule->order[column])) {
        int variable = schedule->order[column];
        for (int at = column; at < last; at++)
            schedule->order[at] = schedule->order[at + 1];
        schedule->order[last] = variable;
    }
    schedule->items = count_items(schedule);
}

/* ---- Reductions ---- */

/* A GPU's thread has no room for a target that moves along its innermost loop. */
static void place_held(fy_schedule *schedule) {
    int kept = 0;
    schedule->held_variables = 0;
    for (int i = 0; i < schedule->held_count; i++) {
        fy_held held = schedule->held[i];
        if (schedule->machine->is_gpu && fy_has_bit(held.variables, fy_innermost_loop(schedule))) {
            schedule->scattered |= 1U << held.access->array;
            continue;
        }
        for (int depth = 0; depth + 1 < schedule->loop_count; depth++)
            if (fy_has_bit(held.variables, schedule->order[depth]))
                held.depth = depth + 1;
        schedule->held_variables |= held.variables;
        schedule->held[kept++] = held;
    }
    schedule->held_count = kept;
}

/* The elements on the axes from `first` on if that is constant and within `limit`, else -1. */
static int64_t constant_size(const fy_ir_array *array, int first, int64_t limit) {
    int64_t size = 1;
    for (int axis = first; axis < array->rank; axis++) {
        int64_t extent = fy_constant_extent(array->shape[axis]);
        if (extent < 0 || !fy_multiply(size, extent, &size) || size > limit)
            return -1;
    }
    return size;
}

fy_encoding fy_stage_encoding(const fy_schedule *schedule, int array) {
    return fy_has_bit(schedule->counted, array)
               ? (fy_encoding){FY_REDUCE_SUM, FERRY_U32, .unit = FERRY_U32}
               : schedule->encodings[array];
}

static void size_stages(fy_schedule *schedule) {
    int left = schedule->machine->group_bytes;
    if (schedule->machine->is_gpu)
        left = (int)fy_clamp(schedule->machine->max_group_bytes - fy_count_offer_bytes(schedule) -
                                 schedule->shared_bytes,
                             0, left);
    for (int id = 0; id < schedule->ir->array_count; id++) {
        if (!fy_has_bit(schedule->scattered, id))
            continue;
        const fy_ir_array *array = &schedule->ir->arrays[id];
        fy_encoding encoding = fy_stage_encoding(schedule, id);
        int bytes = fy_count_units(encoding) * (int)ferry_type_size(encoding.unit);
        /* Each array may be padded to 16 bytes. */
        int room = (int)fy_round_down(left / __builtin_popcount(schedule->scattered), 16) / bytes;
        int64_t size = constant_size(array, 0, room);
        schedule->stage_capacity[id] = size > 0 ? (int)size : room;
        schedule->has_stage = true;
    }
}

static bool can_finish(const fy_schedule *schedule) {
    const fy_ir *ir = schedule->ir;
    if (!schedule->has_short_runs || schedule->held_count != 1 || schedule->scattered)
        return false;
    const fy_access *target = schedule->held->access;
    const fy_ir_array *array = &ir->arrays[target->array];
    bool can = array->rank > 0 && array->rank == __builtin_popcount(schedule->held_variables) &&
               array->rank == schedule->held->depth && array->type != FERRY_BOOL &&
               !fy_has_bands(schedule->encodings[target->array]);
    for (int axis = 0; axis < array->rank; axis++)
        can &= target->indices[axis]->op == FY_INDEX;
    for (int id = 0; id < ir->array_count; id++)
        can &= id == target->array || ir->arrays[id].role == FERRY_IN;
    return can;
}

/* ---- Strides ---- */

/* Whether the axes after `axis` are a small pixel, which one round of the inner loop covers. */
static bool ends_in_pixel(const fy_schedule *schedule, int array, int axis) {
    for (int later = axis + 1; later < schedule->ir->arrays[array].rank; later++) {
        int follows = schedule->ir->facts->arrays[array].follows[later];
        if (follows >= 0 && follows != schedule->folded)
            return false;
    }
    return constant_size(&schedule->ir->arrays[array], axis + 1, LARGEST_PIXEL) > 0;
}

static void choose_dense_strides(fy_schedule *schedule, int id) {
    const fy_ir_array *array = &schedule->ir->arrays[id];
    int axis = array->rank - 1, size = (int)ferry_type_size(array->type);
    while (axis >= 0 && schedule->ir->facts->arrays[id].follows[axis] != schedule->inner)
        axis--;
    if (axis < 0 || array->role == FERRY_REDUCE)
        return;
    schedule->dense_strides[id][axis] = size;
    if (!ends_in_pixel(schedule, id, axis))
        return;
    for (; axis < array->rank; axis++)
        schedule->dense_strides[id][axis] =
            size * (int)constant_size(array, axis + 1, LARGEST_PIXEL);
}

/* ---- The whole schedule ---- */

static fy_machine machine_for(fy_target target, bool is_shader) {
    enum { LEAST_GROUP_BYTES = 16 << 10, CUDA_GROUP_BYTES = 48 << 10, WARP = 32 };
    if (target.dialect == FY_DIALECT_C)
        return (fy_machine){.has_small_stores = true, .group_bytes = 512 << 10};
    bool is_cuda = target.dialect == FY_DIALECT_CUDA;
    return (fy_machine){
        .is_gpu = true,
        .is_terse = !is_cuda && !target.takes_large_code,
        .is_shader = is_shader,
        .has_small_stores = !is_shader || target.has_small_storage,
        .widest_access = is_shader && target.dialect != FY_DIALECT_GLSL ? 4 : 16,
        .max_group_bytes =
            is_cuda ? CUDA_GROUP_BYTES
                    : (int)fy_clamp(target.max_group_bytes, LEAST_GROUP_BYTES, CUDA_GROUP_BYTES),
        .group_bytes = LEAST_GROUP_BYTES,
        .shuffle_width = is_cuda                                            ? WARP
                         : is_shader && target.dialect == FY_DIALECT_OPENCL ? 0
                                                                            : target.shuffle_width};
}

/* Whether a kernel that has been surveyed needs what OpenCL's own C lacks on its target. */
static bool needs_shader_c(const fy_schedule *schedule) {
    fy_target target = schedule->target;
    bool has_singles = fy_has_bit(schedule->used_types, FERRY_F32) ||
                       fy_has_bit(schedule->used_types, FERRY_F16) ||
                       fy_has_bit(schedule->used_types, FERRY_BF16);
    return target.lacks_i64 || target.cuts_loops ||
           (target.lacks_f64 && fy_has_bit(schedule->used_types, FERRY_F64)) ||
           ((target.flushes_f32 || target.misrounds_division) && has_singles);
}

static void start_schedule(const fy_ir *ir, const fy_variant *variant, fy_target target,
                           bool is_shader, fy_schedule *schedule) {
    const fy_invariants *invariants = fy_allows(target, FY_HOISTING) ? ir->facts->invariants : NULL;
    ir = invariants ? &invariants->ir : ir;
    *schedule = (fy_schedule){
        .ir = ir,
        .invariants = invariants,
        .variant = variant,
        .target = target,
        .machine = &schedule->own_machine,
        .own_machine = machine_for(target, is_shader),
        .index_type = variant->narrow ? FERRY_I32 : FERRY_I64,
        .offset_type = is_shader ? FERRY_I32 : FERRY_I64,
        .written_bindings = 1,
        .binding_count = 1,
        .rank = ir->rank > 0 ? ir->rank : 1,
        .inner = variant->inner < ir->rank ? variant->inner : 0,
        .folded = -1,
        .padded = -1,
        .lanes = FY_LANES,
        .items = 1,
        .weight = fy_max(1, fy_weigh(ir->body)),
    };
    fy_survey_kernel(schedule);
}

/* Whether a long core already serves several results. */
static bool makes_own_blocks(const fy_schedule *schedule) {
    const fy_ir *ir = schedule->ir;
    bool has_runs = false;
    for (int id = 0; id < ir->array_count; id++)
        for (int axis = 0; axis < ir->arrays[id].rank && ir->arrays[id].role == FERRY_OUT; axis++)
            has_runs |= ir->facts->arrays[id].runs[axis] > 1;
    return schedule->has_pairs || (schedule->has_core && has_runs);
}

bool fy_choose_schedule(const fy_ir *ir, const fy_variant *variant, fy_target target,
                        fy_schedule *schedule) {
    start_schedule(ir, variant, target,
                   target.dialect == FY_DIALECT_GLSL || target.dialect == FY_DIALECT_WGSL,
                   schedule);
    if (target.dialect == FY_DIALECT_OPENCL && needs_shader_c(schedule))
        start_schedule(ir, variant, target, true, schedule);
    if (ir->lane_rank > 0) {
        fy_choose_for_groups(schedule);
        order_loops(schedule);
        size_stages(schedule);
        return true;
    }
    if (!schedule->machine->is_gpu && (!schedule->is_elementwise || permutes(schedule)) &&
        schedule->held_count == 0 && !schedule->has_core)
        choose_fold(schedule);
    order_loops(schedule);
    for (int array = 0; array < ir->array_count; array++)
        choose_dense_strides(schedule, array);
    /* That schedule is made for whole groups. */
    bool is_plain = fy_has_long_elements(schedule),
         is_tuned_gpu = schedule->machine->is_gpu && !is_plain;
    schedule->is_copy = is_tuned_gpu && fy_group_size(target) == FY_GROUP_SIZE &&
                        fy_is_copy(ir, variant, &schedule->copy_from, &schedule->copy_to);
    if (is_tuned_gpu && !schedule->is_copy && !makes_own_blocks(schedule) &&
        !fy_choose_blocking(schedule))
        return false;
    schedule->has_core &= !schedule->blocking.style;
    if (schedule->machine->is_gpu && !schedule->blocking.style)
        choose_runs(schedule);
    if (schedule->items > 1)
        fy_choose_early_loads(schedule);
    place_held(schedule);
    size_stages(schedule);
    schedule->can_finish = can_finish(schedule);
    if (is_tuned_gpu)
        fy_choose_packs(schedule);
    else if (!schedule->machine->is_gpu && !schedule->has_core)
        fy_choose_lockstep(schedule);
    if (is_tuned_gpu && !schedule->blocking.style)
        fy_choose_sweeps(schedule);
    return true;
}

/* Left alone, a compiler saves registers by making a thread's loads one after another. */
int fy_count_resident_groups(const fy_schedule *schedule) {
    if (schedule->ir->lane_rank > 0)
        return 0;
    if (schedule->is_copy)
        return COPY_GROUPS;
    if (schedule->sweeps.kind != FY_NO_SWEEP)
        return schedule->sweeps.resident_groups;
    if (schedule->has_short_runs && schedule->items > 4 && schedule->local_bytes == 0 &&
        !schedule->uses_math)
        return COLUMN_GROUPS;
    if (schedule->blocking.style)
        return schedule->blocking.resident_groups;
    if (schedule->has_core && schedule->machine->is_gpu)
        return schedule->has_pairs || schedule->ir->access_count <= FEW_ACCESSES ? 3 : 2;
    bool is_lean = schedule->items > 1 && schedule->local_bytes == 0 && !schedule->uses_math;
    return is_lean && fy_innermost_loop(schedule) != schedule->inner ? COLUMN_GROUPS : 0;
}

bool fy_keeps_extremes(const fy_schedule *schedule) {
    for (int id = 0; id < schedule->ir->array_count; id++)
        if (schedule->ir->arrays[id].role == FERRY_REDUCE && !fy_is_keyed(schedule->encodings[id]))
            return false;
    return true;
}

const fy_held *fy_find_held(const fy_schedule *schedule, const fy_access *access) {
    for (int i = 0; i < schedule->held_count; i++)
        if (schedule->held[i].access->id == access->id)
            return &schedule->held[i];
    return NULL;
}
