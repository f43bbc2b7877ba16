// Halves a colour picture through a 1-3-3-1 filter, which smooths jagged edges.
//   ferry run shrink.fy src=photo.png dst=small.png
i32 weight(i32 tap) {
    return tap == 0 || tap == 3 ? 1 : 3;
}

kernel shrink(in u8 src[h][w][c] clamp, out u8 dst[h / 2][w / 2][c])
for (y < h / 2, x < w / 2, k < c) {
    i32 sum = 32;
    for (i32 i = 0; i < 4; i++)
        for (i32 j = 0; j < 4; j++)
            sum += weight(i) * weight(j) * src[2 * y + i - 1][2 * x + j - 1][k];
    dst[y][x][k] = sum / 64;
}
