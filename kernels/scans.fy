// Running sums along an axis, added in the type of dst.
pipeline cumsum(in T src[n...][w], out U dst[n...][w] = wide_of(T), i32 axis = -1,
                bool skip_nan = false, bool in_order = false)
requires (axis >= -1 - n.rank, axis <= n.rank) {
    scan(src, dst, skip_nan ? SUM_OF_NUMBERS : SUM, axis < 0 ? axis + n.rank + 1 : axis, in_order);
}

// Running minima along an axis.
pipeline cummin(in T src[n...][w], out T dst[n...][w], i32 axis = -1, bool in_order = false)
requires (axis >= -1 - n.rank, axis <= n.rank, !is_complex((T)0)) {
    scan(src, dst, LEAST, axis < 0 ? axis + n.rank + 1 : axis, in_order);
}

// Running maxima along an axis.
pipeline cummax(in T src[n...][w], out T dst[n...][w], i32 axis = -1, bool in_order = false)
requires (axis >= -1 - n.rank, axis <= n.rank, !is_complex((T)0)) {
    scan(src, dst, GREATEST, axis < 0 ? axis + n.rank + 1 : axis, in_order);
}

const i32 LEAST = 1, GREATEST = 2, SUM = 3, SUM_OF_NUMBERS = 4;

// A line of up to this many elements is one invocation's.
const i32 SHORT = 256;

// A long line is cut into blocks. Their totals are a shorter line, which is scanned in the same way,
// and each block then starts from the totals before it. Blocks are counted from index 0, so
// results do not depend on batches.
pipeline scan(in T src[n...], out U dst[n...], i32 kind, i32 axis, bool in_order) {
    i64 lengths... = n.axis == axis ? n : 1;
    i64 length = lengths.product;
    i32 again = min(kind, SUM); // a NaN that comes of adding is not skipped
    // On a GPU, odd runs go through group memory, and so do longer ones of an array of one axis.
    i64 block = n.rank == 1 ? SHORT : 31;
    i64 blocks... = n.axis == axis ? n / block : n;
    i64 shrinks... = n.axis == axis ? SHORT : 1;
    U first[blocks...], second[blocks / shrinks...], third[blocks / shrinks / shrinks...];
    // So many lines keep a GPU busy by themselves. Along rows, or the columns of an image, threads
    // share the work of loading.
    bool shares_loads = axis == n.rank - 1 | n.rank == 2;
    bool has_many_lines = n / max(length, 1) >= (shares_loads ? 1 << 13 : 1 << 17);
    if (in_order | length <= SHORT | has_many_lines) {
        scan_in_order(src, dst, kind, axis);
    } else {
        total_blocks(src, first, kind, axis, block);
        if (length / block <= SHORT) {
            scan_in_order(first, first, again, axis);
        } else {
            total_blocks(first, second, again, axis, SHORT);
            if (length / block / SHORT <= SHORT) {
                scan_in_order(second, second, again, axis);
            } else {
                total_blocks(second, third, again, axis, SHORT);
                scan_in_order(third, third, again, axis);
                scan_blocks(second, third, second, again, axis, SHORT);
            }
            scan_blocks(first, second, first, again, axis, SHORT);
        }
        scan_blocks(src, first, dst, kind, axis, block);
    }
}

// A GPU takes rows through group memory only if their axis has no index variable.
pipeline scan_in_order(in T src[n...][w], out U dst[n...][w], i32 kind, i32 axis) {
    if (axis == n.rank)
        scan_rows(src, dst, kind);
    else
        scan_columns(src, dst, kind, axis);
}

U identity(i32 kind) {
    return kind == LEAST      ? (U)INFINITY
           : kind == GREATEST ? ((U)2 == (U)1 ? (U)0 : (U)-INFINITY)
                              : (U)-0.0f;
}

U joined(i32 kind, U total, U more) {
    return kind == LEAST      ? min(real(more), real(total))
           : kind == GREATEST ? max(real(more), real(total))
                              : total + more;
}

U extended(i32 kind, U total, T value) {
    return joined(kind, total, kind == SUM_OF_NUMBERS && value != value ? (U)0 : (U)value);
}

void scan_line(in T src[n...], out U dst[n...], i64 i..., i32 kind, i32 axis) {
    const i64 lengths... = n.axis == axis ? n : 1;
    U total = identity(kind);
    for (i64 k = 0; k < lengths.product; k++) {
        total = extended(kind, total, src[i.axis == axis ? k : i...]);
        dst[i.axis == axis ? k : i...] = total;
    }
}

// No index reaches the borders of these two. They keep total_blocks, which has many more
// invocations, from being fused in.
kernel scan_rows(in T src[n...][w] wrap, out U dst[n...][w], const i32 kind) for (i < n...) {
    scan_line(src[i...], dst[i...], 0, kind, 0);
}

kernel scan_columns(in T src[n...] wrap, out U dst[n...], const i32 kind, const i32 axis)
for (i < (n.axis == axis ? 1 : n)...) {
    scan_line(src, dst, i..., kind, axis);
}

kernel total_blocks(in T src[n...], out U totals[m...], const i32 kind, const i32 axis,
                    const i32 block)
for (i < m...) {
    U total = identity(kind);
    for (i32 k = 0; k < block; k++)
        total = extended(kind, total, src[i.axis == axis ? block * i + k : i...]);
    totals[i...] = total;
}

// The short block at the end has a kernel of its own, since a border would keep a GPU from taking
// the others through group memory.
pipeline scan_blocks(in T src[n...], in U ends[m...], out U dst[n...], i32 kind, i32 axis, i32 block) {
    scan_from_ends(src, ends, dst, kind, axis, block, false);
    scan_from_ends(src, ends, dst, kind, axis, block, true);
}

kernel scan_from_ends(in T src[n...], in U ends[m...], out U dst[n...], const i32 kind,
                      const i32 axis, const i32 block, const bool is_last)
for (i < (n.axis != axis ? n : is_last ? min(n % block, 1) : n / block)...) {
    const i64 lengths... = n.axis == axis ? n : 1;
    const i64 at... = i.axis == axis && is_last ? n / block : i;
    U before = ends[i.axis == axis ? max(at - 1, 0) : at...], total = identity(kind);
    before = i.axis == axis && at == 0 ? total : before...;
    for (i32 k = 0; k < (is_last ? (i32)(lengths.product % block) : block); k++) {
        total = extended(kind, total, src[i.axis == axis ? block * at + k : at...]);
        dst[i.axis == axis ? block * at + k : at...] = joined(kind, before, total);
    }
}
