#include "run/job.h"

#include "array/native.h"
#include "base/math.h"

#include <string.h>

/* Below these, handing a pass to another thread takes longer than running it. */
enum { BRIEF_BYTES = 1 << 20, BRIEF_INVOCATIONS = 1 << 15 };

ferry_status fy_job_create(fy_cache *cache, const ferry_job_options *options, fy_job **job) {
    if (!(*job = FY_NEW(fy_job)))
        return FY_OUT_OF_MEMORY();
    (*job)->cache = cache;
    (*job)->options = *options;
    return FERRY_OK;
}

void fy_job_destroy(fy_job *job) {
    if (!job)
        return;
    while (job->first) {
        fy_pass *pass = job->first;
        job->first = pass->next;
        for (int i = 0; i < pass->program->ir->array_count; i++) {
            fy_storage_release(job->cache, pass->operands[i].storage);
            fy_free(pass->steering[i]);
        }
        fy_program_release(pass->program);
        fy_free(pass);
    }
    fy_program_release(job->named);
    fy_free(job->schedule);
    fy_free(job);
}

static uint64_t pass_bytes(const fy_pass *pass) {
    uint64_t bytes = 0;
    for (int i = 0; i < pass->program->ir->array_count; i++) {
        const fy_view *view = &pass->operands[i].view;
        bytes += (uint64_t)(fy_view_elements(view) * view->element_size);
    }
    return bytes;
}

ferry_status fy_job_add_pass(fy_job *job, fy_purpose purpose, fy_program *program,
                             const fy_box *box, const fy_operand *operands, fy_pass **pass) {
    int count = program->ir->array_count;
    fy_pass *made = fy_allocate(sizeof *made + (size_t)count * sizeof *operands);
    if (!made)
        return FY_OUT_OF_MEMORY();
    made->purpose = purpose;
    made->through_device = purpose == FY_COPY_PASS && job->options.through_device;
    if (purpose == FY_KERNEL_PASS || purpose == FY_COPY_PASS)
        made->batch_cap = (int64_t)(job->options.batch < FY_MAX_BYTES ? job->options.batch : 0);
    made->reports_progress = job->options.on_progress != NULL;
    made->program = fy_program_retain(program);
    made->box = *box;
    for (int i = 0; i < count; i++) {
        made->operands[i] = operands[i];
        fy_storage_retain(operands[i].storage);
    }
    *(job->last ? &job->last->next : &job->first) = made;
    job->last = *pass = made;
    job->current = job->first;
    job->progress.bytes += pass_bytes(made);
    return FERRY_OK;
}

ferry_status fy_job_add_pointwise(fy_job *job, fy_purpose purpose, fy_program *program,
                                  const fy_operand *operands) {
    const fy_ir *ir = program->ir;
    const fy_view *view = &operands[ir->array_count - 1].view;
    if (fy_view_elements(view) == 0)
        return FERRY_OK;
    fy_box box = {{0}};
    memcpy(box.end, view->shape, (size_t)view->rank * sizeof *box.end);
    fy_pass *pass = NULL;
    FY_TRY(fy_job_add_pass(job, purpose, program, &box, operands, &pass));
    for (int axis = 0; axis < view->rank; axis++)
        pass->values.scalars[axis].i = view->shape[axis];
    for (int i = 0; i < ir->array_count; i++)
        memcpy(pass->values.shapes[i], operands[i].view.shape, sizeof box.end);
    return FERRY_OK;
}

ferry_status fy_job_add_output(fy_job *job, const fy_operand *operand) {
    if (operand->storage->options.read_only)
        return FY_FAIL(FERRY_ERROR_ARGUMENT, "'%s' is an output, but is read-only", operand->name);
    if (fy_view_may_repeat(&operand->view))
        return FY_FAIL(FERRY_ERROR_ARGUMENT,
                       "the output '%s' overlaps itself: it has shape %s and strides %s",
                       operand->name, fy_shape_label(operand->view.rank, operand->view.shape).text,
                       fy_shape_label(operand->view.rank, operand->view.strides).text);
    for (const fy_operand *other = job->outputs; other < job->outputs + job->output_count; other++)
        if (!(job->named && job->named->foreign) &&
            fy_views_may_overlap(&other->view, &operand->view))
            return FY_FAIL(FERRY_ERROR_ARGUMENT, "the outputs '%s' and '%s' overlap", other->name,
                           operand->name);
    job->outputs[job->output_count++] = *operand;
    return FERRY_OK;
}

bool fy_job_needs_turn(const fy_job *job) {
    const fy_foreign *foreign = job->named ? job->named->foreign : NULL;
    if (foreign && foreign->strict)
        return true;
    for (const fy_pass *pass = job->first; pass; pass = pass->next)
        for (int i = 0; i < pass->program->ir->array_count; i++)
            if (pass->steering[i] || fy_overlapping_outputs(pass, i))
                return true;
    return false;
}

/* True if the pass runs in one batch, whatever it touches. */
static bool plainly_fits(const fy_device *device, const fy_pass *pass) {
    if (pass->program->foreign || pass->program->ir->array_count >= device->traits.max_bindings)
        return false;
    int64_t most = fy_device_reach(device);
    uint64_t bytes = pass_bytes(pass) + FY_MAX_ARRAYS * (uint64_t)fy_buffer_capacity(device, 1);
    bool has_room =
        device->traits.shares_host_memory || bytes <= (uint64_t)fy_min(device->room, most);
    return has_room && (pass->batch_cap == 0 || bytes <= (uint64_t)pass->batch_cap);
}

ferry_status fy_job_check(const fy_job *job, const fy_pass *first) {
    for (const fy_pass *pass = first; pass; pass = pass->next) {
        fy_schedule *schedule = NULL;
        if (!plainly_fits(job->cache->device, pass))
            FY_TRY(fy_schedule_pass(job->cache->device, NULL, pass, &schedule));
        fy_free(schedule);
    }
    return FERRY_OK;
}

static void read_contents(fy_steering *steering, ferry_type type) {
    const fy_view *view = &steering->view;
    for (int64_t number = 0; number < fy_view_elements(view); number++) {
        int64_t address = view->start, rest = number;
        for (int axis = view->rank - 1; axis >= 0; rest /= view->shape[axis--])
            address += rest % view->shape[axis] * view->strides[axis];
        steering->contents[number] = fy_load_number(type, (const void *)address);
    }
    steering->is_known = true;
}

ferry_status fy_job_steer(fy_job *job) {
    for (fy_pass *pass = job->first; pass; pass = pass->next) {
        for (int i = 0; i < pass->program->ir->array_count; i++) {
            fy_steering *steering = pass->steering[i];
            if (!steering)
                continue;
            fy_region region = fy_region_of(&steering->view);
            if (fy_cache_is_dirty(job->cache, &region) && plainly_fits(job->cache->device, pass))
                continue;
            ferry_status status = fy_cache_host_read(job->cache, &steering->view);
            if (status != FERRY_OK)
                return FY_FAIL(status, "'%s': %s", pass->operands[i].name, ferry_message());
            read_contents(steering, pass->program->ir->arrays[i].type);
        }
    }
    return FERRY_OK;
}

static ferry_status refuse_lost_inputs(const fy_cache *cache, const fy_schedule *schedule) {
    const fy_losses *losses = &cache->losses;
    if (!losses->first && losses->unrecorded.end == 0)
        return FERRY_OK;
    for (int i = 0; i < schedule->ir->array_count; i++) {
        const fy_operand *operand = &schedule->pass->operands[i];
        const fy_cover *touched = &schedule->placements[i].footprint.touched;
        if (schedule->ir->arrays[i].role == FERRY_OUT)
            continue;
        int rank = operand->view.rank;
        for (int j = 0; j < fy_cover_blocks(touched, rank); j++) {
            fy_block block = fy_cover_block(touched, rank, j);
            fy_view part = fy_block_view(&operand->view, &block);
            fy_region region = fy_region_of(&part);
            if (fy_losses_check(losses, &region) != FERRY_OK)
                return FY_FAIL(FERRY_ERROR_LOST, "'%s': %s", operand->name, ferry_message());
        }
    }
    return FERRY_OK;
}

ferry_status fy_job_prepare(fy_job *job) {
    fy_device *device = job->cache->device;
    if (job->schedule || !job->current)
        return FERRY_OK;
    FY_TRY(fy_failure_raise(&device->loss));
    FY_TRY(fy_schedule_pass(device, job->cache, job->current, &job->schedule));
    FY_TRY(refuse_lost_inputs(job->cache, job->schedule));
    if (job->schedule->copies_on_host)
        return FERRY_OK;
    return fy_dispatch_prepare(device, job->current->program, &job->schedule->variant, &job->code);
}

bool fy_job_is_brief(const fy_job *job) {
    const fy_schedule *schedule = job->schedule;
    if (schedule->batch_count > 1)
        return false;
    if (schedule->copies_on_host)
        return pass_bytes(job->current) <= BRIEF_BYTES;
    if (job->cache->device->traits.shares_host_memory) {
        int64_t invocations = 1;
        for (int v = 0; v < schedule->ir->rank; v++)
            invocations *= job->current->box.end[v];
        return invocations <= BRIEF_INVOCATIONS && pass_bytes(job->current) <= BRIEF_BYTES;
    }
    /* Reading the fault word or a result means waiting for the kernel. */
    bool waits = fy_reads_fault(schedule);
    for (int i = 0; i < schedule->ir->array_count; i++)
        waits |= fy_is_written(schedule, i) && (job->current->operands[i].fetch ||
                                                schedule->placements[i].residence == FY_STREAMED);
    return !waits && schedule->moved <= BRIEF_BYTES;
}

static ferry_status report(void *user, int64_t done, int64_t count) {
    fy_job *job = user;
    ferry_progress now = job->progress;
    uint64_t bytes = pass_bytes(job->current);
    now.batches_done += (uint64_t)done;
    now.batches += (uint64_t)count;
    now.bytes_done +=
        done == count ? bytes : (uint64_t)((double)bytes * (double)done / (double)count);
    if (done == count) {
        job->progress = now;
        if (job->current->purpose == FY_KERNEL_PASS || job->current->purpose == FY_COPY_PASS)
            job->cache->device->stats.batches += (uint64_t)count;
    }
    if (job->options.on_progress && !job->options.on_progress(&now, job->options.user))
        return FY_FAIL(FERRY_ERROR_CANCELLED, "the job was cancelled");
    return FERRY_OK;
}

ferry_status fy_job_step(fy_job *job) {
    FY_TRY(fy_job_prepare(job));
    fy_watcher watcher = {report, job};
    FY_TRY(job->schedule->copies_on_host
               ? fy_copy_on_host(job->cache, job->schedule, watcher)
               : fy_execute(job->cache, job->schedule, job->code, watcher));
    fy_free(job->schedule);
    job->schedule = NULL;
    job->current = job->current->next;
    for (int i = 0; !job->current && i < job->output_count; i++)
        FY_TRY(fy_native_deliver(job->cache, job->outputs[i].storage, &job->outputs[i].view));
    return FERRY_OK;
}

void fy_job_lose(fy_job *job) {
    fy_failure cause = {FERRY_OK};
    fy_failure_keep(&cause, FY_FAIL(FERRY_ERROR_LOST, "the job that was to write it failed: %s",
                                    ferry_message()));
    fy_cache_settle(job->cache);
    for (int i = 0; i < job->output_count; i++)
        fy_cache_lose(job->cache, &job->outputs[i].view, cause.message);
}
