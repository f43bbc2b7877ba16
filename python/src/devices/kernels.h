/* One source's kernels: it is compiled for each context at its first use there. */
#ifndef FERRY_PYTHON_DEVICES_KERNELS_H
#define FERRY_PYTHON_DEVICES_KERNELS_H

#include "devices/context.h"

typedef struct fp_kernels {
    PyObject *source;  /* (text, file, name) */
    PyObject *foreign; /* as fp_import_foreign() takes it, or None */
    /* Unless NULL, `source` describes an excerpt of this instead. It must outlast the excerpt. */
    struct fp_kernels *pipeline;
    struct fp_compiled *compiled;
    struct fp_kernels *next, **link;
} fp_kernels;

/* It starts as zeros, and must stay in place until it is freed. */
void fp_kernels_init(fp_kernels *self, PyObject *source, PyObject *foreign);
void fp_kernels_free(fp_kernels *self);

/* Both need the lock. The first keeps the kernel, and the second gives it to the caller. */
ferry_kernel *fp_kernels_get(fp_kernels *self, fp_context *context);
ferry_kernel *fp_compile(fp_context *context, PyObject *parts);

/* Releases every kernel of a context that is closing. */
void fp_forget_kernels(fp_context *context);

#endif
