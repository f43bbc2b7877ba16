/* Stands in for each back end whose headers were missing from the build, to say so. */
#include "backends/backends.h"

#ifndef FY_HAS_CUDA
static ferry_status count_cuda(int *devices) {
    *devices = 0;
    return FY_FAIL(FERRY_ERROR_NO_DEVICE,
                   "this build has no CUDA; install the CUDA toolkit and build Ferry again");
}

const fy_backend fy_cuda_backend = {
    .name = "cuda", .dialect = FY_DIALECT_CUDA, .count = count_cuda};
#endif
