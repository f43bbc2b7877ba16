/* Finds races by example: it follows a few single invocations, and compares what each is certain
 * to touch. So it can miss a race, but it cannot invent one. */
#include "lang/analysis/walk.h"

#include <string.h>

enum { MAX_TOUCHES = 96, MAX_WITNESSES = 40, TOUCHES_PER_WITNESS = 16 };

typedef struct touch {
    const fy_step *step;
    int witness;
    bool located; /* `elements` is known */
    fy_box elements;
} touch;

typedef struct inquiry {
    const fy_scene *scene;
    const fy_box *box;
    uint32_t suspects; /* a bit for each array */
    int witness_count, touch_count, touch_limit;
    int64_t witnesses[MAX_WITNESSES][FERRY_MAX_RANK];
    touch touches[MAX_TOUCHES];
    const fy_step *store, *other; /* the race, once one is found */
} inquiry;

/* Whether a term is the same in two invocations, whatever the data. */
static bool is_shared(const fy_ssa_term *term, const int64_t *one, const int64_t *other) {
    if (term->op == FY_INDEX)
        return one[term->id] == other[term->id];
    for (int i = 0; i < term->operand_count; i++)
        if (!is_shared(term->operands[i], one, other))
            return false;
    return term->op != FY_LEAF;
}

/* Whoever writes an atomic means to share the element, and may look at it first. */
static bool reads_before_atomic(const fy_step *load, const fy_step *other) {
    return !load->stores && other->access->is_atomic;
}

static bool collide(const inquiry *q, const touch *a, const touch *b) {
    if (a->witness == b->witness || a->step->access->array != b->step->access->array ||
        (!a->step->stores && !b->step->stores) ||
        (a->step->access->in_update && b->step->access->in_update) ||
        reads_before_atomic(a->step, b->step) || reads_before_atomic(b->step, a->step))
        return false;
    /* An element that data chooses may be out of range instead, which fails the launch too. */
    if (!a->located || !b->located)
        return a->step->value == b->step->value &&
               is_shared(a->step->value, q->witnesses[a->witness], q->witnesses[b->witness]);
    for (int axis = 0; axis < a->step->value->operand_count; axis++)
        if (a->elements.begin[axis] >= b->elements.end[axis] ||
            b->elements.begin[axis] >= a->elements.end[axis])
            return false;
    return true;
}

static bool may_be_inside(const fy_visit *visit) {
    for (int axis = 0; axis < visit->rank; axis++)
        if (visit->indices[axis].high < 0 || visit->indices[axis].low >= visit->shape[axis])
            return false;
    return true;
}

static void note_touch(void *user, fy_walker *walker, const fy_visit *visit) {
    inquiry *q = user;
    const fy_access *access = visit->step->access;
    touch made = {visit->step, q->witness_count};
    if (q->store || access->is_local || !(q->suspects >> access->array & 1) || !walker->certain ||
        !may_be_inside(visit))
        return;
    made.located = fy_certain_elements(walker, visit, &made.elements);
    for (int i = 0; i < q->touch_count && !q->store; i++) {
        if (collide(q, &made, &q->touches[i])) {
            q->store = made.step->stores ? made.step : q->touches[i].step;
            q->other = made.step->stores ? q->touches[i].step : made.step;
        }
    }
    if (q->touch_count < q->touch_limit && q->touch_count < MAX_TOUCHES)
        q->touches[q->touch_count++] = made;
}

/* Follows the invocation that differs from the box's first in having `value` for `variable`. */
static ferry_status follow(inquiry *q, int variable, fy_wide value) {
    if (q->store || q->witness_count == MAX_WITNESSES || value < q->box->begin[variable] ||
        value >= q->box->end[variable])
        return FERRY_OK;
    fy_box point = {0};
    for (int v = 0; v < q->scene->ir->rank; v++) {
        point.begin[v] = v == variable ? (int64_t)value : q->box->begin[v];
        point.end[v] = point.begin[v] + 1;
    }
    for (int i = 0; i < q->witness_count; i++)
        if (memcmp(q->witnesses[i], point.begin, sizeof point.begin) == 0)
            return FERRY_OK;
    q->touch_limit = q->touch_count + TOUCHES_PER_WITNESS;
    memcpy(q->witnesses[q->witness_count], point.begin, sizeof point.begin);
    FY_TRY(fy_walk(q->scene, &point, note_touch, q, NULL));
    q->witness_count++;
    return FERRY_OK;
}

/* The invocations that would own the elements that this touch reaches. */
static ferry_status follow_owners(inquiry *q, const touch *made) {
    const fy_array_facts *facts = &q->scene->ir->facts->arrays[made->step->access->array];
    for (int axis = 0; axis < made->step->value->operand_count; axis++)
        if (made->located && facts->follows[axis] >= 0)
            FY_TRY(follow(q, facts->follows[axis], made->elements.begin[axis]));
    return FERRY_OK;
}

static ferry_status follow_witnesses(inquiry *q) {
    const fy_box *box = q->box;
    FY_TRY(follow(q, 0, box->begin[0]));
    int first_touches = q->touch_count;
    for (int v = 0; v < q->scene->ir->rank; v++) {
        FY_TRY(follow(q, v, (fy_wide)box->begin[v] + 1));
        FY_TRY(follow(q, v, (fy_wide)box->begin[v] + 2));
        FY_TRY(follow(q, v, box->end[v] - 1));
    }
    for (int i = 0; i < first_touches; i++)
        FY_TRY(follow_owners(q, &q->touches[i]));
    return FERRY_OK;
}

static ferry_status report(const fy_ir *ir, const fy_step *store, const fy_step *other) {
    const char *name = ir->arrays[store->access->array].name;
    int line = store->access->position.line;
    if (other->stores)
        return FY_REFUSE("%s:%d: more than one invocation stores to the same element of '%s'; give "
                         "each its own, or declare it `reduce` to combine their values",
                         ir->file, line, name);
    return FY_REFUSE(
        "%s:%d: one invocation stores to an element of '%s' that another loads on line "
        "%d; load from an `in` array, which may be the same memory, or use `reduce` to "
        "combine values",
        ir->file, line, name, other->access->position.line);
}

static bool note_plain_access(void *arrays, const fy_stmt *stmt) {
    if (stmt->access && !stmt->access->is_local && !stmt->access->is_atomic)
        *(uint32_t *)arrays |= 1U << stmt->access->array;
    return false;
}

/* Atomics alone cannot race, so an array that has nothing else is not worth following. */
ferry_status fy_refuse_races(const fy_scene *scene, const fy_box *box) {
    uint32_t plain = 0;
    fy_search(scene->ir->body, note_plain_access, &plain);
    uint32_t suspects = fy_find_suspects(scene->ir, box) & plain;
    if (!suspects)
        return FERRY_OK;
    inquiry q = {.scene = scene, .box = box, .suspects = suspects};
    FY_TRY(follow_witnesses(&q));
    return q.store ? report(scene->ir, q.store, q.other) : FERRY_OK;
}
