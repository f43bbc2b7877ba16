#include "support/flushing.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

static void set_flushing(bool flush) {
    const unsigned results_and_operands = 0x8040;
    _mm_setcsr((_mm_getcsr() & ~results_and_operands) | (flush ? results_and_operands : 0));
}
#elif defined(__aarch64__)
static void set_flushing(bool flush) {
    const unsigned long flush_to_zero = 1ul << 24;
    unsigned long control;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    control = (control & ~flush_to_zero) | (flush ? flush_to_zero : 0);
    __asm__ volatile("msr fpcr, %0" : : "r"(control) : "memory");
}
#else
#error "the tests do not know how to flush denormals on this processor"
#endif

float call_unary(bool flush, float (*function)(float), float a) {
    set_flushing(flush);
    float result = function(a);
    set_flushing(false);
    return result;
}

float call_binary(bool flush, float (*function)(float, float), float a, float b) {
    set_flushing(flush);
    float result = function(a, b);
    set_flushing(false);
    return result;
}

float call_ternary(bool flush, float (*function)(float, float, float), float a, float b, float c) {
    set_flushing(flush);
    float result = function(a, b, c);
    set_flushing(false);
    return result;
}
