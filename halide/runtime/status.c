/* The calls that tell which runtime is live, and what it holds. */
#include "interface.h"

void fy_hl_hold_module(void) {}

bool ferry_halide_is_live(const fy_hl_outer *device_interface) {
    return device_interface && device_interface->impl &&
           device_interface->impl->use_module == fy_hl_hold_module;
}

/* A guest's transfers are its Ferry context's to count. */
static void add_session(const fy_hl_session *session, ferry_halide_stats *stats) {
    stats->buffers += session->stats.buffers;
    stats->device_bytes += session->stats.device_bytes;
    stats->kernels += session->stats.kernels;
    stats->kernels_built += session->stats.kernels_built;
    stats->detours += session->stats.detours;
    if (session->is_guest)
        return;
    stats->contexts++;
    stats->bytes_up += session->device->stats.bytes_up;
    stats->bytes_down += session->device->stats.bytes_down;
    stats->copy_commands += session->device->stats.copy_commands;
}

ferry_status ferry_halide_get_stats(const fy_hl_outer *device_interface,
                                    ferry_halide_stats *stats) {
    if (!stats)
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "ferry_halide_get_stats needs stats != NULL");
    *stats = (ferry_halide_stats){0};
    if (!ferry_halide_is_live(device_interface))
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "the device interface is not Ferry's");
    fy_hl_api *api = fy_hl_api_of(device_interface);
    pthread_mutex_lock(&api->lock);
    for (fy_hl_session *session = api->sessions; session; session = session->next) {
        pthread_mutex_lock(&session->lock);
        add_session(session, stats);
        pthread_mutex_unlock(&session->lock);
    }
    pthread_mutex_unlock(&api->lock);
    return FERRY_OK;
}
