/* halide_copy_to_device() and halide_copy_to_host(), on views of memory from malloc(). */
#include "parts.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct view {
    const char *name;
    int element_size;
    size_t offset, parent_size; /* in bytes */
    halide_dimension_t dim[3];
} view;

static uint64_t word_at(size_t index) {
    return (index + 1) * 0x9e3779b97f4a7c15;
}

static void copy_up(void *buffer) {
    ((halide_buffer_t *)buffer)->flags = halide_buffer_flag_host_dirty;
    demand(!halide_copy_to_device(NULL, buffer, NULL) && !halide_device_sync(NULL, buffer),
           "an upload failed");
}

static void copy_down(void *buffer) {
    ((halide_buffer_t *)buffer)->flags = halide_buffer_flag_device_dirty;
    demand(!halide_copy_to_host(NULL, buffer), "a download failed");
}

static void erase(const view *part, uint8_t *first) {
    const halide_dimension_t *dim = part->dim;
    size_t size = (size_t)part->element_size, run = dim[0].stride == 1 ? (size_t)dim[0].extent : 1;
    for (size_t z = 0; z < (size_t)dim[2].extent; z++)
        for (size_t y = 0; y < (size_t)dim[1].extent; y++)
            for (size_t x = 0; x < (size_t)dim[0].extent; x += run)
                memset(first + (x * dim[0].stride + y * dim[1].stride + z * dim[2].stride) * size,
                       0, run * size);
}

static void measure(const pipelines *api, view *part, uint64_t *words, double patience) {
    halide_buffer_t buffer = {.host = (uint8_t *)words + part->offset,
                              .type = {halide_type_uint, (uint8_t)(part->element_size * 8), 1},
                              .dimensions = 3,
                              .dim = part->dim};
    demand(!halide_device_malloc(NULL, &buffer, api->get_interface()), "an allocation failed");
    double up = time_calls(copy_up, &buffer, patience);
    erase(part, buffer.host);
    double down = time_calls(copy_down, &buffer, patience);
    halide_device_free(NULL, &buffer);

    uint64_t difference = 0;
    for (size_t i = 0; i < part->parent_size / sizeof *words; i++)
        difference |= words[i] ^ word_at(i);
    demand(!difference, "a copy was wrong");
    printf("{\"copy\": \"%s\", \"bytes\": %lld, \"up\": %g, \"down\": %g}\n", part->name,
           1LL * part->element_size * part->dim[0].extent * part->dim[1].extent *
               part->dim[2].extent,
           up, down);
}

void measure_copies(const pipelines *api, int scale_down, double patience) {
    int planes = 512 / scale_down, box_planes = 500 / scale_down, box_start = 3 / scale_down;
    size_t size = (size_t)planes << 21;
    view views[] = {
        {"dense", 4, 0, size, {{0, 512, 1}, {0, 1024, 512}, {0, planes, 512 << 10}}},
        {"box",
         2,
         2 * (((size_t)box_start << 20) + (5 << 10) + 7),
         size,
         {{0, 500, 1}, {0, 500, 1 << 10}, {0, box_planes, 1 << 20}}},
        {"channel", 1, 1, 1 << 20, {{0, 512, 3}, {0, planes, 3 * 512}, {0, 1, 3 * 512 * 512}}},
    };
    uint64_t *words = malloc(size);
    demand(words, "out of memory");
    for (size_t i = 0; i < size / sizeof *words; i++)
        words[i] = word_at(i);
    for (size_t i = 0; i < sizeof views / sizeof *views; i++)
        measure(api, &views[i], words, patience);
    free(words);
}
