#include "run/plan/sieve.h"
#include "base/math.h"
#include "run/cover.h"
#include "run/graph/excerpt.h"

#include <string.h>

/* Points that data places are searched one by one. Otherwise each variable is searched by itself,
 * with at most so many cuts. */
enum { EVERY_VARIABLE = -1, MOST_SLABS = 256 };

typedef struct sieve {
    const fy_scene *scene;
    const fy_cover *needed;
    fy_box_taker *take;
    void *user;
    int variable; /* the only one along which it cuts, or EVERY_VARIABLE */
    int cuts_left;
    fy_cover slabs; /* those found along that variable, as a cover of rank 1 */
    bool has_run;
    fy_box run; /* points that have been found, and not yet handed over */
    fy_footprint of_box[FY_MAX_ARRAYS], of_corner[FY_MAX_ARRAYS];
} sieve;

static bool may_cut(const sieve *s, int variable) {
    return s->variable == EVERY_VARIABLE || s->variable == variable;
}

static int64_t count_shared(const fy_spans *a, const fy_spans *b) {
    int64_t count = 0;
    for (int i = 0; i < a->count; i++)
        for (int j = 0; j < b->count; j++)
            count += fy_max(fy_min(a->end[i], b->end[j]) - fy_max(a->begin[i], b->begin[j]), 0);
    return count;
}

/* Tells whether the box writes some of what is needed, and whether a cut could leave out more. */
static ferry_status weigh(sieve *s, const fy_box *box, bool *meets, bool *has_more) {
    const fy_ir *ir = s->scene->ir;
    FY_TRY(fy_find_footprints(s->scene, box, s->of_box, &(fy_proof){0}));
    *meets = *has_more = false;
    for (int i = 0; i < ir->array_count; i++) {
        const fy_cover *written = &s->of_box[i].written, *needed = &s->needed[i];
        bool own_meets = written->any && needed->any;
        for (int axis = 0; own_meets && axis < ir->arrays[i].rank; axis++) {
            const fy_spans *spans = &written->axes[axis];
            int64_t shared = count_shared(spans, &needed->axes[axis]);
            own_meets = shared > 0;
            *has_more |= shared < count_shared(spans, spans) &&
                         may_cut(s, ir->facts->arrays[i].follows[axis]);
        }
        *meets |= own_meets;
    }
    return FERRY_OK;
}

/* Cutting the box that was last weighed is no use if its thinnest corner may write as much. */
static ferry_status is_worth_cutting(sieve *s, const fy_box *box, bool *is) {
    const fy_ir *ir = s->scene->ir;
    fy_box corner = *box;
    for (int v = 0; v < fy_outer_rank(ir); v++)
        corner.end[v] = may_cut(s, v) ? corner.begin[v] + 1 : corner.end[v];
    FY_TRY(fy_find_footprints(s->scene, &corner, s->of_corner, &(fy_proof){0}));
    *is = false;
    for (int i = 0; i < ir->array_count; i++)
        *is |=
            s->of_box[i].written.any &&
            !fy_covers_equal(&s->of_box[i].written, &s->of_corner[i].written, ir->arrays[i].rank);
    return FERRY_OK;
}

/* Boxes that follow one another along the first variable are handed over as one. */
static ferry_status keep(sieve *s, const fy_box *box) {
    if (s->variable != EVERY_VARIABLE) {
        fy_cover slab = {true, {{1, {box->begin[s->variable]}, {box->end[s->variable]}}}};
        fy_cover_add(1, &s->slabs, &slab);
        return FERRY_OK;
    }
    fy_box next = s->run;
    next.begin[0] = next.end[0];
    next.end[0] = box->end[0];
    if (s->has_run && memcmp(&next, box, sizeof next) == 0) {
        s->run.end[0] = box->end[0];
        return FERRY_OK;
    }
    if (s->has_run)
        FY_TRY(s->take(s->user, &s->run));
    s->run = *box;
    s->has_run = true;
    return FERRY_OK;
}

static ferry_status sift(sieve *s, const fy_box *box) {
    bool meets = false, has_more = false, cuts = false;
    FY_TRY(weigh(s, box, &meets, &has_more));
    if (!meets)
        return FERRY_OK;
    int longest = -1;
    int64_t length = 1;
    for (int v = 0; v < fy_outer_rank(s->scene->ir); v++) {
        if (may_cut(s, v) && box->end[v] - box->begin[v] > length) {
            length = box->end[v] - box->begin[v];
            longest = v;
        }
    }
    if (longest >= 0 && has_more && s->cuts_left > 0)
        FY_TRY(is_worth_cutting(s, box, &cuts));
    if (!cuts)
        return keep(s, box);
    s->cuts_left--;
    fy_box first = *box, second = *box;
    first.end[longest] = second.begin[longest] = box->begin[longest] + length / 2;
    FY_TRY(sift(s, &first));
    return sift(s, &second);
}

static ferry_status sift_points(sieve *s, const fy_box *box) {
    s->variable = EVERY_VARIABLE;
    s->cuts_left = FY_FEW_POINTS;
    FY_TRY(sift(s, box));
    return s->has_run ? s->take(s->user, &s->run) : FERRY_OK;
}

static ferry_status sift_variables(sieve *s, const fy_box *box) {
    const fy_ir *ir = s->scene->ir;
    fy_block all = fy_block_of_box(box);
    fy_cover points = fy_cover_of_block(&all, ir->rank);
    for (s->variable = 0; s->variable < fy_outer_rank(ir); s->variable++) {
        s->cuts_left = MOST_SLABS;
        s->slabs.any = false;
        FY_TRY(sift(s, box));
        if (!s->slabs.any)
            return FERRY_OK;
        points.axes[s->variable] = s->slabs.axes[0];
    }
    fy_cover_limit_boxes(ir->rank, &points);
    for (int i = 0; i < fy_cover_blocks(&points, ir->rank); i++) {
        fy_block block = fy_cover_block(&points, ir->rank, i);
        fy_box own = *box;
        for (int v = 0; v < ir->rank; v++) {
            own.begin[v] = block.begin[v];
            own.end[v] = block.begin[v] + block.count[v];
        }
        FY_TRY(s->take(s->user, &own));
    }
    return FERRY_OK;
}

ferry_status fy_sift(const fy_scene *scene, const fy_box *box, const fy_cover *needed,
                     fy_box_taker *take, void *user) {
    sieve *s = FY_NEW(sieve);
    if (!s)
        return FY_OUT_OF_MEMORY();
    s->scene = scene;
    s->needed = needed;
    s->take = take;
    s->user = user;
    bool is_listed = fy_outer_rank(scene->ir) == 0 || fy_has_index_data(scene->ir);
    ferry_status status = is_listed ? sift_points(s, box) : sift_variables(s, box);
    fy_free(s);
    return status;
}
