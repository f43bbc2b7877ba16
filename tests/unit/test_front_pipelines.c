/* What a pipeline lowers to, and the mistakes that are found before any launch. */
#include "base/math.h"
#include "base/text.h"
#include "lang/footprint.h"
#include "lang/ir/steps.h"
#include "support/front_end.h"

#include <math.h>
#include <string.h>

#define KERNELS                                                                                    \
    "kernel copy(in T a[n], out T b[n]) for (i < n) { b[i] = a[i]; }\n"                            \
    "kernel scale(in f32 a[n], f32 by, out f32 b[n], i32 add = 1) for (i < n) {\n"                 \
    "    b[i] = a[i] * by + add;\n"                                                                \
    "}\n"                                                                                          \
    "kernel bump(inout T a[n], T by = 1) for (i < n) { a[i] += by; }\n"                            \
    "kernel top(in T a[n], reduce(max) T r) for (i < n) { r = max(r, a[i]); }\n"                   \
    "kernel both(out f32 a[n], out f32 b[n]) for (i < n) { a[i] = b[i] = 1; }\n"                   \
    "kernel count(reduce(+) i32 r) for (i < times) { r++; }\n"                                     \
    "f32 twice(f32 x) { return 2 * x; }\n"

#define BODY(text)                                                                                 \
    KERNELS "pipeline p(in f32 src[n], out f32 dst[n], in u8 bytes[h][w], f32 gain) {\n" text      \
            "\n}\n"

typedef struct lowered {
    fy_module *module;
    const fy_signature *signature;
    fy_ir *ir;
} lowered;

static lowered lower(const char *source, fy_specials specials) {
    lowered made = {0};
    assert_ok(fy_module_parse(source, strlen(source), "k.fy", &made.module));
    assert_ok(fy_module_find(made.module, NULL, &made.signature));
    assert_ok(fy_lower(made.module, made.signature, &specials, &made.ir));
    assert_ok(fy_analyse(made.ir));
    return made;
}

static void release(lowered made) {
    fy_ir_free(made.ir);
    fy_module_free(made.module);
}

static ferry_scalar value_of(const fy_expr *expr, const fy_number *scalars) {
    ferry_scalar value;
    require(expr && fy_evaluate_scalar(expr, scalars, &value));
    return value;
}

static const fy_ir_step *call_of(const fy_ir *ir, int number) {
    const fy_ir_step *step = ir->steps;
    while (step->kind != FY_CALL_STEP || number-- > 0)
        require(++step < ir->steps + ir->step_count);
    return step;
}

TEST(calls_name_their_arrays_and_scalars) {
    lowered made = lower(KERNELS "pipeline p(in T src[n], out f32 dst[n / 2], i32 width = 3) {\n"
                                 "    i64 half = n / 2;\n"
                                 "    T same[n];\n"
                                 "    f32 sigma = width / 2.0, small[half];\n"
                                 "    copy(src, same);\n"
                                 "    both(small, dst);\n"
                                 "    scale(small, cos(sigma), dst);\n"
                                 "    bump(same, 65536 + width);\n"
                                 "    i32 r;\n"
                                 "    count(r, half + 1);\n"
                                 "}",
                         (fy_specials){.letters['T' - 'A'] = FERRY_U16});
    const fy_ir *ir = made.ir;
    const fy_number scalars[] = {{.i = 3}, {.i = 11}};
    require(made.signature->is_pipeline && ir->is_pipeline && !ir->body && ir->rank == 0);
    require(ir->temporary_count == 3 && ir->step_count == 3 + 5);
    assert_string_equal(ir->temporaries[1].name, "small");
    require(ir->temporaries[0].type == FERRY_U16 && ir->temporaries[2].rank == 0);
    assert_int_equal(value_of(ir->temporaries[1].shape[0], scalars).i, 5);

    const fy_ir_step *scale = call_of(ir, 2);
    assert_string_equal(scale->callee->name, "scale");
    require(scale->arrays[0].array == 3 && scale->arrays[1].array == 1 &&
            scale->position.line == 16);
    require(value_of(scale->scalars[0], scalars).f == cosf(1.5F));
    require(!scale->scalars[1] && !scale->scalars[2]);
    assert_int_equal(value_of(call_of(ir, 3)->scalars[0], scalars).i, 3);
    assert_int_equal(value_of(call_of(ir, 4)->scalars[0], scalars).i, 6);
    release(made);
}

TEST(an_argument_that_overflows_has_no_value) {
    lowered made = lower(BODY("scale(src, n * n, dst);"), (fy_specials){0});
    const fy_expr *square = made.ir->steps[0].scalars[0];
    ferry_scalar value;
    require(value_of(square, (fy_number[]){{0}, {.i = 3}}).f == 9);
    require(!fy_evaluate_scalar(square, (fy_number[]){{0}, {.i = INT64_MAX}}, &value));
    release(made);
}

TEST(an_array_for_a_scalar_makes_a_variant) {
    lowered made = lower(KERNELS "pipeline inner(in f32 a[n], f32 by, out f32 b[n]) {\n"
                                 "    scale(a, by, b);\n"
                                 "}\n"
                                 "pipeline p(in f32 src[n], out f32 dst[n], in u16 given) {\n"
                                 "    f32 peak;\n"
                                 "    top(src, peak);\n"
                                 "    scale(src, peak, dst, 2);\n"
                                 "    scale(src, given, dst);\n"
                                 "    scale(src, 2, dst);\n"
                                 "    inner(src, peak, dst);\n"
                                 "}",
                         (fy_specials){0});
    const fy_ir_step *calls = call_of(made.ir, 0);
    const fy_signature *variant = calls[1].callee;
    require(variant == calls[2].callee && calls[3].callee->array_count == 2);
    require(variant->array_count == 3 && variant->arrays[1].role == FERRY_IN);
    require(variant->arrays[1].rank == 0 && calls[1].arrays[1].array == 3 &&
            calls[2].arrays[1].array == 2);
    assert_string_equal(variant->scalars[0].name, "add");
    assert_int_equal(value_of(calls[1].scalars[0], NULL).i, 2);

    fy_specials specials = {0};
    specials.letters[variant->arrays[1].letter - 'A'] = FERRY_U16;
    fy_ir *ir;
    assert_ok(fy_lower(made.module, variant, &specials, &ir));
    require(ir->arrays[1].type == FERRY_U16 && ir->body->kind == FY_LOAD);
    require(ir->body->access->array == 1);
    fy_ir_free(ir);
    assert_ok(fy_lower(made.module, calls[4].callee, &specials, &ir));
    require(ir->steps[0].callee == variant && ir->steps[0].arrays[1].array == 1);
    fy_ir_free(ir);
    release(made);
}

TEST(the_outermost_pipeline_is_the_default) {
    lowered made = lower(KERNELS "pipeline a() { b(); } pipeline b() {}", (fy_specials){0});
    assert_string_equal(made.signature->name, "a");
    release(made);

    const char *source = KERNELS "pipeline good() {} pipeline bad() { nothing(); }";
    fy_module *module;
    const fy_signature *signature;
    assert_ok(fy_module_parse(source, strlen(source), "k.fy", &module));
    assert_fails(fy_module_find(module, NULL, &signature), FERRY_ERROR_ARGUMENT, "good, bad");
    assert_fails(fy_module_find(module, "bad", &signature), FERRY_ERROR_SOURCE, "'nothing'");
    assert_ok(fy_module_find(module, "good", &signature));
    assert_ok(fy_module_find(module, "copy", &signature));
    fy_module_free(module);
}

TEST(bad_statements) {
    static const mistake mistakes[] = {
        {"pipeline p(in u8 a[n] `clamp) {}", "put it on the kernel"},
        {"pipeline p(in u8 a[n]) `for (i < n) {}", "no 'for'"},
        {BODY("if (n) { `u8 t[n]; }"), "declare this before the 'if'"},
        {BODY("`for (;;) copy(src, dst);"), "as in 'for (t < steps)'"},
        {BODY("`{ copy(src, dst); }"), "cannot have '{'"},
        {BODY("for (`n < 3) copy(src, dst);"), "already declared"},
        {BODY("for (t < 3) { f32 `gain; }"), "already declared"},
        {BODY("for (t < `gain) copy(src, dst);"), "must be an integer"},
        {BODY("for (t < 3) {} copy(src[`t:], dst);"), "unknown name 't'"},
        {BODY("while (n `> 2) copy(src, dst);"), "no call can change this condition"},
        {BODY("`break;"), "not inside a loop"},
        {BODY("for (t < 3) `continue;"), "cannot have 'continue'"},
        {BODY("`return;"), "cannot have 'return'"},
        {BODY("dst[0] `= 1;"), "nothing in it can be assigned"},
        {BODY("`gain;"), "this is none of those"},
        {BODY("f32 t[2] = `{1, 2};"), "no initialiser"},
        {BODY("f32 `t[];"), "needs a size"},
        {BODY("f32 t[`m];"), "unknown name 'm'"},
        {BODY("f32 t[`gain];"), "must be an integer"},
        {BODY("i32 r; f32 t[`r];"), "'r' is read before any call has written it"},
        {BODY("f32 t[`src];"), "'src' is an array"},
        {BODY("f32 `src[n];"), "already declared"},
        {BODY("`U t[n];"), "type letter 'U'"},
        {BODY("f32 x = 1 + `src;"), "'src' is an array"},
        {"i32 root(i32 x) { while (x > 9) x /= 2; return x; }\n"
         "pipeline p(i32 size) { i32 x = `root(size); }",
         "plain arithmetic"},
        {BODY("f32 x = `copy(1, 2);"), "'copy' is a kernel"},
        {"pipeline q() {} kernel k() { `q(); } pipeline p() { k(); q(); }", "'q' is a pipeline"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_calls) {
    static const mistake mistakes[] = {
        {BODY("`scael(src, 1, dst);"), "did you mean 'scale'"},
        {BODY("`twice(1);"), "is a helper"},
        {BODY("`scale(src, 1);"), "given 2; 'b' is missing"},
        {BODY("`scale(src, 1, dst, 2, 3);"), "takes 4 arguments, but is given 5"},
        {BODY("i32 r; `count(r);"), "'times' is missing"},
        {BODY("copy(`scr, dst);"), "did you mean 'src'"},
        {BODY("copy(`gain, dst);"), "takes an array"},
        {BODY("copy(`bytes[0][0], dst);"), "this part of 'bytes' has 0"},
        {BODY("copy(`bytes, dst);"), "has 1 axis, but 'bytes' has 2"},
        {BODY("u8 t[n]; scale(src, 1, `t);"), "array of f32, but 't' holds u8"},
        {BODY("u8 t[n]; copy(src, `t);"), "type T of 'copy' is f32 in 'src' but u8 in 't'"},
        {BODY("scale(src, `src, dst);"), "takes a number"},
        {BODY("bump(`src);"), "'bump' writes 'src'"},
        {BODY("both(dst, `dst);"), "two outputs"},
        {BODY("f32 t[n]; copy(`t, dst);"), "'copy' reads 't' before any call"},
        {BODY("f32 t[n]; copy(`t, t);"), "'copy' reads 't' before any call"},
        {BODY("f32 t[n]; bump(`t);"), "'bump' reads 't' before any call"},
        {BODY("f32 t; scale(src, `t, dst);"), "'scale' reads 't' before any call"},
        {BODY("bump(`dst);"), "'bump' reads 'dst' before any call"},
        {BODY("for (t < n) swap(dst, `src);"), "'swap' writes 'src'"},
        {BODY("u8 t[n]; `swap(dst, t);"), "one type and shape"},
        {BODY("swap(`dst[1:], dst);"), "takes whole arrays"},
        {BODY("`swap(dst);"), "takes 2 arguments"},
        {BODY("f32 t[n]; swap(t, dst); copy(`dst, t);"), "before any call"},
        {BODY("f32 t[n]; copy(src, dst); swap(t, dst); copy(`dst, t);"), "swaps it with 't'"},
        {BODY("swap(dst, `dts);"), "unknown name 'dts'"},
        {BODY("copy(src[0:2`:1], dst);"), "has no step"},
        {BODY("copy(`src[0][1:], dst);"), "is given 2 indices"},
        {BODY("copy(src[`gain:], dst);"), "must be an integer"},
        {BODY("scale(src, 1 + src[0`:1], dst);"), "a slice is not a number"},
        {BODY("f32 t; scale(src, 1 / `t, dst);"), "'t' is read before any call"},
        {BODY("f32 x = src[0]; top(src, `x);"), "a name for a value"},
        {BODY("f32 x = sizeof(`src);"), "'src' is an array"},
        {KERNELS "pipeline p(in u8 a[n], reduce(max) u8 r) { for (t < n) top(a, `r); }",
         "outside any loop"},
        {"pipeline p(out u8 `a[n]) {}", "no call writes the output 'a'"},
        {"pipeline p(reduce(+) u8 `a) {}", "no call writes the output 'a'"},
        {KERNELS "pipeline p(in u8 a[n], reduce(min) u8 r) { top(a, `r); }", "its operator"},
        {"pipeline p() { `p(); }", "calls itself;"},
        {"pipeline p() { q(); } pipeline q() { r(); } pipeline r() { `q(); }", "by way of another"},
        {"kernel k() { `x = 1; } pipeline q() { k(); } pipeline p() { q(); }", "unknown name 'x'"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

#define GIVEN_ARRAY(callee) KERNELS callee " pipeline p(in i32 r, out f32 a[n]) { k(a, `r); }"

TEST(some_scalars_cannot_come_from_arrays) {
    static const mistake mistakes[] = {
        {GIVEN_ARRAY("kernel k(out f32 a[n], const i32 s) {}"), "it is const"},
        {GIVEN_ARRAY("kernel k(out f32 a[s + 1], i32 s) {}"), "it sizes an array"},
        {GIVEN_ARRAY("kernel k(out f32 a[n], i32 s) for (i < s) {}"), "it bounds an index"},
        {GIVEN_ARRAY("pipeline k(out f32 a[n], i32 s) { f32 t[s]; }"), "it sizes a temporary"},
        {GIVEN_ARRAY("pipeline k(out f32 a[n], f32 s) {}"), "but 'r' holds i32"},
        {GIVEN_ARRAY("pipeline k(out f32 a[n], i32 s) { for (t < n) { f32 u[s]; } }"),
         "it sizes a temporary"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(a_letter_is_checked_once_it_is_known) {
    const char *source = KERNELS "pipeline p(in T a[n], out f32 b[n]) { scale(a, 2, b); }";
    release(lower(source, (fy_specials){.letters['T' - 'A'] = FERRY_F32}));
    fy_ir *ir;
    assert_fails(
        run_front_end(source, strlen(source), &(fy_specials){.letters['T' - 'A'] = FERRY_U8}, &ir),
        FERRY_ERROR_SOURCE, "'a' holds u8");
    check_mistake((mistake){KERNELS "pipeline p(in T a[n], out f32 b[n]) { scale(a, 2, b); `x(); }",
                            "unknown kernel"});
}

/* Pipeline 0 has the body, and each of the next `levels` calls the one before it `calls` times. */
static ferry_status run_nested(const char *body, int levels, int calls) {
    fy_text source = {0};
    fy_text_print(&source, "pipeline p0() { %s }\n", body);
    for (int level = 1; level <= levels; level++) {
        fy_text_print(&source, "pipeline p%d() {", level);
        for (int i = 0; i < calls; i++)
            fy_text_print(&source, " p%d();", level - 1);
        fy_text_print(&source, " }\n");
    }
    ferry_status status = run_front_end(source.data, source.length, NULL, NULL);
    fy_text_free(&source);
    return status;
}

TEST(limits_count_nested_pipelines) {
    assert_ok(run_nested("f32 t;", 1, 1024));
    assert_fails(run_nested("", 1, 1025), FERRY_ERROR_SOURCE, "more than 1024 calls");
    assert_fails(run_nested("", 15, 100), FERRY_ERROR_SOURCE, "more than 1024 calls");
    assert_fails(run_nested("f32 t, u;", 1, 513), FERRY_ERROR_SOURCE, "more than 1024 temporaries");
    assert_ok(run_nested("", 15, 1));
    assert_fails(run_nested("", 16, 1), FERRY_ERROR_SOURCE, "more than 16 deep");
}

/* Calls number `ways`, each passing an array for another set of the kernel's scalars. */
static ferry_status run_variants(int scalars, int ways, bool all_arrays) {
    fy_text source = {0};
    fy_text_print(&source, "kernel k(in u8 a");
    for (int i = 0; i < scalars; i++)
        fy_text_print(&source, ", u8 s%d", i);
    fy_text_print(&source, ") {}\npipeline p(in u8 a) {\n");
    for (int64_t way = 1; way <= ways; way++) {
        fy_text_print(&source, "k(a");
        for (int i = 0; i < scalars; i++)
            fy_text_print(&source, all_arrays || way >> i & 1 ? ", a" : ", 0");
        fy_text_print(&source, ");\n");
    }
    fy_text_print(&source, "}");
    ferry_status status = run_front_end(source.data, source.length, NULL, NULL);
    fy_text_free(&source);
    return status;
}

TEST(variants_have_limits) {
    assert_ok(run_variants(11, 1024, false));
    assert_fails(run_variants(11, 1025, false), FERRY_ERROR_SOURCE, "1024 different ways");
    assert_ok(run_variants(31, 1, true));
    assert_fails(run_variants(32, 1, true), FERRY_ERROR_SOURCE, "more than 32 arrays");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_name_their_arrays_and_scalars),
        cmocka_unit_test(an_argument_that_overflows_has_no_value),
        cmocka_unit_test(an_array_for_a_scalar_makes_a_variant),
        cmocka_unit_test(the_outermost_pipeline_is_the_default),
        cmocka_unit_test(bad_statements),
        cmocka_unit_test(bad_calls),
        cmocka_unit_test(some_scalars_cannot_come_from_arrays),
        cmocka_unit_test(a_letter_is_checked_once_it_is_known),
        cmocka_unit_test(limits_count_nested_pipelines),
        cmocka_unit_test(variants_have_limits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
