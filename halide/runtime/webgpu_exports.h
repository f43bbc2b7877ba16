/* What Halide's WebGPU runtime exports. Its own header has only some, is not C, and is not in
 * Halide 14. */
#ifndef FY_HALIDE_WEBGPU_EXPORTS_H
#define FY_HALIDE_WEBGPU_EXPORTS_H

#include "backends/webgpu/driver.h"

#include <HalideRuntime.h>

const struct halide_device_interface_t *halide_webgpu_device_interface(void);
int halide_webgpu_initialize_kernels(void *user, void **state, const char *source, int size);
void halide_webgpu_finalize_kernels(void *user, void *state);

/* `values` ends with a NULL. */
int halide_webgpu_run(void *user, void *state, const char *entry, int groups_x, int groups_y,
                      int groups_z, int threads_x, int threads_y, int threads_z, int group_memory,
                      struct halide_type_t types[], void *values[], int8_t is_buffer[]);

int halide_webgpu_acquire_context(void *user, WGPUInstance *instance, WGPUAdapter *adapter,
                                  WGPUDevice *device, WGPUBuffer *staging, bool create);
int halide_webgpu_release_context(void *user);

int halide_webgpu_device_malloc(void *user, halide_buffer_t *buffer);
int halide_webgpu_device_free(void *user, halide_buffer_t *buffer);
int halide_webgpu_device_sync(void *user, halide_buffer_t *buffer);
int halide_webgpu_buffer_copy(void *user, halide_buffer_t *from,
                              const struct halide_device_interface_t *to_interface,
                              halide_buffer_t *to);
int halide_webgpu_device_crop(void *user, const halide_buffer_t *whole, halide_buffer_t *part);
int halide_webgpu_device_slice(void *user, const halide_buffer_t *whole, int dimension,
                               int position, halide_buffer_t *part);
int halide_webgpu_device_release_crop(void *user, halide_buffer_t *buffer);
int halide_webgpu_device_release(void *user);
void halide_webgpu_cleanup(void);

#endif
