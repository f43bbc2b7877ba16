#include "run/execute/pacing.h"

#include "base/math.h"
#include "device/timeline.h"
#include "transfer/compute.h"
#include "transfer/progress.h"

#include <math.h>

/* Display drivers reset a card after 0.6 to 2 seconds in one dispatch. */
static const double SLICE_SECONDS = 0.08, BACKLOG_SECONDS = 0.25;

/* An estimate may be far too high. Slices that prove shorter than this grow, or waiting for each
 * would cost more than it computes. Where the work has no bound, slices on a GPU may grow a little
 * further, but not much, since the next slice's invocations may be a thousand times slower. */
static const double LEAST_SECONDS = 0.00025, LEAST_UNBOUNDED_SECONDS = 0.001;

/* A shorter slice is mostly latency, so it cannot show that a kernel is slow. */
static const double TELLING_SECONDS = 0.002;

/* Speeds are in operations a second. A kernel that has not been timed is taken to have the first.
 * The others cap what is measured for one processor, since a slice whose invocations leave early
 * seems faster than the next may be. */
static const double FIRST_SPEED = 1e9, TOP_GPU_SPEED = 2.5e11, TOP_CPU_SPEED = 2e10;

enum {
    UNBOUNDED_OPERATIONS = 1 << 20,
    UNBOUNDED_GROWTH = 16, /* from one slice to the next */
    SETBACK = 8,           /* a margin for a second attempt, which the timing may not have met */
    SLICE_ALIGNMENT = 256, /* along the inner variable, which keeps wide accesses aligned */
};

fy_work fy_program_work(const fy_program *program, const fy_values *values, const fy_box *box) {
    if (program->foreign)
        return (fy_work){0};
    if (!program->work.is_unbounded)
        return program->work;
    fy_work work = fy_estimate_work(program->ir, values, box);
    if (work.is_unbounded)
        work.operations = fmax(work.operations, UNBOUNDED_OPERATIONS);
    return work;
}

/* ---- How many invocations a slice may have ---- */

static double speed_of(const fy_device *device, const fy_program *program) {
    double speed = program->codes[device->number].speed;
    return speed > 0 ? speed : FIRST_SPEED;
}

/* Fewer invocations would leave the device idle, and take no less time. */
static double least_slice(const fy_traits *traits) {
    int each = traits->is_gpu ? 4 * FY_GROUP_SIZE : traits->shares_host_memory ? 4 : 64;
    return (double)traits->processors * each;
}

static double largest_slice(const fy_device *device, const fy_program *program, fy_work work) {
    const fy_traits *traits = &device->traits;
    double speed = speed_of(device, program);
    double top = traits->processors * (traits->is_gpu ? TOP_GPU_SPEED : TOP_CPU_SPEED);
    double least = work.is_unbounded && traits->is_gpu ? LEAST_UNBOUNDED_SECONDS : LEAST_SECONDS;
    double seconds = SLICE_SECONDS / (program->codes[device->number].speculates ? SETBACK : 1);
    double operations = fmax(fmin(speed, top) * seconds, speed * least);
    return fmax(operations / work.operations, least_slice(traits));
}

/* Where data decides how long loops run, an earlier launch says nothing about this one. */
static double first_slice(const fy_device *device, const fy_program *program, fy_work work) {
    return work.is_unbounded ? least_slice(&device->traits) : largest_slice(device, program, work);
}

double fy_expected_seconds(const fy_device *device, const fy_program *program, fy_work work,
                           const fy_box *box) {
    double points = fy_box_points(box, program->ir->rank);
    if (work.operations > 0 && points > first_slice(device, program, work))
        return INFINITY;
    return points * work.operations / speed_of(device, program);
}

double fy_part_seconds(const fy_batch_plan *plan, const fy_part *part) {
    const fy_node *node = plan->phase->stages[part->stage].node;
    fy_stage_plan *stage_plan = &plan->stages[part->stage];
    if (stage_plan->work_edition != node->edition + 1)
        stage_plan->work = fy_program_work(node->program, &node->values, &stage_plan->box);
    stage_plan->work_edition = node->edition + 1;
    return fy_expected_seconds(plan->device, node->program, stage_plan->work, &part->box);
}

bool fy_backlog_has_room(const fy_device *device, double seconds) {
    return device->backlog + seconds <= BACKLOG_SECONDS;
}

bool fy_backlog_take(fy_device *device, double seconds) {
    bool has_room = fy_backlog_has_room(device, seconds);
    device->backlog += has_room ? seconds : 0;
    return has_room;
}

/* ---- Slicing a box ---- */

/* Goes through a box in order, with the variable along which threads run changing fastest. */
typedef struct slicer {
    const fy_box *box;
    int rank;                  /* of the variables that it cuts, which are not a group's lanes */
    int order[FERRY_MAX_RANK]; /* outermost first */
    int64_t next[FERRY_MAX_RANK];
    bool is_done;
} slicer;

static slicer start_slicing(const fy_invocation *invocation) {
    slicer s = {invocation->box, fy_outer_rank(invocation->program->ir)};
    int inner = invocation->variant->inner;
    for (int v = 0; v < s.rank; v++) {
        s.order[v] = v == s.rank - 1 ? inner : v + (v >= inner);
        s.next[v] = s.box->begin[v];
    }
    return s;
}

/* The next box, of at most `most` points, which is at least 1. What is left along the variable that
 * it cuts is shared evenly. */
static fy_box take_slice(slicer *s, double most) {
    fy_box slice = *s->box;
    int level = s->rank - 1;
    for (; level > 0; level--) {
        int v = s->order[level];
        double extent = (double)(s->box->end[v] - s->box->begin[v]);
        if (s->next[v] != s->box->begin[v] || extent > most)
            break;
        most /= extent;
    }
    for (int i = 0; i <= level; i++) {
        int v = s->order[i];
        int64_t left = s->box->end[v] - s->next[v], count = 1;
        if (i == level)
            count = fy_ceil_div(left, fy_ceil_div(left, (int64_t)fmin(most, (double)left)));
        if (i == s->rank - 1 && count < left && count > SLICE_ALIGNMENT)
            count = fy_min(fy_round_up(count, SLICE_ALIGNMENT), left);
        slice.begin[v] = s->next[v];
        slice.end[v] = s->next[v] + count;
    }
    for (; level >= 0 && slice.end[s->order[level]] == s->box->end[s->order[level]]; level--)
        s->next[s->order[level]] = s->box->begin[s->order[level]];
    if (!(s->is_done = level < 0))
        s->next[s->order[level]] = slice.end[s->order[level]];
    return slice;
}

static ferry_status await_backlog(fy_device *device, fy_engine *engine) {
    device->backlog = 0;
    return fy_engine_reach(engine, fy_engine_fence(engine));
}

static ferry_status time_slice(fy_device *device, fy_engine *engine, void *code,
                               const fy_invocation *slice, double operations) {
    int64_t start = fy_now();
    FY_TRY(fy_engine_dispatch(engine, code, slice));
    FY_TRY(await_backlog(device, engine));
    double seconds = 1e-9 * (double)fy_max(fy_now() - start, 1);
    if (seconds >= TELLING_SECONDS || operations / seconds > speed_of(device, slice->program))
        slice->program->codes[device->number].speed = operations / seconds;
    return FERRY_OK;
}

ferry_status fy_dispatch_in_slices(fy_device *device, fy_engine *engine, void *code,
                                   const fy_invocation *invocation, fy_work work,
                                   fy_slice_watcher watcher) {
    const fy_program *program = invocation->program;
    slicer s = start_slicing(invocation);
    double all = fy_box_points(s.box, program->ir->rank), done = 0,
           most = first_slice(device, program, work);
    fy_invocation slice = *invocation;
    FY_TRY(await_backlog(device, engine));
    while (!s.is_done) {
        FY_TRY(watcher.report(watcher.user, done / all));
        fy_box box = take_slice(&s, fmax(most / fy_lanes_in_group(program->ir), 1));
        double points = fy_box_points(&box, program->ir->rank);
        double seconds = work.operations / speed_of(device, program); /* of one invocation */
        slice.box = &box;
        slice.least_weight = work.is_unbounded && done == 0 ? 0 : seconds * FIRST_SPEED;
        if (s.is_done && done > 0 && fy_backlog_take(device, points * seconds))
            return fy_engine_dispatch(engine, code, &slice);
        FY_TRY(time_slice(device, engine, code, &slice, points * work.operations));
        done += points;
        most = fmin(largest_slice(device, program, work),
                    work.is_unbounded ? most * UNBOUNDED_GROWTH : INFINITY);
    }
    return FERRY_OK;
}
