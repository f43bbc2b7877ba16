#include "lang/schedule/stencil/row_moves.h"

#include "lang/schedule/packs.h"

/* The axis of the row, if the element lies at one of the thread's own points along that; else -1.
 */
static int find_own_axis(const fy_schedule *schedule, fy_dag_node *element) {
    int axis = fy_find_row_axis(schedule, element);
    int64_t offset = axis < 0 ? -1 : fy_dag_split(element->operands[axis]).offset;
    return offset >= 0 && offset < schedule->pack ? axis : -1;
}

fy_expr *fy_can_move_row_packs(fy_scheduler *s, const fy_point_block *block, fy_expr *first) {
    fy_expr *can = fy_packs_are_wide(s);
    uint32_t checked = 0;
    for (int number = 0; number < block->count; number++) {
        fy_dag_node *node = block->dag->nodes[number];
        int axis = block->is_used[number] ? find_own_axis(s->schedule, node) : -1;
        if (axis < 0 || fy_has_bit(checked, node->id))
            continue;
        checked |= 1U << node->id;
        fy_expr *place = SUB(first, fy_of_array(s, node->id, "begin", axis));
        fy_expr *last = SUB(fy_of_array(s, node->id, "count", axis), s->schedule->pack);
        can = AND(can, AND(LE(0, place), LE(place, last)));
    }
    return can;
}

/* A pack of one moves by itself. */
static fy_row_pack find_pack(const fy_evaluator *e, fy_dag_list nodes, int place) {
    const fy_schedule *schedule = e->s->schedule;
    fy_dag_node *node = nodes.nodes[place];
    bool can = e->regions
                   ? node->op >= FY_LOADED_ELEMENT && fy_is_within_bounds(e, node)
                   : find_own_axis(schedule, node) >= 0 &&
                         (node->op == FY_STORED_ELEMENT || fy_has_bit(e->point->present, node->id));
    return can ? fy_find_row_pack(schedule, &schedule->blocking, nodes, place) : (fy_row_pack){1};
}

static bool is_first_reached(fy_row_pack pack, int place) {
    bool is = pack.count > 1;
    for (int k = 0; k < pack.count; k++)
        is &= place <= pack.places[k];
    return is;
}

bool fy_load_row_pack(fy_evaluator *e, fy_dag_list nodes, int place) {
    fy_row_pack pack = find_pack(e, nodes, place);
    if (!is_first_reached(pack, place))
        return false;
    fy_expr *values[FY_LONGEST_ROW_PACK], *is_inside = NULL;
    fy_move_pack(e->s, fy_locate_element(e, nodes.nodes[pack.places[0]], &is_inside), false,
                 pack.count, values);
    for (int k = 0; k < pack.count; k++)
        e->values[nodes.nodes[pack.places[k]]->number] = values[k];
    return true;
}

bool fy_store_row_pack(fy_evaluator *e, fy_dag_list elements, int place, fy_dag_node *const *values,
                       fy_expr *condition) {
    fy_scheduler *s = e->s;
    fy_row_pack pack = find_pack(e, elements, place);
    if (!is_first_reached(pack, place))
        return pack.count > 1;
    fy_expr *stored[FY_LONGEST_ROW_PACK], *is_inside = NULL;
    for (int k = 0; k < pack.count; k++)
        stored[k] = fy_evaluate_node(e, values[pack.places[k]]);
    fy_access first = fy_locate_element(e, elements.nodes[pack.places[0]], &is_inside);
    WITHIN (fy_open_if(s, AND(condition, is_inside)))
        fy_move_pack(s, first, true, pack.count, stored);
    return true;
}
