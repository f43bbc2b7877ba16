#include "transfer/transforms.h"

#include "device/order.h"
#include "transfer/progress.h"
#include "transfer/queues.h"

#include <string.h>

static bool is_for(const fy_transform_plan *plan, const fy_transform *wanted) {
    const fy_transform *own = &plan->transform;
    return own->input == wanted->input && own->output == wanted->output &&
           own->count == wanted->count && own->rank == wanted->rank &&
           memcmp(own->lengths, wanted->lengths, (size_t)own->rank * sizeof *own->lengths) == 0;
}

static void drop(const fy_device *device, fy_transform_plan *plan) {
    if (plan->handle)
        device->backend->drop_transform(device->self, plan->handle);
    plan->handle = NULL;
}

static ferry_status replace(fy_engine *engine, fy_transform_plan *plan,
                            const fy_transform *wanted) {
    fy_device *device = engine->device;
    if (plan->handle)
        FY_TRY(fy_engine_reach(engine, fy_engine_fence(engine)));
    drop(device, plan);
    plan->transform = *wanted;
    int64_t begin = fy_begin_host_work(device);
    FY_TRY(fy_failure_raise(&device->loss));
    FY_TRY(device->backend->plan_transform(device->self, wanted, &plan->handle, &plan->work_size));
    fy_end_host_work(device, begin, FY_COMPILING, 0, "plan a transform");
    return FERRY_OK;
}

ferry_status fy_engine_plan_transform(fy_engine *engine, const fy_transform *transform,
                                      const fy_transform_plan **plan) {
    fy_transform_plan *plans = engine->transform_plans;
    int at = 0;
    while (at < FY_KEPT_TRANSFORM_PLANS - 1 && plans[at].handle && !is_for(&plans[at], transform))
        at++;
    if (!plans[at].handle || !is_for(&plans[at], transform))
        FY_TRY(replace(engine, &plans[at], transform));
    fy_transform_plan found = plans[at];
    memmove(plans + 1, plans, (size_t)at * sizeof *plans);
    *plans = found;
    *plan = plans;
    return FERRY_OK;
}

void fy_engine_drop_transform_plans(fy_engine *engine) {
    for (int i = 0; i < FY_KEPT_TRANSFORM_PLANS; i++)
        drop(engine->device, &engine->transform_plans[i]);
}
