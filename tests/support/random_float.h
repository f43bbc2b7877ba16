/* Floats that favour the hard cases: special values, denormals, long runs of equal bits. */
#ifndef TESTS_SUPPORT_RANDOM_FLOAT_H
#define TESTS_SUPPORT_RANDOM_FLOAT_H

#include "support/test.h"

/* Of any length, and often made of a few runs of ones and zeros. */
uint64_t random_integer(rng *source);
float random_f32(rng *source);
double random_f64(rng *source);

#endif
