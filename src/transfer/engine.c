/* Queues transfers for progress.c. Tickets are issued in the order of the calls, so that order is
 * always one in which the work can be done, and the queues cannot deadlock. */
#include "base/math.h"
#include "device/order.h"
#include "device/pool.h"
#include "layout/overlap.h"
#include "transfer/compute.h"
#include "transfer/copy_kernel.h"
#include "transfer/progress.h"
#include "transfer/staging.h"

/* The ring is small enough for a server's last-level cache, where the device then finds what was
 * just packed. That halves an upload's traffic to host memory, which otherwise limits it. */
fy_staging fy_staging_with_defaults(fy_staging staging) {
    staging.chunk = staging.chunk ? staging.chunk : 4 * FY_MIB;
    staging.slots = staging.slots ? (int)fy_min(staging.slots, FY_MAX_SLOTS) : 8;
    return staging;
}

ferry_status fy_engine_create(fy_device *device, const fy_staging *staging, fy_engine **engine) {
    if (!(*engine = FY_NEW(fy_engine)))
        return FY_OUT_OF_MEMORY();
    (*engine)->device = device;
    (*engine)->staging = *staging;
    while ((*engine)->staging.chunk > device->traits.max_buffer)
        (*engine)->staging.chunk /= 2;
    (*engine)->staging.chunk = fy_max((*engine)->staging.chunk, 2 * device->traits.copy_align);
    for (fy_direction direction = FY_UP; direction <= FY_DOWN; direction++) {
        fy_lane *lane = &(*engine)->lanes[direction];
        lane->direction = direction;
        lane->queue = direction == FY_UP ? FY_UPLOADS : FY_DOWNLOADS;
    }
    fy_engine_set_sizes(*engine);
    return FERRY_OK;
}

static void free_memory(fy_engine *engine) {
    for (fy_lane *lane = engine->lanes; lane < engine->lanes + 2; lane++) {
        fy_lane_free_slots(engine, lane);
        fy_lane_free_scratch(engine, lane);
    }
}

void fy_engine_destroy(fy_engine *engine) {
    if (!engine)
        return;
    if (engine->device->loss.status == FERRY_OK)
        fy_engine_reach(engine, fy_engine_fence(engine));
    fy_engine_drop_transform_plans(engine);
    free_memory(engine);
    fy_free(engine);
}

ferry_status fy_engine_restore_sizes(fy_engine *engine) {
    if (!engine->was_refused)
        return FERRY_OK;
    FY_TRY(fy_engine_reach(engine, fy_engine_fence(engine)));
    for (fy_lane *lane = engine->lanes; lane < engine->lanes + 2; lane++) {
        if (lane->slot_size < engine->staging.chunk)
            fy_lane_free_slots(engine, lane);
        if (engine->scratch_size < engine->device->scratch)
            fy_lane_free_scratch(engine, lane);
    }
    fy_engine_set_sizes(engine);
    return FERRY_OK;
}

ferry_status fy_engine_trim(fy_engine *engine) {
    FY_TRY(fy_engine_reach(engine, fy_engine_fence(engine)));
    free_memory(engine);
    fy_engine_set_sizes(engine);
    return FERRY_OK;
}

ferry_status fy_engine_fill_ring(fy_engine *engine) {
    if (engine->device->traits.shares_host_memory)
        return FERRY_OK;
    for (fy_lane *lane = engine->lanes; lane < engine->lanes + 2; lane++)
        if (lane->slot_count == 0)
            FY_TRY(fy_lane_add_first_slot(engine, lane));
    for (fy_lane *lane = engine->lanes; lane < engine->lanes + 2; lane++)
        while (lane->slot_count < lane->max_slots)
            fy_lane_add_slot(engine, lane);
    return FERRY_OK;
}

fy_copy_limits fy_engine_limits(const fy_engine *engine) {
    const fy_device *device = engine->device;
    return (fy_copy_limits){.align = device->traits.copy_align,
                            .chunk = engine->staging.chunk,
                            .scratch = fy_min(device->scratch, engine->staging.chunk),
                            .max_pitch = device->traits.max_pitch,
                            .max_reach = fy_device_reach(device)};
}

static void name_copy(const fy_device *device, const fy_ticket *ticket, const fy_buffer *buffer,
                      int64_t bytes) {
    if (buffer == device->fault)
        fy_name_command(device, ticket, "read the fault word", 0);
    else
        fy_name_command(device, ticket, ticket->queue == FY_UPLOADS ? "upload" : "download", bytes);
}

static ferry_status queue_copy(fy_engine *engine, fy_lane *lane, const fy_transfer *transfer,
                               const fy_copy_step *step, fy_buffer *buffer) {
    fy_device *device = engine->device;
    while (device->issued[lane->queue] - lane->finished == FY_MAX_CHUNKS)
        FY_TRY(fy_engine_progress(engine));
    int64_t offset = step->route == FY_SCRATCH ? 0 : step->device.start[FY_HOME] - step->lead;
    fy_copy_command copy = {
        lane->direction, {buffer->memory, offset, step->padded}, .rows = 1, .layers = 1};
    if (step->route == FY_DIRECT)
        copy.host = (void *)step->device.start[FY_AWAY];
    if (step->route != FY_SCRATCH && step->device.rank > 1) {
        copy.host_pitch = step->device.axes[1].step[FY_AWAY];
        copy.device.size = step->device.axes[0].count;
        copy.rows = step->device.axes[1].count;
        copy.pitch = step->device.axes[1].step[FY_HOME];
    }
    if (step->route == FY_DIRECT && step->device.rank > 2) {
        copy.layers = step->device.axes[2].count;
        copy.layer_pitch = step->device.axes[2].step[FY_HOME];
        copy.host_layer_pitch = step->device.axes[2].step[FY_AWAY];
    }
    int64_t end = offset + (copy.layers - 1) * copy.layer_pitch + (copy.rows - 1) * copy.pitch +
                  copy.device.size;
    fy_use use = {buffer, {offset, end}, lane->direction == FY_UP};
    fy_ticket ticket = fy_device_order(device, lane->queue, &use, 1);
    name_copy(device, &ticket, buffer, step->bytes);
    lane->chunks[ticket.serial % FY_MAX_CHUNKS] =
        (fy_chunk){transfer, step->position, step->bytes, step->lead, ticket, copy};
    return fy_engine_advance(engine);
}

static ferry_status queue_through_scratch(fy_engine *engine, fy_lane *lane,
                                          const fy_transfer *transfer, const fy_copy_step *step,
                                          fy_buffer *buffer, fy_buffer *scratch) {
    fy_device *device = engine->device;
    fy_note_slow_route(
        device, step->bytes,
        "%s went through scratch memory and a kernel, since the device cannot copy such short rows or parts of words",
        lane->direction == FY_UP ? "An upload" : "A download");
    fy_copy_kernel kernel;
    fy_device_copy copy = {
        step->device, lane->direction == FY_UP ? FY_HOME : FY_AWAY, {buffer, scratch}};
    FY_TRY(fy_copy_kernel_prepare(device, &copy, &kernel));
    if (lane->direction == FY_DOWN)
        FY_TRY(fy_copy_kernel_dispatch(engine, &kernel));
    FY_TRY(queue_copy(engine, lane, transfer, step, scratch));
    return lane->direction == FY_UP ? fy_copy_kernel_dispatch(engine, &kernel) : FERRY_OK;
}

/* The last chunk in the lane whose host bytes may overlap the region. */
static uint64_t last_conflict(const fy_lane *lane, const fy_region *region) {
    for (uint64_t number = lane->end_transfer; number > lane->first_transfer; number--) {
        const fy_transfer *earlier = &lane->transfers[(number - 1) % FY_MAX_TRANSFERS];
        if (fy_regions_may_overlap(&earlier->region, region))
            return earlier->last;
    }
    return 0;
}

static ferry_status begin_transfer(fy_engine *engine, fy_lane *lane, const fy_region *region,
                                   const fy_copy_plan *plan, fy_transfer **transfer) {
    while (lane->end_transfer - lane->first_transfer == FY_MAX_TRANSFERS)
        FY_TRY(fy_engine_progress(engine));
    *transfer = &lane->transfers[lane->end_transfer % FY_MAX_TRANSFERS];
    **transfer = (fy_transfer){*region, plan->host, .last = UINT64_MAX};
    (*transfer)->after[FY_DOWN] = last_conflict(&engine->lanes[FY_DOWN], region);
    if (lane->direction == FY_DOWN)
        (*transfer)->after[FY_UP] = last_conflict(&engine->lanes[FY_UP], region);
    lane->end_transfer++;
    return FERRY_OK;
}

static fy_copy_plan plan_transfer(const fy_engine *engine, const fy_lane *lane,
                                  const fy_region *region, const fy_buffer *buffer,
                                  bool host_is_pinned, int64_t scratch) {
    fy_copy_limits limits = fy_engine_limits(engine);
    limits.host_is_pinned = host_is_pinned;
    limits.chunk = lane->slot_size;
    limits.scratch = fy_min(scratch, limits.chunk);
    return fy_plan_copy(region, lane->direction, buffer->size, &limits);
}

static fy_buffer *any_scratch(const fy_engine *engine) {
    for (const fy_lane *lane = engine->lanes; lane < engine->lanes + 2; lane++)
        for (int i = 0; i < FY_COUNT_OF(lane->scratch); i++)
            if (lane->scratch[i])
                return lane->scratch[i];
    return NULL;
}

static ferry_status make_only_scratch(fy_engine *engine, fy_buffer **scratch) {
    fy_device *device = engine->device;
    int64_t word = fy_max(fy_buffer_capacity(device, 1), 8);
    FY_TRY(fy_engine_drain(engine));
    fy_device_free_spares(device);
    for (int64_t size = device->scratch; size > 0; size = fy_round_down(size / 2, word)) {
        ferry_status status = fy_buffer_create(device, size, scratch);
        if (status == FERRY_OK)
            engine->scratch_size = size;
        if (status != FERRY_ERROR_MEMORY)
            return status;
    }
    return FERRY_OK;
}

/* It may lower `scratch_size`, and gives NULL if the driver has no memory at all. */
static ferry_status next_scratch(fy_engine *engine, fy_lane *lane, fy_buffer **scratch) {
    fy_buffer **own = &lane->scratch[lane->scratch_uses++ % FY_COUNT_OF(lane->scratch)];
    if (!*own && !engine->was_refused)
        engine->was_refused =
            fy_buffer_create(engine->device, engine->scratch_size, own) != FERRY_OK;
    if (!*own && !any_scratch(engine))
        FY_TRY(make_only_scratch(engine, own));
    *scratch = *own ? *own : any_scratch(engine);
    return FERRY_OK;
}

/* The step at `position`, and its scratch if it needs some. Scratch can shrink only before any is
 * used, so a plan that changes here is either flat or not yet begun. */
static ferry_status next_step(fy_engine *engine, const fy_transfer *transfer, fy_copy_plan *plan,
                              const fy_buffer *buffer, int64_t position, fy_copy_step *step,
                              fy_buffer **scratch) {
    fy_lane *lane = &engine->lanes[plan->direction];
    *step = fy_plan_step(plan, position);
    if (step->route == FY_SCRATCH && plan->limits.scratch > 0)
        FY_TRY(next_scratch(engine, lane, scratch));
    int64_t size = *scratch ? (*scratch)->size : 0;
    if (step->route == FY_SCRATCH && size < plan->limits.scratch) {
        *plan = plan_transfer(engine, lane, &transfer->region, buffer, false, size);
        *step = fy_plan_step(plan, position);
    }
    if (step->route == FY_SCRATCH && !*scratch)
        return FY_FAIL(FERRY_ERROR_MEMORY,
                       "the device has no memory left for the scratch that an upload needs");
    return FERRY_OK;
}

static ferry_status queue_steps(fy_engine *engine, const fy_region *region, fy_copy_plan *plan,
                                fy_buffer *buffer, const fy_packer *packer, ferry_stats *stats) {
    fy_lane *lane = &engine->lanes[plan->direction];
    fy_transfer *transfer = NULL;
    if (buffer->is_shared)
        FY_TRY(fy_engine_follow_application(engine, buffer));
    FY_TRY(begin_transfer(engine, lane, region, plan, &transfer));
    transfer->packer = packer;
    if (plan->route != FY_DIRECT)
        fy_note_runs(engine->device, &plan->host);
    ferry_status status = FERRY_OK;
    for (int64_t position = 0; position < plan->bytes && status == FERRY_OK;) {
        fy_copy_step step;
        fy_buffer *scratch = NULL;
        status = next_step(engine, transfer, plan, buffer, position, &step, &scratch);
        if (status != FERRY_OK)
            break;
        status = step.route == FY_SCRATCH
                     ? queue_through_scratch(engine, lane, transfer, &step, buffer, scratch)
                     : queue_copy(engine, lane, transfer, &step, buffer);
        position += step.bytes;
        stats->copy_commands++;
        stats->bytes_direct += step.route == FY_DIRECT ? (uint64_t)step.bytes : 0;
        *(lane->direction == FY_UP ? &stats->bytes_up : &stats->bytes_down) += (uint64_t)step.bytes;
    }
    transfer->last = engine->device->issued[lane->queue];
    return status;
}

static ferry_status move(fy_engine *engine, fy_direction direction, const fy_region *region,
                         fy_buffer *buffer, bool host_is_pinned, const fy_packer *packer,
                         ferry_stats *stats) {
    fy_lane *lane = &engine->lanes[direction];
    FY_TRY(fy_failure_raise(&engine->device->loss));
    fy_copy_plan plan =
        plan_transfer(engine, lane, region, buffer, host_is_pinned, engine->scratch_size);
    if (lane->slot_count == 0 && plan.route != FY_DIRECT) {
        FY_TRY(fy_lane_add_first_slot(engine, lane));
        plan = plan_transfer(engine, lane, region, buffer, host_is_pinned, engine->scratch_size);
    }
    return queue_steps(engine, region, &plan, buffer, packer, stats);
}

ferry_status fy_engine_transfer(fy_engine *engine, fy_direction direction, const fy_region *region,
                                fy_buffer *buffer, bool host_is_pinned) {
    return move(engine, direction, region, buffer, host_is_pinned, NULL, &engine->device->stats);
}

ferry_status fy_engine_transfer_through(fy_engine *engine, fy_direction direction,
                                        const fy_region *region, fy_buffer *buffer,
                                        const fy_packer *packer) {
    return move(engine, direction, region, buffer, false, packer, &engine->device->stats);
}

ferry_status fy_engine_transfer_directly(fy_engine *engine, fy_direction direction,
                                         const fy_region *region, fy_buffer *buffer,
                                         const fy_region *pinned) {
    FY_TRY(fy_failure_raise(&engine->device->loss));
    fy_copy_limits limits = fy_engine_limits(engine);
    fy_copy_plan plan = fy_plan_single_copy(pinned, direction, &limits);
    return queue_steps(engine, region, &plan, buffer, NULL, &engine->device->stats);
}

ferry_status fy_engine_read_fault(fy_engine *engine, fy_fault *fault) {
    fy_region word = {.start = {(intptr_t)fault}, .rank = 1, .axes = {{sizeof *fault, {1, 1}}}};
    ferry_stats uncounted = {0};
    FY_TRY(move(engine, FY_DOWN, &word, engine->device->fault, false, NULL, &uncounted));
    return fy_engine_drain(engine);
}
