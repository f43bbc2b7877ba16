/* Takes the bits of an f64 apart and puts them together, without the type itself. */
#ifndef FY_LANG_LIBRARY_BITS_F64_H
#define FY_LANG_LIBRARY_BITS_F64_H

#include "lang/library/bits_f32.h"

static inline u32 high_word(u64 x) {
    return (u32)(x >> 32);
}

static inline u64 join_words(u32 high, u32 low) {
    return (u64)high << 32 | low;
}

static inline i32 leading_zeros_u64(u64 x) {
    bool narrow = high_word(x) == 0u;
    return leading_zeros(narrow ? (u32)x : high_word(x)) + (narrow ? 32 : 0);
}

/* By any count that is not negative. The last bit is set if any were lost. */
static inline u64 shift_sticky_u64(u64 x, i32 count) {
    i32 shift = count < 63 ? count : 63;
    u32 lost = (shift >= 32 ? high_word(x) : (u32)x) & ((1u << (shift & 31)) - 1u);
    return x >> shift | (u64)((lost | (shift >= 32 ? (u32)x : 0u)) != 0u);
}

static inline u64 soft_magnitude(u64 a) {
    return a & 0x7fffffffffffffffull;
}

static inline u64 soft_sign(u64 a) {
    return a & 0x8000000000000000ull;
}

static inline u64 soft_infinity(void) {
    return 0x7ff0000000000000ull;
}

static inline u64 soft_not_a_number(void) {
    return 0x7ff8000000000000ull;
}

static inline i32 soft_exponent_field(u64 a) {
    return (i32)((high_word(a) >> 20) & 0x7ffu);
}

static inline bool soft_is_zero(u64 a) {
    return soft_magnitude(a) == 0u;
}

static inline bool soft_is_finite(u64 a) {
    return soft_exponent_field(a) != 0x7ff;
}

static inline bool soft_is_nan(u64 a) {
    return soft_magnitude(a) > soft_infinity();
}

/* Finite, and not zero. */
static inline bool soft_is_regular(u64 a) {
    return soft_is_finite(a) && !soft_is_zero(a);
}

/* significand * 2^(exponent - 52) */
typedef struct {
    u64 significand;
    i32 exponent;
} parts_f64;

/* Of a finite number's magnitude. Bit 52 is clear in a denormal's significand. */
static inline parts_f64 soft_fields(u64 a) {
    i32 field = soft_exponent_field(a);
    u32 high = (high_word(a) & 0xfffffu) | (field != 0 ? 0x100000u : 0u);
    parts_f64 parts = {join_words(high, (u32)a), field != 0 ? field - 1023 : -1022};
    return parts;
}

/* Of a regular number's magnitude. Bit 52 leads. */
static inline parts_f64 soft_unpack(u64 a) {
    parts_f64 fields = soft_fields(a);
    i32 shift = leading_zeros_u64(fields.significand) - 11;
    parts_f64 parts = {fields.significand << shift, fields.exponent - shift};
    return parts;
}

/* Drops 10 bits. Bit 62 carries into the exponent field, so `field` is one less than that. */
static inline u64 soft_round(i32 field, u64 digits) {
    u64 rounded = (digits + (511u + (((u32)digits >> 10) & 1u))) >> 10;
    return join_words((u32)field << 20, 0u) + rounded;
}

/* The number nearest to digits * 2^(exponent - 62), where bit 62 leads. */
static inline u64 soft_pack(u64 sign, i32 exponent, u64 digits) {
    bool denormal = exponent < -1022;
    u64 aligned = shift_sticky_u64(digits, denormal ? -1022 - exponent : 0);
    u64 magnitude = soft_round(denormal ? 0 : exponent + 1022, aligned);
    return sign | (exponent > 1023 ? soft_infinity() : magnitude);
}

/* The same for any digits below 2^63. */
static inline u64 soft_normalize(u64 sign, i32 exponent, u64 digits) {
    i32 shift = leading_zeros_u64(digits) - 1;
    return soft_pack(sign, digits != 0u ? exponent - shift : -1023, digits << shift);
}

#endif
