/* Updating reductions. A value is lifted to a partial result; partial results combine with each
 * other in private, and are committed to an accumulator by an atomic operation. */
#include "lang/emit/encoding.h"
#include "lang/emit/writer.h"

static const fy_ir_array *array_at(const fy_writer *writer, int array) {
    return &writer->plan->ir->arrays[array];
}

ferry_type fy_partial_type(const fy_writer *writer, int array) {
    const fy_ir_array *reduced = array_at(writer, array);
    fy_accumulator accumulator = fy_accumulator_of(reduced, writer->plan->target);
    if (fy_is_float(reduced->type) && reduced->reduction == FY_REDUCE_PRODUCT)
        return FERRY_F64;
    return accumulator.count == 2 ? FY_PAIR : accumulator.word;
}

static const char *pair_of(fy_writer *writer, const char *value) {
    return fy_string(writer, "%s(%s, -0.0)", fy_use(writer, FY_HELP_PAIR, FY_PAIR), value);
}

const char *fy_identity(fy_writer *writer, int array) {
    ferry_type type = fy_partial_type(writer, array);
    if (type == FY_PAIR)
        return pair_of(writer, "0.0");
    bool is_one = fy_reduction_of(array_at(writer, array)) == FY_REDUCE_PRODUCT;
    return fy_literal(writer, type,
                      type == FERRY_F64 ? (fy_number){.f = is_one} : (fy_number){.u = is_one});
}

static const char *key_of(fy_writer *writer, const fy_ir_array *array, fy_term value,
                          ferry_type word) {
    bool is_min = fy_reduction_of(array) == FY_REDUCE_MIN;
    if (fy_is_float(array->type)) {
        ferry_type type = array->type == FERRY_F64 ? FERRY_F64 : FERRY_F32;
        return fy_string(writer, "%s(%s%s)", fy_use(writer, FY_HELP_KEY, type), is_min ? "-" : "",
                         fy_convert(writer, value, type));
    }
    const char *origin = fy_literal(writer, word, (fy_number){.u = fy_key_origin(array, word)});
    const char *bits = fy_convert(writer, value, word);
    return fy_string(writer, "(%s - %s)", is_min ? origin : bits, is_min ? bits : origin);
}

static const char *lift(fy_writer *writer, int array, fy_term value) {
    ferry_type type = fy_partial_type(writer, array);
    fy_reduction reduction = fy_reduction_of(array_at(writer, array));
    if (reduction == FY_REDUCE_MIN || reduction == FY_REDUCE_MAX)
        return key_of(writer, array_at(writer, array), value, type);
    return type == FY_PAIR ? pair_of(writer, value.text) : fy_convert(writer, value, type);
}

const char *fy_combine(fy_writer *writer, int array, const char *a, const char *b) {
    ferry_type type = fy_partial_type(writer, array);
    fy_reduction reduction = fy_reduction_of(array_at(writer, array));
    if (type != FY_PAIR && (reduction == FY_REDUCE_SUM || reduction == FY_REDUCE_PRODUCT))
        return fy_string(writer, "%s %c %s", a, reduction == FY_REDUCE_SUM ? '+' : '*', b);
    const char *name = fy_use(writer, type == FY_PAIR ? FY_HELP_ADD_PAIRS : FY_HELP_MAX, type);
    return fy_string(writer, "%s(%s, %s)", name, a, b);
}

static void write_commit(fy_writer *writer, int array, const char *address, const char *partial) {
    ferry_type type = fy_partial_type(writer, array);
    fy_reduction reduction = fy_reduction_of(array_at(writer, array));
    fy_helper helper = FY_HELP_ATOMIC_MAX;
    if (type == FY_PAIR)
        helper = FY_HELP_ATOMIC_ADD_PAIR;
    else if (reduction == FY_REDUCE_SUM)
        helper = type == FERRY_F64 ? FY_HELP_ATOMIC_ADD_FLOAT : FY_HELP_ATOMIC_ADD;
    else if (reduction == FY_REDUCE_PRODUCT)
        helper = type == FERRY_F64 ? FY_HELP_ATOMIC_MULTIPLY_FLOAT : FY_HELP_ATOMIC_MULTIPLY;
    fy_line(writer, "%s(%s, %s);", fy_use(writer, helper, type), address, partial);
}

const char *fy_held_name(fy_writer *writer, const fy_held *held) {
    return fy_string(writer, "%s_held%d", fy_array_name(writer, held->access->array),
                     held->access->id);
}

static void write_combine(fy_writer *writer, int array, const char *target, const char *partial) {
    fy_line(writer, "%s = %s;", target, fy_combine(writer, array, target, partial));
}

static void write_staged_update(fy_writer *writer, int array, fy_place place, const char *partial) {
    const char *name = fy_array_name(writer, array);
    const char *slot = fy_string(writer, "%s_stage[%s]", name, place.position);
    fy_line(writer, "const %s update = %s;", fy_type_word(fy_partial_type(writer, array)), partial);
    fy_line(writer, "if (p.%s_staged > 0) {", name);
    if (writer->dialect->is_gpu)
        write_commit(writer, array, fy_string(writer, "(char *)&%s", slot), "update");
    else
        write_combine(writer, array, slot, "update");
    fy_line(writer, "} else {");
    write_commit(writer, array, place.address, "update");
    fy_line(writer, "}");
}

void fy_write_update(fy_writer *writer, const fy_access *access, fy_place place, fy_term value) {
    const fy_held *held = fy_find_held(writer->plan, access);
    const char *partial = lift(writer, access->array, value);
    if (held && writer->dialect->is_gpu)
        write_combine(writer, access->array, fy_held_name(writer, held), partial);
    else if (held)
        write_combine(writer, access->array, fy_cpu_partial(writer, held), partial);
    else if (writer->plan->stage_capacity[access->array] > 0)
        write_staged_update(writer, access->array, place, partial);
    else
        write_commit(writer, access->array, place.address, partial);
}

static void open_unless_identity(fy_writer *writer, int array, const char *partial) {
    if (fy_partial_type(writer, array) == FY_PAIR)
        fy_line(writer, "if (%s.hi != 0.0 || %s.lo != 0.0) {", partial, partial);
    else
        fy_line(writer, "if (%s != %s) {", partial, fy_identity(writer, array));
}

/* Only an update that was in range leaves a partial result, so the target needs no check. */
void fy_write_flush(fy_writer *writer, const fy_held *held, const char *partial) {
    open_unless_identity(writer, held->access->array, partial);
    fy_place place = fy_locate(writer, held->access, FY_PATH_STRIDED);
    write_commit(writer, held->access->array, place.address, partial);
    fy_line(writer, "}");
}

static void open_stage_loop(fy_writer *writer, const char *name, const char *thread, int threads) {
    fy_line(writer, "for (i32 k = %s; k < p.%s_staged; k += %d) {", thread, name, threads);
}

static void write_stage_barrier(fy_writer *writer) {
    if (writer->dialect->barrier && writer->plan->has_stage)
        fy_line(writer, "%s", writer->dialect->barrier);
}

void fy_open_stages(fy_writer *writer, const char *thread, int threads) {
    const fy_plan *plan = writer->plan;
    for (int array = 0; array < plan->ir->array_count; array++) {
        if (plan->stage_capacity[array] == 0)
            continue;
        const char *name = fy_array_name(writer, array);
        fy_line(writer, "%s%s %s_stage[%d];", writer->dialect->group_memory,
                fy_type_word(fy_partial_type(writer, array)), name, plan->stage_capacity[array]);
        open_stage_loop(writer, name, thread, threads);
        fy_line(writer, "%s_stage[k] = %s;\n}", name, fy_identity(writer, array));
    }
    write_stage_barrier(writer);
}

/* The address of the accumulator that is number `k` of its window, in C order. */
static const char *unravel(fy_writer *writer, int array) {
    const char *name = fy_array_name(writer, array), *address = name, *rest = "k";
    for (int axis = array_at(writer, array)->rank - 1; axis >= 0; axis--) {
        const char *count = fy_string(writer, "(i32)p.%s_count%d", name, axis);
        const char *place = axis > 0 ? fy_string(writer, "(%s %% %s)", rest, count)
                                     : fy_string(writer, "(%s)", rest);
        address = fy_string(writer, "%s + (i64)%s * p.%s_stride%d", address, place, name, axis);
        rest = fy_string(writer, "%s / %s", rest, count);
    }
    return address;
}

void fy_close_stages(fy_writer *writer, const char *thread, int threads) {
    write_stage_barrier(writer);
    for (int array = 0; array < writer->plan->ir->array_count; array++) {
        if (writer->plan->stage_capacity[array] == 0)
            continue;
        const char *name = fy_array_name(writer, array);
        const char *slot = fy_string(writer, "%s_stage[k]", name);
        open_stage_loop(writer, name, thread, threads);
        open_unless_identity(writer, array, slot);
        write_commit(writer, array, unravel(writer, array), slot);
        fy_line(writer, "}\n}");
    }
}
