/* The temporaries, views and numbers that a pipeline's steps work on. */
#include "lang/lower/pipeline/pipeline.h"

const fy_symbol *fy_array_named(fy_lowering *lw, const fy_term *term) {
    const fy_symbol *symbol = term->kind == FY_TERM_NAME ? fy_find_symbol(lw, term->token) : NULL;
    return symbol && symbol->view && !symbol->view->access.is_local ? symbol : NULL;
}

static const fy_term *find_array(fy_lowering *lw, const fy_term *term) {
    const fy_term *found = fy_array_named(lw, term) ? term : NULL;
    for (const fy_term *operand = term->first; operand && !found; operand = operand->next)
        found = find_array(lw, operand);
    return found;
}

bool fy_mentions_array(fy_lowering *lw, const fy_term *term) {
    return find_array(lw, term) != NULL;
}

static void refuse_elements(fy_lowering *lw, const fy_term *term, const char *what) {
    const fy_term *array = find_array(lw, term);
    if (array)
        FY_REJECT(lw, array->token, "'%s' is an array, so %s cannot depend on it",
                  array->token->text, what);
}

/* Refuses what only a kernel can do with an array. */
static void check_value(fy_lowering *lw, const fy_term *term) {
    if (term->kind == FY_TERM_SLICE)
        FY_REJECT(lw, term->token, "a slice is not a number; pass it to a kernel");
    if (term->kind == FY_TERM_SIZEOF)
        refuse_elements(lw, term, "'sizeof' in a pipeline");
    if (term->assigns)
        refuse_elements(lw, term, "an assignment in a pipeline");
    const fy_definition *helper =
        term->kind == FY_TERM_CALL ? fy_defined_as(term->token, FY_DEFINES_HELPER) : NULL;
    for (; helper; helper = helper->lower_rank)
        if (fy_first_rank(helper) >= 0)
            refuse_elements(lw, term, "a helper that takes arrays");
    for (const fy_term *operand = term->first; operand; operand = operand->next)
        check_value(lw, operand);
}

void fy_refuse_arrays(fy_lowering *lw, const fy_term *term, const char *what) {
    refuse_elements(lw, term, what);
    check_value(lw, term);
}

/* ---- Steps and temporaries ---- */

fy_expr *fy_take_scalar(fy_pipeline *p, const fy_token *at, ferry_type type) {
    fy_ir *ir = p->lw->ir;
    int id = 0;
    while (id < ir->scalar_count && (p->in_use >> id & 1 || ir->scalars[id].type != type))
        id++;
    if (id >= FY_MAX_SCALARS)
        FY_REJECT(
            p->lw, at,
            "a pipeline has at most %d scalars, extents, counters and elements in use at once",
            FY_MAX_SCALARS);
    if (id == ir->scalar_count)
        ir->scalars[ir->scalar_count++] = (fy_ir_variable){at->text, type};
    p->in_use |= (uint64_t)1 << id;
    return fy_make_leaf(&p->lw->build, FY_SCALAR, type, id);
}

fy_ir_step *fy_add_step(fy_pipeline *p, fy_ir_step_kind kind, const fy_token *at) {
    fy_ir_step *step = &p->lw->ir->steps[p->lw->ir->step_count++];
    *step = (fy_ir_step){kind, at->place.position, p->condition, .reads = p->reads};
    for (; p->reads; p->reads = p->reads->next)
        p->in_use &= ~((uint64_t)1 << p->reads->scalar);
    return step;
}

int fy_add_temporary(fy_pipeline *p, const fy_declaration *declaration, ferry_type type) {
    fy_lowering *lw = p->lw;
    int id = lw->ir->array_count + lw->ir->temporary_count;
    fy_ir_array *temporary = &lw->ir->temporaries[lw->ir->temporary_count++];
    *temporary = (fy_ir_array){declaration->name->text, FERRY_INOUT, type, declaration->rank};
    for (int axis = 0; axis < declaration->rank; axis++) {
        if (!declaration->shape[axis])
            FY_REJECT(lw, declaration->name, "'%s' needs a size on axis %d", temporary->name, axis);
        temporary->shape[axis] =
            fy_lower_pipeline_index(p, declaration->shape[axis], "an array's size");
    }
    fy_ir_step *beginning = fy_add_step(p, FY_DECLARE_STEP, declaration->name);
    beginning->arrays[0].array = id;
    p->arrays[id] = (fy_pipeline_array){declaration, type, .beginning = beginning};
    p->lifetimes[id] = (fy_lifetime){p->loop_depth};
    return id;
}

void fy_note_use(fy_pipeline *p, int array, bool needs_memory) {
    fy_lifetime *life = &p->lifetimes[array];
    life->epoch = life->epoch ? life->epoch : p->epoch;
    if (p->arrays[array].beginning)
        p->arrays[array].beginning->is_lasting |=
            needs_memory || life->epoch != p->epoch || life->loop_depth != p->loop_depth;
}

static void read_on_host_since(fy_pipeline *p, const fy_ir_read *earlier) {
    p->epoch += p->reads != earlier;
    for (const fy_ir_read *read = p->reads; read != earlier; read = read->next)
        fy_note_use(p, read->element.array, true);
}

void fy_read_on_host(fy_pipeline *p) {
    read_on_host_since(p, NULL);
}

/* ---- Views ---- */

fy_expr *fy_lower_pipeline_index(fy_pipeline *p, const fy_term *term, const char *what) {
    const fy_ir_read *earlier = p->reads;
    check_value(p->lw, term);
    fy_expr *index = fy_lower_size(p->lw, term, what);
    read_on_host_since(p, earlier);
    return index;
}

fy_ir_view fy_lower_view(fy_pipeline *p, const fy_term *term) {
    fy_lowering *lw = p->lw;
    fy_ir_view view = {fy_array_named(lw, term)->view->access.array, term->count};
    int rank = p->arrays[view.array].declaration->rank;
    if (term->count > rank)
        FY_REJECT(lw, term->token, "'%s' has %d %s, but is given %d %s", term->token->text, rank,
                  rank == 1 ? "axis" : "axes", term->count, term->count == 1 ? "index" : "indices");
    view.subscripts = term->count > 0 ? FY_KEEP(lw, fy_ir_subscript, term->count) : NULL;
    const fy_term *each = term->first;
    for (int axis = 0; axis < view.count; axis++, each = each->next) {
        fy_ir_subscript *subscript = &view.subscripts[axis];
        subscript->is_slice = each->kind == FY_TERM_SLICE;
        subscript->first =
            fy_lower_pipeline_index(p, subscript->is_slice ? each->first : each, "an index");
        if (subscript->is_slice && each->count > 1)
            subscript->end = fy_lower_pipeline_index(p, each->last, "an index");
    }
    return view;
}

int fy_view_rank(const fy_pipeline *p, const fy_ir_view *view) {
    int rank = p->arrays[view->array].declaration->rank;
    for (int axis = 0; axis < view->count; axis++)
        rank -= !view->subscripts[axis].is_slice;
    return rank;
}

/* ---- Numbers ---- */

static fy_expr *add_read(fy_pipeline *p, const fy_term *term, ferry_type type, fy_ir_view element,
                         bool is_imaginary) {
    fy_expr *scalar = fy_take_scalar(p, term->token, type);
    fy_ir_read *read = FY_KEEP(p->lw, fy_ir_read, 1);
    *read = (fy_ir_read){scalar->id, is_imaginary, element, p->reads};
    p->reads = read;
    return scalar;
}

fy_expr *fy_read_element(void *pipeline, const fy_term *term) {
    fy_pipeline *p = pipeline;
    fy_ir_view element = fy_lower_view(p, term);
    const fy_pipeline_array *array = &p->arrays[element.array];
    if (fy_view_rank(p, &element) > 0)
        FY_REJECT(p->lw, term->token,
                  "'%s' is an array, and a pipeline computes only with single elements; use a "
                  "kernel",
                  term->token->text);
    if (!array->has_values) {
        fy_blame_swap(p->lw, array, term->token);
        FY_REJECT(p->lw, term->token, "'%s' is read before any call has written it",
                  term->token->text);
    }
    fy_expr *real = add_read(p, term, fy_part_type(array->type), element, false);
    if (!fy_is_complex(array->type))
        return real;
    return fy_make_complex(&p->lw->build, real,
                           add_read(p, term, real->type, fy_lower_view(p, term), true));
}

fy_expr *fy_lower_pipeline_value(fy_pipeline *p, const fy_term *term, ferry_type type) {
    check_value(p->lw, term);
    fy_expr *value = fy_lower_as(p->lw, term, type);
    if (!fy_is_known_at_launch(p->lw, value))
        FY_REJECT(p->lw, term->token,
                  "a value in a pipeline must be plain arithmetic on extents, scalars, constants "
                  "and elements, at most %d operations deep",
                  FY_DEEPEST_EXPRESSION);
    return value;
}

int fy_compute_temporary(fy_pipeline *p, const fy_declaration *declaration, ferry_type type,
                         const fy_term *term) {
    int id = fy_add_temporary(p, declaration, type);
    fy_expr *value = fy_lower_pipeline_value(p, term, type);
    for (const fy_ir_read *read = p->reads; read; read = read->next)
        fy_note_use(p, read->element.array, read->element.count > 0);
    fy_note_use(p, id, false);
    fy_ir_step *step = fy_add_step(p, FY_COMPUTE_STEP, term->token);
    step->arrays[0].array = id;
    step->value = value;
    p->arrays[id].has_values = true;
    return id;
}

void fy_blame_swap(fy_lowering *lw, const fy_pipeline_array *array, const fy_token *use) {
    const fy_token *other = array->swapped_with;
    if (other)
        FY_REJECT(lw, use,
                  "'%s' has no values, since line %d swaps it with '%s' before any call has "
                  "written that",
                  use->text, fy_position_of(lw, other).line, other->text);
}
