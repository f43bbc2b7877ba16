// A matrix product of any size: with k in the `for`, Ferry may split all three axes.
//   ferry run matmul.fy a=x.npy b=x.npy.T c=gram.npy --memory 256M
kernel matmul(in T a[m][p], in T b[p][n], reduce(+) T c[m][n]) for (i < m, j < n, k < p) {
    c[i][j] += a[i][k] * b[k][j];
}
