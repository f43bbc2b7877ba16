#include "backends/fit.h"

#include <inttypes.h>

const char *fy_entry_name(const fy_interface *interface) {
    return interface->entry ? interface->entry : FY_ENTRY_POINT;
}

ferry_status fy_blame_code(bool is_foreign, ferry_status status) {
    if (status == FERRY_OK || status == FERRY_ERROR_MEMORY)
        return status;
    return is_foreign ? FERRY_ERROR_SOURCE : FERRY_ERROR_DEVICE;
}

size_t fy_argument_size(const fy_argument *argument) {
    return argument->kind == FY_VALUE ? argument->size : sizeof(uint64_t);
}

ferry_status fy_fit_argument_count(const fy_interface *interface, int taken) {
    if (taken == interface->count)
        return FERRY_OK;
    return FY_FAIL(FERRY_ERROR_SOURCE, "'%s' takes %d parameter%s, but is given %d",
                   fy_entry_name(interface), taken, taken == 1 ? "" : "s", interface->count);
}

ferry_status fy_refuse_argument(const fy_interface *interface, int index, const char *taken) {
    const fy_argument *argument = &interface->arguments[index];
    const char *given = argument->kind == FY_VALUE          ? "a number of "
                        : argument->kind == FY_GROUP_MEMORY ? "group memory"
                                                            : "an array";
    return FY_FAIL(FERRY_ERROR_SOURCE, "parameter %d of '%s' takes %s, but is given %s%s", index,
                   fy_entry_name(interface), taken, given,
                   argument->kind == FY_VALUE ? fy_size_label(argument->size).text : "");
}

ferry_status fy_fit_group(const fy_interface *interface, const fy_group_limits *limits) {
    const char *entry = fy_entry_name(interface);
    int64_t threads = 1, memory = interface->group_memory;
    for (int axis = 0; axis < 3; axis++) {
        if (interface->group_size[axis] > limits->size[axis])
            return FY_FAIL(FERRY_ERROR_SOURCE,
                           "the group size of '%s' is %" PRIu32 " threads along %c, and the device "
                           "allows %" PRId64,
                           entry, interface->group_size[axis], 'x' + axis, limits->size[axis]);
        threads *= interface->group_size[axis];
    }
    if (threads > limits->threads)
        return FY_FAIL(FERRY_ERROR_SOURCE,
                       "the group size of '%s' is %" PRId64 " threads, and the device allows this "
                       "kernel %" PRId64,
                       entry, threads, limits->threads);
    for (int i = 0; i < interface->count; i++)
        if (interface->arguments[i].kind == FY_GROUP_MEMORY)
            memory += interface->arguments[i].size;
    if (memory > limits->memory)
        return FY_FAIL(FERRY_ERROR_SOURCE,
                       "'%s' needs %" PRId64 " bytes more group memory than the device has", entry,
                       memory - limits->memory);
    return FERRY_OK;
}
