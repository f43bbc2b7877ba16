/* Opening and closing. */
#include "context/context.h"

#include "base/process.h"

#include <string.h>

static ferry_status open_device(ferry_context *context, const fy_backend *backend, int index,
                                const ferry_options *options, fy_staging staging) {
    fy_cache *cache = &context->cache;
    FY_TRY(fy_device_open(backend, index, options, staging.chunk, &cache->device));
    FY_TRY(fy_engine_create(cache->device, &staging, &cache->engine));
    context->info = fy_device_info(backend, options->native ? -1 : index, &cache->device->traits);
    cache->device_memory = cache->device->traits.shares_host_memory ? 0 : cache->device->budget;
    return FERRY_OK;
}

ferry_status fy_context_open(const fy_backend *backend, int index, const ferry_options *options,
                             fy_staging staging, ferry_context **context) {
    ferry_context *made = FY_NEW(ferry_context);
    if (!made)
        return FY_OUT_OF_MEMORY();
    made->references = 1;
    made->generation = fy_fork_generation();
    made->batch = options->batch;
    pthread_mutex_init(&made->lock, NULL);
    pthread_mutex_init(&made->cache.storages_lock, NULL);
    pthread_cond_init(&made->turn_changed, NULL);
    pthread_cond_init(&made->job_arrived, NULL);
    ferry_status status =
        open_device(made, backend, index, options, fy_staging_with_defaults(staging));
    if (status == FERRY_OK) {
        *context = made;
        return FERRY_OK;
    }
    fy_device_close(made->cache.device);
    fy_context_release(made);
    return status;
}

static ferry_status find_native(const ferry_options *options, const fy_backend **backend) {
    FY_REQUIRE_UNRESERVED(options->native);
    if (!options->device || strchr(options->device, ':'))
        return FY_FAIL(FERRY_ERROR_ARGUMENT,
                       "with `native`, `device` names the API, with no number");
    int index = 0;
    FY_TRY(fy_find_device(options->device, backend, &index));
    if (!(*backend)->native_device)
        return FY_FAIL(FERRY_ERROR_UNSUPPORTED, "the device %s has no native handles",
                       (*backend)->name);
    return FERRY_OK;
}

ferry_status ferry_open(const ferry_options *options, ferry_context **context) {
    static const ferry_options defaults;
    FY_REQUIRE(context != NULL);
    *context = NULL;
    options = options ? options : &defaults;
    FY_REQUIRE_UNRESERVED(options);
    FY_REQUIRE_UNRESERVED(&options->limits);
    const fy_backend *backend = NULL;
    int index = 0;
    FY_TRY(options->native ? find_native(options, &backend)
                           : fy_find_device(options->device, &backend, &index));
    return fy_context_open(backend, index, options, (fy_staging){0}, context);
}

ferry_context *fy_context_retain(ferry_context *context) {
    context->references++;
    return context;
}

void fy_context_release(ferry_context *context) {
    if (--context->references > 0)
        return;
    fy_losses_prune(&context->cache.losses, NULL);
    pthread_cond_destroy(&context->job_arrived);
    pthread_cond_destroy(&context->turn_changed);
    pthread_mutex_destroy(&context->cache.storages_lock);
    pthread_mutex_destroy(&context->lock);
    fy_free(context);
}

ferry_status fy_context_check(const ferry_context *context, bool needs_device) {
    if (context->generation != fy_fork_generation())
        return FY_FAIL(FERRY_ERROR_FORKED,
                       "the context was opened before fork(), and cannot be used in the child");
    if (needs_device && !context->cache.device)
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "the context is closed");
    return FERRY_OK;
}

static ferry_status finish(ferry_context *context) {
    fy_engine *engine = context->cache.engine;
    ferry_status status = fy_engine_reach(engine, fy_engine_mark(engine));
    if (context->unreported.status != FERRY_OK)
        status = fy_failure_raise(&context->unreported);
    context->unreported.status = FERRY_OK;
    return status == FERRY_OK ? fy_failure_raise(&context->cache.device->loss) : status;
}

ferry_status ferry_finish(ferry_context *context) {
    FY_REQUIRE(context != NULL);
    FY_TRY(fy_context_check(context, true));
    fy_take_turn(context);
    return fy_end_turn(context, finish(context));
}

static ferry_status close_device(ferry_context *context) {
    fy_cache *cache = &context->cache;
    fy_failure failure = {FERRY_OK};
    for (fy_tile *tile = cache->oldest; tile; tile = tile->newer) {
        if (tile->buffer->is_adopted)
            fy_failure_keep(&context->unreported, fy_tile_fill(cache, tile, NULL));
        fy_failure_keep(&context->unreported, fy_tile_flush(cache, tile, NULL));
    }
    fy_failure_keep(&failure, finish(context));
    fy_cache_settle(cache);
    while (cache->oldest) {
        fy_tile_lose_dirty(cache, cache->oldest, failure.message);
        fy_tile_drop(cache, cache->oldest);
    }
    fy_engine_destroy(cache->engine);
    fy_device_close(cache->device);
    cache->engine = NULL;
    cache->device = NULL;
    return fy_failure_raise(&failure);
}

ferry_status ferry_close(ferry_context *context) {
    if (!context)
        return FERRY_OK;
    FY_TRY(fy_context_check(context, true));
    fy_take_turn(context);
    ferry_status status = fy_end_turn(context, close_device(context));
    fy_stop_thread(context);
    fy_context_release(context);
    return status;
}

ferry_status ferry_get_device(ferry_context *context, ferry_device_info *device) {
    FY_REQUIRE(context != NULL && device != NULL);
    *device = context->info;
    return FERRY_OK;
}

ferry_status ferry_get_stats(ferry_context *context, ferry_stats *stats) {
    FY_REQUIRE(context != NULL && stats != NULL);
    FY_TRY(fy_context_check(context, true));
    fy_take_turn(context);
    *stats = context->cache.device->stats;
    return fy_end_turn(context, FERRY_OK);
}
