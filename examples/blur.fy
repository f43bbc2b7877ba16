// The mean of each pixel's 3x3 neighbourhood. `clamp` repeats the edge beyond the border.
//   ferry run blur.fy 'src=scan.npy[1:-1, ::2].T' dst=soft.npy
kernel blur(in u8 src[h][w] clamp, out u8 dst[h][w]) for (y < h, x < w) {
    i32 sum = 0;
    for (i32 dy = -1; dy <= 1; dy++)
        for (i32 dx = -1; dx <= 1; dx++)
            sum += src[y + dy][x + dx];
    dst[y][x] = sum / 9;
}
