/* The calls that Ferry makes of shaderc. Its static library hides them, so the module that is made
 * of it exports this table instead. */
#ifndef FY_BACKENDS_VULKAN_MODULE_EXPORTS_H
#define FY_BACKENDS_VULKAN_MODULE_EXPORTS_H

#include <shaderc/shaderc.h>

#define FY_SHADERC_CALLS(X)                                                                        \
    X(shaderc_compiler_initialize)                                                                 \
    X(shaderc_compile_options_initialize)                                                          \
    X(shaderc_compile_options_set_target_env)                                                      \
    X(shaderc_compile_into_spv)                                                                    \
    X(shaderc_result_get_compilation_status)                                                       \
    X(shaderc_result_get_error_message)                                                            \
    X(shaderc_result_get_length)                                                                   \
    X(shaderc_result_get_bytes)                                                                    \
    X(shaderc_result_release)

typedef struct fy_shaderc_calls {
#define FY_SHADERC_POINTER(name) __typeof__(name) *(name);
    FY_SHADERC_CALLS(FY_SHADERC_POINTER)
#undef FY_SHADERC_POINTER
} fy_shaderc_calls;

#endif
