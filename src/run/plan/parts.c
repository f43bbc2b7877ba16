#include "run/plan/parts.h"
#include "base/math.h"
#include "run/plan/routines.h"
#include "run/plan/sieve.h"

#include <string.h>

typedef struct finder {
    const fy_batch_plan *plan;
    fy_batch *batch;
    fy_stage_plan *stage_plans; /* to fill, if the batch is the whole phase */
    int openers[FY_MAX_ARRAYS]; /* the part's footprint that first overwrites an operand, or -1 */
} finder;

static ferry_status make_room(fy_batch *batch, int footprints) {
    fy_part *parts =
        fy_grow(batch->parts, &batch->part_capacity, batch->part_count + 1, sizeof *parts);
    batch->parts = parts ? parts : batch->parts;
    fy_footprint *store = fy_grow(batch->part_footprints, &batch->footprint_capacity,
                                  batch->footprint_count + footprints + 1, sizeof *store);
    batch->part_footprints = store ? store : batch->part_footprints;
    return parts && store ? FERRY_OK : FY_OUT_OF_MEMORY();
}

static void clip_to_whole(const fy_batch_plan *plan, int operand, fy_footprint *footprint) {
    const fy_footprint *all = fy_whole_footprint(plan, operand);
    int rank = plan->phase->operands[operand].view.rank;
    if (!all->touched.any) {
        *footprint = *all;
        return;
    }
    fy_block hull = fy_cover_hull(&all->touched, rank);
    fy_cover_clip(&footprint->touched, rank, &hull);
    fy_cover_clip(&footprint->written, rank, &hull);
}

static void gather(finder *work, const fy_part *part) {
    const fy_stage *stage = &work->plan->phase->stages[part->stage];
    const fy_ir *ir = fy_stage_ir(stage);
    uint32_t seen = 0;
    for (int i = 0; i < ir->array_count; i++) {
        int operand = stage->operands[i];
        const fy_footprint *own = &work->batch->part_footprints[part->first + i];
        if (!own->touched.any)
            continue;
        fy_cover_add(ir->arrays[i].rank, &work->batch->footprints[operand].touched, &own->touched);
        fy_cover_add(ir->arrays[i].rank, &work->batch->footprints[operand].written, &own->written);
        work->openers[operand] = own->overwrites && !(seen >> operand & 1) ? part->first + i : -1;
        seen |= 1U << operand;
    }
}

static ferry_status add_part(finder *work, int number, const fy_box *box) {
    const fy_batch_plan *plan = work->plan;
    const fy_stage *stage = &plan->phase->stages[number];
    const fy_foreign *foreign = stage->node->program->foreign;
    int count = fy_stage_ir(stage)->array_count;
    fy_batch *batch = work->batch;
    FY_TRY(make_room(batch, count));
    fy_part *part = &batch->parts[batch->part_count++];
    *part = (fy_part){number, *box, batch->footprint_count};
    batch->footprint_count += count;
    fy_footprint *footprints = &batch->part_footprints[part->first];
    fy_proof proof = {0};
    bool is_routine = stage->node->program->routine != NULL;
    FY_TRY(is_routine ? fy_fit_routine(plan, batch, part)
                      : fy_find_footprints(&plan->stages[number].scene, box, footprints, &proof));
    for (int i = 0; i < count && !is_routine; i++) {
        if (foreign)
            footprints[i].overwrites &= foreign->arrays[i].sets_all && !(plan->joined >> i & 1);
        if (!work->stage_plans)
            clip_to_whole(plan, stage->operands[i], &footprints[i]);
    }
    if (work->stage_plans) {
        work->stage_plans[number].runs = true;
        work->stage_plans[number].box = part->box;
        work->stage_plans[number].proof = proof;
    }
    gather(work, part);
    return FERRY_OK;
}

static int64_t scaled(int64_t index, int64_t to, int64_t from) {
    return (int64_t)((__int128)index * to / from);
}

static ferry_status add_share(finder *work, int number) {
    const fy_phase *phase = work->plan->phase;
    const fy_stage *stage = &phase->stages[number];
    fy_box box = stage->node->box;
    for (int v = 0; v < fy_stage_ir(stage)->rank; v++) {
        int along = stage->along[v];
        if (along < 0)
            continue;
        int64_t origin = phase->origin[along], all = phase->box.end[along] + phase->left_out[along];
        box.begin[v] = scaled(origin + work->batch->box.begin[along], box.end[v], all);
        box.end[v] = scaled(origin + work->batch->box.end[along], box.end[v], all);
        if (box.begin[v] == box.end[v])
            return FERRY_OK;
    }
    return add_part(work, number, &box);
}

/* The numbers of the runs that hold these elements. */
static fy_spans runs_holding(const fy_spans *elements, int run) {
    fy_spans runs = {0};
    for (int span = 0; span < elements->count; span++) {
        int64_t begin = elements->begin[span] / run;
        if (runs.count == 0 || begin > runs.end[runs.count - 1])
            runs.begin[runs.count++] = begin;
        runs.end[runs.count - 1] = fy_ceil_div(elements->end[span], run);
    }
    return runs;
}

/* The points of a lazy stage that write what is needed of its arrays, within `bounds`. */
static fy_cover needed_points(const fy_stage *stage, const fy_cover *needed, const fy_box *bounds) {
    const fy_ir *ir = fy_stage_ir(stage);
    fy_block all = fy_block_of_box(bounds);
    fy_cover points = {0};
    for (int i = 0; i < ir->array_count; i++) {
        const fy_cover *touched = &needed[i];
        const fy_array_facts *facts = &ir->facts->arrays[i];
        if (ir->arrays[i].role == FERRY_IN || !touched->any)
            continue;
        fy_cover writers = fy_cover_of_block(&all, ir->rank);
        for (int axis = 0; axis < ir->arrays[i].rank; axis++)
            if (facts->runs[axis] > 0)
                writers.axes[facts->follows[axis]] =
                    runs_holding(&touched->axes[axis], facts->runs[axis]);
        fy_cover_clip(&writers, ir->rank, &all);
        fy_cover_add(ir->rank, &points, &writers);
    }
    fy_cover_limit_boxes(ir->rank, &points);
    return points;
}

static fy_box box_of(const fy_stage *stage, const fy_block *block) {
    const fy_foreign *foreign = stage->node->program->foreign;
    const fy_grain *grain = &stage->node->grain;
    fy_box box = stage->node->box;
    for (int v = 0; v < fy_stage_ir(stage)->rank; v++) {
        int64_t granule = !foreign ? 1 : grain->splittable >> v & 1 ? grain->points[v] : box.end[v];
        box.begin[v] = fy_round_down(block->begin[v], granule);
        box.end[v] = fy_min(fy_round_up(block->begin[v] + block->count[v], granule), box.end[v]);
    }
    return box;
}

/* The search for the points of one lazy stage. */
typedef struct point_search {
    finder *work;
    int number;
    int found; /* boxes */
    fy_box hull;
    fy_cover needed[FY_MAX_ARRAYS]; /* of each of the stage's arrays, by the later stages */
} point_search;

static ferry_status add_found(void *user, const fy_box *box) {
    point_search *s = user;
    for (int v = 0; v < FERRY_MAX_RANK; v++) {
        s->hull.begin[v] = s->found ? fy_min(s->hull.begin[v], box->begin[v]) : box->begin[v];
        s->hull.end[v] = fy_max(s->hull.end[v], box->end[v]);
    }
    s->found++;
    return add_part(s->work, s->number, box);
}

/* A point must not run twice, so a foreign kernel's boxes, which grow to whole groups, are joined
 * into one first. So are those of a whole launch, where the gaps are seldom large. But in a part,
 * the halo of a `wrap` border may lie at the far end of the array. */
static ferry_status search_within(point_search *s, fy_box bounds) {
    const fy_batch_plan *plan = s->work->plan;
    const fy_stage *stage = &plan->phase->stages[s->number];
    if (stage->node->is_sparse)
        return fy_sift(&plan->stages[s->number].scene, &bounds, s->needed, add_found, s);
    int rank = fy_stage_ir(stage)->rank;
    fy_cover points = needed_points(stage, s->needed, &bounds);
    bool is_whole_launch = s->work->stage_plans && !stage->node->operands[0].is_parted;
    if (points.any && (is_whole_launch || stage->node->program->foreign)) {
        fy_block hull = fy_cover_hull(&points, rank);
        points = fy_cover_of_block(&hull, rank);
    }
    for (int i = 0; i < fy_cover_blocks(&points, rank); i++) {
        fy_block block = fy_cover_block(&points, rank, i);
        fy_box box = box_of(stage, &block);
        FY_TRY(add_found(s, &box));
    }
    return FERRY_OK;
}

/* A batch takes only points that the whole phase has, since its footprints must lie in those. What
 * is proved must hold for every batch, so it is proved of their hull. */
static ferry_status add_needed(finder *work, int number) {
    const fy_stage *stage = &work->plan->phase->stages[number];
    const fy_batch *whole = &work->plan->whole;
    point_search s;
    s.work = work;
    s.number = number;
    s.found = 0;
    s.hull = (fy_box){{0}};
    for (int i = 0; i < fy_stage_ir(stage)->array_count; i++)
        s.needed[i] = work->batch->footprints[stage->operands[i]].touched;
    if (!work->stage_plans) {
        for (int i = 0; i < whole->part_count; i++)
            if (whole->parts[i].stage == number)
                FY_TRY(search_within(&s, whole->parts[i].box));
        return FERRY_OK;
    }
    FY_TRY(search_within(&s, stage->node->box));
    if (s.found < 2)
        return FERRY_OK;
    fy_stage_plan *own = &work->stage_plans[number];
    fy_footprint footprints[FY_MAX_ARRAYS];
    own->box = s.hull;
    return fy_find_footprints(&own->scene, &own->box, footprints, &own->proof);
}

static ferry_status find(finder *work, const fy_box *box) {
    const fy_phase *phase = work->plan->phase;
    fy_batch *batch = work->batch;
    batch->is_valid = false;
    batch->box = *box;
    batch->part_count = batch->footprint_count = 0;
    for (int i = 0; i < phase->operand_count; i++) {
        batch->footprints[i].touched.any = batch->footprints[i].written.any = false;
        work->openers[i] = -1;
    }
    for (int i = phase->stage_count - 1; i >= 0; i--)
        FY_TRY(phase->stages[i].node->is_lazy ? add_needed(work, i) : add_share(work, i));
    for (int i = 0; i < phase->operand_count; i++) {
        fy_footprint *footprint = &batch->footprints[i];
        int rank = phase->operands[i].view.rank, opener = work->openers[i];
        if (phase->stage_count > 1) {
            fy_cover_limit_boxes(rank, &footprint->written);
            fy_cover_add(rank, &footprint->touched, &footprint->written);
            fy_cover_limit_boxes(rank, &footprint->touched);
        }
        footprint->overwrites =
            opener >= 0 &&
            fy_covers_equal(&batch->part_footprints[opener].written, &footprint->touched, rank);
    }
    batch->is_valid = true;
    return FERRY_OK;
}

ferry_status fy_find_whole(fy_batch_plan *plan) {
    return find(&(finder){plan, &plan->whole, plan->stages}, &plan->phase->box);
}

ferry_status fy_find_batch(const fy_batch_plan *plan, const fy_box *box, const fy_batch **batch) {
    *batch = memcmp(box, &plan->whole.box, sizeof *box) == 0 ? &plan->whole : plan->latest;
    if ((*batch)->is_valid && memcmp(box, &(*batch)->box, sizeof *box) == 0)
        return FERRY_OK;
    return find(&(finder){plan, plan->latest}, box);
}
