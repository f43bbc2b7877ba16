// What `measure` is to find besides sizes. The other tables have no rows.
const i32 SUMS = 1, EXTREMES = 2, MOMENTS = 4, BOUNDS = 8;

// These change what it finds: moments count each element as 1, and NaN belongs to no label.
const i32 UNWEIGHTED = 16, SKIPS_NAN = 32;

// An invocation takes so many elements of a row, and updates a table once for each run among them.
const i32 STRIP = 32;

// Row k of each table is for the elements whose label is `first + k`. A moment is the sum of their
// values times their indices on one axis. `begins` and `ends` bound those indices.
kernel measure(in T src[n...][w], in L labels[n...][w], reduce(+) i64 sizes[count],
               reduce(+) S sums[wanted & SUMS ? count : 0] = wide_of(T),
               reduce(min) T minima[wanted & EXTREMES ? count : 0],
               reduce(max) T maxima[wanted & EXTREMES ? count : 0],
               reduce(+) f64 moments[wanted & MOMENTS ? count : 0][n.rank + 1],
               reduce(min) i64 begins[wanted & BOUNDS ? count : 0][n.rank + 1],
               reduce(max) i64 ends[wanted & BOUNDS ? count : 0][n.rank + 1], i64 first = 1,
               const i32 wanted = 15)
for (i < n..., j < count_strips(w)) requires (!is_float((L)0)) {
    i32 size = 0;
    S sum = 0;
    T least, greatest;
    f64 weight = 0, moment = 0;
    for (i32 k = 0; k < STRIP && STRIP * j + k < w; k++) {
        i64 x = STRIP * j + k, row = (i64)labels[i...][x] - first;
        if (row < 0 || row >= count)
            continue;
        T value = wanted & (SUMS | EXTREMES) || (wanted & (MOMENTS | UNWEIGHTED)) == MOMENTS
                      ? src[i...][x]
                      : (T)0;
        if (!(wanted & SKIPS_NAN && value != value)) {
            least = size == 0 ? value : min(least, value);
            greatest = size == 0 ? value : max(greatest, value);
            size++;
            sum += value;
            weight += wanted & UNWEIGHTED ? 1 : (f64)value;
            moment += (wanted & UNWEIGHTED ? 1 : (f64)value) * x;
        }
        if (size == 0 || !ends_run(labels[i...], x, k))
            continue;
        sizes[row] += size;
        if (wanted & SUMS)
            sums[row] += sum;
        if (wanted & EXTREMES) {
            minima[row] = min(minima[row], least);
            maxima[row] = max(maxima[row], greatest);
        }
        if (wanted & MOMENTS) {
            moments[row][i.axis] += weight * i...;
            moments[row][n.rank] += moment;
        }
        if (wanted & BOUNDS) {
            begins[row][i.axis] = min(begins[row][i.axis], i)...;
            ends[row][i.axis] = max(ends[row][i.axis], i + 1)...;
            begins[row][n.rank] = min(begins[row][n.rank], x + 1 - size);
            ends[row][n.rank] = max(ends[row][n.rank], x + 1);
        }
        size = 0;
        sum = 0;
        weight = moment = 0;
    }
}

i64 count_strips(i64 width) {
    return (width + STRIP - 1) / STRIP;
}

// Whether element `x` of a row, which is number `k` of its strip, is the last there with its label.
bool ends_run(in L labels[w], i64 x, i32 k) {
    return k == STRIP - 1 || x + 1 >= w || labels[x + 1] != labels[x];
}

// ---- Second passes ----

// The sum of each label's squared distances from its mean.
kernel measure_spreads(in T src[n...][w], in L labels[n...][w], in f64 means[count],
                       reduce(+) f64 spreads[count], i64 first)
for (i < n..., j < count_strips(w)) {
    f64 sum = 0;
    for (i32 k = 0; k < STRIP && STRIP * j + k < w; k++) {
        i64 x = STRIP * j + k, row = (i64)labels[i...][x] - first;
        if (row < 0 || row >= count)
            continue;
        f64 distance = (f64)src[i...][x] - means[row];
        sum += distance * distance;
        if (ends_run(labels[i...], x, k)) {
            spreads[row] += sum;
            sum = 0;
        }
    }
}

// For each column of `values`, where a label first has that value, in C order. With `last` set for
// that column, it is minus where it last has it. NaN matches NaN.
kernel locate(in T src[n...], in L labels[n...], in T values[count][columns], in bool last[columns],
              reduce(min) i64 positions[count][columns], i64 first)
for (i < n...) {
    i64 row = (i64)labels[i...] - first;
    if (row < 0 || row >= count)
        return;
    T own = src[i...];
    for (i64 k = 0; k < columns; k++) {
        T value = values[row][k];
        if (own == value || (own != own && value != value))
            positions[row][k] = min(positions[row][k], last[k] ? -i : i);
    }
}

// ---- Histograms ----

// Each bin has its lower edge, and the last has both. A further column counts what is in no bin.
kernel measure_bins(in T src[n...], in L labels[n...], in f64 edges[sides],
                    reduce(+) i64 bins[count][sides], i64 first, i32 bits)
for (i < n...) requires (sides > 0, sides <= 1L << bits) {
    i64 row = (i64)labels[i...] - first, bin = 0;
    if (row < 0 || row >= count)
        return;
    f64 value = src[i...];
    for (i32 bit = bits - 1; bit >= 0; bit--) {
        i64 later = bin + (1L << bit);
        bin = later < sides - 1 && value >= edges[clamp(later, 0, sides - 1)] ? later : bin;
    }
    bins[row][value >= edges[0] && value <= edges[sides - 1] ? clamp(bin, 0, sides - 1) : sides - 1] += 1;
}

// ---- Medians ----

// Each label's two middle values, which are the same one if its size is odd. NaN is the greatest.
// Each pass settles a further digit of their keys, by counting the elements that have those before.
pipeline measure_middles(in T src[n...], in L labels[n...], out i64 sizes[count],
                         out T middles[count][2], i64 first) {
    // Wide digits take fewer passes, but their counts should fit, and not outweigh the elements.
    i64 room = batch_bytes();
    i64 most = min(min(room, 64 << 20), max(8 * n, 1 << 20)) / (16 * max(count, 1));
    i32 bits = key_bits((T)0), width = most >= 256 ? 8 : most >= 16 ? 4 : 2;
    u64 keys[count][2];
    i64 ranks[count][2];
    begin_selection(keys, ranks, sizes);
    for (t < bits / width) {
        i64 digits[count][2][1 << width];
        count_digits(src, labels, keys, digits, first, bits - width * (t + 1), width);
        settle_digits(digits, keys, ranks, sizes, t == 0);
    }
    values_of_keys(keys, middles);
}

i32 key_bits(N sample) {
    return 8 * (is_float((N)0) ? sizeof(float_of(N)) : sizeof(N));
}

// An unsigned integer of key_bits() that sorts as the value does.
u64 key_of(N value) {
    const u64 top = (u64)1 << (key_bits((N)0) - 1), all = 2 * top - 1;
    if (!is_float((N)0))
        return ((u64)value ^ ((N)-1 < 0 ? top : 0)) & all;
    u64 bits = sizeof(float_of(N)) == 4 ? bitcast(u32, (f32)value) : bitcast(u64, (f64)value);
    return value != value ? all : bits & top ? bits ^ all : bits | top;
}

kernel values_of_keys(in u64 keys[count][2], out T values[count][2]) for (row < count, k < 2) {
    const u64 top = (u64)1 << (key_bits((T)0) - 1), all = 2 * top - 1;
    u64 key = keys[row][k], bits = key & top ? key ^ top : key ^ all;
    values[row][k] = !is_float((T)0)            ? (T)(key ^ ((T)-1 < 0 ? top : 0))
                     : sizeof(float_of(T)) == 4 ? (T)bitcast(f32, (u32)bits)
                                                : (T)bitcast(f64, bits);
}

kernel begin_selection(out u64 keys[count][2], out i64 ranks[count][2], out i64 sizes[count])
for (row < count) {
    keys[row][0] = keys[row][1] = ranks[row][0] = ranks[row][1] = sizes[row] = 0;
}

// While the two keys agree, the first's counts serve both.
kernel count_digits(in T src[n...], in L labels[n...], in u64 keys[count][2],
                    reduce(+) i64 digits[count][2][radix], i64 first, i32 shift, i32 width)
for (i < n...) {
    i64 row = (i64)labels[i...] - first;
    if (row < 0 || row >= count)
        return;
    u64 key = key_of(src[i...]) >> shift, known = key >> width;
    i64 digit = min((i64)(key & 255) & (radix - 1), radix - 1);
    if (known == keys[row][0] || known == keys[row][1])
        digits[row][known == keys[row][0] ? 0 : 1][digit] += 1;
}

// A rank counts among the elements whose keys begin as the middle's does.
kernel settle_digits(in i64 digits[count][2][radix], inout u64 keys[count][2],
                     inout i64 ranks[count][2], inout i64 sizes[count], bool is_first)
for (row < count) {
    bool agree = keys[row][0] == keys[row][1];
    i64 size = 0;
    for (i64 d = 0; d < radix; d++)
        size += digits[row][0][d];
    sizes[row] = is_first ? size : sizes[row];
    for (const i32 k = 0; k < 2; k++) {
        i64 rank = is_first ? (size - 1 + k) / 2 : ranks[row][k], d = 0;
        for (; d < radix - 1 && rank >= digits[row][agree ? 0 : k][d]; d++)
            rank -= digits[row][agree ? 0 : k][d];
        keys[row][k] = keys[row][k] * radix + d;
        ranks[row][k] = rank;
    }
}

// ---- Other labels ----

kernel is_positive(in L src[n...], out bool dst[n...]) for (i < n...) {
    dst[i...] = src[i...] > 0;
}

kernel is_not(in L src[n...], out bool dst[n...], L value) for (i < n...) {
    dst[i...] = src[i...] != value;
}

// The place of a value among `keys`, which ascend, or -1.
i32 place_among(in K keys[count], K value, i32 bits) {
    i32 place = 0;
    for (i32 bit = bits - 1; bit >= 0; bit--) {
        i32 later = place + (1 << bit);
        place = later < count && keys[clamp(later, 0, count - 1)] <= value ? later : place;
    }
    return keys[clamp(place, 0, count - 1)] == value ? place : -1;
}

kernel find_keys(in L src[n...], in K keys[count], out i32 dst[n...], i32 bits)
for (i < n...) requires (count > 0, count <= 1L << bits, bits < 31) {
    dst[i...] = place_among(keys, (K)src[i...], bits);
}

// Hashes the labels above 0 that are not among `keys`, and keeps one in each slot. Once all the
// slots stay 0, `keys` has every label.
kernel sample_labels(in L labels[n...][w], in u64 keys[count], reduce(max) u64 slots[room], i32 bits)
for (i < n..., x < w) requires (room > 0, count > 0, count <= 1L << bits, bits < 31) {
    L label = labels[i...][x];
    if (!(label > 0) || !ends_run(labels[i...], x, 0) || place_among(keys, (u64)label, bits) >= 0)
        return;
    const u64 odd = 0x9E3779B97F4A7C15;
    u64 hash = ((u64)label + (u64)count) * odd;
    i64 slot = (i64)((hash ^ hash >> 32) * odd >> 32) % room;
    slots[slot] = max(slots[slot], (u64)label);
}

// As measure, but row k is for the label `keys[k + 1]`.
pipeline measure_keys(in T src[n...][w], in L labels[n...][w], in u64 keys[count + 1],
                      reduce(+) i64 sizes[count], reduce(+) S sums[valued], reduce(min) T minima[valued],
                      reduce(max) T maxima[valued], reduce(+) f64 moments[count][axes],
                      reduce(min) i64 begins[count][axes], reduce(max) i64 ends[count][axes],
                      i32 wanted, i32 bits) {
    i32 rows[n...][w];
    find_keys(labels, keys, rows, bits);
    measure(src, rows, sizes, sums, minima, maxima, moments, begins, ends, 1, wanted);
}
