/* Time is counted in the simplest operations on one element, such as an addition. */
#include "run/graph/workload.h"

#include "lang/schedule/estimate.h"
#include "run/cover.h"
#include "run/graph/variant.h"

#include <math.h>

typedef struct prices {
    double byte, load, launch;
    double far_load; /* a multiple, where neighbouring points do not load neighbouring elements */
} prices;

static const prices cpu_prices = {4, 1.5, 1e5, 4}, gpu_prices = {8, 4, 1e8, 8};

enum {
    OPERATIONS_IN_A_CYCLE = 4, /* of a GPU's multiprocessor, for each of a warp's threads */
    /* Unless its loads go through group memory, a kernel that computes anything twice may have this
     * many accesses for a point. Each is written out again for the edges, so more would be slow to
     * compile, and slow to run there. */
    MOST_REPEATED = 30,
    MOST_OVERSHOOTING = 64,      /* the same, where blocks share those accesses at the edges too */
    ACCESSES_LIKE_A_LAUNCH = 16, /* planning so many takes as long as all the rest of a launch */
    SMALL_TABLE = 1024,          /* its reader has so many times as many points */
    MOST_CUT_OPERATIONS = 1 << 15, /* of a point, on a device that cuts loops short */
};

/* A smaller gain is not worth a kernel of its own. */
static const double LEAST_GAIN = 1.03;

static bool runs_threads(const fy_device *device) {
    return device->traits.target.dialect != FY_DIALECT_C;
}

static const prices *prices_on(const fy_device *device) {
    return runs_threads(device) ? &gpu_prices : &cpu_prices;
}

static fy_views views_of(const fy_node *node) {
    fy_views views;
    for (int i = 0; i < node->program->ir->array_count; i++)
        views.of[i] = &node->operands[i].view;
    return views;
}

/* ---- One node ---- */

static double count_elements(const fy_cover *cover, const fy_operand *operand) {
    return (double)fy_cover_bytes(cover, &operand->view) / (double)operand->view.element_size;
}

static ferry_status survey_whole(const fy_node *node, fy_workload *work) {
    const fy_ir *ir = node->program->ir;
    fy_footprint footprints[FY_MAX_ARRAYS];
    FY_TRY(
        fy_find_footprints(&(fy_scene){ir, &node->values}, &node->box, footprints, &work->proof));
    work->points = fy_box_points(&node->box, ir->rank);
    for (int i = 0; i < ir->array_count; i++) {
        work->elements[i] = count_elements(&footprints[i].touched, &node->operands[i]);
        work->overwritten |= (uint32_t)fy_overwrites_view(&footprints[i], &node->operands[i].view)
                             << i;
    }
    return FERRY_OK;
}

/* Where loops cannot be counted, a point is taken to load all of its footprint. */
static ferry_status survey_point(const prices *price, const fy_node *node, fy_workload *work) {
    const fy_ir *ir = node->program->ir;
    const fy_census *census = &node->program->census;
    fy_box point = node->box;
    for (int v = 0; v < ir->rank; v++) {
        point.begin[v] = point.end[v] / 2;
        point.end[v] = point.begin[v] + 1;
    }
    fy_footprint footprints[FY_MAX_ARRAYS];
    FY_TRY(fy_find_footprints(&(fy_scene){ir, &node->values}, &point, footprints, &(fy_proof){0}));
    int inner = fy_choose_inner(ir, views_of(node));
    for (int i = 0; i < ir->array_count; i++) {
        const fy_operand *operand = &node->operands[i];
        double elements = count_elements(&footprints[i].touched, operand);
        double loads = census->is_partial && census->accesses[i] > 0
                           ? elements
                           : fmin(census->accesses[i], elements);
        bool is_far = fy_densest_variable(ir, &operand->view, i) != inner;
        work->point_bytes += elements * (double)operand->view.element_size;
        if (operand->role == FERRY_IN || operand->role == FERRY_INOUT)
            work->loads += loads * (is_far ? price->far_load : 1);
    }
    /* That estimate counts statements and indices too, which are about half of it. */
    work->operations = census->is_partial
                           ? fy_estimate_work(ir, &node->values, &node->box).operations / 2
                           : census->operations;
    return FERRY_OK;
}

ferry_status fy_find_workload(fy_nodes *nodes, const fy_device *device, fy_node *node) {
    if (node->workload)
        return FERRY_OK;
    fy_workload *work = fy_arena_allocate(
        &nodes->arena, sizeof *work + (size_t)node->program->ir->array_count * sizeof(double));
    if (!work)
        return FY_OUT_OF_MEMORY();
    FY_TRY(survey_whole(node, work));
    FY_TRY(survey_point(prices_on(device), node, work));
    node->workload = work;
    return FERRY_OK;
}

/* The variant is the one that the planner is likeliest to ask for, so the schedule is seldom chosen
 * twice. */
static fy_block_estimate blocks_of(const fy_device *device, const fy_node *node) {
    const fy_ir *ir = node->program->ir;
    if (!runs_threads(device) || !node->workload->proof.in_range)
        return (fy_block_estimate){0};
    fy_variant variant = {.narrow = node->workload->proof.narrow,
                          .inner = fy_choose_inner(ir, views_of(node))};
    fy_allow_blocks(ir, views_of(node), &node->box, &variant);
    variant.is_near = variant.long_variables && node->workload->proof.is_near;
    int64_t row_bits[FY_MAX_ARRAYS];
    for (int i = 0; i < ir->array_count; i++) {
        variant.bindings[i] = (uint8_t)(i + 1);
        row_bits[i] = fy_row_bits(&node->operands[i].view);
    }
    fy_allow_packs(ir, row_bits, device->traits.target, &variant);
    return fy_estimate_blocks(ir, &variant, device->traits.target);
}

/* Computing and moving overlap, though never fully. */
static double time_of(const fy_device *device, const fy_node *node) {
    const prices *price = prices_on(device);
    const fy_workload *work = node->workload;
    double bytes = 0, in_blocks = OPERATIONS_IN_A_CYCLE * blocks_of(device, node).cycles;
    for (int i = 0; i < node->program->ir->array_count; i++)
        bytes += work->elements[i] * (double)node->operands[i].view.element_size;
    return in_blocks > 0 ? work->points * in_blocks
                         : hypot(work->points * (work->operations + price->load * work->loads),
                                 price->byte * bytes);
}

/* ---- Two ---- */

/* A producer runs only on the points whose results are used. */
static double share_needed(const fy_link *link, const fy_node *host, const fy_node *guest) {
    double share = link->host_produces;
    for (int i = 0; i < host->program->ir->array_count; i++)
        if (link->twins[i] && guest->operands[link->twins[i] - 1].role != FERRY_IN)
            share = fmax(share, host->workload->elements[i] / guest->workload->points);
    return share;
}

static double overhead_of(const fy_device *device, const fy_node *node) {
    return prices_on(device)->launch *
           (1 + (double)node->program->ir->access_count / ACCESSES_LIKE_A_LAUNCH);
}

static double all_operations(const fy_node *node) {
    return node->workload->points * node->workload->operations;
}

static double count_accesses(const fy_node *node) {
    double count = 0;
    for (int i = 0; i < node->program->ir->array_count; i++)
        count += node->program->census.accesses[i];
    return node->program->census.is_partial ? fmax(count, node->workload->loads) : count;
}

/* A guest's loops add to the rounds of its host's. */
static bool may_be_cut_short(const fy_device *device, const fy_node *fused) {
    if (!device->traits.target.cuts_loops || !fused->parts[FY_GUEST]->program->census.has_loops)
        return false;
    fy_work most = fy_estimate_work(fused->program->ir, &fused->values, &fused->box);
    return most.is_unbounded || most.operations > MOST_CUT_OPERATIONS;
}

static bool repeats_too_much(const fy_device *device, const fy_node *fused) {
    double accesses = count_accesses(fused);
    if (accesses <= MOST_REPEATED)
        return false;
    fy_block_estimate blocks = blocks_of(device, fused);
    return !blocks.uses_group_memory && !(blocks.cycles > 0 && fused->program->recipe->overshoots &&
                                          accesses <= MOST_OVERSHOOTING);
}

bool fy_fusion_pays(const fy_device *device, const fy_link *link, const fy_node *fused) {
    const fy_node *host = fused->parts[FY_HOST], *guest = fused->parts[FY_GUEST];
    double share = share_needed(link, host, guest);
    bool repeats =
        all_operations(fused) > LEAST_GAIN * (all_operations(host) + share * all_operations(guest));
    if (may_be_cut_short(device, fused))
        return false;
    /* A block's cost leaves out what depends on no index, which is what a table would become. */
    if (guest->workload->points * SMALL_TABLE < host->workload->points &&
        all_operations(fused) > LEAST_GAIN * all_operations(host) + overhead_of(device, guest))
        return false;
    if (repeats && (guest->program->census.is_partial || repeats_too_much(device, fused)))
        return false;
    return LEAST_GAIN * time_of(device, fused) + overhead_of(device, fused) <
           time_of(device, host) + overhead_of(device, host) + share * time_of(device, guest) +
               overhead_of(device, guest);
}
