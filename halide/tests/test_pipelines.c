/* Each pipeline gives on the device what its CPU schedule gives. */
#include "images.h"

#include <pthread.h>

static void check_filter(filter_function *device, filter_function *cpu, halide_buffer_t *input,
                         halide_buffer_t *output) {
    halide_buffer_t *expected = twin(output);
    assert_done(cpu(input, expected));
    assert_done(device(input, output));
    require(output->device_interface == gpu);
    assert_same(output, expected);
}

TEST(bytes_of_any_shape) {
    static const int shapes[][2] = {{1, 1}, {1, 64}, {64, 1}, {3, 5}, {257, 129}};
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        check_filter(on_gpu->brighten, on_cpu.brighten, image(U8, shapes[i][0], shapes[i][1]),
                     image(U8, shapes[i][0], shapes[i][1]));
}

TEST(strides_of_any_sign_and_order) {
    static const halide_dimension_t layouts[][2] = {
        {{-3, 21, 1}, {5, 13, 21}},   {{-3, 21, -1}, {5, 13, 21}}, {{-3, 21, 1}, {5, 13, -23}},
        {{-3, 21, -3}, {5, 13, -70}}, {{-3, 21, 13}, {5, 13, 1}},  {{-3, 21, -29}, {5, 13, 2}}};
    size_t count = sizeof layouts / sizeof *layouts;
    for (size_t i = 0; i < count * count; i++)
        check_filter(on_gpu->brighten, on_cpu.brighten, strided_image(U8, 2, layouts[i / count]),
                     strided_image(U8, 2, layouts[i % count]));
}

TEST(an_input_can_repeat_a_row) {
    halide_buffer_t *input = strided_image(U8, 2, (halide_dimension_t[]){{0, 19, 1}, {0, 7, 0}});
    check_filter(on_gpu->brighten, on_cpu.brighten, input, image(U8, 19, 7));
}

TEST(stages_with_shared_memory_of_changing_size) {
    static const int reaches[] = {1, 40, 0, 7};
    for (size_t i = 0; i < sizeof reaches / sizeof *reaches; i++) {
        halide_buffer_t *input = image(U16, 67, 45), *output = image(U16, 67, 45);
        halide_buffer_t *expected = twin(output);
        assert_done(on_cpu.blur(input, reaches[i], expected));
        assert_done(on_gpu->blur(input, reaches[i], output));
        assert_same(output, expected);
    }
}

TEST(tuples_in_shared_memory_and_in_the_result) {
    halide_buffer_t *input = image(U8, 43, 29);
    halide_buffer_t *across = image(I16, 43, 29), *down = image(F32, 43, 29);
    halide_buffer_t *expected_across = twin(across), *expected_down = twin(down);
    assert_done(on_cpu.gradient(input, expected_across, expected_down));
    assert_done(on_gpu->gradient(input, across, down));
    assert_same(across, expected_across);
    assert_same(down, expected_down);
}

TEST(updates_on_the_device_and_the_host) {
    check_filter(on_gpu->scan, on_cpu.scan, image(I32, 53, 31), image(I32, 53, 31));
}

TEST(scalars_of_every_small_type) {
    for (int round = 0; round < 8; round++) {
        halide_buffer_t *output = row_image(I32, 50), *expected = twin(output);
        uint64_t bits = random_bits(&dice);
        for (int side = 0; side < 2; side++)
            assert_done((side ? on_gpu : &on_cpu)
                            ->scalars(round % 2, (int16_t)bits, (uint8_t)(bits >> 16),
                                      0.25f * (float)(round - 3), (int8_t)(bits >> 24),
                                      (uint16_t)(bits >> 32), (uint32_t)(bits >> 32),
                                      side ? output : expected));
        assert_same(output, expected);
    }
}

TEST(a_result_stays_on_the_device_for_the_next_pipeline) {
    halide_buffer_t *input = image(U8, 64, 32), *middle = image(U8, 64, 32);
    halide_buffer_t *output = image(U8, 64, 32), *expected = twin(output);
    assert_done(on_cpu.brighten(input, expected));
    assert_done(on_cpu.brighten(twin(expected), expected));
    middle->flags = output->flags = 0;
    assert_done(on_gpu->brighten(input, middle));
    ferry_halide_stats before = runtime_stats();
    assert_done(on_gpu->brighten(middle, output));
    assert_same(output, expected);
    ferry_halide_stats after = runtime_stats();
    assert_int_equal(after.bytes_up, before.bytes_up);
    assert_int_equal(after.bytes_down - before.bytes_down, 64 * 32);
    assert_int_equal(after.kernels_built, before.kernels_built);
}

enum { THREADS = 6, ROUNDS = 12 };

typedef struct worker {
    pthread_t thread;
    halide_buffer_t *inputs[ROUNDS], *outputs[ROUNDS], *expected[ROUNDS];
    int code;
} worker;

static int run_round(const pipelines *side, int round, halide_buffer_t *in, halide_buffer_t *out) {
    return round % 2 ? side->scan(in, out) : side->blur(in, round, out);
}

static void *work(void *argument) {
    worker *self = argument;
    for (int i = 0; i < ROUNDS && !self->code; i++)
        self->code = run_round(on_gpu, i, self->inputs[i], self->outputs[i]) ||
                     halide_device_free(NULL, self->inputs[i]) ||
                     halide_copy_to_host(NULL, self->outputs[i]);
    return NULL;
}

/* After a release, so that they also race to open the device and to build the kernels. */
TEST(several_threads_run_pipelines_at_once) {
    static worker workers[THREADS];
    for (worker *one = workers; one < workers + THREADS; one++)
        for (int i = 0; i < ROUNDS; i++) {
            int width = (int)random_between(&dice, 9, 90),
                height = (int)random_between(&dice, 9, 90);
            one->inputs[i] = image(i % 2 ? I32 : U16, width, height);
            one->outputs[i] = image(i % 2 ? I32 : U16, width, height);
            one->expected[i] = twin(one->outputs[i]);
            assert_done(run_round(&on_cpu, i, one->inputs[i], one->expected[i]));
        }
    halide_device_release(NULL, gpu);
    for (worker *one = workers; one < workers + THREADS; one++)
        require(pthread_create(&one->thread, NULL, work, one) == 0);
    for (worker *one = workers; one < workers + THREADS; one++)
        pthread_join(one->thread, NULL);
    for (worker *one = workers; one < workers + THREADS; one++) {
        assert_done(one->code);
        for (int i = 0; i < ROUNDS; i++)
            assert_same(one->outputs[i], one->expected[i]);
    }
    assert_int_equal(runtime_stats().contexts, 1);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bytes_of_any_shape),
        cmocka_unit_test(strides_of_any_sign_and_order),
        cmocka_unit_test(an_input_can_repeat_a_row),
        cmocka_unit_test(stages_with_shared_memory_of_changing_size),
        cmocka_unit_test(tuples_in_shared_memory_and_in_the_result),
        cmocka_unit_test(updates_on_the_device_and_the_host),
        cmocka_unit_test(scalars_of_every_small_type),
        cmocka_unit_test(a_result_stays_on_the_device_for_the_next_pipeline),
        cmocka_unit_test(several_threads_run_pipelines_at_once),
    };
    return RUN_ON_HALIDE_API(argc, argv, tests);
}
