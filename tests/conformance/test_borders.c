/* Borders at any distance, and accesses out of range where there is none. */
#include "base/math.h"
#include "support/fixture.h"

#include <stdio.h>

enum { CLAMP, WRAP, ZERO, MIRROR, REFLECT, BORDERS };

static const char padding[] =
    "kernel pad(in i32 a[h][w] clamp, in i32 b[h][w] wrap, in i32 c[h][w] zero,\n"
    "           in i32 d[h][w] mirror, in i32 e[h][w] reflect, out i32 padded[5][rows][columns],\n"
    "           i64 top, i64 left) for (y < rows, x < columns) {\n"
    "    padded[0][y][x] = a[y + top][x + left];\n"
    "    padded[1][y][x] = b[y + top][x + left];\n"
    "    padded[2][y][x] = c[y + top][x + left];\n"
    "    padded[3][y][x] = d[y + top][x + left];\n"
    "    padded[4][y][x] = e[y + top][x + left];\n"
    "}";

/* As np.pad has it; -1 stands for a zero. */
static int64_t source_index(int border, int64_t index, int64_t extent) {
    if (border == CLAMP)
        return fy_clamp(index, 0, extent - 1);
    if (border == ZERO)
        return index >= 0 && index < extent ? index : -1;
    int64_t period = border == WRAP ? extent : border == MIRROR ? 2 * extent : 2 * extent - 2;
    int64_t phase = period == 0 ? 0 : (index % period + period) % period;
    return phase < extent ? phase : period - phase - (border == MIRROR);
}

typedef struct frame {
    int64_t h, w, rows, columns, top, left;
} frame;

/* The borders of an image, and the values that stand for those that are ZERO. */
typedef struct edges {
    int y, x;
    int32_t y_fill, x_fill;
} edges;

static void check_edges(ferry_kernel *kernel, const edges *of, frame f, uint64_t batch) {
    int32_t *pixels = host_memory(sizeof *pixels * (size_t)(f.h * f.w));
    for (int32_t i = 0; i < f.h * f.w; i++)
        pixels[i] = i + 1;
    ferry_array *image = wrap(pixels, FERRY_I32, SHAPE(f.h, f.w));
    ferry_array *padded = zeros(FERRY_I32, SHAPE(BORDERS, f.rows, f.columns));
    assert_ok(
        ferry_launch_with(kernel,
                          ARGS({"a", image}, {"b", image}, {"c", image}, {"d", image}, {"e", image},
                               {"padded", padded}, {"top", .scalar = ferry_int(f.top)},
                               {"left", .scalar = ferry_int(f.left)}),
                          &(ferry_job_options){.batch = batch}));
    const int32_t *got = read_back(padded);
    for (int64_t i = 0; i < BORDERS * f.rows * f.columns; i++) {
        int border = (int)(i / (f.rows * f.columns));
        int64_t y = source_index(of[border].y, i / f.columns % f.rows + f.top, f.h);
        int64_t x = source_index(of[border].x, i % f.columns + f.left, f.w);
        int32_t expected = x < 0   ? of[border].x_fill
                           : y < 0 ? of[border].y_fill
                                   : pixels[y * f.w + x];
        if (got[i] != expected)
            fail_with("border %d of (%lld, %lld) from (%lld, %lld): element %lld is %d, not %d",
                      border, (long long)f.h, (long long)f.w, (long long)f.top, (long long)f.left,
                      (long long)i, got[i], expected);
    }
}

static void check_padding(ferry_kernel *kernel, frame f, uint64_t batch) {
    static const edges alike[BORDERS] = {
        {CLAMP, CLAMP}, {WRAP, WRAP}, {ZERO, ZERO}, {MIRROR, MIRROR}, {REFLECT, REFLECT}};
    check_edges(kernel, alike, f, batch);
}

TEST(borders_hold_deeper_than_the_array) {
    ferry_kernel *kernel = compile(padding);
    check_padding(kernel, (frame){2, 5, 8, 11, -3, -3}, 0);
    check_padding(kernel, (frame){1, 1, 9, 9, -4, -4}, 0);
    check_padding(kernel, (frame){3, 2, 40, 300, -20, -150}, 0);
    check_padding(kernel, (frame){40, 300, 44, 304, -2, -2}, 0);
}

TEST(borders_hold_at_any_distance) {
    static const int64_t distances[] = {INT32_MAX - 20,  INT32_MAX,        INT32_MIN,
                                        INT32_MIN - 3LL, (int64_t)1 << 40, INT64_MAX - 20,
                                        INT64_MIN};
    ferry_kernel *kernel = compile(padding);
    for (int i = 0; i < FY_COUNT_OF(distances); i++) {
        check_padding(kernel, (frame){3, 7, 9, 17, distances[i], -5}, 0);
        check_padding(kernel, (frame){3, 7, 9, 17, -2, distances[i]}, 0);
    }
}

TEST(borders_are_those_of_the_whole_array_in_every_batch) {
    check_padding(compile(padding), (frame){60, 50, 66, 56, -3, -3}, 8 << 10);
    end_context();
    begin_context((ferry_options){.memory = 1 << 20});
    check_padding(compile(padding), (frame){700, 400, 706, 406, -3, -3}, 0);
}

/* Such a kernel's axes may be merged, which a border must not see. */
TEST(a_border_that_is_never_reached_changes_nothing) {
    enum { SIDE = 24, COUNT = SIDE * SIDE };
    ferry_kernel *kernel = compile(
        "kernel sum(in i32 a[h][w] clamp, in i32 b[h][w] wrap, in i32 c[h][w] zero, in i32 d[h][w] mirror,\n"
        "           in i32 e[h][w] reflect, out i32 total[h][w]) for (y < h, x < w) {\n"
        "    total[y][x] = a[y][x] + b[y][x] + c[y][x] + d[y][x] + e[y][x];\n"
        "}");
    int32_t *pixels = host_memory(COUNT * sizeof *pixels);
    for (int32_t i = 0; i < COUNT; i++)
        pixels[i] = i + 1;
    for (int is_flipped = 0; is_flipped < 2; is_flipped++) {
        ferry_array *image =
            slice(wrap(pixels, FERRY_I32, SHAPE(SIDE, SIDE)), is_flipped ? "[::-1, ::-1]" : "[:]");
        ferry_array *total = zeros(FERRY_I32, SHAPE(SIDE, SIDE));
        assert_ok(ferry_launch(kernel, ARGS({"a", image}, {"b", image}, {"c", image}, {"d", image},
                                            {"e", image}, {"total", total})));
        const int32_t *got = read_back(total);
        for (int i = 0; i < COUNT; i++)
            assert_int_equal(got[i], BORDERS * pixels[is_flipped ? COUNT - 1 - i : i]);
    }
}

/* The failure may come from the launch itself or later. */
static ferry_status launch_and_finish(ferry_kernel *kernel, size_t count, const ferry_arg *args) {
    ferry_status status = ferry_launch(kernel, count, args);
    return status != FERRY_OK ? status : ferry_finish(current_context());
}

TEST(an_empty_array_has_only_a_border_of_zeros) {
    ferry_kernel *kernel =
        compile("kernel peek(in i32 z[n] zero, in i32 clamped[n] clamp, in i32 wrapped[n] wrap,\n"
                "            in i32 mirrored[n] mirror, in i32 reflected[n] reflect,\n"
                "            inout i32 seen[3], i32 which) for (i < 3) {\n"
                "    if (which == 0) seen[i] = z[i - 1];\n"
                "    if (which == 1) seen[i] = clamped[i - 1];\n"
                "    if (which == 2) seen[i] = wrapped[i - 1];\n"
                "    if (which == 3) seen[i] = mirrored[i - 1];\n"
                "    if (which == 4) seen[i] = reflected[i - 1];\n"
                "}");
    static const char *const names[] = {"z", "clamped", "wrapped", "mirrored", "reflected"};
    ferry_array *empty = zeros(FERRY_I32, SHAPE(0));
    for (int which = 0; which < BORDERS; which++) {
        int32_t *values = host_memory(3 * sizeof *values);
        values[0] = values[1] = values[2] = 9;
        ferry_array *seen = wrap(values, FERRY_I32, SHAPE(3));
        ferry_status status = launch_and_finish(
            kernel, ARGS({names[0], empty}, {names[1], empty}, {names[2], empty}, {names[3], empty},
                         {names[4], empty}, {"seen", seen}, {"which", .scalar = ferry_int(which)}));
        if (which > 0) {
            assert_fails(status, FERRY_ERROR_RANGE, names[which]);
            assert_ok(ferry_overwrite(seen));
        } else {
            assert_ok(status);
            assert_memory_equal(read_back(seen), (int32_t[3]){0}, 3 * sizeof *values);
        }
    }
}

static const char straying[] =
    "kernel stray(in i64 at[n], in u8 table[m], out u8 target[m], reduce(+) u32 counts[m],\n"
    "             i32 which) for (i < n) {\n"
    "    u8 scratch[8];\n"
    "    if (which == 4) counts[0] += table[at[i]];\n"
    "    if (which == 5) target[at[i]] = 1;\n"
    "    if (which == 6) counts[at[i]] += 1;\n"
    "    if (which == 7) scratch[at[i]] = 1;\n"
    "    if (which == 8) counts[1] += scratch[at[i]];\n"
    "    if (which == 9) counts[n + 6] += 1;\n"
    "}";

/* `which` is the line that goes wrong. */
static void check_stray(ferry_kernel *kernel, int which, int64_t index) {
    static const char *const names[] = {[4] = "table", "target",  "counts",
                                        "scratch",     "scratch", "counts"};
    static const char *const lines[] = {[4] = ":4", ":5", ":6", ":7", ":8", ":9"};
    int64_t *at = host_memory(2 * sizeof *at);
    at[1] = index;
    uint8_t *memory = host_memory(24);
    ferry_array *target = wrap(memory + 8, FERRY_U8, SHAPE(8));
    ferry_array *counts = zeros(FERRY_U32, SHAPE(8));
    char cause[80];
    snprintf(cause, sizeof cause, "index %lld is outside axis 0, of extent 8",
             which == 9 ? 8 : (long long)index);
    assert_fails(
        launch_and_finish(kernel, ARGS({"at", wrap(at, FERRY_I64, SHAPE(2))},
                                       {"table", zeros(FERRY_U8, SHAPE(8))}, {"target", target},
                                       {"counts", counts}, {"which", .scalar = ferry_int(which)})),
        FERRY_ERROR_RANGE, names[which], lines[which], cause);
    assert_ok(ferry_overwrite(target));
    assert_memory_equal(memory, (uint8_t[8]){0}, 8);
    assert_memory_equal(memory + 16, (uint8_t[8]){0}, 8);
}

TEST(an_access_out_of_range_names_its_array_and_line) {
    static const int64_t indices[] = {-1, 8, ((int64_t)1 << 32) + 1, INT64_MIN, INT64_MAX};
    ferry_kernel *kernel = compile(straying);
    for (int which = 4; which <= 9; which++)
        for (int i = 0; i < FY_COUNT_OF(indices); i++)
            check_stray(kernel, which, indices[i]);
}

TEST(an_access_out_of_range_names_its_axis) {
    ferry_kernel *kernel =
        compile("kernel next(in u8 a[h][w], out u8 b[h][w]) for (y < h, x < w) {\n"
                "    b[y][x] = a[y][x + 1];\n"
                "}");
    assert_fails(launch_and_finish(kernel, ARGS({"a", zeros(FERRY_U8, SHAPE(300, 70))},
                                                {"b", zeros(FERRY_U8, SHAPE(300, 70))})),
                 FERRY_ERROR_RANGE, "index 70 is outside axis 1, of extent 70");
}

TEST(an_access_that_is_not_executed_does_not_fault) {
    ferry_kernel *kernel = compile("kernel next(in i32 a[n], out i32 b[n]) for (i < n) {\n"
                                   "    b[i] = a[i] > 0 && a[i + 1] > 0 ? a[i + a[i]] : -1;\n"
                                   "}");
    static int32_t values[] = {2, 1, 7, 0};
    ferry_array *b = zeros(FERRY_I32, SHAPE(4));
    assert_ok(launch_and_finish(kernel, ARGS({"a", wrap(values, FERRY_I32, SHAPE(4))}, {"b", b})));
    assert_memory_equal(read_back(b), ((int32_t[]){7, 7, -1, -1}), sizeof values);
}

/* Each array has the borders of a row of `mixed` below. */
static const char mixed_padding[] =
    "kernel pad(in i32 a[h clamp][w wrap], in i32 b[h zero][w] reflect, in i32 c[h][w] fill(v),\n"
    "           in i32 d[h wrap][w fill(v + 1)], in i32 e[h fill(v)][w zero],\n"
    "           out i32 padded[5][rows][columns], i64 top, i64 left, i32 v = -7)\n"
    "for (y < rows, x < columns) {\n"
    "    padded[0][y][x] = a[y + top][x + left];\n"
    "    padded[1][y][x] = b[y + top][x + left];\n"
    "    padded[2][y][x] = c[y + top][x + left];\n"
    "    padded[3][y][x] = d[y + top][x + left];\n"
    "    padded[4][y][x] = e[y + top][x + left];\n"
    "}";

TEST(each_axis_has_its_own_border_and_any_value_fills) {
    static const edges mixed[BORDERS] = {{CLAMP, WRAP},
                                         {ZERO, REFLECT},
                                         {ZERO, ZERO, -7, -7},
                                         {WRAP, ZERO, 0, -6},
                                         {ZERO, ZERO, -7, 0}};
    ferry_kernel *kernel = compile(mixed_padding);
    check_edges(kernel, mixed, (frame){3, 2, 40, 300, -20, -150}, 0);
    check_edges(kernel, mixed, (frame){40, 300, 44, 304, -2, -2}, 0);
    check_edges(kernel, mixed, (frame){60, 50, 66, 56, -3, -3}, 8 << 10);
}

TEST(a_mode_chooses_the_border) {
    static const edges chosen[BORDERS] = {
        {WRAP, WRAP}, {ZERO, CLAMP, -7}, {ZERO, ZERO}, {MIRROR, ZERO, 0, -7}, {REFLECT, ZERO}};
    ferry_kernel *kernel = compile(
        "kernel pad(in i32 a[h][w] border(m, v), in i32 b[h border(BORDER_FILL, v)][w] border(m - 1),\n"
        "           in i32 c[h][w] border(BORDER_ZERO, v), in i32 d[h border(BORDER_MIRROR)][w fill(v)],\n"
        "           in i32 e[h border(BORDER_REFLECT, v)][w border(BORDER_FILL)],\n"
        "           out i32 padded[5][rows][columns], i64 top, i64 left,\n"
        "           const i32 m = BORDER_WRAP, i32 v = -7) for (y < rows, x < columns) {\n"
        "    padded[0][y][x] = a[y + top][x + left];\n"
        "    padded[1][y][x] = b[y + top][x + left];\n"
        "    padded[2][y][x] = c[y + top][x + left];\n"
        "    padded[3][y][x] = d[y + top][x + left];\n"
        "    padded[4][y][x] = e[y + top][x + left];\n"
        "}");
    check_edges(kernel, chosen, (frame){3, 2, 40, 300, -20, -150}, 0);
    check_edges(kernel, chosen, (frame){60, 50, 66, 56, -3, -3}, 8 << 10);
}

TEST(an_empty_array_is_all_fill) {
    ferry_kernel *kernel = compile("kernel peek(in i32 at[n] fill(2), in i32 a[m], out i32 b[3])\n"
                                   "for (i < 3) { b[i] = a[at[i - 1]]; }");
    static int32_t values[] = {5, 6, 7};
    ferry_array *b = zeros(FERRY_I32, SHAPE(3));
    assert_ok(ferry_launch(kernel, ARGS({"at", zeros(FERRY_I32, SHAPE(0))},
                                        {"a", wrap(values, FERRY_I32, SHAPE(3))}, {"b", b})));
    assert_memory_equal(read_back(b), ((int32_t[]){7, 7, 7}), sizeof values);
}

TEST(an_axis_with_no_border_is_checked_beside_those_that_have_one) {
    ferry_kernel *kernel = compile(
        "kernel peek(in i32 a[h fill(5)][w], in i32 b[h wrap][w], out i32 seen[h][w], i32 down,\n"
        "            i32 in_a, i32 in_b) for (y < h, x < w) {\n"
        "    seen[y][x] = a[y + down][x + in_a] + b[y + down][x + in_b];\n"
        "}");
    /* With 9, no row of `a` is in range. */
    for (int down = 1; down <= 9; down += 8) {
        for (int wrong = 0; wrong < 3; wrong++) {
            ferry_array *given = zeros(FERRY_I32, SHAPE(3, 70));
            ferry_array *seen = zeros(FERRY_I32, SHAPE(3, 70));
            ferry_status status =
                launch_and_finish(kernel, ARGS({"a", given}, {"b", given}, {"seen", seen},
                                               {"down", .scalar = ferry_int(down)},
                                               {"in_a", .scalar = ferry_int(wrong == 1)},
                                               {"in_b", .scalar = ferry_int(wrong == 2)}));
            if (wrong) {
                assert_fails(status, FERRY_ERROR_RANGE, wrong == 1 ? "'a'" : "'b'",
                             "index 70 is outside axis 1");
                continue;
            }
            assert_ok(status);
            const int32_t *got = read_back(seen);
            for (int i = 0; i < 3 * 70; i++)
                assert_int_equal(got[i], i / 70 + down < 3 ? 0 : 5);
        }
    }
}

TEST(lower_bounds_keep_a_stencil_from_the_edges) {
    enum { HEIGHT = 50, WIDTH = 90 };
    ferry_kernel *kernel = compile(
        "kernel inner(in i32 a[h][w], out i32 b[h][w], i32 r)\n"
        "for (1 <= y < h - 1, r <= x < w - r) { b[y][x] = a[y - 1][x - r] + a[y + 1][x + r]; }");
    int32_t *pixels = host_memory(sizeof(int32_t[HEIGHT][WIDTH]));
    for (int32_t i = 0; i < HEIGHT * WIDTH; i++)
        pixels[i] = i;
    ferry_arg args[3] = {{"a", wrap(pixels, FERRY_I32, SHAPE(HEIGHT, WIDTH))}};
    for (int r = 0; r < WIDTH; r += 23) {
        args[1] = (ferry_arg){"b", zeros(FERRY_I32, SHAPE(HEIGHT, WIDTH))};
        args[2] = (ferry_arg){"r", .scalar = ferry_int(r)};
        assert_ok(ferry_launch_with(kernel, 3, args, &(ferry_job_options){.batch = 4 << 10}));
        const int32_t *got = read_back(args[1].array);
        for (int i = 0; i < HEIGHT * WIDTH; i++) {
            int y = i / WIDTH, x = i % WIDTH;
            assert_int_equal(got[i],
                             y >= 1 && y < HEIGHT - 1 && x >= r && x < WIDTH - r ? 2 * i : 0);
        }
    }
    args[2].scalar = ferry_int(-1);
    assert_fails(ferry_launch(kernel, 3, args), FERRY_ERROR_ARGUMENT, "lower bound of 'x'");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(borders_hold_deeper_than_the_array),
        cmocka_unit_test(borders_hold_at_any_distance),
        cmocka_unit_test(borders_are_those_of_the_whole_array_in_every_batch),
        cmocka_unit_test(an_empty_array_has_only_a_border_of_zeros),
        cmocka_unit_test(an_access_out_of_range_names_its_array_and_line),
        cmocka_unit_test(an_access_out_of_range_names_its_axis),
        cmocka_unit_test(an_access_that_is_not_executed_does_not_fault),
        cmocka_unit_test(a_border_that_is_never_reached_changes_nothing),
        cmocka_unit_test(each_axis_has_its_own_border_and_any_value_fills),
        cmocka_unit_test(a_mode_chooses_the_border),
        cmocka_unit_test(an_empty_array_is_all_fill),
        cmocka_unit_test(an_axis_with_no_border_is_checked_beside_those_that_have_one),
        cmocka_unit_test(lower_bounds_keep_a_stencil_from_the_edges),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
