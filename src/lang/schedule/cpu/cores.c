#include "lang/schedule/cpu/cores.h"

#include "lang/schedule/borders.h"
#include "lang/schedule/cpu/dependence.h"

/* GCC unrolls each loop over the lanes, and its time grows with the square of their stores. */
enum { MOST_UNROLLED_STORES = 16 };

typedef struct carried {
    int assignments;
    bool is_set, is_read; /* by the statements in hand */
    bool is_stale;        /* an earlier stage has set it */
    bool is_of_row;       /* the header sets it, alike for the whole row */
    int lanes;            /* its local array, plus 1; or 0 */
} carried;

/* A piece of a row, which goes through each stage in turn. */
typedef struct row_piece {
    fy_scheduler *s;
    const fy_stmt *header, *loads; /* each stage repeats the constants that come before the loads */
    carried *variables;
    fy_expr *first, *count, *lane;
} row_piece;

/* Dense accesses whose rows have been found, borders and all. */
typedef struct placed_list {
    fy_stmt *list;
    fy_expr *is_valid; /* wherever `inner` is within the interior's range */
} placed_list;

/* ---- Variables ---- */

static bool count_assignment(void *user, const fy_stmt *stmt) {
    if (fy_declares_or_assigns(stmt))
        ((row_piece *)user)->variables[stmt->target].assignments++;
    return false;
}

static void note_reads(const row_piece *p, const fy_expr *expr) {
    if (expr && expr->op == FY_VARIABLE && expr->id < p->s->schedule->ir->variable_count)
        p->variables[expr->id].is_read = true;
    for (int i = 0; expr && i < expr->operand_count; i++)
        note_reads(p, expr->operands[i]);
}

/* The statements are flat. */
static void note_uses(const row_piece *p, const fy_stmt *stmt, const fy_stmt *end) {
    for (int id = 0; id < p->s->schedule->ir->variable_count; id++)
        p->variables[id].is_set = p->variables[id].is_read = false;
    for (; stmt != end; stmt = stmt->next) {
        note_reads(p, stmt->value);
        for (int axis = 0; stmt->access && axis < FERRY_MAX_RANK; axis++)
            note_reads(p, stmt->access->indices[axis]);
        if (fy_declares_or_assigns(stmt))
            p->variables[stmt->target].is_set = true;
    }
}

/* Lanes past the end of a piece go through the core too, so they start with values. */
static void allocate_lanes(const row_piece *p, const fy_stmt *stage, const fy_stmt *end) {
    fy_scheduler *s = p->s;
    note_uses(p, stage, end);
    for (int id = 0; id < s->schedule->ir->variable_count; id++) {
        carried *own = &p->variables[id];
        if (own->is_stale && own->is_read && !own->lanes) {
            own->lanes = 1 + fy_add_array(s, "lanes", s->build.variables[id].type, FY_LANES,
                                          FY_PRIVATE_SPACE);
            STATEMENT(FY_CLEAR)->target = own->lanes - 1;
        }
        own->is_stale |= own->is_set;
    }
}

static void copy_statements(fy_scheduler *s, const fy_stmt *stmt, const fy_stmt *end) {
    for (; stmt != end; stmt = stmt->next) {
        fy_stmt alone = *stmt;
        alone.next = NULL;
        fy_add_copy(s, &alone, (fy_invocation_form){0});
    }
}

/* ---- Rows ---- */

/* Whether an expression reads nothing but constants and, as asked, `inner` or what a row fixes. */
static bool reads_only(const row_piece *p, const fy_expr *expr, bool inner) {
    bool holds = expr->op == FY_VARIABLE ? !inner && p->variables[expr->id].is_of_row
                 : expr->op == FY_INDEX  ? inner == (expr->id == p->s->schedule->inner)
                                         : true;
    for (int i = 0; i < expr->operand_count; i++)
        holds = holds && reads_only(p, expr->operands[i], inner);
    return holds;
}

static void add_row_values(const row_piece *p) {
    for (const fy_stmt *stmt = p->header; stmt != p->loads; stmt = stmt->next) {
        carried *own = &p->variables[stmt->target];
        own->is_of_row = reads_only(p, stmt->value, false);
        if (own->is_of_row)
            copy_statements(p->s, stmt, stmt->next);
    }
}

/* The place that an earlier access has for the same index, or NULL. */
static fy_expr *find_place(const fy_stmt *given, const fy_stmt *made, const fy_access *access,
                           int axis) {
    for (; given->access != access; given = given->next, made = made->next)
        if (given->access && given->access->array == access->array &&
            fy_is_same_index(given->access->indices[axis], access->indices[axis]))
            return made->access->indices[axis];
    return NULL;
}

static placed_list place_rows(const row_piece *p, const fy_stmt *given) {
    fy_scheduler *s = p->s;
    placed_list made = {NULL, VARIABLE("is_valid", FERRY_BOOL)};
    fy_stmt *places = NULL, **tail = fy_divert(&s->build, &made.list);
    fy_rewrite_list(&(fy_rewriter){&s->build}, given);
    fy_divert(&s->build, &places);
    DECLARE(made.is_valid, TRUTH(true));
    const fy_stmt *old = given;
    for (fy_stmt *stmt = made.list; old; stmt = stmt->next, old = old->next) {
        for (int axis = 0; stmt->access && axis < fy_access_rank(&s->ir, old->access); axis++) {
            fy_expr **place = &stmt->access->indices[axis];
            stmt->access->addressing = FY_BY_PLACE;
            if (!reads_only(p, *place, false)) {
                if (!reads_only(p, *place, true))
                    SET(made.is_valid, AND(made.is_valid, fy_outer_loops_are_interior(
                                                              s, s->schedule->loop_count - 1)));
                *place = fy_place_along(s, old->access, axis);
            } else if (!(*place = find_place(given, made.list, old->access, axis))) {
                *place = LET("k", fy_unchecked_place(s, old->access, axis));
                SET(made.is_valid, AND(made.is_valid, fy_is_within(s, stmt->access, axis)));
            }
        }
    }
    fy_divert(&s->build, tail);
    copy_statements(s, places, NULL);
    return made;
}

/* ---- Stages ---- */

/* Runs some statements, whose uses have been noted, in the first `count` lanes. */
static void add_stage(const row_piece *p, const fy_stmt *stage, const fy_stmt *end, fy_expr *count,
                      fy_hint hint) {
    fy_scheduler *s = p->s;
    int variables = s->schedule->ir->variable_count;
    FOR (p->lane, 0, count, 1, hint) {
        DECLARE(s->indices[s->schedule->inner], ADD(p->first, p->lane));
        copy_statements(s, p->header, p->loads);
        for (int id = 0; id < variables; id++)
            if (p->variables[id].lanes && p->variables[id].is_read)
                fy_add_at(s, FY_LOAD, fy_element(p->variables[id].lanes - 1, p->lane), NULL)
                    ->target = id;
        copy_statements(s, stage, end);
        for (int id = 0; id < variables; id++)
            if (p->variables[id].lanes && p->variables[id].is_set)
                fy_store(s, fy_element(p->variables[id].lanes - 1, p->lane),
                         fy_make_leaf(&s->build, FY_VARIABLE, s->build.variables[id].type, id));
    }
}

/* Each dense store has its own loop, since a compiler cannot tell that their rows are apart. */
static void add_stages(const row_piece *p, fy_core_parts parts, fy_expr *is_dense,
                       placed_list loads, placed_list stores) {
    fy_scheduler *s = p->s;
    note_uses(p, p->loads, NULL);
    IF (AND(is_dense, loads.is_valid))
        add_stage(p, loads.list, NULL, EXPR(FY_LANES), FY_NO_HINT);
    ELSE ()
        add_stage(p, parts.before->otherwise, NULL, p->count, FY_NO_HINT);
    note_uses(p, parts.before->next, parts.after);
    add_stage(p, parts.before->next, parts.after, EXPR(FY_LANES), FY_NO_HINT);
    IF (AND(is_dense, stores.is_valid)) {
        int count = 0;
        for (const fy_stmt *store = stores.list; store; store = store->next)
            count++;
        for (const fy_stmt *store = stores.list; store; store = store->next) {
            note_uses(p, store, store->next);
            add_stage(p, store, store->next, EXPR(FY_LANES),
                      count > MOST_UNROLLED_STORES ? FY_KEEP_ROLLED : FY_NO_HINT);
        }
    }
    ELSE () {
        note_uses(p, parts.after->body, NULL);
        add_stage(p, parts.after->otherwise, NULL, p->count, FY_NO_HINT);
    }
}

void fy_add_row_around_core(const fy_loop_nest *nest) {
    fy_scheduler *s = nest->s;
    const fy_schedule *schedule = s->schedule;
    int inner = schedule->inner;
    fy_core_parts parts = fy_parts_around_core(nest->edge);
    row_piece p = {s, parts.before->body, parts.before->body,
                   FY_BUILD(&s->build, carried, schedule->ir->variable_count)};
    fy_search(s->schedule->ir->body, count_assignment, &p);
    while (p.loads && p.loads->kind == FY_ASSIGN && p.variables[p.loads->target].assignments == 1)
        p.loads = p.loads->next;
    for (int id = 0; id < schedule->ir->variable_count; id++)
        STATEMENT(FY_DECLARE)->target = id;
    allocate_lanes(&p, p.loads, NULL);
    allocate_lanes(&p, parts.before->next, parts.after);
    allocate_lanes(&p, parts.after->body, NULL);
    add_row_values(&p);
    placed_list loads = place_rows(&p, p.loads), stores = place_rows(&p, parts.after->body);

    fy_expr *end = LET("end", ADD(nest->first[inner], nest->size[inner]));
    fy_expr *low = LET("low", MOST(fy_of_index(s, inner, "low"), nest->first[inner]));
    fy_expr *high = LET("high", LEAST(fy_of_index(s, inner, "high"), end));
    fy_expr *has_span =
        LET("has_span", AND(NE(PARAMETER("dense"), 0), LE(FY_LANES, SUB(high, low))));
    p.first = LET("first", nest->first[inner]);
    p.lane = VARIABLE("lane", p.first->type);
    WITHIN (fy_enter(&s->build, FY_LOOP, LT(p.first, end))) {
        fy_expr *is_dense =
            LET("is_dense", AND(has_span, AND(LE(low, p.first), LT(p.first, high))));
        /* The last piece of the span overlaps the one before. */
        SET(p.first, SELECT(is_dense, LEAST(p.first, SUB(high, FY_LANES)), p.first));
        fy_expr *stop = SELECT(AND(has_span, LT(p.first, low)), low, end);
        p.count = LET("count", LEAST(SUB(stop, p.first), FY_LANES));
        add_stages(&p, parts, is_dense, loads, stores);
        SET(p.first, ADD(p.first, p.count));
    }
}
