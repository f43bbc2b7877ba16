/* A kernel's signature and source, and its launches. */
#ifndef FERRY_PYTHON_CALLS_PROGRAM_H
#define FERRY_PYTHON_CALLS_PROGRAM_H

#include "calls/call.h"

extern PyType_Spec fp_program_spec;

PyObject *fp_describe(PyObject *module, PyObject *args);
PyObject *fp_make_program(PyObject *module, PyObject *args);

/* Launches a program with all its arguments, by position, and with no regard to geometry. */
int fp_launch(PyObject *self, PyObject *args);

/* All the steps of a call, for work that runs nothing. `self` is a Kernel's `_program`, and
 * `arguments` a dict by name, which may leave out outputs. */
int fp_look(PyObject *self, PyObject *arguments, PyObject *options, fp_work *work, void *user);

fp_kernels *fp_program_kernels(PyObject *object);

#endif
