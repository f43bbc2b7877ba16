#include "support/check_device.h"

#include "backends/backends.h"
#include "backends/cpu/native.h"
#include "base/math.h"
#include "support/plain_transform.h"
#include "support/test.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MARGIN = 512, JUNK = 0xa5, MOST_PINS = 64 };

check_controls check;

typedef struct memory {
    fy_memory_kind kind;
    int64_t size;
    enum { UNMAPPED, MAPPING, MAPPED } state;
    int users; /* commands that have not run yet */
    unsigned char bytes[];
} memory;

typedef struct pending {
    struct pending *next;
    fy_ticket ticket;
    fy_command command;
    fy_binding bindings[FY_MAX_BINDINGS];
    _Alignas(8) unsigned char values[FY_MAX_PARAMETER_BYTES];
} pending;

typedef struct device {
    fy_traits traits;
    rng random;
    bool has_failed;
    int64_t allocated[FY_READBACK_MEMORY + 1];
    pending *first[FY_QUEUE_COUNT], *last[FY_QUEUE_COUNT];
    uint64_t submitted[FY_QUEUE_COUNT], completed[FY_QUEUE_COUNT];
    int pin_count;
    fy_span pins[MOST_PINS];
} device;

unsigned char *check_contents(void *handle) {
    return ((memory *)handle)->bytes;
}

static ferry_status violate(const char *rule) {
    if (check.violations++ == 0)
        snprintf(check.first_violation, sizeof check.first_violation, "%s", rule);
    return FY_FAIL(FERRY_ERROR_DEVICE, "the checking device's rule is broken: %s", rule);
}

#define RULE(condition) FY_TRY((condition) ? FERRY_OK : violate(#condition))

static bool is_due_to_fail(check_call call) {
    if (check.countdowns[call] > 0 && --check.countdowns[call] == 0)
        return check.has_failed[call] = true;
    return check.keeps_failing && check.has_failed[call];
}

static ferry_status count(int *devices) {
    *devices = 1;
    return FERRY_OK;
}

static ferry_status describe(fy_choice choice, fy_traits *traits) {
    (void)choice;
    *traits = (fy_traits){.name = "checking device",
                          .processors = 4,
                          .memory = 256 * FY_MIB,
                          .offset_align = 256,
                          .copy_align = check.copies_bytes ? 1 : 4,
                          .max_binding = FY_MIB,
                          .max_buffer = 64 * FY_MIB,
                          .max_groups = 5,
                          .max_bindings = FY_MAX_BINDINGS,
                          .max_pitch = check.copies_bytes ? FY_MIB : 0};
    return FERRY_OK;
}

static ferry_status open_device(fy_choice choice, fy_workers *workers, fy_traits *traits,
                                fy_text *identity, void **self) {
    static uint64_t seed;
    (void)choice, (void)workers;
    device *made = FY_NEW(device);
    if (!made)
        return FY_OUT_OF_MEMORY();
    traits->free_memory = traits->memory;
    made->traits = *traits;
    made->random.state = ++seed;
    *self = made;
    return fy_native_describe(identity);
}

static void count_users(const pending *work, int change) {
    const fy_command *command = &work->command;
    if (command->kind == FY_COPY) {
        ((memory *)command->copy.device.memory)->users += change;
        if (command->copy.staging)
            ((memory *)command->copy.staging)->users += change;
    } else if (command->kind == FY_ZERO) {
        ((memory *)command->zero.memory)->users += change;
    } else if (command->kind == FY_DISPATCH) {
        for (int i = 0; i < command->dispatch.binding_count; i++)
            ((memory *)work->bindings[i].range.memory)->users += change;
    } else if (command->kind == FY_TRANSFORM) {
        ((memory *)command->transform.input.memory)->users += change;
        ((memory *)command->transform.output.memory)->users += change;
        if (command->transform.work.memory)
            ((memory *)command->transform.work.memory)->users += change;
    }
}

static void drop_first(device *self, fy_queue queue) {
    pending *work = self->first[queue];
    self->first[queue] = work->next;
    count_users(work, -1);
    free(work);
}

/* As on a real device, whatever was in flight never happens. */
static ferry_status fail_device(device *self) {
    self->has_failed = true;
    for (fy_queue queue = 0; queue < FY_QUEUE_COUNT; queue++)
        while (self->first[queue])
            drop_first(self, queue);
    return FY_FAIL(FERRY_ERROR_DEVICE, "the checking device failed on demand");
}

static void close_device(void *self) {
    const device *own = self;
    if (!fy_is_zero(own->allocated, sizeof own->allocated) || own->pin_count != 0)
        violate("all memory is freed and unpinned before the device is closed");
    fy_free(self);
}

static ferry_status allocate(void *self, fy_memory_kind kind, int64_t size, void **handle) {
    device *own = self;
    bool on_device = kind == FY_DEVICE_MEMORY;
    RULE(size > 0 && size % 4 == 0 && size <= own->traits.max_buffer);
    int64_t most = on_device ? check.real_memory : check.real_staging;
    if (is_due_to_fail(CHECK_ALLOCATE) || (most && own->allocated[kind] + size > most)) {
        check.refusals++;
        return FY_FAIL(FERRY_ERROR_MEMORY, "the checking device is out of memory");
    }
    memory *made = malloc(sizeof *made + (size_t)size);
    if (!made)
        return FY_OUT_OF_MEMORY();
    *made = (memory){kind, size};
    memset(made->bytes, JUNK, (size_t)size);
    own->allocated[kind] += size;
    check.allocations += on_device;
    *handle = made;
    return FERRY_OK;
}

static void free_memory(void *self, fy_memory_kind kind, void *handle) {
    memory *freed = handle;
    if (freed->users > 0 || freed->kind != kind) {
        violate("memory is freed as what it is, and only when no command uses it");
        fail_device(self);
    }
    ((device *)self)->allocated[freed->kind] -= freed->size;
    check.frees += kind == FY_DEVICE_MEMORY;
    free(freed);
}

static ferry_status map(void *self, void *handle, void **host) {
    memory *staging = handle;
    if (is_due_to_fail(CHECK_MAP))
        return fail_device(self);
    RULE(staging->kind != FY_DEVICE_MEMORY && staging->users == 0 && staging->state != MAPPED);
    staging->state = staging->state == UNMAPPED ? MAPPING : MAPPED;
    *host = staging->state == MAPPED ? staging->bytes : NULL;
    return FERRY_OK;
}

static void unmap(void *self, void *handle) {
    (void)self;
    ((memory *)handle)->state = UNMAPPED;
}

static fy_span host_span(const fy_copy_command *copy) {
    int64_t begin = (intptr_t)copy->host;
    return (fy_span){begin, begin + (copy->layers - 1) * copy->host_layer_pitch +
                                (copy->rows - 1) * copy->host_pitch + copy->device.size};
}

static bool lies_within(fy_span inner, fy_span outer) {
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

static bool is_pinned(void *self, fy_span host) {
    const device *own = self;
    for (int i = 0; i < own->pin_count; i++)
        if (lies_within(host, own->pins[i]))
            return true;
    return lies_within(host, check.pinned_by_application);
}

static bool pin(void *self, fy_span host) {
    device *own = self;
    if (own->pin_count == MOST_PINS || check.refuses_to_pin)
        return false;
    for (int i = 0; i < own->pin_count; i++)
        if (fy_spans_meet(host, own->pins[i]))
            violate("no byte is pinned twice");
    own->pins[own->pin_count++] = host;
    check.pinnings++;
    return true;
}

static void unpin(void *self, fy_span host) {
    device *own = self;
    for (fy_queue queue = 0; queue < FY_QUEUE_COUNT; queue++)
        for (const pending *work = own->first[queue]; work; work = work->next)
            if (work->command.kind == FY_COPY && work->command.copy.host &&
                fy_spans_meet(host, host_span(&work->command.copy)))
                violate("memory is unpinned only when no command uses it");
    for (int i = 0; i < own->pin_count; i++) {
        if (own->pins[i].begin == host.begin && own->pins[i].end == host.end) {
            own->pins[i] = own->pins[--own->pin_count];
            return;
        }
    }
    violate("what is unpinned was pinned");
}

static ferry_status compile(void *self, const fy_source *source, fy_text *binary) {
    return fy_cpu_backend.compile(self, source, binary);
}

static ferry_status load(void *self, const fy_text *binary, const fy_interface *interface,
                         void **code) {
    if (check.before_load)
        check.before_load();
    return fy_cpu_backend.load(self, binary, interface, code);
}

static void unload(void *self, void *code) {
    for (const pending *work = ((device *)self)->first[FY_COMPUTE]; work; work = work->next)
        if (work->command.kind == FY_DISPATCH && work->command.dispatch.code == code)
            violate("code is unloaded only when no command uses it");
    fy_cpu_backend.unload(self, code);
}

static bool has_transforms(void *self) {
    (void)self;
    return check.has_transforms;
}

static ferry_status plan_transform(void *self, const fy_transform *transform, void **plan,
                                   int64_t *work_size) {
    (void)self;
    if (is_due_to_fail(CHECK_PLAN) || !(*plan = malloc(sizeof *transform)))
        return FY_FAIL(FERRY_ERROR_MEMORY, "the checking device has no memory for a plan");
    memcpy(*plan, transform, sizeof *transform);
    *work_size = plain_transform_work(transform);
    check.plans++;
    check.plans_made++;
    return FERRY_OK;
}

static void drop_transform(void *self, void *plan) {
    for (const pending *work = ((device *)self)->first[FY_COMPUTE]; work; work = work->next)
        if (work->command.kind == FY_TRANSFORM && work->command.transform.plan == plan)
            violate("a plan is dropped only when no command uses it");
    check.plans--;
    free(plan);
}

static ferry_status check_range(fy_memory_range range, int64_t start_align, int64_t size_align) {
    const memory *whole = range.memory;
    RULE(whole && whole->kind == FY_DEVICE_MEMORY);
    RULE(range.offset % start_align == 0 && range.size % size_align == 0);
    RULE(range.offset >= 0 && range.size > 0 && range.offset + range.size <= whole->size);
    return FERRY_OK;
}

static ferry_status check_host_side(device *self, const fy_copy_command *copy) {
    const memory *staging = copy->staging;
    if (!staging) {
        RULE(is_pinned(self, host_span(copy)));
        RULE(copy->rows == 1 ||
             (copy->device.size <= copy->host_pitch && copy->host_pitch <= self->traits.max_pitch));
        return FERRY_OK;
    }
    RULE(staging->kind == (copy->direction == FY_UP ? FY_UPLOAD_MEMORY : FY_READBACK_MEMORY));
    RULE(staging->state == UNMAPPED && copy->rows * copy->device.size <= staging->size);
    RULE(copy->rows == 1 || copy->host_pitch == copy->device.size);
    return FERRY_OK;
}

static bool follows_rows(int64_t layer_pitch, int64_t pitch, int64_t rows) {
    return layer_pitch % pitch == 0 && layer_pitch / pitch >= rows;
}

static ferry_status check_copy(device *self, const fy_copy_command *copy) {
    fy_memory_range all_rows = copy->device;
    all_rows.size += (copy->layers - 1) * copy->layer_pitch + (copy->rows - 1) * copy->pitch;
    RULE(copy->layers == 1 || (copy->host && copy->rows > 1 &&
                               follows_rows(copy->layer_pitch, copy->pitch, copy->rows) &&
                               follows_rows(copy->host_layer_pitch, copy->host_pitch, copy->rows)));
    FY_TRY(check_host_side(self, copy));
    RULE(copy->rows == 1 ||
         (copy->device.size <= copy->pitch && copy->pitch <= self->traits.max_pitch));
    return check_range(all_rows, self->traits.copy_align, self->traits.copy_align);
}

static ferry_status check_dispatch(const device *self, const fy_dispatch_command *dispatch) {
    RULE(dispatch->groups[0] >= 1 && dispatch->groups[0] <= self->traits.max_groups);
    for (int i = 0; i < dispatch->binding_count; i++) {
        fy_memory_range range = dispatch->bindings[i].range;
        FY_TRY(check_range(range, self->traits.offset_align, 4));
        RULE(range.size <= self->traits.max_binding);
        for (int other = 0; other < i; other++)
            RULE(dispatch->bindings[other].range.memory != range.memory);
    }
    return FERRY_OK;
}

static bool ranges_meet(fy_memory_range a, fy_memory_range b) {
    return a.memory == b.memory && a.offset < b.offset + b.size && b.offset < a.offset + a.size;
}

static ferry_status check_transform(const fy_transform_command *command) {
    const fy_transform *plan = command->plan;
    FY_TRY(check_range(command->input, FY_TRANSFORM_ALIGNMENT, 4));
    FY_TRY(check_range(command->output, FY_TRANSFORM_ALIGNMENT, 4));
    if (command->work.size > 0)
        FY_TRY(check_range(command->work, FY_TRANSFORM_ALIGNMENT, 4));
    RULE(command->input.size == plain_transform_bytes(plan, plan->input));
    RULE(command->output.size == plain_transform_bytes(plan, plan->output));
    RULE(command->work.size == plain_transform_work(plan));
    RULE(!ranges_meet(command->input, command->output));
    check.transforms++;
    return FERRY_OK;
}

static ferry_status submit(void *self, const fy_ticket *ticket, const fy_command *command) {
    device *own = self;
    RULE(!own->has_failed && ticket->serial == own->submitted[ticket->queue] + 1);
    for (int queue = 0; queue < FY_QUEUE_COUNT; queue++)
        RULE(ticket->waits[queue] <= own->submitted[queue]);
    FY_TRY(command->kind == FY_COPY        ? check_copy(own, &command->copy)
           : command->kind == FY_ZERO      ? check_range(command->zero, 4, 4)
           : command->kind == FY_MARK      ? FERRY_OK
           : command->kind == FY_TRANSFORM ? check_transform(&command->transform)
                                           : check_dispatch(own, &command->dispatch));
    pending *work = is_due_to_fail(CHECK_SUBMIT) ? NULL : malloc(sizeof *work);
    if (!work)
        return fail_device(own);
    work->next = NULL;
    work->ticket = *ticket;
    work->command = *command;
    if (command->kind == FY_DISPATCH) {
        memcpy(work->bindings, command->dispatch.bindings,
               (size_t)command->dispatch.binding_count * sizeof *work->bindings);
        memcpy(work->values, command->dispatch.values, command->dispatch.value_size);
    }
    count_users(work, 1);
    *(own->first[ticket->queue] ? &own->last[ticket->queue]->next : &own->first[ticket->queue]) =
        work;
    own->last[ticket->queue] = work;
    own->submitted[ticket->queue]++;
    return FERRY_OK;
}

static unsigned char *bytes_of(fy_memory_range range) {
    return ((memory *)range.memory)->bytes + range.offset;
}

static void run_copy(const fy_copy_command *copy) {
    unsigned char *host = copy->staging ? ((memory *)copy->staging)->bytes : copy->host;
    for (int64_t i = 0; i < copy->layers * copy->rows; i++) {
        int64_t layer = i / copy->rows, row = i % copy->rows;
        unsigned char *far = bytes_of(copy->device) + layer * copy->layer_pitch + row * copy->pitch;
        unsigned char *near = host + layer * copy->host_layer_pitch + row * copy->host_pitch;
        bool up = copy->direction == FY_UP;
        memcpy(up ? far : near, up ? near : far, (size_t)copy->device.size);
    }
}

static bool is_junk(const char *bytes) {
    return (unsigned char)bytes[0] == JUNK && memcmp(bytes, bytes + 1, MARGIN - 1) == 0;
}

/* The kernel gets copies of its bindings between margins of junk, so straying from one shows. */
static void run_dispatch(const pending *work) {
    const fy_native_kernel *kernel = work->command.dispatch.code;
    int count = work->command.dispatch.binding_count;
    char *copies[FY_MAX_BINDINGS] = {NULL};
    for (int i = 0; i < count; i++) {
        size_t size = (size_t)work->bindings[i].range.size;
        char *block = malloc(size + 2 * (size_t)MARGIN);
        if (!block)
            abort();
        memset(block, JUNK, MARGIN);
        memset(block + MARGIN + size, JUNK, MARGIN);
        copies[i] = memcpy(block + MARGIN, bytes_of(work->bindings[i].range), size);
    }
    for (int64_t group = work->command.dispatch.groups[0] - 1; group >= 0; group--)
        kernel->run(work->values, copies, group);
    for (int i = 0; i < count; i++) {
        fy_memory_range range = work->bindings[i].range;
        if (!is_junk(copies[i] - MARGIN) || !is_junk(copies[i] + range.size))
            violate("a kernel writes only within its bindings");
        if (work->bindings[i].is_written)
            memcpy(bytes_of(range), copies[i], (size_t)range.size);
        else if (memcmp(bytes_of(range), copies[i], (size_t)range.size) != 0)
            violate("a kernel does not write a read-only binding");
        free(copies[i] - MARGIN);
    }
}

static void run_transform(const fy_transform_command *command) {
    const fy_transform *plan = command->plan;
    if (!plain_transform(plan, command->is_inverse, bytes_of(command->input),
                         bytes_of(command->output)))
        violate("a real result comes from the spectrum of a real array");
    if (!fy_is_complex(plan->output))
        memset(bytes_of(command->input), JUNK, (size_t)command->input.size);
    if (command->work.memory)
        memset(bytes_of(command->work), JUNK, (size_t)command->work.size);
}

/* Runs what the command needs and no more, so whatever lacks a wait happens too early. */
static void run_until(device *self, fy_queue queue, uint64_t serial) {
    while (self->completed[queue] < serial && self->first[queue]) {
        pending *work = self->first[queue];
        for (fy_queue other = 0; other < FY_QUEUE_COUNT; other++)
            run_until(self, other, work->ticket.waits[other]);
        if (work->command.kind == FY_COPY)
            run_copy(&work->command.copy);
        else if (work->command.kind == FY_ZERO)
            memset(bytes_of(work->command.zero), 0, (size_t)work->command.zero.size);
        else if (work->command.kind == FY_DISPATCH)
            run_dispatch(work);
        else if (work->command.kind == FY_TRANSFORM)
            run_transform(&work->command.transform);
        drop_first(self, queue);
        self->completed[queue]++;
    }
}

static ferry_status wait_for(void *self, fy_queue queue, uint64_t serial, uint64_t *completed) {
    device *own = self;
    RULE(!own->has_failed && serial <= own->submitted[queue]);
    if (is_due_to_fail(CHECK_WAIT))
        return fail_device(own);
    if (random_chance(&own->random, 40)) {
        fy_queue any = (fy_queue)random_between(&own->random, 0, FY_QUEUE_COUNT - 1);
        run_until(own, any, own->completed[any] + (uint64_t)random_between(&own->random, 1, 3));
    }
    run_until(own, queue, serial);
    *completed = own->completed[queue];
    return FERRY_OK;
}

const fy_backend check_backend = {
    .name = "check",
    .usual_target = {FY_DIALECT_C},
    .count = count,
    .describe = describe,
    .open = open_device,
    .close = close_device,
    .allocate = allocate,
    .free = free_memory,
    .map = map,
    .unmap = unmap,
    .pin = pin,
    .unpin = unpin,
    .is_pinned = is_pinned,
    .compile = compile,
    .load = load,
    .unload = unload,
    .has_transforms = has_transforms,
    .plan_transform = plan_transform,
    .drop_transform = drop_transform,
    .submit = submit,
    .wait = wait_for,
};
