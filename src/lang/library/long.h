/* Division and conversion of 64-bit integers, for a target that holds them as two words. */
#ifndef FY_LANG_LIBRARY_LONG_H
#define FY_LANG_LIBRARY_LONG_H

#include "lang/library/arithmetic_f32.h"
#include "lang/library/bits_f64.h"

static inline f32 long_to_f32(u64 a) {
    i32 zeros = leading_zeros_u64(a | 1u);
    u64 top = a << zeros;
    u32 digits = high_word(top) >> 1 | (u32)((top & 0x1ffffffffull) != 0u);
    return a != 0u ? pack_f32(0u, 63 - zeros, digits) : 0.0f;
}

/* A negative number comes out in two's complement. */
static inline u64 long_from_f32(f32 x) {
    i32 exponent = (i32)(magnitude_f32(x) >> 23) - 127;
    u64 top = join_words(to_bits_f32(x) << 8 | 0x80000000u, 0u);
    u64 size = exponent < 0 ? 0u : top >> ((63 - exponent) & 63);
    return sign_bit_f32(x) != 0u ? 0u - size : size;
}

static inline f32 long_estimate(u64 a) {
    return (f32)high_word(a) * 0x1p32f + (f32)(u32)a;
}

typedef struct {
    u64 quotient;
    u64 rest;
} long_division;

/* Each round takes away a slight underestimate of what is left, which gains 18 bits. */
static inline long_division long_divide_fully(u64 a, u64 b) {
    long_division result = {0u, a};
    if (b == 0u)
        return result;
    if (high_word(a | b) == 0u) {
        result.quotient = (u32)a / (u32)b;
        result.rest = (u32)a % (u32)b;
        return result;
    }
    f32 inverse = rough_inverse_f32(long_estimate(b)) * (1.0f - 0x1p-19f);
    while (result.rest >= b) {
        f32 estimate = long_estimate(result.rest) * inverse;
        u64 step = long_from_f32(estimate > 1.0f ? estimate : 1.0f);
        result.quotient += step;
        result.rest -= step * b;
    }
    return result;
}

static inline u64 long_divide(u64 a, u64 b) {
    long_division result = long_divide_fully(a, b);
    return result.quotient;
}

static inline u64 long_remainder(u64 a, u64 b) {
    long_division result = long_divide_fully(a, b);
    return result.rest;
}

#endif
