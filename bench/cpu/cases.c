#include "cases.h"

#include <math.h>
#include <string.h>

/* The instruction set is that of the machine that runs the loop, as it is for a kernel. */
#if defined(__x86_64__) && !defined(__clang__) && __GNUC__ >= 12
#define LOOP __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default"))) static
#elif defined(__x86_64__)
#define LOOP __attribute__((target_clones("avx512f", "avx2", "default"))) static
#else
#define LOOP static
#endif

static inline int64_t within(int64_t index, int64_t extent) {
    return index < 0 ? 0 : index < extent ? index : extent - 1;
}

static const char axpy_source[] =
    "kernel axpy(in f32 a[n], in f32 b[n], out f32 dst[n]) for (i < n) {\n"
    "    dst[i] = 2.5 * a[i] + b[i];\n"
    "}";

LOOP void axpy(loop_call call) {
    const float *restrict a = call.in[0], *restrict b = call.in[1];
    float *restrict dst = call.out;
#pragma omp parallel for simd num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++)
        dst[i] = 2.5F * a[i] + b[i];
}

static const char saturate_source[] =
    "kernel saturate(in u8 a[n], in u8 b[n], out u8 dst[n]) for (i < n) {\n"
    "    dst[i] = clamp(a[i] + b[i] - 64, 0, 255);\n"
    "}";

LOOP void saturate(loop_call call) {
    const uint8_t *restrict a = call.in[0], *restrict b = call.in[1];
    uint8_t *restrict dst = call.out;
#pragma omp parallel for simd num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++) {
        int sum = a[i] + b[i] - 64;
        dst[i] = (uint8_t)(sum < 0 ? 0 : sum > 255 ? 255 : sum);
    }
}

static const char blur5_source[] =
    "kernel blur5(in f32 src[h][w] clamp, out f32 dst[h][w]) for (y < h, x < w) {\n"
    "    f32 sum = 0;\n"
    "    for (i32 dy = -2; dy <= 2; dy++)\n"
    "        for (i32 dx = -2; dx <= 2; dx++)\n"
    "            sum += src[y + dy][x + dx];\n"
    "    dst[y][x] = sum * 0.04;\n"
    "}";

static inline float mean5(const float *const *rows, int64_t x, int64_t n, bool clamps) {
    float sum = 0;
    for (int dy = 0; dy < 5; dy++)
        for (int dx = -2; dx <= 2; dx++)
            sum += rows[dy][clamps ? within(x + dx, n) : x + dx];
    return sum * 0.04F;
}

/* Each stencil does the ends of a row apart, so that the rest is vectorised. */
LOOP void blur5(loop_call call) {
    const int64_t n = call.side;
#pragma omp parallel for num_threads(call.threads)
    for (int64_t y = 0; y < n; y++) {
        const float *rows[5];
        for (int dy = 0; dy < 5; dy++)
            rows[dy] = (const float *)call.in[0] + within(y + dy - 2, n) * n;
        float *restrict dst = (float *)call.out + y * n;
#pragma omp simd
        for (int64_t x = 2; x < n - 2; x++)
            dst[x] = mean5(rows, x, n, false);
        for (int64_t x = 0; x < 2; x++) {
            dst[x] = mean5(rows, x, n, true);
            dst[n - 1 - x] = mean5(rows, n - 1 - x, n, true);
        }
    }
}

static const char blur3_source[] =
    "kernel blur3(in u8 src[h][w] clamp, out u8 dst[h][w]) for (y < h, x < w) {\n"
    "    i32 sum = 0;\n"
    "    for (i32 dy = -1; dy <= 1; dy++)\n"
    "        for (i32 dx = -1; dx <= 1; dx++)\n"
    "            sum += src[y + dy][x + dx];\n"
    "    dst[y][x] = sum / 9;\n"
    "}";

static inline uint8_t mean3(const uint8_t *const *rows, int64_t left, int64_t x, int64_t right) {
    int sum = 0;
    for (int dy = 0; dy < 3; dy++)
        sum += rows[dy][left] + rows[dy][x] + rows[dy][right];
    return (uint8_t)(sum / 9);
}

LOOP void blur3(loop_call call) {
    const int64_t n = call.side;
#pragma omp parallel for num_threads(call.threads)
    for (int64_t y = 0; y < n; y++) {
        const uint8_t *rows[3];
        for (int dy = 0; dy < 3; dy++)
            rows[dy] = (const uint8_t *)call.in[0] + within(y + dy - 1, n) * n;
        uint8_t *restrict dst = (uint8_t *)call.out + y * n;
        dst[0] = mean3(rows, 0, 0, 1);
#pragma omp simd
        for (int64_t x = 1; x < n - 1; x++)
            dst[x] = mean3(rows, x - 1, x, x + 1);
        dst[n - 1] = mean3(rows, n - 2, n - 1, n - 1);
    }
}

static const char heat_source[] =
    "kernel heat(in f32 u[d][h][w] clamp, out f32 dst[d][h][w]) for (z < d, y < h, x < w) {\n"
    "    dst[z][y][x] = 0.4 * u[z][y][x] + 0.1 * (u[z][y][x - 1] + u[z][y][x + 1] +\n"
    "        u[z][y - 1][x] + u[z][y + 1][x] + u[z - 1][y][x] + u[z + 1][y][x]);\n"
    "}";

static inline float diffuse(const float *const *rows, int64_t left, int64_t x, int64_t right) {
    return 0.4F * rows[0][x] + 0.1F * (rows[0][left] + rows[0][right] + rows[1][x] + rows[2][x] +
                                       rows[3][x] + rows[4][x]);
}

LOOP void heat(loop_call call) {
    const int64_t n = call.side;
    const float *restrict u = call.in[0];
#pragma omp parallel for collapse(2) num_threads(call.threads)
    for (int64_t z = 0; z < n; z++) {
        for (int64_t y = 0; y < n; y++) {
            const float *rows[] = {u + (z * n + y) * n, u + (z * n + within(y - 1, n)) * n,
                                   u + (z * n + within(y + 1, n)) * n,
                                   u + (within(z - 1, n) * n + y) * n,
                                   u + (within(z + 1, n) * n + y) * n};
            float *restrict dst = (float *)call.out + (z * n + y) * n;
            dst[0] = diffuse(rows, 0, 0, 1);
#pragma omp simd
            for (int64_t x = 1; x < n - 1; x++)
                dst[x] = diffuse(rows, x - 1, x, x + 1);
            dst[n - 1] = diffuse(rows, n - 2, n - 1, n - 1);
        }
    }
}

static const char black_scholes_source[] =
    "f32 normal(f32 d) { return 0.5 + 0.5 * erf(d * 0.70710678); }\n"
    "kernel price(in f32 spot[n], in f32 strike[n], in f32 years[n], out f32 dst[n])\n"
    "for (i < n) {\n"
    "    f32 spread = 0.3 * sqrt(years[i]);\n"
    "    f32 d = (log(spot[i] / strike[i]) + 0.065 * years[i]) / spread;\n"
    "    dst[i] = spot[i] * normal(d) - strike[i] * exp(-0.02 * years[i]) * normal(d - spread);\n"
    "}";

static inline float normal(float d) {
    return 0.5F + 0.5F * erff(d * 0.70710678F);
}

LOOP void black_scholes(loop_call call) {
    const float *restrict spot = call.in[0], *restrict strike = call.in[1];
    const float *restrict years = call.in[2];
    float *restrict dst = call.out;
#pragma omp parallel for num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++) {
        float spread = 0.3F * sqrtf(years[i]);
        float d = (logf(spot[i] / strike[i]) + 0.065F * years[i]) / spread;
        dst[i] = spot[i] * normal(d) - strike[i] * expf(-0.02F * years[i]) * normal(d - spread);
    }
}

static const char sum_source[] =
    "kernel sum(in f32 src[n], reduce(+) f32 dst) for (i < n) { dst += src[i]; }";

/* A float would lose most of its digits over so many terms. */
LOOP void sum(loop_call call) {
    const float *restrict src = call.in[0];
    double total = 0;
#pragma omp parallel for simd reduction(+ : total) num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++)
        total += src[i];
    *(float *)call.out = (float)total;
}

static const char least_source[] =
    "kernel least(in f32 src[n], reduce(min) f32 dst) for (i < n) { dst = min(dst, src[i]); }";

LOOP void least(loop_call call) {
    const float *restrict src = call.in[0];
    float found = INFINITY;
#pragma omp parallel for simd reduction(min : found) num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++)
        found = src[i] < found ? src[i] : found;
    *(float *)call.out = found;
}

static const char histogram_source[] =
    "kernel histogram(in u8 src[n], reduce(+) u32 dst[256]) for (i < n) { dst[src[i]] += 1; }";

LOOP void histogram(loop_call call) {
    const uint8_t *restrict src = call.in[0];
    uint32_t bins[256] = {0};
#pragma omp parallel for reduction(+ : bins) num_threads(call.threads)
    for (int64_t i = 0; i < call.side; i++)
        bins[src[i]]++;
    memcpy(call.out, bins, sizeof bins);
}

static const char transpose_source[] =
    "kernel transpose(in f32 src[h][w], out f32 dst[w][h]) for (y < h, x < w) {\n"
    "    dst[x][y] = src[y][x];\n"
    "}";

LOOP void transpose(loop_call call) {
    enum { BLOCK = 32 };
    const int64_t n = call.side;
    const float *restrict src = call.in[0];
    float *restrict dst = call.out;
#pragma omp parallel for collapse(2) num_threads(call.threads)
    for (int64_t left = 0; left < n; left += BLOCK) {
        for (int64_t top = 0; top < n; top += BLOCK) {
            int64_t right = left + BLOCK < n ? left + BLOCK : n;
            int64_t bottom = top + BLOCK < n ? top + BLOCK : n;
            for (int64_t x = left; x < right; x++)
                for (int64_t y = top; y < bottom; y++)
                    dst[x * n + y] = src[y * n + x];
        }
    }
}

static const char planar_source[] =
    "kernel planar(in u8 src[h][w][3], out u8 dst[3][h][w]) for (y < h, x < w, c < 3) {\n"
    "    dst[c][y][x] = src[y][x][c];\n"
    "}";

LOOP void planar(loop_call call) {
    const int64_t pixels = call.side * call.side;
    const uint8_t *restrict src = call.in[0];
    uint8_t *restrict red = call.out, *restrict green = red + pixels;
    uint8_t *restrict blue = green + pixels;
#pragma omp parallel for simd num_threads(call.threads)
    for (int64_t i = 0; i < pixels; i++) {
        red[i] = src[3 * i];
        green[i] = src[3 * i + 1];
        blue[i] = src[3 * i + 2];
    }
}

static const char matmul_source[] =
    "kernel matmul(in f32 a[n][p], in f32 b[p][m], reduce(+) f32 dst[n][m])\n"
    "for (i < n, j < m, k < p) {\n"
    "    dst[i][j] += a[i][k] * b[k][j];\n"
    "}";

LOOP void matmul(loop_call call) {
    const int64_t n = call.side;
    const float *restrict a = call.in[0], *restrict b = call.in[1];
#pragma omp parallel for num_threads(call.threads)
    for (int64_t i = 0; i < n; i++) {
        float *restrict row = (float *)call.out + i * n;
        memset(row, 0, (size_t)n * sizeof *row);
        for (int64_t k = 0; k < n; k++) {
            float factor = a[i * n + k];
#pragma omp simd
            for (int64_t j = 0; j < n; j++)
                row[j] += factor * b[k * n + j];
        }
    }
}

/* Both sides spell out what is fused, since the least difference in rounding changes a count. */
static const char mandelbrot_source[] =
    "kernel mandelbrot(out i32 dst[h][w]) for (y < h, x < w) {\n"
    "    f32 cr = (f32)(3 * x) / (f32)w - 2, ci = (f32)(3 * y) / (f32)h - 1.5, re = 0, im = 0;\n"
    "    i32 steps = 0;\n"
    "    for (; steps < 256 && fma(re, re, im * im) <= 4; steps++) {\n"
    "        f32 next = fma(re, re, fma(-im, im, cr));\n"
    "        im = fma(2 * re, im, ci);\n"
    "        re = next;\n"
    "    }\n"
    "    dst[y][x] = steps;\n"
    "}";

LOOP void mandelbrot(loop_call call) {
    const int64_t n = call.side;
    int32_t *restrict dst = call.out;
#pragma omp parallel for schedule(dynamic) num_threads(call.threads)
    for (int64_t y = 0; y < n; y++) {
        for (int64_t x = 0; x < n; x++) {
            float cr = (float)(3 * x) / (float)n - 2, ci = (float)(3 * y) / (float)n - 1.5F;
            float re = 0, im = 0;
            int32_t steps = 0;
            for (; steps < 256 && fmaf(re, re, im * im) <= 4; steps++) {
                float next = fmaf(re, re, fmaf(-im, im, cr));
                im = fmaf(2 * re, im, ci);
                re = next;
            }
            dst[y * n + x] = steps;
        }
    }
}

/* clang-format off */
#define LINE(name, type) {name, FERRY_##type, 1, {SIDE}}
#define SQUARE(name, type) {name, FERRY_##type, 2, {SIDE, SIDE}}
#define CUBE(name, type) {name, FERRY_##type, 3, {SIDE, SIDE, SIDE}}

const loop_case loop_cases[] = {
    {"axpy", axpy_source, axpy, 1 << 25, 1,
     {LINE("dst", F32), LINE("a", F32), LINE("b", F32)}, 1e-6F},
    {"saturate_u8", saturate_source, saturate, 1 << 27, 1,
     {LINE("dst", U8), LINE("a", U8), LINE("b", U8)}},
    {"blur5_f32", blur5_source, blur5, 6000, 2, {SQUARE("dst", F32), SQUARE("src", F32)}},
    {"blur3_u8", blur3_source, blur3, 12000, 2, {SQUARE("dst", U8), SQUARE("src", U8)}},
    {"stencil7", heat_source, heat, 320, 3, {CUBE("dst", F32), CUBE("u", F32)}, 1e-6F},
    {"black_scholes", black_scholes_source, black_scholes, 1 << 21, 1,
     {LINE("dst", F32), LINE("spot", F32), LINE("strike", F32), LINE("years", F32)}, 1e-5F},
    {"sum", sum_source, sum, 1 << 26, 1, {{"dst", FERRY_F32}, LINE("src", F32)}, 2e-7F},
    {"min", least_source, least, 1 << 26, 1, {{"dst", FERRY_F32}, LINE("src", F32)}},
    {"histogram", histogram_source, histogram, 1 << 27, 1,
     {{"dst", FERRY_U32, 1, {256}}, LINE("src", U8)}},
    {"transpose", transpose_source, transpose, 6000, 2, {SQUARE("dst", F32), SQUARE("src", F32)}},
    {"planar", planar_source, planar, 7000, 2,
     {{"dst", FERRY_U8, 3, {3, SIDE, SIDE}}, {"src", FERRY_U8, 3, {SIDE, SIDE, 3}}}},
    {"matmul", matmul_source, matmul, 1024, 3,
     {SQUARE("dst", F32), SQUARE("a", F32), SQUARE("b", F32)}, 1e-5F},
    {"mandelbrot", mandelbrot_source, mandelbrot, 768, 2, {SQUARE("dst", I32)}},
};
/* clang-format on */

const int loop_case_count = sizeof loop_cases / sizeof *loop_cases;
