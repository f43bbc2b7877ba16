/* Halide's error handler is one for the whole process, and aborts by default. While any call of
 * Ferry's is in Halide, it is replaced by one that passes on the errors of all other calls. */
#include "interop/interop.h"

#include <stdio.h>
#include <string.h>

typedef struct attempt {
    fy_hl_session *guest;
    atomic_bool has_message;
    char message[FY_MESSAGE_SIZE];
} attempt;

static _Thread_local attempt *current;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int attempts;
static _Atomic halide_error_handler_t usual_handler;
static _Atomic halide_do_par_for_t usual_loop;

/* Another thread may come here before the hooks that were replaced have been noted. */
static void await_installation(void) {
    pthread_mutex_lock(&lock);
    pthread_mutex_unlock(&lock);
}

static void handle_error(void *user, const char *message) {
    if (!current) {
        await_installation();
        usual_handler(user, message);
    } else if (!atomic_exchange(&current->has_message, true)) {
        snprintf(current->message, sizeof current->message, "%s", message);
    }
}

static attempt *join(attempt *next) {
    attempt *before = current;
    current = next;
    fy_hl_host(next ? next->guest : NULL);
    return before;
}

typedef struct loop {
    attempt *owner;
    halide_task_t task;
    uint8_t *closure;
} loop;

static int run_task(void *user, int number, uint8_t *closure) {
    const loop *own = (const loop *)closure;
    attempt *before = join(own->owner);
    int code = own->task(user, number, own->closure);
    join(before);
    return code;
}

/* A thread that waits for its loop takes tasks of others, so every task says whose it is. */
static int run_loop(void *user, halide_task_t task, int first, int count, uint8_t *closure) {
    if (!current)
        await_installation();
    return usual_loop(user, run_task, first, count, (uint8_t *)&(loop){current, task, closure});
}

static void install(void) {
    pthread_mutex_lock(&lock);
    if (attempts++ == 0) {
        usual_handler = halide_set_error_handler(handle_error);
        usual_loop = halide_set_custom_do_par_for(run_loop);
    }
    pthread_mutex_unlock(&lock);
}

/* What the application has set meanwhile stays. */
static void uninstall(void) {
    pthread_mutex_lock(&lock);
    if (--attempts == 0) {
        halide_error_handler_t handler = halide_set_error_handler(usual_handler);
        halide_do_par_for_t runner = halide_set_custom_do_par_for(usual_loop);
        if (handler != handle_error)
            halide_set_error_handler(handler);
        if (runner != run_loop)
            halide_set_custom_do_par_for(runner);
    }
    pthread_mutex_unlock(&lock);
}

static ferry_status status_of(int code) {
    switch (code) {
    case halide_error_code_out_of_memory:
    case halide_error_code_device_malloc_failed: return FERRY_ERROR_MEMORY;
    case halide_error_code_generic_error:
    case halide_error_code_copy_to_host_failed:
    case halide_error_code_copy_to_device_failed:
    case halide_error_code_device_sync_failed:
    case halide_error_code_device_free_failed:
    case halide_error_code_device_run_failed:
    case halide_error_code_device_buffer_copy_failed: return FERRY_ERROR_DEVICE;
    default: return FERRY_ERROR_ARGUMENT;
    }
}

ferry_status fy_hl_try(int (*call)(void *argument), void *argument, fy_hl_session *guest) {
    attempt own;
    own.guest = guest;
    atomic_init(&own.has_message, false);
    install();
    attempt *before = join(&own);
    int code = call(argument);
    join(before);
    uninstall();
    if (code == 0)
        return FERRY_OK;
    if (!own.has_message)
        return FY_FAIL(status_of(code), "Halide failed with code %d", code);
    size_t length = strlen(own.message);
    while (length > 0 && (own.message[length - 1] == '\n' || own.message[length - 1] == ' '))
        length--;
    return FY_FAIL(status_of(code), "%.*s", (int)length, own.message);
}
