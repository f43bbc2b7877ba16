#include "calls/parts.h"

#include "calls/arguments.h"
#include "calls/program.h"
#include "common/layout.h"
#include "ferry/parts.h"

static ferry_status find_space(fp_call *call, void *user) {
    return ferry_get_index_space(call->kernel, call->count, call->args, user);
}

PyObject *fp_index_space(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *program = NULL, *arguments = NULL, *options = NULL;
    ferry_index_space space = {0};
    if (!PyArg_ParseTuple(args, "OOO", &program, &arguments, &options) ||
        fp_look(program, arguments, options, find_space, &space) < 0)
        return NULL;
    return Py_BuildValue("(NN)", fp_axes_tuple(space.box.rank, space.box.end),
                         fp_axes_tuple(space.box.rank, space.granules));
}

typedef struct answer {
    ferry_footprint *footprints;
    PyObject **names; /* the program's own */
    size_t count;
} answer;

static ferry_status find_footprints(fp_call *call, void *user) {
    answer *found = user;
    size_t most = ferry_parameter_count(call->kernel) + 1;
    found->footprints = calloc(most, sizeof *found->footprints);
    found->names = calloc(most, sizeof(PyObject *));
    if (!found->footprints || !found->names)
        return FERRY_OK;
    for (Py_ssize_t i = 0; i < call->signature->count; i++)
        if (!fp_is_number(call->signature->parameters[i].role))
            found->names[found->count++] = call->signature->parameters[i].name;
    return ferry_get_footprints(call->kernel, call->count, call->args, call->options.part,
                                found->footprints);
}

/* For each axis, the beginnings of its spans and their ends. */
static PyObject *describe_cover(bool any, const ferry_spans *axes) {
    PyObject *cover = any ? PyList_New(0) : Py_NewRef(Py_None);
    for (int axis = 0; any && cover && axis < FERRY_MAX_RANK && axes[axis].count > 0; axis++) {
        int count = (int)axes[axis].count;
        PyObject *spans = Py_BuildValue("(NN)", fp_axes_tuple(count, axes[axis].begin),
                                        fp_axes_tuple(count, axes[axis].end));
        if (!spans || PyList_Append(cover, spans) < 0)
            Py_CLEAR(cover);
        Py_XDECREF(spans);
    }
    return cover;
}

static PyObject *describe_footprint(const ferry_footprint *footprint) {
    int64_t follows[FERRY_MAX_RANK];
    for (int axis = 0; axis < FERRY_MAX_RANK; axis++)
        follows[axis] = footprint->follows[axis];
    return Py_BuildValue("(NNNi)", describe_cover(footprint->is_touched, footprint->touched),
                         describe_cover(footprint->is_written, footprint->written),
                         fp_axes_tuple(FERRY_MAX_RANK, follows), footprint->reduction);
}

PyObject *fp_footprints(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *program = NULL, *arguments = NULL, *options = NULL, *result = NULL;
    answer found = {0};
    if (PyArg_ParseTuple(args, "OOO", &program, &arguments, &options) &&
        fp_look(program, arguments, options, find_footprints, &found) == 0)
        result = found.footprints && found.names ? PyDict_New() : PyErr_NoMemory();
    for (size_t i = 0; result && found.footprints && found.names && i < found.count; i++) {
        PyObject *item = describe_footprint(&found.footprints[i]);
        if (!item || PyDict_SetItem(result, found.names[i], item) < 0)
            Py_CLEAR(result);
        Py_XDECREF(item);
    }
    free(found.footprints);
    free(found.names);
    return result;
}

static ferry_status unroll(fp_call *call, void *steps) {
    return ferry_is_pipeline(call->kernel)
               ? ferry_unroll(call->kernel, call->count, call->args, steps)
               : FERRY_OK;
}

static PyObject *describe_step(const ferry_step *step) {
    PyObject *operands = PyList_New(0);
    for (size_t i = 0; operands && i < step->operand_count; i++) {
        const ferry_operand *own = &step->operands[i];
        PyObject *item =
            Py_BuildValue("(LsiiiNNI)", (long long)own->array, own->name, own->type, own->role,
                          own->overwrites, fp_axes_tuple(own->box.rank, own->box.begin),
                          fp_axes_tuple(own->box.rank, own->box.end), own->dropped);
        if (!item || PyList_Append(operands, item) < 0)
            Py_CLEAR(operands);
        Py_XDECREF(item);
    }
    return Py_BuildValue("(izy#N)", step->kind, step->name, step->code ? step->code : "",
                         (Py_ssize_t)step->code_size, operands);
}

PyObject *fp_unroll(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *program = NULL, *arguments = NULL, *options = NULL, *result = NULL;
    ferry_steps *steps = NULL;
    if (PyArg_ParseTuple(args, "OOO", &program, &arguments, &options) &&
        fp_look(program, arguments, options, unroll, (void *)&steps) == 0)
        result = steps ? PyList_New(0) : Py_NewRef(Py_None);
    for (size_t i = 0; result && steps && i < steps->count; i++) {
        PyObject *item = describe_step(&steps->items[i]);
        if (!item || PyList_Append(result, item) < 0)
            Py_CLEAR(result);
        Py_XDECREF(item);
    }
    ferry_free_steps(steps);
    return result;
}
