/* The routine that hands each batch of a Fourier transform to the back end's library. */
#ifndef FY_RUN_KERNEL_TRANSFORM_ROUTINE_H
#define FY_RUN_KERNEL_TRANSFORM_ROUTINE_H

#include "run/kernel/routine.h"

/* Its scalars. The extents of its input follow them, and then those of its output. */
enum { FY_TRANSFORM_RANK, FY_TRANSFORM_IS_INVERSE, FY_TRANSFORM_SCALARS };

/* It transforms the last axes of its input into its output, and the others may be cut. */
fy_routine fy_transform_routine(const fy_transform *transform);

/* The same as a program, for arrays of that rank. Any thread may ask for one. */
ferry_status fy_transform_program(fy_device *device, const fy_transform *transform, int rank,
                                  fy_program **program);

#endif
