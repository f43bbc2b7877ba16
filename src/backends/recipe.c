/* A byte for the language, the options, one or more NULs, and the code. */
#include "backends/recipe.h"

#include "base/math.h"

#include <string.h>

enum { ALIGNMENT = 16 };

static size_t code_position(const char *options) {
    return (size_t)fy_round_up((int64_t)strlen(options) + 2, ALIGNMENT);
}

void fy_write_recipe(const fy_source *source, fy_text *recipe) {
    static const char zeros[ALIGNMENT];
    const char *options = source->options ? source->options : "";
    fy_text_print(recipe, "%c%s", '0' + source->language, options);
    fy_text_append(recipe, zeros, code_position(options) - 1 - strlen(options));
    fy_text_append(recipe, source->bytes, source->size);
}

fy_source fy_read_recipe(const fy_text *recipe) {
    const char *options = recipe->data + 1;
    size_t position = code_position(options);
    return (fy_source){.language = (ferry_language)(recipe->data[0] - '0'),
                       .bytes = recipe->data + position,
                       .size = recipe->length - position,
                       .options = options};
}
