/* What the CPU's and the GPU's schedules share. */
#include "lang/emit/writer.h"

static void write_tile_axis(fy_writer *writer, int variable, bool is_last) {
    ferry_type type = writer->plan->index_type;
    const char *text =
        is_last ? "const $T $X_first = p.$X_begin + ($T)rest * p.$X_tile;"
                : "const $T $X_first = p.$X_begin + ($T)(rest % p.$X_tiles) * p.$X_tile;\n"
                  "rest /= p.$X_tiles;";
    const char *const words[] = {fy_type_word(type), fy_index_name(writer, variable),
                                 fy_use(writer, FY_HELP_MIN, type)};
    fy_line(writer, "%s", fy_fill_from(writer, text, "TXM", words));
    fy_line(writer, "%s",
            fy_fill_from(writer, "const i32 $X_size = (i32)$M(p.$X_end - $X_first, p.$X_tile);",
                         "TXM", words));
}

/* Tiles with neighbouring numbers are neighbours along `inner`. */
void fy_write_tile(fy_writer *writer) {
    const fy_plan *plan = writer->plan;
    int left = plan->rank;
    fy_line(writer, "%s rest = tile;", fy_type_word(fy_tile_type(plan)));
    if (plan->folded >= 0)
        write_tile_axis(writer, plan->folded, --left == 0);
    write_tile_axis(writer, plan->inner, --left == 0);
    for (int depth = plan->loop_count - 1; depth >= 0; depth--)
        if (plan->order[depth] != plan->inner)
            write_tile_axis(writer, plan->order[depth], --left == 0);
}

void fy_write_inside(fy_writer *writer) {
    const char *inside = "(bool)1";
    for (int depth = 0; depth + 1 < writer->plan->loop_count; depth++) {
        const char *within = FY_FILL(writer, "$X >= p.$X_low && $X < p.$X_high", "X",
                                     fy_index_name(writer, writer->plan->order[depth]));
        inside = depth > 0 ? fy_string(writer, "%s && %s", inside, within) : within;
    }
    fy_line(writer, "const bool inside = %s;", inside);
}
