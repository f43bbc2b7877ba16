#include "pipelines.h"

#include <string.h>

#define DECLARE(api)                                                                               \
    __attribute__((weak)) filter_function brighten_##api, scan_##api, vectors_##api;               \
    __attribute__((weak)) blur_function blur_##api;                                                \
    __attribute__((weak)) gradient_function gradient_##api;                                        \
    __attribute__((weak)) scalars_function scalars_##api;                                          \
    __attribute__((weak))                                                                          \
    const struct halide_device_interface_t *halide_##api##_device_interface(void)

#define LIST(api)                                                                                  \
    {                                                                                              \
#api, halide_##api##_device_interface, brighten_##api, scan_##api, vectors_##api,          \
            blur_##api, gradient_##api, scalars_##api                                              \
    }

DECLARE(cpu);
DECLARE(cuda);
DECLARE(opencl);
DECLARE(webgpu);

const pipelines on_cpu = LIST(cpu);

const pipelines *find_pipelines(const char *api) {
    static const pipelines all[] = {LIST(cuda), LIST(opencl), LIST(webgpu)};
    for (size_t i = 0; i < sizeof all / sizeof *all; i++)
        if (strcmp(all[i].name, api) == 0 && all[i].brighten)
            return &all[i];
    return NULL;
}
