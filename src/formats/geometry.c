/* What a kernel's new output inherits from its inputs. */
#include "context/context.h"
#include "formats/axes.h"

#include <string.h>

static bool has_shape(const ferry_geometry *input, const ferry_geometry *output) {
    return input->rank == output->rank &&
           memcmp(input->shape, output->shape, (size_t)input->rank * sizeof *input->shape) == 0;
}

static bool can_lend(const ferry_geometry *input) {
    return input->has_metadata || fy_names_an_axis(input->axes);
}

/* The outer edges stay where they are, and an index stands for the middle of its element. */
static void resize_axis(ferry_axis *axis, int64_t old, int64_t new) {
    double scale = axis->scale * (double)old / (double)(new ? new : 1);
    axis->offset += (scale - axis->scale) / 2;
    axis->scale = scale;
    axis->is_partial = true;
}

static void forget_position(ferry_axis *axis) {
    axis->scale = axis->offset = 0;
    axis->is_partial = true;
}

/* With `is_warped`, anything may have moved anywhere in space. */
static void lend(const ferry_geometry *input, bool is_warped, ferry_geometry *output) {
    output->has_metadata = input->has_metadata;
    output->is_whole = input->is_whole && has_shape(input, output) && !is_warped;
    for (int i = 0; i < output->rank; i++) {
        ferry_axis *axis = &output->axes[i];
        *axis = input->axes[i];
        fy_complete_axis(axis);
        if (is_warped && !fy_is_spared(axis))
            forget_position(axis);
        else if (input->shape[i] != output->shape[i])
            resize_axis(axis, input->shape[i], output->shape[i]);
    }
}

/* Whether a standard kernel puts the values where its input's positions no longer hold. */
static bool warps(const char *standard) {
    static const char *const names[] = {"affine", "affine_transform", "map_coordinates", "zoom"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++)
        if (strcmp(standard, names[i]) == 0)
            return true;
    return false;
}

/* The lender is the first input of the output's shape that has anything to lend. That of a kernel
 * which resamples is its `src`, whatever the shape. */
ferry_status ferry_inherit_geometry(const char *standard, size_t count,
                                    const ferry_geometry *inputs, ferry_geometry *output,
                                    int32_t *lender) {
    FY_REQUIRE((inputs != NULL || count == 0) && output != NULL && lender != NULL);
    FY_REQUIRE(output->rank >= 0 && output->rank <= FERRY_MAX_RANK);
    FY_REQUIRE_UNRESERVED(output);
    bool is_warped = standard && warps(standard);
    bool resamples = is_warped || (standard && strcmp(standard, "resize") == 0);
    *lender = -1;
    for (size_t i = 0; i < count && *lender < 0; i++) {
        const ferry_geometry *input = &inputs[i];
        FY_REQUIRE_UNRESERVED(input);
        bool fits = resamples ? i == 0 && input->rank == output->rank : has_shape(input, output);
        if (fits && can_lend(input)) {
            lend(input, is_warped, output);
            *lender = (int32_t)i;
        }
    }
    return FERRY_OK;
}
