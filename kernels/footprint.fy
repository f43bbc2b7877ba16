// Of the elements under a footprint, the one that has `rank` others before it in order.
pipeline rank_filter(in T src[n...][extent{d, h, w}...],
                     in F footprint[k...][shape{shape_z, shape_y, shape_x}...],
                     out U dst[n...][extent...] = T, i32 rank, i32 mode = BORDER_MIRROR, T cval = 0)
requires (rank >= 0, rank < k.product * shape.product, k.product * shape.product <= INT32_MAX) {
    select_in_footprint(src, footprint, dst, rank, k / 2..., shape / 2..., mode, cval);
}

// ---- Any rank ----

pipeline select_in_footprint(in T src[n...][extent{d, h, w}...],
                             in F footprint[k...][shape{shape_z, shape_y, shape_x}...],
                             out U dst[n...][extent...], i32 rank, i32 lead...,
                             i32 margin{margin_z, margin_y, margin_x}..., i32 mode, T cval) {
    i32 along = stacking_axis(shape...);
    select_in_stack(src, footprint, dst, rank, lead..., margin..., mode, cval, along,
                    count_columns(along, shape...));
}

pipeline select_in_stack(in T src[n...][extent{d, h, w}...],
                         in F footprint[k...][shape{shape_z, shape_y, shape_x}...],
                         out U dst[n...][extent...], i32 rank, i32 lead...,
                         i32 margin{margin_z, margin_y, margin_x}..., i32 mode, T cval, i32 along,
                         i32 columns) {
    i32 words = count_words(along, columns, shape...);
    i32 side... = patch_side(shape.axis, shape.rank, along, columns);
    u32 masks[k...][count_parts(shape, side) * (shape.axis == along ? 2 : 1)...];
    if (k.product == 1 && words <= MOST_WORDS) {
        make_masks(footprint, masks, along, columns);
        select_by_planes(src, masks, dst, rank, shape..., along, columns, words, margin..., mode,
                         cval, true);
    } else {
        select_by_counting(src, footprint, dst, rank, lead..., margin..., mode, cval);
    }
}

kernel make_masks(in F footprint[n...][extent{d, h, w}...] zero,
                  out u32 masks[n...][count{count_z, count_y, count_x}...], i32 along, i32 columns)
for (i < n..., at{z, y, x} < count...) {
    const i32 rows = 32 / columns;
    u32 mask = 0;
    for (i32 row = 0; row < rows; row++)
        for (i32 column = 0; column < columns; column++) {
            const i64 place... = at.axis == along         ? at / 2 * rows + row - at % 2
                                 : at.axis == at.rank - 1 ? at * columns + column
                                                          : at;
            mask |= (u32)(footprint[i...][place...] != 0) << (row * columns + column);
        }
    masks[i...][at...] = mask;
}

// Finds the key a bit at a time, from the top, by counting the keys that are less.
kernel select_by_counting(in T src[n...] border(mode, cval), in F footprint[sizes...],
                          out U dst[n...], i32 rank, i32 margin..., const i32 mode = BORDER_MIRROR,
                          T cval = 0)
for (i < n...) {
    unsigned_of(T) found = 0;
    bool has_nan = false;
    for (i32 bit = 0; bit < key_bits(); bit++) {
        const unsigned_of(T) tried = found | top_bit() >> bit;
        i32 below = 0, count = 0;
        for (i64 k... = 0; k < sizes; k++)
            if (footprint[k...] != 0) {
                const unsigned_of(T) key = key_of(src[i + (k - margin)...]);
                below += key < tried, count++, has_nan |= is_nan(key);
            }
        found = below <= min(rank, count - 1) ? tried : found;
    }
    dst[i...] = result_of(found, has_nan);
}

// Sorts the elements that `mask` has. The compiler drops the comparisons that the result does not need.
kernel select_in_mask(in T src[n...] border(mode, cval), out U dst[n...], const i32 rank,
                      const i32 sizes..., const i32 margin..., const u64 mask,
                      const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    const i32 count = popcount(mask);
    T values[count];
    load_masked(values, src, i..., sizes..., margin..., mask);
    unsigned_of(T) keys[count];
    for (const i32 k = 0; k < count; k++)
        keys[k] = key_of(values[k]);
    merge_runs(keys, 0, count, 1);
    dst[i...] = result_of(keys[rank], ends_in_nan(keys));
}

// ---- The least and the greatest ----

N extreme(bool is_least, N value, N other) {
    return is_least ? min(other, value) : max(other, value);
}

kernel extreme_in_mask(in T src[n...] border(mode, cval), out T dst[n...], const bool is_least,
                       const i32 sizes..., const i32 margin..., const u64 mask,
                       const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    const i32 count = popcount(mask);
    T values[count];
    load_masked(values, src, i..., sizes..., margin..., mask);
    T result = values[0];
    for (const i32 k = 1; k < count; k++)
        result = extreme(is_least, result, values[k]);
    dst[i...] = result;
}

// A footprint is a set of chords along one axis (Urbach and Wilkinson). Tables hold the extremes of
// 1, 4, 16 and 64 elements along it, so a few taps cover a chord. Those of each table end in turn at
// `end0` to `end2`, and then at `count`.
pipeline extreme_of_chords(in T src[n...], in i32 offsets[count][axes], out T dst[n...],
                           bool is_least, i32 axis, i64 end0, i64 end1, i64 end2, i64 sizes...,
                           i64 margin..., i32 mode, T cval) {
    i32 run = run_of_taps(n...);
    i64 m... = whole_runs(n, run_along(n.axis, n.rank, run)) + sizes - 1;
    T ones[m...], fours[m.axis == axis ? max(m - 3, 0) : m...];
    T sixteens[m.axis == axis ? max(m - 15, 0) : m...], widest[m.axis == axis ? max(m - 63, 0) : m...];
    pad(src, ones, margin..., mode, cval);
    if (end0 == count) {
        join_taps(dst, ones, ones, ones, ones, offsets, is_least, 1, end0, end1, end2, run);
    } else {
        lengthen(ones, fours, is_least, axis, 1);
        if (end1 == count) {
            join_taps(dst, ones, fours, ones, ones, offsets, is_least, 2, end0, end1, end2, run);
        } else {
            lengthen(fours, sixteens, is_least, axis, 4);
            if (end2 == count) {
                join_taps(dst, ones, fours, sixteens, ones, offsets, is_least, 3, end0, end1, end2, run);
            } else {
                lengthen(sixteens, widest, is_least, axis, 16);
                join_taps(dst, ones, fours, sixteens, widest, offsets, is_least, 4, end0, end1, end2,
                          run);
            }
        }
    }
}

kernel lengthen(in T src[n...], out T dst[m...], const bool is_least, const i32 axis, const i32 step)
for (i < m...) {
    T result = src[i...];
    for (const i32 k = 1; k < 4; k++)
        result = extreme(is_least, result, src[i.axis == axis ? i + k * step : i...]);
    dst[i...] = result;
}

void join_table(inout T results[run], in T table[m...], in i32 offsets[][], i64 first, i64 end,
                bool is_least, i64 i..., i64 n...) {
    for (i64 t = first; t < end; t++) {
        T values[run];
        load_taps(values, table, offsets, t, i..., m - whole_runs(n, run_along(n.axis, n.rank, run))...);
        for (const i32 k = 0; k < run; k++)
            results[k] = extreme(is_least, results[k], values[k]);
    }
}

kernel join_taps(out U dst[n...], in T ones[a...], in T fours[b...], in T sixteens[c...],
                 in T widest[e...], in i32 offsets[count][n.rank], const bool is_least,
                 const i32 tables, i64 end0, i64 end1, i64 end2, const i32 run)
for (i < (n.axis == n.rank - 2 ? (n + run - 1) / run : n)...) {
    T results[run];
    for (const i32 k = 0; k < run; k++)
        results[k] = (T)2 == (T)1 ? (T)is_least : is_least ? (T)INFINITY : (T)-INFINITY;
    join_table(results, ones, offsets, 0, end0, is_least, i..., n...);
    if (tables > 1)
        join_table(results, fours, offsets, end0, end1, is_least, i..., n...);
    if (tables > 2)
        join_table(results, sixteens, offsets, end1, end2, is_least, i..., n...);
    if (tables > 3)
        join_table(results, widest, offsets, end2, count, is_least, i..., n...);
    store_run(dst, results, i...);
}

// Each tap adds its height to the element first. As in SciPy, the first does so in f64, and the
// others in the type of `src`.
pipeline extreme_with_heights(in T src[n...], in i32 offsets[count][axes], in f64 heights[count],
                              out U dst[n...], bool is_least, i64 sizes..., i64 margin..., i32 mode,
                              T cval) {
    i32 run = run_of_taps(n...);
    T padded[whole_runs(n, run_along(n.axis, n.rank, run)) + sizes - 1...], steps[count];
    pad(src, padded, margin..., mode, cval);
    cast_wrapping(heights, steps);
    join_heights(dst, padded, offsets, heights, steps, is_least, sizes - 1..., run);
}

kernel join_heights(out U dst[n...], in T padded[m...], in i32 offsets[count][n.rank],
                    in f64 heights[count], in T steps[count], const bool is_least, i64 room...,
                    const i32 run)
for (i < (n.axis == n.rank - 2 ? (n + run - 1) / run : n)...) {
    T values[run], others[run];
    for (i64 t = 1; t < count; t++) {
        load_taps(values, padded, offsets, t, i..., room...);
        const T step = steps[t];
        for (const i32 k = 0; k < run; k++) {
            const T raised = values[k] + step;
            others[k] = t == 1 ? raised : extreme(is_least, others[k], raised);
        }
    }
    load_taps(values, padded, offsets, 0, i..., room...);
    f64 results[run];
    for (const i32 k = 0; k < run; k++) {
        const f64 first = values[k] + heights[0];
        results[k] = count == 1 ? first : extreme(is_least, first, (f64)others[k]);
    }
    store_run(dst, results, i...);
}

