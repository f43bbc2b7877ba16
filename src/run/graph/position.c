#include "run/graph/position.h"

#include "device/built_in.h"

#include <string.h>

static const char unpack_source[] = "kernel unpack(in ${type} key, out ${type} position) {"
                                    "position = key == INT64_MAX ? key : key & UINT32_MAX; }";

static const char least_source[] =
    "kernel least(in ${type} keys${shape}, reduce(min) ${type} key) ${loops} {"
    "key = min(key, keys${index} ^ INT64_MAX); }";

static const char first_source[] =
    "kernel first(in ${type} keys${shape}, in ${type} positions${shape}, in ${type} key, reduce(min) ${type} position) ${loops} {"
    "position = min(position, INT64_MAX ^ positions${index} * ((keys${index} ^ INT64_MAX) == key)); }";

typedef struct search {
    fy_nodes *nodes;
    ferry_kernel *kernel;
    const fy_bound *given;
    fy_call_site site;
    int result; /* the number of the array that takes the position */
    const char *name;
    const ferry_array *key;
    fy_bound bound;
} search;

static ferry_status make_temporary(const search *work, int rank, const ferry_array **array) {
    ferry_layout layout = {FERRY_I64, rank};
    memcpy(layout.shape, work->bound.box.end, (size_t)rank * sizeof *layout.shape);
    fy_temporary *made = NULL;
    FY_TRY(fy_nodes_add_temporary(work->nodes, work->kernel->context, work->name, &layout, &made));
    made->is_whole = true; /* computing it again would read the inputs again */
    *array = &made->array;
    return FERRY_OK;
}

/* Appends a built-in that runs over the first of its arrays, and writes the last. */
static ferry_status add_step(search *work, const char *source, int count,
                             const ferry_array *const *arrays) {
    const fy_view *space = &arrays[0]->view;
    fy_bound *step = memset(&work->bound, 0, sizeof work->bound);
    FY_TRY(
        fy_pointwise_program(work->kernel->device, source, FERRY_I64, space->rank, &step->program));
    fy_call_site site = {work->site.task, work->site.device};
    for (int i = 0; i < count; i++) {
        step->arrays[i] = arrays[i];
        site.names[i] = work->name;
        memcpy(step->values.shapes[i], arrays[i]->view.shape, sizeof step->values.shapes[i]);
    }
    for (int axis = 0; axis < space->rank; axis++)
        step->values.scalars[axis].i = step->box.end[axis] = space->shape[axis];
    step->args[count - 1] =
        arrays[count - 1] == work->key ? work->nodes->setting.key : work->given->args[work->result];
    FY_TRY(fy_nodes_add_kernel(work->nodes, step, &site));
    work->nodes->last->finishes_search =
        (ferry_reduction)work->given->signature->arrays[work->result].reduction;
    return FERRY_OK;
}

static ferry_status add_packed(search *work) {
    work->bound.arrays[work->result] = work->key;
    work->bound.args[work->result] = work->nodes->setting.key;
    FY_TRY(fy_nodes_add_kernel(work->nodes, &work->bound, &work->site));
    return add_step(work, unpack_source, 2,
                    (const ferry_array *[]){work->key, work->given->arrays[work->result]});
}

static ferry_status add_in_blocks(search *work) {
    fy_bound *bound = &work->bound;
    FY_TRY(fy_kernel_guarded(work->kernel, bound->program, &(fy_guards){.in_blocks = true},
                             &bound->program));
    const fy_ir *ir = bound->program->ir;
    for (int v = 0; v < ir->rank; v++)
        if (!fy_evaluate_extent(ir->indices[v].bound, bound->values.scalars, &bound->box.end[v]))
            return FY_REFUSE("the bound of '%s' is too large", ir->indices[v].name);
    const int ids[] = {work->result, ir->array_count - 1};
    const ferry_array *arrays[] = {NULL, NULL, work->key, work->given->arrays[work->result]};
    for (int i = 0; i < 2; i++) {
        FY_TRY(make_temporary(work, ir->rank, &arrays[i]));
        bound->arrays[ids[i]] = arrays[i];
        bound->args[ids[i]] = NULL;
        work->site.names[ids[i]] = NULL;
        memcpy(bound->values.shapes[ids[i]], bound->box.end, sizeof bound->box.end);
    }
    FY_TRY(fy_nodes_add_kernel(work->nodes, bound, &work->site));
    FY_TRY(add_step(work, least_source, 2, (const ferry_array *[]){arrays[0], work->key}));
    return add_step(work, first_source, 4, arrays);
}

/* A CPU is also faster in blocks where rows are too short for its vectors. Parts cannot choose so,
 * since they must agree on any device. */
static bool needs_blocks(const fy_setting *setting, const fy_bound *bound) {
    enum { SHORT_ROW = 8, MANY_POINTS = 1 << 16 };
    const fy_ir *ir = bound->program->ir;
    double points = fy_box_points(&bound->box, ir->rank);
    bool is_faster = points > MANY_POINTS && bound->box.end[ir->rank - 1] < SHORT_ROW &&
                     !setting->is_parted &&
                     setting->caches[0].device->traits.target.dialect == FY_DIALECT_C;
    return ir->has_wide_keys || points > UINT32_MAX || is_faster;
}

ferry_status fy_nodes_add_search(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                 const fy_call_site *site) {
    /* This checks the caller's own arrays, whatever takes their places. */
    FY_TRY(fy_nodes_add_kernel(nodes, bound, site));
    int result = fy_position_array(bound->signature);
    const char *name = nodes->last->operands[result].name;
    fy_nodes_drop_last(nodes);
    search *work = fy_arena_allocate(&nodes->arena, sizeof *work);
    if (!work)
        return FY_OUT_OF_MEMORY();
    *work = (search){nodes, kernel, bound, *site, result, name, .bound = *bound};
    if (nodes->setting.key)
        work->key = nodes->setting.key->array;
    else
        FY_TRY(make_temporary(work, 0, &work->key));
    return needs_blocks(&nodes->setting, bound) ? add_in_blocks(work) : add_packed(work);
}
