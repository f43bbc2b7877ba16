#include "lang/fuse/draft.h"

#include "base/math.h"
#include "lang/footprint.h"
#include "lang/fuse/index_uses.h"
#include "lang/ir/rewriter.h"

#include <stdio.h>
#include <string.h>

/* These keep a fused kernel quick to compile, and well within any device's limits. */
enum { MOST_NODES = 16000, MOST_DEPTH = 24, MOST_AXES = 40, AMPLE_LOCAL_BYTES = 1024 };

void fy_abandon_draft(fy_draft *d) {
    longjmp(d->exit, FY_CANNOT_FUSE);
}

static void lack_memory(fy_builder *b) {
    longjmp(((fy_draft *)b)->exit, FY_LACKS_MEMORY);
}

static void count_node(fy_builder *b) {
    if (++((fy_draft *)b)->nodes > MOST_NODES)
        fy_abandon_draft((fy_draft *)b);
}

static const char *keep_text(fy_draft *d, const char *text) {
    return text ? memcpy(FY_BUILD(&d->build, char, strlen(text) + 1), text, strlen(text)) : NULL;
}

static bool same_origin(fy_origin a, fy_origin b) {
    return a.party == b.party && a.id == b.id && a.axis == b.axis;
}

/* The host's first array that is the same as one of the guest's, or -1. */
static int twin_of(const fy_draft *d, int array) {
    const uint8_t *twin = memchr(d->link->twins, array + 1, sizeof d->link->twins);
    return twin ? (int)(twin - d->link->twins) : -1;
}

bool fy_is_linked(const fy_draft *d, fy_party party, int array) {
    const fy_ir_array *hosts = d->parts[FY_HOST]->arrays, *guests = d->parts[FY_GUEST]->arrays;
    if (party == FY_GUEST)
        return d->link->host_produces
                   ? twin_of(d, array) >= 0 && hosts[twin_of(d, array)].role != FERRY_IN
                   : guests[array].role != FERRY_IN;
    return d->link->twins[array] && fy_is_linked(d, FY_GUEST, d->link->twins[array] - 1);
}

/* ---- Scalars ---- */

static fy_expr *find_scalar(fy_draft *d, fy_origin origin, fy_ir_variable declared) {
    fy_ir *ir = d->ir;
    int id = 0;
    while (id < ir->scalar_count && !same_origin(d->recipe->scalars[id], origin))
        id++;
    if (id == FY_MAX_SCALARS)
        fy_abandon_draft(d);
    if (id == ir->scalar_count) {
        d->recipe->scalars[ir->scalar_count++] = origin;
        ir->scalars[id] = (fy_ir_variable){keep_text(d, declared.name), declared.type};
    }
    return fy_make_leaf(&d->build, FY_SCALAR, declared.type, id);
}

/* The extents of a temporary are the same in both parts, so they take one name. */
fy_expr *fy_draft_scalar(fy_draft *d, fy_party party, int scalar) {
    const fy_ir *part = d->parts[party];
    for (int array = 0; party == FY_GUEST && array < part->array_count; array++) {
        int twin = fy_is_linked(d, party, array) ? twin_of(d, array) : -1;
        for (int axis = 0; twin >= 0 && axis < part->arrays[array].rank; axis++) {
            const fy_expr *extent = part->arrays[array].shape[axis];
            if (extent->op == FY_SCALAR && extent->id == scalar)
                return fy_draft_extent(d, FY_HOST, twin, axis);
        }
    }
    return find_scalar(d, (fy_origin){party, scalar, -1}, part->scalars[scalar]);
}

fy_expr *fy_draft_extent(fy_draft *d, fy_party party, int array, int axis) {
    const fy_expr *extent = d->parts[party]->arrays[array].shape[axis];
    if (extent->op == FY_CONSTANT)
        return fy_make(&d->build, *extent);
    return extent->op == FY_SCALAR ? fy_draft_scalar(d, party, extent->id)
                                   : find_scalar(d, (fy_origin){party, array, axis},
                                                 (fy_ir_variable){"extent", FERRY_I64});
}

/* ---- Arrays ---- */

int fy_guest_variable_along(const fy_draft *d, int array, int axis) {
    return d->parts[FY_GUEST]->facts->arrays[d->link->twins[array] - 1].follows[axis];
}

bool fy_takes_any_border(const fy_draft *d, int array) {
    const fy_ir *guest = d->parts[FY_GUEST];
    return !guest->arrays[array].borders || fy_is_aligned(guest, array);
}

fy_borders fy_usual_borders(const fy_draft *d, fy_party party, int array) {
    int twin = party == FY_GUEST && fy_takes_any_border(d, array) ? twin_of(d, array) : -1;
    return twin >= 0 ? d->parts[FY_HOST]->arrays[twin].borders
                     : d->parts[party]->arrays[array].borders;
}

int fy_draft_array(fy_draft *d, fy_party party, int array, fy_borders borders) {
    fy_ir *ir = d->ir;
    if (party == FY_GUEST && twin_of(d, array) >= 0 &&
        d->parts[FY_HOST]->arrays[twin_of(d, array)].borders == borders)
        return fy_draft_array(d, FY_HOST, twin_of(d, array), borders);
    fy_origin origin = {party, array, -1};
    int axes = 0;
    for (int id = 0; id < ir->array_count; axes += ir->arrays[id++].rank) {
        if (!same_origin(d->recipe->arrays[id], origin))
            continue;
        if (ir->arrays[id].borders == borders)
            return id;
        if (ir->arrays[id].role != FERRY_IN) /* outputs may not overlap */
            fy_abandon_draft(d);
    }
    fy_ir_array made = d->parts[party]->arrays[array];
    if (ir->array_count == FY_MAX_ARRAYS || axes + made.rank > MOST_AXES)
        fy_abandon_draft(d);
    made.name = keep_text(d, made.name);
    made.borders = borders;
    for (int axis = 0; axis < made.rank; axis++)
        made.shape[axis] = fy_draft_extent(d, party, array, axis);
    d->recipe->arrays[ir->array_count] = origin;
    ir->arrays[ir->array_count] = made;
    return ir->array_count++;
}

void fy_draft_storage(fy_draft *d, fy_party party) {
    const fy_ir *part = d->parts[party];
    for (const fy_ir_variable *each = part->variables;
         each < part->variables + part->variable_count; each++)
        fy_make_variable(&d->build, keep_text(d, each->name), each->type);
    for (int id = 0; id < part->local_count; id++) {
        fy_ir_local local = part->locals[id];
        local.name = keep_text(d, local.name);
        fy_make_local(&d->build, local);
    }
}

/* ---- Beginning and ending ---- */

static fy_expr *copy_bound_leaf(fy_rewriter *r, const fy_expr *expr) {
    return expr->op == FY_SCALAR      ? fy_draft_scalar((fy_draft *)r->builder, FY_HOST, expr->id)
           : expr->operand_count == 0 ? fy_make(r->builder, *expr)
                                      : NULL;
}

void fy_begin_draft(fy_draft *d) {
    static const fy_builder_hooks hooks = {lack_memory, count_node};
    fy_ir *ir = d->ir;
    const fy_ir *host = d->parts[FY_HOST], *guest = d->parts[FY_GUEST];
    d->build = (fy_builder){&hooks, &ir->arena};
    size_t size = strlen(host->name) + strlen(guest->name) + 2;
    char *name = FY_BUILD(&d->build, char, size);
    snprintf(name, size, "%s+%s", (d->link->host_produces ? host : guest)->name,
             (d->link->host_produces ? guest : host)->name);
    ir->name = name;
    ir->file = keep_text(d, host->file);
    ir->rank = host->rank;
    ir->has_inner_borders = host->has_inner_borders || guest->has_inner_borders;
    for (int v = 0; v < ir->rank; v++)
        ir->indices[v] =
            (fy_ir_index){keep_text(d, host->indices[v].name),
                          fy_rewrite_expr(&(fy_rewriter){&d->build, NULL, copy_bound_leaf},
                                          host->indices[v].bound)};
}

static int64_t depth_of(const fy_stmt *list) {
    int64_t depth = 0;
    for (const fy_stmt *stmt = list; stmt; stmt = stmt->next)
        depth = fy_max(depth, 1 + fy_max(depth_of(stmt->body),
                                         fy_max(depth_of(stmt->otherwise), depth_of(stmt->step))));
    return depth;
}

/* In a shader, an element takes at least a word. */
static int64_t local_bytes(const fy_ir *ir) {
    int64_t bytes = 0;
    for (const fy_ir_local *each = ir->locals; each < ir->locals + ir->local_count; each++)
        bytes += fy_local_size(each) * fy_max((int64_t)ferry_type_size(each->type), 4);
    return bytes;
}

void fy_finish_draft(fy_draft *d, fy_stmt *body) {
    fy_ir *ir = d->ir;
    fy_party consumer = d->link->host_produces ? FY_GUEST : FY_HOST;
    /* Even an output that is never accessed has a result: a reduction's is its identity. */
    for (int array = 0; array < d->parts[consumer]->array_count; array++) {
        int id = 0;
        while (id < ir->array_count &&
               !same_origin(d->recipe->arrays[id], (fy_origin){consumer, array, -1}))
            id++;
        if (id == ir->array_count && d->parts[consumer]->arrays[array].role != FERRY_IN)
            fy_draft_array(d, consumer, array, 0);
    }
    fy_adopt_body(&d->build, ir, body);
    if (depth_of(body) > MOST_DEPTH ||
        local_bytes(ir) > fy_max(AMPLE_LOCAL_BYTES, fy_max(local_bytes(d->parts[FY_HOST]),
                                                           local_bytes(d->parts[FY_GUEST]))))
        fy_abandon_draft(d);
}
