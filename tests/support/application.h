/* Tests of sharing a device with an application, for any API that can play one. */
#ifndef TESTS_SUPPORT_APPLICATION_H
#define TESTS_SUPPORT_APPLICATION_H

#include "ferry/foreign.h"
#include "ferry/native.h"
#include "support/fixture.h"

/* The application's own commands. Each goes on the queue of the device that it is given. */
typedef struct application {
    /* Makes a context and a queue on the device under test, or gives those that it made before. */
    ferry_native_device (*open)(void);
    void *(*allocate)(const ferry_native_device *device, size_t size);
    void (*free)(const ferry_native_device *device, void *handle);
    /* These two wait. */
    void (*write)(const ferry_native_device *device, ferry_native_buffer to, const void *from,
                  size_t size);
    void (*read)(const ferry_native_device *device, ferry_native_buffer from, void *to,
                 size_t size);
    /* Returns at once, having queued a call of stall() and then the fill. */
    void (*fill_late)(const ferry_native_device *device, ferry_native_buffer to, uint8_t byte,
                      size_t size);
} application;

/* Sleeps for long enough that a command which fails to wait its turn goes first. */
void stall(void *unused);

/* Opens the device under test on the application's context and queue, and returns those. */
ferry_native_device begin_shared_context(const application *app);

/* The state of each is the application. */
void wrapped_buffers_are_worked_on_in_place(void **state);
void copies_into_a_wrapped_buffer_leave_its_gaps(void **state);
void earlier_work_on_the_queue_comes_first(void **state);
void arrays_are_lent_on_the_applications_queue(void **state);
void arrays_are_lent_on_ferrys_queue(void **state);

#define APPLICATION_TESTS(app)                                                                     \
    cmocka_unit_test_prestate(wrapped_buffers_are_worked_on_in_place, app),                        \
        cmocka_unit_test_prestate(copies_into_a_wrapped_buffer_leave_its_gaps, app),               \
        cmocka_unit_test_prestate(earlier_work_on_the_queue_comes_first, app),                     \
        cmocka_unit_test_prestate(arrays_are_lent_on_the_applications_queue, app),                 \
        cmocka_unit_test_prestate(arrays_are_lent_on_ferrys_queue, app)

/* As RUN_ON_DEVICE, but with no arguments the device is `api`. */
#define RUN_ON_API(api, argc, argv, tests)                                                         \
    ((argc) > 1 ? RUN_ON_DEVICE(argc, argv, tests) : RUN_ON_DEVICE(2, ((char *[]){"", api}), tests))

void check_not_wrapped(void *handle, const char *words);

/* Works through `part`, a handle to the bytes of `whole`, at least 3,051, that start at `origin`.
 */
void check_wrap_of_part(const application *app, const ferry_native_device *device, void *whole,
                        size_t size, void *part, size_t origin);

/* The rest of a ferry_foreign whose kernel takes a pointer and a count, and triples those bytes. */
#define TRIPLE_CALL                                                                                \
    .signature = "triple(inout u8 a[n]) for (i < n)", .parameters = triple_parameters,             \
    .parameter_count = 2, .group_size = {64}
extern const ferry_foreign_parameter triple_parameters[];

/* Runs such a kernel on a crop of a resident array of 8,191 bytes, and moves none to do so. */
void check_triple(ferry_foreign foreign, int first, int end);

#define assert_refused(foreign, ...)                                                               \
    assert_fails(ferry_import(current_context(), &(foreign), &(ferry_kernel *){NULL}),             \
                 FERRY_ERROR_SOURCE, __VA_ARGS__)

#endif
