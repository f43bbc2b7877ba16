/* A launch that is run part by part, on no more than each part's footprints, gives what it does
 * whole. */
#include "ferry/parts.h"
#include "support/fixture.h"

#include <string.h>

enum { H = 37, W = 50 };

static const char source[] =
    "kernel blur(in i32 a[h][w] wrap, out i32 b[h][w]) for (y < h, x < w) {"
    "    b[y][x] = a[y - 1][x] + 3 * a[y][x + 2] + y * x; }"
    "kernel halve(in i32 a[h][w], out i32 b[h / 2][w / 2]) for (y < h / 2, x < w / 2) {"
    "    b[y][x] = a[2 * y][2 * x + 1]; }"
    "kernel rows(in i32 a[h][w], reduce(max) i32 top[h]) for (y < h, x < w) {"
    "    top[y] = max(top[y], a[y][x]); }"
    "kernel level(in i32 a[h][w], in i32 top[h], out i32 b[h][w]) for (y < h, x < w) {"
    "    b[y][x] = top[y] - a[y][x]; }"
    "pipeline both(in i32 a[h][w], out i32 small[h / 2][w / 2], out i32 top[h]) {"
    "    i32 soft[h][w]; blur(a, soft); halve(soft, small); rows(soft, top); }"
    "pipeline twice(in i32 a[h][w], out i32 b[h][w]) { i32 top[h]; rows(a, top); level(a, top, b); }"
    "pipeline spread(inout i32 a[h][w], i64 steps) {"
    "    i32 b[h][w]; for (t < steps) { blur(a, b); swap(a, b); } }"
    "pipeline until(inout i32 a[h][w]) { while (a[0][0] > 0) blur(a, a); }";

static ferry_kernel *named(const char *name) {
    ferry_kernel *kernel = NULL;
    assert_ok(ferry_compile(current_context(), source, name, &kernel));
    return keep_kernel(kernel);
}

static bool holds(const ferry_spans *spans, int64_t index) {
    for (int i = 0; i < spans->count; i++)
        if (spans->begin[i] <= index && index < spans->end[i])
            return true;
    return false;
}

static ferry_array *just_the_footprint(const int32_t *whole, const ferry_footprint *footprint) {
    int32_t *some = host_memory(sizeof(int32_t[H][W]));
    int count = 0;
    for (int i = 0; i < H * W; i++) {
        bool is_in = holds(&footprint->touched[0], i / W) && holds(&footprint->touched[1], i % W);
        some[i] = is_in ? whole[i] : INT32_MAX / 8;
        count += is_in;
    }
    assert_in_range(count, 1, H * W / 3);
    return wrap(some, FERRY_I32, SHAPE(H, W));
}

TEST(the_parts_of_a_pipeline_make_up_the_whole) {
    begin_context((ferry_options){.batch = 600});
    int32_t *values = host_memory(sizeof(int32_t[H][W])), tops[H];
    for (int i = 0; i < H * W; i++)
        values[i] = i * 7919 % 1009 - 2000;
    ferry_kernel *kernel = named("both");
    ferry_arg in = {"a", wrap(values, FERRY_I32, SHAPE(H, W))};
    ferry_array *small[2], *top = zeros(FERRY_I32, SHAPE(H));
    for (int i = 0; i < 2; i++)
        small[i] = zeros(FERRY_I32, SHAPE(H / 2, W / 2));
    assert_ok(ferry_launch(kernel, ARGS(in, {"small", small[0]}, {"top", top})));
    ferry_index_space space;
    assert_ok(ferry_get_index_space(kernel, ARGS(in), &space));
    assert_memory_equal(space.box.end, ((int64_t[]){H, W}), 16);
    for (int y = 0; y < H; y++)
        tops[y] = INT32_MIN;
    static const int64_t rows[] = {0, 1, 14, 25, H}, columns[] = {0, 21, W};
    for (int i = 0; i < 8; i++) {
        ferry_box part = {2, {rows[i / 2], columns[i % 2]}, {rows[i / 2 + 1], columns[i % 2 + 1]}};
        ferry_footprint footprints[3];
        assert_ok(ferry_get_footprints(kernel, ARGS(in), &part, footprints));
        require(!footprints[0].is_written && !footprints[1].reduction);
        assert_int_equal(footprints[2].reduction, FERRY_REDUCE_MAX);
        assert_memory_equal(footprints[0].follows, ((int32_t[]){0, 1, -1}), 12);
        ferry_array *own = zeros(FERRY_I32, SHAPE(H));
        assert_ok(ferry_launch_with(
            kernel,
            ARGS({"a", just_the_footprint(values, footprints)}, {"small", small[1]}, {"top", own}),
            &(ferry_job_options){.part = &part}));
        const int32_t *partial = read_back(own);
        for (int y = 0; y < H; y++) {
            assert_int_equal(holds(footprints[2].written, y),
                             y >= part.begin[0] && y < part.end[0]);
            if (!holds(footprints[2].written, y))
                assert_int_equal(partial[y], 0);
            else if (partial[y] > tops[y])
                tops[y] = partial[y];
        }
    }
    assert_memory_equal(tops, read_back(top), sizeof tops);
    assert_memory_equal(read_back(small[0]), read_back(small[1]), sizeof(int32_t[H / 2][W / 2]));
}

TEST(what_cannot_be_cut_is_refused_with_the_reason) {
    ferry_array *a = zeros(FERRY_I32, SHAPE(H, W));
    ferry_index_space space;
    assert_fails(ferry_get_index_space(named("twice"), ARGS({"a", a}), &space),
                 FERRY_ERROR_UNSUPPORTED, "'rows'", "'level'");
    ferry_kernel *blur = named("blur");
    assert_fails(ferry_get_index_space(blur, ARGS({"a", a}, {"b", a}), &space),
                 FERRY_ERROR_UNSUPPORTED, "overlaps 'a'");
    ferry_footprint footprints[2];
    assert_fails(
        ferry_get_footprints(blur, ARGS({"a", a}), &(ferry_box){2, {0, 0}, {H, W + 1}}, footprints),
        FERRY_ERROR_ARGUMENT, "axis 1", "0:51");
    assert_fails(ferry_get_footprints(blur, ARGS({"a", a}), &(ferry_box){1, {0}, {H}}, footprints),
                 FERRY_ERROR_ARGUMENT, "1 axes");
}

/* Two steps, from `a` through a temporary to `b`. */
static ferry_status make_two_steps(ferry_kernel *pipeline, ferry_step call, ferry_role role_of_b,
                                   ferry_kernel **excerpt) {
    ferry_layout layout = {FERRY_I32, 2, {H, W}};
    ferry_excerpt_array arrays[] = {
        {"a", FERRY_IN, layout}, {"between", 0, layout}, {"b", role_of_b, layout}};
    ferry_operand operands[] = {{0}, {1}, {2}};
    ferry_step steps[] = {call, call};
    steps[0].operands = operands;
    steps[1].operands = operands + 1;
    return ferry_make_excerpt(pipeline, &(ferry_excerpt){arrays, 3, steps, 2}, excerpt);
}

TEST(an_excerpt_of_a_loop_runs_in_parts) {
    int32_t *values = host_memory(sizeof(int32_t[H][W]));
    for (int i = 0; i < H * W; i++)
        values[i] = i * 7919 % 1009;
    ferry_kernel *spread = named("spread"), *excerpt = NULL;
    ferry_arg in = {"a", wrap(values, FERRY_I32, SHAPE(H, W))};
    ferry_arg two = {"steps", .scalar = ferry_int(2)};
    ferry_steps *steps = NULL;
    assert_ok(ferry_unroll(spread, ARGS(in, two), &steps));
    static const ferry_step_kind kinds[] = {FERRY_DECLARE_STEP, FERRY_CALL_STEP, FERRY_SWAP_STEP,
                                            FERRY_CALL_STEP, FERRY_SWAP_STEP};
    assert_int_equal(steps->count, 5);
    for (int i = 0; i < 5; i++)
        assert_int_equal(steps->items[i].kind, kinds[i]);
    const ferry_operand *written = &steps->items[1].operands[1];
    require(written->array == 1 && written->overwrites && written->box.end[1] == W);
    assert_ok(make_two_steps(spread, steps->items[1], FERRY_OUT, &excerpt));
    keep_kernel(excerpt);
    ferry_free_steps(steps);

    ferry_array *b = zeros(FERRY_I32, SHAPE(H, W));
    for (int y = 0; y < H; y += 8) {
        ferry_box part = {2, {y, 0}, {y + 8 < H ? y + 8 : H, W}};
        ferry_footprint footprints[2];
        assert_ok(ferry_get_footprints(excerpt, ARGS(in), &part, footprints));
        assert_ok(ferry_launch_with(excerpt,
                                    ARGS({"a", just_the_footprint(values, footprints)}, {"b", b}),
                                    &(ferry_job_options){.part = &part}));
    }
    assert_ok(ferry_launch(spread, ARGS(in, two)));
    assert_memory_equal(read_back(b), read_back(in.array), sizeof(int32_t[H][W]));
}

TEST(what_cannot_be_unrolled_or_excerpted_is_refused) {
    ferry_arg in = {"a", zeros(FERRY_I32, SHAPE(H, W))}, out = {"b", zeros(FERRY_I32, SHAPE(H, W))};
    ferry_kernel *spread = named("spread"), *excerpt = NULL;
    ferry_steps *steps = NULL;
    assert_fails(ferry_unroll(named("blur"), ARGS(in), &steps), FERRY_ERROR_ARGUMENT,
                 "not a pipeline");
    assert_fails(ferry_unroll(named("until"), ARGS(in), &steps), FERRY_ERROR_UNSUPPORTED,
                 ":1: this 'while' depends on an element of 'a'");
    assert_ok(ferry_unroll(spread, ARGS(in, {"steps", .scalar = ferry_int(1)}), &steps));
    ferry_step call = steps->items[1];
    assert_fails(make_two_steps(spread, steps->items[2], FERRY_OUT, &excerpt), FERRY_ERROR_ARGUMENT,
                 "kind");
    assert_ok(make_two_steps(spread, call, FERRY_IN, &excerpt));
    assert_fails(ferry_launch(keep_kernel(excerpt), ARGS(in, out)), FERRY_ERROR_ARGUMENT,
                 "writes 'b'");
    call.code_size--;
    assert_ok(make_two_steps(spread, call, FERRY_OUT, &excerpt));
    assert_fails(ferry_launch(keep_kernel(excerpt), ARGS(in, out)), FERRY_ERROR_ARGUMENT, "code");
    ferry_free_steps(steps);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_parts_of_a_pipeline_make_up_the_whole),
        cmocka_unit_test(what_cannot_be_cut_is_refused_with_the_reason),
        cmocka_unit_test(an_excerpt_of_a_loop_runs_in_parts),
        cmocka_unit_test(what_cannot_be_unrolled_or_excerpted_is_refused),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
