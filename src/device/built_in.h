/* The kernels that Ferry writes for itself. A device keeps each program, found by its source. Any
 * thread may ask for one. */
#ifndef FY_DEVICE_BUILT_IN_H
#define FY_DEVICE_BUILT_IN_H

#include "device/program.h"

/* One of Ferry's own kernels. It lives as long as the device. */
ferry_status fy_built_in_program(fy_device *device, const fy_text *source, fy_program **program);

/* One that a routine runs. The first call for a source copies `size` bytes of it. */
ferry_status fy_built_in_routine(fy_device *device, const fy_text *source,
                                 const struct fy_routine *routine, size_t size,
                                 fy_program **program);

/* Appends a template for each axis. Its holes are axis, and comma, which is empty for the first. */
void fy_print_for_axes(fy_text *source, const char *pattern, int rank);

/* One from a template, with the holes type, shape, index and loops. Its scalars are the extents. */
ferry_status fy_pointwise_program(fy_device *device, const char *pattern, ferry_type type, int rank,
                                  fy_program **program);

/* The built-in dst[i0]...[in] = src[i0]...[in] on words of 1, 2, 4 or 8 bytes. Its arrays are `src`
 * then `dst`, and its scalars are the extents. */
ferry_status fy_copy_program(fy_device *device, int64_t word, int rank, fy_program **program);

/* The same on any type and rank. */
ferry_status fy_typed_copy_program(fy_device *device, ferry_type type, int rank,
                                   fy_program **program);

/* Likewise, but it reduces `src` into `dst` as the array is reduced. */
ferry_status fy_combine_program(fy_device *device, const fy_ir_array *array, fy_program **program);

/* The same into a `dst` of another type. */
ferry_status fy_apply_program(fy_device *device, const fy_ir_array *partial, ferry_type type,
                              fy_program **program);

/* The copy of bytes, with a third array `before`: it copies just those that differ from it. */
ferry_status fy_merge_program(fy_device *device, int rank, fy_program **program);

/* No other thread may be asking for one. */
void fy_device_drop_built_ins(fy_device *device);

#endif
