/* A routine is a foreign kernel that is a function of the host's: it says what a box of its outputs
 * needs, and runs each batch itself, on the host or by queueing work on the engine. Its index space
 * is the shape of its first output. */
#ifndef FY_RUN_KERNEL_ROUTINE_H
#define FY_RUN_KERNEL_ROUTINE_H

#include "array/cache.h"
#include "run/cover.h"

/* How a foreign kernel's index space may be cut. */
typedef struct fy_grain {
    unsigned splittable;            /* a bit for each index variable */
    int64_t points[FERRY_MAX_RANK]; /* cuts fall on multiples; a routine gets at least so many */
} fy_grain;

/* A block of an array, and how a routine wants it to lie. */
typedef struct fy_block_layout {
    fy_block block;
    int64_t strides[FERRY_MAX_RANK]; /* positive bytes */
} fy_block_layout;

typedef struct fy_routine_call {
    fy_cache *cache;
    void *code;
    const fy_values *values;
    const fy_block_layout *layouts;
    fy_buffer *const *buffers; /* these two are as in an fy_invocation */
    const fy_window *windows;
} fy_routine_call;

/* A routine is at the start of one allocation, which is freed with its program. */
typedef struct fy_routine {
    /* Any thread may call these two. The first refuses a launch that cannot work, and clears the
     * bits of `splittable` that it must. */
    ferry_status (*survey)(const struct fy_routine *self, const fy_values *values, fy_grain *grain);
    /* Sets each array's strides. An output's block says what to compute, and stays as it is. An
     * input's block comes as the most that it may have, and shrinks to what is needed. */
    ferry_status (*fit)(const struct fy_routine *self, const fy_values *values,
                        fy_block_layout *layouts);

    /* These need the turn. `close` is called before the engine and the device are closed. `run`
     * finds the outputs' old values in their blocks, except for the outputs in `sets_all`. A
     * built-in routine has neither `open` nor `close`, and no code. */
    ferry_status (*open)(struct fy_routine *self, fy_cache *cache, void **code);
    void (*close)(void *code);
    ferry_status (*run)(const struct fy_routine *self, const fy_routine_call *call);

    uint32_t sets_all;     /* a bit for each output of which it sets every element */
    uint32_t spoils;       /* a bit for each input that it may overwrite, and so gets a copy of */
    const char *why_whole; /* NULL, or a sentence to end the refusal of what does not fit */

    /* `open` may set these. */
    int64_t alignment; /* of a block's first element, besides its own size; 0 for none */
    int64_t max_block_bytes;
    bool reports_cut_loops; /* its kernels may raise the fault word */
    double working; /* device memory that it takes for itself, for each byte of its blocks */
} fy_routine;

/* Names may be any text, and are copied. */
typedef struct fy_routine_signature {
    const char *name;
    int array_count, scalar_count;
    fy_array_parameter arrays[FY_MAX_ARRAYS];    /* `in` or `out`; at least one is `out` */
    fy_scalar_parameter scalars[FY_MAX_SCALARS]; /* the declared ones */
    fy_label (*name_extent)(const fy_array_parameter *array, int axis);
} fy_routine_signature;

/* Needs the turn at the device, and consumes the routine. `*kernel` is NULL at first. */
ferry_status fy_import_routine(ferry_context *context, fy_cache *cache,
                               const fy_routine_signature *signature, fy_routine *routine,
                               ferry_kernel **kernel);

#endif
