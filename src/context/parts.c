/* The public calls that look at the parts of a launch. */
#include "context/context.h"
#include "context/jobs.h"
#include "context/turns.h"
#include "ferry/store.h"
#include "run/graph/excerpt.h"
#include "run/graph/unroll.h"
#include "run/job/restrict.h"

#include <ctype.h>

typedef struct question {
    ferry_index_space *space; /* NULL if the question is about footprints */
    const ferry_box *part;
    ferry_footprint *footprints;
} question;

static const char *refuse_access(void *user, const ferry_box *box, void *data) {
    (void)user, (void)box, (void)data;
    return "it stands in for an output";
}

/* Stores stand in for the outputs that were left out, since they may be of any size. */
static ferry_status build(ferry_kernel *kernel, fy_bound *bound, ferry_array **stand_ins,
                          fy_job *job) {
    for (int i = 0; i < bound->program->ir->array_count; i++) {
        if (bound->arrays[i])
            continue;
        ferry_layout layout = fy_bound_layout(bound, i);
        FY_TRY(ferry_wrap_store(kernel->context, &(ferry_store){refuse_access, refuse_access},
                                &layout, &stand_ins[i]));
        bound->arrays[i] = stand_ins[i];
    }
    return fy_build_launch(kernel, bound, job);
}

static ferry_status ask(ferry_kernel *kernel, size_t count, const ferry_arg *args, question asked) {
    ferry_context *context = kernel->context;
    FY_KEEP_OPEN(context);
    fy_bound bound;
    FY_TRY(fy_bind(kernel, count, args, FY_NEED_SHAPES, &bound));
    fy_job *job = NULL;
    FY_TRY(fy_job_create(context->caches, context->device_count,
                         &(ferry_job_options){.part = &(ferry_box){0}}, &job));
    ferry_array *stand_ins[FY_MAX_ARRAYS] = {NULL};
    fy_failure failure = {FERRY_OK};
    fy_failure_keep(&failure, build(kernel, &bound, stand_ins, job));
    fy_take_turn(context);
    if (failure.status == FERRY_OK)
        fy_failure_keep(&failure, asked.space
                                      ? fy_job_index_space(job, asked.space)
                                      : fy_job_restrict(job, asked.part, &bound, asked.footprints));
    fy_job_end(job);
    fy_end_turn(context, FERRY_OK);
    for (int i = 0; i < FY_MAX_ARRAYS; i++)
        ferry_release(stand_ins[i]);
    return fy_failure_raise(&failure);
}

ferry_status ferry_get_index_space(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                                   ferry_index_space *space) {
    FY_REQUIRE(kernel != NULL && space != NULL);
    return ask(kernel, count, args, (question){space});
}

ferry_status ferry_get_footprints(ferry_kernel *kernel, size_t count, const ferry_arg *args,
                                  const ferry_box *part, ferry_footprint *footprints) {
    FY_REQUIRE(kernel != NULL && part != NULL && footprints != NULL);
    return ask(kernel, count, args, (question){NULL, part, footprints});
}

bool ferry_is_pipeline(const ferry_kernel *kernel) {
    return kernel && kernel->signature->is_pipeline;
}

static ferry_status require_pipeline(const ferry_kernel *kernel) {
    return ferry_is_pipeline(kernel) ? FERRY_OK
                                     : FY_REFUSE("'%s' is not a pipeline", kernel->signature->name);
}

ferry_status ferry_unroll(ferry_kernel *pipeline, size_t count, const ferry_arg *args,
                          ferry_steps **steps) {
    FY_REQUIRE(steps != NULL);
    *steps = NULL;
    FY_REQUIRE(pipeline != NULL);
    FY_TRY(require_pipeline(pipeline));
    FY_KEEP_OPEN(pipeline->context);
    fy_bound bound;
    FY_TRY(fy_bind(pipeline, count, args, FY_NEED_SHAPES, &bound));
    return fy_unroll(pipeline, &bound, steps);
}

void ferry_free_steps(ferry_steps *steps) {
    fy_free_steps(steps);
}

enum { MOST_ITEMS = 1 << 16 };

static bool is_name(const char *name) {
    bool is = name && *name && !isdigit((unsigned char)*name);
    for (const char *at = name; is && *at; at++)
        is = isalnum((unsigned char)*at) || *at == '_';
    return is;
}

static ferry_status check_array(const ferry_excerpt_array *array) {
    FY_REQUIRE_UNRESERVED(array);
    FY_REQUIRE(is_name(array->name) && array->layout.type != FERRY_RAW);
    FY_REQUIRE(array->role == 0 || array->role == FERRY_IN || array->role == FERRY_OUT ||
               array->role == FERRY_INOUT);
    return fy_view_in_c_order(&array->layout, &(fy_view){0});
}

static ferry_status check_step(const ferry_excerpt *excerpt, const ferry_step *step) {
    FY_REQUIRE_UNRESERVED(step);
    FY_REQUIRE(step->kind == FERRY_CALL_STEP || step->kind == FERRY_COPY_STEP);
    FY_REQUIRE(step->kind == FERRY_CALL_STEP || step->operand_count == 2);
    FY_REQUIRE(step->kind == FERRY_COPY_STEP || step->code_size >= sizeof(fy_code_head));
    FY_REQUIRE(step->code || step->code_size == 0);
    FY_REQUIRE(step->operand_count <= FY_MAX_ARRAYS && (step->operands || !step->operand_count));
    for (size_t i = 0; i < step->operand_count; i++)
        FY_REQUIRE((uint64_t)step->operands[i].array < excerpt->array_count);
    return FERRY_OK;
}

static ferry_status check_excerpt(const ferry_excerpt *excerpt) {
    FY_REQUIRE_UNRESERVED(excerpt);
    FY_REQUIRE(excerpt->array_count <= MOST_ITEMS && (excerpt->arrays || !excerpt->array_count));
    FY_REQUIRE(excerpt->step_count <= MOST_ITEMS && (excerpt->steps || !excerpt->step_count));
    int parameters = 0;
    for (size_t i = 0; i < excerpt->array_count; i++) {
        FY_TRY(check_array(&excerpt->arrays[i]));
        parameters += excerpt->arrays[i].role != 0;
    }
    for (size_t i = 0; i < excerpt->step_count; i++)
        FY_TRY(check_step(excerpt, &excerpt->steps[i]));
    return parameters <= FY_MAX_ARRAYS
               ? FERRY_OK
               : FY_FAIL(FERRY_ERROR_UNSUPPORTED, "an excerpt has at most %d parameters",
                         FY_MAX_ARRAYS);
}

ferry_status ferry_make_excerpt(ferry_kernel *pipeline, const ferry_excerpt *excerpt,
                                ferry_kernel **kernel) {
    FY_REQUIRE(kernel != NULL);
    *kernel = NULL;
    FY_REQUIRE(pipeline != NULL && excerpt != NULL);
    FY_TRY(require_pipeline(pipeline));
    FY_TRY(check_excerpt(excerpt));
    FY_KEEP_OPEN(pipeline->context);
    FY_TRY(fy_make_excerpt(pipeline, excerpt, kernel));
    fy_context_retain(pipeline->context);
    return FERRY_OK;
}
