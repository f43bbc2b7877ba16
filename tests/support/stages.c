#include "support/stages.h"

#include "base/text.h"

#define NEAR(border)                                                                               \
    "kernel near_" border "(in i32 a[h][w] " border ", out i32 b[h][w], i32 k = 1)\n"              \
    "for (y < h, x < w) { b[y][x] = 3 * a[y][x] + a[y - k][x + 1] - 5 * a[y + 2][x - k]; }\n"

static const char stages[] = NEAR("clamp") NEAR("wrap") NEAR("zero") NEAR("mirror") NEAR(
    "reflect") "kernel add(in i32 a[h][w], in i32 c[h][w], out i32 b[h][w], i32 k = 1) for (y < h, x < w) {\n"
               "    b[y][x] = a[y][x] + k * c[y][x];\n"
               "}\n"
               "kernel bump(inout i32 b[h][w], i32 k) for (y < h, x < w) { b[y][x] = 2 * b[y][x] + k; }\n"
               "kernel turn(in i32 a[h][w], out i32 b[w][h]) for (y < h, x < w) { b[x][y] = a[y][x]; }\n"
               "kernel comb(in i32 a[h][w], out i32 b[h][w]) for (y < h - 2, x < w) {\n"
               "    if (x % 3 != 0) b[y + 1][x] = a[y + 1][x];\n"
               "}\n"
               "kernel roll(in i32 a[h][w], out i32 b[h][w], i32 k) for (y < h, x < w) {\n"
               "    b[(y + k) % h][w - 1 - x] = a[y][x];\n"
               "}\n"
               "kernel tally(in i32 a[h][w], reduce(+) i32 b[h][w]) for (y < h, x < w) {\n"
               "    b[(u32)a[y][x] % h][x] += y;\n"
               "}\n"
               "kernel top(in i32 a[h][w], reduce(max) i32 b) for (y < h, x < w) { b = max(b, a[y][x]); }\n";

ferry_kernel *compile_with_stages(const char *text, const char *name) {
    fy_text source = {0};
    ferry_kernel *kernel = NULL;
    fy_text_print(&source, "%s\n%s", text, stages);
    ferry_status status = ferry_compile(current_context(), source.data, name, &kernel);
    fy_text_free(&source);
    assert_ok(status);
    return keep_kernel(kernel);
}
