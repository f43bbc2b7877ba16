#include "arrays/deferred.h"

#include "common/failure.h"
#include "common/layout.h"

/* The root of every deferred array. It is never changed. */
static fp_root no_root;

/* Takes `steps`, which may be NULL after a failure. */
static fp_array *make(fp_context *context, const fy_type_info *element, PyObject *node,
                      PyObject *steps, const fy_view *view) {
    fp_deferred *deferred = steps ? PyMem_Malloc(sizeof *deferred) : NULL;
    fp_array *array = deferred ? fp_array_object() : NULL;
    if (!array) {
        Py_XDECREF(steps);
        PyMem_Free(deferred);
        return PyErr_Occurred() ? NULL : (fp_array *)PyErr_NoMemory();
    }
    *deferred = (fp_deferred){Py_NewRef(node), steps, *view};
    array->deferred = deferred;
    array->context = (fp_context *)Py_NewRef((PyObject *)context);
    array->root = &no_root;
    array->element = element;
    return array;
}

PyObject *fp_array_defer(PyObject *Py_UNUSED(unused), PyObject *args) {
    fp_context *context = NULL;
    PyObject *description = NULL, *node = NULL;
    if (!PyArg_ParseTuple(args, "O!OO", fp_context_type, &context, &description, &node))
        return NULL;
    ferry_layout layout;
    fy_view view;
    const fy_type_info *element = fp_read_layout(description, &layout);
    if (!element || fp_check(fy_view_in_c_order(&layout, &view)) < 0)
        return NULL;
    return (PyObject *)make(context, element, node, PyTuple_New(0), &view);
}

PyObject *fp_deferred_view(const fp_array *array, ferry_status status, const fy_view *view,
                           const char *method, PyObject *argument, bool is_read_only) {
    if (fp_check(status) < 0)
        return NULL;
    /* An allocation may run a finalizer, and so let another thread compute the array. */
    fp_context *context = (fp_context *)Py_NewRef((PyObject *)array->context);
    PyObject *node = Py_NewRef(array->deferred->node), *earlier = Py_NewRef(array->deferred->steps);
    PyObject *step = Py_BuildValue("((sO))", method, argument);
    fp_array *made =
        make(context, array->element, node, step ? PySequence_Concat(earlier, step) : NULL, view);
    if (made)
        made->is_read_only = array->is_read_only || is_read_only;
    Py_XDECREF(step);
    Py_DECREF(earlier);
    Py_DECREF(node);
    Py_DECREF((PyObject *)context);
    return (PyObject *)made;
}

void fp_free_deferred(fp_deferred *deferred) {
    Py_DECREF(deferred->node);
    Py_DECREF(deferred->steps);
    PyMem_Free(deferred);
}

PyObject *fp_evaluate(fp_array *array, fp_need need) {
    PyObject *made = PyObject_CallFunction(fp_glue.evaluate, "Oi", array, need);
    if (made && (!fp_is_array(made) || fp_is_deferred(made) ||
                 (need == FP_NEED_WHOLE && made != (PyObject *)array))) {
        Py_CLEAR(made);
        PyErr_SetString(PyExc_SystemError, "a deferred array was not computed");
    }
    return made;
}

int fp_make_whole(fp_array *array) {
    PyObject *same = array->deferred ? fp_evaluate(array, FP_NEED_WHOLE) : Py_NewRef(Py_None);
    Py_XDECREF(same);
    return same ? 0 : -1;
}

/* `object` is the same view of the computed result. */
PyObject *fp_array_become(PyObject *self, PyObject *object) {
    fp_array *array = (fp_array *)self, *other = (fp_array *)object;
    if (!fp_is_array(object) || other->deferred || other->element != array->element)
        return PyErr_Format(PyExc_TypeError, "an array can become only a computed one of its type");
    fp_deferred *deferred = array->deferred;
    if (!deferred)
        Py_RETURN_NONE;
    if (fp_check(ferry_slice(other->handle, "[...]", &array->handle)) < 0)
        return NULL;
    PyObject *context = (PyObject *)array->context;
    array->deferred = NULL;
    array->context = other->context;
    array->root = other->root;
    array->is_read_only |= other->is_read_only;
    array->base = Py_NewRef(fp_base_for_views(other));
    fp_free_deferred(deferred);
    Py_DECREF(context);
    Py_RETURN_NONE;
}

PyObject *fp_array_node(PyObject *self, void *Py_UNUSED(closure)) {
    const fp_deferred *deferred = ((fp_array *)self)->deferred;
    return Py_NewRef(deferred ? deferred->node : Py_None);
}

PyObject *fp_array_steps(PyObject *self, void *Py_UNUSED(closure)) {
    const fp_deferred *deferred = ((fp_array *)self)->deferred;
    return deferred ? Py_NewRef(deferred->steps) : PyTuple_New(0);
}

PyObject *fp_array_offset(PyObject *self, void *Py_UNUSED(closure)) {
    const fp_deferred *deferred = ((fp_array *)self)->deferred;
    return PyLong_FromLongLong(deferred ? deferred->view.start : 0);
}
