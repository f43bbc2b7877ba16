/* What the stand-ins for NVIDIA's libraries share with each other and with the tests. */
#ifndef TESTS_NATIVE_MACHINES_STAND_INS_H
#define TESTS_NATIVE_MACHINES_STAND_INS_H

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

/* An image is this text: "sm" or "compute", the architecture, and NVRTC's version, as in 12040. */
#define IMAGE_FORMAT "%s_%d %d"

typedef struct stand_in_card {
    int architecture; /* 0 ends the list */
    bool is_integrated;
    size_t memory, free_memory;
} stand_in_card;

/* The driver exports one, as `stand_in`. A test sets the first two fields. */
typedef struct stand_in_driver {
    int version;
    stand_in_card cards[4];
    char last_image[64];
    atomic_int modules, launches;
    atomic_int loading_threads; /* that have ever loaded or unloaded a module */
} stand_in_driver;

/* Each NVRTC exports one, as `stand_in`. */
typedef struct stand_in_compiler {
    atomic_int compiles;
    atomic_int compiling_threads;
} stand_in_compiler;

/* So does cuFFT. It refuses calls that are out of order, or outside a context. */
typedef struct stand_in_transformer {
    bool refuses_card; /* a test sets these two */
    int run_error;
    int plans;
    char last_run[64]; /* its function, lengths, count and direction */
} stand_in_transformer;

/* The real libraries keep memory for each thread that this counts. */
static inline void count_thread(atomic_int *threads) {
    static _Thread_local bool is_counted;
    *threads += !is_counted;
    is_counted = true;
}

#endif
