/* The pipelines of shared_generators.h, for each API. Those that a program lacks are NULL. */
#ifndef HALIDE_TESTS_PIPELINES_H
#define HALIDE_TESTS_PIPELINES_H

#include <HalideRuntime.h>

typedef int filter_function(halide_buffer_t *input, halide_buffer_t *output);
typedef int blur_function(halide_buffer_t *input, int32_t reach, halide_buffer_t *output);
typedef int gradient_function(halide_buffer_t *input, halide_buffer_t *across,
                              halide_buffer_t *down);
typedef int scalars_function(bool negate, int16_t i16, uint8_t u8, float f32, int8_t i8,
                             uint16_t u16, uint32_t u32, halide_buffer_t *output);

typedef struct pipelines {
    const char *name;
    const struct halide_device_interface_t *(*get_interface)(void);
    filter_function *brighten, *scan, *vectors;
    blur_function *blur;
    gradient_function *gradient;
    scalars_function *scalars;
} pipelines;

extern const pipelines on_cpu;

/* NULL unless this program has that API's. */
const pipelines *find_pipelines(const char *api);

#endif
