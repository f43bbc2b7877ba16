#include "lang/schedule/stencil/row_packs.h"

#include "base/math.h"

enum { WORD = 4 };

int fy_find_row_axis(const fy_schedule *schedule, fy_dag_node *element) {
    int found = -1;
    for (int axis = 0; element->op >= FY_LOADED_ELEMENT && axis < element->operand_count; axis++) {
        fy_dag_node *index = element->operands[axis];
        if (!fy_dag_is_position(index))
            return -1;
        if (!fy_has_bit(index->depends, schedule->inner))
            continue;
        if (found >= 0 || fy_dag_scale(fy_dag_split(index).base, schedule->inner) != 1 ||
            schedule->dense_strides[element->id][axis] != (int)ferry_type_size(element->type) ||
            schedule->variant->gaps[element->id][axis] > 0)
            return -1;
        found = axis;
    }
    return found;
}

static int find_in_row(fy_dag_list among, fy_dag_node *model, int row_axis, int64_t offset) {
    for (int place = 0; place < among.count; place++) {
        fy_dag_node *other = among.nodes[place];
        bool is = fy_are_neighbours(model, other) &&
                  fy_dag_split(other->operands[row_axis]).offset == offset;
        for (int axis = 0; is && axis < model->operand_count; axis++)
            is = axis == row_axis || other->operands[axis] == model->operands[axis];
        if (is)
            return place;
    }
    return -1;
}

fy_row_pack fy_find_row_pack(const fy_schedule *schedule, const fy_blocking *blocking,
                             fy_dag_list among, int place) {
    fy_dag_node *element = among.nodes[place];
    int size = (int)ferry_type_size(element->type);
    int most =
        (int)fy_min(blocking->sizes[blocking->inner], schedule->machine->widest_access / size);
    int axis = most > 1 ? fy_find_row_axis(schedule, element) : -1;
    for (int count = most; axis >= 0 && count > 1 && count * size >= WORD; count /= 2) {
        int64_t first = fy_dag_split(element->operands[axis]).offset & -(int64_t)count;
        fy_row_pack pack = {0};
        while (pack.count < count && (pack.places[pack.count] = find_in_row(
                                          among, element, axis, first + pack.count)) >= 0)
            pack.count++;
        if (pack.count == count)
            return pack;
    }
    return (fy_row_pack){1, {place}};
}

fy_dag_list fy_list_stored(const fy_point_block *block, int store, fy_dag_node *const *forms) {
    fy_dag_list list = {block->points, FY_BUILD(block->dag->builder, fy_dag_node *, block->points)};
    for (int point = 0; point < block->points; point++) {
        fy_dag_store own = block->stores[point * (block->store_count / block->points) + store];
        fy_dag_node *element = forms ? forms[own.element->number] : own.element;
        fy_dag_node *condition = forms ? forms[own.condition->number] : own.condition;
        list.nodes[point] =
            condition->op == FY_CONSTANT && condition->value.u ? element : condition;
    }
    return list;
}
