#include "context/arrays.h"
#include "array/aliases.h"
#include "array/host.h"
#include "array/pinning.h"
#include "array/store.h"
#include "context/context.h"
#include "context/turns.h"
#include "run/execute/copy.h"

#include <string.h>

ferry_status fy_array_create(ferry_context *context, fy_storage *storage, ferry_type type,
                             const fy_view *view, ferry_array **array) {
    if (!(*array = FY_NEW(ferry_array)))
        return FY_OUT_OF_MEMORY();
    **array = (ferry_array){fy_context_retain(context), storage, type, *view};
    storage->handles++;
    return FERRY_OK;
}

ferry_status fy_array_of_storage(ferry_context *context, fy_storage *storage, ferry_type type,
                                 ferry_array **array) {
    ferry_status status = fy_array_create(context, storage, type, &storage->view, array);
    if (status != FERRY_OK) {
        storage->options.on_release = NULL;
        fy_storage_release_unused(&context->cache, storage);
        return status;
    }
    storage->pin.is_allowed = !storage->store;
    return FERRY_OK;
}

ferry_status ferry_wrap_with(ferry_context *context, void *data, const ferry_layout *layout,
                             const ferry_wrap_options *options, ferry_array **array) {
    static const ferry_wrap_options defaults;
    FY_REQUIRE(array != NULL);
    *array = NULL;
    options = options ? options : &defaults;
    FY_REQUIRE(context != NULL && layout != NULL);
    FY_REQUIRE_UNRESERVED(options);
    FY_TRY(fy_context_check(context, false));
    fy_view view;
    FY_TRY(fy_view_from_layout(layout, (intptr_t)data, &view));
    if (fy_view_elements(&view) > 0 && (!data || fy_view_span(&view).begin <= 0))
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "the memory to wrap is NULL, or reaches below it");
    fy_storage *storage = NULL;
    FY_TRY(fy_storage_wrap(&context->cache, &view, options, &storage));
    return fy_array_of_storage(context, storage, layout->type, array);
}

ferry_status ferry_wrap(ferry_context *context, void *data, const ferry_layout *layout,
                        ferry_array **array) {
    return ferry_wrap_with(context, data, layout, NULL, array);
}

ferry_status fy_allocate_array(ferry_context *context, const ferry_layout *layout,
                               int64_t most_in_ram, ferry_array **array) {
    fy_view view;
    FY_TRY(fy_view_in_c_order(layout, &view));
    int64_t size = fy_view_elements(&view) * view.element_size;
    fy_storage *storage = NULL;
    FY_TRY(fy_storage_allocate_part(&context->cache, &view, size, (fy_span){0, size},
                                    most_in_ram ? most_in_ram : size, &storage));
    return fy_array_of_storage(context, storage, layout->type, array);
}

ferry_status ferry_allocate(ferry_context *context, const ferry_layout *layout,
                            ferry_array **array) {
    return ferry_allocate_with(context, layout, NULL, array);
}

ferry_status ferry_allocate_with(ferry_context *context, const ferry_layout *layout,
                                 const ferry_allocate_options *options, ferry_array **array) {
    FY_REQUIRE(array != NULL);
    *array = NULL;
    if (options)
        FY_REQUIRE_UNRESERVED(options);
    FY_REQUIRE(context != NULL && layout != NULL);
    FY_TRY(fy_context_check(context, false));
    bool has_limit = options && options->most_in_ram < FY_MAX_BYTES;
    FY_TRY(
        fy_allocate_array(context, layout, has_limit ? (int64_t)options->most_in_ram : 0, array));
    if (!options || !options->pinned)
        return FERRY_OK;
    fy_take_turn(context);
    fy_storage_pin(&context->cache, (*array)->storage);
    return fy_end_turn(context, FERRY_OK);
}

ferry_status ferry_release(ferry_array *array) {
    if (!array)
        return FERRY_OK;
    ferry_context *context = array->context;
    fy_storage *storage = array->storage;
    fy_free(array);
    FY_TRY(fy_context_check(context, false));
    ferry_status status = FERRY_OK;
    /* Ferry's own memory is freed by the last job that uses it. The caller's memory must have its
     * results when this returns, so that needs the turn. */
    if (--storage->handles == 0 && !(storage->owned && fy_storage_release_shared(storage))) {
        fy_take_turn(context);
        status = fy_end_turn(context, fy_storage_release(&context->cache, storage));
    }
    fy_context_release(context);
    return status;
}

ferry_status ferry_discard(ferry_array *array) {
    if (array && fy_context_check(array->context, false) == FERRY_OK) {
        fy_take_turn(array->context);
        fy_cache_lose_dirty(&array->context->cache, &array->view, "it was discarded");
        fy_end_turn(array->context, FERRY_OK);
    }
    ferry_status status = ferry_release(array);
    return status == FERRY_ERROR_LOST ? FERRY_OK : status;
}

ferry_status ferry_get_layout(const ferry_array *array, ferry_layout *layout) {
    FY_REQUIRE(array != NULL && layout != NULL);
    const fy_view *view = &array->view;
    *layout = (ferry_layout){array->type, view->rank, .exact_strides = true,
                             .element_size = view->element_size};
    memcpy(layout->shape, view->shape, (size_t)view->rank * sizeof *view->shape);
    memcpy(layout->strides, view->strides, (size_t)view->rank * sizeof *view->strides);
    return FERRY_OK;
}

void *ferry_data(const ferry_array *array) {
    if (!array || array->storage->store)
        return NULL;
    array->storage->is_exposed = true;
    return (void *)array->view.start;
}

static ferry_status announce(ferry_array *array, bool writes,
                             ferry_status (*access)(fy_cache *, const fy_view *)) {
    if (!array)
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "the array is NULL");
    if (writes && array->storage->options.read_only)
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "the array is read-only");
    FY_TRY(fy_context_check(array->context, false));
    fy_take_turn(array->context);
    fy_cache *cache = &array->context->cache;
    ferry_status status = fy_evict_aliases(cache, array->storage, writes);
    return fy_end_turn(array->context, status == FERRY_OK ? access(cache, &array->view) : status);
}

ferry_status ferry_read(ferry_array *array) {
    return announce(array, false, fy_cache_host_read);
}

ferry_status ferry_write(ferry_array *array) {
    return announce(array, true, fy_cache_host_write);
}

ferry_status ferry_overwrite(ferry_array *array) {
    return announce(array, true, fy_cache_host_overwrite);
}

ferry_status ferry_upload(ferry_array *array) {
    FY_REQUIRE(array != NULL);
    FY_KEEP_OPEN(array->context);
    FY_TRY(fy_refuse_store(array, "uploaded ahead of its use"));
    fy_take_turn(array->context);
    return fy_end_turn(array->context, fy_upload(&array->context->cache, array));
}

ferry_status fy_release_after(ferry_array *array, ferry_status status) {
    fy_failure failure = {FERRY_OK};
    fy_failure_keep(&failure, status);
    ferry_release(array);
    return fy_failure_raise(&failure);
}
