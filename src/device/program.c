#include "device/program.h"

#include "device/disk_cache.h"
#include "device/timeline.h"

#include <stdio.h>
#include <string.h>

static const char built_in_file[] = "<built-in>";

struct fy_built_in {
    struct fy_built_in *next;
    fy_program *program;
    char source[];
};

ferry_status fy_program_create(const fy_module *module, const fy_signature *signature,
                               const fy_specials *specials, fy_program **program) {
    if (!(*program = FY_NEW(fy_program)))
        return FY_OUT_OF_MEMORY();
    (*program)->references = 1;
    ferry_status status = fy_lower(module, signature, specials, &(*program)->ir);
    if (status == FERRY_OK)
        status = fy_study((*program)->ir);
    if (status != FERRY_OK) {
        fy_program_release(*program);
        *program = NULL;
    }
    return status;
}

fy_program *fy_program_retain(fy_program *program) {
    program->references++;
    return program;
}

void fy_program_release(fy_program *program) {
    if (!program || --program->references > 0)
        return;
    if (program->ir)
        fy_ir_free(program->ir);
    fy_free(program->foreign);
    fy_free(program->codes);
    fy_free(program);
}

static ferry_status build_built_in(const fy_text *source, fy_program **program) {
    static const fy_specials none;
    fy_module *module = NULL;
    const fy_signature *signature = NULL;
    FY_TRY(fy_module_parse(source->data, source->length, built_in_file, true, &module));
    ferry_status status = fy_module_find(module, NULL, &signature);
    if (status == FERRY_OK)
        status = fy_program_create(module, signature, &none, program);
    fy_module_free(module);
    return status;
}

static ferry_status find_built_in(fy_device *device, const fy_text *source, fy_program **program) {
    struct fy_built_in *entry = device->built_ins;
    while (entry && strcmp(entry->source, source->data) != 0)
        entry = entry->next;
    if (!entry) {
        if (!(entry = fy_allocate(sizeof *entry + source->length + 1)))
            return FY_OUT_OF_MEMORY();
        ferry_status status = build_built_in(source, &entry->program);
        if (status != FERRY_OK) {
            fy_free(entry);
            return status;
        }
        memcpy(entry->source, source->data, source->length);
        entry->next = device->built_ins;
        device->built_ins = entry;
    }
    *program = entry->program;
    return FERRY_OK;
}

ferry_status fy_built_in_program(fy_device *device, const fy_text *source, fy_program **program) {
    FY_TRY(fy_text_status(source));
    pthread_mutex_lock(&device->built_in_lock);
    ferry_status status = find_built_in(device, source, program);
    pthread_mutex_unlock(&device->built_in_lock);
    return status;
}

fy_label fy_program_label(const fy_ir *ir) {
    fy_label label;
    snprintf(label.text, sizeof label.text, "%s%s", ir->name,
             ir->file && strcmp(ir->file, built_in_file) == 0 ? " (built in)" : "");
    return label;
}

/* In `pattern`, # is the element type, $ a shape, @ the loops and % an index. */
static ferry_status pointwise_program(fy_device *device, const char *pattern, int64_t word,
                                      int rank, fy_program **program) {
    static const char shape[] = "[a][b][c][d][e][f][g][h]", index[] = "[i][j][k][l][m][n][o][p]";
    static const char bounds[] = "i < a, j < b, k < c, l < d, m < e, n < f, o < g, p < h";
    fy_text source = {0};
    for (; *pattern; pattern++) {
        if (*pattern == '#')
            fy_text_print(&source, "u%d", (int)word * 8);
        else if (*pattern == '$' || *pattern == '%')
            fy_text_append(&source, *pattern == '$' ? shape : index, 3 * (size_t)rank);
        else if (*pattern == '@')
            fy_text_append(&source, bounds, 7 * (size_t)rank - 2);
        else
            fy_text_append(&source, pattern, 1);
    }
    ferry_status status = fy_built_in_program(device, &source, program);
    fy_text_free(&source);
    return status;
}

ferry_status fy_copy_program(fy_device *device, int64_t word, int rank, fy_program **program) {
    return pointwise_program(device, "kernel copy(in # src$, out # dst$) for (@) { dst% = src%; }",
                             word, rank, program);
}

ferry_status fy_merge_program(fy_device *device, int rank, fy_program **program) {
    return pointwise_program(
        device,
        "kernel merge(in # src$, out # dst$, in # before$) for (@) { if (src% != before%) dst% = src%; }",
        1, rank, program);
}

static void unload(fy_device *device, fy_program **link) {
    fy_program *program = *link;
    if (device->loss.status == FERRY_OK)
        fy_device_wait(device, FY_COMPUTE, device->submitted[FY_COMPUTE]);
    for (int i = 0; i < program->code_count; i++)
        device->backend->unload(device->self, program->codes[i].handle);
    program->code_count = 0;
    *link = program->next_loaded;
    fy_program_release(program);
}

/* A job holds its programs until its commands are submitted, so one that only the device still
 * refers to has no more to come. */
static void unload_abandoned(fy_device *device) {
    for (fy_program **link = &device->loaded; *link;) {
        if ((*link)->references == 1)
            unload(device, link);
        else
            link = &(*link)->next_loaded;
    }
}

void fy_device_drop_programs(fy_device *device) {
    while (device->loaded)
        unload(device, &device->loaded);
    while (device->built_ins) {
        struct fy_built_in *entry = device->built_ins;
        device->built_ins = entry->next;
        fy_program_release(entry->program);
        fy_free(entry);
    }
}

/* With no key, the disk is left alone. */
static ferry_status load_or_compile(fy_device *device, const fy_text *key, const fy_source *source,
                                    const fy_interface *interface, void **code) {
    const fy_backend *backend = device->backend;
    fy_text binary = {0};
    bool loaded = key && fy_disk_cache_load(key, &binary) &&
                  backend->load(device->self, &binary, interface, code) == FERRY_OK;
    fy_text_free(&binary);
    if (loaded) {
        device->stats.kernels_loaded++;
        return FERRY_OK;
    }
    ferry_status status = backend->compile(device->self, source, &binary);
    if (status == FERRY_OK)
        status = fy_text_status(&binary);
    if (status == FERRY_OK)
        status = backend->load(device->self, &binary, interface, code);
    if (status == FERRY_OK && key)
        fy_disk_cache_store(key, &binary);
    device->stats.kernels_compiled += status == FERRY_OK;
    fy_text_free(&binary);
    return status;
}

static fy_interface own_interface(const fy_ir *ir, const fy_variant *variant) {
    fy_interface interface = {
        .group_size = {FY_GROUP_SIZE, 1, 1}, .count = 2, .arguments = {{FY_VALUE}, {FY_OUTPUT}}};
    for (int i = 0; i < ir->array_count; i++) {
        int number = 1 + variant->bindings[i];
        while (interface.count <= number)
            interface.arguments[interface.count++].kind = FY_INPUT;
        if (ir->arrays[i].role != FERRY_IN)
            interface.arguments[number].kind = FY_OUTPUT;
    }
    return interface;
}

static ferry_status build_code(fy_device *device, const fy_ir *ir, const fy_variant *variant,
                               void **code) {
    fy_interface interface = own_interface(ir, variant);
    int64_t begin = fy_begin_host_work(device);
    uint64_t loaded = device->stats.kernels_loaded;
    FY_TRY(fy_failure_raise(&device->loss));
    fy_text key = {0};
    fy_text_append(&key, device->identity.data, device->identity.length);
    ferry_status status = fy_emit(ir, variant, device->traits.target, &key);
    if (status == FERRY_OK)
        status = fy_text_status(&key);
    size_t start = device->identity.length; /* the key is the identity, then the source */
    if (status == FERRY_OK)
        status = load_or_compile(
            device, &key, &(fy_source){0, key.data + start, key.length - start}, &interface, code);
    fy_text_free(&key);
    fy_end_host_work(device, begin, FY_COMPILING, 0, "%s %s",
                     device->stats.kernels_loaded > loaded ? "load" : "compile",
                     fy_program_label(ir).text);
    return status;
}

static ferry_status make_room_for_code(fy_device *device, fy_program *program) {
    unload_abandoned(device);
    struct fy_code *codes =
        fy_grow(program->codes, &program->code_capacity, program->code_count + 1, sizeof *codes);
    if (!codes)
        return FY_OUT_OF_MEMORY();
    program->codes = codes;
    return FERRY_OK;
}

static void add_code(fy_device *device, fy_program *program, struct fy_code code) {
    program->codes[program->code_count++] = code;
    if (program->code_count == 1) {
        program->next_loaded = device->loaded;
        device->loaded = fy_program_retain(program);
    }
}

/* A foreign source may include files that no key could know of, so it is never cached. */
ferry_status fy_program_load_foreign(fy_device *device, fy_program *program,
                                     const fy_source *source, const fy_interface *interface) {
    struct fy_code code = {0};
    int64_t begin = fy_begin_host_work(device);
    FY_TRY(fy_failure_raise(&device->loss));
    FY_TRY(make_room_for_code(device, program));
    FY_TRY(load_or_compile(device, NULL, source, interface, &code.handle));
    fy_end_host_work(device, begin, FY_COMPILING, 0, "compile %s", program->ir->name);
    add_code(device, program, code);
    return FERRY_OK;
}

ferry_status fy_program_code(fy_device *device, fy_program *program, const fy_variant *variant,
                             void **code) {
    for (int i = 0; i < program->code_count; i++) {
        if (program->foreign || memcmp(&program->codes[i].variant, variant, sizeof *variant) == 0) {
            *code = program->codes[i].handle;
            return FERRY_OK;
        }
    }
    FY_TRY(make_room_for_code(device, program));
    FY_TRY(build_code(device, program->ir, variant, code));
    add_code(device, program, (struct fy_code){*variant, *code});
    return FERRY_OK;
}
