/* The module ferry._native. python/ferry/_native.pyi describes it. */
#include "arrays/array.h"
#include "arrays/buffer.h"
#include "arrays/dlpack_import.h"
#include "arrays/file.h"
#include "arrays/store.h"
#include "calls/call.h"
#include "calls/operator.h"
#include "calls/parts.h"
#include "calls/plan.h"
#include "calls/program.h"
#include "common/failure.h"
#include "common/layout.h"
#include "common/process.h"
#include "devices/context.h"
#include "ferry/standard.h"
#include "ferry/version.h"

static PyObject *connect_glue(PyObject *Py_UNUSED(module), PyObject *glue) {
    struct fp_glue found;
#define FIND(name)                                                                                 \
    if (!(found.name = PyObject_GetAttrString(glue, #name)))                                       \
        return NULL;
    FP_GLUE(FIND)
#undef FIND
    if (!PyType_Check(found.ndarray) || !PyType_Check(found.mmap) || !PyType_Check(found.Array) ||
        !PyType_IsSubtype((PyTypeObject *)found.Array, fp_array_type))
        return PyErr_Format(PyExc_TypeError, "%R lacks the array types", glue);
    fp_glue = found;
    Py_RETURN_NONE;
}

static PyObject *standard_sources(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *sources = PyDict_New();
    const char *name = NULL;
    for (size_t i = 0; sources && (name = ferry_standard_name(i)); i++) {
        ferry_source source;
        PyObject *item = fp_check(ferry_standard_source(name, &source)) == 0
                             ? Py_BuildValue("(szz)", source.text, source.file, source.kernel)
                             : NULL;
        if (!item || PyDict_SetItemString(sources, name, item) < 0)
            Py_CLEAR(sources);
        Py_XDECREF(item);
    }
    return sources;
}

static PyMethodDef functions[] = {
    {"standard_sources", standard_sources, METH_NOARGS, NULL},
    {"element_types", fp_element_types, METH_NOARGS, NULL},
    {"connect", connect_glue, METH_O, NULL},
    {"begin_exit", fp_begin_exit, METH_NOARGS, NULL},
    {"list_devices", fp_list_devices, METH_NOARGS, NULL},
    {"open", fp_open, METH_VARARGS, NULL},
    {"parse_size", fp_parse_size, METH_VARARGS, NULL},
    {"allocate", fp_allocate, METH_VARARGS, NULL},
    {"wrap", fp_wrap, METH_VARARGS, NULL},
    {"wrap_store", fp_wrap_store, METH_VARARGS, NULL},
    {"open_file", fp_open_file, METH_VARARGS, NULL},
    {"create_file", fp_create_file, METH_VARARGS, NULL},
    {"arrange_axes", fp_arrange_axes, METH_VARARGS, NULL},
    {"inherit_geometry", fp_inherit_geometry, METH_VARARGS, NULL},
    {"from_dlpack", fp_from_dlpack, METH_VARARGS, NULL},
    {"copy", fp_copy, METH_VARARGS, NULL},
    {"operate", (PyCFunction)(void (*)(void))fp_operate, METH_FASTCALL, NULL},
    {"upload", fp_upload, METH_VARARGS, NULL},
    {"describe", fp_describe, METH_VARARGS, NULL},
    {"make_program", fp_make_program, METH_VARARGS, NULL},
    {"index_space", fp_index_space, METH_VARARGS, NULL},
    {"footprints", fp_footprints, METH_VARARGS, NULL},
    {"unroll", fp_unroll, METH_VARARGS, NULL},
    {"make_plan", fp_make_plan, METH_VARARGS, NULL},
    {NULL, NULL, 0, NULL},
};

static bool add_type(PyObject *module, PyType_Spec *spec, PyTypeObject **type) {
    if (!*type)
        *type = (PyTypeObject *)PyType_FromSpec(spec);
    return *type && PyModule_AddType(module, *type) == 0;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "ferry._native", .m_size = -1,
                                     .m_methods = functions};
    PyObject *module = fp_watch_forks() == 0 ? PyModule_Create(&definition) : NULL;
    if (module && PyModule_AddStringConstant(module, "version", ferry_version()) == 0 &&
        add_type(module, &fp_context_spec, &fp_context_type) &&
        add_type(module, &fp_array_spec, &fp_array_type) &&
        add_type(module, &fp_writer_spec, &fp_writer_type) &&
        add_type(module, &fp_file_spec, &fp_file_type) &&
        add_type(module, &fp_program_spec, &fp_program_type) &&
        add_type(module, &fp_plan_spec, &fp_plan_type))
        return module;
    Py_XDECREF(module);
    return NULL;
}
