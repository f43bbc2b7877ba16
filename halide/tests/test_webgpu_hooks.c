/* An application that gives pipelines its own WebGPU device, here borrowed from a context. */
#include "backends/webgpu/device.h"
#include "ferry/halide.h"
#include "runtime/webgpu_exports.h"
#include "support/fixture.h"

int thirds_u8_webgpu(halide_buffer_t *input, int8_t bias, halide_buffer_t *output);

static ferry_native_device own;
static int refusal, acquired, released;

int halide_webgpu_acquire_context(void *user, WGPUInstance *instance, WGPUAdapter *adapter,
                                  WGPUDevice *device, WGPUBuffer *staging, bool create) {
    (void)user, (void)create;
    *instance = own.instance;
    *adapter = own.adapter;
    *device = own.context;
    *staging = NULL;
    acquired += !refusal;
    return refusal;
}

int halide_webgpu_release_context(void *user) {
    (void)user;
    released++;
    return 0;
}

static void ignore_error(void *user, const char *message) {
    (void)user, (void)message;
}

static halide_dimension_t row[] = {{0, 3, 1}, {0, 1, 3}, {0, 1, 3}};

static halide_buffer_t three_bytes(uint8_t *host) {
    return (halide_buffer_t){
        .host = host, .type = {halide_type_uint, 8, 1}, .dimensions = 3, .dim = row};
}

TEST(a_pipeline_writes_into_the_applications_buffer) {
    const struct halide_device_interface_t *webgpu = halide_webgpu_device_interface();
    assert_ok(ferry_get_native_device(current_context(), &own));
    WGPUBuffer memory = fy_wgpu.DeviceCreateBuffer(
        own.context, &(WGPUBufferDescriptor){.usage = FY_WEBGPU_USAGE, .size = 4});
    uint8_t given[] = {30, 60, 90}, seen[4] = {0};
    halide_buffer_t input = three_bytes(given), output = three_bytes(NULL);
    input.flags = halide_buffer_flag_host_dirty;
    fy_wgpu.QueueWriteBuffer(own.queue, memory, 0, (uint8_t[]){1, 2, 3, 4}, 4);
    assert_int_equal(halide_device_wrap_native(NULL, &output, (uintptr_t)memory, webgpu), 0);
    assert_int_equal(thirds_u8_webgpu(&input, 1, &output), 0);
    assert_int_equal(halide_device_detach_native(NULL, &output), 0);

    halide_buffer_t word = {.host = seen, .type = {halide_type_uint, 32, 1}};
    assert_int_equal(halide_device_wrap_native(NULL, &word, (uintptr_t)memory, webgpu), 0);
    word.flags = halide_buffer_flag_device_dirty;
    assert_int_equal(halide_copy_to_host(NULL, &word), 0);
    assert_memory_equal(seen, ((uint8_t[]){10, 21, 32, 4}), sizeof seen);
    assert_int_equal(halide_device_free(NULL, &word), 0);
    assert_int_equal(halide_device_free(NULL, &input), 0);

    ferry_halide_stats left;
    halide_device_release(NULL, webgpu);
    assert_ok(ferry_halide_get_stats(webgpu, &left));
    assert_int_equal(left.contexts, 0);
    assert_int_not_equal(acquired, 0);
    assert_int_equal(acquired, released);
}

TEST(a_hook_that_fails_stops_the_pipeline) {
    uint8_t given[3] = {0}, seen[3] = {0};
    halide_buffer_t input = three_bytes(given), output = three_bytes(seen);
    halide_error_handler_t usual = halide_set_error_handler(ignore_error);
    refusal = halide_error_code_generic_error;
    assert_int_not_equal(thirds_u8_webgpu(&input, 1, &output), 0);
    refusal = 0;
    halide_set_error_handler(usual);
    assert_int_equal(input.device | output.device, 0);
    assert_int_equal(acquired, released);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pipeline_writes_into_the_applications_buffer),
        cmocka_unit_test(a_hook_that_fails_stops_the_pipeline),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
