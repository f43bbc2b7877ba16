/* What each value of one point's IR may depend on, through its operands or through the branches
 * and loops that lead to it. */
#ifndef FY_LANG_SCHEDULE_CPU_DEPENDENCE_H
#define FY_LANG_SCHEDULE_CPU_DEPENDENCE_H

#include "lang/schedule/scheduler.h"

/* Sources are a set of bits, of which the lowest stand for the index variables. */
enum {
    FY_ON_INDICES = (1 << FERRY_MAX_RANK) - 1,
    FY_ON_DATA = 1 << FERRY_MAX_RANK, /* an element of an array parameter */
    /* These say how it depends on `inner`. */
    FY_ON_SCALED = FY_ON_DATA << 1,    /* otherwise than as that variable plus something else */
    FY_ON_SCATTERED = FY_ON_DATA << 2, /* through a float, an element or a division */
    FY_ON_COSTLY = FY_ON_DATA << 3, /* through a function, or a division by what is no constant */
    FY_ON_MANNERS = FY_ON_SCALED | FY_ON_SCATTERED | FY_ON_COSTLY,
};

enum { FY_MOST_TRACED = 1 << 14 }; /* variables and local arrays, in all */

typedef struct fy_dependence {
    const fy_schedule *schedule;
    int variable_count;
    uint16_t sources[FY_MOST_TRACED]; /* of the variables, and then of the local arrays */
} fy_dependence;

/* Fills in `sources`, adding to what it has. Returns false if the body is too large or tangled. */
bool fy_trace_dependence(fy_dependence *d, const fy_stmt *body, int local_count);

/* For a body in the making. NULL if it is too large or tangled. */
fy_dependence *fy_find_dependence(fy_scheduler *s, const fy_stmt *body);

unsigned fy_sources_of(const fy_dependence *d, const fy_expr *expr);

unsigned fy_index_sources(const fy_dependence *d, const fy_access *access);

static inline bool fy_is_alike_in_rows(const fy_dependence *d, unsigned sources) {
    return !(sources & ~(FY_ON_MANNERS | 1U << d->schedule->inner));
}

static inline bool fy_is_costly_column(const fy_dependence *d, const fy_expr *expr) {
    unsigned sources = fy_sources_of(d, expr);
    return fy_is_alike_in_rows(d, sources) && (sources & FY_ON_COSTLY);
}

/* Whether the last index is `inner` plus something else, and no other depends on that. */
bool fy_steps_by_one(const fy_dependence *d, const fy_access *access);

/* Of the way that a branch or a loop goes; 0 for other statements. */
unsigned fy_control_sources(const fy_dependence *d, const fy_stmt *stmt);

/* Of all that a statement computes and does. Each invocation makes its own stores. */
unsigned fy_stmt_sources(const fy_dependence *d, const fy_stmt *stmt);

/* Whether it is or holds a jump out of the loop that it lies in. */
bool fy_jumps_out(const fy_stmt *stmt);

/* Whether the body has a loop that neighbours along `inner` may leave at different rounds, or a
 * store to a local array that they may make at different places. */
bool fy_diverges(const fy_dependence *d, const fy_stmt *body);

#endif
