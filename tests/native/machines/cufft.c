/* A stand-in for cuFFT. It computes nothing. */
#include "stand_ins.h"

#include <cuda.h>
#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

enum { INVALID_PLAN = 1, SETUP_FAILED = 7, NO_WORKSPACE = 13, MOST_PLANS = 64 };

stand_in_transformer stand_in;

static struct plan {
    bool exists, allocates, has_stream, has_work;
    int type;
    char shape[32];
} plans[MOST_PLANS];

/* The stand-in driver answers this only in a context. */
static bool is_in_context(void) {
    void *driver = dlopen(STAND_IN_DRIVER, RTLD_NOW), *address = dlsym(driver, "cuMemGetInfo_v2");
    CUresult (*get_info)(size_t *, size_t *) = NULL;
    memcpy(&get_info, &address, sizeof address);
    return get_info(&(size_t){0}, &(size_t){0}) == CUDA_SUCCESS;
}

#define CALL(name, ...)                                                                            \
    int name(__VA_ARGS__);                                                                         \
    int name(__VA_ARGS__)

CALL(cufftCreate, int *plan) {
    for (*plan = 0; plans[*plan].exists;)
        ++*plan;
    plans[*plan] = (struct plan){true, true};
    stand_in.plans++;
    return 0;
}

CALL(cufftDestroy, int plan) {
    stand_in.plans -= plans[plan].exists && is_in_context();
    plans[plan].exists = false;
    return 0;
}

CALL(cufftSetAutoAllocation, int plan, int allocates) {
    plans[plan].allocates = allocates;
    return 0;
}

CALL(cufftMakePlanMany64, int plan, int rank, const long long *lengths,
     const long long *input_shape, long long input_stride, long long input_distance,
     const long long *output_shape, long long output_stride, long long output_distance, int type,
     long long count, size_t *work_size) {
    (void)input_stride, (void)input_distance, (void)output_stride, (void)output_distance;
    if (stand_in.refuses_card || !is_in_context() || plans[plan].allocates || input_shape ||
        output_shape)
        return SETUP_FAILED;
    plans[plan].type = type;
    char *shape = plans[plan].shape;
    shape += sprintf(shape, "%lld of", count);
    for (int axis = 0; axis < rank; axis++)
        shape += sprintf(shape, " %lld", lengths[axis]);
    *work_size = 64;
    return 0;
}

CALL(cufftSetStream, int plan, CUstream stream) {
    (void)stream;
    plans[plan].has_stream = true;
    return 0;
}

CALL(cufftSetWorkArea, int plan, const void *work) {
    plans[plan].has_work = work != NULL;
    return 0;
}

static int run(int plan, int type, const char *name, bool is_apart, int direction) {
    const struct plan *own = &plans[plan];
    if (!own->exists || own->type != type || !own->has_stream || !is_apart || !is_in_context())
        return INVALID_PLAN;
    snprintf(stand_in.last_run, sizeof stand_in.last_run, "%s, %s, %d", name, own->shape,
             direction);
    return own->has_work ? stand_in.run_error : NO_WORKSPACE;
}

#define COMPLEX(name, type)                                                                        \
    CALL(cufftExec##name, int plan, const void *input, const void *output, int direction) {        \
        return run(plan, type, #name, input != output, direction);                                 \
    }
#define REAL(name, type)                                                                           \
    CALL(cufftExec##name, int plan, const void *input, const void *output) {                       \
        return run(plan, type, #name, input != output, 0);                                         \
    }

COMPLEX(C2C, 0x29)
COMPLEX(Z2Z, 0x69)
REAL(R2C, 0x2a)
REAL(C2R, 0x2c)
REAL(D2Z, 0x6a)
REAL(Z2D, 0x6c)
