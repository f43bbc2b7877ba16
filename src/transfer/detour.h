/* A detour takes an argument through a scratch buffer on the device, for a kernel that cannot have
 * it where it lies. */
#ifndef FY_TRANSFER_DETOUR_H
#define FY_TRANSFER_DETOUR_H

#include "transfer/engine.h"

typedef struct fy_detour {
    bool is_empty;
    fy_view view; /* in its buffer */
    int home;     /* the same for arguments in one buffer */
    bool needs_contents, is_written;
    bool takes_offset;
    unsigned takes_strides; /* a bit for each axis */
    int64_t alignment;      /* of its first element; for fy_plan_shifting_detours() alone */

    /* Set by planning. */
    enum { FY_NO_DETOUR, FY_OUT_OF_ORDER, FY_MISALIGNED, FY_BOUND_TWICE, FY_TOO_MANY } cause;
    int scratch;   /* the argument whose scratch buffer it is in */
    fy_view moved; /* there; `view` if it is direct */
    int64_t
        before; /* unless 0, its first contents are kept this far on, and only changes go back */
} fy_detour;

/* These two set the size of each argument's scratch buffer, 0 for none. Written arguments that
 * overlap have one home, and a foreign kernel sees them alias if their offsets are congruent. */
void fy_plan_foreign_detours(fy_detour *detours, int count, int64_t alignment,
                             bool binds_exclusively, int64_t *sizes);

/* For a kernel that has been told the strides already: an argument keeps them in a scratch buffer
 * of its own, and only its start moves. */
void fy_plan_shifting_detours(fy_detour *detours, int count, bool binds_exclusively,
                              int64_t *sizes);

/* The arguments with a bit in `packed` share the scratch buffer of the first of them. */
void fy_plan_packed_detours(fy_detour *detours, int count, uint32_t packed, int64_t *sizes);

/* Counts each detour of one call of the kernel as a slow route. */
void fy_note_detours(const fy_device *device, const fy_ir *ir, const fy_detour *detours);

/* Queue the copies before and after the kernel. Both lists of buffers are by argument. */
ferry_status fy_enter_detours(fy_engine *engine, const fy_detour *detours, int count,
                              fy_buffer *const *homes, fy_buffer *const *scratches);
ferry_status fy_leave_detours(fy_engine *engine, const fy_detour *detours, int count,
                              fy_buffer *const *homes, fy_buffer *const *scratches);

#endif
