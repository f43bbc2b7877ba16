/* Random views, and the plain element-by-element walk that is their reference. */
#ifndef TESTS_SUPPORT_RANDOM_VIEW_H
#define TESTS_SUPPORT_RANDOM_VIEW_H

#include "layout/view.h"
#include "support/test.h"

/* The address of element `number`, counting in C order. */
int64_t element_address(const fy_view *view, int64_t number);

/* A dense C-ordered view from `start`, of 1 to `max_rank` axes and at most `max_elements`. */
fy_view random_parent(rng *random, int64_t start, int64_t element_size, int max_rank,
                      int64_t max_elements);

/* Crops, steps, flips and permutes. It is not empty, and keeps the rank. */
fy_view random_subview(rng *random, fy_view view);

/* A view of this shape with no repeats, cut by the same means from a parent that starts at 0 and
 * takes `*size` bytes. */
fy_view random_view_of_shape(rng *random, int64_t element_size, int rank, const int64_t *shape,
                             int64_t *size);

ferry_layout layout_of_view(const fy_view *view, ferry_type type);

#endif
