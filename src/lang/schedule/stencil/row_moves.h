/* The code that loads and stores a march's packs. At the edge, only the pack at the thread's own
 * points moves as one, since a border may cut the others. */
#ifndef FY_LANG_SCHEDULE_STENCIL_ROW_MOVES_H
#define FY_LANG_SCHEDULE_STENCIL_ROW_MOVES_H

#include "lang/schedule/stencil/evaluator.h"
#include "lang/schedule/stencil/row_packs.h"

/* Whether rows are aligned, and the windows hold the packs of the thread whose points start at
 * `first` along the row. The two calls below rest on it. */
fy_expr *fy_can_move_row_packs(fy_scheduler *s, const fy_point_block *block, fy_expr *first);

/* Both return whether the node at `place` is one of a pack, which moves when the first of its nodes
 * is reached. `values` has one for each element. */
bool fy_load_row_pack(fy_evaluator *e, fy_dag_list nodes, int place);
bool fy_store_row_pack(fy_evaluator *e, fy_dag_list elements, int place, fy_dag_node *const *values,
                       fy_expr *condition);

#endif
