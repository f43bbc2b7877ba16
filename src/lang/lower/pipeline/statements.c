/* The body of a pipeline: declarations, calls, ifs and loops. */
#include "lang/lower/pipeline/pipeline.h"

/* Which names are arrays was settled without regard to scope, so none may hide another. */
static void refuse_hiding(fy_lowering *lw, const fy_token *name) {
    const fy_symbol *hidden = lw->visible[name->name->id];
    if (hidden)
        FY_REJECT(lw, name, "'%s' is already declared, on line %d", name->text,
                  hidden->name->place.position.line);
}

/* The host finds it as the pipeline runs, since it depends on the job. */
static fy_expr *lower_batch_bytes(fy_pipeline *p, const fy_term *call, ferry_type type) {
    fy_check_argument_count(p->lw, call, 0);
    if (type != FERRY_I64)
        FY_REJECT(p->lw, call->token, "'batch_bytes' gives an i64");
    fy_expr *bytes = fy_take_scalar(p, call->token, FERRY_I64);
    fy_add_step(p, FY_BATCH_BYTES_STEP, call->token)->scalar = bytes->id;
    return bytes;
}

static void lower_declaration(fy_pipeline *p, const fy_declaration *declaration) {
    fy_lowering *lw = p->lw;
    const fy_term *value = declaration->value;
    ferry_type type = fy_resolve_type(lw, &declaration->type);
    if (value && declaration->rank > 0)
        FY_REJECT(lw, value->token, "a temporary has no initialiser; fill '%s' with a kernel",
                  declaration->name->text);
    refuse_hiding(lw, declaration->name);
    if (value && !fy_mentions_array(lw, value)) {
        fy_declare_frozen(lw, declaration->name,
                          fy_is_batch_bytes(value) ? lower_batch_bytes(p, value, type)
                                                   : fy_lower_pipeline_value(p, value, type),
                          "a constant of the pipeline");
        return;
    }
    fy_subarray *view = FY_MAKE(&lw->attempt, fy_subarray, 1);
    view->access.array = value ? fy_compute_temporary(p, declaration, type, value)
                               : fy_add_temporary(p, declaration, type);
    fy_declare(lw, declaration->name)->view = view;
}

static void lower_statement(fy_pipeline *p, const fy_statement *statement);

static const fy_statement *first_of(const fy_statement *body) {
    return body && body->kind == FY_STATEMENT_BLOCK ? body->body : body;
}

/* ---- Ifs ---- */

static void lower_arm(fy_pipeline *p, const fy_statement *arm, fy_expr *test) {
    fy_expr *outer = p->condition;
    p->condition =
        fy_make_select(&p->lw->build, outer, test, fy_make_integer(&p->lw->build, FERRY_BOOL, 0));
    for (arm = first_of(arm); arm; arm = arm->next) {
        if (arm->kind == FY_STATEMENT_DECLARATION)
            FY_REJECT(p->lw, arm->token, "in a pipeline, declare this before the 'if'");
        lower_statement(p, arm);
    }
    p->condition = outer;
}

/* The arms may change what a condition has read, so a scalar keeps its outcome. */
static fy_expr *add_test(fy_pipeline *p, const fy_token *at, fy_expr *condition) {
    fy_read_on_host(p);
    fy_expr *outcome = fy_take_scalar(p, at, FERRY_BOOL);
    fy_ir_step *step = fy_add_step(p, FY_TEST_STEP, at);
    step->scalar = outcome->id;
    step->value = condition;
    return outcome;
}

/* Afterwards an array has values if it has after both arms. */
static void lower_if(fy_pipeline *p, const fy_statement *statement) {
    fy_lowering *lw = p->lw;
    uint64_t in_use = p->in_use;
    int count = lw->ir->array_count + lw->ir->temporary_count;
    fy_expr *test = fy_lower_pipeline_value(p, statement->value, FERRY_BOOL);
    if (p->reads)
        test = add_test(p, statement->token, test);
    bool *other = FY_MAKE(&lw->attempt, bool, count);
    for (int i = 0; i < count; i++)
        other[i] = p->arrays[i].has_values;
    lower_arm(p, statement->body, test);
    for (int i = 0; i < count; i++) {
        bool before = other[i];
        other[i] = p->arrays[i].has_values;
        p->arrays[i].has_values = before;
    }
    lower_arm(p, statement->otherwise, fy_make_not(&lw->build, test));
    for (int i = 0; i < count; i++) {
        fy_charge(lw);
        p->arrays[i].has_values &= other[i];
    }
    p->in_use = in_use;
}

/* ---- Loops ---- */

static fy_ir_step *open_loop(fy_pipeline *p, const fy_statement *statement) {
    const fy_token *name = statement->counter;
    fy_expr *value = name ? fy_lower_pipeline_index(p, statement->value, "a loop's count")
                          : fy_lower_pipeline_value(p, statement->value, FERRY_BOOL);
    fy_read_on_host(p);
    if (!name && !p->reads && !fy_is_constant(value))
        FY_REJECT(p->lw, statement->value->token,
                  "no call can change this condition, since it reads no array; use 'if' or 'for'");
    fy_ir_step *loop = fy_add_step(p, name ? FY_FOR_STEP : FY_WHILE_STEP, statement->token);
    loop->value = value;
    if (name) {
        fy_expr *counter = fy_take_scalar(p, name, FERRY_I64);
        refuse_hiding(p->lw, name);
        fy_declare_frozen(p->lw, name, counter, "a loop's counter");
        loop->scalar = counter->id;
    }
    return loop;
}

/* What the body writes counts as written afterwards. With no rounds, it keeps what it held. */
static void lower_loop(fy_pipeline *p, const fy_statement *statement) {
    fy_lowering *lw = p->lw;
    fy_expr *outer = p->condition;
    uint64_t in_use = p->in_use;
    fy_open_scope(lw);
    fy_ir_step *loop = open_loop(p, statement);
    p->condition = fy_make_integer(&lw->build, FERRY_BOOL, 1);
    p->loop_depth++;
    p->epoch++;
    for (const fy_statement *each = first_of(statement->body); each; each = each->next)
        lower_statement(p, each);
    loop->end = lw->ir->step_count;
    p->epoch++;
    p->loop_depth--;
    p->condition = outer;
    p->in_use = in_use;
    fy_close_scope(lw);
}

static void lower_expression(fy_pipeline *p, const fy_term *term) {
    if (term->kind != FY_TERM_CALL)
        FY_REJECT(p->lw, term->token,
                  "a pipeline holds only declarations, calls, ifs and loops; %s",
                  term->assigns ? "nothing in it can be assigned to" : "this is none of those");
    if (fy_is_swap(term))
        fy_lower_swap(p, term);
    else
        fy_lower_call(p);
}

static void lower_statement(fy_pipeline *p, const fy_statement *statement) {
    p->lw->at = statement->token;
    switch (statement->kind) {
    case FY_STATEMENT_DECLARATION:
        for (const fy_declaration *each = statement->declarations; each; each = each->next)
            lower_declaration(p, each);
        break;
    case FY_STATEMENT_IF: lower_if(p, statement); break;
    case FY_STATEMENT_FOR: lower_loop(p, statement); break;
    case FY_STATEMENT_BREAK:
        if (p->loop_depth == 0)
            FY_REJECT(p->lw, statement->token, "'break' is not inside a loop");
        fy_add_step(p, FY_BREAK_STEP, statement->token);
        break;
    case FY_STATEMENT_EXPRESSION:
        if (statement->value)
            lower_expression(p, statement->value);
        break;
    default:
        FY_REJECT(
            p->lw, statement->token,
            "a pipeline holds only declarations, calls, ifs and loops, so it cannot have '%s'",
            statement->token->text);
    }
}

void fy_lower_pipeline(fy_lowering *lw) {
    const fy_definition *definition = lw->root.definition;
    fy_ir *ir = lw->ir;
    fy_pipeline *p = FY_MAKE(&lw->attempt, fy_pipeline, 1);
    *p = (fy_pipeline){lw, definition->kernel,
                       .condition = fy_make_integer(&lw->build, FERRY_BOOL, 1), .epoch = 1};
    int most = ir->array_count + p->syntax->temporary_count, count = 0;
    p->arrays = FY_MAKE(&lw->attempt, fy_pipeline_array, most);
    p->lifetimes = FY_MAKE(&lw->attempt, fy_lifetime, most);
    ir->temporaries = FY_KEEP(lw, fy_ir_array, p->syntax->temporary_count);
    ir->steps = FY_KEEP(lw, fy_ir_step, p->syntax->step_count);
    for (int id = 0; id < ir->scalar_count; id++)
        p->in_use |= (uint64_t)1 << id;
    lw->read_element = fy_read_element;
    lw->pipeline = p;
    for (const fy_declaration *each = definition->parameters; each; each = each->next)
        if (fy_is_array(each))
            p->arrays[count++] =
                (fy_pipeline_array){each, fy_resolve_type(lw, &each->type),
                                    each->role == FERRY_IN || each->role == FERRY_INOUT};
    for (const fy_statement *each = definition->body->body; each; each = each->next)
        lower_statement(p, each);
    for (int i = 0; i < count; i++) {
        if (p->arrays[i].has_values)
            continue;
        fy_blame_swap(lw, &p->arrays[i], p->arrays[i].declaration->name);
        FY_REJECT(lw, p->arrays[i].declaration->name, "no call writes the output '%s'",
                  ir->arrays[i].name);
    }
}
