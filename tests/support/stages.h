/* A few kernels over i32 images, from which tests build pipelines. */
#ifndef TESTS_SUPPORT_STAGES_H
#define TESTS_SUPPORT_STAGES_H

#include "support/fixture.h"

/* As compile(), for `text` and then the stages. `name` is NULL for the pipeline in `text`. Each
 * stage writes `b`, and may read `a` and `c` and take a scalar `k`. */
ferry_kernel *compile_with_stages(const char *text, const char *name);

#endif
