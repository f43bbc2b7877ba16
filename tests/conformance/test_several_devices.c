/* Contexts that list the device under test with another. */
#include "ferry/graph.h"
#include "ferry/profile.h"
#include "support/fixture.h"
#include "support/foreign_kernel.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

enum { H = 120, W = 70, BINS = 8, LISTS = 3 };

static const char smooth[] =
    "kernel across(in i32 a[h][w] wrap, out i32 b[h][w]) for (y < h, x < w) { b[y][x] = a[y][x - 1] + a[y][x + 1]; }"
    "kernel down(in i32 a[h][w] clamp, inout i32 b[h][w], reduce(+) u32 bins[8], reduce(min) i32 least) for (y < h, x < w) {"
    "    i32 sum = a[y - 1][x] + a[y + 1][x]; b[y][x] += sum; bins[sum & 7] += 1; least = min(least, sum); }"
    "pipeline smooth(in i32 a[h][w], inout i32 b[h][w], reduce(+) u32 bins[8], reduce(min) i32 least) {"
    "    i32 t[h][w]; across(a, t); down(t, b, bins, least); }";

static char own[32];

/* The device under test before `cpu`, after it, or twice. */
static void begin_list(int which, uint64_t batch) {
    if (device_is_checking()) {
        print_message("skipped: the checking device has no name to list\n");
        skip();
    }
    ferry_device_info info;
    assert_ok(ferry_get_device(begin_context((ferry_options){0}), &info));
    memcpy(own, info.id, sizeof own);
    char list[80];
    snprintf(list, sizeof list, "%s, %s", which == 1 ? "cpu" : own, which == 0 ? "cpu" : own);
    begin_named_context((ferry_options){list, .batch = batch});
}

static int32_t *noise(uint64_t seed) {
    int32_t *data = host_memory(sizeof(int32_t[H][W]));
    rng random = {seed};
    for (int i = 0; i < H * W; i++)
        data[i] = (int32_t)random_between(&random, -100000, 100000);
    return data;
}

static int32_t smoothed(const int32_t *a, int y, int x) {
    int32_t sum = 0;
    for (int row = y - 1; row <= y + 1; row += 2) {
        const int32_t *at = a + (int64_t)(row < 0 ? 0 : row == H ? H - 1 : row) * W;
        sum += at[(x + W - 1) % W] + at[(x + 1) % W];
    }
    return sum;
}

static void check_smoothed(const int32_t *a, ferry_array *b, int times, ferry_array *bins,
                           ferry_array *least) {
    const int32_t *got = read_back(b), *before = noise(2);
    uint32_t counts[BINS] = {0};
    int32_t lowest = INT32_MAX;
    for (int i = 0; i < H * W; i++) {
        int32_t sum = smoothed(a, i / W, i % W);
        assert_int_equal(got[i], before[i] + times * sum);
        counts[sum & 7]++;
        lowest = sum < lowest ? sum : lowest;
    }
    assert_memory_equal(read_back(bins), counts, sizeof counts);
    assert_int_equal(*(int32_t *)read_back(least), lowest);
}

static void end_profile(uint64_t *batches) {
    ferry_profile *profile = NULL;
    assert_ok(ferry_end_profile(current_context(), &profile));
    for (int device = 0; device < 2; device++) {
        ferry_profile_totals totals;
        assert_ok(ferry_get_profile_totals(profile, device, &totals));
        batches[device] = totals.batches;
    }
    ferry_release_profile(profile);
}

/* Holds the first device up between its batches, so that the other takes some. */
static bool dawdle(const ferry_progress *progress, void *calls) {
    if (progress->batches > 1 && progress->batches_done < progress->batches / 2 &&
        ++*(int *)calls < 8)
        nanosleep(&(struct timespec){.tv_nsec = 100000000}, NULL);
    return true;
}

TEST(a_pipeline_is_shared_with_its_halos_and_reductions) {
    for (int which = 0; which < LISTS; which++) {
        begin_list(which, 2000);
        int32_t *data = noise(1);
        ferry_array *a = wrap(data, FERRY_I32, SHAPE(H, W)),
                    *b = wrap(noise(2), FERRY_I32, SHAPE(H, W));
        ferry_array *bins = zeros(FERRY_U32, SHAPE(BINS)), *least = zeros(FERRY_I32, 0, NULL);
        ferry_kernel *kernel = compile(smooth);
        assert_ok(ferry_upload(b));
        assert_ok(ferry_begin_profile(current_context()));
        for (int run = 0; run < 2; run++) {
            int calls = 0;
            assert_ok(ferry_launch_with(
                kernel, ARGS({"a", a}, {"b", b}, {"bins", bins}, {"least", least}),
                &(ferry_job_options){.on_progress = run ? NULL : dawdle, .user = &calls}));
            assert_ok(ferry_finish(current_context()));
        }
        uint64_t batches[2];
        end_profile(batches);
        assert_true(batches[1] > 0);
        assert_int_equal(batches[0] + batches[1], current_stats().batches);
        check_smoothed(data, b, 2, bins, least);
    }
}

TEST(a_task_runs_where_it_is_put) {
    begin_list(1, 0);
    int32_t *data = noise(1);
    ferry_graph_value values[] = {{"a", wrap(data, FERRY_I32, SHAPE(H, W))},
                                  {"b", wrap(noise(2), FERRY_I32, SHAPE(H, W))},
                                  {"bins", zeros(FERRY_U32, SHAPE(BINS))},
                                  {"least", zeros(FERRY_I32, 0, NULL)},
                                  {"t"}};
    ferry_kernel *across = NULL, *down = NULL;
    assert_ok(ferry_compile(current_context(), smooth, "across", &across));
    assert_ok(ferry_compile(current_context(), smooth, "down", &down));
    ferry_task tasks[] = {
        {keep_kernel(across), (ferry_task_arg[]){{"a"}, {"b", "t"}}, 2, .device = "CPU"},
        {keep_kernel(down), (ferry_task_arg[]){{"a", "t"}, {"b"}, {"bins"}, {"least"}}, 4,
         .device = own}};
    ferry_plan *plan = NULL;
    assert_ok(ferry_make_plan(current_context(), &(ferry_graph){values, 5, tasks, 2}, &plan));
    assert_ok(ferry_begin_profile(current_context()));
    for (int run = 0; run < 3; run++)
        assert_ok(ferry_run_plan(plan, 0, NULL, NULL));
    uint64_t batches[2];
    end_profile(batches);
    assert_ok(ferry_release_plan(plan));
    assert_int_equal(batches[1], strcmp(own, "cpu") == 0 ? 0 : 3);
    check_smoothed(data, values[1].array, 3, values[2].array, values[3].array);
    tasks[1].device = "abacus";
    assert_fails(ferry_make_plan(current_context(), &(ferry_graph){values, 5, tasks, 2}, &plan),
                 FERRY_ERROR_ARGUMENT, "'down'", "'abacus'");
}

TEST(results_pass_between_the_first_device_and_the_others) {
    begin_list(0, 0);
    ferry_kernel *bump =
        compile("kernel bump(inout i32 a[h][w]) for (y < h, x < w) { a[y][x] += y; }");
    ferry_graph_value value = {"a", wrap(noise(2), FERRY_I32, SHAPE(H, W))};
    ferry_task_arg arg = {"a"};
    ferry_task tasks[] = {{bump, &arg, 1}, {bump, &arg, 1, .device = "cpu"}, {bump, &arg, 1}};
    ferry_plan *plan = NULL;
    assert_ok(ferry_make_plan(current_context(), &(ferry_graph){&value, 1, tasks, 3}, &plan));
    assert_ok(ferry_run_plan(plan, 0, NULL, NULL));
    assert_ok(ferry_run_plan(plan, 0, NULL, &(ferry_job_options){.batch = 3000}));
    assert_ok(ferry_release_plan(plan));
    const int32_t *got = read_back(value.array), *before = noise(2);
    for (int i = 0; i < H * W; i++)
        assert_int_equal(got[i], before[i] + 6 * (i / W));
}

/* Two devices would each write back all that they might have stored to. */
TEST(a_scatter_is_not_shared) {
    begin_list(0, 400);
    ferry_array *b = zeros(FERRY_I32, SHAPE(1009));
    assert_ok(ferry_launch(
        compile("kernel scatter(in i32 a[n], out i32 b[n]) for (i < n) { b[i * 7 % n] = a[i]; }"),
        ARGS({"a", wrap(noise(1), FERRY_I32, SHAPE(100))}, {"b", slice(b, "[:100]")})));
    const int32_t *got = read_back(b), *data = noise(1);
    for (int i = 0; i < 100; i++)
        assert_int_equal(got[i * 7 % 100], data[i]);
}

TEST(a_fault_on_any_device_fails_the_launch) {
    begin_list(2, 2000);
    ferry_array *b = zeros(FERRY_I32, SHAPE(H, W));
    ferry_kernel *kernel = compile(
        "kernel k(in i32 a[h][w], out i32 b[h][w], i32 by) for (y < h, x < w) { b[y][x] = a[y + by][x]; }");
    ferry_array *a = wrap(noise(1), FERRY_I32, SHAPE(H, W));
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b}, {"by", .scalar = ferry_int(1)})));
    assert_fails(ferry_finish(current_context()), FERRY_ERROR_RANGE, "'a'");
    assert_fails(ferry_read(b), FERRY_ERROR_LOST, "out of range");
    assert_ok(ferry_launch(kernel, ARGS({"a", a}, {"b", b}, {"by", .scalar = ferry_int(0)})));
    assert_memory_equal(read_back(b), noise(1), sizeof(int32_t[H][W]));
}

TEST(a_foreign_kernel_runs_on_the_device_that_takes_it) {
    begin_list(1, 0);
    if (!device_language()) {
        print_message("skipped: this device runs no foreign kernels\n");
        skip();
    }
    ferry_kernel *negate =
        import("*a n", (ferry_foreign){.code = "if (x < n) { a[x] = -a[x]; }",
                                       .signature = "negate(inout i32 a[n]) for (i < n)",
                                       PARAMETERS({"a", .at = "[i]"}, {"i", FERRY_COUNT}),
                                       .group_size = {64}});
    ferry_array *a = wrap(noise(1), FERRY_I32, SHAPE(1000));
    assert_ok(ferry_launch(negate, ARGS({"a", slice(a, "[1::3]")})));
    const int32_t *got = read_back(a), *before = noise(1);
    for (int i = 0; i < 1000; i++)
        assert_int_equal(got[i], i % 3 == 1 ? -before[i] : before[i]);
}

TEST(a_wrong_list_names_the_cause) {
    ferry_context *context = NULL;
    assert_fails(ferry_open(&(ferry_options){"cpu,"}, &context), FERRY_ERROR_ARGUMENT, "comma");
    assert_fails(ferry_open(&(ferry_options){"cpu,cdua"}, &context), FERRY_ERROR_ARGUMENT,
                 "'cdua'");
    assert_fails(ferry_open(&(ferry_options){"cpu,cpu,cpu,cpu,cpu,cpu,cpu,cpu,cpu"}, &context),
                 FERRY_ERROR_ARGUMENT, "at most 8");
    assert_null(context);
}

/* Each device's part of the sum would overflow f16. */
TEST(a_sum_of_halves_is_rounded_once) {
    begin_list(0, 2000);
    float *data = host_memory(sizeof(float[H * W]));
    for (int i = 0; i < H * W; i++)
        data[i] = i == 0 ? 0.0F : i < 100 ? 32768.0F : i < 100 + 99 * 64 ? -512.0F : 0.0F;
    ferry_array *sum = zeros(FERRY_F16, 0, NULL);
    int calls = 0;
    assert_ok(ferry_begin_profile(current_context()));
    assert_ok(ferry_launch_with(
        compile("kernel sum(in f32 a[n], reduce(+) f16 s) for (i < n) { s += a[i]; }"),
        ARGS({"a", wrap(data, FERRY_F32, SHAPE((int64_t)H * W))}, {"s", sum}),
        &(ferry_job_options){.on_progress = dawdle, .user = &calls}));
    uint64_t batches[2];
    end_profile(batches);
    assert_true(batches[0] > 1 && batches[1] == 0);
    assert_int_equal(*(uint16_t *)read_back(sum), 0);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipeline_is_shared_with_its_halos_and_reductions),
        cmocka_unit_test(a_task_runs_where_it_is_put),
        cmocka_unit_test(results_pass_between_the_first_device_and_the_others),
        cmocka_unit_test(a_scatter_is_not_shared),
        cmocka_unit_test(a_fault_on_any_device_fails_the_launch),
        cmocka_unit_test(a_foreign_kernel_runs_on_the_device_that_takes_it),
        cmocka_unit_test(a_wrong_list_names_the_cause),
        cmocka_unit_test(a_sum_of_halves_is_rounded_once),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
