#include "support/plain_transform.h"

#include <math.h>

double complex complex_element(ferry_type type, const void *array, int64_t at) {
    ferry_type part = fy_part_type(type);
    const char *element = (const char *)array + at * (int64_t)ferry_type_size(type);
    fy_number real = fy_load_number(part, element);
    if (fy_is_complex(type))
        return real.f + I * fy_load_number(part, element + ferry_type_size(part)).f;
    return fy_is_float(type) ? real.f : (double)real.i;
}

/* Along the last axis of the side that has this type. */
static int64_t width_of(const fy_transform *transform, ferry_type side) {
    int64_t length = transform->lengths[transform->rank - 1];
    return transform->input != transform->output && fy_is_complex(side) ? length / 2 + 1 : length;
}

static int64_t count_rows(const fy_transform *transform) {
    int64_t rows = 1;
    for (int axis = 0; axis < transform->rank - 1; axis++)
        rows *= transform->lengths[axis];
    return rows;
}

int64_t plain_transform_bytes(const fy_transform *transform, ferry_type side) {
    return transform->count * count_rows(transform) * width_of(transform, side) *
           (int64_t)ferry_type_size(side);
}

int64_t plain_transform_work(const fy_transform *transform) {
    int64_t length = transform->lengths[transform->rank - 1];
    int64_t size = 2 * (int64_t)ferry_type_size(fy_part_type(transform->input));
    int64_t numbers = length <= 8 ? 0 : length % 11 == 0 ? 8 : 2;
    return transform->count * count_rows(transform) * length * numbers * size;
}

/* The turns that the outer axes give between two rows. */
static double turns_between(const fy_transform *transform, int64_t row, int64_t other) {
    double turns = 0;
    for (int axis = transform->rank - 2; axis >= 0; axis--) {
        int64_t length = transform->lengths[axis];
        turns += (double)(row % length * (other % length)) / (double)length;
        row /= length;
        other /= length;
    }
    return turns;
}

/* `first` is the block's first row. `*size` takes the sum of the terms' magnitudes. */
static double complex sum_at(const fy_transform *transform, bool is_inverse, const void *input,
                             int64_t first, int64_t row, int64_t column, double *size) {
    int64_t length = transform->lengths[transform->rank - 1];
    int64_t width = width_of(transform, transform->input);
    double complex sum = 0;
    for (int64_t y = 0; y < count_rows(transform); y++) {
        for (int64_t x = 0; x < width; x++) {
            double turns = turns_between(transform, row, y) + (double)(column * x) / (double)length;
            double complex term =
                complex_element(transform->input, input, (first + y) * width + x) *
                cexp((is_inverse ? 2 : -2) * M_PI * I * turns);
            bool has_opposite = !fy_is_complex(transform->output) && x > 0 && 2 * x < length;
            sum += has_opposite ? term + conj(term) : term;
            *size += cabs(term);
        }
    }
    return sum;
}

bool plain_transform(const fy_transform *transform, bool is_inverse, const void *input,
                     void *output) {
    ferry_type part = fy_part_type(transform->output);
    int64_t rows = count_rows(transform), width = width_of(transform, transform->output);
    char *next = output;
    bool is_sound = true;
    for (int64_t row = 0; row < transform->count * rows; row++) {
        for (int64_t x = 0; x < width; x++) {
            double size = 0;
            double complex sum =
                sum_at(transform, is_inverse, input, row - row % rows, row % rows, x, &size);
            for (int i = 0; i <= fy_is_complex(transform->output); i++) {
                fy_store_number(part, (fy_number){.f = i ? cimag(sum) : creal(sum)}, next);
                next += ferry_type_size(part);
            }
            is_sound &= fy_is_complex(transform->output) || fabs(cimag(sum)) <= 1e-6 * size;
        }
    }
    return is_sound;
}
