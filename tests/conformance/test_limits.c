/* A device's limits never show: words, bindings, buffers, groups and loops. */
#include "context/context.h"
#include "support/fixture.h"

#include <stdio.h>
#include <string.h>

enum { BYTES = 24 };

typedef enum operation { UPLOAD, DOWNLOAD, KERNEL, DEVICE_COPY, OPERATIONS } operation;

static ferry_array *part_of(ferry_array *array, int64_t start, int64_t length) {
    ferry_array *view = NULL;
    assert_ok(ferry_crop(array, &(ferry_range){start, start + length, 1}, &view));
    return view;
}

/* The device's copy is checked by a kernel that reads it, and the host's by looking. */
static void sweep_once(ferry_kernel *invert, ferry_type type, operation how, int64_t start,
                       int64_t length) {
    int64_t size = (int64_t)ferry_type_size(type), from = start * size, to = from + length * size;
    uint8_t data[BYTES], expected[BYTES], seen[BYTES], other[BYTES];
    rng random = {(uint64_t)(start * 64 + length)};
    random_bytes(&random, data, BYTES);
    random_bytes(&random, other, BYTES);
    memcpy(expected, data, BYTES);
    ferry_layout layout = {type, 1, {BYTES / size}};
    ferry_array *whole = NULL, *witness = NULL, *source = NULL;
    assert_ok(ferry_wrap(current_context(), data, &layout, &whole));
    assert_ok(ferry_wrap(current_context(), seen, &layout, &witness));
    assert_ok(ferry_wrap(current_context(), other, &layout, &source));
    assert_ok(ferry_upload(whole));
    ferry_array *part = part_of(whole, start, length), *shifted = part_of(source, 1, length);
    if (how == UPLOAD) {
        assert_ok(ferry_overwrite(part));
        memcpy(data + from, other + size, (size_t)(to - from));
    } else if (how == DEVICE_COPY) {
        assert_ok(ferry_upload(source));
        assert_ok(ferry_copy(part, shifted));
    } else {
        ferry_array *changed = how == KERNEL ? part : whole;
        assert_ok(ferry_launch(invert, ARGS({"src", changed}, {"dst", changed})));
        assert_ok(ferry_read(part));
    }
    for (int64_t i = from; i < to; i++)
        expected[i] =
            how == UPLOAD || how == DEVICE_COPY ? other[size + i - from] : (uint8_t)~expected[i];
    if (how == DOWNLOAD) {
        assert_memory_equal(data + from, expected + from, to - from);
        if (device_has_own_memory())
            assert_memory_equal(data, expected, BYTES);
    } else {
        assert_ok(ferry_launch(invert, ARGS({"src", whole}, {"dst", witness})));
        assert_ok(ferry_read(witness));
        for (int i = 0; i < BYTES; i++)
            assert_int_equal(seen[i] ^ 0xff, expected[i]);
        assert_memory_equal(read_back(whole), expected, BYTES);
    }
    ferry_array *arrays[] = {part, shifted, whole, witness, source};
    for (int i = 0; i < 5; i++)
        assert_ok(ferry_release(arrays[i]));
}

TEST(every_start_and_length_over_two_words) {
    ferry_kernel *invert =
        compile("kernel invert(in T src[n], out T dst[n]) for (i < n) { dst[i] = ~src[i]; }");
    for (int64_t size = 1; size <= 2; size++)
        for (int64_t start = 0; start * size <= 8; start++)
            for (int64_t length = 1; length * size <= 8 + size; length++)
                for (operation how = 0; how < OPERATIONS; how++)
                    sweep_once(invert, size == 1 ? FERRY_U8 : FERRY_U16, how, start, length);
}

enum { INPUTS = 29, LENGTH = 3001 };

static ferry_kernel *compile_crowd(int inputs) {
    char source[2048];
    int at = snprintf(source, sizeof source, "kernel crowd(");
    for (int i = 0; i < inputs; i++)
        at += snprintf(source + at, sizeof source - at, "in u8 a%d[n]%s, ", i, i ? "" : " wrap");
    at += snprintf(
        source + at, sizeof source - at,
        "out u16 sums[n], inout u8 odd[n], reduce(+) u32 total) for (i < n) { u16 sum = a0[i + 1]");
    for (int i = 1; i < inputs; i++)
        at += snprintf(source + at, sizeof source - at, " + %d * a%d[i]", i + 1, i);
    snprintf(source + at, sizeof source - at,
             "; sums[i] = sum; if (sum & 1) odd[i]++; total += sum; }");
    return compile(source);
}

static void run_crowd(ferry_options options, int inputs) {
    begin_context(options);
    ferry_kernel *crowd = compile_crowd(inputs);
    char names[INPUTS][8];
    ferry_arg args[INPUTS + 3];
    uint16_t *expected = host_memory(sizeof(uint16_t[LENGTH]));
    for (int i = 0; i < inputs; i++) {
        uint8_t *data = host_memory(LENGTH);
        random_bytes(&(rng){(uint64_t)i}, data, LENGTH);
        snprintf(names[i], sizeof names[i], "a%d", i % 100);
        args[i] = (ferry_arg){
            names[i], slice(wrap(data, FERRY_U8, SHAPE(LENGTH)), i == 2 ? "[::-1]" : "[:]")};
        for (int k = 0; k < LENGTH; k++)
            expected[k] += (uint16_t)((i + 1) * data[i == 0   ? (k + 1) % LENGTH
                                                     : i == 2 ? LENGTH - 1 - k
                                                              : k]);
    }
    ferry_array *sums = zeros(FERRY_U16, SHAPE(LENGTH)), *odd = zeros(FERRY_U8, SHAPE(LENGTH)),
                *total = zeros(FERRY_U32, 0, NULL);
    args[inputs] = (ferry_arg){"sums", sums};
    args[inputs + 1] = (ferry_arg){"odd", odd};
    args[inputs + 2] = (ferry_arg){"total", total};
    assert_ok(ferry_launch(crowd, (size_t)inputs + 3, args));
    uint64_t first = current_stats().bytes_up;
    assert_ok(ferry_launch(crowd, (size_t)inputs + 3, args));
    assert_true(options.memory ? current_stats().peak_device_bytes <= options.memory
                               : current_stats().bytes_up == first);
    assert_memory_equal(read_back(sums), expected, sizeof(uint16_t[LENGTH]));
    const uint8_t *counts = read_back(odd);
    uint32_t all = 0;
    for (int k = 0; k < LENGTH; all += expected[k++])
        assert_int_equal(counts[k], 2 * (expected[k] & 1));
    assert_int_equal(*(uint32_t *)read_back(total), all);
}

TEST(a_kernel_may_have_more_arrays_than_the_device_binds) {
    run_crowd((ferry_options){.limits.max_bindings = 8}, INPUTS);
    run_crowd((ferry_options){.limits = {.max_bindings = 3, .max_binding = 8192}}, 4);
    run_crowd((ferry_options){.limits.max_bindings = 4, .memory = 16 << 10}, 4);
}

TEST(an_array_may_exceed_a_buffer_a_binding_and_the_grid) {
    enum { COUNT = 300007 };
    static const ferry_limits limits[] = {
        {.max_buffer = 100000}, {.max_binding = 50000}, {.max_groups = 1}};
    for (int round = 0; round < 3; round++) {
        begin_context((ferry_options){.limits = limits[round]});
        uint8_t *data = host_memory(COUNT);
        random_bytes(&(rng){7}, data, COUNT);
        ferry_array *result = zeros(FERRY_U8, SHAPE(COUNT));
        ferry_kernel *reverse = compile(
            "kernel reverse(in u8 a[n], out u8 b[n]) for (i < n) { b[i] = a[n - 1 - i] + i; }");
        assert_ok(
            ferry_launch(reverse, ARGS({"a", wrap(data, FERRY_U8, SHAPE(COUNT))}, {"b", result})));
        const uint8_t *got = read_back(result);
        for (int i = 0; i < COUNT; i++)
            if (got[i] != (uint8_t)(data[COUNT - 1 - i] + i))
                fail_with("element %d is wrong under limit %d", i, round);
    }
}

TEST(one_group_may_run_more_invocations_than_a_loop_has_rounds) {
    begin_context((ferry_options){.limits.max_groups = 1});
    ferry_array *count = zeros(FERRY_U32, 0, NULL);
    ferry_kernel *kernel = compile("kernel count(reduce(+) u32 odd) for (i < n) { odd += i & 1; }");
    assert_ok(ferry_launch(kernel, ARGS({"odd", count}, {"n", .scalar = ferry_int(80000001)})));
    assert_int_equal(*(uint32_t *)read_back(count), 40000000);
}

TEST(a_loop_that_is_cut_short_is_no_result) {
    ferry_kernel *walk = compile(
        "kernel walk(out u32 a[2], u32 rounds) for (i < 2) { u32 state = i;"
        "for (u32 k = 0; k < rounds; k++) state = state * 1664525 + 1013904223; a[i] = state; }");
    for (uint32_t rounds = 60000; rounds <= 70000; rounds += 10000) {
        uint32_t expected = 1;
        for (uint32_t k = 0; k < rounds; k++)
            expected = expected * 1664525 + 1013904223;
        ferry_array *result = zeros(FERRY_U32, SHAPE(2));
        assert_ok(
            ferry_launch(walk, ARGS({"a", result}, {"rounds", .scalar = ferry_uint(rounds)})));
        ferry_status status = ferry_finish(current_context());
        if (status == FERRY_OK) {
            assert_int_equal(((uint32_t *)read_back(result))[1], expected);
            continue;
        }
        assert_fails(status, FERRY_ERROR_UNSUPPORTED, "cut the loops", "'walk'");
        assert_true(rounds > 65535 && current_context()->cache.device->traits.target.cuts_loops);
        assert_fails(ferry_read(result), FERRY_ERROR_LOST, "cut the loops");
    }
}

/* Eight axes that cannot be merged, one view as input and output, a broadcast, an empty array and a
 * reduction. */
TEST(limits_combine_over_awkward_arguments) {
    enum { ALL = 6561 };
    static const ferry_options options[] = {
        {.limits = {.max_bindings = 3, .offset_align = 512, .copy_align = 16, .max_groups = 1}},
        {.limits = {.max_bindings = 4, .max_binding = 2048, .copy_align = 8}},
        {.limits = {.max_bindings = 3, .max_buffer = 1024}, .memory = 3000}};
    for (int round = 0; round < 3; round++) {
        begin_context(options[round]);
        uint8_t *data = host_memory(ALL), expected[ALL], steps[] = {5, 9};
        random_bytes(&(rng){9}, data, ALL);
        memcpy(expected, data, ALL);
        ferry_array *whole = wrap(data, FERRY_U8, SHAPE(3, 3, 3, 3, 3, 3, 3, 3)), *wide = NULL;
        if (round < 2)
            assert_ok(ferry_upload(whole));
        ferry_array *corners = slice(whole, "[::2, ::2, ::2, ::2, ::2, ::2, ::2, ::2]"),
                    *totals = zeros(FERRY_U32, SHAPE(2));
        assert_ok(ferry_broadcast(wrap(steps, FERRY_U8, SHAPE(2)), SHAPE(2, 2), &wide));
        ferry_kernel *kernel = compile(
            "kernel k(in u8 src[n][n][n][n][n][n][n][n], out u8 dst[n][n][n][n][n][n][n][n], in u8 steps[n][n],"
            "in u8 none[m] zero, reduce(+) u32 totals[n]) for (a < n, b < n, c < n, d < n, e < n, f < n, g < n, h < n) {"
            "u8 old = src[a][b][c][d][e][f][g][h]; totals[h] += old;"
            "dst[a][b][c][d][e][f][g][h] = old + steps[a][h] + none[a]; }");
        assert_ok(
            ferry_launch(kernel, ARGS({"src", corners}, {"dst", corners}, {"steps", keep(wide)},
                                      {"none", zeros(FERRY_U8, SHAPE(0))}, {"totals", totals})));
        uint32_t sums[2] = {0};
        for (int corner = 0; corner < 256; corner++) {
            int at = 0;
            for (int bit = 7; bit >= 0; bit--)
                at = 3 * at + 2 * (corner >> bit & 1);
            sums[corner & 1] += expected[at];
            expected[at] += steps[corner & 1];
        }
        assert_memory_equal(read_back(totals), sums, sizeof sums);
        assert_memory_equal(read_back(whole), expected, ALL);
        assert_true(!options[round].memory ||
                    current_stats().peak_device_bytes <= options[round].memory);
    }
}

TEST(arrays_that_are_needed_whole_may_outnumber_the_bindings) {
    enum { N = 1500 };
    begin_context((ferry_options){.limits = {.max_bindings = 4, .max_binding = 2048}});
    ferry_kernel *chain = compile(
        "kernel chain(in u8 a[m], in u8 b[m], in u8 at[n], out u8 got[n]) for (i < n) { got[i] = b[a[at[i] * 5 + 224] * 5 + 224] + a[i % 225] + b[i % 225]; }");
    uint8_t *data = host_memory(sizeof(uint8_t[8 * N])), *b = data + N, *at = b + N;
    random_bytes(&(rng){4}, data, sizeof(uint8_t[8 * N]));
    ferry_array *result = zeros(FERRY_U8, SHAPE(6L * N));
    assert_ok(ferry_launch(
        chain, ARGS({"a", wrap(data, FERRY_U8, SHAPE(N))}, {"b", wrap(b, FERRY_U8, SHAPE(N))},
                    {"at", wrap(at, FERRY_U8, SHAPE(6L * N))}, {"got", result})));
    const uint8_t *got = read_back(result);
    for (int i = 0; i < 6 * N; i++)
        assert_int_equal(
            got[i], (uint8_t)(b[data[at[i] * 5 + 224] * 5 + 224] + data[i % 225] + b[i % 225]));
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_start_and_length_over_two_words),
        cmocka_unit_test(a_kernel_may_have_more_arrays_than_the_device_binds),
        cmocka_unit_test(an_array_may_exceed_a_buffer_a_binding_and_the_grid),
        cmocka_unit_test(one_group_may_run_more_invocations_than_a_loop_has_rounds),
        cmocka_unit_test(a_loop_that_is_cut_short_is_no_result),
        cmocka_unit_test(limits_combine_over_awkward_arguments),
        cmocka_unit_test(arrays_that_are_needed_whole_may_outnumber_the_bindings),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
