/* A job is all the passes of one launch or copy, in order. */
#ifndef FY_RUN_JOB_H
#define FY_RUN_JOB_H

#include "run/kernel.h"
#include "run/pass.h"

typedef struct fy_job {
    fy_cache *cache;
    ferry_job_options options;
    fy_pass *first, *last;
    fy_program *named; /* keeps the names of operands alive */
    int output_count;
    fy_operand outputs[FY_MAX_ARRAYS]; /* the caller's, which a failure loses */

    fy_pass *current;      /* the next to run; NULL when all have */
    fy_schedule *schedule; /* of `current`, once it is prepared */
    void *code;
    ferry_progress progress; /* of the passes before `current`, and the total bytes */
} fy_job;

/* ---- Building, which needs no turn at the cache. On failure the job must still be destroyed. ----
 */

ferry_status fy_job_create(fy_cache *cache, const ferry_job_options *options, fy_job **job);
ferry_status fy_job_add_launch(fy_job *job, const fy_bound *bound);
ferry_status fy_job_add_copy(fy_job *job, const ferry_array *dst, const ferry_array *src);

/* Appends a pass over `box`, which is not empty, and takes references to what it uses. */
ferry_status fy_job_add_pass(fy_job *job, fy_purpose purpose, fy_program *program,
                             const fy_box *box, const fy_operand *operands, fy_pass **pass);

/* Appends a built-in pass whose index space has the shape of its last array. */
ferry_status fy_job_add_pointwise(fy_job *job, fy_purpose purpose, fy_program *program,
                                  const fy_operand *operands);

/* Appends a copy of `operand` into a temporary, and makes it that. The job owns the temporary. */
ferry_status fy_job_add_snapshot(fy_job *job, fy_operand *operand);

/* Refuses a view that cannot be written, and otherwise records it as an output. */
ferry_status fy_job_add_output(fy_job *job, const fy_operand *operand);

/* Whether it can be checked only with the turn: arrays steer it, or where they lie matters. */
bool fy_job_needs_turn(const fy_job *job);

/* Fails if no split of some pass fits. A job that is steered must have been steered first. */
ferry_status fy_job_check(const fy_job *job, const fy_pass *first);

/* ---- Running, with the cache's turn held ---- */

/* Reads the arrays that steer indices, where that is free or needed. */
ferry_status fy_job_steer(fy_job *job);

/* Schedules and compiles the current pass, if that has not been done. It writes nothing. */
ferry_status fy_job_prepare(fy_job *job);

/* Whether the prepared pass would take the host only a moment. */
bool fy_job_is_brief(const fy_job *job);

/* Prepares and runs the current pass. */
ferry_status fy_job_step(fy_job *job);

/* Marks the outputs lost, because of what this thread's message says. */
void fy_job_lose(fy_job *job);

ferry_status fy_job_explain(fy_job *job, fy_text *text);
void fy_job_destroy(fy_job *job);

/* Makes a view resident. */
ferry_status fy_upload(fy_cache *cache, const ferry_array *array);

#endif
