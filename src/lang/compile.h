/* From source text to IR. */
#ifndef FY_LANG_COMPILE_H
#define FY_LANG_COMPILE_H

#include "base/status.h"
#include "lang/guards.h"
#include "lang/type_rule.h"

/* A parsed source file, with those that it imports. Immutable, so threads may share it. */
typedef struct fy_module fy_module;

typedef struct fy_array_parameter {
    const char *name;
    ferry_role role;
    ferry_type type; /* 0 for a type letter */
    char letter;
    int rank;
    int extents[FERRY_MAX_RANK]; /* the scalar that an axis names bare, else -1 */
    fy_reduction reduction;
    fy_type_rule default_type; /* for its letter, if no array that is passed has that */
    int position;              /* among the declared parameters */
} fy_array_parameter;

typedef struct fy_scalar_parameter {
    const char *name;
    ferry_role role; /* FERRY_SCALAR, or FERRY_EXTENT, which is i64 */
    fy_type_rule rule;
    bool is_const;
    ferry_scalar default_value;                     /* its type is 0 if there is none */
    const struct fy_scalar_parameter *default_from; /* an earlier scalar, or an extent */
} fy_scalar_parameter;

static inline bool fy_has_default(const fy_scalar_parameter *scalar) {
    return scalar->default_value.type != 0 || scalar->default_from;
}

/* A kernel's parameters. Declared scalars come first, then extent names. Owned by the module. */
typedef struct fy_signature {
    const char *name;
    int array_count, scalar_count;
    fy_array_parameter arrays[FY_MAX_ARRAYS];
    fy_scalar_parameter scalars[FY_MAX_SCALARS];
    const struct fy_kernel_syntax *syntax;
    bool is_pipeline;
    bool is_transform, uses_transforms; /* it is declared `as fft`; `with fft` */
    /* The next of this name. It has the same arrays, the first with fewer axes, and no scalar that
     * this lacks. */
    const struct fy_signature *lower_rank;
} fy_signature;

/* These two reductions are the front end's own: the IR has a `min` of i64 in their place. */
static inline bool fy_finds_position(int reduction) {
    return reduction == FERRY_REDUCE_ARGMIN || reduction == FERRY_REDUCE_ARGMAX;
}

/* The number of the first array that takes a position, or -1. */
static inline int fy_position_array(const fy_signature *signature) {
    for (int i = 0; i < signature->array_count; i++)
        if (fy_finds_position(signature->arrays[i].reduction))
            return i;
    return -1;
}

/* What is compiled into one instance of a kernel. Unused entries are zero, so it can be a key. */
typedef struct fy_specials {
    ferry_type letters[FY_LETTER_COUNT];
    fy_number constants[FY_MAX_SCALARS]; /* of const scalars, in their types */
    uint64_t fixed_scalars; /* a bit for each other scalar or extent that is among those */
    fy_guards guards;
} fy_specials;

/* Copies what it needs of `text` and `file`. */
ferry_status fy_module_parse(const char *text, size_t length, const char *file, fy_module **module);
ferry_status fy_module_of_source(const ferry_source *source, fy_module **module);
void fy_module_free(fy_module *module);

/* Sets the path and text of one of the files that it imports. False past the last. */
bool fy_module_import(const fy_module *module, size_t index, ferry_source *source);

/* The path of the file that defines it, or the standard kernel whose source does. */
const char *fy_home_of(const fy_signature *signature);

/* Whether it is a pipeline that has a loop, a swap, a part of an array or an `if` on an element, or
 * calls one that does. */
bool fy_has_control(const fy_signature *signature);

/* The module's kernels and pipelines have numbers, which each parse of its source gives alike. The
 * second gives NULL for a number that none has. */
int fy_number_of_signature(const fy_module *module, const fy_signature *signature);
const fy_signature *fy_signature_of_number(const fy_module *module, int number);

/* Follows first calls down to a kernel, from what has been lowered. NULL if they reach none. */
const fy_signature *fy_first_kernel(const fy_signature *signature);

/* Finds a kernel or a pipeline, and reports any error in it or its callees that does not depend on
 * specials. A NULL `name` means the only pipeline that no other calls, else the only kernel. */
ferry_status fy_module_find(const fy_module *module, const char *name,
                            const fy_signature **signature);

/* Checks and lowers one instance. But for a pipeline's callees, the result does not refer to the
 * module, and still has to pass through fy_analyse(). */
ferry_status fy_lower(const fy_module *module, const fy_signature *signature,
                      const fy_specials *specials, fy_ir **ir);
void fy_ir_free(fy_ir *ir);

/* The value of an array's shape or an index's bound. False if 64 bits overflow on the way. */
bool fy_evaluate_extent(const fy_expr *expr, const fy_number *scalars, int64_t *extent);

/* The value of an expression of constants and scalars, as ferry_arg takes it. False likewise. */
bool fy_evaluate_scalar(const fy_expr *expr, const fy_number *scalars, ferry_scalar *value);

#endif
