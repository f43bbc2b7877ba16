#include "devices/spares.h"

#include "common/extension.h"

static ferry_array *take(fp_spares *spares, int index) {
    ferry_array *handle = spares->handles[index];
    spares->count--;
    for (int i = index; i < spares->count; i++)
        spares->handles[i] = spares->handles[i + 1];
    return handle;
}

ferry_array *fp_keep_spare(fp_spares *spares, ferry_array *handle) {
    ferry_array *oldest = spares->count == FP_MOST_SPARES ? take(spares, 0) : NULL;
    spares->handles[spares->count++] = handle;
    return oldest;
}

ferry_array *fp_take_spare(fp_spares *spares, const ferry_layout *layout) {
    for (int i = spares->count - 1; i >= 0; i--) {
        ferry_layout own;
        if (ferry_get_layout(spares->handles[i], &own) == FERRY_OK && own.type == layout->type &&
            own.rank == layout->rank &&
            memcmp(own.shape, layout->shape, (size_t)own.rank * sizeof *own.shape) == 0)
            return take(spares, i);
    }
    return NULL;
}

void fp_release_spares(fp_spares *spares) {
    fp_spares taken = *spares;
    if (taken.count == 0)
        return;
    spares->count = 0;
    PyThreadState *state = PyEval_SaveThread();
    for (int i = 0; i < taken.count; i++)
        ferry_release(taken.handles[i]);
    PyEval_RestoreThread(state);
}
