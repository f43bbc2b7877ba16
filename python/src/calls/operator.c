#include "calls/operator.h"

#include "arrays/array.h"
#include "calls/program.h"
#include "common/layout.h"
#include "layout/view.h"

/* Returns the context of the arrays and sets their shape, or else returns NULL. */
static fp_context *find_shape(PyObject *operands, ferry_layout *shape) {
    fp_context *context = NULL;
    for (Py_ssize_t i = 0; i < PyTuple_Size(operands); i++) {
        PyObject *operand = PyTuple_GetItem(operands, i);
        if (!fp_is_array(operand))
            continue;
        const fp_array *array = (fp_array *)operand;
        ferry_layout own;
        if (array->deferred || array->geometry || array->root->is_store ||
            ferry_get_layout(array->handle, &own) != FERRY_OK)
            return NULL;
        if (context && (array->context != context || own.rank != shape->rank ||
                        memcmp(own.shape, shape->shape, sizeof own.shape) != 0))
            return NULL;
        context = array->context;
        *shape = own;
    }
    return context && !context->is_closed ? context : NULL;
}

static PyObject *find_program(PyObject *find, PyObject *operation, int rank, PyObject *operands) {
    Py_ssize_t count = PyTuple_Size(operands);
    PyObject *key = PyTuple_New(count + 2);
    if (!key)
        return NULL;
    /* These integers are small, so making them cannot fail. */
    PyTuple_SetItem(key, 0, Py_NewRef(operation));
    PyTuple_SetItem(key, 1, PyLong_FromLong(rank));
    for (Py_ssize_t i = 0; i < count; i++) {
        PyObject *operand = PyTuple_GetItem(operands, i);
        PyTuple_SetItem(key, i + 2,
                        fp_is_array(operand) ? PyLong_FromLong(((fp_array *)operand)->element->type)
                                             : Py_NewRef((PyObject *)Py_TYPE(operand)));
    }
    PyObject *found = PyObject_Call(find, key, NULL);
    Py_DECREF(key);
    return found;
}

static bool is_small(const ferry_layout *layout, int64_t most_bytes) {
    fy_view view;
    return fy_view_in_c_order(layout, &view) == FERRY_OK && fy_view_bytes(&view) > 0 &&
           fy_view_bytes(&view) < most_bytes;
}

/* Python's own numbers are quicker to pass than NumPy's. */
static PyObject *arguments_of(PyObject *operands, fp_array *result) {
    Py_ssize_t count = PyTuple_Size(operands);
    PyObject *args = PyTuple_New(count + 1);
    for (Py_ssize_t i = 0; args && i <= count; i++) {
        PyObject *given = i < count ? PyTuple_GetItem(operands, i) : (PyObject *)result;
        PyObject *argument = fp_is_array(given) || PyFloat_Check(given)
                                 ? Py_NewRef(given)
                                 : PyObject_CallMethod(given, "item", NULL);
        if (!argument || PyTuple_SetItem(args, i, argument) < 0)
            Py_CLEAR(args);
    }
    return args;
}

static PyObject *run(PyObject *program, fp_context *context, const ferry_layout *layout,
                     PyObject *operands) {
    fp_array *result = fp_array_to_overwrite(context, layout);
    if (!result)
        return NULL;
    PyObject *args = arguments_of(operands, result);
    if (!args || fp_launch(program, args) < 0)
        Py_CLEAR(result);
    else
        result->root->leaves_spare = true;
    Py_XDECREF(args);
    return (PyObject *)result;
}

static PyObject *operate(PyObject *find, PyObject *operation, PyObject *operands,
                         int64_t most_bytes) {
    ferry_layout layout;
    fp_context *context = find_shape(operands, &layout);
    if (!context)
        Py_RETURN_NONE;
    PyObject *found = find_program(find, operation, layout.rank, operands), *program = NULL;
    if (!found || found == Py_None)
        return found;
    PyObject *result = NULL;
    if (PyArg_ParseTuple(found, "O!i", fp_program_type, &program, &layout.type)) {
        layout.element_size = (int64_t)ferry_type_size(layout.type);
        result = is_small(&layout, most_bytes) ? run(program, context, &layout, operands)
                                               : Py_NewRef(Py_None);
    }
    Py_DECREF(found);
    return result;
}

PyObject *fp_operate(PyObject *Py_UNUSED(module), PyObject *const *given, Py_ssize_t count) {
    if (count != 4)
        return PyErr_Format(PyExc_TypeError, "operate() takes four arguments");
    int64_t most_bytes = PyLong_AsLongLong(given[3]);
    PyObject *operands = PyErr_Occurred() ? NULL : PySequence_Tuple(given[2]);
    PyObject *result = operands ? operate(given[0], given[1], operands, most_bytes) : NULL;
    Py_XDECREF(operands);
    return result;
}
