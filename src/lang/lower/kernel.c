/* One instance of a kernel or a pipeline, from its parameters to its IR. */
#include "lang/lower/groups/groups.h"

#include "base/math.h"
#include "lang/ir/fold.h"

#include <stdio.h>

typedef struct instance {
    fy_lowering lw;
    const fy_kernel_syntax *kernel;
    const fy_specials *specials;
    fy_expr *points[FERRY_MAX_RANK]; /* the values of the index variables */
} instance;

static void bind_letters(instance *job) {
    fy_lowering *lw = &job->lw;
    for (const fy_declaration *each = job->kernel->definition->parameters; each;
         each = each->next) {
        if (!fy_is_array(each) || !each->type.letter)
            continue;
        int letter = each->type.letter - 'A';
        ferry_type type = job->specials->letters[letter];
        if (!fy_is_number(fy_part_type(type)))
            FY_REJECT(lw, each->type.token, "type letter '%c' needs a number type or bool",
                      each->type.letter);
        lw->root.letters[letter] = type;
    }
}

/* The body of a variant sees a scalar, as that of the original does. */
static void declare_loaded(fy_lowering *lw, const fy_declaration *scalar, fy_subarray *element) {
    fy_expr *loaded = fy_make_variable(&lw->build, scalar->name->text, element->type);
    element->access.position = scalar->name->place.position;
    fy_add_access(lw, FY_LOAD, element, NULL)->target = loaded->id;
    fy_declare_frozen(lw, scalar->name,
                      fy_make_conversion(&lw->build, loaded, fy_resolve_type(lw, &scalar->type)),
                      "a parameter of the kernel");
}

static void check_complex_reduction(fy_lowering *lw, const fy_declaration *parameter) {
    if (parameter->reduction != FY_REDUCE_SUM)
        FY_REJECT_INSTANCE(
            lw, parameter->name, "'%s' is complex, so it reduces only with +%s",
            parameter->name->text,
            parameter->reduction == FY_REDUCE_PRODUCT ? "" : ": complex numbers have no order");
    if (parameter->rank == FERRY_MAX_RANK)
        FY_REJECT_INSTANCE(lw, parameter->name, "'%s' is a complex sum, which has at most %d axes",
                           parameter->name->text, FERRY_MAX_RANK - 1);
}

static void declare_array(fy_lowering *lw, const fy_declaration *parameter) {
    ferry_type type = fy_resolve_type(lw, &parameter->type);
    bool is_arithmetic =
        parameter->reduction == FY_REDUCE_SUM || parameter->reduction == FY_REDUCE_PRODUCT;
    if (type == FERRY_BOOL && is_arithmetic)
        FY_REJECT(lw, parameter->name,
                  "'%s' is bool, so it reduces only with min (all) or max (any)",
                  parameter->name->text);
    if (fy_is_complex(type) && parameter->role == FERRY_REDUCE)
        check_complex_reduction(lw, parameter);
    fy_subarray *view = FY_MAKE(&lw->attempt, fy_subarray, 1);
    *view = (fy_subarray){{.array = lw->ir->array_count},
                          .rank = parameter->rank,
                          .type = type,
                          .role = parameter->reduction ? FERRY_REDUCE : parameter->role,
                          .reduction = parameter->reduction};
    if (parameter->scalar && !lw->ir->is_pipeline)
        declare_loaded(lw, parameter->scalar, view);
    else
        fy_declare(lw, parameter->name)->view = view;
    lw->ir->arrays[lw->ir->array_count++] =
        (fy_ir_array){parameter->name->text,
                      parameter->role,
                      type,
                      parameter->rank,
                      .borders = parameter->borders,
                      .reduction = fy_finds_position(parameter->reduction) ? FY_REDUCE_MIN
                                                                           : parameter->reduction};
    if (parameter->role == FERRY_INOUT && parameter->reduction) {
        if (fy_is_complex(type))
            FY_REJECT_INSTANCE(lw, parameter->name,
                               "'%s' is complex, so it is either 'inout' or a reduction",
                               parameter->name->text);
        fy_ir_array *added = &lw->ir->arrays[lw->ir->array_count - 1];
        added->is_reduced_into = true;
        added->update_op = fy_operator_of(added->reduction);
        added->reduction = FY_REDUCE_NONE;
    }
}

static fy_expr *add_imaginary_part(instance *job, const fy_token *name, fy_expr *real) {
    fy_lowering *lw = &job->lw;
    if (fy_is_constant(real))
        FY_REJECT_INSTANCE(lw, name, "'%s' is complex, so it cannot be const", name->text);
    int id = job->kernel->signature.scalar_count + __builtin_popcountll(lw->ir->complex_scalars);
    if (id == FY_MAX_SCALARS)
        FY_REJECT_INSTANCE(lw, name,
                           "a kernel has at most %d scalars and extent names, and a complex scalar "
                           "counts as two",
                           FY_MAX_SCALARS);
    lw->ir->complex_scalars |= (uint64_t)1 << real->id;
    lw->ir->scalars[id] = lw->ir->scalars[real->id];
    return fy_make_complex(&lw->build, real, fy_make_leaf(&lw->build, FY_SCALAR, real->type, id));
}

static void declare_scalar(instance *job, const fy_token *name, ferry_type declared) {
    fy_lowering *lw = &job->lw;
    ferry_type type = fy_part_type(declared);
    int id = lw->ir->scalar_count++;
    const fy_scalar_parameter *scalar = &job->kernel->signature.scalars[id];
    lw->ir->scalars[id] = (fy_ir_variable){name->text, type};
    fy_expr *value = scalar->is_const
                         ? fy_make_constant(&lw->build, type, job->specials->constants[id])
                         : fy_make_leaf(&lw->build, FY_SCALAR, type, id);
    fy_declare_frozen(lw, name, type == declared ? value : add_imaginary_part(job, name, value),
                      scalar->role == FERRY_EXTENT ? "an extent" : "a parameter of the kernel");
}

static bool has_access(void *unused, const fy_stmt *stmt) {
    (void)unused;
    return stmt->access;
}

static fy_expr *lower_fill(fy_lowering *lw, const fy_term *term, ferry_type type) {
    fy_stmt **start = lw->build.tail;
    fy_expr *value = fy_hold(lw, fy_lower_as(lw, term, type));
    if (fy_search(*start, has_access, NULL))
        FY_REJECT(lw, term->token, "a border's value is made of scalars, extents and constants");
    return value;
}

static int lower_mode(fy_lowering *lw, const fy_term *term) {
    const fy_expr *mode = fy_lower_size(lw, term, "a border's mode");
    if (!fy_is_constant(mode))
        FY_REJECT(lw, term->token, "a border's mode is made of constants and const scalars");
    if (!fy_is_constant_within(mode, FY_BORDER_CLAMP, FY_BORDER_FILL))
        FY_REJECT_INSTANCE(
            lw, term->token,
            "a border's mode is from %d (BORDER_CLAMP) to %d (BORDER_FILL), not %lld",
            FY_BORDER_CLAMP, FY_BORDER_FILL, (long long)mode->value.i);
    return (int)mode->value.i;
}

/* Gives the array the borders that its modes choose, and leaves in `fills` those that apply. */
static void lower_modes(fy_lowering *lw, const fy_declaration *array, fy_ir_array *lowered,
                        const fy_term **fills) {
    for (int axis = 0; axis < FERRY_MAX_RANK; axis++) {
        const fy_term *term = array->modes[axis < array->rank ? axis : 0];
        int mode = term ? lower_mode(lw, term) : FY_BORDER_FILL;
        fills[axis] = mode == FY_BORDER_FILL && axis < array->rank ? array->fills[axis] : NULL;
        if (mode == FY_BORDER_FILL)
            continue;
        lowered->borders = (lowered->borders & ~(15U << 4 * axis)) | (fy_borders)mode << 4 * axis;
        if (lw->is_guessing && array->fills[axis]) /* so that its mistakes show at once */
            lower_fill(lw, array->fills[axis], lowered->type);
    }
}

/* Beside an axis that is filled, one whose border is `zero` is filled too, for their corners. */
static void lower_borders(fy_lowering *lw, const fy_declaration *array) {
    fy_subarray *view = (fy_subarray *)fy_find_symbol(lw, array->name)->view;
    fy_ir_array *lowered = &lw->ir->arrays[view->access.array];
    const fy_term *fills[FERRY_MAX_RANK];
    lower_modes(lw, array, lowered, fills);
    bool has_fill = false;
    for (int axis = 0; axis < array->rank; axis++)
        has_fill |= fills[axis] != NULL;
    if (!has_fill)
        return;
    view->fills = FY_MAKE(&lw->attempt, fy_expr *, array->rank);
    for (int axis = 0; axis < array->rank; axis++) {
        if (axis > 0 && fills[axis] && fills[axis] == fills[axis - 1])
            view->fills[axis] = view->fills[axis - 1];
        else if (fills[axis])
            view->fills[axis] = lower_fill(lw, fills[axis], view->type);
        else if (fy_border_along(lowered->borders, axis) == FY_BORDER_ZERO)
            view->fills[axis] =
                fy_coerce(lw, (fy_value){fy_make_integer(&lw->build, FERRY_I32, 0)}, view->type);
    }
}

static void declare_parameters(instance *job) {
    fy_lowering *lw = &job->lw;
    const fy_kernel_syntax *kernel = job->kernel;
    for (const fy_declaration *each = kernel->definition->parameters; each; each = each->next) {
        if (fy_is_array(each))
            declare_array(lw, each);
        else
            declare_scalar(job, each->name, fy_resolve_type(lw, &each->type));
    }
    for (int i = 0; i < kernel->extent_count; i++)
        declare_scalar(job, kernel->extents[i], FERRY_I64);
    lw->ir->scalar_count += __builtin_popcountll(lw->ir->complex_scalars);
    for (const fy_declaration *each = kernel->definition->parameters; each; each = each->next)
        if (each->borders)
            lower_borders(lw, each);
    lw->ir->rank = kernel->rank;
    for (int i = 0; i < kernel->rank; i++)
        job->points[i] = job->specials->guards.in_blocks
                             ? fy_make_variable(&lw->build, kernel->indices[i]->text, FERRY_I64)
                             : fy_make_leaf(&lw->build, FY_INDEX, FERRY_I64, i);
    if (kernel->group)
        fy_declare_lanes(lw, job->points);
    for (int i = 0; i < kernel->rank; i++)
        fy_declare_frozen(lw, kernel->indices[i], job->points[i], "an index variable");
}

static void lower_shapes(instance *job) {
    fy_lowering *lw = &job->lw;
    const fy_kernel_syntax *kernel = job->kernel;
    fy_ir_array *array = lw->ir->arrays;
    for (const fy_declaration *each = kernel->definition->parameters; each; each = each->next) {
        for (int axis = 0; axis < each->rank; axis++)
            array->shape[axis] = fy_lower_size(lw, each->shape[axis], "an array's size");
        array += fy_is_array(each);
    }
    for (int i = 0; i < kernel->rank; i++)
        lw->ir->indices[i] = (fy_ir_index){
            kernel->indices[i]->text, fy_lower_size(lw, kernel->bounds[i], "an index's bound")};
    fy_count_groups(lw);
}

static void lower_requirements(fy_lowering *lw) {
    fy_requirement **link = &lw->ir->requirements;
    for (const fy_requirement_syntax *each = lw->root.definition->requirements; each;
         each = each->next) {
        *link = FY_KEEP(lw, fy_requirement, 1);
        (*link)->condition = fy_lower_size(lw, each->condition, "a requirement");
        (*link)->text = each->text;
        link = &(*link)->next;
    }
}

/* The index space starts from 0 whatever the lower bounds, so that an index variable is still the
 * index of its own elements. The points below those bounds do nothing. */
static void lower_body_within_bounds(instance *job) {
    fy_lowering *lw = &job->lw;
    fy_builder *b = &lw->build;
    const fy_kernel_syntax *kernel = job->kernel;
    fy_expr *is_within = NULL;
    for (int v = 0; v < kernel->rank; v++) {
        if (!kernel->lower_bounds[v])
            continue;
        if (kernel->group)
            FY_REJECT(
                lw, kernel->lower_bounds[v]->token,
                "a group runs whole, so it has no lower bound; guard its invocations with 'if'");
        fy_expr *bound = fy_lower_size(lw, kernel->lower_bounds[v], "an index's bound");
        const char *name = kernel->indices[v]->text;
        size_t size = strlen(name) + sizeof "a lower bound of '' that is not negative";
        char *text = FY_MAKE(&lw->attempt, char, size);
        snprintf(text, size, "a lower bound of '%s' that is not negative", name);
        fy_requirement *added = FY_KEEP(lw, fy_requirement, 1);
        *added = (fy_requirement){
            fy_make_binary(b, FY_LESS_EQUAL, fy_make_integer(b, FERRY_I64, 0), bound), text,
            lw->ir->requirements};
        lw->ir->requirements = added;
        fy_expr *own = fy_make_binary(b, FY_LESS_EQUAL, bound, job->points[v]);
        is_within = is_within ? fy_make_binary(b, FY_AND, is_within, own) : own;
    }
    fy_stmt *branch = is_within ? fy_enter(b, FY_IF, is_within) : NULL;
    fy_lower_body(lw);
    if (branch)
        fy_leave(b, branch);
}

/* Running in blocks would join invocations that a store could tell apart, and takes one more array.
 */
static void lower_search(instance *job, int result) {
    fy_lowering *lw = &job->lw;
    const fy_signature *signature = &job->kernel->signature;
    if (job->kernel->group)
        FY_REJECT(lw, job->kernel->group, "a kernel that finds a position cannot have groups");
    for (int i = 0; i < signature->array_count; i++) {
        const fy_array_parameter *array = &signature->arrays[i];
        if (array->role == FERRY_OUT || array->role == FERRY_INOUT || i == FY_MAX_ARRAYS - 1 ||
            (i != result && fy_finds_position(array->reduction)))
            FY_REJECT(lw, lw->at,
                      "a kernel that finds a position finds one, has fewer than %d arrays, and has "
                      "no outputs but reductions, so it cannot have '%s'",
                      FY_MAX_ARRAYS, array->name);
    }
    fy_begin_search(lw, job->points, job->specials->guards.in_blocks);
    lower_body_within_bounds(job);
    fy_end_search(lw, result);
}

static void lower_instance(void *state) {
    instance *job = state;
    fy_lowering *lw = &job->lw;
    const fy_definition *own = lw->root.definition = job->kernel->definition;
    lw->at = own->name;
    if (fy_are_written_once(own, own->lower_rank) || fy_are_written_once(own, own->next))
        lw->attempt.with_lists = lw->at->text;
    lw->attempt.rank = fy_first_rank(own);
    lw->ir->name = lw->at->text;
    lw->ir->file = own->file->source.file;
    lw->ir->is_pipeline = job->kernel->signature.is_pipeline;
    fy_stmt **body = lw->build.tail = FY_MAKE(&lw->attempt, fy_stmt *, 1);
    bind_letters(job);
    declare_parameters(job);
    lower_shapes(job);
    lower_requirements(lw);
    if (lw->ir->is_pipeline) {
        fy_lower_pipeline(lw);
        *body = lw->prologue = NULL; /* no argument depends on these */
        lw->prologue_tail = &lw->prologue;
    } else if (fy_position_array(&job->kernel->signature) >= 0) {
        lower_search(job, fy_position_array(&job->kernel->signature));
    } else {
        lower_body_within_bounds(job);
    }
    fy_finish(lw, *body);
}

static ferry_status lower(instance *job, const fy_module *module, fy_ir **ir) {
    *ir = job->lw.ir = FY_NEW(fy_ir);
    if (!*ir)
        return FY_OUT_OF_MEMORY();
    (*ir)->fixed_scalars = job->specials->fixed_scalars;
    job->lw.fixed_values = job->specials->constants;
    job->lw.lasting = &(*ir)->arena;
    ferry_status status = fy_run_lowering(&job->lw, module, lower_instance, job);
    if (status != FERRY_OK) {
        fy_ir_free(*ir);
        *ir = NULL;
    }
    return status;
}

ferry_status fy_lower(const fy_module *module, const fy_signature *signature,
                      const fy_specials *specials, fy_ir **ir) {
    instance job = {.kernel = signature->syntax, .specials = specials};
    job.lw.in_legs = specials->guards.in_legs;
    job.lw.guards = fy_has_guards(&specials->guards) ? &specials->guards : NULL;
    return lower(&job, module, ir);
}

void fy_ir_free(fy_ir *ir) {
    if (!ir)
        return;
    for (fy_memo *memo = ir->memos, *next; memo; memo = next) {
        next = memo->next;
        fy_free(memo);
    }
    fy_arena_free(&ir->arena);
    fy_free(ir);
}

static fy_number guess_constant(const fy_scalar_parameter *scalar, ferry_type type) {
    enum { PLAUSIBLE = 4 };
    ferry_scalar given = scalar->default_value.type ? scalar->default_value : ferry_int(PLAUSIBLE);
    given = given.type == FERRY_C128 ? ferry_float(given.f) : given;
    fy_number value = given.type == FERRY_F64   ? (fy_number){.f = given.f}
                      : given.type == FERRY_U64 ? (fy_number){.u = given.u}
                                                : (fy_number){.i = given.i};
    return fy_convert_number(value, given.type, fy_part_type(type));
}

/* Letters are tried as i32, which every operator and function takes. Returns whether there was
 * anything to guess. */
static bool guess_specials(const fy_signature *signature, fy_specials *specials) {
    bool is_generic = false;
    for (int i = 0; i < FY_LETTER_COUNT; i++)
        specials->letters[i] = FERRY_I32;
    for (int i = 0; i < signature->array_count; i++)
        is_generic |= signature->arrays[i].letter != 0;
    for (int i = 0; i < signature->scalar_count; i++) {
        const fy_scalar_parameter *scalar = &signature->scalars[i];
        specials->constants[i] =
            guess_constant(scalar, fy_apply_type_rule(scalar->rule, specials->letters));
        is_generic |= scalar->is_const;
    }
    return is_generic;
}

ferry_status fy_check_kernel(const fy_module *module, const fy_kernel_syntax *kernel, int *steps) {
    fy_specials specials = {0};
    bool is_generic = guess_specials(&kernel->signature, &specials);
    instance job = {.lw.is_guessing = true, .kernel = kernel, .specials = &specials};
    fy_ir *ir;
    ferry_status status = lower(&job, module, &ir);
    fy_ir_free(ir);
    *steps += (int)fy_max(job.lw.draft_steps, job.lw.steps);
    if (*steps > FY_MAX_CHECKED_STEPS && (status == FERRY_OK || job.lw.blames_specials))
        return FY_FAIL(FERRY_ERROR_SOURCE,
                       "%s:%d: error: with '%s', the kernels in use are too large: over %d "
                       "operations in all",
                       kernel->definition->file->source.file,
                       kernel->definition->name->place.position.line, kernel->signature.name,
                       FY_MAX_CHECKED_STEPS);
    return is_generic && job.lw.blames_specials ? FERRY_OK : status;
}
