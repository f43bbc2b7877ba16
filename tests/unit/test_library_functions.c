/* The shader library's math functions, against the C library. */
#include "support/shader_builtins.h"

#include "lang/library/special_f32.h"
#include "lang/library/special_f64.h"
#include "support/flushing.h"
#include "support/math_reference.h"

#ifndef ROUNDS
#define ROUNDS 20000
#endif

/* The emitter writes these itself. */
#define fmin_f32 fminf
#define fmax_f32 fmaxf
#define fmin_f64 fmin
#define fmax_f64 fmax

#define CALL_1(name) (single ? call_unary(flush, name##_f32, a) : name##_f64(x[0]))
#define CALL_2(name) (single ? call_binary(flush, name##_f32, a, b) : name##_f64(x[0], x[1]))
#define CALL_3(name)                                                                               \
    (single ? call_ternary(flush, name##_f32, a, b, c) : name##_f64(x[0], x[1], x[2]))
#define CASE(id, name, operands)                                                                   \
    case FY_FN_##id: return CALL_##operands(name);

static f64 evaluate(fy_function function, const math_case *at, bool flush) {
    const f64 *x = at->operands;
    f32 a = (f32)x[0], b = (f32)x[1], c = (f32)x[2];
    bool single = at->type == FERRY_F32;
    switch (function) {
        FY_FUNCTIONS(CASE)
    default: return NAN;
    }
}

static f64 allowed_error(fy_function function) {
    bool special = function >= FY_FN_ERFC && function <= FY_FN_LGAMMA;
    return math_is_exact(function) ? 0 : special ? 8 : 4;
}

static void check_accuracy(ferry_type type, bool flush) {
    for (fy_function function = 0; function < FY_FUNCTION_COUNT; function++) {
        if (function == FY_FN_FMIN || function == FY_FN_FMAX || (flush && function == FY_FN_FDIM))
            continue;
        rng random = {function};
        for (int i = 0; i < ROUNDS; i++) {
            math_case at = math_case_at(function, type, i, &random);
            f64 got = evaluate(function, &at, flush), error = math_error(function, &at, got);
            if (!(error <= allowed_error(function)))
                fail_with("%s(%a, %a, %a) is %a, %g ulp out", math_name(function), at.operands[0],
                          at.operands[1], at.operands[2], got, error);
        }
    }
}

TEST(f32_functions_are_accurate) {
    check_accuracy(FERRY_F32, false);
}

TEST(f32_functions_are_accurate_when_denormals_are_flushed) {
    check_accuracy(FERRY_F32, true);
}

TEST(f64_functions_are_accurate) {
    check_accuracy(FERRY_F64, false);
}

/* People truncate these to integers. */
TEST(whole_results_are_exact) {
    for (int base = 2; base < 300; base++) {
        f64 power = base;
        for (int n = 1; power < 0x1p53; n++, power *= base) {
            require(pow_f64(base, n) == power);
            require(power > 0x1p24 || pow_f32((f32)base, (f32)n) == power);
            require(base != 10 || (log10_f64(power) == n && log10_f32((f32)power) == (f32)n));
            require(base != 2 || (log2_f64(power) == n && log2_f32((f32)power) == (f32)n));
            require(base != 2 || (exp2_f64(n) == power && exp2_f32((f32)n) == power));
            require(n != 3 || cbrt_f64(power) == base);
            require(n != 3 || power > 0x1p24 || cbrt_f32((f32)power) == (f32)base);
        }
    }
    f64 factorial = 1;
    for (int n = 1; n <= 23; factorial *= n++)
        require(tgamma_f64(n) == factorial && (n > 14 || tgamma_f32((f32)n) == factorial));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(f32_functions_are_accurate),
        cmocka_unit_test(f32_functions_are_accurate_when_denormals_are_flushed),
        cmocka_unit_test(f64_functions_are_accurate),
        cmocka_unit_test(whole_results_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
