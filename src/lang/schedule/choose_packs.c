/* Deciding whether a GPU thread's run can be loaded and stored in packs. */
#include "base/math.h"
#include "lang/schedule/schedule.h"

enum { WORD = 4 };

static bool may_vary(const fy_schedule *schedule, const fy_expr *expr) {
    bool varies = expr->op == FY_VARIABLE || (expr->op == FY_INDEX && expr->id == schedule->inner);
    for (int i = 0; i < expr->operand_count; i++)
        varies |= may_vary(schedule, expr->operands[i]);
    return varies;
}

static int size_of(const fy_schedule *schedule, const fy_access *access) {
    return (int)ferry_type_size(schedule->ir->arrays[access->array].type);
}

int fy_dense_axis(const fy_schedule *schedule, const fy_access *access) {
    for (int axis = 0; !access->is_local && axis < schedule->ir->arrays[access->array].rank; axis++)
        if (schedule->dense_strides[access->array][axis] != 0)
            return axis;
    return -1;
}

/* Whether the items of a run touch neighbouring elements. */
static bool moves_with_items(const fy_schedule *schedule, const fy_access *access) {
    int along = fy_dense_axis(schedule, access);
    for (int axis = 0; axis < schedule->ir->arrays[access->array].rank; axis++)
        if (axis != along && may_vary(schedule, access->indices[axis]))
            return false;
    const fy_expr *index = access->indices[along];
    return index->op == FY_INDEX && index->id == schedule->inner &&
           schedule->variant->gaps[access->array][along] == 0 &&
           schedule->dense_strides[access->array][along] == size_of(schedule, access);
}

static void choose_late_stores(fy_schedule *schedule) {
    for (const fy_stmt *stmt = schedule->ir->body; stmt; stmt = stmt->next)
        if (stmt->kind == FY_STORE && fy_dense_axis(schedule, stmt->access) >= 0 &&
            schedule->late_count < FY_MAX_EARLY)
            schedule->late[schedule->late_count++] = stmt->access;
}

/* No early load follows a store to its array, so late stores change nothing that is read. */
static bool prevents_packs(void *user, const fy_stmt *stmt) {
    const fy_schedule *schedule = user;
    const fy_access *access = stmt->access;
    return access && fy_dense_axis(schedule, access) >= 0 &&
           !((fy_place_among(schedule->early, schedule->early_count, access) >= 0 ||
              fy_place_among(schedule->late, schedule->late_count, access) >= 0) &&
             moves_with_items(schedule, access) && !fy_is_shared(schedule->ir, access));
}

/* A pack is whole words in every array. Where nothing is wider, that just saves loads or atomics.
 */
static int count_pack(const fy_schedule *schedule) {
    int widest = 1, narrowest = WORD, narrowest_stored = WORD;
    for (int i = 0; i < schedule->early_count + schedule->late_count; i++) {
        bool is_store = i >= schedule->early_count;
        const fy_access *access =
            is_store ? schedule->late[i - schedule->early_count] : schedule->early[i];
        if (fy_dense_axis(schedule, access) < 0)
            continue;
        widest = (int)fy_max(widest, size_of(schedule, access));
        narrowest = (int)fy_min(narrowest, size_of(schedule, access));
        if (is_store)
            narrowest_stored = (int)fy_min(narrowest_stored, size_of(schedule, access));
    }
    int pack = schedule->machine->widest_access / widest;
    return pack > 1 || narrowest_stored < WORD ? (int)fy_max(pack, WORD / narrowest) : 1;
}

/* Its only accesses are a load and an update. */
static bool has_columns(const fy_schedule *schedule) {
    const fy_access *load = schedule->early[0];
    return schedule->can_finish && fy_has_bit(schedule->held_variables, schedule->inner) &&
           schedule->ir->access_count == 2 && schedule->early_count == 1 &&
           schedule->weight <= FY_LIGHT_REDUCTION && fy_dense_axis(schedule, load) >= 0 &&
           moves_with_items(schedule, load) &&
           fy_column_bytes(schedule) <= schedule->machine->widest_access &&
           fy_may_branch_around_barriers(schedule);
}

void fy_choose_packs(fy_schedule *schedule) {
    schedule->has_columns = has_columns(schedule);
    schedule->pack = fy_count_row_pack(&schedule->blocking);
    if (schedule->items == 1 || fy_innermost_loop(schedule) != schedule->inner)
        return;
    choose_late_stores(schedule);
    if (fy_search(schedule->ir->body, prevents_packs, schedule)) {
        schedule->late_count = 0;
        return;
    }
    /* Even a heavy kernel's run grows to a word of bytes, which is the least pack. */
    int pack = count_pack(schedule);
    schedule->items = (int)fy_max(schedule->items,
                                  schedule->weight <= FY_LIGHT_KERNEL ? pack : fy_min(pack, WORD));
    schedule->pack = (int)fy_min(pack, schedule->items);
}

int fy_pack_alignment(const fy_schedule *schedule, int array) {
    const fy_ir_array *declared = &schedule->ir->arrays[array];
    int64_t bytes = schedule->pack * (int64_t)ferry_type_size(declared->type);
    for (int axis = 0; axis < declared->rank && schedule->pack > 1; axis++)
        if (schedule->dense_strides[array][axis] != 0)
            return (int)fy_min(bytes, schedule->machine->widest_access);
    return 1;
}
