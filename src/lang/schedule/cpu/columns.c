#include "lang/schedule/cpu/columns.h"

enum { MOST_TABLES = 16 };

/* The builder adds to the new body. */
typedef struct tabulator {
    fy_pass_rewriter pass;
    fy_dependence *dependence;
    fy_stmt **filling,
        **look_ups; /* the ends of the code that fills the tables, and that reads them */
    fy_expr *column;
    int table_count, tables[MOST_TABLES];
} tabulator;

static fy_expr *look_up(fy_rewriter *r, const fy_expr *expr) {
    tabulator *t = (tabulator *)r;
    fy_scheduler *s = t->pass.s;
    if (t->table_count == MOST_TABLES || !fy_is_costly_column(t->dependence, expr))
        return NULL;
    int table = t->tables[t->table_count++] =
        fy_make_local(&s->build, (fy_ir_local){"columns", expr->type, 1, {FY_HELD_ROW}});
    fy_access element = fy_element(table, t->column);
    element.id = -1;
    fy_stmt **tail = fy_divert(&s->build, t->filling);
    fy_store(s, element, (fy_expr *)expr);
    t->filling = fy_divert(&s->build, tail);
    tail = fy_divert(&s->build, t->look_ups);
    fy_expr *value = DECLARE(VARIABLE("column", expr->type), 0);
    fy_add_at(s, FY_LOAD, element, NULL)->target = value->id;
    t->look_ups = fy_divert(&s->build, tail);
    return value;
}

/* Only the assignments of the outermost list are copied, so all others count as data. */
static bool pin(void *user, const fy_stmt *stmt) {
    if (fy_declares_or_assigns(stmt))
        ((fy_dependence *)user)->sources[stmt->target] |= FY_ON_DATA;
    return false;
}

static bool pin_nested(fy_scheduler *s, fy_dependence *d, const fy_stmt *body) {
    for (const fy_stmt *stmt = body; stmt; stmt = stmt->next) {
        if (stmt->kind == FY_LOAD)
            pin(d, stmt);
        fy_search(stmt->body, pin, d);
        fy_search(stmt->otherwise, pin, d);
        fy_search(stmt->step, pin, d);
    }
    return fy_trace_dependence(d, body, s->build.local_count);
}

/* What the body no longer needs is left for the C compiler to drop. */
static void split_body(tabulator *t, const fy_stmt *body) {
    fy_builder *b = &t->pass.s->build;
    fy_rewriter copier = {b};
    for (const fy_stmt *stmt = body; stmt; stmt = stmt->next) {
        bool is_column = fy_declares_or_assigns(stmt) &&
                         fy_is_alike_in_rows(t->dependence, fy_stmt_sources(t->dependence, stmt));
        fy_rewrite_parts(is_column ? &copier : &t->pass.rewriter, stmt);
        if (is_column) {
            fy_stmt **tail = fy_divert(b, t->filling);
            fy_rewrite_parts(&copier, stmt);
            t->filling = fy_divert(b, tail);
        }
    }
}

const fy_stmt *fy_tabulate_columns(const fy_loop_nest *nest, const fy_stmt *body) {
    fy_scheduler *s = nest->s;
    int inner = s->schedule->inner;
    fy_expr *first = nest->first[inner];
    fy_stmt *filling = NULL, *look_ups = NULL, *rest = NULL;
    tabulator t = {{{&s->build, .expr = look_up}, s},
                   fy_find_dependence(s, body),
                   &filling,
                   &look_ups,
                   SUB(fy_make_leaf(&s->build, FY_INDEX, s->schedule->index_type, inner), first)};
    if (!t.dependence || !pin_nested(s, t.dependence, body))
        return body;
    fy_stmt **tail = fy_divert(&s->build, &rest);
    split_body(&t, body);
    fy_divert(&s->build, tail);
    for (int i = 0; i < t.table_count; i++)
        STATEMENT(FY_ALLOCATE)->target = t.tables[i];
    FOR (s->indices[inner], first, ADD(first, nest->size[inner]), 1, FY_KEEP_ROLLED)
        fy_add_invocation(s, filling, (fy_invocation_form){0});
    *t.look_ups = rest;
    return look_ups;
}
