#include "run/graph/transforms.h"

#include "base/math.h"
#include "device/built_in.h"
#include "lang/optimisations.h"
#include "run/kernel/transform_routine.h"

#include <math.h>
#include <string.h>

enum { AXES, LENGTH, DIRECTION, SCALAR_COUNT }; /* the pipeline's scalars */
enum { FORWARD, INVERSE, INVERSE_OF_HALF };
enum { LONGEST = 1 << 27, SLACK = 256 << 10 };

typedef struct request {
    const ferry_array *src, *dst;
    int64_t direction;
    fy_transform transform; /* of one block of the last axes */
    ferry_layout input;     /* as the library takes it */
} request;

static ferry_status check_signature(const fy_signature *given) {
    int count = given->array_count;
    bool fits = count == 1 ? given->arrays[0].role == FERRY_INOUT
                           : count == 2 && given->arrays[0].role == FERRY_IN &&
                                 given->arrays[1].role == FERRY_OUT;
    for (int i = 0; i < SCALAR_COUNT; i++)
        fits = fits && i < given->scalar_count && given->scalars[i].role == FERRY_SCALAR &&
               fy_is_signed_integer(given->scalars[i].rule.type);
    return fits ? FERRY_OK
                : FY_REFUSE("'%s' is declared `as fft`, so it needs an `in` and an `out` array, or "
                            "one `inout`, and signed integers for the axes, length and direction",
                            given->name);
}

/* The library takes the last few axes, and gives all of its results as they are. */
static bool find_lengths(request *own, int64_t axes, int64_t length) {
    const fy_view *src = &own->src->view, *dst = &own->dst->view;
    int rank = __builtin_popcountll((uint64_t)axes), outer = src->rank - rank, last = src->rank - 1;
    if (rank < 1 || rank > FY_MAX_TRANSFORM_RANK || outer < 0 || dst->rank != src->rank ||
        axes != ((1 << rank) - 1) << outer || fy_view_elements(src) == 0 ||
        memcmp(src->shape, dst->shape, (size_t)last * sizeof *src->shape) != 0)
        return false;
    int64_t *lengths = own->transform.lengths;
    own->transform.rank = rank;
    memcpy(lengths, src->shape + outer, (size_t)rank * sizeof *lengths);
    if (length || own->direction == INVERSE_OF_HALF)
        lengths[rank - 1] = length ? length : 2 * (src->shape[last] - 1);
    for (int axis = 0; axis < rank; axis++)
        if (lengths[axis] < 2 || lengths[axis] > LONGEST)
            return false;
    return true;
}

static bool find_types(request *own) {
    fy_transform *transform = &own->transform;
    int last = own->src->view.rank - 1;
    int64_t length = transform->lengths[transform->rank - 1], half = length / 2 + 1;
    ferry_type real =
        fy_fits_f32(own->src->type) && fy_fits_f32(own->dst->type) ? FERRY_F32 : FERRY_F64;
    bool from_half = own->direction == INVERSE_OF_HALF;
    bool to_half = own->direction == FORWARD && !fy_is_complex(own->src->type) &&
                   own->dst->view.shape[last] == half;
    transform->input = to_half ? real : fy_complex_type(real);
    transform->output = from_half ? real : fy_complex_type(real);
    own->input = (ferry_layout){transform->input, last + 1};
    memcpy(own->input.shape, own->src->view.shape, sizeof own->input.shape);
    own->input.shape[last] = from_half ? half : length;
    return own->direction >= FORWARD && own->direction <= INVERSE_OF_HALF &&
           own->dst->type == transform->output &&
           own->dst->view.shape[last] == (to_half ? half : length);
}

/* The bytes of either side of a block. It must fit a batch, with a scratch copy of each side and
 * the library's work area. */
static int64_t largest_block(const fy_transform *transform, const fy_setting *setting) {
    const fy_device *device = setting->caches->device;
    fy_routine routine = fy_transform_routine(transform);
    int64_t room = fy_min(device->room, *setting->memory_cap ? *setting->memory_cap : INT64_MAX);
    int64_t most = fy_min((room - SLACK) / (2 * (2 + (int64_t)routine.working)),
                          fy_min(routine.max_block_bytes, fy_device_reach(device)));
    return setting->batch_cap && setting->batch_cap < (uint64_t)fy_max(most, 0)
               ? (int64_t)setting->batch_cap
               : most;
}

static bool block_fits(const request *own, const fy_setting *setting) {
    double input = (double)ferry_type_size(own->input.type);
    double output = (double)own->dst->view.element_size;
    for (int axis = own->input.rank - own->transform.rank; axis < own->input.rank; axis++) {
        input *= (double)own->input.shape[axis];
        output *= (double)own->dst->view.shape[axis];
    }
    return fmax(input, output) <= (double)largest_block(&own->transform, setting);
}

/* A routine is not shared among devices, and the parts of a launch may run on any kind. */
static bool has_library(const fy_setting *setting) {
    const fy_device *device = setting->caches->device;
    return setting->device_count == 1 && !setting->is_parted &&
           !(device->traits.target.disabled >> FY_LIBRARY_TRANSFORMS & 1) &&
           device->backend->has_transforms && device->backend->has_transforms(device->self);
}

/* Completes a kernel that goes over its second array, and has `first` scalars before its extents.
 */
static void bind_extents(fy_bound *bound, int first) {
    int rank = bound->arrays[0]->view.rank;
    for (int i = 0; i < 2; i++)
        for (int axis = 0; axis < rank; axis++)
            bound->values.scalars[first + i * rank + axis].i = bound->box.end[axis] =
                bound->values.shapes[i][axis] = bound->arrays[i]->view.shape[axis];
}

/* NumPy drops what the first and middle frequencies of half a spectrum would add to the imaginary
 * part, and a library need not. So those take the mean with their opposites' conjugates. */
static void print_symmetry(const request *own, fy_text *source) {
    int last = own->input.rank - 1, outer = own->input.rank - own->transform.rank;
    fy_text_print(source,
                  "if (i%d == 0 || 2 * i%d == length) value = 0.5f * value + 0.5f * conj((%s)src",
                  last, last, ferry_type_name(own->input.type));
    for (int axis = 0; axis <= last; axis++) {
        if (axis >= outer && axis < last)
            fy_text_print(source, "[(m%d - i%d) %% m%d]", axis, axis, axis);
        else
            fy_text_print(source, "[i%d]", axis);
    }
    fy_text_print(source, "); ");
}

static ferry_status preparing_program(fy_device *device, const request *own, fy_program **program) {
    int rank = own->input.rank;
    const char *type = ferry_type_name(own->input.type);
    bool pads = own->input.shape[rank - 1] > own->src->view.shape[rank - 1];
    fy_text source = {0};
    fy_text_print(&source, "kernel prepare(in %s src", ferry_type_name(own->src->type));
    fy_print_for_axes(&source, "[n${axis}]", rank);
    fy_text_print(&source, "%s, out %s dst", pads ? " zero" : "", type);
    fy_print_for_axes(&source, "[m${axis}]", rank);
    fy_text_print(&source, ", %s scale, i64 length) for (",
                  ferry_type_name(fy_part_type(own->input.type)));
    fy_print_for_axes(&source, "${comma}i${axis} < m${axis}", rank);
    fy_text_print(&source, ") { %s value = (%s)src", type, type);
    fy_print_for_axes(&source, "[i${axis}]", rank);
    fy_text_print(&source, "; ");
    if (own->direction == INVERSE_OF_HALF)
        print_symmetry(own, &source);
    fy_text_print(&source, "dst");
    fy_print_for_axes(&source, "[i${axis}]", rank);
    fy_text_print(&source, " = value * scale; }");
    ferry_status status = fy_built_in_program(device, &source, program);
    fy_text_free(&source);
    return status;
}

/* Converts, cuts or pads the input, and scales that of an inverse, unless none of it is needed. */
static ferry_status prepare_input(fy_nodes *nodes, ferry_kernel *kernel, request *own,
                                  const fy_call_site *site) {
    int last = own->input.rank - 1;
    if (own->direction == FORWARD && own->src->type == own->input.type &&
        own->src->view.shape[last] == own->input.shape[last])
        return FERRY_OK;
    fy_temporary *prepared = NULL;
    FY_TRY(fy_nodes_add_temporary(nodes, kernel->context, site->names[0], &own->input, &prepared));
    double points = 1;
    for (int axis = 0; own->direction != FORWARD && axis < own->transform.rank; axis++)
        points *= (double)own->transform.lengths[axis];
    fy_bound bound = {.arrays = {own->src, &prepared->array}};
    bound.values.scalars[0].f = fy_round_to_type(fy_part_type(own->input.type), 1 / points);
    bound.values.scalars[1].i = own->transform.lengths[own->transform.rank - 1];
    bind_extents(&bound, 2);
    FY_TRY(preparing_program(kernel->device, own, &bound.program));
    own->src = &prepared->array;
    return fy_nodes_add_kernel(
        nodes, &bound, &(fy_call_site){site->task, site->device, {site->names[0], site->names[0]}});
}

static ferry_status add_transform(fy_nodes *nodes, ferry_kernel *kernel, request *own,
                                  const ferry_arg *result, const fy_call_site *site) {
    FY_TRY(prepare_input(nodes, kernel, own, site));
    fy_bound bound = {.args = {NULL, result}, .arrays = {own->src, own->dst}};
    bound.values.scalars[FY_TRANSFORM_RANK].i = own->transform.rank;
    bound.values.scalars[FY_TRANSFORM_IS_INVERSE].i = own->direction != FORWARD;
    bind_extents(&bound, FY_TRANSFORM_SCALARS);
    FY_TRY(fy_transform_program(kernel->device, &own->transform, own->input.rank, &bound.program));
    return fy_nodes_add_kernel(nodes, &bound, site);
}

static const char *name_of(const fy_bound *bound, const fy_call_site *site, int array) {
    return site->names[array] ? site->names[array] : bound->signature->arrays[array].name;
}

ferry_status fy_nodes_offer_transform(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                      const fy_call_site *site, bool *is_taken) {
    const fy_signature *signature = bound->signature;
    FY_TRY(fy_blame(check_signature(signature), NULL, site));
    int output = signature->array_count - 1;
    const fy_number *scalars = bound->values.scalars;
    request own = {bound->arrays[0], bound->arrays[output], scalars[DIRECTION].i};
    *is_taken = find_lengths(&own, scalars[AXES].i, scalars[LENGTH].i) && find_types(&own) &&
                block_fits(&own, &nodes->setting) && has_library(&nodes->setting);
    if (!*is_taken)
        return FERRY_OK;
    fy_call_site named = {
        site->task, site->device, {name_of(bound, site, 0), name_of(bound, site, output)}};
    return add_transform(nodes, kernel, &own, bound->args[output], &named);
}

ferry_status fy_tell_largest_transform(const fy_nodes *nodes, fy_bound *bound) {
    const fy_scalar_parameter *first = bound->signature->scalars;
    if (bound->signature->scalar_count == 0 || first->role != FERRY_SCALAR || first->is_const ||
        first->rule.type != FERRY_I64)
        return FY_REFUSE("'%s' is declared `with fft`, so its first scalar must be a plain i64",
                         bound->signature->name);
    if (has_library(&nodes->setting))
        bound->values.scalars[0].i =
            largest_block(&(fy_transform){FERRY_C64, FERRY_C64}, &nodes->setting);
    return FERRY_OK;
}
