/* The shader library's math functions, as the C compiler builds them. */
#ifndef TESTS_SUPPORT_LIBRARY_ON_HOST_H
#define TESTS_SUPPORT_LIBRARY_ON_HOST_H

#include "support/math_reference.h"

/* `flush` has f32 arithmetic treat denormals as zero. */
double library_result(fy_function function, const math_case *at, bool flush);

#endif
