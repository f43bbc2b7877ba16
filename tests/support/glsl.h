#ifndef TESTS_SUPPORT_GLSL_H
#define TESTS_SUPPORT_GLSL_H

#include <stddef.h>
#include <stdint.h>

/* Compiles a compute shader, whose entry point is `main`, or fails the test. The words are from
 * host_memory(), so call it after begin_context(). `*size` is in bytes. */
uint32_t *glsl_to_spirv(const char *source, size_t *size);

#endif
