/* A stream for each queue, and an event for each recent command. */
#include "backends/cuda/device.h"

static CUdeviceptr address_of(fy_range range) {
    return (uintptr_t)range.memory + (CUdeviceptr)range.offset;
}

static CUresult copy(const fy_copy_command *command, CUstream stream) {
    CUdeviceptr device = address_of(command->device);
    size_t size = (size_t)command->device.size, pitch = (size_t)command->pitch;
    bool up = command->direction == FY_UP;
    if (command->rows == 1)
        return up ? fy_cu.cuMemcpyHtoDAsync(device, command->staging, size, stream)
                  : fy_cu.cuMemcpyDtoHAsync(command->staging, device, size, stream);
    /* Of each side's two addresses, the driver reads the one that its memory type names. */
    CUDA_MEMCPY2D rows = {.srcMemoryType = up ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE,
                          .srcHost = command->staging,
                          .srcDevice = device,
                          .srcPitch = up ? size : pitch,
                          .dstMemoryType = up ? CU_MEMORYTYPE_DEVICE : CU_MEMORYTYPE_HOST,
                          .dstHost = command->staging,
                          .dstDevice = device,
                          .dstPitch = up ? pitch : size,
                          .WidthInBytes = size,
                          .Height = (size_t)command->rows};
    return fy_cu.cuMemcpy2DAsync(&rows, stream);
}

static CUresult dispatch(const fy_dispatch_command *command, CUstream stream) {
    const fy_cuda_code *code = command->code;
    const fy_interface *interface = &code->interface;
    const fy_binding *binding = command->bindings;
    CUdeviceptr addresses[FY_MAX_ARGUMENTS];
    void *parameters[FY_MAX_ARGUMENTS];
    for (int i = 0; i < interface->count; i++) {
        if (interface->arguments[i].kind == FY_VALUE) {
            parameters[i] = (char *)command->values + interface->arguments[i].offset;
        } else {
            addresses[i] = address_of(binding++->range);
            parameters[i] = &addresses[i];
        }
    }
    const uint32_t *groups = command->groups, *size = interface->group_size;
    return fy_cu.cuLaunchKernel(code->function, groups[0], groups[1], groups[2], size[0], size[1],
                                size[2], interface->group_memory, stream, parameters, NULL);
}

static CUresult zero(fy_range range, CUstream stream) {
    return fy_cu.cuMemsetD32Async(address_of(range), 0, (size_t)range.size / 4, stream);
}

static CUresult issue(const fy_command *command, CUstream stream) {
    switch (command->kind) {
    case FY_COPY: return copy(&command->copy, stream);
    case FY_ZERO: return zero(command->zero, stream);
    case FY_DISPATCH: return dispatch(&command->dispatch, stream);
    case FY_MARK: return CUDA_SUCCESS; /* its waits and its event are all that it is */
    }
    return CUDA_ERROR_NOT_SUPPORTED;
}

static CUresult block_until(fy_cuda_queue *own, uint64_t serial) {
    if (serial <= own->completed)
        return CUDA_SUCCESS;
    own->completed = serial;
    return fy_cu.cuEventSynchronize(own->events[serial % FY_CUDA_EVENTS]);
}

/* An event is reused only once its last command is complete, so an old serial needs none. */
static CUresult record(fy_cuda_queue *own, uint64_t serial) {
    CUevent *event = &own->events[serial % FY_CUDA_EVENTS];
    CUresult result = *event ? block_until(own, serial - FY_CUDA_EVENTS)
                             : fy_cu.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
    own->submitted = serial;
    return result == CUDA_SUCCESS ? fy_cu.cuEventRecord(*event, own->stream) : result;
}

ferry_status fy_cuda_submit(void *self, const fy_ticket *ticket, const fy_command *command) {
    fy_cuda *device = self;
    fy_cuda_queue *own = &device->queues[ticket->queue];
    CUresult result = CUDA_SUCCESS;
    fy_cuda_enter(device);
    for (int i = 0; i < FY_QUEUE_COUNT && result == CUDA_SUCCESS; i++) {
        const fy_cuda_queue *other = &device->queues[i];
        if (ticket->waits[i] > other->completed)
            result = fy_cu.cuStreamWaitEvent(own->stream,
                                             other->events[ticket->waits[i] % FY_CUDA_EVENTS], 0);
    }
    if (result == CUDA_SUCCESS)
        result = issue(command, own->stream);
    if (result == CUDA_SUCCESS)
        result = record(own, ticket->serial);
    return fy_cuda_leave(result, "submitting a command");
}

ferry_status fy_cuda_wait(void *self, fy_queue which, uint64_t serial, uint64_t *completed) {
    fy_cuda_queue *own = &((fy_cuda *)self)->queues[which];
    fy_cuda_enter(self);
    CUresult result = block_until(own, serial);
    while (serial == 0 && result == CUDA_SUCCESS && own->completed < own->submitted) {
        result = fy_cu.cuEventQuery(own->events[(own->completed + 1) % FY_CUDA_EVENTS]);
        own->completed += result == CUDA_SUCCESS;
    }
    *completed = own->completed;
    return fy_cuda_leave(result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result,
                         "running a command");
}
