/* The larger parts of OpenCL's and CUDA's fy_hl_api. A translation keeps one kernel of a module, so
 * that no other is compiled along with it. */
#ifndef FY_HALIDE_SOURCES_H
#define FY_HALIDE_SOURCES_H

#include "runtime.h"

ferry_status fy_hl_choose_opencl(void *user, int *index);
ferry_status fy_hl_translate_opencl(const char *source, const fy_hl_call *call,
                                    fy_hl_recipe *recipe);

/* `registers` is the most that a thread may use. */
ferry_status fy_hl_translate_ptx(const char *source, const fy_hl_call *call, int registers,
                                 fy_hl_recipe *recipe);

#endif
