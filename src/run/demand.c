#include "run/demand.h"

#include "base/math.h"

#include <inttypes.h>
#include <math.h>

/* Starting a run costs the host about as much as copying this many bytes of it. */
enum { RUN_COST = 1024 };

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

static void add_detours(const fy_schedule *schedule, const fy_footprint *footprints,
                        fy_demand *demand) {
    fy_delivery delivery;
    fy_plan_delivery(schedule, footprints, &delivery);
    for (int i = 0; i < schedule->ir->array_count; i++)
        demand->scratch[i] = fy_max(demand->scratch[i], delivery.scratch_sizes[i]);
}

void fy_demand_add(const fy_schedule *schedule, const fy_footprint *footprints, fy_demand *demand) {
    if (fy_may_detour(schedule))
        add_detours(schedule, footprints, demand);
    fy_span spans[FY_MAX_ARRAYS];
    for (int i = 0; i < schedule->ir->array_count; i++)
        spans[i] = (fy_span){INT64_MAX, 0};
    for (int i = 0; i < schedule->ir->array_count; i++) {
        const fy_cover *touched = &footprints[i].touched;
        const fy_view *view = &schedule->pass->operands[i].view;
        if (!touched->any)
            continue;
        demand->bytes[i] = fy_max(demand->bytes[i], fy_cover_bytes(touched, view));
        demand->run[i] = fy_max(demand->run[i], run_bytes(view, touched));
        demand->mapped[i] = fy_max(demand->mapped[i], mapped_bytes(view, touched));
        fy_holding holding = fy_holding_for(schedule, i, touched);
        for (int axis = 0; axis < view->rank; axis++)
            demand->gaps[i][axis] =
                (uint8_t)fy_max(demand->gaps[i][axis], holding.cover.axes[axis].count - 1);
        int owner = schedule->placements[i].owner;
        fy_span span = fy_view_span(&holding.placed);
        spans[owner] =
            (fy_span){fy_min(spans[owner].begin, span.begin), fy_max(spans[owner].end, span.end)};
        demand->reach[owner] = fy_max(demand->reach[owner], spans[owner].end - spans[owner].begin);
    }
}

static bool is_split(const fy_schedule *schedule, const int64_t *extents, int variable) {
    return extents[variable] < schedule->pass->box.end[variable];
}

/* How many times an array's window changes: at each step of the innermost loop that moves it. */
static double count_windows(const fy_splitter *splitter, const int64_t *extents, int array) {
    const fy_schedule *schedule = splitter->schedule;
    double steps = 1, windows = 1;
    for (int i = 0; i < schedule->ir->rank; i++) {
        int v = schedule->order[i];
        steps *= (double)schedule->pass->box.end[v] / (double)extents[v];
        if (is_split(schedule, extents, v) && (splitter->follows[array] >> v & 1))
            windows = steps;
    }
    return windows;
}

/* One buffer for the kernel, and one for each direction in which the array moves. */
int fy_stream_buffers(const fy_splitter *splitter, const int64_t *extents, int array) {
    const fy_schedule *schedule = splitter->schedule;
    if (schedule->placements[array].residence != FY_STREAMED)
        return 0;
    if (!splitter->overlaps || count_windows(splitter, extents, array) == 1)
        return 1;
    return fy_is_written(schedule, array) && !schedule->placements[array].footprint.overwrites ? 3
                                                                                               : 2;
}

static double streamed_bytes(const fy_splitter *splitter, const int64_t *extents,
                             const fy_demand *demand) {
    double bytes = 0;
    for (int i = 0; i < splitter->schedule->ir->array_count; i++)
        bytes +=
            (double)fy_buffer_capacity(splitter->device, demand->bytes[i]) *
                fy_stream_buffers(splitter, extents, i) +
            (double)(demand->scratch[i] ? fy_buffer_capacity(splitter->device, demand->scratch[i])
                                        : 0);
    return bytes;
}

static int64_t buffer_limit(const fy_device *device) {
    return fy_round_down(device->traits.max_binding, fy_buffer_capacity(device, 1));
}

static int64_t binding_limit(const fy_splitter *splitter, int array) {
    const fy_placement *placement = &splitter->schedule->placements[array];
    const fy_traits *traits = &splitter->device->traits;
    if (placement->residence == FY_IN_PLACE)
        return INT64_MAX;
    if (placement->residence == FY_STREAMED)
        return buffer_limit(splitter->device);
    int64_t size =
        placement->tile ? placement->tile->buffer->size : fy_region_bytes(&placement->region);
    return size <= traits->max_binding ? size : fy_device_reach(splitter->device);
}

/* As the caller counts them, which is not in accumulators. An array that every batch needs whole is
 * no part of any one. */
static int64_t capped_bytes(const fy_splitter *splitter, const fy_demand *demand, int array) {
    const fy_schedule *schedule = splitter->schedule;
    if (schedule->pass->batch_cap == 0 || splitter->follows[array] == 0)
        return 0;
    return demand->bytes[array] / schedule->pass->operands[array].view.element_size *
           (int64_t)ferry_type_size(schedule->ir->arrays[array].type);
}

static double halvings(double amount, int64_t limit) {
    return amount > (double)limit ? log2((amount + 1) / ((double)limit + 1)) : 0;
}

double fy_demand_excess(const fy_splitter *splitter, const int64_t *extents,
                        const fy_demand *demand) {
    const fy_schedule *schedule = splitter->schedule;
    double excess = halvings(streamed_bytes(splitter, extents, demand), splitter->room);
    for (int i = 0; i < schedule->ir->array_count; i++)
        excess += halvings((double)demand->reach[i], binding_limit(splitter, i)) +
                  halvings((double)demand->scratch[i], buffer_limit(splitter->device)) +
                  halvings((double)capped_bytes(splitter, demand, i), schedule->pass->batch_cap);
    const fy_foreign *foreign = schedule->pass->program->foreign;
    for (int v = 0; foreign && v < schedule->ir->rank; v++)
        excess += halvings((double)extents[v], foreign->max_extents[v]);
    return excess;
}

static ferry_status refuse_bytes(const fy_splitter *splitter, const int64_t *extents,
                                 const fy_demand *demand) {
    const fy_pass *pass = splitter->schedule->pass;
    int largest = 0;
    for (int i = 0; i < splitter->schedule->ir->array_count; i++) {
        const char *name = pass->operands[i].name;
        if (capped_bytes(splitter, demand, i) > pass->batch_cap)
            return FY_FAIL(FERRY_ERROR_MEMORY,
                           "a batch size of %" PRId64 " bytes is too small: the smallest batch "
                           "needs %" PRId64 " bytes of '%s'",
                           pass->batch_cap, capped_bytes(splitter, demand, i), name);
        bool detours = demand->scratch[i] > buffer_limit(splitter->device);
        if (detours || demand->reach[i] > binding_limit(splitter, i))
            return FY_FAIL(FERRY_ERROR_MEMORY,
                           "the device binds at most %" PRId64 " bytes, but the smallest batch "
                           "needs %" PRId64 " bytes of '%s'",
                           detours ? buffer_limit(splitter->device) : binding_limit(splitter, i),
                           detours ? demand->scratch[i] : demand->reach[i], name);
        largest = demand->bytes[i] > demand->bytes[largest] ? i : largest;
    }
    return FY_FAIL(FERRY_ERROR_MEMORY,
                   "a memory budget of %s is too small: it leaves %" PRId64
                   " bytes for arrays, but "
                   "the smallest batch needs %.0f, with %" PRId64 " bytes of '%s'",
                   fy_size_label((double)splitter->device->budget).text, splitter->room,
                   streamed_bytes(splitter, extents, demand), demand->bytes[largest],
                   pass->operands[largest].name);
}

ferry_status fy_demand_refuse(const fy_splitter *splitter, const int64_t *extents,
                              const fy_demand *demand) {
    const fy_ir *ir = splitter->schedule->ir;
    const fy_foreign *foreign = splitter->schedule->pass->program->foreign;
    ferry_status status = refuse_bytes(splitter, extents, demand);
    for (int v = 0; foreign && v < ir->rank; v++)
        if (extents[v] > foreign->max_extents[v])
            fy_set_message("the device's groups cover at most %" PRId64
                           " values of '%s', not %" PRId64,
                           foreign->max_extents[v], ir->indices[v].name, extents[v]);
    return foreign
               ? FY_FAIL(
                     status,
                     "%s. A foreign kernel is split only between groups, along an index variable whose FERRY_COUNT it takes, and which is in an `at` or gives its FERRY_ORIGIN",
                     ferry_message())
               : status;
}

static double moved_bytes(const fy_splitter *splitter, const int64_t *extents,
                          const fy_demand *demand, int array) {
    const fy_schedule *schedule = splitter->schedule;
    const fy_placement *placement = &schedule->placements[array];
    const fy_operand *operand = &schedule->pass->operands[array];
    if (placement->residence == FY_RESIDENT)
        return (double)placement->missing +
               (operand->fetch
                    ? (double)fy_cover_bytes(&placement->footprint.written, &operand->view)
                    : 0);
    int directions = fy_is_written(schedule, array) && !placement->footprint.overwrites ? 2 : 1;
    return (double)demand->bytes[array] * count_windows(splitter, extents, array) * directions;
}

fy_cost fy_demand_cost(const fy_splitter *splitter, const int64_t *extents,
                       const fy_demand *demand) {
    const fy_schedule *schedule = splitter->schedule;
    fy_cost cost = {.effort = 1, .batches = 1};
    for (int v = 0; v < schedule->ir->rank; v++)
        cost.batches *= (double)fy_ceil_div(schedule->pass->box.end[v], extents[v]);
    for (int i = 0; i < schedule->ir->array_count; i++) {
        double moved = moved_bytes(splitter, extents, demand, i);
        /* An array that is there already still tips the choice towards long runs. */
        double weight = moved + (double)demand->bytes[i] * count_windows(splitter, extents, i) / 64;
        cost.moved += moved;
        cost.effort += weight * (1 + RUN_COST / (double)fy_max(demand->run[i], 1));
        if (moved > 0 && splitter->follows[i]) {
            cost.per_batch += (double)demand->bytes[i];
            cost.mapped += (double)demand->mapped[i];
        }
    }
    return cost;
}
