#include "backends/cuda/driver.h"
#include "base/math.h"
#include "base/memory.h"
#include "base/process.h"

#include <nvrtc.h>
#include <stdio.h>

#define NVRTC_CALLS(X)                                                                             \
    X(nvrtcVersion)                                                                                \
    X(nvrtcGetErrorString)                                                                         \
    X(nvrtcCreateProgram)                                                                          \
    X(nvrtcDestroyProgram)                                                                         \
    X(nvrtcCompileProgram)                                                                         \
    X(nvrtcGetProgramLogSize)                                                                      \
    X(nvrtcGetProgramLog)                                                                          \
    X(nvrtcGetCUBINSize)                                                                           \
    X(nvrtcGetCUBIN)

#define POINTER(name) __typeof__(name) *(name);
#define SYMBOL(name) {#name, offsetof(struct calls, name)},

/* Left to itself the compiler fuses multiplies and adds differently on different paths through a
 * kernel, and results would depend on the batch. */
#define NO_CONTRACTION "--fmad=false"

static struct calls { NVRTC_CALLS(POINTER) } nvrtc;
static fy_failure load_failure;

static void load_once(void) {
    static const fy_symbol symbols[] = {NVRTC_CALLS(SYMBOL)};
    static const char *const names[] = {"libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so",
                                        "/usr/local/cuda/lib64/libnvrtc.so", NULL};
    if (fy_load_library(names, symbols, FY_COUNT_OF(symbols), &nvrtc) != FERRY_OK)
        fy_failure_keep(&load_failure,
                        FY_FAIL(FERRY_ERROR_NO_DEVICE,
                                "%s; install the CUDA toolkit, 12 or later, or add the folder of "
                                "its NVRTC to LD_LIBRARY_PATH",
                                ferry_message()));
}

ferry_status fy_nvrtc_describe(int architecture, fy_text *identity) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    FY_TRY(fy_failure_raise(&load_failure));
    int major = 0, minor = 0;
    nvrtc.nvrtcVersion(&major, &minor);
    fy_text_print(identity, "nvrtc %d.%d sm_%d " NO_CONTRACTION "\n", major, minor, architecture);
    return FERRY_OK;
}

static ferry_status refusal(nvrtcProgram program, nvrtcResult result) {
    size_t size = 0;
    char *log = nvrtc.nvrtcGetProgramLogSize(program, &size) ? NULL : fy_allocate(size + 1);
    if (log)
        nvrtc.nvrtcGetProgramLog(program, log);
    fy_set_message("NVRTC could not compile the generated code: %s\n%s",
                   nvrtc.nvrtcGetErrorString(result), log ? log : "");
    fy_free(log);
    return FERRY_ERROR_DEVICE;
}

static ferry_status build(nvrtcProgram program, int architecture, fy_text *binary) {
    char target[32];
    snprintf(target, sizeof target, "-arch=sm_%d", architecture);
    size_t size = 0;
    nvrtcResult result =
        nvrtc.nvrtcCompileProgram(program, 2, (const char *[]){target, NO_CONTRACTION});
    if (result != NVRTC_SUCCESS || (result = nvrtc.nvrtcGetCUBINSize(program, &size)))
        return refusal(program, result);
    char *cubin = fy_allocate(size);
    if (!cubin)
        return FY_OUT_OF_MEMORY();
    result = nvrtc.nvrtcGetCUBIN(program, cubin);
    fy_text_append(binary, cubin, size);
    fy_free(cubin);
    return result == NVRTC_SUCCESS ? FERRY_OK : refusal(program, result);
}

ferry_status fy_nvrtc_compile(int architecture, const char *source, fy_text *binary) {
    nvrtcProgram program = NULL;
    if (nvrtc.nvrtcCreateProgram(&program, source, "kernel.cu", 0, NULL, NULL) != NVRTC_SUCCESS)
        return FY_OUT_OF_MEMORY();
    ferry_status status = build(program, architecture, binary);
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
