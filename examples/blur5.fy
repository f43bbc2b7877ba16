// The mean of each 5x5 neighbourhood, summed in f32. T is the type of the array passed.
//   ferry run blur5.fy src=scan.npy dst=soft.npy --memory 512M
kernel blur5(in T src[h][w] clamp, out T dst[h][w]) for (y < h, x < w) {
    f32 sum = 0;
    for (i32 dy = -2; dy <= 2; dy++)
        for (i32 dx = -2; dx <= 2; dx++)
            sum += src[y + dy][x + dx];
    dst[y][x] = (T)(sum / 25);
}
