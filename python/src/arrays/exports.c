#include "arrays/exports.h"

#include "arrays/aliases.h"
#include "arrays/readers.h"
#include "common/failure.h"
#include "common/layout.h"
#include "devices/context.h"
#include "devices/lock.h"
#include "interop/dlpack.h"

static ferry_status announce_read(fp_export *export) {
    return ferry_read(export->array->handle);
}

static ferry_status announce_write(fp_export *export) {
    return ferry_write(export->array->handle);
}

/* What is still lost was reported by the job that lost it, and must not stop a job that overwrites
 * it. */
static ferry_status unless_lost(ferry_status status) {
    return status == FERRY_ERROR_LOST ? FERRY_OK : status;
}

static ferry_status take_changes(fp_export *export, bool Py_UNUSED(is_written)) {
    return unless_lost(announce_write(export));
}

/* CuPy holds a view of pinned memory for as long as it has yet to copy it. */
static ferry_status await_copies(fp_export *export, bool is_written) {
    return is_written ? fy_dlpack_await_copies(export->array->handle) : FERRY_OK;
}

static ferry_status fetch_results(fp_export *export, bool is_written) {
    return is_written ? unless_lost(announce_read(export)) : FERRY_OK;
}

static ferry_status deliver_changes(fp_export *export) {
    ferry_status status = announce_write(export);
    return status == FERRY_OK ? fy_dlpack_deliver(export->array->handle) : status;
}

/* Where a tensor on the device shares the view too, the writes that count are the tensor's. */
static ferry_status take_late_changes(fp_export *export) {
    ferry_status status = announce_read(export);
    bool is_ours = status == FERRY_OK && !fy_dlpack_is_on_device(export->array->handle);
    return unless_lost(is_ours ? announce_write(export) : status);
}

static ferry_status take_late_changes_first(fp_export *export, bool Py_UNUSED(is_written)) {
    return take_late_changes(export);
}

const fp_export_hooks fp_late_reader_hooks = {.after_job = fetch_results};
const fp_export_hooks fp_late_writer_hooks = {
    .before_job = take_late_changes_first, .after_job = fetch_results, .end = take_late_changes};
const fp_export_hooks fp_host_reader_hooks = {
    .begin = announce_read, .before_job = await_copies, .after_job = fetch_results};
const fp_export_hooks fp_host_writer_hooks = {.begin = announce_write,
                                              .before_job = take_changes,
                                              .after_job = take_changes,
                                              .end = deliver_changes};

static ferry_status unlist(fp_cleanup *cleanup) {
    fp_export *export = (fp_export *)cleanup;
    *export->link = export->next;
    if (export->next)
        export->next->link = export->link;
    return export->hooks->end ? export->hooks->end(export) : FERRY_OK;
}

static bool lets_others_write(const fp_export *export) {
    return export->hooks != &fp_host_reader_hooks && export->hooks != &fp_late_reader_hooks;
}

static void dispose(fp_cleanup *cleanup) {
    fp_export *export = (fp_export *)cleanup;
    fp_count_writers(export->array->root, -lets_others_write(export));
    PyObject *array = (PyObject *)export->array;
    PyMem_Free(export);
    Py_DECREF(array);
}

static void list(fp_export *export) {
    fp_array *array = export->array;
    ferry_layout layout;
    if (array->root->span.end && ferry_get_layout(array->handle, &layout) == FERRY_OK)
        export->span = fp_span_of(ferry_data(array->handle), &layout);
    export->link = export->span.end ? &array->context->exports : &array->root->exports;
    export->next = *export->link;
    if (export->next)
        export->next->link = &export->next;
    *export->link = export;
}

int fp_export_begin(fp_export *export, fp_array *array) {
    export->ending = (fp_cleanup){.run = unlist, .finish = dispose};
    export->array = (fp_array *)Py_NewRef((PyObject *)array);
    array->root->was_exported = true;
    fp_parameter use = {.role = export->hooks == &fp_host_reader_hooks ? FERRY_IN : FERRY_INOUT};
    fp_slot slot = {.parameter = &use, .array = array};
    fp_count_writers(array->root, lets_others_write(export));
    if ((lets_others_write(export) && fp_warn_readers(&slot) < 0) ||
        fp_settle_rivals(array->context, &slot) < 0 || fp_lock(array->context) < 0) {
        dispose(&export->ending);
        return -1;
    }
    fp_failure failure = {FERRY_OK, NULL};
    PyThreadState *state = PyEval_SaveThread();
    fp_tell_exports(array->context, &slot, 1, false, &failure);
    bool has_begun = failure.status == FERRY_OK &&
                     (!export->hooks->begin || fp_keep(&failure, export->hooks->begin(export)));
    if (has_begun)
        list(export);
    PyEval_RestoreThread(state);
    if (fp_unlock_and_raise(array->context, &failure) == 0)
        return 0;
    if (has_begun)
        fp_export_end(export);
    else
        dispose(&export->ending);
    return -1;
}

void fp_export_end(fp_export *export) {
    fp_defer(export->array->context, &export->ending);
}

static void tell(fp_export *export, bool is_after, bool is_written, fp_failure *failure) {
    ferry_status (*hook)(fp_export *, bool) =
        is_after ? export->hooks->after_job : export->hooks->before_job;
    if (hook)
        fp_keep(failure, hook(export, is_written));
}

static bool may_touch(const fp_slot *slot, const fp_export *export) {
    if (!slot->array && !slot->is_plain)
        return false;
    if (slot->array && slot->array->root == export->array->root)
        return true;
    fp_span span = slot->array ? slot->array->root->span
                               : fp_span_of(slot->borrowed.buffer.buf, &slot->borrowed.layout);
    return span.begin < export->span.end && export->span.begin < span.end;
}

void fp_tell_exports(fp_context *context, const fp_slot *slots, Py_ssize_t count, bool is_after,
                     fp_failure *failure) {
    for (const fp_slot *slot = slots; slot < slots + count; slot++)
        for (fp_export *export = slot->array ? slot->array->root->exports : NULL; export;
             export = export->next)
            tell(export, is_after, slot->parameter->role != FERRY_IN, failure);
    for (fp_export *export = context->exports; export; export = export->next) {
        bool is_touched = false, is_written = false;
        for (const fp_slot *slot = slots; slot < slots + count; slot++) {
            if (may_touch(slot, export)) {
                is_touched = true;
                is_written |= slot->parameter->role != FERRY_IN;
            }
        }
        if (is_touched)
            tell(export, is_after, is_written, failure);
    }
}
