// These reduce along `axis`, and along each axis whose `along` is set; or with neither, along all.
// Those axes stay in dst, with an extent of 1.

// Sums along axes, added in the type of dst.
kernel sum_along(in T src[n...],
                 reduce(+) U dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...] = wide_of(T),
                 const i32 axis = UNSET, const bool skip_nan = false, const bool along... = false)
for (i < n...) requires (is_axis(axis, n.rank)) {
    T value = src[i...];
    dst[reduces(i.axis, i.rank, axis, along...) ? 0 : i...] +=
        skip_nan && is_nan(value) ? (T)0 : value;
}

// Products along axes, multiplied in the type of dst.
kernel product_along(in T src[n...],
                     reduce(*) U dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...] = wide_of(T),
                     const i32 axis = UNSET, const bool skip_nan = false, const bool along... = false)
for (i < n...) requires (is_axis(axis, n.rank)) {
    T value = src[i...];
    dst[reduces(i.axis, i.rank, axis, along...) ? 0 : i...] *=
        skip_nan && is_nan(value) ? (T)1 : value;
}

// The least elements along axes.
pipeline minimum_along(in T src[n...], out T dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...],
                       i32 axis = UNSET, bool skip_nan = false, bool along... = false)
requires (is_axis(axis, n.rank)) {
    extremes(src, dst, false, skip_nan, reduces(n.axis, n.rank, axis, along...)...);
}

// The greatest elements along axes.
pipeline maximum_along(in T src[n...], out T dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...],
                       i32 axis = UNSET, bool skip_nan = false, bool along... = false)
requires (is_axis(axis, n.rank)) {
    extremes(src, dst, true, skip_nan, reduces(n.axis, n.rank, axis, along...)...);
}

// The first positions of the minima along axes, counted in C order over those axes.
pipeline argmin_along(in T src[n...], out i64 dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...],
                      i32 axis = UNSET, bool skip_nan = false, bool along... = false)
requires (is_axis(axis, n.rank)) {
    positions(src, dst, false, skip_nan, reduces(n.axis, n.rank, axis, along...)...);
}

// The first positions of the maxima along axes, counted in C order over those axes.
pipeline argmax_along(in T src[n...], out i64 dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...],
                      i32 axis = UNSET, bool skip_nan = false, bool along... = false)
requires (is_axis(axis, n.rank)) {
    positions(src, dst, true, skip_nan, reduces(n.axis, n.rank, axis, along...)...);
}

pipeline extremes(in T src[n...], out T dst[m...], bool seeks_greatest, bool skip_nan, bool along...)
requires (n > 0 || !along...) {
    T least[m...];
    bool has_number[m...];
    if (skip_nan & is_float((T)0)) {
        least_number(src, least, has_number, seeks_greatest, along...);
        number_or_nan(least, has_number, dst, seeks_greatest);
    } else if (seeks_greatest) {
        greatest_along(src, dst, along...);
    } else {
        least_along(src, dst, along...);
    }
}

kernel least_along(in T src[n...], reduce(min) T dst[along ? 1 : n...], const bool along...)
for (i < n...) {
    dst[along ? 0 : i...] = min(dst[along ? 0 : i...], src[i...]);
}

kernel greatest_along(in T src[n...], reduce(max) T dst[along ? 1 : n...], const bool along...)
for (i < n...) {
    dst[along ? 0 : i...] = max(dst[along ? 0 : i...], src[i...]);
}

kernel least_number(in T src[n...], reduce(min) T least[along ? 1 : n...],
                    reduce(max) bool has_number[along ? 1 : n...], const bool negates,
                    const bool along...)
for (i < n...) {
    T value = negates ? -src[i...] : src[i...];
    bool is_number = !is_nan(value);
    least[along ? 0 : i...] = min(least[along ? 0 : i...], is_number ? value : (T)INFINITY);
    has_number[along ? 0 : i...] = max(has_number[along ? 0 : i...], is_number);
}

kernel number_or_nan(in T least[m...], in bool has_number[m...], out T dst[m...], const bool negates)
for (i < m...) {
    T value = negates ? -least[i...] : least[i...];
    dst[i...] = has_number[i...] ? value : (T)NAN;
}

// A key of 32 bits shares a u64 with its position, so one minimum finds both. Otherwise one pass
// finds the keys, and another their first positions.
pipeline positions(in T src[n...], out i64 dst[m...], bool seeks_greatest, bool skip_nan,
                   bool along...)
requires (n > 0 || !along...) {
    i64 searched... = along ? n : 1;
    bool is_packed = sizeof(T) < 8 & searched.product <= UINT32_MAX;
    u64 keys[m...], best[m...];
    if (is_packed) {
        least_packed(src, best, seeks_greatest, skip_nan, along...);
    } else {
        least_key(src, keys, seeks_greatest, skip_nan, along...);
        first_with_key(src, keys, best, seeks_greatest, skip_nan, along...);
    }
    unpack_positions(best, dst, is_packed ? UINT32_MAX : INT64_MAX);
}

// An unsigned integer that is less for a better value. `top` is its highest bit. Both zeros have
// one key, and NaN has the least, or the greatest if it is skipped.
K key_of(K top, T value, bool seeks_greatest, bool skip_nan) {
    K bits = sizeof(K) == 8 ? (K)bitcast(u64, (f64)value) : (K)bitcast(u32, (f32)value);
    K key = is_float(value) ? (bits >= top ? -bits : bits + top)
                            : (K)value ^ ((T)-1 < (T)0 ? top : 0);
    return is_nan(value) ? (skip_nan ? ~(K)0 : 0) : seeks_greatest ? ~key : key;
}

P position_of(P position, i64 i..., i64 n..., bool along...) {
    position = along ? position * (P)n + (P)i : position...;
    return position;
}

kernel least_packed(in T src[n...], reduce(min) u64 best[along ? 1 : n...], const bool seeks_greatest,
                    const bool skip_nan, const bool along...)
for (i < n...) {
    T value = src[i...];
    u64 key = key_of(1u << 31, value, seeks_greatest, skip_nan);
    u32 position = skip_nan && is_nan(value) ? UINT32_MAX : position_of(0u, i..., n..., along...);
    best[along ? 0 : i...] = min(best[along ? 0 : i...], key << 32 | position);
}

kernel least_key(in T src[n...], reduce(min) u64 keys[along ? 1 : n...], const bool seeks_greatest,
                 const bool skip_nan, const bool along...)
for (i < n...) {
    u64 key = key_of(1ul << 63, src[i...], seeks_greatest, skip_nan);
    keys[along ? 0 : i...] = min(keys[along ? 0 : i...], key);
}

kernel first_with_key(in T src[n...], in u64 keys[along ? 1 : n...],
                      reduce(min) u64 best[along ? 1 : n...], const bool seeks_greatest,
                      const bool skip_nan, const bool along...)
for (i < n...) {
    T value = src[i...];
    bool is_best = key_of(1ul << 63, value, seeks_greatest, skip_nan) == keys[along ? 0 : i...] &
                   !(skip_nan && is_nan(value));
    u64 position = is_best ? position_of(0ul, i..., n..., along...) : UINT64_MAX;
    best[along ? 0 : i...] = min(best[along ? 0 : i...], position);
}

kernel unpack_positions(in u64 best[m...], out i64 dst[m...], u64 mask) for (i < m...) {
    dst[i...] = best[i...] == UINT64_MAX ? -1 : (i64)(best[i...] & mask);
}
