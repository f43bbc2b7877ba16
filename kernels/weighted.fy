// Weighted sums along one axis, as ndimage.correlate1d makes them.
pipeline correlate1d(in T src[n...], in W weights[size], out U dst[n...] = float_of(T),
                     i32 axis = -1, i32 origin = 0, i32 mode = BORDER_MIRROR, T cval = 0)
requires (axis >= -n.rank, axis < n.rank, size > 0, size <= INT32_MAX, origin >= -(size / 2),
          origin <= (size - 1) / 2) {
    float_of(T, U) terms[size];
    cast_wrapping(weights, terms);
    correlate_axis(src, terms, dst, axis < 0 ? axis + n.rank : axis, size / 2 + origin, 0, mode,
                   cval, true);
}

// The rest compute in the type of the weights. In f64 they add the terms in SciPy's order, and round
// each product, so that a result which is cast to an integer is the same.
N with_term(N sum, N weight, N value) {
    return is_float((N)0) && sizeof(N) == 4 ? (N)mad(weight, value, sum) : (N)(sum + weight * value);
}

// ---- Along one axis ----

const i32 MOST_COMPILED_IN = 129;

// The window starts a `margin` before its result. `symmetry` is 1 if an odd number of weights read
// the same from both ends, -1 if they do but for their signs, and else 0.
pipeline correlate_axis(in T src[n...], in W weights[size], out U dst[n...], i32 axis, i32 margin,
                        i32 symmetry, i32 mode, T cval, bool rounds = false) {
    if (size <= MOST_COMPILED_IN)
        correlate_along(src, weights, dst, axis, size, margin, symmetry, mode, cval, rounds);
    else
        correlate_far(src, weights, dst, axis, margin, symmetry, mode, cval, rounds);
}

W sum_along(in T src[n...], in W weights[], i64 at..., i32 axis, i32 size, i32 margin,
            i32 symmetry) {
    const i32 start = symmetry == 0 ? size - 1 : size / 2;
    W sum = weights[start] * (W)src[at.axis == axis ? at + (start - margin) : at...];
    for (i32 k = 0; k < start; k++) {
        const W value = src[at.axis == axis ? at + (k - margin) : at...];
        if (symmetry == 0) {
            sum = with_term(sum, weights[k], value);
        } else {
            const W twin = src[at.axis == axis ? at + (size - 1 - k - margin) : at...];
            // The sum of a pair could overflow an f32 where the result does not.
            sum = symmetry < 0     ? with_term(sum, weights[k], value - twin)
                  : sizeof(W) == 8 ? with_term(sum, weights[k], value + twin)
                                   : with_term(with_term(sum, weights[k], value), weights[k], twin);
        }
    }
    return sum;
}

kernel correlate_along(in T src[n...] border(mode, cval), in W weights[size], out U dst[n...],
                       const i32 axis, const i32 size, const i32 margin, const i32 symmetry = 0,
                       const i32 mode = BORDER_MIRROR, T cval = 0, const bool rounds = false)
for (i < n...) {
    const W sum = sum_along(src, weights, i..., axis, size, margin, symmetry);
    dst[i...] = rounds ? nearest(sum) : wrapped(sum);
}

kernel correlate_far(in T src[n...] border(mode, cval), in W weights[size], out U dst[n...],
                     const i32 axis, i32 margin, const i32 symmetry = 0,
                     const i32 mode = BORDER_MIRROR, T cval = 0, const bool rounds = false)
for (i < n...) {
    const W sum = sum_along(src, weights, i..., axis, size, margin, symmetry);
    dst[i...] = rounds ? nearest(sum) : wrapped(sum);
}

// ---- Along several ----

// A window that is too large for `mask` takes all of its weights, unless it `skips_zeros`.
kernel correlate_window(in T src[n...] border(mode, cval), in W weights[sizes...], out U dst[n...],
                        const i32 sizes..., const i32 margin..., const u64 mask,
                        const bool skips_zeros, const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    W sum = 0;
    if (sizes.product <= MOST_IN_MASK) {
        for (const i32 tap = 0; tap < min(sizes.product, MOST_IN_MASK); tap++)
            if (mask >> tap & 1) {
                const i32 place... = place_along(sizes.axis, tap, sizes...);
                sum = with_term(sum, weights[place...], (W)src[i + (place - margin)...]);
            }
    } else {
        for (i32 k... = 0; k < sizes; k++) {
            const W weight = weights[k...];
            const W more = with_term(sum, weight, (W)src[i + (k - margin)...]);
            sum = skips_zeros && weight == 0 ? sum : more;
        }
    }
    dst[i...] = wrapped(sum);
}

// For a window that is mostly zeros.
pipeline correlate_taps(in T src[n...], in O offsets[count][axes], in W weights[count],
                        out U dst[n...], i64 sizes..., i64 margin..., i32 mode, T cval) {
    i32 run = run_of_taps(n...);
    T padded[whole_runs(n, run_along(n.axis, n.rank, run)) + sizes - 1...];
    pad(src, padded, margin..., mode, cval);
    sum_taps(dst, padded, offsets, weights, sizes - 1..., run);
}

kernel sum_taps(out U dst[n...], in T padded[m...], in O offsets[count][n.rank], in W weights[count],
                i64 room..., const i32 run)
for (i < (n.axis == n.rank - 2 ? (n + run - 1) / run : n)...) {
    W sums[run];
    for (i64 t = 0; t < count; t++) {
        T values[run];
        load_taps(values, padded, offsets, t, i..., room...);
        const W weight = weights[t];
        for (const i32 k = 0; k < run; k++)
            sums[k] = with_term(sums[k], weight, (W)values[k]);
    }
    store_run(dst, sums, i...);
}
