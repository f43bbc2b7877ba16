/* Finding cuFFT. It is loaded at run time, and is optional, so its header is not needed: these are
 * the declarations of its releases 11 and 12. A result of 0 is success. */
#ifndef FY_BACKENDS_CUDA_CUFFT_LIBRARY_H
#define FY_BACKENDS_CUDA_CUFFT_LIBRARY_H

#include "backends/cuda/nvrtc_library.h"

#include <cuda.h>

enum { FY_CUFFT_ALLOC_FAILED = 2, FY_CUFFT_FORWARD = -1, FY_CUFFT_INVERSE = 1 };

typedef enum fy_cufft_type {
    FY_CUFFT_C2C = 0x29,
    FY_CUFFT_R2C = 0x2a,
    FY_CUFFT_C2R = 0x2c,
    FY_CUFFT_Z2Z = 0x69,
    FY_CUFFT_D2Z = 0x6a,
    FY_CUFFT_Z2D = 0x6c,
} fy_cufft_type;

#define FY_CUFFT_CALLS(X)                                                                          \
    X(cufftCreate, int *plan)                                                                      \
    X(cufftDestroy, int plan)                                                                      \
    X(cufftSetAutoAllocation, int plan, int allocates)                                             \
    X(cufftMakePlanMany64, int plan, int rank, long long *lengths, long long *input_shape,         \
      long long input_stride, long long input_distance, long long *output_shape,                   \
      long long output_stride, long long output_distance, fy_cufft_type type, long long count,     \
      size_t *work_size)                                                                           \
    X(cufftSetStream, int plan, CUstream stream)                                                   \
    X(cufftSetWorkArea, int plan, void *work)                                                      \
    X(cufftExecC2C, int plan, void *input, void *output, int direction)                            \
    X(cufftExecR2C, int plan, void *input, void *output)                                           \
    X(cufftExecC2R, int plan, void *input, void *output)                                           \
    X(cufftExecZ2Z, int plan, void *input, void *output, int direction)                            \
    X(cufftExecD2Z, int plan, void *input, void *output)                                           \
    X(cufftExecZ2D, int plan, void *input, void *output)

typedef struct fy_cufft {
#define FY_CUFFT_POINTER(name, ...) int (*(name))(__VA_ARGS__);
    FY_CUFFT_CALLS(FY_CUFFT_POINTER)
#undef FY_CUFFT_POINTER
} fy_cufft;

/* Loads the cuFFT of a major release of CUDA, 12 or 13, from wherever the loader finds it, or else
 * from near the compiler or from a toolkit. */
bool fy_cufft_load(int release, const fy_nvrtc *compiler, fy_cufft *calls);

#endif
