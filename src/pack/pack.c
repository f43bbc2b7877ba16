#include "pack/pack.h"

#include "base/math.h"
#include "pack/rows.h"

enum { DEFAULT_PART_SIZE = 256 << 10 };

/* A place in a region: the index on each axis, and the address on each side. */
typedef struct cursor {
    int64_t indices[FY_MAX_AXES];
    int64_t addresses[2];
} cursor;

static cursor seek(const fy_packing *packing) {
    const fy_region *region = packing->region;
    cursor at = {
        .addresses = {region->start[FY_HOME], region->start[FY_AWAY] + packing->away_shift}};
    int64_t rest = packing->begin;
    for (int i = 0; i < region->rank; i++) {
        at.indices[i] = rest % region->axes[i].count;
        rest /= region->axes[i].count;
        for (int side = 0; side < 2; side++)
            at.addresses[side] += at.indices[i] * region->axes[i].step[side];
    }
    return at;
}

static void advance(const fy_region *region, cursor *at, int first_axis, int64_t count) {
    for (int i = first_axis; i < region->rank; i++, count = 1) {
        const fy_axis *axis = &region->axes[i];
        bool carries = at->indices[i] + count == axis->count;
        int64_t moved = carries ? -at->indices[i] : count;
        at->indices[i] += moved;
        at->addresses[FY_HOME] += moved * axis->step[FY_HOME];
        at->addresses[FY_AWAY] += moved * axis->step[FY_AWAY];
        if (!carries)
            return;
    }
}

void fy_pack(const fy_packing *packing) {
    const fy_region *region = packing->region;
    int64_t run = region->axes[0].count;
    int to = packing->to, from = 1 - to;
    cursor at = seek(packing);
    for (int64_t left = packing->end - packing->begin; left > 0;) {
        fy_rows rows = {.to = (char *)at.addresses[to],
                        .from = (const char *)at.addresses[from],
                        .size = fy_min(left, run - at.indices[0]),
                        .count = 1};
        if (rows.size == run && region->rank > 1) {
            const fy_axis *axis = &region->axes[1];
            rows.count = axis->count - at.indices[1];
            rows.count = rows.count * run <= left ? rows.count : left / run;
            rows.to_step = axis->step[to];
            rows.from_step = axis->step[from];
            advance(region, &at, 1, rows.count);
        } else {
            advance(region, &at, 0, rows.size);
        }
        fy_copy_rows(rows, packing->bypasses_cache);
        left -= rows.size * rows.count;
    }
    if (packing->bypasses_cache)
        fy_finish_rows();
}

static void pack_part(void *user, int64_t part) {
    fy_packing packing = *(const fy_packing *)user;
    packing.begin += part * packing.part_size;
    packing.end = fy_min(packing.end, packing.begin + packing.part_size);
    fy_pack(&packing);
}

void fy_pack_task(fy_packing *packing, fy_task *task) {
    if (packing->part_size == 0)
        packing->part_size = DEFAULT_PART_SIZE;
    task->run = pack_part;
    task->user = packing;
    task->parts = fy_ceil_div(packing->end - packing->begin, packing->part_size);
}
