/* Exact intersection and difference of regions. */
#ifndef FY_LAYOUT_SPLIT_H
#define FY_LAYOUT_SPLIT_H

#include "layout/region.h"

typedef struct fy_piece {
    fy_region region;
    bool inside;
} fy_piece;

/* A zeroed list is empty. */
typedef struct fy_pieces {
    fy_piece *items;
    int count, capacity;
} fy_pieces;

/* Cuts `region` into a few simplified pieces, each wholly inside or wholly outside `cutter`, which
 * replace the list's contents. False if the strides are too intricate for that, or memory runs out:
 * the caller must then treat the whole region as being both. */
bool fy_region_split(const fy_region *region, const fy_region *cutter, fy_pieces *pieces);

void fy_pieces_free(fy_pieces *pieces);

#endif
