/* The engine's commands on the compute queue. */
#ifndef FY_TRANSFER_COMPUTE_H
#define FY_TRANSFER_COMPUTE_H

#include "transfer/engine.h"

ferry_status fy_engine_zero(fy_engine *engine, fy_buffer *buffer);
ferry_status fy_engine_dispatch(fy_engine *engine, void *code, const fy_invocation *invocation);

/* `uses` has the input, the output and the work area, whose buffer may be NULL. */
ferry_status fy_engine_transform(fy_engine *engine, void *plan, bool is_inverse,
                                 const fy_use uses[3]);

/* Whether the invocation is one dispatch and no more, so that it can be bound once and repeated. */
bool fy_engine_can_repeat(const fy_invocation *invocation);
ferry_status fy_engine_repeat(fy_engine *engine, const fy_dispatch *dispatch);

/* Drains the engine, so that every use of the buffer precedes what the application next puts on
 * FY_COMPUTE. With `waits`, those uses are also complete. */
ferry_status fy_engine_hand_over(fy_engine *engine, fy_buffer *buffer, bool waits);

/* Queues a command that stands for the application's work on FY_COMPUTE, which has no tickets. It
 * counts as writing all of the buffer, unless that is NULL. */
ferry_status fy_engine_follow_application(fy_engine *engine, fy_buffer *buffer);

#endif
