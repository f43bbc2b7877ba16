/* The CPU: kernels work on host memory itself, and a command is complete when `submit` returns. */
#include "backends/backends.h"
#include "backends/cpu/native.h"
#include "base/math.h"
#include "base/process.h"

#include <fenv.h>
#include <stdio.h>
#include <string.h>

enum { ZEROS_IN_A_PART = 256 << 10 };

typedef struct cpu {
    fy_workers *workers;
    uint64_t completed[FY_QUEUE_COUNT];
} cpu;

static ferry_status count(int *devices) {
    *devices = 1;
    return FERRY_OK;
}

static void read_model_name(char *name, size_t size) {
    snprintf(name, size, "CPU");
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        const char *value = strstr(line, ": ");
        if (value && strncmp(line, "model name", 10) == 0) {
            snprintf(name, size, "%.*s", (int)strcspn(value + 2, "\n"), value + 2);
            break;
        }
    }
    fclose(file);
}

static ferry_status describe(fy_choice choice, fy_traits *traits) {
    (void)choice;
    *traits = (fy_traits){.shares_host_memory = true,
                          .memory = fy_physical_memory(),
                          .offset_align = 1,
                          .copy_align = 1,
                          .max_binding = FY_MAX_BYTES,
                          .max_buffer = FY_MAX_BYTES,
                          .max_groups = INT32_MAX,
                          .max_bindings = FY_MAX_BINDINGS};
    read_model_name(traits->name, sizeof traits->name);
    return FERRY_OK;
}

static ferry_status open_cpu(fy_choice choice, fy_workers *workers, fy_traits *traits,
                             fy_text *identity, void **self) {
    (void)choice;
    cpu *device = FY_NEW(cpu);
    if (!device)
        return FY_OUT_OF_MEMORY();
    device->workers = workers;
    traits->processors = fy_workers_count(workers);
    traits->free_memory = traits->memory;
    /* Copies need no compiler, so its absence is left for the first compile to report. */
    fy_native_describe(identity);
    *self = device;
    return FERRY_OK;
}

static ferry_status allocate(void *self, fy_memory_kind kind, int64_t size, void **memory) {
    (void)self, (void)kind;
    return (*memory = fy_allocate((size_t)size)) ? FERRY_OK : FY_OUT_OF_MEMORY();
}

static void free_memory(void *self, fy_memory_kind kind, void *memory) {
    (void)self, (void)kind;
    fy_free(memory);
}

static ferry_status compile(void *self, const fy_source *source, fy_text *binary) {
    (void)self;
    return fy_native_compile(source->bytes, binary);
}

static ferry_status load(void *self, const fy_text *binary, const fy_interface *interface,
                         void **code) {
    (void)self, (void)interface;
    fy_native_kernel *kernel = FY_NEW(fy_native_kernel);
    ferry_status status = kernel ? fy_native_load(binary, kernel) : FY_OUT_OF_MEMORY();
    if (status == FERRY_OK)
        *code = kernel;
    else
        fy_free(kernel);
    return status;
}

static void unload(void *self, void *code) {
    (void)self;
    fy_native_unload(code);
    fy_free(code);
}

static char *address_of(fy_memory_range range) {
    return (char *)((intptr_t)range.memory + range.offset);
}

typedef struct running {
    const fy_native_kernel *kernel;
    const void *parameters;
    char *bindings[FY_MAX_BINDINGS];
} running;

/* The thread may be the application's, or inherit its settings, and so may round differently, flush
 * denormals or trap. */
static void run_group(void *user, int64_t group) {
    const running *call = user;
    fenv_t own;
    fegetenv(&own);
    fesetenv(FE_DFL_ENV);
    call->kernel->run(call->parameters, call->bindings, group);
    fesetenv(&own);
}

static void dispatch(cpu *device, const fy_dispatch_command *command) {
    running call = {command->code, command->values};
    for (int i = 0; i < command->binding_count; i++)
        call.bindings[i] = address_of(command->bindings[i].range);
    fy_task task = {.run = run_group, .user = &call, .parts = command->groups[0]};
    fy_workers_run(device->workers, &task);
}

static void copy(const fy_copy_command *command) {
    char *device = address_of(command->device), *staging = command->staging;
    bool up = command->direction == FY_UP;
    memcpy(up ? device : staging, up ? staging : device, (size_t)command->device.size);
}

static void zero_part(void *user, int64_t part) {
    const fy_memory_range *range = user;
    int64_t start = part * ZEROS_IN_A_PART;
    memset(address_of(*range) + start, 0, (size_t)fy_min(range->size - start, ZEROS_IN_A_PART));
}

static void zero(cpu *device, fy_memory_range range) {
    fy_task task = {
        .run = zero_part, .user = &range, .parts = fy_ceil_div(range.size, ZEROS_IN_A_PART)};
    fy_workers_run(device->workers, &task);
}

static ferry_status submit(void *self, const fy_ticket *ticket, const fy_command *command) {
    cpu *device = self;
    switch (command->kind) {
    case FY_COPY: copy(&command->copy); break;
    case FY_ZERO: zero(device, command->zero); break;
    case FY_DISPATCH: dispatch(device, &command->dispatch); break;
    case FY_MARK:
    case FY_TRANSFORM: break; /* it has no plans for one */
    }
    device->completed[ticket->queue] = ticket->serial;
    return FERRY_OK;
}

static ferry_status wait_for(void *self, fy_queue queue, uint64_t serial, uint64_t *completed) {
    (void)serial;
    *completed = ((cpu *)self)->completed[queue];
    return FERRY_OK;
}

const fy_backend fy_cpu_backend = {
    .name = "cpu",
    .usual_target = {FY_DIALECT_C},
    .count = count,
    .describe = describe,
    .open = open_cpu,
    .close = fy_free,
    .allocate = allocate,
    .free = free_memory,
    .map = fy_plain_map,
    .compile = compile,
    .load = load,
    .unload = unload,
    .submit = submit,
    .wait = wait_for,
};
