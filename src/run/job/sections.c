#include "run/job/sections.h"

#include "base/math.h"
#include "device/built_in.h"
#include "lang/indirect.h"
#include "run/plan/placement.h"
#include "run/plan/planner.h"

#include <stdio.h>
#include <string.h>

/* A section has up to three buffers, and the other arrays need theirs. */
enum { SECTIONS_IN_ROOM = 8 };

/* Sections that are merely the quicker way are not worth a temporary of more for each point. */
enum { MOST_OPTIONAL_LOADS = 64 };

/* What one point of a node may touch, or a run of them, whatever its index data. */
typedef struct reach {
    int64_t room, section; /* bytes for all arrays, and for a section of one */
    bool is_indirect;
    bool cannot_fit; /* else only its batches would be tiny */
    int64_t bytes[FY_MAX_ARRAYS];
    fy_view touched[FY_MAX_ARRAYS];
} reach;

/* ---- Judging ---- */

/* Its temporaries are taken to be whole, as those of an indirect node will be. */
static ferry_status make_trial(const fy_chain_search *search, const fy_node *node,
                               fy_phase **trial) {
    FY_TRY(fy_phase_of_node(node, trial));
    for (int i = 0; i < (*trial)->operand_count; i++)
        (*trial)->operands[i].temporary = NULL;
    return fy_begin_trial(search, *trial);
}

/* Of the middle point, of a short run from there, and of all. One more is room to work in. */
enum { AT_POINT, IN_RUN, IN_ALL, SAMPLES };

static ferry_status survey(const fy_phase *trial, const fy_box *box, fy_footprint *footprints) {
    const fy_node *node = trial->stages[0].node;
    return fy_find_footprints(&(fy_scene){node->program->ir, &node->values}, box, footprints,
                              &(fy_proof){0});
}

/* Halves the index space down to a point that may touch the array. */
static ferry_status find_toucher(const fy_phase *trial, int array, fy_footprint *scratch,
                                 fy_box *point) {
    *point = trial->box;
    for (int v = 0; v < fy_outer_rank(fy_stage_ir(trial->stages)); v++) {
        while (point->end[v] - point->begin[v] > 1) {
            fy_box half = *point;
            half.end[v] = half.begin[v] + (half.end[v] - half.begin[v]) / 2;
            FY_TRY(survey(trial, &half, scratch));
            *(scratch[array].touched.any ? &point->end[v] : &point->begin[v]) = half.end[v];
        }
    }
    return FERRY_OK;
}

/* An array that a condition keeps from the middle point is sampled at one that reaches it. */
static ferry_status sample(const fy_phase *trial, fy_footprint (*footprints)[FY_MAX_ARRAYS]) {
    fy_box middle = fy_middle_point(trial);
    fy_box boxes[SAMPLES] = {middle, fy_run_around(trial, &middle), trial->box};
    for (int i = 0; i < SAMPLES; i++)
        FY_TRY(survey(trial, &boxes[i], footprints[i]));
    fy_footprint *scratch = footprints[SAMPLES];
    for (int array = 0; array < trial->operand_count; array++) {
        if (footprints[AT_POINT][array].touched.any || !footprints[IN_ALL][array].touched.any)
            continue;
        FY_TRY(find_toucher(trial, array, scratch, &boxes[AT_POINT]));
        boxes[IN_RUN] = fy_run_around(trial, &boxes[AT_POINT]);
        for (int i = AT_POINT; i <= IN_RUN; i++) {
            FY_TRY(survey(trial, &boxes[i], scratch));
            footprints[i][array] = scratch[array];
        }
    }
    return FERRY_OK;
}

/* Whether batches would be tiny: an array cannot stay on the device, and a run takes nearly all the
 * room for it. That is so if indices come from data, or leap about, or reach nearly everywhere. */
static bool crowds_batches(const fy_phase *trial, int array,
                           fy_footprint (*footprints)[FY_MAX_ARRAYS], int64_t room) {
    const fy_view *view = &trial->operands[array].view;
    int64_t bytes[SAMPLES];
    for (int i = 0; i < SAMPLES; i++)
        bytes[i] = fy_cover_bytes(&footprints[i][array].touched, view);
    return bytes[IN_RUN] > room - fy_usual_room_for_batches(room) &&
           (fy_has_index_data(fy_stage_ir(trial->stages)) ||
            bytes[IN_RUN] / FY_SHORT_RUN > 4 * bytes[AT_POINT] ||
            (bytes[AT_POINT] > bytes[IN_RUN] / 2 && bytes[AT_POINT] < bytes[IN_ALL]));
}

static ferry_status measure_trial(const fy_device *device, const fy_phase *trial, reach *found) {
    fy_footprint(*footprints)[FY_MAX_ARRAYS] = fy_allocate((SAMPLES + 1) * sizeof *footprints);
    ferry_status status = footprints ? sample(trial, footprints) : FY_OUT_OF_MEMORY();
    int64_t total = 0;
    for (int i = 0; i < trial->operand_count && status == FERRY_OK; i++) {
        const fy_operand *operand = &trial->operands[i];
        const fy_cover *touched = &footprints[AT_POINT][i].touched;
        if (!touched->any || (device->traits.shares_host_memory && !fy_is_stored(operand)))
            continue;
        total += fy_cover_bytes(touched, &operand->view);
        found->cannot_fit |= fy_cover_bytes(touched, &operand->view) > fy_device_reach(device);
        if (crowds_batches(trial, i, footprints, found->room)) {
            found->is_indirect = true;
            touched = &footprints[IN_RUN][i].touched;
        }
        found->touched[i] = fy_cover_closed(touched, &operand->view);
        found->bytes[i] = fy_cover_bytes(touched, &operand->view);
    }
    found->cannot_fit |= total > found->room - found->room / SECTIONS_IN_ROOM;
    found->is_indirect |= found->cannot_fit;
    fy_free(footprints);
    return status;
}

/* Most nodes are small, and cost no more than this. Accumulators are at most so much larger. */
static bool is_small(const fy_chain_search *search, const fy_node *node) {
    enum { GROWTH = 16 };
    const fy_device *device = fy_node_device(search->nodes, node);
    double bytes = 0;
    for (const fy_operand *own = node->operands;
         own < node->operands + node->program->ir->array_count; own++)
        bytes += (double)(fy_view_elements(&own->view) * own->view.element_size) *
                 (own->role == FERRY_REDUCE ? GROWTH : 1);
    int64_t cap = search->limits.memory_cap ? search->limits.memory_cap : INT64_MAX;
    return 2 * bytes <= (double)fy_min(fy_min(cap, device->room), fy_device_reach(device));
}

static ferry_status measure(const fy_chain_search *search, const fy_node *node, reach *found) {
    found->is_indirect = false;
    if (search->nodes->setting.is_parted || node->program->foreign || is_small(search, node) ||
        fy_node_is_empty(node))
        return FERRY_OK;
    const fy_device *device = fy_node_device(search->nodes, node);
    fy_phase *trial = NULL;
    ferry_status status = make_trial(search, node, &trial);
    if (status == FERRY_OK) {
        *found = (reach){fy_phase_room(device, trial)};
        found->section = fy_min(found->room / SECTIONS_IN_ROOM, fy_device_reach(device) / 2);
        if (search->limits.batch_cap)
            found->section = fy_min(found->section, search->limits.batch_cap);
        status = measure_trial(device, trial, found);
    }
    fy_phase_free(trial);
    return status;
}

bool fy_may_have_indirect_nodes(const fy_chain_search *search) {
    for (const fy_node *node = search->nodes->first; node; node = node->next) {
        reach found;
        if (measure(search, node, &found) != FERRY_OK || found.is_indirect)
            return true;
    }
    return false;
}

/* Sections would move the arrays a few times at least. */
static bool beats_sections(const fy_batch_plan *plan) {
    enum { MOST_MOVES = 4 };
    return plan->moved <= MOST_MOVES * (double)fy_phase_bytes(plan->phase, true);
}

/* With more than this, sections are quicker. A few points may each be a batch. */
static int64_t most_batches(const fy_device *device, const fy_phase *phase) {
    enum { BATCHES_IN_ROOM = 256 };
    int64_t least_batch = fy_clamp(fy_phase_room(device, phase) / BATCHES_IN_ROOM, 1, FY_MIB);
    return FY_MAX_INDEX_DATA + fy_phase_bytes(phase, true) / least_batch;
}

/* Small index data is relied on wherever it may do. */
static ferry_status try_index_data(const fy_chain_search *search, const fy_node *node,
                                   bool *suffices) {
    fy_phase *trial = NULL;
    fy_batch_plan *plan = NULL;
    ferry_status status = make_trial(search, node, &trial);
    if (status == FERRY_OK && node->operands[0].is_indirect)
        trial->most_batches = most_batches(fy_node_device(search->nodes, node), trial);
    if (status == FERRY_OK)
        status = fy_plan_trial(search, trial, &plan);
    if (status == FERRY_OK)
        *suffices = node->operands[0].is_indirect ? plan && beats_sections(plan)
                                                  : plan || fy_has_late_index_data(trial);
    fy_batch_plan_free(plan);
    fy_phase_free(trial);
    return status;
}

/* A section that is both the first and the last takes every index. */
static void count_sections(fy_phase *phase, bool has_one) {
    fy_node *node = (fy_node *)phase->stages[0].node;
    node->sectioned.variables = 0;
    node->edition++;
    for (int v = 0; v < FERRY_MAX_RANK && node->sectioned.counts[v]; v++) {
        node->values.scalars[node->program->ir->indices[v].bound->id].i = node->box.end[v] =
            phase->box.end[v] = has_one ? 1 : node->sectioned.counts[v];
        node->sectioned.variables += !has_one;
    }
}

void fy_review_sections(const fy_device *device, fy_phase *phase) {
    if (!phase->stages[0].node->sectioned.counts[0] || phase->plan ||
        !fy_has_index_data(fy_stage_ir(phase->stages)))
        return;
    fy_batch_plan *plan = NULL;
    count_sections(phase, true);
    phase->most_batches = most_batches(device, phase);
    count_sections(phase,
                   fy_plan_phase(device, NULL, phase, &plan) == FERRY_OK && beats_sections(plan));
    phase->most_batches = 0;
    fy_batch_plan_free(plan);
}

/* Whether a point reaches across much of the axis, or further along it than a section does. */
static bool is_scattered_along(const fy_view *view, const fy_view *touched, int axis,
                               int64_t section) {
    int64_t extent = touched->shape[axis];
    return extent > 1 && view->strides[axis] != 0 &&
           (extent >= view->shape[axis] / 4 || extent * view->element_size > section);
}

/* Cuts the outermost axes along which a point may go anywhere. A section has room for whole rows
 * within those, since neighbouring points will want them. */
static fy_sections choose_sections(const fy_node *node, const reach *found, int array,
                                   int64_t *bytes) {
    const fy_view *view = &node->operands[array].view, *touched = &found->touched[array];
    fy_sections sections = {array};
    if ((*bytes = found->bytes[array]) <= found->section)
        return sections;
    int order[FERRY_MAX_RANK];
    fy_view_order(view, order);
    int64_t row = touched->element_size;
    for (int i = 0; i < view->rank && !is_scattered_along(view, touched, order[i], found->section);
         i++)
        if ((row *= view->shape[order[i]]) <= found->section / 2)
            *bytes = *bytes / touched->shape[order[i]] * view->shape[order[i]];
    for (int i = view->rank - 1; i >= 0 && *bytes > found->section; i--) {
        if (!is_scattered_along(view, touched, order[i], found->section))
            continue;
        *bytes /= touched->shape[order[i]];
        int64_t width = fy_max(found->section / *bytes, 1);
        sections.cuts[sections.count++] = (struct fy_section_cut){order[i], width};
        *bytes *= width;
    }
    return sections;
}

/* ---- Splitting ---- */

typedef struct choice {
    int array, rank; /* the lower, the better */
    int64_t section_bytes;
    fy_split_part parts[FY_SPLIT_PARTS];
} choice;

static void drop_parts(choice *own) {
    for (int i = 0; i < FY_SPLIT_PARTS; i++) {
        fy_ir_free(own->parts[i].ir);
        own->parts[i].ir = NULL;
    }
}

/* The rest runs after the sections, so it must not need an output's old values. */
static bool spoils_rest(const fy_node *node, const choice *own) {
    const fy_split_part *rest = &own->parts[FY_THE_REST];
    const fy_operand *output = &node->operands[own->array];
    for (int i = 0; rest->ir && output->role != FERRY_IN && i < rest->ir->array_count; i++)
        if (fy_may_change(output, &node->operands[rest->origins[i]]))
            return true;
    return false;
}

/* Inputs go first, and of those, one whose indices need no other large array. */
static int rank_choice(const fy_node *node, const reach *found, const choice *own) {
    const fy_split_part *first = &own->parts[FY_BY_SECTIONS];
    int rank = node->operands[own->array].role == FERRY_IN ? 0 : FY_MAX_ARRAYS;
    for (int i = 0; i < first->ir->array_count; i++)
        rank +=
            first->origins[i] != FY_GATHERED && found->bytes[first->origins[i]] > found->section;
    return rank;
}

/* Leaves the best split in `*best`, and uses the other for trials. */
static ferry_status choose(fy_node *node, const reach *found, choice **best, choice *other) {
    for (int array = 0; array < node->program->ir->array_count; array++) {
        const char **obstacle = &node->operands[array].obstacle;
        fy_sections sections = choose_sections(node, found, array, &other->section_bytes);
        if (sections.count == 0 || node->operands[array].is_stand_in)
            continue;
        drop_parts(other);
        other->array = array;
        FY_TRY(fy_split_by_sections(node->program->ir, &node->values, &node->box, &sections,
                                    other->parts, obstacle));
        if (!*obstacle && spoils_rest(node, other))
            *obstacle = "it overlaps an input of the kernel's other outputs";
        const fy_split_part *first = &other->parts[FY_BY_SECTIONS];
        int last = first->ir ? first->ir->array_count - 1 : 0;
        if (*obstacle || (!found->cannot_fit && first->origins[last] == FY_GATHERED &&
                          first->values.shapes[last][0] > MOST_OPTIONAL_LOADS))
            continue;
        other->rank = rank_choice(node, found, other);
        if (!(*best)->parts[FY_BY_SECTIONS].ir || other->rank < (*best)->rank) {
            choice *worse = *best;
            *best = other;
            other = worse;
        }
    }
    return FERRY_OK;
}

/* A temporary that stands in for one of the node's arrays. */
static ferry_status make_stand_in(fy_nodes *nodes, const fy_operand *served, int rank,
                                  const int64_t *shape, fy_operand *made) {
    ferry_layout layout = {served->type, rank};
    memcpy(layout.shape, shape, (size_t)rank * sizeof *shape);
    fy_temporary *temporary = NULL;
    fy_label name;
    snprintf(name.text, sizeof name.text, "values of %s", served->name);
    FY_TRY(fy_nodes_add_temporary(nodes, NULL, name.text, &layout, &temporary));
    *made = (fy_operand){.view = temporary->array.view,
                         .name = temporary->name,
                         .is_stand_in = true,
                         .temporary = temporary};
    return FERRY_OK;
}

/* The parts stay on one device, since they must compute the same indices. */
static ferry_status add_in_place_of(fy_nodes *nodes, const fy_node *whole, fy_program *program,
                                    const fy_box *box, const fy_operand *operands,
                                    fy_node **added) {
    FY_TRY(fy_nodes_add_plain(nodes, program, box, operands, added));
    (*added)->task = whole->task;
    (*added)->device =
        whole->device == FY_ANY_DEVICE && nodes->setting.device_count > 1 ? 0 : whole->device;
    return FERRY_OK;
}

/* Takes the last node out of the list, with its reference to its program. */
static fy_node *take_last(fy_nodes *nodes) {
    fy_node *node = nodes->last;
    fy_program_retain(node->program);
    fy_nodes_drop_last(nodes);
    return node;
}

/* The host reads index data from memory, so that of a store goes to a temporary first. */
static ferry_status copy_from_store(fy_nodes *nodes, fy_node *node, int array) {
    fy_operand *own = &node->operands[array], operands[2] = {*own};
    fy_program *program = NULL;
    fy_node *copy = NULL;
    FY_TRY(make_stand_in(nodes, own, own->view.rank, own->view.shape, &operands[1]));
    FY_TRY(fy_typed_copy_program((fy_device *)fy_node_device(nodes, node), own->type,
                                 own->view.rank, &program));
    FY_TRY(add_in_place_of(nodes, node, program, &(fy_box){{0}}, operands, &copy));
    fy_set_pointwise_extents(&own->view, &copy->values, &copy->box);
    *own = copy->operands[1];
    own->role = FERRY_IN;
    return FERRY_OK;
}

/* A node whose index data is all small is planned like any other, and so may still be chained. */
static ferry_status mark_last(fy_nodes *nodes) {
    fy_node *node = take_last(nodes);
    const fy_ir *ir = node->program->ir;
    ferry_status status = FERRY_OK;
    bool is_indirect = node->sectioned.variables > 0;
    for (int i = 0; i < ir->array_count && status == FERRY_OK; i++) {
        if (!ir->facts->arrays[i].is_index_data)
            continue;
        is_indirect |= fy_view_elements(&node->operands[i].view) > FY_MAX_INDEX_DATA;
        if (fy_is_stored(&node->operands[i]))
            status = copy_from_store(nodes, node, i);
    }
    for (int i = 0; i < ir->array_count; i++)
        node->operands[i].is_indirect = is_indirect;
    fy_nodes_append(nodes, node);
    return status;
}

static ferry_status settle_last(const fy_chain_search *search);

static ferry_status add_part(const fy_chain_search *search, const fy_node *whole, choice *chosen,
                             int which, const fy_operand *gathered) {
    fy_split_part *part = &chosen->parts[which];
    struct fy_sectioned sectioned = {0};
    fy_operand operands[FY_MAX_ARRAYS];
    for (int i = 0; i < part->ir->array_count; i++) {
        operands[i] =
            part->origins[i] == FY_GATHERED ? *gathered : whole->operands[part->origins[i]];
        operands[i].fetch &= part->ir->arrays[i].role != FERRY_IN;
        operands[i].is_indirect = false;
        operands[i].obstacle = NULL;
        if (part->origins[i] == chosen->array)
            sectioned = (struct fy_sectioned){part->ir->rank - whole->program->ir->rank, i,
                                              chosen->section_bytes};
    }
    fy_program *program = NULL;
    fy_node *added = NULL;
    fy_ir *ir = part->ir;
    part->ir = NULL;
    FY_TRY(fy_program_of_part(whole->program, ir, &program));
    ferry_status status =
        add_in_place_of(search->nodes, whole, program, &part->box, operands, &added);
    fy_program_release(program);
    FY_TRY(status);
    added->values = part->values;
    memcpy(sectioned.counts, part->box.end, (size_t)sectioned.variables * sizeof *sectioned.counts);
    added->sectioned = sectioned;
    return FERRY_OK;
}

static ferry_status add_parts(const fy_chain_search *search, const fy_node *whole, choice *chosen) {
    const fy_split_part *first = &chosen->parts[FY_BY_SECTIONS];
    int last = first->ir->array_count - 1;
    fy_operand gathered = {0};
    if (first->origins[last] == FY_GATHERED)
        FY_TRY(make_stand_in(search->nodes, &whole->operands[chosen->array],
                             first->ir->arrays[last].rank, first->values.shapes[last], &gathered));
    for (int i = 0; i < FY_SPLIT_PARTS && chosen->parts[i].ir; i++) {
        FY_TRY(add_part(search, whole, chosen, i, &gathered));
        /* With its index data, a batch skips the sections that it misses. */
        FY_TRY(i == FY_BY_SECTIONS ? mark_last(search->nodes) : settle_last(search));
    }
    return FERRY_OK;
}

static ferry_status split_last(const fy_chain_search *search, const reach *found) {
    choice *choices = fy_allocate(2 * sizeof *choices), *best = choices;
    if (!choices)
        return FY_OUT_OF_MEMORY();
    ferry_status status = choose(search->nodes->last, found, &best, choices + 1);
    if (status == FERRY_OK && best->parts[FY_BY_SECTIONS].ir) {
        fy_node *whole = take_last(search->nodes);
        status = add_parts(search, whole, best);
        fy_program_release(whole->program);
    }
    drop_parts(choices);
    drop_parts(choices + 1);
    fy_free(choices);
    return status;
}

static ferry_status settle_last(const fy_chain_search *search) {
    if (is_small(search, search->nodes->last))
        return FERRY_OK;
    reach *found = FY_NEW(reach);
    ferry_status status = found ? measure(search, search->nodes->last, found) : FY_OUT_OF_MEMORY();
    bool is_settled = status != FERRY_OK || !found->is_indirect;
    if (!is_settled)
        status = mark_last(search->nodes);
    if (!is_settled && status == FERRY_OK && fy_has_index_data(search->nodes->last->program->ir))
        status = try_index_data(search, search->nodes->last, &is_settled);
    if (!is_settled && status == FERRY_OK)
        status = split_last(search, found);
    fy_free(found);
    return status;
}

ferry_status fy_split_indirect_nodes(const fy_chain_search *search) {
    fy_nodes *nodes = search->nodes;
    ferry_status status = FERRY_OK;
    fy_node *node = nodes->first;
    nodes->first = nodes->last = NULL;
    for (fy_node *next; node; node = next) {
        next = node->next;
        fy_nodes_append(nodes, node);
        if (status == FERRY_OK)
            status = settle_last(search);
    }
    return status;
}
