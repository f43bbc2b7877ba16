/* NVRTC, loaded at run time. It needs no GPU. `architecture` is 90 for sm_90. */
#ifndef FY_BACKENDS_CUDA_COMPILER_H
#define FY_BACKENDS_CUDA_COMPILER_H

#include "device/backend.h"

/* Loads it, once, and appends its version and options. This comes before any compiling. */
ferry_status fy_nvrtc_describe(int architecture, fy_text *identity);

/* Appends an image that the driver can load. If there is an `entry`, a name in C++ such as
 * "filters::scale<float>", `symbol` gets the image's name for it. */
ferry_status fy_nvrtc_compile(int architecture, const fy_source *source, const char *entry,
                              fy_text *image, fy_text *symbol);

#endif
