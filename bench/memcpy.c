/* The host's ceiling: memcpy of a gibibyte, by one thread and by all. It prints a line of JSON, in
 * GB/s of payload:
 *     bench_memcpy [SCALE_DOWN] */
#include "base/math.h"
#include "base/memory.h"
#include "base/process.h"
#include "base/workers.h"
#include "harness.h"
#include "pattern.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MEMCPY_RUNS = 3 };

typedef struct copying {
    uint8_t *dst, *src;
    int64_t size, part_size;
} copying;

static void copy_part(void *user, int64_t part) {
    const copying *copy = user;
    int64_t at = part * copy->part_size;
    memcpy(copy->dst + at, copy->src + at, (size_t)fy_min(copy->part_size, copy->size - at));
}

static double rate(copying copy, int threads) {
    fy_workers *workers = NULL;
    double seconds[MEMCPY_RUNS];
    fill_pattern(copy.dst, copy.size, BACKGROUND);
    copy.part_size = fy_ceil_div(copy.size, threads);
    insist(fy_workers_create(threads, &workers));
    for (int run = 0; run < MEMCPY_RUNS; run++) {
        double start = now();
        fy_workers_run(workers, &(fy_task){copy_part, &copy, threads});
        seconds[run] = now() - start;
    }
    fy_workers_destroy(workers);
    ferry_layout bytes = {FERRY_U8, 1, {copy.size}, {1}, .element_size = 1};
    check_packed(&(patterned_view){copy.src, copy.size, 0, bytes}, copy.dst);
    return (double)copy.size / median(seconds, MEMCPY_RUNS) * 1e-9;
}

int main(int argc, char **argv) {
    int64_t size = FY_GIB / fy_clamp(argc > 1 ? strtoll(argv[1], NULL, 10) : 1, 1, 1024);
    copying copy = {map_pageable(size), map_pageable(size), size};
    fill_pattern(copy.src, size, FOREGROUND);
    int threads = fy_allowed_cpus();
    double one = rate(copy, 1), all = rate(copy, threads);
    printf("{\"threads\": %d, \"one\": %.4g, \"all\": %.4g}\n", threads, one, all);
    fy_unmap(copy.dst, (size_t)size);
    fy_unmap(copy.src, (size_t)size);
    return EXIT_SUCCESS;
}
