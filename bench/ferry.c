/* Ferry's side of the benchmark. It prints one line of JSON for each staging ring that it is given:
 *     bench_ferry DEVICE dense|blur [CHUNK_KIB,SLOTS,PART_KIB,PAST_CACHE]...
 * Rates are GB/s of payload each way, from the median of several checked runs after a warm-up. */
#include "base/math.h"
#include "base/process.h"
#include "context/context.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { SIDE = 32768, DENSE_ROWS = 8192 };

static const char blur_source[] =
    "kernel blur(in f32 src[h][w] clamp, out f32 dst[h][w]) for (y < h, x < w) {\n"
    "    f32 sum = 0;\n"
    "    for (i32 dy = -2; dy <= 2; dy++)\n"
    "        for (i32 dx = -2; dx <= 2; dx++)\n"
    "            sum += src[y + dy][x + dx];\n"
    "    dst[y][x] = sum * 0.04;\n"
    "}\n";
static const char bump_source[] =
    "kernel bump(inout f32 a[h][w]) for (y < h, x < w) { a[y][x] += 1; }";

typedef struct images {
    fy_workers *workers;
    int64_t rows;
    float (*src)[SIDE], (*dst)[SIDE];
    float added;
    atomic_bool is_wrong;
} images;

static double rate(const images *data, double *seconds) {
    return (double)data->rows * SIDE * sizeof(float) / median_after_warm_up(seconds) * 1e-9;
}

/* Whole numbers, so that sums of them are exact in any order. */
static float pixel(int64_t y, int64_t x) {
    return (float)(((uint64_t)(y * SIDE + x + 1) * 0x9e3779b97f4a7c15) >> 48);
}

static void fill_row(void *user, int64_t y) {
    images *data = user;
    for (int64_t x = 0; x < SIDE; x++)
        data->src[y][x] = pixel(y, x);
}

static void check_bumped_row(void *user, int64_t y) {
    images *data = user;
    for (int64_t x = 0; x < SIDE; x++)
        if (data->src[y][x] != pixel(y, x) + data->added)
            data->is_wrong = true;
}

/* Also clears the row, so that the next run has to write it again. */
static void check_blurred_row(void *user, int64_t y) {
    images *data = user;
    float columns[SIDE + 4] = {0};
    for (int64_t dy = -2; dy <= 2; dy++)
        for (int64_t x = 0; x < SIDE; x++)
            columns[x + 2] += data->src[fy_clamp(y + dy, 0, data->rows - 1)][x];
    columns[0] = columns[1] = columns[2];
    columns[SIDE + 3] = columns[SIDE + 2] = columns[SIDE + 1];
    int wrong = 0;
    for (const float *at = columns; at < columns + SIDE; at++)
        wrong += data->dst[y][at - columns] != (at[0] + at[1] + at[2] + at[3] + at[4]) * 0.04F;
    memset(data->dst[y], 0, sizeof data->dst[y]);
    if (wrong)
        data->is_wrong = true;
}

static void each_row(images *data, void (*action)(void *, int64_t)) {
    fy_workers_run(data->workers, &(fy_task){action, data, data->rows});
    if (data->is_wrong)
        insist(FY_FAIL(FERRY_ERROR_DEVICE, "the result is wrong"));
    nanosleep(&(struct timespec){.tv_nsec = 5000000}, NULL); /* until these workers sleep */
}

static ferry_array *wrap(ferry_context *context, const images *data, void *pixels) {
    ferry_array *array = NULL;
    insist(ferry_wrap(context, pixels, &(ferry_layout){FERRY_F32, 2, {data->rows, SIDE}}, &array));
    return array;
}

static void time_dense(ferry_context *context, images *data) {
    ferry_array *array = wrap(context, data, data->src);
    ferry_kernel *bump = NULL;
    insist(ferry_compile(context, bump_source, NULL, &bump));
    double up[RUNS + 1], down[RUNS + 1];
    for (int run = 0; run <= RUNS; run++) {
        insist(ferry_write(array));
        double start = now();
        insist(ferry_upload(array));
        insist(ferry_finish(context));
        up[run] = now() - start;
        insist(ferry_launch(bump, 1, &(ferry_arg){"a", array}));
        insist(ferry_finish(context));
        start = now();
        insist(ferry_read(array));
        down[run] = now() - start;
        data->added++;
        each_row(data, check_bumped_row);
    }
    printf("\"up\": %.2f, \"down\": %.2f", rate(data, up), rate(data, down));
    ferry_release_kernel(bump);
    insist(ferry_release(array));
}

static void time_blur(ferry_context *context, images *data) {
    ferry_kernel *blur = NULL;
    insist(ferry_compile(context, blur_source, NULL, &blur));
    double seconds[RUNS + 1];
    for (int run = 0; run <= RUNS; run++) {
        double start = now();
        ferry_array *src = wrap(context, data, data->src), *dst = wrap(context, data, data->dst);
        insist(ferry_launch(blur, 2, (ferry_arg[]){{"src", src}, {"dst", dst}}));
        insist(ferry_release(dst));
        insist(ferry_release(src));
        seconds[run] = now() - start;
        each_row(data, check_blurred_row);
    }
    ferry_stats stats;
    insist(ferry_get_stats(context, &stats));
    printf("\"rate\": %.2f, \"batches\": %d, \"peak_mib\": %d", rate(data, seconds),
           (int)stats.batches / (RUNS + 1), (int)(stats.peak_device_bytes >> 20));
    ferry_release_kernel(blur);
}

static fy_staging read_staging(char *text) {
    int64_t numbers[4] = {0};
    for (int i = 0; i < 4; i++, text += *text == ',')
        numbers[i] = strtoll(text, &text, 10);
    return (fy_staging){numbers[0] * FY_KIB, (int)numbers[1], numbers[2] * FY_KIB, numbers[3] != 0};
}

int main(int argc, char **argv) {
    bool is_blur = argc > 2 && strcmp(argv[2], "blur") == 0;
    if (argc < 3 || (!is_blur && strcmp(argv[2], "dense") != 0))
        insist(FY_FAIL(FERRY_ERROR_ARGUMENT, "usage: bench_ferry DEVICE dense|blur [RING]..."));
    const fy_backend *backend = NULL;
    int index = 0;
    insist(fy_find_device(argv[1], &backend, &index));
    /* Pageable, in huge pages where the system gives them, as NumPy's large arrays are. */
    images data = {.rows = is_blur ? SIDE : DENSE_ROWS};
    data.src = fy_map_zeros((size_t)data.rows * sizeof *data.src);
    data.dst = fy_map_zeros((size_t)data.rows * sizeof *data.dst);
    insist(data.src && data.dst ? fy_workers_create(fy_allowed_cpus(), &data.workers)
                                : FY_OUT_OF_MEMORY());
    each_row(&data, fill_row);
    for (int i = 3; i < argc || i == 3; i++) {
        ferry_options options = {.memory = is_blur ? 512 * FY_MIB : 0};
        ferry_context *context = NULL;
        fy_staging staging = i < argc ? read_staging(argv[i]) : (fy_staging){0};
        insist(fy_context_open(backend, index, &options, staging, &context));
        printf("{\"device\": \"%s\", \"ring\": \"%s\", ", context->info.name,
               i < argc ? argv[i] : "default");
        (is_blur ? time_blur : time_dense)(context, &data);
        printf("}\n");
        fflush(stdout);
        insist(ferry_close(context));
    }
    fy_workers_destroy(data.workers);
    return EXIT_SUCCESS;
}
