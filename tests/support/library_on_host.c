#include "support/library_on_host.h"

#include "support/shader_builtins.h"

#include "lang/library/special_f32.h"
#include "lang/library/special_f64.h"
#include "support/flushing.h"

/* The emitter writes these itself. */
#define fmin_f32 fminf
#define fmax_f32 fmaxf
#define fmin_f64 fmin
#define fmax_f64 fmax

#define CALL_1(name) (single ? call_unary(flush, name##_f32, a) : name##_f64(x[0]))
#define CALL_2(name) (single ? call_binary(flush, name##_f32, a, b) : name##_f64(x[0], x[1]))
#define CALL_3(name)                                                                               \
    (single ? call_ternary(flush, name##_f32, a, b, c) : name##_f64(x[0], x[1], x[2]))
#define CASE(id, name, operands)                                                                   \
    case FY_FN_##id: return CALL_##operands(name);

double library_result(fy_function function, const math_case *at, bool flush) {
    const f64 *x = at->operands;
    f32 a = (f32)x[0], b = (f32)x[1], c = (f32)x[2];
    bool single = at->type == FERRY_F32;
    switch (function) {
        FY_FUNCTIONS(CASE)
    default: return NAN;
    }
}
