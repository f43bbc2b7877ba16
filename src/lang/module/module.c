/* A parsed source, and finding a kernel in it. */
#include "lang/module/files.h"

#include "base/text.h"
#include "lang/standard.h"

static ferry_status make_module(const ferry_source *source, fy_module **module) {
    *module = NULL;
    fy_module *made = FY_NEW(fy_module);
    if (!made)
        return FY_OUT_OF_MEMORY();
    ferry_status status = fy_parse_files(made, source);
    if (status == FERRY_OK)
        status = fy_make_signatures(made);
    if (status == FERRY_OK)
        *module = made;
    else
        fy_module_free(made);
    return status;
}

ferry_status fy_module_parse(const char *text, size_t length, const char *file,
                             fy_module **module) {
    return make_module(&(ferry_source){text, length, file}, module);
}

ferry_status fy_module_of_source(const ferry_source *source, fy_module **module) {
    ferry_source measured = *source;
    measured.length = source->length ? source->length : strlen(source->text);
    return make_module(&measured, module);
}

bool fy_module_import(const fy_module *module, size_t index, ferry_source *source) {
    for (const fy_module_file *file = &module->first_file; (file = fy_next_file(file));) {
        const fy_source_file *own = &file->source;
        if (file->is_standard || index-- > 0)
            continue;
        *source = (ferry_source){own->text, (size_t)(own->end - own->text), own->file};
        return true;
    }
    return false;
}

const char *fy_home_of(const fy_signature *signature) {
    const fy_source_file *home = &signature->syntax->definition->file->source;
    for (size_t i = 0; i < fy_standard_count; i++)
        if (strcmp(home->text, fy_standard_sources[i].text) == 0)
            return fy_standard_sources[i].kernel;
    return home->file;
}

bool fy_has_control(const fy_signature *signature) {
    return signature->is_pipeline && signature->syntax->has_control;
}

/* Stops at the signature or at the number, and gives both. */
static const fy_signature *seek(const fy_module *module, const fy_signature *signature,
                                int *number) {
    int count = 0;
    for (const fy_definition *each = module->definitions; each; each = each->next) {
        for (const fy_kernel_syntax *own = each->kernel; own; own = own->next_variant, count++) {
            if (&own->signature == signature || count == *number) {
                *number = count;
                return &own->signature;
            }
        }
    }
    return NULL;
}

int fy_number_of_signature(const fy_module *module, const fy_signature *signature) {
    int number = -1;
    seek(module, signature, &number);
    return number;
}

const fy_signature *fy_signature_of_number(const fy_module *module, int number) {
    return seek(module, NULL, &number);
}

const fy_signature *fy_first_kernel(const fy_signature *signature) {
    const fy_kernel_syntax *syntax = signature->syntax;
    while (syntax && syntax->signature.is_pipeline)
        syntax = syntax->call_count > 0 ? syntax->calls[0].callee : NULL;
    return syntax ? &syntax->signature : NULL;
}

void fy_module_free(fy_module *module) {
    if (module)
        fy_arena_free(&module->arena);
    fy_free(module);
}

/* Of those that share a name, the last stands for all. */
static bool is_choice(const fy_definition *definition) {
    return definition->kernel && definition->name->name->definition == definition;
}

static ferry_status refuse_choice(const fy_module *module, const char *name) {
    enum { MOST_LISTED = 12 };
    fy_text names = {0};
    fy_suggestion suggestion = {.word = name ? name : ""};
    int count = 0;
    for (const fy_definition *each = module->first_file.definitions; each; each = each->next) {
        if (!is_choice(each))
            continue;
        fy_suggestion_offer(&suggestion, each->name->text);
        if (count <= MOST_LISTED)
            fy_text_print(&names, "%s%s", count ? ", " : "",
                          count < MOST_LISTED ? each->name->text : "...");
        count++;
    }
    const char *file = module->first_file.source.file;
    ferry_status status;
    if (names.failed)
        status = FY_OUT_OF_MEMORY();
    else if (count == 0)
        status = FY_FAIL(FERRY_ERROR_SOURCE, "%s: error: there is no kernel in the source", file);
    else if (name)
        status = FY_REFUSE("%s has no kernel '%s' (it has %s)%s", file, name, names.data,
                           fy_suggestion_label(&suggestion).text);
    else
        status = FY_REFUSE("%s has %d kernels, so name one of them: %s", file, count, names.data);
    fy_text_free(&names);
    return status;
}

static bool is_outermost_pipeline(const fy_kernel_syntax *kernel) {
    return kernel->signature.is_pipeline && !kernel->is_called;
}

/* NULL unless exactly one fits. */
static const fy_kernel_syntax *choose(const fy_module *module, const char *name, bool outermost) {
    const fy_kernel_syntax *found = NULL;
    for (const fy_definition *each = module->first_file.definitions; each; each = each->next) {
        if (!is_choice(each) || (name && !fy_is(each->name, name)) ||
            (outermost && !is_outermost_pipeline(each->kernel)))
            continue;
        if (found)
            return NULL;
        found = each->kernel;
    }
    return found;
}

/* A definition with lists is checked at one rank, and the others are lowered only when they are
 * used. It is the third, where a list has room for most mistakes, or else the last. */
static bool is_sample(const fy_definition *definition) {
    int below = 0;
    for (const fy_definition *each = definition; fy_are_written_once(each, each->lower_rank);
         each = each->lower_rank)
        below++;
    return below == 2 || (below < 2 && !fy_are_written_once(definition, definition->next));
}

ferry_status fy_module_find(const fy_module *module, const char *name,
                            const fy_signature **signature) {
    *signature = NULL;
    const fy_kernel_syntax *found = choose(module, name, true);
    if (!found)
        found = choose(module, name, false);
    if (!found)
        return refuse_choice(module, name);
    int steps = 0;
    for (const fy_definition *each = found->definition; each; each = each->lower_rank) {
        if (each->kernel->signature.is_pipeline)
            FY_TRY(fy_check_pipeline(module, each->kernel, is_sample(each) ? &steps : NULL));
        else if (is_sample(each))
            FY_TRY(fy_check_kernel(module, each->kernel, &steps));
    }
    *signature = &found->signature;
    return FERRY_OK;
}
