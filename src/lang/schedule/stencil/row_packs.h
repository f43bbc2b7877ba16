/* Where rows are aligned, a marching thread takes a few neighbours along its row, and the elements
 * that they load or store side by side move in one access. */
#ifndef FY_LANG_SCHEDULE_STENCIL_ROW_PACKS_H
#define FY_LANG_SCHEDULE_STENCIL_ROW_PACKS_H

#include "lang/schedule/stencil/block.h"

typedef struct fy_row_pack {
    int count;                       /* 1 for an element that moves by itself */
    int places[FY_LONGEST_ROW_PACK]; /* in the list, in the order of memory */
} fy_row_pack;

/* The axis along which the next point's element is the next in memory; -1 if there is none, or if
 * the node is no element. */
int fy_find_row_axis(const fy_schedule *schedule, fy_dag_node *element);

/* The longest pack that has the element at `place`. It is aligned, is whole words, and has only
 * elements of the list, whose other nodes are ignored. */
fy_row_pack fy_find_row_pack(const fy_schedule *schedule, const fy_blocking *blocking,
                             fy_dag_list among, int place);

/* The elements of one of a point's stores, for each point of the block. Those that may go unwritten
 * have their condition in their place. `forms` is NULL, or gives what stands for each node. */
fy_dag_list fy_list_stored(const fy_point_block *block, int store, fy_dag_node *const *forms);

#endif
