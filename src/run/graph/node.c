#include "run/graph/node.h"
#include "device/built_in.h"
#include "device/foreign.h"

#include <string.h>

/* Given equal views, each invocation reads just the element that it alone then writes. */
static bool works_in_place(const fy_node *node, int input, int output) {
    const fy_ir *ir = node->program->ir;
    const fy_array_facts *read = &ir->facts->arrays[input], *written = &ir->facts->arrays[output];
    if (!read->pointwise || !written->pointwise || (read->loaded_after >> output & 1))
        return false;
    unsigned followed = 0;
    for (int axis = 0; axis < ir->arrays[input].rank; axis++) {
        if (read->follows[axis] != written->follows[axis])
            return false;
        followed |= 1U << read->follows[axis];
    }
    for (int v = 0; v < ir->rank; v++)
        if (node->box.end[v] > 1 && !(followed >> v & 1))
            return false;
    return true;
}

bool fy_is_accessed(const fy_ir *ir, int array) {
    for (int i = 0; i < ir->access_count; i++)
        if (!ir->accesses[i]->is_local && ir->accesses[i]->array == array)
            return true;
    return false;
}

static fy_hazard hazard_to_input(const fy_node *node, int input, int output) {
    const fy_operand *read = &node->operands[input], *written = &node->operands[output];
    bool overlaps = fy_operands_may_overlap(read, written);
    fy_alias alias = overlaps ? FY_NO_ALIAS : fy_operands_alias(written, read);
    if (!overlaps && alias <= FY_POSSIBLE_ALIAS)
        return alias == FY_POSSIBLE_ALIAS ? FY_POSSIBLE_HAZARD : FY_NO_HAZARD;
    bool is_exact = alias == FY_EXACT_ALIAS || fy_views_equal(&read->view, &written->view);
    return is_exact && works_in_place(node, input, output) ? FY_NO_HAZARD : FY_CERTAIN_HAZARD;
}

fy_hazard fy_find_hazard(const fy_node *node, int array) {
    const fy_operand *own = &node->operands[array];
    fy_hazard worst = FY_NO_HAZARD;
    for (int i = 0; i < node->program->ir->array_count; i++) {
        const fy_operand *output = &node->operands[i];
        if (!fy_is_stored_to(output))
            continue;
        fy_hazard hazard = FY_NO_HAZARD;
        if (own->role == FERRY_IN)
            hazard = hazard_to_input(node, array, i);
        else if (i < array && fy_is_stored_to(own) &&
                 (fy_operands_alias(output, own) || fy_operands_alias(own, output)))
            hazard = FY_POSSIBLE_HAZARD;
        worst = hazard > worst ? hazard : worst;
    }
    if (worst == FY_NO_HAZARD || node->program->foreign)
        return worst;
    return fy_is_accessed(node->program->ir, array) ? worst : FY_NO_HAZARD;
}

uint32_t fy_overlapping_outputs(const fy_node *node, int array) {
    const fy_operand *operands = node->operands;
    if (!node->program->foreign || operands[array].role == FERRY_IN)
        return 0;
    uint32_t found = 1U << array;
    for (uint32_t unvisited = found; unvisited;) {
        int next = __builtin_ctz(unvisited);
        unvisited &= unvisited - 1;
        for (int i = 0; i < node->program->ir->array_count; i++) {
            if (operands[i].role == FERRY_IN || found >> i & 1 ||
                !fy_operands_may_overlap(&operands[next], &operands[i]))
                continue;
            found |= 1U << i;
            unvisited |= 1U << i;
        }
    }
    return found == 1U << array ? 0 : found;
}

bool fy_node_is_empty(const fy_node *node) {
    for (int v = 0; v < node->program->ir->rank; v++)
        if (node->box.end[v] == 0)
            return true;
    return false;
}

bool fy_fills_index_space(const fy_node *node, int array) {
    const fy_view *view = &node->operands[array].view;
    return view->rank == node->program->ir->rank &&
           memcmp(view->shape, node->box.end, (size_t)view->rank * sizeof *view->shape) == 0;
}

bool fy_has_uneven_outputs(const fy_node *node) {
    for (int i = 0; node->program->routine && i < node->program->ir->array_count; i++)
        if (node->operands[i].role != FERRY_IN && !fy_fills_index_space(node, i))
            return true;
    return false;
}

/* Sets a routine's grain, or refuses its arguments. */
static ferry_status survey_routine(fy_node *node) {
    const fy_ir *ir = node->program->ir;
    bool is_uneven = fy_has_uneven_outputs(node);
    node->grain.splittable = is_uneven ? 0 : (1U << ir->rank) - 1;
    for (int v = 0; v < ir->rank; v++)
        node->grain.points[v] = 1;
    if (fy_node_is_empty(node) && !is_uneven)
        return FERRY_OK;
    for (int i = 0; i < ir->array_count; i++)
        if (fy_view_elements(&node->operands[i].view) == 0)
            return FY_REFUSE("'%s' is empty, which kernel '%s' cannot take", node->operands[i].name,
                             ir->name);
    return node->program->routine->survey(node->program->routine, &node->values, &node->grain);
}

bool fy_scalars_plan_alike(const fy_ir *ir, const fy_values *a, const fy_values *b) {
    for (int i = 0; i < ir->scalar_count; i++) {
        /* An i64 may be an extent, which is checked against the width that a kernel takes it in. */
        bool matters = ir->facts->index_scalars >> i & 1 || ir->scalars[i].type == FERRY_I64;
        if (matters && a->scalars[i].u != b->scalars[i].u)
            return false;
    }
    return true;
}

bool fy_is_index_data(const fy_node *node, int array) {
    if (!node->program->ir->facts->arrays[array].is_index_data ||
        fy_is_stored(&node->operands[array]) || fy_is_complex(node->operands[array].type))
        return false;
    int64_t elements = fy_view_elements(&node->operands[array].view);
    return elements > 0 && (elements <= FY_MAX_INDEX_DATA || node->operands[array].is_indirect);
}

void fy_nodes_append(fy_nodes *nodes, fy_node *node) {
    node->previous = nodes->last;
    node->next = NULL;
    node->number = nodes->last ? nodes->last->number + 1 : 0;
    nodes->last = *(nodes->last ? &nodes->last->next : &nodes->first) = node;
}

ferry_status fy_nodes_add_plain(fy_nodes *nodes, fy_program *program, const fy_box *box,
                                const fy_operand *operands, fy_node **node) {
    const fy_ir *ir = program->ir;
    fy_node *made =
        fy_arena_allocate(&nodes->arena, sizeof *made + (size_t)ir->array_count * sizeof *operands);
    if (!made)
        return FY_OUT_OF_MEMORY();
    made->program = fy_program_retain(program);
    made->device = FY_ANY_DEVICE;
    made->box = *box;
    if (program->foreign) {
        made->grain.splittable = program->foreign->splittable;
        memcpy(made->grain.points, program->foreign->group_points, sizeof made->grain.points);
    }
    for (int i = 0; i < ir->array_count; i++) {
        made->operands[i] = operands[i];
        made->operands[i].type = fy_has_part_axis(&ir->arrays[i])
                                     ? ir->arrays[i].type
                                     : fy_declared_type(&ir->arrays[i]);
        made->operands[i].role = ir->arrays[i].role;
    }
    fy_nodes_append(nodes, made);
    *node = made;
    return FERRY_OK;
}

void fy_nodes_drop_last(fy_nodes *nodes) {
    fy_program_release(nodes->last->program);
    nodes->last = nodes->last->previous;
    *(nodes->last ? &nodes->last->next : &nodes->first) = NULL;
}

static void join(fy_nodes *nodes, fy_node *earlier, fy_node *later) {
    *(earlier ? &earlier->next : &nodes->first) = later;
    *(later ? &later->previous : &nodes->last) = earlier;
}

void fy_nodes_replace(fy_nodes *nodes, fy_node *producer, fy_node *consumer, fy_node *fused) {
    fy_program_retain(fused->program);
    join(nodes, producer->previous, producer->next);
    join(nodes, consumer->previous, fused);
    join(nodes, fused, consumer->next);
}

static void release_programs(const fy_node *node) {
    for (fy_party party = 0; party < FY_PARTIES && node->parts[party]; party++)
        release_programs(node->parts[party]);
    fy_program_release(node->program);
}

void fy_nodes_free(fy_nodes *nodes) {
    for (fy_node *node = nodes->first; node; node = node->next)
        release_programs(node);
    fy_arena_free(&nodes->arena);
    *nodes = (fy_nodes){.setting = nodes->setting};
}

static const char *keep_name(fy_nodes *nodes, const char *name) {
    return fy_arena_copy_text(&nodes->arena, name, strlen(name));
}

ferry_status fy_nodes_add_temporary(fy_nodes *nodes, ferry_context *context, const char *name,
                                    const ferry_layout *layout, fy_temporary **temporary) {
    fy_temporary *made = fy_arena_allocate(&nodes->arena, sizeof *made);
    if (!made || !(made->name = keep_name(nodes, name)))
        return FY_OUT_OF_MEMORY();
    ferry_status status = fy_view_in_c_order(layout, &made->array.view);
    if (status != FERRY_OK)
        return FY_FAIL(status, "the temporary '%s': %s", name, ferry_message());
    made->array.context = context;
    made->array.type = layout->type;
    nodes->has_temporaries = true;
    *temporary = made;
    return FERRY_OK;
}

ferry_status fy_blame(ferry_status status, const fy_signature *signature,
                      const fy_call_site *site) {
    if (status == FERRY_OK || !site->task)
        return status;
    fy_text glosses = {0};
    for (int i = 0; signature && i < signature->array_count; i++) {
        const char *own = signature->arrays[i].name, *name = site->names[i];
        size_t length = strlen(own);
        const char *found = ferry_message();
        while ((found = strchr(found, '\'')) &&
               (strncmp(found + 1, own, length) != 0 || found[length + 1] != '\''))
            found++;
        if (found && name && strcmp(name, own) != 0)
            fy_text_print(&glosses, "; its '%s' is '%s'", own, name);
    }
    fy_set_message("%s: %s%s", site->task, ferry_message(), glosses.data ? glosses.data : "");
    fy_text_free(&glosses);
    return status;
}

static ferry_status check_output(const fy_node *node, int array) {
    const fy_operand *operand = &node->operands[array];
    FY_TRY(fy_check_output(operand));
    bool may_overlap = node->program->foreign && !node->program->routine && !operand->temporary;
    for (const fy_operand *other = node->operands; other < operand && !may_overlap; other++)
        if (other->role != FERRY_IN && fy_share_bytes(other, operand))
            return FY_REFUSE("the outputs '%s' and '%s' overlap", other->name, operand->name);
    return FERRY_OK;
}

static ferry_status check_node(fy_node *node) {
    const fy_ir *ir = node->program->ir;
    for (int i = 0; i < ir->array_count; i++) {
        const fy_operand *operand = &node->operands[i];
        bool is_read = operand->role == FERRY_IN || operand->role == FERRY_INOUT;
        if (is_read && operand->temporary && !operand->temporary->is_written)
            return FY_REFUSE("the temporary '%s' is read before it is written", operand->name);
        if (operand->role != FERRY_IN)
            FY_TRY(check_output(node, i));
    }
    for (const fy_operand *operand = node->operands; operand < node->operands + ir->array_count;
         operand++)
        if (operand->temporary)
            operand->temporary->is_written = true;
    return node->program->routine ? survey_routine(node) : FERRY_OK;
}

ferry_status fy_nodes_add_kernel(fy_nodes *nodes, const fy_bound *bound, const fy_call_site *site) {
    const fy_ir *ir = bound->program->ir;
    fy_operand operands[FY_MAX_ARRAYS];
    for (int i = 0; i < ir->array_count; i++) {
        const ferry_array *array = bound->arrays[i];
        operands[i] = (fy_operand){
            array->storage,
            fy_has_part_axis(&ir->arrays[i]) ? fy_view_of_parts(array) : array->view,
            site->names[i] ? keep_name(nodes, site->names[i]) : ir->arrays[i].name,
            .fetch = ir->arrays[i].role != FERRY_IN && bound->args[i] && bound->args[i]->fetch,
            .is_parted = nodes->setting.is_parted,
            .temporary = array->storage ? NULL : (fy_temporary *)array};
        if (!operands[i].name)
            return FY_OUT_OF_MEMORY();
    }
    fy_node *node = NULL;
    FY_TRY(fy_nodes_add_plain(nodes, bound->program, &bound->box, operands, &node));
    node->values = bound->values;
    node->device = site->device;
    if (site->task && !(node->task = keep_name(nodes, site->task)))
        return FY_OUT_OF_MEMORY();
    return fy_blame(check_node(node), NULL, site);
}

void fy_set_pointwise_extents(const fy_view *view, fy_values *values, fy_box *box) {
    for (int axis = 0; axis < view->rank; axis++)
        values->scalars[axis].i = box->end[axis] = values->shapes[0][axis] =
            values->shapes[1][axis] = view->shape[axis];
}

ferry_status fy_nodes_add_pointwise(fy_nodes *nodes, fy_bound *bound, const char *name,
                                    const fy_call_site *site) {
    fy_set_pointwise_extents(&bound->arrays[0]->view, &bound->values, &bound->box);
    return fy_nodes_add_kernel(nodes, bound,
                               &(fy_call_site){site->task, site->device, {name, name}});
}

ferry_status fy_nodes_preserve_input(fy_nodes *nodes, ferry_kernel *kernel,
                                     const fy_call_site *site, int input, fy_bound *bound) {
    ferry_layout layout = fy_bound_layout(bound, input);
    fy_temporary *copy = NULL;
    const char *name =
        site->names[input] ? site->names[input] : bound->program->ir->arrays[input].name;
    FY_TRY(fy_nodes_add_temporary(nodes, kernel->context, name, &layout, &copy));
    fy_bound copying = {.arrays = {bound->arrays[input], &copy->array}};
    FY_TRY(fy_typed_copy_program(kernel->device, layout.type, layout.rank, &copying.program));
    bound->arrays[input] = &copy->array;
    FY_TRY(fy_nodes_add_pointwise(nodes, &copying, name, site));
    nodes->last->is_snapshot = true;
    return FERRY_OK;
}
