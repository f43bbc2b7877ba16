#include "lang/schedule/describe.h"

#include "lang/schedule/schedule.h"

static const char *index_name(const fy_schedule *schedule, int variable) {
    return schedule->ir->indices[variable].name;
}

static void describe_cpu(const fy_schedule *schedule, fy_text *text) {
    fy_text_print(text, "vectors along %s", index_name(schedule, schedule->inner));
    if (schedule->is_in_lockstep && !schedule->is_elementwise)
        fy_text_print(text, " in lockstep");
    if (schedule->stacks_rows)
        fy_text_print(text, ", %d rows at once", FY_STACKED_ROWS);
    if (schedule->folded >= 0)
        fy_text_print(text, ", %s unrolled", index_name(schedule, schedule->folded));
}

static void describe_blocks(const fy_schedule *schedule, fy_text *text) {
    const fy_blocking *blocking = &schedule->blocking;
    const char *outer = index_name(schedule, blocking->outer);
    if (blocking->style == FY_STAGED) {
        fy_text_print(text, "tiles of %s and %s in group memory, blocks of %d along %s", outer,
                      index_name(schedule, blocking->inner), blocking->sizes[blocking->inner],
                      index_name(schedule, blocking->inner));
        return;
    }
    fy_text_print(text, "threads along %s, marching along %s in blocks of %d",
                  index_name(schedule, blocking->inner), outer, blocking->sizes[blocking->outer]);
    if (blocking->side >= 0 && blocking->sizes[blocking->side] > 1)
        fy_text_print(text, " by %d along %s", blocking->sizes[blocking->side],
                      index_name(schedule, blocking->side));
    if (schedule->pack > 1)
        fy_text_print(text, ", packs of %d", schedule->pack);
    if (blocking->style == FY_SEPARABLE)
        fy_text_print(text, ", rows filtered in group memory");
    if (blocking->carries || blocking->style == FY_SEPARABLE)
        fy_text_print(text, ", a window in registers");
}

static void describe_gpu(const fy_schedule *schedule, fy_text *text) {
    fy_text_print(text, "threads along %s", index_name(schedule, schedule->inner));
    if (schedule->items > 1)
        fy_text_print(text, ", runs of %d along %s", schedule->items,
                      index_name(schedule, fy_innermost_loop(schedule)));
    if (schedule->has_columns)
        fy_text_print(text, ", packs of %d columns", FY_COLUMN_PACK);
    if (schedule->pack > 1)
        fy_text_print(text, ", packs of %d", schedule->pack);
    if (schedule->has_pairs)
        fy_text_print(text, ", minima and maxima in pairs");
}

/* A dispatch that is too small for these has the usual loops. */
static void describe_sweeps(const fy_schedule *schedule, fy_text *text) {
    const fy_sweeps *sweeps = &schedule->sweeps;
    const char *rounds = sweeps->summed >= 0
                             ? index_name(schedule, sweeps->summed)
                             : schedule->ir->variables[sweeps->loops[0].counter].name;
    fy_text_print(text, "; if large, tiles in group memory of %d %s", fy_span(sweeps, FY_ROWS),
                  index_name(schedule, sweeps->variables[FY_ROWS]));
    if (sweeps->kind == FY_PRODUCT_SWEEP)
        fy_text_print(text, " by %d %s", fy_span(sweeps, FY_COLUMNS),
                      index_name(schedule, sweeps->variables[FY_COLUMNS]));
    fy_text_print(text, " by %d %s", sweeps->chunk, rounds ? rounds : "rounds");
    if (fy_block_points(sweeps) > 1)
        fy_text_print(text, ", blocks of %d sums", fy_block_points(sweeps));
}

static void describe_reductions(const fy_schedule *schedule, fy_text *text) {
    if (schedule->held_count > 0)
        fy_text_print(text, ", private partial results");
    if (schedule->has_stage)
        fy_text_print(text, ", a copy of the accumulators for each group");
}

static bool is_loop(void *unused, const fy_stmt *stmt) {
    (void)unused;
    return stmt->kind == FY_LOOP;
}

void fy_describe_schedule(const fy_ir *ir, const fy_variant *variant, fy_target target,
                          fy_text *text) {
    fy_schedule schedule;
    bool speculates = fy_can_speculate(ir, variant, target);
    if (speculates)
        target = fy_target_of_attempt(target, FY_FIRST_ATTEMPT);
    fy_choose_schedule(ir, variant, target, &schedule);
    if (ir->rank == 0)
        fy_text_print(text, "one invocation");
    else if (ir->lane_rank > 0)
        fy_text_print(text,
                      schedule.machine->is_gpu ? "its own groups of %d threads"
                                               : "its own groups, as loops over %d lanes",
                      fy_lanes_in_group(ir));
    else if (schedule.is_copy)
        fy_text_print(text, "a copy through tiles in group memory");
    else if (schedule.blocking.style)
        describe_blocks(&schedule, text);
    else
        (schedule.machine->is_gpu ? describe_gpu : describe_cpu)(&schedule, text);
    if (schedule.has_core)
        fy_text_print(text, ", one core for the interior and the edge");
    describe_reductions(&schedule, text);
    if (schedule.invariants)
        fy_text_print(text, ", invariants from the host");
    for (int id = 0; id < ir->scalar_count; id++)
        if (fy_has_bit(ir->fixed_scalars, id))
            fy_text_print(text, ", %s compiled in", ir->scalars[id].name);
    if (fy_unrolls_loops(target) && !schedule.blocking.style && fy_search(ir->body, is_loop, NULL))
        fy_text_print(text, ", short loops written out");
    if (speculates)
        fy_text_print(text, ", speculating that no value is tiny");
    if (schedule.sweeps.kind != FY_NO_SWEEP)
        describe_sweeps(&schedule, text);
}
