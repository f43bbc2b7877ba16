#include "array/native.h"

#include "base/math.h"

#include <inttypes.h>

static void *handle_of(const fy_device *device, const fy_buffer *buffer) {
    return device->backend->native_handle(device->self, buffer->memory);
}

static fy_tile *find_shared(const fy_cache *cache, const fy_buffer *buffer) {
    fy_tile *tile = cache->oldest;
    while (tile && !(tile->is_anchored &&
                     handle_of(cache->device, tile->buffer) == handle_of(cache->device, buffer)))
        tile = tile->newer;
    return tile;
}

/* Consumes the buffer. */
static ferry_status make_lender(fy_cache *cache, fy_buffer *buffer, fy_storage **lender) {
    fy_view whole = {0, 1, 1, {buffer->size}, {1}}, placed;
    ferry_status status = fy_storage_allocate(cache, &whole, buffer->size, false, lender);
    if (status != FERRY_OK) {
        fy_buffer_release(cache->device, buffer);
        return status;
    }
    (*lender)->was_written = true;
    fy_region region = fy_region_tile(&whole, &placed);
    fy_tile *tile = NULL;
    if ((status = fy_tile_create_in(cache, *lender, &region, buffer, &tile)) != FERRY_OK) {
        fy_storage_release_unused(cache, *lender);
        return status;
    }
    tile->stale.count = 0;
    tile->is_pinned = false;
    fy_tile_anchor(cache, tile);
    return FERRY_OK;
}

static ferry_status check_inside(const fy_view *view, const fy_buffer *buffer) {
    fy_span span = fy_view_span(view);
    if (fy_view_elements(view) == 0 || (span.begin >= 0 && span.end <= buffer->size))
        return FERRY_OK;
    return FY_FAIL(FERRY_ERROR_ARGUMENT,
                   "the array covers bytes %" PRId64 " to %" PRId64
                   " of a buffer that has %" PRId64,
                   span.begin, span.end, buffer->size);
}

/* Gives a reference to the lender. */
static ferry_status find_lender(fy_cache *cache, const ferry_native_buffer *native, fy_view *view,
                                fy_storage **lender) {
    fy_buffer *buffer = NULL;
    int64_t skipped = 0;
    FY_TRY(fy_buffer_adopt(cache->device, native, &buffer, &skipped));
    view->start += skipped;
    fy_tile *known = find_shared(cache, buffer);
    ferry_status status = check_inside(view, known ? known->buffer : buffer);
    if (known && !known->buffer->is_adopted)
        status = FY_FAIL(FERRY_ERROR_ARGUMENT,
                         "the buffer is that of an array of this context; use a view of the array");
    if (status == FERRY_OK && !known)
        return make_lender(cache, buffer, lender);
    fy_buffer_release(cache->device, buffer);
    FY_TRY(status);
    *lender = fy_storage_retain(known->storage);
    return FERRY_OK;
}

/* The steps that cache.h gives for a write, which here is the application's to make. */
static ferry_status announce(fy_cache *cache, fy_tile *tile, const fy_region *region,
                             ferry_role role) {
    if (role != FERRY_OUT)
        FY_TRY(fy_tile_fill(cache, tile, region));
    if (role == FERRY_IN)
        return FERRY_OK;
    FY_TRY(fy_cache_claim(cache, tile, region));
    if (!fy_region_set_add(&tile->dirty, region)) {
        FY_TRY(fy_tile_flush(cache, tile, NULL));
        if (!fy_region_set_add(&tile->dirty, region))
            return FY_OUT_OF_MEMORY();
    }
    fy_losses_clear(&cache->losses, region);
    return fy_cache_mark_stale(cache, tile, region);
}

static fy_region region_in_lender(const fy_storage *lender, const fy_view *view) {
    fy_view placed = *view;
    placed.start -= lender->view.start;
    return fy_region_pair(view, &placed);
}

ferry_status fy_native_wrap(fy_cache *cache, const ferry_native_buffer *buffer, fy_view *view,
                            const ferry_wrap_options *options, fy_storage **storage) {
    fy_storage *lender = NULL;
    FY_TRY(find_lender(cache, buffer, view, &lender));
    view->start += lender->view.start;
    ferry_status status = FERRY_OK;
    if (fy_view_elements(view) > 0) {
        fy_region region = region_in_lender(lender, view);
        status = announce(cache, lender->tiles, &region, FERRY_INOUT);
    }
    if (status == FERRY_OK)
        status = fy_storage_wrap(cache, view, options, storage);
    if (status == FERRY_OK) {
        (*storage)->lender = lender;
        return FERRY_OK;
    }
    fy_failure failure = {FERRY_OK};
    fy_failure_keep(&failure, status);
    fy_storage_release(cache, lender);
    return fy_failure_raise(&failure);
}

ferry_status fy_native_deliver(fy_cache *cache, const fy_storage *storage, const fy_view *view) {
    if (!storage->lender || !storage->lender->tiles || fy_view_elements(view) == 0)
        return FERRY_OK;
    fy_region region = fy_region_of(view);
    return fy_tile_fill(cache, storage->lender->tiles, &region);
}

static bool has_neighbour(fy_cache *cache, const fy_storage *storage) {
    pthread_mutex_lock(&cache->storages_lock);
    const fy_span_node *node = NULL;
    do
        node = fy_span_tree_next(cache->storages, storage->node.span, node);
    while (node && (node == &storage->node || node == &storage->lender->node));
    pthread_mutex_unlock(&cache->storages_lock);
    return node != NULL;
}

ferry_status fy_native_give_back(fy_cache *cache, fy_storage *storage) {
    if (fy_view_elements(&storage->view) == 0 || !cache->device)
        return FERRY_OK;
    fy_region region = fy_region_of(&storage->view);
    FY_TRY(fy_native_deliver(cache, storage, &storage->view));
    fy_tile *tile = storage->lender->tiles;
    if (tile && !has_neighbour(cache, storage))
        fy_region_set_take(&tile->dirty, &region, NULL, NULL);
    if (tile)
        FY_TRY(fy_engine_hand_over(cache->engine, tile->buffer, true));
    return fy_losses_check(&cache->losses, &region);
}

/* The tile must last as long as the array, and stay the same from one announcement to the next. */
static fy_tile *find_lasting(const ferry_array *array, bool to_write, fy_view *placed) {
    fy_tile *best = NULL;
    for (fy_tile *tile = array->storage->tiles; tile; tile = tile->next_of_storage) {
        fy_view within;
        if ((!best || tile->is_anchored) && !(to_write && tile->has_repeats) &&
            fy_region_locate(&tile->region, &array->view, &within)) {
            best = tile;
            *placed = within;
        }
    }
    return best;
}

ferry_status fy_native_share(fy_cache *cache, const ferry_array *array, ferry_role role,
                             fy_buffer **buffer, fy_view *placed) {
    const fy_storage *lender = array->storage->lender;
    fy_region region = fy_region_of(&array->view);
    FY_TRY(fy_failure_raise(&cache->device->loss));
    if (role != FERRY_OUT)
        FY_TRY(fy_losses_check(&cache->losses, &region));
    fy_tile *tile = lender ? lender->tiles : find_lasting(array, role != FERRY_IN, placed);
    if (lender) {
        *placed = array->view;
        placed->start -= lender->view.start;
    } else if (!tile) {
        FY_TRY(fy_tile_create_for(cache, array, placed, &tile));
    }
    fy_tile_anchor(cache, tile);
    array->storage->was_written |= role != FERRY_IN;
    region = fy_region_pair(&array->view, placed);
    FY_TRY(announce(cache, tile, &region, role));
    *buffer = tile->buffer;
    return fy_engine_hand_over(cache->engine, tile->buffer, !cache->device->is_borrowed);
}
