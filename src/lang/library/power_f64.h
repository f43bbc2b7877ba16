/* Powers and roots of f64. */
#ifndef FY_LANG_LIBRARY_POWER_F64_H
#define FY_LANG_LIBRARY_POWER_F64_H

#include "lang/library/logarithm_f64.h"

/* x * y, where x.high is an upper half. */
static inline twofold_f64 times_twofold_f64(twofold_f64 x, f64 y) {
    f64 upper = upper_half_f64(y);
    twofold_f64 product = {x.high * upper, x.high * (y - upper) + x.low * y};
    return product;
}

static inline f64 pow_f64(f64 x, f64 y) {
    bool negative = sign_bit_f64(x) != 0u;
    bool unit = magnitude_f64(x) == to_bits_f64(1.0);
    if (magnitude_f64(y) == 0u || (unit && (!negative || magnitude_f64(y) == soft_infinity())))
        return 1.0;
    bool whole = is_integer_f64(y);
    if (is_nan_f64(x) || is_nan_f64(y) || (negative && is_regular_f64(x) && !whole))
        return not_a_number_f64();
    f64 size = is_below_f64(x, 0) == (sign_bit_f64(y) != 0u) ? infinity_f64() : 0.0;
    if (is_regular_f64(x) && is_finite_f64(y))
        size = grown_f64(exp_growth_f64(times_twofold_f64(precise_log_f64(x), y)), 0);
    bool odd = whole && is_below_f64(y, 53) && (to_bits_f64(y) & (fraction_mask_f64(y) + 1u)) != 0u;
    return negate_if_f64(negative && odd, size);
}

/* As cbrt_f32(). */
static inline f64 cbrt_f64(f64 x) {
    if (!is_regular_f64(x))
        return x;
    parts_f64 parts = soft_unpack(to_bits_f64(x));
    i32 third = (i32)((u32)(parts.exponent + 3000) / 3u) - 1000;
    f64 cube = compose_f64(parts.significand, parts.exponent - 3 * third);
    u32 guess = high_word(to_bits_f64(cube)) / 3u + high_word(to_bits_f64(1.0)) / 3u * 2u;
    f64 root = from_bits_f64(join_words(guess, 0u));
    for (i32 i = 0; i < 4; i++)
        root -= (root - cube / (root * root)) * 0.3333333333333333;
    return copysign_f64(root * power_of_two_f64(third), x);
}

static inline f64 hypot_f64(f64 x, f64 y) {
    bool swap = magnitude_f64(x) < magnitude_f64(y);
    u64 larger = magnitude_f64(swap ? y : x);
    u64 smaller = magnitude_f64(swap ? x : y);
    if (!soft_is_finite(larger) || smaller == 0u)
        return from_bits_f64(smaller == soft_infinity() ? smaller : larger);
    parts_f64 p = soft_unpack(larger);
    parts_f64 q = soft_unpack(smaller);
    i32 gap = p.exponent - q.exponent;
    f64 a = compose_f64(p.significand, 0);
    f64 b = compose_f64(q.significand, gap < 64 ? -gap : -64);
    return scale_f64(sqrt_f64(a * a + b * b), p.exponent);
}

#endif
