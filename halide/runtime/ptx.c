/* Finds how a kernel of Halide's PTX uses each buffer. Its wide accesses take a buffer's first
 * element to be aligned, and nothing else tells which buffers it writes. So each register is given
 * the set of buffers whose addresses may reach it, whatever the order of the instructions. */
#include "base/math.h"
#include "sources.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { WIDEST_ACCESS = 32, MOST_REGISTERS = 1 << 22 };

static const char entry_start[] = "\n.visible .entry ", entry_end[] = "\n}";

typedef struct study {
    const fy_hl_call *call;
    fy_hl_recipe *recipe;
    uint64_t bits[FY_MAX_ARGUMENTS]; /* of each argument that is a buffer */
    uint64_t *reached;               /* for each %rd register */
    long registers;
    bool has_changed;
} study;

/* One statement, without its predicate. It ends with a NUL. */
typedef struct instruction {
    const char *opcode;
    size_t opcode_length;
    const char *operands;
} instruction;

static bool has_part(const instruction *line, const char *part) {
    size_t length = strlen(part);
    const char *end = line->opcode + line->opcode_length;
    for (const char *at = line->opcode; at < end; at += strcspn(at, ".") + 1)
        if (strncmp(at, part, length) == 0 &&
            (at + length == end || at[length] == '.' || at[length] == ':'))
            return true;
    return false;
}

/* The number of the next %rd register from `*at` on, which then follows it; or -1. */
static long next_register(const study *work, const char **at) {
    char *after = NULL;
    while ((*at = strstr(*at, "%rd"))) {
        long number = strtol(*at += 3, &after, 10);
        if (after > *at && number >= 0 && number < work->registers)
            return number;
    }
    return -1;
}

static uint64_t buffers_in(const study *work, const char *text) {
    uint64_t buffers = 0;
    for (long number = 0; (number = next_register(work, &text)) >= 0;)
        buffers |= work->reached[number];
    return buffers;
}

static uint64_t buffer_of_parameter(const study *work, const char *operands) {
    const char *last = NULL;
    for (const char *at = operands; (at = strstr(at, "_param_")); at++)
        last = at;
    long number = last ? strtol(last + strlen("_param_"), NULL, 10) : -1;
    return number >= 0 && number < work->call->count ? work->bits[number] : 0;
}

static uint32_t width_of(const instruction *line) {
    const char *type = line->opcode + line->opcode_length;
    while (type > line->opcode && type[-1] != '.')
        type--;
    char *after = NULL;
    long bits = strtol(type + strcspn(type, "0123456789 \t"), &after, 10);
    int lanes = (*after == 'x' ? 2 : 1) * (has_part(line, "v2")   ? 2
                                           : has_part(line, "v4") ? 4
                                           : has_part(line, "v8") ? 8
                                                                  : 1);
    long bytes = bits / 8 * lanes;
    return bytes >= 1 && bytes <= WIDEST_ACCESS ? (uint32_t)bytes : WIDEST_ACCESS;
}

static void note_access(const study *work, uint64_t buffers, uint32_t width, bool writes) {
    for (int i = 0; i < work->call->count; i++) {
        fy_hl_parameter *parameter = &work->recipe->parameters[i];
        if (buffers & work->bits[i]) {
            parameter->alignment = (uint32_t)fy_max(parameter->alignment, width);
            parameter->may_be_written |= writes;
        }
    }
}

static bool is_of_other_memory(const instruction *line) {
    return has_part(line, "shared") || has_part(line, "local") || has_part(line, "param") ||
           has_part(line, "const");
}

/* An address that comes from no parameter might be any buffer's, and one that is stored or passed
 * on might be used in any way. */
static void check_access(study *work, const instruction *line) {
    const char *address = strchr(line->operands, '['),
               *stored = address ? strchr(address, ']') : NULL;
    if (!stored)
        return;
    note_access(work, buffers_in(work, stored), WIDEST_ACCESS, true);
    if (is_of_other_memory(line))
        return;
    uint64_t buffers = buffers_in(work, address);
    bool is_plain = has_part(line, "ld") || has_part(line, "ldu") || has_part(line, "st") ||
                    has_part(line, "atom") || has_part(line, "red");
    note_access(work, buffers ? buffers : UINT64_MAX,
                is_plain && !has_part(line, "wmma") ? width_of(line) : WIDEST_ACCESS,
                !has_part(line, "ld") && !has_part(line, "ldu"));
}

static void follow(study *work, const instruction *line) {
    const char *at = line->operands;
    if (strncmp(at, "%rd", 3) != 0)
        return;
    long target = next_register(work, &at);
    if (target < 0)
        return;
    uint64_t buffers = !strchr(at, '[')          ? buffers_in(work, at)
                       : has_part(line, "param") ? buffer_of_parameter(work, at)
                                                 : 0;
    work->has_changed |= (buffers & ~work->reached[target]) != 0;
    work->reached[target] |= buffers;
}

static void each_instruction(study *work, const fy_text *body,
                             void (*visit)(study *, const instruction *)) {
    for (const char *line = body->data; line < body->data + body->length;
         line += strlen(line) + 1) {
        const char *at = line + strspn(line, " \t{");
        if (*at == '@')
            at += strcspn(at, " \t");
        at += strspn(at, " \t");
        size_t length = strcspn(at, " \t");
        if (islower((unsigned char)*at))
            visit(work, &(instruction){at, length, at + length + strspn(at + length, " \t")});
    }
}

/* Drops comments, and ends each statement and line with a NUL. */
static void split(fy_text *body) {
    for (char *at = body->data; at < body->data + body->length; at++) {
        if (at[0] == '/' && at[1] == '/')
            memset(at, ' ', strcspn(at, "\n"));
        if (*at == '\n' || *at == ';')
            *at = '\0';
    }
}

static ferry_status study_body(study *work, fy_text *body) {
    FY_TRY(fy_text_status(body));
    const char *declared = strstr(body->data, "%rd<");
    work->registers =
        fy_clamp(declared ? strtol(declared + strlen("%rd<"), NULL, 10) : 0, 0, MOST_REGISTERS);
    if (!(work->reached = fy_allocate((size_t)(work->registers + 1) * sizeof *work->reached)))
        return FY_OUT_OF_MEMORY();
    split(body);
    do {
        work->has_changed = false;
        each_instruction(work, body, follow);
    } while (work->has_changed);
    each_instruction(work, body, check_access);
    fy_free(work->reached);
    return FERRY_OK;
}

static ferry_status fill_parameters(const char *begin, const char *end, const fy_hl_call *call,
                                    fy_hl_recipe *recipe) {
    study work = {call, recipe};
    for (int i = 0, buffers = 0; i < call->count; i++)
        if (call->arguments[i].buffer)
            work.bits[i] = UINT64_C(1) << buffers++ % 64;
    fy_text body = {0};
    fy_text_append(&body, begin, (size_t)(end - begin));
    ferry_status status = study_body(&work, &body);
    fy_text_free(&body);
    for (int i = 0; i < call->count; i++) {
        fy_hl_parameter *parameter = &recipe->parameters[i];
        parameter->offset_size = call->arguments[i].buffer ? sizeof(uint64_t) : 0;
        parameter->at = fy_hl_add_value(recipe, parameter->offset_size + call->arguments[i].size);
    }
    return status;
}

ferry_status fy_hl_translate_ptx(const char *source, const fy_hl_call *call, int registers,
                                 fy_hl_recipe *recipe) {
    bool is_found = false;
    recipe->language = FERRY_PTX;
    recipe->interface.group_memory = call->group_memory;
    for (const char *start = NULL; (start = strstr(source, entry_start));) {
        const char *name = start + strlen(entry_start), *body = strstr(name, "\n{");
        const char *end = body ? strstr(body, entry_end) : NULL;
        if (!end)
            return FY_FAIL(FERRY_ERROR_UNSUPPORTED, "its PTX has an entry with no end");
        end += strlen(entry_end);
        size_t length = strcspn(name, "( \n");
        bool is_wanted = length == strlen(call->entry) && memcmp(name, call->entry, length) == 0;
        fy_text_append(&recipe->source, source, (size_t)((is_wanted ? body : start) - source));
        source = end;
        if (!is_wanted)
            continue;
        if (!memmem(name, (size_t)(body - name), ".maxnreg", strlen(".maxnreg")))
            fy_text_print(&recipe->source, "\n.maxnreg %d", registers);
        fy_text_append(&recipe->source, body, (size_t)(end - body));
        FY_TRY(fill_parameters(body, end, call, recipe));
        is_found = true;
    }
    fy_text_print(&recipe->source, "%s", source);
    return is_found ? FERRY_OK : FY_FAIL(FERRY_ERROR_SOURCE, "the module has no such kernel");
}
