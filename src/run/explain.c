/* A job's schedules, in words. */
#include "run/job.h"

#include <inttypes.h>

static void print_cover(const fy_cover *cover, int rank, fy_text *text) {
    if (!cover->any) {
        fy_text_print(text, "nothing");
        return;
    }
    fy_text_print(text, "[");
    for (int axis = 0; axis < rank; axis++)
        for (int i = 0; i < cover->axes[axis].count; i++)
            fy_text_print(text, "%s%" PRId64 ":%" PRId64,
                          i      ? " and "
                          : axis ? ", "
                                 : "",
                          cover->axes[axis].begin[i], cover->axes[axis].end[i]);
    fy_text_print(text, "]");
}

static void print_footprint(const fy_schedule *schedule, int array, const char *label,
                            const fy_footprint *footprint, fy_text *text) {
    const fy_ir_array *declared = &schedule->ir->arrays[array];
    fy_text_print(text, "    %s: ", label);
    if (declared->role == FERRY_IN || declared->role == FERRY_INOUT) {
        fy_text_print(text, "reads ");
        print_cover(&footprint->touched, declared->rank, text);
    }
    if (declared->role != FERRY_IN) {
        fy_text_print(text, "%s%s ", declared->role == FERRY_INOUT ? ", " : "",
                      footprint->overwrites ? "writes" : "may write");
        print_cover(&footprint->written, declared->rank, text);
    }
    fy_text_print(text, "\n");
}

static void print_residence(const fy_schedule *schedule, int array, fy_text *text) {
    const fy_placement *placement = &schedule->placements[array];
    if (placement->residence == FY_IN_PLACE)
        fy_text_print(text, "used in place");
    else if (placement->residence == FY_STREAMED)
        fy_text_print(text, "streamed through %d buffer%s of %s", placement->buffer_count,
                      placement->buffer_count == 1 ? "" : "s",
                      fy_size_label((double)placement->buffer_size).text);
    else if (placement->owner != array)
        fy_text_print(text, "in the tile of '%s'", schedule->pass->operands[placement->owner].name);
    else if (placement->tile)
        fy_text_print(text, "resident, lacking %s", fy_size_label((double)placement->missing).text);
    else
        fy_text_print(text, "in a new tile of %s",
                      fy_size_label((double)fy_region_bytes(&placement->region)).text);
}

static void print_plans(const fy_job *job, const fy_schedule *schedule, int array,
                        const fy_footprint *footprint, fy_direction direction, fy_text *text) {
    const fy_placement *placement = &schedule->placements[array];
    const fy_operand *operand = &schedule->pass->operands[array];
    const fy_cover *part = direction == FY_UP ? &footprint->touched : &footprint->written;
    bool streams = placement->residence == FY_STREAMED;
    bool is_there = streams ? fy_storage_is_blank(operand->storage) : placement->missing == 0;
    if (placement->residence == FY_IN_PLACE || !part->any ||
        (direction == FY_UP && (footprint->overwrites || is_there)))
        return;
    fy_holding holding = fy_holding_for(schedule, array, &footprint->touched);
    fy_copy_limits limits = fy_engine_limits(job->cache->engine);
    int64_t size = fy_view_span(streams ? &holding.placed : &placement->placed).end;
    for (int i = 0; i < fy_cover_blocks(part, operand->view.rank); i++) {
        fy_region region = fy_holding_region(&holding, &operand->view, part, i);
        fy_plan plan = fy_plan_copy(&region, direction, size, &limits);
        fy_text_print(text, "      ");
        fy_plan_describe(&plan, text);
        fy_text_print(text, "%s\n",
                      direction == FY_DOWN && !streams && !operand->fetch ? ", when it is read"
                                                                          : "");
    }
}

static void print_array(const fy_job *job, const fy_schedule *schedule, int array,
                        const fy_footprint *first, fy_text *text) {
    const fy_operand *operand = &schedule->pass->operands[array];
    const fy_view *view = &operand->view;
    const fy_ir_array *declared = &schedule->ir->arrays[array];
    fy_text_print(text, "  %s: %s%s %s, strides %s, ", operand->name,
                  declared->role == FERRY_REDUCE ? "accumulators for " : "",
                  ferry_type_name(declared->type), fy_shape_label(view->rank, view->shape).text,
                  fy_shape_label(view->rank, view->strides).text);
    print_residence(schedule, array, text);
    if (schedule->packed >> array & 1)
        fy_text_print(text, ", sharing a binding through scratch");
    else if (schedule->placements[array].scratch_size > 0)
        fy_text_print(text, ", through %s of scratch",
                      fy_size_label((double)schedule->placements[array].scratch_size).text);
    fy_text_print(text, "\n");
    print_footprint(schedule, array, "footprint", &schedule->placements[array].footprint, text);
    if (schedule->batch_count > 1)
        print_footprint(schedule, array, "first batch", first, text);
    print_plans(job, schedule, array, first, FY_UP, text);
    print_plans(job, schedule, array, first, FY_DOWN, text);
}

static ferry_status print_schedule(const fy_job *job, const fy_schedule *schedule, fy_text *text) {
    const fy_ir *ir = schedule->ir;
    if (schedule->copies_on_host) {
        fy_region region =
            fy_region_pair(&schedule->pass->operands[1].view, &schedule->pass->operands[0].view);
        int64_t bytes = fy_region_bytes(&region), run = region.axes[0].count;
        fy_text_print(text, "  %s by host threads, in ", fy_size_label((double)bytes).text);
        if (run == bytes)
            fy_text_print(text, "one flat range\n");
        else
            fy_text_print(text, "%" PRId64 " runs of %s\n", bytes / run,
                          fy_size_label((double)run).text);
        return FERRY_OK;
    }
    fy_text_print(text, "  index space %s, in %" PRId64 " %s of %s; %d-bit indices, %s\n",
                  fy_shape_label(ir->rank, schedule->pass->box.end).text, schedule->batch_count,
                  schedule->batch_count == 1 ? "batch" : "batches",
                  fy_shape_label(ir->rank, schedule->extents).text,
                  schedule->variant.narrow ? 32 : 64,
                  schedule->proof.in_range ? "proved in range" : "checked as it runs");
    fy_box box = fy_batch_box(schedule, 0);
    fy_footprint footprints[FY_MAX_ARRAYS];
    FY_TRY(fy_batch_footprints(schedule, &box, footprints));
    for (int i = 0; i < ir->array_count; i++)
        print_array(job, schedule, i, &footprints[i], text);
    return FERRY_OK;
}

static void print_heading(const fy_pass *pass, fy_text *text) {
    int count = pass->program->ir->array_count;
    const char *last = count > 0 ? pass->operands[count - 1].name : "";
    switch (pass->purpose) {
    case FY_KERNEL_PASS: fy_text_print(text, "kernel %s\n", pass->program->ir->name); break;
    case FY_COPY_PASS: fy_text_print(text, "copy\n"); break;
    case FY_SNAPSHOT_PASS:
        fy_text_print(text, "snapshot of %s, which an output overlaps\n", last);
        break;
    case FY_FINISH_PASS: fy_text_print(text, "results of %s, from its accumulators\n", last); break;
    }
}

ferry_status fy_job_explain(fy_job *job, fy_text *text) {
    const fy_device *device = job->cache->device;
    fy_text_print(text, "device %s (%s)", device->backend->name, device->traits.name);
    if (!device->traits.shares_host_memory)
        fy_text_print(text, ", budget %s", fy_size_label((double)device->budget).text);
    fy_text_print(text, "\n%s", job->first ? "" : "nothing to do\n");
    for (const fy_pass *pass = job->first; pass; pass = pass->next) {
        fy_schedule *schedule = NULL;
        FY_TRY(fy_schedule_pass(device, job->cache, pass, &schedule));
        print_heading(pass, text);
        /* Their temporaries do not exist yet, so the plans of such passes would mislead. */
        bool is_minor = pass->purpose == FY_FINISH_PASS;
        ferry_status status = is_minor ? FERRY_OK : print_schedule(job, schedule, text);
        fy_free(schedule);
        FY_TRY(status);
    }
    return fy_text_status(text);
}
