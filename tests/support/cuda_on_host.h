/* Runs generated CUDA with no GPU: it is compiled as C, and a block's threads are fibres. */
#ifndef TESTS_SUPPORT_CUDA_ON_HOST_H
#define TESTS_SUPPORT_CUDA_ON_HOST_H

#include "backends/cpu/native.h"
#include "lang/emit.h"

/* Goes before C whose speed does not matter. */
#define COMPILE_QUICKLY "#pragma GCC optimize(\"O0\")\n#pragma clang optimize off\n"

void build_cuda_on_host(const char *cuda, int binding_count, fy_native_kernel *kernel);

/* Each thread runs until its next barrier or shuffle, so a missing barrier gives a wrong answer.
 * Fails the test if the threads of a block do not all reach the same one. */
void run_cuda_on_host(const fy_native_kernel *kernel, const fy_arguments *arguments,
                      char *const bindings[FY_MAX_BINDINGS]);

#endif
