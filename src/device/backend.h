/* The table that each back end fills. Validation, ordering and every fallback live above it, so a
 * back end only translates. One thread at a time calls a device, though not always the same one. */
#ifndef FY_DEVICE_BACKEND_H
#define FY_DEVICE_BACKEND_H

#include "base/workers.h"
#include "lang/emit.h"
#include "layout/plan.h"

/* Each queue runs its commands in order. They may share a real one. */
typedef enum fy_queue { FY_UPLOADS, FY_COMPUTE, FY_DOWNLOADS, FY_QUEUE_COUNT } fy_queue;

/* A command's place: it is number `serial` of its queue, from 1, and runs after command waits[q] of
 * each other queue. Those have been submitted; 0 is none. */
typedef struct fy_ticket {
    fy_queue queue;
    uint64_t serial;
    uint64_t waits[FY_QUEUE_COUNT];
} fy_ticket;

typedef enum fy_memory_kind {
    FY_DEVICE_MEMORY,
    FY_UPLOAD_MEMORY, /* staging: the host maps and writes it, and copies read it */
    FY_READBACK_MEMORY,
} fy_memory_kind;

/* Bytes of one allocation. With no allocation, on a device that shares host memory, `offset` is an
 * address. */
typedef struct fy_range {
    void *memory;
    int64_t offset, size;
} fy_range;

/* Between staging and device memory. Above one row, which needs max_pitch, `size` is a row's, and
 * rows are `pitch` apart on the device and adjacent in staging. */
typedef struct fy_copy_command {
    fy_direction direction;
    fy_range device;
    void *staging; /* from its first byte */
    int64_t rows, pitch;
} fy_copy_command;

typedef struct fy_binding {
    fy_range range;
    bool is_written;
} fy_binding;

/* No allocation is bound twice. */
typedef struct fy_dispatch_command {
    void *code;
    int binding_count;
    const fy_binding *bindings;
    const fy_arguments *arguments;
} fy_dispatch_command;

typedef struct fy_command {
    enum { FY_COPY, FY_ZERO, FY_DISPATCH } kind;
    union {
        fy_copy_command copy;
        fy_range zero; /* in whole words */
        fy_dispatch_command dispatch;
    };
} fy_command;

/* All that the layers above know about a device. */
typedef struct fy_traits {
    char name[128];
    bool is_gpu;
    bool shares_host_memory; /* kernels work on host addresses, and nothing is copied */
    int processors;
    int64_t memory;
    int64_t free_memory; /* set by `open` alone */
    int64_t offset_align, copy_align;
    int64_t max_binding, max_buffer, max_groups;
    int64_t max_pitch; /* 0 without pitched copies */
} fy_traits;

typedef struct fy_backend {
    const char *name;
    fy_dialect dialect;

    /* Fails, saying what is missing and how to get it, rather than count none. */
    ferry_status (*count)(int *devices);
    ferry_status (*describe)(int index, fy_traits *traits);

    /* `traits` holds what `describe` gave. `identity` takes all that decides the result of
     * `compile` besides the source. `close` waits for commands in flight. */
    ferry_status (*open)(int index, fy_workers *workers, fy_traits *traits, fy_text *identity,
                         void **self);
    void (*close)(void *self);

    /* Memory is freed only when no command can still use it, or the device has failed. */
    ferry_status (*allocate)(void *self, fy_memory_kind kind, int64_t size, void **memory);
    void (*free)(void *self, fy_memory_kind kind, void *memory);

    /* Maps staging memory that no command is using. It may set `*host` to NULL, meaning "ask
     * again". Commands use only unmapped memory. `unmap` may be NULL. */
    ferry_status (*map)(void *self, void *memory, void **host);
    void (*unmap)(void *self, void *memory);

    ferry_status (*compile)(void *self, const char *source, fy_text *binary);
    ferry_status (*load)(void *self, const fy_text *binary, void **code);
    void (*unload)(void *self, void *code);

    /* Keeps no pointer into the command. A failure of either of these loses the device. */
    ferry_status (*submit)(void *self, const fy_ticket *ticket, const fy_command *command);
    /* Blocks until command `serial` of the queue is complete, unless it is 0, and then raises
     * `*completed` to the latest that is. */
    ferry_status (*wait)(void *self, fy_queue queue, uint64_t serial, uint64_t *completed);
} fy_backend;

#endif
