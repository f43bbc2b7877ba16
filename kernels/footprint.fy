// Of the elements under a footprint, the one that has `rank` others before it in order.
pipeline rank_filter(in T src[n...][extent{d, h, w}...],
                     in F footprint[k...][shape{shape_z, shape_y, shape_x}...],
                     out U dst[n...][extent...] = T, i32 rank, i32 mode = BORDER_MIRROR, T cval = 0)
requires (rank >= 0, rank < k.product * shape.product, k.product * shape.product <= INT32_MAX) {
    select_in_footprint(src, footprint, dst, rank, k / 2..., shape / 2..., mode, cval);
}

// ---- An element of any rank ----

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

// Sorts the elements that `mask` has. The compiler drops the comparisons that no result needs.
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

T neutral(bool is_least) {
    return (T)2 == (T)1 ? (T)is_least : is_least ? (T)INFINITY : (T)-INFINITY;
}

// A ball or its like: a footprint that is its own mirror image along each axis, and has one chord in
// each row. It is a stack of slabs `along` one axis, whose rows lie side by side `across` another,
// or -1, and run along `axis`. The words `w0` to `w7` have a byte for each row of one quarter, from
// the middle outwards and slab by slab: how many elements its chord has from the middle on. No chord
// is longer than that of its row in the middle slab.
pipeline extreme_of_ball(in T src[n...], out T dst[n...], bool is_least, i32 along, i32 across,
                         i32 axis, i32 slabs, i32 rows, i64 sizes..., i64 margin..., i32 mode,
                         T cval, u64 w0, u64 w1, u64 w2, u64 w3, u64 w4, u64 w5, u64 w6, u64 w7) {
    i64 lengths... = n.axis == along ? n : 1;
    i32 run = clamp(min(4 * slabs, whole_runs(lengths.product, 16)), 16, 256);
    T padded[(n.axis == along ? whole_runs(n, run) : n) + sizes - 1...];
    pad(src, padded, margin..., mode, cval);
    join_slabs(dst, padded, is_least, along, across, axis, slabs, rows, run, sizes / 2..., w0, w1,
               w2, w3, w4, w5, w6, w7);
}

// Takes one more slab into the windows that are `open`, of which the first is then complete. Each
// chord grows from the next shorter, and serves every slab that has it.
void take_slab(inout T open[slabs], in T padded[m...], i64 at..., bool is_least, i32 across,
               i32 axis, i32 rows, in u64 words[]) {
    const i32 quarter = rows / 2 + 1;
    T extremes[slabs / 2 + 1];
    for (const i32 slab = 0; slab <= slabs / 2; slab++)
        extremes[slab] = neutral(is_least);
    for (const i32 row = -(rows / 2); row <= rows / 2; row++) {
        const i32 most = half_chord(words, abs(row));
        T values[max(2 * most - 1, 1)], chords[most + 1] = {neutral(is_least)};
        for (const i32 k = 1 - most; k < most; k++)
            values[most - 1 + k] =
                padded[at + (at.axis == across ? row : at.axis == axis ? k : 0)...];
        for (const i32 k = 0; k < most; k++)
            chords[k + 1] = extreme(is_least, chords[k],
                                    extreme(is_least, values[most - 1 - k], values[most - 1 + k]));
        for (const i32 slab = 0; slab <= slabs / 2; slab++)
            extremes[slab] = extreme(is_least, extremes[slab],
                                     chords[half_chord(words, slab * quarter + abs(row))]);
    }
    for (const i32 k = 0; k < slabs - 1; k++)
        open[k] = extreme(is_least, open[k + 1], extremes[abs(k - slabs / 2)]);
    open[slabs - 1] = extremes[slabs / 2];
}

i32 half_chord(in u64 words[], i32 row) {
    return words[row / 8] >> row % 8 * 8 & 255;
}

// No index reaches the border, which only makes the code that checks them shorter.
kernel join_slabs(out T dst[n...], in T padded[m...] clamp, const bool is_least, const i32 along,
                  const i32 across, const i32 axis, const i32 slabs, const i32 rows, const i32 run,
                  const i32 middle..., const u64 w0, const u64 w1, const u64 w2, const u64 w3,
                  const u64 w4, const u64 w5, const u64 w6, const u64 w7)
for (i < (n.axis == along ? (n + run - 1) / run : n)...) {
    const u64 words[] = {w0, w1, w2, w3, w4, w5, w6, w7};
    const i64 first... = i.axis == along ? run * i : i + middle;
    T open[slabs];
    for (i32 k = 0; k < slabs - 1; k++)
        take_slab(open, padded, i.axis == along ? first + k : first..., is_least, across, axis, rows,
                  words);
    for (i32 k = 0; k < run; k++) {
        take_slab(open, padded, i.axis == along ? first + (k + slabs - 1) : first..., is_least,
                  across, axis, rows, words);
        bool is_inside = true;
        is_inside = is_inside && (i.axis != along || run * i + k < n)...;
        if (is_inside)
            dst[i.axis == along ? run * i + k : i...] = open[0];
    }
}

// Any other footprint is a set of chords along one axis (Urbach and Wilkinson). Tables hold the
// extremes of 1, 4, 16 and 64 elements along it, so a few taps cover a chord. Those of each table
// end in turn at `end0` to `end2`, and then at `count`.
pipeline extreme_of_chords(in T src[n...], in O offsets[count][axes], out T dst[n...],
                           bool is_least, i32 axis, i64 end0, i64 end1, i64 end2, i64 sizes...,
                           i64 margin..., i32 mode, T cval) {
    i32 run = run_of_taps(n...);
    i64 m... = whole_runs(n, run_along(n.axis, n.rank, run)) + sizes - 1;
    T ones[m...], fours[m.axis == axis ? max(m - 3, 0) : m...];
    T sixteens[m.axis == axis ? max(m - 15, 0) : m...];
    T widest[m.axis == axis ? max(m - 63, 0) : m...];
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
                join_taps(dst, ones, fours, sixteens, ones, offsets, is_least, 3, end0, end1, end2,
                          run);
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

void join_table(inout T results[run], in T table[m...], in O offsets[][], i64 first, i64 end,
                bool is_least, i64 i..., i64 n...) {
    const i64 room... = m - whole_runs(n, run_along(n.axis, n.rank, run));
    for (i64 t = first; t < end; t++) {
        T values[run];
        load_taps(values, table, offsets, t, i..., room...);
        for (const i32 k = 0; k < run; k++)
            results[k] = extreme(is_least, results[k], values[k]);
    }
}

kernel join_taps(out U dst[n...], in T ones[a...], in T fours[b...], in T sixteens[c...],
                 in T widest[e...], in O offsets[count][n.rank], const bool is_least,
                 const i32 tables, i64 end0, i64 end1, i64 end2, const i32 run)
for (i < (n.axis == n.rank - 2 ? (n + run - 1) / run : n)...) {
    T results[run];
    for (const i32 k = 0; k < run; k++)
        results[k] = neutral(is_least);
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
pipeline extreme_with_heights(in T src[n...], in O offsets[count][axes], in f64 heights[count],
                              out U dst[n...], bool is_least, i64 sizes..., i64 margin..., i32 mode,
                              T cval) {
    i32 run = run_of_taps(n...);
    T padded[whole_runs(n, run_along(n.axis, n.rank, run)) + sizes - 1...], steps[count];
    pad(src, padded, margin..., mode, cval);
    cast_wrapping(heights, steps);
    join_heights(dst, padded, offsets, heights, steps, is_least, sizes - 1..., run);
}

kernel join_heights(out U dst[n...], in T padded[m...], in O offsets[count][n.rank],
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

