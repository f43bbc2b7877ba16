/* The grammar of what stands at file scope. */
#include "lang/syntax/parser.h"

#include "base/math.h"
#include "base/text.h"

static const char *const roles[] = {
    [FERRY_IN] = "in",
    [FERRY_OUT] = "out",
    [FERRY_INOUT] = "inout",
    [FERRY_REDUCE] = "reduce",
};

static const char *const reductions[] = {
    [FY_REDUCE_SUM] = "+",   [FY_REDUCE_PRODUCT] = "*",        [FY_REDUCE_MIN] = "min",
    [FY_REDUCE_MAX] = "max", [FERRY_REDUCE_ARGMIN] = "argmin", [FERRY_REDUCE_ARGMAX] = "argmax",
};

/* Lowering makes one of the others of this, once the mode has its value. */
enum { BY_MODE = FY_BORDER_FILL + 1 };

static const char *const borders[] = {
    [FY_BORDER_CLAMP] = "clamp",   [FY_BORDER_WRAP] = "wrap",       [FY_BORDER_ZERO] = "zero",
    [FY_BORDER_MIRROR] = "mirror", [FY_BORDER_REFLECT] = "reflect", [FY_BORDER_FILL] = "fill",
    [BY_MODE] = "border",
};

/* Takes one of the words, which are numbered from 1, and returns its number; else 0. */
static int accept_word(fy_parser *p, const char *const *words, int count) {
    for (int i = 1; i < count; i++)
        if (fy_accept(p, words[i]))
            return i;
    return 0;
}

static _Noreturn void reject_word(fy_parser *p, const char *const *words, int count,
                                  const char *expected) {
    fy_suggestion suggestion = {.word = p->token->text};
    for (int i = 1; i < count; i++)
        fy_suggestion_offer(&suggestion, words[i]);
    fy_reject(p->attempt, p->token->place, "expected %s, but found '%s'%s", expected,
              p->token->text, fy_suggestion_label(&suggestion).text);
}

/* role = "in" | "out" | "inout" | "reduce" reduction; 0 if there is none */
static ferry_role parse_role(fy_parser *p) {
    ferry_role role = accept_word(p, roles, FY_COUNT_OF(roles));
    const fy_token *next = p->token->next;
    bool misspelt = !role && p->token->kind == FY_TOKEN_NAME && !fy_may_be_type(p->token) &&
                    (fy_is(next, "(") || (fy_may_be_type(next) && next->next->name));
    if (misspelt)
        reject_word(p, roles, FY_COUNT_OF(roles), "in, out, inout or reduce");
    return role;
}

/* reduction = "(" ("+" | "*" | "min" | "max" | "argmin" | "argmax") ")" */
static fy_reduction parse_reduction(fy_parser *p) {
    fy_expect(p, "(");
    fy_reduction reduction = accept_word(p, reductions, FY_COUNT_OF(reductions));
    if (!reduction)
        fy_reject_token(p, "+, *, min or max, or argmin or argmax");
    fy_expect(p, ")");
    return reduction;
}

/* border = "clamp" | "wrap" | "zero" | "mirror" | "reflect" | "fill" "(" assignment ")"
 *        | "border" "(" assignment ("," assignment)? ")"
 * It is for the axes from `first` up to `end` that have none yet. */
static void parse_border(fy_parser *p, fy_declaration *array, int first, int end) {
    const fy_token *after = p->token->next;
    int border = accept_word(p, borders, FY_COUNT_OF(borders));
    if (!border && !fy_is(after, ",") && !fy_is(after, ")") && !fy_is(after, "]"))
        fy_reject_token(p, end == FERRY_MAX_RANK ? "',' or ')'" : "']'");
    if (!border)
        reject_word(p, borders, FY_COUNT_OF(borders),
                    "a border (clamp, wrap, zero, mirror, reflect or fill)");
    fy_term *mode = NULL, *fill = NULL;
    if (border == FY_BORDER_FILL || border == BY_MODE) {
        fy_expect(p, "(");
        mode = border == BY_MODE ? fy_parse_assignment(p) : NULL;
        fill = !mode || fy_accept(p, ",") ? fy_parse_assignment(p) : NULL;
        fy_expect(p, ")");
        border = FY_BORDER_ZERO;
    }
    for (int axis = first; axis < end; axis++) {
        if (fy_border_along(array->borders, axis))
            continue;
        array->borders |= (fy_borders)border << 4 * axis;
        array->modes[axis] = mode;
        array->fills[axis] = fill;
    }
}

static void parse_border_of_axis(fy_parser *p, fy_declaration *array) {
    parse_border(p, array, array->rank - 1, array->rank);
}

static void finish_borders(fy_parser *p, fy_declaration *array, const fy_kernel_syntax *kernel,
                           fy_place place) {
    if (kernel && kernel->signature.is_pipeline)
        fy_reject(p->attempt, place,
                  "a pipeline's array has no border; put it on the kernel that reads the array");
    if (!kernel)
        fy_reject(p->attempt, place,
                  "a border belongs on the kernel's array, which keeps it inside a helper");
    for (int axis = 0; axis < FERRY_MAX_RANK; axis++) {
        if (axis >= array->rank && axis > 0) {
            array->borders &= ~(15U << 4 * axis);
            array->borders |= (fy_borders)fy_border_along(array->borders, 0) << 4 * axis;
        }
        bool gives_values = array->modes[axis] || array->fills[axis] ||
                            fy_border_redirects(fy_border_along(array->borders, axis));
        if (array->role != FERRY_IN && (array->role != FERRY_OUT || gives_values))
            fy_reject(p->attempt, place,
                      "only an 'in' array can have a border, or an 'out' array the border 'zero'");
    }
}

static void parse_default(fy_parser *p, fy_declaration *parameter, const fy_kernel_syntax *kernel) {
    bool is_new = parameter->role == FERRY_OUT || parameter->role == FERRY_REDUCE;
    if (kernel && is_new && parameter->type.letter && fy_may_be_type(p->token))
        parameter->default_type = fy_parse_type(p);
    else if (kernel && !parameter->role)
        parameter->value = fy_parse_choice(p);
    else
        fy_reject(p->attempt, p->previous->place,
                  "only a kernel's scalars can have defaults, and the type letters of its outputs");
}

/* What follows "inout reduce". To a helper, the array is a reduction like any other. */
static fy_reduction parse_reduction_into(fy_parser *p, const fy_kernel_syntax *kernel,
                                         ferry_role *role) {
    const fy_token *token = p->previous;
    fy_reduction reduction = parse_reduction(p);
    if (fy_finds_position(reduction))
        fy_reject(p->attempt, token->place,
                  "a position does not say what was found there, so it cannot be 'inout'");
    if (kernel && kernel->signature.is_pipeline)
        fy_reject(p->attempt, token->place,
                  "a pipeline's array is just 'inout'; put 'reduce' on the kernels that add to it");
    *role = kernel ? FERRY_INOUT : FERRY_REDUCE;
    return reduction;
}

/* parameter = (role | "inout" "reduce" reduction)? type declarator border? ("=" (choice | type))?
 */
static fy_declaration *parse_parameter(fy_parser *p, const fy_kernel_syntax *kernel) {
    ferry_role role = parse_role(p);
    fy_reduction reduction = role == FERRY_REDUCE ? parse_reduction(p) : FY_REDUCE_NONE;
    if (role == FERRY_INOUT && fy_accept(p, "reduce"))
        reduction = parse_reduction_into(p, kernel, &role);
    fy_declaration *parameter = fy_parse_declarator(p, fy_parse_type(p), parse_border_of_axis);
    parameter->role = role;
    parameter->reduction = reduction;
    if (kernel && !role && parameter->rank > 0)
        fy_reject(p->attempt, parameter->type.token->place,
                  "array '%s' needs a role before its type: in, out, inout or reduce",
                  parameter->name->text);
    if (fy_finds_position(reduction) && (parameter->rank > 0 || parameter->type.type != FERRY_I64))
        fy_reject(p->attempt, parameter->type.token->place,
                  "a position is one i64, as in 'reduce(%s) i64 %s'", reductions[reduction],
                  parameter->name->text);
    if (parameter->type.is_const && role > FERRY_IN)
        fy_reject(p->attempt, parameter->type.token->place, "an output cannot be const");
    const fy_token *border = p->token->kind == FY_TOKEN_NAME ? p->token : parameter->name;
    if (border == p->token)
        parse_border(p, parameter, 0, FERRY_MAX_RANK);
    if (parameter->borders)
        finish_borders(p, parameter, kernel, border->place);
    if (parameter->type.derivation && fy_is_array(parameter))
        fy_reject(p->attempt, parameter->type.token->place,
                  "an array parameter has a named type or a letter of its own");
    if (fy_accept(p, "="))
        parse_default(p, parameter, kernel);
    return parameter;
}

/* parameters = "(" ("void" | parameter ("," parameter)* ","?)? ")" */
static void parse_parameters(fy_parser *p, fy_definition *definition) {
    fy_expect(p, "(");
    if (fy_is(p->token->next, ")"))
        fy_accept(p, "void");
    for (fy_declaration **link = &definition->parameters; !fy_accept(p, ")");) {
        if (++definition->parameter_count > FY_MAX_PARAMETERS)
            fy_reject(p->attempt, p->token->place, "there may be at most %d parameters",
                      FY_MAX_PARAMETERS);
        *link = parse_parameter(p, definition->kernel);
        link = &(*link)->next;
        if (!fy_accept(p, ",") && !fy_is(p->token, ")"))
            fy_reject_token(p, "',' or ')'");
    }
}

/* Whether a `<=` comes before the `<` of the range that starts here. */
static bool has_lower_bound(const fy_token *token) {
    for (int depth = 0; depth >= 0 && token->kind != FY_TOKEN_END; token = token->next) {
        if (depth == 0 && (fy_is(token, "<") || fy_is(token, ",")))
            break;
        if (depth == 0 && fy_is(token, "<=") && fy_is(token->next->next, "<"))
            return true;
        depth += fy_is(token, "(") - fy_is(token, ")");
    }
    return false;
}

/* space = "for" "(" range ("," range)* ")"
 * range = (comparand "<=")? NAME "<" choice */
static void parse_space(fy_parser *p, fy_kernel_syntax *kernel) {
    fy_expect(p, "(");
    do {
        if (kernel->rank == FERRY_MAX_RANK)
            fy_reject(p->attempt, p->token->place, "a kernel has at most %d index variables",
                      FERRY_MAX_RANK);
        if (has_lower_bound(p->token)) {
            kernel->lower_bounds[kernel->rank] = fy_parse_comparand(p);
            fy_expect(p, "<=");
        }
        if (p->token->kind != FY_TOKEN_NAME || !fy_is(p->token->next, "<"))
            fy_reject(p->attempt, p->token->place,
                      "expected an index variable and its bound, as in 'for (y < h, x < w)'");
        kernel->indices[kernel->rank] = fy_expect_name(p, "an index variable");
        fy_take(p);
        kernel->bounds[kernel->rank++] = fy_parse_choice(p);
    } while (fy_accept(p, ","));
    fy_expect(p, ")");
}

/* group = "group" "(" choice ("," choice)* ")" */
static void parse_group(fy_parser *p, fy_kernel_syntax *kernel) {
    kernel->group = fy_take(p);
    fy_expect(p, "(");
    do {
        if (kernel->group_rank == kernel->rank)
            fy_reject(p->attempt, kernel->group->place,
                      "a group has at most one size for each index variable of a kernel's 'for', "
                      "as in 'for (y < h, x < w) group (16, 16)'");
        kernel->group_sizes[kernel->group_rank++] = fy_parse_choice(p);
    } while (fy_accept(p, ","));
    fy_expect(p, ")");
}

/* The source of the tokens that were taken since `token`, with each list's member for its name. */
static const char *quote_since(fy_parser *p, const fy_token *token) {
    fy_text text = {0};
    fy_text_append(&text, "", 0);
    for (; token != p->token; token = token->next) {
        const char *at = token->place.text + token->replaced;
        const char *end = token->next->place.text;
        if (token->replaced)
            fy_text_append(&text, token->text, (size_t)token->length);
        for (; at < end; at++) {
            if (strncmp(at, "...", 3) == 0)
                at += 2;
            else
                fy_text_append(&text, at, 1);
        }
    }
    char *kept = text.failed ? NULL : fy_arena_copy_text(p->attempt->arena, text.data, text.length);
    fy_text_free(&text);
    return fy_need(p->attempt, kept);
}

/* requirements = "requires" "(" choice ("," choice)* ")" */
static void parse_requirements(fy_parser *p, fy_requirement_syntax **link) {
    fy_expect(p, "(");
    do {
        const fy_token *start = p->token;
        *link = FY_MAKE(p->attempt, fy_requirement_syntax, 1);
        (*link)->condition = fy_parse_choice(p);
        (*link)->text = quote_since(p, start);
        link = &(*link)->next;
    } while (fy_accept(p, ","));
    fy_expect(p, ")");
}

static fy_definition *new_definition(fy_parser *p, fy_definition_kind kind, const fy_token *name) {
    fy_definition *definition = FY_MAKE(p->attempt, fy_definition, 1);
    definition->kind = kind;
    definition->name = name;
    return definition;
}

static void parse_body(fy_parser *p, fy_definition *definition) {
    p->parameters = definition->parameters;
    p->in_pipeline = definition->kernel && definition->kernel->signature.is_pipeline;
    definition->body = fy_parse_block(p);
    p->in_pipeline = false;
    definition->end = p->previous;
    p->parameters = NULL;
}

/* kernel   = "kernel" "void"? NAME parameters space? group? requirements? block
 * pipeline = "pipeline" "void"? NAME parameters (("as" | "with") "fft")? requirements? block */
static fy_definition *parse_kernel(fy_parser *p, bool is_pipeline) {
    if (++p->kernel_count > FY_MAX_KERNELS)
        fy_reject(p->attempt, p->token->place,
                  "a file has at most %d kernels and pipelines, counting each rank",
                  FY_MAX_KERNELS);
    fy_accept(p, "void");
    fy_definition *definition = new_definition(
        p, FY_DEFINES_KERNEL,
        fy_expect_name(p, is_pipeline ? "the pipeline's name" : "the kernel's name"));
    definition->kernel = FY_MAKE(p->attempt, fy_kernel_syntax, 1);
    definition->kernel->definition = definition;
    definition->kernel->signature.is_pipeline = is_pipeline;
    parse_parameters(p, definition);
    if (is_pipeline && fy_is(p->token, "for"))
        fy_reject(p->attempt, p->token->place, "a pipeline has no 'for'; each kernel has its own");
    fy_signature *signature = &definition->kernel->signature;
    if (is_pipeline && ((signature->is_transform = fy_accept(p, "as")) ||
                        (signature->uses_transforms = fy_accept(p, "with"))))
        fy_expect(p, "fft");
    if (fy_accept(p, "for"))
        parse_space(p, definition->kernel);
    if (fy_is(p->token, "group"))
        parse_group(p, definition->kernel);
    if (fy_accept(p, "requires"))
        parse_requirements(p, &definition->requirements);
    parse_body(p, definition);
    return definition;
}

/* helper = type NAME parameters (block | ";"); NULL for a prototype, which nothing needs */
static fy_definition *parse_helper(fy_parser *p, fy_type_syntax result) {
    fy_definition *definition =
        new_definition(p, FY_DEFINES_HELPER, fy_expect_name(p, "the helper's name"));
    definition->result = result;
    parse_parameters(p, definition);
    if (fy_accept(p, ";"))
        return NULL;
    if (fy_is(p->token, "for"))
        fy_reject(p->attempt, result.token->place,
                  "only a kernel has a 'for' after its parameters; write 'kernel %s(...)'",
                  definition->name->text);
    parse_body(p, definition);
    return definition;
}

/* constants = type declarators, where the type is const */
static fy_definition *parse_constants(fy_parser *p, fy_type_syntax type) {
    if (!type.is_const)
        fy_reject(p->attempt, type.token->place, "a variable at file scope must be const");
    if (type.letter)
        fy_reject(p->attempt, type.token->place, "a type letter means nothing at file scope");
    fy_definition *first = NULL, **link = &first;
    for (fy_declaration *constant = fy_parse_declarators(p, type); constant;
         constant = constant->next) {
        *link = new_definition(p, FY_DEFINES_CONSTANT, constant->name);
        (*link)->constant = constant;
        link = &(*link)->next;
    }
    return first;
}

/* definitions = kernel | pipeline | helper | constants | ";" */
static fy_definition *parse_definitions(fy_parser *p) {
    const fy_token *token = p->token;
    if (fy_accept(p, ";"))
        return NULL;
    if (fy_accept(p, "kernel") || fy_accept(p, "pipeline"))
        return parse_kernel(p, fy_is(token, "pipeline"));
    if (fy_is(token, "import"))
        fy_reject(p->attempt, token->place, "imports come first in a file");
    if (!fy_may_be_type(token)) {
        static const char *const words[] = {NULL, "kernel", "pipeline", "const", "void"};
        if (token->kind == FY_TOKEN_NAME)
            reject_word(p, words, FY_COUNT_OF(words),
                        "a kernel, a pipeline, a helper or a constant");
        fy_reject_token(p, "a kernel, a pipeline, a helper or a constant");
    }
    fy_type_syntax type = fy_parse_type(p);
    return fy_is(p->token->next, "(") ? parse_helper(p, type) : parse_constants(p, type);
}

/* Kernels that share a name differ in the rank of their first array. Helpers may differ in their
 * number of parameters instead. */
static void refuse_redefinition(fy_parser *p, const fy_definition *earlier,
                                const fy_definition *later) {
    const fy_token *name = later->name;
    int line = earlier->name->place.position.line;
    int rank = fy_first_rank(later), rank_before = fy_first_rank(earlier);
    if (earlier->file != later->file)
        fy_reject(p->attempt, name->place, "'%s' is already defined, on line %d of %s", name->text,
                  line, earlier->file->source.file);
    bool may_share = earlier->kind == later->kind && rank >= 0 && rank_before >= 0;
    bool has_more = earlier->kind == FY_DEFINES_HELPER && later->kind == FY_DEFINES_HELPER &&
                    rank == rank_before && later->parameter_count > earlier->parameter_count;
    if ((may_share && rank > rank_before) || has_more)
        return;
    if (fy_are_written_once(earlier, later))
        fy_reject(p->attempt, name->place,
                  "'%s' has lists, so the shape of its first array needs one that runs over the "
                  "same axes",
                  name->text);
    fy_reject(p->attempt, name->place, "'%s' is already defined, on line %d%s", name->text, line,
              may_share ? "; to share the name, its first array needs more axes" : "");
}

/* A call may come before its helper, and has to know which of its arguments may change. Those are
 * for the parameters that start with `inout` and have no brackets. */
static void find_references(const fy_token *token) {
    fy_name *helper = NULL;
    bool is_reference = false;
    const fy_token *previous = token;
    for (int depth = 0, number = 0; token->kind != FY_TOKEN_END; token = token->next) {
        if (depth == 1 && (fy_is(token, ",") || fy_is(token, ")"))) {
            if (helper && is_reference && number < FY_MAX_PARAMETERS)
                helper->references |= (unsigned __int128)1 << number;
            is_reference = false;
            number++;
        }
        if (depth == 0 && fy_is(token->next, "(")) {
            helper = fy_is(previous, "kernel") || fy_is(previous, "pipeline") ? NULL : token->name;
            number = 0;
        }
        helper = fy_is(token, "{") ? NULL : helper;
        is_reference = fy_is(token, "inout") || (is_reference && !fy_is(token, "["));
        depth += fy_is(token, "(") + fy_is(token, "{") - fy_is(token, ")") - fy_is(token, "}");
        previous = token;
    }
}

fy_definition **fy_parse_definitions(fy_parser *p, const fy_module_file *file,
                                     fy_definition **link) {
    find_references(p->token);
    while (p->token->kind != FY_TOKEN_END) {
        p->definition_number++;
        for (*link = parse_definitions(p); *link; link = &(*link)->next) {
            fy_name *name = (*link)->name->name;
            (*link)->file = file;
            (*link)->lower_rank = name->definition;
            if (name->definition)
                refuse_redefinition(p, name->definition, *link);
            name->definition = *link;
        }
    }
    return link;
}
