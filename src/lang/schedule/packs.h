/* A GPU thread's run of items in the interior, which it unrolls with its early loads first.
 *
 * If the schedule has packs, the stores all come last too. Where the arrays are dense and aligned,
 * the items of a pack are neighbours that move in one access. Elsewhere, neighbouring threads take
 * neighbouring items, one by one and with any strides. Either way they are held in words, as in
 * memory, which for small types saves most of the registers. */
#ifndef FY_LANG_SCHEDULE_PACKS_H
#define FY_LANG_SCHEDULE_PACKS_H

#include "lang/schedule/tiles.h"

typedef struct fy_item_run {
    const fy_loop_nest *nest;
    const fy_home *held;
    fy_expr *is_wide; /* packs move in one access; NULL if they have one item at most */
    fy_expr *from;    /* the first item's value of the innermost variable */
    fy_expr *count;   /* of items, if the tile may cut the run short; else NULL */
} fy_item_run;

/* The value of `is_wide`. */
fy_expr *fy_packs_are_wide(fy_scheduler *s);

/* How far an item is into a run, which may be any, or one that fy_add_dense_run() takes. */
fy_expr *fy_item_distance(const fy_item_run *run, fy_expr *item, bool is_dense);

void fy_add_dense_run(const fy_item_run *run);

/* Stores `values`, or loads them, as one aligned access of whole words that starts at an element.
 */
void fy_move_pack(fy_scheduler *s, fy_access first, bool stores, int count, fy_expr **values);

#endif
