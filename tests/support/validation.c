#include "support/validation.h"

#include "support/test.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool is_validating(void) {
    const char *setting = getenv("FERRY_VULKAN_VALIDATION");
    return setting && strcmp(setting, "1") == 0;
}

#ifdef FY_HAS_VULKAN
#include "backends/vulkan/driver.h"

/* 0 if it is missing. This starts no driver, so the process may still fork. */
static uint32_t layer_version(void) {
    static VkLayerProperties layers[256];
    uint32_t count = sizeof layers / sizeof *layers;
    void *loader = dlopen("libvulkan.so.1", RTLD_NOW);
    PFN_vkEnumerateInstanceLayerProperties list =
        loader ? (PFN_vkEnumerateInstanceLayerProperties)dlsym(loader,
                                                               "vkEnumerateInstanceLayerProperties")
               : NULL;
    if (!list || list(&count, layers) < VK_SUCCESS)
        return 0;
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(layers[i].layerName, "VK_LAYER_KHRONOS_validation") == 0)
            return layers[i].specVersion;
    return 0;
}

bool begin_validation(const char *device) {
    const char *required = getenv("FERRY_REQUIRE");
    if (strncmp(device, "vulkan", strlen("vulkan")) != 0)
        return true;
    uint32_t version = layer_version();
    if (version > 0)
        setenv("FERRY_VULKAN_VALIDATION", "1", false);
    if (!is_validating()) {
        printf("not validated: Vulkan's validation layer is %s\n",
               version ? "turned off" : "missing");
        return !required || !strstr(required, "validation");
    }
    /* Unless asked, an older layer looks for hazards only within a command buffer, and each of
     * Ferry's holds one command. */
    if (version < VK_MAKE_API_VERSION(0, 1, 3, 280))
        setenv("VK_LAYER_ENABLES",
               "VALIDATION_CHECK_ENABLE_SYNCHRONIZATION_VALIDATION_QUEUE_SUBMIT", true);
    return true;
}

void assert_layer_was_silent(void) {
    int count = fy_vulkan_take_objections();
    if (count > 0)
        fail_with("Vulkan's validation layer objected %d times, first: %s", count, ferry_message());
}

#else

bool begin_validation(const char *device) {
    (void)device;
    return true;
}

void assert_layer_was_silent(void) {}

#endif
