/* The host time of running a small plan of three tasks again, on resident arrays. It prints one
 * line of JSON, in microseconds:
 *     bench_plan DEVICE */
#include "base/status.h"
#include "ferry/graph.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>

enum { N = 4096, REPEATS = 1001, TASKS = 3 };

static const char source[] =
    "kernel scale(in f32 a[n], out f32 b[n], f32 gain) for (i < n) { b[i] = gain * a[i]; }\n"
    "kernel add(in f32 a[n], in f32 b[n], out f32 c[n]) for (i < n) { c[i] = a[i] + b[i]; }\n"
    "kernel tally(in f32 c[n], inout f32 sum[n]) for (i < n) { sum[i] += c[i]; }\n";

/* Each run finds the device idle. With a new scalar, the gain is by turns 0, 1 and 2. Returns the
 * sum of 1 + gain over the runs. */
static int time_runs(ferry_context *context, ferry_plan *plan, const char *name,
                     bool has_new_scalar) {
    static double started[REPEATS], finished[REPEATS];
    int added = 0;
    for (int run = 0; run < REPEATS; run++) {
        ferry_arg gain = {"gain", .scalar = ferry_float(run % 3)};
        double start = now();
        insist(ferry_run_plan(plan, has_new_scalar, &gain, NULL));
        started[run] = (now() - start) * 1e6;
        insist(ferry_finish(context));
        finished[run] = (now() - start) * 1e6;
        added += 1 + (has_new_scalar ? run % 3 : 2);
    }
    printf("\"%s\": {\"first\": %.1f, ", name, started[0]);
    printf("\"run\": %.1f, \"finish\": %.1f}", median(started, REPEATS), median(finished, REPEATS));
    return added;
}

int main(int argc, char **argv) {
    if (argc != 2)
        insist(FY_FAIL(FERRY_ERROR_ARGUMENT, "usage: bench_plan DEVICE"));
    static float data[4][N];
    for (int i = 0; i < N; i++)
        data[0][i] = (float)(i % 1000);
    ferry_graph_value values[] = {{"a"}, {"b"}, {"c"}, {"sum"}, {"gain", .scalar = ferry_float(2)}};
    ferry_task tasks[TASKS] = {{NULL, (ferry_task_arg[]){{"a"}, {"b"}, {"gain"}}, 3, "scale"},
                               {NULL, (ferry_task_arg[]){{"a"}, {"b"}, {"c"}}, 3, "add"},
                               {NULL, (ferry_task_arg[]){{"c"}, {"sum"}}, 2, "tally"}};
    ferry_context *context = NULL;
    ferry_plan *plan = NULL;
    insist(ferry_open(&(ferry_options){argv[1]}, &context));
    for (int i = 0; i < 4; i++)
        insist(ferry_wrap(context, data[i], &(ferry_layout){FERRY_F32, 1, {N}}, &values[i].array));
    for (int i = 0; i < TASKS; i++)
        insist(ferry_compile(context, source, tasks[i].name, &tasks[i].kernel));
    insist(ferry_make_plan(context, &(ferry_graph){values, 5, tasks, TASKS}, &plan));
    insist(ferry_run_plan(plan, 0, NULL, NULL));
    insist(ferry_finish(context));

    printf("{");
    int added = 3 + time_runs(context, plan, "The same values", false);
    printf(", ");
    added += time_runs(context, plan, "A new scalar", true);
    printf("}\n");

    insist(ferry_release_plan(plan));
    for (int i = 0; i < TASKS; i++)
        ferry_release_kernel(tasks[i].kernel);
    for (int i = 0; i < 4; i++)
        insist(ferry_release(values[i].array));
    insist(ferry_close(context));
    for (int i = 0; i < N; i++)
        if (data[3][i] != data[0][i] * (float)added)
            insist(FY_FAIL(FERRY_ERROR_DEVICE, "the result is wrong"));
    return EXIT_SUCCESS;
}
