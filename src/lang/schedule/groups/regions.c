#include "lang/schedule/groups/regions.h"

#include "base/math.h"
#include "lang/ir/uniformity.h"
#include "lang/schedule/addresses.h"

/* A variable or a local array. Regions are numbered from 1. */
typedef struct slot {
    bool is_used;
    int first_region, last_region; /* to mention it, or 0 */
    int lanes;                     /* the array that has it for every lane, if it needs one */
    int declared_in, set_in;       /* the last regions for which those have been found */
    struct slot *next_set;         /* in the region in hand */
} slot;

typedef struct cutter {
    fy_pass_rewriter pass;
    fy_uniformity uniformity;
    int variable_count;
    slot *slots;                /* the variables, and then the local arrays */
    int region;                 /* the one in hand; else the last */
    fy_stmt *open, **open_tail; /* its statements so far */
    fy_expr *lane;              /* the position of the one in hand, in C order */
    slot *set;                  /* the variables that the region sets, and that outlive it */
} cutter;

typedef void slot_visitor(cutter *c, int id, bool is_set);

static bool varies(const cutter *c, int id) {
    return id < c->variable_count ? c->uniformity.variables[id]
                                  : c->uniformity.locals[id - c->variable_count];
}

static bool is_shared(const cutter *c, int id) {
    return id >= c->variable_count &&
           c->pass.s->build.locals[id - c->variable_count].space == FY_GROUP_SPACE;
}

static bool outlives_region(const cutter *c, int id) {
    return varies(c, id) && !is_shared(c, id) &&
           c->slots[id].first_region != c->slots[id].last_region;
}

/* -1 if it sets none. */
static int slot_set_by(const cutter *c, const fy_stmt *stmt) {
    if (fy_declares_or_assigns(stmt))
        return stmt->target;
    if (stmt->kind == FY_CLEAR)
        return c->variable_count + stmt->target;
    return stmt->access && stmt->access->is_local ? c->variable_count + stmt->access->array : -1;
}

static void visit_reads(cutter *c, const fy_expr *expr, slot_visitor *visit) {
    if (expr && expr->op == FY_VARIABLE)
        visit(c, expr->id, false);
    for (int i = 0; expr && i < expr->operand_count; i++)
        visit_reads(c, expr->operands[i], visit);
}

/* Visits what the statement mentions, and what those within it do. */
static void visit_slots(cutter *c, const fy_stmt *stmt, slot_visitor *visit) {
    const fy_access *access = stmt->access;
    visit_reads(c, stmt->value, visit);
    for (int i = 0; i < stmt->operand_count; i++)
        visit_reads(c, stmt->operands[i], visit);
    for (int axis = 0; access && axis < FERRY_MAX_RANK; axis++)
        visit_reads(c, access->indices[axis], visit);
    if (access && access->is_local)
        visit(c, c->variable_count + access->array, false);
    if (slot_set_by(c, stmt) >= 0)
        visit(c, slot_set_by(c, stmt), true);
    const fy_stmt *lists[] = {stmt->body, stmt->otherwise, stmt->step};
    for (int i = 0; i < FY_COUNT_OF(lists); i++)
        for (const fy_stmt *inner = lists[i]; inner; inner = inner->next)
            visit_slots(c, inner, visit);
}

/* ---- Cutting a body into regions, each of which becomes an FY_BLOCK ---- */

static void note_use(cutter *c, int id, bool is_set) {
    (void)is_set;
    slot *own = &c->slots[id];
    own->first_region = own->first_region ? own->first_region : c->region;
    own->last_region = c->region;
}

static void add_to_region(cutter *c, const fy_stmt *stmt) {
    fy_builder *b = &c->pass.s->build;
    if (!c->open) {
        c->region++;
        c->open_tail = &c->open;
    }
    visit_slots(c, stmt, note_use);
    fy_stmt **tail = fy_divert(b, c->open_tail);
    fy_rewrite_parts(&(fy_rewriter){b}, stmt);
    c->open_tail = fy_divert(b, tail);
}

static void close_region(cutter *c) {
    fy_scheduler *s = c->pass.s;
    if (c->open)
        STATEMENT(FY_BLOCK)->body = c->open;
    c->open = NULL;
}

static bool is_done_once(const cutter *c, const fy_stmt *stmt) {
    int id = slot_set_by(c, stmt);
    if (id >= 0)
        return !varies(c, id) || (stmt->kind == FY_CLEAR && is_shared(c, id));
    return !stmt->access && !fy_diverges_in_group(&c->uniformity, stmt);
}

/* Whether a statement that is done once can go before the open region, and so need not end it. */
static bool can_go_first(const cutter *c, const fy_stmt *stmt) {
    int id = slot_set_by(c, stmt);
    return id >= 0 && id < c->variable_count && c->slots[id].last_region != c->region;
}

static fy_stmt *cut(cutter *c, const fy_stmt *list) {
    fy_builder *b = &c->pass.s->build;
    fy_stmt *made = NULL, **tail = fy_divert(b, &made);
    for (const fy_stmt *stmt = list; stmt; stmt = stmt->next) {
        if (!is_done_once(c, stmt)) {
            add_to_region(c, stmt);
            continue;
        }
        if (!can_go_first(c, stmt))
            close_region(c);
        if (stmt->kind == FY_BARRIER)
            continue;
        fy_stmt head = *stmt;
        head.body = head.otherwise = head.step = NULL;
        fy_stmt *copy = fy_rewrite_parts(&(fy_rewriter){b}, &head);
        if (stmt->kind == FY_IF || stmt->kind == FY_LOOP) {
            copy->body = cut(c, stmt->body);
            copy->otherwise = cut(c, stmt->otherwise);
            copy->step = cut(c, stmt->step);
        }
    }
    close_region(c);
    fy_divert(b, tail);
    return made;
}

/* ---- Loops and declarations ---- */

static fy_expr *variable_of(fy_scheduler *s, int id) {
    return fy_make_leaf(&s->build, FY_VARIABLE, s->build.variables[id].type, id);
}

static void declare(cutter *c, int id) {
    fy_scheduler *s = c->pass.s;
    if (id < c->variable_count)
        DECLARE(variable_of(s, id), fy_make_integer(&s->build, s->build.variables[id].type, 0));
    else
        STATEMENT(FY_ALLOCATE)->target = id - c->variable_count;
}

static void declare_in_region(cutter *c, int id, bool is_set) {
    fy_scheduler *s = c->pass.s;
    slot *own = &c->slots[id];
    bool is_variable = id < c->variable_count, outlives = outlives_region(c, id);
    if (!varies(c, id) || is_shared(c, id) || (outlives && !is_variable))
        return;
    if (own->declared_in != c->region) {
        declare(c, id);
        if (outlives && own->first_region != c->region)
            fy_add_at(s, FY_LOAD, fy_element(own->lanes, c->lane), NULL)->target = id;
    }
    own->declared_in = c->region;
    if (outlives && is_set && own->set_in != c->region) {
        own->set_in = c->region;
        own->next_set = c->set;
        c->set = own;
    }
}

/* A region that is all `if (lane < k)` or `if (lane == k)` need not visit the lanes after that. */
static fy_expr *count_active(const cutter *c, const fy_stmt *only, int lane) {
    fy_scheduler *s = c->pass.s;
    int lanes = fy_count_lanes(&s->ir, lane);
    if (only->kind != FY_IF || only->otherwise || only->next ||
        (only->value->op != FY_LESS && only->value->op != FY_EQUAL))
        return EXPR(lanes);
    const fy_expr *tested = only->value->operands[0];
    fy_expr *limit = only->value->operands[1];
    tested = tested->op == FY_CONVERT ? tested->operands[0] : tested;
    if (tested->op != FY_INDEX || tested->id != lane || fy_is_float(limit->type) ||
        fy_varies_in_group(&c->uniformity, limit))
        return EXPR(lanes);
    int is_inclusive = only->value->op == FY_EQUAL;
    return ADD(MOST(LEAST(limit, lanes - is_inclusive), 0), is_inclusive);
}

/* Adds the loops from that of `lane` inwards. */
static void add_region(cutter *c, const fy_stmt *region, int lane) {
    fy_scheduler *s = c->pass.s;
    if (lane < s->ir.rank) {
        FOR (s->indices[lane], 0, count_active(c, region->body, lane), 1, FY_NO_HINT)
            add_region(c, region, lane + 1);
        return;
    }
    c->region++;
    c->set = NULL;
    visit_slots(c, region, declare_in_region);
    fy_rewrite_list(&c->pass.rewriter, region->body);
    for (const slot *own = c->set; own; own = own->next_set)
        fy_store(s, fy_element(own->lanes, c->lane), variable_of(s, (int)(own - c->slots)));
}

/* An element of a local array that outlives its region lies beside those of the other lanes. */
static fy_access element_for_lane(const cutter *c, int local, fy_expr *position) {
    fy_scheduler *s = c->pass.s;
    position = AS(s->schedule->index_type, position);
    return fy_element(c->slots[c->variable_count + local].lanes,
                      ADD(MUL(position, fy_lanes_in_group(&s->ir)), c->lane));
}

static bool spread_over_lanes(fy_rewriter *r, const fy_stmt *stmt) {
    cutter *c = (cutter *)r;
    fy_scheduler *s = c->pass.s;
    const fy_access *access = stmt->access;
    if (stmt->kind == FY_BLOCK) {
        add_region(c, stmt, fy_outer_rank(&s->ir));
    } else if (stmt->kind == FY_DECLARE) {
        fy_rewrite_parts(r, stmt)->kind = FY_ASSIGN;
    } else if (stmt->kind == FY_CLEAR && outlives_region(c, c->variable_count + stmt->target)) {
        fy_expr *k = VARIABLE("k", FERRY_I32);
        FOR (k, 0, (int)fy_local_size(&s->build.locals[stmt->target]), 1, FY_NO_HINT)
            fy_store(s, element_for_lane(c, stmt->target, k), EXPR(0));
    } else if (access && access->is_local &&
               outlives_region(c, c->variable_count + access->array)) {
        *fy_rewrite_parts(r, stmt)->access =
            element_for_lane(c, access->array, fy_position_in_local(s, access));
    } else {
        return false;
    }
    return true;
}

static void mark_used(cutter *c, int id, bool is_set) {
    (void)is_set;
    c->slots[id].is_used = true;
}

static void declare_for_group(cutter *c, int id) {
    fy_scheduler *s = c->pass.s;
    int lanes = fy_lanes_in_group(&s->ir);
    if (!varies(c, id)) {
        declare(c, id);
    } else if (outlives_region(c, id) && id < c->variable_count) {
        fy_ir_variable own = s->build.variables[id];
        c->slots[id].lanes =
            fy_add_array(s, own.name ? own.name : "lanes", own.type, lanes, FY_PRIVATE_SPACE);
    } else if (outlives_region(c, id)) {
        fy_ir_local own = s->build.locals[id - c->variable_count];
        c->slots[id].lanes =
            fy_add_array(s, own.name, own.type, lanes * (int)fy_local_size(&own), FY_PRIVATE_SPACE);
    }
}

const fy_stmt *fy_loop_over_lanes(fy_scheduler *s, const fy_stmt *body) {
    /* The builder's tables may have moved since the last pass. */
    s->ir.locals = s->build.locals;
    int count = s->ir.variable_count + s->ir.local_count;
    cutter c = {{{&s->build, spread_over_lanes}, s},
                fy_find_uniformity(&s->build, &s->ir, body),
                s->ir.variable_count,
                FY_BUILD(&s->build, slot, count + 1),
                .lane = AS(s->schedule->index_type, 0)};
    for (int lane = fy_outer_rank(&s->ir); lane < s->ir.rank; lane++)
        c.lane = ADD(MUL(c.lane, fy_count_lanes(&s->ir, lane)), s->indices[lane]);
    fy_stmt whole = {FY_BLOCK, .body = cut(&c, body)};
    visit_slots(&c, &whole, mark_used);
    fy_stmt *made = NULL, **tail = fy_divert(&s->build, &made);
    for (int id = 0; id < count; id++)
        if (c.slots[id].is_used)
            declare_for_group(&c, id);
    c.region = 0;
    fy_rewrite_list(&c.pass.rewriter, whole.body);
    fy_divert(&s->build, tail);
    return made;
}
