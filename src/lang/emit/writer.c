#include "lang/emit/writer.h"

#include <stdio.h>
#include <string.h>

/* Moves finished text into the writer's strings. */
static const char *keep(fy_writer *writer, fy_text *text) {
    const char *kept = "";
    if (text->length > 0)
        kept = fy_arena_copy_text(&writer->strings, text->data, text->length);
    writer->failed |= text->failed || !kept;
    fy_text_free(text);
    return kept ? kept : "";
}

const char *fy_string(fy_writer *writer, const char *format, ...) {
    fy_text text = {0};
    va_list args;
    va_start(args, format);
    fy_text_vprint(&text, format, args);
    va_end(args);
    return keep(writer, &text);
}

void fy_line(fy_writer *writer, const char *format, ...) {
    va_list args;
    va_start(args, format);
    fy_text_vprint(&writer->code, format, args);
    va_end(args);
    fy_text_append(&writer->code, "\n", 1);
}

const char *fy_fill_from(fy_writer *writer, const char *text, const char *keys,
                         const char *const *values) {
    fy_text filled = {0};
    for (const char *mark; (mark = strchr(text, '$')); text = mark + 2) {
        const char *value = values[strchr(keys, mark[1]) - keys];
        fy_text_print(&filled, "%.*s%s", (int)(mark - text), text, value);
    }
    fy_text_print(&filled, "%s", text);
    return keep(writer, &filled);
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

/* Leading and doubled underscores are reserved in most dialects, so they go. */
static const char *unique_name(fy_writer *writer, const char *name, char kind, int number) {
    char stem[32];
    int length = 0;
    for (; name && *name && length < (int)sizeof stem - 1; name++) {
        if (is_letter(*name) || (length > 0 && *name >= '0' && *name <= '9'))
            stem[length++] = *name;
        else if (length > 0 && stem[length - 1] != '_')
            stem[length++] = '_';
    }
    if (length > 0 && stem[length - 1] != '_')
        stem[length++] = '_';
    return fy_string(writer, "%.*s%c%d", length, length > 0 ? stem : "", kind, number);
}

const char *fy_array_name(fy_writer *writer, int array) {
    return unique_name(writer, writer->plan->ir->arrays[array].name, 'a', array);
}

const char *fy_index_name(fy_writer *writer, int variable) {
    const fy_ir *ir = writer->plan->ir;
    return unique_name(writer, ir->rank > 0 ? ir->indices[variable].name : "once", 'i', variable);
}

const char *fy_scalar_name(fy_writer *writer, int scalar) {
    return unique_name(writer, writer->plan->ir->scalars[scalar].name, 's', scalar);
}

const char *fy_variable_name(fy_writer *writer, int variable) {
    return unique_name(writer, writer->plan->ir->variables[variable].name, 'v', variable);
}

const char *fy_local_name(fy_writer *writer, int local) {
    return unique_name(writer, writer->plan->ir->locals[local].name, 'l', local);
}

const char *fy_type_word(ferry_type type) {
    return ferry_type_name(type);
}

ferry_type fy_unsigned_type(ferry_type type) {
    return ferry_type_size(type) == 8 ? FERRY_U64 : FERRY_U32;
}

void fy_append_indented(fy_text *source, const char *text) {
    int depth = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1) {
        int length = (int)(end - text);
        depth -= text[0] == '}' && depth > 0;
        fy_text_print(source, "%*s%.*s\n", length > 0 ? 4 * depth : 0, "", length, text);
        depth += length > 0 && end[-1] == '{';
    }
}
