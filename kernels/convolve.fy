// ndimage.convolve through the FFT, for large weights. Beyond src is its mirror image, or else
// zeros. A `tile` of 0 leaves the side of the tiles that are transformed to be chosen.
pipeline convolve(in T src[n...], in W weights[k...], out U dst[n...] = float_of(T),
                  bool zero_border = false, i64 tile = 0)
requires (n.rank >= 1, n.rank <= 4, k... >= 1, tile == 0 || tile >= k...) {
    choose_tiles(src, weights, dst, 0, false, zero_border, tile);
}

// ndimage.correlate, in the same way.
pipeline correlate(in T src[n...], in W weights[k...], out U dst[n...] = float_of(T),
                   bool zero_border = false, i64 tile = 0)
requires (n.rank >= 1, n.rank <= 4, k... >= 1, tile == 0 || tile >= k...) {
    choose_tiles(src, weights, dst, 0, true, zero_border, tile);
}

// `largest` becomes the bytes of the largest transform that a library would take, if there is one.
// Only then may tiles depend on the budget, since its rounding already does.
pipeline choose_tiles(in T src[n...], in W weights[k...], out U dst[n...], i64 largest, bool flips,
                      bool zero_border, i64 tile) with fft {
    i32 bits = as_bits(k > 1 ...), count = popcount(bits);
    bool by_library = largest > 0 && tile == 0 && count >= 1 && count <= 3 &&
                      bits == (1 << n.rank) - (1 << (n.rank - count));
    share_out(src, weights, dst, flips, zero_border, tile,
              by_library ? affordable(largest) / (i64)sizeof(complex_of(T, U)) : 0, max(count, 1));
}

// Unless `points` is 0, a tile has at most so many, along the `count` axes that are transformed.
pipeline share_out(in T src[n...], in W weights[k...], out U dst[n...], bool flips,
                   bool zero_border, i64 tile, const i64 points, const i32 count) {
    i64 widest = side_of_cube(points, count);
    i64 extent... = n.axis == 0 ? (n + 1) / 2 : n;
    in_tiles(src, weights, dst, flips, zero_border,
             k == 1 ? 1 : points ? even_side(n.rank, extent, k, widest)
                                 : usual_side(n.rank, extent, k, tile)...);
}

i64 least_side(i32 rank) {
    return rank == 1 ? 1024 : rank == 2 ? 256 : 32;
}

// A quarter of a tile's side or less goes to its halo, unless the tile holds the whole axis.
i64 usual_side(i32 rank, i64 extent, i64 size, i64 tile) {
    return max(size, min(extent + size - 1, tile ? tile : max(4 * (size - 1), least_side(rank))));
}

// A batch must hold several tiles. Large ones must also leave the device to resident arrays.
i64 affordable(i64 largest) {
    return max(min(largest / 2, 16 << 20), min(largest / 8, 512 << 20));
}

// A quick length whose power of `rank` is at most `points`.
i64 side_of_cube(i64 points, i32 rank) {
    const i32 bits = 63 - clz(max(points, 1)), spare = 3 * (bits % rank);
    return ((i64)1 << bits / rank) * (spare >= 2 * rank ? 6 : spare >= rank ? 5 : 4) / 4;
}

// The halo takes a 13th of a side if memory allows, or up to half. Tiles share the axis evenly.
i64 even_side(i32 rank, i64 extent, i64 size, i64 widest) {
    const i64 wanted = min(widest, max(13 * (size - 1), least_side(rank)));
    const i64 step = max(wanted, 2 * size - 2) - size + 1;
    const i64 count = max((extent + step - 1) / step, 1);
    return max((extent + count - 1) / count, 1) + size - 1;
}

// The weights are real, so one complex tile does the work of two real ones: neighbours on axis 0.
i64 count_tiles(i32 axis, i64 extent, i64 step) {
    return (extent + (axis == 0 ? 2 : 1) * step - 1) / ((axis == 0 ? 2 : 1) * step);
}

// Overlap-save: a tile is convolved as if it were periodic, and keeps what did not wrap.
pipeline in_tiles(in T src[n...], in W weights[k...], out U dst[n...], bool flips, bool zero_border,
                  const i64 least...) {
    i64 side... = quick_length(least);
    i64 step... = side - k + 1;
    i64 before... = flips ? k / 2 : (k - 1) / 2;
    i32 bits = as_bits(side > 1 ...);
    complex_of(T, U) spectrum[side...], tiles[count_tiles(n.axis, n, step)...][side...];
    pad_weights(weights, spectrum, flips);
    in_place(spectrum, bits, 0, FORWARD);
    if (zero_border)
        cut_with_zeros(src, tiles, step..., before...);
    else
        cut_with_mirror(src, tiles, step..., before...);
    in_place(tiles, bits << n.rank, 0, FORWARD);
    filter_tiles(spectrum, tiles, tiles);
    in_place(tiles, bits << n.rank, 0, INVERSE);
    paste(dst, tiles, step...);
}

// `length` is always 0, which keeps the extent.
pipeline in_place(inout C data[n...], i32 bits, i64 length, i32 direction) as fft {
    stockham_if(data, bits >> n.axis & 1, n.axis, n, direction)...;
}

pipeline stockham_if(inout C data[n...], bool is_wanted, i32 axis, i64 length, i32 direction) {
    if (is_wanted)
        stockham(data, data, axis, length, direction);
}

kernel pad_weights(in W src[k...] zero, out C dst[side...], const bool flips) for (i < side...) {
    dst[i...] = (real_of(C))src[flips ? k - 1 - i : i...];
}

kernel cut_with_zeros(in T src[n...] zero, out C tiles[count...][side...], const i64 step...,
                      const i64 before...)
for (t < count..., i < side...) {
    i64 at... = (t.axis == 0 ? 2 : 1) * step * t + i - before;
    tiles[t...][i...] =
        complex((real_of(C))src[at...], (real_of(C))src[t.axis == 0 ? at + step : at...]);
}

kernel cut_with_mirror(in T src[n...] mirror, out C tiles[count...][side...], const i64 step...,
                       const i64 before...)
for (t < count..., i < side...) {
    i64 at... = (t.axis == 0 ? 2 : 1) * step * t + i - before;
    tiles[t...][i...] =
        complex((real_of(C))src[at...], (real_of(C))src[t.axis == 0 ? at + step : at...]);
}

kernel filter_tiles(in C spectrum[side...], in C src[count...][side...],
                    out C dst[count...][side...])
for (t < count..., i < side...) {
    dst[t...][i...] = src[t...][i...] * spectrum[i...];
}

kernel paste(out U dst[n...] zero, in C tiles[count...][side...], const i64 step...)
for (t < count..., i < step...) {
    i64 at... = (t.axis == 0 ? 2 : 1) * step * t + i;
    C pair = tiles[t...][side - step + i...];
    dst[at...] = nearest(real(pair));
    dst[t.axis == 0 ? at + step : at...] = nearest(imag(pair));
}
