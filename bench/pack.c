/* Payload GB/s of each kind of host copy, for each instruction set that the CPU has, on one thread.
 * Usage: bench_pack [KIB], the payload of each copy; the default is 16 MiB. */
#include "pack/pack.h"
#include "base/math.h"
#include "base/memory.h"
#include "pack/routines.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_SPREAD = 4 };

/* The outermost axis has no count: it repeats until the payload is reached. */
static const struct {
    const char *name;
    fy_region region;
} copies[] = {
    {"gather 1 of 3 bytes", {.rank = 2, {{1, {1, 1}}, {0, {1, 3}}}}},
    {"scatter 1 of 3 bytes", {.rank = 2, {{1, {1, 1}}, {0, {3, 1}}}}},
    {"gather 37-byte rows", {.rank = 2, {{37, {1, 1}}, {0, {37, 100}}}}},
    {"scatter 1000-byte rows", {.rank = 2, {{1000, {1, 1}}, {0, {2048, 1000}}}}},
    {"gather 3 in 5 of 2 bytes",
     {.rank = 4, {{2, {1, 1}}, {3, {2, 4}}, {5, {6, 14}}, {0, {30, 80}}}}},
    {"reverse 4 bytes", {{0, 8188}, 3, {{4, {1, 1}}, {2048, {4, -4}}, {0, {8192, 8192}}}}},
    {"interleave 3 bytes",
     {.rank = 4, {{1, {1, 1}}, {3, {1, 8192}}, {8192, {3, 1}}, {0, {24576, 24576}}}}},
    {"transpose 1 byte",
     {.rank = 4, {{1, {1, 1}}, {500, {1, 500}}, {500, {500, 1}}, {0, {250000, 250000}}}}},
    {"transpose 4 bytes",
     {.rank = 4, {{4, {1, 1}}, {250, {4, 1000}}, {250, {1000, 4}}, {0, {250000, 250000}}}}},
};

static bool was_copied(const fy_region *region) {
    for (int64_t number = 0, bytes = fy_region_bytes(region); number < bytes; number += 61) {
        int64_t at[2] = {region->start[0], region->start[1]}, rest = number;
        for (int i = 0; i < region->rank; rest /= region->axes[i++].count)
            for (int side = 0; side < 2; side++)
                at[side] += rest % region->axes[i].count * region->axes[i].step[side];
        if (*(const char *)at[FY_TO] != *(const char *)at[FY_FROM])
            return false;
    }
    return true;
}

static double measure(fy_workers *workers, const fy_routines *routines, const fy_region *region) {
    int64_t bytes = fy_region_bytes(region);
    fy_span written = fy_region_span(region, FY_TO);
    memset((void *)written.begin, 0, written.end - written.begin);
    double seconds[RUNS + 1];
    for (int run = 0; run <= RUNS; run++) {
        double begin = now();
        fy_copy_region(workers, routines, region, bytes >= 16 * FY_MIB);
        seconds[run] = now() - begin;
    }
    if (!was_copied(region)) {
        fprintf(stderr, "benchmark: %s copied wrongly\n", routines->name);
        exit(EXIT_FAILURE);
    }
    return (double)bytes / median_after_warm_up(seconds) / 1e9;
}

int main(int argc, char **argv) {
    int64_t payload = fy_clamp(argc > 1 ? strtoll(argv[1], NULL, 10) : 16384, 256, FY_MIB) * FY_KIB;
    int64_t size = WIDEST_SPREAD * payload;
    char *to = fy_map_zeros(size), *from = fy_map_zeros(size);
    fy_workers *workers = NULL;
    insist(to && from ? fy_workers_create(1, &workers) : FY_OUT_OF_MEMORY());
    for (int64_t i = 0; from && i < size; i++)
        from[i] = (char)(1 + i % 251);

    const fy_routines *sets[] = {fy_plain_routines(), fy_neon_routines(), fy_avx2_routines(),
                                 fy_avx512_routines()};
    printf("%-26s", "GB/s");
    for (int set = 0; set < FY_COUNT_OF(sets); set++)
        if (sets[set])
            printf("%8s", sets[set]->name);
    for (int i = 0; i < FY_COUNT_OF(copies); i++) {
        fy_region region = copies[i].region;
        region.start[FY_TO] += (intptr_t)to;
        region.start[FY_FROM] += (intptr_t)from;
        region.axes[region.rank - 1].count = 1;
        region.axes[region.rank - 1].count = fy_ceil_div(payload, fy_region_bytes(&region));
        fy_region_simplify(&region);
        printf("\n%-26s", copies[i].name);
        for (int set = 0; set < FY_COUNT_OF(sets); set++)
            if (sets[set])
                printf("%8.1f", measure(workers, sets[set], &region));
    }
    printf("\n");
    fy_workers_destroy(workers);
    fy_unmap(to, size);
    fy_unmap(from, size);
    return EXIT_SUCCESS;
}
