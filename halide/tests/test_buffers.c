/* Copies, allocation, release and errors. */
#include "images.h"

#include <string.h>

/* These coordinates, in any order, with gaps and flips. */
static halide_buffer_t *random_layout(struct halide_type_t type, int rank,
                                      const halide_dimension_t *box) {
    halide_dimension_t dim[MOST_DIMENSIONS];
    int order[MOST_DIMENSIONS] = {0}, stride = random_chance(&dice, 30) ? 3 : 1;
    for (int d = 0; d < rank; d++) {
        int other = (int)random_between(&dice, 0, d);
        order[d] = order[other];
        order[other] = d;
    }
    for (int i = 0; i < rank; i++) {
        dim[order[i]] = box[order[i]];
        dim[order[i]].stride = random_chance(&dice, 30) ? -stride : stride;
        stride = stride * box[order[i]].extent + (random_chance(&dice, 40) ? 5 : 0);
    }
    return strided_image(type, rank, dim);
}

static void copy_by_hand(const halide_buffer_t *from, halide_buffer_t *to) {
    int size = to->type.bits / 8;
    for (int64_t i = element_count(to); i-- > 0;) {
        int32_t at[MOST_DIMENSIONS];
        uint8_t *target = element(to, i, at), *source = from->host;
        for (int d = 0; d < to->dimensions; d++)
            source += (int64_t)(at[d] - from->dim[d].min) * from->dim[d].stride * size;
        memcpy(target, source, (size_t)size);
    }
}

/* Afterwards only the device has the elements. */
static void move_to_device(halide_buffer_t *buffer) {
    on_device(buffer);
    for (int64_t i = element_count(buffer); i-- > 0;)
        memset(element(buffer, i, NULL), 0, buffer->type.bits / 8);
    buffer->flags = halide_buffer_flag_device_dirty;
}

static void check_random_copies(bool from_device, bool to_device) {
    for (int round = 0; round < 24; round++) {
        struct halide_type_t type = (struct halide_type_t[]){U8, U16, F32, F64}[round % 4];
        int rank = round % (MOST_DIMENSIONS + 1);
        halide_dimension_t outer[MOST_DIMENSIONS], inner[MOST_DIMENSIONS];
        for (int d = 0; d < rank; d++) {
            inner[d] = (halide_dimension_t){(int32_t)random_between(&dice, -5, 5),
                                            (int32_t)random_between(&dice, 1, 36 / rank)};
            int32_t margin = (int32_t)random_between(&dice, 0, 2);
            outer[d] = (halide_dimension_t){inner[d].min - margin, inner[d].extent + 2 * margin};
        }
        halide_buffer_t *source = random_layout(type, rank, outer), *original = twin(source);
        halide_buffer_t *target = random_layout(type, rank, inner), *expected = twin(target);
        copy_by_hand(source, expected);
        if (from_device)
            move_to_device(source);
        assert_done(halide_buffer_copy(NULL, source, to_device ? gpu : NULL, target));
        assert_same(target, expected);
        assert_same(source, original);
        free_images();
    }
}

TEST(any_layout_is_copied_to_the_device) {
    check_random_copies(false, true);
}

TEST(any_layout_is_copied_from_the_device) {
    check_random_copies(true, false);
}

TEST(any_layout_is_copied_on_the_device) {
    check_random_copies(true, true);
}

TEST(crops_of_one_buffer_are_copied_on_the_device) {
    halide_buffer_t *whole = on_device(image(U8, 90, 20)), *expected = twin(whole);
    copy_by_hand(crop(expected, 1, 33, 2, 9), crop(expected, 42, 33, 5, 9));
    assert_done(halide_buffer_copy(NULL, crop(whole, 1, 33, 2, 9), gpu, crop(whole, 42, 33, 5, 9)));
    assert_same_on_device(whole, expected);
}

TEST(a_buffer_needs_no_host_memory) {
    halide_buffer_t *source = image(U16, 33, 9), *target = image(U16, 33, 9);
    halide_buffer_t *expected = twin(target);
    halide_buffer_t between = {.type = U16, .dimensions = 2, .dim = source->dim};
    copy_by_hand(source, expected);
    assert_done(halide_buffer_copy(NULL, source, gpu, &between));
    assert_done(halide_device_sync(NULL, &between));
    assert_done(halide_buffer_copy(NULL, &between, NULL, target));
    assert_done(halide_device_free(NULL, &between));
    require(!between.device && !between.device_interface);
    assert_same(target, expected);
}

TEST(one_channel_takes_few_commands_and_only_its_bytes) {
    enum { SIDE = 512 };
    halide_buffer_t *green =
        strided_image(U8, 2, (halide_dimension_t[]){{0, SIDE, 3}, {0, SIDE, 3 * SIDE}});
    halide_buffer_t *expected = twin(green);
    assert_done(halide_device_malloc(NULL, green, gpu));
    ferry_halide_stats before = runtime_stats();
    assert_same_on_device(on_device(green), expected);
    ferry_halide_stats after = runtime_stats();
    assert_int_equal(after.bytes_up - before.bytes_up, SIDE * SIDE);
    assert_int_equal(after.bytes_down - before.bytes_down, SIDE * SIDE);
    assert_in_range(after.copy_commands - before.copy_commands, 2, 16);
}

TEST(the_host_may_change_as_soon_as_a_copy_returns) {
    halide_buffer_t *large = image(I32, 2048, 1100), *expected = twin(large);
    memset(on_device(large)->host, 0, (size_t)element_count(large) * 4);
    large->flags = halide_buffer_flag_device_dirty;
    assert_same(large, expected);
}

TEST(host_and_device_memory_come_and_go_together) {
    halide_buffer_t *input = image(U8, 40, 8), *expected = twin(input);
    halide_buffer_t output = {.type = U8, .dimensions = 2, .dim = input->dim};
    assert_done(on_cpu.brighten(input, expected));
    assert_done(gpu->device_and_host_malloc(NULL, &output, gpu));
    require(output.host && output.device);
    assert_done(on_gpu->brighten(input, &output));
    assert_done(halide_copy_to_host(NULL, &output));
    assert_memory_equal(output.host, expected->host, (size_t)40 * 8);
    assert_done(gpu->device_and_host_free(NULL, &output));
    require(!output.host && !output.device);
}

enum { MIB = 1 << 20 };

static uint64_t bytes_after_one_buffer(void) {
    assert_done(halide_device_malloc(NULL, row_image(U8, 8 * MIB), gpu));
    free_images();
    return runtime_stats().device_bytes;
}

TEST(allocations_are_kept_only_while_reuse_is_on) {
    bool was_on = halide_can_reuse_device_allocations(NULL);
    assert_done(halide_reuse_device_allocations(NULL, false));
    uint64_t without = bytes_after_one_buffer();
    assert_done(halide_reuse_device_allocations(NULL, true));
    uint64_t with = bytes_after_one_buffer();
    require(with >= without + (uint64_t)8 * MIB);
    assert_int_equal(bytes_after_one_buffer(), with);
    assert_done(halide_reuse_device_allocations(NULL, false));
    assert_int_equal(runtime_stats().device_bytes, without);
    assert_done(halide_reuse_device_allocations(NULL, was_on));
}

static void assert_nothing_is_held(void) {
    ferry_halide_stats stats = runtime_stats();
    require(!stats.contexts && !stats.buffers && !stats.device_bytes && !stats.kernels);
}

TEST(a_release_leaves_nothing_and_the_device_can_be_used_again) {
    for (int round = 0; round < 2; round++) {
        check_a_pipeline();
        ferry_halide_stats stats = runtime_stats();
        require(stats.contexts == 1 && stats.buffers == 2 && stats.device_bytes && stats.kernels);
        free_images();
        halide_device_release(NULL, gpu);
        assert_nothing_is_held();
    }
    halide_device_release(NULL, gpu);
    assert_nothing_is_held();
}

TEST(a_buffer_that_outlives_a_release_is_refused_but_can_be_freed) {
    halide_buffer_t *stale = on_device(image(U8, 37, 11));
    crop(stale, 1, 5, 1, 5);
    halide_device_release(NULL, gpu);
    assert_nothing_is_held();
    stale->flags = halide_buffer_flag_device_dirty;
    if (!api_is("cuda")) /* where it is a bare address, which might be the application's by now */
        assert_refused(halide_copy_to_host(NULL, stale), halide_error_code_copy_to_host_failed,
                       "halide_device_release");
    free_images();
    check_a_pipeline();
}

TEST(freeing_such_a_buffer_spares_those_that_took_its_place) {
    halide_device_release(NULL, gpu);
    halide_buffer_t *stale = on_device(image(U8, 256, 256));
    halide_device_release(NULL, gpu);
    halide_buffer_t *kept = image(U8, 16, 16), *expected = twin(kept), *brief = image(U8, 16, 16);
    assert_done(halide_device_malloc(NULL, kept, gpu));
    assert_done(halide_device_malloc(NULL, brief, gpu));
    on_device(kept);
    assert_done(halide_device_free(NULL, brief));
    assert_int_equal(runtime_stats().buffers, 1);
    assert_done(halide_device_free(NULL, stale));
    assert_int_equal(runtime_stats().buffers, 1);
    assert_same_on_device(kept, expected);
}

TEST(the_compute_capability_is_given) {
    int major = -1, minor = -1;
    assert_done(gpu->compute_capability(NULL, &major, &minor));
    assert_in_range(major, api_is("cuda") ? 7 : api_is("opencl"), 99);
    assert_in_range(minor, 0, 9);
}

TEST(too_large_an_allocation_is_refused) {
    halide_dimension_t dim[] = {{0, 1 << 30, 1}, {0, 1 << 16, 1 << 30}};
    halide_buffer_t vast = {.type = U8, .dimensions = 2, .dim = dim};
    assert_refused(halide_device_malloc(NULL, &vast, gpu), halide_error_code_device_malloc_failed,
                   "the device allows");
    require(!vast.device && !vast.device_interface);
    check_a_pipeline();
}

TEST(a_copy_from_outside_the_allocation_is_refused) {
    halide_buffer_t *small = on_device(image(U8, 16, 16)), *target = image(U8, 16, 1 << 18);
    halide_buffer_t overgrown = *small;
    overgrown.dim = target->dim;
    overgrown.flags = halide_buffer_flag_device_dirty;
    assert_refused(halide_buffer_copy(NULL, &overgrown, NULL, target),
                   halide_error_code_device_buffer_copy_failed, "beyond its device memory");
    check_a_pipeline();
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_is_copied_to_the_device),
        cmocka_unit_test(any_layout_is_copied_from_the_device),
        cmocka_unit_test(any_layout_is_copied_on_the_device),
        cmocka_unit_test(crops_of_one_buffer_are_copied_on_the_device),
        cmocka_unit_test(a_buffer_needs_no_host_memory),
        cmocka_unit_test(one_channel_takes_few_commands_and_only_its_bytes),
        cmocka_unit_test(the_host_may_change_as_soon_as_a_copy_returns),
        cmocka_unit_test(host_and_device_memory_come_and_go_together),
        cmocka_unit_test(allocations_are_kept_only_while_reuse_is_on),
        cmocka_unit_test(a_release_leaves_nothing_and_the_device_can_be_used_again),
        cmocka_unit_test(a_buffer_that_outlives_a_release_is_refused_but_can_be_freed),
        cmocka_unit_test(freeing_such_a_buffer_spares_those_that_took_its_place),
        cmocka_unit_test(the_compute_capability_is_given),
        cmocka_unit_test(too_large_an_allocation_is_refused),
        cmocka_unit_test(a_copy_from_outside_the_allocation_is_refused),
    };
    return RUN_ON_HALIDE_API(argc, argv, tests);
}
