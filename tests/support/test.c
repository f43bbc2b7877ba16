#include "support/test.h"

#include <stdlib.h>
#include <string.h>

void fail_at(const char *file, int line, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vprint_error(format, args);
    va_end(args);
    print_error("\n");
    _fail(file, line);
    abort();
}

void check_failure(const char *file, int line, ferry_status got, ferry_status expected,
                   const char *const *fragments) {
    if (got != expected)
        fail_at(file, line, "status %d, not %d: %s", got, expected, got ? ferry_message() : "");
    for (; *fragments; fragments++)
        if (!strstr(ferry_message(), *fragments))
            fail_at(file, line, "\"%s\" is not in the message: %s", *fragments, ferry_message());
}

/* SplitMix64. */
uint64_t random_bits(rng *source) {
    uint64_t bits = source->state += 0x9e3779b97f4a7c15;
    bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31);
}

int64_t random_between(rng *source, int64_t low, int64_t high) {
    return low + (int64_t)(random_bits(source) % (uint64_t)(high - low + 1));
}

bool random_chance(rng *source, int percent) {
    return random_between(source, 0, 99) < percent;
}

void random_bytes(rng *source, void *memory, size_t size) {
    for (size_t at = 0; at < size; at += 8) {
        uint64_t bits = random_bits(source);
        memcpy((char *)memory + at, &bits, size - at < 8 ? size - at : 8);
    }
}
