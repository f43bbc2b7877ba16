/* Random types, shapes, views, batches and budgets against an element-by-element reference. Every
 * byte around and between the elements is a guard. */
#include "base/math.h"
#include "base/types.h"
#include "support/random_context.h"

#include <string.h>

enum { GUARD = 64 };

typedef struct sample {
    unsigned char *memory, *expected;
    size_t size;
    fy_view view;
    ferry_array *array;
} sample;

static sample make_sample(rng *random, ferry_type type, const fy_view *like) {
    int64_t size = 0;
    sample made = {
        .view = random_view_of_shape(random, like->element_size, like->rank, like->shape, &size)};
    made.size = (size_t)size + 2 * (size_t)GUARD;
    made.memory = host_memory(made.size);
    made.expected = host_memory(made.size);
    random_bytes(random, made.memory, made.size);
    memcpy(made.expected, made.memory, made.size);
    made.view.start += (intptr_t)made.memory + GUARD +
                       (random_chance(random, 20) ? random_between(random, 1, 7) : 0);
    made.array = keep(wrap_view(&made.view, type));
    /* The view is then a part of a tile, not a tile of its own. */
    if (random_chance(random, 30) &&
        ferry_upload(wrap(made.memory, FERRY_U8, SHAPE((int64_t)made.size))) != FERRY_OK)
        require(strstr(ferry_message(), "cannot be resident"));
    return made;
}

static unsigned char *expected_element(const sample *of, int64_t number) {
    return of->expected + (element_address(&of->view, number) - (intptr_t)of->memory);
}

static void check_sample(const sample *of, int round) {
    read_back(of->array);
    if (memcmp(of->memory, of->expected, of->size) != 0)
        fail_with("round %d: wrong bytes for shape %s and strides %s", round,
                  fy_shape_label(of->view.rank, of->view.shape).text,
                  fy_shape_label(of->view.rank, of->view.strides).text);
}

static void check_budget(const ferry_options *options) {
    require(options->memory == 0 || current_stats().peak_device_bytes <= options->memory);
}

TEST(copies_between_any_layouts_are_exact) {
    static const int64_t sizes[] = {1, 1, 2, 3, 4, 4, 8, 16};
    for (int round = 0, rounds = affordable(250); round < rounds; round++) {
        rng random = {(uint64_t)round};
        ferry_options options = begin_random_context(&random);
        fy_view like = random_parent(&random, 0, sizes[round % FY_COUNT_OF(sizes)], 3, 1500);
        sample src = make_sample(&random, FERRY_RAW, &like),
               dst = make_sample(&random, FERRY_RAW, &like);
        for (int64_t i = 0; i < fy_view_elements(&like); i++)
            memcpy(expected_element(&dst, i), expected_element(&src, i), (size_t)like.element_size);
        ferry_job_options how = {.through_device = round % 4 != 0,
                                 .fetch = random_chance(&random, 50)};
        assert_ok(ferry_copy_with(dst.array, src.array, &how));
        check_sample(&dst, round);
        check_sample(&src, round);
        check_budget(&options);
    }
}

TEST(a_copy_with_all_eight_axes_and_wide_elements_is_exact) {
    unsigned char *source = host_memory(16 * 6561ULL), *result = host_memory(16 * 6561ULL);
    random_bytes(&(rng){1}, source, 16 * 6561ULL);
    fy_view from = {(intptr_t)source, 16, 8}, to = {(intptr_t)result, 16, 8};
    for (int64_t axis = 0, stride = 16; axis < 8; axis++, stride *= 3) {
        from.shape[axis] = to.shape[axis] = 2;
        from.strides[axis] = to.strides[7 - axis] = stride;
    }
    ferry_array *dst = keep(wrap_view(&to, FERRY_RAW));
    assert_ok(ferry_copy_with(dst, keep(wrap_view(&from, FERRY_RAW)),
                              &(ferry_job_options){.through_device = true}));
    read_back(dst);
    for (int i = 0; i < 256; i++)
        assert_memory_equal((void *)element_address(&to, i), (void *)element_address(&from, i), 16);
}

/* A halo on two axes, a store that is not always made, and an array that is read and written. */
static const char stencil[] =
    "kernel k(in T a[d][h][w] wrap, out T b[d][h][w], inout T c[d][h][w]) for (z < d, y < h, x < w) {"
    "    if ((x + y) % 3 != 0) b[z][y][x] = a[z][y - 1][x] ^ a[z][y][x + 2];"
    "    c[z][y][x] += (T)(z * 10000 + y * 100 + x);"
    "}";

static void expect_stencil(ferry_type type, const sample *a, const sample *b, const sample *c) {
    int64_t h = a->view.shape[1], w = a->view.shape[2];
    size_t size = ferry_type_size(type);
    for (int64_t i = 0; i < fy_view_elements(&a->view); i++) {
        int64_t z = i / (h * w), y = i / w % h, x = i % w;
        uint64_t above =
            fy_load_number(type, expected_element(a, (z * h + (y + h - 1) % h) * w + x)).u;
        uint64_t mixed =
            above ^ fy_load_number(type, expected_element(a, (z * h + y) * w + (x + 2) % w)).u;
        uint64_t sum =
            fy_load_number(type, expected_element(c, i)).u + (uint64_t)(z * 10000 + y * 100 + x);
        if ((x + y) % 3 != 0)
            memcpy(expected_element(b, i), &mixed, size);
        memcpy(expected_element(c, i), &sum, size);
    }
}

TEST(a_stencil_does_not_depend_on_layout_batch_or_budget) {
    static const ferry_type types[] = {FERRY_U8, FERRY_I16, FERRY_U32, FERRY_I64};
    for (int round = 0, rounds = affordable(100); round < rounds; round++) {
        rng random = {1000 + (uint64_t)round};
        ferry_options options = begin_random_context(&random);
        ferry_type type = types[round % FY_COUNT_OF(types)];
        fy_view like = {.element_size = (int64_t)ferry_type_size(type), .rank = 3};
        for (int axis = 0; axis < 3; axis++)
            like.shape[axis] = random_between(&random, 1, 4 + 14 * axis);
        sample a = make_sample(&random, type, &like), b = make_sample(&random, type, &like);
        sample c = make_sample(&random, type, &like);
        ferry_kernel *kernel = compile(stencil);
        for (int run = 0; run <= round % 2; run++) {
            expect_stencil(type, &a, &b, &c);
            assert_ok(
                ferry_launch(kernel, ARGS({"a", a.array}, {"b", b.array, .fetch = round % 3 == 0},
                                          {"c", c.array})));
        }
        check_sample(&a, round);
        check_sample(&b, round);
        check_sample(&c, round);
        check_budget(&options);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_between_any_layouts_are_exact),
        cmocka_unit_test(a_copy_with_all_eight_axes_and_wide_elements_is_exact),
        cmocka_unit_test(a_stencil_does_not_depend_on_layout_batch_or_budget),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
