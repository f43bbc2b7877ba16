/* The public calls that compile kernels and look at them. */
#include "context/context.h"
#include "context/devices.h"
#include "context/turns.h"
#include "run/kernel/import.h"

#include <string.h>

ferry_status ferry_compile_source(ferry_context *context, const ferry_source *source,
                                  ferry_kernel **kernel) {
    FY_REQUIRE(kernel != NULL);
    *kernel = NULL;
    FY_REQUIRE(context != NULL && source != NULL && source->text != NULL);
    FY_REQUIRE(source->imports != NULL || source->import_count == 0);
    FY_REQUIRE_UNRESERVED(source);
    FY_KEEP_OPEN(context);
    FY_TRY(fy_kernel_create(context, source, kernel));
    (*kernel)->device = context->cache.device;
    (*kernel)->fixes_windows = fy_allows((*kernel)->device->traits.target, FY_FIXED_WINDOWS);
    fy_context_retain(context);
    return FERRY_OK;
}

ferry_status ferry_compile(ferry_context *context, const char *text, const char *name,
                           ferry_kernel **kernel) {
    return ferry_compile_source(context, &(ferry_source){.text = text, .kernel = name}, kernel);
}

/* Returns the first device that takes the language, or failing that the context's first. */
static fy_device *device_for(const ferry_context *context, ferry_language language) {
    for (int i = 0; (unsigned)language <= FERRY_WGSL && i < context->device_count; i++)
        if (context->caches[i].device->traits.languages >> language & 1)
            return context->caches[i].device;
    return context->cache.device;
}

ferry_status ferry_import(ferry_context *context, const ferry_foreign *foreign,
                          ferry_kernel **kernel) {
    FY_REQUIRE(kernel != NULL);
    *kernel = NULL;
    FY_REQUIRE(context != NULL && foreign != NULL);
    FY_REQUIRE_UNRESERVED(foreign);
    FY_KEEP_OPEN(context);
    fy_take_turn(context);
    FY_TRY(fy_end_turn(
        context, fy_import(context, device_for(context, foreign->language), foreign, kernel)));
    fy_context_retain(context);
    return FERRY_OK;
}

void ferry_release_kernel(ferry_kernel *kernel) {
    while (kernel && --kernel->references == 0) {
        ferry_kernel *pipeline = kernel->pipeline;
        fy_context_release(kernel->context);
        fy_kernel_destroy(kernel);
        kernel = pipeline;
    }
}

const char *ferry_kernel_name(const ferry_kernel *kernel) {
    return kernel ? kernel->signature->name : "";
}

ferry_status ferry_get_import(const ferry_kernel *kernel, size_t index, ferry_source *source) {
    FY_REQUIRE(kernel != NULL && source != NULL);
    if (!kernel->module || !fy_module_import(kernel->module, index, source))
        *source = (ferry_source){0};
    return FERRY_OK;
}

size_t ferry_parameter_count(const ferry_kernel *kernel) {
    return kernel ? (size_t)kernel->signature->array_count + (size_t)kernel->signature->scalar_count
                  : 0;
}

/* Scalars fill, in order, the places that arrays leave. */
static int position_of_scalar(const fy_signature *signature, int id) {
    int position = id;
    for (int i = 0; i < signature->array_count; i++)
        position += signature->arrays[i].position <= position;
    return position;
}

ferry_status ferry_get_parameter(const ferry_kernel *kernel, size_t index,
                                 ferry_parameter *parameter) {
    FY_REQUIRE(kernel != NULL && parameter != NULL && index < ferry_parameter_count(kernel));
    const fy_signature *signature = kernel->signature;
    if (index < (size_t)signature->array_count) {
        const fy_array_parameter *array = &signature->arrays[index];
        *parameter = (ferry_parameter){array->name,
                                       array->role,
                                       array->type,
                                       array->rank,
                                       .reduction = (ferry_reduction)array->reduction,
                                       .position = array->position};
        for (const fy_signature *each = signature->lower_rank; each; each = each->lower_rank)
            if (each->arrays[index].rank != array->rank)
                parameter->rank = -1;
    } else {
        int id = (int)index - signature->array_count;
        const fy_scalar_parameter *scalar = &signature->scalars[id];
        *parameter = (ferry_parameter){scalar->name, scalar->role, scalar->rule.type,
                                       .has_default = fy_has_default(scalar),
                                       .position = position_of_scalar(signature, id)};
    }
    return FERRY_OK;
}

ferry_status ferry_infer(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                         const char *name, ferry_layout *layout) {
    FY_REQUIRE(kernel != NULL && name != NULL && layout != NULL);
    FY_TRY(fy_context_check(kernel->context, false));
    fy_bound bound;
    FY_TRY(fy_bind(kernel, count, args, FY_NEED_SHAPES, &bound));
    for (int i = 0; i < kernel->signature->array_count; i++) {
        if (strcmp(kernel->signature->arrays[i].name, name) == 0) {
            *layout = fy_bound_layout(&bound, i);
            return FERRY_OK;
        }
    }
    return FY_REFUSE("kernel '%s' has no array '%s'", kernel->signature->name, name);
}

ferry_status ferry_emit(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                        const char *backend, char **text) {
    return ferry_emit_after(kernel, count, args, backend, NULL, text);
}

ferry_status ferry_emit_after(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                              const char *backend, const char *pass, char **text) {
    FY_REQUIRE(text != NULL);
    *text = NULL;
    FY_REQUIRE(kernel != NULL && backend != NULL);
    FY_TRY(fy_context_check(kernel->context, false));
    const fy_backend *target = NULL;
    fy_bound bound;
    FY_TRY(fy_find_backend(backend, &target));
    FY_TRY(fy_bind(kernel, count, args, FY_NEED_SPECIALS, &bound));
    if (bound.program->foreign)
        return FY_REFUSE("Ferry generates no source for a foreign kernel");
    if (bound.program->ir->has_wide_keys)
        FY_TRY(fy_kernel_guarded(kernel, bound.program, &(fy_guards){.in_blocks = true},
                                 &bound.program));
    if (kernel->excerpt)
        return FY_REFUSE("an excerpt has no code of its own");
    const fy_ir *ir = bound.program->ir;
    const fy_signature *callee = fy_first_kernel(bound.signature);
    if (ir->is_pipeline)
        return FY_REFUSE(
            "'%s' is a pipeline, which has no code of its own; name one of the kernels that it calls, such as '%s:%s'",
            ir->name, callee ? fy_home_of(callee) : "FILE", callee ? callee->name : "KERNEL");
    fy_variant variant = {.narrow = true,
                          .inner = (uint8_t)(ir->rank > 0 ? ir->rank - 1 : 0),
                          .is_near = true,
                          .row_pack = FY_LONGEST_ROW_PACK,
                          .long_variables = (uint8_t)((1U << ir->rank) - 1)};
    for (int i = 0; i < ir->array_count; i++) {
        int rank = ir->arrays[i].rank;
        int densest = rank > 0 ? ir->facts->arrays[i].follows[rank - 1] : -1;
        variant.bindings[i] = (uint8_t)(i + 1);
        variant.crosswise[i] = densest == variant.inner ? 0 : (uint8_t)(densest + 1);
    }
    fy_target usual = target->usual_target;
    usual.takes_large_code = true;
    FY_TRY(fy_read_disabled(&usual.disabled));
    fy_text source = {0};
    ferry_status status = pass ? fy_emit_ir(ir, &variant, usual, pass, &source)
                               : fy_emit(ir, &variant, usual, &source);
    return fy_text_hand_over(&source, status, text);
}
