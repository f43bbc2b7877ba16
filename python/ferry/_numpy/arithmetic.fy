// NumPy's arithmetic, where that is not C's. Each F is f32 or f64, and each C is complex.

bool np_differ_in_sign(N a, N b) {
    return (a < 0) != (b < 0);
}

I np_floor_divide(I a, I b) {
    return a / b - (a % b != 0 & np_differ_in_sign(a, b));
}

I np_remainder(I a, I b) {
    I rest = a % b;
    return rest != 0 & np_differ_in_sign(rest, b) ? rest + b : rest;
}

F np_float_remainder(F a, F b) {
    F rest = fmod(a, b);
    return rest == 0 ? copysign((F)0, b) : np_differ_in_sign(rest, b) ? rest + b : rest;
}

// The quotient that goes with that remainder, which floor(a / b) may not be.
F np_float_floor_divide(F a, F b) {
    F rest = fmod(a, b);
    F near = (a - rest) / b - (F)(rest != 0 & np_differ_in_sign(rest, b));
    F whole = floor(near) + (F)(near - floor(near) > 0.5f);
    return b == 0 ? a / b : near == 0 ? copysign((F)0, a / b) : whole;
}

I np_power(I base, I exponent) {
    I result = 1;
    for (unsigned_of(I) left = exponent; left != 0; left >>= 1) {
        result *= left & 1 ? base : (I)1;
        base *= base;
    }
    return result;
}

I np_left_shift(I a, I count) {
    return (unsigned_of(I))count < 8 * (i32)sizeof(I) ? a << count : 0;
}

I np_right_shift(I a, I count) {
    return (unsigned_of(I))count < 8 * (i32)sizeof(I) ? a >> count : a < 0 ? (I)-1 : (I)0;
}

unsigned_of(I) np_magnitude(I a) {
    return a < 0 ? -a : a;
}

I np_gcd(I a, I b) {
    unsigned_of(I) x = np_magnitude(a), y = np_magnitude(b);
    while (y != 0) {
        unsigned_of(I) rest = x % y;
        x = y;
        y = rest;
    }
    return x;
}

I np_lcm(I a, I b) {
    return np_magnitude(a) / (unsigned_of(I))np_gcd(a, b) * np_magnitude(b);
}

// The sign of a - b, which C would take after converting a.
i32 np_compare_mixed(i64 a, u64 b) {
    return a < 0 | (u64)a < b ? -1 : (u64)a > b;
}

N np_sign(N a) {
    return a > 0 ? (N)1 : a < 0 ? (N)-1 : a == 0 ? (N)0 : a;
}

F np_heaviside(F a, F at_zero) {
    return a > 0 ? (F)1 : a < 0 ? (F)0 : a == 0 ? at_zero : a;
}

F np_logaddexp(F a, F b) {
    return a == b ? a + (F)M_LN2 : max(a, b) + log1p(exp(-abs(a - b)));
}

F np_logaddexp2(F a, F b) {
    return a == b ? a + 1 : max(a, b) + log1p(exp2(-abs(a - b))) * (F)M_LOG2E;
}

F np_fraction(F a) {
    return copysign(isinf(a) ? (F)0 : a - trunc(a), a);
}

// NumPy wraps a number that an integer type cannot hold, where the language saturates.
u64 np_wrapped(F a) {
    return a < 0 ? (u64)(i64)a : (u64)a;
}

bool np_is_infinite(C z) {
    return isinf(real(z)) | isinf(imag(z));
}

C np_complex_divide(C a, C b) {
    return b == 0 ? a / abs(real(b)) : a / b;
}

C np_complex_exp(C z) {
    return real(z) == -INFINITY & !isfinite(imag(z)) ? (C)0 : exp(z);
}

C np_complex_sqrt(C z) {
    real_of(C) x = real(z), y = imag(z), size = max(abs(x), abs(y));
    // Scaling by an even power of two keeps the sum from overflowing, or losing its digits.
    real_of(C) root_scale = size > 0x1p100f ? 0x1p-2f : size < 0x1p-100f ? 0x1p30f : 1.0f;
    real_of(C) scale = root_scale * root_scale;
    real_of(C) major = sqrt((abs(x) * scale + hypot(x * scale, y * scale)) / 2) / root_scale;
    major = isinf(y) ? abs(y) : major;
    real_of(C) minor = isinf(y) ? abs(y) : size == 0 ? size : abs(y) / (2 * major);
    return x < 0 ? complex(minor, copysign(major, y)) : complex(major, copysign(minor, y));
}

// Near the unit circle, the logarithm of the rounded modulus would keep no digits.
C np_complex_log(C z) {
    real_of(C) x = max(abs(real(z)), abs(imag(z))), y = min(abs(real(z)), abs(imag(z)));
    real_of(C) shrink = x > 0x1p100f ? 0.5f : 1.0f;
    real_of(C) size = x > 0.5f & x < 2 ? log1p((x - 1) * (x + 1) + y * y) / 2
                                       : log(hypot(real(z) * shrink, imag(z) * shrink)) - log(shrink);
    return complex(size, arg(z));
}
