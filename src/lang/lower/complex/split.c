/* Takes the complex numbers out of a draft, so that what follows sees real ones.
 *
 * An element of an array parameter stays whole, and so keeps its footprint, its border and its
 * place in a fusion. A c64 is held in a u64. A c128 keeps its type, until a late pass moves its
 * halves. Only a sum has a last axis for its two parts, since each has an accumulator. */
#include "lang/ir/splitter.h"
#include "lang/lower/lowering.h"

enum { PART_BITS = 32 };

typedef struct draft_splitter {
    fy_part_splitter splitter;
    fy_lowering *lw;
    bool *is_whole; /* by variable: it holds an element just as that was loaded */
} draft_splitter;

static fy_expr *take_part(fy_builder *b, fy_expr *element, int part) {
    if (element->type == FERRY_C128)
        return fy_make_part(b, element, part);
    if (part)
        element =
            fy_make_binary(b, FY_SHIFT_RIGHT, element, fy_make_integer(b, FERRY_U64, PART_BITS));
    return fy_make_bitcast(b, fy_make_conversion(b, element, FERRY_U32), FERRY_F32);
}

static fy_expr *bits_of(fy_builder *b, fy_expr *part) {
    return fy_make_conversion(b, fy_make_bitcast(b, part, FERRY_U32), FERRY_U64);
}

static fy_expr *make_element(draft_splitter *s, const fy_expr *value) {
    fy_builder *b = &s->lw->build;
    if (value->op == FY_VARIABLE && s->is_whole[value->id])
        return fy_make_leaf(b, FY_VARIABLE, b->variables[value->id].type, value->id);
    fy_expr *real = fy_split_part(&s->splitter, value, 0);
    fy_expr *imaginary = fy_split_part(&s->splitter, value, 1);
    if (value->type == FERRY_C128)
        return fy_make_complex(b, real, imaginary);
    fy_expr *high = fy_make_binary(b, FY_SHIFT_LEFT, bits_of(b, imaginary),
                                   fy_make_integer(b, FERRY_U64, PART_BITS));
    return fy_make_binary(b, FY_BIT_OR, high, bits_of(b, real));
}

static bool split_access(fy_part_splitter *splitter, const fy_stmt *stmt) {
    draft_splitter *s = (draft_splitter *)splitter;
    fy_builder *b = &s->lw->build;
    const fy_ir_array *array = &s->lw->ir->arrays[stmt->access->array];
    if (!array->complex_type)
        return false;
    if (stmt->kind == FY_LOAD) {
        fy_add_split_copy(splitter, stmt, stmt->target, NULL);
        b->variables[stmt->target].type = array->type;
        s->is_whole[stmt->target] = true;
        for (int part = 0; part < 2; part++)
            splitter->parts[stmt->target][part] =
                take_part(b, fy_make_leaf(b, FY_VARIABLE, array->type, stmt->target), part);
    } else if (stmt->kind == FY_STORE) {
        fy_add_split_copy(splitter, stmt, stmt->target, NULL)->value = make_element(s, stmt->value);
    } else {
        for (int part = 0; part < 2; part++) {
            fy_stmt *made = fy_add_split_copy(splitter, stmt, stmt->target, NULL);
            made->value = fy_split_part(splitter, stmt->value, part);
            made->access->indices[array->rank - 1] = fy_make_integer(b, FERRY_I64, part);
        }
    }
    return true;
}

static void retype_array(fy_lowering *lw, fy_ir_array *array) {
    array->complex_type = array->type;
    if (array->role == FERRY_REDUCE) {
        array->type = fy_part_type(array->type);
        array->shape[array->rank++] = fy_make_integer(&lw->build, FERRY_I64, 2);
    } else if (array->type == FERRY_C64) {
        array->type = FERRY_U64;
    }
}

void fy_remove_complex(fy_lowering *lw, fy_stmt **body) {
    fy_builder *b = &lw->build;
    bool has_any = false;
    for (fy_ir_array *array = lw->ir->arrays; array < lw->ir->arrays + lw->ir->array_count;
         array++) {
        if (fy_is_complex(array->type))
            retype_array(lw, array);
        has_any |= array->complex_type != 0;
    }
    for (int id = 0; id < b->variable_count; id++)
        has_any |= fy_is_complex(b->variables[id].type);
    for (int id = 0; id < b->local_count; id++)
        has_any |= fy_is_complex(b->locals[id].type);
    if (!has_any)
        return;
    draft_splitter s = {
        {.access = split_access}, lw, FY_MAKE(&lw->attempt, bool, b->variable_count + 1)};
    const fy_stmt *old = *body;
    *body = NULL;
    b->tail = body;
    fy_split_complex(&s.splitter, b, old);
    lw->steps = 0;
}
