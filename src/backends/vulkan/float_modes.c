/* Unless a module says otherwise, a driver may assume that there are no NaNs, infinities or signed
 * zeros, and may flush denormals. Not every device lets it say so, and compiled modules are shared
 * between devices, so the modes are added as one is loaded. */
#include "backends/vulkan/spirv.h"
#include "backends/vulkan/spirv_numbers.h"

static void append_capability(fy_text *module, uint32_t capability) {
    uint32_t words[] = {2 << 16 | OP_CAPABILITY, capability};
    fy_text_append(module, words, sizeof words);
}

static void append_mode(fy_text *module, uint32_t function, uint32_t mode, uint32_t width) {
    uint32_t words[] = {4 << 16 | OP_EXECUTION_MODE, function, mode, width};
    fy_text_append(module, words, sizeof words);
}

ferry_status fy_spirv_keep_floats(const fy_vulkan_adapter *adapter, const fy_text *binary,
                                  fy_text *module) {
    const uint32_t *words = (const uint32_t *)binary->data;
    size_t count = binary->length / sizeof *words, entry = HEADER_WORDS;
    bool has_f64 = false;
    for (; entry + 2 < count && (words[entry] & 0xffff) != OP_ENTRY_POINT && words[entry] >> 16;
         entry += words[entry] >> 16)
        has_f64 |=
            (words[entry] & 0xffff) == OP_CAPABILITY && words[entry + 1] == CAPABILITY_FLOAT64;
    if (entry + 2 >= count || entry + (words[entry] >> 16) > count)
        return FY_FAIL(FERRY_ERROR_DEVICE, "the compiled kernel has no entry point");
    size_t modes = entry + (words[entry] >> 16);

    const VkPhysicalDeviceVulkan12Properties *can = &adapter->v12;
    bool specials_32 = can->shaderSignedZeroInfNanPreserveFloat32;
    bool specials_64 = has_f64 && can->shaderSignedZeroInfNanPreserveFloat64;
    bool denormals_64 =
        has_f64 && can->shaderDenormPreserveFloat64 &&
        can->denormBehaviorIndependence == VK_SHADER_FLOAT_CONTROLS_INDEPENDENCE_ALL;
    fy_text_append(module, words, HEADER_WORDS * sizeof *words);
    if (specials_32 || specials_64)
        append_capability(module, CAPABILITY_SPECIALS);
    if (denormals_64)
        append_capability(module, CAPABILITY_DENORM);
    fy_text_append(module, words + HEADER_WORDS, (modes - HEADER_WORDS) * sizeof *words);
    if (specials_32)
        append_mode(module, words[entry + 2], MODE_SPECIALS, 32);
    if (specials_64)
        append_mode(module, words[entry + 2], MODE_SPECIALS, 64);
    if (denormals_64)
        append_mode(module, words[entry + 2], MODE_DENORM, 64);
    fy_text_append(module, words + modes, (count - modes) * sizeof *words);
    return fy_text_status(module);
}
