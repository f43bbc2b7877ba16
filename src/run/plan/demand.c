#include "run/plan/demand.h"
#include "run/graph/variant.h"
#include "run/plan/foreign.h"
#include "run/plan/routines.h"
#include "run/plan/windows.h"

#include "array/store.h"
#include "base/math.h"
#include "device/pool.h"

#include <inttypes.h>
#include <math.h>

/* Starting a run costs the host about as much as copying this many bytes of it. */
enum { RUN_COST = 128 };

/* Linux maps this much of a file around each page that is touched. */
enum { FAULT_AROUND = 64 << 10 };

static int64_t mapped_bytes(const fy_view *view, const fy_cover *cover) {
    int order[FERRY_MAX_RANK];
    fy_view_order(view, order);
    fy_view closed = fy_cover_closed(cover, view);
    int64_t bytes = view->element_size;
    for (int i = 0; i < view->rank; i++)
        bytes += (closed.shape[order[i]] - 1) *
                 fy_min(fy_abs(view->strides[order[i]]), fy_max(bytes, FAULT_AROUND));
    return bytes;
}

static int64_t run_bytes(const fy_view *view, const fy_cover *cover) {
    int order[FERRY_MAX_RANK];
    fy_view_order(view, order);
    fy_view closed = fy_cover_closed(cover, view);
    int64_t run = view->element_size;
    for (int i = 0; i < view->rank; i++) {
        if (view->strides[order[i]] == 0)
            continue;
        run *= closed.shape[order[i]];
        if (closed.shape[order[i]] < view->shape[order[i]])
            break;
    }
    return run;
}

static double halvings(double amount, int64_t limit) {
    return amount > (double)limit ? log2((amount + 1) / ((double)limit + 1)) : 0;
}

static void add_overflow(fy_demand *demand, struct fy_grid_overflow own) {
    if (halvings((double)own.points, own.limit) >
        halvings((double)demand->overflow.points, demand->overflow.limit))
        demand->overflow = own;
    demand->grid_excess += halvings((double)own.points, own.limit);
}

static void add_part(const fy_batch_plan *plan, const fy_batch *batch, const fy_part *part,
                     fy_demand *demand) {
    const fy_program *program = plan->phase->stages[part->stage].node->program;
    if (!program->foreign && !plan->stages[part->stage].packed)
        return;
    fy_argument_plan arguments;
    fy_plan_arguments(plan, batch, part, &arguments);
    for (int i = 0; i < program->ir->array_count; i++)
        demand->scratch[i] = fy_max(demand->scratch[i], arguments.scratch_sizes[i]);
    for (int i = 0; program->routine && i < program->ir->array_count; i++)
        add_overflow(demand,
                     (struct fy_grid_overflow){
                         fy_block_bytes(&program->ir->arrays[i], &batch->layouts[part->first + i]),
                         program->routine->max_block_bytes, program->ir->arrays[i].name, true});
    for (int v = 0; program->foreign && !program->routine && v < program->ir->rank; v++)
        add_overflow(demand, (struct fy_grid_overflow){part->box.end[v] - part->box.begin[v],
                                                       program->foreign->max_extents[v],
                                                       program->ir->indices[v].name});
}

static void add_host_memory(const fy_operand *operand, const fy_cover *touched, int i,
                            fy_demand *demand) {
    const fy_view *view = &operand->view;
    if (!fy_is_stored(operand)) {
        demand->mapped[i] = fy_max(demand->mapped[i], mapped_bytes(view, touched));
        return;
    }
    double share = fy_store_surplus(operand->storage->store, operand->role != FERRY_IN, view,
                                    fy_cover_closed(touched, view).shape);
    demand->surplus[i] = fmax(demand->surplus[i], share - 1);
    demand->mapped[i] =
        fy_max(demand->mapped[i], (int64_t)(share * (double)fy_cover_bytes(touched, view)));
}

/* Index data may spare some batches most of their sections, but the next may need them all. */
static void add_sections(const fy_batch_plan *plan, const fy_box *box, fy_demand *demand) {
    struct fy_sectioned own = plan->phase->stages[0].node->sectioned;
    if (own.variables == 0 || plan->placements[own.array].residence != FY_STREAMED)
        return;
    int64_t bytes = own.bytes;
    for (int v = 0; v < own.variables; v++)
        bytes *= box->end[v] - box->begin[v];
    demand->bytes[own.array] = fy_max(demand->bytes[own.array], bytes);
    demand->reach[own.array] = fy_max(demand->reach[own.array], bytes);
    demand->run[own.array] = fy_max(demand->run[own.array], own.bytes);
}

void fy_demand_add(const fy_batch_plan *plan, const fy_batch *batch, fy_demand *demand) {
    const fy_footprint *footprints = batch->footprints;
    for (int i = 0; i < batch->part_count; i++)
        add_part(plan, batch, &batch->parts[i], demand);
    add_sections(plan, &batch->box, demand);
    demand->working = fy_max(demand->working, fy_working_bytes(plan, batch));
    fy_span spans[FY_MAX_ARRAYS];
    for (int i = 0; i < plan->phase->operand_count; i++)
        spans[i] = (fy_span){INT64_MAX, 0};
    for (int i = 0; i < plan->phase->operand_count; i++) {
        const fy_cover *touched = &footprints[i].touched;
        const fy_view *view = &plan->phase->operands[i].view;
        if (!touched->any)
            continue;
        demand->bytes[i] = fy_max(demand->bytes[i], fy_cover_bytes(touched, view));
        demand->run[i] = fy_max(demand->run[i], run_bytes(view, touched));
        add_host_memory(&plan->phase->operands[i], touched, i, demand);
        fy_placed_cover held = fy_place_cover(plan, i, touched);
        demand->row_bits[i] |= fy_row_bits(&held.placed);
        for (int axis = 0; axis < view->rank; axis++) {
            demand->gaps[i][axis] =
                (uint8_t)fy_max(demand->gaps[i][axis], held.cover.axes[axis].count - 1);
            if (held.placed.strides[axis] == view->element_size)
                demand->row_bits[i] |= held.cover.axes[axis].begin[0] * view->element_size;
        }
        int owner = plan->placements[i].owner;
        fy_span span = fy_view_span(&held.placed);
        spans[owner] =
            (fy_span){fy_min(spans[owner].begin, span.begin), fy_max(spans[owner].end, span.end)};
        demand->reach[owner] = fy_max(demand->reach[owner], spans[owner].end - spans[owner].begin);
    }
}

static bool is_split(const fy_batch_plan *plan, const int64_t *extents, int variable) {
    return extents[variable] < plan->phase->box.end[variable];
}

/* How many times an array's window changes: at each step of the innermost loop that moves it. */
static double count_windows(const fy_splitter *splitter, const int64_t *extents, int array) {
    const fy_batch_plan *plan = splitter->plan;
    double steps = 1, windows = 1;
    for (int i = 0; i < plan->phase->rank; i++) {
        int v = plan->order[i];
        steps *= (double)plan->phase->box.end[v] / (double)extents[v];
        if (is_split(plan, extents, v) && (splitter->follows[array] >> v & 1))
            windows = steps;
    }
    return windows;
}

/* One buffer for the kernel, and one for each direction in which the array moves. */
int fy_stream_buffers(const fy_splitter *splitter, const int64_t *extents, int array) {
    const fy_batch_plan *plan = splitter->plan;
    if (plan->placements[array].residence != FY_STREAMED)
        return plan->placements[array].residence == FY_BATCH_LOCAL &&
               plan->placements[array].slot == array;
    if (!splitter->overlaps || count_windows(splitter, extents, array) == 1)
        return 1;
    return fy_is_written(plan, array) && !fy_whole_footprint(plan, array)->overwrites ? 3 : 2;
}

int64_t fy_buffer_size(const fy_batch_plan *plan, const fy_demand *demand, int array) {
    int64_t size = 0;
    for (int i = array; i < plan->phase->operand_count; i++)
        if (plan->placements[i].slot == array)
            size = fy_max(size, demand->bytes[i]);
    return size;
}

static double streamed_bytes(const fy_splitter *splitter, const int64_t *extents,
                             const fy_demand *demand) {
    double bytes = (double)demand->working;
    for (int i = 0; i < splitter->plan->phase->operand_count; i++)
        bytes += (double)fy_buffer_capacity(splitter->device,
                                            fy_buffer_size(splitter->plan, demand, i)) *
                 fy_stream_buffers(splitter, extents, i);
    for (int i = 0; i < FY_MAX_ARRAYS; i++)
        bytes += demand->scratch[i]
                     ? (double)fy_buffer_capacity(splitter->device, demand->scratch[i])
                     : 0;
    return bytes;
}

static int64_t buffer_limit(const fy_device *device) {
    return fy_round_down(device->traits.max_binding, fy_buffer_capacity(device, 1));
}

static int64_t binding_limit(const fy_splitter *splitter, int array) {
    const fy_placement *placement = &splitter->plan->placements[array];
    const fy_traits *traits = &splitter->device->traits;
    if (placement->residence == FY_IN_PLACE)
        return INT64_MAX;
    if (placement->residence != FY_RESIDENT)
        return buffer_limit(splitter->device);
    int64_t size =
        placement->tile ? placement->tile->buffer->size : fy_region_bytes(&placement->region);
    return size <= traits->max_binding ? size : fy_device_reach(splitter->device);
}

/* Gives an array's bytes as the caller's batch size counts them, which is by results and not by
 * accumulators. An array that every batch needs whole does not count. */
static int64_t capped_bytes(const fy_splitter *splitter, const fy_demand *demand, int array) {
    const fy_batch_plan *plan = splitter->plan;
    if (plan->phase->limits.batch_cap == 0 || splitter->follows[array] == 0 ||
        splitter->uncapped >> array & 1)
        return 0;
    return demand->bytes[array] / plan->phase->operands[array].view.element_size *
           (int64_t)ferry_type_size(plan->phase->operands[array].type);
}

double fy_demand_excess(const fy_splitter *splitter, const int64_t *extents,
                        const fy_demand *demand) {
    const fy_batch_plan *plan = splitter->plan;
    double excess = halvings(streamed_bytes(splitter, extents, demand), splitter->room);
    for (int i = 0; i < plan->phase->operand_count; i++)
        excess +=
            halvings((double)demand->reach[i], binding_limit(splitter, i)) +

            halvings((double)capped_bytes(splitter, demand, i), plan->phase->limits.batch_cap);
    for (int i = 0; i < FY_MAX_ARRAYS; i++)
        excess += halvings((double)demand->scratch[i], buffer_limit(splitter->device));
    return excess + demand->grid_excess;
}

static ferry_status refuse_bytes(const fy_splitter *splitter, const int64_t *extents,
                                 const fy_demand *demand) {
    const fy_phase *phase = splitter->plan->phase;
    int largest = 0;
    for (int i = 0; i < splitter->plan->phase->operand_count; i++) {
        const char *name = phase->operands[i].name;
        if (capped_bytes(splitter, demand, i) > phase->limits.batch_cap)
            return FY_FAIL(FERRY_ERROR_MEMORY,
                           "a batch size of %" PRId64 " bytes is too small: the smallest batch "
                           "needs %" PRId64 " bytes of '%s'",
                           phase->limits.batch_cap, capped_bytes(splitter, demand, i), name);
        bool is_copied = demand->scratch[i] > buffer_limit(splitter->device);
        if (is_copied || demand->reach[i] > binding_limit(splitter, i))
            return FY_FAIL(FERRY_ERROR_MEMORY,
                           "the device binds at most %" PRId64 " bytes, but the smallest batch "
                           "needs %" PRId64 " bytes of '%s'",
                           is_copied ? buffer_limit(splitter->device) : binding_limit(splitter, i),
                           is_copied ? demand->scratch[i] : demand->reach[i], name);
        largest = demand->bytes[i] > demand->bytes[largest] ? i : largest;
    }
    return FY_FAIL(
        FERRY_ERROR_MEMORY,
        "a memory budget of %s is too small: it leaves %" PRId64 " bytes for arrays, but "
        "the smallest batch needs %.0f, with %" PRId64 " bytes of '%s'",
        fy_size_label((double)(phase->limits.memory_cap
                                   ? fy_min(phase->limits.memory_cap, splitter->device->budget)
                                   : splitter->device->budget))
            .text,
        splitter->room, streamed_bytes(splitter, extents, demand), demand->bytes[largest],
        phase->operands[largest].name);
}

ferry_status fy_demand_refuse(const fy_splitter *splitter, const int64_t *extents,
                              const fy_demand *demand) {
    ferry_status status = refuse_bytes(splitter, extents, demand);
    if (demand->overflow.are_bytes)
        fy_set_message("the kernel takes at most %" PRId64
                       " bytes of '%s' at once, but the smallest batch needs %" PRId64,
                       demand->overflow.limit, demand->overflow.variable, demand->overflow.points);
    else if (demand->grid_excess > 0)
        fy_set_message("the device's groups cover at most %" PRId64 " values of '%s', not %" PRId64,
                       demand->overflow.limit, demand->overflow.variable, demand->overflow.points);
    const fy_phase *phase = splitter->plan->phase;
    int largest = 0;
    for (int i = 0; i < phase->operand_count; i++)
        largest = demand->bytes[i] > demand->bytes[largest] ? i : largest;
    if (phase->operand_count > 0 && phase->operands[largest].obstacle)
        fy_set_message("%s. '%s' cannot be taken a section at a time, since %s", ferry_message(),
                       phase->operands[largest].name, phase->operands[largest].obstacle);
    fy_add_why_whole(phase);
    return status;
}

static double moved_bytes(const fy_splitter *splitter, const int64_t *extents,
                          const fy_demand *demand, int array) {
    const fy_batch_plan *plan = splitter->plan;
    const fy_placement *placement = &plan->placements[array];
    const fy_operand *operand = &plan->phase->operands[array];
    if (placement->residence == FY_RESIDENT)
        return (double)placement->missing +
               (operand->fetch ? (double)fy_cover_bytes(&fy_whole_footprint(plan, array)->written,
                                                        &operand->view)
                               : 0);
    if (placement->residence == FY_BATCH_LOCAL)
        return 0;
    int directions =
        fy_is_written(plan, array) && !fy_whole_footprint(plan, array)->overwrites ? 2 : 1;
    return (double)demand->bytes[array] * count_windows(splitter, extents, array) * directions;
}

/* Whether a temporary takes over the buffer of an earlier version of itself. */
static bool replaces_a_version(const fy_batch_plan *plan, int array) {
    const fy_operand *operands = plan->phase->operands;
    int slot = plan->placements[array].slot;
    return slot != array && operands[slot].temporary->family == operands[array].temporary->family;
}

/* Batches that each need all of a large block of a temporary may move no more than one would, but
 * each computes the block again. The little that halos add is not counted. */
static double needless_bytes(const fy_batch_plan *plan, const fy_demand *demand, double batches,
                             int array) {
    const fy_cover *whole = &fy_whole_footprint(plan, array)->touched;
    double once = (double)fy_cover_bytes(whole, &plan->phase->operands[array].view);
    return fmax((double)demand->bytes[array] * batches - 1.5 * once, 0);
}

fy_cost fy_demand_cost(const fy_splitter *splitter, const int64_t *extents,
                       const fy_demand *demand) {
    const fy_batch_plan *plan = splitter->plan;
    fy_cost cost = {.effort = 1, .batches = 1};
    for (int v = 0; v < plan->phase->rank; v++)
        cost.batches *= (double)fy_ceil_div(plan->phase->box.end[v], extents[v]);
    for (int i = 0; i < plan->phase->operand_count; i++) {
        double moved = moved_bytes(splitter, extents, demand, i);
        /* An array that is resident already gets a small weight, to favour long runs. */
        double weight = moved + (double)demand->bytes[i] * count_windows(splitter, extents, i) / 64;
        cost.moved += moved;
        if (plan->placements[i].residence == FY_BATCH_LOCAL && !replaces_a_version(plan, i)) {
            cost.temporary += (double)demand->bytes[i];
            cost.effort += needless_bytes(plan, demand, cost.batches, i) / FY_COMPUTED_PER_MOVED;
        }
        cost.effort +=
            weight * (1 + demand->surplus[i] + RUN_COST / (double)fy_max(demand->run[i], 1));
        if (moved > 0 && splitter->follows[i]) {
            cost.per_batch += (double)demand->bytes[i];
            cost.mapped += (double)demand->mapped[i];
        }
    }
    return cost;
}
