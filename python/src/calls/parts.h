/* ferry/parts.h, for ferry._dask. */
#ifndef FERRY_PYTHON_CALLS_PARTS_H
#define FERRY_PYTHON_CALLS_PARTS_H

#include "common/extension.h"

PyObject *fp_index_space(PyObject *module, PyObject *args);
PyObject *fp_footprints(PyObject *module, PyObject *args);

/* Gives None for a kernel that is not a pipeline. */
PyObject *fp_unroll(PyObject *module, PyObject *args);

#endif
