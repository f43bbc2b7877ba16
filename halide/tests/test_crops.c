/* Crops and slices of buffers that are on the device. Each test does the same to twins on the host,
 * and compares the whole parents, so a stray write on the device shows. */
#include "images.h"

#include <string.h>

enum { LAST_OFFSET = 129, WIDTH = 37, HEIGHT = 5, PARENT_WIDTH = 171 };

typedef struct pair {
    halide_buffer_t *device, *host;
} pair;

static pair pair_of(halide_buffer_t *buffer) {
    return (pair){.host = twin(buffer), .device = on_device(buffer)};
}

static pair crop_both(pair parent, int x, int width, int y, int height) {
    return (pair){crop(parent.device, x, width, y, height), crop(parent.host, x, width, y, height)};
}

static pair slice_both(pair parent, int dimension, int position) {
    return (pair){sliced(parent.device, dimension, position),
                  sliced(parent.host, dimension, position)};
}

static void brighten_both(pair input, pair output) {
    assert_done(on_cpu.brighten(input.host, output.host));
    assert_done(on_gpu->brighten(input.device, output.device));
}

#define assert_agree(whole) assert_same_on_device((whole).device, (whole).host)

static void check_offsets(int from, int to) {
    pair source = pair_of(image(U8, PARENT_WIDTH, HEIGHT + 1));
    pair target = pair_of(image(U8, PARENT_WIDTH, HEIGHT + 1));
    brighten_both(crop_both(source, from, WIDTH, 0, HEIGHT),
                  crop_both(target, to, WIDTH, 0, HEIGHT));
    assert_agree(source);
    assert_agree(target);
    free_images();
}

TEST(an_input_at_every_offset) {
    for (int offset = 0; offset <= LAST_OFFSET; offset++)
        check_offsets(offset, 0);
}

TEST(an_output_at_every_offset) {
    for (int offset = 0; offset <= LAST_OFFSET; offset++)
        check_offsets(0, offset);
}

TEST(both_at_every_offset) {
    for (int offset = 0; offset <= LAST_OFFSET; offset++) {
        check_offsets(offset, offset);
        check_offsets(offset, LAST_OFFSET - offset);
    }
}

TEST(aligned_vectors_at_every_offset) {
    for (int offset = 0; offset <= LAST_OFFSET; offset++) {
        halide_buffer_t *numbers = row_image(F32, 250);
        for (int i = 0; i < 250; i++)
            ((float *)numbers->host)[i] = (float)random_between(&dice, -9999, 9999);
        pair source = pair_of(numbers), target = pair_of(row_image(F32, 250));
        pair input = crop_both(source, offset, 100, 0, 0);
        pair output = crop_both(target, offset / 4, 100, 0, 0);
        assert_done(on_cpu.vectors(input.host, output.host));
        assert_done(on_gpu->vectors(input.device, output.device));
        assert_agree(source);
        assert_agree(target);
        free_images();
    }
}

TEST(stages_tuples_and_updates_on_odd_crops) {
    for (int x = 1; x < 4; x++) {
        pair shorts = pair_of(image(U16, 61, 40)), words = pair_of(image(I32, 61, 40));
        pair in = crop_both(shorts, x, 19, 1, 17), out = crop_both(shorts, 30 + x, 19, 3, 17);
        assert_done(on_cpu.blur(in.host, 2, out.host));
        assert_done(on_gpu->blur(in.device, 2, out.device));
        assert_agree(shorts);

        in = crop_both(words, x, 19, 1, 17), out = crop_both(words, 30 + x, 19, 3, 17);
        assert_done(on_cpu.scan(in.host, out.host));
        assert_done(on_gpu->scan(in.device, out.device));
        assert_agree(words);

        pair across = pair_of(image(I16, 31, 20)), down = pair_of(image(F32, 31, 20));
        pair first = crop_both(across, x, 19, 0, 17), second = crop_both(down, x, 19, 2, 17);
        in = crop_both(pair_of(image(U8, 31, 20)), x, 19, 1, 17);
        assert_done(on_cpu.gradient(in.host, first.host, second.host));
        assert_done(on_gpu->gradient(in.device, first.device, second.device));
        assert_agree(across);
        assert_agree(down);
    }
}

TEST(an_input_and_an_output_side_by_side_in_one_buffer) {
    for (int x = 0; x < 5; x++) {
        pair whole = pair_of(image(U8, PARENT_WIDTH, 9));
        pair left = crop_both(whole, x, WIDTH, 1, 7);
        pair right = crop_both(whole, x + WIDTH, WIDTH, 1, 7);
        brighten_both(left, right);
        brighten_both(right, left);
        assert_agree(whole);
    }
}

TEST(one_crop_as_input_and_output) {
    for (int x = 0; x < 5; x++) {
        pair whole = pair_of(image(U8, PARENT_WIDTH, 9));
        brighten_both(crop_both(whole, x, WIDTH, 1, 7), crop_both(whole, x, WIDTH, 1, 7));
        assert_agree(whole);
    }
}

TEST(overlapping_crops_see_each_others_writes) {
    pair a = pair_of(image(U8, 50, 12)), b = pair_of(image(U8, 50, 12));
    for (int i = 0; i < 24; i++) {
        int at[4];
        for (int k = 0; k < 4; k++)
            at[k] = (int)random_between(&dice, 0, k % 2 ? 12 - HEIGHT : 50 - WIDTH);
        brighten_both(crop_both(i % 2 ? a : b, at[0], WIDTH, at[1], HEIGHT),
                      crop_both(i % 2 ? b : a, at[2], WIDTH, at[3], HEIGHT));
    }
    assert_agree(a);
    assert_agree(b);
}

TEST(interleaved_channels_of_one_buffer) {
    pair rgb =
        pair_of(strided_image(U8, 3, (halide_dimension_t[]){{0, 3, 1}, {0, 23, 3}, {0, 9, 69}}));
    for (int channel = 0; channel < 3; channel++) {
        brighten_both(slice_both(rgb, 0, channel), slice_both(rgb, 0, (channel + 1) % 3));
        assert_agree(rgb);
    }
}

TEST(slices_along_each_dimension) {
    static const halide_dimension_t cube[] = {{-2, 7, 1}, {-2, 7, -7}, {-2, 7, 51}};
    for (int from = 0; from < 3; from++)
        for (int to = 0; to < 3; to++) {
            pair source = pair_of(strided_image(U8, 3, cube));
            pair target = pair_of(strided_image(U8, 3, cube));
            brighten_both(slice_both(source, from, -1), slice_both(target, to, 3));
            assert_agree(target);
        }
}

TEST(crops_of_crops_with_negative_strides) {
    static const halide_dimension_t flipped[] = {{4, 60, -1}, {-9, 20, -61}};
    pair source = pair_of(strided_image(U8, 2, flipped));
    pair target = pair_of(strided_image(U8, 2, flipped));
    brighten_both(crop_both(crop_both(source, 3, 50, 2, 15), 6, WIDTH, 1, HEIGHT),
                  crop_both(crop_both(target, 9, 50, 5, 15), 2, WIDTH, 7, HEIGHT));
    assert_agree(target);
}

TEST(copies_of_a_crop_touch_only_its_elements) {
    pair whole = pair_of(image(U8, 45, 9));
    pair part = crop_both(whole, 3, WIDTH, 2, HEIGHT);
    memset(whole.device->host, 7, (size_t)45 * 9);
    for (int64_t i = element_count(part.host); i-- > 0;)
        *element(part.host, i, NULL) = 7;
    part.device->flags = halide_buffer_flag_host_dirty;
    on_device(part.device);
    assert_agree(whole);

    halide_buffer_t *expected = twin(whole.host);
    memset(whole.device->host, 9, (size_t)45 * 9);
    memset(expected->host, 9, (size_t)45 * 9);
    assert_done(
        halide_buffer_copy(NULL, crop(whole.host, 1, 20, 1, 4), NULL, crop(expected, 1, 20, 1, 4)));
    halide_buffer_t *other = crop(whole.device, 1, 20, 1, 4);
    other->flags = halide_buffer_flag_device_dirty;
    assert_done(halide_copy_to_host(NULL, other));
    assert_same(whole.device, expected);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_input_at_every_offset),
        cmocka_unit_test(an_output_at_every_offset),
        cmocka_unit_test(both_at_every_offset),
        cmocka_unit_test(aligned_vectors_at_every_offset),
        cmocka_unit_test(stages_tuples_and_updates_on_odd_crops),
        cmocka_unit_test(an_input_and_an_output_side_by_side_in_one_buffer),
        cmocka_unit_test(one_crop_as_input_and_output),
        cmocka_unit_test(overlapping_crops_see_each_others_writes),
        cmocka_unit_test(interleaved_channels_of_one_buffer),
        cmocka_unit_test(slices_along_each_dimension),
        cmocka_unit_test(crops_of_crops_with_negative_strides),
        cmocka_unit_test(copies_of_a_crop_touch_only_its_elements),
    };
    return RUN_ON_HALIDE_API(argc, argv, tests);
}
