#include "support/random_float.h"

#include "support/shader_builtins.h"

static u64 random_digits(rng *source, int width) {
    u64 digits = random_bits(source);
    if (digits & 1)
        return digits >> (64 - width);
    digits = digits & 2 ? UINT64_MAX : 0;
    for (i64 runs = random_between(source, 0, 3); runs > 0; runs--)
        digits ^= UINT64_MAX >> random_between(source, 0, width - 1);
    return digits >> (64 - width);
}

uint64_t random_integer(rng *source) {
    return random_digits(source, (int)random_between(source, 1, 64));
}

static i64 random_exponent_field(rng *source, i64 most) {
    switch (random_between(source, 0, 9)) {
    case 0: return random_between(source, 0, 1);
    case 1: return random_between(source, most - 1, most);
    case 2:
    case 3:
    case 4: return random_between(source, 0, most);
    case 5:
    case 6: return most / 2 + random_between(source, -64, 64);
    default: return most / 2 + random_between(source, -6, 10);
    }
}

static u64 random_float_bits(rng *source, int exponent_width, int digits_width) {
    u64 sign = random_bits(source) >> 63;
    u64 field = (u64)random_exponent_field(source, ((i64)1 << exponent_width) - 1);
    return (sign << exponent_width | field) << digits_width | random_digits(source, digits_width);
}

float random_f32(rng *source) {
    return from_bits_f32((u32)random_float_bits(source, 8, 23));
}

double random_f64(rng *source) {
    return from_bits_f64(random_float_bits(source, 11, 52));
}
