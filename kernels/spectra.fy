// Filters that multiply a Fourier transform, as SciPy's do. If src is that of real numbers,
// `length` is how many there were along `axis`.

// Multiplies by the transform of a Gaussian.
kernel fourier_gaussian(in T src[n...], out U dst[n...] = float_of(T), f64 sigma... = 1,
                        i64 length = -1, i32 axis = -1)
for (i < n...) requires (axis >= -n.rank, axis < n.rank) {
    real_of(T, U) sum = 0;
    real_of(T, U) cycles... = frequency(sum, i, n, sigma, length, (axis - i.axis) % i.rank == 0);
    sum += cycles * cycles...;
    dst[i...] = (float_of(T, U))src[i...] * exp(sum * (real_of(T, U))(-2 * M_PI * M_PI));
}

// Multiplies by the transform of a box. As in SciPy, a size of 0 keeps just the mean of its axis.
kernel fourier_uniform(in T src[n...], out U dst[n...] = float_of(T), f64 size... = 3,
                       i64 length = -1, i32 axis = -1)
for (i < n...) requires (axis >= -n.rank, axis < n.rank) {
    real_of(T, U) gain = 1;
    gain *= sinc(gain, frequency(0.0L, i, n, size, length, (axis - i.axis) % i.rank == 0))...;
    gain = size > 0 | i == 0 ? gain : 0...;
    dst[i...] = (float_of(T, U))src[i...] * gain;
}

// Multiplies by the transform of an ellipsoid, of up to three axes.
kernel fourier_ellipsoid(in T src[n...], out U dst[n...] = float_of(T), f64 size... = 3,
                         i64 length = -1, i32 axis = -1)
for (i < n...) requires (axis >= -n.rank, axis < n.rank, n.rank <= 3) {
    real_of(T, U) sum = 0;
    real_of(T, U) cycles... = frequency(sum, i, n, size, length, (axis - i.axis) % i.rank == 0);
    sum += cycles * cycles...;
    real_of(T, U) radius = sqrt(sum) * (real_of(T, U))M_PI;
    real_of(T, U) gain = n.rank == 2   ? of_disc(radius)
                         : n.rank == 3 ? of_ball(radius)
                                       : sinc(sum, sqrt(sum));
    dst[i...] = (float_of(T, U))src[i...] * gain;
}

// Multiplies by the transform of a move by `shift`.
kernel fourier_shift(in T src[n...], out U dst[n...] = complex_of(T), f64 shift... = 0,
                     i64 length = -1, i32 axis = -1)
for (i < n...) requires (axis >= -n.rank, axis < n.rank, is_complex((U)0)) {
    f64 turns = 0;
    turns += frequency(0.0L, i, n, shift, length, (axis - i.axis) % i.rank == 0)...;
    real_of(T, U) angle = (real_of(T, U))(rint(turns) - turns) * (real_of(T, U))(2 * M_PI);
    dst[i...] = (complex_of(T, U))src[i...] * complex(cos(angle), sin(angle));
}

// The cycles that index `i` makes in a distance, in the type of `sample`.
N frequency(N sample, i64 i, i64 extent, f64 distance, i64 length, bool is_axis) {
    bool is_halved = is_axis & length >= 0;
    N each = extent > 1 ? distance / (is_halved ? length : extent) : 0;
    return each * (N)(is_halved | i < (extent + 1) / 2 ? i : i - extent);
}

// Whole half turns come off in f64, so that a wide box keeps its precision.
N sinc(N sample, f64 x) {
    f64 whole = rint(x);
    N sine = sin((N)(x - whole) * (N)M_PI);
    N ratio = (whole == 2 * rint(whole / 2) ? sine : -sine) / ((N)x * (N)M_PI);
    return x == 0 ? 1 : ratio;
}

// 3 (sin x - x cos x) / x^3, by its series where that would cancel.
N of_ball(N x) {
    N sum = 1;
    for (const i32 k = sizeof(N) == 4 ? 6 : 10; k > 0; k--)
        sum = 1 - sum * (x * x) * (N)(1.0L / (2 * k * (2 * k + 3)));
    N far = 3 * (sin(x) - x * cos(x)) / (x * x * x);
    return x < 1.5f ? sum : far;
}

// 2 J1(x) / x, where J1 is Bessel's function. Both ways are computed, so that a CPU can use
// vectors.
N of_disc(N x) {
    const N limit = sizeof(N) == 4 ? 8 : 20;
    N near = near_disc(min(x, limit)), far = far_disc(max(x, limit));
    return x < limit ? near : far;
}

// Miller's recurrence, down over the orders k of J(x) k! (2 / x)^k, which cannot overflow.
N near_disc(N x) {
    N square = x * x / 4, above = 0, value = 1, evens = 0;
    for (const i32 k = sizeof(N) == 4 ? 22 : 56; k > 0; k--) {
        if (k % 2 == 0)
            evens = (evens + value) * (square * (N)(1.0L / (k * (k - 1))));
        N below = mad(above, square * (N)(-1.0L / (k * (k + 1))), value);
        above = value, value = below;
    }
    return above / (value + 2 * evens);
}

// Hankel's expansion.
N far_disc(N x) {
    N inverse = 1 / x, term = 1, parts[2] = {1};
    for (const i32 k = 1; k <= (sizeof(N) == 4 ? 7 : 24); k++) {
        term *= inverse * (N)((4 - (2 * k - 1) * (2 * k - 1)) / (k % 2 ? 8.0L * k : -8.0L * k));
        parts[k % 2] += term;
    }
    N waves = (parts[0] + parts[1]) * sin(x) + (parts[1] - parts[0]) * cos(x);
    return waves * inverse * sqrt(inverse) * (N)M_2_SQRTPI;
}
