/* The prelude: small functions that give each operation its exact meaning. */
#include "lang/emit/writer.h"
#include "lang/functions.h"

#include <math.h>
#include <string.h>

#define UNARY(result) "$F $T $N($T a) { return " result "; }\n"
#define BINARY(result) "$F $T $N($T a, $T b) { return " result "; }\n"

/* A template calls another helper as @name, for its own type, or as @name:type. */
static const struct {
    const char *name, *text;
} helpers[FY_HELPER_COUNT] = {
    [FY_HELP_ADD] = {"add", BINARY("($T)(($U)a + ($U)b)")},
    [FY_HELP_SUBTRACT] = {"subtract", BINARY("($T)(($U)a - ($U)b)")},
    [FY_HELP_MULTIPLY] = {"multiply", BINARY("($T)(($U)a * ($U)b)")},
    [FY_HELP_DIVIDE_SIGNED] = {"divide", BINARY("b == 0 ? 0 : b == -1 ? ($T)(0 - ($U)a) : a / b")},
    [FY_HELP_DIVIDE_UNSIGNED] = {"divide", BINARY("b == 0 ? 0 : a / b")},
    [FY_HELP_REMAINDER_SIGNED] = {"remainder", BINARY("b == 0 || b == -1 ? 0 : a % b")},
    [FY_HELP_REMAINDER_UNSIGNED] = {"remainder", BINARY("b == 0 ? 0 : a % b")},
    [FY_HELP_SHIFT_LEFT] = {"shift_left", BINARY("($T)(($U)a << (b & $B))")},
    [FY_HELP_SHIFT_RIGHT] = {"shift_right", BINARY("a >> (b & $B)")},
    [FY_HELP_ABS] = {"abs", UNARY("a < 0 ? ($T)(0 - ($U)a) : a")},
    [FY_HELP_MIN] = {"min", BINARY("a < b ? a : b")},
    [FY_HELP_MAX] = {"max", BINARY("a > b ? a : b")},
    [FY_HELP_MIN_FLOAT] = {"min", BINARY("a != a ? a : a < b ? a : b")},
    [FY_HELP_MAX_FLOAT] = {"max", BINARY("a != a ? a : a > b ? a : b")},
    [FY_HELP_MIN_NUMBER] = {"fmin", BINARY("b != b ? a : a < b ? a : b")},
    [FY_HELP_MAX_NUMBER] = {"fmax", BINARY("b != b ? a : a > b ? a : b")},
    [FY_HELP_TO_BITS] = {"to_bits"},
    [FY_HELP_FROM_BITS] = {"from_bits"},
    [FY_HELP_FROM_HALF] =
        {"from_half", "$F f32 $N(f16 x) {\n"
                      "u32 size = x & 0x7fffu;\n"
                      "u32 tiny = @to_bits((f32)(i32)size * (1.0f / 16777216.0f));\n"
                      "u32 other = (size << 13) + (size >= 0x7c00u ? 0x70000000u : 0x38000000u);\n"
                      "return @from_bits((size < 0x400u ? tiny : other) | (x & 0x8000u) << 16);\n"
                      "}\n"},
    [FY_HELP_TO_HALF] =
        {"to_half", "$F f16 $N(f32 x) {\n"
                    "u32 size = @to_bits(x) & 0x7fffffffu;\n"
                    "u32 tiny = @to_bits(@from_bits(size) + 0.5f) - 0x3f000000u;\n"
                    "u32 normal = (size - 0x37fff001u + (size >> 13 & 1u)) >> 13;\n"
                    "u32 huge = size > 0x7f800000u ? 0x7e00u : 0x7c00u;\n"
                    "u32 bits = size < 0x38800000u ? tiny : size < 0x477ff000u ? normal : huge;\n"
                    "return (f16)(bits | (@to_bits(x) >> 16 & 0x8000u));\n"
                    "}\n"},
    /* An f32 that rounds to the same f16 as the f64 does. */
    [FY_HELP_ROUND_TO_ODD] = {"round_to_odd",
                              "$F f32 $N(f64 x) {\n"
                              "f32 near = (f32)x;\n"
                              "if (x != x || (f64)near == x) return near;\n"
                              "u32 too_far = ((f64)near > x) == (x > 0.0) ? 1u : 0u;\n"
                              "return @from_bits((@to_bits(near) - too_far) | 1u);\n"
                              "}\n"},

    /* Where `n` is 0 these give any index, and it fails the check that follows. */
    [FY_HELP_CLAMP] = {"clamp", "$F $T $N($T i, $T n) { return i < 0 ? 0 : i < n ? i : n - 1; }\n"},
    [FY_HELP_WRAP] = {"wrap", "$F $T $N($T i, $T n) {\n"
                              "if (($U)i < ($U)n || n == 0) return i;\n"
                              "$T rest = i % n;\n"
                              "return rest < 0 ? rest + n : rest;\n"
                              "}\n"},
    [FY_HELP_MIRROR] = {"mirror", "$F $T $N($T i, $T n) {\n"
                                  "$U at = ($U)(i < 0 ? ~i : i), period = 2 * ($U)n;\n"
                                  "if (at < ($U)n || n == 0) return ($T)at;\n"
                                  "at %= period;\n"
                                  "return ($T)(at < ($U)n ? at : period - 1 - at);\n"
                                  "}\n"},
    [FY_HELP_REFLECT] = {"reflect", "$F $T $N($T i, $T n) {\n"
                                    "$U at = i < 0 ? 0 - ($U)i : ($U)i, period = 2 * ($U)n - 2;\n"
                                    "if (at < ($U)n) return ($T)at;\n"
                                    "if (n <= 1) return 0;\n"
                                    "at %= period;\n"
                                    "return ($T)(at < ($U)n ? at : period - at);\n"
                                    "}\n"},

    [FY_HELP_PAIR] = {"make", "typedef struct { f64 hi, lo; } pair;\n"
                              "$F pair $N(f64 hi, f64 lo) {\n"
                              "pair both = {hi, lo};\n"
                              "return both;\n"
                              "}\n"},
    /* Knuth's TwoSum. `lo` means nothing once either half is not finite. */
    [FY_HELP_ADD_PAIRS] =
        {"sum", "$F pair $N(pair a, pair b) {\n"
                "f64 hi = a.hi + b.hi, taken = hi - a.hi;\n"
                "return @make(hi, a.lo + (b.lo + ((a.hi - (hi - taken)) + (b.hi - taken))));\n"
                "}\n"},
    /* See fy_write_finisher(), which undoes this. */
    [FY_HELP_KEY] = {"key",
                     "$F $U $N($T x) {\n"
                     "$U sign = ($U)1 << $B, fraction = ~($U)0 >> (sizeof x == 4 ? 9 : 12);\n"
                     "$U bits = x != x ? ~sign - fraction / 2 : @to_bits(x);\n"
                     "return (bits ^ (sign | (0 - (bits >> $B)))) - fraction;\n"
                     "}\n"},
    [FY_HELP_COMPARE_AND_SWAP] = {"compare_and_swap"},
    [FY_HELP_ATOMIC_ADD] = {"atomic_add"},
    [FY_HELP_ATOMIC_ADD_FLOAT] = {"atomic_add_float"},
    [FY_HELP_ATOMIC_ADD_PAIR] =
        {"atomic_sum", "$F void $N(char *at, pair x) {\n"
                       "f64 lo = @sum(@make(@atomic_add_float:f64(at, x.hi), 0.0), x).lo;\n"
                       "if (lo != 0.0) @atomic_add_float:f64(at + 8, lo);\n"
                       "}\n"},
    [FY_HELP_ATOMIC_MAX] = {"atomic_max"},
    [FY_HELP_ATOMIC_MULTIPLY] = {"atomic_multiply",
                                 "$F void $N(char *at, $T x) {\n"
                                 "for ($T old = 0, guess = 1; old != guess;) {\n"
                                 "guess = old;\n"
                                 "old = @compare_and_swap(at, guess, (guess ^ 1) * x ^ 1);\n"
                                 "}\n"
                                 "}\n"},
    [FY_HELP_ATOMIC_MULTIPLY_FLOAT] =
        {"atomic_multiply_float",
         "$F void $N(char *at, f64 x) {\n"
         "for (u64 one = @to_bits(1.0), old = 0, guess = 1; old != guess;) {\n"
         "guess = old;\n"
         "old = @compare_and_swap:u64(at, guess, @to_bits(@from_bits(guess ^ one) * x) ^ one);\n"
         "}\n"
         "}\n"},
    [FY_HELP_EXCHANGE] = {"exchange"},
    [FY_HELP_EXCHANGE_PAIR] = {"exchange_both", "$F pair $N(pair x, i32 bit) {\n"
                                                "f64 hi = @exchange:f64(x.hi, bit);\n"
                                                "return @make(hi, @exchange:f64(x.lo, bit));\n"
                                                "}\n"},
};

/* True the first time that it is asked about a name. */
static bool is_new(fy_writer *writer, const char *name) {
    const char *entry = fy_string(writer, " %s ", name);
    if (writer->defined.data && strstr(writer->defined.data, entry))
        return false;
    fy_text_print(&writer->defined, "%s", entry);
    writer->failed |= writer->defined.failed;
    return !writer->failed;
}

static bool is_word(const char *text, size_t length, const char *word) {
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

/* Defines the helper that `*text` names after its `@`, and steps past that name. */
static const char *use_reference(fy_writer *writer, const char **text, ferry_type type) {
    const char *name = *text + 1;
    size_t length = strcspn(name, ":(");
    *text = strchr(name, '(');
    for (ferry_type named = FERRY_BOOL; name[length] == ':' && named < FY_PAIR; named++)
        if (is_word(name + length + 1, *text - name - length - 1, fy_type_word(named)))
            type = named;
    fy_helper helper = 0;
    while (helper + 1 < FY_HELPER_COUNT && !is_word(name, length, helpers[helper].name))
        helper++;
    return fy_use(writer, helper, type);
}

const char *fy_use(fy_writer *writer, fy_helper helper, ferry_type type) {
    const char *name = fy_string(writer, "%s_%s", helpers[helper].name, fy_type_word(type));
    if (!is_new(writer, name))
        return name;
    const char *text = writer->dialect->helpers[helper];
    text = FY_FILL(writer, text ? text : helpers[helper].text, "FNTUB", writer->dialect->function,
                   name, fy_type_word(type), fy_type_word(fy_unsigned_type(type)),
                   ferry_type_size(type) == 8 ? "63" : "31");
    const char *done = "";
    for (const char *mark; (mark = strchr(text, '@'));) {
        done = fy_string(writer, "%s%.*s", done, (int)(mark - text), text);
        text = mark;
        done = fy_string(writer, "%s%s", done, use_reference(writer, &text, type));
    }
    fy_text_print(&writer->prelude, "%s%s", done, text);
    return name;
}

const char *fy_use_saturation(fy_writer *writer, ferry_type from, ferry_type to) {
    const char *name = fy_string(writer, "%s_to_%s", fy_type_word(from), fy_type_word(to));
    if (!is_new(writer, name))
        return name;
    bool is_signed = fy_is_signed_integer(to);
    int bits = 8 * (int)ferry_type_size(to) - is_signed;
    uint64_t most = UINT64_MAX >> (64 - bits);
    double limit = ldexp(1, bits);
    /* Small types are chosen among as i32, which vectorises. */
    ferry_type via = bits < 31 ? FERRY_I32 : to;
    const char *text =
        is_signed
            ? "$F $T $N($S x) { return ($T)(x >= $H ? $M : x > -$H ? ($V)x : x == x ? -$M - 1 : 0); }\n"
            : "$F $T $N($S x) { return ($T)(x >= $H ? $M : x > 0 ? ($V)x : 0); }\n";
    text = FY_FILL(writer, text, "FNTSVHM", writer->dialect->function, name, fy_type_word(to),
                   fy_type_word(from), fy_type_word(via),
                   fy_literal(writer, from, (fy_number){.f = limit}),
                   fy_literal(writer, via, (fy_number){.u = most}));
    fy_text_print(&writer->prelude, "%s", text);
    return name;
}

static bool is_exact(fy_function function) {
    return function == FY_FN_SQRT || function == FY_FN_FLOOR || function == FY_FN_CEIL ||
           function == FY_FN_TRUNC || function == FY_FN_ROUND || function == FY_FN_RINT ||
           function == FY_FN_COPYSIGN || function == FY_FN_FMA;
}

const char *fy_use_math(fy_writer *writer, int function, ferry_type type) {
#define DESCRIBE(id, name, operands) [FY_FN_##id] = {#name, operands},
    static const struct {
        const char *name;
        int operands;
    } functions[] = {FY_FUNCTIONS(DESCRIBE)};
#undef DESCRIBE
    /* C's leave the choice between -0 and +0 to the compiler, which may differ between paths. */
    if (function == FY_FN_FMIN || function == FY_FN_FMAX)
        return fy_use(writer, function == FY_FN_FMIN ? FY_HELP_MIN_NUMBER : FY_HELP_MAX_NUMBER,
                      type);
    const fy_dialect_table *dialect = writer->dialect;
    const char *name = fy_string(writer, "%s%s%s", is_exact(function) ? dialect->exact_math : "",
                                 functions[function].name, type == FERRY_F32 ? "f" : "");
    if (dialect->declare_math && !is_exact(function) && is_new(writer, name)) {
        const char *word = fy_type_word(type), *parameters = word;
        for (int i = 1; i < functions[function].operands; i++)
            parameters = fy_string(writer, "%s, %s", parameters, word);
        fy_text_print(&writer->prelude, "%s",
                      FY_FILL(writer, dialect->declare_math, "TNP", word, name, parameters));
    }
    return name;
}
