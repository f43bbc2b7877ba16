/* examples/microscopy.fy, on a volume that is 8 times the budget. */
#include "base/math.h"
#include "microscopy_source.h"
#include "support/plans.h"

#include <math.h>

/* The shorter the scan, the fewer planes fit the budget, and the larger the share of halos. */
enum { D = 5120, H = 32, W = 8, HEIGHT = 17, LENGTH = 2 * D + H, DARK = 90, BRIGHTEST = 5000 };

static const double sigma = 1.2;

/* A sheet at 31.8 degrees and a stage that drifts sideways, so that all three axes interpolate. */
static float matrix[3][4] = {
    {-0.8064F, 0.5F, 0, -0.3F}, {1.8977F, 0, 0, -0.6F}, {0.05F, 0.0001F, 1, -0.7F}};

typedef struct scan {
    uint16_t raw[D][H][W];
    float flat[H][W];
} scan;

typedef struct volume {
    float at[D][H][W];
} volume;

static scan input;
static volume scratch[2];
static float expected[LENGTH][W], whole[LENGTH][W], batched[LENGTH][W];

static void make_scan(void) {
    rng source = {4};
    for (int i = 0; i < H * W; i++)
        input.flat[i / W][i % W] = (float)random_between(&source, 800, 1200) / 1000;
    for (int i = 0; i < D * H * W; i++)
        input.raw[i / (H * W)][i / W % H][i % W] = (uint16_t)random_between(&source, 0, 4095);
}

static void smooth(const volume *src, volume *dst, int dz, int dy, int dx) {
    double weights[5], total = 0;
    for (int tap = -2; tap <= 2; tap++)
        total += weights[tap + 2] = exp(-tap * tap / (2 * sigma * sigma));
    for (int i = 0; i < D * H * W; i++) {
        int z = i / (H * W), y = i / W % H, x = i % W;
        double sum = 0;
        for (int tap = -2; tap <= 2; tap++)
            sum += weights[tap + 2] *
                   src->at[fy_clamp(z + tap * dz, 0, D - 1)][fy_clamp(y + tap * dy, 0, H - 1)]
                          [fy_clamp(x + tap * dx, 0, W - 1)];
        dst->at[z][y][x] = (float)(sum / total);
    }
}

static double sample(const volume *src, double z, double y, double x) {
    double place[3], sum = 0;
    for (int axis = 0; axis < 3; axis++)
        place[axis] =
            matrix[axis][0] * z + matrix[axis][1] * y + matrix[axis][2] * x + matrix[axis][3];
    for (int corner = 0; corner < 8; corner++) {
        int at[3];
        double weight = 1;
        for (int axis = 0; axis < 3; axis++) {
            at[axis] = (int)floor(place[axis]) + (corner >> axis & 1);
            weight *= 1 - fabs(place[axis] - at[axis]);
        }
        if (at[0] >= 0 && at[0] < D && at[1] >= 0 && at[1] < H && at[2] >= 0 && at[2] < W)
            sum += weight * src->at[at[0]][at[1]][at[2]];
    }
    return sum;
}

static void compute_expected(void) {
    for (int i = 0; i < D * H * W; i++) {
        int z = i / (H * W), y = i / W % H, x = i % W;
        scratch[0].at[z][y][x] = (float)(input.raw[z][y][x] - DARK) / input.flat[y][x];
    }
    smooth(&scratch[0], &scratch[1], 1, 0, 0);
    smooth(&scratch[1], &scratch[0], 0, 1, 0);
    smooth(&scratch[0], &scratch[1], 0, 0, 1);
    for (int y = 0; y < LENGTH; y++)
        for (int x = 0; x < W; x++) {
            expected[y][x] = -INFINITY;
            for (int z = 0; z < HEIGHT; z++)
                expected[y][x] = fmaxf(expected[y][x], (float)sample(&scratch[1], z, y, x));
        }
}

static ferry_stats project_into(float (*top)[W], uint64_t budget) {
    begin_context((ferry_options){.memory = budget});
    run_and_finish(make_plan((ferry_graph){
        VALUES({"raw", wrap(input.raw, FERRY_U16, SHAPE(D, H, W))},
               {"flat", wrap(input.flat, FERRY_F32, SHAPE(H, W))},
               {"matrix", wrap(matrix, FERRY_F32, SHAPE(3, 4))},
               {"top", wrap(top, FERRY_F32, SHAPE(LENGTH, W)), .out = FERRY_OUT_EVERY_RUN}),
        TASKS({compile(microscopy_source),
               USING({"raw"}, {"flat"}, {"matrix"}, {"top"},
                     {"height", .scalar = ferry_int(HEIGHT)}, {"dark", .scalar = ferry_int(DARK)},
                     {"sigma", .scalar = ferry_float(sigma)})})}));
    return current_stats();
}

static void assert_near(float (*got)[W], float (*wanted)[W], double tolerance) {
    for (int y = 0; y < LENGTH; y++)
        for (int x = 0; x < W; x++)
            if (!(fabsf(got[y][x] - wanted[y][x]) <= tolerance))
                fail_with("[%d][%d] is %.9g, not %.9g", y, x, got[y][x], wanted[y][x]);
}

TEST(batches_change_nothing_and_add_little_traffic) {
    make_scan();
    compute_expected();
    project_into(whole, 0);
    assert_near(whole, expected, BRIGHTEST * 5e-4); /* an f32 holds a place to 5e-4 of a plane */

    ferry_stats stats = project_into(batched, sizeof input.raw / 8);
    assert_near(batched, whole, BRIGHTEST * 1e-6);
    print_message("%d batches, %.2f times the input up\n", (int)stats.batches,
                  (double)stats.bytes_up / sizeof input.raw);
    require(stats.batches >= 8 && stats.peak_device_bytes <= sizeof input.raw / 8);
    if (device_has_own_memory()) {
        assert_in_range(stats.bytes_up, sizeof input.raw, sizeof input.raw * 3 / 2);
        assert_in_range(stats.bytes_down, sizeof batched, sizeof input.raw / 2);
    }
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_change_nothing_and_add_little_traffic),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
