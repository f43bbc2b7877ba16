/* A CPU's group takes a run of tiles, and goes through each row by row. The part of a row that is
 * in the interior is a plain loop, for the compiler to vectorise. */
#include "lang/emit/writer.h"

#include <inttypes.h>

/* A compiler may not reorder float arithmetic, so sums along a row are spread over lanes here. */
enum { LANES = 64 };

typedef enum holding {
    ONE_VALUE,
    IN_LANES,
    WHOLE_ROW, /* the target moves along the row */
} holding;

static holding holding_of(const fy_writer *writer, const fy_held *held) {
    if (fy_has_bit(held->variables, writer->plan->inner))
        return WHOLE_ROW;
    return fy_is_float(writer->plan->encodings[held->access->array].part) ? IN_LANES : ONE_VALUE;
}

static const char *inner_name(fy_writer *writer) {
    return fy_index_name(writer, writer->plan->inner);
}

static const char *index_word(const fy_writer *writer) {
    return fy_type_word(writer->plan->index_type);
}

const char *fy_cpu_partial(fy_writer *writer, const fy_held *held) {
    const char *name = fy_held_name(writer, held), *x = inner_name(writer);
    holding how = holding_of(writer, held);
    if (how == ONE_VALUE)
        return name;
    if (how == WHOLE_ROW)
        return fy_string(writer, "%s[%s - %s_first]", name, x, x);
    if (writer->path == FY_PATH_EDGE)
        return fy_string(writer, "%s[0]", name);
    return fy_string(writer, "%s[%s - piece]", name, x);
}

static void declare_held(fy_writer *writer, const fy_held *held) {
    int array = held->access->array;
    const char *type = fy_partial_type(writer, array);
    const char *name = fy_held_name(writer, held), *identity = fy_identity(writer, array);
    holding how = holding_of(writer, held);
    if (how == ONE_VALUE) {
        fy_line(writer, "%s %s = %s;", type, name, identity);
        return;
    }
    int size = how == IN_LANES ? LANES : FY_HELD_ROW;
    fy_line(writer, "%s %s[%d];", type, name, size);
    fy_line(writer, "for (i32 k = 0; k < %s(%s_size, %d); k++) %s[k] = %s;",
            fy_use(writer, FY_HELP_MIN, FERRY_I32), inner_name(writer), size, name, identity);
}

static void open_loop(fy_writer *writer, int variable) {
    fy_line(writer, "%s",
            FY_FILL(writer, "for ($T $X = $X_first; $X < $X_first + $X_size; $X++) {", "TX",
                    index_word(writer), fy_index_name(writer, variable)));
}

static void flush_held(fy_writer *writer, const fy_held *held) {
    const char *name = fy_held_name(writer, held);
    holding how = holding_of(writer, held);
    if (how == WHOLE_ROW) {
        open_loop(writer, writer->plan->inner);
        fy_write_flush(writer, held, fy_cpu_partial(writer, held));
        fy_line(writer, "}");
        return;
    }
    if (how == IN_LANES) {
        const char *lane = fy_string(writer, "%s[k]", name);
        name = fy_string(writer, "%s[0]", name);
        fy_line(writer, "for (i32 k = 1; k < %s(%s_size, %d); k++) %s = %s;",
                fy_use(writer, FY_HELP_MIN, FERRY_I32), inner_name(writer), LANES, name,
                fy_combine(writer, held->access->array, name, lane));
    }
    fy_write_flush(writer, held, name);
}

static void write_pixel(fy_writer *writer, fy_path path) {
    const fy_plan *plan = writer->plan;
    if (plan->folded < 0) {
        fy_write_invocation(writer, path);
        return;
    }
    const char *name = fy_index_name(writer, plan->folded);
    fy_line(writer, "%s\nfor (%s %s = 0; %s < %" PRId64 "; %s++) {",
            path == FY_PATH_DENSE ? writer->dialect->unroll : writer->dialect->keep_rolled,
            index_word(writer), name, name,
            fy_constant_extent(plan->ir->indices[plan->folded].bound), name);
    if (path != FY_PATH_DENSE)
        fy_line(
            writer, "%s",
            FY_FILL(writer, "if ($X < $X_first || $X >= $X_first + $X_size) continue;", "X", name));
    fy_write_invocation(writer, path);
    fy_line(writer, "}");
}

static void write_interior(fy_writer *writer, fy_path path) {
    bool in_pieces = false;
    for (int i = 0; i < writer->plan->held_count; i++)
        in_pieces |= holding_of(writer, &writer->plan->held[i]) == IN_LANES;
    const char *loop = in_pieces
                           ? "for ($T piece = low, piece_end; piece < high; piece = piece_end) {\n"
                             "piece_end = high - piece > $L ? piece + $L : high;\n"
                             "for ($T $X = piece; $X < piece_end; $X++) {"
                           : "for ($T $X = low; $X < high; $X++) {";
    fy_line(writer, "%s",
            FY_FILL(writer, loop, "TXL", index_word(writer), inner_name(writer),
                    fy_string(writer, "%d", LANES)));
    write_pixel(writer, path);
    fy_line(writer, in_pieces ? "}\n}" : "}");
}

static void write_row(fy_writer *writer) {
    ferry_type type = writer->plan->index_type;
    const char *const words[] = {index_word(writer), inner_name(writer),
                                 fy_use(writer, FY_HELP_MIN, type),
                                 fy_use(writer, FY_HELP_MAX, type)};
    fy_write_inside(writer);
    fy_line(writer, "%s",
            fy_fill_from(writer,
                         "const $T end = $X_first + $X_size;\n"
                         "const $T low = inside ? $L($G(p.$X_low, $X_first), end) : end;\n"
                         "const $T high = $L($G(p.$X_high, low), end);\n"
                         "if (p.dense) {",
                         "TXLG", words));
    write_interior(writer, FY_PATH_DENSE);
    fy_line(writer, "} else {");
    write_interior(writer, FY_PATH_STRIDED);
    fy_line(writer, "%s",
            fy_fill_from(writer,
                         "}\n/* The rest of the row, on both sides of the interior. */\n"
                         "for ($T $X = low == $X_first ? high : $X_first; $X < end; "
                         "$X = $X + 1 == low ? high : $X + 1) {",
                         "TX", words));
    write_pixel(writer, FY_PATH_EDGE);
    fy_line(writer, "}");
}

static void write_loops(fy_writer *writer, int depth) {
    const fy_plan *plan = writer->plan;
    for (int i = 0; i < plan->held_count; i++)
        if (plan->held[i].depth == depth)
            declare_held(writer, &plan->held[i]);
    if (depth + 1 == plan->loop_count) {
        write_row(writer);
    } else {
        open_loop(writer, plan->order[depth]);
        write_loops(writer, depth + 1);
        fy_line(writer, "}");
    }
    for (int i = 0; i < plan->held_count; i++)
        if (plan->held[i].depth == depth)
            flush_held(writer, &plan->held[i]);
}

void fy_write_cpu_schedule(fy_writer *writer) {
    fy_open_stages(writer, "0", 1);
    fy_line(writer, "const u64 last = %s(p.tiles, (group + 1) * p.pace);",
            fy_use(writer, FY_HELP_MIN, FERRY_U64));
    fy_line(writer, "for (u64 tile = group * p.pace; tile < last; tile++) {");
    fy_write_tile(writer);
    write_loops(writer, 0);
    fy_line(writer, "}");
    fy_close_stages(writer, "0", 1);
}
