/* Short ways to write a graph and run it. */
#ifndef TESTS_SUPPORT_PLANS_H
#define TESTS_SUPPORT_PLANS_H

#include "support/fixture.h"

#define LIST_OF(type, list, count, ...)                                                            \
    .list = (type[]){__VA_ARGS__}, .count = sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define VALUES(...) LIST_OF(ferry_graph_value, values, value_count, __VA_ARGS__)
#define TASKS(...) LIST_OF(ferry_task, tasks, task_count, __VA_ARGS__)
#define USING(...) LIST_OF(ferry_task_arg, args, arg_count, __VA_ARGS__)

/* Fails the test on error. The plan lives until end_context(). */
static inline ferry_plan *make_plan(ferry_graph graph) {
    ferry_plan *plan = NULL;
    assert_ok(ferry_make_plan(current_context(), &graph, &plan));
    return keep_plan(plan);
}

static inline void run_and_finish(ferry_plan *plan) {
    assert_ok(ferry_run_plan(plan, 0, NULL, NULL));
    assert_ok(ferry_finish(current_context()));
}

#endif
