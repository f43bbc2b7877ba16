/* The f64 functions that have one right answer. */
#ifndef FY_LANG_LIBRARY_EXACT_F64_H
#define FY_LANG_LIBRARY_EXACT_F64_H

#include "lang/library/arithmetic_f64.h"

/* The bits below the point, in a number that is at least 1. */
static inline u64 fraction_mask_f64(f64 x) {
    i32 exponent = soft_exponent_field(to_bits_f64(x)) - 1023;
    return 0xfffffffffffffull >> (exponent < 0 ? 0 : exponent < 52 ? exponent : 52);
}

/* Adds `bias` to the bits, and drops the fraction. Below 1, `to_one` decides instead. */
static inline f64 round_with_f64(f64 x, u64 bias, bool to_one) {
    if (is_below_f64(x, 0))
        return copysign_f64(to_one ? 1.0 : 0.0, x);
    u64 mask = fraction_mask_f64(x);
    return from_bits_f64((to_bits_f64(x) + (bias & mask)) & ~mask);
}

static inline f64 trunc_f64(f64 x) {
    return round_with_f64(x, 0u, false);
}

static inline f64 floor_f64(f64 x) {
    bool negative = to_bits_f64(x) > 0x8000000000000000ull;
    return round_with_f64(x, negative ? fraction_mask_f64(x) : 0u, negative);
}

static inline f64 ceil_f64(f64 x) {
    return negate_if_f64(true, floor_f64(negate_if_f64(true, x)));
}

static inline f64 round_f64(f64 x) {
    return round_with_f64(x, (fraction_mask_f64(x) >> 1) + 1u, !is_below_f64(x, -1));
}

static inline f64 rint_f64(f64 x) {
    u64 mask = fraction_mask_f64(x);
    bool odd = (to_bits_f64(x) & (mask + 1u)) != 0u;
    return round_with_f64(x, (mask >> 1) + (u64)odd, magnitude_f64(x) > to_bits_f64(0.5));
}

/* Infinity counts. */
static inline bool is_integer_f64(f64 x) {
    return to_bits_f64(trunc_f64(x)) == to_bits_f64(x);
}

static inline f64 fdim_f64(f64 x, f64 y) {
    return x <= y ? 0.0 : x - y;
}

static inline f64 logb_f64(f64 x) {
    if (!is_regular_f64(x))
        return magnitude_f64(x) == 0u ? negate_if_f64(true, infinity_f64()) : absolute_f64(x);
    parts_f64 parts = soft_unpack(to_bits_f64(x));
    return (f64)parts.exponent;
}

static inline f64 nextafter_f64(f64 x, f64 y) {
    u64 from = to_bits_f64(x);
    u64 to = to_bits_f64(y);
    if (soft_is_nan(from) || soft_is_nan(to))
        return not_a_number_f64();
    if (soft_equal(from, to))
        return y;
    if (soft_is_zero(from))
        return from_bits_f64(soft_sign(to) | 1u);
    return from_bits_f64(soft_sign(from ^ to) == 0u && from < to ? from + 1u : from - 1u);
}

/* x - n * y, where n is x / y rounded to nearest or else towards zero. */
static inline f64 residue_f64(f64 x, f64 y, bool nearest) {
    if (!is_finite_f64(x) || is_nan_f64(y) || magnitude_f64(y) == 0u)
        return not_a_number_f64();
    parts_f64 n = soft_unpack(to_bits_f64(x));
    parts_f64 d = soft_unpack(to_bits_f64(y));
    i32 bits = n.exponent - d.exponent;
    if (bits < -1 || magnitude_f64(x) == 0u || !is_finite_f64(y))
        return x;
    long_division division = soft_divide_significands(n.significand, d.significand, bits);
    u64 twice = bits < 0 ? n.significand : division.rest << 1;
    u64 odd = bits < 0 ? 0u : division.quotient & 1u;
    bool over = nearest && twice + odd > d.significand;
    u64 size = over ? (d.significand << 1) - twice : twice;
    return negate_if_f64(over,
                         from_bits_f64(soft_normalize(sign_bit_f64(x), d.exponent + 9, size)));
}

static inline f64 fmod_f64(f64 x, f64 y) {
    return residue_f64(x, y, false);
}

static inline f64 remainder_f64(f64 x, f64 y) {
    return residue_f64(x, y, true);
}

#endif
