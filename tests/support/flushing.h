/* Has this thread's float arithmetic treat denormals as zero, as a GPU's may. */
#ifndef TESTS_SUPPORT_FLUSHING_H
#define TESTS_SUPPORT_FLUSHING_H

#include <stdbool.h>

/* Each calls `function` with or without flushing, and then puts the usual mode back. */
float call_unary(bool flush, float (*function)(float), float a);
float call_binary(bool flush, float (*function)(float, float), float a, float b);
float call_ternary(bool flush, float (*function)(float, float, float), float a, float b, float c);

#endif
