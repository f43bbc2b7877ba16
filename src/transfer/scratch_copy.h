/* A scratch copy takes an argument through a scratch buffer on the device, for a kernel that cannot
 * have it where it lies. */
#ifndef FY_TRANSFER_SCRATCH_COPY_H
#define FY_TRANSFER_SCRATCH_COPY_H

#include "transfer/engine.h"

typedef struct fy_scratch_copy {
    bool is_empty;
    fy_view view; /* in its buffer */
    int home;     /* the same for arguments in one buffer */
    bool needs_contents, is_written;
    bool takes_offset;
    unsigned takes_strides; /* a bit for each axis */
    int64_t alignment;      /* of its first element; for fy_plan_shifting_copies() alone */

    /* Set by planning. */
    enum {
        FY_NO_SCRATCH_COPY,
        FY_OUT_OF_ORDER,
        FY_MISALIGNED,
        FY_BOUND_TWICE,
        FY_TOO_MANY,
        FY_SPOILT
    } cause;
    int scratch;   /* the argument whose scratch buffer it is in */
    fy_view moved; /* in that buffer; equal to `view` if there is no copy */
    /* Unless it is 0, the first contents are kept this many bytes on, and only changes go back. */
    int64_t before;
} fy_scratch_copy;

/* Each planner sets the size of each argument's scratch buffer, 0 for none. Written arguments that
 * overlap have the same `home`. A foreign kernel still sees them overlap if their offsets are equal
 * modulo the alignment. */
void fy_plan_foreign_copies(fy_scratch_copy *copies, int count, int64_t alignment,
                            bool binds_exclusively, int64_t *sizes);

/* For a kernel that has been told the strides already: an argument keeps them in a scratch buffer
 * of its own, and only its start moves. */
void fy_plan_shifting_copies(fy_scratch_copy *copies, int count, bool binds_exclusively,
                             int64_t *sizes);

/* The arguments with a bit in `packed` share the scratch buffer of the first of them. */
void fy_plan_packed_copies(fy_scratch_copy *copies, int count, uint32_t packed, int64_t *sizes);

/* Counts each scratch copy of one call of the kernel as a slow route. */
void fy_note_scratch_copies(const fy_device *device, const fy_ir *ir,
                            const fy_scratch_copy *copies);

/* These queue the copies before and after the kernel. Both lists of buffers are indexed by
 * argument. */
ferry_status fy_copy_to_scratch(fy_engine *engine, const fy_scratch_copy *copies, int count,
                                fy_buffer *const *homes, fy_buffer *const *scratches);
ferry_status fy_copy_from_scratch(fy_engine *engine, const fy_scratch_copy *copies, int count,
                                  fy_buffer *const *homes, fy_buffer *const *scratches);

#endif
