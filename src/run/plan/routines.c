#include "run/plan/routines.h"
#include "base/math.h"

#include <string.h>

static fy_block whole_array(const fy_node *node, int array) {
    fy_block block = {{0}};
    memcpy(block.count, node->values.shapes[array], sizeof block.count);
    return block;
}

/* Rounds a box to where the routine may be cut. Only the sample boxes that size batches need it. */
static void move_onto_grain(const fy_node *node, fy_box *box) {
    for (int v = 0; v < node->program->ir->rank; v++) {
        int64_t all = node->box.end[v];
        int64_t points = node->grain.splittable >> v & 1 ? node->grain.points[v] : all;
        int64_t count = fy_round_up(box->end[v] - box->begin[v], points);
        box->begin[v] = fy_round_down(box->begin[v], points);
        box->end[v] = fy_min(box->begin[v] + count, all);
        if (box->end[v] - box->begin[v] < points)
            box->begin[v] = fy_max(box->begin[v] - points, 0);
    }
}

ferry_status fy_fit_routine(const fy_batch_plan *plan, fy_batch *batch, fy_part *part) {
    const fy_stage *stage = &plan->phase->stages[part->stage];
    const fy_node *node = stage->node;
    const fy_ir *ir = node->program->ir;
    fy_block_layout *layouts =
        fy_grow(batch->layouts, &batch->layout_capacity, batch->footprint_count, sizeof *layouts);
    if (!layouts)
        return FY_OUT_OF_MEMORY();
    batch->layouts = layouts;
    layouts += part->first;
    move_onto_grain(node, &part->box);
    for (int i = 0; i < ir->array_count; i++) {
        const fy_cover *all = &fy_whole_footprint(plan, stage->operands[i])->touched;
        layouts[i].block = whole_array(node, i);
        if (ir->arrays[i].role != FERRY_IN && fy_fills_index_space(node, i))
            layouts[i].block = fy_block_of_box(&part->box);
        else if (batch != &plan->whole && all->any)
            layouts[i].block = fy_cover_hull(all, ir->arrays[i].rank);
    }
    FY_TRY(node->program->routine->fit(node->program->routine, &node->values, layouts));
    for (int i = 0; i < ir->array_count; i++) {
        fy_cover cover = fy_cover_of_block(&layouts[i].block, ir->arrays[i].rank);
        batch->part_footprints[part->first + i] =
            ir->arrays[i].role == FERRY_IN
                ? (fy_footprint){cover}
                : (fy_footprint){cover, cover, node->program->routine->sets_all >> i & 1};
    }
    return FERRY_OK;
}

static fy_view wanted_view(const fy_ir_array *array, const fy_block_layout *layout) {
    fy_view view = {.element_size = (int64_t)ferry_type_size(array->type), .rank = array->rank};
    memcpy(view.shape, layout->block.count, sizeof view.shape);
    memcpy(view.strides, layout->strides, sizeof view.strides);
    return view;
}

int64_t fy_block_bytes(const fy_ir_array *array, const fy_block_layout *layout) {
    fy_view view = wanted_view(array, layout);
    return fy_view_span(&view).end;
}

int64_t fy_working_bytes(const fy_batch_plan *plan, const fy_batch *batch) {
    double most = 0;
    for (const fy_part *part = batch->parts; part < batch->parts + batch->part_count; part++) {
        const fy_program *program = plan->phase->stages[part->stage].node->program;
        double bytes = 0;
        for (int i = 0; program->routine && i < program->ir->array_count; i++)
            bytes +=
                program->routine->working *
                (double)fy_block_bytes(&program->ir->arrays[i], &batch->layouts[part->first + i]);
        most = bytes > most ? bytes : most;
    }
    return most < (double)FY_MAX_BYTES ? (int64_t)most : FY_MAX_BYTES;
}

static bool is_bound_twice(const fy_scratch_copy *copies, int array) {
    for (const fy_scratch_copy *other = copies; other < copies + array; other++)
        if (!other->cause && other->home == copies[array].home &&
            (other->is_written || copies[array].is_written))
            return true;
    return false;
}

void fy_plan_routine_copies(const fy_device *device, const fy_program *program,
                            const fy_block_layout *layouts, fy_scratch_copy *copies,
                            int64_t *sizes) {
    for (int i = 0; i < program->ir->array_count; i++) {
        fy_scratch_copy *copy = &copies[i];
        fy_view wanted = wanted_view(&program->ir->arrays[i], &layouts[i]);
        wanted.start = copy->view.start;
        if (program->routine->spoils >> i & 1)
            copy->cause = FY_SPOILT;
        else if (!fy_views_equal(&wanted, &copy->view))
            copy->cause = FY_OUT_OF_ORDER;
        else if (wanted.start % fy_max(program->routine->alignment, wanted.element_size) != 0)
            copy->cause = FY_MISALIGNED;
        else if (device->traits.binds_exclusively && is_bound_twice(copies, i))
            copy->cause = FY_BOUND_TWICE;
        copy->scratch = i;
        copy->moved = wanted;
        if (copy->cause) {
            copy->moved.start = 0;
            sizes[i] = fy_view_span(&copy->moved).end;
        }
    }
}
