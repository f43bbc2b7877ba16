// A histogram and a minimum in one pass. `darkest` is printed, as it is given no file.
//   ferry run survey.fy 'src=scan.npy[0]' bins=bins.npy
kernel survey(in u8 src[n], reduce(+) u32 bins[256], reduce(min) u8 darkest) for (i < n) {
    bins[src[i]] += 1;
    darkest = min(darkest, src[i]);
}
