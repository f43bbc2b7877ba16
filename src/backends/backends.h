#ifndef FY_BACKENDS_BACKENDS_H
#define FY_BACKENDS_BACKENDS_H

#include "device/backend.h"

extern const fy_backend fy_cpu_backend;
extern const fy_backend fy_cuda_backend;

#endif
