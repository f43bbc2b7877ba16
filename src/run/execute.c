/* Runs a schedule: reserves its memory, then queues each batch's transfers and dispatch. */
#include "base/math.h"
#include "run/pass.h"

/* Enough to keep every queue busy, and few enough that progress and cancelling are prompt. */
enum { BATCHES_IN_FLIGHT = 4 };

/* One array as the batches go by. */
typedef struct track {
    fy_footprint footprint; /* of the batch in hand */
    fy_holding holding;
    fy_buffer *buffer, *scratch;
    bool overreaches; /* its new tile holds memory beyond its storage, so goes with the pass */

    /* If streamed: */
    fy_buffer *buffers[FY_MAX_STREAM_BUFFERS];
    int64_t loads;
    bool is_blank;         /* the host holds zeros... */
    fy_region_set touched; /* ...apart from these, which have come down */
} track;

typedef struct runner {
    fy_cache *cache;
    fy_schedule *schedule;
    int count;
    track tracks[];
} runner;

typedef ferry_status (*region_step)(runner *run, int array, const fy_region *region);

static ferry_status each_region(runner *run, int array, const fy_cover *part, region_step step) {
    const fy_view *view = &run->schedule->pass->operands[array].view;
    for (int i = 0; i < fy_cover_blocks(part, view->rank); i++) {
        fy_region region = fy_holding_region(&run->tracks[array].holding, view, part, i);
        FY_TRY(step(run, array, &region));
    }
    return FERRY_OK;
}

static fy_tile *tile_of(const runner *run, int array) {
    const fy_placement *placement = &run->schedule->placements[array];
    return placement->residence == FY_RESIDENT ? run->schedule->placements[placement->owner].tile
                                               : NULL;
}

static bool is_streamed(const runner *run, int array) {
    return run->schedule->placements[array].residence == FY_STREAMED;
}

/* ---- Reserving ---- */

static int64_t pin_and_count(runner *run) {
    const fy_device *device = run->cache->device;
    int64_t needed = 0;
    for (int i = 0; i < run->count; i++) {
        const fy_placement *placement = &run->schedule->placements[i];
        needed += placement->buffer_count * fy_buffer_capacity(device, placement->buffer_size);
        if (placement->scratch_size > 0)
            needed += fy_buffer_capacity(device, placement->scratch_size);
        if (placement->residence != FY_RESIDENT || placement->owner != i)
            continue;
        if (placement->tile)
            fy_tile_pin(run->cache, placement->tile);
        else
            needed += fy_buffer_capacity(device, fy_region_bytes(&placement->region));
    }
    return needed;
}

static bool holds_every_byte(const fy_storage *storage, const fy_tile *tile) {
    return fy_region_of(&storage->view).rank == 1 &&
           storage->node.span.begin <= tile->node.span.begin &&
           storage->node.span.end >= tile->node.span.end;
}

static ferry_status reserve_array(runner *run, int array) {
    fy_placement *placement = &run->schedule->placements[array];
    const fy_operand *operand = &run->schedule->pass->operands[array];
    track *own = &run->tracks[array];
    own->is_blank = fy_storage_is_blank(operand->storage);
    for (int i = 0; i < placement->buffer_count; i++)
        FY_TRY(fy_cache_acquire(run->cache, placement->buffer_size, &own->buffers[i]));
    own->buffer = own->buffers[0];
    if (placement->scratch_size > 0)
        FY_TRY(fy_cache_acquire(run->cache, placement->scratch_size, &own->scratch));
    if (placement->residence != FY_RESIDENT || placement->owner != array || placement->tile)
        return FERRY_OK;
    FY_TRY(fy_tile_create(run->cache, operand->storage, &placement->region, &placement->tile));
    own->overreaches =
        run->schedule->joined >> array & 1 && !holds_every_byte(operand->storage, placement->tile);
    bool is_all_overwritten = placement->footprint.overwrites &&
                              fy_cover_bytes(&placement->footprint.written, &operand->view) ==
                                  fy_region_bytes(&placement->region);
    return own->is_blank && !is_all_overwritten ? fy_tile_zero(run->cache, placement->tile)
                                                : FERRY_OK;
}

static ferry_status reserve(runner *run) {
    FY_TRY(fy_cache_make_room(run->cache, pin_and_count(run)));
    for (int i = 0; i < run->count; i++)
        FY_TRY(reserve_array(run, i));
    for (int i = 0; i < run->count; i++) {
        if (tile_of(run, i))
            run->tracks[i].buffer = tile_of(run, i)->buffer;
        if (fy_is_written(run->schedule, i))
            run->schedule->pass->operands[i].storage->was_written = true;
    }
    return FERRY_OK;
}

static void drop_tile(fy_cache *cache, fy_tile *tile) {
    if (fy_tile_flush(cache, tile, NULL) != FERRY_OK)
        fy_tile_lose_dirty(cache, tile, "it could not be written back");
    fy_engine_drain(cache->engine);
    fy_tile_drop(cache, tile);
}

static void release(runner *run) {
    fy_cache *cache = run->cache;
    fy_engine_drain(cache->engine);
    for (int i = 0; i < run->count; i++) {
        if (tile_of(run, i))
            tile_of(run, i)->is_pinned = false;
        for (int j = 0; j < FY_MAX_STREAM_BUFFERS; j++)
            fy_buffer_release(cache->device, run->tracks[i].buffers[j]);
        fy_buffer_release(cache->device, run->tracks[i].scratch);
        fy_region_set_free(&run->tracks[i].touched);
    }
    for (int i = 0; i < run->count; i++)
        if (run->tracks[i].overreaches)
            drop_tile(cache, tile_of(run, i));
    fy_free(run);
}

/* ---- Streamed arrays ---- */

static ferry_status upload(runner *run, int array, const fy_region *region) {
    FY_TRY(fy_cache_flush(run->cache, region));
    return fy_engine_transfer(run->cache->engine, FY_UP, region, run->tracks[array].buffer);
}

static ferry_status download(runner *run, int array, const fy_region *region) {
    track *own = &run->tracks[array];
    own->is_blank = own->is_blank && fy_region_set_add(&own->touched, region);
    FY_TRY(fy_cache_claim(run->cache, NULL, region));
    FY_TRY(fy_engine_transfer(run->cache->engine, FY_DOWN, region, own->buffer));
    return fy_cache_mark_stale(run->cache, NULL, region);
}

static bool window_is_blank(const runner *run, int array) {
    const track *own = &run->tracks[array];
    const fy_view *view = &run->schedule->pass->operands[array].view;
    fy_block hull = fy_cover_hull(&own->footprint.touched, view->rank);
    fy_view part = fy_block_view(view, &hull);
    fy_region region = fy_region_of(&part);
    return own->is_blank && !fy_region_set_may_overlap(&own->touched, &region);
}

static ferry_status load_window(runner *run, int array) {
    track *own = &run->tracks[array];
    own->buffer = own->buffers[own->loads++ % run->schedule->placements[array].buffer_count];
    if (own->footprint.overwrites || !own->footprint.touched.any)
        return FERRY_OK;
    /* Past the window there is nothing to keep, so an upload may be padded. */
    own->buffer->size = fy_view_span(&own->holding.placed).end;
    if (window_is_blank(run, array))
        return fy_engine_zero(run->cache->engine, own->buffer);
    return each_region(run, array, &own->footprint.touched, upload);
}

static ferry_status retire_window(runner *run, int array) {
    return each_region(run, array, &run->tracks[array].footprint.written, download);
}

static bool keeps_window(const runner *run, int array, const fy_footprint *next) {
    const track *own = &run->tracks[array];
    int rank = run->schedule->ir->arrays[array].rank;
    return is_streamed(run, array) && own->loads > 0 &&
           fy_covers_equal(&own->footprint.touched, &next->touched, rank) &&
           fy_covers_equal(&own->footprint.written, &next->written, rank);
}

/* ---- Resident arrays: the steps that cache.h gives for a write ---- */

static ferry_status fill(runner *run, int array, const fy_region *region) {
    return fy_tile_fill(run->cache, tile_of(run, array), region);
}

static ferry_status claim(runner *run, int array, const fy_region *region) {
    return fy_cache_claim(run->cache, tile_of(run, array), region);
}

static ferry_status mark_dirty(runner *run, int array, const fy_region *region) {
    return fy_tile_mark_dirty(run->cache, tile_of(run, array), region);
}

static ferry_status publish(runner *run, int array, const fy_region *region) {
    FY_TRY(fy_cache_mark_stale(run->cache, tile_of(run, array), region));
    bool fetch = run->schedule->pass->operands[array].fetch;
    return fetch ? fy_tile_flush(run->cache, tile_of(run, array), region) : FERRY_OK;
}

static ferry_status each_resident_write(runner *run, region_step step) {
    for (int i = 0; i < run->count; i++)
        if (tile_of(run, i))
            FY_TRY(each_region(run, i, &run->tracks[i].footprint.written, step));
    return FERRY_OK;
}

/* ---- Batches ---- */

static ferry_status bring_in(runner *run, const fy_footprint *footprints) {
    bool kept[FY_MAX_ARRAYS];
    for (int i = 0; i < run->count; i++)
        if (!(kept[i] = keeps_window(run, i, &footprints[i])) && is_streamed(run, i))
            FY_TRY(retire_window(run, i));
    for (int i = 0; i < run->count; i++) {
        track *own = &run->tracks[i];
        if (kept[i])
            continue;
        own->footprint = footprints[i];
        own->holding = fy_holding_for(run->schedule, i, &own->footprint.touched);
        if (is_streamed(run, i))
            FY_TRY(load_window(run, i));
        else if (tile_of(run, i) && !own->footprint.overwrites)
            FY_TRY(each_region(run, i, &own->footprint.touched, fill));
    }
    return FERRY_OK;
}

static ferry_status dispatch(runner *run, void *code, const fy_box *box,
                             const fy_footprint *footprints) {
    const fy_schedule *schedule = run->schedule;
    fy_engine *engine = run->cache->engine;
    fy_delivery delivery;
    fy_plan_delivery(schedule, footprints, &delivery);
    fy_buffer *homes[FY_MAX_ARRAYS], *scratches[FY_MAX_ARRAYS], *buffers[FY_MAX_ARRAYS];
    for (int i = 0; i < run->count; i++) {
        homes[i] = run->tracks[i].buffer;
        scratches[i] = run->tracks[i].scratch;
        buffers[i] =
            delivery.detours[i].cause ? run->tracks[delivery.detours[i].scratch].scratch : homes[i];
    }
    fy_invocation invocation = {.device = schedule->device,
                                .program = schedule->pass->program,
                                .variant = &schedule->variant,
                                .values = &schedule->pass->values,
                                .box = box,
                                .interior = &schedule->interior,
                                .buffers = buffers,
                                .windows = delivery.windows};
    FY_TRY(fy_enter_detours(engine, delivery.detours, run->count, homes, scratches));
    FY_TRY(fy_engine_dispatch(engine, code, &invocation));
    return fy_leave_detours(engine, delivery.detours, run->count, homes, scratches);
}

static ferry_status clear_loss(runner *run, int array, const fy_region *region) {
    (void)array;
    fy_losses_clear(&run->cache->losses, region);
    return FERRY_OK;
}

static ferry_status run_batch(runner *run, void *code, int64_t number) {
    fy_box box = fy_batch_box(run->schedule, number);
    fy_footprint footprints[FY_MAX_ARRAYS];
    FY_TRY(fy_batch_footprints(run->schedule, &box, footprints));
    FY_TRY(bring_in(run, footprints));
    FY_TRY(each_resident_write(run, claim));
    FY_TRY(dispatch(run, code, &box, footprints));
    FY_TRY(each_resident_write(run, mark_dirty));
    FY_TRY(each_resident_write(run, publish));
    for (int i = 0; i < run->count && run->cache->losses.first; i++)
        if (footprints[i].overwrites)
            FY_TRY(each_region(run, i, &footprints[i].written, clear_loss));
    return FERRY_OK;
}

static ferry_status check_fault(runner *run) {
    const fy_ir *ir = run->schedule->ir;
    uint32_t fault = 0;
    FY_TRY(fy_engine_read_fault(run->cache->engine, &fault));
    if (fault == 0)
        return FERRY_OK;
    if (fault == FY_FAULT_CUT_SHORT)
        return FY_FAIL(
            FERRY_ERROR_UNSUPPORTED,
            "the driver cut the loops of kernel '%s' short: %s allows a thread 65535 rounds in all. Put a long loop in the kernel's `for`, or use another device",
            ir->name, run->cache->device->traits.name);
    if (fault > (uint32_t)ir->access_count)
        return FY_FAIL(FERRY_ERROR_DEVICE, "kernel '%s' reported an unknown fault", ir->name);
    const fy_access *access = ir->accesses[fault - 1];
    int array = access->array;
    fy_label shape =
        access->is_local
            ? fy_shape_label(ir->locals[array].rank, ir->locals[array].shape)
            : fy_shape_label(ir->arrays[array].rank, run->schedule->pass->values.shapes[array]);
    return FY_FAIL(FERRY_ERROR_RANGE,
                   "%s:%d:%d: kernel '%s' indexed out of range on line %d: '%s' has shape %s",
                   ir->file, access->position.line, access->position.column, ir->name,
                   access->position.line,
                   access->is_local ? ir->locals[array].name : ir->arrays[array].name, shape.text);
}

static ferry_status run_batches(runner *run, void *code, fy_watcher watcher) {
    const fy_schedule *schedule = run->schedule;
    fy_engine *engine = run->cache->engine;
    int64_t lag = run->cache->device->traits.shares_host_memory ? 1 : BATCHES_IN_FLIGHT;
    fy_mark marks[BATCHES_IN_FLIGHT];
    if (fy_reads_fault(schedule))
        FY_TRY(fy_engine_zero(engine, run->cache->device->fault));
    for (int64_t number = 0; number < schedule->batch_count; number++) {
        if (number >= lag)
            FY_TRY(fy_engine_reach(engine, marks[number % lag]));
        FY_TRY(watcher.report(watcher.user, fy_max(number - lag + 1, 0), schedule->batch_count));
        FY_TRY(run_batch(run, code, number));
        marks[number % lag] = fy_engine_mark(engine);
    }
    for (int i = 0; i < run->count; i++)
        if (is_streamed(run, i))
            FY_TRY(retire_window(run, i));
    for (int64_t done = fy_max(schedule->batch_count - lag, 0) + 1; done < schedule->batch_count;
         done++) {
        FY_TRY(fy_engine_reach(engine, marks[(done - 1) % lag]));
        FY_TRY(watcher.report(watcher.user, done, schedule->batch_count));
    }
    FY_TRY(fy_reads_fault(schedule) ? check_fault(run) : fy_engine_drain(engine));
    return watcher.report(watcher.user, schedule->batch_count, schedule->batch_count);
}

ferry_status fy_execute(fy_cache *cache, fy_schedule *schedule, void *code, fy_watcher watcher) {
    int count = schedule->ir->array_count;
    runner *run = fy_allocate(sizeof *run + (size_t)count * sizeof(track));
    if (!run)
        return FY_OUT_OF_MEMORY();
    *run = (runner){cache, schedule, count};
    ferry_status status = reserve(run);
    if (status == FERRY_OK)
        status = run_batches(run, code, watcher);
    release(run);
    return status;
}
