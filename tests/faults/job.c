#include "faults/job.h"
#include "context/context.h"
#include "context/open.h"

#include "base/math.h"
#include "faults/host_faults.h"
#include "ferry/parts.h"
#include "ferry/profile.h"
#include "ferry/store.h"
#include "interop/dlpack.h"
#include "support/foreign_kernel.h"
#include "support/glsl.h"
#include "support/plans.h"

#include <stdio.h>
#include <string.h>

enum { H = 12, W = 22, BUDGET = 3000, LONG = 40000 };
enum { A, B, C, STORED, ARRAYS };
enum { SMOOTH, ADD, SURVEY, STEPS, BUMP, KERNELS };

typedef int32_t grid[H][W];

job_outcome outcome;
char trial_name[80];

static struct job {
    const fy_backend *backend;
    ferry_context *context;
    ferry_kernel *kernels[KERNELS];
    ferry_array *arrays[ARRAYS];
    bool is_known[ARRAYS]; /* it has been set, so its model holds */
    int wraps, releases;
} job;

static grid memory[ARRAYS], models[ARRAYS];

static bool ok(ferry_status status) {
    if (status == FERRY_OK)
        return true;
    const char *message = ferry_message();
    bool is_loss = strstr(message, "checking device failed on demand") != NULL;
    bool is_clear = is_loss ? status == FERRY_ERROR_DEVICE || status == FERRY_ERROR_LOST
                            : (status == FERRY_ERROR_MEMORY || status == FERRY_ERROR_LOST) &&
                                  (strstr(message, "out of") || strstr(message, "no memory") ||
                                   strstr(message, "no host memory") ||
                                   strstr(message, "Cannot allocate memory") ||
                                   strstr(message, "memory ran out"));
    if (!is_clear)
        fail_trial("status %d does not name its cause: %s", status, message);
    outcome.lost_the_device |= is_loss;
    if (outcome.errors++ == 0)
        snprintf(outcome.first_error, sizeof outcome.first_error, "%s", message);
    return false;
}

/* ---- Kernels ---- */

#define SMOOTH_SOURCE                                                                              \
    "kernel smooth(in i32 a[h][w] clamp, out i32 b[h][w]) for (y < h, x < w) {"                    \
    "    b[y][x] = a[y - 1][x] + a[y + 1][x]; }"

#define ADD_SOURCE "kernel add(inout i32 a[h][w], i32 more) for (y < h, x < w) { a[y][x] += more; }"

static const char *const sources[] = {
    [SMOOTH] = SMOOTH_SOURCE,
    [ADD] = ADD_SOURCE,
    [STEPS] = SMOOTH_SOURCE ADD_SOURCE
    "pipeline steps(inout i32 a[h][w], inout i32 c[h][w]) {"
    "    i32 next[h][w];"
    "    for (t < 3) { smooth(a, next); swap(a, next); add(c, t); }"
    "    for (t < 3) if (c[0][0] >= 0) add(c[t:t + 1], c[5][0] % 2 + 1); }",
    [SURVEY] =
        SMOOTH_SOURCE "kernel count(in i32 a[h][w], reduce(+) i32 bins[4]) for (y < h, x < w) {"
                      "    bins[a[y][x] % 4] += a[y][x]; }"
                      "pipeline survey(in i32 a[h][w], reduce(+) i32 bins[4]) {"
                      "    i32 t[h][w]; smooth(a, t); count(t, bins); }"};

static void smooth(grid from, grid to) {
    for (int y = 0; y < H; y++)
        for (int x = 0; x < W; x++)
            to[y][x] = from[fy_max(y - 1, 0)][x] + from[fy_min(y + 1, H - 1)][x];
}

static void add(grid values, int first_row, int end_row, int more) {
    for (int y = first_row; y < end_row; y++)
        for (int x = 0; x < W; x++)
            values[y][x] += more;
}

/* Adds 5 to an element for each group. */
static ferry_foreign bump_source(void) {
    static const char glsl[] = "#version 450\nlayout(local_size_x = 1) in;\n"
                               "layout(binding = 0) buffer b { int a[]; };\n"
                               "void main() { a[gl_WorkGroupID.x] += 5; }";
    const char *name = job.backend->name;
    ferry_foreign found = {FERRY_OPENCL_C, .entry = "run"};
    if (strcmp(name, "check") == 0) {
        found.code = "__attribute__((visibility(\"default\"))) void " FY_ENTRY_POINT
                     "(void *values, int **arrays, long group) { arrays[0][group] += 5; }";
    } else if (strcmp(name, "opencl") == 0) {
        found.code = "__kernel void run(__global int *a) { a[get_group_id(0)] += 5; }";
    } else if (strcmp(name, "cuda") == 0) {
        found.language = FERRY_CUDA_C;
        found.code = "extern \"C\" __global__ void run(int *a) { a[blockIdx.x] += 5; }";
    } else if (strcmp(name, "webgpu") == 0) {
        found.language = FERRY_WGSL;
        found.code = "@group(0) @binding(0) var<storage, read_write> a: array<i32>;"
                     "@compute @workgroup_size(1) fn run(@builtin(workgroup_id) id: vec3<u32>) {"
                     "    a[id.x] += 5; }";
    } else if (strcmp(name, "vulkan") == 0) {
        found = (ferry_foreign){FERRY_SPIRV, .entry = "main"};
        host_requester = TEST_ITSELF;
        found.code = glsl_to_spirv(glsl, &found.size);
        host_requester = LIBRARY;
    }
    return found;
}

static bool has_kernel(int which) {
    if (job.kernels[which])
        return true;
    if (which != BUMP)
        return ok(ferry_compile(job.context, sources[which], NULL, &job.kernels[which]));
    ferry_foreign foreign = bump_source();
    foreign.signature = "bump(inout i32 a[n]) for (i < n)";
    foreign.parameters = &(ferry_foreign_parameter){"a", .at = "[i]"};
    foreign.parameter_count = foreign.group_size[0] = 1;
    return foreign.code && ok(ferry_import(job.context, &foreign, &job.kernels[which]));
}

/* ---- Arrays ---- */

static void count_release(void *unused) {
    (void)unused;
    job.releases++;
}

static const char *move_box(const ferry_box *box, int32_t *data, bool writes) {
    for (int64_t y = box->begin[0]; y < box->end[0]; y++)
        for (int64_t x = box->begin[1]; x < box->end[1]; x++, data++)
            *(writes ? &memory[STORED][y][x] : data) = writes ? *data : memory[STORED][y][x];
    return NULL;
}

static const char *read_box(void *unused, const ferry_box *box, void *data) {
    (void)unused;
    return move_box(box, data, false);
}

static const char *write_box(void *unused, const ferry_box *box, void *data) {
    (void)unused;
    return move_box(box, data, true);
}

static ferry_status make_array(int which) {
    ferry_layout layout = {FERRY_I32, 2, {H, W}};
    ferry_store store = {read_box, write_box, count_release, .chunk = {5, 8}, .concurrency = 2};
    FY_TRY(which == STORED
               ? ferry_wrap_store(job.context, &store, &layout, &job.arrays[which])
               : ferry_wrap_with(job.context, memory[which], &layout,
                                 &(ferry_wrap_options){false, count_release}, &job.arrays[which]));
    job.wraps++;
    return FERRY_OK;
}

/* Each time with other values, so that what an earlier run left cannot pass. */
static bool set_array(int which) {
    static rng random;
    job.is_known[which] =
        (job.arrays[which] || ok(make_array(which))) && ok(ferry_overwrite(job.arrays[which]));
    for (int i = 0; job.is_known[which] && i < H * W; i++)
        memory[which][i / W][i % W] = models[which][i / W][i % W] =
            (int32_t)random_between(&random, 0, 999);
    return job.is_known[which];
}

static ferry_array *view_of(int which, const char *text) {
    ferry_array *view = NULL;
    ok(ferry_slice(job.arrays[which], text, &view));
    return view;
}

static void compare(int which, int row_step, int first_column, int end_column) {
    for (int y = 0; y < H && job.is_known[which]; y += row_step)
        for (int x = first_column; x < end_column; x++)
            if (memory[which][y][x] != models[which][y][x])
                fail_trial("array %d has %d at (%d, %d), not %d", which, memory[which][y][x], y, x,
                           models[which][y][x]);
}

static void read_part(int which) {
    ferry_array *part = view_of(which, "[::5, 3:9]");
    if (part && ok(ferry_read(part)))
        compare(which, 5, 3, 9);
    ok(ferry_release(part));
}

/* ---- Parts. A call that fails has changed nothing, or else has lost its outputs. ---- */

static void launch_smooth(int from, int to, const ferry_job_options *options) {
    ferry_array *a = view_of(from, "[::-1]"), *b = view_of(to, "[::-1]");
    if (a && b && has_kernel(SMOOTH) &&
        ok(ferry_launch_with(job.kernels[SMOOTH], ARGS({"a", a}, {"b", b}), options)))
        smooth(models[from], models[to]);
    ok(ferry_release(a));
    ok(ferry_release(b));
}

static void launch_add(int which, int more) {
    if (has_kernel(ADD) &&
        ok(ferry_launch(job.kernels[ADD],
                        ARGS({"a", job.arrays[which]}, {"more", .scalar = ferry_int(more)}))))
        add(models[which], 0, H, more);
}

static void run_stencil(void) {
    ferry_event *event = NULL;
    launch_smooth(A, B, &(ferry_job_options){&event, .batch = 600});
    if (event)
        ok(ferry_wait(event));
    ferry_release_event(event);
    read_part(B);
}

static void run_pipeline(void) {
    ferry_array *bins = NULL;
    if (!has_kernel(SURVEY) ||
        !ok(ferry_launch(job.kernels[SURVEY],
                         ARGS({"a", job.arrays[B]}, {"bins", .result = &bins}))))
        return;
    grid soft;
    int32_t expected[4] = {0};
    smooth(models[B], soft);
    for (int i = 0; i < H * W; i++)
        expected[soft[i / W][i % W] % 4] += soft[i / W][i % W];
    if (ok(ferry_read(bins)))
        assert_memory_equal(ferry_data(bins), expected, sizeof expected);
    ok(ferry_release(bins));
}

static void run_overlap(void) {
    launch_add(B, 1);
    ferry_array *to = view_of(B, "[1:, 2:]"), *from = view_of(B, "[:-1, :-2]");
    if (to && from && ok(ferry_copy(to, from)))
        for (int y = H - 1; y > 0; y--)
            memcpy(&models[B][y][2], models[B][y - 1], (W - 2) * sizeof(int32_t));
    ok(ferry_release(to));
    ok(ferry_release(from));
}

static void run_eviction(void) {
    for (int more = 1; more <= 3; more++)
        launch_add(A, more);
    read_part(A);
    ferry_array *rows = view_of(A, "[2:4]");
    if (rows && ok(ferry_write(rows))) {
        add(memory[A], 2, 4, 7);
        add(models[A], 2, 4, 7);
    }
    ok(ferry_release(rows));
    ok(ferry_upload(job.arrays[B]));
    launch_add(C, 4);
    launch_add(A, 5);
}

static void run_plan(void) {
    if (!has_kernel(SMOOTH) || !has_kernel(ADD))
        return;
    ferry_graph graph = {VALUES({"a", job.arrays[A], FERRY_IN_EVERY_RUN}, {"t"},
                                {"more", .scalar = ferry_int(2)},
                                {"c", job.arrays[C], .out = FERRY_OUT_EVERY_RUN}),
                         TASKS({job.kernels[SMOOTH], USING({"a"}, {"b", "t"})},
                               {job.kernels[SMOOTH], USING({"a", "t"}, {"b", "c"})},
                               {job.kernels[ADD], USING({"a"}, {"more"})})};
    ferry_plan *plan = NULL;
    char *text = NULL;
    if (!ok(ferry_make_plan(job.context, &graph, &plan)))
        return;
    if (ok(ferry_explain_plan(plan, &text)))
        require(strstr(text, "smooth") && strstr(text, "add"));
    ferry_free_text(text);
    ok(ferry_warm_up_plan(plan));
    for (int more = 2; more <= 3; more++) {
        if (!ok(ferry_run_plan(plan, more - 2, &(ferry_arg){"more", .scalar = ferry_int(more)},
                               &(ferry_job_options){.blocks = true})))
            continue;
        grid between;
        smooth(models[A], between);
        smooth(between, models[C]);
        add(models[A], 0, H, more);
        compare(C, 1, 0, W);
    }
    ok(ferry_free_plan_memory(plan));
    ok(ferry_release_plan(plan));
}

static void run_loop(void) {
    ferry_arg args[] = {{"a", job.arrays[A]}, {"c", job.arrays[C]}};
    char *text = NULL;
    if (!has_kernel(STEPS))
        return;
    if (ok(ferry_explain_launch(job.kernels[STEPS], 2, args, NULL, &text)))
        require(strstr(text, "3 rounds"));
    ferry_free_text(text);
    if (!ok(ferry_launch(job.kernels[STEPS], 2, args)))
        return;
    for (int t = 0; t < 3; t++) {
        grid next;
        smooth(models[A], next);
        memcpy(models[A], next, sizeof next);
        add(models[C], 0, H, t);
    }
    add(models[C], 0, 3, models[C][5][0] % 2 + 1);
}

static void run_store(void) {
    if (!set_array(STORED))
        return;
    launch_smooth(STORED, C, &(ferry_job_options){.batch = 600});
    if (ok(ferry_copy(job.arrays[STORED], job.arrays[B])))
        memcpy(models[STORED], models[B], sizeof(grid));
}

static void run_foreign(void) {
    launch_add(C, 6);
    ferry_array *crop = view_of(C, "[3, 1:5]");
    if (crop && has_kernel(BUMP) && ok(ferry_launch(job.kernels[BUMP], ARGS({"a", crop}))))
        for (int x = 1; x < 5; x++)
            models[C][3][x] += 5;
    ok(ferry_release(crop));
}

static void run_mapping(void) {
    ferry_array *large = NULL, *view = NULL;
    if (ok(ferry_allocate(job.context, &(ferry_layout){FERRY_I32, 2, {LONG / W, W}}, &large)) &&
        ok(ferry_slice(large, "[:12]", &view)) && ok(ferry_copy(view, job.arrays[A])) &&
        ok(ferry_read(large))) {
        assert_memory_equal(ferry_data(large), models[A], sizeof(grid));
        assert_int_equal(((int32_t *)ferry_data(large))[sizeof(grid) / 4], 0);
    }
    ok(ferry_release(view));
    ok(ferry_release(large));
}

static void run_loan(void) {
    fy_dl_managed *tensor = NULL;
    ferry_array *again = NULL;
    launch_add(C, 9);
    if (!ok(ferry_to_dlpack(job.arrays[C], &(ferry_to_dlpack_options){.on_host = true}, &tensor)))
        return;
    compare(C, 1, 0, W);
    add(memory[C], 1, 2, 3);
    add(models[C], 1, 2, 3);
    if (!ok(ferry_from_dlpack(job.context, tensor, NULL, &again)))
        tensor->deleter(tensor);
    launch_add(C, 10);
    if (again && ok(ferry_read(again)))
        compare(C, 1, 0, W);
    ok(ferry_release(again));
}

/* The last call of `survey`, as an excerpt, has the index space of its kernel. */
static void ask_about_an_excerpt(void) {
    ferry_arg in = {"a", job.arrays[B]};
    ferry_steps *steps = NULL;
    if (!has_kernel(SURVEY) || !ok(ferry_unroll(job.kernels[SURVEY], ARGS(in), &steps)))
        return;
    ferry_step count = steps->items[steps->count - 1];
    count.operands = (ferry_operand[]){{0}, {1}};
    ferry_excerpt_array arrays[] = {{"a", FERRY_IN, {FERRY_I32, 2, {H, W}}},
                                    {"bins", FERRY_OUT, {FERRY_I32, 1, {4}}}};
    ferry_kernel *excerpt = NULL;
    ferry_index_space space;
    if (ok(ferry_make_excerpt(job.kernels[SURVEY], &(ferry_excerpt){arrays, 2, &count, 1},
                              &excerpt)) &&
        ok(ferry_get_index_space(excerpt, ARGS(in), &space)))
        require(space.box.end[0] == H && space.box.end[1] == W);
    ferry_release_kernel(excerpt);
    ferry_free_steps(steps);
}

static void run_questions(void) {
    ferry_arg args[] = {{"a", job.arrays[A]}, {"b", job.arrays[B]}};
    ferry_footprint footprints[8];
    char *text = NULL;
    if (!has_kernel(SMOOTH))
        return;
    if (ok(ferry_get_footprints(job.kernels[SMOOTH], 2, args, &(ferry_box){2, {3, 0}, {5, W}},
                                footprints)))
        require(footprints[0].touched[0].begin[0] == 2 && footprints[0].touched[0].end[0] == 6);
    if (ok(ferry_explain_launch(job.kernels[SMOOTH], 2, args, NULL, &text)))
        require(strstr(text, "smooth"));
    ferry_free_text(text);
    ask_about_an_excerpt();
}

/* Sources are compared by their lengths, with the first that came. */
static void run_emission(void) {
    static const char *const names[] = {"cuda", "opencl", "vulkan", "webgpu"};
    static size_t lengths[FY_COUNT_OF(names)];
    for (int i = 0; i < FY_COUNT_OF(names) && has_kernel(SMOOTH); i++) {
        char *text = NULL;
        if (!ok(ferry_emit(job.kernels[SMOOTH], 0, NULL, names[i], &text)))
            continue;
        lengths[i] = lengths[i] ? lengths[i] : strlen(text);
        if (strlen(text) != lengths[i])
            fail_trial("the source for %s has changed", names[i]);
        ferry_free_text(text);
    }
}

static void end_profile(void) {
    ferry_profile *profile = NULL;
    char *text = NULL, *trace = NULL;
    if (!ok(ferry_end_profile(job.context, &profile)))
        return;
    if (ok(ferry_describe_profile(profile, &text)))
        require(*text);
    if (ok(ferry_trace_profile(profile, &trace)))
        require(strstr(trace, "traceEvents"));
    ferry_free_text(text);
    ferry_free_text(trace);
    ferry_release_profile(profile);
}

bool open_job(const fy_backend *backend, int index, unsigned parts) {
    ferry_options options = {
        .memory = BUDGET, .batch = parts & TWO_DEVICES ? 600 : 0, .threads = 2};
    fy_staging staging = {.chunk = 1024, .slots = 2, .part = 512};
    outcome = (job_outcome){0};
    job = (struct job){backend};
    if (!ok(fy_context_open(backend, index, &options, staging, &job.context)))
        return false;
    if (!(parts & TWO_DEVICES))
        return true;
    /* A context cannot be closed with a device half open, so this one must not fail. */
    host_requester = TEST_ITSELF;
    assert_ok(fy_context_add_device(job.context, backend, index, &options, staging));
    host_requester = LIBRARY;
    return true;
}

void run_job(unsigned parts) {
    static void (*const runs[])(void) = {run_stencil, run_pipeline,  run_overlap, run_eviction,
                                         run_plan,    run_store,     run_foreign, run_mapping,
                                         run_loan,    run_questions, run_emission};
    if (!set_array(A) || !set_array(B) || !set_array(C))
        return;
    bool is_profiled = parts & PROFILE && ok(ferry_begin_profile(job.context));
    for (int i = 0; i < FY_COUNT_OF(runs); i++)
        if (parts >> i & 1)
            runs[i]();
    if (parts & LOOP)
        run_loop();
    if (is_profiled)
        end_profile();
    ok(ferry_finish(job.context));
    for (int which = 0; which < ARRAYS; which++)
        if (job.arrays[which] && ok(ferry_read(job.arrays[which])))
            compare(which, 1, 0, W);
    /* This leaves the release or the close something to write back. */
    launch_add(A, 8);
}

bool settle_job(void) {
    ok(ferry_finish(job.context));
    return !outcome.lost_the_device;
}

void close_job(bool closes_first) {
    if (closes_first)
        ok(ferry_close(job.context));
    for (int which = 0; which < ARRAYS; which++)
        if (job.arrays[which] && ok(ferry_release(job.arrays[which])))
            compare(which, 1, 0, W);
    for (int which = 0; which < KERNELS; which++)
        ferry_release_kernel(job.kernels[which]);
    if (!closes_first)
        ok(ferry_close(job.context));
    assert_int_equal(job.releases, job.wraps);
}
