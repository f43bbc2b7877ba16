// np.fft.fft along one axis, which is first cut or padded with zeros to `length` unless that is 0.
pipeline fft(in T src[n...],
             out U dst[is_at(n.axis, n.rank, axis) && length ? length : n...] = complex_of(T),
             i32 axis = -1, i64 length = 0)
requires (axis >= -n.rank, axis < n.rank, length >= 0, is_complex((U)0)) {
    axes(src, dst, 1 << (axis + n.rank) % n.rank, length, FORWARD);
}

// np.fft.ifft.
pipeline ifft(in T src[n...],
              out U dst[is_at(n.axis, n.rank, axis) && length ? length : n...] = complex_of(T),
              i32 axis = -1, i64 length = 0)
requires (axis >= -n.rank, axis < n.rank, length >= 0, is_complex((U)0)) {
    axes(src, dst, 1 << (axis + n.rank) % n.rank, length, INVERSE);
}

// np.fft.rfft: the transform of real numbers, without its negative frequencies.
pipeline rfft(in T src[n...],
              out U dst[is_at(n.axis, n.rank, axis) ? (length ? length : n) / 2 + 1 : n...] =
                  complex_of(T),
              i32 axis = -1, i64 length = 0)
requires (axis >= -n.rank, axis < n.rank, length >= 0, !is_complex((T)0), is_complex((U)0)) {
    axes(src, dst, 1 << (axis + n.rank) % n.rank, length, FORWARD);
}

// np.fft.irfft. It gives `length` numbers along the axis; with 0, the even number that src suits.
pipeline irfft(in T src[n...],
               out U dst[is_at(n.axis, n.rank, axis) ? real_length(n, length) : n...] = real_of(T),
               i32 axis = -1, i64 length = 0)
requires (axis >= -n.rank, axis < n.rank, length >= 0, !is_complex((U)0)) {
    axes(src, dst, 1 << (axis + n.rank) % n.rank, length, INVERSE_OF_HALF);
}

// np.fft.fftn, along each axis whose `along` is set; or with none set, along all.
pipeline fftn(in T src[n...], out U dst[n...] = complex_of(T), bool along... = false)
requires (n.rank > 0, is_complex((U)0)) {
    axes(src, dst, chosen(n.rank, along...), 0, FORWARD);
}

// np.fft.ifftn.
pipeline ifftn(in T src[n...], out U dst[n...] = complex_of(T), bool along... = false)
requires (n.rank > 0, is_complex((U)0)) {
    axes(src, dst, chosen(n.rank, along...), 0, INVERSE);
}

// np.fft.rfftn. The last of its axes loses the negative frequencies.
pipeline rfftn(in T src[n...],
               out U dst[n.axis == last_axis(chosen(n.rank, along...)) ? n / 2 + 1 : n...] =
                   complex_of(T),
               bool along... = false)
requires (n.rank > 0, !is_complex((T)0), is_complex((U)0)) {
    axes(src, dst, chosen(n.rank, along...), 0, FORWARD);
}

// np.fft.irfftn. `length` is as in irfft, for the last of its axes.
pipeline irfftn(in T src[n...],
                out U dst[n.axis == last_axis(chosen(n.rank, along...)) ? real_length(n, length)
                                                                        : n...] = real_of(T),
                i64 length = 0, bool along... = false)
requires (n.rank > 0, length >= 0, !is_complex((U)0)) {
    axes(src, dst, chosen(n.rank, along...), length, INVERSE_OF_HALF);
}

bool is_at(i32 at, i32 rank, i32 axis) {
    return axis == at | axis == at - rank;
}

i64 real_length(i64 half, i64 length) {
    return length ? length : 2 * (half - 1);
}

// A bit for each axis to transform.
i32 chosen(i32 rank, bool along...) {
    return as_bits(along...) ? as_bits(along...) : (1 << rank) - 1;
}

i32 last_axis(i32 bits) {
    return (bits > 1) + (bits > 3) + (bits > 7) + (bits > 15) + (bits > 31) + (bits > 63) +
           (bits > 127);
}

// The last axis is transformed while the numbers are real, if they ever are.
pipeline axes(in T src[n...], out U dst[m...], i32 bits, i64 wanted, i32 direction) as fft {
    bool is_inverse = direction != FORWARD;
    i32 first = last_axis(bits & -bits), last = last_axis(bits), plain = min(direction, INVERSE);
    i64 length = direction == INVERSE_OF_HALF ? real_length(member(last, n...), wanted)
                                              : wanted ? wanted : member(last, n...);
    complex_of(T, U) partly[is_inverse ? n : m...];
    if (first == last) {
        lines(src, dst, last, length, direction);
    } else {
        lines(src, partly, is_inverse ? first : last, is_inverse ? member(first, n...) : length,
              plain);
        lines_if(partly, bits >> n.axis & n.axis > first & n.axis < last, n.axis, n, plain)...;
        lines(partly, dst, is_inverse ? last : first, is_inverse ? length : member(first, n...),
              direction);
    }
}

pipeline lines_if(inout C data[n...], bool is_wanted, i32 axis, i64 length, i32 direction) {
    if (is_wanted)
        lines(data, data, axis, length, direction);
}

// Transforms `length` numbers of each line, and keeps as many of the results as dst has room for.
pipeline lines(in T src[n...], out U dst[m...], const i32 axis, const i64 length,
               const i32 direction)
requires (length >= 1, length <= 1 << 27) {
    if (count_passes(length, widest_radix((complex_of(T, U))0)) <= MOST_PASSES)
        stockham(src, dst, axis, length, direction);
    else
        bluestein(src, dst, axis, length, direction);
}

// ---- Bluestein's method: any transform is a convolution with a chirp, at any greater length ----

pipeline bluestein(in T src[n...], out U dst[m...], const i32 axis, const i64 length,
                   const i32 direction) {
    i64 padded = quick_length(2 * length - 1);
    complex_of(T, U) chirp[padded], filter[padded];
    complex_of(T, U) partly[n.axis == axis ? length : n...];
    complex_of(T, U) spectrum[n.axis == axis ? padded : n...];
    make_chirp(chirp, length);
    stockham(chirp, filter, 0, padded, FORWARD);
    chirp_in(src, chirp, partly, axis, length, direction);
    stockham(partly, spectrum, axis, padded, FORWARD);
    multiply(spectrum, filter, spectrum, axis);
    stockham(spectrum, partly, axis, padded, INVERSE);
    chirp_out(partly, chirp, dst, axis, length, direction);
}

// exp(pi i k^2 / length), with negative k at the far end.
kernel make_chirp(out C dst[n], const i64 length) for (i < n) {
    const i64 k = min(i, n - i);
    dst[i] = k < length ? conj(root(k * k % (2 * length), 2 * length, (real_of(C))0)) : 0;
}

kernel chirp_in(in T src[n...] zero, in U chirp[padded], out U dst[m...], const i32 axis,
                const i64 length, const i32 direction) for (i < m...) {
    const i64 at = member(axis, i...);
    dst[i...] = fetched(src, axis, at, length, length, direction, i...) * conj(chirp[at]);
}

kernel multiply(in C src[n...], in C filter[padded], out C dst[n...],
                const i32 axis) for (i < n...) {
    dst[i...] = src[i...] * filter[member(axis, i...)];
}

kernel chirp_out(in C src[n...], in C chirp[padded], out U dst[m...], const i32 axis,
                 const i64 length, const i32 direction) for (i < m...) {
    dst[i...] = stored(src[i...] * conj(chirp[member(axis, i...)]), length, direction);
}
