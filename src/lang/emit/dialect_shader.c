/* Shader C, which lang/shader.h defines. */
#include "lang/emit/dialect.h"

#define ATOMIC(name)                                                                               \
    ("${inline} ${type} ${name}(${pointer}at, ${type} x) { return " name                           \
     "(${memory}_${type}[(u32)at / ${size}u], x); }\n")

/* Other threads may be storing to the rest of the word. Several that store the same value to one
 * element leave that value. */
static const char store_part[] = "${inline} void ${name}(${pointer}at, ${type} x) {\n"
                                 "u32 mask = ((2u << ${top_bit}) - 1u) << (at & 3) * 8;\n"
                                 "u32 bits = (u32)x << (at & 3) * 8 & mask;\n"
                                 "atomic_and(${memory}_u32[at >> 2], bits | ~mask);\n"
                                 "atomic_or(${memory}_u32[at >> 2], bits);\n"
                                 "}\n";

/* Where neighbouring threads have neighbouring parts of a word, the first of them stores them all,
 * and with no atomics if that is the whole word. Bit `k` of `links` says that thread k + 1 stores
 * just after thread k. */
static const char store_together[] =
    "${inline} void ${name}(${pointer}at, ${type} x) {\n"
    "u32 links = ballot(shuffle_down(at, 1) == at + ${size});\n"
    "links &= ballot(true) >> 1;\n"
    "u32 word = (u32)x & (2u << ${top_bit}) - 1u;\n"
    "word |= shuffle_down(word, 1) << 8 * ${size};\n"
    "if (${size} == 1) word |= shuffle_down(word, 2) << 16;\n"
    "u32 lane = thread_number() & 31u, shift = (at & 3u) * 8u, later = links >> lane;\n"
    "if (shift != 0u && (links << 1 >> lane & 1u) != 0u) return;\n"
    "u32 mask = (later & 1u) == 0u ? (2u << ${top_bit}) - 1u\n"
    ": ${size} == 2 || (later & 6u) == 6u ? 0xffffffffu : (later & 2u) != 0u ? 0xffffffu : 0xffffu;\n"
    "mask <<= shift;\n"
    "word = word << shift & mask;\n"
    "if (mask == 0xffffffffu) {\n"
    "${memory}_u32[at >> 2] = word;\n"
    "} else {\n"
    "atomic_and(${memory}_u32[at >> 2], word | ~mask);\n"
    "atomic_or(${memory}_u32[at >> 2], word);\n"
    "}\n"
    "}\n";

/* Dekker's Fast2Sum: half the additions of the portable form, for when they are emulated. */
static const char sum_error[] = "${inline} ${type} ${name}(${type} a, ${type} b, ${type} sum) {\n"
                                "bool is_ordered = @to_bits(a) << 1 >= @to_bits(b) << 1;\n"
                                "return (is_ordered ? b : a) - (sum - (is_ordered ? a : b));\n"
                                "}\n";

static const char swap_if[] =
    "${inline} bool ${name}(${pointer}at, ${type} old, ${type} x) {\n"
    "return atomic_swap_if(${memory}_${type}[(u32)at / ${size}u], old, x);\n"
    "}\n";

const fy_dialect_table fy_dialect_shader = {
    .is_shader = true,
    .preamble = "",
    .function = "static inline",
    .long_suffix = "ll",
    .hints = {[FY_UNROLL] = "UNROLLED", [FY_UNROLL_A_LITTLE] = "", [FY_KEEP_ROLLED] = "ROLLED"},
    .math = "${name}_${type}",
    .exact_math = "",
    .global = "",
    .local = "",
    .unaliased = "",
    .entry = "UNIFORM(0) parameters p;\n\n"
             "void ${name}(void) {\n"
             "const u32 group = group_number();\n",
    .binding = "0",
    .thread = "(i32)thread_number()",
    .barrier = "group_barrier();",
    .shuffle = "shuffle_xor(${value}, ${bit})",
    .group_memory = "SHARED ",
    .helpers =
        {
            [FY_HELP_TO_BITS] = "",
            [FY_HELP_FROM_BITS] = "",
            [FY_HELP_MULTIPLY_ADD] =
                "${inline} ${type} ${name}(${type} a, ${type} b, ${type} c) { return fast_fma_${type}(a, b, c); }\n",
            [FY_HELP_LOAD_PART] =
                "${inline} ${type} ${name}(${pointer}at) { return (${type})(${memory}_u32[at >> 2] >> (at & 3) * 8); }\n",
            [FY_HELP_LOAD_CHANGING_PART] =
                "${inline} ${type} ${name}(${pointer}at) { return (${type})(atomic_get(${memory}_u32[at >> 2]) >> (at & 3) * 8); }\n",
            [FY_HELP_STORE_PART] = store_part,
            [FY_HELP_STORE_TOGETHER] = store_together,
            [FY_HELP_SUM_ERROR] = sum_error,
            [FY_HELP_ATOMIC_SWAP] = ATOMIC("atomic_swap"),
            [FY_HELP_ATOMIC_ADD] = ATOMIC("atomic_add"),
            [FY_HELP_ATOMIC_MAX] = ATOMIC("atomic_max"),
            [FY_HELP_ATOMIC_GET] =
                "${inline} ${type} ${name}(${pointer}at) { return atomic_get(${memory}_${type}[(u32)at / ${size}u]); }\n",
            [FY_HELP_ATOMIC_SWAP_IF] = swap_if,
            [FY_HELP_ATOMIC_AND] = ATOMIC("atomic_and"),
            [FY_HELP_ATOMIC_OR] = ATOMIC("atomic_or"),
            [FY_HELP_ATOMIC_XOR] = ATOMIC("atomic_xor"),
            [FY_HELP_PLACE_IN_WORD] = "${inline} i32 ${name}(${pointer}at) { return at & 3; }\n",
        },
};
