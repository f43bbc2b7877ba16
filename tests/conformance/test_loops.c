/* What loops cost and what they refuse. test_random_loops.c checks their results at large. */
#include "base/math.h"
#include "support/check_device.h"
#include "support/memory_store.h"

#include <stdio.h>
#include <string.h>

#define KERNELS                                                                                    \
    "kernel step(in i32 src[h][w] clamp, out i32 dst[h][w]) for (y < h, x < w) {\n"                \
    "    dst[y][x] = src[y - 1][x] + src[y + 1][x] + src[y][x + 1];\n"                             \
    "}\n"                                                                                          \
    "kernel add(inout i32 a[n], i32 by) for (i < n) { a[i] += by; }\n"

static const char heat[] = KERNELS "pipeline heat(inout i32 u[h][w], i64 steps) {\n"
                                   "    i32 next[h][w];\n"
                                   "    for (t < steps) {\n"
                                   "        step(u, next);\n"
                                   "        swap(u, next);\n"
                                   "    }\n"
                                   "}\n";

enum { H = 1024, W = 32, GRID = H * W * 4 };

static ferry_array *grid(void) {
    int32_t *values = host_memory(GRID);
    random_bytes(&(rng){1}, values, GRID);
    return wrap(values, FERRY_I32, SHAPE(H, W));
}

static void check_heat(ferry_array *got, int steps) {
    uint32_t *u = host_memory(GRID), *next = host_memory(GRID);
    random_bytes(&(rng){1}, u, GRID);
    for (int t = 0; t < steps; t++) {
        for (int64_t y = 0; y < H; y++)
            for (int64_t x = 0; x < W; x++)
                next[y * W + x] = u[fy_max(y - 1, 0) * W + x] + u[fy_min(y + 1, H - 1) * W + x] +
                                  u[y * W + fy_min(x + 1, W - 1)];
        memcpy(u, next, GRID);
    }
    assert_memory_equal(read_back(got), u, GRID);
}

static ferry_status run_heat(ferry_kernel *kernel, ferry_array *u, int64_t steps,
                             const ferry_job_options *options) {
    return ferry_launch_with(kernel, ARGS({"u", u}, {"steps", .scalar = ferry_int(steps)}),
                             options);
}

static void check_explanation(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                              const char *fragment) {
    char *text = NULL;
    assert_ok(ferry_explain_launch(kernel, count, args, NULL, &text));
    if (!strstr(text, fragment))
        fail_with("no '%s' in:\n%s", fragment, text);
    ferry_free_text(text);
}

TEST(a_resident_loop_moves_its_grid_once) {
    ferry_kernel *kernel = compile(heat);
    ferry_array *u = grid();
    check_explanation(kernel, ARGS({"u", u}, {"steps", .scalar = ferry_int(7)}),
                      ":7, 7 rounds, starting with:\n  kernel step\n");
    assert_ok(run_heat(kernel, u, 0, NULL));
    assert_traffic(0, 0);
    assert_ok(run_heat(kernel, u, 20, NULL));
    assert_int_equal(current_stats().batches, 20);
    assert_ok(run_heat(kernel, u, 7, NULL));
    assert_int_equal(current_stats().batches, 20 + 7 + 1);
    check_heat(u, 27);
    assert_traffic(GRID, GRID);
}

static const char two_ways[] =
    KERNELS "pipeline both(inout i32 u[h][w], inout i32 v[h][w], i64 steps) {\n"
            "    for (t < steps) { step(u, v); swap(u, v); }\n"
            "}\n";

/* Both arrays show, so the last two steps must be stored. */
TEST(a_large_resident_loop_takes_two_steps_at_once) {
    enum { SIDE = 2048, BYTES = SIDE * SIDE * 4, STEPS = 10 };
    ferry_device_info device;
    assert_ok(ferry_get_device(current_context(), &device));
    bool runs_c = strcmp(device.id, "cpu") == 0 || strncmp(device.id, "check", 5) == 0;
    ferry_kernel *loop = compile(two_ways);
    ferry_kernel *once =
        compile(KERNELS "pipeline once(in i32 u[h][w], out i32 v[h][w]) { step(u, v); }");
    ferry_array *grids[4];
    for (int i = 0; i < 4; i++) {
        int32_t *values = host_memory(BYTES);
        random_bytes(&(rng){1}, values, BYTES);
        grids[i] = wrap(values, FERRY_I32, SHAPE(SIDE, SIDE));
    }
    ferry_arg args[] = {{"u", grids[0]}, {"v", grids[1]}, {"steps", .scalar = ferry_int(STEPS)}};
    check_explanation(loop, 3, args, runs_c ? "kernel step\n" : "fused step+step");
    assert_ok(ferry_launch(loop, 3, args));
    for (int t = 0; t < STEPS; t++)
        assert_ok(ferry_launch(once, ARGS({"u", grids[2 + t % 2]}, {"v", grids[3 - t % 2]})));
    for (int i = 0; i < 2; i++)
        require(memcmp(read_back(grids[i]), read_back(grids[2 + i]), BYTES) == 0);
}

/* A software driver takes long over each of the many small dispatches. */
static int steps_to_take(int steps) {
    return affordable(steps) == steps ? steps : 8;
}

/* One by one, each step would move two grids. */
TEST(a_streamed_loop_is_tiled_in_time) {
    enum { BUDGET = 2 * GRID / 8 };
    if (!device_has_own_memory())
        skip();
    begin_context((ferry_options){.memory = BUDGET});
    ferry_kernel *kernel = compile(heat);
    ferry_array *u = grid();
    int steps = steps_to_take(128);
    check_explanation(kernel, ARGS({"u", u}, {"steps", .scalar = ferry_int(steps)}),
                      "  tiled in time: a pass of");
    assert_ok(run_heat(kernel, u, steps, NULL));
    check_heat(u, steps);
    ferry_stats stats = current_stats();
    assert_in_range(stats.bytes_up, GRID, 2 * GRID);
    assert_in_range(stats.bytes_down, GRID, 3 * GRID);
    assert_in_range(stats.peak_device_bytes, 1, BUDGET);
}

static const char wave[] =
    "kernel advance(in f32 u[d][w] wrap, inout f32 old[d][w], in f32 v[d][w]) for (z < d, x < w) {\n"
    "    old[z][x] = 2 * u[z][x] - old[z][x] + v[z][x] * (u[z - 4][x] + u[z + 4][x] - 2 * u[z][x]);\n"
    "}\n"
    "kernel inject(inout f32 u[d][w], f32 amount) { u[2][1] += amount; }\n"
    "kernel record(in f32 u[d][w], in i32 at[n], out f32 heard[n]) for (k < n) {\n"
    "    heard[k] = u[at[k]][1];\n"
    "}\n"
    "pipeline wave(inout f32 u[d][w], inout f32 old[d][w], in f32 v[d][w], in f32 pulse[steps],\n"
    "              in i32 at[n], out f32 trace[steps][n]) {\n"
    "    for (t < steps) {\n"
    "        advance(u, old, v);\n"
    "        swap(u, old);\n"
    "        inject(u, pulse[t]);\n"
    "        record(u, at, trace[t]);\n"
    "    }\n"
    "}\n";

enum {
    MOST_STEPS = 51,
    RECEIVERS = 3,
    WIDE = 128,
    FIELD = H * WIDE * 4,
    TRACE = MOST_STEPS * RECEIVERS * 4
};

/* Leaves the trace, and then the last pressures, in `results`. */
static ferry_stats run_wave(uint64_t memory, int steps, char *results) {
    static int32_t at[RECEIVERS] = {H - 6, 2, 10};
    begin_context((ferry_options){.memory = memory});
    float *v = host_memory(FIELD), *pulse = host_memory(MOST_STEPS * sizeof(float));
    for (int i = 0; i < H * WIDE; i++)
        v[i] = 0.1F + (float)(i % 7) / 100;
    for (int t = 0; t < steps; t++)
        pulse[t] = (float)(t % 5) - 1.5F;
    ferry_array *u = wrap(host_memory(FIELD), FERRY_F32, SHAPE(H, WIDE)), *trace = NULL;
    assert_ok(ferry_launch(
        compile(wave),
        ARGS({"u", u}, {"old", wrap(host_memory(FIELD), FERRY_F32, SHAPE(H, WIDE))},
             {"v", wrap(v, FERRY_F32, SHAPE(H, WIDE))},
             {"pulse", wrap(pulse, FERRY_F32, SHAPE(steps))},
             {"at", wrap(at, FERRY_I32, SHAPE(RECEIVERS))}, {"trace", .result = &trace})));
    memcpy(results, read_back(keep(trace)), (size_t)steps * sizeof(float[RECEIVERS]));
    memcpy(results + TRACE, read_back(u), FIELD);
    return current_stats();
}

/* Each grid is four times the budget, the radius is 4, and the border wraps. */
TEST(a_wave_moves_under_a_grid_in_each_step) {
    static float resident[(TRACE + FIELD) / 4], streamed[(TRACE + FIELD) / 4];
    if (!device_has_own_memory())
        skip();
    int steps = steps_to_take(MOST_STEPS);
    ferry_stats stats = run_wave(0, steps, (char *)resident);
    assert_int_equal(stats.bytes_up, 3 * FIELD + 4 * (steps + RECEIVERS));
    stats = run_wave(FIELD / 4, steps, (char *)streamed);
    assert_in_range(stats.bytes_up + stats.bytes_down, 4 * FIELD, (uint64_t)steps * FIELD);
    assert_in_range(stats.peak_device_bytes, 1, FIELD / 4);
    assert_memory_equal(resident, streamed, sizeof resident);
    require(resident[(ptrdiff_t)(steps - 1) * RECEIVERS] != 0);
}

/* The test in each round keeps the loop from being tiled. There is room for two of three grids. */
TEST(a_loop_that_almost_fits_keeps_what_fits) {
    enum { ROUNDS = 6 };
    if (!device_has_own_memory())
        skip();
    begin_context((ferry_options){.memory = 3 * GRID + GRID / 8});
    ferry_array *u = grid();
    assert_ok(
        ferry_launch(compile(KERNELS "pipeline p(inout i32 u[h][w], inout i32 other[h][w]) {\n"
                                     "    i32 next[h][w];\n"
                                     "    for (t < 6) {\n"
                                     "        step(u, next);\n"
                                     "        step(next, other);\n"
                                     "        step(next, u);\n"
                                     "        if (u[0][0] == 0) break;\n"
                                     "    }\n"
                                     "}"),
                     ARGS({"u", u}, {"other", grid()})));
    ferry_stats stats = current_stats();
    assert_in_range(stats.bytes_up + stats.bytes_down, ROUNDS * GRID, (ROUNDS + 2) * GRID);
    check_heat(u, 2 * ROUNDS);
}

/* ---- Tests and values ---- */

static void check_numbers(ferry_array *array, const int32_t *expected, size_t count) {
    assert_memory_equal(read_back(array), expected, count * sizeof *expected);
}

#define NUMBERS(...) (int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__}) / sizeof(int32_t)

static ferry_array *counting(void) {
    int32_t *values = host_memory(4 * sizeof *values);
    for (int i = 0; i < 4; i++)
        values[i] = i + 1;
    return wrap(values, FERRY_I32, SHAPE(4));
}

static ferry_array *run_on_numbers(const char *source) {
    ferry_array *a = counting();
    assert_ok(ferry_launch(compile(source), ARGS({"a", a})));
    return a;
}

#define ON_NUMBERS(body) KERNELS "pipeline p(inout i32 a[n]) {\n" body "\n}"

TEST(conditions_read_what_kernels_computed) {
    check_numbers(run_on_numbers(ON_NUMBERS("while (a[0] < 100) add(a, a[1] / 2);")),
                  NUMBERS(140, 141, 142, 143));
    /* A name keeps its value, and so does a condition while its arms run. */
    check_numbers(run_on_numbers(ON_NUMBERS("i32 first = a[0];\n"
                                            "if (a[0] == 1) add(a, 10); else add(a, 100);\n"
                                            "for (t < a[0] - 9) add(a[t:], first);")),
                  NUMBERS(12, 14, 15, 16));
    /* An element that a condition guards is not read. */
    check_numbers(
        run_on_numbers(ON_NUMBERS("for (t < 9) {\n"
                                  "    if (t == n || a[t] > 50) break;\n"
                                  "    for (k < t) add(a[k:k + 1], t > 3 ? a[t + 9] : 5);\n"
                                  "}")),
        NUMBERS(16, 12, 8, 4));
}

TEST(values_stay_on_the_device_between_tests) {
    ferry_array *a = run_on_numbers(ON_NUMBERS("for (t < 30) add(a[1:], a[0] * 2 + t);"));
    assert_traffic(16, 0);
    check_numbers(a, NUMBERS(1, 497, 498, 499));
}

#define ON_TWO(body) KERNELS "pipeline p(inout i32 a[n], inout i32 b[m]) {\n" body "\n}"

TEST(swaps_end_in_the_arguments_own_memory) {
    ferry_array *a = counting(), *b = zeros(FERRY_I32, SHAPE(4));
    assert_ok(ferry_launch(compile(ON_TWO("for (t < 3) { add(a, 10); swap(a, b); }")),
                           ARGS({"a", a}, {"b", b})));
    check_numbers(a, NUMBERS(10, 10, 10, 10));
    check_numbers(b, NUMBERS(21, 22, 23, 24));
    /* The callee's temporary has another shape in each call, and starts as zeros. */
    check_numbers(
        run_on_numbers(KERNELS
                       "kernel copy(in i32 a[n], out i32 b[n]) for (i < n) { b[i] = a[i]; }\n"
                       "pipeline shift(inout i32 a[n]) {\n"
                       "    i32 moved[n];\n"
                       "    copy(a[:n - 1], moved[1:]);\n"
                       "    swap(a, moved);\n"
                       "}\n"
                       "pipeline p(inout i32 a[n]) {\n"
                       "    for (t < 3) { shift(a[t / 2:]); add(a, 10); }\n"
                       "}"),
        NUMBERS(20, 10, 30, 31));
}

TEST(inputs_are_read_as_they_were) {
    ferry_array *a = counting();
    assert_ok(ferry_launch(compile(KERNELS "pipeline p(in i32 by[n], inout i32 a[n]) {\n"
                                           "    for (t < n) add(a, by[t]);\n"
                                           "}"),
                           ARGS({"by", a}, {"a", a})));
    check_numbers(a, NUMBERS(11, 12, 13, 14));
}

TEST(mistakes_name_their_line) {
    ferry_array *a = counting();
    assert_fails(ferry_launch(compile(ON_NUMBERS("for (t < n + 1) add(a, a[t]);")), ARGS({"a", a})),
                 FERRY_ERROR_RANGE, ":6: index 4 is outside axis 0 of 'a', of extent 4");
    assert_fails(ferry_launch(compile(ON_NUMBERS("add(a, 1);\nadd(a[3:2], 1);")), ARGS({"a", a})),
                 FERRY_ERROR_RANGE, ":7: the slice 3:2 is not within axis 0 of 'a'");
    assert_fails(ferry_launch(compile(ON_TWO("swap(a, b);")),
                              ARGS({"a", a}, {"b", zeros(FERRY_I32, SHAPE(5))})),
                 FERRY_ERROR_ARGUMENT, ":6: 'swap' needs arrays of one shape", "(4,)", "(5,)");
    assert_fails(ferry_launch(compile(ON_TWO("swap(a, b);")), ARGS({"a", a}, {"b", a})),
                 FERRY_ERROR_ARGUMENT, "overlap");
    check_numbers(a, NUMBERS(1, 2, 3, 4));
    /* This one shows only as it runs. */
    assert_fails(ferry_launch_with(compile(ON_NUMBERS("while (true) add(a, a[a[0]]);")),
                                   ARGS({"a", a}), &(ferry_job_options){.blocks = true}),
                 FERRY_ERROR_RANGE, ":6: index 9 is outside");
    assert_fails(ferry_read(a), FERRY_ERROR_LOST, "index 9");
}

/* ---- Long loops ---- */

typedef struct watch {
    ferry_progress latest;
    int calls, most_calls;
    bool went_back;
} watch;

static bool note_progress(const ferry_progress *progress, void *user) {
    watch *own = user;
    own->went_back |= progress->bytes_done < own->latest.bytes_done ||
                      progress->batches_done < own->latest.batches_done ||
                      progress->bytes_done > progress->bytes ||
                      (own->calls > 0 && progress->bytes != own->latest.bytes);
    own->latest = *progress;
    return ++own->calls != own->most_calls;
}

TEST(progress_is_reported_and_a_loop_can_be_cancelled) {
    for (int streams = 0; streams <= (affordable(5) == 5); streams++) {
        begin_context((ferry_options){.memory = streams ? GRID : 0});
        ferry_kernel *kernel = compile(heat);
        watch seen = {0};
        ferry_job_options options = {.on_progress = note_progress, .user = &seen, .blocks = true};
        assert_ok(run_heat(kernel, grid(), 41, &options));
        require(seen.calls > 5 && !seen.went_back && seen.latest.bytes >= (uint64_t)GRID * 41 * 2);
        require(seen.latest.bytes_done == seen.latest.bytes);
        require(seen.latest.batches_done == seen.latest.batches);
        seen = (watch){.most_calls = streams ? 520 : 9};
        ferry_array *u = grid();
        assert_fails(run_heat(kernel, u, INT64_MAX - 1, &options), FERRY_ERROR_CANCELLED,
                     "cancelled");
        assert_fails(ferry_read(u), FERRY_ERROR_LOST, "cancelled");
    }
    ferry_job_options options = {
        .on_progress = note_progress, .user = &(watch){.most_calls = 9}, .blocks = true};
    assert_fails(ferry_launch_with(compile(ON_NUMBERS("while (a[0] > 0) {}")),
                                   ARGS({"a", counting()}), &options),
                 FERRY_ERROR_CANCELLED, "cancelled");
}

TEST(a_long_loop_takes_no_more_memory) {
    int count = steps_to_take(2000);
    ferry_array *rows = zeros(FERRY_I32, SHAPE(count, 3));
    int allocations = check.allocations;
    assert_ok(ferry_launch(compile(KERNELS "pipeline p(inout i32 rows[n][3]) {\n"
                                           "    for (t < n) add(rows[t], t);\n"
                                           "}"),
                           ARGS({"rows", rows})));
    const int32_t *got = read_back(rows);
    for (int i = 0; i < 3 * count; i++)
        assert_int_equal(got[i], i / 3);
    assert_in_range(check.allocations - allocations, 0, 4);
    assert_in_range(current_stats().copy_commands, 0, 1);
}

TEST(a_loop_runs_on_a_store) {
    memory_store *store = make_store((ferry_layout){FERRY_I32, 2, {H, W}}, (int64_t[]){64, W});
    random_bytes(&(rng){1}, store->data, GRID);
    assert_ok(run_heat(compile(heat), wrap_store(store), 5, &(ferry_job_options){.blocks = true}));
    require(store->bytes_read == GRID && store->bytes_written == GRID);
    check_heat(wrap(store->data, FERRY_I32, SHAPE(H, W)), 5);
}

TEST(a_loop_runs_on_two_devices) {
    if (device_is_checking())
        skip();
    ferry_device_info info;
    assert_ok(ferry_get_device(current_context(), &info));
    char list[sizeof info.id + 8];
    snprintf(list, sizeof list, "%s, cpu", info.id);
    begin_named_context((ferry_options){list, .batch = GRID / 4});
    ferry_array *u = grid();
    assert_ok(run_heat(compile(heat), u, 5, NULL));
    check_heat(u, 5);
}

/* ---- Graphs ---- */

TEST(a_graph_repeats_its_tasks) {
    begin_context((ferry_options){.memory = affordable(5) == 5 ? GRID / 2 : 0});
    ferry_array *u = grid();
    ferry_kernel *step = NULL;
    assert_ok(ferry_compile(current_context(), KERNELS, "step", &step));
    keep_kernel(step);
    ferry_graph_value values[] = {{"u", u}, {"next"}, {"steps", .scalar = ferry_int(1)}};
    ferry_task tasks[] = {{step, (ferry_task_arg[]){{"src", "u"}, {"dst", "next"}}, 2},
                          {step, (ferry_task_arg[]){{"src", "next"}, {"dst", "u"}}, 2},
                          {compile(heat), (ferry_task_arg[]){{"u"}, {"steps"}}, 2}};
    ferry_repeat repeats[] = {{0, 2, 5}, {0, 3, 3}, {2, 1, 2}, {1, 0, 9}};
    ferry_graph graph = {values, 3, tasks, 3, .repeats = repeats, .repeat_count = 4};
    ferry_plan *plan = NULL;
    assert_ok(ferry_make_plan(current_context(), &graph, &plan));
    assert_ok(ferry_run_plan(keep_plan(plan), 0, NULL, NULL));
    assert_ok(ferry_run_plan(plan, ARGS({"steps", .scalar = ferry_int(0)}), NULL));
    check_heat(u, 3 * (10 + 2) + 3 * 10);
    assert_in_range(current_stats().bytes_up, 0, 8 * GRID);

    repeats[2] = (ferry_repeat){1, 2, 2};
    assert_fails(ferry_make_plan(current_context(), &graph, &plan), FERRY_ERROR_ARGUMENT,
                 "tasks 1 to 2", "within");
    repeats[2] = (ferry_repeat){2, 2, 2};
    assert_fails(ferry_make_plan(current_context(), &graph, &plan), FERRY_ERROR_ARGUMENT,
                 "repeat 2");
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_resident_loop_moves_its_grid_once),
        cmocka_unit_test(a_large_resident_loop_takes_two_steps_at_once),
        cmocka_unit_test(a_streamed_loop_is_tiled_in_time),
        cmocka_unit_test(a_wave_moves_under_a_grid_in_each_step),
        cmocka_unit_test(a_loop_that_almost_fits_keeps_what_fits),
        cmocka_unit_test(conditions_read_what_kernels_computed),
        cmocka_unit_test(values_stay_on_the_device_between_tests),
        cmocka_unit_test(swaps_end_in_the_arguments_own_memory),
        cmocka_unit_test(inputs_are_read_as_they_were),
        cmocka_unit_test(mistakes_name_their_line),
        cmocka_unit_test(progress_is_reported_and_a_loop_can_be_cancelled),
        cmocka_unit_test(a_long_loop_takes_no_more_memory),
        cmocka_unit_test(a_loop_runs_on_a_store),
        cmocka_unit_test(a_loop_runs_on_two_devices),
        cmocka_unit_test(a_graph_repeats_its_tasks),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
