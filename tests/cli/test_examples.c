/* The kernels and the program in examples/ give what plain loops give. */
#include "tool.h"

#include <stdlib.h>
#include <string.h>

static int clamped(const uint8_t *pixels, int height, int width, int y, int x) {
    return pixels[fy_clamp(y, 0, height - 1) * width + fy_clamp(x, 0, width - 1)];
}

static uint8_t *box_blur(const uint8_t *pixels, int height, int width, int radius) {
    uint8_t *soft = test_memory((size_t)height * width);
    int side = 2 * radius + 1;
    for (int at = 0; at < height * width; at++) {
        int sum = 0;
        for (int tap = 0; tap < side * side; tap++)
            sum += clamped(pixels, height, width, at / width + tap / side - radius,
                           at % width + tap % side - radius);
        soft[at] = (uint8_t)(sum / (side * side));
    }
    return soft;
}

TEST(blurs_a_transposed_view_under_any_budget) {
    enum { ROWS = 1203, COLUMNS = 1501, HEIGHT = 751, WIDTH = 1201 };
    const uint8_t *scan = noise((size_t)ROWS * COLUMNS);
    uint8_t *view = test_memory((size_t)HEIGHT * WIDTH);
    for (int at = 0; at < HEIGHT * WIDTH; at++)
        view[at] = scan[(1 + at % WIDTH) * COLUMNS + 2 * (at / WIDTH)];
    write_npy("scan.npy", "|u1", "(1203, 1501)", scan, (size_t)ROWS * COLUMNS);
    const uint8_t *expected = box_blur(view, HEIGHT, WIDTH, 1);

    static const struct {
        const char *option;
        int fewest_batches;
    } cases[] = {{"--memory=256M", 1}, {"--memory=1M", 1}, {"--batch=64K", 14}};
    for (int i = 0; i < FY_COUNT_OF(cases); i++) {
        SUCCEEDS("run", beside_tests("examples/blur.fy"), "src=scan.npy[1:-1, ::2].T",
                 "dst=soft.npy", cases[i].option, "--stats", "stats.json");
        assert_memory_equal(read_npy("soft.npy", "|u1", "(751, 1201)"), expected,
                            (size_t)HEIGHT * WIDTH);
        assert_true(read_stat("stats.json", "batches") >= cases[i].fewest_batches);
        assert_true(i != 1 || read_stat("stats.json", "peak_device_bytes") <= FY_MIB);
    }
}

TEST(blur5_takes_the_type_of_its_input) {
    uint8_t *pixels = noise(600);
    for (int i = 0; i < 600; i++)
        pixels[i] = (uint8_t)(pixels[i] % 10 * 25); /* so that each mean is exact */
    write_npy("in.npy", "|u1", "(20, 30)", pixels, 600);
    SUCCEEDS("run", beside_tests("examples/blur5.fy"), "src=in.npy", "dst=out.npy");
    assert_memory_equal(read_npy("out.npy", "|u1", "(20, 30)"), box_blur(pixels, 20, 30, 2), 600);
}

TEST(halve_has_a_default_gain) {
    static const int16_t input[2][5] = {{2, 3, -4, 5, 6}}, plain[] = {2, -4}, louder[] = {3, -6};
    write_npy("in.npy", "<i2", "(2, 5)", input, sizeof input);
    SUCCEEDS("run", beside_tests("examples/halve.fy"), "src=in.npy", "dst=out.npy");
    assert_npy("out.npy", "<i2", "(1, 2)", plain);
    SUCCEEDS("run", beside_tests("examples/halve.fy"), "src=in.npy", "dst=out.npy", "gain=1.5");
    assert_npy("out.npy", "<i2", "(1, 2)", louder);
}

TEST(survey_prints_or_saves_its_minimum) {
    static const uint8_t input[] = {9, 7, 200, 9}, darkest[] = {7};
    static const uint32_t bins[256] = {[7] = 1, [9] = 2, [200] = 1};
    const char *survey = beside_tests("examples/survey.fy");
    write_npy("in.npy", "|u1", "(4,)", input, sizeof input);
    assert_string_equal(SUCCEEDS("run", survey, "src=in.npy", "bins=b.npy").out, "darkest = 7\n");
    assert_npy("b.npy", "<u4", "(256,)", bins);
    assert_string_equal(SUCCEEDS("run", survey, "src=in.npy", "bins=b.npy", "darkest=d.npy").out,
                        "");
    assert_npy("b.npy", "<u4", "(256,)", bins);
    assert_npy("d.npy", "|u1", "()", darkest);
    assert_string_equal(SUCCEEDS("run", survey, "src=in.npy[:0]", "bins=b.npy").out,
                        "darkest = 255\n");
}

TEST(matmul_multiplies_a_file_by_its_transpose) {
    static const float x[2][3] = {{1, 2, 3}, {4, 5, 6}}, gram[] = {14, 32, 32, 77};
    write_npy("x.npy", "<f4", "(2, 3)", x, sizeof x);
    SUCCEEDS("run", beside_tests("examples/matmul.fy"), "a=x.npy", "b=x.npy.T", "c=gram.npy");
    assert_npy("gram.npy", "<f4", "(2, 2)", gram);
}

TEST(shrink_weighs_a_spot_into_four_pixels) {
    static const uint8_t spot[4][4] = {[1][1] = 128}, small[] = {18, 6, 6, 2};
    write_npy("in.npy", "|u1", "(4, 4, 1)", spot, sizeof spot);
    SUCCEEDS("run", beside_tests("examples/shrink.fy"), "src=in.npy", "dst=out.npy");
    assert_npy("out.npy", "|u1", "(2, 2, 1)", small);
}

TEST(julia_draws_dark_and_bright_pixels) {
    SUCCEEDS("run", beside_tests("examples/julia.fy"), "dst=out.npy", "h=40", "w=64");
    const uint8_t *pixels = read_npy("out.npy", "|u1", "(40, 64, 3)");
    int dark = 0, bright = 0;
    for (int i = 0; i < 40 * 64 * 3; i++) {
        dark += pixels[i] < 32;
        bright += pixels[i] > 128;
    }
    assert_true(dark > 100 && bright > 100);
}

TEST(the_c_example_prints_its_blur) {
    start_program(beside_tests("../../examples/example_blur"), WORDS(NULL), -1);
    run result = wait_for_program();
    assert_string_equal(result.err, "");
    assert_int_equal(result.status, 0);
    assert_string_equal(result.out, "10 10 10  0  0\n"
                                    "10 30 30 20  0\n"
                                    "10 30 30 20  0\n"
                                    " 0 20 20 20  0\n");
}

TEST(the_microscopy_example_finds_its_bead) {
    if (!is_on_cpu()) {
        print_message("skipped: the conformance suite runs its pipeline on this device\n");
        skip();
    }
    start_program(beside_tests("../../examples/example_microscopy"), WORDS(NULL), -1);
    run result = wait_for_program();
    assert_string_equal(result.err, "");
    assert_int_equal(result.status, 0);
    assert_contains(result.out, "The bead is at y = 500, x = 100.");
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(blurs_a_transposed_view_under_any_budget),
        cmocka_unit_test(blur5_takes_the_type_of_its_input),
        cmocka_unit_test(halve_has_a_default_gain),
        cmocka_unit_test(survey_prints_or_saves_its_minimum),
        cmocka_unit_test(matmul_multiplies_a_file_by_its_transpose),
        cmocka_unit_test(shrink_weighs_a_spot_into_four_pixels),
        cmocka_unit_test(julia_draws_dark_and_bright_pixels),
        cmocka_unit_test(the_c_example_prints_its_blur),
        cmocka_unit_test(the_microscopy_example_finds_its_bead),
    };
    return RUN_TOOL_TESTS(tests);
}
