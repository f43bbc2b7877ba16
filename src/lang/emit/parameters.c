/* The block of parameters. One list of its fields serves both to declare it and to fill it. */
#include "base/math.h"
#include "lang/emit/geometry.h"

#include <string.h>

typedef struct block {
    const fy_plan *plan;
    const fy_geometry *geometry;
    fy_writer *writer;    /* set when declaring */
    unsigned char *bytes; /* set when filling */
    size_t size;
    const char *owner; /* when declaring: what the next fields belong to, or NULL */
} block;

/* The name is the owner's, then `name`, then `axis` unless that is negative. */
static void put(block *fields, ferry_type type, const char *name, int axis, fy_number value) {
    size_t size = ferry_type_size(type);
    size_t at = (size_t)fy_round_up((int64_t)fields->size, (int64_t)size);
    fields->size = at + size;
    if (fields->writer) {
        fy_writer *writer = fields->writer;
        fy_line(writer, "%s %s%s%s%s;", fy_type_word(type), fields->owner ? fields->owner : "",
                fields->owner && *name ? "_" : "", name,
                axis < 0 ? "" : fy_string(writer, "%d", axis));
    } else if (fields->size <= FY_MAX_PARAMETER_BYTES) {
        union {
            fy_number wide;
            uint32_t word;
            float single;
        } raw = {value};
        if (type == FERRY_F32)
            raw.single = (float)value.f;
        else if (size == 4)
            raw.word = (uint32_t)value.u;
        memcpy(fields->bytes + at, &raw, size);
    }
}

static void put_integer(block *fields, ferry_type type, const char *name, int64_t value) {
    put(fields, type, name, -1, (fy_number){.i = value});
}

static void put_index(block *fields, const char *name, int axis, int64_t value) {
    put(fields, fields->plan->index_type, name, axis, (fy_number){.i = value});
}

static void set_owner(block *fields, const char *(*name)(fy_writer *, int), int id) {
    if (fields->writer)
        fields->owner = name(fields->writer, id);
}

static void put_variable(block *fields, int variable) {
    const fy_geometry *geometry = fields->geometry;
    int64_t tile = geometry->tile[variable];
    set_owner(fields, fy_index_name, variable);
    put_integer(fields, fy_tile_type(fields->plan), "tiles",
                fy_ceil_div(fy_box_extent(&geometry->box, variable), fy_max(tile, 1)));
    put_index(fields, "begin", -1, geometry->box.begin[variable]);
    put_index(fields, "end", -1, geometry->box.end[variable]);
    put_index(fields, "low", -1, geometry->interior.begin[variable]);
    put_index(fields, "high", -1, geometry->interior.end[variable]);
    put_index(fields, "tile", -1, tile);
    if (fields->plan->dialect->is_gpu) {
        put_integer(fields, FERRY_I32, "threads", geometry->threads[variable]);
        put_integer(fields, FERRY_I32, "shift", geometry->shift[variable]);
    }
}

static void put_spans(block *fields, int array, int axis) {
    static const char *const resumes[FY_MAX_SPANS - 1] = {"resume0_", "resume1_", "resume2_"};
    static const char *const widths[FY_MAX_SPANS - 1] = {"gap0_", "gap1_", "gap2_"};
    const fy_window *window = &fields->geometry->windows[array];
    const fy_spans *spans = &window->cover.axes[axis];
    int count = window->cover.any ? spans->count : 0;
    put_index(fields, "begin", axis, count > 0 ? spans->begin[0] : 0);
    put_index(fields, "count", axis, fy_window_count(window, axis));
    put_index(fields, "stride", axis, window->strides[axis]);
    for (int gap = 0; gap < fields->plan->variant->gaps[array][axis] && gap < FY_MAX_SPANS - 1;
         gap++) {
        bool exists = gap + 1 < count;
        put_index(fields, resumes[gap], axis, exists ? spans->begin[gap + 1] : 0);
        put_index(fields, widths[gap], axis, exists ? spans->begin[gap + 1] - spans->end[gap] : 0);
    }
}

static void put_array(block *fields, int array, const int64_t *shape) {
    const fy_plan *plan = fields->plan;
    const fy_window *window = &fields->geometry->windows[array];
    set_owner(fields, fy_array_name, array);
    put_index(fields, "offset", -1, window->cover.any ? window->offset : 0);
    for (int axis = 0; axis < plan->ir->arrays[array].rank; axis++) {
        put_spans(fields, array, axis);
        if (fy_has_bit(plan->used_extents[array], axis))
            put_index(fields, "extent", axis, shape[axis]);
    }
    if (plan->stage_capacity[array] > 0)
        put_integer(fields, FERRY_I32, "staged", fields->geometry->staged[array]);
}

static void put_scalar(block *fields, int scalar, fy_number value) {
    ferry_type type = fy_variable_type(fields->plan, &fields->plan->ir->scalars[scalar]);
    if (type == FERRY_F16)
        value.u = fy_double_to_half(value.f);
    set_owner(fields, fy_scalar_name, scalar);
    put(fields, ferry_type_size(type) < 4 ? FERRY_I32 : type, "", -1, value);
}

static size_t put_all(block *fields, const fy_values *values) {
    const fy_plan *plan = fields->plan;
    const fy_geometry *geometry = fields->geometry;
    if (plan->dialect->is_shader)
        put_integer(fields, FERRY_U32, "zero", 0);
    put_integer(fields, fy_tile_type(fields->plan), "tiles", geometry->tile_count);
    put_integer(fields, fy_tile_type(fields->plan), "pace", geometry->pace);
    put_integer(fields, FERRY_I32, "dense", geometry->is_dense);
    put_integer(fields, FERRY_U32, "fault_base", values->fault_base);
    if (plan->dialect->is_gpu)
        put_integer(fields, FERRY_I32, "item_step", geometry->item_step);
    for (int variable = 0; variable < plan->rank; variable++)
        put_variable(fields, variable);
    for (int array = 0; array < plan->ir->array_count; array++)
        put_array(fields, array, values->shapes[array]);
    for (int scalar = 0; scalar < plan->ir->scalar_count; scalar++)
        if (fy_has_bit(plan->used_scalars, scalar))
            put_scalar(fields, scalar, values->scalars[scalar]);
    return (size_t)fy_round_up((int64_t)fields->size, 8);
}

size_t fy_declare_parameters(fy_writer *writer) {
    const fy_geometry geometry = {0};
    const fy_values values = {0};
    fy_line(writer, "typedef struct {");
    size_t size = put_all(&(block){writer->plan, &geometry, writer}, &values);
    fy_line(writer, "} parameters;");
    return size;
}

void fy_pack_parameters(const fy_plan *plan, const fy_values *values, const fy_geometry *geometry,
                        fy_arguments *arguments) {
    memset(arguments->parameters, 0, sizeof arguments->parameters);
    block fields = {plan, geometry, .bytes = arguments->parameters};
    arguments->size = (uint32_t)put_all(&fields, values);
}
