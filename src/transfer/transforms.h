/* Fourier transforms by a back end's library. An engine keeps the plans that it last used. */
#ifndef FY_TRANSFER_TRANSFORMS_H
#define FY_TRANSFER_TRANSFORMS_H

#include "transfer/engine.h"

enum { FY_KEPT_TRANSFORM_PLANS = 16 };

typedef struct fy_transform_plan {
    fy_transform transform;
    void *handle; /* NULL if there is no plan */
    int64_t work_size;
} fy_transform_plan;

/* The plan lasts until the next call. */
ferry_status fy_engine_plan_transform(fy_engine *engine, const fy_transform *transform,
                                      const fy_transform_plan **plan);

/* No command may still use one. */
void fy_engine_drop_transform_plans(fy_engine *engine);

#endif
