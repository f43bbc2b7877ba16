#ifndef TESTS_SUPPORT_VULKAN_DEVICE_H
#define TESTS_SUPPORT_VULKAN_DEVICE_H

#include "ferry/native.h"

/* A VkDevice as an application would make it, on the adapter that "vulkan" names: one queue,
 * timeline semaphores, and the chain of `features`, which may be NULL. Its instance is the back
 * end's, so that the validation layer is heard. The result's `features` is NULL. */
ferry_native_device make_vulkan_device(void *features);
void destroy_vulkan_device(const ferry_native_device *device);

#endif
