#ifndef FY_RUN_IMPORT_H
#define FY_RUN_IMPORT_H

#include "device/foreign.h"
#include "run/kernel.h"

/* Needs the turn at the device. `*kernel` is NULL at first. */
ferry_status fy_import(ferry_context *context, fy_device *device, const ferry_foreign *given,
                       ferry_kernel **kernel);

#endif
