#include "pack/rows.h"

#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

enum { CACHE_LINE = 64, SHORTEST_STREAMED_RUN = 4 * CACHE_LINE };

#if defined(__x86_64__)
__attribute__((target("avx512f"))) static void stream_lines_avx512(char *to, const char *from,
                                                                   int64_t size) {
    for (int64_t at = 0; at < size; at += CACHE_LINE)
        _mm512_stream_si512((void *)(to + at), _mm512_loadu_si512(from + at));
}

static void stream_lines_sse2(char *to, const char *from, int64_t size) {
    for (int64_t at = 0; at < size; at += 16)
        _mm_stream_si128((void *)(to + at), _mm_loadu_si128((const void *)(from + at)));
}
#endif

/* An ordinary store first reads the line that it replaces, which costs a third of the bandwidth. */
static void stream_run(char *to, const char *from, int64_t size) {
#if defined(__x86_64__)
    int64_t head = (int64_t)(-(uintptr_t)to % CACHE_LINE);
    int64_t body = (size - head) / CACHE_LINE * CACHE_LINE;
    memcpy(to, from, head);
    if (__builtin_cpu_supports("avx512f"))
        stream_lines_avx512(to + head, from + head, body);
    else
        stream_lines_sse2(to + head, from + head, body);
    memcpy(to + head + body, from + head + body, size - head - body);
#else
    memcpy(to, from, size);
#endif
}

void fy_finish_rows(void) {
#if defined(__x86_64__)
    _mm_sfence();
#endif
}

/* Inlined with a constant `size`, each memcpy() is a load and a store. */
static inline __attribute__((always_inline)) void copy_sized(fy_rows rows, int64_t size) {
    for (int64_t i = 0; i < rows.count; i++)
        memcpy(rows.to + i * rows.to_step, rows.from + i * rows.from_step, size);
}

/* A run of `half` to twice `half` bytes is two moves that overlap in the middle. */
static inline __attribute__((always_inline)) void copy_in_halves(fy_rows rows, int64_t half) {
    int64_t second = rows.size - half;
    for (int64_t i = 0; i < rows.count; i++) {
        char *to = rows.to + i * rows.to_step;
        const char *from = rows.from + i * rows.from_step;
        memcpy(to, from, half);
        memcpy(to + second, from + second, half);
    }
}

void fy_copy_rows(fy_rows rows, bool bypass_cache) {
    switch (rows.size) {
    case 1: copy_sized(rows, 1); return;
    case 2: copy_sized(rows, 2); return;
    case 3: copy_sized(rows, 3); return;
    case 4: copy_sized(rows, 4); return;
    case 8: copy_sized(rows, 8); return;
    case 16: copy_sized(rows, 16); return;
    default: break;
    }
    if (rows.size < 8)
        copy_in_halves(rows, 4);
    else if (rows.size < 16)
        copy_in_halves(rows, 8);
    else if (rows.size <= 32)
        copy_in_halves(rows, 16);
    else if (!bypass_cache || rows.size < SHORTEST_STREAMED_RUN)
        copy_sized(rows, rows.size);
    else
        for (int64_t i = 0; i < rows.count; i++)
            stream_run(rows.to + i * rows.to_step, rows.from + i * rows.from_step, rows.size);
}
