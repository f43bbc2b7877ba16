#include "transfer/detour.h"

#include "base/math.h"
#include "device/timeline.h"

enum { WIDEST_WORD = 16 };

static void begin_planning(fy_detour *detours, int count, int64_t *sizes) {
    for (int i = 0; i < count; i++) {
        detours[i].cause = FY_NO_DETOUR;
        detours[i].scratch = i;
        detours[i].moved = detours[i].view;
        detours[i].before = sizes[i] = 0;
    }
}

static bool is_in_order(const fy_detour *detour) {
    const fy_view *view = &detour->view;
    int64_t implied = view->element_size;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (detour->takes_strides >> axis & 1)
            implied = view->strides[axis];
        else if (view->shape[axis] > 1 && view->strides[axis] != implied)
            return false;
        if (!fy_multiply(implied, view->shape[axis], &implied))
            return false;
    }
    return detour->takes_offset || fy_view_span(view).begin == view->start;
}

static bool share_home(const fy_detour *a, const fy_detour *b) {
    return a != b && a->home == b->home;
}

static bool write_same_bytes(const fy_detour *a, const fy_detour *b) {
    return share_home(a, b) && !a->is_empty && !b->is_empty && a->is_written && b->is_written &&
           fy_views_may_overlap(&a->view, &b->view);
}

/* The first written argument of each buffer has it to itself. An empty one is bound too. */
static void keep_writes_apart(fy_detour *detours, int count) {
    for (fy_detour *kept = detours; kept < detours + count; kept++)
        for (fy_detour *other = detours; other < detours + count; other++)
            if (kept->is_written && !kept->cause && !other->cause && share_home(kept, other))
                other->cause = FY_BOUND_TWICE;
}

static void share_congruent_scratch(fy_detour *detours, int count, int64_t alignment) {
    for (const fy_detour *a = detours; a < detours + count; a++) {
        for (const fy_detour *b = detours; b < a; b++) {
            if (a->cause != FY_MISALIGNED || b->cause != FY_MISALIGNED ||
                (a->view.start - b->view.start) % alignment != 0 || !write_same_bytes(a, b))
                continue;
            int joining = a->scratch, joined = b->scratch;
            for (int i = 0; i < count; i++)
                if (detours[i].scratch == joining)
                    detours[i].scratch = joined;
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
static int64_t lay_out_scratch(fy_detour *detours, int count, int scratch) {
    int64_t begin = INT64_MAX, end = 0;
    int members = 0;
    for (const fy_detour *each = detours; each < detours + count; each++) {
        if (each->scratch != scratch)
            continue;
        begin = fy_min(begin, each->view.start);
        end = fy_max(end, fy_view_span(&each->view).end);
        members++;
    }
    if (members == 1)
        return detours[scratch].is_empty ? 1 : lay_out_in_order(&detours[scratch].moved);
    for (fy_detour *each = detours; each < detours + count; each++)
        if (each->scratch == scratch)
            each->moved.start -= begin;
    return end - begin;
}

/* Whether the kernel may write its bytes in some other place too. */
static bool has_rival(const fy_detour *detours, int count, int scratch) {
    for (const fy_detour *member = detours; member < detours + count; member++)
        for (const fy_detour *other = detours; other < detours + count; other++)
            if (member->scratch == scratch && other->scratch != scratch &&
                write_same_bytes(member, other))
                return true;
    return false;
}

/* With a rival, only changed bytes may go back, so the scratch buffer gets a second half. */
static void keep_first_contents(fy_detour *detours, int count, int scratch, int64_t *size) {
    if (!has_rival(detours, count, scratch))
        return;
    int64_t before = fy_round_up(*size, WIDEST_WORD);
    *size += before;
    for (fy_detour *each = detours; each < detours + count; each++)
        if (each->scratch == scratch)
            each->before = before;
}

void fy_plan_foreign_detours(fy_detour *detours, int count, int64_t alignment,
                             bool binds_exclusively, int64_t *sizes) {
    begin_planning(detours, count, sizes);
    for (fy_detour *each = detours; each < detours + count; each++) {
        if (each->is_empty)
            continue;
        if (!is_in_order(each))
            each->cause = FY_OUT_OF_ORDER;
        else if (!each->takes_offset && each->view.start % alignment != 0)
            each->cause = FY_MISALIGNED;
    }
    if (binds_exclusively)
        keep_writes_apart(detours, count);
    else
        share_congruent_scratch(detours, count, alignment);
    for (int scratch = 0; scratch < count; scratch++) {
        if (!detours[scratch].cause || detours[scratch].scratch != scratch)
            continue;
        sizes[scratch] = lay_out_scratch(detours, count, scratch);
        keep_first_contents(detours, count, scratch, &sizes[scratch]);
    }
}

void fy_plan_shifting_detours(fy_detour *detours, int count, bool binds_exclusively,
                              int64_t *sizes) {
    begin_planning(detours, count, sizes);
    for (fy_detour *each = detours; each < detours + count; each++)
        if (!each->is_empty && each->view.start % each->alignment != 0)
            each->cause = FY_MISALIGNED;
    if (binds_exclusively)
        keep_writes_apart(detours, count);
    for (int i = 0; i < count; i++) {
        fy_detour *each = &detours[i];
        if (!each->cause)
            continue;
        fy_span span = fy_view_span(&each->view);
        each->moved.start =
            each->is_empty ? 0 : fy_round_up(each->view.start - span.begin, each->alignment);
        sizes[i] = each->is_empty ? 1 : fy_view_span(&each->moved).end;
        keep_first_contents(detours, count, i, &sizes[i]);
    }
}

void fy_plan_packed_detours(fy_detour *detours, int count, uint32_t packed, int64_t *sizes) {
    begin_planning(detours, count, sizes);
    int scratch = __builtin_ctz(packed);
    sizes[scratch] = WIDEST_WORD; /* it is bound even if all of them are empty */
    int64_t end = 0;
    for (int i = 0; i < count; i++) {
        if (!(packed >> i & 1))
            continue;
        detours[i].cause = FY_TOO_MANY;
        detours[i].scratch = scratch;
        if (detours[i].is_empty)
            continue;
        int64_t size = 0;
        detours[i].moved = fy_view_dense_like(&detours[i].view, &size);
        detours[i].moved.start += end;
        sizes[scratch] = end += fy_round_up(size, WIDEST_WORD);
    }
}

/* An axis that a packed view holds once is copied once. */
static fy_region region_between(const fy_detour *detour) {
    fy_view view = detour->view, moved = detour->moved;
    for (int axis = 0; axis < view.rank; axis++)
        if (moved.strides[axis] == 0)
            view.shape[axis] = moved.shape[axis] = 1;
    return fy_region_pair(&view, &moved);
}

void fy_note_detours(const fy_device *device, const fy_ir *ir, const fy_detour *detours) {
    static const char *const reasons[] = {
        [FY_OUT_OF_ORDER] = "the kernel cannot take its strides",
        [FY_MISALIGNED] = "it starts at an offset that is not aligned",
        [FY_BOUND_TWICE] = "it shares a buffer with an output",
        [FY_TOO_MANY] = "the device has too few bindings, and arrays had to be packed together",
    };
    for (int i = 0; device->timeline && i < ir->array_count; i++) {
        if (!detours[i].cause || detours[i].is_empty)
            continue;
        fy_region region = region_between(&detours[i]);
        fy_note_slow_route(device, fy_region_bytes(&region),
                           "'%s' of '%s' took a detour through scratch memory, since %s",
                           ir->arrays[i].name, ir->name, reasons[detours[i].cause]);
    }
}

ferry_status fy_enter_detours(fy_engine *engine, const fy_detour *detours, int count,
                              fy_buffer *const *homes, fy_buffer *const *scratches) {
    for (int i = 0; i < count; i++) {
        const fy_detour *detour = &detours[i];
        if (!detour->cause || detour->is_empty || !(detour->needs_contents || detour->before))
            continue;
        fy_device_copy copy = {
            region_between(detour), FY_AWAY, {homes[i], scratches[detour->scratch]}};
        FY_TRY(fy_engine_copy(engine, &copy));
        copy.region.start[FY_AWAY] += detour->before;
        if (detour->before)
            FY_TRY(fy_engine_copy(engine, &copy));
    }
    return FERRY_OK;
}

ferry_status fy_leave_detours(fy_engine *engine, const fy_detour *detours, int count,
                              fy_buffer *const *homes, fy_buffer *const *scratches) {
    for (int i = 0; i < count; i++) {
        const fy_detour *detour = &detours[i];
        if (!detour->cause || detour->is_empty || !detour->is_written)
            continue;
        fy_device_copy copy = {region_between(detour),
                               FY_HOME,
                               {homes[i], scratches[detour->scratch]},
                               detour->before};
        FY_TRY(fy_engine_copy(engine, &copy));
    }
    return FERRY_OK;
}
