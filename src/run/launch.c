/* The passes of a launch: snapshots of inputs that outputs overlap, the kernel itself, and one pass
 * for each reduction that turns accumulators into results. */
#include "lang/accumulator.h"
#include "run/job.h"

#include <string.h>

static bool is_stored_to(const fy_ir_array *array) {
    return array->role == FERRY_OUT || array->role == FERRY_INOUT;
}

/* Each invocation reads just the element that it alone then writes, so no snapshot is needed. */
static bool works_in_place(const fy_bound *bound, int input, int output) {
    const fy_ir *ir = bound->program->ir;
    const fy_array_facts *read = &ir->facts->arrays[input], *written = &ir->facts->arrays[output];
    if (!read->pointwise || !written->pointwise || (read->loaded_after >> output & 1) ||
        !fy_views_equal(&bound->arrays[input]->view, &bound->arrays[output]->view))
        return false;
    unsigned followed = 0;
    for (int axis = 0; axis < ir->arrays[input].rank; axis++) {
        if (read->follows[axis] != written->follows[axis])
            return false;
        followed |= 1U << read->follows[axis];
    }
    for (int v = 0; v < ir->rank; v++)
        if (bound->box.end[v] > 1 && !(followed >> v & 1))
            return false;
    return true;
}

static bool needs_snapshot(const fy_bound *bound, int input) {
    const fy_ir *ir = bound->program->ir;
    for (int i = 0; ir->arrays[input].role == FERRY_IN && i < ir->array_count; i++)
        if (is_stored_to(&ir->arrays[i]) &&
            fy_views_may_overlap(&bound->arrays[input]->view, &bound->arrays[i]->view) &&
            !works_in_place(bound, input, i))
            return true;
    return false;
}

static ferry_status make_accumulators(fy_job *job, const fy_ir_array *array, fy_operand *operand) {
    ferry_layout layout = {.type = FERRY_RAW,
                           .rank = array->rank,
                           .element_size =
                               fy_element_size(array, job->cache->device->traits.target)};
    memcpy(layout.shape, operand->view.shape, sizeof layout.shape);
    *operand = (fy_operand){.name = array->name};
    FY_TRY(fy_view_from_layout(&layout, 0, &operand->view));
    int64_t size = fy_view_elements(&operand->view) * layout.element_size;
    return fy_storage_allocate(job->cache, &operand->view, size, true, &operand->storage);
}

/* Dense accumulators, as the finisher takes them. */
static fy_operand words_of(fy_operand operand, fy_accumulator accumulator) {
    fy_view *view = &operand.view;
    if (view->rank == 0)
        view->shape[view->rank++] = 1;
    view->element_size = (int64_t)ferry_type_size(accumulator.word);
    view->shape[view->rank - 1] *= accumulator.count;
    view->strides[view->rank - 1] = view->element_size;
    return operand;
}

static ferry_status add_finisher(fy_job *job, const fy_ir_array *array,
                                 const fy_operand *accumulators, const fy_operand *result) {
    fy_device *device = job->cache->device;
    fy_text source = {0};
    fy_program *program = NULL;
    fy_write_finisher(array, device->traits.target, &source);
    ferry_status status = fy_built_in_program(device, &source, &program);
    fy_text_free(&source);
    FY_TRY(status);
    fy_accumulator accumulator = fy_accumulator_of(array, device->traits.target);
    fy_operand operands[] = {words_of(*accumulators, accumulator), *result};
    return fy_job_add_pointwise(job, FY_FINISH_PASS, program, operands);
}

static ferry_status note_steering(const fy_bound *bound, fy_pass *pass) {
    for (int i = 0; i < bound->program->ir->array_count; i++) {
        const fy_view *view = &bound->arrays[i]->view;
        int64_t elements = fy_view_elements(view);
        if (!bound->program->ir->facts->arrays[i].steers || elements == 0 ||
            elements > FY_MAX_STEERING)
            continue;
        pass->steering[i] = fy_allocate(sizeof(fy_steering) + (size_t)elements * sizeof(fy_number));
        if (!pass->steering[i])
            return FY_OUT_OF_MEMORY();
        pass->steering[i]->view = *view;
    }
    return FERRY_OK;
}

static ferry_status add_kernel(fy_job *job, const fy_bound *bound, fy_operand *operands) {
    const fy_ir *ir = bound->program->ir;
    for (int v = 0; v < ir->rank; v++)
        if (bound->box.end[v] == 0)
            return FERRY_OK;
    if (!bound->program->foreign)
        FY_TRY(fy_refuse_races(&(fy_scene){ir, &bound->values}, &bound->box));
    for (int i = 0; i < ir->array_count; i++)
        if (needs_snapshot(bound, i))
            FY_TRY(fy_job_add_snapshot(job, &operands[i]));
    fy_pass *pass = NULL;
    FY_TRY(fy_job_add_pass(job, FY_KERNEL_PASS, bound->program, &bound->box, operands, &pass));
    pass->values = bound->values;
    return note_steering(bound, pass);
}

static ferry_status add_passes(fy_job *job, const fy_bound *bound, const fy_operand *given,
                               fy_operand *operands) {
    const fy_ir *ir = bound->program->ir;
    for (int i = 0; i < ir->array_count; i++)
        if (ir->arrays[i].role == FERRY_REDUCE)
            FY_TRY(make_accumulators(job, &ir->arrays[i], &operands[i]));
    FY_TRY(add_kernel(job, bound, operands));
    for (int i = 0; i < ir->array_count; i++)
        if (ir->arrays[i].role == FERRY_REDUCE)
            FY_TRY(add_finisher(job, &ir->arrays[i], &operands[i], &given[i]));
    return FERRY_OK;
}

ferry_status fy_job_add_launch(fy_job *job, const fy_bound *bound) {
    const fy_ir *ir = bound->program->ir;
    int count = ir->array_count;
    fy_operand given[FY_MAX_ARRAYS], operands[FY_MAX_ARRAYS];
    job->named = fy_program_retain(bound->program);
    for (int i = 0; i < count; i++) {
        bool is_output = ir->arrays[i].role != FERRY_IN;
        given[i] = operands[i] =
            (fy_operand){bound->arrays[i]->storage, bound->arrays[i]->view, ir->arrays[i].name,
                         .fetch = is_output && bound->args[i] && bound->args[i]->fetch};
        if (is_output)
            FY_TRY(fy_job_add_output(job, &given[i]));
    }

    ferry_status status = add_passes(job, bound, given, operands);
    for (int i = 0; i < count; i++)
        if (ir->arrays[i].role == FERRY_REDUCE && operands[i].storage != given[i].storage)
            fy_storage_release_unused(job->cache, operands[i].storage);
    return status;
}
