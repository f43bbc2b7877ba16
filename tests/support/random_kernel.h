/* Seeded random kernels that always end. All have this signature, with random types and borders:
 *
 *   kernel random(in A src[sh][sw] BORDER, in B table[m] BORDER, out i32 dst[h][w],
 *                 inout i32 io[h][w], reduce(+) i32 bins[8], i32 p, i64 q, f32 s)
 *       for (y < h, x < w) */
#ifndef TESTS_SUPPORT_RANDOM_KERNEL_H
#define TESTS_SUPPORT_RANDOM_KERNEL_H

#include "base/text.h"
#include "base/types.h"
#include "support/test.h"

enum { RANDOM_SRC, RANDOM_TABLE, RANDOM_DST, RANDOM_IO, RANDOM_BINS, RANDOM_ARRAYS };
enum { RANDOM_BIN_COUNT = 8 };

/* Appends the source. A `tame` kernel has no floats and no races, and cannot fault unless an array
 * is empty. */
void write_random_kernel(rng *source, bool tame, fy_text *text);

/* Mostly small; at times at an edge of its type, or not finite. */
fy_number random_number(rng *source, ferry_type type);

#endif
