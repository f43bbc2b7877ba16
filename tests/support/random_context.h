#ifndef TESTS_SUPPORT_RANDOM_CONTEXT_H
#define TESTS_SUPPORT_RANDOM_CONTEXT_H

#include "support/fixture.h"
#include "support/random_view.h"

/* begin_context() with a random budget, batch size, limits and staging ring, all small enough to
 * matter for arrays of a few thousand elements. Returns the options. */
ferry_options begin_random_context(rng *random);

/* Wraps a view whose `start` is an address. The caller releases it. */
ferry_array *wrap_view(const fy_view *view, ferry_type type);

#endif
