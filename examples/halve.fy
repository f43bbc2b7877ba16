// Every other pixel, times a gain. The output's shape follows from the input's.
//   ferry run halve.fy src=scan.npy dst=small.npy gain=1.5
kernel halve(in T src[h][w], out T dst[h / 2][w / 2], f32 gain = 1.0) for (y < h / 2, x < w / 2) {
    dst[y][x] = (T)(gain * src[2 * y][2 * x]);
}
