/* A device that is as awkward as the back-end table allows. It has memory of its own that starts as
 * junk, runs commands late and in any order that their tickets allow, maps asynchronously, enforces
 * WebGPU's restrictions, and fails on demand. Kernels are the C dialect. */
#ifndef TESTS_SUPPORT_CHECK_DEVICE_H
#define TESTS_SUPPORT_CHECK_DEVICE_H

#include "device/backend.h"

extern const fy_backend check_backend;

typedef enum check_call {
    CHECK_ALLOCATE,
    CHECK_SUBMIT,
    CHECK_WAIT,
    CHECK_MAP,
    CHECK_PLAN,
    CHECK_CALLS
} check_call;

/* Change and read it only while no job is running. */
typedef struct check_controls {
    bool copies_bytes;           /* at open: byte-granular and pitched copies, as on CUDA */
    int64_t real_memory;         /* allocations beyond this fail, whatever the budget; 0 for none */
    int64_t real_staging;        /* the same for staging memory, in each direction */
    int countdowns[CHECK_CALLS]; /* the call that takes one from 1 to 0 fails */
    bool keeps_failing;          /* and so does every later call of its kind, until... */
    bool has_failed[CHECK_CALLS]; /* ...this is cleared */
    int refusals;                 /* of any memory */
    int allocations, frees;       /* of device memory */
    void (*before_load)(void);    /* called as each kernel is loaded */
    bool refuses_to_pin;
    int pinnings;
    fy_span pinned_by_application;
    bool has_transforms;               /* by a plain sum, in the place of a library */
    int transforms, plans, plans_made; /* that were submitted; that it has now; that it ever had */
    int violations;
    char first_violation[256];
} check_controls;

extern check_controls check;

/* The contents of one of its allocations. */
unsigned char *check_contents(void *handle);

#endif
