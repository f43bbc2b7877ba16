// ndimage.convolve through the FFT, for large weights. Beyond src is its mirror image, or else
// zeros. A `tile` of 0 leaves the side of the tiles that are transformed to be chosen.
pipeline convolve(in T src[n...], in W weights[k...], out U dst[n...] = float_of(T),
                  bool zero_border = false, i64 tile = 0)
requires (n.rank >= 1, n.rank <= 4, k... >= 1, tile == 0 || tile >= k...) {
    in_tiles(src, weights, dst, false, zero_border, side_of(n.axis, n.rank, n, k, tile)...);
}

// ndimage.correlate, in the same way.
pipeline correlate(in T src[n...], in W weights[k...], out U dst[n...] = float_of(T),
                   bool zero_border = false, i64 tile = 0)
requires (n.rank >= 1, n.rank <= 4, k... >= 1, tile == 0 || tile >= k...) {
    in_tiles(src, weights, dst, true, zero_border, side_of(n.axis, n.rank, n, k, tile)...);
}

// A quarter of a tile's side or less goes to its halo, unless the tile holds the whole axis.
i64 side_of(i32 axis, i32 rank, i64 extent, i64 size, i64 tile) {
    const i64 least = rank == 1 ? 1024 : rank == 2 ? 256 : 32;
    const i64 whole = (axis == 0 ? (extent + 1) / 2 : extent) + size - 1;
    return size == 1 ? 1 : max(size, min(whole, tile ? tile : max(4 * (size - 1), least)));
}

// The weights are real, so one complex tile does the work of two real ones: neighbours on axis 0.
i64 count_tiles(i32 axis, i64 extent, i64 step) {
    return (extent + (axis == 0 ? 2 : 1) * step - 1) / ((axis == 0 ? 2 : 1) * step);
}

// Overlap-save: a tile is convolved as if it were periodic, and keeps what did not wrap.
pipeline in_tiles(in T src[n...], in W weights[k...], out U dst[n...], bool flips, bool zero_border,
                  const i64 least_side...) {
    i64 side... = quick_length(least_side);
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
