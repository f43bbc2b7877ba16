#include "backends/vulkan/module/exports.h"

#define ADDRESS(name) name,

__attribute__((visibility("default")))
const fy_shaderc_calls ferry_shaderc = {FY_SHADERC_CALLS(ADDRESS)};
