#include "device/order.h"

#include "base/math.h"
#include "base/process.h"
#include "device/timeline.h"

#include <string.h>

typedef struct fy_past_use past_use;

static bool covers(fy_span outer, fy_span inner) {
    return outer.begin <= inner.begin && inner.end <= outer.end;
}

/* Folds the oldest use that can be into a later one on its queue. */
static bool fold(fy_buffer *buffer, bool only_neighbours) {
    past_use *end = buffer->history + buffer->history_count;
    for (past_use *old = buffer->history; old < end; old++) {
        for (past_use *later = old + 1; later < end; later++) {
            bool are_apart = later->span.begin > old->span.end || old->span.begin > later->span.end;
            if (later->queue != old->queue || (only_neighbours && are_apart))
                continue;
            later->span.begin = fy_min(later->span.begin, old->span.begin);
            later->span.end = fy_max(later->span.end, old->span.end);
            later->writes |= old->writes;
            memmove(old, old + 1, (size_t)(end - old - 1) * sizeof *old);
            buffer->history_count--;
            return true;
        }
    }
    return false;
}

/* At worst a command then waits for an old one that it need not. Two uses at the ends of a ring
 * would come to cover all of it, so neighbours go first. */
static void make_room(fy_buffer *buffer) {
    if (!fold(buffer, true))
        fold(buffer, false);
}

static void record(const fy_device *device, const fy_use *use, fy_ticket *ticket) {
    fy_buffer *buffer = use->buffer;
    int kept = 0;
    for (int i = 0; i < buffer->history_count; i++) {
        past_use past = buffer->history[i];
        if (past.serial <= device->completed[past.queue])
            continue;
        bool same_queue = past.queue == ticket->queue;
        if (!same_queue && (use->writes || past.writes) && fy_spans_meet(use->span, past.span) &&
            past.serial > ticket->waits[past.queue])
            ticket->waits[past.queue] = past.serial;
        bool superseded =
            covers(use->span, past.span) && (use->writes || (same_queue && !past.writes));
        if (!superseded)
            buffer->history[kept++] = past;
    }
    buffer->history_count = kept;
    if (kept == FY_MAX_HISTORY)
        make_room(buffer);
    buffer->history[buffer->history_count++] =
        (past_use){use->span, ticket->serial, ticket->queue, use->writes};
}

fy_ticket fy_device_order(fy_device *device, fy_queue queue, const fy_use *uses, int count) {
    fy_ticket ticket = {.queue = queue, .serial = ++device->issued[queue]};
    for (int i = 0; i < count; i++)
        if (uses[i].buffer)
            record(device, &uses[i], &ticket);
    return ticket;
}

bool fy_device_can_submit(const fy_device *device, const fy_ticket *ticket) {
    for (int queue = 0; queue < FY_QUEUE_COUNT; queue++)
        if (ticket->waits[queue] > device->submitted[queue])
            return false;
    return true;
}

ferry_status fy_device_lose(fy_device *device) {
    fy_failure_keep(&device->loss,
                    FY_FAIL(FERRY_ERROR_DEVICE, "the device was lost: %s", ferry_message()));
    return fy_failure_raise(&device->loss);
}

static ferry_status ask_driver(fy_device *device, fy_queue queue, uint64_t serial) {
    uint64_t completed = device->completed[queue];
    if (completed == device->submitted[queue])
        return FERRY_OK;
    if (device->backend->wait(device->self, queue, serial, &completed) != FERRY_OK)
        return fy_device_lose(device);
    device->completed[queue] = completed;
    return FERRY_OK;
}

/* A command's end is when it is first seen complete, so a recording never blocks on one queue. */
static ferry_status watch_until(fy_device *device, fy_queue awaited, uint64_t serial) {
    for (unsigned rounds = 0;; fy_back_off(&rounds)) {
        for (fy_queue queue = 0; queue < FY_QUEUE_COUNT; queue++) {
            FY_TRY(ask_driver(device, queue, 0));
            fy_timeline_observe(device->timeline, queue, device->completed[queue]);
        }
        if (device->completed[awaited] >= serial ||
            device->completed[awaited] == device->submitted[awaited])
            return FERRY_OK;
    }
}

static ferry_status submit(fy_device *device, const fy_ticket *ticket, const fy_command *command) {
    if (device->backend->submit(device->self, ticket, command) != FERRY_OK)
        return fy_device_lose(device);
    device->submitted[ticket->queue] = ticket->serial;
    return FERRY_OK;
}

ferry_status fy_device_submit(fy_device *device, const fy_ticket *ticket,
                              const fy_command *command) {
    FY_TRY(fy_failure_raise(&device->loss));
    if (!device->timeline)
        return submit(device, ticket, command);
    fy_timeline_submit(device->timeline, ticket);
    FY_TRY(submit(device, ticket, command));
    uint64_t too_old = ticket->serial < FY_MAX_WATCHED ? 0 : ticket->serial - FY_MAX_WATCHED + 1;
    return watch_until(device, ticket->queue, too_old);
}

ferry_status fy_device_wait(fy_device *device, fy_queue queue, uint64_t serial) {
    if (serial != 0 && device->completed[queue] >= serial)
        return FERRY_OK;
    FY_TRY(fy_failure_raise(&device->loss));
    return device->timeline ? watch_until(device, queue, serial)
                            : ask_driver(device, queue, serial);
}

ferry_status fy_device_finish(fy_device *device) {
    for (fy_queue queue = 0; queue < FY_QUEUE_COUNT; queue++)
        FY_TRY(fy_device_wait(device, queue, device->submitted[queue]));
    return FERRY_OK;
}

int64_t fy_begin_host_work(fy_device *device) {
    if (!device->timeline)
        return 0;
    fy_device_finish(device);
    return fy_now();
}
