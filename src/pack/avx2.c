#include "pack/routines.h"

#if defined(__x86_64__)
#include <immintrin.h>

#define TARGET __attribute__((target("avx2")))

typedef __m256i vector;
typedef uint8_t lane __attribute__((vector_size(FY_LANE)));

TARGET FY_INLINE vector load_lanes(const char *from, int64_t distance) {
    return _mm256_inserti128_si256(_mm256_castsi128_si256(_mm_loadu_si128((const void *)from)),
                                   _mm_loadu_si128((const void *)(from + distance)), 1);
}

TARGET FY_INLINE vector zip(vector a, vector b, int64_t size, bool is_high) {
    switch (size) {
    case 1: return is_high ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
    case 2: return is_high ? _mm256_unpackhi_epi16(a, b) : _mm256_unpacklo_epi16(a, b);
    case 4: return is_high ? _mm256_unpackhi_epi32(a, b) : _mm256_unpacklo_epi32(a, b);
    default: return is_high ? _mm256_unpackhi_epi64(a, b) : _mm256_unpacklo_epi64(a, b);
    }
}

/* AVX2 cannot pick bytes across its two lanes, so shuffles use one. */
TARGET FY_INLINE lane look_up(lane bytes, lane picks) {
    return (lane)_mm_shuffle_epi8((__m128i)bytes, (__m128i)picks);
}

#include "pack/lane_shuffle.h"
#include "pack/vector_transpose.h"

TARGET static void stream(char *to, const char *from, int64_t size) {
    int64_t head = fy_min(size, (int64_t)(-(uintptr_t)to % FY_CACHE_LINE));
    int64_t end = head + (size - head) / FY_CACHE_LINE * FY_CACHE_LINE;
    memcpy(to, from, head);
    for (int64_t at = head; at < end; at += sizeof(vector))
        _mm256_stream_si256((void *)(to + at), _mm256_loadu_si256((const void *)(from + at)));
    memcpy(to + end, from + end, size - end);
}

static void fence(void) {
    _mm_sfence();
}
#endif

const fy_routines *fy_avx2_routines(void) {
#if defined(__x86_64__)
    static const fy_routines routines = {"avx2", FY_LANE, false, shuffle, transpose, stream, fence};
    if (__builtin_cpu_supports("avx2"))
        return &routines;
#endif
    return NULL;
}
