/* Ferry beside an application's own Vulkan code. That code borrows the back end's table of calls,
 * so that the program starts where there is no loader. */
#include "backends/vulkan/driver.h"
#include "context/context.h"
#include "support/fixture.h"
#include "support/vulkan_device.h"

#include <string.h>

#define VK(call) assert_ok(fy_vulkan_check(fy_vk.call, #call))

enum { WORDS = 256, BYTES = 4 * WORDS, FILLER = 0x01010101 };

/* ---- The application ---- */

/* `buffer` is exclusive to the queue's family, and `mirror` is how the application reads it. */
static struct {
    ferry_native_device device;
    bool owns_device;
    VkCommandPool pool;
    VkBuffer buffer, mirror;
    VkDeviceMemory memories[2];
    uint32_t *seen;
} app;

static VkBuffer make_buffer(VkMemoryPropertyFlags wanted, VkDeviceMemory *memory) {
    VkDevice device = app.device.context;
    VkBufferCreateInfo info = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = BYTES,
                               .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                        VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer buffer = VK_NULL_HANDLE;
    VK(vkCreateBuffer(device, &info, NULL, &buffer));
    VkMemoryRequirements needs;
    fy_vk.vkGetBufferMemoryRequirements(device, buffer, &needs);
    VkPhysicalDeviceMemoryProperties2 all = {VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_MEMORY_PROPERTIES_2};
    fy_vk.vkGetPhysicalDeviceMemoryProperties2(app.device.adapter, &all);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           (all.memoryProperties.memoryTypes[type].propertyFlags & wanted) != wanted)
        require(++type < all.memoryProperties.memoryTypeCount);
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                       type};
    VK(vkAllocateMemory(device, &allocation, NULL, memory));
    VK(vkBindBufferMemory(device, buffer, *memory, 0));
    return buffer;
}

/* Opens the context, on the application's device or else on Ferry's, which the application uses. */
static void begin(bool owns_device) {
    memset(&app, 0, sizeof app);
    app.owns_device = owns_device;
    if (owns_device)
        app.device = make_vulkan_device(NULL);
    ferry_context *context =
        begin_context((ferry_options){.native = owns_device ? &app.device : NULL});
    if (!owns_device)
        assert_ok(ferry_get_native_device(context, &app.device));
    VkCommandPoolCreateInfo pool = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .queueFamilyIndex = app.device.queue_family};
    VK(vkCreateCommandPool(app.device.context, &pool, NULL, &app.pool));
    app.buffer = make_buffer(VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT, &app.memories[0]);
    app.mirror =
        make_buffer(VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
                    &app.memories[1]);
    VK(vkMapMemory(app.device.context, app.memories[1], 0, BYTES, 0, (void **)&app.seen));
}

/* Any array that wraps the buffer must have been released. */
static void end(void) {
    VkDevice device = app.device.context;
    assert_ok(ferry_finish(current_context()));
    VK(vkDeviceWaitIdle(device));
    fy_vk.vkDestroyCommandPool(device, app.pool, NULL);
    fy_vk.vkDestroyBuffer(device, app.buffer, NULL);
    fy_vk.vkDestroyBuffer(device, app.mirror, NULL);
    for (int i = 0; i < 2; i++)
        fy_vk.vkFreeMemory(device, app.memories[i], NULL);
    end_context();
    if (app.owns_device)
        destroy_vulkan_device(&app.device);
}

/* The application's commands have no barriers against Ferry's, and nobody waits for them. */
static VkCommandBuffer record(void) {
    VkCommandBufferAllocateInfo info = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = app.pool, .commandBufferCount = 1};
    VkCommandBuffer commands = VK_NULL_HANDLE;
    VK(vkAllocateCommandBuffers(app.device.context, &info, &commands));
    VK(vkBeginCommandBuffer(
        commands, &(VkCommandBufferBeginInfo){VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO}));
    return commands;
}

static void submit(VkCommandBuffer commands) {
    VK(vkEndCommandBuffer(commands));
    VkSubmitInfo info = {VK_STRUCTURE_TYPE_SUBMIT_INFO, .commandBufferCount = 1,
                         .pCommandBuffers = &commands};
    VK(vkQueueSubmit(app.device.queue, 1, &info, VK_NULL_HANDLE));
}

static void fill(void *buffer, uint64_t offset, uint64_t size, uint32_t value) {
    VkCommandBuffer commands = record();
    fy_vk.vkCmdFillBuffer(commands, buffer, offset, size, value);
    submit(commands);
}

static const void *look_at(void *buffer, uint64_t offset, uint64_t size) {
    VkCommandBuffer commands = record();
    fy_vk.vkCmdCopyBuffer(commands, buffer, app.mirror, 1, &(VkBufferCopy){offset, 0, size});
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    fy_vk.vkCmdPipelineBarrier(commands, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT,
                               0, 1, &to_host, 0, NULL, 0, NULL);
    submit(commands);
    VK(vkDeviceWaitIdle(app.device.context));
    return app.seen;
}

static ferry_status try_wrap(uint64_t offset, uint64_t size, ferry_layout layout,
                             ferry_array **array) {
    return ferry_wrap_native(current_context(), &(ferry_native_buffer){app.buffer, offset, size},
                             &layout, NULL, array);
}

static const void *look_at_wrapped(ferry_array *array) {
    ferry_native_buffer announced;
    assert_ok(ferry_get_native(array, FERRY_IN, &announced, NULL));
    assert_ptr_equal(announced.handle, app.buffer);
    return look_at(app.buffer, 0, BYTES);
}

/* ---- Sharing ---- */

static void work_in_place(bool owns_device) {
    enum { OFFSET = 5, STEP = 3, COUNT = 200 };
    begin(owns_device);
    fill(app.buffer, 0, BYTES, FILLER);
    ferry_array *array = NULL;
    assert_ok(try_wrap(OFFSET, BYTES, (ferry_layout){FERRY_U8, 1, {COUNT}, {STEP}}, &array));
    assert_ok(ferry_launch(compile("kernel add(inout u8 a[n]) for (i < n) { a[i] += i + 1; }"),
                           ARGS({"a", array})));
    const uint8_t *bytes = look_at_wrapped(array);
    for (int at = 0; at < BYTES; at++) {
        bool is_element = at >= OFFSET && at < OFFSET + STEP * COUNT && (at - OFFSET) % STEP == 0;
        assert_int_equal(bytes[at], is_element ? 2 + (at - OFFSET) / STEP : 1);
    }
    assert_ok(ferry_release(array));
    assert_int_equal(current_stats().bytes_up, 0);
    assert_int_equal(current_stats().bytes_down, 0);
    end();
}

TEST(a_strided_view_of_a_buffer_changes_in_place_on_the_applications_device) {
    work_in_place(true);
}

TEST(a_strided_view_of_a_buffer_changes_in_place_on_ferrys_device) {
    work_in_place(false);
}

/* Copies of the buffer alternate with those of Ferry's own, which may take other queues. */
static void pass_through_the_host(bool owns_device) {
    enum { FIRST = 3, COUNT = 100 };
    begin(owns_device);
    fill(app.buffer, 0, BYTES, FILLER);
    ferry_array *array = NULL, *other = zeros(FERRY_U32, SHAPE(COUNT));
    assert_ok(
        try_wrap(FIRST * sizeof(uint32_t), BYTES, (ferry_layout){FERRY_U32, 1, {COUNT}}, &array));
    ferry_kernel *add =
        compile("kernel add(in u32 b[n], inout u32 a[n]) for (i < n) { a[i] += b[i]; }");
    for (uint32_t round = 0; round < 3; round++) {
        assert_ok(ferry_write(array));
        assert_ok(ferry_write(other));
        uint32_t *host = ferry_data(array), *amounts = ferry_data(other);
        for (uint32_t i = 0; i < COUNT; i++) {
            assert_int_equal(host[i], FILLER + round * (i + 1000));
            host[i] += i;
            amounts[i] = 1000;
        }
        assert_ok(ferry_launch(add, ARGS({"b", other}, {"a", array})));
    }
    const uint32_t *words = look_at_wrapped(array);
    for (uint32_t at = 0; at < WORDS; at++)
        assert_int_equal(words[at], FILLER + (at - FIRST < COUNT ? 3 * (at - FIRST + 1000) : 0));
    assert_ok(ferry_release(array));
    end();
}

TEST(the_host_reads_and_writes_a_buffer_on_the_applications_device) {
    pass_through_the_host(true);
}

TEST(the_host_reads_and_writes_a_buffer_on_ferrys_device) {
    pass_through_the_host(false);
}

static void lend_an_array(bool owns_device) {
    begin(owns_device);
    ferry_array *array = zeros(FERRY_U32, SHAPE(WORDS));
    assert_ok(ferry_launch(compile("kernel count(out u32 a[n]) for (i < n) { a[i] = 7 * i; }"),
                           ARGS({"a", array})));
    ferry_native_buffer lent;
    ferry_layout layout;
    assert_ok(ferry_get_native(slice(array, "[10:]"), FERRY_IN, &lent, &layout));
    assert_int_equal(layout.strides[0], 4);
    const uint32_t *words = look_at(lent.handle, lent.offset, BYTES - 40);
    for (uint32_t i = 10; i < WORDS; i++)
        assert_int_equal(words[i - 10], 7 * i);
    assert_ok(ferry_get_native(slice(array, "[20:30]"), FERRY_OUT, &lent, NULL));
    fill(lent.handle, lent.offset, 40, FILLER);
    assert_int_equal(current_stats().bytes_up + current_stats().bytes_down, 0);
    words = read_back(array);
    for (uint32_t i = 0; i < WORDS; i++)
        assert_int_equal(words[i], i >= 20 && i < 30 ? FILLER : 7 * i);
    end();
}

TEST(the_applications_commands_read_and_write_an_array_on_its_device) {
    lend_an_array(true);
}

TEST(the_applications_commands_read_and_write_an_array_on_ferrys_device) {
    lend_an_array(false);
}

TEST(a_buffer_needs_its_true_size) {
    begin(true);
    ferry_array *array = NULL;
    ferry_layout layout = {FERRY_U32, 1, {4}};
    assert_fails(try_wrap(0, 0, layout, &array), FERRY_ERROR_ARGUMENT, "`size`");
    assert_fails(try_wrap(0, 1 << 30, layout, &array), FERRY_ERROR_ARGUMENT, "has at most");
    end();
}

/* ---- Devices ---- */

static ferry_status try_open(ferry_native_device device) {
    ferry_context *context = NULL;
    FY_TRY(ferry_open(&(ferry_options){.device = "vulkan", .native = &device}, &context));
    return ferry_close(context);
}

TEST(the_applications_handles_come_back_and_outlive_the_context) {
    begin(true);
    ferry_native_device given;
    assert_ok(ferry_get_native_device(current_context(), &given));
    assert_memory_equal(&given, &app.device, offsetof(ferry_native_device, queue_family) + 4);
    assert_ok(try_open(given));
    end_context();
    fill(app.buffer, 0, BYTES, FILLER);
    end();
}

TEST(an_unfit_device_is_refused) {
    ferry_native_device device = make_vulkan_device(NULL), wrong = device;
    wrong.queue = NULL;
    assert_fails(try_open(wrong), FERRY_ERROR_ARGUMENT, "`queue`");
    wrong = device;
    wrong.queue_family = 99;
    assert_fails(try_open(wrong), FERRY_ERROR_ARGUMENT, "no queue family 99");
    wrong = device;
    wrong.features = &(VkPhysicalDeviceFeatures2){VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
    assert_fails(try_open(wrong), FERRY_ERROR_ARGUMENT, "timelineSemaphore");
    destroy_vulkan_device(&device);
}

static fy_target current_target(void) {
    return current_context()->cache.device->traits.target;
}

TEST(a_device_without_features_still_counts_in_64_bits) {
    begin(true);
    fy_target target = current_target();
    assert_true(target.lacks_i64 && target.lacks_f64 && target.lacks_wide_atomics);
    int64_t *values = host_memory(WORDS * sizeof *values), expected = 0;
    for (int64_t i = 0; i < WORDS; i++) {
        values[i] = (i - 100) * 0x123456789;
        expected += values[i] * 3 / 7;
    }
    ferry_array *total = zeros(FERRY_I64, 0, NULL);
    ferry_kernel *sum = compile(
        "kernel sum(in i64 a[n], reduce(+) i64 total) for (i < n) { total += a[i] * 3 / 7; }");
    assert_ok(
        ferry_launch(sum, ARGS({"a", wrap(values, FERRY_I64, SHAPE(WORDS))}, {"total", total})));
    assert_int_equal(*(int64_t *)read_back(total), expected);
    end();
}

TEST(features_are_read_from_the_structs_of_their_extensions) {
    if (current_target().lacks_wide_atomics) {
        print_message("this needs a device with 64-bit atomics\n");
        skip();
    }
    VkPhysicalDeviceShaderAtomicInt64Features atomics = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_INT64_FEATURES, NULL, VK_TRUE, VK_TRUE};
    VkPhysicalDeviceFeatures2 features = {
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &atomics, {.shaderInt64 = VK_TRUE}};
    ferry_native_device device = make_vulkan_device(&features);
    atomics.pNext = &(VkPhysicalDeviceTimelineSemaphoreFeatures){
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_TIMELINE_SEMAPHORE_FEATURES, NULL, VK_TRUE};
    device.features = &features;
    begin_context((ferry_options){.native = &device});
    fy_target target = current_target();
    assert_true(!target.lacks_i64 && target.lacks_f64 && !target.lacks_wide_atomics);
    end_context();
    destroy_vulkan_device(&device);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strided_view_of_a_buffer_changes_in_place_on_the_applications_device),
        cmocka_unit_test(a_strided_view_of_a_buffer_changes_in_place_on_ferrys_device),
        cmocka_unit_test(the_host_reads_and_writes_a_buffer_on_the_applications_device),
        cmocka_unit_test(the_host_reads_and_writes_a_buffer_on_ferrys_device),
        cmocka_unit_test(the_applications_commands_read_and_write_an_array_on_its_device),
        cmocka_unit_test(the_applications_commands_read_and_write_an_array_on_ferrys_device),
        cmocka_unit_test(a_buffer_needs_its_true_size),
        cmocka_unit_test(the_applications_handles_come_back_and_outlive_the_context),
        cmocka_unit_test(an_unfit_device_is_refused),
        cmocka_unit_test(a_device_without_features_still_counts_in_64_bits),
        cmocka_unit_test(features_are_read_from_the_structs_of_their_extensions),
    };
    char *arguments[] = {argv[0], "vulkan", argv[1]};
    return RUN_ON_DEVICE(argc > 1 ? 3 : 2, arguments, tests);
}
