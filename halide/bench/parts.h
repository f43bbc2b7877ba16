/* The parts of the benchmark of Halide's runtime. Each prints a line of JSON for each row, and
 * exits if a result is wrong. Halide's default handler ends the program on any error. */
#ifndef HALIDE_BENCH_PARTS_H
#define HALIDE_BENCH_PARTS_H

#include "tests/pipelines.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

void measure_copies(const pipelines *api, int scale_down, double patience);
void measure_pipelines(const pipelines *api, int scale_down);

/* The median of the calls after the first, at least RUNS of them. If the first takes longer than
 * `patience` seconds, it is the only one. */
double time_calls(void (*call)(void *user), void *user, double patience);

static inline void demand(bool is_true, const char *what) {
    if (!is_true) {
        fprintf(stderr, "benchmark: %s\n", what);
        exit(EXIT_FAILURE);
    }
}

#endif
