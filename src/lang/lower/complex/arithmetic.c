/* The operators and functions of complex numbers, in terms of their parts. A part that is the
 * constant 0 takes no part in a sum or a product, so a real operand acts on each part alone. */
#include "lang/lower/lowering.h"

#include <float.h>

typedef struct pair {
    fy_expr *re, *im;
} pair;

#define OP(op, x, y) fy_make_binary(&lw->build, FY_##op, x, y)
#define CHOOSE(condition, x, y) fy_make_select(&lw->build, condition, x, y)
#define NUMBER(like, value) fy_make_float(&lw->build, (like)->type, value)

/* For a value that is used more than once. */
static fy_expr *share(fy_lowering *lw, fy_expr *value) {
    bool is_cheap = value->operand_count == 0 || value->op == FY_REAL || value->op == FY_IMAGINARY;
    return is_cheap ? value : fy_share(lw, value);
}

static pair parts_of(fy_lowering *lw, fy_expr *z) {
    return (pair){fy_make_part(&lw->build, z, 0), fy_make_part(&lw->build, z, 1)};
}

static pair shared_parts_of(fy_lowering *lw, fy_expr *z) {
    pair parts = parts_of(lw, z);
    parts.re = share(lw, parts.re);
    parts.im = share(lw, parts.im);
    return parts;
}

static fy_expr *join(fy_lowering *lw, fy_expr *re, fy_expr *im) {
    return fy_make_complex(&lw->build, re, im);
}

static bool is_zero(const fy_expr *part) {
    return fy_is_constant(part) && part->value.f == 0;
}

static fy_expr *negated(fy_lowering *lw, fy_expr *x) {
    return fy_make_unary(&lw->build, FY_NEGATE, x);
}

static fy_expr *size_of(fy_lowering *lw, fy_expr *x) {
    return fy_make_unary(&lw->build, FY_ABS, x);
}

static fy_expr *plus(fy_lowering *lw, fy_expr *x, fy_expr *y) {
    return is_zero(y) ? x : is_zero(x) ? y : OP(ADD, x, y);
}

static fy_expr *minus(fy_lowering *lw, fy_expr *x, fy_expr *y) {
    return is_zero(y) ? x : OP(SUBTRACT, x, y);
}

static fy_expr *times(fy_lowering *lw, fy_expr *x, fy_expr *y) {
    return OP(MULTIPLY, x, y);
}

static fy_expr *multiply(fy_lowering *lw, pair x, pair y) {
    if (is_zero(y.im))
        return join(lw, times(lw, x.re, y.re), times(lw, x.im, y.re));
    if (is_zero(x.im) || (is_zero(x.re) && !is_zero(y.re)))
        return multiply(lw, y, x);
    if (is_zero(y.re))
        return join(lw, negated(lw, times(lw, x.im, y.im)), times(lw, x.re, y.im));
    return join(lw, OP(SUBTRACT, times(lw, x.re, y.re), times(lw, x.im, y.im)),
                OP(ADD, times(lw, x.re, y.im), times(lw, x.im, y.re)));
}

/* Smith's method, which squares nothing. Operands near the largest float are halved first. */
static fy_expr *divide(fy_lowering *lw, pair x, pair y) {
    if (is_zero(y.im))
        return join(lw, OP(DIVIDE, x.re, y.re), OP(DIVIDE, x.im, y.re));
    fy_expr *is_flat = share(lw, OP(LESS_EQUAL, size_of(lw, y.im), size_of(lw, y.re)));
    fy_expr *large = share(lw, CHOOSE(is_flat, y.re, y.im)), *small = CHOOSE(is_flat, y.im, y.re);
    fy_expr *zero = NUMBER(large, 0);
    fy_expr *ratio = share(lw, CHOOSE(OP(EQUAL, large, zero), zero, OP(DIVIDE, small, large)));
    fy_expr *largest = OP(MAX, size_of(lw, large), OP(MAX, size_of(lw, x.re), size_of(lw, x.im)));
    fy_expr *limit = NUMBER(large, large->type == FERRY_F32 ? FLT_MAX / 2 : DBL_MAX / 2);
    fy_expr *scale =
        share(lw, CHOOSE(OP(LESS, limit, largest), NUMBER(large, 0.5), NUMBER(large, 1)));
    fy_expr *divisor =
        share(lw, OP(ADD, times(lw, large, scale), times(lw, times(lw, small, scale), ratio)));
    fy_expr *first = share(lw, times(lw, CHOOSE(is_flat, x.re, x.im), scale));
    fy_expr *second = share(lw, times(lw, CHOOSE(is_flat, x.im, x.re), scale));
    fy_expr *turned = share(lw, times(lw, first, ratio));
    fy_expr *im = CHOOSE(is_flat, OP(SUBTRACT, second, turned), OP(SUBTRACT, turned, second));
    return join(lw, OP(DIVIDE, OP(ADD, first, times(lw, second, ratio)), divisor),
                OP(DIVIDE, im, divisor));
}

fy_expr *fy_complex_operation(fy_lowering *lw, const fy_term *term, fy_expr *left, fy_expr *right) {
    if (term->op == FY_MULTIPLY || term->op == FY_DIVIDE) {
        pair x = shared_parts_of(lw, left), y = shared_parts_of(lw, right);
        return (term->op == FY_MULTIPLY ? multiply : divide)(lw, x, y);
    }
    pair x = parts_of(lw, left), y = parts_of(lw, right);
    switch (term->op) {
    case FY_ADD: return join(lw, plus(lw, x.re, y.re), plus(lw, x.im, y.im));
    case FY_SUBTRACT: return join(lw, minus(lw, x.re, y.re), minus(lw, x.im, y.im));
    case FY_EQUAL: return OP(AND, OP(EQUAL, x.re, y.re), OP(EQUAL, x.im, y.im));
    case FY_NOT_EQUAL: return OP(OR, OP(NOT_EQUAL, x.re, y.re), OP(NOT_EQUAL, x.im, y.im));
    default:
        FY_REJECT_INSTANCE(lw, term->token,
                           "'%s' needs real numbers, since those of %s have no order",
                           term->token->text, ferry_type_name(left->type));
    }
}

/* ---- Functions ---- */

static fy_expr *call(fy_lowering *lw, fy_function function, fy_expr *x, fy_expr *y) {
    return fy_make(&lw->build, (fy_expr){FY_MATH, x->type, .id = function,
                                         .operand_count = y ? 2 : 1, .operands = {x, y}});
}

#define BUILDER(name)                                                                              \
    fy_expr *name(fy_lowering *lw, __attribute__((unused)) const void *context, fy_expr **x)

BUILDER(fy_build_complex) {
    return join(lw, x[0], x[1]);
}

BUILDER(fy_build_real) {
    return fy_make_part(&lw->build, x[0], 0);
}

BUILDER(fy_build_imag) {
    return fy_make_part(&lw->build, x[0], 1);
}

BUILDER(fy_build_conj) {
    pair z = parts_of(lw, x[0]);
    return fy_is_complex(x[0]->type) ? join(lw, z.re, negated(lw, z.im)) : x[0];
}

BUILDER(fy_build_arg) {
    pair z = parts_of(lw, x[0]);
    return call(lw, FY_FN_ATAN2, z.im, z.re);
}

static BUILDER(build_abs) {
    pair z = parts_of(lw, x[0]);
    return call(lw, FY_FN_HYPOT, z.re, z.im);
}

/* A real number gives a real one even where that overflows. */
static BUILDER(build_exp) {
    pair z = shared_parts_of(lw, x[0]);
    fy_expr *cosine = call(lw, FY_FN_COS, z.im, NULL), *sine = call(lw, FY_FN_SIN, z.im, NULL);
    if (is_zero(z.re))
        return join(lw, cosine, sine);
    /* A part may be finite where the size is not, which is then taken as two halves. */
    fy_expr *is_huge = share(lw, OP(LESS, NUMBER(z.re, z.re->type == FERRY_F32 ? 88 : 709), z.re));
    fy_expr *size = share(
        lw, call(lw, FY_FN_EXP, CHOOSE(is_huge, times(lw, z.re, NUMBER(z.re, 0.5)), z.re), NULL));
    fy_expr *rest = share(lw, CHOOSE(is_huge, size, NUMBER(size, 1)));
    return join(
        lw, times(lw, times(lw, size, cosine), rest),
        CHOOSE(OP(EQUAL, z.im, NUMBER(z.im, 0)), z.im, times(lw, times(lw, size, sine), rest)));
}

static BUILDER(build_isnan) {
    pair z = shared_parts_of(lw, x[0]);
    return OP(OR, OP(NOT_EQUAL, z.re, z.re), OP(NOT_EQUAL, z.im, z.im));
}

fy_operation_maker *fy_complex_function(const fy_token *name) {
    static const struct {
        const char *name;
        fy_operation_maker *build;
    } functions[] = {{"real", fy_build_real}, {"imag", fy_build_imag}, {"conj", fy_build_conj},
                     {"arg", fy_build_arg},   {"abs", build_abs},      {"exp", build_exp},
                     {"isnan", build_isnan}};
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++)
        if (fy_is(name, functions[i].name))
            return functions[i].build;
    return NULL;
}
