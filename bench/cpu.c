/* The `cpu` device against the same loops in C with OpenMP, on the same memory and as many threads:
 *     bench_cpu [SCALE_DOWN [KERNEL]]
 * SCALE_DOWN divides the work. It prints one line of JSON, of median seconds. */
#include "base/math.h"
#include "base/memory.h"
#include "base/process.h"
#include "cpu/cases.h"
#include "timing.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    TURNS = 2, /* of each side, so that a change in the machine's load reaches both */
    LEAST_SIDE = 8,
    /* Longer than idle threads spin before they sleep. */
    FERRY_SPIN_MS = 3,
    OPENMP_SPIN_MS = 30,
};

#ifdef _OPENMP
static const bool has_openmp = true;
#else
static const bool has_openmp = false;
#endif

typedef struct trial {
    const loop_case *what;
    loop_call call;
    ferry_kernel *kernel;
    size_t count;
    ferry_arg args[MOST_OPERANDS];
    size_t sizes[MOST_OPERANDS];
    void *expected;
} trial;

static void *map(size_t size) {
    void *memory = fy_map_zeros(size);
    insist(memory ? FERRY_OK : FY_OUT_OF_MEMORY());
    return memory;
}

static void fill(void *memory, size_t size, ferry_type type, uint64_t seed) {
    size_t count = size / ferry_type_size(type);
#ifdef _OPENMP
#pragma omp parallel for
#endif
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (i + (seed << 40)) * 0x9e3779b97f4a7c15;
        bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93;
        if (type == FERRY_F32)
            ((float *)memory)[i] = 1 + (float)(uint32_t)(bits >> 41) * 0x1p-23F;
        else
            ((uint8_t *)memory)[i] = (uint8_t)(bits >> 56);
    }
}

static void add_operand(trial *run, ferry_context *context, const operand *what) {
    ferry_layout layout = {what->type, what->rank};
    size_t size = ferry_type_size(what->type), number = run->count++;
    for (int axis = 0; axis < what->rank; axis++) {
        layout.shape[axis] = what->shape[axis] == SIDE ? run->call.side : what->shape[axis];
        size *= (size_t)layout.shape[axis];
    }
    void *memory = map(size);
    if (number == 0) {
        run->call.out = memory;
    } else {
        fill(memory, size, what->type, number);
        run->call.in[number - 1] = memory;
    }
    run->sizes[number] = size;
    run->args[number].name = what->name;
    insist(ferry_wrap(context, memory, &layout, &run->args[number].array));
}

static void run_ferry(const trial *run) {
    insist(ferry_launch(run->kernel, run->count, run->args));
    insist(ferry_read(run->args[0].array));
}

static void run_openmp(const trial *run) {
    run->what->loop(run->call);
}

static bool is_right(const trial *run) {
    if (run->what->tolerance == 0)
        return memcmp(run->call.out, run->expected, run->sizes[0]) == 0;
    const float *got = run->call.out, *expected = run->expected;
    int wrong = 0;
    for (size_t i = 0; i < run->sizes[0] / sizeof *got; i++)
        wrong |= !(fabsf(got[i] - expected[i]) <= run->what->tolerance * (1 + fabsf(expected[i])));
    return !wrong;
}

static void rest(long milliseconds) {
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
}

static void time_runs(const trial *run, void (*side)(const trial *), double *seconds) {
    side(run);
    for (int i = 0; i < RUNS; i++) {
        double start = now();
        side(run);
        seconds[i] = now() - start;
    }
}

static void compare(trial *run) {
    double ferry[TURNS * RUNS], openmp[TURNS * RUNS];
    for (ptrdiff_t turn = 0; turn < TURNS; turn++) {
        insist(ferry_overwrite(run->args[0].array));
        time_runs(run, run_openmp, openmp + turn * RUNS);
        if (turn == 0)
            memcpy(run->expected, run->call.out, run->sizes[0]);
        memset(run->call.out, 0xff, run->sizes[0]);
        rest(OPENMP_SPIN_MS);
        time_runs(run, run_ferry, ferry + turn * RUNS);
        if (!is_right(run))
            insist(FY_FAIL(FERRY_ERROR_DEVICE, "the results of %s differ", run->what->name));
        rest(FERRY_SPIN_MS);
    }
    printf("\"%s\": {\"ferry\": %.6g, \"openmp\": %.6g}", run->what->name,
           median(ferry, FY_COUNT_OF(ferry)), median(openmp, FY_COUNT_OF(openmp)));
}

static void run_case(ferry_context *context, const loop_case *what, double scale, int threads) {
    int64_t side = llround((double)what->side / pow(scale, 1 / (double)what->dimensions));
    trial run = {what, {.side = fy_max(side, LEAST_SIDE), .threads = threads}};
    insist(ferry_compile(context, what->source, NULL, &run.kernel));
    for (int i = 0; i < MOST_OPERANDS && what->operands[i].name; i++)
        add_operand(&run, context, &what->operands[i]);
    run.expected = map(run.sizes[0]);
    compare(&run);
    fy_unmap(run.expected, run.sizes[0]);
    for (size_t i = 0; i < run.count; i++) {
        void *memory = ferry_data(run.args[i].array);
        insist(ferry_release(run.args[i].array));
        fy_unmap(memory, run.sizes[i]);
    }
    ferry_release_kernel(run.kernel);
}

int main(int argc, char **argv) {
    double scale = argc > 1 ? strtod(argv[1], NULL) : 1;
    int first = 0, end = loop_case_count;
    if (argc > 2) {
        while (first < end && strcmp(loop_cases[first].name, argv[2]) != 0)
            first++;
        end = first + 1;
    }
    if (argc > 3 || !(scale >= 1) || end > loop_case_count)
        insist(FY_FAIL(FERRY_ERROR_ARGUMENT, "usage: bench_cpu [SCALE_DOWN [KERNEL]]"));
    if (!has_openmp)
        insist(FY_FAIL(FERRY_ERROR_UNSUPPORTED, "bench_cpu was built without OpenMP"));
    int threads = fy_allowed_cpus();
    ferry_context *context = NULL;
    insist(ferry_open(&(ferry_options){.device = "cpu", .threads = (uint64_t)threads}, &context));
    printf("{\"threads\": %d, \"kernels\": {", threads);
    for (int i = first; i < end; i++) {
        printf("%s", i > first ? ", " : "");
        run_case(context, &loop_cases[i], scale, threads);
    }
    printf("}}\n");
    insist(ferry_close(context));
    return EXIT_SUCCESS;
}
