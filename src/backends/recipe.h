/* A result of `compile` that still needs its language and options, because `load` finishes the
 * work. Foreign source is kept so: it may include files that change, and only `load` is told its
 * entry. */
#ifndef FY_BACKENDS_RECIPE_H
#define FY_BACKENDS_RECIPE_H

#include "device/backend.h"

void fy_write_recipe(const fy_source *source, fy_text *recipe);

/* The source points into the recipe. It has options, if only empty ones, and its bytes are aligned
 * to 16 and followed by a NUL. */
fy_source fy_read_recipe(const fy_text *recipe);

#endif
