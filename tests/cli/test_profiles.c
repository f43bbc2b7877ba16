/* --trace and --profile. */
#include "support/json.h"
#include "tool.h"

#include <string.h>
#include <unistd.h>

enum { BYTES = 256 * 256 };

static void write_inputs(void) {
    write_text("k.fy", "kernel invert(in u8 a[h][w], out u8 b[h][w]) for (y < h, x < w) {\n"
                       "    b[y][x] = 255 - a[y][x];\n}\n"
                       "kernel stray(in u8 a[h][w], out u8 b[h][w]) for (y < h, x < w) {\n"
                       "    b[y][x] = a[y][x + a[y][x]];\n}\n");
    write_npy("a.npy", "|u1", "(256, 256)", noise(BYTES), BYTES);
}

/* The number of spans of this name; their bytes are added to `bytes`. */
static int count_spans(const char *trace, const char *name, double *bytes) {
    int count = 0;
    const char *events = json_member(json_parse(trace), "traceEvents");
    for (const char *event = json_first(events); event; event = json_next(event)) {
        if (!json_is(event, "ph", "X") || !json_is(event, "name", name))
            continue;
        count++;
        *bytes += json_number(json_member(event, "args"), "bytes");
    }
    return count;
}

TEST(a_trace_agrees_with_the_statistics) {
    write_inputs();
    SUCCEEDS("run", "k.fy:invert", "a=a.npy", "b=b.npy", "--batch=8K", "--trace=t.json",
             "--stats=s.json");
    const char *trace = read_file("t.json", NULL);
    double up = 0, down = 0;
    assert_int_equal(count_spans(trace, "invert", &up), read_stat("s.json", "batches"));
    count_spans(trace, "upload", &up);
    count_spans(trace, "download", &down);
    assert_int_equal(up, read_stat("s.json", "bytes_up"));
    assert_int_equal(down, read_stat("s.json", "bytes_down"));
}

TEST(a_copy_is_traced_to_standard_output) {
    write_inputs();
    double bytes = 0;
    count_spans(SUCCEEDS("copy", "a.npy.T", "b.npy", "--trace", "-").out, "pack", &bytes);
    assert_int_equal(bytes, is_on_cpu() ? 0 : BYTES);
}

TEST(a_profile_goes_to_standard_error) {
    write_inputs();
    start_program(NULL, WORDS("run", "k.fy:invert", "a=a.npy", "b=b.npy", "--profile"), -1);
    run result = wait_for_program();
    assert_int_equal(result.status, 0);
    assert_string_equal(result.out, "");
    assert_contains(result.err, "1 batch in", "compiling", "packing", "uploading", "computing",
                    "    invert ", "downloading", "unpacking", "slow routes");
}

TEST(a_trace_harms_no_file) {
    write_inputs();
    write_text("t.json", "old");
    require(symlink("t.json", "link.json") == 0);
    FAILS(2, WORDS("--trace", "a.npy"), "copy", "a.npy", "b.npy", "--trace=a.npy");
    FAILS(2, WORDS("--trace", "b.npy"), "copy", "a.npy", "b.npy", "--trace=./b.npy");
    FAILS(2, WORDS("--stats", "--trace"), "copy", "a.npy", "b.npy", "--trace=t.json",
          "--stats=link.json");
    FAILS(1, WORDS("nowhere/t.json"), "copy", "a.npy", "b.npy", "--trace=nowhere/t.json");
    FAILS(1, WORDS("/dev/full"), "copy", "a.npy", "b.npy", "--trace=/dev/full");
    FAILS(1, WORDS("range"), "run", "k.fy:stray", "a=a.npy", "b=b.npy", "--trace=t.json");
    FAILS(2, WORDS("does not apply"), "emit", "k.fy:invert", "--for=cpu", "--profile");
    uint64_t before = folder_state();
    SUCCEEDS("explain", "copy", "a.npy", "b.npy", "--trace=t.json", "--profile");
    assert_int_equal(folder_state(), before);
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(a_trace_agrees_with_the_statistics),
        cmocka_unit_test(a_copy_is_traced_to_standard_output),
        cmocka_unit_test(a_profile_goes_to_standard_error),
        cmocka_unit_test(a_trace_harms_no_file),
    };
    return RUN_TOOL_TESTS(tests);
}
