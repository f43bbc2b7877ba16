/* Turns generated C into a function in this process, with the system's compiler. */
#ifndef FY_BACKENDS_CPU_NATIVE_H
#define FY_BACKENDS_CPU_NATIVE_H

#include "base/text.h"

typedef struct fy_native_kernel {
    void *library;
    void (*run)(const void *parameters, char *const *bindings, int64_t group);
} fy_native_kernel;

/* Appends all but the source that decides the binary: compiler, flags and CPU. It starts no
 * process. The compiler is $FERRY_CC, else the first of cc, gcc and clang on $PATH. */
ferry_status fy_native_describe(fy_text *identity);

/* Appends the bytes of a shared library. */
ferry_status fy_native_compile(const char *source, fy_text *binary);

ferry_status fy_native_load(const fy_text *binary, fy_native_kernel *kernel);
void fy_native_unload(fy_native_kernel *kernel);

#endif
