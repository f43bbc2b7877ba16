#include "backends/cuda/cufft_library.h"

#include "base/math.h"
#include "base/process.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#define SYMBOL(name, ...) {#name, offsetof(fy_cufft, name)},

/* Takes the first `length` characters of `folder`. */
static bool load(const char *folder, size_t length, const char *within, int release,
                 fy_cufft *calls) {
    static const fy_library_symbol symbols[] = {FY_CUFFT_CALLS(SYMBOL)};
    char path[PATH_MAX];
    return snprintf(path, sizeof path, "%.*s%slibcufft.so.%d", (int)length, folder, within,
                    release - 1) < PATH_MAX &&
           fy_load_library((const char *[]){path, NULL}, symbols, FY_COUNT_OF(symbols), calls) ==
               FERRY_OK;
}

/* NVIDIA's wheels for CUDA 12 have a folder each, and those for CUDA 13 share one. */
static bool load_near(const fy_nvrtc *compiler, int release, fy_cufft *calls) {
    static const char *const places[] = {"/", "/../../cufft/lib/", "/../../cu13/lib/"};
    void *function = NULL;
    memcpy(&function, &compiler->calls->nvrtcVersion, sizeof function);
    Dl_info found;
    const char *end = dladdr(function, &found) ? strrchr(found.dli_fname, '/') : NULL;
    for (int i = 0; end && i < FY_COUNT_OF(places); i++)
        if (load(found.dli_fname, (size_t)(end - found.dli_fname), places[i], release, calls))
            return true;
    return false;
}

bool fy_cufft_load(int release, const fy_nvrtc *compiler, fy_cufft *calls) {
    bool is_loaded = load("", 0, "", release, calls) || load_near(compiler, release, calls);
    for (int i = 0; i < FY_CUDA_TOOLKITS && !is_loaded; i++) {
        const char *toolkit = fy_cuda_toolkit(i);
        is_loaded = toolkit && load(toolkit, strlen(toolkit), "/lib64/", release, calls);
    }
    return is_loaded;
}
