#include "array/losses.h"

#include "base/math.h"
#include "base/memory.h"

#include <string.h>

typedef struct fy_loss {
    struct fy_loss *next;
    fy_region_set regions;
    char reason[];
} fy_loss;

static bool record(fy_losses *losses, const fy_region *region, const char *reason) {
    fy_loss *loss = losses->first;
    if (loss && strcmp(loss->reason, reason) == 0 && fy_region_set_add(&loss->regions, region))
        return true;
    size_t size = strlen(reason) + 1;
    if (!(loss = fy_allocate(sizeof *loss + size)))
        return false;
    memcpy(loss->reason, reason, size);
    loss->next = losses->first;
    losses->first = loss;
    return fy_region_set_add(&loss->regions, region);
}

void fy_losses_add(fy_losses *losses, const fy_region *region, const char *reason) {
    fy_losses_clear(losses, region);
    if (record(losses, region, reason))
        return;
    fy_span span = fy_region_span(region, FY_HOME), *all = &losses->unrecorded;
    *all = all->begin == all->end
               ? span
               : (fy_span){fy_min(all->begin, span.begin), fy_max(all->end, span.end)};
}

static void drop_empty(fy_losses *losses) {
    for (fy_loss **link = &losses->first; *link;) {
        fy_loss *loss = *link;
        if (loss->regions.count > 0) {
            link = &loss->next;
            continue;
        }
        *link = loss->next;
        fy_region_set_free(&loss->regions);
        fy_free(loss);
    }
}

void fy_losses_clear(fy_losses *losses, const fy_region *region) {
    for (fy_loss *loss = losses->first; loss; loss = loss->next)
        fy_region_set_take(&loss->regions, region, NULL, NULL);
    drop_empty(losses);
}

ferry_status fy_losses_check(const fy_losses *losses, const fy_region *region) {
    for (const fy_loss *loss = losses->first; loss; loss = loss->next)
        if (fy_region_set_may_overlap(&loss->regions, region))
            return FY_FAIL(FERRY_ERROR_LOST, "the data is lost until it is overwritten, because %s",
                           loss->reason);
    if (fy_spans_meet(losses->unrecorded, fy_region_span(region, FY_HOME)))
        return FY_FAIL(FERRY_ERROR_LOST, "the data may have been lost when host memory ran out");
    return FERRY_OK;
}

void fy_losses_prune(fy_losses *losses, fy_span_node *storages) {
    for (fy_loss *loss = losses->first; loss; loss = loss->next) {
        fy_region_set *set = &loss->regions;
        for (int i = set->count - 1; i >= 0; i--)
            if (!fy_span_tree_next(storages, fy_region_span(&set->items[i], FY_HOME), NULL))
                set->items[i] = set->items[--set->count];
    }
    drop_empty(losses);
    if (!fy_span_tree_next(storages, losses->unrecorded, NULL))
        losses->unrecorded = (fy_span){0, 0};
}
