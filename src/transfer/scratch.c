/* What a copy engine cannot do, the built-in copy kernel does: short rows, and parts of words. */
#include "base/math.h"
#include "transfer/queues.h"

static int64_t widest_word(const fy_region *region) {
    int64_t bits = FY_WORD | region->start[FY_HOME] | region->axes[0].count;
    for (int i = 1; i < region->rank; i++)
        bits |= region->axes[i].step[FY_HOME];
    return bits & -bits;
}

ferry_status fy_shuffle_prepare(fy_device *device, fy_direction direction, const fy_step *step,
                                fy_buffer *buffer, fy_buffer *scratch, fy_shuffle *shuffle) {
    const fy_region *region = &step->device;
    int64_t word = widest_word(region);
    int first = region->rank > 1 && region->axes[0].count == word, rank = region->rank - first;
    int strided = direction == FY_UP, dense = !strided; /* array 0 is the source */
    *shuffle = (fy_shuffle){.variant = {.inner = (uint8_t)(rank - 1), .bindings = {1, 2}}};
    shuffle->buffers[strided] = buffer;
    shuffle->buffers[dense] = scratch;
    shuffle->windows[strided].offset = region->start[FY_HOME];
    for (int axis = 0; axis < rank; axis++) {
        int i = region->rank - 1 - axis;
        int64_t scale = i == 0 ? word : 1, count = region->axes[i].count / scale;
        shuffle->values.scalars[axis].i = shuffle->box.end[axis] = count;
        shuffle->windows[strided].strides[axis] = region->axes[i].step[FY_HOME] * scale;
        shuffle->windows[dense].strides[axis] = region->axes[i].step[FY_AWAY] * scale;
        for (int array = 0; array < 2; array++) {
            shuffle->values.shapes[array][axis] = count;
            shuffle->windows[array].cover.any = true;
            shuffle->windows[array].cover.axes[axis] = (fy_spans){.count = 1, .end = {count}};
        }
    }
    fy_span span = fy_region_span(region, FY_HOME);
    shuffle->variant.narrow = span.end - span.begin < FY_GIB;
    FY_TRY(fy_copy_program(device, word, rank, &shuffle->program));
    return fy_dispatch_prepare(device, shuffle->program, &shuffle->variant, &shuffle->code);
}

ferry_status fy_shuffle_dispatch(fy_engine *engine, const fy_shuffle *shuffle) {
    fy_invocation invocation = {shuffle->program, &shuffle->variant, &shuffle->values,
                                &shuffle->box,    &shuffle->box,     shuffle->buffers,
                                shuffle->windows};
    return fy_engine_dispatch(engine, shuffle->code, &invocation);
}
