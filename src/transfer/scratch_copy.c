#include "transfer/scratch_copy.h"

#include "base/math.h"
#include "device/timeline.h"
#include "layout/overlap.h"
#include "transfer/copy_kernel.h"

enum { WIDEST_WORD = 16 };

static void begin_planning(fy_scratch_copy *copies, int count, int64_t *sizes) {
    for (int i = 0; i < count; i++) {
        copies[i].cause = FY_NO_SCRATCH_COPY;
        copies[i].scratch = i;
        copies[i].moved = copies[i].view;
        copies[i].before = sizes[i] = 0;
    }
}

static bool is_in_order(const fy_scratch_copy *copy) {
    const fy_view *view = &copy->view;
    int64_t implied = view->element_size;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (copy->takes_strides >> axis & 1)
            implied = view->strides[axis];
        else if (view->shape[axis] > 1 && view->strides[axis] != implied)
            return false;
        if (!fy_multiply(implied, view->shape[axis], &implied))
            return false;
    }
    return copy->takes_offset || fy_view_span(view).begin == view->start;
}

static bool share_home(const fy_scratch_copy *a, const fy_scratch_copy *b) {
    return a != b && a->home == b->home;
}

static bool write_same_bytes(const fy_scratch_copy *a, const fy_scratch_copy *b) {
    return share_home(a, b) && !a->is_empty && !b->is_empty && a->is_written && b->is_written &&
           fy_views_may_overlap(&a->view, &b->view);
}

/* The first written argument in each buffer keeps it, and the others are copied. Empty arguments
 * count, since they are bound too. */
static void keep_writes_apart(fy_scratch_copy *copies, int count) {
    for (fy_scratch_copy *kept = copies; kept < copies + count; kept++)
        for (fy_scratch_copy *other = copies; other < copies + count; other++)
            if (kept->is_written && !kept->cause && !other->cause && share_home(kept, other))
                other->cause = FY_BOUND_TWICE;
}

static void share_congruent_scratch(fy_scratch_copy *copies, int count, int64_t alignment) {
    for (const fy_scratch_copy *a = copies; a < copies + count; a++) {
        for (const fy_scratch_copy *b = copies; b < a; b++) {
            if (a->cause != FY_MISALIGNED || b->cause != FY_MISALIGNED ||
                (a->view.start - b->view.start) % alignment != 0 || !write_same_bytes(a, b))
                continue;
            int joining = a->scratch, joined = b->scratch;
            for (int i = 0; i < count; i++)
                if (copies[i].scratch == joining)
                    copies[i].scratch = joined;
        }
    }
}

static int64_t lay_out_in_order(fy_view *view) {
    int64_t size = view->element_size;
    view->start = 0;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        view->strides[axis] = size;
        size *= view->shape[axis];
    }
    return size;
}

/* Arguments that share a scratch buffer keep their distances. Returns its size. */
static int64_t lay_out_scratch(fy_scratch_copy *copies, int count, int scratch) {
    int64_t begin = INT64_MAX, end = 0;
    int members = 0;
    for (const fy_scratch_copy *each = copies; each < copies + count; each++) {
        if (each->scratch != scratch)
            continue;
        begin = fy_min(begin, each->view.start);
        end = fy_max(end, fy_view_span(&each->view).end);
        members++;
    }
    if (members == 1)
        return copies[scratch].is_empty ? 1 : lay_out_in_order(&copies[scratch].moved);
    for (fy_scratch_copy *each = copies; each < copies + count; each++)
        if (each->scratch == scratch)
            each->moved.start -= begin;
    return end - begin;
}

/* Whether the kernel may also write this scratch buffer's elements through an argument that is
 * elsewhere. */
static bool has_rival(const fy_scratch_copy *copies, int count, int scratch) {
    for (const fy_scratch_copy *member = copies; member < copies + count; member++)
        for (const fy_scratch_copy *other = copies; other < copies + count; other++)
            if (member->scratch == scratch && other->scratch != scratch &&
                write_same_bytes(member, other))
                return true;
    return false;
}

/* If so, only changed bytes may be copied back, so the scratch buffer also keeps its first
 * contents. */
static void keep_first_contents(fy_scratch_copy *copies, int count, int scratch, int64_t *size) {
    if (!has_rival(copies, count, scratch))
        return;
    int64_t before = fy_round_up(*size, WIDEST_WORD);
    *size += before;
    for (fy_scratch_copy *each = copies; each < copies + count; each++)
        if (each->scratch == scratch)
            each->before = before;
}

void fy_plan_foreign_copies(fy_scratch_copy *copies, int count, int64_t alignment,
                            bool binds_exclusively, int64_t *sizes) {
    begin_planning(copies, count, sizes);
    for (fy_scratch_copy *each = copies; each < copies + count; each++) {
        if (each->is_empty)
            continue;
        if (!is_in_order(each))
            each->cause = FY_OUT_OF_ORDER;
        else if (!each->takes_offset && each->view.start % alignment != 0)
            each->cause = FY_MISALIGNED;
    }
    if (binds_exclusively)
        keep_writes_apart(copies, count);
    else
        share_congruent_scratch(copies, count, alignment);
    for (int scratch = 0; scratch < count; scratch++) {
        if (!copies[scratch].cause || copies[scratch].scratch != scratch)
            continue;
        sizes[scratch] = lay_out_scratch(copies, count, scratch);
        keep_first_contents(copies, count, scratch, &sizes[scratch]);
    }
}

void fy_plan_shifting_copies(fy_scratch_copy *copies, int count, bool binds_exclusively,
                             int64_t *sizes) {
    begin_planning(copies, count, sizes);
    for (fy_scratch_copy *each = copies; each < copies + count; each++)
        if (!each->is_empty && each->view.start % each->alignment != 0)
            each->cause = FY_MISALIGNED;
    if (binds_exclusively)
        keep_writes_apart(copies, count);
    for (int i = 0; i < count; i++) {
        fy_scratch_copy *each = &copies[i];
        if (!each->cause)
            continue;
        fy_span span = fy_view_span(&each->view);
        each->moved.start =
            each->is_empty ? 0 : fy_round_up(each->view.start - span.begin, each->alignment);
        sizes[i] = each->is_empty ? 1 : fy_view_span(&each->moved).end;
        keep_first_contents(copies, count, i, &sizes[i]);
    }
}

void fy_plan_packed_copies(fy_scratch_copy *copies, int count, uint32_t packed, int64_t *sizes) {
    begin_planning(copies, count, sizes);
    int scratch = __builtin_ctz(packed);
    sizes[scratch] = WIDEST_WORD; /* it is bound even if all of them are empty */
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        if (!(packed >> i & 1))
            continue;
        copies[i].cause = FY_TOO_MANY;
        copies[i].scratch = scratch;
        if (copies[i].is_empty)
            continue;
        int64_t size = 0;
        copies[i].moved = fy_view_dense_like(&copies[i].view, &size);
        copies[i].moved.start += end;
        sizes[scratch] = end += fy_round_up(size, WIDEST_WORD);
    }
}

/* An axis that a packed view holds once is copied once. */
static fy_region region_between(const fy_scratch_copy *copy) {
    fy_view view = copy->view, moved = copy->moved;
    for (int axis = 0; axis < view.rank; axis++)
        if (moved.strides[axis] == 0)
            view.shape[axis] = moved.shape[axis] = 1;
    return fy_region_pair(&view, &moved);
}

void fy_note_scratch_copies(const fy_device *device, const fy_ir *ir,
                            const fy_scratch_copy *copies) {
    static const char *const reasons[] = {
        [FY_OUT_OF_ORDER] = "the kernel cannot take its strides",
        [FY_MISALIGNED] = "it starts at an offset that is not aligned",
        [FY_BOUND_TWICE] = "it shares a buffer with an output",
        [FY_TOO_MANY] = "the device has too few bindings, and arrays had to be packed together",
        [FY_SPOILT] = "the kernel overwrites its input",
    };
    for (int i = 0; device->timeline && i < ir->array_count; i++) {
        if (!copies[i].cause || copies[i].is_empty)
            continue;
        fy_region region = region_between(&copies[i]);
        fy_note_slow_route(device, fy_region_bytes(&region),
                           "'%s' of '%s' took a scratch copy, since %s", ir->arrays[i].name,
                           ir->name, reasons[copies[i].cause]);
    }
}

ferry_status fy_copy_to_scratch(fy_engine *engine, const fy_scratch_copy *copies, int count,
                                fy_buffer *const *homes, fy_buffer *const *scratches) {
    for (int i = 0; i < count; i++) {
        const fy_scratch_copy *copy = &copies[i];
        if (!copy->cause || copy->is_empty || !(copy->needs_contents || copy->before))
            continue;
        fy_device_copy move = {region_between(copy), FY_AWAY, {homes[i], scratches[copy->scratch]}};
        FY_TRY(fy_engine_copy(engine, &move));
        move.region.start[FY_AWAY] += copy->before;
        if (copy->before)
            FY_TRY(fy_engine_copy(engine, &move));
    }
    return FERRY_OK;
}

ferry_status fy_copy_from_scratch(fy_engine *engine, const fy_scratch_copy *copies, int count,
                                  fy_buffer *const *homes, fy_buffer *const *scratches) {
    for (int i = 0; i < count; i++) {
        const fy_scratch_copy *copy = &copies[i];
        if (!copy->cause || copy->is_empty || !copy->is_written)
            continue;
        fy_device_copy move = {
            region_between(copy), FY_HOME, {homes[i], scratches[copy->scratch]}, copy->before};
        FY_TRY(fy_engine_copy(engine, &move));
    }
    return FERRY_OK;
}
