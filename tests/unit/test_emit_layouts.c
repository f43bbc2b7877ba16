/* The GPU's schedules for copies and for packs, run on the host over random layouts. Each binding
 * ends with its view, every other byte is a guard, and accesses are as wide as they should be. */
#include "base/math.h"
#include "base/types.h"
#include "lang/compile.h"
#include "support/gpu_on_host.h"
#include "support/random_view.h"
#include "support/sample_kernels.h"

#include <stdlib.h>
#include <string.h>

enum { RANK = FERRY_MAX_RANK, GUARD = 64, MOST_BYTES = 40000, ROUNDS = 40 };

/* `dst` gets `src`, or its complement. */
typedef struct mover {
    fy_ir *ir;
    fy_variant variant;
    fy_target target;
    fy_native_kernel kernel;
    bool complements;
} mover;

static void make_mover(mover *made, fy_dialect dialect, ferry_type type, bool narrow,
                       bool complements) {
    static const char shape[] = "[a][b][c][d][e][f][g][h]", index[] = "[i][j][k][l][m][n][o][p]";
    const char *name = ferry_type_name(type);
    fy_text source = {0};
    fy_text_print(
        &source,
        "kernel move(in %s src%s, out %s dst%s)\n"
        "for (i < a, j < b, k < c, l < d, m < e, n < f, o < g, p < h) { dst%s = %ssrc%s; }",
        name, shape, name, shape, index, complements ? "~" : "", index);
    *made = (mover){lower_source(source.data), .target = {dialect}, .complements = complements};
    made->variant = plain_variant(made->ir, RANK - 1, narrow);
    build_gpu_on_host(made->ir, &made->variant, made->target, &made->kernel);
    fy_text_free(&source);
}

static void free_mover(mover *made) {
    fy_native_unload(&made->kernel);
    fy_ir_free(made->ir);
}

static char *random_memory(rng *random, size_t size) {
    char *memory = aligned_alloc(GUARD, (size_t)fy_round_up((int64_t)size, GUARD));
    require(memory);
    random_bytes(random, memory, size);
    return memory;
}

static fy_window window_of(const fy_view *view) {
    fy_window window = {.cover.any = true, .offset = view->start};
    for (int axis = 0; axis < RANK; axis++) {
        window.cover.axes[axis] = (fy_spans){1, {0}, {view->shape[axis]}};
        window.strides[axis] = view->strides[axis];
    }
    return window;
}

static gpu_accesses check_move(const mover *made, const fy_view *src, const fy_view *dst,
                               int64_t max_groups) {
    rng random = {(uint64_t)fy_view_elements(src)};
    size_t sizes[FY_MAX_BINDINGS] = {sizeof(uint32_t), (size_t)fy_view_span(src).end,
                                     (size_t)fy_view_span(dst).end};
    uint32_t fault = 0;
    char *from = random_memory(&random, sizes[1] + GUARD);
    char *to = random_memory(&random, sizes[2] + GUARD);
    char *expected = memcpy(random_memory(&random, sizes[2] + GUARD), to, sizes[2] + GUARD);
    for (int64_t i = 0; i < fy_view_elements(src); i++) {
        const char *element = from + element_address(src, i);
        char *place = expected + element_address(dst, i);
        for (int64_t byte = 0; byte < src->element_size; byte++)
            place[byte] = (char)(made->complements ? ~element[byte] : element[byte]);
    }
    fy_values values = {0};
    fy_call call = {&values, .windows = (fy_window[]){window_of(src), window_of(dst)},
                    .max_groups = max_groups, .processors = 1};
    memcpy(call.box.end, src->shape, sizeof call.box.end);
    call.interior = call.box;
    fy_arguments arguments;
    fy_lay_out_call(made->ir, &made->variant, made->target, &call, &arguments);
    assert_in_range(arguments.groups, 1, max_groups);
    gpu_accesses accesses = run_gpu_on_host(
        &made->kernel, &arguments, (char *[FY_MAX_BINDINGS]){(char *)&fault, from, to}, sizes);
    if (fault != 0 || memcmp(to, expected, sizes[2] + GUARD) != 0)
        fail_with("dialect %d: wrong bytes for shape %s, from strides %s to %s",
                  made->target.dialect, fy_shape_label(RANK, src->shape).text,
                  fy_shape_label(RANK, src->strides).text, fy_shape_label(RANK, dst->strides).text);
    free(from);
    free(to);
    free(expected);
    return accesses;
}

static int random_axis(rng *random) {
    return (int)random_between(random, 0, RANK - 1);
}

static void choose_shape(rng *random, int64_t elements, int64_t *shape) {
    static const int64_t longest[] = {2, 3, 5, 20, 70, 300, MOST_BYTES};
    for (int axis = 0; axis < RANK; axis++)
        shape[axis] = 1;
    for (int64_t left = random_between(random, 1, 12); left > 0 && elements > 1; left--) {
        int axis = random_chance(random, 30) ? RANK - 1 : random_axis(random);
        int64_t most = longest[random_between(random, 0, FY_COUNT_OF(longest) - 1)];
        int64_t factor = random_between(random, 2, fy_min(most, elements));
        factor = factor > 16 && random_chance(random, 30) ? fy_round_down(factor, 16) : factor;
        shape[axis] *= factor;
        elements /= factor;
    }
}

/* With `disorder` as the chance of each swap of axes, flip and gap. */
static fy_view choose_view(rng *random, int64_t size, const int64_t *shape, int disorder) {
    int order[RANK] = {7, 6, 5, 4, 3, 2, 1, 0};
    for (int i = 0; i < RANK; i++) {
        int other = random_chance(random, 3 * disorder) ? random_axis(random) : i, was = order[i];
        order[i] = order[other];
        order[other] = was;
    }
    fy_view view = {random_chance(random, 50) ? size * random_between(random, 1, 17) : 0, size,
                    RANK};
    for (int i = 0; i < RANK; i++) {
        int axis = order[i];
        if (shape[axis] > 1 && random_chance(random, disorder) && size / 4 < MOST_BYTES)
            size += view.element_size * random_between(random, 1, 5);
        bool is_flipped = random_chance(random, disorder);
        view.shape[axis] = shape[axis];
        view.strides[axis] = is_flipped ? -size : size;
        view.start += is_flipped ? (shape[axis] - 1) * size : 0;
        size *= shape[axis];
    }
    return view;
}

static void check_random_layouts(fy_dialect dialect, ferry_type type, bool narrow,
                                 bool complements) {
    mover made;
    make_mover(&made, dialect, type, narrow, complements);
    rng random = {type + 16 * dialect};
    int64_t size = (int64_t)ferry_type_size(type), shape[RANK];
    for (int round = 0; round < (complements ? ROUNDS / 2 : ROUNDS); round++) {
        choose_shape(&random, MOST_BYTES / size / (complements ? 4 : 1), shape);
        int disorder = complements ? 2 : 25;
        fy_view src = choose_view(&random, size, shape, disorder);
        fy_view dst = choose_view(&random, size, shape, round % 2 ? disorder : 0);
        if (random_chance(&random, 15)) { /* the source repeats, or overlaps itself */
            int axis = random_axis(&random);
            src.strides[axis] = src.strides[axis] < 0 ? 0 : size * random_between(&random, 0, 2);
        }
        check_move(&made, &src, &dst, random_chance(&random, 30) ? 2 : 1000);
    }
    free_mover(&made);
}

TEST(any_layout_is_copied) {
    check_random_layouts(FY_DIALECT_CUDA, FERRY_U8, true, false);
    check_random_layouts(FY_DIALECT_CUDA, FERRY_U16, false, false);
    check_random_layouts(FY_DIALECT_CUDA, FERRY_F32, true, false);
    check_random_layouts(FY_DIALECT_GLSL, FERRY_U8, true, false);
    check_random_layouts(FY_DIALECT_GLSL, FERRY_U64, false, false);
}

TEST(packs_take_any_alignment) {
    check_random_layouts(FY_DIALECT_CUDA, FERRY_U8, true, true);
    check_random_layouts(FY_DIALECT_CUDA, FERRY_I64, false, true);
    check_random_layouts(FY_DIALECT_GLSL, FERRY_I16, true, true);
}

static fy_view image(int64_t start, int64_t size, const int64_t *shape, const int64_t *strides) {
    fy_view view = {start, size, RANK, {1, 1, 1, 1, 1}};
    memcpy(view.shape + RANK - 3, shape, 3 * sizeof *shape);
    memcpy(view.strides + RANK - 3, strides, 3 * sizeof *strides);
    return view;
}

TEST(bytes_are_copied_in_words_from_any_start) {
    enum { H = 61, W = 303 };
    const int64_t shape[] = {3, H, W};
    fy_view interleaved = image(1, 1, shape, (int64_t[]){1, 3 * (int64_t)W, 3});
    fy_view planar = image(2, 1, shape, (int64_t[]){(int64_t)H * W, W, 1});
    mover made;
    make_mover(&made, FY_DIALECT_CUDA, FERRY_U8, true, false);
    for (int back = 0; back < 2; back++) {
        gpu_accesses accesses =
            check_move(&made, back ? &planar : &interleaved, back ? &interleaved : &planar, 1000);
        /* The last tile loads its bytes singly. */
        assert_in_range(accesses.of_size[1], 1, 3 * H * W / 3);
        assert_in_range(accesses.of_size[4], 3 * H * W / 4, 3 * H * W);
    }
    free_mover(&made);
}

TEST(aligned_rows_move_in_sixteen_bytes) {
    const int64_t shape[] = {2, 3, 2048}, strides[] = {40000, 8208, 4};
    fy_view aligned = image(32, 4, shape, strides), shifted = image(36, 4, shape, strides);
    mover made;
    make_mover(&made, FY_DIALECT_CUDA, FERRY_U32, true, true);
    gpu_accesses accesses = check_move(&made, &aligned, &aligned, 1000);
    assert_int_equal(accesses.of_size[16], 2 * fy_view_elements(&aligned) / 4);
    assert_int_equal(accesses.of_size[4], 0);
    assert_int_equal(check_move(&made, &aligned, &shifted, 1000).of_size[16], 0);
    free_mover(&made);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_is_copied),
        cmocka_unit_test(packs_take_any_alignment),
        cmocka_unit_test(bytes_are_copied_in_words_from_any_start),
        cmocka_unit_test(aligned_rows_move_in_sixteen_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
