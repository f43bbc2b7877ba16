/* Fourier transforms by cuFFT. Making a plan loads modules, so a persistent thread does it. */
#include "backends/cuda/device.h"
#include "backends/cuda/persistent_threads.h"

#include <pthread.h>

enum { OLDEST_RELEASE = 12, NEWEST_RELEASE = 13 };

typedef struct cufft_plan {
    int handle;
    fy_cufft_type type;
} cufft_plan;

typedef struct plan_job {
    const fy_cuda *device;
    const fy_transform *transform;
    cufft_plan plan;
    size_t work_size;
    int result;
} plan_job;

static fy_cufft_type type_of(const fy_transform *transform) {
    if (transform->input == transform->output)
        return transform->input == FERRY_C64 ? FY_CUFFT_C2C : FY_CUFFT_Z2Z;
    if (fy_is_complex(transform->input))
        return transform->input == FERRY_C64 ? FY_CUFFT_C2R : FY_CUFFT_Z2D;
    return transform->input == FERRY_F32 ? FY_CUFFT_R2C : FY_CUFFT_D2Z;
}

/* With no shapes, cuFFT takes both sides to be dense, and ignores the strides and distances. */
static void make_plan(void *argument) {
    plan_job *job = argument;
    const fy_cufft *cufft = &job->device->cufft;
    const fy_transform *transform = job->transform;
    long long lengths[FY_MAX_TRANSFORM_RANK];
    for (int axis = 0; axis < transform->rank; axis++)
        lengths[axis] = transform->lengths[axis];
    job->plan.type = type_of(transform);
    fy_cuda_enter(job->device);
    if ((job->result = cufft->cufftCreate(&job->plan.handle)) == 0) {
        if ((job->result = cufft->cufftSetAutoAllocation(job->plan.handle, 0)) == 0)
            job->result = cufft->cufftMakePlanMany64(job->plan.handle, transform->rank, lengths,
                                                     NULL, 1, 1, NULL, 1, 1, job->plan.type,
                                                     transform->count, &job->work_size);
        if (job->result != 0)
            cufft->cufftDestroy(job->plan.handle);
    }
    fy_cuda_leave(CUDA_SUCCESS, "");
}

static void destroy_plan(void *argument) {
    const plan_job *job = argument;
    fy_cuda_enter(job->device);
    job->device->cufft.cufftDestroy(job->plan.handle);
    fy_cuda_leave(CUDA_SUCCESS, "");
}

/* A library that loads may still be too new for the card. */
static bool can_plan(const fy_cuda *device) {
    plan_job job = {device, &(fy_transform){FERRY_C64, FERRY_C64, 1, {16}, 1}};
    fy_call_on_persistent_thread(make_plan, &job);
    if (job.result == 0)
        fy_call_on_persistent_thread(destroy_plan, &job);
    return job.result == 0;
}

static bool find_cufft(fy_cuda *device) {
    int driver = 0;
    fy_cu.cuDriverGetVersion(&driver);
    for (int release = NEWEST_RELEASE; release >= OLDEST_RELEASE; release--)
        if (release <= driver / 1000 && fy_cufft_load(release, &device->compiler, &device->cufft) &&
            can_plan(device))
            return true;
    return false;
}

bool fy_cuda_has_transforms(void *self) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    fy_cuda *device = self;
    pthread_mutex_lock(&lock);
    if (!device->has_sought_cufft)
        device->has_cufft = find_cufft(device);
    device->has_sought_cufft = true;
    bool has = device->has_cufft;
    pthread_mutex_unlock(&lock);
    return has;
}

static ferry_status check(int result, const char *doing) {
    if (result == 0)
        return FERRY_OK;
    return FY_FAIL(result == FY_CUFFT_ALLOC_FAILED ? FERRY_ERROR_MEMORY : FERRY_ERROR_DEVICE,
                   "cuFFT failed while %s (error %d); FERRY_DISABLE=cufft does without it", doing,
                   result);
}

ferry_status fy_cuda_plan_transform(void *self, const fy_transform *transform, void **plan,
                                    int64_t *work_size) {
    cufft_plan *made = FY_NEW(cufft_plan);
    if (!made)
        return FY_OUT_OF_MEMORY();
    plan_job job = {self, transform};
    fy_call_on_persistent_thread(make_plan, &job);
    if (job.result != 0) {
        fy_free(made);
        return check(job.result, "planning a transform");
    }
    *made = job.plan;
    *plan = made;
    *work_size = (int64_t)job.work_size;
    return FERRY_OK;
}

void fy_cuda_drop_transform(void *self, void *plan) {
    fy_call_on_persistent_thread(destroy_plan, &(plan_job){self, NULL, *(cufft_plan *)plan});
    fy_free(plan);
}

static void *pointer_to(fy_memory_range range) {
    return (void *)((uintptr_t)range.memory + (uintptr_t)range.offset);
}

static int execute(const fy_cufft *cufft, const fy_transform_command *command) {
    const cufft_plan *plan = command->plan;
    void *input = pointer_to(command->input), *output = pointer_to(command->output);
    int direction = command->is_inverse ? FY_CUFFT_INVERSE : FY_CUFFT_FORWARD;
    switch (plan->type) {
    case FY_CUFFT_C2C: return cufft->cufftExecC2C(plan->handle, input, output, direction);
    case FY_CUFFT_Z2Z: return cufft->cufftExecZ2Z(plan->handle, input, output, direction);
    case FY_CUFFT_R2C: return cufft->cufftExecR2C(plan->handle, input, output);
    case FY_CUFFT_D2Z: return cufft->cufftExecD2Z(plan->handle, input, output);
    case FY_CUFFT_C2R: return cufft->cufftExecC2R(plan->handle, input, output);
    default: return cufft->cufftExecZ2D(plan->handle, input, output);
    }
}

ferry_status fy_cuda_transform(const fy_cuda *device, const fy_transform_command *command,
                               CUstream stream) {
    const fy_cufft *cufft = &device->cufft;
    int handle = ((const cufft_plan *)command->plan)->handle;
    FY_TRY(check(cufft->cufftSetStream(handle, stream), "taking a stream"));
    FY_TRY(check(cufft->cufftSetWorkArea(handle, pointer_to(command->work)), "taking a work area"));
    return check(execute(cufft, command), "queueing a transform");
}
