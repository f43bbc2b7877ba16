/* Accumulators of each encoding, under threads that interrupt each other: held in private, staged
 * in group memory, and updated in place. The interpreter is the reference, and runs the finishers.
 */
#include "backends/backends.h"
#include "base/math.h"
#include "lang/accumulator.h"
#include "lang/compile.h"
#include "support/gpu_on_host.h"
#include "support/interpreter.h"
#include "support/sample_kernels.h"
#include "support/test.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { COUNT = 1500, BINS = 3, PLACES = 3, OPERATORS = 4, ARRAYS = 1 + PLACES * OPERATORS };

/* The last is too large for a stage, but only its first few elements are used. */
static const struct {
    const char *shape, *index;
    int size;
} places[PLACES] = {{"", "", 1}, {"[3]", "[bin]", BINS}, {"[5000]", "[bin]", 5000}};

/* `big` cancels, but only in a sum that is compensated. */
static fy_ir *make_kernel(ferry_type type) {
    static const char *const operators[OPERATORS] = {"+", "*", "min", "max"};
    const char *name = ferry_type_name(type);
    fy_text text = {0};
    fy_text_print(&text, "kernel fold(in %s a[%d], %s big", name, COUNT, name);
    for (int i = 0; i < PLACES * OPERATORS; i++)
        fy_text_print(&text, ", reduce(%s) %s r%d%s", operators[i % OPERATORS], name, i,
                      places[i / OPERATORS].shape);
    fy_text_print(&text, ") for (i < %d) {\n%s v = a[i];\ni32 bin = i %% %d;\n", COUNT, name, BINS);
    for (int i = 0; i < PLACES * OPERATORS; i += OPERATORS) {
        const char *at = places[i / OPERATORS].index;
        fy_text_print(&text, "r%d%s += big; r%d%s += v; r%d%s -= big;\n", i, at, i, at, i, at);
        fy_text_print(&text, "r%d%s *= %s;\n", i + 1, at,
                      fy_is_float(type) ? "i % 200 == 0 ? 1.5 : v < 0 ? -1.0 : 1.0" : "v | 1");
        fy_text_print(&text, "r%d%s = min(r%d%s, v);\n", i + 2, at, i + 2, at);
        fy_text_print(&text, "r%d%s = max(r%d%s, v);\n", i + 3, at, i + 3, at);
    }
    fy_text_print(&text, "}");
    fy_ir *ir = lower_source(text.data);
    fy_text_free(&text);
    return ir;
}

static int size_of(int array) {
    return array == 0 ? COUNT : places[(array - 1) / OPERATORS].size;
}

static void *zeroed(size_t count, size_t size) {
    void *memory = calloc(count, size);
    require(memory);
    return memory;
}

/* Floats are whole, and small enough for their sums to be exact. */
static void *random_elements(ferry_type type, rng *random) {
    void *elements = zeroed(COUNT, sizeof(double));
    random_bytes(random, elements, COUNT * sizeof(double));
    for (int i = 0; i < COUNT && type == FERRY_F32; i++)
        ((float *)elements)[i] = (float)random_between(random, -999, 999);
    for (int i = 0; i < COUNT && type == FERRY_F64; i++)
        ((double *)elements)[i] = (double)random_between(random, INT32_MIN, INT32_MAX);
    return elements;
}

static fy_number *numbers_from(ferry_type type, const char *bytes, int count) {
    fy_number *numbers = zeroed((size_t)count, sizeof *numbers);
    for (int i = 0; i < count; i++)
        numbers[i] = fy_load_number(type, bytes + i * ferry_type_size(type));
    return numbers;
}

/* Of the first few accumulators; to be freed. */
static fy_number *finish(const fy_ir_array *array, fy_target target, const char *accumulators) {
    fy_accumulator accumulator = fy_accumulator_of(array, target);
    int count = array->rank > 0 ? BINS : 1, words = count * accumulator.count;
    fy_text source = {0};
    fy_write_finisher(array, target, &source);
    fy_ir *ir = lower_source(source.data);
    fy_values values = {.scalars = {{.i = count}}, .shapes = {{words}, {count}}};
    fy_number *results = zeroed(BINS, sizeof *results);
    interpreter machine = {
        ir, &values, {numbers_from(accumulator.word, accumulators, words), results}};
    interpret(&machine, &(fy_box){.end = {count}});
    assert_false(machine.faulted);
    free(machine.arrays[0]);
    fy_ir_free(ir);
    fy_text_free(&source);
    return results;
}

/* Allocates the bindings of the fault word and of the accumulators. */
static void run_shader(const fy_ir *ir, fy_target target, const fy_values *values,
                       char **bindings) {
    fy_window windows[ARRAYS];
    bindings[0] = zeroed(1, sizeof(uint32_t));
    for (int i = 0; i < ARRAYS; i++) {
        fy_accumulator element = {ir->arrays[i].type, 1};
        if (i > 0)
            element = fy_accumulator_of(&ir->arrays[i], target);
        size_t size = (size_t)element.count * ferry_type_size(element.word);
        windows[i] = (fy_window){{true, {{1, {0}, {size_of(i)}}}}, .strides = {(int64_t)size}};
        if (i > 0)
            bindings[i + 1] = zeroed((size_t)size_of(i), size);
    }
    fy_variant variant = plain_variant(ir, 0, true);
    fy_call call = {values,  {.end = {COUNT}}, {.end = {COUNT}},
                    windows, .max_groups = 5,  .processors = 2};
    fy_native_kernel kernel;
    fy_arguments arguments;
    build_gpu_on_host(ir, &variant, target, &kernel);
    fy_lay_out_call(ir, &variant, target, &call, &arguments);
    run_gpu_on_host(&kernel, &arguments, bindings, NULL);
    fy_native_unload(&kernel);
    assert_int_equal(fy_load_number(FERRY_U32, bindings[0]).u, 0);
}

/* Starts each result from its identity, as a finisher reads that from zeros. */
static void run_reference(interpreter *machine, const char *elements) {
    const fy_ir *ir = machine->ir;
    machine->arrays[0] = numbers_from(ir->arrays[0].type, elements, COUNT);
    for (int i = 1; i < ARRAYS; i++)
        machine->arrays[i] =
            finish(&ir->arrays[i], (fy_target){FY_DIALECT_C}, (char[16 * BINS]){0});
    interpret(machine, &(fy_box){.end = {COUNT}});
}

static void check(ferry_type type, fy_target target) {
    fy_ir *ir = make_kernel(type);
    char *bindings[FY_MAX_BINDINGS] = {NULL, random_elements(type, &(rng){type})};
    fy_values values = {0};
    for (int i = 0; i < ARRAYS; i++)
        values.shapes[i][0] = size_of(i);
    interpreter expected = {ir, &values};
    run_reference(&expected, bindings[1]);
    values.scalars[0] = fy_is_float(type) ? (fy_number){.f = ldexp(1, type == FERRY_F32 ? 28 : 70)}
                                          : (fy_number){.i = INT32_MAX};
    run_shader(ir, target, &values, bindings);
    for (int i = 1; i < ARRAYS; i++) {
        fy_number *got = finish(&ir->arrays[i], target, bindings[i + 1]);
        for (int bin = 0; bin < fy_min(size_of(i), BINS); bin++)
            if (got[bin].u != expected.arrays[i][bin].u)
                fail_with("%s %s[%d] is wrong", ferry_type_name(type), ir->arrays[i].name, bin);
        free(got);
    }
    for (int i = 0; i <= ARRAYS; i++) {
        free(expected.arrays[i]);
        free(bindings[i]);
    }
    fy_ir_free(ir);
}

static void check_each_type(fy_target target) {
    static const ferry_type types[] = {FERRY_I32, FERRY_I64, FERRY_F32, FERRY_F64};
    for (int i = 0; i < FY_COUNT_OF(types); i++)
        check(types[i], target);
}

TEST(with_wide_atomics) {
    check_each_type((fy_target){FY_DIALECT_GLSL, .cuts_loops = true});
}

TEST(without_wide_atomics) {
    check_each_type((fy_target)FY_WGSL_TARGET);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(with_wide_atomics),
        cmocka_unit_test(without_wide_atomics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
