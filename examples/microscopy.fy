// From a light-sheet microscope's raw scan to a view from above. The sheet cuts the sample at an
// angle, so the scan's planes lean; `matrix` takes an upright (z, y, x, 1) to (plane, row, column).
//   ferry run microscopy.fy raw=scan.npy flat=flat.npy matrix=deskew.npy top=top.npy \
//       height=135 length=8410 width=1024 --memory 256M
pipeline microscopy(in u16 raw[d][h][w], in f32 flat[h][w], in f32 matrix[3][4],
                    reduce(max) f32 top[length][width], i64 height, f32 dark = 100, f32 sigma = 1) {
    f32 near = exp(-0.5 / (sigma * sigma));
    f32 far = exp(-2.0 / (sigma * sigma));
    f32 even[d][h][w];
    f32 soft_x[d][h][w];
    f32 soft_xy[d][h][w];
    f32 soft[d][h][w];
    f32 upright[height][length][width];

    flat_field(raw, flat, even, dark);
    gaussian(even, soft_x, near, far, 0, 0, 1);
    gaussian(soft_x, soft_xy, near, far, 0, 1, 0);
    gaussian(soft_xy, soft, near, far, 1, 0, 0);
    deskew(soft, matrix, upright);
    project(upright, top);
}

kernel flat_field(in u16 raw[d][h][w], in f32 flat[h][w], out f32 dst[d][h][w], f32 dark)
for (z < d, y < h, x < w) {
    dst[z][y][x] = (raw[z][y][x] - dark) / flat[y][x];
}

// Five taps along (dz, dy, dx), weighed far, near, 1, near, far.
kernel gaussian(in f32 src[d][h][w] clamp, out f32 dst[d][h][w], f32 near, f32 far,
                const i32 dz, const i32 dy, const i32 dx)
for (z < d, y < h, x < w) {
    f32 inner = src[z - dz][y - dy][x - dx] + src[z + dz][y + dy][x + dx];
    f32 outer = src[z - 2 * dz][y - 2 * dy][x - 2 * dx] + src[z + 2 * dz][y + 2 * dy][x + 2 * dx];
    dst[z][y][x] = (src[z][y][x] + near * inner + far * outer) / (1 + 2 * (near + far));
}

f32 mix(f32 a, f32 b, f32 t) {
    return a + t * (b - a);
}

f32 bilinear(in f32 plane[h][w], f32 y, f32 x) {
    i32 row = (i32)floor(y), column = (i32)floor(x);
    return mix(mix(plane[row][column], plane[row][column + 1], x - column),
               mix(plane[row + 1][column], plane[row + 1][column + 1], x - column), y - row);
}

f32 apply(in f32 row[4], f32 z, f32 y, f32 x) {
    return row[0] * z + row[1] * y + row[2] * x + row[3];
}

kernel deskew(in f32 src[d][h][w] zero, in f32 matrix[3][4], out f32 dst[height][length][width])
for (z < height, y < length, x < width) {
    f32 plane = apply(matrix[0], z, y, x);
    f32 row = apply(matrix[1], z, y, x);
    f32 column = apply(matrix[2], z, y, x);
    i32 first = (i32)floor(plane);
    dst[z][y][x] = mix(bilinear(src[first], row, column), bilinear(src[first + 1], row, column),
                       plane - first);
}

kernel project(in f32 src[d][h][w], reduce(max) f32 top[h][w]) for (z < d, y < h, x < w) {
    top[y][x] = max(top[y][x], src[z][y][x]);
}
