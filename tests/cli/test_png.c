#include "tool.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef FERRY_HAVE_PNG

#include <png.h>

typedef struct format {
    int width, height, depth, colour;
    bool interlaced, transparent;
} format;

/* Written by libpng directly, with a gamma that a reader must not apply. */
static void write_png(const char *path, format wanted, const uint8_t *rows) {
    static const png_color palette[] = {{10, 20, 30}, {40, 50, 60}};
    FILE *file = fopen(path, "wb");
    png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, NULL, NULL, NULL);
    png_infop info = png_create_info_struct(png);
    require(file && info);
    png_init_io(png, file);
    png_set_IHDR(png, info, wanted.width, wanted.height, wanted.depth, wanted.colour,
                 wanted.interlaced, PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
    png_set_gAMA(png, info, 0.7);
    if (wanted.colour == PNG_COLOR_TYPE_PALETTE)
        png_set_PLTE(png, info, palette, 2);
    if (wanted.transparent)
        png_set_tRNS(png, info, (const png_byte[]){99}, 1, NULL);
    png_write_info(png, info);
    for (int passes = png_set_interlace_handling(png); passes > 0; passes--)
        for (int y = 0; y < wanted.height; y++)
            png_write_row(png, rows + y * png_get_rowbytes(png, info));
    png_write_end(png, NULL);
    png_destroy_write_struct(&png, &info);
    require(fclose(file) == 0);
}

TEST(every_depth_and_colour_type_survives_a_round_trip) {
    static const int colours[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA,
                                  PNG_COLOR_TYPE_RGB, PNG_COLOR_TYPE_RGB_ALPHA};
    static const char *const shapes[] = {"(9, 11)", "(9, 11, 2)", "(9, 11, 3)", "(9, 11, 4)"};
    for (int i = 0; i < 8; i++) {
        int wide = i / 4, channels = 1 + i % 4;
        size_t size = (size_t)99 * channels << wide;
        uint8_t *samples = noise(size), *expected = test_memory(size);
        for (size_t at = 0; at < size; at++)
            expected[at] = samples[at ^ wide];
        write_png("a.png", (format){11, 9, 8 << wide, colours[i % 4], i % 3 == 0}, samples);
        SUCCEEDS("copy", "a.png", "a.npy");
        assert_memory_equal(read_npy("a.npy", wide ? "<u2" : "|u1", shapes[i % 4]), expected, size);
        SUCCEEDS("copy", "a.npy", "b.PNG");
        assert_memory_equal(read_file("b.PNG", NULL), "\x89PNG", 4);
        SUCCEEDS("copy", "b.PNG", "b.npy");
        assert_memory_equal(read_npy("b.npy", wide ? "<u2" : "|u1", shapes[i % 4]), expected, size);
    }
}

TEST(palettes_and_low_depths_are_expanded) {
    write_png("a.png", (format){4, 1, 2, PNG_COLOR_TYPE_GRAY}, (uint8_t[]){0x1b});
    SUCCEEDS("copy", "a.png", "a.npy");
    assert_npy("a.npy", "|u1", "(1, 4)", ((uint8_t[]){0, 85, 170, 255}));
    write_png("a.png", (format){2, 1, 1, PNG_COLOR_TYPE_PALETTE}, (uint8_t[]){0x80});
    SUCCEEDS("copy", "a.png", "a.npy");
    assert_npy("a.npy", "|u1", "(1, 2, 3)", ((uint8_t[]){40, 50, 60, 10, 20, 30}));
    write_png("a.png", (format){2, 1, 8, PNG_COLOR_TYPE_PALETTE, .transparent = true},
              (uint8_t[]){0, 1});
    SUCCEEDS("copy", "a.png", "a.npy");
    assert_npy("a.npy", "|u1", "(1, 2, 4)", ((uint8_t[]){10, 20, 30, 99, 40, 50, 60, 255}));
}

TEST(views_and_kernels_work_on_pictures) {
    write_text("k.fy", "kernel bump(inout u8 a[h][w]) for (y < h, x < w) { a[y][x] += 100; }");
    write_png("a.png", (format){2, 1, 8, PNG_COLOR_TYPE_RGB}, (uint8_t[]){1, 2, 3, 4, 5, 6});
    SUCCEEDS("run", "k.fy", "a=a.png[..., 1]");
    SUCCEEDS("copy", "a.png[0].T", "grey.png");
    SUCCEEDS("run", "k.fy", "a=grey.png");
    SUCCEEDS("copy", "grey.png", "out.npy");
    assert_npy("out.npy", "|u1", "(3, 2)", ((uint8_t[]){101, 104, 202, 205, 103, 106}));
}

TEST(big_endian_samples_keep_their_values) {
    write_npy("big.npy", ">u2", "(1, 2)", (uint8_t[]){1, 2, 3, 4}, 4);
    SUCCEEDS("copy", "big.npy", "a.png");
    SUCCEEDS("copy", "a.png", "out.npy");
    assert_npy("out.npy", "<u2", "(1, 2)", ((uint16_t[]){0x102, 0x304}));
}

TEST(what_a_png_cannot_hold_is_refused) {
    write_npy("floats.npy", "<f4", "(2, 2)", NULL, 16);
    write_npy("bytes.npy", "|u1", "(2, 2, 5)", NULL, 20);
    FAILS(1, WORDS("a.png", "f32"), "copy", "floats.npy", "a.png");
    FAILS(1, WORDS("a.png", "(2, 2, 5)"), "copy", "bytes.npy", "a.png");
    FAILS(1, WORDS("a.png", "(5,)"), "copy", "bytes.npy[0, 0]", "a.png");
    FAILS(1, WORDS("a.png", "(0, 5)"), "copy", "bytes.npy[0, :0]", "a.png");
}

TEST(damaged_pictures_are_refused) {
    write_png("a.png", (format){40, 40, 8, PNG_COLOR_TYPE_GRAY}, noise(1600));
    size_t size;
    char *bytes = read_file("a.png", &size);
    const size_t cuts[] = {6, 20, size / 2, size - 1};
    for (int i = 0; i < FY_COUNT_OF(cuts); i++) {
        write_bytes("cut.png", bytes, cuts[i]);
        FAILS(1, WORDS("cut.png", "truncated"), "copy", "cut.png", "out.npy");
    }
    bytes[size / 2] ^= 1;
    write_bytes("flipped.png", bytes, size);
    FAILS(1, WORDS("flipped.png", "cannot read"), "copy", "a.png", "flipped.png[:]");
    write_text("text.png", "hello");
    FAILS(1, WORDS("text.png", "not a PNG"), "copy", "text.png", "out.npy");
}

int main(void) {
    struct CMUnitTest tests[] = {
        cmocka_unit_test(every_depth_and_colour_type_survives_a_round_trip),
        cmocka_unit_test(palettes_and_low_depths_are_expanded),
        cmocka_unit_test(views_and_kernels_work_on_pictures),
        cmocka_unit_test(big_endian_samples_keep_their_values),
        cmocka_unit_test(what_a_png_cannot_hold_is_refused),
        cmocka_unit_test(damaged_pictures_are_refused),
    };
    return RUN_TOOL_TESTS(tests);
}

#else

TEST(says_that_libpng_is_missing) {
    write_npy("a.npy", "|u1", "(2, 2)", NULL, 4);
    write_text("b.png", "\x89PNG");
    FAILS(1, WORDS("a.png", "libpng"), "copy", "a.npy", "a.png");
    FAILS(1, WORDS("b.png", "libpng"), "copy", "b.png", "b.npy");
}

int main(void) {
    struct CMUnitTest tests[] = {cmocka_unit_test(says_that_libpng_is_missing)};
    return RUN_TOOL_TESTS(tests);
}

#endif
