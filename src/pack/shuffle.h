/* Finds the byte shuffle that copies several short runs at once. */
#ifndef FY_PACK_SHUFFLE_H
#define FY_PACK_SHUFFLE_H

#include "pack/routines.h"

/* What one item of a row copies: `count` indices of `axis`, and all of the axes within it. */
typedef struct fy_item {
    int axis;
    int64_t count;
} fy_item;

/* The region is simplified and has a rank above 1. If a shuffle is cheaper than the runs that it
 * stands for, this sets `item` and the shuffle's fields of `rows`. */
bool fy_plan_shuffle(const fy_routines *routines, const fy_region *region, fy_item *item,
                     fy_rows *rows);

#endif
