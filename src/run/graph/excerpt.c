#include "run/graph/excerpt.h"
#include "device/built_in.h"

#include <inttypes.h>
#include <string.h>

/* ---- Making one ---- */

/* It is a kernel that does nothing, so that arguments are bound as for any other. */
static ferry_status declare_parameters(const ferry_kernel *pipeline, const ferry_excerpt *excerpt,
                                       ferry_kernel **kernel) {
    static const char *const roles[] = {
        [FERRY_IN] = "in", [FERRY_OUT] = "out", [FERRY_INOUT] = "inout"};
    fy_text source = {0};
    fy_text_print(&source, "kernel excerpt(");
    const char *separator = "";
    for (size_t i = 0; i < excerpt->array_count; i++) {
        const ferry_excerpt_array *array = &excerpt->arrays[i];
        if (!array->role)
            continue;
        fy_text_print(&source, "%s%s %s %s", separator, roles[array->role],
                      ferry_type_name(array->layout.type), array->name);
        for (int axis = 0; axis < array->layout.rank; axis++)
            fy_text_print(&source, "[%" PRId64 "]", array->layout.shape[axis]);
        separator = ", ";
    }
    fy_text_print(&source, ") {}");
    ferry_status status = fy_text_status(&source);
    if (status == FERRY_OK)
        status = fy_kernel_create(pipeline->context, &(ferry_source){source.data}, kernel);
    fy_text_free(&source);
    return status;
}

typedef struct copier {
    fy_arena *arena;
    bool has_failed;
} copier;

/* A zero byte follows the copy. */
static void *copy_bytes(copier *c, const void *bytes, size_t size) {
    void *copy = fy_arena_allocate(c->arena, size + 1);
    c->has_failed |= !copy;
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

static ferry_status keep_excerpt(ferry_kernel *kernel, const ferry_excerpt *given) {
    copier c = {&kernel->arena};
    ferry_excerpt_array *arrays =
        copy_bytes(&c, given->arrays, given->array_count * sizeof *arrays);
    ferry_step *steps = copy_bytes(&c, given->steps, given->step_count * sizeof *steps);
    for (size_t i = 0; arrays && i < given->array_count; i++)
        arrays[i].name = copy_bytes(&c, arrays[i].name, strlen(arrays[i].name));
    for (ferry_step *own = steps; steps && own < steps + given->step_count; own++) {
        own->name = own->name ? copy_bytes(&c, own->name, strlen(own->name)) : NULL;
        own->operands = copy_bytes(&c, own->operands, own->operand_count * sizeof *own->operands);
        own->code = copy_bytes(&c, own->code, own->code_size);
    }
    ferry_excerpt kept = {arrays, given->array_count, steps, given->step_count};
    kernel->excerpt = copy_bytes(&c, &kept, sizeof kept);
    return c.has_failed ? FY_OUT_OF_MEMORY() : FERRY_OK;
}

ferry_status fy_make_excerpt(ferry_kernel *pipeline, const ferry_excerpt *excerpt,
                             ferry_kernel **kernel) {
    ferry_kernel *made = NULL;
    FY_TRY(declare_parameters(pipeline, excerpt, &made));
    ferry_status status = keep_excerpt(made, excerpt);
    if (status != FERRY_OK) {
        fy_kernel_destroy(made);
        return status;
    }
    made->device = pipeline->device;
    made->pipeline = pipeline;
    pipeline->references++;
    *kernel = made;
    return FERRY_OK;
}

/* ---- Its nodes ---- */

typedef struct expansion {
    fy_nodes *nodes;
    ferry_kernel *pipeline;
    const ferry_excerpt *excerpt;
    fy_kernel_adder *add;
    /* For the step in hand. */
    ferry_arg args[FY_MAX_ARRAYS + FY_MAX_SCALARS];
    fy_bound bound;
    fy_call_site site;
    ferry_arg arrays[]; /* each of the excerpt's */
} expansion;

static ferry_status refuse_code(void) {
    return FY_REFUSE("a step's code or operands are not those that ferry_unroll() gave");
}

static ferry_status add_call(expansion *work, const ferry_step *step, fy_code_head head) {
    const fy_signature *callee = fy_signature_of_number(work->pipeline->module, head.callee);
    size_t count = step->operand_count;
    if (!callee || callee->is_pipeline || (size_t)callee->array_count != count ||
        callee->scalar_count != head.scalar_count ||
        step->code_size != sizeof head + (size_t)head.scalar_count * sizeof(ferry_scalar))
        return refuse_code();
    for (size_t i = 0; i < count; i++)
        work->args[i].name = callee->arrays[i].name;
    const char *scalars = (const char *)step->code + sizeof head;
    for (size_t i = 0; i < (size_t)callee->scalar_count; i++) {
        ferry_arg *arg = &work->args[count];
        *arg = (ferry_arg){callee->scalars[i].name};
        memcpy(&arg->scalar, scalars + i * sizeof arg->scalar, sizeof arg->scalar);
        count += arg->scalar.type != 0;
    }
    FY_TRY(fy_blame(
        fy_bind_signature(work->pipeline, callee, count, work->args, FY_NEED_ALL, &work->bound),
        callee, &work->site));
    return work->add(work->nodes, work->pipeline, &work->bound, &work->site);
}

static ferry_status add_value(expansion *work, const ferry_step *step, fy_code_head head) {
    size_t size = (size_t)head.scalar_count * sizeof(fy_number);
    if (head.scalar_count < 0 || head.scalar_count > FY_MAX_SCALARS ||
        step->code_size <= sizeof head + size)
        return refuse_code();
    char *scalars = (char *)step->code + sizeof head;
    fy_text source = {.data = scalars + size, .length = step->code_size - sizeof head - size};
    FY_TRY(fy_built_in_program(work->pipeline->device, &source, &work->bound.program));
    memcpy(work->bound.values.scalars, scalars, size);
    const fy_ir *ir = work->bound.program->ir;
    bool suits =
        !ir->is_pipeline && ir->rank == 0 && (size_t)ir->array_count == step->operand_count;
    for (int i = 0; suits && i < ir->array_count; i++)
        suits = ir->arrays[i].rank == 0 && work->bound.arrays[i]->view.rank == 0 &&
                fy_declared_type(&ir->arrays[i]) == work->bound.arrays[i]->type;
    return suits ? fy_nodes_add_kernel(work->nodes, &work->bound, &work->site) : refuse_code();
}

static ferry_status add_copy(expansion *work) {
    const ferry_array *from = work->bound.arrays[0], *to = work->bound.arrays[1];
    const fy_view *view = &from->view;
    if (from->type != to->type || !fy_shapes_equal(view, &to->view))
        return FY_REFUSE("'%s' cannot be copied to '%s', whose type or shape differs",
                         work->site.names[0], work->site.names[1]);
    FY_TRY(fy_typed_copy_program(work->pipeline->device, from->type, view->rank,
                                 &work->bound.program));
    return fy_nodes_add_pointwise(work->nodes, &work->bound, work->site.names[1], &work->site);
}

static ferry_status add_step(expansion *work, const ferry_step *step) {
    memset(&work->bound, 0, sizeof work->bound);
    for (size_t i = 0; i < step->operand_count; i++) {
        int64_t id = step->operands[i].array;
        work->args[i] = work->arrays[id];
        work->bound.args[i] = &work->args[i];
        work->bound.arrays[i] = work->args[i].array;
        work->site.names[i] = work->excerpt->arrays[id].name;
    }
    if (step->kind == FERRY_COPY_STEP)
        return add_copy(work);
    fy_code_head head;
    memcpy(&head, step->code, sizeof head);
    return head.callee == FY_VALUE_CALLEE ? add_value(work, step, head)
                                          : add_call(work, step, head);
}

/* It follows the step's binding. */
static ferry_status check_inputs_are_kept(const expansion *work, const ferry_step *step) {
    for (size_t i = 0; i < step->operand_count; i++) {
        const ferry_excerpt_array *array = &work->excerpt->arrays[step->operands[i].array];
        if (array->role == FERRY_IN && work->bound.program->ir->arrays[i].role != FERRY_IN)
            return FY_REFUSE("a step writes '%s', which is an input", array->name);
    }
    return FERRY_OK;
}

/* Whether it can run twice, and writes elsewhere than at its own indices, as a source of waves or a
 * red-black sweep does. */
static bool is_sparse(const fy_node *node) {
    const fy_ir *ir = node->program->ir;
    int64_t points = 1;
    for (int v = 0; v < fy_outer_rank(ir); v++)
        points *= node->box.end[v];
    bool strays = ir->rank == 0, shares = false;
    for (int i = 0; i < ir->array_count; i++) {
        const fy_array_facts *facts = &ir->facts->arrays[i];
        if (ir->arrays[i].role == FERRY_REDUCE)
            return false;
        shares |= ir->arrays[i].is_shared;
        for (int axis = 0; ir->arrays[i].role != FERRY_IN && axis < ir->arrays[i].rank; axis++)
            strays |=
                facts->runs[axis] == 0 && (ir->arrays[i].role == FERRY_INOUT || !facts->combs);
    }
    return strays && points > 0 && !ir->has_atomics &&
           (points <= FY_FEW_POINTS || (!fy_has_index_data(ir) && !shares));
}

static ferry_status find_arrays(expansion *work, const fy_bound *bound) {
    int parameter = 0;
    for (size_t i = 0; i < work->excerpt->array_count; i++) {
        const ferry_excerpt_array *own = &work->excerpt->arrays[i];
        if (own->role) {
            work->arrays[i].fetch = bound->args[parameter] && bound->args[parameter]->fetch;
            work->arrays[i].array = (ferry_array *)bound->arrays[parameter++];
            continue;
        }
        fy_temporary *temporary = NULL;
        FY_TRY(fy_nodes_add_temporary(work->nodes, work->pipeline->context, own->name, &own->layout,
                                      &temporary));
        work->arrays[i].array = &temporary->array;
    }
    return FERRY_OK;
}

ferry_status fy_nodes_add_excerpt(fy_nodes *nodes, ferry_kernel *kernel, const fy_bound *bound,
                                  const fy_call_site *site, fy_kernel_adder *add) {
    const ferry_excerpt *excerpt = kernel->excerpt;
    expansion *work =
        fy_arena_allocate(&nodes->arena, sizeof *work + excerpt->array_count * sizeof(ferry_arg));
    if (!work)
        return FY_OUT_OF_MEMORY();
    work->nodes = nodes;
    work->pipeline = kernel->pipeline;
    work->excerpt = excerpt;
    work->add = add;
    FY_TRY(find_arrays(work, bound));
    const fy_node *before = nodes->last;
    for (const ferry_step *step = excerpt->steps; step < excerpt->steps + excerpt->step_count;
         step++) {
        work->site = (fy_call_site){step->name ? step->name : site->task, site->device};
        FY_TRY(add_step(work, step));
        FY_TRY(check_inputs_are_kept(work, step));
    }
    for (fy_node *node = nodes->last; node != before; node = node->previous)
        node->is_sparse = nodes->setting.is_parted && is_sparse(node);
    return FERRY_OK;
}
