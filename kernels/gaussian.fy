// A Gaussian filter, cut off at `truncate` sigmas.
pipeline gaussian(in T src[n...][extent{d, h, w}...], out U dst[n...][extent...] = T, f64 sigma = 1,
                  f64 sigmas{sigma_z, sigma_y, sigma_x}... = sigma, f64 truncate = 4,
                  i32 mode = BORDER_MIRROR, T cval = 0)
requires (sigma >= 0, sigmas... >= 0, truncate >= 0, truncate * sigmas... < 1e6) {
    float_of(T, U) along...[n...][extent...];
    // Rounding to an integer is sure to restore the value of a flat area of short integers.
    bool is_rounded = !is_float((T)0) && !is_float((U)0) && sizeof(T) <= 2;
    gaussian_axis(src -> along -> dst, src, in_turn(sigmas.axis, sigmas...),
                  truncate * in_turn(sigmas.axis, sigmas...) + 0.5,
                  n.rank + axis_in_turn(sigmas.axis, sigmas.rank), !is_rounded, mode, cval)...;
}

// `original` is the first `src`, and is read only if it holds 64-bit integers.
pipeline gaussian_axis(in T src[n...], out U dst[n...], in S original[n...], f64 sigma, f64 reach,
                       i32 axis, bool seeks_flats, i32 mode, T cval) {
    // The window stops before a weight would underflow, and so turn an infinity into NaN.
    i32 radius = min(reach, (sizeof(float_of(T, U)) == 4 ? 12 : 36) * sigma);
    f64 exponent = -0.5 / (sigma * sigma);
    float_of(T, U) weights[2 * radius + 1];
    if (radius <= SHORT) {
        gaussian_along(src, dst, original, sigma < STEEP ? exp(exponent) : -expm1(exponent), radius,
                       axis, sigma < STEEP, seeks_flats, mode, cval);
    } else {
        gaussian_weights(weights, exponent);
        if (axis == n.rank - 1 && radius <= TILED)
            gaussian_rows(src, dst, original, weights, radius, axis, mode, cval);
        else
            gaussian_runs(src, dst, original, weights, axis, 2 * radius >= RUN * ROUNDS, mode, cval);
    }
}

// ---- Short windows ----

const i32 SHORT = 48;

// Each weight follows from the one before, by plain arithmetic on scalars, so the host works them
// out once for the launch. The change from one to the next is the part that is lost, or below this
// sigma the part that is kept: the smaller is the more precise.
const f64 STEEP = 1.5;

// The taps on each side are added from the outside in, which keeps rounding slight. A mean that only
// rounding can have parted from the middle element, as in a flat area, gives way to that element.
kernel gaussian_along(in T src[n...] border(mode, cval), out U dst[n...], in S original[n...],
                      f64 first, const i32 radius, const i32 axis, const bool is_steep = false,
                      const bool seeks_flats = true, const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    f64 bell[radius + 1] = {1}, total = 1, moment = 0, change = first;
    for (const i32 k = 1; k <= radius; k++) {
        bell[k] = is_steep ? bell[k - 1] * change : bell[k - 1] - bell[k - 1] * change;
        change = is_steep ? change * first * first : change + (1 - change) * (first * (2 - first));
        total += 2 * bell[k], moment += 2 * k * bell[k];
    }
    f64 scale = 1 / total, roundings = 5 + moment * scale;
    float_of(T, U) weights[radius + 1];
    for (const i32 k = 0; k <= radius; k++)
        weights[k] = bell[k] * scale;

    float_of(T, U) middle = src[i...], before = -0.0f, after = before, left = middle, right = middle;
    for (i32 k = radius; k > 0; k--) {
        left = src[i.axis == axis ? i - k : i...], right = src[i.axis == axis ? i + k : i...];
        before = mad(weights[k], left, before), after = mad(weights[k], right, after);
    }
    float_of(T, U) sides = before + after, mean = mad(weights[0], middle, sides);
    if (is_float((S)0) && sizeof(S) == sizeof(mean))
        mean = kept_finite(mean, sides - middle);

    const bool is_single = sizeof(mean) == 4;
    const float_of(T, U) least = is_single ? FLT_MIN : DBL_MIN;
    float_of(T, U) error =
        is_single ? roundings * (FLT_EPSILON / 2) : (roundings + radius) * (DBL_EPSILON / 2);
    bool is_flat = left == right & abs(mean - middle) <= mad(error, abs(middle), least);
    mean = radius == 0 || seeks_flats && is_flat ? middle : mean;
    dst[i...] = is_long((S)0) ? nearest_to(mean, original[i...]) : nearest(mean);
}

// ---- Wide windows ----

// They are so small that no sum overflows.
kernel gaussian_weights(out N weights[count], N exponent) for (k < count) {
    N distance = k - count / 2;
    weights[k] = exp(distance * distance * exponent) / (N)(count + 1);
}

// Along rows, single results are quicker than runs for as long as a GPU's tile holds the window.
const i32 TILED = 96;

// It sums the taps on each side, and as many copies of the middle element. Where the three sums are
// equal, as in a flat area, that element is the result.
kernel gaussian_rows(in T src[n...] border(mode, cval), out U dst[n...], in S original[n...],
                     in N weights[2 * radius + 1], const i32 radius, const i32 axis,
                     const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    N middle = src[i...], before, after, level, side;
    for (i32 k = radius; k > 0; k--) {
        N weight = weights[radius + k];
        before = mad(weight, src[i.axis == axis ? i - k : i...], before);
        after = mad(weight, src[i.axis == axis ? i + k : i...], after);
        level = mad(weight, middle, level), side += weight;
    }
    N sum = mad(weights[radius], middle, before + after);
    N mean = kept_finite(sum * (1 / (weights[radius] + 2 * side)), sum);
    mean = before == level & after == level ? middle : mean;
    dst[i...] = is_long((S)0) ? nearest_to(mean, original[i...]) : nearest(mean);
}

// An invocation makes a run of so many results, and takes as many taps at a time, so that each
// element that it loads serves them all. An odd number keeps a GPU's threads in different banks.
const i32 RUN = 9;

// Sums move to an f64 after so many rounds, so that the error does not grow with the window.
const i32 ROUNDS = 32;

// Adds `count` taps from `first` on, given all but the last of the elements that the first needs.
// The last of `sums` is that of the weights. `level` counts the elements that equal `pivot`, up to
// the first that does not.
void add_taps(inout N sums[], inout N window[], inout i32 level, in T src[n...], i64 at..., i32 axis,
              in N weights[], i32 first, i32 count, N pivot) {
    N parts[RUN + 1];
    for (const i32 j = 0; j < count; j++) {
        N weight = weights[first + j];
        N value = src[at.axis == axis ? at + (first + j + RUN - 1) : at...];
        window[RUN - 1 + j] = value, level += level == first + j & value == pivot;
        for (const i32 k = 0; k < RUN; k++)
            parts[k] = mad(weight, window[k + j], parts[k]);
        parts[RUN] += weight;
    }
    for (const i32 k = 0; k <= RUN; k++)
        sums[k] += parts[k];
    for (const i32 k = 0; k < RUN - 1; k++)
        window[k] = window[k + count];
}

kernel gaussian_runs(in T src[n...] border(mode, cval), out U dst[n...] zero,
                     in S original[n...] zero, in N weights[taps], const i32 axis,
                     const bool needs_totals, const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < (n.axis == axis ? (n + RUN - 1) / RUN : n)...) {
    i32 radius = taps / 2, rounds = taps / RUN;
    i64 at... = i.axis == axis ? RUN * i - radius : i;
    N pivot = src[at.axis == axis ? at + (RUN - 1) : at...], window[2 * RUN - 1], sums[RUN + 1];
    f64 totals[RUN + 1];
    i32 uneven = 0, level[1]; // the windows of the first `uneven` results are not flat
    for (const i32 k = 0; k < RUN - 1; k++) {
        window[k] = src[at.axis == axis ? at + k : at...];
        uneven = window[k] == pivot ? uneven : k + 1;
    }
    for (i32 round = 0; round < rounds; round++) {
        add_taps(sums, window, level[0], src, at..., axis, weights, RUN * round, RUN, pivot);
        if (needs_totals && round % ROUNDS == ROUNDS - 1)
            for (const i32 k = 0; k <= RUN; k++)
                totals[k] += sums[k], sums[k] = 0;
    }
    for (i32 tap = RUN * rounds; tap < taps; tap++)
        add_taps(sums, window, level[0], src, at..., axis, weights, tap, 1, pivot);
    N scale = 1 / (needs_totals ? (N)(totals[RUN] + sums[RUN]) : sums[RUN]);
    for (const i32 k = 0; k < RUN; k++) {
        i64 to... = i.axis == axis ? RUN * i + k : i;
        N sum = needs_totals ? (N)(totals[k] + sums[k]) : sums[k];
        bool is_flat = k >= uneven & level[0] > 2 * radius + 1 - RUN + k;
        N mean = is_flat ? pivot : kept_finite(sum * scale, sum);
        dst[to...] = is_long((S)0) ? nearest_to(mean, original[to...]) : nearest(mean);
    }
}
