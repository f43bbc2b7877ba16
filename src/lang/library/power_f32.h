/* Powers and roots of f32. */
#ifndef FY_LANG_LIBRARY_POWER_F32_H
#define FY_LANG_LIBRARY_POWER_F32_H

#include "lang/library/logarithm_f32.h"

/* x * y, where x.high is an upper half. */
static inline twofold_f32 times_twofold_f32(twofold_f32 x, f32 y) {
    f32 upper = upper_half_f32(y);
    twofold_f32 product = {x.high * upper, x.high * (y - upper) + x.low * y};
    return product;
}

static inline f32 pow_f32(f32 x, f32 y) {
    if (magnitude_f32(y) == 0u || x == 1.0f || (x == -1.0f && absolute_f32(y) == infinity_f32()))
        return 1.0f;
    bool negative = sign_bit_f32(x) != 0u;
    bool whole = is_integer_f32(y);
    if (is_nan_f32(x) || is_nan_f32(y) || (negative && is_regular_f32(x) && !whole))
        return not_a_number_f32();
    f32 size = (absolute_f32(x) > 1.0f) == (sign_bit_f32(y) == 0u) ? infinity_f32() : 0.0f;
    if (is_regular_f32(x) && is_finite_f32(y))
        size = grown_f32(exp_growth_f32(times_twofold_f32(precise_log_f32(x), y)), 0);
    return negate_if_f32(negative && whole && !is_integer_f32(0.5f * y), size);
}

/* Newton's method, from a guess that divides the exponent, and the bits below it, by 3. */
static inline f32 cbrt_f32(f32 x) {
    if (!is_regular_f32(x))
        return x;
    parts_f32 parts = unpack_f32(x);
    i32 third = (i32)((u32)(parts.exponent + 300) / 3u) - 100;
    f32 cube = fraction_f32(parts.significand) * power_of_two_f32(parts.exponent - 3 * third);
    f32 root = from_bits_f32(to_bits_f32(cube) / 3u + to_bits_f32(1.0f) / 3u * 2u);
    for (i32 i = 0; i < 3; i++)
        root -= (root - divide_normal_f32(cube, root * root)) * 0.33333334f;
    return copysign_f32(root * power_of_two_f32(third), x);
}

static inline f32 hypot_f32(f32 x, f32 y) {
    bool swap = magnitude_f32(x) < magnitude_f32(y);
    f32 larger = absolute_f32(swap ? y : x);
    f32 smaller = absolute_f32(swap ? x : y);
    if (!is_finite_f32(larger) || magnitude_f32(smaller) == 0u)
        return smaller == infinity_f32() ? smaller : larger;
    parts_f32 p = unpack_f32(larger);
    parts_f32 q = unpack_f32(smaller);
    i32 gap = p.exponent - q.exponent;
    f32 a = fraction_f32(p.significand);
    f32 b = fraction_f32(q.significand) * power_of_two_f32(gap < 32 ? -gap : -32);
    return scale_f32(sqrt_f32(a * a + b * b), p.exponent);
}

#endif
