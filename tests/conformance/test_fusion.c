/* Which stages become one kernel, and that nothing but the speed shows it. */
#include "base/math.h"
#include "base/text.h"
#include "run/kernel/kernel.h"
#include "support/plans.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { H = 45, W = 70, BYTES = H * W * 4 };

#define IMAGES "(in i32 src[h][w], out i32 dst[h][w])"
#define POINTS " for (y < h, x < w) "

static const char kernels[] =
    "kernel add(in T a[h][w], out U b[h][w], i32 k = 1)" POINTS "{ b[y][x] = a[y][x] + k; }\n"
    "kernel look(in i32 a[h][w], out i32 b[h][w], i32 k)" POINTS "{ b[y][x] = a[y][x + k]; }\n"
    "kernel sum(in i32 a[h][w], in i32 b[h][w], out i32 c[h][w])" POINTS
    "{ c[y][x] = a[y][x] * a[y][x] + b[y][x]; }\n"
    "kernel both(in i32 a[h][w] clamp, out i32 b[h][w], out i32 c[h][w])" POINTS
    "{ b[y][x] = a[y][x + 1]; if (a[y][x] & 1) c[y][x] = x; }\n"
    "kernel ramp(in i32 a[h][w], out i32 b[h][w])" POINTS "{ b[y][x] = a[y][x] + (i32)(x - y); }\n"
    "kernel peak(in i32 a[h][w], reduce(max) i32 b)" POINTS "{ b = max(b, a[y][x]); }\n"
    "kernel less(in i32 a[h][w], out i32 b[h][w], i32 k)" POINTS "{ b[y][x] = a[y][x] - k; }\n"
    "kernel runs(in i32 a[h][w] clamp, out i32 b[h][w] zero) for (y < h, x < (w + 3) / 4) {\n"
    "    for (i32 k = 0; k < 4; k++) b[y][4 * x + k] = a[y][4 * x + 3 - k]; }\n"
    "kernel wide(in i32 a[h][w] clamp, out i32 b[h][w], i32 r)" POINTS "{ i32 s = 0;\n"
    "    for (i32 k = -r; k <= r; k++) s += a[y + k][x - k]; b[y][x] = s; }\n"
    "kernel first(in i32 a[h][w], in i32 idle[h][w], out i32 b[h][w])" POINTS
    "{ b[y][x] = a[y][x]; }\n"
    "kernel cross(in i32 a[h][w] ${border}, out i32 b[h][w])" POINTS
    "{ b[y][x] = a[y - 1][x] * 3 + a[y][x] * 5 + a[y][x + 1]; } "
    "kernel near(in i32 a[h][w] ${border}, out i32 b[h][w])" POINTS
    "{ b[y][x] = a[y - 1][x + 2] ^ a[y][x - 1]; }\n";

static ferry_kernel *compile_with(const char *border, const char *parameters, const char *body) {
    fy_text text = {0};
    fy_text_fill(&text, kernels, (fy_hole[]){{"border", border}, {0}});
    fy_text_print(&text, "pipeline p%s {\n%s }", parameters, body);
    ferry_kernel *pipeline = compile(text.data);
    fy_text_free(&text);
    return pipeline;
}

static ferry_array *image(int64_t h, int64_t w) {
    int32_t *values = host_memory(BYTES);
    for (int i = 0; i < h * w; i++)
        values[i] = (i * 7919 + i * i) % 10007;
    return wrap(values, FERRY_I32, SHAPE(h, w));
}

static void begin_unfused_on_cpu(void) {
    setenv("FERRY_DISABLE", "fusion", true);
    begin_named_context((ferry_options){.device = "cpu"});
    unsetenv("FERRY_DISABLE");
}

/* `fused` is a name from `explain`, or NULL if nothing is to be fused. */
static void check_explanation(ferry_kernel *pipeline, size_t count, const ferry_arg *args,
                              const char *fused) {
    char *text = NULL, line[200];
    assert_ok(ferry_explain_launch(pipeline, count, args, NULL, &text));
    snprintf(line, sizeof line, "  fused %s%s", fused ? fused : "", fused ? " into" : "");
    if ((strstr(text, line) != NULL) != (fused != NULL))
        fail_with("it was to fuse %s:\n%s", fused ? fused : "nothing", text);
    ferry_free_text(text);
}

/* Compares the results with fusion on and off: whole, in batches, on one row and in place. */
static void check_with_border(const char *border, const char *body, const char *fused) {
    enum { WHOLE, IN_BATCHES, ONE_ROW, IN_PLACE, TRIALS };
    static char expected[TRIALS][BYTES];
    int trials = (int)fy_max(affordable(TRIALS), 1);
    for (int is_on = 0; is_on < 2; is_on++) {
        if (is_on)
            begin_context((ferry_options){0});
        else
            begin_unfused_on_cpu();
        ferry_kernel *pipeline = compile_with(border, IMAGES, body);
        for (int trial = 0; trial < trials; trial++) {
            int64_t h = trial == ONE_ROW ? 1 : H, w = trial == ONE_ROW ? 2 : W;
            ferry_array *src = image(h, w), *dst = trial == IN_PLACE ? src : image(h, w);
            ferry_arg args[] = {{"src", src}, {"dst", dst}};
            if (trial == WHOLE)
                check_explanation(pipeline, 2, args, is_on ? fused : NULL);
            assert_ok(ferry_launch_with(
                pipeline, 2, args, &(ferry_job_options){.batch = trial == IN_BATCHES ? 3000 : 0}));
            if (!is_on)
                memcpy(expected[trial], read_back(dst), (size_t)(h * w * 4));
            else if (memcmp(expected[trial], read_back(dst), (size_t)(h * w * 4)) != 0)
                fail_with("trial %d of %s is wrong with the border %s", trial, body, border);
        }
    }
}

static void check(const char *body, const char *fused) {
    check_with_border("clamp", body, fused);
}

TEST(a_chain_is_one_kernel_and_keeps_each_rounding) {
    check("u8 t[h][w]; f16 u[h][w]; f32 v[h][w];"
          "add(src, t, 3); add(t, u, 4000); add(u, v, -7); add(v, dst);",
          "add+add+add+add");
    require(current_stats().kernels_compiled + current_stats().kernels_loaded <= 4);
}

TEST(branches_that_meet_are_fused_and_skipped_elements_are_zero) {
    check("i32 t[h][w], u[h][w], v[h][w]; add(src, t); ramp(t, u); less(t, v, 5); sum(u, v, dst);",
          "add+less+ramp+sum");
    check("i32 t[h][w], u[h][w]; both(src, t, u); sum(t, u, dst);", "both+sum");
}

TEST(an_input_that_is_never_read_keeps_nothing_stored) {
    check("i32 t[h][w]; ramp(src, t); less(t, dst, 4); first(dst, t, dst);", "ramp+less");
}

TEST(a_temporary_keeps_its_border) {
    static const char *const borders[] = {"zero", "clamp", "wrap", "mirror", "reflect"};
    for (int i = 0; i < affordable(FY_COUNT_OF(borders)); i++) {
        bool wraps = strcmp(borders[i], "wrap") == 0;
        check_with_border(borders[i], "i32 t[h][w]; add(src, t, 9); near(t, dst);", "add+near");
        check_with_border(borders[i], "i32 t[h][w]; ramp(src, t); near(t, dst);",
                          wraps ? NULL : "ramp+near");
    }
    check_with_border("mirror", "i32 t[h][w]; near(src, t); near(t, dst);", "near+near");
}

/* `cross` reads a step away, and the others compute with their indices. */
TEST(a_producer_that_runs_past_the_edge_leaves_no_trace) {
    static const char *const borders[] = {"clamp", "zero", "mirror", "reflect"};
    for (int i = 0; i < affordable(FY_COUNT_OF(borders)); i++) {
        check_with_border(borders[i], "i32 t[h][w]; ramp(src, t); cross(t, dst);", "ramp+cross");
        check_with_border(borders[i], "i32 t[h][w]; near(src, t); cross(t, dst);", "near+cross");
    }
}

TEST(a_pointwise_kernel_follows_any_producer) {
    check("i32 t[h][w]; runs(src, t); sum(t, src, dst);", "runs+sum");
    check("i32 t[h][w]; wide(src, t, 2); add(t, dst);", "wide+add");
}

TEST(a_reduction_takes_in_its_producer) {
    check("i32 t[h][w], most; ramp(src, t); peak(t, most); less(src, dst, most);", "ramp+peak");
}

TEST(what_is_dear_or_needed_twice_is_stored) {
    check("i32 t[h][w]; wide(src, t, 9); wide(t, dst, 9);", NULL);
    check("i32 t[h][w], most; ramp(src, t); peak(t, most); less(t, dst, most);", NULL);
}

TEST(a_producer_reads_its_inputs_before_they_change) {
    check("i32 t[h][w]; ramp(src, dst); add(dst, t); near(src, dst); sum(t, dst, dst);", NULL);
    check("i32 t[h][w], u[h][w]; wide(src, t, 9); near(t, u); near(u, t); wide(t, dst, 9);",
          "near+near");
}

static void check_fault(const char *body, const char *fused, const char *line) {
    ferry_kernel *pipeline = compile_with("clamp", IMAGES, body);
    ferry_arg args[] = {{"src", image(H, W)}, {"dst", image(H, W)}};
    check_explanation(pipeline, 2, args, fused);
    ferry_status status = ferry_launch(pipeline, 2, args);
    assert_fails(status ? status : ferry_finish(current_context()), FERRY_ERROR_RANGE, line,
                 "kernel 'look' indexed out of range on line 2: 'a' has shape (45, 70)",
                 "index 70 is outside axis 1");
}

TEST(an_index_out_of_range_is_reported_in_its_own_kernel) {
    check_fault("i32 t[h][w];\nlook(src, t, 1);\nadd(t, dst);", "look+add", ":16: ");
    check_fault("i32 t[h][w];\nadd(src, t);\nlook(t, dst, 1);", NULL, ":17: ");
}

/* Steps alternate between two temporaries. Each is one of two kernels, chosen at random or not. */
static uint64_t count_compiles(int steps, int random_percent) {
    begin_context((ferry_options){0});
    ferry_kernel *kinds[2] = {
        compile("kernel k(in i32 a[n], out i32 b[n], i32 k) for (i < n) { b[i] = a[i] + k; }"),
        compile("kernel k(in i32 a[n], out i32 b[n], i32 k) for (i < n) { b[i] = a[i] ^ k; }")};
    ferry_task *tasks = host_memory((size_t)steps * sizeof *tasks);
    ferry_task_arg *args = host_memory((size_t)steps * 3 * sizeof *args);
    int32_t expected = 0;
    rng random = {1};
    for (int i = 0; i < steps; i++, args += 3) {
        bool is_other = random_chance(&random, random_percent);
        args[0] = (ferry_task_arg){"a", i == 0 ? "src" : i % 2 ? "t" : "u"};
        args[1] = (ferry_task_arg){"b", i == steps - 1 ? "dst" : i % 2 ? "u" : "t"};
        args[2] = (ferry_task_arg){"k", .scalar = ferry_int(i)};
        tasks[i] = (ferry_task){kinds[is_other], args, 3};
        expected = is_other ? expected ^ i : expected + i;
    }
    ferry_array *dst = zeros(FERRY_I32, SHAPE(100));
    run_and_finish(make_plan(
        (ferry_graph){VALUES({"src", zeros(FERRY_I32, SHAPE(100))}, {"t"}, {"u"}, {"dst", dst}),
                      tasks, (size_t)steps}));
    assert_int_equal(((int32_t *)read_back(dst))[99], expected);
    return current_stats().kernels_compiled + current_stats().kernels_loaded;
}

TEST(a_long_graph_compiles_few_kernels) {
    assert_in_range(count_compiles(3000, 0), 1, 3);
    if (device_is_checking()) /* the choices are the same on the others, which take longer */
        assert_in_range(count_compiles(3000, 50), 1, 30);
}

TEST(new_scalars_and_launches_compile_nothing) {
    ferry_kernel *pipeline = compile_with("clamp", "(in i32 src[h][w], out i32 dst[h][w], i32 k)",
                                          "i32 t[h][w]; add(src, t, k); less(t, dst, 3 * k);");
    ferry_array *src = zeros(FERRY_I32, SHAPE(H, W)), *dst = zeros(FERRY_I32, SHAPE(H, W));
    ferry_plan *plan =
        make_plan((ferry_graph){VALUES({"src", src}, {"dst", dst}, {"k", .scalar = ferry_int(0)}),
                                TASKS({pipeline, USING({"src"}, {"dst"}, {"k"})})});
    for (int k = 1; k < 9; k++) {
        ferry_arg args[] = {{"k", .scalar = ferry_int(k / 2)}, {"src", src}, {"dst", dst}};
        assert_ok(k % 4 == 3 ? ferry_run_plan(plan, 1, args, NULL)
                             : ferry_launch(pipeline, 3, args));
        assert_int_equal(((int32_t *)read_back(dst))[H * W - 1], -2 * (k / 2));
    }
    assert_int_equal(current_stats().kernels_compiled + current_stats().kernels_loaded, 1);
    require(!device_is_checking() || pipeline->launches[0]); /* so some launches were replays */
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chain_is_one_kernel_and_keeps_each_rounding),
        cmocka_unit_test(branches_that_meet_are_fused_and_skipped_elements_are_zero),
        cmocka_unit_test(an_input_that_is_never_read_keeps_nothing_stored),
        cmocka_unit_test(a_temporary_keeps_its_border),
        cmocka_unit_test(a_producer_that_runs_past_the_edge_leaves_no_trace),
        cmocka_unit_test(a_pointwise_kernel_follows_any_producer),
        cmocka_unit_test(a_reduction_takes_in_its_producer),
        cmocka_unit_test(what_is_dear_or_needed_twice_is_stored),
        cmocka_unit_test(a_producer_reads_its_inputs_before_they_change),
        cmocka_unit_test(an_index_out_of_range_is_reported_in_its_own_kernel),
        cmocka_unit_test(a_long_graph_compiles_few_kernels),
        cmocka_unit_test(new_scalars_and_launches_compile_nothing),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
