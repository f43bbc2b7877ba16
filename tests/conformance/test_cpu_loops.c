/* The loops that only the C dialect has: clamped rows and ends, bundles and bands of updates, whole
 * pieces of a sum. Values are small whole numbers, so that every sum is exact. */
#include "base/math.h"
#include "support/fixture.h"

#include <fenv.h>
#include <math.h>

static void needs_c_dialect(void) {
    if (device_has_own_memory() && !device_is_checking()) {
        print_message("this device runs the GPU's schedule\n");
        skip();
    }
}

static float *numbers(int64_t count) {
    float *values = host_memory(sizeof *values * (size_t)count);
    for (int64_t i = 0; i < count; i++)
        values[i] = (float)((uint64_t)(i + count) * 0x9e3779b97f4a7c15 >> 59) - 11;
    return values;
}

static void expect(const float *got, int64_t at, double expected) {
    if (got[at] != expected)
        fail_with("element %lld is %g, not %g", (long long)at, got[at], expected);
}

static int64_t within(int64_t index, int64_t extent) {
    return fy_clamp(index, 0, extent - 1);
}

static void check_stencil(ferry_kernel *kernel, int64_t d, int64_t h, int64_t w, int64_t far,
                          int64_t step, uint64_t batch) {
    float *u = numbers(d * h * w * step);
    ferry_array *src = slice(wrap(u, FERRY_F32, SHAPE(d, h, w, step)), "[..., 0]");
    ferry_array *dst = zeros(FERRY_F32, SHAPE(d, h, w));
    assert_ok(ferry_launch_with(kernel,
                                ARGS({"u", src}, {"dst", dst}, {"far", .scalar = ferry_int(far)}),
                                &(ferry_job_options){.batch = batch}));
    const float *got = read_back(dst);
    for (int64_t i = 0; i < d * h * w; i++) {
        int64_t z = i / (h * w), y = i / w % h, x = i % w;
        double sum = 64 * u[((within(z + far, d) * h + y) * w + x) * step];
        for (int k = -1; k <= 2; k++)
            sum += (double)(k + 2) * u[((z * h + within(y + k, h)) * w + within(x - k, w)) * step];
        expect(got, i, sum);
    }
}

TEST(a_clamped_stencil_is_right_on_every_face) {
    needs_c_dialect();
    ferry_kernel *kernel =
        compile("kernel stencil(in f32 u[d][h][w] clamp, out f32 dst[d][h][w], i64 far)\n"
                "for (z < d, y < h, x < w) {\n"
                "    f32 sum = 64 * u[z + far][y][x];\n"
                "    for (i32 k = -1; k <= 2; k++) sum += (k + 2) * u[z][y + k][x - k];\n"
                "    dst[z][y][x] = sum;\n"
                "}");
    check_stencil(kernel, 1, 1, 1, 1, 1, 0);
    check_stencil(kernel, 3, 2, 40, -1, 1, 0);
    check_stencil(kernel, 5, 9, 37, 2, 2, 0);
    check_stencil(kernel, 7, 131, 301, -3, 1, 0);
    check_stencil(kernel, 9, 30, 50, 1, 1, 8 << 10);
    check_stencil(kernel, 4, 6, 21, (int64_t)1 << 40, 1, 0);
}

/* Each is in range in the interior, and out of range only in a row beside the clamped border. */
TEST(a_row_beside_a_clamped_border_is_still_checked) {
    needs_c_dialect();
    static const char *const sources[] = {
        "kernel shifted(in f32 a[h][w] clamp, in f32 bare[h][w], out f32 dst[h][w])\n"
        "for (y < h, x < w) { dst[y][x] = a[y - 1][x] + bare[y - 1][x]; }",
        "kernel branching(in f32 a[h][w] clamp, in f32 bare[h][w], out f32 dst[h][w])\n"
        "for (y < h, x < w) { dst[y][x] = a[y - 1][x]; if (y < 1) dst[y][x] = bare[y][x + 1]; }",
        "kernel shorter(in f32 a[h][w] clamp, in f32 bare[n][w], out f32 dst[h][w])\n"
        "for (y < h, x < w) { dst[y][x] = a[y + 1][x] + bare[y][x]; }",
    };
    for (int i = 0; i < FY_COUNT_OF(sources); i++) {
        ferry_array *bare = zeros(FERRY_F32, SHAPE(i == 2 ? 5 : 6, 40));
        ferry_array *dst = zeros(FERRY_F32, SHAPE(6, 40));
        ferry_status status =
            ferry_launch(compile(sources[i]),
                         ARGS({"a", zeros(FERRY_F32, SHAPE(6, 40))}, {"bare", bare}, {"dst", dst}));
        assert_fails(status != FERRY_OK ? status : ferry_finish(current_context()),
                     FERRY_ERROR_RANGE, "bare");
        assert_ok(ferry_overwrite(dst));
    }
}

/* `b` is shifted and has a border, so that the interior ends within bundles and within rows. */
static void check_product(ferry_kernel *kernel, int64_t n, int64_t m, int64_t p, int64_t down,
                          int64_t across) {
    float *a = numbers(n * p), *b = numbers(p * m);
    ferry_array *c = zeros(FERRY_F32, SHAPE(n, m));
    assert_ok(ferry_launch(kernel, ARGS({"a", wrap(a, FERRY_F32, SHAPE(n, p))},
                                        {"b", wrap(b, FERRY_F32, SHAPE(p, m))}, {"c", c},
                                        {"down", .scalar = ferry_int(down)},
                                        {"across", .scalar = ferry_int(across)})));
    const float *got = read_back(c);
    for (int64_t i = 0; i < n * m; i++) {
        int64_t j = i % m + across;
        double sum = 0;
        for (int64_t k = 0; k < p; k++)
            if (k + down >= 0 && k + down < p && j >= 0 && j < m)
                sum += a[i / m * p + k] * b[(k + down) * m + j];
        expect(got, i, sum);
    }
}

TEST(bands_and_bundles_take_every_term_once) {
    needs_c_dialect();
    ferry_kernel *kernel = compile(
        "kernel product(in f32 a[n][p], in f32 b[p][m] zero, reduce(+) f32 c[n][m], i64 down,\n"
        "               i64 across) for (i < n, j < m, k < p) {\n"
        "    c[i][j] += a[i][k] * b[k + down][j + across];\n"
        "}");
    check_product(kernel, 3, 5, 7, 0, 0);
    check_product(kernel, 8, 32, 16, 0, 0);
    check_product(kernel, 19, 1100, 29, 0, 0);
    check_product(kernel, 11, 37, 40, 3, 0);
    check_product(kernel, 11, 37, 40, -3, 0);
    check_product(kernel, 11, 37, 40, 0, 2);
    check_product(kernel, 11, 37, 40, 0, -2);
}

TEST(bundles_serve_several_reductions_and_updates_that_are_skipped) {
    needs_c_dialect();
    enum { H = 27, W = 70 };
    float *a = numbers((int64_t)H * W);
    ferry_array *sums = zeros(FERRY_F32, SHAPE(W)), *peaks = zeros(FERRY_F32, SHAPE(W));
    assert_ok(ferry_launch(
        compile("kernel columns(in f32 a[h][w], reduce(+) f32 sums[w], reduce(max) f32 peaks[w])\n"
                "for (y < h, x < w) {\n"
                "    f32 value = a[y][x];\n"
                "    if (value > 0) sums[x] += value;\n"
                "    peaks[x] = max(peaks[x], value);\n"
                "}"),
        ARGS({"a", wrap(a, FERRY_F32, SHAPE(H, W))}, {"sums", sums}, {"peaks", peaks})));
    for (int x = 0; x < W; x++) {
        double sum = 0, peak = -INFINITY;
        for (int y = 0; y < H; y++) {
            sum += fmax(a[y * W + x], 0);
            peak = fmax(peak, a[y * W + x]);
        }
        expect(read_back(sums), x, sum);
        expect(read_back(peaks), x, peak);
    }
}

TEST(a_row_is_summed_in_whole_pieces_and_a_rest) {
    needs_c_dialect();
    ferry_kernel *kernel = compile("kernel rows(in f32 a[h][w], reduce(+) f32 sums[h])\n"
                                   "for (y < h, x < w) { sums[y] += a[y][x]; }");
    static const int64_t widths[] = {2, 63, 64, 65, 128, 200};
    for (int i = 0; i < FY_COUNT_OF(widths); i++) {
        int64_t w = widths[i];
        float *a = numbers(3 * w);
        ferry_array *sums = zeros(FERRY_F32, SHAPE(3));
        assert_ok(
            ferry_launch(kernel, ARGS({"a", wrap(a, FERRY_F32, SHAPE(3, w))}, {"sums", sums})));
        for (int y = 0; y < 3; y++) {
            double sum = 0;
            for (int64_t x = 0; x < w; x++)
                sum += a[y * w + x];
            expect(read_back(sums), y, sum);
        }
    }
}

/* `src` may hold its channels last, as it is declared, or first, so that all its axes merge. */
TEST(channels_are_parted_whatever_their_layout) {
    needs_c_dialect();
    enum { H = 5, W = 67, PIXELS = H * W };
    ferry_kernel *kernel = compile("kernel planar(in f32 src[h][w][3], out f32 dst[3][h][w])\n"
                                   "for (y < h, x < w, c < 3) { dst[c][y][x] = src[y][x][c]; }");
    float *values = numbers((int64_t)3 * PIXELS);
    ferry_array *sources[2] = {wrap(values, FERRY_F32, SHAPE(H, W, 3))};
    assert_ok(
        ferry_permute(wrap(values, FERRY_F32, SHAPE(3, H, W)), (int32_t[]){1, 2, 0}, &sources[1]));
    keep(sources[1]);
    for (int is_planar = 0; is_planar < 2; is_planar++) {
        ferry_array *dst = zeros(FERRY_F32, SHAPE(3, H, W));
        assert_ok(ferry_launch(kernel, ARGS({"src", sources[is_planar]}, {"dst", dst})));
        const float *got = read_back(dst);
        for (int i = 0; i < 3 * PIXELS; i++)
            expect(got, i, values[is_planar ? i : i % PIXELS * 3 + i / PIXELS]);
    }
}

/* Large enough that each batch is handed to the host's packing routines. */
TEST(a_kernel_that_only_copies_may_permute_and_repeat) {
    enum { PLANES = 3, SIDE = 403, COUNT = PLANES * SIDE * SIDE };
    int32_t *values = host_memory(sizeof(int32_t[SIDE][SIDE]));
    for (int i = 0; i < SIDE * SIDE; i++)
        values[i] = i + 1;
    ferry_array *src = slice(wrap(values, FERRY_I32, SHAPE(SIDE, SIDE)), "[::-1]");
    ferry_kernel *kernels[] = {
        compile(
            "kernel turn(in i32 a[n][n], out i32 b[p][n][n]) for (z < p, y < n, x < n) { b[z][x][y] = a[y][x]; }"),
        compile(
            "kernel diagonal(in i32 a[n][n], out i32 b[p][n][n]) for (z < p, y < n, x < n) { b[z][x][y] = a[y][y]; }")};
    for (int round = 0; round < 4; round++) {
        ferry_array *dst = zeros(FERRY_I32, SHAPE(PLANES, SIDE, SIDE));
        assert_ok(ferry_launch_with(kernels[round % 2], ARGS({"a", src}, {"b", dst}),
                                    &(ferry_job_options){.batch = round < 2 ? 0 : 400 << 10}));
        const int32_t *got = read_back(dst);
        for (int i = 0; i < COUNT; i++) {
            int y = i % SIDE, x = round % 2 ? y : i / SIDE % SIDE;
            require(got[i] == values[(SIDE - 1 - y) * SIDE + x]);
        }
    }
}

TEST(a_kernel_rounds_to_nearest_however_its_caller_rounds) {
    if (device_has_own_memory()) {
        print_message("skipped: this device does not run kernels on the caller's thread\n");
        skip();
    }
    ferry_kernel *nudge =
        compile("kernel nudge(inout f32 a[n]) for (i < n) { a[i] = (a[i] + 1) + 0x1p-30f; }");
    for (int64_t count = 10; count <= 1000000; count *= 100000) {
        ferry_array *a = zeros(FERRY_F32, SHAPE(count));
        fesetround(FE_UPWARD);
        ferry_status launched = ferry_launch(nudge, ARGS({"a", a})), read = ferry_read(a);
        int rounding = fegetround();
        fesetround(FE_TONEAREST);
        require(launched == FERRY_OK && read == FERRY_OK && rounding == FE_UPWARD);
        for (int i = 0; i < count; i++)
            expect(ferry_data(a), i, 1);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_clamped_stencil_is_right_on_every_face),
        cmocka_unit_test(a_row_beside_a_clamped_border_is_still_checked),
        cmocka_unit_test(bands_and_bundles_take_every_term_once),
        cmocka_unit_test(bundles_serve_several_reductions_and_updates_that_are_skipped),
        cmocka_unit_test(a_row_is_summed_in_whole_pieces_and_a_rest),
        cmocka_unit_test(channels_are_parted_whatever_their_layout),
        cmocka_unit_test(a_kernel_that_only_copies_may_permute_and_repeat),
        cmocka_unit_test(a_kernel_rounds_to_nearest_however_its_caller_rounds),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
