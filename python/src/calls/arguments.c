#include "calls/arguments.h"

#include "arrays/array.h"
#include "arrays/borrow.h"
#include "arrays/deferred.h"
#include "common/failure.h"
#include "common/layout.h"
#include "devices/context.h"

int fp_read_signature(fp_signature *signature, PyObject *name, PyObject *parameters) {
    signature->name = Py_NewRef(name);
    Py_ssize_t count = PyTuple_Size(parameters);
    if (count < 0)
        return -1;
    if (!(signature->parameters = PyMem_Calloc((size_t)count + 1, sizeof(fp_parameter)))) {
        PyErr_NoMemory();
        return -1;
    }
    while (signature->count < count) {
        fp_parameter *parameter = &signature->parameters[signature->count];
        if (!PyArg_ParseTuple(PyTuple_GetItem(parameters, signature->count), "Uii",
                              &parameter->name, &parameter->role, &parameter->type))
            return -1;
        Py_INCREF(parameter->name);
        PyUnicode_InternInPlace(&parameter->name);
        signature->count++;
        signature->positional += parameter->role != FERRY_EXTENT;
        if (!(parameter->text = PyUnicode_AsUTF8AndSize(parameter->name, NULL)))
            return -1;
    }
    return 0;
}

void fp_free_signature(fp_signature *signature) {
    for (Py_ssize_t i = 0; i < signature->count; i++)
        Py_DECREF(signature->parameters[i].name);
    PyMem_Free(signature->parameters);
    Py_XDECREF(signature->name);
}

static int read_integer(PyObject *value, PyObject *name, ferry_scalar *scalar) {
    int overflow = 0;
    *scalar = ferry_int(PyLong_AsLongLongAndOverflow(value, &overflow));
    if (overflow > 0)
        *scalar = ferry_uint(PyLong_AsUnsignedLongLong(value));
    if (overflow < 0 || PyErr_Occurred()) {
        PyErr_Clear();
        *scalar = ferry_float(PyLong_AsDouble(value));
        /* Rounding must not bring it back into the range of an i64. */
        if (scalar->f == -0x1p63)
            scalar->f = -0x1.0000000000001p63;
    }
    if (!PyErr_Occurred())
        return 0;
    PyErr_Clear();
    fp_raise(FERRY_ERROR_ARGUMENT, "'%U' is too large for any type", name);
    return -1;
}

int fp_read_scalar(PyObject *value, PyObject *name, ferry_scalar *scalar) {
    PyObject *number = PyLong_Check(value) || PyFloat_Check(value)
                           ? Py_NewRef(value)
                           : PyObject_CallFunctionObjArgs(fp_glue.as_number, value, name, NULL);
    if (!number)
        return -1;
    int result = 0;
    if (PyLong_Check(number))
        result = read_integer(number, name, scalar);
    else if (PyComplex_Check(number))
        *scalar = ferry_complex(PyComplex_RealAsDouble(number), PyComplex_ImagAsDouble(number));
    else
        *scalar = ferry_float(PyFloat_AsDouble(number));
    Py_DECREF(number);
    return result;
}

static int read_part(fp_call *call, PyObject *part) {
    PyObject *begin = NULL, *end = NULL;
    if (!PyArg_ParseTuple(part, "OO", &begin, &end) || fp_read_axes(begin, call->part.begin) < 0 ||
        (call->part.rank = fp_read_axes(end, call->part.end)) < 0)
        return -1;
    call->options.part = &call->part;
    return 0;
}

static int read_options(fp_call *call, PyObject *options) {
    PyObject *context = NULL, *on_progress = NULL, *part = NULL;
    if (!PyArg_ParseTuple(options, "OKOO", &context, &call->options.batch, &on_progress, &part))
        return -1;
    if (Py_IS_TYPE(context, fp_context_type))
        call->context = (fp_context *)Py_NewRef(context);
    call->on_progress = on_progress == Py_None ? NULL : on_progress;
    return part == Py_None ? 0 : read_part(call, part);
}

static int refuse_name(const fp_signature *signature, PyObject *name) {
    PyObject *known = PyTuple_New(signature->count);
    for (Py_ssize_t i = 0; known && i < signature->count; i++)
        PyTuple_SetItem(known, i, Py_NewRef(signature->parameters[i].name));
    if (known)
        Py_XDECREF(
            PyObject_CallFunctionObjArgs(fp_glue.refuse_name, signature->name, name, known, NULL));
    Py_XDECREF(known);
    return -1;
}

static Py_ssize_t find_parameter(const fp_signature *signature, PyObject *name) {
    for (Py_ssize_t i = 0; i < signature->count; i++)
        if (signature->parameters[i].name == name)
            return i;
    for (Py_ssize_t i = 0; PyUnicode_Check(name) && i < signature->count; i++)
        if (PyUnicode_Compare(signature->parameters[i].name, name) == 0)
            return i;
    return refuse_name(signature, name);
}

static int give(fp_slot *slot, PyObject *value) {
    if (slot->value) {
        fp_raise(FERRY_ERROR_ARGUMENT, "'%U' is given twice", slot->parameter->name);
        return -1;
    }
    slot->value = value == Py_None ? NULL : Py_NewRef(value);
    return 0;
}

static int match(fp_call *call, PyObject *args, PyObject *kwargs) {
    const fp_signature *signature = call->signature;
    Py_ssize_t given = args ? PyTuple_Size(args) : 0;
    if (given > signature->positional) {
        fp_raise(FERRY_ERROR_ARGUMENT, "%U takes %zd arguments by position, but was given %zd",
                 signature->name, signature->positional, given);
        return -1;
    }
    for (Py_ssize_t i = 0; i < given; i++)
        give(&call->slots[i], PyTuple_GetItem(args, i));
    PyObject *name = NULL, *value = NULL;
    for (Py_ssize_t place = 0; kwargs && PyDict_Next(kwargs, &place, &name, &value);) {
        Py_ssize_t index = find_parameter(signature, name);
        if (index < 0 || give(&call->slots[index], value) < 0)
            return -1;
    }
    return 0;
}

int fp_call_begin(fp_call *call, const fp_signature *signature, PyObject *args, PyObject *kwargs,
                  PyObject *options) {
    size_t count = (size_t)signature->count;
    memset(call, 0, offsetof(fp_call, inline_slots));
    call->signature = signature;
    bool is_small = count <= FP_INLINE_SLOTS;
    call->args = is_small ? call->inline_args : PyMem_Calloc(count, sizeof *call->args);
    if (call->args)
        call->slots = is_small ? call->inline_slots : PyMem_Calloc(count, sizeof *call->slots);
    if (!call->slots) {
        PyErr_NoMemory();
        return -1;
    }
    for (size_t i = 0; i < count; i++)
        call->slots[i] = (fp_slot){.parameter = &signature->parameters[i]};
    return options != Py_None && read_options(call, options) < 0 ? -1 : match(call, args, kwargs);
}

void fp_call_end(fp_call *call) {
    for (Py_ssize_t i = 0; call->slots && i < call->signature->count; i++) {
        fp_give_back(&call->slots[i].borrowed);
        Py_XDECREF(call->slots[i].value);
    }
    if (call->args != call->inline_args) {
        PyMem_Free(call->slots);
        PyMem_Free(call->args);
    }
    Py_XDECREF((PyObject *)call->context);
}

static int choose_context(fp_call *call) {
    for (Py_ssize_t i = 0; i < call->signature->count; i++) {
        PyObject *value = call->slots[i].value;
        if (value && fp_is_array(value) && !((fp_array *)value)->context->is_closed) {
            call->context = (fp_context *)Py_NewRef((PyObject *)((fp_array *)value)->context);
            return 0;
        }
    }
    PyObject *current = PyObject_CallNoArgs(fp_glue.current_context);
    if (current && !Py_IS_TYPE(current, fp_context_type)) {
        PyErr_Format(PyExc_TypeError, "%R is not a device", current);
        Py_CLEAR(current);
    }
    call->context = (fp_context *)current;
    return current ? 0 : -1;
}

static bool is_ready(const fp_call *call, PyObject *value) {
    return fp_is_array(value) ? ((fp_array *)value)->context == call->context
                              : PyObject_TypeCheck(value, (PyTypeObject *)fp_glue.ndarray);
}

static int adapt(fp_call *call, fp_slot *slot) {
    const fp_parameter *parameter = slot->parameter;
    PyObject *given = slot->value;
    slot->value =
        PyObject_CallFunction(fp_glue.adapt, "OOONi", given, parameter->name, call->context,
                              PyBool_FromLong(parameter->role != FERRY_IN), parameter->type);
    Py_DECREF(given);
    if (slot->value && !is_ready(call, slot->value))
        fp_raise(FERRY_ERROR_ARGUMENT, "'%U' cannot be used on this device", parameter->name);
    return PyErr_Occurred() ? -1 : 0;
}

/* Returns as fp_borrow() does. */
static int take_array(fp_slot *slot) {
    slot->is_plain = !fp_is_array(slot->value);
    if (slot->is_plain)
        return fp_borrow(slot->value, slot->parameter->name, &slot->borrowed);
    slot->array = (fp_array *)slot->value;
    return 0;
}

static int convert_array(fp_call *call, fp_slot *slot) {
    bool is_taken = is_ready(call, slot->value) && take_array(slot) == 0;
    if (!is_taken && (PyErr_Occurred() || adapt(call, slot) < 0 || take_array(slot) != 0))
        return -1;
    bool is_read_only = slot->is_plain ? slot->borrowed.buffer.readonly : slot->array->is_read_only;
    if (!is_read_only || slot->parameter->role == FERRY_IN)
        return 0;
    fp_raise(FERRY_ERROR_ARGUMENT, "'%U' is written, but its array is read-only",
             slot->parameter->name);
    return -1;
}

static int evaluate_arrays(fp_call *call) {
    for (fp_slot *slot = call->slots; slot < call->slots + call->signature->count; slot++) {
        PyObject *given = slot->value;
        if (!given || fp_is_number(slot->parameter->role) || !fp_is_deferred(given))
            continue;
        fp_need need = call->only_looks                    ? FP_NEED_LAYOUT
                       : slot->parameter->role == FERRY_IN ? FP_NEED_VALUES
                                                           : FP_NEED_WHOLE;
        slot->value = fp_evaluate((fp_array *)given, need);
        Py_DECREF(given);
        if (!slot->value)
            return -1;
    }
    return 0;
}

int fp_call_convert(fp_call *call) {
    if (evaluate_arrays(call) < 0 || (!call->context && choose_context(call) < 0))
        return -1;
    for (fp_slot *slot = call->slots; slot < call->slots + call->signature->count; slot++) {
        if (slot->value && (fp_is_number(slot->parameter->role)
                                ? fp_read_scalar(slot->value, slot->parameter->name, &slot->scalar)
                                : convert_array(call, slot)) < 0)
            return -1;
    }
    return 0;
}
