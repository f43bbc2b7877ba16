/* The short way for an elementwise operation on small arrays, which is computed at once. */
#ifndef FERRY_PYTHON_CALLS_OPERATOR_H
#define FERRY_PYTHON_CALLS_OPERATOR_H

#include "common/extension.h"

/* operate(find, operation, operands, most_bytes) gives the result, or None unless that is under
 * `most_bytes` and the operands are numbers and arrays of one shape, in memory, with no geometry.
 * `find(operation, rank, *kinds)` gives the program, whose last array is the result, and the
 * ferry_type of that; or None. An operand's kind is its ferry_type if it is an array, and else its
 * class. */
PyObject *fp_operate(PyObject *module, PyObject *const *given, Py_ssize_t count);

#endif
