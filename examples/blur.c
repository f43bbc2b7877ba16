/* Blurs a transposed crop of an image on the default device, and prints the result. */
#include <ferry/ferry.h>

#include <stdio.h>
#include <stdlib.h>

static const char source[] =
    "kernel blur(in u8 src[h][w] clamp, out u8 dst[h][w]) for (y < h, x < w) {\n"
    "    i32 sum = 0;\n"
    "    for (i32 dy = -1; dy <= 1; dy++)\n"
    "        for (i32 dx = -1; dx <= 1; dx++)\n"
    "            sum += src[y + dy][x + dx];\n"
    "    dst[y][x] = sum / 9;\n"
    "}\n";

static void check(ferry_status status) {
    if (status != FERRY_OK) {
        fprintf(stderr, "%s\n", ferry_message());
        exit(1);
    }
}

int main(void) {
    uint8_t pixels[7][8] = {[2][2] = 90, [3][4] = 180};
    uint8_t soft[4][5] = {{0}};

    ferry_context *context;
    ferry_array *image, *crop, *result;
    ferry_kernel *blur;
    check(ferry_open(NULL, &context));
    check(
        ferry_wrap(context, pixels, &(ferry_layout){FERRY_U8, .rank = 2, .shape = {7, 8}}, &image));
    check(
        ferry_wrap(context, soft, &(ferry_layout){FERRY_U8, .rank = 2, .shape = {4, 5}}, &result));
    check(ferry_slice(image, "[1:-1, ::2].T", &crop));
    check(ferry_compile(context, source, "blur", &blur));

    check(ferry_launch(blur, 2, (ferry_arg[]){{"src", .array = crop}, {"dst", .array = result}}));
    check(ferry_read(result)); /* waits, and brings the result to `soft` */
    for (int y = 0; y < 4; y++)
        for (int x = 0; x < 5; x++)
            printf("%2d%c", soft[y][x], x < 4 ? ' ' : '\n');

    ferry_release_kernel(blur);
    check(ferry_release(result));
    check(ferry_release(crop));
    check(ferry_release(image));
    check(ferry_close(context));
    return 0;
}
