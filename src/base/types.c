#include "base/types.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    size_t size;
} types[] = {
    [FERRY_BOOL] = {"bool", 1}, [FERRY_I8] = {"i8", 1},   [FERRY_I16] = {"i16", 2},
    [FERRY_I32] = {"i32", 4},   [FERRY_I64] = {"i64", 8}, [FERRY_U8] = {"u8", 1},
    [FERRY_U16] = {"u16", 2},   [FERRY_U32] = {"u32", 4}, [FERRY_U64] = {"u64", 8},
    [FERRY_F16] = {"f16", 2},   [FERRY_F32] = {"f32", 4}, [FERRY_F64] = {"f64", 8},
    [FERRY_RAW] = {"raw", 0},
};

static bool is_type(ferry_type type) {
    return type >= FERRY_BOOL && type <= FERRY_RAW;
}

const char *ferry_type_name(ferry_type type) {
    return is_type(type) ? types[type].name : "?";
}

size_t ferry_type_size(ferry_type type) {
    return is_type(type) ? types[type].size : 0;
}

fy_number fy_load_number(ferry_type type, const void *element) {
    union {
        int8_t i8;
        int16_t i16;
        int32_t i32;
        uint8_t u8;
        uint16_t u16;
        uint32_t u32;
        float f32;
        fy_number wide;
    } raw = {.wide = {0}};
    memcpy(&raw, element, ferry_type_size(type));
    switch (type) {
    case FERRY_BOOL: return (fy_number){.u = raw.u8 != 0};
    case FERRY_I8: return (fy_number){.i = (int64_t)raw.i8};
    case FERRY_I16: return (fy_number){.i = raw.i16};
    case FERRY_I32: return (fy_number){.i = raw.i32};
    case FERRY_U8: return (fy_number){.u = raw.u8};
    case FERRY_U16: return (fy_number){.u = raw.u16};
    case FERRY_U32: return (fy_number){.u = raw.u32};
    case FERRY_F16: return (fy_number){.f = fy_half_to_double(raw.u16)};
    case FERRY_F32: return (fy_number){.f = raw.f32};
    default: return raw.wide;
    }
}

void fy_store_number(ferry_type type, fy_number number, void *element) {
    union {
        fy_number wide; /* little-endian, so a narrower integer is its first bytes */
        uint16_t f16;
        float f32;
    } raw = {number};
    if (type == FERRY_F16)
        raw.f16 = fy_double_to_half(number.f);
    else if (type == FERRY_F32)
        raw.f32 = (float)number.f;
    memcpy(element, &raw, ferry_type_size(type));
}

double fy_half_to_double(uint16_t half) {
    int exponent = (half >> 10) & 31, fraction = half & 1023;
    double magnitude = exponent == 0    ? ldexp(fraction, -24)
                       : exponent == 31 ? (fraction ? NAN : INFINITY)
                                        : ldexp(fraction + 1024, exponent - 25);
    return half & 0x8000 ? -magnitude : magnitude;
}

uint16_t fy_double_to_half(double value) {
    int sign = signbit(value) ? 0x8000 : 0;
    double magnitude = fabs(value);
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude >= 65520)
        return (uint16_t)(sign | 0x7c00);
    int exponent = magnitude < 0x1p-14 ? -14 : ilogb(magnitude);
    /* A significand that rounds up to 2048 carries into the exponent. */
    int significand = (int)nearbyint(ldexp(magnitude, 10 - exponent));
    return (uint16_t)(sign | (((exponent + 14) << 10) + significand));
}
