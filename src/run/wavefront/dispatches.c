#include "run/wavefront/dispatches.h"
#include "base/math.h"
#include "run/graph/variant.h"
#include "run/wavefront/pieces.h"
#include "run/wavefront/schedule.h"
#include "transfer/compute.h"
#include "transfer/copy_kernel.h"

#include <string.h>

ferry_status fy_prepare_wave_node(const fy_wavefront *front, fy_wave_node *own, bool *may_fault) {
    const fy_node *node = own->node;
    fy_target target = front->job->cache->device->traits.target;
    fy_scene scene = fy_scene_of(own);
    fy_footprint footprints[FY_MAX_ARRAYS];
    fy_proof proof;
    FY_TRY(fy_find_footprints(&scene, &node->box, footprints, &proof));
    fy_views views;
    fy_variant *variant = memset(&own->variant, 0, sizeof own->variant);
    uint8_t binding_count = 0;
    int64_t row_bits[FY_MAX_ARRAYS];
    for (int i = 0; i < fy_operand_count(node); i++) {
        int lead = own->places[i].lead;
        views.of[i] = &own->places[i].placed;
        row_bits[i] = fy_row_bits(views.of[i]);
        variant->bindings[i] = lead == i ? ++binding_count : variant->bindings[lead];
    }
    variant->inner = fy_choose_inner(scene.ir, views);
    variant->narrow = proof.narrow;
    variant->records_indices = !proof.in_range;
    if (proof.in_range && target.dialect != FY_DIALECT_C)
        fy_allow_blocks(scene.ir, views, &node->box, variant);
    variant->is_near = variant->long_variables && proof.is_near;
    fy_allow_packs(scene.ir, row_bits, target, variant);
    own->work = fy_program_work(node->program, &node->values, &node->box);
    *may_fault |= !proof.in_range || target.cuts_loops;
    return fy_uses_interior(scene.ir, variant, target)
               ? fy_find_interior(&scene, &node->box, &own->interior)
               : FERRY_OK;
}

/* ---- Windows ---- */

static bool crosses_lap(const fy_ring *ring, fy_cell_range cells) {
    return cells.begin < ring->cells && cells.end > ring->cells;
}

/* Whether the cells are not in one piece in the ring, and so go through a scratch buffer. */
static bool is_broken(const fy_ring *ring, fy_cell_range cells) {
    return crosses_lap(ring, cells) ||
           cells.begin % ring->capacity + cells.end - cells.begin > ring->capacity;
}

/* A cell's place in a scratch buffer, where planes are in the array's order. */
static int64_t place_in_scratch(const fy_ring *ring, fy_cell_range cells, int64_t cell) {
    if (!crosses_lap(ring, cells))
        return cell - cells.begin;
    return cell >= ring->cells ? cell - ring->cells : cells.end - ring->cells + cell - cells.begin;
}

static ferry_status copy_cells(fy_engine *engine, const fy_ring *ring, fy_cell_range cells,
                               fy_buffer *scratch, int to) {
    int64_t size = fy_cell_bytes(ring);
    for (int64_t cell = cells.begin, end = 0; cell < cells.end; cell = end) {
        end = fy_min(fy_min(cells.end, fy_round_up(cell + 1, ring->capacity)),
                     fy_round_up(cell + 1, ring->cells));
        fy_region region = {
            {cell % ring->capacity * size, place_in_scratch(ring, cells, cell) * size},
            1,
            {{(end - cell) * size, {1, 1}}}};
        FY_TRY(fy_engine_copy(engine, &(fy_device_copy){region, to, {ring->buffer, scratch}}));
    }
    return FERRY_OK;
}

/* Adds the operand's share of some planes, the first of which lies at `offset`. */
static void add_planes(const fy_ring_place *place, fy_cell_range planes, int64_t offset,
                       fy_window *window) {
    const fy_ring *ring = place->ring;
    int64_t extent = place->axis < 0 ? 1 : place->placed.shape[place->axis];
    int64_t begin = fy_max(planes.begin - place->base, 0);
    int64_t end = fy_min(planes.end - place->base, extent);
    if (begin >= end)
        return;
    if (!window->cover.any)
        window->offset = offset + place->placed.start + (begin - planes.begin) * ring->plane_bytes;
    if (place->axis >= 0) {
        fy_spans *spans = &window->cover.axes[place->axis];
        spans->count = window->cover.any ? 2 : 1;
        spans->begin[spans->count - 1] = begin;
        spans->end[spans->count - 1] = end;
    }
    window->cover.any = true;
}

static void find_window(const fy_ring_place *place, fy_cell_range cells, fy_window *window) {
    const fy_ring *ring = place->ring;
    window->cover.any = false;
    window->offset = 0;
    memcpy(window->strides, place->placed.strides, sizeof window->strides);
    for (int axis = 0; axis < place->placed.rank; axis++)
        window->cover.axes[axis] = (fy_spans){1, {0}, {place->placed.shape[axis]}};
    if (crosses_lap(ring, cells))
        add_planes(place, (fy_cell_range){0, (cells.end - ring->cells) * ring->cell_planes}, 0,
                   window);
    int64_t first = cells.begin % ring->cells;
    int64_t offset = is_broken(ring, cells) ? place_in_scratch(ring, cells, cells.begin)
                                            : cells.begin % ring->capacity;
    add_planes(place,
               (fy_cell_range){first * ring->cell_planes,
                               (first + cells.end - cells.begin) * ring->cell_planes},
               offset * fy_cell_bytes(ring), window);
}

/* ---- Dispatching ---- */

typedef struct run {
    const fy_wavefront *front;
    const fy_wave_node *own;
    fy_buffer *const *scratches;
    fy_cell_range cells[FY_MAX_ARRAYS]; /* for each lead */
} run;

/* Takes the piece in, unless that would break a window or make one too large. */
static bool extend(run *r, int piece) {
    int count = fy_operand_count(r->own->node);
    fy_cell_range grown[FY_MAX_ARRAYS];
    memcpy(grown, r->cells, (size_t)count * sizeof *grown);
    fy_add_windows(r->front, r->own, piece, grown);
    for (int i = 0; i < count; i++) {
        const fy_ring_place *place = &r->own->places[i];
        int64_t most = !is_broken(place->ring, grown[i]) ? fy_widest_window(r->front)
                       : is_broken(place->ring, r->cells[i])
                           ? r->front->scratch_bytes[place->scratch]
                           : 0;
        if ((grown[i].end - grown[i].begin) * fy_cell_bytes(place->ring) > most)
            return false;
    }
    memcpy(r->cells, grown, (size_t)count * sizeof *grown);
    return true;
}

static ferry_status copy_broken(const run *r, int to) {
    const fy_wave_node *own = r->own;
    uint32_t copied = 0;
    for (int i = 0; i < fy_operand_count(own->node); i++) {
        int lead = own->places[i].lead;
        const fy_ring_place *place = &own->places[lead];
        if (copied >> lead & 1 || !is_broken(place->ring, r->cells[lead]) ||
            (to == FY_HOME && own->node->operands[i].role == FERRY_IN))
            continue;
        copied |= 1U << lead;
        FY_TRY(copy_cells(r->front->job->cache->engine, place->ring, r->cells[lead],
                          r->scratches[place->scratch], to));
    }
    return FERRY_OK;
}

static ferry_status dispatch(const run *r, const fy_box *box, fy_slice_watcher watcher) {
    const fy_wave_node *own = r->own;
    const fy_node *node = own->node;
    fy_cache *cache = r->front->job->cache;
    fy_variant variant = own->variant;
    fy_buffer *buffers[FY_MAX_ARRAYS];
    fy_window windows[FY_MAX_ARRAYS];
    for (int i = 0; i < fy_operand_count(node); i++) {
        const fy_ring_place *place = &own->places[i];
        const fy_ring *ring = place->ring;
        fy_cell_range cells =
            ring->is_held ? (fy_cell_range){0, ring->cells} : r->cells[place->lead];
        buffers[i] =
            is_broken(ring, cells) ? r->scratches[own->places[place->lead].scratch] : ring->buffer;
        find_window(place, cells, &windows[i]);
        if (place->axis >= 0)
            variant.gaps[i][place->axis] = (uint8_t)(windows[i].cover.axes[place->axis].count - 1);
    }
    void *code = NULL;
    FY_TRY(fy_blame(fy_dispatch_prepare(cache->device, node->program, &variant, &code), NULL,
                    &(fy_call_site){node->task}));
    fy_invocation invocation = {cache->device,  node->program, &variant, &node->values, box,
                                &own->interior, buffers,       windows,  node->task};
    FY_TRY(copy_broken(r, FY_AWAY));
    FY_TRY(fy_backlog_take(cache->device,
                           fy_expected_seconds(cache->device, node->program, own->work, box))
               ? fy_engine_dispatch(cache->engine, code, &invocation)
               : fy_dispatch_in_slices(cache->device, cache->engine, code, &invocation, own->work,
                                       watcher));
    return copy_broken(r, FY_HOME);
}

ferry_status fy_dispatch_pieces(const fy_wavefront *front, const fy_wave_node *own, int begin,
                                int end, fy_buffer *const *scratches, fy_slice_watcher watcher) {
    for (int first = begin, next = 0; first < end; first = next) {
        run r = {front, own, scratches};
        fy_add_windows(front, own, first, r.cells);
        for (next = first + 1; next < end && extend(&r, next);)
            next++;
        fy_box box = fy_box_of_pieces(own, first, next);
        FY_TRY(dispatch(&r, &box, watcher));
    }
    return FERRY_OK;
}
