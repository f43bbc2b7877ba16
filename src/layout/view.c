#include "layout/view.h"

#include "base/math.h"
#include "base/memory.h"
#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static ferry_status check_shape(int rank, const int64_t *shape, int64_t element_size) {
    if (rank < 0 || rank > FERRY_MAX_RANK)
        return FY_REFUSE("an array has 0 to %d axes, not %d", FERRY_MAX_RANK, rank);
    if (rank > 0 && !shape)
        return FY_REFUSE("the shape is NULL");
    double bytes = (double)element_size;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0)
            return FY_REFUSE("shape %s has a negative extent", fy_shape_label(rank, shape).text);
        bytes *= (double)fy_max(shape[axis], 1);
    }
    if (bytes > (double)FY_MAX_BYTES)
        return FY_FAIL(FERRY_ERROR_MEMORY,
                       "an array of shape %s would take %s (%.0f bytes), and the limit is %s",
                       fy_shape_label(rank, shape).text, fy_size_label(bytes).text, bytes,
                       fy_size_label((double)FY_MAX_BYTES).text);
    return FERRY_OK;
}

static void set_c_order(fy_view *view) {
    int64_t stride = view->element_size;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        view->strides[axis] = stride;
        stride *= fy_max(view->shape[axis], 1);
    }
}

static ferry_status take_strides(fy_view *view, const int64_t *strides) {
    double reach = 0;
    for (int axis = 0; axis < view->rank; axis++) {
        double size = fabs((double)strides[axis]);
        reach += size * (double)fy_max(view->shape[axis] - 1, 0);
        /* Some libraries leave junk as the stride of an axis that is never stepped along. */
        view->strides[axis] = size > (double)FY_MAX_BYTES ? 0 : strides[axis];
    }
    if (reach > (double)FY_MAX_BYTES)
        return FY_REFUSE("strides %s reach over %s, more than any memory",
                         fy_shape_label(view->rank, strides).text, fy_size_label(reach).text);
    return FERRY_OK;
}

ferry_status fy_view_from_layout(const ferry_layout *layout, int64_t start, fy_view *view) {
    if (!fy_is_zero(layout->reserved, sizeof layout->reserved))
        return FY_REFUSE("ferry_layout.reserved is not zero");
    int64_t size = (int64_t)ferry_type_size(layout->type);
    if (layout->type == FERRY_RAW && (size = layout->element_size) <= 0)
        return FY_REFUSE("a raw array needs a positive element_size");
    if (size == 0)
        return FY_REFUSE("%d is not an element type", (int)layout->type);
    FY_TRY(check_shape(layout->rank, layout->shape, size));
    *view = (fy_view){.start = start, .element_size = size, .rank = layout->rank};
    size_t axes_size = (size_t)view->rank * sizeof(int64_t);
    memcpy(view->shape, layout->shape, axes_size);
    if (layout->exact_strides || !fy_is_zero(layout->strides, axes_size))
        return take_strides(view, layout->strides);
    set_c_order(view);
    return FERRY_OK;
}

ferry_status fy_view_in_c_order(const ferry_layout *layout, fy_view *view) {
    ferry_layout dense = *layout;
    memset(dense.strides, 0, sizeof dense.strides);
    dense.exact_strides = false;
    return fy_view_from_layout(&dense, 0, view);
}

int64_t fy_view_elements(const fy_view *view) {
    int64_t elements = 1;
    for (int axis = 0; axis < view->rank; axis++)
        elements *= view->shape[axis];
    return elements;
}

fy_span fy_view_span(const fy_view *view) {
    fy_span span = {view->start, view->start + view->element_size};
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 0)
            return (fy_span){0, 0};
        int64_t reach = (view->shape[axis] - 1) * view->strides[axis];
        *(reach < 0 ? &span.begin : &span.end) += reach;
    }
    return span;
}

bool fy_view_is_aligned(const fy_view *view, int64_t alignment) {
    int64_t bits = view->start;
    for (int axis = 0; axis < view->rank; axis++)
        bits |= view->strides[axis];
    return bits % alignment == 0;
}

bool fy_shapes_equal(const fy_view *a, const fy_view *b) {
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)a->rank * sizeof *a->shape) == 0;
}

bool fy_views_equal(const fy_view *a, const fy_view *b) {
    if (a->start != b->start || a->element_size != b->element_size || a->rank != b->rank)
        return false;
    for (int axis = 0; axis < a->rank; axis++)
        if (a->shape[axis] != b->shape[axis] ||
            (a->shape[axis] > 1 && a->strides[axis] != b->strides[axis]))
            return false;
    return true;
}

void fy_view_order(const fy_view *view, int *axes) {
    for (int sorted = 0; sorted < view->rank; sorted++) {
        int axis = view->rank - 1 - sorted, at = sorted;
        for (; at > 0 && fy_abs(view->strides[axes[at - 1]]) > fy_abs(view->strides[axis]); at--)
            axes[at] = axes[at - 1];
        axes[at] = axis;
    }
}

fy_view fy_view_dense_like(const fy_view *view, int64_t *size) {
    int order[FERRY_MAX_RANK];
    fy_view_order(view, order);
    fy_view dense = *view;
    dense.start = 0;
    *size = view->element_size;
    for (int i = 0; i < view->rank; i++) {
        int axis = order[i];
        if (view->strides[axis] == 0)
            continue;
        dense.strides[axis] = *size;
        if (view->strides[axis] < 0)
            fy_view_flip(&dense, axis);
        *size *= view->shape[axis];
    }
    return dense;
}

fy_view fy_view_box(const fy_view *view, const int64_t *begin, const int64_t *count) {
    fy_view box = *view;
    for (int axis = 0; axis < view->rank; axis++)
        fy_view_keep(&box, axis, begin[axis], count[axis], 1);
    return box;
}

void fy_view_keep(fy_view *view, int axis, int64_t first, int64_t count, int64_t step) {
    if (count > 0)
        view->start += first * view->strides[axis];
    if (count > 1)
        view->strides[axis] *= step;
    view->shape[axis] = count;
}

ferry_status fy_view_crop(fy_view *view, const ferry_range *ranges) {
    if (view->rank > 0 && !ranges)
        return FY_REFUSE("the ranges are NULL");
    for (int axis = 0; axis < view->rank; axis++) {
        ferry_range range = ranges[axis];
        int64_t extent = view->shape[axis];
        int64_t step = range.step ? fy_clamp(range.step, -FY_MAX_BYTES, FY_MAX_BYTES) : 1;
        bool fits = step > 0
                        ? 0 <= range.start && range.start <= range.stop && range.stop <= extent
                        : -1 <= range.stop && range.stop <= range.start && range.start < extent;
        if (!fits)
            return FY_REFUSE("the range from %" PRId64 " to %" PRId64 " by %" PRId64
                             " does not lie on axis %d, whose extent is %" PRId64,
                             range.start, range.stop, step, axis, extent);
        int64_t count = fy_ceil_div(fy_abs(range.stop - range.start), fy_abs(step));
        fy_view_keep(view, axis, range.start, count, step);
    }
    return FERRY_OK;
}

ferry_status fy_view_permute(fy_view *view, const int32_t *axes) {
    fy_view old = *view;
    unsigned seen = 0;
    for (int axis = 0; axis < old.rank; axis++) {
        int from = axes ? axes[axis] : old.rank - 1 - axis;
        if (from < 0 || from >= old.rank || (seen >> from & 1))
            return FY_REFUSE("a permutation names each of axes 0 to %d once, but entry %d is %d",
                             old.rank - 1, axis, from);
        seen |= 1U << from;
        view->shape[axis] = old.shape[from];
        view->strides[axis] = old.strides[from];
    }
    return FERRY_OK;
}

ferry_status fy_view_flip(fy_view *view, int axis) {
    if (axis < 0 || axis >= view->rank)
        return FY_REFUSE("an array of %d axes has no axis %d", view->rank, axis);
    fy_view_keep(view, axis, view->shape[axis] - 1, view->shape[axis], -1);
    return FERRY_OK;
}

ferry_status fy_view_broadcast(fy_view *view, int rank, const int64_t *shape) {
    FY_TRY(check_shape(rank, shape, view->element_size));
    fy_view old = *view;
    bool fits = rank >= old.rank;
    view->rank = rank;
    for (int axis = 0; fits && axis < rank; axis++) {
        int from = axis - (rank - old.rank);
        bool kept = from >= 0 && old.shape[from] == shape[axis];
        fits = kept || from < 0 || old.shape[from] == 1;
        view->shape[axis] = shape[axis];
        view->strides[axis] = kept ? old.strides[from] : 0;
    }
    if (!fits)
        return FY_REFUSE("shape %s cannot be broadcast to %s",
                         fy_shape_label(old.rank, old.shape).text,
                         fy_shape_label(rank, shape).text);
    return FERRY_OK;
}

/* Walks both shapes from the last axis, keeping a run of evenly strided old elements. Each new axis
 * takes a factor of that run, which is extended by the next old axis when it is too short. */
static bool restride(const fy_view *old, fy_view *view) {
    int64_t run = 1, stride = old->element_size;
    int from = old->rank;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        while (run % view->shape[axis] != 0) {
            if (old->shape[--from] == 1)
                continue;
            if (run == 1)
                stride = old->strides[from];
            else if (old->strides[from] != stride * run)
                return false;
            run *= old->shape[from];
        }
        view->strides[axis] = stride;
        stride *= view->shape[axis];
        run /= view->shape[axis];
    }
    return true;
}

ferry_status fy_view_reshape(fy_view *view, int rank, const int64_t *shape) {
    if (rank < 0 || rank > FERRY_MAX_RANK || (rank > 0 && !shape))
        return check_shape(rank, shape, 1);
    fy_view old = *view;
    int64_t elements = fy_view_elements(&old), *inferred = NULL;
    view->rank = rank;
    for (int axis = 0; axis < rank; axis++) {
        view->shape[axis] = shape[axis];
        if (shape[axis] == -1 && !inferred)
            *(inferred = &view->shape[axis]) = 1;
    }
    FY_TRY(check_shape(rank, view->shape, view->element_size));
    if (inferred && fy_view_elements(view) > 0)
        *inferred = elements / fy_view_elements(view);
    if (fy_view_elements(view) != elements)
        return FY_REFUSE("shape %s cannot be reshaped to %s",
                         fy_shape_label(old.rank, old.shape).text,
                         fy_shape_label(rank, shape).text);
    if (elements == 0)
        set_c_order(view);
    else if (!restride(&old, view))
        return FY_REFUSE(
            "a view of shape %s and strides %s cannot be reshaped to %s without a copy",
            fy_shape_label(old.rank, old.shape).text, fy_shape_label(old.rank, old.strides).text,
            fy_shape_label(rank, shape).text);
    return FERRY_OK;
}
