#include "devices/kernels.h"

#include "common/failure.h"
#include "devices/excerpt.h"
#include "devices/foreign.h"

typedef struct fp_compiled {
    struct fp_compiled *next;
    fp_context *context; /* removes this entry when it closes */
    ferry_kernel *kernel;
} compiled;

static fp_kernels *all_kernels;

void fp_kernels_init(fp_kernels *self, PyObject *source, PyObject *foreign) {
    self->source = Py_NewRef(source);
    self->foreign = Py_NewRef(foreign);
    self->link = &all_kernels;
    self->next = all_kernels;
    if (self->next)
        self->next->link = &self->next;
    all_kernels = self;
}

/* From a tuple of (path, text), as bytes. The caller frees the result. */
static ferry_source *read_imports(PyObject *imports, size_t *count) {
    *count = imports ? (size_t)PyTuple_Size(imports) : 0;
    ferry_source *files = PyMem_Calloc(*count + 1, sizeof *files);
    if (!files)
        return (ferry_source *)PyErr_NoMemory();
    for (size_t i = 0; i < *count; i++) {
        Py_ssize_t length = 0;
        if (!PyArg_Parse(PyTuple_GetItem(imports, (Py_ssize_t)i), "(yy#)", &files[i].file,
                         &files[i].text, &length)) {
            PyMem_Free(files);
            return NULL;
        }
        files[i].length = (size_t)length;
    }
    return files;
}

ferry_kernel *fp_compile(fp_context *context, PyObject *parts) {
    ferry_source source = {0};
    Py_ssize_t length = 0;
    PyObject *imports = NULL;
    if (!PyArg_ParseTuple(parts, "s#zz|O!", &source.text, &length, &source.file, &source.kernel,
                          &PyTuple_Type, &imports) ||
        !(source.imports = read_imports(imports, &source.import_count)))
        return NULL;
    source.length = (size_t)length;
    ferry_kernel *kernel = NULL;
    PyThreadState *state = PyEval_SaveThread();
    ferry_status status = ferry_compile_source(context->handle, &source, &kernel);
    PyEval_RestoreThread(state);
    PyMem_Free((void *)source.imports);
    fp_check(status);
    return kernel;
}

ferry_kernel *fp_kernels_get(fp_kernels *self, fp_context *context) {
    for (compiled *entry = self->compiled; entry; entry = entry->next)
        if (entry->context == context)
            return entry->kernel;
    ferry_kernel *pipeline = self->pipeline ? fp_kernels_get(self->pipeline, context) : NULL;
    if (self->pipeline && !pipeline)
        return NULL;
    compiled *entry = PyMem_Malloc(sizeof *entry);
    if (!entry)
        return (ferry_kernel *)PyErr_NoMemory();
    ferry_kernel *kernel = pipeline                   ? fp_make_excerpt(pipeline, self->source)
                           : self->foreign == Py_None ? fp_compile(context, self->source)
                                                      : fp_import_foreign(context, self->foreign);
    if (!kernel) {
        PyMem_Free(entry);
        return NULL;
    }
    *entry = (compiled){self->compiled, context, kernel};
    self->compiled = entry;
    return kernel;
}

static void drop(compiled **link) {
    compiled *entry = *link;
    *link = entry->next;
    if (!fp_is_forked(entry->context))
        ferry_release_kernel(entry->kernel);
    PyMem_Free(entry);
}

void fp_forget_kernels(fp_context *context) {
    for (fp_kernels *each = all_kernels; each; each = each->next) {
        compiled **link = &each->compiled;
        while (*link && (*link)->context != context)
            link = &(*link)->next;
        if (*link)
            drop(link);
    }
}

void fp_kernels_free(fp_kernels *self) {
    *self->link = self->next;
    if (self->next)
        self->next->link = self->link;
    while (self->compiled)
        drop(&self->compiled);
    Py_DECREF(self->source);
    Py_DECREF(self->foreign);
}
