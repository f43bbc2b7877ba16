/* Sharing a device and its buffers with an application's own CUDA, OpenCL, Vulkan or WebGPU code.
 * Handles pass as `void *`, so that this header needs none of theirs.
 *
 * The application announces its use of an array's buffer with ferry_get_native(), as the host does
 * with ferry_read(). Until its next call on the context, Ferry then leaves the queue alone. Work
 * that the application has put on that queue comes before whatever Ferry does next; work on any
 * other queue must be complete by then. */
#ifndef FERRY_NATIVE_H
#define FERRY_NATIVE_H

#include "ferry/ferry.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Given as ferry_options.native, with `device` naming the API. All of it must outlive the context.
 * A VkDevice must be of version 1.2 or later, and have `timelineSemaphore` enabled. */
struct ferry_native_device {
    void *instance; /* VkInstance, WGPUInstance */
    void *adapter;  /* VkPhysicalDevice; a WGPUAdapter, if you have it */
    void *context;  /* CUcontext, cl_context, VkDevice, WGPUDevice */
    /* CUstream, an in-order cl_command_queue, a VkQueue that computes, WGPUQueue. For CUDA, NULL is
     * the default stream, and for WebGPU the device's one queue. */
    void *queue;
    uint32_t queue_family; /* Vulkan */
    /* Vulkan: the VkPhysicalDeviceFeatures2 that the device was made with, read during the call.
     * Without it, 64-bit arithmetic is emulated. */
    const void *features;
    uint64_t reserved[10];
};

/* The handles that a context works with, whoever made them. They last until it is closed. */
FERRY_API ferry_status ferry_get_native_device(ferry_context *context, ferry_native_device *device);

typedef struct ferry_native_buffer {
    void *handle;    /* a CUDA pointer, cl_mem, VkBuffer or WGPUBuffer */
    uint64_t offset; /* in bytes, of the element at index 0 */
    uint64_t size;   /* of the whole buffer; needed for a VkBuffer alone */
    uint64_t reserved[5];
} ferry_native_buffer;

/* Borrows device memory as an array, outside the budget. Kernels work on it in place, and the host
 * sees it after ferry_read() like any array. The buffer holds a launch's results when that is
 * complete, and the host's changes once the array is announced or released. A VkBuffer or
 * WGPUBuffer must allow storage and copies both ways. `options` may be NULL. */
FERRY_API ferry_status ferry_wrap_native(ferry_context *context, const ferry_native_buffer *buffer,
                                         const ferry_layout *layout,
                                         const ferry_wrap_options *options, ferry_array **array);

/* Announces that the application's device code will use the view as `role`: FERRY_IN, FERRY_INOUT,
 * or FERRY_OUT if it sets every element. Gives its buffer, and its strides there, which need not be
 * the host's; `layout` may be NULL, and an empty view has no buffer. The buffer stays on the device
 * until the array and all its views are released.
 *
 * This waits for Ferry's work on the view, except on an application's own queue, where that work
 * just comes first. */
FERRY_API ferry_status ferry_get_native(ferry_array *array, ferry_role role,
                                        ferry_native_buffer *buffer, ferry_layout *layout);

#ifdef __cplusplus
}
#endif

#endif
