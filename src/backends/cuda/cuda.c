/* CUDA: a stream for each queue, and an event for each recent command. It works in the device's
 * primary context, which it shares with other libraries, and leaves the thread's own in place. */
#include "backends/backends.h"
#include "backends/cuda/driver.h"
#include "base/math.h"

enum { EVENTS = 1024 };

typedef struct queue {
    CUstream stream;
    uint64_t submitted, completed;
    CUevent events[EVENTS]; /* command n has number n % EVENTS; made when first needed */
} queue;

typedef struct cuda {
    CUcontext context;
    int architecture;
    queue queues[FY_QUEUE_COUNT];
} cuda;

typedef struct code {
    CUmodule module;
    CUfunction function;
} code;

static void enter(const cuda *device) {
    fy_cu.cuCtxPushCurrent(device->context);
}

static ferry_status leave(CUresult result, const char *doing) {
    CUcontext context = NULL;
    fy_cu.cuCtxPopCurrent(&context);
    return fy_cuda_check(result, doing);
}

static ferry_status count(int *devices) {
    FY_TRY(fy_cuda_load());
    FY_TRY(fy_cuda_check(fy_cu.cuDeviceGetCount(devices), "counting devices"));
    if (*devices == 0)
        return FY_FAIL(FERRY_ERROR_NO_DEVICE, "NVIDIA's driver finds no GPU");
    fy_text unused = {0};
    ferry_status status = fy_nvrtc_describe(0, &unused);
    fy_text_free(&unused);
    return status;
}

static int attribute(CUdevice device, CUdevice_attribute which) {
    int value = 0;
    fy_cu.cuDeviceGetAttribute(&value, which, device);
    return value;
}

static ferry_status describe(fy_choice choice, fy_traits *traits) {
    int index = choice.index;
    CUdevice device = 0;
    size_t memory = 0;
    FY_TRY(fy_cuda_check(fy_cu.cuDeviceGet(&device, index), "finding the device"));
    FY_TRY(fy_cuda_check(fy_cu.cuDeviceTotalMem(&memory, device), "describing the device"));
    *traits = (fy_traits){.is_gpu = true,
                          .processors = attribute(device, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT),
                          .memory = (int64_t)memory,
                          .offset_align = 1,
                          .copy_align = 1,
                          .max_binding = (int64_t)memory,
                          .max_buffer = (int64_t)memory,
                          .max_groups = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X),
                          .max_bindings = FY_MAX_BINDINGS,
                          .target = {FY_DIALECT_CUDA},
                          .max_pitch = attribute(device, CU_DEVICE_ATTRIBUTE_MAX_PITCH)};
    return fy_cuda_check(fy_cu.cuDeviceGetName(traits->name, sizeof traits->name, device),
                         "naming the device");
}

static void close_cuda(void *self) {
    cuda *device = self;
    enter(device);
    for (queue *next = device->queues; next < device->queues + FY_QUEUE_COUNT; next++) {
        if (!next->stream)
            continue;
        fy_cu.cuStreamSynchronize(next->stream);
        for (int i = 0; i < EVENTS; i++)
            if (next->events[i])
                fy_cu.cuEventDestroy(next->events[i]);
        fy_cu.cuStreamDestroy(next->stream);
    }
    leave(CUDA_SUCCESS, "");
    fy_free(device);
}

static ferry_status start(cuda *device, fy_traits *traits) {
    size_t free_bytes = 0, total = 0;
    enter(device);
    CUresult result = fy_cu.cuMemGetInfo(&free_bytes, &total);
    for (int i = 0; i < FY_QUEUE_COUNT && result == CUDA_SUCCESS; i++)
        result = fy_cu.cuStreamCreate(&device->queues[i].stream, CU_STREAM_NON_BLOCKING);
    traits->free_memory = (int64_t)free_bytes;
    return leave(result, "opening the device");
}

static ferry_status open_cuda(fy_choice choice, fy_workers *workers, fy_traits *traits,
                              fy_text *identity, void **self) {
    (void)workers;
    CUdevice ordinal = 0;
    CUcontext context = NULL;
    FY_TRY(fy_cuda_check(fy_cu.cuDeviceGet(&ordinal, choice.index), "finding the device"));
    int architecture = 10 * attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                       attribute(ordinal, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    FY_TRY(fy_nvrtc_describe(architecture, identity));
    /* Never released, as in CUDA's own runtime: making it again takes a good part of a second. */
    FY_TRY(fy_cuda_check(fy_cu.cuDevicePrimaryCtxRetain(&context, ordinal), "making a context"));
    cuda *device = FY_NEW(cuda);
    if (!device)
        return FY_OUT_OF_MEMORY();
    device->context = context;
    device->architecture = architecture;
    *self = device;
    return start(device, traits);
}

static ferry_status allocate(void *self, fy_memory_kind kind, int64_t size, void **memory) {
    enter(self);
    if (kind != FY_DEVICE_MEMORY)
        return leave(fy_cu.cuMemHostAlloc(memory, (size_t)size, 0), "pinning host memory");
    CUdeviceptr address = 0;
    CUresult result = fy_cu.cuMemAlloc(&address, (size_t)size);
    *memory = (void *)(uintptr_t)address;
    return leave(result, "allocating device memory");
}

static void free_memory(void *self, fy_memory_kind kind, void *memory) {
    enter(self);
    if (kind == FY_DEVICE_MEMORY)
        fy_cu.cuMemFree((uintptr_t)memory);
    else
        fy_cu.cuMemFreeHost(memory);
    leave(CUDA_SUCCESS, "");
}

static ferry_status map(void *self, void *memory, void **host) {
    (void)self;
    *host = memory;
    return FERRY_OK;
}

static ferry_status compile(void *self, const fy_source *source, fy_text *binary) {
    return fy_nvrtc_compile(((cuda *)self)->architecture, source->bytes, binary);
}

static void unload(void *self, void *handle) {
    code *loaded = handle;
    enter(self);
    if (loaded->module)
        fy_cu.cuModuleUnload(loaded->module);
    leave(CUDA_SUCCESS, "");
    fy_free(loaded);
}

static ferry_status load(void *self, const fy_text *binary, const fy_interface *interface,
                         void **handle) {
    (void)interface;
    code *loaded = FY_NEW(code);
    if (!loaded)
        return FY_OUT_OF_MEMORY();
    enter(self);
    CUresult result = fy_cu.cuModuleLoadData(&loaded->module, binary->data);
    if (result == CUDA_SUCCESS)
        result = fy_cu.cuModuleGetFunction(&loaded->function, loaded->module, FY_ENTRY_POINT);
    if (result == CUDA_SUCCESS)
        *handle = loaded;
    else
        unload(self, loaded);
    return leave(result, "loading a kernel");
}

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

    CUdeviceptr addresses[FY_MAX_BINDINGS];
    void *parameters[FY_MAX_BINDINGS + 1] = {(void *)command->values};
    for (int i = 0; i < command->binding_count; i++) {
        addresses[i] = address_of(command->bindings[i].range);
        parameters[i + 1] = &addresses[i];
    }
    return fy_cu.cuLaunchKernel(((code *)command->code)->function, command->groups[0], 1, 1,
                                FY_GROUP_SIZE, 1, 1, 0, stream, parameters, NULL);
}

static CUresult issue(const fy_command *command, CUstream stream) {
    if (command->kind == FY_COPY)
        return copy(&command->copy, stream);
    if (command->kind == FY_DISPATCH)
        return dispatch(&command->dispatch, stream);
    return fy_cu.cuMemsetD32Async(address_of(command->zero), 0, (size_t)command->zero.size / 4,
                                  stream);
}

static CUresult block_until(queue *own, uint64_t serial) {
    if (serial <= own->completed)
        return CUDA_SUCCESS;
    own->completed = serial;
    return fy_cu.cuEventSynchronize(own->events[serial % EVENTS]);
}

/* An event is reused only once its last command is complete, so an old serial needs none. */
static CUresult record(queue *own, uint64_t serial) {
    CUevent *event = &own->events[serial % EVENTS];
    CUresult result = *event ? block_until(own, serial - EVENTS)
                             : fy_cu.cuEventCreate(event, CU_EVENT_DISABLE_TIMING);
    own->submitted = serial;
    return result == CUDA_SUCCESS ? fy_cu.cuEventRecord(*event, own->stream) : result;
}

static ferry_status submit(void *self, const fy_ticket *ticket, const fy_command *command) {
    cuda *device = self;
    queue *own = &device->queues[ticket->queue];
    CUresult result = CUDA_SUCCESS;
    enter(device);
    for (int i = 0; i < FY_QUEUE_COUNT && result == CUDA_SUCCESS; i++) {
        const queue *other = &device->queues[i];
        if (ticket->waits[i] > other->completed)
            result =
                fy_cu.cuStreamWaitEvent(own->stream, other->events[ticket->waits[i] % EVENTS], 0);
    }
    if (result == CUDA_SUCCESS)
        result = issue(command, own->stream);
    if (result == CUDA_SUCCESS)
        result = record(own, ticket->serial);
    return leave(result, "submitting a command");
}

static ferry_status wait_for(void *self, fy_queue which, uint64_t serial, uint64_t *completed) {
    queue *own = &((cuda *)self)->queues[which];
    enter(self);
    CUresult result = block_until(own, serial);
    while (serial == 0 && result == CUDA_SUCCESS && own->completed < own->submitted) {
        result = fy_cu.cuEventQuery(own->events[(own->completed + 1) % EVENTS]);
        own->completed += result == CUDA_SUCCESS;
    }
    *completed = own->completed;
    return leave(result == CUDA_ERROR_NOT_READY ? CUDA_SUCCESS : result, "running a command");
}

const fy_backend fy_cuda_backend = {
    .name = "cuda",
    .usual_target = {FY_DIALECT_CUDA},
    .count = count,
    .describe = describe,
    .open = open_cuda,
    .close = close_cuda,
    .allocate = allocate,
    .free = free_memory,
    .map = map,
    .compile = compile,
    .load = load,
    .unload = unload,
    .submit = submit,
    .wait = wait_for,
};
