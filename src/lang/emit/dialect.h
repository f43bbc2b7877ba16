/* All that differs between the languages that are emitted.
 *
 * In a template, `$` and a letter stand for what its comment lists. Templates are not indented. */
#ifndef FY_LANG_EMIT_DIALECT_H
#define FY_LANG_EMIT_DIALECT_H

#include "lang/emit.h"

/* Functions of the prelude, each defined for a type when first used. In their templates $F is the
 * dialect's `function`, $N the name, $T the type, $U the unsigned type of its size and $B the
 * number of its highest bit. */
typedef enum fy_helper {
    FY_HELP_ADD,
    FY_HELP_SUBTRACT,
    FY_HELP_MULTIPLY,
    FY_HELP_DIVIDE_SIGNED,
    FY_HELP_DIVIDE_UNSIGNED,
    FY_HELP_REMAINDER_SIGNED,
    FY_HELP_REMAINDER_UNSIGNED,
    FY_HELP_SHIFT_LEFT,
    FY_HELP_SHIFT_RIGHT,
    FY_HELP_ABS,
    FY_HELP_MIN,
    FY_HELP_MAX,
    FY_HELP_MIN_FLOAT,
    FY_HELP_MAX_FLOAT,
    FY_HELP_MIN_NUMBER,
    FY_HELP_MAX_NUMBER,
    FY_HELP_TO_BITS,
    FY_HELP_FROM_BITS,
    FY_HELP_FROM_HALF,
    FY_HELP_TO_HALF,
    FY_HELP_ROUND_TO_ODD,

    FY_HELP_CLAMP,
    FY_HELP_WRAP,
    FY_HELP_MIRROR,
    FY_HELP_REFLECT,

    FY_HELP_PAIR,
    FY_HELP_ADD_PAIRS,
    FY_HELP_KEY,
    FY_HELP_COMPARE_AND_SWAP, /* returns what was there */
    FY_HELP_ATOMIC_ADD,       /* the same */
    FY_HELP_ATOMIC_ADD_FLOAT, /* the same */
    FY_HELP_ATOMIC_ADD_PAIR,
    FY_HELP_ATOMIC_MAX,
    FY_HELP_ATOMIC_MULTIPLY,
    FY_HELP_ATOMIC_MULTIPLY_FLOAT,
    FY_HELP_EXCHANGE, /* with the thread whose number differs in one bit; all threads call it */
    FY_HELP_EXCHANGE_PAIR,
    FY_HELPER_COUNT
} fy_helper;

typedef struct fy_dialect_table {
    bool is_gpu;
    const char *preamble; /* defines the types under Ferry's names; f16 holds the bits */
    const char *function; /* qualifies a helper */
    const char *cast;     /* $T type, $V value */
    const char *long_suffix;
    const char *load;  /* $T type, $A address */
    const char *store; /* the same, and $V value */
    const char *unroll, *keep_rolled;

    const char *exact_math;   /* goes before a math function whose result IEEE 754 fixes */
    const char *declare_math; /* any other, if need be: $T type, $N name, $P parameters */

    const char *unaliased; /* qualifies a pointer */
    const char *run;       /* qualifies the function that holds the kernel */
    /* Calls it. $N name, $B the bindings as parameters, $A the arrays as arguments. */
    const char *entry;
    const char *binding; /* $I number */

    const char *thread, *barrier; /* GPUs alone */
    const char *group_memory;     /* qualifies an array that a group's threads share */
    int stage_bytes;              /* how much of that reductions may take */

    const char *helpers[FY_HELPER_COUNT]; /* where there is no portable one, or a better one */
} fy_dialect_table;

/* For the preambles of C and its near relations. */
#define FY_C_TYPES                                                                                 \
    "typedef signed char i8;\n"                                                                    \
    "typedef short i16;\n"                                                                         \
    "typedef int i32;\n"                                                                           \
    "typedef long long i64;\n"                                                                     \
    "typedef unsigned char u8;\n"                                                                  \
    "typedef unsigned short u16, f16;\n"                                                           \
    "typedef unsigned u32;\n"                                                                      \
    "typedef unsigned long long u64;\n"                                                            \
    "typedef float f32;\n"                                                                         \
    "typedef double f64;\n"

extern const fy_dialect_table fy_dialect_c, fy_dialect_cuda;

#endif
