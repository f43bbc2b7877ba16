/* Each mistake gets its own message, at the right place. */
#include "base/math.h"
#include "base/text.h"
#include "support/front_end.h"

#include <stdio.h>
#include <string.h>

#define BODY(text)                                                                                 \
    "kernel k(in f32 src[n], out f32 dst[n], inout i32 grid[h][w], reduce(+) i32 sum,\n"           \
    "         reduce(min) f32 least[n], f32 gain) for (i < n) {\n" text "\n}\n"

TEST(bad_tokens) {
    static const mistake mistakes[] = {
        {"`#include <math.h>\n", "no preprocessor"},
        {"`#include \"a.fy\"\n", "'import' for a file"},
        {"import `\u201ca.fy\u201d;", "type a plain \""},
        {BODY("`/* open"), "comment is never closed"},
        {BODY("printf(`\"x\");"), "no strings"},
        {BODY("`# a remark"), "use //"},
        {BODY("dst[i] = `$x;"), "unexpected character '$'"},
        {BODY("dst[i] = 1 `\xe2\x88\x92 2;"), "unexpected character '\xe2\x88\x92'"},
        {BODY("dst[i] = `\x01;"), "unexpected byte 0x01"},
        {"`\xff\xfek", "UTF-16"},
        {BODY("dst[i] = `1.2.3;"), "not a valid number"},
        {BODY("dst[i] = `12px;"), "not a valid number"},
        {BODY("dst[i] = `0x;"), "not a valid number"},
        {BODY("dst[i] = `0b12;"), "not a valid number"},
        {BODY("dst[i] = `1e+;"), "not a valid number"},
        {BODY("dst[i] = `0x1.8;"), "not a valid number"},
        {BODY("dst[i] = `09;"), "octal"},
        {BODY("dst[i] = `18446744073709551616;"), "does not fit in 64 bits"},
        {BODY("dst[i] = `1e39f;"), "too large for f32"},
        {BODY("dst[i] = `1e99999999999999999999;"), "too large for f64"},
        {BODY("dst[i] = `'ab';"), "one ASCII character"},
        {BODY("dst[i] = `'';"), "one ASCII character"},
        {BODY("dst[i] = `'a;"), "never closed"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(habits_from_python) {
    static const mistake mistakes[] = {
        {BODY("dst[i] = src[i]`**2;"), "pow(x, y)"},
        {BODY("f32 x = 2; x `**= 2;"), "pow(x, y)"},
        {BODY("dst[i] = src[i] `^ 2;"), "pow()"},
        {BODY("dst[i] = grid[i`, i];"), "grid[y][x]"},
        {BODY("dst[i] = src[i`:n];"), "no slices"},
        {BODY("dst[i] = grid[`:][0];"), "no slices"},
        {BODY("if (i > 0 `and i < 9) return;"), "'&&'"},
        {BODY("if (i > 0 `or i < 9) return;"), "'||'"},
        {BODY("if (`not i) return;"), "'!'"},
        {BODY("if (`not (i > 0)) return;"), "'!'"},
        {BODY("if (0 < i `< 9) return;"), "do not chain"},
        {BODY("if (i) return; `elif (n) { return; }"), "'else if'"},
        {BODY("dst[i] = 1 `if i else 2;"), "c ? a : b"},
        {BODY("dst[i] = `where(i, 1, 2);"), "c ? a : b"},
        {BODY("dst[i] = `i // 2;"), "starts a comment"},
        {BODY("dst[i] = `True;"), "'true'"},
        {BODY("dst[i] = np`.sqrt(2);"), "no modules"},
        {BODY("dst[i] = src`.shape[0];"), "names its extents"},
        {BODY("dst[i] = `len(src);"), "an extent"},
        {BODY("f32 w[2] = `[1, 2];"), "no lists"},
        {BODY("for `k in range(3) {}"), "as in C"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(what_c_has_and_kernels_lack) {
    static const mistake mistakes[] = {
        {"kernel k(in f32 `*src) {}", "no pointers"},
        {BODY("f32 `*p;"), "no pointers"},
        {BODY("dst[i] = `*src;"), "no pointers"},
        {BODY("dst[i] = `&gain;"), "no pointers"},
        {BODY("dst[i] = (u8 `*)src;"), "no pointers"},
        {BODY("dst[i] = src`->x;"), "no pointers"},
        {BODY("dst[i] = src`.x;"), "no structs"},
        {BODY("`goto end;"), "no goto"},
        {BODY("`end: return;"), "no labels"},
        {"`struct s { int x; };", "no struct"},
        {BODY("`long double x;"), "do not make a type"},
        {BODY("`static int calls;"), "only a 'const' can be static"},
        {"`f32 gain = 1;", "must be const"},
        {"`pipline p(in u8 a[n]) {}", "did you mean 'pipeline'"},
        {"i32 f(i32 x) { return `f(x); }" BODY("f(1);"), "calls itself; recursion"},
        {"void f() { g(); } void g() { `f(); }" BODY("f();"), "by way of another"},
        {"const i32 a = b, b = `a;" BODY("sum += a;"), "in terms of itself"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_syntax) {
    static const mistake mistakes[] = {
        {BODY("dst[i] = 1`\ndst[i] = 2;"), "expected ';'"},
        {BODY("dst[i] = (1 + 2`;"), "expected ')', but found ';'"},
        {BODY("dst[i] = `;"), "expected an expression"},
        {"kernel k() `{ if (1) {}", "never closed"},
        {"kernel k(`\n\n", "the source ends"},
        {BODY("grid[1`, 2] = 0;"), "its own brackets"},
        {"kernel k(in u8 a[h`, w]) {}", "its own brackets"},
        {BODY("gain + 1 `= 2;"), "needs a variable or an array element"},
        {BODY("`else return;"), "found 'else'"},
        {BODY("`case 1: return;"), "directly inside a switch"},
        {BODY("switch (i) { `return; }"), "starts with 'case'"},
        {BODY("const i32 `x;"), "needs a value"},
        {BODY("`void x;"), "can be void"},
        {BODY("i32 `f() {}"), "at file scope"},
        {"kernel k() for (`i64 i = 0; i < 4; i++) {}", "as in 'for (y < h, x < w)'"},
        {"`void k(out u8 a[n]) for (i < n) {}", "write 'kernel k(...)'"},
        {"kernel k() {}\nkernel `k() {}", "already defined, on line 1"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(misspellings) {
    static const mistake mistakes[] = {
        {BODY("dst[i] = `scr[i];"), "unknown name 'scr'; did you mean 'src'?"},
        {BODY("dst[i] = `M_Pi;"), "did you mean 'M_PI'?"},
        {"const f32 SCALE = 2;" BODY("dst[i] = `scale;"), "did you mean 'SCALE'?"},
        {BODY("dst[i] = `sqtr(2);"), "unknown function 'sqtr'; did you mean 'sqrt'?"},
        {"void blend() {}" BODY("`blnd();"), "did you mean 'blend'?"},
        {BODY("`flaot x = 1;"), "unknown type 'flaot'; did you mean 'float'?"},
        {"kernel k(in `uint8 a[n]) {}", "did you mean 'u8'?"},
        {"kernel k(in `float64 a[n]) {}", "did you mean 'f64'?"},
        {"kernel k(in u8 a[n] `clmap) {}", "did you mean 'clamp'?"},
        {"kernel k(`inuot u8 a[n]) {}", "did you mean 'inout'?"},
        {"`kernal k() {}", "did you mean 'kernel'?"},
        {BODY("dst[i] = `bitcast(void, 1u);"), "void has no bits"},
        {"f32 f() { return `gain; }" BODY("f();"), "sees only what is passed"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_parameters) {
    static const mistake mistakes[] = {
        {"kernel k(`u8 a[n]) {}", "needs a role"},
        {"kernel k(out u8 `a[h zero][w wrap]) {}", "only an 'in' array can have a border"},
        {"kernel k(out u8 a[n] `fill(1)) {}", "only an 'in' array can have a border"},
        {"kernel k(in u8 a[h `warp][w]) {}", "did you mean 'wrap'"},
        {"kernel k(in u8 a[n] fill`) {}", "expected '('"},
        {"kernel k(in u8 a[n] fill(`a[0])) {}", "scalars, extents and constants"},
        {"kernel k(out u8 a[n] `border(BORDER_ZERO)) {}", "only an 'in' array can have a border"},
        {"kernel k(in u8 a[n] border(`m), i32 m) {}", "constants and const scalars"},
        {"kernel k(in u8 a[n] border(`7)) {}", "to 6 (BORDER_FILL), not 7"},
        {"kernel k(in u8 a[n] border(m, `v), const i32 m) {}", "unknown name 'v'"},
        {"kernel k(in u8 a[n] fill(`i)) for (i < n) {}", "unknown name 'i'"},
        {"void f(u8 `a[n clamp]) {}", "a border belongs on the kernel's array"},
        {"kernel k(in u8 a[n]) for (`0.5 <= i < n) {}", "must be an integer"},
        {"kernel k(in u8 a[n]) for (y < n, `y <= x < n) {}", "plain arithmetic"},
        {"kernel k(in u8 a[n]) for (`1 <= i < n) group (8) {}", "has no lower bound"},
        {"kernel k(out u8 a[n] `clamp) {}", "only an 'in' array can have a border"},
        {"kernel k(reduce(`-) i32 r) {}", "expected +, *, min or max"},
        {"kernel k(reduce(+) bool `r) {}", "only with min (all) or max (any)"},
        {"kernel k(in u8 `a[]) {}", "needs a size or a name"},
        {"kernel k(in u8 a[1][1][1][1][1][1][1][1]`[1]) {}", "at most 8 axes"},
        {"kernel k(in u8 a[n], f32 `a) {}", "already declared"},
        {"kernel k(in u8 a[n]) for (i < n, `i < n) {}", "already declared"},
        {"kernel k(in u8 a[`n / 2]) {}", "unknown name 'n'"},
        {"kernel k(in u8 a[`s], f32 s) {}", "must be an integer, not f32"},
        {"kernel k(in u8 a[n]) for (i < n, j < `i) {}", "plain arithmetic"},
        {"kernel k(in u8 a[n]) for (i < `a[0]) {}", "plain arithmetic"},
        {"kernel k(out u8 a[1 `<< 63]) {}", "overflows 64 bits"},
        {"kernel k(`T x) {}", "type letter 'T'"},
        {"kernel k(u8 x = `256) {}", "does not fit in u8"},
        {"kernel k(u32 x = `-1) {}", "does not fit in u32"},
        {"kernel k(i32 x = `0.5) {}", "does not fit in i32"},
        {"kernel k(f32 x = `exp(1)) {}", "must be a constant"},
        {"kernel k(in u8 a[n] `= 0) {}", "only a kernel's scalars"},
        {"void f(in u8 a[n] `wrap) {}", "belongs on the kernel's array"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_accesses) {
    static const mistake mistakes[] = {
        {BODY("f32 x = `dst[i];"), "'dst' is an 'out' array, so it cannot be read"},
        {BODY("`dst[i] += 1;"), "cannot be read"},
        {BODY("`src[i] = 1;"), "'src' is an 'in' array, so it cannot be written"},
        {BODY("`grid[i] = 1;"), "has 2 axes, but is given 1 index"},
        {BODY("dst[i] = `src[i][0];"), "has 1 axis, but is given 2 indices"},
        {BODY("dst[i] = `src;"), "is given 0 indices"},
        {BODY("dst[i] = `gain[0];"), "takes no index"},
        {BODY("dst[`gain] = 1;"), "an index must be an integer, not f32"},
        {BODY("dst[i `* 0.5] = 1;"), "an index must be an integer"},
        {BODY("`i++;"), "'i' is an index variable"},
        {BODY("`n = 1;"), "is an extent"},
        {BODY("`gain *= 2;"), "a parameter of the kernel"},
        {BODY("const f32 x = gain * 2; `x = 1;"), "is const"},
        {BODY("const u8 t[] = {1}; `t[0] = 1;"), "is const"},
        {BODY("`true = 0;"), "is a constant"},
        {BODY("{ i32 x; } dst[i] = `x;"), "unknown name 'x'"},
        {BODY("i32 x;\nf32 `x;"), "already declared, on line 3"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_reductions) {
    static const mistake mistakes[] = {
        {BODY("dst[i] = `sum;"), "cannot be read"},
        {BODY("sum `= 0;"), "only updated with +="},
        {BODY("sum `*= 2;"), "declared reduce(+)"},
        {BODY("sum `= 1 - sum;"), "declared reduce(+)"},
        {BODY("sum += `sum;"), "cannot be read"},
        {BODY("dst[i] = sum`++;"), "gives no value"},
        {BODY("least[i] `= max(least[i], 1);"), "declared reduce(min)"},
        {BODY("least[i] `= fmin(least[i], 1);"), "declared reduce(min)"},
        {BODY("least[i] `= min(least[i + 1], 1);"), "the same indices"},
        {BODY("i32 j; least[j++] `= min(least[j++], 1);"), "the same indices"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_types_and_statements) {
    static const mistake mistakes[] = {
        {BODY("dst[i] = gain `% 2;"), "fmod()"},
        {BODY("dst[i] = gain `^ 2;"), "pow()"},
        {BODY("dst[i] = 1 `<< 1.0;"), "takes integers"},
        {BODY("dst[i] = `~gain;"), "takes integers"},
        {BODY("dst[i] = `pow(2);"), "takes 2 arguments, but is given 1"},
        {BODY("dst[i] = `src(i);"), "not a function"},
        {BODY("`k();"), "only helpers can be called"},
        {BODY("`break;"), "not inside a loop or a switch"},
        {BODY("switch (i) { case 0: `continue; }"), "not inside a loop"},
        {BODY("`return 1;"), "is a kernel"},
        {BODY("return; dst[i] = `nothing;"), "unknown name"},
        {BODY("switch (`gain) {}"), "needs an integer"},
        {BODY("switch (i) { case `n: ; }"), "integer constant"},
        {BODY("switch (i) { case 1: case 2: `case 1: ; }"), "repeats"},
        {BODY("switch (i) { default: `default: ; }"), "already has a default"},
        {BODY("f32 t[`n];"), "must be a constant"},
        {BODY("f32 t[`0];"), "must be positive"},
        {BODY("f32 `t[];"), "needs a size"},
        {BODY("f32 t[2] = {1, 2, `3};"), "too many values"},
        {BODY("f32 t[2][2] = {1, `{2}};"), "middle of a row"},
        {BODY("f32 t[2] = `0;"), "list in braces"},
        {BODY("f32 t = `{0};"), "expected one value"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

TEST(bad_helpers) {
    static const mistake mistakes[] = {
        {"i32 f(i64 x) { if (x) return 1; `}" BODY("f(i);"), "without returning a value"},
        {"i32 f(i64 x) { while (1) if (x) break; `}" BODY("f(i);"), "without returning"},
        {"i32 f(i64 x) { switch (x) { case 0: return 1; } `}" BODY("f(i);"), "without returning"},
        {"i32 f() { `return; }" BODY("f();"), "must return a value"},
        {"void f() { `return 1; }" BODY("f();"), "is void"},
        {"void f() {}" BODY("dst[i] = `f();"), "returns no value"},
        {"void f() { `break; }" BODY("for (;;) f();"), "not inside a loop"},
        {"void f(f32 a[n]) {}" BODY("f(`gain);"), "takes an array"},
        {BODY("dst[i] = `clz(gain);"), "'clz' takes an integer, not f32"},
        {BODY("dst[i] = random_normal(1, `gain);"), "takes integers, not f32"},
        {BODY("dst[i] = `random_uniform(i);"), "takes a seed and a counter"},
        {"void f(inout f32 x) {}" BODY("f(`gain);"), "is a parameter of the kernel, but"},
        {"void f(inout f32 x) {}" BODY("f(`2);"), "takes a variable or an element"},
        {"void f(inout f32 x) {}" BODY("i32 x; f(`x);"), "a variable of f32, but 'x' holds i32"},
        {"void f(out f32 x) {}" BODY("f32 x; f(`x);"), "declare it 'inout'"},
        {"void f(f32 a[n]) {}" BODY("f(`grid);"), "has 1 axis, but this array has 2"},
        {"void f(u8 a[n]) {}" BODY("f(`src);"), "array of u8, but 'src' holds f32"},
        {"void f(out f32 a[n]) {}" BODY("f(`src);"), "is an 'in' array, but parameter 'a'"},
        {"void f(f32 a[n]) { `a[0] = 1; }" BODY("f(src);"), "cannot be written"},
        {"void f(in i32 a[n]) { `a[0] = 1; }" BODY("f(grid[0]);"), "cannot be written"},
        {"void f(reduce(*) i32 r) {}" BODY("f(`sum);"), "different operators"},
        {"void f(f32 a[3]) {}" BODY("f32 t[2]; f(`t);"),
         "extent 3 on axis 0, but this array has 2"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

static void check_whole_message(const char *source, const char *expected) {
    assert_int_equal(run_front_end(source, strlen(source), NULL, NULL), FERRY_ERROR_SOURCE);
    assert_string_equal(ferry_message(), expected);
}

TEST(the_caret_lines_up) {
    check_whole_message("kernel k() {\r\n\t/* \xc3\xa9 \xe6\x97\xa5 \xff */\tzz;\r\n}",
                        "k.fy:2:14: error: unknown name 'zz'\n"
                        "\t/* \xc3\xa9 \xe6\x97\xa5 ? */\tzz;\n"
                        "\t            \t^");
    check_whole_message("\xef\xbb\xbfkernel 3",
                        "k.fy:1:8: error: expected the kernel's name, but found '3'\n"
                        "kernel 3\n"
                        "       ^");
}

TEST(a_long_line_is_windowed) {
    fy_text source = {0}, expected = {0};
    fy_text_print(&source, "kernel k() {%5000szz;%5000s}", "", "");
    fy_text_print(&expected, "k.fy:1:5013: error: unknown name 'zz'\n...%80szz;%37s...\n%83s^", "",
                  "", "");
    check_whole_message(source.data, expected.data);
    fy_text_free(&source);
    fy_text_free(&expected);
}

TEST(choosing_a_kernel) {
    static const char source[] = "kernel blur() {} kernel broken() { x; } void helper() {}";
    fy_module *module;
    const fy_signature *signature;
    assert_ok(fy_module_parse(source, strlen(source), "k.fy", &module));
    assert_ok(fy_module_find(module, "blur", &signature));
    assert_string_equal(signature->name, "blur");
    assert_fails(fy_module_find(module, "broken", &signature), FERRY_ERROR_SOURCE, "'x'");
    assert_fails(fy_module_find(module, NULL, &signature), FERRY_ERROR_ARGUMENT, "blur, broken");
    assert_fails(fy_module_find(module, "bulr", &signature), FERRY_ERROR_ARGUMENT, "mean 'blur'");
    assert_fails(fy_module_find(module, "helper", &signature), FERRY_ERROR_ARGUMENT, "no kernel");
    fy_module_free(module);
    assert_fails(run_front_end("", 0, NULL, NULL), FERRY_ERROR_SOURCE, "no kernel");
}

TEST(errors_that_depend_on_specials_wait_for_them) {
    static const char source[] = "void f(u8 a[n]) {}\n"
                                 "kernel k(inout T a[n], const i32 r) for (i < n) {\n"
                                 "    a[i] &= 1; f32 t[r - 9]; f(a);\n"
                                 "}";
    fy_ir *ir;
    fy_specials specials = {.letters['T' - 'A'] = FERRY_U8, .constants[0].i = 10};
    assert_ok(run_front_end(source, strlen(source), &specials, &ir));
    fy_ir_free(ir);
    specials.constants[0].i = 9;
    assert_fails(run_front_end(source, strlen(source), &specials, &ir), FERRY_ERROR_SOURCE,
                 "must be positive, not 0");
    specials.letters['T' - 'A'] = FERRY_F64;
    assert_fails(run_front_end(source, strlen(source), &specials, &ir), FERRY_ERROR_SOURCE,
                 "takes integers, not f64");
    check_mistake((mistake){"kernel k(in T a[n], const i32 r) { T t[r]; `a[0] = 1; }", "written"});
}

TEST(bad_ranks_defaults_and_requirements) {
    static const mistake mistakes[] = {
        {"kernel k(in u8 a[h][w]) {}\nkernel `k(in u8 a[w]) {}", "needs more axes"},
        {"kernel k(in u8 a[w]) {}\nkernel `k(in u8 b[h][w]) {}", "the same arrays"},
        {"kernel k(in u8 a[w], f32 s) {}\nkernel `k(in u8 a[h][w]) {}", "must have 's'"},
        {"kernel k(reduce(argmin) `i32 at) {}", "a position is one i64"},
        {"kernel `k(out u8 a, reduce(argmin) i64 at) {}", "cannot have 'a'"},
        {"kernel k(reduce(argmin) i64 at) { at `= argmax(at, 1); }", "at = argmin(at, x)"},
        {"kernel k(reduce(argmin) i64 p) { p = argmin(p, 1); p = argmin(p, `2.0f); }", "cast one"},
        {"const i32 `c[n...] = {1};", "first array needs one"},
        {"kernel `k(in u8 a[n...], f32 s{sy, sx}...) {}", "first array needs one"},
        {"kernel k(in u8 a[n...][e{h, w}...]) { i64 s = 0; s += n * `e...; }", "other axes"},
        {"kernel k(in u8 a[e{h, w}...], f32 `s{sz, sy, sx}...) {}", "as many as"},
        {"kernel k(in u8 a[n...]) { i64 s = `n.axis; }", "needs '...'"},
        {"kernel k(in u8 a[n...]) { i64 s = 0; if (s) s += n`...; }", "within braces"},
        {"kernel k(in u8 a[n...]) for (i < n...) { u8 v = `a[i]; }", "has 2 axes"},
        {"kernel k(in u8 a[n...]) for (i < n...) { u8 v = `a[i]; }", "checking 'k' at rank 2"},
        {"kernel k(in u8 a[n...]) { i64 r = a`.rank; }", "n.rank"},
        {"kernel k(in u8 a[n...], f32 g... = 2) { f32 v = `g; }", "write 'g...'"},
        {"kernel k(in u8 a[e{h, w}...], f32 g{gy, gx}...) { f32 v = `g; }", "write 'g...'"},
        {"kernel k(in T a[n...]) { float_of(T) c... = n; f32 v = `c; }", "write 'c...'"},
        {"kernel k(in u8 a[n...], in u8 m[`f.rank], i32 f...) {}", "not known yet"},
        {"pipeline p(in u8 a[n], out u8 b[n]) { `gaussian(a, b); }", "'import gaussian;'"},
        {"i32 f(i32 x) { return x; }\ni32 `f(f32 y) { return y; }", "already defined"},
        {"kernel k(in u8 a[n...]) for (i < `m...) {}", "one list of extents"},
        {"kernel k(in u8 a[n...]) { i32 x = `...; }", "found '...'"},
        {"kernel k(in T a[n], out `float_of(T) b[n]) {}", "a letter of its own"},
        {"kernel k(in T a[n]) { `float_of(T, V) x; }", "letter 'V'"},
        {"kernel k(in T a[n] `= f32) {}", "can have defaults"},
        {"kernel k(in u8 a[n]) for (i < n) requires (`i) {}", "plain arithmetic"},
    };
    check_mistakes(mistakes, FY_COUNT_OF(mistakes));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bad_tokens),
        cmocka_unit_test(habits_from_python),
        cmocka_unit_test(what_c_has_and_kernels_lack),
        cmocka_unit_test(bad_syntax),
        cmocka_unit_test(misspellings),
        cmocka_unit_test(bad_parameters),
        cmocka_unit_test(bad_ranks_defaults_and_requirements),
        cmocka_unit_test(bad_accesses),
        cmocka_unit_test(bad_reductions),
        cmocka_unit_test(bad_types_and_statements),
        cmocka_unit_test(bad_helpers),
        cmocka_unit_test(the_caret_lines_up),
        cmocka_unit_test(a_long_line_is_windowed),
        cmocka_unit_test(choosing_a_kernel),
        cmocka_unit_test(errors_that_depend_on_specials_wait_for_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
