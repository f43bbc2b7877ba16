/* An API's ceiling: bare copy commands between its own pinned or mapped memory and the device, with
 * no host thread touching the bytes. It prints a line of JSON, in GB/s:
 *     bench_link DEVICE */
#include "base/math.h"
#include "base/process.h"
#include "context/context.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { BYTES = 256 << 20, COPIES = 4 };

static uint32_t *map(fy_device *device, void *staging) {
    void *host = NULL;
    for (unsigned rounds = 0; !host; fy_back_off(&rounds))
        insist(device->backend->map(device->self, staging, &host));
    return host;
}

static void unmap(fy_device *device, void *staging) {
    if (device->backend->unmap)
        device->backend->unmap(device->self, staging);
}

static double rate(fy_device *device, fy_direction direction, fy_buffer *buffer, void *staging) {
    fy_queue queue = direction == FY_UP ? FY_UPLOADS : FY_DOWNLOADS;
    fy_command copy = {.kind = FY_COPY,
                       .copy = {direction, {buffer->memory, 0, BYTES}, staging, 1}};
    double seconds[RUNS + 1];
    for (int run = 0; run <= RUNS; run++) {
        double start = now();
        for (int i = 0; i < COPIES; i++) {
            fy_ticket ticket = fy_device_order(
                device, queue, &(fy_use){buffer, {0, BYTES}, direction == FY_UP}, 1);
            insist(fy_device_submit(device, &ticket, &copy));
        }
        insist(fy_device_wait(device, queue, device->submitted[queue]));
        seconds[run] = now() - start;
    }
    return (double)BYTES * COPIES / median_after_warm_up(seconds) * 1e-9;
}

int main(int argc, char **argv) {
    const fy_backend *backend = NULL;
    int index = 0;
    fy_device *device = NULL;
    fy_buffer *buffer = NULL;
    void *source = NULL, *result = NULL;
    if (argc != 2) {
        fputs("usage: bench_link DEVICE\n", stderr);
        return 2;
    }
    insist(fy_find_device(argv[1], &backend, &index));
    insist(fy_device_open(backend, index, &(ferry_options){0}, FY_MIB, &device));
    insist(fy_buffer_create(device, BYTES, &buffer));
    insist(backend->allocate(device->self, FY_UPLOAD_MEMORY, BYTES, &source));
    insist(backend->allocate(device->self, FY_READBACK_MEMORY, BYTES, &result));
    uint32_t *words = map(device, source);
    for (uint32_t i = 0; i < BYTES / 4; i++)
        words[i] = i * 0x9e3779b9;
    unmap(device, source);
    double up = rate(device, FY_UP, buffer, source), down = rate(device, FY_DOWN, buffer, result);
    words = map(device, result);
    for (uint32_t i = 0; i < BYTES / 4; i++)
        if (words[i] != i * 0x9e3779b9)
            insist(FY_FAIL(FERRY_ERROR_DEVICE, "the result is wrong"));
    unmap(device, result);
    printf("{\"device\": \"%s\", \"up\": %.2f, \"down\": %.2f}\n", device->traits.name, up, down);
    backend->free(device->self, FY_UPLOAD_MEMORY, source);
    backend->free(device->self, FY_READBACK_MEMORY, result);
    fy_buffer_destroy(device, buffer);
    fy_device_close(device);
    return EXIT_SUCCESS;
}
