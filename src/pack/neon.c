#include "pack/routines.h"

#if defined(__aarch64__) && defined(__AARCH64EL__)
#include <arm_neon.h>

#define TARGET

typedef uint8x16_t vector, lane;

FY_INLINE vector load_lanes(const char *from, int64_t distance) {
    (void)distance;
    return vld1q_u8((const uint8_t *)from);
}

#define ZIP(bits, a, b, is_high)                                                                   \
    (vector)((is_high)                                                                             \
                 ? vzip2q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b))    \
                 : vzip1q_u##bits(vreinterpretq_u##bits##_u8(a), vreinterpretq_u##bits##_u8(b)))

FY_INLINE vector zip(vector a, vector b, int64_t size, bool is_high) {
    switch (size) {
    case 1: return is_high ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
    case 2: return ZIP(16, a, b, is_high);
    case 4: return ZIP(32, a, b, is_high);
    default: return ZIP(64, a, b, is_high);
    }
}

FY_INLINE lane look_up(lane bytes, lane picks) {
    return vqtbl1q_u8(bytes, picks);
}

#include "pack/lane_shuffle.h"
#include "pack/vector_transpose.h"

/* Arm's cores notice a run of whole-line stores and stream it unasked. */
const fy_routines *fy_neon_routines(void) {
    static const fy_routines routines = {"neon", FY_LANE, false, shuffle, transpose};
    return &routines;
}
#else
const fy_routines *fy_neon_routines(void) {
    return NULL;
}
#endif
