/* Strided views of memory, as in NumPy. Every function here is pure. */
#ifndef FY_LAYOUT_VIEW_H
#define FY_LAYOUT_VIEW_H

#include "base/status.h"

/* Views are checked against this once, so that sums and products of their sizes cannot overflow. */
#define FY_MAX_BYTES ((int64_t)1 << 56)

typedef struct fy_view {
    int64_t start; /* of the element at index 0: a host address, or an offset in a buffer */
    int64_t element_size;
    int rank;
    int64_t shape[FERRY_MAX_RANK];
    int64_t strides[FERRY_MAX_RANK]; /* bytes */
} fy_view;

/* Bytes from `begin` up to `end`. */
typedef struct fy_span {
    int64_t begin, end;
} fy_span;

static inline bool fy_spans_meet(fy_span a, fy_span b) {
    return a.begin < b.end && b.begin < a.end;
}

ferry_status fy_view_from_layout(const ferry_layout *layout, int64_t start, fy_view *view);

/* Makes a view of the layout's shape in C order from offset 0, ignoring its strides. */
ferry_status fy_view_in_c_order(const ferry_layout *layout, fy_view *view);

int64_t fy_view_elements(const fy_view *view);

/* Of its elements, without the gaps between them. */
static inline int64_t fy_view_bytes(const fy_view *view) {
    return fy_view_elements(view) * view->element_size;
}

bool fy_view_is_aligned(const fy_view *view, int64_t alignment);

/* From the lowest byte to just past the highest; empty for an empty view. */
fy_span fy_view_span(const fy_view *view);

bool fy_shapes_equal(const fy_view *a, const fy_view *b);

/* Whether both have the same elements at the same indices. */
bool fy_views_equal(const fy_view *a, const fy_view *b);

/* The axes from the smallest stride to the largest, by magnitude. */
void fy_view_order(const fy_view *view, int *axes);

/* A view of the same shape that fills bytes 0 up to `*size` with no gaps, in the memory order and
 * directions of `view`. An axis of stride 0 keeps it. */
fy_view fy_view_dense_like(const fy_view *view, int64_t *size);

/* `count[a]` indices from `begin[a]` on each axis; unchecked. */
fy_view fy_view_box(const fy_view *view, const int64_t *begin, const int64_t *count);

/* These change the view in place as the public calls of the same names describe. */
ferry_status fy_view_crop(fy_view *view, const ferry_range *ranges);
ferry_status fy_view_permute(fy_view *view, const int32_t *axes);
ferry_status fy_view_flip(fy_view *view, int axis);
ferry_status fy_view_broadcast(fy_view *view, int rank, const int64_t *shape);
ferry_status fy_view_reshape(fy_view *view, int rank, const int64_t *shape);

/* Keeps `count` indices of an axis, from `first` and `step` apart; unchecked. */
void fy_view_keep(fy_view *view, int axis, int64_t first, int64_t count, int64_t step);

#endif
