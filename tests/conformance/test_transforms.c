/* Fourier transforms by a back end's library: cuFFT, or the checking device's plain sums. */
#include "base/math.h"
#include "ferry/standard.h"
#include "support/check_device.h"
#include "support/fixture.h"
#include "support/plain_transform.h"
#include "transfer/transforms.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is_by_library(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                          uint64_t batch) {
    char *plan = NULL;
    assert_ok(
        ferry_explain_launch(kernel, count, args, &(ferry_job_options){.batch = batch}, &plan));
    bool is = strstr(plan, "library_transform") != NULL;
    ferry_free_text(plan);
    return is;
}

static ferry_kernel *standard(const char *name) {
    ferry_source source;
    ferry_kernel *kernel = NULL;
    assert_ok(ferry_standard_source(name, &source));
    assert_ok(ferry_compile_source(current_context(), &source, &kernel));
    return keep_kernel(kernel);
}

static bool takes_lines(int64_t length) {
    return is_by_library(standard("fft"), ARGS({"src", zeros(FERRY_C64, SHAPE(2, length))}), 0);
}

static void begin(uint64_t memory) {
    begin_context((ferry_options){.memory = memory});
    check.has_transforms = true;
    if (!takes_lines(8)) {
        require(!device_is_checking());
        print_message("the device has no library for transforms\n");
        skip();
    }
}

static ferry_array *noise(ferry_type type, int rank, const int64_t *shape) {
    int64_t count = fy_is_complex(type) ? 2 : 1;
    for (int axis = 0; axis < rank; axis++)
        count *= shape[axis];
    ferry_type part = fy_part_type(type);
    char *data = host_memory((size_t)count * ferry_type_size(part));
    rng random = {1};
    for (int64_t i = 0; i < count; i++) {
        int64_t value = random_between(&random, -99, 99);
        fy_store_number(
            part, fy_is_float(part) ? (fy_number){.f = (double)value} : (fy_number){.i = value},
            data + (size_t)i * ferry_type_size(part));
    }
    return wrap(data, type, rank, shape);
}

static void assert_near(ferry_array *array, ferry_type type, const double complex *wanted,
                        int64_t count) {
    const void *got = read_back(array);
    double error = 0, size = 0;
    for (int64_t i = 0; i < count; i++) {
        error += pow(cabs(complex_element(type, got, i) - wanted[i]), 2);
        size += pow(cabs(wanted[i]), 2);
    }
    if (!(sqrt(error / size) < (fy_part_type(type) == FERRY_F32 ? 1e-6 : 1e-13)))
        fail_with("the error is %g of the result", sqrt(error / size));
}

typedef struct example {
    const char *name;
    ferry_type src, dst;
    int rank;      /* of the transform; the array has four axes */
    int64_t width; /* of `src` */
    int64_t length;
} example;

enum { BLOCKS = 7, DEPTH = 2, HEIGHT = 3, ROWS = BLOCKS * DEPTH * HEIGHT };

/* From the complex transform of rows that are cut or padded, and mirrored if they are halves. */
static double complex *expected(const example *own, const void *src, int64_t kept) {
    int64_t length = own->length, shape[] = {DEPTH, HEIGHT, length};
    bool is_inverse = own->name[0] == 'i', is_half = !fy_is_complex(own->dst);
    fy_transform whole = {FERRY_C128, FERRY_C128, own->rank};
    memcpy(whole.lengths, shape + 3 - own->rank, (size_t)own->rank * sizeof *shape);
    whole.count = own->rank == 1 ? ROWS : own->rank == 2 ? BLOCKS * DEPTH : BLOCKS;
    double complex *rows = host_memory((size_t)(ROWS * length) * sizeof *rows);
    double complex *all = host_memory((size_t)(ROWS * length) * sizeof *all);
    for (int64_t y = 0; y < ROWS; y++)
        for (int64_t x = 0; x < fy_min(own->width, is_half ? length / 2 + 1 : length); x++)
            rows[y * length + x] = complex_element(own->src, src, y * own->width + x) *
                                   (is_half && x > 0 && 2 * x < length ? 2 : 1);
    plain_transform(&whole, is_inverse, rows, all);
    double scale = is_inverse ? (double)whole.count / (double)(ROWS * length) : 1;
    for (int64_t i = 0; i < ROWS * kept; i++) {
        double complex value = all[i / kept * length + i % kept] * scale;
        rows[i] = is_half ? creal(value) : value;
    }
    return rows;
}

static void check_example(const example *own) {
    int64_t kept = own->name[0] == 'r' ? own->length / 2 + 1 : own->length;
    ferry_array *src = noise(own->src, SHAPE(BLOCKS, DEPTH, HEIGHT, own->width));
    const double complex *wanted = expected(own, read_back(src), kept);
    ferry_arg args[6] = {{"src", src}, {"dst"}};
    size_t count = 2;
    if (own->rank == 1 || !fy_is_complex(own->dst))
        args[count++] = (ferry_arg){"length", .scalar = ferry_int(own->length)};
    static const char *const flags[] = {"along3", "along2", "along1"};
    for (int i = 0; own->rank > 1 && i < own->rank; i++)
        args[count++] = (ferry_arg){flags[i], .scalar = ferry_int(1)};
    ferry_kernel *kernel = standard(own->name);
    uint64_t block = (uint64_t)(fy_max(own->width, own->length) * DEPTH * HEIGHT) * 16;
    /* The first round leaves `src` on the device, so the others would show any harm to it. */
    for (int round = 0; round < 3; round++) {
        uint64_t batch = round == 2 ? block : 0;
        args[1].array = zeros(own->dst, SHAPE(BLOCKS, DEPTH, HEIGHT, kept));
        require(is_by_library(kernel, count, args, batch));
        assert_ok(ferry_launch_with(kernel, count, args, &(ferry_job_options){.batch = batch}));
        assert_near(args[1].array, own->dst, wanted, ROWS * kept);
    }
}

TEST(each_kind_of_transform_is_the_sum_that_defines_it) {
    static const example examples[] = {
        {"fft", FERRY_C64, FERRY_C64, 1, 16, 16},    {"fft", FERRY_C64, FERRY_C64, 1, 9, 11},
        {"fft", FERRY_I16, FERRY_C64, 1, 9, 7},      {"ifft", FERRY_C128, FERRY_C128, 1, 22, 22},
        {"rfft", FERRY_F32, FERRY_C64, 1, 15, 15},   {"rfft", FERRY_I32, FERRY_C128, 1, 5, 12},
        {"irfft", FERRY_C64, FERRY_F32, 1, 7, 12},   {"irfft", FERRY_C64, FERRY_F32, 1, 9, 5},
        {"fftn", FERRY_C64, FERRY_C64, 2, 5, 5},     {"ifftn", FERRY_C64, FERRY_C64, 3, 4, 4},
        {"rfftn", FERRY_F64, FERRY_C128, 3, 9, 9},   {"irfftn", FERRY_C64, FERRY_F32, 3, 6, 10},
        {"irfftn", FERRY_C128, FERRY_F64, 2, 3, 11},
    };
    begin(0);
    for (int i = 0; i < FY_COUNT_OF(examples); i++)
        check_example(&examples[i]);
}

static double complex *copy_of(ferry_array *array, int64_t count) {
    double complex *copy = host_memory((size_t)count * sizeof *copy);
    const void *data = read_back(array);
    for (int64_t i = 0; i < count; i++)
        copy[i] = complex_element(FERRY_C64, data, i);
    return copy;
}

TEST(a_loop_transforms_views_in_place) {
    begin(0);
    ferry_kernel *kernel = compile("import fft; import ifft;"
                                   "pipeline there_and_back(inout c64 z[h][w], i32 rounds) {"
                                   "    for (t < rounds) { fft(z, z); ifft(z, z); } }");
    ferry_array *z = noise(FERRY_C64, SHAPE(20, 18));
    const double complex *wanted = copy_of(z, (int64_t)20 * 18);
    int before = check.transforms;
    assert_ok(ferry_launch(
        kernel, ARGS({"z", slice(z, "[1:, ::-2]")}, {"rounds", .scalar = ferry_int(3)})));
    assert_near(z, FERRY_C64, wanted, (int64_t)20 * 18);
    require(!device_is_checking() || check.transforms == before + 6);
}

TEST(lines_stream_through_a_pipeline_within_the_budget) {
    enum { MEMORY = 1 << 20, LINES = 6000, LENGTH = 11 };
    begin(MEMORY);
    ferry_kernel *kernel =
        compile("import fft; import ifft;"
                "pipeline there_and_back(in c64 a[h][w], out c64 b[h][w]) {"
                "    c64 spectrum[h][w]; fft(a, spectrum); ifft(spectrum, b); }");
    ferry_array *a = noise(FERRY_C64, SHAPE(LINES, LENGTH));
    ferry_array *b = zeros(FERRY_C64, SHAPE(LINES, LENGTH));
    require(is_by_library(kernel, ARGS({"a", a}, {"b", b}), 0));
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b})));
    assert_near(b, FERRY_C64, copy_of(a, (int64_t)LINES * LENGTH), (int64_t)LINES * LENGTH);
    require(current_stats().peak_device_bytes <= MEMORY);
    assert_int_equal(current_stats().bytes_up, (uint64_t)LINES * LENGTH * 8);
}

TEST(a_convolution_goes_through_it) {
    enum { SIDE = 21, SIZE = 3 };
    begin(0);
    ferry_array *src = noise(FERRY_F32, SHAPE(SIDE, SIDE)),
                *weights = noise(FERRY_F32, SHAPE(SIZE, SIZE));
    const float *values = read_back(src), *factors = read_back(weights);
    double complex wanted[SIDE * SIDE] = {0};
    for (int i = 0; i < SIDE * SIDE; i++) {
        for (int k = 0; k < SIZE * SIZE; k++) {
            int y = i / SIDE + k / SIZE - 1, x = i % SIDE + k % SIZE - 1;
            if (y >= 0 && y < SIDE && x >= 0 && x < SIDE)
                wanted[i] += values[y * SIDE + x] * factors[k];
        }
    }
    ferry_kernel *kernel = standard("correlate");
    for (uint64_t batch = 0; batch <= 1024; batch += 1024) {
        ferry_arg args[] = {{"src", src},
                            {"weights", weights},
                            {"dst", zeros(FERRY_F32, SHAPE(SIDE, SIDE))},
                            {"zero_border", .scalar = ferry_int(1)},
                            {"tile", .scalar = ferry_int(batch ? 0 : 6)}};
        require(is_by_library(kernel, 5, args, batch));
        assert_ok(ferry_launch_with(kernel, 5, args, &(ferry_job_options){.batch = batch}));
        assert_near(args[2].array, FERRY_F32, wanted, (int64_t)SIDE * SIDE);
    }
}

static bool convolves_in(uint64_t memory, const char *space) {
    begin(memory);
    char *plan = NULL;
    assert_ok(ferry_explain_launch(standard("convolve"),
                                   ARGS({"src", zeros(FERRY_F32, SHAPE(1000, 1000))},
                                        {"weights", zeros(FERRY_F32, SHAPE(25, 25))}),
                                   NULL, &plan));
    bool does =
        strstr(plan, "library_transform") && strstr(plan, space) && !strstr(plan, "phase 2");
    if (!does)
        print_message("%s", plan);
    ferry_free_text(plan);
    return does;
}

TEST(the_tiles_of_a_convolution_follow_the_budget) {
    require(convolves_in(1 << 20, "index space (13, 25, 40, 40)"));
    require(convolves_in(64 << 20, device_is_checking() ? "(4, 8, 136, 136)" : "(2, 4, 296, 296)"));
}

TEST(the_portable_version_takes_what_does_not_suit) {
    begin(1 << 20);
    require(takes_lines(1024) && !takes_lines(1 << 15) && !takes_lines(1));
    ferry_array *src = zeros(FERRY_C64, SHAPE(4, 4));
    require(is_by_library(standard("fftn"), ARGS({"src", src}), 128));
    require(!is_by_library(standard("fftn"), ARGS({"src", src}), 64));
    require(
        !is_by_library(standard("fft"), ARGS({"src", src}, {"axis", .scalar = ferry_int(0)}), 0));
    require(!is_by_library(standard("irfft"),
                           ARGS({"src", src}, {"dst", zeros(FERRY_I16, SHAPE(4, 6))}), 0));
    setenv("FERRY_DISABLE", "cufft", 1);
    begin_context((ferry_options){0});
    unsetenv("FERRY_DISABLE");
    check.has_transforms = true;
    require(!takes_lines(8));
}

static ferry_status transform_lines(ferry_kernel *fft, int64_t count) {
    return ferry_launch_with(fft,
                             ARGS({"src", noise(FERRY_C64, SHAPE(count, 16))},
                                  {"dst", zeros(FERRY_C64, SHAPE(count, 16))}),
                             &(ferry_job_options){.blocks = true});
}

TEST(the_latest_plans_are_kept) {
    begin(0);
    ferry_kernel *fft = standard("fft");
    int before = check.plans_made;
    for (int count = 2; count < 2 + 2 * FY_KEPT_TRANSFORM_PLANS; count++) {
        assert_ok(transform_lines(fft, 1));
        assert_ok(transform_lines(fft, count));
    }
    if (!device_is_checking())
        return;
    assert_int_equal(check.plans_made - before, 1 + 2 * FY_KEPT_TRANSFORM_PLANS);
    assert_int_equal(check.plans, FY_KEPT_TRANSFORM_PLANS);
    check.countdowns[CHECK_PLAN] = 1;
    assert_fails(transform_lines(fft, 99), FERRY_ERROR_MEMORY, "no memory for a plan");
    assert_ok(transform_lines(fft, 99));
    end_context();
    assert_int_equal(check.plans, 0);
}

TEST(a_declaration_needs_the_right_parameters) {
    ferry_kernel *kernel = compile("kernel k(out c64 a[n]) for (i < n) { a[i] = 0; }"
                                   "pipeline p(inout c64 a[n], i32 axes = 1) as fft { k(a); }");
    assert_fails(ferry_launch(kernel, ARGS({"a", zeros(FERRY_C64, SHAPE(4))})),
                 FERRY_ERROR_ARGUMENT, "'p' is declared `as fft`");
    kernel = compile("kernel k(out c64 a[n]) for (i < n) { a[i] = 0; }"
                     "pipeline p(out c64 a[n]) with fft { k(a); }");
    assert_fails(ferry_launch(kernel, ARGS({"a", zeros(FERRY_C64, SHAPE(4))})),
                 FERRY_ERROR_ARGUMENT, "'p' is declared `with fft`");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_kind_of_transform_is_the_sum_that_defines_it),
        cmocka_unit_test(a_loop_transforms_views_in_place),
        cmocka_unit_test(lines_stream_through_a_pipeline_within_the_budget),
        cmocka_unit_test(a_convolution_goes_through_it),
        cmocka_unit_test(the_tiles_of_a_convolution_follow_the_budget),
        cmocka_unit_test(the_portable_version_takes_what_does_not_suit),
        cmocka_unit_test(the_latest_plans_are_kept),
        cmocka_unit_test(a_declaration_needs_the_right_parameters),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
