/* Whole calls of pipelines, small and large: on buffers that stay on the device, and from host to
 * host. Each ends with a wait. */
#include "parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef enum kind { BRIGHTEN, VECTORS, BLUR, SCAN, KINDS } kind;

static const struct {
    const char *name;
    struct halide_type_t type;
    int rank;
} kinds[KINDS] = {
    [BRIGHTEN] = {"one stage, u8", {halide_type_uint, 8, 1}, 2},
    [VECTORS] = {"vectors, f32", {halide_type_float, 32, 1}, 1},
    [BLUR] = {"three kernels, u16", {halide_type_uint, 16, 1}, 2},
    [SCAN] = {"host and device stages, i32", {halide_type_int, 32, 1}, 2},
};

typedef struct job {
    const pipelines *api;
    kind kind;
    halide_buffer_t input, output;
} job;

static void call(job *work) {
    const pipelines *api = work->api;
    filter_function *filters[KINDS] = {api->brighten, api->vectors, NULL, api->scan};
    demand(work->kind == BLUR ? !api->blur(&work->input, 2, &work->output)
                              : !filters[work->kind](&work->input, &work->output),
           "a pipeline failed");
}

static void call_resident(void *user) {
    job *work = user;
    call(work);
    demand(!halide_device_sync(NULL, &work->output), "a wait failed");
}

static void call_with_copies(void *user) {
    job *work = user;
    work->input.flags = halide_buffer_flag_host_dirty;
    call(work);
    demand(!halide_copy_to_host(NULL, &work->output), "a download failed");
}

static void measure(const pipelines *api, kind which, const char *size_name, int side) {
    size_t count = (size_t)side * side, size = count * kinds[which].type.bits / 8;
    uint8_t *input = malloc(size), *output = malloc(size), *expected = malloc(size);
    demand(input && output && expected, "out of memory");
    for (size_t i = 0; i < (which == VECTORS ? count : size); i++)
        if (which == VECTORS)
            ((float *)input)[i] = (float)(i % 9973);
        else
            input[i] = (uint8_t)(i * 2654435761u >> 13);
    halide_dimension_t dim[] = {{0, kinds[which].rank == 1 ? (int)count : side, 1},
                                {0, side, side}};
    halide_buffer_t shape = {
        .type = kinds[which].type, .dimensions = kinds[which].rank, .dim = dim};
    job work = {&on_cpu, which, shape, shape};
    work.input.host = input;
    work.output.host = expected;
    call(&work);

    work.api = api;
    work.output.host = output;
    work.output.flags = 0;
    work.input.flags = halide_buffer_flag_host_dirty;
    double seconds[2];
    for (int copies = 0; copies < 2; copies++) {
        memset(output, 0, size);
        seconds[copies] = time_calls(copies ? call_with_copies : call_resident, &work, INFINITY);
        demand(!halide_copy_to_host(NULL, &work.output) && memcmp(output, expected, size) == 0,
               "a pipeline's result was wrong");
    }
    printf("{\"pipeline\": \"%s, %s\", \"resident\": %g, \"with_copies\": %g}\n", kinds[which].name,
           size_name, seconds[0], seconds[1]);
    halide_device_free(NULL, &work.input);
    halide_device_free(NULL, &work.output);
    free(input);
    free(output);
    free(expected);
}

void measure_pipelines(const pipelines *api, int scale_down) {
    for (kind which = 0; which < KINDS; which++) {
        measure(api, which, "small", 64);
        measure(api, which, "large", (int)(256 / sqrt(scale_down)) * 8);
    }
}
