/* Where a host reads a temporary one step away, a border gives the host's own element or zero. So
 * the guest may as well run at that index, if it is safe there. */
#ifndef FY_LANG_FUSE_OVERSHOOT_H
#define FY_LANG_FUSE_OVERSHOOT_H

#include "lang/fuse/draft.h"
#include "lang/fuse/index_uses.h"

/* A bit for each of the host's temporaries at which the guest overshoots. `uses` is by party. */
uint32_t fy_choose_overshoots(const fy_draft *d, const fy_index_uses *uses);

/* The one axis along which an access is a step away from its kernel's own point, the array's rank
 * if it is at that point, and otherwise -1. */
int fy_find_step(const fy_index_uses *uses, const fy_access *access);

/* Those that keep an array of the guest's in range. */
fy_borders fy_borders_for_overshoot(const fy_ir_array *array);

#endif
