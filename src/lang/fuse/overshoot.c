#include "lang/fuse/overshoot.h"

#include "lang/footprint.h"

typedef struct survey {
    const fy_draft *d;
    const fy_index_uses *uses;
    uint32_t stepped; /* the temporaries that are read a step away */
} survey;

int fy_find_step(const fy_index_uses *uses, const fy_access *access) {
    const fy_ir_array *array = &uses->ir->arrays[access->array];
    int found = array->rank;
    for (int axis = 0; axis < array->rank; axis++) {
        int own = uses->ir->facts->arrays[access->array].follows[axis];
        const fy_expr *index = access->indices[axis];
        if (own < 0 || !fy_is_bound_of(uses->ir, own, array->shape[axis]))
            return -1;
        if (fy_index_variable_of(uses, index) == own)
            continue;
        if (found < array->rank || (index->op != FY_ADD && index->op != FY_SUBTRACT) ||
            fy_index_variable_of(uses, index->operands[0]) != own ||
            !fy_is_constant_within(index->operands[1], -1, 1))
            return -1;
        found = axis;
    }
    return found;
}

/* A guest that does not compute with the index can take the border itself, which is better. */
static bool prevents_overshoot(void *user, const fy_stmt *stmt) {
    survey *found = user;
    const fy_access *access = stmt->access;
    if (!access || access->is_local || !fy_is_linked(found->d, FY_HOST, access->array))
        return false;
    const fy_ir_array *array = &found->d->parts[FY_HOST]->arrays[access->array];
    int axis = fy_find_step(&found->uses[FY_HOST], access);
    if (axis < 0 || axis == array->rank)
        return axis < 0;
    found->stepped |= 1U << access->array;
    fy_border border = fy_border_along(array->borders, axis);
    return (border != FY_BORDER_CLAMP && border != FY_BORDER_MIRROR && border != FY_BORDER_ZERO) ||
           !(found->uses[FY_GUEST].computed >>
                 fy_guest_variable_along(found->d, access->array, axis) &
             1);
}

static bool has_all_borders(const fy_ir_array *array) {
    bool has = true;
    for (int axis = 0; axis < array->rank; axis++)
        has &= fy_border_along(array->borders, axis) != FY_BORDER_NONE;
    return has;
}

fy_borders fy_borders_for_overshoot(const fy_ir_array *array) {
    return has_all_borders(array) ? array->borders : fy_on_all_axes(FY_BORDER_CLAMP);
}

uint32_t fy_choose_overshoots(const fy_draft *d, const fy_index_uses *uses) {
    const fy_ir *guest = d->parts[FY_GUEST];
    bool is_safe = !d->link->host_produces && guest->local_count == 0 && !uses[FY_GUEST].has_loops;
    for (int array = 0; array < guest->array_count; array++)
        is_safe &= has_all_borders(&guest->arrays[array]) || fy_is_aligned(guest, array);
    survey found = {d, uses};
    return is_safe && !fy_search(d->parts[FY_HOST]->body, prevents_overshoot, &found)
               ? found.stepped
               : 0;
}
