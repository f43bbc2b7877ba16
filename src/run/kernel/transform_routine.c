#include "run/kernel/transform_routine.h"

#include "array/residency.h"
#include "base/math.h"
#include "device/built_in.h"
#include "device/pool.h"
#include "transfer/compute.h"
#include "transfer/transforms.h"

#include <string.h>

enum { INPUT, OUTPUT, WORK };

typedef struct transformer {
    fy_routine routine;
    ferry_type types[2];
    int rank; /* of its arrays */
} transformer;

static int count_outer_axes(const transformer *own, const fy_values *values) {
    return own->rank - (int)values->scalars[FY_TRANSFORM_RANK].i;
}

static ferry_status survey(const fy_routine *self, const fy_values *values, fy_grain *grain) {
    grain->splittable &= (1U << count_outer_axes((const transformer *)self, values)) - 1;
    return FERRY_OK;
}

static ferry_status fit(const fy_routine *self, const fy_values *values, fy_block_layout *layouts) {
    const transformer *own = (const transformer *)self;
    fy_block *input = &layouts[INPUT].block;
    *input = layouts[OUTPUT].block;
    input->count[own->rank - 1] = values->shapes[INPUT][own->rank - 1];
    for (int i = INPUT; i <= OUTPUT; i++) {
        int64_t stride = (int64_t)ferry_type_size(own->types[i]);
        for (int axis = own->rank - 1; axis >= 0; axis--) {
            layouts[i].strides[axis] = stride;
            stride *= layouts[i].block.count[axis];
        }
    }
    return FERRY_OK;
}

static fy_transform transform_of(const transformer *own, const fy_routine_call *call) {
    int outer = count_outer_axes(own, call->values);
    const int64_t *shape =
        call->layouts[fy_is_complex(own->types[INPUT]) ? OUTPUT : INPUT].block.count;
    fy_transform transform = {own->types[INPUT], own->types[OUTPUT], own->rank - outer, .count = 1};
    memcpy(transform.lengths, shape + outer, (size_t)transform.rank * sizeof *shape);
    for (int axis = 0; axis < outer; axis++)
        transform.count *= shape[axis];
    return transform;
}

static ferry_status run(const fy_routine *self, const fy_routine_call *call) {
    const transformer *own = (const transformer *)self;
    fy_cache *cache = call->cache;
    fy_transform transform = transform_of(own, call);
    const fy_transform_plan *plan = NULL;
    FY_TRY(fy_engine_plan_transform(cache->engine, &transform, &plan));
    fy_use uses[] = {[WORK] = {NULL, {0, plan->work_size}, true}};
    for (int i = INPUT; i <= OUTPUT; i++) {
        int64_t size = (int64_t)ferry_type_size(own->types[i]);
        uses[i] = (fy_use){call->buffers[i], fy_window_span(&call->windows[i], own->rank, size),
                           i == OUTPUT || self->spoils >> i & 1};
    }
    if (plan->work_size > 0)
        FY_TRY(fy_cache_acquire(cache, plan->work_size, &uses[WORK].buffer));
    ferry_status status = fy_engine_transform(
        cache->engine, plan->handle, call->values->scalars[FY_TRANSFORM_IS_INVERSE].i, uses);
    fy_buffer_release(cache->device, uses[WORK].buffer);
    return status;
}

static bool has_small_factors(const fy_transform *transform) {
    for (int axis = 0; axis < transform->rank; axis++) {
        int64_t rest = transform->lengths[axis];
        for (int factor = 2; factor <= 7; factor++)
            while (rest % factor == 0)
                rest /= factor;
        if (rest > 1)
            return false;
    }
    return true;
}

/* The limits are those of fy_transform. Real numbers take half the bytes of complex ones. */
fy_routine fy_transform_routine(const fy_transform *transform) {
    bool is_smooth = has_small_factors(transform), is_real = transform->input != transform->output;
    return (fy_routine){.survey = survey,
                        .fit = fit,
                        .run = run,
                        .sets_all = 1U << OUTPUT,
                        .spoils = (uint32_t)!fy_is_complex(transform->output) << INPUT,
                        .alignment = FY_TRANSFORM_ALIGNMENT,
                        .max_block_bytes = is_smooth ? 8 * FY_GIB : FY_GIB,
                        .working = (is_smooth ? 1 : 4) * (is_real ? 2 : 1)};
}

/* The body is a routine's, which is never run. The comment sets its variants apart. */
ferry_status fy_transform_program(fy_device *device, const fy_transform *transform, int rank,
                                  fy_program **program) {
    transformer made = {
        fy_transform_routine(transform), {transform->input, transform->output}, rank};
    fy_text source = {0};
    fy_text_print(&source, "kernel library_transform(in %s src", ferry_type_name(transform->input));
    fy_print_for_axes(&source, "[n${axis}]", rank);
    fy_text_print(&source, ", out %s dst", ferry_type_name(transform->output));
    fy_print_for_axes(&source, "[m${axis}]", rank);
    fy_text_print(&source, ", i64 rank, i64 is_inverse) for (");
    fy_print_for_axes(&source, "${comma}i${axis} < m${axis}", rank);
    fy_text_print(&source, ") { dst");
    fy_print_for_axes(&source, "[i${axis}]", rank);
    fy_text_print(&source, " = 0; src");
    fy_print_for_axes(&source, "[i${axis} + 1]", rank);
    fy_text_print(&source, "; } // %g", made.routine.working);
    ferry_status status = fy_built_in_routine(device, &source, &made.routine, sizeof made, program);
    fy_text_free(&source);
    return status;
}
