/* Arrays whose values have yet to be computed. ferry._deferred decides when and how.
 *
 * A deferred array has no handle and no memory. It is a view of the result of a node, and becomes
 * an ordinary array once all of that has been computed. */
#ifndef FERRY_PYTHON_ARRAYS_DEFERRED_H
#define FERRY_PYTHON_ARRAYS_DEFERRED_H

#include "arrays/array.h"

#include "layout/view.h"

typedef struct fp_deferred {
    PyObject *node;
    PyObject *steps; /* a tuple of the (method, argument) that make this view of the result */
    fy_view view;    /* of the result, which lies in C order from 0 */
} fp_deferred;

/* What a user of an array needs of it. ferry._deferred has the same numbers. */
typedef enum fp_need {
    FP_NEED_LAYOUT, /* its type and shape */
    FP_NEED_VALUES, /* to read it */
    FP_NEED_WHOLE,  /* to write it, or to hold on to it */
} fp_need;

static inline bool fp_is_deferred(PyObject *object) {
    return fp_is_array(object) && ((fp_array *)object)->deferred;
}

/* Call these with no lock. The first gives an array that is not deferred, to use in this one's
 * place. The second makes any array an ordinary one. */
PyObject *fp_evaluate(fp_array *array, fp_need need);
int fp_make_whole(fp_array *array);

/* The view that a method makes with that argument. `status` says how working out `view` went. */
PyObject *fp_deferred_view(const fp_array *array, ferry_status status, const fy_view *view,
                           const char *method, PyObject *argument, bool is_read_only);

void fp_free_deferred(fp_deferred *deferred);

PyObject *fp_array_defer(PyObject *unused, PyObject *args);
PyObject *fp_array_become(PyObject *self, PyObject *object);
PyObject *fp_array_node(PyObject *self, void *closure);
PyObject *fp_array_steps(PyObject *self, void *closure);
PyObject *fp_array_offset(PyObject *self, void *closure);

#endif
