#include "devices/excerpt.h"

#include "common/failure.h"
#include "common/layout.h"
#include "ferry/parts.h"

static bool read_array(PyObject *given, ferry_excerpt_array *array) {
    PyObject *layout = NULL;
    return PyArg_ParseTuple(given, "siO!", &array->name, &array->role, &PyTuple_Type, &layout) &&
           fp_read_layout(layout, &array->layout);
}

/* The caller frees the step's operands, even if this fails. */
static bool read_step(PyObject *given, ferry_step *step) {
    PyObject *numbers = NULL;
    Py_ssize_t size = 0;
    if (!PyArg_ParseTuple(given, "izy#O!", &step->kind, &step->name, &step->code, &size,
                          &PyTuple_Type, &numbers))
        return false;
    step->code_size = (size_t)size;
    step->operand_count = (size_t)PyTuple_Size(numbers);
    ferry_operand *operands = PyMem_Calloc(step->operand_count + 1, sizeof *operands);
    if (!(step->operands = operands))
        return PyErr_NoMemory() != NULL;
    for (size_t i = 0; i < step->operand_count && !PyErr_Occurred(); i++)
        operands[i].array = PyLong_AsLongLong(PyTuple_GetItem(numbers, (Py_ssize_t)i));
    return !PyErr_Occurred();
}

ferry_kernel *fp_make_excerpt(ferry_kernel *pipeline, PyObject *description) {
    PyObject *given_arrays = NULL, *given_steps = NULL;
    if (!PyArg_ParseTuple(description, "O!O!", &PyTuple_Type, &given_arrays, &PyTuple_Type,
                          &given_steps))
        return NULL;
    Py_ssize_t array_count = PyTuple_Size(given_arrays), step_count = PyTuple_Size(given_steps);
    ferry_excerpt_array *arrays = PyMem_Calloc((size_t)array_count + 1, sizeof *arrays);
    ferry_step *steps = PyMem_Calloc((size_t)step_count + 1, sizeof *steps);
    bool is_read = arrays && steps;
    if (!is_read)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; is_read && i < array_count; i++)
        is_read = read_array(PyTuple_GetItem(given_arrays, i), &arrays[i]);
    for (Py_ssize_t i = 0; is_read && i < step_count; i++)
        is_read = read_step(PyTuple_GetItem(given_steps, i), &steps[i]);
    ferry_excerpt excerpt = {arrays, (size_t)array_count, steps, (size_t)step_count};
    ferry_kernel *kernel = NULL;
    if (is_read)
        fp_check(ferry_make_excerpt(pipeline, &excerpt, &kernel));
    for (Py_ssize_t i = 0; steps && i < step_count; i++)
        PyMem_Free((void *)steps[i].operands);
    PyMem_Free(steps);
    PyMem_Free(arrays);
    return kernel;
}
