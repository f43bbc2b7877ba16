/* Device memory, and staging memory with its mappings. */
#include "backends/webgpu/device.h"
#include "base/math.h"
#include "base/process.h"

ferry_status fy_webgpu_new_buffer(fy_webgpu *gpu, WGPUBufferUsage usage, int64_t size,
                                  WGPUBuffer *buffer) {
    FY_TRY(fy_webgpu_health(gpu));
    fy_webgpu_push_scopes(gpu->device);
    WGPUBuffer made = fy_wgpu.DeviceCreateBuffer(
        gpu->device, &(WGPUBufferDescriptor){.usage = usage, .size = (uint64_t)size});
    /* Only the size can be wrong, and wgpu-native calls a lack of memory a validation error. */
    ferry_status status = fy_webgpu_check(gpu, FERRY_ERROR_MEMORY, "allocating memory");
    if (status == FERRY_OK)
        *buffer = made;
    else if (made)
        fy_wgpu.BufferRelease(made);
    return status;
}

/* Releasing alone would keep the memory for as long as anything else refers to the buffer. */
void fy_webgpu_destroy_buffer(WGPUBuffer buffer) {
    if (!buffer)
        return;
    fy_wgpu.BufferDestroy(buffer);
    fy_wgpu.BufferRelease(buffer);
}

static ferry_status new_staging(fy_webgpu *gpu, bool is_upload, int64_t size, void **memory) {
    fy_webgpu_staging *staging = FY_NEW(fy_webgpu_staging);
    if (!staging)
        return FY_OUT_OF_MEMORY();
    WGPUBufferUsage usage = is_upload ? WGPUBufferUsage_MapWrite | WGPUBufferUsage_CopySrc
                                      : WGPUBufferUsage_MapRead | WGPUBufferUsage_CopyDst;
    staging->mode = is_upload ? WGPUMapMode_Write : WGPUMapMode_Read;
    staging->size = (size_t)fy_round_up(size, 4);
    ferry_status status =
        fy_webgpu_new_buffer(gpu, usage, (int64_t)staging->size, &staging->buffer);
    if (status == FERRY_OK)
        *memory = staging;
    else
        fy_free(staging);
    return status;
}

ferry_status fy_webgpu_allocate(void *self, fy_memory_kind kind, int64_t size, void **memory) {
    if (kind != FY_DEVICE_MEMORY)
        return new_staging(self, kind == FY_UPLOAD_MEMORY, size, memory);
    WGPUBuffer buffer = NULL;
    FY_TRY(fy_webgpu_new_buffer(self, FY_WEBGPU_USAGE, size, &buffer));
    *memory = buffer;
    return FERRY_OK;
}

void fy_webgpu_free(void *self, fy_memory_kind kind, void *memory) {
    if (kind == FY_DEVICE_MEMORY) {
        fy_webgpu_destroy_buffer(memory);
        return;
    }
    fy_webgpu_staging *staging = memory;
    fy_webgpu_end_map(self, staging);
    fy_webgpu_destroy_buffer(staging->buffer);
    if (staging->state != FY_MAP_PENDING)
        fy_free(staging);
}

static void on_mapped(WGPUMapAsyncStatus status, WGPUStringView message, void *gpu, void *memory) {
    fy_webgpu_staging *staging = memory;
    if (status != WGPUMapAsyncStatus_Success)
        fy_webgpu_fail(gpu, message);
    staging->state = status == WGPUMapAsyncStatus_Success ? FY_MAPPED : FY_UNMAPPED;
}

void fy_webgpu_begin_map(fy_webgpu *gpu, fy_webgpu_staging *staging) {
    staging->state = FY_MAP_PENDING;
    fy_wgpu.BufferMapAsync(staging->buffer, staging->mode, 0, staging->size,
                           (WGPUBufferMapCallbackInfo){.mode = WGPUCallbackMode_AllowProcessEvents,
                                                       .callback = on_mapped,
                                                       .userdata1 = gpu,
                                                       .userdata2 = staging});
}

void fy_webgpu_end_map(fy_webgpu *gpu, fy_webgpu_staging *staging) {
    for (unsigned rounds = 0; staging->state == FY_MAP_PENDING && !gpu->is_lost;
         fy_back_off(&rounds))
        fy_wgpu.InstanceProcessEvents(gpu->instance);
    if (staging->state != FY_MAPPED)
        return;
    fy_wgpu.BufferUnmap(staging->buffer);
    staging->state = FY_UNMAPPED;
    staging->host = NULL;
}

static void *mapped_range(const fy_webgpu_staging *staging) {
    if (staging->mode == WGPUMapMode_Write)
        return fy_wgpu.BufferGetMappedRange(staging->buffer, 0, staging->size);
    return (void *)fy_wgpu.BufferGetConstMappedRange(staging->buffer, 0, staging->size);
}

ferry_status fy_webgpu_map(void *self, void *memory, void **host) {
    fy_webgpu *gpu = self;
    fy_webgpu_staging *staging = memory;
    *host = NULL;
    FY_TRY(fy_webgpu_health(gpu));
    if (staging->state == FY_UNMAPPED)
        fy_webgpu_begin_map(gpu, staging);
    if (staging->state == FY_MAP_PENDING)
        fy_wgpu.InstanceProcessEvents(gpu->instance);
    if (staging->state != FY_MAPPED)
        return fy_webgpu_health(gpu);
    if (!staging->host && !(staging->host = mapped_range(staging)))
        return FY_FAIL(FERRY_ERROR_DEVICE, "WebGPU gave no address for a mapped buffer");
    *host = staging->host;
    return FERRY_OK;
}

void fy_webgpu_unmap(void *self, void *memory) {
    fy_webgpu_end_map(self, memory);
}
