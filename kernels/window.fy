// The least of a window.
pipeline erode(in T src[n...][extent{d, h, w}...], out U dst[n...][extent...] = T, i32 size = 3,
               i32 sizes{size_z, size_y, size_x}... = size, i32 mode = BORDER_MIRROR, T cval = 0)
requires (size > 0, sizes... > 0) {
    T along...[n...][extent...];
    window_axis(src -> along -> dst, LEAST, in_turn(sizes.axis, sizes...),
                n.rank + axis_in_turn(sizes.axis, sizes.rank), 0, mode, cval)...;
}

// The greatest of a window.
pipeline dilate(in T src[n...][extent{d, h, w}...], out U dst[n...][extent...] = T, i32 size = 3,
                i32 sizes{size_z, size_y, size_x}... = size, i32 mode = BORDER_MIRROR, T cval = 0)
requires (size > 0, sizes... > 0) {
    T along...[n...][extent...];
    window_axis(src -> along -> dst, GREATEST, in_turn(sizes.axis, sizes...),
                n.rank + axis_in_turn(sizes.axis, sizes.rank), 0, mode, cval)...;
}

pipeline window_axis(in T src[n...], out U dst[n...], i32 kind, i32 size, i32 axis, i32 origin,
                     i32 mode, T cval) {
    i32 run = run_for(size, sizeof(T));
    T blocks[n.axis == axis ? count_blocks(n, size, run, mode) : n...];
    T spans[n.axis == axis ? count_runs(n, run) : n...];
    if (size <= NARROW) {
        window_along(src, dst, kind, size, axis, origin, mode, cval);
    } else if (size <= WIDE) {
        window_runs(src, src, src, dst, kind, size, axis, run, origin, mode, cval);
    } else {
        window_blocks(src, blocks, kind, size, axis, run, origin, mode, cval);
        join_blocks(blocks, spans, axis, kind, whole_blocks(size, run));
        window_runs(src, src, spans, dst, kind, size, axis, run, origin, mode, cval);
    }
}

kernel window_along(in T src[n...] border(mode, cval), out U dst[n...], const i32 kind,
                    const i32 size, const i32 axis, const i32 origin = 0,
                    const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < n...) {
    const i32 first = window_start(kind, size, origin);
    dst[i...] = nearest(one_window((T)0, src, i..., axis, kind, first, size));
}

kernel window_blocks(in T src[n...] border(mode, cval), out T blocks[m...], const i32 kind,
                     const i32 size, const i32 axis, const i32 run, const i32 origin = 0,
                     const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < m...) {
    blocks[i...] = one_window((T)0, src, i.axis == axis ? run * i : i..., axis, kind,
                              window_start(kind, size, origin) + run, run);
}

kernel window_runs(in T src[n...] border(mode, cval), in T ahead[n...] border(mode, cval),
                   in T spans[m...], out U dst[n...] zero, const i32 kind, const i32 size,
                   const i32 axis, const i32 run, const i32 origin = 0,
                   const i32 mode = BORDER_MIRROR, T cval = 0)
for (i < count_runs(n, n.axis == axis ? run : 1)...) {
    T results[run];
    run_of_windows(results, src, ahead, spans, i..., axis, kind, size, origin);
    for (i32 k = 0; k < run; k++)
        dst[i.axis == axis ? run * i + k : i...] = nearest(results[k]);
}
