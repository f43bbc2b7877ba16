// np.quantile along axes, which are named as for sum_along and stay in dst with an extent of 1.
pipeline quantile(in T src[n...],
                  out U dst[reduces(n.axis, n.rank, axis, along...) ? 1 : n...] = float_of(T),
                  f64 q = 0.5, i32 axis = UNSET, bool skip_nan = false, bool along... = false)
requires (q >= 0, q <= 1, is_axis(axis, n.rank)) {
    f64 fractions[1];
    U found[1][reduces(n.axis, n.rank, axis, along...) ? 1 : n...];
    set_fraction(fractions, q);
    select_quantiles(src, fractions, found, skip_nan, LINEAR,
                     reduces(n.axis, n.rank, axis, along...)...);
    take_first(found, dst);
}

kernel set_fraction(out f64 fractions[1], f64 q) {
    fractions[0] = q;
}

kernel take_first(in U found[k][m...], out U dst[m...]) for (i < m...) {
    dst[i...] = found[0][i...];
}

// NumPy's methods. MEAN is that of a median, which adds the two values that MIDPOINT subtracts.
const i32 LINEAR = 0, LOWER = 1, HIGHER = 2, NEAREST = 3, MIDPOINT = 4, MEAN = 5;

// A *line* is the elements that give one result. Each quantile lies between two of a line's values,
// its *bounds*. They are selected as keys, digit by digit from the top, so nothing is sorted.
pipeline select_quantiles(in T src[n...], in f64 q[k], out U dst[k][m...], bool skip_nan, i32 method,
                          bool along... = false)
requires (n > 0 || !along..., !is_complex((T)0)) {
    i64 lengths... = along ? n : 1;
    i64 length = lengths.product;
    unsigned_of(T) keys[2 * k][m...];
    T bounds[2 * k][m...];
    i64 numbers[m...];
    if (length <= 256 | length <= 4096 & n / max(length, 1) >= 1 << 14)
        select_in_lines(src, q, keys, numbers, along...);
    else
        select_by_histograms(src, q, keys, numbers, length, along...);
    decode_keys(keys, bounds);
    interpolate_bounds(bounds, numbers, q, dst, skip_nan ? 1 : length, method);
}

// ---- Keys: unsigned integers in the order of the values, with NaN last ----

K top_bit(K sample) {
    return (K)1 << 8 * sizeof(K) - 1;
}

unsigned_of(T) ordered_key(T value) {
    const unsigned_of(T) top = top_bit((unsigned_of(T))0), all = top - 1 | top;
    unsigned_of(T) bits = is_float(value) ? bitcast(unsigned_of(T), value) : (unsigned_of(T))value;
    return is_nan(value)     ? all
           : is_float(value) ? bits ^ (bits >= top ? all : top)
                             : bits ^ ((T)-1 < (T)0 ? top : 0);
}

kernel decode_keys(in K keys[n...], out T values[n...]) for (i < n...) {
    const K top = top_bit((K)0), all = top - 1 | top;
    K key = keys[i...];
    values[i...] = is_float((T)0) ? bitcast(T, (K)(key ^ (key >= top ? top : all)))
                                  : (T)(key ^ ((T)-1 < (T)0 ? top : 0));
}

// How many of a line's `numbers` come before the lower bound of a quantile, or the upper.
i64 rank_of_bound(f64 q, i64 numbers, bool is_upper) {
    return clamp((i64)((numbers - 1) * q) + is_upper, 0, max(numbers - 1, 0));
}

// A line with fewer numbers than `needed` gives NaN.
kernel interpolate_bounds(in T bounds[pairs][m...], in i64 numbers[m...], in f64 q[k],
                          out U dst[k][m...], i64 needed, const i32 method)
for (j < k, i < m...) {
    T low = bounds[2 * j][i...], high = bounds[2 * j + 1][i...];
    f64 place = (numbers[i...] - 1) * q[j], part = place - floor(place);
    bool takes_high = method == HIGHER ? part > 0 : method == NEAREST & rint(place) > place;
    U result = method == MEAN && part > 0 ? (U)(((float_of(U))low + (float_of(U))high) / 2)
                                          : (U)(takes_high ? high : low);
    if (method == LINEAR | method == MIDPOINT)
        result = between(low, high, method == LINEAR ? part : part > 0 ? 0.5L : 0.0L);
    dst[j][i...] = numbers[i...] < needed ? (U)NAN : result;
}

// As in NumPy, it starts from the nearer end, and rounds each step to the type of the result.
U between(T low, T high, f64 part) {
    exact_of(U) gap = is_float(low) ? (U)(T)(high - low)
                                    : (U)((unsigned_of(T))(ordered_key(high) - ordered_key(low)));
    return !is_float((U)0) ? nearest(low + ((f64)high - (f64)low) * part)
           : part < 0.5    ? (U)((U)low + (U)(gap * (U)part))
                           : (U)((U)high - (U)(gap * (U)(1 - part)));
}

// ---- Short lines: an invocation goes along its line once for every two bits ----

kernel select_in_lines(in T src[n...], in f64 q[k], out K keys[2 * k][along ? 1 : n...],
                       out i64 numbers[along ? 1 : n...], const bool along...)
for (j < k, i < (along ? 1 : n)...) {
    i32 count = 0;
    for (i32 at... = 0; at < (along ? n : 1); at++)
        count += !is_nan(src[along ? at : i...]);
    i32 rank = rank_of_bound(q[j], count, false);
    K found = 0;
    for (i32 shift = 8 * sizeof(K) - 2; shift >= 0; shift -= 2) {
        K step = (K)1 << shift;
        i32 first = 0, second = 0, third = 0;
        for (i32 at... = 0; at < (along ? n : 1); at++) {
            K key = ordered_key(src[along ? at : i...]);
            first += key < found + step;
            second += key < found + 2 * step;
            third += key < found + 3 * step;
        }
        found += step * ((first <= rank) + (second <= rank) + (third <= rank));
    }
    K next = ~(K)0;
    i32 through = 0;
    for (i32 at... = 0; at < (along ? n : 1); at++) {
        K key = ordered_key(src[along ? at : i...]);
        through += key <= found;
        next = key > found ? min(next, key) : next;
    }
    keys[2 * j][i...] = found;
    keys[2 * j + 1][i...] = through > rank_of_bound(q[j], count, true) ? found : next;
    if (j == 0)
        numbers[i...] = count;
}

// ---- Long lines: each pass counts the next digit of the keys that start as a bound does ----

pipeline select_by_histograms(in T src[n...], in f64 q[k], out K keys[pairs][m...],
                              out i64 numbers[m...], i64 length, bool along...) {
    // Narrower digits keep the counts of many lines smaller than the lines themselves.
    i32 bits = length >= 2048 * k | n == length ? 8 : 4;
    i32 width = 8 * sizeof(K);
    i64 counts[pairs << bits][m...], ranks[pairs][m...];
    count_first_digits(src, counts, bits, along...);
    start_search(counts, q, keys, ranks, numbers, bits);
    add_digits(counts, keys, keys, ranks, bits);
    // A loop would first copy a file to a temporary, so the passes are written out.
    five_passes(src, keys, ranks, width - 2 * bits, bits, along...);
    five_passes(src, keys, ranks, width - 7 * bits, bits, along...);
    five_passes(src, keys, ranks, width - 12 * bits, bits, along...);
}

pipeline five_passes(in T src[n...], inout K keys[pairs][m...], inout i64 ranks[pairs][m...], i32 shift,
                     i32 bits, bool along...) {
    one_pass(src, keys, ranks, shift, bits, along...);
    one_pass(src, keys, ranks, shift - bits, bits, along...);
    one_pass(src, keys, ranks, shift - 2 * bits, bits, along...);
    one_pass(src, keys, ranks, shift - 3 * bits, bits, along...);
    one_pass(src, keys, ranks, shift - 4 * bits, bits, along...);
}

// It finds the digit that has `shift` bits below it, if keys have such a digit.
pipeline one_pass(in T src[n...], inout K keys[pairs][m...], inout i64 ranks[pairs][m...], i32 shift,
                  i32 bits, bool along...) {
    i64 counts[pairs << bits][m...];
    if (shift >= 0) {
        count_digits(src, keys, counts, pairs, shift, bits, along...);
        add_digits(counts, keys, keys, ranks, bits);
    }
}

kernel count_first_digits(in T src[n...], reduce(+) i64 counts[bins][along ? 1 : n...], const i32 bits,
                          const bool along...)
for (i < n...) {
    T value = src[i...];
    if (!is_nan(value))
        counts[(i32)(ordered_key(value) >> 8 * sizeof(T) - bits)][along ? 0 : i...] += 1;
}

kernel start_search(in i64 counts[bins][m...], in f64 q[k], out K prefixes[2 * k][m...],
                    out i64 ranks[2 * k][m...], out i64 numbers[m...], const i32 bits)
for (i < m...) {
    i64 total = 0;
    for (i32 digit = 0; digit < 1 << bits; digit++)
        total += counts[digit][i...];
    numbers[i...] = total;
    for (i64 j = 0; j < 2 * k; j++) {
        prefixes[j][i...] = 0;
        ranks[j][i...] = rank_of_bound(q[j / 2], total, j & 1);
    }
}

// Bounds that have the same prefix share the counts of the first of them. This gives that, or -1.
i32 first_with_prefix(in K prefixes[pairs][m...], i32 count, K prefix, i64 i...) {
    i32 first = -1;
    for (i32 j = 0; j < count; j++)
        first = first < 0 & prefixes[j][i...] == prefix ? j : first;
    return first;
}

kernel count_digits(in T src[n...], in K prefixes[pairs][along ? 1 : n...],
                    reduce(+) i64 counts[bins][along ? 1 : n...], const i32 count, i32 shift,
                    const i32 bits, const bool along...)
for (i < n...) {
    K leading = ordered_key(src[i...]) >> shift;
    i32 bound = first_with_prefix(prefixes, count, (K)(leading >> bits), along ? 0 : i...);
    if (bound >= 0)
        counts[bound << bits | (i32)(leading & (1 << bits) - 1)][along ? 0 : i...] += 1;
}

// A rank counts among the keys that have the bound's prefix.
kernel add_digits(in i64 counts[bins][m...], in K prefixes[pairs][m...], out K longer[pairs][m...],
                  inout i64 ranks[pairs][m...], const i32 bits)
for (j < pairs, i < m...) {
    K prefix = prefixes[j][i...];
    i32 start = first_with_prefix(prefixes, pairs, prefix, i...) << bits, found = 0;
    i64 rank = ranks[j][i...], total = 0, before = 0;
    for (i32 digit = 0; digit < (1 << bits) - 1; digit++) {
        total += counts[start + digit][i...];
        found += total <= rank;
        before = total <= rank ? total : before;
    }
    longer[j][i...] = prefix << bits | found;
    ranks[j][i...] = rank - before;
}
