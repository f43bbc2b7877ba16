
// These helpers follow the kernels that take any weights or footprint.
//
// A window of up to 64 elements is compiled in, with a bit for each that counts. A larger one may
// be a list of taps: `offsets` has a row for each, which counts from the window's first corner.
// Those read a copy that has the border written out, so they need no test. Offsets of 16 bits are
// the quickest, since indices that come from those are computed in 32.

const i32 MOST_IN_MASK = 64;

// A cast as C makes it on common processors: a float is truncated, and an integer then wraps.
U wrapped(N value) {
    return is_float((U)0) || !is_float((N)0) ? (U)value
           : sizeof(U) < 4                   ? (U)(i32)value
           : (U)-1 > 0 && sizeof(U) == 8     ? (value < 0 ? (U)(i64)value : (U)value)
                                             : (U)(i64)value;
}

kernel cast_wrapping(in T src[n...], out U dst[n...]) for (i < n...) {
    dst[i...] = wrapped(src[i...]);
}

// An invocation makes a run of results along the last axis but one, and reads each tap once for all.
i32 run_of_taps(i64 n...) {
    const bool is_long... = n.axis == n.rank - 2 && n >= 32;
    const i32 runs... = is_long ? 8 : 1;
    return runs.product;
}

i32 run_along(i32 axis, i32 rank, i32 run) {
    return axis == rank - 2 ? run : 1;
}

i64 whole_runs(i64 extent, i32 run) {
    return (extent + run - 1) / run * run;
}

kernel pad(in T src[n...] border(mode, cval), out T dst[m...], i64 margin..., const i32 mode, T cval)
for (i < m...) {
    dst[i...] = src[i - margin...];
}

// Loads tap `t` for the results of run `i`. No offset is over its `room`.
void load_taps(inout E values[run], in E padded[m...], in O offsets[][], i64 t, i64 i...,
               i64 room...) {
    const i64 at... = run_along(i.axis, i.rank, run) * i + clamp(offsets[t][i.axis], 0, room);
    for (const i32 k = 0; k < run; k++)
        values[k] = padded[at.axis == at.rank - 2 ? at + k : at...];
}

void store_run(out U dst[n...], in N results[run], i64 i...) {
    for (const i32 k = 0; k < run; k++) {
        const i64 at... = i.axis == i.rank - 2 ? run * i + k : i;
        bool is_inside = true;
        is_inside = is_inside && (k == 0 || at.axis != at.rank - 2 || at < n)...;
        if (is_inside)
            dst[at...] = wrapped(results[k]);
    }
}

// The place in a window of the tap whose number is given, in C order.
i32 place_along(i32 axis, i32 tap, i32 sizes...) {
    const i32 later... = sizes.axis > axis ? sizes : 1;
    const i32 own... = sizes.axis == axis ? sizes : 1;
    return tap / later.product % own.product;
}

// Loads the elements of a window whose bits are set in `mask`.
void load_masked(inout E values[], in E src[n...], i64 i..., i32 sizes..., i32 margin..., u64 mask) {
    for (const i32 tap = 0; tap < sizes.product; tap++)
        if (mask >> tap & 1) {
            const i32 place... = place_along(sizes.axis, tap, sizes...);
            values[popcount(mask & (1ul << tap) - 1)] = src[i + (place - margin)...];
        }
}
