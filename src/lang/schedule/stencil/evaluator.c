#include "lang/schedule/stencil/evaluator.h"

#include "base/math.h"
#include "lang/schedule/borders.h"

enum { WIDEST_REGION = 1 << 20 };

/* An index on one axis of one array. */
typedef struct fy_checked_place {
    int array, axis;
    bool is_clamped;
    fy_expr *offset, *is_inside;
    struct fy_checked_place *next;
} fy_checked_place;

/* Elements that are neighbours, or borders whose indices are. */
typedef struct fy_bounded_region {
    fy_dag_node *model;
    int64_t low[FERRY_MAX_RANK], high[FERRY_MAX_RANK]; /* of their offsets */
    fy_expr *offset;                                   /* in bytes, of the element at `low` */
    struct fy_bounded_region *next;
} fy_bounded_region;

fy_evaluator fy_nest_evaluator(const fy_evaluator *outer) {
    fy_builder *b = &outer->s->build;
    fy_evaluator e = *outer;
    e.count = e.point->dag->count;
    e.values = FY_BUILD(b, fy_expr *, e.count);
    e.stack = FY_BUILD(b, fy_dag_node *, e.count);
    e.places = FY_BUILD(b, fy_checked_place *, e.count);
    for (int number = 0; number < outer->count; number++) {
        e.values[number] = outer->values[number];
        e.places[number] = outer->places[number];
    }
    return e;
}

fy_evaluator fy_start_evaluating(fy_scheduler *s, const fy_flat_point *point) {
    return fy_nest_evaluator(&(fy_evaluator){s, point});
}

/* ---- Where elements are ---- */

/* It wraps where the place is outside the window. */
static fy_expr *bytes_to(fy_scheduler *s, fy_expr *place, fy_expr *stride) {
    ferry_type type = fy_unsigned_type(s->schedule->index_type);
    return MUL(AS(type, place), AS(type, stride));
}

static fy_expr *as_offset(fy_scheduler *s, fy_expr *bytes) {
    return AS(s->schedule->offset_type, AS(s->schedule->index_type, bytes));
}

static fy_expr *is_in_window(fy_scheduler *s, int array, int axis, fy_expr *place) {
    return LT(place, AS(place->type, fy_of_array(s, array, "count", axis)));
}

/* With the border `clamp`, the window holds the end of the axis if any load goes beyond that. */
static fy_expr *place_within_window(fy_scheduler *s, int array, int axis, fy_expr *index) {
    fy_expr *begin = fy_of_array(s, array, "begin", axis);
    fy_expr *last = ADD(begin, SUB(fy_of_array(s, array, "count", axis), 1));
    return fy_close_gaps(s, array, axis, LEAST(MOST(index, begin), last),
                         fy_unsigned_type(index->type));
}

/* Its index has been evaluated. A load whose value cannot matter outside the window is clamped to
 * it, which needs no branch. */
static const fy_checked_place *check_place(fy_evaluator *e, const fy_dag_node *element, int axis) {
    fy_scheduler *s = e->s;
    int index = element->operands[axis]->number, array = element->id;
    bool is_clamped = element->op == FY_LOADED_ELEMENT && fy_has_bit(e->point->present, array);
    for (const fy_checked_place *old = e->places[index]; old; old = old->next)
        if (old->array == array && old->axis == axis && old->is_clamped == is_clamped)
            return old;
    fy_access access = {.array = array};
    access.indices[axis] = e->values[index];
    bool is_within = is_clamped &&
                     fy_border_along(s->ir.arrays[array].borders, axis) == FY_BORDER_CLAMP &&
                     s->schedule->variant->gaps[array][axis] == 0;
    fy_expr *place = LET("k", is_within ? place_within_window(s, array, axis, e->values[index])
                                        : fy_unchecked_place(s, &access, axis));
    fy_expr *count = AS(place->type, fy_of_array(s, array, "count", axis));
    bool is_valid = element->number < e->point->count && e->point->is_valid[element->number];
    fy_checked_place *made = FY_BUILD(&s->build, fy_checked_place, 1);
    *made = (fy_checked_place){array, axis, is_clamped, .next = e->places[index]};
    made->is_inside = is_clamped ? TRUTH(true) : LET("inside", LT(place, count));
    place = is_clamped && !is_valid && !is_within ? LEAST(place, SUB(count, 1)) : place;
    made->offset = LET("bytes", bytes_to(s, place, fy_of_array(s, array, "stride", axis)));
    return e->places[index] = made;
}

static int64_t offset_along(fy_dag_node *node, int axis) {
    return fy_dag_split(node->operands[axis]).offset;
}

static bool is_bounded(fy_dag_node *node) {
    bool is = node->op >= FY_LOADED_ELEMENT || (node->op == FY_BORDER && fy_dag_is_position(node));
    for (int axis = 0; is && node->op != FY_BORDER && axis < node->operand_count; axis++)
        is = fy_dag_is_position(node->operands[axis]) &&
             offset_along(node, axis) > -WIDEST_REGION && offset_along(node, axis) < WIDEST_REGION;
    return is;
}

static fy_bounded_region *find_region(fy_bounded_region *regions, fy_dag_node *node) {
    fy_bounded_region *region = regions && is_bounded(node) ? regions : NULL;
    while (region && !(fy_are_neighbours(region->model, node) &&
                       (node->op != FY_BORDER || region->model->operands[1] == node->operands[1])))
        region = region->next;
    return region;
}

static fy_expr *offset_in_region(fy_scheduler *s, const fy_bounded_region *region,
                                 fy_dag_node *element) {
    ferry_type type = s->schedule->offset_type;
    fy_expr *offset = region->offset;
    int64_t constant = 0;
    for (int axis = 0; axis < element->operand_count; axis++) {
        int64_t steps = offset_along(element, axis) - region->low[axis];
        int dense = s->schedule->dense_strides[element->id][axis];
        fy_expr *stride = AS(type, fy_of_array(s, element->id, "stride", axis));
        constant += steps * dense;
        offset = dense ? offset : ADD(offset, MUL(stride, (int)steps));
    }
    return ADD(offset, fy_make_integer(&s->build, type, constant));
}

fy_expr *fy_offset_within(fy_scheduler *s, fy_bounded_region *regions, fy_dag_node *element) {
    const fy_bounded_region *region = find_region(regions, element);
    return region ? offset_in_region(s, region, element) : NULL;
}

/* Outside a region, its indices have been evaluated. */
static fy_access locate(fy_evaluator *e, fy_dag_node *element, fy_expr **is_inside) {
    fy_scheduler *s = e->s;
    const fy_bounded_region *region = find_region(e->regions, element);
    fy_expr *bytes = AS(fy_unsigned_type(s->schedule->index_type), 0);
    *is_inside = TRUTH(true);
    for (int axis = 0; !region && axis < element->operand_count; axis++) {
        const fy_checked_place *place = check_place(e, element, axis);
        bytes = ADD(bytes, place->offset);
        *is_inside = AND(*is_inside, place->is_inside);
    }
    return fy_bytes_at(element->id,
                       region ? offset_in_region(s, region, element) : as_offset(s, bytes),
                       fy_stored_type(element->type));
}

/* ---- Values ---- */

static fy_expr *load_element(fy_evaluator *e, fy_dag_node *element) {
    fy_scheduler *s = e->s;
    fy_expr *is_inside;
    fy_access access = locate(e, element, &is_inside);
    if (fy_is_constant(is_inside))
        return AS(element->type, fy_load(s, access));
    fy_expr *value = DECLARE(VARIABLE(NULL, access.type), 0);
    IF (is_inside)
        fy_add_at(s, FY_LOAD, access, NULL)->target = value->id;
    return AS(element->type, value);
}

/* Its operands have been evaluated, unless it is in a region. */
static fy_expr *compute(fy_evaluator *e, fy_dag_node *node) {
    fy_scheduler *s = e->s;
    if (node->op == FY_LOADED_ELEMENT)
        return load_element(e, node);
    if (node->op == FY_INDEX)
        return s->indices[node->id];
    fy_expr expr = {node->op, node->type, node->id, node->axis, node->value, node->operand_count};
    for (int i = 0; i < node->operand_count; i++)
        expr.operands[i] = e->values[node->operands[i]->number];
    expr.is_exact = fy_is_shift(node->op) && expr.operands[1] &&
                    !fy_is_signed_integer(node->type) &&
                    fy_is_constant_within(expr.operands[1], 0, 31);
    fy_expr *made = fy_make(&s->build, expr);
    return node->operand_count == 0 ? made : LET(NULL, made);
}

static fy_dag_node *find_missing_operand(const fy_evaluator *e, fy_dag_node *node) {
    if (node->op == FY_LOADED_ELEMENT && find_region(e->regions, node))
        return NULL;
    for (int i = 0; i < node->operand_count; i++)
        if (!e->values[node->operands[i]->number])
            return node->operands[i];
    return NULL;
}

fy_expr *fy_evaluate_node(fy_evaluator *e, fy_dag_node *node) {
    int height = 0;
    e->stack[height++] = node;
    while (!e->values[node->number]) {
        fy_dag_node *top = e->stack[height - 1], *missing = find_missing_operand(e, top);
        if (missing)
            e->stack[height++] = missing;
        else
            e->values[e->stack[--height]->number] = compute(e, top);
    }
    return e->values[node->number];
}

bool fy_is_within_bounds(const fy_evaluator *e, fy_dag_node *element) {
    return find_region(e->regions, element) != NULL;
}

fy_access fy_locate_element(fy_evaluator *e, fy_dag_node *element, fy_expr **is_inside) {
    for (int axis = 0; !fy_is_within_bounds(e, element) && axis < element->operand_count; axis++)
        fy_evaluate_node(e, element->operands[axis]);
    return locate(e, element, is_inside);
}

void fy_store_element(fy_evaluator *e, fy_dag_node *element, fy_expr *value, fy_expr *condition) {
    fy_scheduler *s = e->s;
    fy_expr *is_inside;
    fy_access access = fy_locate_element(e, element, &is_inside);
    WITHIN (fy_open_if(s, AND(condition, is_inside)))
        fy_store(s, access, value);
}

/* ---- Bounds ---- */

static void add_to_region(fy_scheduler *s, fy_bounded_region **regions, fy_dag_node *node) {
    fy_bounded_region *region = find_region(*regions, node);
    bool is_new = !region;
    if (is_new) {
        region = FY_BUILD(&s->build, fy_bounded_region, 1);
        *region = (fy_bounded_region){node, .next = *regions};
        *regions = region;
    }
    for (int axis = 0; axis < node->operand_count; axis++) {
        int64_t offset = offset_along(node, axis);
        region->low[axis] = is_new ? offset : fy_min(region->low[axis], offset);
        region->high[axis] = is_new ? offset : fy_max(region->high[axis], offset);
    }
}

static fy_expr *index_at(fy_evaluator *e, const fy_bounded_region *region, int axis,
                         int64_t offset) {
    fy_scheduler *s = e->s;
    fy_dag_node *index = region->model->operands[axis], *base = fy_dag_split(index).base;
    fy_expr *constant = fy_make_integer(&s->build, index->type, offset);
    return base ? LET("at", fy_make_binary(&s->build, FY_ADD, fy_evaluate_node(e, base), constant))
                : constant;
}

static fy_expr *check_borders(fy_evaluator *e, const fy_bounded_region *region) {
    fy_scheduler *s = e->s;
    fy_expr *low = index_at(e, region, 0, region->low[0]);
    fy_expr *high = index_at(e, region, 0, region->high[0]);
    return AND(AND(LE(0, low), LE(low, high)),
               LT(high, fy_evaluate_node(e, region->model->operands[1])));
}

/* Both ends are in the window, and no gap lies between them. */
static fy_expr *check_elements(fy_evaluator *e, fy_bounded_region *region) {
    fy_scheduler *s = e->s;
    int array = region->model->id;
    fy_expr *fits = TRUTH(true), *bytes = AS(fy_unsigned_type(s->schedule->index_type), 0);
    for (int axis = 0; axis < region->model->operand_count; axis++) {
        int span = (int)(region->high[axis] - region->low[axis]);
        int dense = s->schedule->dense_strides[array][axis];
        fy_expr *index = index_at(e, region, axis, region->low[axis]);
        fy_expr *low =
            LET("k", fy_close_gaps(s, array, axis, index, fy_unsigned_type(index->type)));
        fits = AND(fits, is_in_window(s, array, axis, low));
        if (span > 0)
            fits = AND(fits, is_in_window(s, array, axis, ADD(low, span)));
        if (span > 0 && s->schedule->variant->gaps[array][axis] > 0) {
            index = index_at(e, region, axis, region->high[axis]);
            fits = AND(fits, EQ(fy_close_gaps(s, array, axis, index, low->type), ADD(low, span)));
        }
        bytes = ADD(bytes,
                    bytes_to(s, low, dense ? EXPR(dense) : fy_of_array(s, array, "stride", axis)));
    }
    region->offset = LET("offset", as_offset(s, bytes));
    return fits;
}

fy_expr *fy_check_bounds(fy_evaluator *e, fy_dag_list nodes, fy_bounded_region **regions) {
    fy_scheduler *s = e->s;
    *regions = NULL;
    for (int i = 0; i < nodes.count; i++)
        if (is_bounded(nodes.nodes[i]))
            add_to_region(s, regions, nodes.nodes[i]);
    fy_expr *fits = NE(PARAMETER("dense"), 0);
    for (fy_bounded_region *region = *regions; region; region = region->next) {
        fy_expr *own =
            region->model->op == FY_BORDER ? check_borders(e, region) : check_elements(e, region);
        fits = LET("fits", AND(fits, own));
    }
    return fits;
}
