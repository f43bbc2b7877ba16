/* Takes an f32 apart and puts one together. A magnitude is the bits without the sign. Magnitudes
 * order as their floats do, with NaN last, and no device flushes them. */
#ifndef FY_LANG_LIBRARY_BITS_F32_H
#define FY_LANG_LIBRARY_BITS_F32_H

static inline u32 magnitude_f32(f32 x) {
    return to_bits_f32(x) & 0x7fffffffu;
}

static inline u32 sign_bit_f32(f32 x) {
    return to_bits_f32(x) & 0x80000000u;
}

static inline f32 absolute_f32(f32 x) {
    return from_bits_f32(magnitude_f32(x));
}

static inline f32 copysign_f32(f32 x, f32 sign) {
    return from_bits_f32(magnitude_f32(x) | sign_bit_f32(sign));
}

static inline f32 negate_if_f32(bool negate, f32 x) {
    return from_bits_f32(to_bits_f32(x) ^ (negate ? 0x80000000u : 0u));
}

static inline f32 infinity_f32(void) {
    return from_bits_f32(0x7f800000u);
}

static inline f32 not_a_number_f32(void) {
    return from_bits_f32(0x7fc00000u);
}

static inline bool is_nan_f32(f32 x) {
    return magnitude_f32(x) > 0x7f800000u;
}

static inline bool is_finite_f32(f32 x) {
    return magnitude_f32(x) < 0x7f800000u;
}

/* Finite, and not zero. */
static inline bool is_regular_f32(f32 x) {
    return magnitude_f32(x) - 1u < 0x7f7fffffu;
}

/* From -126 to 127. */
static inline f32 power_of_two_f32(i32 exponent) {
    return from_bits_f32((u32)(exponent + 127) << 23);
}

/* significand * 2^(exponent - 23), with bit 23 leading. */
typedef struct {
    u32 significand;
    i32 exponent;
} parts_f32;

/* Of a regular number's magnitude. */
static inline parts_f32 unpack_f32(f32 x) {
    u32 magnitude = magnitude_f32(x);
    bool denormal = magnitude < 0x800000u;
    i32 shift = denormal ? leading_zeros(magnitude) - 8 : 0;
    parts_f32 parts = {((magnitude << shift) & 0x7fffffu) | 0x800000u,
                       denormal ? -126 - shift : (i32)(magnitude >> 23) - 127};
    return parts;
}

/* From 1 to 2. */
static inline f32 fraction_f32(u32 significand) {
    return from_bits_f32(significand + 0x3f000000u);
}

/* By any count that is not negative. The last bit is set if any were lost. */
static inline u32 shift_sticky_u32(u32 x, i32 count) {
    i32 shift = count < 31 ? count : 31;
    u32 kept = x >> shift;
    return kept | (u32)(kept << shift != x);
}

/* The f32 nearest to digits * 2^(exponent - 30), where bit 30 leads. */
static inline f32 pack_f32(u32 sign, i32 exponent, u32 digits) {
    bool denormal = exponent < -126;
    u32 aligned = shift_sticky_u32(digits, denormal ? -126 - exponent : 0);
    u32 rounded = (aligned + 63u + ((aligned >> 7) & 1u)) >> 7;
    u32 magnitude = (denormal ? 0u : (u32)(exponent + 126) << 23) + rounded;
    return from_bits_f32(sign | (exponent > 127 ? 0x7f800000u : magnitude));
}

/* x * 2^exponent, rounded once. */
static inline f32 scale_f32(f32 x, i32 exponent) {
    parts_f32 parts = unpack_f32(x);
    f32 scaled = pack_f32(sign_bit_f32(x), parts.exponent + exponent, parts.significand << 7);
    return is_regular_f32(x) ? scaled : x;
}

#endif
