/* transpose(), for any instruction set. The file that includes this defines:
 *   TARGET        the attribute that enables its instructions
 *   vector        a whole number of 16-byte lanes
 *   load_lanes()  a vector whose lanes lie a given distance apart
 *   zip()         in each lane, alternate elements from the low or the high halves of two vectors
 */
#ifndef FY_PACK_VECTOR_TRANSPOSE_H
#define FY_PACK_VECTOR_TRANSPOSE_H

#include "base/math.h"
#include "pack/routines.h"

#include <string.h>

/* Each lane holds a square of elements. The squares lie one below another in the source, and so
 * side by side in the destination. */
TARGET FY_INLINE void transpose_squares(char *to, int64_t to_pitch, const char *from,
                                        int64_t from_pitch, int64_t size, int64_t lanes) {
    const int64_t side = FY_LANE / size;
    vector rows[FY_LANE], zipped[FY_LANE];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        rows[i] = load_lanes(from + i * from_pitch, lanes > 1 ? side * from_pitch : 0);
#pragma GCC unroll 4
    for (int round = 0; round < __builtin_ctzll(side); round++) {
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            zipped[i] = zip(rows[i / 2], rows[(i + side) / 2], size, i % 2);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++) {
        vector row = rows[i];
        memcpy(to + i * to_pitch, &row, lanes * FY_LANE);
    }
}

/* The last squares in each direction step back to overlap their neighbours, so no edge is left. */
TARGET FY_INLINE void transpose_in_lanes(char *to, const char *from, fy_matrix matrix, int64_t size,
                                         int64_t lanes) {
    int64_t across = FY_LANE / size, down = across * lanes;
    int64_t to_pitch = matrix.height * size, from_pitch = matrix.width * size;
    for (int64_t top = 0; top < matrix.height; top += down) {
        int64_t y = fy_min(top, matrix.height - down);
        for (int64_t left = 0; left < matrix.width; left += across) {
            int64_t x = fy_min(left, matrix.width - across);
            transpose_squares(to + x * to_pitch + y * size, to_pitch,
                              from + y * from_pitch + x * size, from_pitch, size, lanes);
        }
    }
}

TARGET FY_INLINE void transpose_sized(char *to, const char *from, fy_matrix matrix, int64_t size) {
    if (matrix.height * size >= (int64_t)sizeof(vector))
        transpose_in_lanes(to, from, matrix, size, sizeof(vector) / FY_LANE);
    else
        transpose_in_lanes(to, from, matrix, size, 1);
}

TARGET static void transpose(char *to, const char *from, fy_matrix matrix) {
    switch (matrix.element_size) {
    case 1: transpose_sized(to, from, matrix, 1); break;
    case 2: transpose_sized(to, from, matrix, 2); break;
    case 4: transpose_sized(to, from, matrix, 4); break;
    default: transpose_sized(to, from, matrix, 8); break;
    }
}

#endif
