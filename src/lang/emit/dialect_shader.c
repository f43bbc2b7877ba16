/* Shader C, which lang/shader.h defines. */
#include "lang/emit/dialect.h"

#define WORD "$S_u32[at >> 2]"
#define ATOMIC(name) "$F $T $N($Pat, $T x) { return " name "($S_$T[(u32)at / $Zu], x); }\n"

/* Other threads may be storing to the rest of the word. Several that store the same value to one
 * element leave that value. */
static const char store_part[] = "$F void $N($Pat, $T x) {\n"
                                 "u32 mask = ((2u << $B) - 1u) << (at & 3) * 8;\n"
                                 "u32 bits = (u32)x << (at & 3) * 8 & mask;\n"
                                 "atomic_and(" WORD ", bits | ~mask);\n"
                                 "atomic_or(" WORD ", bits);\n"
                                 "}\n";

const fy_dialect_table fy_dialect_shader = {
    .is_gpu = true,
    .is_terse = true,
    .is_shader = true,
    .preamble = "",
    .function = "static inline",
    .cast = "($T)$V",
    .long_suffix = "ll",
    .unroll = "#pragma unroll",
    .keep_rolled = "#pragma unroll 1",
    .math = "$N_$T",
    .exact_math = "",
    .global = "",
    .local = "",
    .unaliased = "",
    .entry = "UNIFORM(0) parameters p;\n\n"
             "void $N(void) {\n"
             "const u32 group = group_number();\n",
    .binding = "0",
    .thread = "(i32)thread_number()",
    .barrier = "group_barrier();",
    .group_memory = "SHARED ",
    .group_bytes = 16 << 10,
    .helpers =
        {
            [FY_HELP_TO_BITS] = "",
            [FY_HELP_FROM_BITS] = "",
            [FY_HELP_LOAD_PART] = "$F $T $N($Pat) { return ($T)(" WORD " >> (at & 3) * 8); }\n",
            [FY_HELP_LOAD_CHANGING_PART] =
                "$F $T $N($Pat) { return ($T)(atomic_get(" WORD ") >> (at & 3) * 8); }\n",
            [FY_HELP_LOAD_WORD] = "$F u32 $N($Pat) { return " WORD "; }\n",
            [FY_HELP_LOAD_WORDS] =
                "$F u64 $N($Pat) { return (u64)$S_u32[(at >> 2) + 1] << 32 | " WORD "; }\n",
            [FY_HELP_STORE_PART] = store_part,
            [FY_HELP_STORE_WORD] = "$F void $N($Pat, u32 x) { " WORD " = x; }\n",
            [FY_HELP_STORE_WORDS] = "$F void $N($Pat, u64 x) {\n" WORD " = (u32)x;\n"
                                    "$S_u32[(at >> 2) + 1] = (u32)(x >> 32);\n"
                                    "}\n",
            [FY_HELP_ATOMIC_SWAP] = ATOMIC("atomic_swap"),
            [FY_HELP_ATOMIC_ADD] = ATOMIC("atomic_add"),
            [FY_HELP_ATOMIC_MAX] = ATOMIC("atomic_max"),
        },
};
