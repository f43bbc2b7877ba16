/* The functions of HalideRuntimeOpenCL.h. */
#include "backends/opencl/driver.h"
#include "images.h"

#include <HalideRuntimeOpenCL.h>

#define CL(call) assert_int_equal(fy_cl.call, CL_SUCCESS)

static cl_mem memory_of(halide_buffer_t *buffer) {
    return (cl_mem)halide_opencl_get_cl_mem(NULL, buffer);
}

static cl_context context_in_use(void) {
    cl_context context = NULL;
    cl_mem memory = memory_of(on_device(row_image(U8, 4)));
    CL(clGetMemObjectInfo(memory, CL_MEM_CONTEXT, sizeof context, &context, NULL));
    return context;
}

static cl_uint references_to(cl_mem memory) {
    cl_uint count = 0;
    CL(clGetMemObjectInfo(memory, CL_MEM_REFERENCE_COUNT, sizeof count, &count, NULL));
    return count;
}

static cl_mem copy_of(const halide_buffer_t *buffer) {
    cl_mem memory = fy_cl.clCreateBuffer(context_in_use(), CL_MEM_READ_WRITE | CL_MEM_COPY_HOST_PTR,
                                         (size_t)element_count(buffer), buffer->host, NULL);
    require(memory);
    return memory;
}

TEST(a_crop_has_its_parents_memory_and_an_offset) {
    halide_buffer_t *whole = image(U16, 40, 10);
    require(!memory_of(whole));
    halide_buffer_t *part = crop(on_device(whole), 3, 9, 2, 5);
    require(memory_of(whole) && memory_of(part) == memory_of(whole));
    assert_int_equal(halide_opencl_get_crop_offset(NULL, whole), 0);
    assert_int_equal(halide_opencl_get_crop_offset(NULL, part), (2 * 40 + 3) * 2);
}

TEST(wrapped_memory_is_used_and_outlives_its_buffer) {
    halide_buffer_t *input = image(U8, 37, 11), *output = image(U8, 37, 11);
    halide_buffer_t *expected = twin(output), *blank = image(U8, 37, 11);
    assert_done(on_cpu.brighten(input, expected));
    cl_mem from = copy_of(input), to = copy_of(output);
    blank->flags = output->flags = 0;
    assert_done(halide_opencl_wrap_cl_mem(NULL, blank, (uintptr_t)from));
    assert_done(halide_device_wrap_native(NULL, output, (uintptr_t)to, gpu));
    require(memory_of(blank) == from && blank->device_interface == gpu);
    assert_done(on_gpu->brighten(blank, output));
    assert_done(halide_device_sync(NULL, output));
    assert_done(halide_opencl_detach_cl_mem(NULL, blank));
    assert_done(halide_device_detach_native(NULL, output));
    require(!blank->device && !blank->device_interface && !output->device);

    assert_done(halide_opencl_wrap_cl_mem(NULL, output, (uintptr_t)to));
    assert_same_on_device(output, expected);
    assert_done(halide_opencl_detach_cl_mem(NULL, output));
    CL(clReleaseMemObject(from));
    CL(clReleaseMemObject(to));
}

TEST(detaching_keeps_the_applications_reference_and_freeing_drops_it) {
    halide_buffer_t *buffer = row_image(U8, 64);
    cl_mem memory = copy_of(buffer);
    CL(clRetainMemObject(memory));
    assert_done(halide_opencl_wrap_cl_mem(NULL, buffer, (uintptr_t)memory));
    assert_done(halide_opencl_detach_cl_mem(NULL, buffer));
    assert_int_equal(references_to(memory), 2);
    assert_done(halide_opencl_wrap_cl_mem(NULL, buffer, (uintptr_t)memory));
    assert_done(halide_device_free(NULL, buffer));
    assert_int_equal(references_to(memory), 1);
    CL(clReleaseMemObject(memory));
}

TEST(memory_that_is_too_small_is_not_wrapped) {
    cl_mem memory = copy_of(row_image(U8, 64));
    halide_buffer_t *buffer = row_image(U8, 65);
    assert_refused(halide_opencl_wrap_cl_mem(NULL, buffer, (uintptr_t)memory),
                   halide_error_code_device_wrap_native_failed, "the handle has");
    require(!buffer->device && !buffer->device_interface);
    assert_int_equal(references_to(memory), 1);
    CL(clReleaseMemObject(memory));
}

static void start_afresh(void) {
    free_images();
    halide_device_release(NULL, gpu);
}

static void assert_no_device(void) {
    assert_refused(halide_device_malloc(NULL, row_image(U8, 4), gpu),
                   halide_error_code_device_malloc_failed, "OpenCL");
}

TEST(the_platform_is_chosen_by_part_of_its_name) {
    cl_platform_id platform = NULL;
    char name[256] = "";
    CL(clGetDeviceInfo(fy_cl.devices[0], CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL));
    CL(clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof name, name, NULL));
    start_afresh();
    halide_opencl_set_platform_name("No such platform");
    assert_string_equal(halide_opencl_get_platform_name(NULL), "No such platform");
    assert_no_device();

    halide_opencl_set_platform_name(name + 1);
    cl_command_queue queue =
        fy_cl.clCreateCommandQueue(context_in_use(), fy_cl.devices[0], 0, NULL);
    halide_opencl_set_platform_name("");
    require(queue); /* so that device is the context's */
    CL(clReleaseCommandQueue(queue));
    start_afresh();
}

TEST(the_device_is_chosen_by_type) {
    static const char *const names[] = {"cpu", "gpu", "acc"};
    static const cl_device_type types[] = {CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU,
                                           CL_DEVICE_TYPE_ACCELERATOR};
    for (int kind = 0; kind < 3; kind++) {
        cl_device_type present = 0, type = 0;
        for (int i = 0; i < fy_cl.device_count; i++, present |= type)
            CL(clGetDeviceInfo(fy_cl.devices[i], CL_DEVICE_TYPE, sizeof type, &type, NULL));
        start_afresh();
        halide_opencl_set_device_type(names[kind]);
        assert_string_equal(halide_opencl_get_device_type(NULL), names[kind]);
        if (present & types[kind])
            require(context_in_use());
        else
            assert_no_device();
    }
    halide_opencl_set_device_type("");
    start_afresh();
}

TEST(build_options_reach_the_compiler) {
    start_afresh();
    halide_opencl_set_build_options("-cl-no-such-option");
    assert_string_equal(halide_opencl_get_build_options(NULL), "-cl-no-such-option");
    assert_refused(on_gpu->brighten(image(U8, 8, 8), image(U8, 8, 8)),
                   halide_error_code_device_run_failed, "OpenCL");
    halide_opencl_set_build_options("");
    check_a_pipeline();
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_crop_has_its_parents_memory_and_an_offset),
        cmocka_unit_test(wrapped_memory_is_used_and_outlives_its_buffer),
        cmocka_unit_test(detaching_keeps_the_applications_reference_and_freeing_drops_it),
        cmocka_unit_test(memory_that_is_too_small_is_not_wrapped),
        cmocka_unit_test(the_platform_is_chosen_by_part_of_its_name),
        cmocka_unit_test(the_device_is_chosen_by_type),
        cmocka_unit_test(build_options_reach_the_compiler),
    };
    return RUN_ON_HALIDE_API(argc, argv, tests);
}
