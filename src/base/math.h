/* Integer arithmetic on sizes and offsets. */
#ifndef FY_BASE_MATH_H
#define FY_BASE_MATH_H

#include <stdbool.h>
#include <stdint.h>

#define FY_COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))

#define FY_KIB ((int64_t)1 << 10)
#define FY_MIB ((int64_t)1 << 20)
#define FY_GIB ((int64_t)1 << 30)

static inline int64_t fy_min(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline int64_t fy_max(int64_t a, int64_t b) {
    return a > b ? a : b;
}

static inline int64_t fy_clamp(int64_t value, int64_t low, int64_t high) {
    return fy_max(low, fy_min(value, high));
}

static inline int64_t fy_abs(int64_t value) {
    return value < 0 ? -value : value;
}

/* These two are false on overflow. */
static inline bool fy_add(int64_t a, int64_t b, int64_t *sum) {
    return !__builtin_add_overflow(a, b, sum);
}

static inline bool fy_multiply(int64_t a, int64_t b, int64_t *product) {
    return !__builtin_mul_overflow(a, b, product);
}

/* `b` is positive in these four; `a` may be negative. */
static inline int64_t fy_floor_div(int64_t a, int64_t b) {
    return a / b - (a % b < 0);
}

static inline int64_t fy_ceil_div(int64_t a, int64_t b) {
    return a / b + (a % b > 0);
}

static inline int64_t fy_round_down(int64_t a, int64_t b) {
    return fy_floor_div(a, b) * b;
}

static inline int64_t fy_round_up(int64_t a, int64_t b) {
    return fy_ceil_div(a, b) * b;
}

static inline int64_t fy_gcd(int64_t a, int64_t b) {
    while (b != 0) {
        int64_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

#endif
