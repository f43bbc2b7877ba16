#include "arrays/dlpack_export.h"

#include "arrays/borrow.h"
#include "arrays/deferred.h"
#include "arrays/exports.h"
#include "arrays/slot.h"
#include "common/failure.h"

typedef struct tensor_export {
    fp_export export;
    ferry_to_dlpack_options options;
    fy_dl_managed *own; /* Ferry's, whose deleter may wait for the context */
    union {
        fy_dl_managed versioned;
        fy_dl_legacy legacy;
    } given;
} tensor_export;

/* Without this, a copy of a plain array could be made from old values that a plan left on the
 * device. */
static ferry_status take_present_values(const fp_array *array) {
    if (!array->root->is_plain || !array->context->handle)
        return FERRY_OK;
    ferry_array *wrap = NULL;
    ferry_status status = fp_wrap_plain(array, FERRY_IN, &wrap);
    ferry_status released = ferry_release(wrap);
    return status == FERRY_OK ? released : status;
}

static ferry_status begin(fp_export *export) {
    tensor_export *self = (tensor_export *)export;
    ferry_status status = take_present_values(export->array);
    if (status == FERRY_OK)
        status = ferry_to_dlpack(export->array->handle, &self->options, &self->own);
    if (status != FERRY_OK)
        return status;
    /* A host_write() in progress takes its bytes back. What fails here fails again at its end. */
    fp_failure failure = {FERRY_OK, NULL};
    fp_slot slot = {.parameter = &(fp_parameter){.role = FERRY_IN}, .array = export->array};
    fp_tell_exports(export->array->context, &slot, 1, true, &failure);
    free(failure.message);
    return FERRY_OK;
}

static ferry_status end(fp_export *export) {
    fy_dl_managed *own = ((tensor_export *)export)->own;
    own->deleter(own);
    return FERRY_OK;
}

static const fp_export_hooks hooks = {.begin = begin, .end = end};

/* From any thread. Once the interpreter is ending, the memory is left to the process. */
static void finish(fp_export *export) {
    if (!Py_IsInitialized())
        return;
    PyGILState_STATE gil = PyGILState_Ensure();
    fp_export_end(export);
    PyGILState_Release(gil);
}

static void delete_versioned(fy_dl_managed *tensor) {
    finish(tensor->manager);
}

static void delete_legacy(fy_dl_legacy *tensor) {
    finish(tensor->manager);
}

/* A consumer that takes the tensor renames the capsule. */
static void destroy_capsule(PyObject *capsule) {
    if (PyCapsule_IsValid(capsule, FP_VERSIONED_CAPSULE))
        delete_versioned(PyCapsule_GetPointer(capsule, FP_VERSIONED_CAPSULE));
    else if (PyCapsule_IsValid(capsule, FP_LEGACY_CAPSULE))
        delete_legacy(PyCapsule_GetPointer(capsule, FP_LEGACY_CAPSULE));
}

static int refuse(const char *reason) {
    PyErr_SetString(PyExc_BufferError, reason);
    return -1;
}

/* The values are complete on return, so every stream is as good as another. */
static int check_stream(PyObject *stream, fy_dl_device device) {
    if (stream == Py_None)
        return 0;
    if (device.type == FY_DL_CPU) {
        fp_raise(FERRY_ERROR_ARGUMENT, "'stream' must be None for an array on the CPU");
        return -1;
    }
    int overflow = 0;
    long long number = PyLong_Check(stream) ? PyLong_AsLongLongAndOverflow(stream, &overflow) : 0;
    if (overflow >= 0 && (number == -1 || number > 0))
        return 0;
    fp_raise(FERRY_ERROR_ARGUMENT,
             "'stream' must be None, -1, 1, 2 or a CUDA stream's address, not %R", stream);
    return -1;
}

static int read_pair(PyObject *pair, const char *name, int *first, int *second) {
    if (pair == Py_None || PyArg_Parse(pair, "(ii)", first, second))
        return 0;
    PyErr_Clear();
    fp_raise(FERRY_ERROR_ARGUMENT, "'%s' must be None or two integers, not %R", name, pair);
    return -1;
}

static bool runs_backwards(const fp_array *array) {
    ferry_layout layout;
    bool backwards = false;
    ferry_get_layout(array->handle, &layout);
    for (int axis = 0; axis < layout.rank; axis++) {
        if (layout.shape[axis] == 0)
            return false;
        backwards |= layout.shape[axis] > 1 && layout.strides[axis] < 0;
    }
    return backwards;
}

/* The protocol has no way for a consumer to say what it cannot take. */
static bool is_called_by_pytorch(void) {
    bool found = false;
    PyObject *frame = Py_XNewRef((PyObject *)PyEval_GetFrame());
    while (frame && frame != Py_None && !found) {
        PyObject *globals = PyObject_GetAttrString(frame, "f_globals");
        PyObject *name = globals ? PyDict_GetItemString(globals, "__name__") : NULL;
        found = name && PyUnicode_Check(name) &&
                PyUnicode_CompareWithASCIIString(name, "torch.utils.dlpack") == 0;
        PyObject *outer = globals ? PyObject_GetAttrString(frame, "f_back") : NULL;
        Py_XDECREF(globals);
        Py_DECREF(frame);
        frame = outer;
    }
    Py_XDECREF(frame);
    PyErr_Clear();
    return found || !frame;
}

static int insist_on_copy(ferry_to_dlpack_options *options, const char *reason) {
    if (options->copying == FERRY_COPY_NEVER)
        return refuse(reason);
    options->copying = FERRY_COPY_ALWAYS;
    return 0;
}

static int choose(const fp_array *array, fy_dl_device wanted, bool is_versioned,
                  ferry_to_dlpack_options *options) {
    fy_dl_device own = fp_dlpack_device(array->context), home = fp_dlpack_home(array);
    if (array->root->is_store)
        return refuse("an array that is kept in a dataset has no memory; use ferry.copy()");
    options->on_host = wanted.type == FY_DL_CPU;
    if (wanted.id != (options->on_host ? 0 : own.id) ||
        (!options->on_host && wanted.type != own.type)) {
        PyErr_Format(PyExc_BufferError, "an array on DLPack device (%d, %d) cannot go to (%d, %d)",
                     home.type, home.id, wanted.type, wanted.id);
        return -1;
    }
    if (wanted.type != home.type &&
        insist_on_copy(options, "an array goes between CUDA and the CPU only as a copy") < 0)
        return -1;
    /* PyTorch and CuPy ignore the flag, and would write memory that must not be written. */
    const fp_array *whole = array->base ? (fp_array *)array->base : array;
    if (whole->is_read_only && is_versioned && options->copying == FERRY_COPY_IF_NEEDED &&
        (!options->on_host || is_called_by_pytorch()))
        options->copying = FERRY_COPY_ALWAYS;
    /* PyTorch aborts the process on a negative stride, and an unversioned capsule could be for
     * anyone. */
    if (runs_backwards(array) &&
        (is_called_by_pytorch() || (!is_versioned && options->copying != FERRY_COPY_NEVER)) &&
        insist_on_copy(options, "PyTorch takes a negative stride only as a copy") < 0)
        return -1;
    return 0;
}

/* Consumers take a TypeError to mean that they should ask again with fewer arguments. */
static void raise_as_buffer_error(void) {
    if (!PyErr_ExceptionMatches(PyExc_TypeError) &&
        !PyErr_ExceptionMatches(PyExc_NotImplementedError))
        return;
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    PyErr_Format(PyExc_BufferError, "%S", value);
    Py_XDECREF(type);
    Py_XDECREF(value);
    Py_XDECREF(traceback);
}

static PyObject *enclose(tensor_export *self, bool is_versioned) {
    fy_dl_managed shown = *self->own;
    if (self->export.array->is_read_only && !(shown.flags & FY_DL_IS_COPIED))
        shown.flags |= FY_DL_READ_ONLY;
    shown.manager = self;
    shown.deleter = delete_versioned;
    if (is_versioned) {
        self->given.versioned = shown;
        return PyCapsule_New(&self->given, FP_VERSIONED_CAPSULE, destroy_capsule);
    }
    if (shown.flags & FY_DL_READ_ONLY) {
        refuse("the array is read-only, which DLPack can say only from max_version=(1, 0)");
        return NULL;
    }
    self->given.legacy = (fy_dl_legacy){shown.tensor, self, delete_legacy};
    return PyCapsule_New(&self->given, FP_LEGACY_CAPSULE, destroy_capsule);
}

static PyObject *make_capsule(fp_array *array, ferry_to_dlpack_options options, bool is_versioned) {
    tensor_export *self = PyMem_Calloc(1, sizeof *self);
    if (!self)
        return PyErr_NoMemory();
    self->export.hooks = &hooks;
    self->options = options;
    if (fp_export_begin(&self->export, array) < 0) {
        raise_as_buffer_error();
        return NULL;
    }
    PyObject *capsule = enclose(self, is_versioned);
    if (!capsule)
        fp_export_end(&self->export);
    return capsule;
}

PyObject *fp_array_dlpack(PyObject *self, PyObject *args, PyObject *kwargs) {
    static char *names[] = {"stream", "max_version", "dl_device", "copy", NULL};
    PyObject *stream = Py_None, *version = Py_None, *device = Py_None, *copy = Py_None;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$OOOO:__dlpack__", names, &stream, &version,
                                     &device, &copy))
        return NULL;
    fp_array *array = (fp_array *)self;
    if (fp_make_whole(array) < 0)
        return NULL;
    fy_dl_device wanted = fp_dlpack_home(array);
    int major = 0, minor = 0, copies = PyObject_IsTrue(copy);
    ferry_to_dlpack_options options = {.copying = copy == Py_None ? FERRY_COPY_IF_NEEDED
                                                  : copies        ? FERRY_COPY_ALWAYS
                                                                  : FERRY_COPY_NEVER};
    if (copies < 0 || check_stream(stream, fp_dlpack_device(array->context)) < 0 ||
        read_pair(version, "max_version", &major, &minor) < 0 ||
        read_pair(device, "dl_device", &wanted.type, &wanted.id) < 0 ||
        choose(array, wanted, major >= FY_DL_MAJOR, &options) < 0)
        return NULL;
    return make_capsule(array, options, major >= FY_DL_MAJOR);
}
