/* Excerpts of a pipeline, from the description that ferry._excerpts makes. */
#ifndef FERRY_PYTHON_DEVICES_EXCERPT_H
#define FERRY_PYTHON_DEVICES_EXCERPT_H

#include "common/extension.h"

/* The description is a tuple of arrays, each (name, role, layout), and one of steps, each (kind,
 * name, code, numbers of arrays). It needs the lock, and gives the kernel to the caller. */
ferry_kernel *fp_make_excerpt(ferry_kernel *pipeline, PyObject *description);

#endif
