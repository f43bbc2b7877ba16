/* Copies the host's body, with the guest's in place of each access to a temporary.
 *
 * A temporary's border has to bring an index into range before the guest sees it. If the guest only
 * passes that index on to its own arrays, and all axes have one border, those arrays take it
 * instead, and the result is an ordinary stencil. Otherwise the index goes through FY_BORDER,
 * unless the guest can overshoot: run at the index as it is, for a result that the border then
 * replaces. */
#include "lang/compile.h"
#include "lang/footprint.h"
#include "lang/fuse/draft.h"
#include "lang/fuse/index_uses.h"
#include "lang/fuse/overshoot.h"
#include "lang/ir/rewriter.h"

/* An index that is deeper than this is held in a variable, rather than written out at each use. */
enum { MOST_COPIED_DEPTH = 3 };

typedef struct fuser {
    fy_draft draft;
    fy_index_uses uses[FY_PARTIES];
} fuser;

/* One copy of a part's body. */
typedef struct copier {
    fy_rewriter rewriter;
    fuser *f;
    fy_party party;
    int first_variable, first_local;
    fy_expr *point[FERRY_MAX_RANK];
    /* For each temporary: the variable that stands for the invocation's own element, if any. */
    fy_expr *elements[FY_MAX_ARRAYS];
    fy_expr *centres[FY_MAX_ARRAYS]; /* the same, for those at which the guest overshoots */
    fy_borders borders[FY_MAX_ARRAYS];
} copier;

bool fy_is_own_element(const fy_ir *ir, int array) {
    const fy_array_facts *facts = &ir->facts->arrays[array];
    return ir->rank > 0 && ir->arrays[array].rank == ir->rank && facts->pointwise &&
           fy_variables_with_runs(facts) == (1U << ir->rank) - 1;
}

static fy_expr *copy_expr(fy_rewriter *r, const fy_expr *expr) {
    copier *c = (copier *)r;
    fy_draft *d = &c->f->draft;
    int variable = fy_index_variable_of(&c->f->uses[c->party], expr);
    if (variable >= 0)
        return fy_clone_expr(r->builder, c->point[variable]);
    switch (expr->op) {
    case FY_VARIABLE:
        return fy_make_leaf(r->builder, FY_VARIABLE, expr->type, c->first_variable + expr->id);
    case FY_SCALAR: return fy_draft_scalar(d, c->party, expr->id);
    case FY_EXTENT: return fy_draft_extent(d, c->party, expr->id, expr->axis);
    default: return expr->operand_count == 0 ? fy_make(r->builder, *expr) : NULL;
    }
}

static bool copy_stmt(fy_rewriter *r, const fy_stmt *stmt);

static copier begin_copy(fuser *f, fy_party party) {
    fy_builder *b = &f->draft.build;
    copier c = {{b, copy_stmt, copy_expr}, f, party, b->variable_count, b->local_count};
    fy_draft_storage(&f->draft, party);
    for (int array = 0; array < f->draft.parts[party]->array_count; array++)
        c.borders[array] = fy_usual_borders(&f->draft, party, array);
    return c;
}

/* ---- The guest ---- */

static bool is_always_stored(const fy_ir *ir, int array) {
    for (const fy_stmt *stmt = ir->body; stmt; stmt = stmt->next)
        if (stmt->kind == FY_STORE && !stmt->access->is_local && stmt->access->array == array)
            return true;
    return false;
}

/* Runs a guest that produces. An element that it does not write is zero. */
static void produce(copier *guest) {
    fy_draft *d = &guest->f->draft;
    const fy_ir *ir = d->parts[FY_GUEST];
    for (int array = 0; array < ir->array_count; array++) {
        if (!fy_is_linked(d, FY_GUEST, array))
            continue;
        guest->elements[array] = fy_make_variable(&d->build, NULL, ir->arrays[array].type);
        if (!is_always_stored(ir, array))
            fy_assign_integer(&d->build, guest->elements[array], 0);
    }
    fy_rewrite_list(&guest->rewriter, ir->body);
}

/* Gives the border to the arrays that an index variable runs over, if that comes to the same. */
static bool pass_border_on(copier *guest, int variable, fy_border border) {
    const fy_draft *d = &guest->f->draft;
    const fy_index_uses *uses = &guest->f->uses[FY_GUEST];
    bool can = !(uses->computed >> variable & 1);
    for (int is_trial = 1; is_trial >= 0 && can; is_trial--) {
        for (int array = 0; array < uses->ir->array_count; array++) {
            if (!(uses->arrays[variable] >> array & 1) || fy_is_linked(d, FY_GUEST, array))
                continue;
            if (is_trial)
                can &= uses->ir->arrays[array].borders == fy_on_all_axes(border) ||
                       fy_takes_any_border(d, array);
            else
                guest->borders[array] = fy_on_all_axes(border);
        }
    }
    return can;
}

static fy_expr *bordered(fy_draft *d, fy_border border, fy_expr *index, int array, int axis) {
    /* The footprint of an index that wraps would be the whole axis. */
    if (border == FY_BORDER_WRAP)
        fy_abandon_draft(d);
    d->ir->has_inner_borders = true;
    return fy_make(&d->build, (fy_expr){FY_BORDER, FERRY_I64, (int)border, .operand_count = 2,
                                        .operands = {fy_clone_expr(&d->build, index),
                                                     fy_draft_extent(d, FY_HOST, array, axis)}});
}

/* A consumer's stores are dropped with the host's. Until then it computes on values that it was
 * never meant to see, so it must have no loop. */
static void drop_outside(copier *guest, int variable) {
    const fy_index_uses *uses = &guest->f->uses[FY_GUEST];
    if (uses->has_loops || !pass_border_on(guest, variable, FY_BORDER_ZERO))
        fy_abandon_draft(&guest->f->draft);
}

/* Puts the guest at the element that the host accesses. Returns whether a load gives that. */
static fy_expr *place_guest(copier *host, const fy_access *access, copier *guest) {
    fy_draft *d = &host->f->draft;
    fy_builder *b = &d->build;
    const fy_ir_array *array = &d->parts[FY_HOST]->arrays[access->array];
    fy_expr *is_inside = fy_make_integer(b, FERRY_BOOL, true);
    for (int axis = 0; axis < array->rank; axis++) {
        int variable = fy_guest_variable_along(d, access->array, axis);
        fy_expr *index = fy_rewrite_expr(&host->rewriter, access->indices[axis]);
        guest->point[variable] = index =
            index->depth > MOST_COPIED_DEPTH ? fy_make_held(b, index) : index;
        if (fy_runs_over_axis(&host->f->uses[FY_HOST], access, axis))
            continue;
        fy_border border = fy_border_along(array->borders, axis);
        if (border == FY_BORDER_NONE) {
            d->recipe->trusts_host = true;
        } else if (d->link->host_produces) {
            drop_outside(guest, variable);
        } else if (border == FY_BORDER_ZERO) {
            fy_expr *clamped = bordered(d, FY_BORDER_CLAMP, index, access->array, axis);
            guest->point[variable] = fy_make_held(b, fy_clone_expr(b, clamped));
            is_inside =
                fy_make_binary(b, FY_AND, is_inside,
                               fy_make_binary(b, FY_EQUAL, clamped, fy_clone_expr(b, index)));
        } else if (array->borders != fy_on_all_axes(border) ||
                   !pass_border_on(guest, variable, border)) {
            guest->point[variable] =
                fy_make_held(b, bordered(d, border, index, access->array, axis));
        }
    }
    return is_inside;
}

/* ---- Overshooting ---- */

/* Runs the guest at indices that may be just outside the temporary, and gives its result. */
static fy_expr *produce_at(copier *host, int array, fy_expr *const *indices) {
    fy_draft *d = &host->f->draft;
    const fy_ir *ir = d->parts[FY_GUEST];
    copier guest = begin_copy(host->f, FY_GUEST);
    for (int id = 0; id < ir->array_count; id++)
        guest.borders[id] = fy_borders_for_overshoot(&ir->arrays[id]);
    for (int axis = 0; axis < d->parts[FY_HOST]->arrays[array].rank; axis++)
        guest.point[fy_guest_variable_along(d, array, axis)] = indices[axis];
    produce(&guest);
    return guest.elements[d->link->twins[array] - 1];
}

static void produce_centres(copier *host, uint32_t arrays) {
    const fy_ir *ir = host->f->draft.parts[FY_HOST];
    for (int array = 0; array < ir->array_count; array++) {
        if (!(arrays >> array & 1))
            continue;
        fy_expr *indices[FERRY_MAX_RANK] = {NULL};
        for (int axis = 0; axis < ir->arrays[array].rank; axis++)
            indices[axis] = host->point[ir->facts->arrays[array].follows[axis]];
        host->centres[array] = produce_at(host, array, indices);
    }
}

static fy_expr *load_by_overshooting(copier *host, const fy_access *access) {
    fy_draft *d = &host->f->draft;
    fy_builder *b = &d->build;
    const fy_ir_array *array = &d->parts[FY_HOST]->arrays[access->array];
    fy_expr *indices[FERRY_MAX_RANK] = {NULL},
            *centre = fy_clone_expr(b, host->centres[access->array]);
    int step = fy_find_step(&host->f->uses[FY_HOST], access);
    if (step == array->rank)
        return centre;
    for (int axis = 0; axis < array->rank; axis++)
        indices[axis] = fy_rewrite_expr(&host->rewriter, access->indices[axis]);
    fy_expr *beyond = fy_clone_expr(b, produce_at(host, access->array, indices));
    fy_expr *clamped = bordered(d, FY_BORDER_CLAMP, indices[step], access->array, step);
    bool is_zero = fy_border_along(array->borders, step) == FY_BORDER_ZERO;
    return fy_make_select(b, fy_make_binary(b, FY_EQUAL, clamped, fy_clone_expr(b, indices[step])),
                          beyond, is_zero ? fy_make_integer(b, centre->type, 0) : centre);
}

/* ---- The host ---- */

static fy_expr *load_within_border(copier *host, const fy_access *access) {
    fy_draft *d = &host->f->draft;
    fy_builder *b = &d->build;
    copier guest = begin_copy(host->f, FY_GUEST);
    fy_expr *is_inside = place_guest(host, access, &guest);
    produce(&guest);
    fy_expr *value = fy_clone_expr(b, guest.elements[d->link->twins[access->array] - 1]);
    return fy_make_select(b, is_inside, value, fy_make_integer(b, value->type, 0));
}

static void replace_load(copier *host, const fy_stmt *load) {
    fy_expr *value = (host->centres[load->access->array] ? load_by_overshooting
                                                         : load_within_border)(host, load->access);
    fy_add_stmt(host->rewriter.builder, FY_ASSIGN, value)->target =
        host->first_variable + load->target;
}

static void replace_store(copier *host, const fy_stmt *store) {
    fy_draft *d = &host->f->draft;
    copier guest = begin_copy(host->f, FY_GUEST);
    guest.elements[d->link->twins[store->access->array] - 1] =
        fy_make_held(&d->build, fy_rewrite_expr(&host->rewriter, store->value));
    place_guest(host, store->access, &guest);
    fy_rewrite_list(&guest.rewriter, d->parts[FY_GUEST]->body);
}

static void replace_access(copier *c, const fy_stmt *stmt) {
    fy_builder *b = c->rewriter.builder;
    fy_expr *element = c->elements[stmt->access->array];
    if (!element)
        (stmt->kind == FY_LOAD ? replace_load : replace_store)(c, stmt);
    else if (stmt->kind == FY_LOAD)
        fy_add_stmt(b, FY_ASSIGN, fy_clone_expr(b, element))->target =
            c->first_variable + stmt->target;
    else
        fy_add_assignment(b, element, fy_rewrite_expr(&c->rewriter, stmt->value));
}

static bool is_linked_access(void *user, const fy_stmt *stmt) {
    const copier *c = user;
    return stmt->access && !stmt->access->is_local &&
           fy_is_linked(&c->f->draft, c->party, stmt->access->array);
}

static bool copy_stmt(fy_rewriter *r, const fy_stmt *stmt) {
    copier *c = (copier *)r;
    r->builder->position = stmt->position;
    if (is_linked_access(c, stmt)) {
        replace_access(c, stmt);
        return true;
    }
    if (stmt->kind == FY_ASSIGN && c->f->uses[c->party].copies[stmt->target] >= 0)
        return true;
    /* A loop's step cannot hold all that a body can. */
    if (c->party == FY_HOST && fy_search(stmt->step, is_linked_access, c))
        fy_abandon_draft(&c->f->draft);
    fy_stmt *made = fy_rewrite_parts(r, stmt);
    fy_access *access = made->access;
    made->target += fy_is_assignment(stmt)   ? c->first_variable
                    : stmt->kind == FY_CLEAR ? c->first_local
                                             : 0;
    if (access)
        access->array = access->is_local ? c->first_local + access->array
                                         : fy_draft_array(&c->f->draft, c->party, access->array,
                                                          c->borders[access->array]);
    return true;
}

/* The host's index variable that is each of the guest's, four bits apiece, if the host reads the
 * temporary at its own point alone; else -1. */
static int64_t own_point_in(const fy_draft *d, int array) {
    const fy_ir *host = d->parts[FY_HOST];
    if (d->link->host_produces || !fy_is_linked(d, FY_HOST, array) || !fy_is_aligned(host, array))
        return -1;
    int64_t point = 0;
    for (int axis = 0; axis < host->arrays[array].rank; axis++)
        point |= (int64_t)host->facts->arrays[array].follows[axis]
                 << 4 * fy_guest_variable_along(d, array, axis);
    return point;
}

/* The guest runs once at such a point, however often the host reads its results. */
static void produce_own_elements(copier *host) {
    const fy_draft *d = &host->f->draft;
    int count = d->parts[FY_HOST]->array_count;
    for (int array = 0; array < count; array++) {
        int64_t point = own_point_in(d, array);
        if (point < 0 || host->elements[array])
            continue;
        copier guest = begin_copy(host->f, FY_GUEST);
        for (int v = 0; v < d->parts[FY_GUEST]->rank; v++)
            guest.point[v] = host->point[point >> 4 * v & 15];
        produce(&guest);
        for (int other = array; other < count; other++)
            if (own_point_in(d, other) == point)
                host->elements[other] = guest.elements[d->link->twins[other] - 1];
    }
}

static void fuse(fuser *f) {
    fy_draft *d = &f->draft;
    fy_begin_draft(d);
    for (fy_party party = 0; party < FY_PARTIES; party++)
        f->uses[party] = fy_find_index_uses(&d->build, d->parts[party]);
    fy_stmt *body = NULL;
    fy_divert(&d->build, &body);
    copier host = begin_copy(f, FY_HOST);
    for (int v = 0; v < d->ir->rank; v++)
        host.point[v] = fy_make_leaf(&d->build, FY_INDEX, FERRY_I64, v);
    produce_own_elements(&host);
    uint32_t overshot = fy_choose_overshoots(d, f->uses);
    d->recipe->overshoots = overshot != 0;
    produce_centres(&host, overshot);
    fy_rewrite_list(&host.rewriter, d->parts[FY_HOST]->body);
    fy_divert(&d->build, NULL);
    fy_finish_draft(d, body);
}

/* Returns 0, or what the draft's `exit` was given. */
static int attempt(fuser *f) {
    switch (setjmp(f->draft.exit)) {
    case 0: fuse(f); return 0;
    case FY_LACKS_MEMORY: return FY_LACKS_MEMORY;
    default: return FY_CANNOT_FUSE;
    }
}

ferry_status fy_fuse(const fy_ir *host, const fy_ir *guest, const fy_link *link, fy_ir **fused,
                     fy_recipe *recipe) {
    if (!(*fused = FY_NEW(fy_ir)))
        return FY_OUT_OF_MEMORY();
    *recipe = (fy_recipe){0};
    fuser f = {{.parts = {host, guest}, .link = link, .ir = *fused, .recipe = recipe}};
    int failure = attempt(&f);
    fy_builder_free(&f.draft.build);
    if (failure) {
        fy_ir_free(*fused);
        *fused = NULL;
    }
    return failure == FY_LACKS_MEMORY ? FY_OUT_OF_MEMORY() : FERRY_OK;
}
