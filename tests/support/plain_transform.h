/* An fy_transform, by the sums that define it. */
#ifndef TESTS_SUPPORT_PLAIN_TRANSFORM_H
#define TESTS_SUPPORT_PLAIN_TRANSFORM_H

#include "device/backend.h"

#include <complex.h>

/* Of an array of any type of number. */
double complex complex_element(ferry_type type, const void *array, int64_t at);

/* The bytes of the side that has this type. */
int64_t plain_transform_bytes(const fy_transform *transform, ferry_type side);

/* None for short lines, and else as much as a library may ask for. */
int64_t plain_transform_work(const fy_transform *transform);

/* A real output takes the real part. Gives false if the imaginary one was not small. */
bool plain_transform(const fy_transform *transform, bool is_inverse, const void *input,
                     void *output);

#endif
