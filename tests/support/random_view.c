#include "support/random_view.h"

#include "base/math.h"

int64_t element_address(const fy_view *view, int64_t number) {
    int64_t address = view->start;
    for (int axis = view->rank - 1; axis >= 0; number /= view->shape[axis--])
        address += number % view->shape[axis] * view->strides[axis];
    return address;
}

static void shuffle(rng *random, int32_t *axes, int rank) {
    for (int i = 0; i < rank; i++) {
        int64_t other = random_between(random, 0, i);
        axes[i] = i;
        axes[i] = axes[other];
        axes[other] = i;
    }
}

fy_view random_parent(rng *random, int64_t start, int64_t element_size, int max_rank,
                      int64_t max_elements) {
    fy_view view = {start, element_size, (int)random_between(random, 1, max_rank)};
    int64_t elements = 1;
    for (int axis = view.rank - 1; axis >= 0; axis--) {
        int64_t most = max_elements / elements;
        view.shape[axis] = random_between(random, 1, axis == 0 ? most : fy_min(most, 24));
        view.strides[axis] = elements * element_size;
        elements *= view.shape[axis];
    }
    return view;
}

fy_view random_subview(rng *random, fy_view view) {
    for (int axis = 0; axis < view.rank; axis++) {
        int64_t extent = view.shape[axis];
        int64_t step = random_chance(random, 25) ? random_between(random, 2, 5) : 1;
        int64_t first = random_chance(random, 50) ? random_between(random, 0, extent - 1) : 0;
        int64_t most = fy_ceil_div(extent - first, step);
        fy_view_keep(&view, axis, first,
                     random_chance(random, 50) ? random_between(random, 1, most) : most, step);
        if (random_chance(random, 20))
            assert_ok(fy_view_flip(&view, axis));
    }
    int32_t axes[FERRY_MAX_RANK];
    shuffle(random, axes, view.rank);
    assert_ok(fy_view_permute(&view, axes));
    return view;
}

fy_view random_view_of_shape(rng *random, int64_t element_size, int rank, const int64_t *shape,
                             int64_t *size) {
    fy_view view = {0, element_size, rank};
    int32_t order[FERRY_MAX_RANK];
    shuffle(random, order, rank);
    *size = element_size;
    for (int i = 0; i < rank; i++) {
        int axis = order[i];
        int64_t step = random_chance(random, 20) ? random_between(random, 2, 3) : 1;
        int64_t before = random_chance(random, 30) ? random_between(random, 1, 3) : 0;
        int64_t after = random_chance(random, 30) ? random_between(random, 1, 3) : 0;
        view.start += before * *size;
        view.shape[axis] = shape[axis];
        view.strides[axis] = step * *size;
        *size *= before + shape[axis] * step + after;
        if (random_chance(random, 20))
            assert_ok(fy_view_flip(&view, axis));
    }
    return view;
}

ferry_layout layout_of_view(const fy_view *view, ferry_type type) {
    ferry_layout layout = {type, view->rank, .exact_strides = true,
                           .element_size = view->element_size};
    for (int axis = 0; axis < view->rank; axis++) {
        layout.shape[axis] = view->shape[axis];
        layout.strides[axis] = view->strides[axis];
    }
    return layout;
}
