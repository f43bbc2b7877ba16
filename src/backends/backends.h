#ifndef FY_BACKENDS_BACKENDS_H
#define FY_BACKENDS_BACKENDS_H

#include "device/backend.h"

extern const fy_backend fy_cpu_backend;
extern const fy_backend fy_cuda_backend;
extern const fy_backend fy_opencl_backend;
extern const fy_backend fy_vulkan_backend;
extern const fy_backend fy_webgpu_backend;

/* Standard WGSL has nothing of 64 bits. */
#define FY_WGSL_TARGET                                                                             \
    { FY_DIALECT_WGSL, .lacks_i64 = true, .lacks_f64 = true, .lacks_wide_atomics = true }

#endif
