#include "layout/region_set.h"

#include "base/memory.h"
#include "layout/split.h"

/* Past this many parts, moving more bytes in fewer copies is the cheaper way. */
enum { MAX_REGIONS = 4096 };

static bool make_room(fy_region_set *set, int extra) {
    fy_region *items = set->count + extra > MAX_REGIONS
                           ? NULL
                           : fy_grow(set->items, &set->capacity, set->count + extra, sizeof *items);
    if (items)
        set->items = items;
    return items != NULL;
}

static bool holds(const fy_region_set *set, const fy_region *region) {
    fy_pieces pieces = {0};
    bool held = false;
    for (const fy_region *item = set->items; !held && item < set->items + set->count; item++)
        held = fy_regions_equal(item, region) ||
               (fy_regions_may_overlap(item, region) && fy_region_split(region, item, &pieces) &&
                pieces.count == 1 && pieces.items[0].inside);
    fy_pieces_free(&pieces);
    return held;
}

bool fy_region_set_add(fy_region_set *set, const fy_region *region) {
    if (set->count > 0 && holds(set, region))
        return true;
    fy_region_set_take(set, region, NULL, NULL);
    fy_region joined = *region;
    for (int i = 0; i < set->count; i++) {
        if (fy_region_join(&joined, &set->items[i])) {
            set->items[i] = set->items[--set->count];
            i = -1;
        }
    }
    if (!make_room(set, 1))
        return false;
    set->items[set->count++] = joined;
    return true;
}

static ferry_status pass_inside(const fy_pieces *pieces, fy_region_taker taker, void *user) {
    for (int i = 0; taker && i < pieces->count; i++)
        if (pieces->items[i].inside)
            FY_TRY(taker(user, &pieces->items[i].region, true));
    return FERRY_OK;
}

static ferry_status take_from_item(fy_region_set *set, int index, const fy_region *cutter,
                                   fy_pieces *pieces, fy_region_taker taker, void *user) {
    bool whole = !cutter || fy_regions_equal(&set->items[index], cutter);
    if (!whole && fy_region_split(&set->items[index], cutter, pieces) &&
        make_room(set, pieces->count - 1)) {
        FY_TRY(pass_inside(pieces, taker, user));
    } else {
        if (taker)
            FY_TRY(taker(user, &set->items[index], whole));
        else if (!whole)
            return FERRY_OK;
        pieces->count = 0;
    }
    set->items[index] = set->items[--set->count];
    for (int i = 0; i < pieces->count; i++)
        if (!pieces->items[i].inside)
            set->items[set->count++] = pieces->items[i].region;
    return FERRY_OK;
}

ferry_status fy_region_set_take(fy_region_set *set, const fy_region *cutter, fy_region_taker taker,
                                void *user) {
    fy_pieces pieces = {0};
    ferry_status status = FERRY_OK;
    for (int i = set->count - 1; i >= 0 && status == FERRY_OK; i--)
        if (!cutter || fy_regions_may_overlap(&set->items[i], cutter))
            status = take_from_item(set, i, cutter, &pieces, taker, user);
    fy_pieces_free(&pieces);
    return status;
}

ferry_status fy_region_set_visit(const fy_region_set *set, const fy_region *cutter,
                                 fy_region_taker visitor, void *user) {
    fy_pieces pieces = {0};
    ferry_status status = FERRY_OK;
    for (int i = 0; i < set->count && status == FERRY_OK; i++)
        if (fy_regions_may_overlap(&set->items[i], cutter))
            status = fy_region_split(&set->items[i], cutter, &pieces)
                         ? pass_inside(&pieces, visitor, user)
                         : visitor(user, &set->items[i], false);
    fy_pieces_free(&pieces);
    return status;
}

bool fy_region_set_may_overlap(const fy_region_set *set, const fy_region *region) {
    for (int i = 0; i < set->count; i++)
        if (fy_regions_may_overlap(&set->items[i], region))
            return true;
    return false;
}

void fy_region_set_free(fy_region_set *set) {
    fy_free(set->items);
    *set = (fy_region_set){0};
}
