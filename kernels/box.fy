// The mean of a window. Floats are averaged along each axis in turn. Integers are added exactly, in
// the narrowest type that will do, and divided once, at the end.
pipeline box(in T src[n...][extent{d, h, w}...], out U dst[n...][extent...] = T, i32 size = 3,
             i32 sizes{size_z, size_y, size_x}... = size, i32 mode = BORDER_MIRROR, T cval = 0)
requires (size > 0, sizes... > 0, sizes.product < 1l << 62) {
    float_of(T, U) means...[n...][extent...];
    u32 narrow...[n...][extent...];
    u64 wide...[n...][extent...];
    u64 count = sizes.product;
    i32 width = count_bits((T)0);
    i32 bits = clamp(62 - (i32)log2((f64)count), 1, 32);
    // Sums are counted from the least value, so those of zeros need not be zero.
    i32 sum_mode = mode == BORDER_ZERO ? BORDER_FILL : mode;
    T outside = mode == BORDER_FILL ? cval : (T)0;
    u64 fills... = sum_outside(outside, sizes.axis, in_turn(0, sizes...), in_turn(1, sizes...));
    if (is_float((T)0)) {
        mean_axis(src -> means -> dst, n.rank + axis_in_turn(sizes.axis, sizes.rank),
                  in_turn(sizes.axis, sizes...), 0, mode, cval)...;
    } else if (!sum_fits(count, width, 64)) {
        box_by_digits(src, dst, sizes..., bits, (width - 1) / bits + 1, sum_mode,
                      counted(0ul, outside));
    } else if (sum_fits(count / in_turn(sizes.rank - 1, sizes...), width, 32)) {
        sum_axis(src -> narrow -> dst, n.rank + axis_in_turn(sizes.axis, sizes.rank),
                 in_turn(sizes.axis, sizes...), sizes.axis == sizes.rank - 1 ? count : 0, width,
                 has_sign((T)0), 0, sum_mode, fills)...;
    } else {
        sum_axis(src -> wide -> dst, n.rank + axis_in_turn(sizes.axis, sizes.rank),
                 in_turn(sizes.axis, sizes...), sizes.axis == sizes.rank - 1 ? count : 0, width,
                 has_sign((T)0), 0, sum_mode, fills)...;
    }
}

bool sum_fits(u64 count, i32 width, i32 bits) {
    return width < bits && count >> ((bits - width) & 63) == 0;
}

// What a turn finds beyond the edge: the value, or its sum over the windows of the turns before.
u64 sum_outside(E value, i32 turn, i32 first_size, i32 second_size) {
    return turn == 0 ? (u64)value : counted(0ul, value) * first_size * (turn > 1 ? second_size : 1);
}

// ---- Floats ----

pipeline mean_axis(in T src[n...], out U dst[n...], i32 axis, i32 size, i32 origin, i32 mode,
                   T cval) {
    i32 run = run_for(size, sizeof(float_of(T, U)));
    float_of(T, U) blocks[n.axis == axis ? count_blocks(n, size, run, mode) : n...];
    float_of(T, U) spans[n.axis == axis ? count_runs(n, run) : n...];
    if (size <= NARROW) {
        mean_along(src, dst, axis, size, origin, mode, cval);
    } else if (size <= WIDE) {
        mean_runs(src, src, src, dst, axis, size, run, origin, mode, cval);
    } else {
        mean_blocks(src, blocks, axis, size, run, origin, mode, cval);
        join_blocks(blocks, spans, axis, MEAN, whole_blocks(size, run));
        mean_runs(src, src, spans, dst, axis, size, run, origin, mode, cval);
    }
}

kernel mean_along(in T src[n...] border(mode, cval), out U dst[n...], const i32 axis, const i32 size,
                  const i32 origin = 0, const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    const i32 first = window_start(MEAN, size, origin);
    dst[i...] = nearest(one_window((float_of(T, U))0, src, i..., axis, MEAN, first, size));
}

kernel mean_blocks(in T src[n...] border(mode, cval), out W blocks[m...], const i32 axis,
                   const i32 size, const i32 run, const i32 origin = 0,
                   const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < m...) {
    blocks[i...] = one_window((W)0, src, i.axis == axis ? run * i : i..., axis, MEAN,
                              window_start(MEAN, size, origin) + run, run);
}

kernel mean_runs(in T src[n...] border(mode, cval), in T ahead[n...] border(mode, cval),
                 in W spans[m...], out U dst[n...] zero, const i32 axis, const i32 size,
                 const i32 run, const i32 origin = 0, const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < count_runs(n, n.axis == axis ? run : 1)...) {
    float_of(T, U) results[run];
    run_of_windows(results, src, ahead, spans, i..., axis, MEAN, size, origin);
    for (i32 k = 0; k < run; k++)
        dst[i.axis == axis ? run * i + k : i...] = nearest(results[k]);
}

// ---- Integers ----

// The last turn has a `count`: so many of the original integers, each `width` bits wide, make a sum.
// Their mean is rounded, unless it `truncates` as a cast does.
pipeline sum_axis(in T src[n...], out U dst[n...], i32 axis, i32 size, u64 count, i32 width,
                  bool is_signed, i32 origin, i32 mode, T cval, bool truncates = false) {
    i32 run = run_for(size, sizeof(T));
    u64 blocks[n.axis == axis ? count_blocks(n, size, run, mode) : n...];
    u64 spans[n.axis == axis ? count_runs(n, run) : n...];
    if (size <= NARROW) {
        sum_along(src, dst, axis, size, count, width, is_signed, origin, mode, cval, truncates);
    } else if (size <= WIDE) {
        sum_runs(src, src, src, dst, axis, size, run, count, width, is_signed, origin, mode, cval,
                 truncates);
    } else {
        sum_blocks(src, blocks, axis, size, run, origin, mode, cval);
        join_blocks(blocks, spans, axis, SUM, whole_blocks(size, run));
        sum_runs(src, src, spans, dst, axis, size, run, count, width, is_signed, origin, mode, cval,
                 truncates);
    }
}

// The mean along one axis of integers of up to 32 bits, cast to U.
pipeline truncated_mean(in T src[n...], out U dst[n...], i32 axis, i32 size, i32 origin, i32 mode,
                        T cval) {
    sum_axis(src, dst, axis, size, size, count_bits((T)0), has_sign((T)0), origin, mode, cval, true);
}

bool has_short_sums(u64 count, i32 width) {
    return count > 0 ? sum_fits(count, width, 32) : sizeof(U) == 4;
}

kernel sum_along(in T src[n...] border(mode, cval), out U dst[n...], const i32 axis, const i32 size,
                 const u64 count, const i32 width, const bool is_signed, const i32 origin = 0,
                 const i32 mode = BORDER_MIRROR, T cval = 0, const bool truncates = false)
for (i < n...) {
    const i32 first = window_start(SUM, size, origin);
    dst[i...] = has_short_sums(count, width)
                    ? divided(one_window(0u, src, i..., axis, SUM, first, size), count, width,
                              is_signed, truncates)
                    : divided(one_window(0ul, src, i..., axis, SUM, first, size), count, width,
                              is_signed, truncates);
}

kernel sum_blocks(in T src[n...] border(mode, cval), out u64 blocks[m...], const i32 axis,
                  const i32 size, const i32 run, const i32 origin = 0,
                  const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < m...) {
    blocks[i...] = one_window(0ul, src, i.axis == axis ? run * i : i..., axis, SUM,
                              window_start(SUM, size, origin) + run, run);
}

void store_sums(N zero, in T src[n...], in T ahead[o...], in W spans[m...], out U dst[l...],
                i64 i..., i32 axis, i32 size, i32 run, u64 count, i32 width, bool is_signed,
                i32 origin, bool truncates) {
    N sums[run];
    run_of_windows(sums, src, ahead, spans, i..., axis, SUM, size, origin);
    for (i32 k = 0; k < run; k++)
        dst[i.axis == axis ? run * i + k : i...] =
            divided(sums[k], count, width, is_signed, truncates);
}

kernel sum_runs(in T src[n...] border(mode, cval), in T ahead[n...] border(mode, cval),
                in W spans[m...], out U dst[n...] zero, const i32 axis, const i32 size,
                const i32 run, const u64 count, const i32 width, const bool is_signed,
                const i32 origin = 0, const i32 mode = BORDER_MIRROR, T cval = 0,
                const bool truncates = false)
for (i < count_runs(n, n.axis == axis ? run : 1)...) {
    if (has_short_sums(count, width))
        store_sums(0u, src, ahead, spans, dst, i..., axis, size, run, count, width, is_signed,
                   origin, truncates);
    else
        store_sums(0ul, src, ahead, spans, dst, i..., axis, size, run, count, width, is_signed,
                   origin, truncates);
}

// The nearest U to `whole + rest / count`, which is counted from the least value.
U rounded(N whole, N rest, N count, i32 width, bool is_signed) {
    const N below_zero = is_signed ? (N)1 << (width - 1) : 0;
    if (is_float((U)0)) {
        bool is_negative = whole < below_zero;
        N units = is_negative ? below_zero - whole - (rest > 0) : whole - below_zero;
        N part = is_negative && rest > 0 ? count - rest : rest;
        float_of(U) magnitude = units + part / (float_of(U))count;
        return is_negative ? -magnitude : magnitude;
    }
    N value = whole + (rest + (whole & 1) > count - rest) - below_zero;
    return !is_signed ? nearest(value) : sizeof(N) == 4 ? nearest((i32)value) : nearest((i64)value);
}

U truncated(N sum, N count, i32 width, bool is_signed) {
    const N total = sum - (is_signed ? count << (width - 1) : 0);
    return !is_signed       ? (U)(total / count)
           : sizeof(N) == 4 ? (U)((i32)total / (i32)count)
                            : (U)((i64)total / (i64)count);
}

U divided(N sum, u64 count, i32 width, bool is_signed, bool truncates) {
    return count == 0  ? (U)sum
           : truncates ? truncated(sum, (N)count, width, is_signed)
           : is_float((U)0) && sum_fits(count - 1, width, 24)
               ? (U)((i32)(sum - (is_signed ? (N)count << (width - 1) : 0)) / (float_of(U))count)
               : rounded(sum / (N)count, sum % (N)count, (N)count, width, is_signed);
}

// ---- Integers whose sums would take more than 64 bits ----

// Each is cut into digits, which are summed apart. They lie along one leading axis. Those of the
// value that fills the border, `outside`, are added at the end.
pipeline box_by_digits(in T src[n...][extent{d, h, w}...], out U dst[n...][extent...],
                       i32 sizes{size_z, size_y, size_x}..., i32 bits, i32 digits, i32 mode,
                       u64 outside) {
    u32 cut[n.product * digits][extent...];
    u64 over...[n.product * digits][extent...];
    u64 sums[n.product * digits][extent...];
    cut_digits(src, cut, bits, digits);
    sum_axis(cut -> over -> sums, 1 + sizes.axis, sizes, 0, 0, false, 0,
             mode == BORDER_FILL ? BORDER_ZERO : mode, 0)...;
    join_digits(dst, sums, bits, digits, count_bits((T)0), has_sign((T)0), sizes...,
                mode == BORDER_FILL, outside);
}

u64 digit_of(u64 value, i64 place, i32 bits) {
    return value >> (place * bits) & UINT32_MAX >> (32 - bits);
}

kernel cut_digits(in T src[n...][extent{d, h, w}...], out u32 cut[rows][extent...], const i32 bits,
                  const i32 digits)
for (row < rows, at{z, y, x} < extent...) {
    i64 later = rows / digits;
    i64 i... = row / digits / (later /= n) % n;
    cut[row][at...] = digit_of(counted(0ul, src[i...][at...]), row % digits, bits);
}

kernel join_digits(out U dst[n...][extent{d, h, w}...], in u64 sums[rows][extent...], const i32 bits,
                   const i32 digits, const i32 width, const bool is_signed,
                   const i32 sizes{size_z, size_y, size_x}..., const bool is_filled, u64 outside)
for (i < n..., at{z, y, x} < extent...) {
    const u64 count = sizes.product;
    u64 inside = 1;
    inside *= min(at - sizes / 2 + sizes, extent) - max(at - sizes / 2, 0)...;
    i64 row = 0;
    row = row * n + i...;
    u64 whole = 0, rest = 0;
    for (i32 p = digits - 1; p >= 0; p--) {
        rest = (rest << bits) + sums[row * digits + p][at...];
        if (is_filled)
            rest += digit_of(outside, p, bits) * (count - inside);
        whole = (whole << bits) + rest / count;
        rest %= count;
    }
    dst[i...][at...] = rounded(whole, rest, count, width, is_signed);
}
