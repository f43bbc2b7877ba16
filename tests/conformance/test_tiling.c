/* The edges of the GPU's fast paths: tiles of copies, packs, and the runs of a stencil. Each array
 * is a view of a resident block, so the device sees its very offset and strides, and the block's
 * other bytes are guards. */
#include "base/math.h"
#include "base/types.h"
#include "support/random_context.h"

#include <string.h>

enum { MOST_RANK = 6 };

typedef struct block {
    unsigned char *memory, *expected;
    size_t size;
    fy_view view; /* from the start of the block */
    ferry_array *whole, *array;
} block;

/* Takes a view whose lowest byte is at 0 or later. */
static block make_block(rng *random, ferry_type type, fy_view view) {
    block made = {.size = (size_t)fy_round_up(fy_view_span(&view).end + 16, 16), .view = view};
    made.memory = host_memory(made.size);
    made.expected = host_memory(made.size);
    random_bytes(random, made.memory, made.size);
    for (size_t at = 0; type == FERRY_F32 && at < made.size; at += sizeof(float))
        memcpy(made.memory + at, &(float){made.memory[at]}, sizeof(float));
    memcpy(made.expected, made.memory, made.size);
    made.whole = wrap(made.memory, FERRY_U8, SHAPE((int64_t)made.size));
    view.start += (intptr_t)made.memory;
    made.array = keep(wrap_view(&view, type));
    assert_ok(ferry_upload(made.whole));
    return made;
}

static unsigned char *expected_at(const block *of, int64_t number) {
    return of->expected + element_address(&of->view, number);
}

/* Only dirty bytes come back from the device, so its guards are first copied to another array. */
static void check_block(const block *of) {
    ferry_array *seen = zeros(FERRY_U8, SHAPE((int64_t)of->size));
    assert_ok(ferry_copy_with(seen, of->whole, &(ferry_job_options){.through_device = true}));
    if (memcmp(read_back(seen), of->expected, of->size) != 0)
        fail_with("wrong bytes for %d-byte elements from %d, shape %s and strides %s",
                  (int)of->view.element_size, (int)of->view.start,
                  fy_shape_label(of->view.rank, of->view.shape).text,
                  fy_shape_label(of->view.rank, of->view.strides).text);
}

/* `order` has a digit for each axis, from the slowest to the fastest. `-` before one flips the
 * axis, and `+` leaves a gap of an element after each of its steps. */
static fy_view lay_out(int64_t size, int64_t skip, const int64_t *shape, const char *order) {
    fy_view view = {skip * size, size};
    for (const char *at = order + strlen(order); at-- > order;) {
        if (*at == '-' || *at == '+')
            continue;
        int axis = *at - '0', mark = at > order ? at[-1] : 0;
        size += mark == '+' ? view.element_size : 0;
        view.rank++;
        view.shape[axis] = shape[axis];
        view.strides[axis] = mark == '-' ? -size : size;
        view.start += mark == '-' ? (shape[axis] - 1) * size : 0;
        size *= shape[axis];
    }
    return view;
}

static void check_copy(rng *random, fy_view from, fy_view to) {
    block src = make_block(random, FERRY_RAW, from), dst = make_block(random, FERRY_RAW, to);
    for (int64_t i = 0; i < fy_view_elements(&to); i++)
        memcpy(expected_at(&dst, i), expected_at(&src, i), (size_t)to.element_size);
    assert_ok(ferry_copy_with(dst.array, src.array, &(ferry_job_options){.through_device = true}));
    check_block(&dst);
}

TEST(copies_at_the_edges_of_tiles) {
    static const struct {
        int64_t size, skip, shape[3];
        const char *from, *to;
    } cases[] = {
        {4, 0, {128, 192}, "10", "01"},  {4, 1, {65, 129}, "10", "01"},
        {4, 3, {3, 5001}, "10", "01"},   {4, 0, {2, 9001}, "0-1", "+01"},
        {1, 0, {256, 384}, "10", "01"},  {1, 1, {131, 257}, "10", "01"},
        {1, 0, {3, 16384}, "10", "01"},  {1, 3, {3, 12345}, "10", "01"},
        {1, 0, {3, 16384}, "01", "10"},  {1, 2, {3, 12345}, "01", "10"},
        {1, 1, {5, 20001}, "+01", "01"}, {1, 0, {7, 3001}, "0-1", "0+1"},
        {1, 1, {2000, 3}, "+01", "01"},  {1, 0, {1, 3}, "0-1", "01"},
        {3, 1, {67, 101}, "10", "01"},   {1, 0, {37, 41, 3}, "-10-2", "012"},
    };
    rng random = {1};
    for (int i = 0; i < FY_COUNT_OF(cases); i++)
        check_copy(&random,
                   lay_out(cases[i].size, cases[i].skip / 2, cases[i].shape, cases[i].from),
                   lay_out(cases[i].size, cases[i].skip, cases[i].shape, cases[i].to));
}

TEST(copies_of_random_layouts) {
    rng random = {2};
    for (int round = 0; round < affordable(30); round++) {
        int rank = (int)random_between(&random, 1, MOST_RANK);
        int64_t size = random_between(&random, 1, round % 2 ? 2 : 16), left = 100000 / size;
        int64_t shape[MOST_RANK], unused = 0;
        for (int axis = 0; axis < rank; left /= shape[axis++])
            shape[axis] = random_between(&random, 1, axis + 1 < rank ? fy_min(left, 13) : left);
        fy_view view = random_view_of_shape(&random, size, rank, shape, &unused);
        char c_order[] = "012345";
        c_order[rank] = '\0';
        fy_view dense = lay_out(size, round % 3, shape, c_order);
        check_copy(&random, round % 4 ? view : dense, round % 4 ? dense : view);
    }
}

/* A rectangle within a block whose rows are `pitch` elements. */
static block make_image(rng *random, ferry_type type, const int64_t *shape, int64_t pitch,
                        int64_t skip) {
    int64_t size = (int64_t)ferry_type_size(type);
    return make_block(random, type,
                      (fy_view){skip * size, size, 2, {shape[0], shape[1]}, {pitch * size, size}});
}

static double number_at(const block *of, ferry_type type, int64_t number) {
    fy_number value = fy_load_number(type, expected_at(of, number));
    return type == FERRY_F32 ? value.f : (double)value.u;
}

static void expect_number(const block *of, ferry_type type, int64_t number, double value) {
    fy_store_number(type,
                    type == FERRY_F32 ? (fy_number){.f = value} : (fy_number){.u = (uint64_t)value},
                    expected_at(of, number));
}

TEST(a_kernel_that_transposes) {
    ferry_kernel *kernel =
        compile("kernel turn(in T src[h][w], out T dst[w][h]) for (y < h, x < w) {\n"
                "    dst[x][y] = src[y][x];\n"
                "}");
    enum { H = 133, W = 70 };
    rng random = {3};
    for (int64_t batch = 0; batch <= 3000; batch += 3000) {
        block src = make_image(&random, FERRY_U16, (int64_t[]){H, W}, W + 1, 1);
        block dst = make_image(&random, FERRY_U16, (int64_t[]){W, H}, H + 2, 3);
        for (int i = 0; i < H * W; i++)
            expect_number(&dst, FERRY_U16, i % W * H + i / W, number_at(&src, FERRY_U16, i));
        assert_ok(ferry_launch_with(kernel, ARGS({"src", src.array}, {"dst", dst.array}),
                                    &(ferry_job_options){.batch = (uint64_t)batch}));
        check_block(&dst);
    }
}

/* Rows that are aligned or not, and that end on a run, within a pack, or within the first run. */
static const struct {
    int64_t shape[2], pitch, skip;
} images[] = {
    {{3, 8192}, 8192, 0}, {{5, 4099}, 4112, 16}, {{5, 1000}, 1008, 0}, {{4, 4096}, 4096, 1},
    {{4, 2050}, 2051, 0}, {{4, 2048}, 2052, 4},  {{70, 20}, 32, 0},    {{9, 1}, 16, 0},
};

static void check_packs(ferry_type narrow, ferry_type wide) {
    ferry_kernel *kernel =
        compile("kernel mix(in T a[h][w], inout U b[h][w], out T c[h][w], reduce(+) u64 total)\n"
                "        for (y < h, x < w) {\n"
                "    T v = a[y][x];\n"
                "    U old = b[y][x];\n"
                "    b[y][x] = (U)v;\n"
                "    c[y][x] = (T)((u8)old + x % 7 & 255);\n"
                "    total += (u64)v;\n"
                "}");
    rng random = {4};
    for (int i = 0; i < FY_COUNT_OF(images); i++) {
        const int64_t *shape = images[i].shape;
        block a = make_image(&random, narrow, shape, images[i].pitch, 0);
        block b = make_image(&random, wide, shape, images[i].pitch, 0);
        block c = make_image(&random, narrow, shape, images[i].pitch, images[i].skip);
        uint64_t sum = 0;
        for (int64_t at = 0; at < shape[0] * shape[1]; at++) {
            int64_t old = (int64_t)number_at(&b, wide, at);
            expect_number(&b, wide, at, number_at(&a, narrow, at));
            expect_number(&c, narrow, at, (double)((old + at % shape[1] % 7) & 255));
            sum += (uint64_t)number_at(&a, narrow, at);
        }
        ferry_array *total = NULL;
        assert_ok(ferry_launch(kernel, ARGS({"a", a.array}, {"b", b.array}, {"c", c.array},
                                            {"total", .result = &total})));
        assert_int_equal(*(uint64_t *)read_back(keep(total)), sum);
        check_block(&b);
        check_block(&c);
    }
}

TEST(packs_at_any_alignment) {
    check_packs(FERRY_U8, FERRY_U8);
    check_packs(FERRY_U16, FERRY_F32);
}

TEST(runs_of_a_stencil) {
    ferry_kernel *kernel =
        compile("kernel box(in f32 src[h][w] clamp, out f32 dst[h][w]) for (y < h, x < w) {\n"
                "    f32 sum = 0;\n"
                "    for (i32 dy = -2; dy <= 2; dy++)\n"
                "        for (i32 dx = -2; dx <= 2; dx++) sum += src[y + dy][x + dx];\n"
                "    dst[y][x] = sum;\n"
                "}");
    static const int64_t shapes[][2] = {{75, 131}, {12, 300}, {18, 5}};
    rng random = {5};
    for (int i = 0; i < FY_COUNT_OF(shapes); i++) {
        int64_t h = shapes[i][0], w = shapes[i][1];
        block src = make_image(&random, FERRY_F32, shapes[i], w + 1, 1);
        block dst = make_image(&random, FERRY_F32, shapes[i], w + 2, 0);
        for (int64_t at = 0; at < h * w; at++) {
            double sum = 0;
            for (int tap = 0; tap < 25; tap++)
                sum += number_at(&src, FERRY_F32,
                                 fy_clamp(at / w + tap / 5 - 2, 0, h - 1) * w +
                                     fy_clamp(at % w + tap % 5 - 2, 0, w - 1));
            expect_number(&dst, FERRY_F32, at, sum);
        }
        assert_ok(ferry_launch(kernel, ARGS({"src", src.array}, {"dst", dst.array})));
        check_block(&dst);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(copies_at_the_edges_of_tiles),
        cmocka_unit_test(copies_of_random_layouts),
        cmocka_unit_test(a_kernel_that_transposes),
        cmocka_unit_test(packs_at_any_alignment),
        cmocka_unit_test(runs_of_a_stencil),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
