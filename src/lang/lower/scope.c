/* What names mean. */
#include "lang/lower/lowering.h"

#include "base/math.h"

#include <float.h>
#include <math.h>

void fy_open_scope(fy_lowering *lw) {
    lw->scope++;
}

void fy_close_scope(fy_lowering *lw) {
    for (; lw->newest && lw->newest->scope == lw->scope; lw->newest = lw->newest->previous)
        lw->visible[lw->newest->name->name->id] = lw->newest->shadowed;
    lw->scope--;
}

fy_symbol *fy_declare(fy_lowering *lw, const fy_token *name) {
    fy_symbol **visible = &lw->visible[name->name->id];
    if (*visible && (*visible)->scope == lw->scope)
        FY_REJECT(lw, name, "'%s' is already declared, on line %d", name->text,
                  (*visible)->name->place.position.line);
    fy_charge(lw);
    fy_symbol *symbol = FY_MAKE(&lw->attempt, fy_symbol, 1);
    *symbol = (fy_symbol){name, .scope = lw->scope, .shadowed = *visible, .previous = lw->newest};
    lw->newest = *visible = symbol;
    return symbol;
}

void fy_declare_frozen(fy_lowering *lw, const fy_token *name, fy_expr *value, const char *why) {
    fy_symbol *symbol = fy_declare(lw, name);
    symbol->value = value;
    symbol->frozen = why;
}

fy_frame *fy_open_frame(fy_lowering *lw, const fy_definition *definition, const fy_token *use) {
    for (const fy_frame *frame = lw->frame; frame; frame = frame->caller) {
        if (frame->definition != definition)
            continue;
        if (definition->kind == FY_DEFINES_CONSTANT)
            FY_REJECT(lw, use, "'%s' is defined in terms of itself", use->text);
        FY_REJECT(lw, use, "'%s' calls itself%s; recursion is not allowed, so use a loop",
                  use->text, frame == lw->frame ? "" : " by way of another helper");
    }
    fy_descend(lw, use);
    fy_open_scope(lw);
    fy_frame *frame = FY_MAKE(&lw->attempt, fy_frame, 1);
    *frame = (fy_frame){definition, lw->frame, lw->scope};
    frame->leaves_file =
        !lw->way_out && lw->root.definition && definition->file != lw->root.definition->file;
    lw->way_out = frame->leaves_file ? use : lw->way_out;
    lw->frame = frame;
    return frame;
}

void fy_close_frame(fy_lowering *lw) {
    fy_close_scope(lw);
    lw->way_out = lw->frame->leaves_file ? NULL : lw->way_out;
    lw->frame = lw->frame->caller;
    lw->height--;
}

/* A constant at file scope is lowered on first use, into the kernel's prologue. */
static fy_symbol *lower_global(fy_lowering *lw, const fy_definition *definition,
                               const fy_token *use) {
    const fy_token *at = lw->at;
    bool in_extent = lw->in_extent;
    fy_stmt *statements = NULL, **tail = fy_divert(&lw->build, &statements);
    lw->at = definition->name;
    lw->in_extent = false;
    fy_open_frame(lw, definition, use);
    fy_lower_declaration(lw, definition->constant);
    fy_symbol *symbol = lw->newest;
    fy_close_frame(lw);
    lw->build.tail = lw->prologue_tail;
    fy_add_list(&lw->build, statements);
    lw->prologue_tail = fy_divert(&lw->build, tail);
    lw->at = at;
    lw->in_extent = in_extent;
    return symbol;
}

const fy_symbol *fy_find_symbol(fy_lowering *lw, const fy_token *name) {
    int id = name->name->id;
    if (lw->visible[id] && lw->visible[id]->scope >= lw->frame->scope)
        return lw->visible[id];
    const fy_definition *constant = fy_defined_as(name, FY_DEFINES_CONSTANT);
    if (constant && !lw->globals[id])
        lw->globals[id] = lower_global(lw, constant, name);
    return lw->globals[id];
}

/* A type of 0 marks a flexible float. */
static const struct {
    const char *name;
    ferry_type type;
    fy_number value;
} named_constants[] = {
    {"true", FERRY_BOOL, {.u = 1}},
    {"false", FERRY_BOOL, {.u = 0}},
    {"INFINITY", 0, {.f = INFINITY}},
    {"NAN", 0, {.f = NAN}},
    {"M_PI", 0, {.f = M_PI}},
    {"M_PI_2", 0, {.f = M_PI_2}},
    {"M_PI_4", 0, {.f = M_PI_4}},
    {"M_1_PI", 0, {.f = M_1_PI}},
    {"M_2_PI", 0, {.f = M_2_PI}},
    {"M_2_SQRTPI", 0, {.f = M_2_SQRTPI}},
    {"M_E", 0, {.f = M_E}},
    {"M_LN2", 0, {.f = M_LN2}},
    {"M_LN10", 0, {.f = M_LN10}},
    {"M_LOG2E", 0, {.f = M_LOG2E}},
    {"M_LOG10E", 0, {.f = M_LOG10E}},
    {"M_SQRT2", 0, {.f = M_SQRT2}},
    {"M_SQRT1_2", 0, {.f = M_SQRT1_2}},
    {"FLT_MIN", FERRY_F32, {.f = FLT_MIN}},
    {"FLT_MAX", FERRY_F32, {.f = FLT_MAX}},
    {"FLT_EPSILON", FERRY_F32, {.f = FLT_EPSILON}},
    {"DBL_MIN", FERRY_F64, {.f = DBL_MIN}},
    {"DBL_MAX", FERRY_F64, {.f = DBL_MAX}},
    {"DBL_EPSILON", FERRY_F64, {.f = DBL_EPSILON}},
    {"INT_MIN", FERRY_I32, {.i = INT32_MIN}},
    {"INT_MAX", FERRY_I32, {.i = INT32_MAX}},
    {"UINT_MAX", FERRY_U32, {.u = UINT32_MAX}},
    {"INT32_MIN", FERRY_I32, {.i = INT32_MIN}},
    {"INT32_MAX", FERRY_I32, {.i = INT32_MAX}},
    {"UINT32_MAX", FERRY_U32, {.u = UINT32_MAX}},
    {"INT64_MIN", FERRY_I64, {.i = INT64_MIN}},
    {"INT64_MAX", FERRY_I64, {.i = INT64_MAX}},
    {"UINT64_MAX", FERRY_U64, {.u = UINT64_MAX}},
    {"BORDER_CLAMP", FERRY_I32, {.i = FY_BORDER_CLAMP}},
    {"BORDER_WRAP", FERRY_I32, {.i = FY_BORDER_WRAP}},
    {"BORDER_ZERO", FERRY_I32, {.i = FY_BORDER_ZERO}},
    {"BORDER_MIRROR", FERRY_I32, {.i = FY_BORDER_MIRROR}},
    {"BORDER_REFLECT", FERRY_I32, {.i = FY_BORDER_REFLECT}},
    {"BORDER_FILL", FERRY_I32, {.i = FY_BORDER_FILL}},
};

void fy_suggest_definitions(const fy_lowering *lw, fy_definition_kind kind,
                            fy_suggestion *suggestion) {
    for (const fy_definition *each = lw->module->definitions; each; each = each->next)
        if (each->kind == kind && !fy_is(each->name, suggestion->word) &&
            (!each->file->is_standard || kind == FY_DEFINES_KERNEL))
            fy_suggestion_offer(suggestion, each->name->text);
}

static _Noreturn void reject_unknown_name(fy_lowering *lw, const fy_token *name) {
    if (name->name->definition)
        FY_REJECT(lw, name, "'%s' is a function, not a value", name->text);
    if (name->name->type)
        FY_REJECT(lw, name, "'%s' is a type, not a value", name->text);
    if (lw->visible[name->name->id] && lw->frame->definition->kind == FY_DEFINES_HELPER)
        FY_REJECT(lw, name, "unknown name '%s'; a helper sees only what is passed to it",
                  name->text);
    if (fy_is(name, "True") || fy_is(name, "False"))
        FY_REJECT(lw, name, "'True' is written 'true', and 'False' is written 'false'");
    fy_suggestion suggestion = {.word = name->text};
    for (const fy_symbol *s = lw->newest; s && s->scope >= lw->frame->scope; s = s->previous)
        fy_suggestion_offer(&suggestion, s->name->text);
    fy_suggest_definitions(lw, FY_DEFINES_CONSTANT, &suggestion);
    for (int i = 0; i < FY_COUNT_OF(named_constants); i++)
        fy_suggestion_offer(&suggestion, named_constants[i].name);
    FY_REJECT(lw, name, "unknown name '%s'%s", name->text, fy_suggestion_label(&suggestion).text);
}

fy_value fy_named_constant(fy_lowering *lw, const fy_token *name) {
    for (int i = 0; i < FY_COUNT_OF(named_constants); i++) {
        if (!fy_is(name, named_constants[i].name))
            continue;
        fy_number value = named_constants[i].value;
        if (named_constants[i].type)
            return (fy_value){fy_make_constant(&lw->build, named_constants[i].type, value)};
        return (fy_value){fy_make_float(&lw->build, FERRY_F32, value.f),
                          fy_make_float(&lw->build, FERRY_F64, value.f)};
    }
    reject_unknown_name(lw, name);
}

ferry_type fy_resolve_type(fy_lowering *lw, const fy_type_syntax *type) {
    if (!type->letter)
        return type->type;
    ferry_type bound = fy_apply_type_rule(fy_rule_of(type), lw->frame->letters);
    if (!bound)
        FY_REJECT(lw, type->token, "type letter '%c' is not the type of any array parameter",
                  lw->frame->letters[type->letter - 'A'] ? type->other : type->letter);
    return bound;
}
