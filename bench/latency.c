/* The time of the smallest calls, beside the CUDA driver's own. It prints one line of JSON, in
 * microseconds:
 *     bench_latency cuda[:N] */
#include "base/status.h"
#include "timing.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef FY_HAS_CUDA
#include "backends/cuda/driver.h"
#include "ferry/native.h"

enum { N = 1024, GROUP = 256, REPEATS = 2001 };

static const char add_source[] = "kernel add(inout u32 a[n], u32 k) for (i < n) { a[i] += k; }";

/* The same, for N elements. */
static const char add_ptx[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry add(.param .u64 a, .param .u32 k) {\n"
    "  .reg .u32 %r<5>; .reg .u64 %a<3>;\n"
    "  mov.u32 %r0, %ctaid.x; mov.u32 %r1, %ntid.x; mov.u32 %r2, %tid.x;\n"
    "  mad.lo.u32 %r0, %r0, %r1, %r2; mul.wide.u32 %a0, %r0, 4;\n"
    "  ld.param.u64 %a1, [a]; add.u64 %a2, %a1, %a0;\n"
    "  ld.u32 %r3, [%a2]; ld.param.u32 %r4, [k]; add.u32 %r3, %r3, %r4; st.u32 [%a2], %r3;\n"
    "  ret;\n}\n";

/* Each side works on 4 KiB of its own, in pageable memory. */
typedef struct sides {
    uint32_t own[N], bare[N];
    ferry_context *context;
    ferry_array *array;
    ferry_kernel *kernel;
    CUdeviceptr address;
    CUfunction function;
    CUstream stream;
} sides;

typedef struct row {
    const char *name;
    enum { UPLOAD, LAUNCH, LAUNCH_WITH_NEW_SCALAR } call;
    bool counts_wait;
} row;

static void insist_cuda(CUresult result) {
    insist(fy_cuda_check(result, "calling the driver"));
}

static double time_ferry(sides *both, row what, uint32_t k) {
    if (what.call == UPLOAD) {
        insist(ferry_overwrite(both->array));
        both->own[k % N] += k;
    }
    ferry_arg args[] = {{"a", both->array}, {"k", .scalar = ferry_uint(k)}};
    double start = now();
    insist(what.call == UPLOAD ? ferry_upload(both->array) : ferry_launch(both->kernel, 2, args));
    double called = now();
    insist(ferry_finish(both->context));
    return ((what.counts_wait ? now() : called) - start) * 1e6;
}

static double time_driver(sides *both, row what, uint32_t k) {
    if (what.call == UPLOAD)
        both->bare[k % N] += k;
    double start = now();
    insist_cuda(
        what.call == UPLOAD
            ? fy_cu.cuMemcpyHtoDAsync(both->address, both->bare, sizeof both->bare, both->stream)
            : fy_cu.cuLaunchKernel(both->function, N / GROUP, 1, 1, GROUP, 1, 1, 0, both->stream,
                                   (void *[]){&both->address, &k}, NULL));
    double called = now();
    insist_cuda(fy_cu.cuStreamSynchronize(both->stream));
    return ((what.counts_wait ? now() : called) - start) * 1e6;
}

static void time_row(sides *both, row what) {
    static double own[REPEATS], bare[REPEATS];
    for (uint32_t i = 0; i < REPEATS; i++)
        own[i] = time_ferry(both, what, what.call == LAUNCH ? 1 : i);
    for (uint32_t i = 0; i < REPEATS; i++)
        bare[i] = time_driver(both, what, what.call == LAUNCH ? 1 : i);
    printf("\"%s\": {\"ferry\": %.2f, \"driver\": %.2f}", what.name, median(own, REPEATS),
           median(bare, REPEATS));
}

static void open_sides(const char *device, sides *both) {
    ferry_native_device native;
    CUmodule module = NULL;
    insist(ferry_open(&(ferry_options){device}, &both->context));
    insist(ferry_wrap(both->context, both->own, &(ferry_layout){FERRY_U32, 1, {N}}, &both->array));
    insist(ferry_compile(both->context, add_source, NULL, &both->kernel));
    insist(ferry_get_native_device(both->context, &native));
    insist_cuda(fy_cu.cuCtxPushCurrent(native.context));
    insist_cuda(fy_cu.cuStreamCreate(&both->stream, CU_STREAM_NON_BLOCKING));
    insist_cuda(fy_cu.cuMemAlloc(&both->address, sizeof both->bare));
    insist_cuda(fy_cu.cuModuleLoadDataEx(&module, add_ptx, 0, NULL, NULL));
    insist_cuda(fy_cu.cuModuleGetFunction(&both->function, module, "add"));
}

int main(int argc, char **argv) {
    static const row rows[] = {
        {"4 KiB upload, with its wait", UPLOAD, true},
        {"Cached launch, with its wait", LAUNCH, true},
        {"Cached launch, the call alone", LAUNCH, false},
        {"Launch with a new scalar, with its wait", LAUNCH_WITH_NEW_SCALAR, true},
        {"Launch with a new scalar, the call alone", LAUNCH_WITH_NEW_SCALAR, false}};
    static sides both;
    if (argc != 2 || strncmp(argv[1], "cuda", 4) != 0) {
        fputs("usage: bench_latency cuda[:N]\n", stderr);
        return 2;
    }
    open_sides(argv[1], &both);
    for (size_t i = 0; i < sizeof rows / sizeof *rows; i++) {
        fputs(i ? ", " : "{", stdout);
        time_row(&both, rows[i]);
    }
    puts("}");
    insist(ferry_read(both.array));
    insist_cuda(fy_cu.cuMemcpyDtoHAsync(both.bare, both.address, sizeof both.bare, both.stream));
    insist_cuda(fy_cu.cuStreamSynchronize(both.stream));
    if (memcmp(both.own, both.bare, sizeof both.own) != 0 || both.own[0] == 0)
        insist(FY_FAIL(FERRY_ERROR_DEVICE, "the two results differ"));
    ferry_release_kernel(both.kernel);
    insist(ferry_release(both.array));
    insist(ferry_close(both.context));
    return EXIT_SUCCESS;
}
#else
int main(void) {
    fputs("bench_latency: this build has no CUDA back end\n", stderr);
    return EXIT_FAILURE;
}
#endif
