/* Only the bytes that must move do, and only the code that must be compiled is. */
#include "support/fixture.h"

#include <string.h>

enum { H = 300, W = 200, BYTES = H * W * 4 };

static const char smooth[] = "kernel k(in i32 a[h][w] clamp, out i32 b[h][w]) for (y < h, x < w) {"
                             "    b[y][x] = a[y - 1][x] + a[y + 1][x] + a[y][x - 1] + a[y][x + 1];"
                             "}";

static ferry_array *image(int64_t height, int64_t width) {
    int32_t *values = host_memory((size_t)(height * width) * 4);
    for (int i = 0; i < height * width; i++)
        values[i] = i;
    return wrap(values, FERRY_I32, SHAPE(height, width));
}

static void begin(ferry_options options) {
    if (!device_has_own_memory()) {
        print_message("skipped: nothing moves on a device that shares host memory\n");
        skip();
    }
    begin_context(options);
}

static void check_smoothed(ferry_array *b) {
    const int32_t *result = read_back(b);
    for (int y = 1; y < H - 1; y++)
        for (int x = 1; x < W - 1; x++)
            require(result[y * W + x] == 4 * (y * W + x));
}

TEST(launching_again_moves_only_what_the_host_changed) {
    begin((ferry_options){.batch = 10000});
    ferry_array *a = image(H, W), *b = image(H, W);
    ferry_kernel *kernel = compile(smooth);
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    assert_traffic(BYTES, 0); /* halos too go up once */
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    assert_traffic(0, 0);
    assert_ok(ferry_write(slice(a, "[10:20:2, 30:37]")));
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    assert_traffic(140, 0);
    assert_ok(ferry_read(slice(b, "[:8, :8]")));
    assert_traffic(0, 256);
    assert_ok(ferry_read(slice(b, "[:8, :8]")));
    assert_traffic(0, 0);
    check_smoothed(b);
    assert_traffic(0, BYTES - 256);
}

TEST(results_feed_later_launches_without_coming_down) {
    begin((ferry_options){0});
    ferry_array *a = image(H, W), *b = zeros(FERRY_I32, SHAPE(H, W));
    ferry_kernel *inside = compile(
        "kernel k(in i32 a[h][w], out i32 b[h][w]) for (y < h - 2, x < w - 2) {"
        "    b[y + 1][x + 1] = a[y][x + 1] ^ a[y + 2][x + 1] ^ a[y + 1][x] ^ a[y + 1][x + 2];"
        "}");
    for (int step = 0; step < 10; step++)
        assert_ok(ferry_launch(inside, ARGS({"a", step % 2 ? b : a}, {"b", step % 2 ? a : b})));
    assert_traffic(BYTES, 0);
    assert_ok(ferry_launch(compile(smooth), ARGS({"a", a}, {"b", a})));
    assert_traffic(0, 0);
}

TEST(only_the_footprint_goes_up) {
    begin((ferry_options){0});
    ferry_array *b = NULL;
    assert_ok(ferry_launch(
        compile(
            "kernel k(in i32 a[h][w], out i32 b[w]) for (x < w) { b[x] = a[0][x] - a[h - 1][x]; }"),
        ARGS({"a", image(H, W)}, {"b", .result = &b})));
    assert_int_equal(((int32_t *)read_back(keep(b)))[7], -(H - 1) * W);
    assert_traffic(8ULL * W, 4ULL * W);
}

TEST(streaming_moves_little_more_than_the_arrays) {
    begin((ferry_options){.memory = BYTES / 2});
    ferry_array *b = image(H, W);
    assert_ok(ferry_launch(compile(smooth), ARGS({"a", image(H, W)}, {"b", b})));
    check_smoothed(b);
    ferry_stats stats = current_stats();
    assert_in_range(stats.bytes_up, BYTES, BYTES * 1.1);
    assert_int_equal(stats.bytes_down, BYTES);
    assert_in_range(stats.peak_device_bytes, BYTES / 4, BYTES / 2);
    assert_int_equal(stats.copy_commands, 2 * stats.batches);
}

TEST(what_every_batch_needs_goes_up_once) {
    begin((ferry_options){.memory = 40000});
    ferry_array *b = image(H, W);
    assert_ok(
        ferry_launch(compile("kernel k(in i32 a[h][w], in i32 table[1][5000], out i32 b[h][w])"
                             "for (y < h, x < w) { b[y][x] = table[0][(u32)a[y][x] % 5000]; }"),
                     ARGS({"a", image(H, W)}, {"table", image(1, 5000)}, {"b", b})));
    assert_int_equal(((int32_t *)read_back(b))[12345], 2345);
    assert_traffic(BYTES + 20000, BYTES);
}

TEST(an_affine_resampling_is_batched_by_the_values_of_its_matrix) {
    begin((ferry_options){.memory = BYTES / 4});
    float matrix[4] = {0, 1, 1, 0};
    ferry_array *b = image(W, H);
    assert_ok(ferry_launch(
        compile(
            "kernel k(in i32 a[h][w] zero, in f32 m[2][2], out i32 b[w][h]) for (y < w, x < h) {"
            "    b[y][x] = a[(i32)(m[0][0] * y + m[0][1] * x)][(i32)(m[1][0] * y + m[1][1] * x)];"
            "}"),
        ARGS({"a", image(H, W)}, {"m", wrap(matrix, FERRY_F32, SHAPE(2, 2))}, {"b", b})));
    const int32_t *result = read_back(b);
    for (int i = 0; i < H * W; i++)
        require(result[i] == i % H * W + i / H);
    assert_in_range(current_stats().bytes_up, BYTES, BYTES * 1.25);
}

TEST(the_oldest_tile_is_evicted_and_only_its_dirty_part_written_back) {
    begin((ferry_options){.memory = 5 * BYTES / 2});
    ferry_array *first = image(H, W), *second = image(H, W);
    assert_ok(ferry_upload(first));
    assert_ok(ferry_launch(compile("kernel k(out i32 a[w]) for (x < w) { a[x] = -1; }"),
                           ARGS({"a", slice(first, "[5]")})));
    assert_ok(ferry_upload(second));
    assert_ok(ferry_upload(image(H, W)));
    assert_traffic(3ULL * BYTES, 4ULL * W);
    assert_ok(ferry_upload(second));
    const int32_t(*values)[W] = read_back(first);
    require(values[5][0] == -1 && values[6][0] == 6 * W);
    assert_traffic(0, 0);
}

TEST(another_crop_or_batch_does_not_recompile) {
    ferry_kernel *kernel = compile(smooth);
    ferry_array *a = image(H, W), *b = image(H, W);
    assert_ok(ferry_upload(a));
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    ferry_stats before = current_stats();
    static const char *const crops[] = {"[1:, 3:]", "[::2, ::-3]", "[7:8, :]", "[:, 5:6]"};
    for (int i = 0; i < 4; i++)
        assert_ok(ferry_launch_with(kernel,
                                    ARGS({"a", slice(a, crops[i])}, {"b", slice(b, crops[i])}),
                                    &(ferry_job_options){.batch = 3000ULL * i}));
    ferry_stats after = current_stats();
    assert_int_equal(before.kernels_compiled + before.kernels_loaded, 1);
    assert_int_equal(after.kernels_compiled + after.kernels_loaded, 1);
}

TEST(explaining_runs_nothing_and_agrees_with_running) {
    begin_context((ferry_options){.batch = 100ULL * W * 4});
    ferry_kernel *kernel = compile(smooth);
    ferry_array *a = image(H, W);
    char *text = NULL;
    assert_ok(ferry_explain_launch(kernel, ARGS({"a", a}), NULL, &text));
    bool is_told = strstr(text, "in 4 batches of (98, 200)") &&
                   strstr(text, "reads [0:99, 0:200]") &&
                   (!device_has_own_memory() || strstr(text, "one flat range"));
    if (!is_told)
        print_error("%s", text);
    ferry_free_text(text);
    require(is_told && current_stats().batches == 0 && current_stats().peak_device_bytes == 0);
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", image(H, W)})));
    assert_int_equal(current_stats().batches, 4);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(launching_again_moves_only_what_the_host_changed),
        cmocka_unit_test(results_feed_later_launches_without_coming_down),
        cmocka_unit_test(only_the_footprint_goes_up),
        cmocka_unit_test(streaming_moves_little_more_than_the_arrays),
        cmocka_unit_test(what_every_batch_needs_goes_up_once),
        cmocka_unit_test(an_affine_resampling_is_batched_by_the_values_of_its_matrix),
        cmocka_unit_test(the_oldest_tile_is_evicted_and_only_its_dirty_part_written_back),
        cmocka_unit_test(another_crop_or_batch_does_not_recompile),
        cmocka_unit_test(explaining_runs_nothing_and_agrees_with_running),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
