
// These helpers follow the kernels whose cost does not grow with the window.
//
// For a wide window, an invocation makes a run of neighbouring results along an axis. Their windows
// overlap, and it goes through the common part once (van Herk; Gil and Werman). For a very wide one,
// most of that part is a span of whole blocks, whose result earlier kernels have made.
// Runs and blocks are counted from index 0, so results do not depend on batches. Nothing is
// subtracted, so a huge value stays in its windows.

// A MEAN is of floats, and a SUM of integers, each counted from its type's least value.
const i32 LEAST = 1, GREATEST = 2, MEAN = 3, SUM = 4;

bool is_extreme(i32 kind) {
    return kind == LEAST || kind == GREATEST;
}

// Up to the first size, each result is made by itself. Beyond the second, there are blocks.
const i32 NARROW = 16, WIDE = 128;

// The length of a run, and of a block. An odd one keeps a GPU's threads in different memory banks,
// and these let the tiles of a group fit in 48 KiB.
i32 run_for(i32 size, i32 bytes) {
    return clamp((size - 2) | 1, 1, size > WIDE ? 19 : 31) >> (bytes > 4) | 1;
}

i64 count_runs(i64 extent, i32 run) {
    return (extent + (run - 1)) / run;
}

// The blocks in the common part of a run. Run `i` takes them from block `i` on.
i32 whole_blocks(i32 size, i32 run) {
    return size <= WIDE ? 0 : (size - 1) / run - 1;
}

// Where a border repeats after so many elements, blocks repeat after as many blocks.
i64 count_blocks(i64 extent, i32 size, i32 run, i32 mode) {
    const i64 period = extent == 0                                   ? 0
                       : mode == BORDER_MIRROR || mode == BORDER_WRAP ? 2 * extent
                       : mode == BORDER_REFLECT                       ? max(2 * extent - 2, 1)
                                                                      : INT64_MAX;
    return clamp(count_runs(extent, run) + whole_blocks(size, run) - 1, 0, period);
}

// A dilation's window is the reverse of an erosion's, so that it undoes one of even size.
i32 window_start(i32 kind, i32 size, i32 origin) {
    return (kind == GREATEST ? -((size - 1) / 2) : -(size / 2)) - origin;
}

E tap(in E values[n...], i64 at..., i32 axis, i32 offset) {
    return values[at.axis == axis ? at + offset : at...];
}

i32 count_bits(E sample) {
    return (E)2 == (E)1 ? 1 : 8 * sizeof(E);
}

bool has_sign(E sample) {
    return (E)-1 < (E)0;
}

N counted(N zero, E value) {
    return (N)value + (has_sign((E)0) ? (N)(1ul << (count_bits((E)0) - 1)) : zero);
}

// The power of two by which the terms of a mean are scaled, so that their sum cannot overflow.
f32 shrinkage(i32 size) {
    i32 below = size - 1;
    for (const i32 shift = 1; shift < 32; shift *= 2)
        below |= below >> shift;
    return 0.5f / (f32)((u32)below + 1);
}

N term(i32 kind, N scale, E value) {
    return kind == MEAN ? (N)(scale * value) : kind == SUM ? counted((N)0, value) : (N)value;
}

// GCC is far slower to compile a chain of minima of floats if the total comes first.
N joined(i32 kind, N total, N more) {
    return kind == LEAST ? min(more, total) : kind == GREATEST ? max(more, total) : (N)(total + more);
}

N extended(i32 kind, N total, N scale, E value) {
    return kind == MEAN ? (N)mad(scale, value, total)
                        : joined(kind, total, term(kind, scale, value));
}

// What turns a total of scaled terms into their mean.
float_of(N) growth_of(N scale, i32 size) {
    return 1 / (size * (float_of(N))scale);
}

// The mean of elements that all equal `pivot` is exact.
N finished(i32 kind, N total, float_of(N) growth, N pivot, bool is_flat) {
    float_of(N) mean = total * growth;
    return kind != MEAN ? total : is_flat ? pivot : (N)kept_finite(mean, total);
}

// The result for `size` elements from `first` on, computed in the type of `zero`.
N one_window(N zero, in E values[n...], i64 at..., i32 axis, i32 kind, i32 first, i32 size) {
    const N scale = shrinkage(size);
    E pivot = tap(values, at..., axis, first);
    N total = term(kind, scale, pivot);
    bool is_flat = true;
    for (i32 k = 1; k < size; k++) {
        E value = tap(values, at..., axis, first + k);
        total = extended(kind, total, scale, value), is_flat &= value == pivot;
    }
    return finished(kind, total, growth_of(scale, size), (N)pivot, is_flat);
}

// The result for the whole blocks of run `i`, without going through those that repeat.
W span_of_blocks(in W blocks[m...], i64 i..., i32 axis, i32 kind, i32 count) {
    i64 length = count;
    length = m.axis == axis ? min(length, m) : length...;
    const i32 distinct = length, each = count / distinct, extra = count % distinct;
    const wide_of(W) scale = kind == MEAN ? shrinkage(count) : 1;
    W first = tap(blocks, i..., axis, 0), best = first;
    wide_of(W) sum = 0;
    bool is_flat = true;
    for (i32 j = 0; j < distinct; j++) {
        W block = tap(blocks, i..., axis, j);
        best = joined(kind, best, block), is_flat &= block == first;
        sum += scale * block * (each + (j < extra));
    }
    return is_extreme(kind) ? best : (W)finished(kind, sum, growth_of(scale, count), first, is_flat);
}

// Each window of run `i` is a suffix of the run's first elements, the common part, and a prefix of
// the elements after that. Only a very wide window reads `spans` and `ahead`. That is `values` again,
// under a name of its own, so that a GPU's tiles need not hold all that lies between the two ends.
void run_of_windows(inout N results[run], in E values[n...], in E ahead[l...], in W spans[m...],
                    i64 i..., i32 axis, i32 kind, i32 size, i32 origin) {
    const i32 start = window_start(kind, size, origin), whole = whole_blocks(size, run);
    const i32 covered = run + whole * run;
    const N scale = shrinkage(size);
    i64 at... = i.axis == axis ? run * i : i;
    E pivot = tap(values, at..., axis, start + run - 1);
    N common = term(kind, scale, pivot);
    N suffix = is_extreme(kind) ? common : (N)-0.0f, prefix = suffix;
    bool is_flat = true;
    i32 uneven = 0; // the suffixes that are not flat
    results[run - 1] = suffix;
    for (i32 k = run - 2; k >= 0; k--) {
        E value = tap(values, at..., axis, start + k);
        results[k] = suffix = extended(kind, suffix, scale, value);
        is_flat &= value == pivot, uneven += !is_flat;
    }
    is_flat = true;
    for (i32 k = covered; k < size; k++) {
        i32 next = start + k;
        E value = whole > 0 ? tap(ahead, at..., axis, next) : tap(values, at..., axis, next);
        common = extended(kind, common, scale, value), is_flat &= value == pivot;
    }
    if (whole > 0) {
        W span = spans[i...];
        common = extended(kind, common, (N)(whole * run * scale), span), is_flat &= span == pivot;
    }
    if (kind != MEAN) // whose small terms would each be rounded to the size of a large one
        prefix = common;
    const float_of(N) growth = growth_of(scale, size);
    for (i32 k = 0; k < run; k++) {
        if (k > 0) {
            i32 last = start + size - 1 + k;
            E value = whole > 0 ? tap(ahead, at..., axis, last) : tap(values, at..., axis, last);
            prefix = extended(kind, prefix, scale, value), is_flat &= value == pivot;
        }
        N total = joined(kind, results[k], prefix);
        total = kind == MEAN ? (N)(total + common) : total;
        results[k] = finished(kind, total, growth, (N)pivot, is_flat & k >= uneven);
    }
}

kernel join_blocks(in W blocks[m...] wrap, out W spans[l...], const i32 axis, const i32 kind,
                   const i32 count)
for (i < l...) {
    spans[i...] = span_of_blocks(blocks, i..., axis, kind, count);
}
