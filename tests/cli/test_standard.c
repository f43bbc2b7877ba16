/* The standard kernels, by name. python/tests/test_standard.py checks their results. */
#include "ferry/standard.h"
#include "tool.h"

#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void write_image(void) {
    write_npy("a.npy", "|u1", "(2, 3)", (uint8_t[]){1, 200, 3, 200, 5, 6}, 6);
}

TEST(a_standard_kernel_runs_by_name) {
    write_image();
    assert_string_equal(SUCCEEDS("run", "sum", "src=a.npy").out, "dst = 415\n");
    assert_string_equal(SUCCEEDS("run", "argmax", "src=a.npy[1]").out, "dst = 0\n");
    SUCCEEDS("run", "quantile", "src=a.npy", "dst=b.npy", "q=0.25", "axis=1");
    assert_npy("b.npy", "<f4", "(2, 1)", ((float[]){2, 5.5F}));
    SUCCEEDS("run", "erode", "src=a.npy", "dst=b.npy", "size_y=1");
    assert_npy("b.npy", "|u1", "(2, 3)", ((uint8_t[]){1, 1, 3, 5, 5, 5}));
    assert_contains(SUCCEEDS("explain", "run", "gaussian", "src=a.npy").out, "gaussian_along");
    assert_contains(SUCCEEDS("emit", "convert", "src=u8", "--for=cuda").out, "__global__");
    assert_contains(
        SUCCEEDS("emit", "gaussian:gaussian_along", "src=u8", "radius=2", "axis=1", "--for=cuda")
            .out,
        "__global__");
    FAILS(2, WORDS("no such file", "did you mean 'gaussian'"), "run", "gausian", "src=a.npy");
}

TEST(complex_numbers_are_read_and_printed_as_python_writes_them) {
    write_npy("z.npy", "<c8", "(2,)", (float[]){1, 2, 3, -4}, 16);
    SUCCEEDS("run", "scale", "src=z.npy", "dst=b.npy", "gain=2-1.5j", "offset=1j");
    assert_npy("b.npy", "<c8", "(2,)", ((float[]){5, 3.5F, 0, -11.5F}));
    assert_string_equal(SUCCEEDS("run", "sum", "src=b.npy").out, "dst = 5.0-8.0j\n");
    FAILS(2, WORDS("such as 2 or 2-1.5j"), "run", "scale", "src=z.npy", "dst=b.npy", "gain=2+j");
}

TEST(a_new_output_can_be_given_a_type) {
    write_image();
    SUCCEEDS("run", "scale", "src=a.npy", "dst:i8=b.npy", "offset=-4");
    assert_npy("b.npy", "|i1", "(2, 3)", ((int8_t[]){-3, 127, -1, 127, 1, 2}));
    FAILS(2, WORDS("no such type"), "run", "scale", "src=a.npy", "dst:byte=c.npy");
    FAILS(2, WORDS("new file"), "run", "scale", "src:i8=a.npy", "dst=c.npy");
    FAILS(2, WORDS("new file"), "run", "scale", "src=a.npy", "dst:i8=b.npy[...]");
}

TEST(a_file_of_that_name_wins_but_a_folder_does_not) {
    write_image();
    write_text("sum", "kernel own(in u8 src[h][w], reduce(+) i32 rows) { rows += h; }");
    assert_string_equal(SUCCEEDS("run", "sum", "src=a.npy").out, "rows = 2\n");
    assert_int_equal(mkdir("maximum", 0700), 0);
    assert_string_equal(SUCCEEDS("run", "maximum", "src=a.npy").out, "dst = 200\n");
    assert_int_equal(remove("maximum"), 0);
}

TEST(a_file_imports_standard_kernels_and_files_that_no_output_may_replace) {
    write_image();
    write_text("twice.fy", "kernel twice(in u8 a[n...], out i32 b[n...]) for (i < n...) {\n"
                           "    b[i...] = 2 * a[i...];\n}");
    write_text("main.fy", "import sum; import \"twice.fy\";\n"
                          "pipeline p(in u8 a[h][w], out i32 b[h][w], reduce(+) i64 all) {\n"
                          "    twice(a, b);\n    sum(b, all);\n}");
    assert_string_equal(SUCCEEDS("run", "main.fy", "a=a.npy", "b=b.npy").out, "all = 830\n");
    assert_int_equal(symlink("twice.fy", "link.npy"), 0);
    FAILS(2, WORDS("imports link.npy"), "run", "main.fy", "a=a.npy", "b=link.npy");
    FAILS(2, WORDS("twice.fy"), "run", "main.fy", "a=a.npy", "b=b.npy", "--trace=twice.fy");
}

TEST(each_is_listed_in_order_with_its_signature) {
    const char *listing = SUCCEEDS("kernels").out, *name;
    for (size_t i = 0; (name = ferry_standard_name(i)); i++) {
        char start[64];
        snprintf(start, sizeof start, "\n%s(in T src[", name);
        assert_contains(listing, start);
        require(i == 0 || strcmp(ferry_standard_name(i - 1), name) < 0);
    }
    assert_contains(listing, "\nsum(in T src[n...], reduce(+) U dst = wide_of(T))\n");
    write_image();
    write_text("copy.fy", SUCCEEDS("kernels", "minimum").out);
    assert_string_equal(SUCCEEDS("run", "copy.fy:minimum", "src=a.npy").out, "dst = 1\n");
    FAILS(2, WORDS("did you mean 'median'"), "kernels", "medain");
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(a_standard_kernel_runs_by_name),
        cmocka_unit_test(complex_numbers_are_read_and_printed_as_python_writes_them),
        cmocka_unit_test(a_new_output_can_be_given_a_type),
        cmocka_unit_test(a_file_of_that_name_wins_but_a_folder_does_not),
        cmocka_unit_test(a_file_imports_standard_kernels_and_files_that_no_output_may_replace),
        cmocka_unit_test(each_is_listed_in_order_with_its_signature),
    };
    return RUN_TOOL_TESTS(tests);
}
