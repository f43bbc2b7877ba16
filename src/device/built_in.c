#include "device/built_in.h"
#include "device/foreign.h"

#include <stdio.h>
#include <string.h>

struct fy_built_in {
    struct fy_built_in *next;
    fy_program *program;
    char source[];
};

static ferry_status build_built_in(const fy_text *source, fy_program **program) {
    static const fy_specials none;
    fy_module *module = NULL;
    const fy_signature *signature = NULL;
    FY_TRY(fy_module_parse(source->data, source->length, FY_BUILT_IN_FILE, &module));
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

static ferry_status attach_routine(fy_program *program, const struct fy_routine *routine,
                                   size_t size) {
    if (!program->foreign && !(program->foreign = FY_NEW(fy_foreign)))
        return FY_OUT_OF_MEMORY();
    if (!(program->routine = fy_allocate(size)))
        return FY_OUT_OF_MEMORY();
    memcpy(program->routine, routine, size);
    return FERRY_OK;
}

ferry_status fy_built_in_routine(fy_device *device, const fy_text *source,
                                 const struct fy_routine *routine, size_t size,
                                 fy_program **program) {
    FY_TRY(fy_built_in_program(device, source, program));
    pthread_mutex_lock(&device->built_in_lock);
    ferry_status status = (*program)->routine ? FERRY_OK : attach_routine(*program, routine, size);
    pthread_mutex_unlock(&device->built_in_lock);
    return status;
}

void fy_print_for_axes(fy_text *source, const char *pattern, int rank) {
    for (int axis = 0; axis < rank; axis++)
        fy_text_fill(source, pattern,
                     (fy_hole[]){{"axis", (char[]){(char)('0' + axis), 0}},
                                 {"comma", axis > 0 ? ", " : ""},
                                 {0}});
}

void fy_device_drop_built_ins(fy_device *device) {
    while (device->built_ins) {
        struct fy_built_in *entry = device->built_ins;
        device->built_ins = entry->next;
        fy_program_release(entry->program);
        fy_free(entry);
    }
}

ferry_status fy_pointwise_program(fy_device *device, const char *pattern, ferry_type type, int rank,
                                  fy_program **program) {
    static const char shape[] = "[a][b][c][d][e][f][g][h]", index[] = "[i][j][k][l][m][n][o][p]";
    static const char bounds[] = "i < a, j < b, k < c, l < d, m < e, n < f, o < g, p < h";
    fy_label texts[3];
    snprintf(texts[0].text, sizeof *texts, "%.*s", 3 * rank, shape);
    snprintf(texts[1].text, sizeof *texts, "%.*s", 3 * rank, index);
    snprintf(texts[2].text, rank > 0 ? sizeof *texts : 1, "for (%.*s)", 7 * rank - 2, bounds);
    fy_text source = {0};
    fy_text_fill(&source, pattern,
                 (fy_hole[]){{"type", ferry_type_name(type)},
                             {"shape", texts[0].text},
                             {"index", texts[1].text},
                             {"loops", texts[2].text},
                             {0}});
    ferry_status status = fy_built_in_program(device, &source, program);
    fy_text_free(&source);
    return status;
}

ferry_status fy_typed_copy_program(fy_device *device, ferry_type type, int rank,
                                   fy_program **program) {
    return fy_pointwise_program(
        device,
        "kernel copy(in ${type} src${shape}, out ${type} dst${shape}) ${loops} { dst${index} = src${index}; }",
        type, rank, program);
}

ferry_status fy_copy_program(fy_device *device, int64_t word, int rank, fy_program **program) {
    return fy_typed_copy_program(device, fy_type_with(FY_KIND_UNSIGNED, (size_t)word), rank,
                                 program);
}

/* Arithmetic with the identity would turn -0 into 0, and flush denormals on some devices. */
ferry_status fy_apply_program(fy_device *device, const fy_ir_array *partial, ferry_type type,
                              fy_program **program) {
    static const char *const bodies[] = {
        [FY_REDUCE_SUM] = "if (src${index} != 0) dst${index} += src${index};",
        [FY_REDUCE_PRODUCT] = "if (src${index} != 1) dst${index} *= src${index};",
        [FY_REDUCE_MIN] = "dst${index} = min(dst${index}, src${index});",
        [FY_REDUCE_MAX] = "dst${index} = max(dst${index}, src${index});"};
    fy_label pattern;
    snprintf(pattern.text, sizeof pattern.text,
             "kernel combine(in %s src${shape}, inout ${type} dst${shape}) ${loops} { %s }",
             ferry_type_name(partial->type), bodies[partial->reduction]);
    return fy_pointwise_program(device, pattern.text, type, partial->rank, program);
}

ferry_status fy_combine_program(fy_device *device, const fy_ir_array *array, fy_program **program) {
    return fy_apply_program(device, array, array->type, program);
}

ferry_status fy_merge_program(fy_device *device, int rank, fy_program **program) {
    return fy_pointwise_program(
        device,
        "kernel merge(in ${type} src${shape}, out ${type} dst${shape}, in ${type} before${shape}) ${loops} { if (src${index} != before${index}) dst${index} = src${index}; }",
        FERRY_U8, rank, program);
}
