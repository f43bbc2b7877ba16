/* The functions that the language provides. */
#include "lang/lower/groups/groups.h"

#include "base/math.h"
#include "lang/lower/random.h"

#include <float.h>
#include <math.h>

typedef enum operand_rule {
    NUMBERS,
    FLOATS,
    FLOAT_AND_POWER, /* a float, then an integer */
    BITS,            /* an integer, which is not promoted */
    COUNTERS,        /* those of a random number */
    ATOMIC,          /* an element, then values for it */
    LANE,            /* an index variable */
    BARRIER,
} operand_rule;

typedef struct builtin {
    const char *name;
    int count;
    operand_rule rule;
    fy_operation_maker *build; /* its context is the builtin, or the power for FLOAT_AND_POWER */
    int id;                    /* an fy_function or an fy_op, as `build` needs; or a distribution */
} builtin;

static int id_of(const void *context) {
    return ((const builtin *)context)->id;
}

static fy_expr *make_math(fy_lowering *lw, fy_function function, int count, fy_expr **operands) {
    fy_expr call = {FY_MATH, operands[0]->type, .id = function, .operand_count = count};
    memcpy(call.operands, operands, (size_t)count * sizeof *operands);
    return fy_make(&lw->build, call);
}

static fy_expr *build_math(fy_lowering *lw, const void *context, fy_expr **x) {
    return make_math(lw, id_of(context), ((const builtin *)context)->count, x);
}

static fy_expr *build_extreme(fy_lowering *lw, const void *context, fy_expr **x) {
    return fy_make_binary(&lw->build, id_of(context), x[0], x[1]);
}

static fy_expr *build_to_i64(fy_lowering *lw, const void *context, fy_expr **x) {
    return fy_make_conversion(&lw->build, build_math(lw, context, x), FERRY_I64);
}

static fy_expr *build_to_i32(fy_lowering *lw, const void *context, fy_expr **x) {
    return fy_make_conversion(&lw->build, build_math(lw, context, x), FERRY_I32);
}

/* Compares the magnitude with infinity. */
static fy_expr *build_class_test(fy_lowering *lw, const void *context, fy_expr **x) {
    return fy_make_binary(&lw->build, id_of(context), fy_make_unary(&lw->build, FY_ABS, x[0]),
                          fy_make_float(&lw->build, x[0]->type, INFINITY));
}

#define BUILDER(name)                                                                              \
    static fy_expr *name(fy_lowering *lw, __attribute__((unused)) const void *context, fy_expr **x)

BUILDER(build_abs) {
    bool has_sign = fy_is_float(x[0]->type) || fy_is_signed_integer(x[0]->type);
    return has_sign ? fy_make_unary(&lw->build, FY_ABS, x[0]) : x[0];
}

BUILDER(build_clamp) {
    return fy_make_clamp(&lw->build, x[0], x[1], x[2]);
}

/* The host computes a pipeline's values, and never fuses. */
BUILDER(build_mad) {
    if (fy_in_pipeline(lw))
        return fy_make_binary(&lw->build, FY_ADD,
                              fy_make_binary(&lw->build, FY_MULTIPLY, x[0], x[1]), x[2]);
    return fy_make(&lw->build, (fy_expr){FY_MULTIPLY_ADD, x[0]->type, .operand_count = 3,
                                         .operands = {x[0], x[1], x[2]}});
}

BUILDER(build_rsqrt) {
    return fy_make_binary(&lw->build, FY_DIVIDE, fy_make_float(&lw->build, x[0]->type, 1),
                          make_math(lw, FY_FN_SQRT, 1, x));
}

BUILDER(build_exp10) {
    return make_math(lw, FY_FN_POW, 2,
                     (fy_expr *[]){fy_make_float(&lw->build, x[0]->type, 10), x[0]});
}

BUILDER(build_isnan) {
    fy_expr *value = fy_share(lw, x[0]);
    return fy_make_binary(&lw->build, FY_NOT_EQUAL, value, value);
}

BUILDER(build_isnormal) {
    ferry_type type = x[0]->type;
    fy_expr *size = fy_share(lw, fy_make_unary(&lw->build, FY_ABS, x[0]));
    fy_expr *least = fy_make_float(&lw->build, type, type == FERRY_F32 ? FLT_MIN : DBL_MIN);
    return fy_make_binary(
        &lw->build, FY_AND, fy_make_binary(&lw->build, FY_LESS_EQUAL, least, size),
        fy_make_binary(&lw->build, FY_LESS, size, fy_make_float(&lw->build, type, INFINITY)));
}

BUILDER(build_signbit) {
    fy_expr *one = fy_make_float(&lw->build, x[0]->type, 1);
    return fy_make_binary(&lw->build, FY_LESS,
                          make_math(lw, FY_FN_COPYSIGN, 2, (fy_expr *[]){one, x[0]}), one);
}

/* Three normal powers of two, made from their bits, span the whole range. The largest step comes
 * last, so that a result too small to be normal is rounded only once. */
static fy_expr *build_ldexp(fy_lowering *lw, const void *context, fy_expr **x) {
    fy_builder *b = &lw->build;
    bool is_wide = x[0]->type == FERRY_F64;
    ferry_type word = is_wide ? FERRY_U64 : FERRY_U32;
    int bias = (is_wide ? DBL_MAX_EXP : FLT_MAX_EXP) - 1;
    int fraction_bits = (is_wide ? DBL_MANT_DIG : FLT_MANT_DIG) - 1;
    fy_expr *rest = *(fy_expr *const *)context, *factors[3];
    for (int i = 0; i < FY_COUNT_OF(factors); i++) {
        fy_expr *step = fy_share(lw, fy_make_clamp(b, rest, fy_make_integer(b, FERRY_I32, 1 - bias),
                                                   fy_make_integer(b, FERRY_I32, bias)));
        rest = fy_make_binary(b, FY_SUBTRACT, rest, step);
        fy_expr *field = fy_make_binary(b, FY_ADD, step, fy_make_integer(b, FERRY_I32, bias));
        fy_expr *bits = fy_make_binary(b, FY_SHIFT_LEFT, fy_make_conversion(b, field, word),
                                       fy_make_integer(b, word, fraction_bits));
        factors[i] = fy_make_bitcast(b, bits, x[0]->type);
    }
    fy_expr *result = x[0];
    for (int i = FY_COUNT_OF(factors) - 1; i >= 0; i--)
        result = fy_make_binary(b, FY_MULTIPLY, result, factors[i]);
    return result;
}

/* These two take an unsigned integer, and give an i32. */
BUILDER(build_popcount) {
    fy_builder *b = &lw->build;
    fy_expr *count = fy_make_unary(b, FY_POPCOUNT, fy_make_conversion(b, x[0], FERRY_U32));
    if (x[0]->type == FERRY_U64) {
        fy_expr *high = fy_make_binary(b, FY_SHIFT_RIGHT, x[0], fy_make_integer(b, FERRY_U64, 32));
        count =
            fy_make_binary(b, FY_ADD, count,
                           fy_make_unary(b, FY_POPCOUNT, fy_make_conversion(b, high, FERRY_U32)));
    }
    return fy_make_conversion(b, count, FERRY_I32);
}

/* Once the highest one is copied to every place below it, the zeros that are left all lead. */
BUILDER(build_clz) {
    fy_builder *b = &lw->build;
    int width = 8 * (int)ferry_type_size(x[0]->type);
    fy_expr *ones = fy_make_conversion(b, x[0], fy_unsigned_type(x[0]->type));
    for (int shift = 1; shift < width; shift *= 2) {
        ones = fy_share(lw, ones);
        fy_expr *below =
            fy_make_binary(b, FY_SHIFT_RIGHT, ones, fy_make_integer(b, ones->type, shift));
        ones = fy_make_binary(b, FY_BIT_OR, ones, below);
    }
    return fy_make_binary(b, FY_SUBTRACT, fy_make_integer(b, FERRY_I32, width),
                          build_popcount(lw, NULL, &ones));
}

static const builtin builtins[] = {{"min", 2, NUMBERS, build_extreme, FY_MIN},
                                   {"max", 2, NUMBERS, build_extreme, FY_MAX},
                                   {"clamp", 3, NUMBERS, build_clamp},
                                   {"abs", 1, NUMBERS, build_abs},
                                   {"labs", 1, NUMBERS, build_abs},
                                   {"llabs", 1, NUMBERS, build_abs},
                                   {"fabs", 1, FLOATS, build_abs},
                                   {"mad", 3, FLOATS, build_mad},
                                   {"rsqrt", 1, FLOATS, build_rsqrt},
                                   {"exp10", 1, FLOATS, build_exp10},
                                   {"nearbyint", 1, FLOATS, build_math, FY_FN_RINT},
                                   {"lround", 1, FLOATS, build_to_i64, FY_FN_ROUND},
                                   {"llround", 1, FLOATS, build_to_i64, FY_FN_ROUND},
                                   {"lrint", 1, FLOATS, build_to_i64, FY_FN_RINT},
                                   {"llrint", 1, FLOATS, build_to_i64, FY_FN_RINT},
                                   {"ilogb", 1, FLOATS, build_to_i32, FY_FN_LOGB},
                                   {"isnan", 1, FLOATS, build_isnan},
                                   {"isinf", 1, FLOATS, build_class_test, FY_EQUAL},
                                   {"isfinite", 1, FLOATS, build_class_test, FY_LESS},
                                   {"isnormal", 1, FLOATS, build_isnormal},
                                   {"signbit", 1, FLOATS, build_signbit},
                                   {"ldexp", 2, FLOAT_AND_POWER, build_ldexp},
                                   {"scalbn", 2, FLOAT_AND_POWER, build_ldexp},
                                   {"scalbln", 2, FLOAT_AND_POWER, build_ldexp},
                                   {"complex", 2, FLOATS, fy_build_complex},
                                   {"real", 1, NUMBERS, fy_build_real},
                                   {"imag", 1, NUMBERS, fy_build_imag},
                                   {"conj", 1, NUMBERS, fy_build_conj},
                                   {"arg", 1, FLOATS, fy_build_arg},
                                   {"atomic_add", 2, ATOMIC, .id = FY_ADD},
                                   {"atomic_min", 2, ATOMIC, .id = FY_MIN},
                                   {"atomic_max", 2, ATOMIC, .id = FY_MAX},
                                   {"atomic_exchange", 2, ATOMIC, .id = FY_SELECT},
                                   {"atomic_compare_exchange", 3, ATOMIC, .id = FY_EQUAL},
                                   {"lane", 1, LANE},
                                   {"barrier", 0, BARRIER},
                                   {"popcount", 1, BITS, build_popcount},
                                   {"clz", 1, BITS, build_clz},
                                   {"random_bits", 2, COUNTERS, .id = FY_RANDOM_BITS},
                                   {"random_uniform", 2, COUNTERS, .id = FY_RANDOM_UNIFORM},
                                   {"random_normal", 2, COUNTERS, .id = FY_RANDOM_NORMAL},
#define MATH_FUNCTION(id, name, operands) {#name, operands, FLOATS, build_math, FY_FN_##id},
                                   FY_FUNCTIONS(MATH_FUNCTION)
#undef MATH_FUNCTION
};

static const builtin *find_builtin(const char *name, size_t length) {
    for (const builtin *f = builtins; f < builtins + FY_COUNT_OF(builtins); f++)
        if (strncmp(f->name, name, length) == 0 && f->name[length] == '\0')
            return f;
    return NULL;
}

/* Names from Python and NumPy, each with what takes its place. */
static const char *const python_functions[][2] = {
    {"not", "'!'"},     {"where", "'c ? a : b'"}, {"len", "an extent that the array's shape names"},
    {"minimum", "min"}, {"maximum", "max"},       {"clip", "clamp"},
    {"power", "pow"},   {"arcsin", "asin"},       {"arccos", "acos"},
    {"arctan", "atan"}, {"arctan2", "atan2"},
};

static _Noreturn void reject_unknown_function(fy_lowering *lw, const fy_token *name) {
    const fy_definition *kernel = fy_defined_as(name, FY_DEFINES_KERNEL);
    if (kernel)
        FY_REJECT(lw, name,
                  "'%s' is a %s; only helpers can be called, except by a statement of a pipeline",
                  name->text, fy_kind_name(kernel->kernel));
    if (fy_find_symbol(lw, name))
        FY_REJECT(lw, name, "'%s' is not a function", name->text);
    if (fy_is(name, "swap"))
        FY_REJECT(
            lw, name,
            "'swap' is a statement of a pipeline, and takes whole arrays; exchange two values "
            "by way of a variable");
    for (int i = 0; i < FY_COUNT_OF(python_functions); i++)
        if (fy_is(name, python_functions[i][0]))
            FY_REJECT(lw, name, "unknown function '%s'; use %s", name->text,
                      python_functions[i][1]);
    fy_suggestion suggestion = {.word = name->text};
    fy_suggest_definitions(lw, FY_DEFINES_HELPER, &suggestion);
    for (int i = 0; i < FY_COUNT_OF(builtins); i++)
        fy_suggestion_offer(&suggestion, builtins[i].name);
    FY_REJECT(lw, name, "unknown function '%s'%s", name->text,
              fy_suggestion_label(&suggestion).text);
}

/* The count depends on the operand's own type, which an extent would widen. */
static fy_value count_bits(fy_lowering *lw, const fy_term *call, const builtin *function) {
    bool in_extent = lw->in_extent;
    lw->in_extent = false;
    fy_expr *value = fy_lower_value(lw, call->first).expr;
    lw->in_extent = in_extent;
    fy_require_real(lw, call->token, value);
    if (fy_is_float(value->type))
        FY_REJECT(lw, call->token, "'%s' takes an integer, not %s", function->name,
                  ferry_type_name(value->type));
    value = fy_make_conversion(&lw->build, value, fy_unsigned_of(value->type));
    return (fy_value){function->build(lw, function, &value), .bound = 65};
}

static fy_value draw(fy_lowering *lw, const fy_term *call, const builtin *function) {
    fy_value value = fy_lower_random(lw, call, (fy_distribution)function->id);
    if (fy_in_pipeline(lw) && !fy_is_known_at_launch(lw, value.expr))
        FY_REJECT(lw, call->token,
                  "a pipeline cannot call '%s'; pass the seed and the counter to a kernel",
                  function->name);
    return value;
}

/* An i32 that scales any float as far as `power` does. */
static fy_expr *limit_power(fy_lowering *lw, fy_expr *power) {
    enum { BEYOND_ANY_FLOAT = 4096 };
    ferry_type type = fy_promoted(power->type);
    bool has_sign = fy_is_float(type) || fy_is_signed_integer(type);
    power = fy_make_clamp(&lw->build, fy_make_conversion(&lw->build, power, type),
                          fy_make_integer(&lw->build, type, has_sign ? -BEYOND_ANY_FLOAT : 0),
                          fy_make_integer(&lw->build, type, BEYOND_ANY_FLOAT));
    return fy_share(lw, fy_make_conversion(&lw->build, power, FERRY_I32));
}

fy_value fy_lower_builtin(fy_lowering *lw, const fy_term *call) {
    const fy_token *name = call->token;
    const builtin *function = find_builtin(name->text, (size_t)name->length);
    bool is_single = !function && name->text[name->length - 1] == 'f'; /* as in sqrtf */
    if (is_single)
        function = find_builtin(name->text, (size_t)name->length - 1);
    if (!function || (is_single && function->rule != FLOATS && function->rule != FLOAT_AND_POWER))
        reject_unknown_function(lw, name);
    if (function->rule == COUNTERS)
        return draw(lw, call, function);
    fy_check_argument_count(lw, call, function->count);
    if (function->rule == BITS)
        return count_bits(lw, call, function);
    if (function->rule == ATOMIC)
        return fy_lower_atomic(lw, call, function->id);
    if (function->rule == LANE || function->rule == BARRIER)
        return (function->rule == LANE ? fy_lower_lane : fy_lower_barrier)(lw, call);
    fy_overload overload = {function->build, function, function->count, function->rule != NUMBERS};
    fy_value values[3] = {{0}};
    fy_expr *power = NULL;
    int count = 0;
    for (const fy_term *operand = call->first; operand; operand = operand->next) {
        fy_value value = fy_lower_operand(lw, operand);
        if (fy_is_complex(value.expr->type) && fy_complex_function(name))
            overload.build = fy_complex_function(name);
        else
            fy_require_real(lw, name, value.expr);
        if (function->rule == FLOAT_AND_POWER && count == 1) {
            power = limit_power(lw, value.expr);
            overload = (fy_overload){function->build, &power, 1, true};
        }
        values[count++] = is_single ? (fy_value){fy_coerce(lw, value, FERRY_F32)} : value;
    }
    return fy_apply(lw, overload, values);
}
