/* Turns the nodes of a graph into statements, each once in a scope.
 *
 * At the edge, each axis of an access has its border applied and its place checked, and accesses
 * share that work. Within bounds that have been checked, an access is a constant away from the
 * first of its neighbours. Nothing faults, since the variant promises that no access could. */
#ifndef FY_LANG_SCHEDULE_STENCIL_EVALUATOR_H
#define FY_LANG_SCHEDULE_STENCIL_EVALUATOR_H

#include "lang/schedule/scheduler.h"
#include "lang/schedule/stencil/block.h"

typedef struct fy_evaluator {
    fy_scheduler *s;
    const fy_flat_point *point;
    int count;        /* it knows the graph's first so many nodes */
    fy_expr **values; /* by number; NULL until one is evaluated or given */
    fy_dag_node **stack;
    struct fy_checked_place **places;  /* by the number of an index */
    struct fy_bounded_region *regions; /* NULL at the edge */
} fy_evaluator;

/* Index variables are those of the scheduler. */
fy_evaluator fy_start_evaluating(fy_scheduler *s, const fy_flat_point *point);

/* One for a nested scope. It knows what `outer` does, and the nodes that the graph has gained. */
fy_evaluator fy_nest_evaluator(const fy_evaluator *outer);

fy_expr *fy_evaluate_node(fy_evaluator *e, fy_dag_node *node);

/* Returns whether the elements among the nodes are dense and within their windows, and no FY_BORDER
 * among them changes its index. `*regions` is for an evaluator that runs only if so. Other nodes
 * are ignored, as are those that depend on data. */
fy_expr *fy_check_bounds(fy_evaluator *e, fy_dag_list nodes, struct fy_bounded_region **regions);

/* The byte offset of an element that is within bounds that have been checked, else NULL. */
fy_expr *fy_offset_within(fy_scheduler *s, struct fy_bounded_region *regions, fy_dag_node *element);

bool fy_is_within_bounds(const fy_evaluator *e, fy_dag_node *element);

/* The access to an element, and whether that is in the window. A load of a present array is. */
fy_access fy_locate_element(fy_evaluator *e, fy_dag_node *element, fy_expr **is_inside);

/* It is skipped if the element is outside the window. */
void fy_store_element(fy_evaluator *e, fy_dag_node *element, fy_expr *value, fy_expr *condition);

#endif
