/* The base of ferry.Array: a handle, and what keeps its memory alive. */
#ifndef FERRY_PYTHON_ARRAYS_ARRAY_H
#define FERRY_PYTHON_ARRAYS_ARRAY_H

#include "arrays/borrow.h"
#include "devices/lock.h"

typedef struct fp_array fp_array;

extern PyType_Spec fp_array_spec;

/* What an array and its views share. */
typedef struct fp_root {
    fp_cleanup release;
    fp_context *context;
    ferry_array *handle;
    fp_borrowed borrowed;
    PyObject *owner; /* kept until the handle has been released; may be NULL */
    bool is_store;   /* it has no address */
    bool stands_in;  /* a call may swap it for an array of a file: see ferry._stand_ins */
    bool is_plain;   /* others may use its memory at any time, so no call leaves it resident */
    struct fp_writer *leftovers; /* views that outlive host_write(); guarded by the GIL */
    fp_span span; /* of borrowed host memory, which other wraps may share; else empty */
    struct fp_export *exports; /* guarded by the lock */
    bool was_exported;
    bool leaves_spare; /* see devices/spares.h */
    int writers;       /* exports through which others may write; guarded by the GIL */
    int writing_jobs;  /* which may have told its readers already; guarded by the GIL */
    PyObject *readers; /* a set, as readers.h describes; or NULL */
    fp_array *array;   /* that owns it, while it is listed as a borrower */
    struct fp_root *next, **link;
} fp_root;

struct fp_array {
    PyObject ob_base;
    fp_context *context;
    ferry_array *handle;
    fp_root *root;
    PyObject *base;               /* the array that owns `root`, or NULL if this one does */
    PyObject *geometry;           /* what it remembers of files, or NULL */
    struct fp_deferred *deferred; /* NULL unless it is; then it has no handle and no base */
    const fy_type_info *element;
    bool is_read_only;
    bool is_base;            /* of its views, although it has a base itself: see `_twin` */
    bool was_asked_to_write; /* by the latest request for its buffer */
    bool is_asked_by_ferry;  /* the next request for its buffer is */
};

static inline bool fp_is_array(PyObject *object) {
    return PyObject_TypeCheck(object, fp_array_type);
}

static inline PyObject *fp_base_for_views(const fp_array *array) {
    return array->base && !array->is_base ? array->base : (PyObject *)array;
}

/* A ferry.Array of which no field is set. */
static inline fp_array *fp_array_object(void) {
    return (fp_array *)PyType_GenericAlloc((PyTypeObject *)fp_glue.Array, 0);
}

/* A ferry.Array whose handle is yet to be given, by fp_array_set(). Until then it may only be
 * dropped. Its root's `owner` and `span` are the caller's to set. */
fp_array *fp_array_new(fp_context *context, const fy_type_info *element);
void fp_array_set(fp_array *array, ferry_array *handle);

/* One of Ferry's own in C order, with any values. Call it with no lock. */
fp_array *fp_array_to_overwrite(fp_context *context, const ferry_layout *layout);

/* Gives the handle, which was made under the lock, and unlocks. On a failure it drops the array. */
PyObject *fp_array_complete(fp_array *array, ferry_array *handle, fp_failure *failure);

/* Needs the lock and no GIL. Takes whatever the host holds in place of contents that are lost. */
ferry_status fp_recover(ferry_array *handle);

PyObject *fp_allocate(PyObject *module, PyObject *args);
PyObject *fp_wrap(PyObject *module, PyObject *args);

#endif
