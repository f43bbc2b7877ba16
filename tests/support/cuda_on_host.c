#include "support/cuda_on_host.h"

#include "base/types.h"
#include "support/test.h"

#include <string.h>
#include <ucontext.h>

enum { MOST_THREADS = 256, STACK_BYTES = 32 << 10, FINISHED = -1 };

/* What the compiled code sees of its block; the prelude declares the same. */
typedef struct services {
    unsigned thread;
    void (*wait)(int line);
    double (*from_half)(uint16_t half);
    uint16_t (*to_half)(double value);
} services;

static const char prelude[] = COMPILE_QUICKLY
    "typedef _Bool bool;\n"
    "static struct { unsigned x; void (*wait)(int); double (*from_half)(unsigned short);\n"
    "                unsigned short (*to_half)(double); } *host;\n"
    "static struct { unsigned x; } blockIdx;\n"
    "#define threadIdx (*host)\n"
    "#define " FY_ENTRY_POINT " cuda_main\n"
    "#define __device__\n"
    "#define __global__\n"
    "#define __forceinline__\n"
    "#define __launch_bounds__(n)\n"
    "#define __shared__ static\n"
    "#define __syncthreads() host->wait(__LINE__)\n"
    "#define memcpy __builtin_memcpy\n"
    "#define asm(...) y = _Generic(x, float: host->to_half, default: host->from_half)(x)\n"
    "#define UPDATE(at, value) ({ __auto_type was = *(at); *(at) = (value); was; })\n"
    "#define atomicAdd(at, x) UPDATE(at, was + (x))\n"
    "#define atomicMax(at, x) UPDATE(at, was > (x) ? was : (x))\n"
    "#define atomicExch(at, x) UPDATE(at, x)\n"
    "#define __shfl_xor_sync(mask, value, bit) ({ static __typeof__(value) lanes[256]; \\\n"
    "    __syncthreads(); lanes[host->x] = (value); __syncthreads(); \\\n"
    "    lanes[host->x ^ ((bit) & 31)]; })\n"
    "#include <math.h>\n";

void build_cuda_on_host(const char *cuda, int binding_count, fy_native_kernel *kernel) {
    static const char linkage[] = "extern \"C\"";
    const char *entry = strstr(cuda, linkage);
    require(entry);
    fy_text source = {0}, binary = {0};
    fy_text_print(&source, "%s%.*s%s", prelude, (int)(entry - cuda), cuda, entry + strlen(linkage));
    fy_text_print(&source,
                  "#undef " FY_ENTRY_POINT "\n"
                  "void " FY_ENTRY_POINT
                  "(const parameters *p, char *const *bindings, i64 group) {\n"
                  "    host = (void *)bindings[%d];\n"
                  "    blockIdx.x = group;\n"
                  "    cuda_main(*p",
                  FY_MAX_BINDINGS);
    for (int binding = 0; binding < binding_count; binding++)
        fy_text_print(&source, ", bindings[%d]", binding);
    fy_text_print(&source, ");\n}\n");
    assert_ok(fy_native_compile(source.data, &binary));
    assert_ok(fy_native_load(&binary, kernel));
    fy_text_free(&source);
    fy_text_free(&binary);
}

static struct {
    services shared;
    const fy_native_kernel *kernel;
    const fy_arguments *arguments;
    char *bindings[FY_MAX_BINDINGS + 1];
    uint32_t group;
    int stopped_at; /* the line where the latest thread to run waits */
    ucontext_t scheduler, fibres[MOST_THREADS];
    _Alignas(64) char stacks[MOST_THREADS][STACK_BYTES];
} block;

static void wait_at(int line) {
    block.stopped_at = line;
    swapcontext(&block.fibres[block.shared.thread], &block.scheduler);
}

/* Plays one thread of every block in turn. */
static void run_fibre(void) {
    for (;;) {
        block.kernel->run(block.arguments->parameters, block.bindings, block.group);
        wait_at(FINISHED);
    }
}

/* Odd blocks run their threads backwards. Returns where they all stopped. */
static int run_until_barrier(uint32_t threads) {
    int line = 0;
    for (uint32_t turn = 0; turn < threads; turn++) {
        block.shared.thread = block.group % 2 ? threads - 1 - turn : turn;
        swapcontext(&block.scheduler, &block.fibres[block.shared.thread]);
        if (turn > 0 && block.stopped_at != line)
            fail_with("threads of one block stopped at lines %d and %d", line, block.stopped_at);
        line = block.stopped_at;
    }
    return line;
}

void run_cuda_on_host(const fy_native_kernel *kernel, const fy_arguments *arguments,
                      char *const bindings[FY_MAX_BINDINGS]) {
    block.shared = (services){0, wait_at, fy_half_to_double, fy_double_to_half};
    block.kernel = kernel;
    block.arguments = arguments;
    memcpy(block.bindings, bindings, FY_MAX_BINDINGS * sizeof *bindings);
    block.bindings[FY_MAX_BINDINGS] = (char *)&block.shared;
    for (uint32_t thread = 0; thread < FY_GROUP_SIZE; thread++) {
        ucontext_t *fibre = &block.fibres[thread];
        getcontext(fibre);
        fibre->uc_stack = (stack_t){.ss_sp = block.stacks[thread], .ss_size = STACK_BYTES};
        makecontext(fibre, run_fibre, 0);
        fibre->uc_stack.ss_size = 0; /* else AddressSanitizer clears it at every switch */
    }
    for (block.group = 0; block.group < arguments->groups; block.group++)
        while (run_until_barrier(FY_GROUP_SIZE) != FINISHED)
            continue;
}
