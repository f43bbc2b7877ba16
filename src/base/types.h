/* Element types and their values. */
#ifndef FY_BASE_TYPES_H
#define FY_BASE_TYPES_H

#include "ferry/ferry.h"

static inline bool fy_is_float(ferry_type type) {
    return type >= FERRY_F16 && type <= FERRY_F64;
}

static inline bool fy_is_signed_integer(ferry_type type) {
    return type >= FERRY_I8 && type <= FERRY_I64;
}

/* A value whose type is known from elsewhere: `i` for signed integers, `u` for bool and unsigned
 * ones, `f` for floats, already rounded to the type. */
typedef union fy_number {
    int64_t i;
    uint64_t u;
    double f;
} fy_number;

/* Reads one element, which need not be aligned. Any bool but 0 reads as 1. */
fy_number fy_load_number(ferry_type type, const void *element);

void fy_store_number(ferry_type type, fy_number number, void *element);

double fy_half_to_double(uint16_t half);

/* Rounds to nearest, ties to even. */
uint16_t fy_double_to_half(double value);

#endif
