/* Decides which arrays are resident and which stream. */
#include "base/math.h"
#include "run/pass.h"

#include <string.h>

/* Tried in order, until the batches can be made to fit. */
typedef enum approach {
    WHOLE_VIEWS, /* every array gets a tile, so that a later launch finds all of it */
    FOOTPRINTS,  /* tiles hold only what is touched, and arrays that get none stream */
    STREAMS,
    LONE_BUFFERS, /* with no overlap between batches */
} approach;

typedef struct placer {
    const fy_device *device;
    const fy_cache *cache;
    fy_schedule *schedule;
    int64_t room; /* not yet given to tiles */
    bool streams; /* something that is touched has no tile */
} placer;

static fy_block whole_block(const fy_view *view) {
    fy_block block = {{0}};
    memcpy(block.count, view->shape, sizeof block.count);
    return block;
}

/* Proposes the tile that holds the footprint already, or else a new one. */
static ferry_status propose_tile(const placer *work, int array, approach how) {
    fy_placement *placement = &work->schedule->placements[array];
    const fy_operand *operand = &work->schedule->pass->operands[array];
    if (work->schedule->joined >> array & 1) {
        placement->block = whole_block(&operand->view);
        return fy_propose_joint_tile(work->cache, work->schedule, array);
    }
    const fy_footprint *footprint = &placement->footprint;
    placement->block = fy_cover_hull(&footprint->touched, operand->view.rank);
    fy_view part = fy_block_view(&operand->view, &placement->block);
    placement->tile = fy_cache_find(work->cache, &part, fy_is_written(work->schedule, array),
                                    &placement->placed, &placement->missing);
    if (!placement->tile) {
        bool is_accumulator = work->schedule->ir->arrays[array].role == FERRY_REDUCE;
        if (how == WHOLE_VIEWS || is_accumulator)
            placement->block = whole_block(&operand->view);
        part = fy_block_view(&operand->view, &placement->block);
        placement->region = fy_region_tile(&part, &placement->placed);
        placement->missing = fy_storage_is_blank(operand->storage)
                                 ? 0
                                 : fy_cover_bytes(&footprint->touched, &operand->view);
    }
    if (footprint->overwrites)
        placement->missing = 0;
    return FERRY_OK;
}

static int64_t tile_size(const fy_placement *placement) {
    return placement->tile ? placement->tile->buffer->size : fy_region_bytes(&placement->region);
}

static bool share_tile(fy_schedule *schedule, int array, int other) {
    fy_placement *placement = &schedule->placements[array];
    const fy_placement *chosen = &schedule->placements[other];
    if (chosen->residence != FY_RESIDENT || chosen->owner != other ||
        chosen->tile != placement->tile)
        return false;
    if (placement->tile)
        return true;
    if (schedule->joined >> array & 1)
        return fy_regions_equal(&chosen->region, &placement->region);
    fy_view part = fy_block_view(&schedule->pass->operands[array].view, &placement->block), placed;
    if (!fy_region_locate(&chosen->region, &part, &placed) ||
        (fy_is_written(schedule, array) && fy_region_may_repeat(&chosen->region)))
        return false;
    placement->placed = placed;
    return true;
}

static bool admit(placer *work, int array) {
    fy_schedule *schedule = work->schedule;
    fy_placement *placement = &schedule->placements[array];
    for (int other = 0; other < schedule->ir->array_count; other++) {
        if (share_tile(schedule, array, other)) {
            placement->owner = other;
            return true;
        }
    }
    if (placement->tile && placement->tile->is_anchored)
        return true;
    int64_t capacity = fy_buffer_capacity(work->device, tile_size(placement));
    if (capacity > fy_min(work->room, work->device->traits.max_buffer) ||
        (!placement->tile && schedule->pass->operands[array].is_transient))
        return false;
    work->room -= capacity;
    return true;
}

/* Outputs that must share a tile come first, then tiles that exist, then results that can stay,
 * then the small. */
static bool has_better_claim(const fy_schedule *schedule, int a, int b) {
    const fy_placement *one = &schedule->placements[a], *other = &schedule->placements[b];
    if ((schedule->joined >> a ^ schedule->joined >> b) & 1)
        return schedule->joined >> a & 1;
    if (!one->tile != !other->tile)
        return one->tile != NULL;
    bool stays = fy_is_written(schedule, a) && !schedule->pass->operands[a].fetch;
    if (stays != (fy_is_written(schedule, b) && !schedule->pass->operands[b].fetch))
        return stays;
    return tile_size(one) < tile_size(other);
}

static int64_t free_room(const placer *work) {
    return work->device->room - (work->cache ? work->cache->anchored_bytes : 0);
}

static void admit_in_order(placer *work, const int *order, int count, int64_t kept_back) {
    fy_schedule *schedule = work->schedule;
    work->room = free_room(work) - kept_back;
    work->streams = false;
    for (int i = 0; i < count; i++) {
        bool admitted = admit(work, order[i]);
        schedule->placements[order[i]].residence = admitted ? FY_RESIDENT : FY_STREAMED;
        work->streams |= !admitted;
    }
    work->room += kept_back;
}

static void stream_all(fy_schedule *schedule) {
    for (int i = 0; i < schedule->ir->array_count; i++) {
        schedule->placements[i].residence = FY_STREAMED;
        schedule->placements[i].owner = i;
    }
}

static ferry_status place_in_tiles(placer *work, approach how, int64_t kept_back) {
    fy_schedule *schedule = work->schedule;
    int order[FY_MAX_ARRAYS], count = 0;
    stream_all(schedule);
    for (int array = 0; array < schedule->ir->array_count; array++) {
        if (!schedule->placements[array].footprint.touched.any) {
            kept_back += fy_buffer_capacity(work->device, 0); /* it is bound all the same */
            continue;
        }
        FY_TRY(propose_tile(work, array, how));
        int at = count++;
        for (; at > 0 && has_better_claim(schedule, array, order[at - 1]); at--)
            order[at] = order[at - 1];
        order[at] = array;
    }
    admit_in_order(work, order, count, kept_back);
    return FERRY_OK;
}

static void place_on_host(fy_schedule *schedule) {
    const fy_operand *operands = schedule->pass->operands;
    for (int i = 0; i < schedule->ir->array_count; i++) {
        fy_placement *placement = &schedule->placements[i];
        placement->residence = FY_IN_PLACE;
        placement->block = whole_block(&operands[i].view);
        placement->placed = operands[i].view;
        for (placement->owner = 0;
             !fy_views_equal(&operands[placement->owner].view, &operands[i].view);)
            placement->owner++;
    }
}

/* With too few bindings, the buffers with the most in `footprints` keep theirs. */
static void pack_spare_arrays(fy_schedule *schedule, const fy_footprint *footprints) {
    int count = schedule->ir->array_count;
    int64_t bytes[FY_MAX_ARRAYS] = {0}, bindings = 1;
    schedule->packed = 0;
    for (int i = 0; i < count; i++) {
        const fy_placement *placement = &schedule->placements[i];
        bindings += placement->owner == i;
        bytes[placement->owner] +=
            1 + fy_cover_bytes(&footprints[i].touched, &schedule->pass->operands[i].view);
    }
    if (bindings <= schedule->device->traits.max_bindings || schedule->pass->program->foreign)
        return;
    for (bindings++; bindings > schedule->device->traits.max_bindings; bindings--) {
        int least = -1;
        for (int i = 0; i < count; i++)
            least = bytes[i] > 0 && (least < 0 || bytes[i] < bytes[least]) ? i : least;
        bytes[least] = 0;
        for (int i = 0; i < count; i++)
            schedule->packed |= (uint32_t)(schedule->placements[i].owner == least) << i;
    }
}

static ferry_status check_joined(const fy_schedule *schedule) {
    for (int i = 0; i < schedule->ir->array_count; i++) {
        const fy_placement *placement = &schedule->placements[i];
        if (schedule->joined >> i & 1 && placement->footprint.touched.any &&
            placement->residence != FY_RESIDENT)
            return FY_FAIL(
                FERRY_ERROR_MEMORY,
                "'%s' overlaps another output, so together they must fit the budget and one buffer of the device",
                schedule->pass->operands[i].name);
    }
    return FERRY_OK;
}

/* Packing the smallest arrays copies least. But if they are needed whole and overflow their one
 * binding, those are packed which a batch can make smallest. */
static ferry_status pack_and_split(const placer *work, bool overlaps, fy_footprint *footprints) {
    fy_schedule *schedule = work->schedule;
    pack_spare_arrays(schedule, footprints);
    ferry_status status = fy_choose_batches(work->device, work->room, overlaps, schedule);
    if (status != FERRY_ERROR_MEMORY || !schedule->packed)
        return status;
    fy_box point = schedule->pass->box;
    for (int v = 0; v < schedule->ir->rank; v++) {
        point.begin[v] = point.end[v] / 2;
        point.end[v] = point.begin[v] + 1;
    }
    FY_TRY(fy_batch_footprints(schedule, &point, footprints));
    pack_spare_arrays(schedule, footprints);
    return fy_choose_batches(work->device, work->room, overlaps, schedule);
}

static ferry_status try_approach(placer *work, approach how) {
    work->room = free_room(work);
    if (how >= STREAMS) {
        stream_all(work->schedule);
    } else {
        FY_TRY(place_in_tiles(work, how, 0));
        if (work->streams && how == WHOLE_VIEWS)
            return FERRY_ERROR_MEMORY;
        if (work->streams)
            FY_TRY(place_in_tiles(work, how, fy_min(free_room(work) / 4, 256 * FY_MIB)));
    }
    fy_footprint footprints[FY_MAX_ARRAYS];
    for (int i = 0; i < work->schedule->ir->array_count; i++)
        footprints[i] = work->schedule->placements[i].footprint;
    if (work->schedule->pass->program->foreign && work->cache) {
        FY_TRY(check_joined(work->schedule));
        /* What a strict kernel cannot take as it lies in a tile is refused, not fetched again. */
        FY_TRY(fy_refuse_detours(work->schedule, footprints));
    }
    return pack_and_split(work, how != LONE_BUFFERS, footprints);
}

/* The index variable that moves along the closest elements of the most arrays. Extents play next to
 * no part, so that another crop gets the same code. */
static uint8_t choose_inner(const fy_schedule *schedule) {
    const fy_ir *ir = schedule->ir;
    int votes[FERRY_MAX_RANK] = {0}, inner = 0;
    for (int i = 0; i < ir->array_count; i++) {
        const fy_view *view = &schedule->pass->operands[i].view;
        const int *follows = ir->facts->arrays[i].follows;
        int best = -1;
        for (int axis = 0; axis < view->rank; axis++) {
            int64_t stride = fy_abs(view->strides[axis]);
            if (follows[axis] < 0 || stride == 0)
                continue;
            if (best < 0 || stride < fy_abs(view->strides[best]) ||
                (stride == fy_abs(view->strides[best]) && view->shape[axis] > 1))
                best = axis;
        }
        if (best >= 0)
            votes[follows[best]] += ir->arrays[i].role == FERRY_REDUCE ? 1
                                    : fy_is_written(schedule, i)       ? 3
                                                                       : 2;
    }
    for (int v = 0; v < ir->rank; v++)
        inner = votes[v] >= votes[inner] ? v : inner;
    return (uint8_t)inner;
}

static ferry_status analyse(fy_schedule *schedule) {
    const fy_pass *pass = schedule->pass;
    fy_footprint footprints[FY_MAX_ARRAYS];
    for (int i = 0; i < schedule->ir->array_count; i++)
        if (pass->steering[i] && pass->steering[i]->is_known)
            schedule->scene.contents[i] = pass->steering[i]->contents;
    for (int i = 0; i < schedule->ir->array_count; i++)
        schedule->joined |= fy_overlapping_outputs(pass, i);
    FY_TRY(fy_pass_footprints(schedule, &pass->box, footprints, &schedule->proof));
    for (int i = 0; i < schedule->ir->array_count; i++)
        schedule->placements[i].footprint = footprints[i];
    return FERRY_OK;
}

static ferry_status fill_in(const fy_device *device, const fy_cache *cache, fy_schedule *schedule) {
    const fy_pass *pass = schedule->pass;
    bool is_copy = pass->purpose == FY_COPY_PASS || pass->purpose == FY_SNAPSHOT_PASS;
    schedule->copies_on_host = is_copy && fy_copy_suits_host(device, cache, pass);
    schedule->is_on_host = schedule->copies_on_host || device->traits.shares_host_memory;
    FY_TRY(analyse(schedule));
    if (cache && !pass->program->foreign)
        FY_TRY(fy_find_interior(&schedule->scene, &pass->box, &schedule->interior));
    schedule->variant.inner = choose_inner(schedule);
    if (schedule->is_on_host) {
        place_on_host(schedule);
        return fy_choose_batches(device, 0, false, schedule);
    }
    placer work = {device, cache, schedule};
    ferry_status status = FERRY_ERROR_MEMORY;
    for (approach how = cache ? WHOLE_VIEWS : LONE_BUFFERS;
         how <= LONE_BUFFERS && status == FERRY_ERROR_MEMORY; how++)
        status = try_approach(&work, how);
    return status;
}

ferry_status fy_schedule_pass(const fy_device *device, const fy_cache *cache, const fy_pass *pass,
                              fy_schedule **schedule) {
    const fy_ir *ir = pass->program->ir;
    *schedule = fy_allocate(sizeof **schedule + (size_t)ir->array_count * sizeof(fy_placement));
    if (!*schedule)
        return FY_OUT_OF_MEMORY();
    (*schedule)->device = device;
    (*schedule)->pass = pass;
    (*schedule)->ir = (*schedule)->scene.ir = ir;
    (*schedule)->scene.values = &pass->values;
    ferry_status status = fill_in(device, cache, *schedule);
    if (status != FERRY_OK) {
        fy_free(*schedule);
        *schedule = NULL;
    }
    return status;
}
