#include "support/random_context.h"

#include "support/check_device.h"

static uint64_t maybe(rng *random, int percent, int64_t value) {
    return random_chance(random, percent) ? (uint64_t)value : 0;
}

ferry_options begin_random_context(rng *random) {
    ferry_options options = {0};
    options.memory = maybe(random, 60, random_between(random, 3000, 40000));
    options.batch = maybe(random, 40, random_between(random, 400, 6000));
    options.threads = (uint64_t)random_between(random, 1, 3);
    options.limits.offset_align = maybe(random, 20, 512);
    options.limits.copy_align = maybe(random, 30, 4 << random_between(random, 0, 2));
    options.limits.max_binding = maybe(random, 30, random_between(random, 2048, 20000));
    options.limits.max_groups = maybe(random, 30, random_between(random, 1, 4));
    options.limits.max_bindings = maybe(random, 40, random_between(random, 3, 4));
    options.limits.max_buffer = maybe(random, 25, random_between(random, 2048, 20000));
    fy_staging staging = {.chunk = 256 << random_between(random, 0, 6)};
    staging.slots = (int)random_between(random, 1, 4);
    staging.part = (int64_t)maybe(random, 50, random_between(random, 100, 2000));
    end_context();
    check.copies_bytes = random_chance(random, 30);
    begin_context_with(options, staging);
    return options;
}

ferry_array *wrap_view(const fy_view *view, ferry_type type) {
    ferry_layout layout = layout_of_view(view, type);
    ferry_array *array = NULL;
    assert_ok(ferry_wrap(current_context(), (void *)view->start, &layout, &array));
    return array;
}
