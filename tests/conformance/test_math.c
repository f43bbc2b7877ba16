/* Every math function is within the 16 ulp that range analysis allows for, and keeps to C's special
 * cases. Devices that use Ferry's own library also agree bit for bit. */
#include "support/fixture.h"
#include "support/library_on_host.h"

#include <stdio.h>
#include <string.h>

enum { CASES = 4096, ALLOWED_ULPS = 16 };

static bool uses_shader_library;

static ferry_kernel *compile_call(fy_function function) {
    static const char *const operands[] = {"", "x[0][i]", "x[0][i], x[1][i]",
                                           "x[0][i], x[1][i], x[2][i]"};
    char source[256];
    snprintf(source, sizeof source,
             "kernel apply(in T x[3][n], out T y[n]) for (i < n) { y[i] = %s(%s); }",
             math_name(function), operands[math_operands(function)]);
    return compile(source);
}

static const void *apply(fy_function function, ferry_type type, const math_case *cases) {
    void *x = host_memory(ferry_type_size(type) * 3 * CASES);
    for (int i = 0; i < 3 * CASES; i++) {
        double operand = cases[i % CASES].operands[i / CASES];
        if (type == FERRY_F32)
            ((float *)x)[i] = (float)operand;
        else
            ((double *)x)[i] = operand;
    }
    ferry_array *y = zeros(type, SHAPE(CASES));
    assert_ok(ferry_launch(compile_call(function),
                           ARGS({"x", wrap(x, type, SHAPE(3, CASES))}, {"y", y})));
    return read_back(y);
}

static void check_function(fy_function function, ferry_type type) {
    math_case *cases = host_memory(CASES * sizeof *cases);
    rng random = {1000 + function};
    for (int i = 0; i < CASES; i++)
        cases[i] = math_case_at(function, type, i, &random);
    const void *results = apply(function, type, cases);
    for (int i = 0; i < CASES; i++) {
        const math_case *at = &cases[i];
        double got = type == FERRY_F32 ? ((const float *)results)[i] : ((const double *)results)[i];
        if (math_may_flush(function, at))
            continue;
        expect_within(function, at, got, math_is_exact(function) ? 0 : ALLOWED_ULPS);
        if (uses_shader_library && !math_is_exact(function))
            expect_identical(function, at, got, library_result(function, at, false));
    }
}

#define DEFINE_TESTS(id, name, operands)                                                           \
    TEST(name##_in_f32) {                                                                          \
        check_function(FY_FN_##id, FERRY_F32);                                                     \
    }                                                                                              \
    TEST(name##_in_f64) {                                                                          \
        check_function(FY_FN_##id, FERRY_F64);                                                     \
    }
FY_FUNCTIONS(DEFINE_TESTS)

#define LIST_TESTS(id, name, operands)                                                             \
    cmocka_unit_test(name##_in_f32), cmocka_unit_test(name##_in_f64),

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {FY_FUNCTIONS(LIST_TESTS)};
    uses_shader_library = argc > 1 && (strstr(argv[1], "vulkan") || strstr(argv[1], "webgpu"));
    return RUN_ON_DEVICE(argc, argv, tests);
}
