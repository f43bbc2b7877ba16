#include "run/plan/phase.h"
#include "base/math.h"
#include "lang/extremes.h"
#include "run/plan/align.h"

#include <string.h>

ferry_status fy_phase_create(int operands, int stages, fy_phase **phase) {
    *phase = fy_allocate(sizeof **phase + (size_t)operands * sizeof(fy_operand) +
                         (size_t)stages * sizeof(fy_stage));
    if (!*phase)
        return FY_OUT_OF_MEMORY();
    (*phase)->stages = (fy_stage *)((*phase)->operands + operands);
    return FERRY_OK;
}

ferry_status fy_phase_clone(const fy_phase *phase, fy_phase **clone) {
    FY_TRY(fy_phase_create(phase->operand_count, phase->stage_count, clone));
    fy_stage *stages = (*clone)->stages;
    memcpy(*clone, phase, sizeof *phase + (size_t)phase->operand_count * sizeof(fy_operand));
    (*clone)->stages = memcpy(stages, phase->stages, (size_t)phase->stage_count * sizeof *stages);
    memset((*clone)->shares, 0, sizeof phase->shares);
    for (int i = 0; i < phase->stage_count; i++)
        memset(stages[i].index_data, 0, sizeof stages[i].index_data);
    return FERRY_OK;
}

void fy_phase_free(fy_phase *phase) {
    if (!phase)
        return;
    for (const fy_stage *stage = phase->stages; stage < phase->stages + phase->stage_count; stage++)
        for (int i = 0; i < fy_stage_ir(stage)->array_count; i++)
            fy_free(stage->index_data[i]);
    fy_free(phase);
}

ferry_status fy_phase_of_node(const fy_node *node, fy_phase **phase) {
    int count = node->program->ir->array_count;
    FY_TRY(fy_phase_create(count, 1, phase));
    (*phase)->operand_count = count;
    (*phase)->stage_count = 1;
    (*phase)->stages[0].node = node;
    for (int i = 0; i < count; i++) {
        (*phase)->operands[i] = node->operands[i];
        (*phase)->stages[0].operands[i] = (uint8_t)i;
    }
    fy_align_stages(*phase);
    return FERRY_OK;
}

static bool writes_to(const fy_node *node, const fy_operand *operand,
                      bool (*reaches)(const fy_operand *, const fy_operand *)) {
    for (int i = 0; i < node->program->ir->array_count; i++)
        if (node->operands[i].role != FERRY_IN && reaches(&node->operands[i], operand))
            return true;
    return false;
}

static bool is_written_in_phase(const fy_phase *phase, const fy_operand *operand) {
    for (int i = 0; phase->stage_count > 1 && i < phase->stage_count; i++)
        if (writes_to(phase->stages[i].node, operand, fy_operands_may_overlap))
            return true;
    return false;
}

/* Blocks grow along the axis that has the most, so a short one, as of coordinates, stays apart. */
static fy_index_data *make_index_data(const fy_view *view) {
    enum { MOST_BLOCKS = 1 << 15 };
    fy_index_data head = {.block_count = fy_view_elements(view)};
    int64_t blocks[FERRY_MAX_RANK];
    memcpy(blocks, view->shape, sizeof blocks);
    while (head.block_count > MOST_BLOCKS) {
        int most = 0;
        for (int axis = 1; axis < view->rank; axis++)
            most = blocks[axis] > blocks[most] ? axis : most;
        head.block_count /= blocks[most];
        head.block_count *= blocks[most] = fy_ceil_div(blocks[most], 2);
        head.block_powers[most]++;
        head.is_in_blocks = true;
    }
    size_t numbers = (size_t)head.block_count * (head.is_in_blocks ? FY_WITNESSES : 1);
    fy_index_data *made = fy_allocate(sizeof *made + numbers * sizeof(fy_number));
    if (made)
        *made = head;
    return made;
}

ferry_status fy_phase_note_index_data(fy_phase *phase) {
    for (fy_stage *stage = phase->stages; stage < phase->stages + phase->stage_count; stage++) {
        const fy_node *node = stage->node;
        for (int i = 0; i < node->program->ir->array_count; i++) {
            const fy_operand *source = &node->operands[i];
            if (!fy_is_index_data(node, i) || is_written_in_phase(phase, source))
                continue;
            fy_index_data *index_data = make_index_data(&source->view);
            if (!(stage->index_data[i] = index_data))
                return FY_OUT_OF_MEMORY();
            for (const fy_node *earlier = node->previous; earlier && !index_data->is_late;
                 earlier = earlier->previous)
                index_data->is_late = writes_to(earlier, source, fy_may_change);
            /* Data that is not late is read before any snapshot is taken, so from the array itself.
             */
            index_data->source =
                index_data->is_late ? phase->operands[stage->operands[i]] : *source;
        }
    }
    return FERRY_OK;
}

fy_box fy_middle_point(const fy_phase *phase) {
    fy_box point = phase->box;
    for (int v = 0; v < phase->rank; v++) {
        point.begin[v] = point.end[v] / 2;
        point.end[v] = point.begin[v] + 1;
    }
    return point;
}

fy_box fy_run_around(const fy_phase *phase, const fy_box *point) {
    fy_box run = *point;
    int v = phase->rank - 1;
    while (v >= 0 && (phase->box.end[v] == 1 || !(phase->splittable >> v & 1)))
        v--;
    if (v >= 0) {
        run.begin[v] = fy_max(run.begin[v] - FY_SHORT_RUN / 2, 0);
        run.end[v] = fy_min(run.begin[v] + FY_SHORT_RUN, phase->box.end[v]);
    }
    return run;
}

int64_t fy_phase_bytes(const fy_phase *phase, bool with_temporaries) {
    int64_t bytes = 0;
    for (const fy_operand *operand = phase->operands;
         operand < phase->operands + phase->operand_count; operand++)
        if (with_temporaries || !fy_is_batch_local(operand))
            bytes += fy_view_elements(&operand->view) * operand->view.element_size;
    return bytes;
}

ferry_status fy_size_accumulators(fy_operand *operand, const fy_ir_array *array, fy_target target) {
    ferry_layout layout = {
        .type = FERRY_RAW, .rank = array->rank, .element_size = fy_element_size(array, target)};
    memcpy(layout.shape, operand->view.shape, sizeof layout.shape);
    *operand = (fy_operand){
        .name = operand->name, .is_private = true, .type = array->type, .role = FERRY_REDUCE};
    return fy_view_from_layout(&layout, 0, &operand->view);
}

bool fy_has_late_index_data(const fy_phase *phase) {
    for (const fy_stage *stage = phase->stages; stage < phase->stages + phase->stage_count; stage++)
        for (int i = 0; i < fy_stage_ir(stage)->array_count; i++)
            if (stage->index_data[i] && stage->index_data[i]->is_late)
                return true;
    return false;
}

bool fy_phase_has_spill(const fy_phase *phase) {
    for (int i = 0; i < phase->operand_count; i++)
        if (phase->operands[i].storage && phase->operands[i].storage->is_on_disk)
            return true;
    return false;
}

bool fy_phase_has_store(const fy_phase *phase) {
    for (int i = 0; i < phase->operand_count; i++)
        if (fy_is_stored(&phase->operands[i]))
            return true;
    return false;
}

const fy_ir_array *fy_reduced_array(const fy_phase *phase, int operand) {
    for (const fy_stage *stage = phase->stages; phase->operands[operand].role == FERRY_REDUCE;
         stage++)
        for (int i = 0; i < fy_stage_ir(stage)->array_count; i++)
            if (stage->operands[i] == operand)
                return &fy_stage_ir(stage)->arrays[i];
    return NULL;
}
