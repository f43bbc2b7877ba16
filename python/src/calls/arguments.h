/* From a call's Python arguments to its slots. All of this happens before the lock is taken, since
 * it may run any Python code. */
#ifndef FERRY_PYTHON_CALLS_ARGUMENTS_H
#define FERRY_PYTHON_CALLS_ARGUMENTS_H

#include "arrays/slot.h"
#include "devices/kernels.h"

typedef struct fp_signature {
    PyObject *name;
    Py_ssize_t count, positional; /* the first so many can be given by position */
    fp_parameter *parameters;
} fp_signature;

/* Reads a tuple of (name, role, type) into zeros. Free it even if that fails. */
int fp_read_signature(fp_signature *signature, PyObject *name, PyObject *parameters);
void fp_free_signature(fp_signature *signature);

static inline bool fp_is_number(ferry_role role) {
    return role == FERRY_SCALAR || role == FERRY_EXTENT;
}

int fp_read_scalar(PyObject *value, PyObject *name, ferry_scalar *scalar);

enum { FP_INLINE_SLOTS = 8 };

typedef struct fp_call {
    const fp_signature *signature;
    fp_context *context;
    fp_kernels *kernels;  /* may be NULL */
    ferry_kernel *kernel; /* the context's among those */
    fp_slot *slots;       /* one for each parameter */
    ferry_arg *args;      /* while the job runs */
    size_t count;
    bool allocates;  /* the outputs that were not given */
    bool only_looks; /* so deferred arguments stay so */
    ferry_job_options options;
    ferry_box part;
    PyObject *on_progress;
    unsigned long thread;
    double next_signal_check;
    fp_slot inline_slots[FP_INLINE_SLOTS];
    ferry_arg inline_args[FP_INLINE_SLOTS];
} fp_call;

/* Matches arguments to parameters. `options` is a ferry._options.Options or None, and must outlive
 * the call; `kwargs` may be NULL. End the call even if this fails. */
int fp_call_begin(fp_call *call, const fp_signature *signature, PyObject *args, PyObject *kwargs,
                  PyObject *options);
void fp_call_end(fp_call *call);

/* Chooses the context, unless there is one, and makes each value a number, an array or plain. */
int fp_call_convert(fp_call *call);

#endif
