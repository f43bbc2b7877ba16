#include "options.h"

#include <string.h>

static const struct {
    const char *name, *letter;
    const char *example; /* of its value; NULL for a flag */
} options[OPTION_COUNT] = {
    [OPTION_DEVICE] = {"--device", NULL, "cuda"},
    [OPTION_MEMORY] = {"--memory", NULL, "512M"},
    [OPTION_BATCH] = {"--batch", NULL, "16M"},
    [OPTION_LIMIT] = {"--limit", NULL, "copy_align=4"},
    [OPTION_STATS] = {"--stats", NULL, "stats.json"},
    [OPTION_TRACE] = {"--trace", NULL, "trace.json"},
    [OPTION_PROFILE] = {"--profile"},
    [OPTION_JSON] = {"--json"},
    [OPTION_FOR] = {"--for", NULL, "cuda"},
    [OPTION_HELP] = {"--help", "-h"},
    [OPTION_VERSION] = {"--version", "-V"},
};

const limit_field limit_fields[LIMIT_COUNT] = {
    {"offset_align", offsetof(ferry_limits, offset_align)},
    {"copy_align", offsetof(ferry_limits, copy_align)},
    {"max_binding", offsetof(ferry_limits, max_binding)},
    {"max_groups", offsetof(ferry_limits, max_groups)},
    {"max_buffer", offsetof(ferry_limits, max_buffer)},
    {"max_bindings", offsetof(ferry_limits, max_bindings)},
};

/* Cuts NAME=VALUE at the sign, and returns the value or NULL. */
static char *split_value(char *text) {
    char *sign = strchr(text, '=');
    if (!sign)
        return NULL;
    *sign = '\0';
    return sign + 1;
}

/* The library takes zero for its default, which is not what someone who types 0 means. */
static outcome parse_amount(const char *name, const char *text, uint64_t *amount) {
    TRY(check_usage(name, ferry_parse_size(text, amount)));
    return *amount > 0 ? SUCCEEDED : MISUSE("%s must be more than 0", name);
}

static outcome parse_limit(char *name, ferry_limits *limits) {
    const char *value = split_value(name);
    if (!value)
        return MISUSE("--limit takes NAME=VALUE, such as copy_align=4, not '%s'", name);
    fy_suggestion suggestion = {name};
    for (int i = 0; i < LIMIT_COUNT; i++) {
        if (strcmp(name, limit_fields[i].name) == 0)
            return parse_amount(name, value, limit_in(limits, &limit_fields[i]));
        fy_suggestion_offer(&suggestion, limit_fields[i].name);
    }
    return MISUSE(
        "unknown limit '%s' (there are offset_align, copy_align, max_binding, max_groups, max_buffer and max_bindings)%s",
        name, fy_suggestion_label(&suggestion).text);
}

static outcome find_option(const char *name, option *found) {
    fy_suggestion suggestion = {name};
    for (*found = 0; *found < OPTION_COUNT; ++*found) {
        const char *letter = options[*found].letter;
        if (strcmp(name, options[*found].name) == 0 || (letter && strcmp(name, letter) == 0))
            return SUCCEEDED;
        fy_suggestion_offer(&suggestion, options[*found].name);
    }
    return MISUSE("unknown option '%s'%s", name, fy_suggestion_label(&suggestion).text);
}

static outcome set_option(command_line *line, option which, char *value) {
    line->values[which] = value;
    switch (which) {
    case OPTION_DEVICE: line->device.device = value; return SUCCEEDED;
    case OPTION_MEMORY: return parse_amount("--memory", value, &line->device.memory);
    case OPTION_BATCH: return parse_amount("--batch", value, &line->device.batch);
    case OPTION_LIMIT: return parse_limit(value, &line->device.limits);
    default: return SUCCEEDED;
    }
}

/* Reads the option at `argv[*at]`, and steps over its value. */
static outcome parse_option(char **argv, int *at, command_line *line) {
    char *name = argv[*at], *value = split_value(name);
    option which;
    TRY(find_option(name, &which));
    const char *example = options[which].example;
    if (!example && value)
        return MISUSE("%s takes no value", name);
    if (!example) {
        line->values[which] = "";
        return SUCCEEDED;
    }
    if (!value && argv[*at + 1] && strncmp(argv[*at + 1], "--", 2) != 0)
        value = argv[++*at];
    if (!value || !value[0])
        return MISUSE("%s needs a value, as in %s %s", name, name, example);
    return set_option(line, which, value);
}

outcome parse_command_line(int argc, char **argv, command_line *line) {
    *line = (command_line){.words = argv + 1};
    bool options_ended = false;
    for (int at = 1; at < argc; at++) {
        if (options_ended || argv[at][0] != '-' || argv[at][1] == '\0')
            line->words[line->word_count++] = argv[at];
        else if (strcmp(argv[at], "--") == 0)
            options_ended = true;
        else
            TRY(parse_option(argv, &at, line));
    }
    return SUCCEEDED;
}

outcome check_options(const command_line *line, const char *command, unsigned allowed) {
    for (option which = 0; which < OPTION_COUNT; which++)
        if (line->values[which] && !(allowed & OPTION_BIT(which)))
            return MISUSE("%s does not apply to '%s'", options[which].name, command);
    return SUCCEEDED;
}

const char *take_word(command_line *line) {
    if (line->word_count == 0)
        return NULL;
    line->word_count--;
    return *line->words++;
}
