/* Each request to the host and each call to the device fails in turn, across a job. */
#include "base/math.h"
#include "faults/host_faults.h"
#include "faults/job.h"
#include "faults/stand_ins.h"
#include "support/check_device.h"
#include "support/fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HOST = CHECK_CALLS, SECONDS_TO_HANG = 300 };

typedef enum span { ONCE, UNTIL_THE_JOB_ENDS, FOR_GOOD } span;

typedef struct trial {
    const fy_backend *backend;
    int index;
    unsigned parts;
    int kind; /* a check_call, or HOST */
    span span;
    int number;
    requester requester;
} trial;

static void set_fault(const trial *run, int number) {
    alarm(SECONDS_TO_HANG);
    snprintf(trial_name, sizeof trial_name, "parts %#x, kind %d, span %d, call %d", run->parts,
             run->kind, run->span, run->number);
    check.keeps_failing = run->span != ONCE;
    for (int call = 0; call < CHECK_CALLS; call++)
        check.countdowns[call] = check.has_failed[call] = 0;
    if (run->kind != HOST)
        check.countdowns[run->kind] = number;
    fail_host_request(run->kind == HOST ? number : 0, run->span != ONCE);
}

static bool has_struck(const trial *run) {
    return run->kind == HOST ? host_has_failed() : check.has_failed[run->kind];
}

static void check_cause(const trial *run) {
    bool loses_device = run->kind != HOST && run->kind != CHECK_ALLOCATE;
    if (outcome.errors > 0 && (!has_struck(run) || outcome.lost_the_device != loses_device))
        fail_trial("an error has the wrong cause: %s", outcome.first_error);
    if (check.violations > 0)
        fail_trial("the checking device's rule is broken: %s", check.first_violation);
}

/* With nothing more failing, the same context must do the whole job. */
static void recover(const trial *run) {
    check_cause(run);
    set_fault(run, 0);
    outcome.errors = 0;
    run_job(run->parts);
    settle_job();
    if (outcome.errors > 0)
        fail_trial("the context did not recover: %s", outcome.first_error);
}

static void check_leaks(void) {
    int leaked = stop_watching_host();
    alarm(0);
    if (leaked)
        fail_trial("request %d was never given back", leaked);
    assert_int_equal(warm_codes_in_use(), 0);
}

/* From opening to closing. Returns whether the job came as far as the failure. */
static bool survive(const trial *run) {
    bool has_recovered = false;
    watch_host(run->requester);
    set_fault(run, run->number);
    if (open_job(run->backend, run->index, run->parts)) {
        run_job(run->parts);
        if ((has_recovered = run->span != FOR_GOOD && has_struck(run) && settle_job()))
            recover(run);
        close_job(run->span == UNTIL_THE_JOB_ENDS);
    }
    check_cause(run);
    check_leaks();
    return has_recovered || has_struck(run);
}

/* The same in a context that is open already. */
static bool survive_again(const trial *run) {
    set_fault(run, run->number);
    run_job(run->parts);
    settle_job();
    bool came_so_far = has_struck(run);
    recover(run);
    return came_so_far;
}

static void fail_each(trial run, span last_span, bool (*attempt)(const trial *)) {
    for (run.span = ONCE; run.span <= last_span; run.span++) {
        for (run.number = 1; attempt(&run);)
            run.number++;
        print_message("%s was never made\n", trial_name);
        require(run.number > 2);
    }
}

static trial warm_trial(int kind, unsigned parts) {
    trial run = {.parts = parts, .kind = kind};
    run.backend = warm_backend(backend_under_test(&run.index));
    return run;
}

static void need(bool condition, const char *reason) {
    if (condition)
        return;
    print_message("skipped: %s\n", reason);
    skip();
    abort(); /* tells static analysis that skip() does not return */
}

/* Most requests are made in compiling, so the whole job is failed once its kernels are ready. A
 * profile rules out the launch cache, and so has a run of its own. */
TEST(each_host_request_of_the_whole_job_fails_in_turn) {
    static const unsigned jobs[] = {USUAL_PARTS, LOOP, STENCIL | PROFILE, STENCIL | TWO_DEVICES};
    need(device_is_checking() || !device_has_own_memory(), "a driver would take minutes");
    for (int i = 0; i < FY_COUNT_OF(jobs); i++) {
        if (jobs[i] & TWO_DEVICES && device_is_checking())
            continue; /* its controls are for one thread */
        trial run = warm_trial(HOST, jobs[i]);
        watch_host(LIBRARY);
        set_fault(&run, 0);
        require(open_job(run.backend, run.index, run.parts));
        recover(&run);
        fail_each(run, UNTIL_THE_JOB_ENDS, survive_again);
        close_job(false);
        check_cause(&run);
        check_leaks();
    }
}

TEST(each_host_request_from_opening_to_closing_fails_in_turn) {
    need(device_is_checking(), "the checking device covers it, and the next test covers the rest");
    fail_each(warm_trial(HOST, FOREIGN), FOR_GOOD, survive);
}

/* Those of compiling are among them only if the kernel cache cannot be used. */
TEST(each_host_request_of_the_back_end_fails_in_turn) {
    need(!device_has_own_memory() || getenv("FERRY_FAULT_PARTS"),
         "a driver takes minutes; set FERRY_FAULT_PARTS");
    trial run = {.parts = FOREIGN, .kind = HOST, .requester = BACK_END};
    run.backend = marked_backend(backend_under_test(&run.index));
    /* What a back end keeps for its next context is no leak. */
    set_fault(&run, 0);
    require(open_job(run.backend, run.index, run.parts));
    close_job(false);
    fail_each(run, FOR_GOOD, survive);
}

TEST(each_device_call_fails_in_turn) {
    need(device_is_checking(), "only the checking device fails on demand");
    for (int bytes = 0; bytes < 2; bytes++) {
        check.copies_bytes = bytes;
        /* This job makes no transform, so test_transforms.c fails the plans. */
        for (int kind = 0; kind < CHECK_PLAN; kind++)
            fail_each(warm_trial(kind, bytes ? STENCIL | PROFILE : USUAL_PARTS),
                      kind == CHECK_ALLOCATE ? FOR_GOOD : ONCE, survive);
    }
    check.copies_bytes = true;
    fail_each(warm_trial(CHECK_ALLOCATE, LOOP), ONCE, survive);
    fail_each(warm_trial(CHECK_SUBMIT, LOOP), ONCE, survive);
}

TEST(each_host_request_of_chosen_parts_fails_from_opening_to_closing) {
    const char *parts = getenv("FERRY_FAULT_PARTS");
    need(parts && (device_is_checking() || !device_has_own_memory()),
         "it takes minutes; on check or cpu, set FERRY_FAULT_PARTS to job parts, such as 0x7ff");
    fail_each(warm_trial(HOST, (unsigned)strtoul(parts, NULL, 0)), FOR_GOOD, survive);
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_host_request_of_the_whole_job_fails_in_turn),
        cmocka_unit_test(each_host_request_from_opening_to_closing_fails_in_turn),
        cmocka_unit_test(each_device_call_fails_in_turn),
        cmocka_unit_test(each_host_request_of_the_back_end_fails_in_turn),
        cmocka_unit_test(each_host_request_of_chosen_parts_fails_from_opening_to_closing),
    };
    return RUN_ON_DEVICE(argc, argv, tests);
}
