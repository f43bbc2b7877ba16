/* From GLSL to SPIR-V, with a shaderc that is loaded by the first compile. */
#ifndef FY_BACKENDS_VULKAN_SHADERC_H
#define FY_BACKENDS_VULKAN_SHADERC_H

#include "base/text.h"

/* Fails if there is no compiler. Appends what tells it from others, unless `identity` is NULL. */
ferry_status fy_shaderc_find(fy_text *identity);

/* Appends a compute shader's module, for Vulkan 1.2. */
ferry_status fy_shaderc_compile(const char *source, size_t size, fy_text *binary);

#endif
