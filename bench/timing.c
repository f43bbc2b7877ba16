#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

void insist(ferry_status status) {
    if (status != FERRY_OK) {
        fprintf(stderr, "benchmark: %s\n", ferry_message());
        exit(status == FERRY_ERROR_NO_DEVICE ? EXIT_ABSENT : EXIT_FAILURE);
    }
}

double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

double median(double *values, size_t count) {
    qsort(values, count, sizeof *values, by_value);
    return values[count / 2];
}

double median_after_warm_up(double *seconds) {
    return median(seconds + 1, RUNS);
}
