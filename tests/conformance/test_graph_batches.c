/* TornadoVM's batch cases, and results that are fetched on demand. Counts and batch sizes are a
 * thousandth of the real ones unless $FERRY_TEST_LONG is set. */
#include "base/math.h"
#include "base/process.h"
#include "base/workers.h"
#include "support/plans.h"

#include <stdlib.h>
#include <string.h>

enum { M = 1000 * 1000, MI = 1 << 20, RUNS = 3, BLOCK = 4096, BLOCKS_IN_A_PART = 64 };

/* Element i of an array holds `constant + slope * i`, plus random values of the first `terms`
 * inputs. Those of floats are whole numbers that add exactly. */
typedef struct formula {
    int first_term, terms;
    int64_t constant, slope;
} formula;

typedef struct column {
    const char *name;
    ferry_type type;
    formula before, after; /* an input has terms before a run; an output has some formula after */
    char *data;
} column;

typedef struct batch_case {
    int64_t count, batch;
    column columns[3];
    ferry_graph graph; /* its tasks alone */
} batch_case;

typedef struct sweep {
    const batch_case *subject;
    const column *target;
    bool checks;
    uint64_t seed;
    atomic_bool is_wrong;
} sweep;

static fy_workers *workers;

static bool is_long(void) {
    const char *setting = getenv("FERRY_TEST_LONG");
    return setting && *setting;
}

static int exact_bits(ferry_type type) {
    return type == FERRY_F32 ? 22 : type == FERRY_F64 ? 51 : 8 * (int)ferry_type_size(type);
}

/* The next column may be a float that has to hold this one's values. */
static int random_width(const batch_case *subject, int term) {
    const column *own = &subject->columns[term];
    return exact_bits(own[1].type == FERRY_F32 ? FERRY_F32 : own->type);
}

static void add_random(int width, uint64_t first, uint64_t *sums) {
    int shift = 64 - width;
    for (int i = 0; i < BLOCK; i++) {
        uint64_t bits = (first + i) * 0x9e3779b97f4a7c15;
        sums[i] += (uint64_t)((int64_t)((bits ^ bits >> 32) * 0xbf58476d1ce4e5b9) >> shift);
    }
}

typedef union block {
    int8_t i8[BLOCK];
    int16_t i16[BLOCK];
    int32_t i32[BLOCK];
    int64_t i64[BLOCK];
    float f32[BLOCK];
    double f64[BLOCK];
} block;

static void compute_block(const sweep *work, int64_t start, block *values) {
    const formula *rule = work->checks ? &work->target->after : &work->target->before;
    uint64_t sums[BLOCK];
    for (int i = 0; i < BLOCK; i++)
        sums[i] = (uint64_t)(rule->constant + rule->slope * (start + i));
    for (int term = rule->first_term; term < rule->first_term + rule->terms; term++)
        add_random(random_width(work->subject, term), ((2 * work->seed + term) << 32) + start,
                   sums);
#define CONVERT(tag, member, c_type)                                                               \
    for (int i = 0; work->target->type == (tag) && i < BLOCK; i++)                                 \
    values->member[i] = (c_type)(int64_t)sums[i]
    CONVERT(FERRY_I8, i8, int8_t);
    CONVERT(FERRY_I16, i16, int16_t);
    CONVERT(FERRY_I32, i32, int32_t);
    CONVERT(FERRY_I64, i64, int64_t);
    CONVERT(FERRY_F32, f32, float);
    CONVERT(FERRY_F64, f64, double);
}

static void sweep_part(void *user, int64_t part) {
    sweep *work = user;
    size_t size = ferry_type_size(work->target->type);
    int64_t end = fy_min((part + 1) * BLOCKS_IN_A_PART * BLOCK, work->subject->count);
    for (int64_t start = part * BLOCKS_IN_A_PART * BLOCK; start < end; start += BLOCK) {
        block values;
        compute_block(work, start, &values);
        char *place = work->target->data + start * size;
        size_t bytes = (size_t)fy_min(BLOCK, end - start) * size;
        if (!work->checks)
            memcpy(place, &values, bytes);
        else if (memcmp(place, &values, bytes) != 0)
            work->is_wrong = true;
    }
}

static void fill_or_check(const batch_case *subject, const column *target, bool checks,
                          uint64_t seed) {
    sweep work = {subject, target, checks, seed};
    fy_workers_run(workers,
                   &(fy_task){sweep_part, &work, subject->count / BLOCK / BLOCKS_IN_A_PART + 1});
    if (work.is_wrong)
        fail_with("'%s', %lld of %s, is wrong after run %d", target->name,
                  (long long)subject->count, ferry_type_name(target->type), (int)seed);
}

static bool is_input(const column *array) {
    return array->before.terms > 0;
}

static bool is_output(const column *array) {
    return array->after.terms > 0 || array->after.slope != 0;
}

/* At the real sizes, a small device has to write results out early. */
static bool has_room(int64_t largest, int64_t all) {
    ferry_device_info device;
    assert_ok(ferry_get_device(current_context(), &device));
    bool fits = (uint64_t)largest <= device.limits.max_buffer && (uint64_t)all <= device.memory / 2;
    require(fits || is_long());
    return fits;
}

static void run_three_times(batch_case *subject, ferry_out_mode mode) {
    ferry_graph_value values[3];
    int count = 0;
    int64_t up = 0, down = 0, largest = 0;
    for (; count < 3 && subject->columns[count].name; count++) {
        const column *array = &subject->columns[count];
        int64_t bytes = subject->count * (int64_t)ferry_type_size(array->type);
        values[count] =
            (ferry_graph_value){array->name, wrap(array->data, array->type, SHAPE(subject->count)),
                                is_input(array) ? FERRY_IN_EVERY_RUN : FERRY_IN_FIRST_RUN,
                                is_output(array) ? mode : FERRY_OUT_ON_DEMAND};
        up += is_input(array) ? bytes : 0;
        down += is_output(array) ? bytes : 0;
        largest = fy_max(largest, bytes);
    }
    ferry_plan *plan = make_plan((ferry_graph){values, count, subject->graph.tasks,
                                               subject->graph.task_count, subject->batch});
    for (int run = 0; run < RUNS; run++) {
        uint64_t seed = RUNS * mode + run, batches_before = current_stats().batches;
        for (int i = 0; i < count; i++)
            if (is_input(&subject->columns[i])) {
                fill_or_check(subject, &subject->columns[i], false, seed);
            } else if (subject->columns[i].after.slope) { /* the same in every run, so wipe it */
                assert_ok(ferry_overwrite(values[i].array));
                fill_or_check(subject, &subject->columns[i], false, seed);
            }
        run_and_finish(plan);
        require((int64_t)(current_stats().batches - batches_before) * subject->batch >= largest);
        bool waits = mode == FERRY_OUT_ON_DEMAND && has_room(largest, up + down);
        if (waits)
            assert_traffic(up, 0);
        for (int i = count - 1; i >= 0; i--) {
            if (mode == FERRY_OUT_ON_DEMAND)
                assert_ok(ferry_read(values[i].array));
            if (is_output(&subject->columns[i]))
                fill_or_check(subject, &subject->columns[i], true, seed);
        }
        assert_traffic(waits ? 0 : up, down);
    }
    assert_ok(ferry_free_plan_memory(plan));
}

static void run_case(batch_case subject) {
    subject.count /= is_long() ? 1 : 1000;
    subject.batch /= is_long() ? 1 : 1000;
    for (column *array = subject.columns; array < subject.columns + 3 && array->name; array++)
        array->data = host_memory((size_t)subject.count * ferry_type_size(array->type));
    run_three_times(&subject, FERRY_OUT_EVERY_RUN);
    run_three_times(&subject, FERRY_OUT_ON_DEMAND);
}

static ferry_kernel *add_100(void) {
    return compile("kernel add_100(in T a[n], out f32 b[n]) for (i < n) { b[i] = a[i] + 100; }");
}

static void run_add_100(ferry_type type, int64_t count, int64_t batch_mb) {
    run_case((batch_case){count,
                          batch_mb * M,
                          {{"a", type, .before = {0, 1}}, {"b", FERRY_F32, .after = {0, 1, 100}}},
                          {TASKS({add_100(), USING({"a"}, {"b"})})}});
}

static void run_sum(ferry_type a, ferry_type b, ferry_type c, int64_t count) {
    ferry_kernel *sum = compile(
        "kernel sum(in A a[n], in B b[n], out C c[n]) for (i < n) { c[i] = (C)a[i] + b[i]; }");
    run_case((batch_case){
        count,
        50LL * M,
        {{"a", a, .before = {0, 1}}, {"b", b, .before = {1, 1}}, {"c", c, .after = {0, 2}}},
        {TASKS({sum, USING({"a"}, {"b"}, {"c"})})}});
}

TEST(adding_100_in_batches_of_60_100_and_300_mb) {
    run_add_100(FERRY_F32, 30LL * M, 60);
    run_add_100(FERRY_F32, 200LL * M, 100);
    run_add_100(FERRY_F32, 250LL * M, 300);
}

TEST(in_place_in_batches_of_512_mb) {
    ferry_kernel *bump = compile("kernel bump(inout f32 a[n]) for (i < n) { a[i] += 100; }");
    run_case((batch_case){200LL * M,
                          512LL * M,
                          {{"a", FERRY_F32, {0, 1}, {0, 1, 100}}},
                          {TASKS({bump, USING({"a"})})}});
}

TEST(sums_of_each_type_in_batches_of_50_mb) {
    static const ferry_type types[] = {FERRY_I32, FERRY_I64, FERRY_F32, FERRY_F64, FERRY_I16};
    for (int i = 0; i < FY_COUNT_OF(types); i++)
        run_sum(types[i], types[i], types[i], types[i] == FERRY_I16 ? 80 * M : 20 * M);
}

TEST(two_chained_tasks_whose_last_batch_is_short) {
    ferry_kernel *add = add_100();
    run_case(
        (batch_case){16LL * MI,
                     10LL * M,
                     {{"a", FERRY_F32, .before = {0, 1}},
                      {"b", FERRY_F32, .after = {0, 1, 100}},
                      {"c", FERRY_F32, .after = {0, 1, 200}}},
                     {TASKS({add, USING({"a"}, {"b"})}, {add, USING({"a", "b"}, {"b", "c"})})}});
}

TEST(a_task_with_no_input_sees_whole_indices) {
    ferry_kernel *ramp =
        compile("kernel ramp(out i32 a[n], i32 beta) for (i < n) { a[i] = 20 * i + beta; }");
    run_case((batch_case){16LL * MI,
                          10LL * M,
                          {{"a", FERRY_I32, .after = {.constant = 7, .slope = 20}}},
                          {TASKS({ramp, USING({"a"}, {"beta", .scalar = ferry_int(7)})})}});
}

TEST(types_and_element_sizes_differ_within_a_task) {
    run_add_100(FERRY_I32, 16LL * MI, 10);
    run_sum(FERRY_I8, FERRY_I16, FERRY_I64, 20LL * M);
}

/* ---- On demand ---- */

enum { D = 21, H = 34, W = 55, COUNT = D * H * W, BYTES = 4 * COUNT };

typedef struct lazy_result {
    ferry_plan *plan;
    ferry_array *array;
    const int32_t *input, *output;
} lazy_result;

static ferry_plan *plan_inverting(ferry_array *src, ferry_array *dst) {
    ferry_kernel *invert = compile("kernel invert(in i32 src[d][h][w], out i32 dst[d][h][w])"
                                   "for (z < d, y < h, x < w) { dst[z][y][x] = ~src[z][y][x]; }");
    return make_plan((ferry_graph){VALUES({"src", src}, {"dst", dst}),
                                   TASKS({invert, USING({"src"}, {"dst"})}), .batch = BYTES / 30});
}

static lazy_result run_lazily(uint64_t budget) {
    begin_context((ferry_options){.memory = budget});
    int32_t *input = host_memory(BYTES), *output = host_memory(BYTES);
    random_bytes(&(rng){budget}, input, BYTES);
    ferry_array *array = wrap(output, FERRY_I32, SHAPE(D, H, W));
    ferry_plan *plan = plan_inverting(wrap(input, FERRY_I32, SHAPE(D, H, W)), array);
    run_and_finish(plan);
    require(current_stats().batches >= 30);
    return (lazy_result){plan, array, input, output};
}

static void assert_whole(const lazy_result *result) {
    assert_ok(ferry_read(result->array));
    for (int i = 0; i < COUNT; i++)
        require(result->output[i] == ~result->input[i]);
}

static ferry_array *random_part(rng *source, ferry_array *array, int largest_step) {
    static const int64_t shape[] = {D, H, W};
    ferry_range ranges[3];
    for (int axis = 0; axis < 3; axis++) {
        int64_t first = random_between(source, 0, shape[axis] - 1),
                last = random_between(source, 0, shape[axis] - 1);
        int64_t way = last < first ? -1 : 1;
        ranges[axis] =
            (ferry_range){first, last + way, way * random_between(source, 1, largest_step)};
    }
    ferry_array *view = NULL;
    assert_ok(ferry_crop(array, ranges, &view));
    return slice(keep(view), random_chance(source, 50) ? ".T" : "[...]");
}

static void fetch_part(const lazy_result *result, ferry_array *view, bool *was_fetched,
                       bool counts_bytes) {
    ferry_layout layout;
    assert_ok(ferry_get_layout(view, &layout));
    uint64_t before = current_stats().bytes_down, fresh = 0;
    const int64_t *shape = layout.shape, *strides = layout.strides,
                  count = shape[0] * shape[1] * shape[2];
    int64_t origin = (const int32_t *)read_back(view) - result->output;
    for (int64_t i = 0; i < count; i++) {
        int64_t at = origin + (i / shape[2] / shape[1] * strides[0] +
                               i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2]) /
                                  4;
        require(result->output[at] == ~result->input[at]);
        fresh += !was_fetched[at];
        was_fetched[at] = true;
    }
    if (counts_bytes && device_has_own_memory())
        assert_in_range(current_stats().bytes_down - before, 4 * fresh, 4 * count);
}

static void fetch_parts(int runs, int views, int largest_step, bool counts_bytes) {
    lazy_result result = run_lazily(0);
    assert_traffic(BYTES, 0);
    rng source = {9};
    for (int run = 0; run < runs; run++) {
        bool *was_fetched = host_memory(COUNT);
        fetch_part(&result, slice(result.array, "[-1:, -3:, -5:]"), was_fetched, true);
        for (int i = 0; i < views; i++)
            fetch_part(&result, random_part(&source, result.array, largest_step), was_fetched,
                       counts_bytes);
        assert_whole(&result);
        assert_traffic(0, BYTES);
        assert_ok(ferry_overwrite(result.array));
        memset(ferry_data(result.array), 0, BYTES);
        run_and_finish(result.plan);
    }
}

TEST(any_view_is_fetched_whole_in_any_order_for_its_own_bytes) {
    fetch_parts(RUNS, 20, 1, true);
    fetch_parts(10, 2, 3, true);
}

TEST(so_are_many_views_with_steps) {
    fetch_parts(RUNS, 20, 3, true);
}

TEST(a_result_that_fits_stays_although_its_input_does_not) {
    lazy_result result = run_lazily(BYTES * 3 / 2);
    assert_traffic(BYTES, 0);
    assert_whole(&result);
    assert_traffic(0, BYTES);
}

TEST(a_result_that_does_not_fit_is_written_out_as_batches_finish) {
    lazy_result result = run_lazily(BYTES / 2);
    assert_traffic(BYTES, BYTES);
    assert_in_range(current_stats().peak_device_bytes, 0, BYTES / 2);
    assert_whole(&result);
    assert_traffic(0, 0);
}

TEST(another_graph_uses_a_result_with_nothing_moved) {
    lazy_result result = run_lazily(0);
    assert_traffic(BYTES, 0);
    ferry_array *restored = zeros(FERRY_I32, SHAPE(D, H, W));
    run_and_finish(plan_inverting(result.array, restored));
    assert_traffic(0, 0);
    assert_memory_equal(read_back(restored), result.input, BYTES);
    assert_traffic(0, BYTES);
    assert_whole(&result);
    assert_traffic(0, BYTES);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(adding_100_in_batches_of_60_100_and_300_mb),
        cmocka_unit_test(in_place_in_batches_of_512_mb),
        cmocka_unit_test(sums_of_each_type_in_batches_of_50_mb),
        cmocka_unit_test(two_chained_tasks_whose_last_batch_is_short),
        cmocka_unit_test(a_task_with_no_input_sees_whole_indices),
        cmocka_unit_test(types_and_element_sizes_differ_within_a_task),
        cmocka_unit_test(any_view_is_fetched_whole_in_any_order_for_its_own_bytes),
        cmocka_unit_test(so_are_many_views_with_steps),
        cmocka_unit_test(a_result_that_fits_stays_although_its_input_does_not),
        cmocka_unit_test(a_result_that_does_not_fit_is_written_out_as_batches_finish),
        cmocka_unit_test(another_graph_uses_a_result_with_nothing_moved),
    };
    if (fy_workers_create(fy_allowed_cpus(), &workers) != FERRY_OK)
        return EXIT_FAILURE;
    int status = RUN_ON_DEVICE(argc, argv, tests);
    fy_workers_destroy(workers);
    return status;
}
