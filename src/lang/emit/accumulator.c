/* What accumulators hold, so that zero is always the identity:
 *   sum       the wrapping sum of integers; an f64 for f16 and f32; a compensated pair for f64
 *   product   the product, an f64 for floats, with its bits XORed by those of 1
 *   min, max  an unsigned key that grows with the distance from the identity, and is highest for
 *             NaN. The key of a float's min is that of the max of its negation. */
#include "lang/emit/encoding.h"

#include <inttypes.h>

fy_reduction fy_reduction_of(const fy_ir_array *array) {
    if (array->type == FERRY_BOOL && array->reduction == FY_REDUCE_SUM)
        return FY_REDUCE_MAX;
    if (array->type == FERRY_BOOL && array->reduction == FY_REDUCE_PRODUCT)
        return FY_REDUCE_MIN;
    return array->reduction;
}

uint64_t fy_key_origin(const fy_ir_array *array, ferry_type word) {
    bool is_signed = fy_is_signed_integer(array->type);
    int bits = array->type == FERRY_BOOL ? 1 : 8 * (int)ferry_type_size(array->type) - is_signed;
    uint64_t most = UINT64_MAX >> (64 - bits), least = is_signed ? ~most : 0;
    uint64_t origin = fy_reduction_of(array) == FY_REDUCE_MIN ? most : least;
    return word == FERRY_U32 ? (uint32_t)origin : origin;
}

fy_accumulator fy_accumulator_of(const fy_ir_array *array, fy_target target) {
    (void)target; /* all of them have f64 and 64-bit atomics */
    fy_reduction reduction = fy_reduction_of(array);
    if (fy_is_float(array->type) && reduction == FY_REDUCE_SUM)
        return (fy_accumulator){FERRY_F64, array->type == FERRY_F64 ? 2 : 1};
    bool is_wide = ferry_type_size(array->type) == 8 ||
                   (fy_is_float(array->type) && reduction == FY_REDUCE_PRODUCT);
    return (fy_accumulator){is_wide ? FERRY_U64 : FERRY_U32, 1};
}

/* "[n0][n1]" */
static void print_axes(fy_text *source, int rank, char letter) {
    for (int axis = 0; axis < rank; axis++)
        fy_text_print(source, "[%c%d]", letter, axis);
}

static void print_head(fy_text *source, const fy_ir_array *array, fy_accumulator accumulator) {
    fy_text_print(source, "kernel finish(");
    for (int word = 0; word < accumulator.count; word++) {
        fy_text_print(source, "in %s words%d", ferry_type_name(accumulator.word), word);
        print_axes(source, array->rank, 'n');
        fy_text_print(source, ", ");
    }
    fy_text_print(source, "out %s results", ferry_type_name(array->type));
    print_axes(source, array->rank, 'n');
    for (int axis = 0; axis < array->rank; axis++)
        fy_text_print(source, "%sx%d < n%d", axis ? ", " : ") for (", axis, axis);
    fy_text_print(source, ") {\n");
    for (int word = 0; word < accumulator.count; word++) {
        fy_text_print(source, "    %s word%d = words%d", ferry_type_name(accumulator.word), word,
                      word);
        print_axes(source, array->rank, 'x');
        fy_text_print(source, ";\n");
    }
}

static void print_float_from_key(fy_text *source, fy_reduction reduction, ferry_type word) {
    bool is_wide = word == FERRY_U64;
    const char *name = ferry_type_name(word);
    fy_text_print(source, "    %s sign = (%s)1 << %d;\n", name, name, is_wide ? 63 : 31);
    fy_text_print(source, "    %s order = word0 + (((%s)1 << %d) - (%s)1);\n", name, name,
                  is_wide ? 52 : 23, name);
    fy_text_print(source, "    %s value = __float(order >= sign ? order ^ sign : ~order);\n",
                  is_wide ? "f64" : "f32");
    if (reduction == FY_REDUCE_MIN)
        fy_text_print(source, "    value = value == value ? -value : value;\n");
}

/* Declares `value`. */
static void print_value(fy_text *source, const fy_ir_array *array, fy_accumulator accumulator) {
    const char *word = ferry_type_name(accumulator.word);
    fy_reduction reduction = fy_reduction_of(array);
    bool is_float = fy_is_float(array->type);
    if (accumulator.count == 2)
        fy_text_print(source, "    f64 value = word1 - word1 == 0.0 ? word0 + word1 : word0;\n");
    else if (reduction == FY_REDUCE_SUM)
        fy_text_print(source, "    %s value = word0;\n", word);
    else if (reduction == FY_REDUCE_PRODUCT && is_float)
        fy_text_print(source, "    f64 value = __float(word0 ^ (u64)1023 << 52);\n");
    else if (reduction == FY_REDUCE_PRODUCT)
        fy_text_print(source, "    %s value = word0 ^ (%s)1;\n", word, word);
    else if (is_float)
        print_float_from_key(source, reduction, accumulator.word);
    else
        fy_text_print(source, "    %s value = (%s)0x%" PRIx64 " %c word0;\n", word, word,
                      fy_key_origin(array, accumulator.word),
                      reduction == FY_REDUCE_MIN ? '-' : '+');
}

void fy_write_finisher(const fy_ir_array *array, fy_target target, fy_text *source) {
    fy_accumulator accumulator = fy_accumulator_of(array, target);
    print_head(source, array, accumulator);
    print_value(source, array, accumulator);
    fy_text_print(source, "    results");
    print_axes(source, array->rank, 'x');
    fy_text_print(source, " = (%s)value;\n}\n", ferry_type_name(array->type));
}
