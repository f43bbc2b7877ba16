#include "support/glsl.h"

#include "backends/vulkan/shaderc.h"
#include "support/fixture.h"

#include <string.h>

uint32_t *glsl_to_spirv(const char *source, size_t *size) {
#ifdef FY_HAS_VULKAN
    fy_text binary = {0};
    assert_ok(fy_shaderc_compile(source, strlen(source), &binary));
    assert_ok(fy_text_status(&binary));
    uint32_t *words = memcpy(host_memory(binary.length), binary.data, binary.length);
    *size = binary.length;
    fy_text_free(&binary);
    return words;
#else
    *size = 0;
    fail_with("this build has no Vulkan, so it cannot compile: %s", source);
#endif
}
