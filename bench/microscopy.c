/* Times examples/microscopy.fy from host to host, and prints one line of JSON:
 *     bench_microscopy DEVICE BUDGET PLANES ROWS COLUMNS HEIGHT LENGTH
 * It reads the bare elements of the files raw, flat and matrix, and writes those of top. */
#include "base/memory.h"
#include "base/status.h"
#include "ferry/graph.h"
#include "ferry/profile.h"
#include "microscopy_source.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { RAW, FLAT, MATRIX, TOP, ARRAYS };

static size_t bytes_of(const ferry_layout *layout) {
    size_t bytes = ferry_type_size(layout->type);
    for (int axis = 0; axis < layout->rank; axis++)
        bytes *= (size_t)layout->shape[axis];
    return bytes;
}

static void read_or_write(const char *name, void *data, size_t size, bool writes) {
    FILE *file = fopen(name, writes ? "wb" : "rb");
    if (!file || (writes ? fwrite(data, 1, size, file) : fread(data, 1, size, file)) != size ||
        fclose(file) != 0)
        insist(FY_FAIL(FERRY_ERROR_FILE, "cannot move the %zu bytes of '%s'", size, name));
}

static double time_run(ferry_context *context, ferry_plan *plan) {
    double start = now();
    insist(ferry_run_plan(plan, 0, NULL, NULL));
    insist(ferry_finish(context));
    return now() - start;
}

/* The profile is of a further run, which is not timed. */
static void report(ferry_context *context, ferry_plan *plan) {
    double seconds[RUNS + 1];
    for (int run = 0; run <= RUNS; run++)
        seconds[run] = time_run(context, plan);
    ferry_profile *profile = NULL;
    ferry_profile_totals totals;
    insist(ferry_begin_profile(context));
    time_run(context, plan);
    insist(ferry_end_profile(context, &profile));
    insist(ferry_get_profile_totals(profile, -1, &totals));
    printf("{\"seconds\": %.5f, \"batches\": %d, \"bytes_up\": %.0f, \"peak_mib\": %d, "
           "\"packing\": %.5f, \"uploading\": %.5f, \"computing\": %.5f}\n",
           median_after_warm_up(seconds), (int)totals.batches, (double)totals.bytes_up,
           (int)(totals.peak_device_bytes >> 20), totals.packing, totals.uploading,
           totals.computing);
    ferry_release_profile(profile);
}

int main(int argc, char **argv) {
    if (argc != 8)
        insist(FY_FAIL(FERRY_ERROR_ARGUMENT,
                       "usage: bench_microscopy DEVICE BUDGET PLANES ROWS COLUMNS HEIGHT LENGTH"));
    int64_t numbers[6];
    for (int i = 0; i < 6; i++)
        numbers[i] = strtoll(argv[i + 2], NULL, 10);
    int64_t planes = numbers[1], rows = numbers[2], columns = numbers[3];
    ferry_layout layouts[ARRAYS] = {{FERRY_U16, 3, {planes, rows, columns}},
                                    {FERRY_F32, 2, {rows, columns}},
                                    {FERRY_F32, 2, {3, 4}},
                                    {FERRY_F32, 2, {numbers[5], columns}}};
    ferry_graph_value values[ARRAYS] = {{"raw", .in = FERRY_IN_EVERY_RUN},
                                        {"flat"},
                                        {"matrix"},
                                        {"top", .out = FERRY_OUT_EVERY_RUN}};
    ferry_task_arg args[] = {
        {"raw"}, {"flat"}, {"matrix"}, {"top"}, {"height", .scalar = ferry_int(numbers[4])}};
    ferry_task task = {.args = args, .arg_count = ARRAYS + 1};

    ferry_context *context = NULL;
    insist(ferry_open(&(ferry_options){argv[1], (uint64_t)numbers[0]}, &context));
    for (int i = 0; i < ARRAYS; i++) {
        void *data = fy_map_zeros(bytes_of(&layouts[i])); /* pageable, as NumPy's arrays are */
        insist(data ? ferry_wrap(context, data, &layouts[i], &values[i].array)
                    : FY_OUT_OF_MEMORY());
        if (i != TOP)
            read_or_write(values[i].name, data, bytes_of(&layouts[i]), false);
    }
    ferry_plan *plan = NULL;
    insist(ferry_compile(context, microscopy_source, NULL, &task.kernel));
    insist(ferry_make_plan(context, &(ferry_graph){values, ARRAYS, &task, 1}, &plan));
    report(context, plan);
    read_or_write("top", ferry_data(values[TOP].array), bytes_of(&layouts[TOP]), true);

    insist(ferry_release_plan(plan));
    ferry_release_kernel(task.kernel);
    for (int i = 0; i < ARRAYS; i++)
        insist(ferry_release(values[i].array));
    insist(ferry_close(context));
    return EXIT_SUCCESS;
}
